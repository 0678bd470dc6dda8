"""Link the detections of every Nth image into tracks, and fill the images between.

A near object moves further than its own width between two such images, and the next parked car may
take its place. So detections are matched by where the box tracker carries them, and by their own
places only where the tracker cannot tell.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import islice

import numpy as np

from hfcore.detection.detector import Detection
from hfcore.geometry import boxes
from hfcore.timing.units import Array
from hfcore.tracking.base import Advance, Read, TrackerResult
from hfcore.tracking.registry import TRACKERS

BoxesByRow = dict[int, Array]

_MATCH_IOU = 0.3
"""As in SORT, and the trackers that followed it."""
_DOUBT = 0.6
"""A match with another class, or by place alone after a miss, counts this much: it needs 0.5."""
_MOST_MISSES = 2
"""A track ends when the detector has missed it on more images in a row than this."""
_STILL_IOU = 0.8
"""A tracked box that overlaps its start by more may be on the background, and proves nothing."""
_NEAR_SIZES, _NEAR_SCALE = 1.5, 1.5
"""Without overlap, boxes may match within this many box sizes and this factor of scale."""


@dataclass(eq=False)
class LinkedObject:
    detections: dict[int, Detection]
    tracked: BoxesByRow = field(default_factory=dict)
    """Its boxes before and between the detections, and in the end after them too."""
    ahead: BoxesByRow = field(default_factory=dict)
    """Where the tracker has carried it since its last detection."""
    misses: int = 0

    @property
    def last_row(self) -> int:
        return next(reversed(self.detections))

    @property
    def last(self) -> Detection:
        return self.detections[self.last_row]

    @property
    def label(self) -> str:
        votes: dict[str, float] = defaultdict(float)
        for detection in self.detections.values():
            votes[detection.label] += detection.score
        return max(votes, key=votes.__getitem__)

    @property
    def score(self) -> float:
        return float(np.mean([detection.score for detection in self.detections.values()]))

    def places_at(self, row: int) -> list[Array]:
        """Where it may be on a row after its last detection, the likeliest place first."""
        if _has_moved(self.last.box, self.ahead):
            path = {self.last_row: self.last.box} | self.ahead
            return [path[row] if row in path else _moved_on(path, row)]
        last_two = list(islice(reversed(self.detections), 2))[::-1]
        return [_moved_on({at: self.detections[at].box for at in last_two}, row), self.last.box]


def _moved_on(path: BoxesByRow, row: int) -> Array:
    """A path's last box, moved on to `row` at its last speed."""
    rows = list(path)[-2:]
    step = boxes.centres(path[rows[-1]]) - boxes.centres(path[rows[0]])
    shift = step * (row - rows[-1]) / max(rows[-1] - rows[0], 1)
    moved: Array = path[rows[-1]] + np.append(shift, (0, 0))
    return moved


def _path(result: TrackerResult) -> BoxesByRow:
    good = result.tracked
    return dict(zip(result.rows[good].tolist(), result.geometry[good], strict=True))


def _overlap(first: Array | None, second: Array | None) -> float:
    return 0.0 if first is None or second is None else float(boxes.iou(first, second))


def _has_moved(start: Array, path: BoxesByRow) -> bool:
    return bool(path) and _overlap(start, next(reversed(path.values()))) < _STILL_IOU


def _earliest(row: int, box: Array, behind: BoxesByRow) -> tuple[int, Array]:
    """The first row on which a detected object's place is known, and its box there."""
    return next(reversed(behind.items())) if _has_moved(box, behind) else (row, box)


def _is_near(first: Array, second: Array) -> bool:
    distance = np.abs(boxes.centres(first) - boxes.centres(second)) / second[2:]
    scale = np.abs(np.log(first[2:] / second[2:]))
    return bool(np.hypot(*distance) <= _NEAR_SIZES and scale.max() <= np.log(_NEAR_SCALE))


class Linker:
    """Takes the detections of one unbroken stretch of rows, image by image."""

    def __init__(self, read: Read, times_ns: Array, rows: range, advance: Advance) -> None:
        self._tracker = TRACKERS.choose("box")
        self._read = read
        self._times_ns = times_ns
        self._rows = rows
        self._advance = advance
        self._previous = rows.start - 1
        """The last row that the detector has seen."""
        self._active: list[LinkedObject] = []
        self._all: list[LinkedObject] = []

    def add(self, row: int, detections: Sequence[Detection]) -> None:
        for item in self._active:
            self._carry(item, row + 1)
        waiting, new = list(self._active), dict(enumerate(detections))
        self._match(row, waiting, new, lambda item, n: _overlap(item.ahead.get(row), new[n].box))
        behind = {n: self._carried_back(row, detection.box) for n, detection in new.items()}
        before = {n: path.get(self._previous) for n, path in behind.items()}
        self._match(row, waiting, new, lambda item, n: _overlap(before[n], self._box_before(item)))
        earliest = {n: _earliest(row, new[n].box, behind[n]) for n in new}
        self._match_by_place(row, waiting, new, earliest)
        for item in waiting:
            item.misses += 1
        self._active = [item for item in self._active if item.misses <= _MOST_MISSES]
        for n, detection in new.items():
            behind[n].pop(self._previous, None)
            self._all.append(LinkedObject({row: detection}, behind[n]))
            self._active.append(self._all[-1])
        self._previous = row

    def _match_by_place(
        self,
        row: int,
        waiting: list[LinkedObject],
        new: dict[int, Detection],
        earliest: dict[int, tuple[int, Array]],
    ) -> None:
        """For where neither tracker run reached the other detection."""

        def overlap(item: LinkedObject, n: int) -> float:
            then, box = earliest[n]
            return max(_overlap(place, box) for place in item.places_at(then)) * _DOUBT**item.misses

        self._match(row, waiting, new, overlap)
        near = [
            (item, n)
            for item in waiting
            for n in new
            if not item.misses
            and not _has_moved(item.last.box, item.ahead)
            and earliest[n][0] == row
            and _is_near(item.places_at(row)[0], new[n].box)
        ]
        # Nearness alone links only a pair that has no rival.
        claims = Counter(side for pair in near for side in pair)
        alone = {(item, n) for item, n in near if claims[item] == claims[n] == 1}
        self._match(row, waiting, new, lambda item, n: _MATCH_IOU * ((item, n) in alone))

    def finish(self, every: int) -> list[LinkedObject]:
        """An object lasts as long as it is tracked, but ends before the image that missed it."""
        for item in self._active:
            if not item.misses:
                self._carry(item, self._rows.stop)
        for item in self._all:
            end = item.last_row + every if item.misses else self._rows.stop
            item.tracked |= {row: box for row, box in item.ahead.items() if row < end}
        return self._all

    def _box_before(self, item: LinkedObject) -> Array | None:
        return item.ahead.get(self._previous) if item.misses else item.last.box

    def _carry(self, item: LinkedObject, stop: int) -> None:
        """Track the object on from the previous detected image, if it got that far."""
        if (box := self._box_before(item)) is not None:
            item.ahead |= _path(
                self._tracker.onward(
                    self._read, self._times_ns, self._previous, box.tolist(), stop, self._advance
                )
            )

    def _carried_back(self, row: int, box: Array) -> BoxesByRow:
        stop = max(self._previous, self._rows.start) - 1
        return _path(
            self._tracker.backward(
                self._read, self._times_ns, row, box.tolist(), stop, self._advance
            )
        )

    def _match(
        self,
        row: int,
        waiting: list[LinkedObject],
        new: dict[int, Detection],
        affinity: Callable[[LinkedObject, int], float],
    ) -> None:
        """Link the best pairs, and take them out of `waiting` and `new`."""
        from scipy.optimize import linear_sum_assignment

        items, numbers = list(waiting), list(new)
        table = np.zeros((len(items), len(numbers)))
        for (a, b), _ in np.ndenumerate(table):
            same_class = items[a].last.label == new[numbers[b]].label
            table[a, b] = affinity(items[a], numbers[b]) * (1 if same_class else _DOUBT)
        table[table < _MATCH_IOU] = 0
        for a, b in zip(*linear_sum_assignment(table, maximize=True), strict=True):
            if table[a, b]:
                waiting.remove(items[a])
                self._extend(items[a], row, new.pop(numbers[b]))

    def _extend(self, item: LinkedObject, row: int, detection: Detection) -> None:
        ends = item.last_row, item.last.box.tolist(), row, detection.box.tolist()
        item.tracked |= _path(
            self._tracker.between(self._read, self._times_ns, *ends, self._advance)
        )
        item.detections[row] = detection
        item.ahead = {}
        item.misses = 0

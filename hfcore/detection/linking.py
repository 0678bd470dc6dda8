"""Link the detections of every Nth image into tracks, and fill the images between.

A near object moves further than its own width between two such images, and the next parked car may
take its place. So detections are matched by where the box tracker carries them, and by their own
places only where the tracker cannot tell.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from hfcore.detection.detector import Detection
from hfcore.geometry import boxes
from hfcore.timing.units import Array
from hfcore.tracking.base import Advance, Read, TrackerResult
from hfcore.tracking.registry import TRACKERS

Path = dict[int, Array]
"""Boxes by row."""

_MATCH_IOU = 0.3
"""As in SORT, and the trackers that followed it."""
_OTHER_CLASS_FACTOR = 0.6
"""A detector may change its mind about an object's class. That needs an IoU of 0.5."""
_MOST_MISSES = 2
"""A track ends when the detector has missed it on more images in a row than this."""
_STILL_IOU = 0.8
"""A tracked box that overlaps its start by more may be on the background, and proves nothing."""
_NEAR_SIZES, _NEAR_SCALE = 1.5, 1.5
"""Without overlap, boxes may match within this many box sizes and this factor of scale."""


@dataclass(eq=False)
class LinkedObject:
    detections: dict[int, Detection]
    tracked: Path = field(default_factory=dict)
    """Its boxes before and between the detections, and in the end after them too."""
    ahead: Path = field(default_factory=dict)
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

    def expected_at(self, row: int) -> Array:
        """Its last box, moved on at the speed between its last two detections."""
        rows = reversed(self.detections)
        last = next(rows)
        before = next(rows, last)
        step = boxes.centres(self.last.box) - boxes.centres(self.detections[before].box)
        moved: Array = self.last.box + np.append(
            step * (row - last) / max(last - before, 1), (0, 0)
        )
        return moved


def _path(result: TrackerResult) -> Path:
    good = result.tracked
    return dict(zip(result.rows[good].tolist(), result.geometry[good], strict=True))


def _overlap(first: Array | None, second: Array | None) -> float:
    return 0.0 if first is None or second is None else float(boxes.iou(first, second))


def _has_moved(start: Array, end: Array | None) -> bool:
    return end is not None and _overlap(start, end) < _STILL_IOU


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

        def from_behind(item: LinkedObject, n: int) -> float:
            then = (
                item.last.box if item.last_row == self._previous else item.ahead.get(self._previous)
            )
            return _overlap(behind[n].get(self._previous), then)

        def is_unknown(item: LinkedObject, n: int) -> bool:
            """Whether neither tracker run says that these are different objects."""
            return not _has_moved(item.last.box, item.ahead.get(row)) and not _has_moved(
                new[n].box, behind[n].get(self._previous)
            )

        def by_place(item: LinkedObject, n: int) -> float:
            places = (item.last.box, item.expected_at(row)) if is_unknown(item, n) else ()
            return max((_overlap(place, new[n].box) for place in places), default=0.0)

        self._match(row, waiting, new, from_behind)
        self._match(row, waiting, new, by_place)
        near = [
            (item, n)
            for item in waiting
            for n in new
            if not item.misses
            and is_unknown(item, n)
            and _is_near(item.expected_at(row), new[n].box)
        ]
        # Nearness alone links only a pair that has no rival.
        claims = Counter(side for pair in near for side in pair)
        alone = {(item, n) for item, n in near if claims[item] == claims[n] == 1}
        self._match(row, waiting, new, lambda item, n: _MATCH_IOU * ((item, n) in alone))
        for item in waiting:
            item.misses += 1
        self._active = [item for item in self._active if item.misses <= _MOST_MISSES]
        for n, detection in new.items():
            behind[n].pop(self._previous, None)
            self._all.append(LinkedObject({row: detection}, behind[n]))
            self._active.append(self._all[-1])
        self._previous = row

    def finish(self, every: int) -> list[LinkedObject]:
        """An object lasts as long as it is tracked, but ends before the image that missed it."""
        for item in self._active:
            if not item.misses:
                self._carry(item, self._rows.stop)
        for item in self._all:
            end = item.last_row + every if item.misses else self._rows.stop
            item.tracked |= {row: box for row, box in item.ahead.items() if row < end}
        return self._all

    def _carry(self, item: LinkedObject, stop: int) -> None:
        """Track the object on from the previous detected image, if it got that far."""
        box = item.ahead.get(self._previous) if item.misses else item.last.box
        if box is not None:
            item.ahead |= _path(
                self._tracker.onward(
                    self._read, self._times_ns, self._previous, box.tolist(), stop, self._advance
                )
            )

    def _carried_back(self, row: int, box: Array) -> Path:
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
            table[a, b] = affinity(items[a], numbers[b]) * (
                1 if same_class else _OTHER_CLASS_FACTOR
            )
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

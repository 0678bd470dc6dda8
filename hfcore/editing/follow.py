"""Boxes for the frames between two keyframes, or after one, found by following the picture.

A run from one keyframe is believed as far as something confirms it: it arrives on the other
keyframe, or it agrees with the run that comes the other way, or the object still looks the same.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from hfcore.editing.follow_filter import SURE, UNSURE, Follower
from hfcore.editing.follow_frames import Frames, apart
from hfcore.editing.follow_search import Look, finds, search_between
from hfcore.timing.matching import runs
from hfcore.timing.units import Array

Read = Callable[[int], Array | None]

_ARRIVED, _AGREED = 0.35, 0.3
"""Distances, in sizes of the box."""
_ALIKE = 0.62
_NOISE, _NOISE_PIXELS = np.array([0.008, 0.008, 0.03, 0.03]), np.array([0.15, 0.15, 1, 1])
"""What following is off by in x, y, w and h: a share of the box, and some pixels on top."""
_PATIENCE = 12
"""Frames that a run onward waits for a lost object to come back."""


@dataclass(frozen=True, eq=False)
class Followed:
    rows: Array
    boxes: Array
    """(N, 4): x, y, w, h."""
    tracked: Array
    """`False` where the box is only interpolated in time, between its tracked neighbours."""
    doubt: Array
    """From 0 to 1. The highest marks the frame that most needs a look."""


@dataclass(frozen=True, eq=False)
class _Run:
    """From one keyframe to the other, both included, in order of time."""

    boxes: Array
    sureness: Array
    unlikeness: Array
    travelled: Array
    """From 0 on its own keyframe to 1 on the other."""
    miss: float
    """How far from the other keyframe it ended."""

    @property
    def seen(self) -> Array:
        """Just before and after it is lost, an object is partly hidden and drags the box."""
        lost = self.sureness < UNSURE
        near = np.convolve(lost, np.ones(7))[3:-3] > 0
        seen: Array = ~lost & ~(near & (self.sureness < 0.85))
        return seen

    @property
    def unbroken(self) -> Array:
        """The rows up to where it first looked doubtful."""
        bad = (self.sureness < SURE) | (self.unlikeness > _ALIKE)
        early: Array = self.travelled < self.travelled.min(where=bad, initial=2)
        return early


def follow_between(
    read: Read,
    times_ns: Array,
    first_row: int,
    first_box: Sequence[float],
    last_row: int,
    last_box: Sequence[float],
    advance: Callable[[], None],
) -> Followed:
    """The rows strictly between two keyframes. `advance` is called for each picture read."""
    rows = range(first_row, last_row + 1)
    ends = np.array([first_box, last_box], float)
    share = _shares(times_ns[first_row : last_row + 1])
    straight = ends[0] + (ends[1] - ends[0]) * share[:, None]
    boxes, tracked, sureness = straight, np.zeros(len(rows), bool), np.zeros(len(rows))
    if len(rows) > 2 and (ends[:, 2:] >= 1).all():
        frames = Frames(read, advance, float(np.sqrt(ends[:, 2:].prod(axis=1)).min()))
        first, last = frames.get(first_row), frames.get(last_row)
        if first is not None and last is not None:
            line = np.array([frames.inward(box) for box in straight])
            looks = Look(first, line[0]), Look(last, line[-1])
            found, sureness = _follow(frames, rows, share, line, looks)
            tracked = np.isfinite(found[:, 0])
            boxes = frames.outward(_bridged(found, tracked, share))
    doubt = np.where(tracked, 0.5 * (1 - sureness), 0.0)
    # The middle of the longest blind stretch is where a keyframe helps most.
    tracked[[0, -1]] = True
    for start, stop in runs(~tracked).tolist():
        depth = np.minimum(np.arange(stop - start), np.arange(stop - start)[::-1]) + 1
        doubt[start:stop] = 1 - 0.5 / (1 + depth / 4)
    return Followed(np.array(rows[1:-1], int), boxes[1:-1], tracked[1:-1], doubt[1:-1])


def follow_onward(
    read: Read,
    times_ns: Array,
    row: int,
    box: Sequence[float],
    stop_row: int,
    advance: Callable[[], None],
) -> Followed:
    """The rows after a keyframe and before `stop_row`, for as long as the object is found."""
    start, stop_row = np.array(box, float), min(stop_row, len(times_ns))
    frames = Frames(read, advance, float(np.sqrt(np.maximum(start[2:], 1).prod())))
    first = frames.get(row) if row + 1 < stop_row and (start[2:] >= 1).all() else None
    if first is None:
        return Followed(np.zeros(0, int), np.zeros((0, 4)), np.zeros(0, bool), np.zeros(0))
    follower = Follower(first, frames.inward(start))
    look = Look(first, follower.box)
    tolerance = look.tolerance()
    boxes, sureness, latest = [follower.box], [1.0], 0
    for at in range(1, stop_row - row):
        picture = frames.get(row + at)
        if picture is not None:
            doubted = at == 1 or follower.sureness < SURE
            follower.step(
                picture, np.ones(2), _hint(picture, look, tolerance, follower) if doubted else None
            )
            if _visible_share(follower.box, picture) < 0.5:
                break
        boxes.append(follower.box)
        sureness.append(0.0 if picture is None else follower.sureness)
        latest = at if sureness[-1] >= SURE else latest
        if at - latest > _PATIENCE:
            break
    sure = np.array(sureness[: latest + 1])
    tracked, share = sure >= UNSURE, _shares(times_ns[row : row + latest + 1])
    found = frames.outward(_bridged(np.array(boxes[: latest + 1]), tracked, share))
    # With nothing to check it against, a run grows less certain the longer it goes on.
    doubt = np.where(tracked, 0.3 * (1 - sure) + 0.2 * share, 0.8)
    return Followed(np.arange(row + 1, row + latest + 1), found[1:], tracked[1:], doubt[1:])


def _hint(picture: Array, look: Look, tolerance: float, follower: Follower) -> Array | None:
    """The place nearby that looks most like the keyframe."""
    found = finds(picture, [(look, tolerance)], follower.box)
    distances = np.linalg.norm(found[:, :2] - follower.box[:2], axis=1)
    near = (found[:, 2] < _ALIKE) & (distances < 60 + 2 * follower.box[2:].max())
    return found[near][0, :2] if near.any() else None


def _visible_share(box: Array, picture: Array) -> float:
    low, high = box[:2] - box[2:] / 2, box[:2] + box[2:] / 2
    inside = np.minimum(high, picture.shape[1::-1]) - np.maximum(low, 0)
    return float(np.prod(np.maximum(inside, 0) / box[2:]))


def _shares(times_ns: Array) -> Array:
    """How far through the span each row is; by count, if no time passes."""
    span = int(times_ns[-1]) - int(times_ns[0])
    shares: Array = (times_ns - times_ns[0]) / span if span else np.linspace(0, 1, len(times_ns))
    return shares


def _bridged(boxes: Array, tracked: Array, share: Array) -> Array:
    lines = [np.interp(share, share[tracked], column[tracked]) for column in boxes.T]
    return np.where(tracked[:, None], boxes, np.column_stack(lines))


def _run(frames: Frames, rows: range, line: Array, looks: Sequence[Look], backwards: bool) -> _Run:
    order = slice(None, None, -1 if backwards else 1)
    rows, line, start = rows[order], line[order], looks[backwards]
    follower, tolerances = Follower(start.picture, line[0]), [look.tolerance() for look in looks]
    boxes, sureness, unlikeness = line.copy(), np.ones(len(rows)), np.zeros(len(rows))
    for at in range(1, len(rows)):
        picture = frames.get(rows[at], rows[-1] if backwards else None)
        if picture is None:
            follower.box = follower.box + (*follower.velocity, 0, 0)
            sureness[at] = 0
        else:
            follower.step(picture, line[at, 2:] / line[at - 1, 2:])
            sureness[at] = follower.sureness
            unlikeness[at] = min(
                look.difference(picture, follower.box) / tolerance
                for look, tolerance in zip(looks, tolerances, strict=True)
            )
        boxes[at] = follower.box
    miss = float(apart(boxes[-1], line[-1])) if sureness[-1] >= UNSURE else np.inf
    travelled = np.linspace(0, 1, len(rows))
    if miss < _ARRIVED:
        # What it is off by at the end crept in along the way.
        boxes[:, :2] += (line[-1, :2] - boxes[-1, :2]) * travelled[:, None]
        boxes[:, 2:] *= (line[-1, 2:] / boxes[-1, 2:]) ** travelled[:, None]
    else:
        boxes[:, 2:] = line[:, 2:]
    return _Run(boxes[order], sureness[order], unlikeness[order], travelled[order], miss)


def _follow(
    frames: Frames, rows: range, share: Array, line: Array, looks: Sequence[Look]
) -> tuple[Array, Array]:
    """A box for each row, NaN where there is none to believe, and how sure each is."""
    both = [_run(frames, rows, line, looks, backwards) for backwards in (False, True)]
    distance = apart(both[0].boxes, both[1].boxes)
    agreed = (distance < _AGREED) & both[0].seen & both[1].seen
    weights = np.array(
        [
            (agreed | (run.seen & (run.miss < _ARRIVED)))
            * (1.15 - run.travelled)
            / (0.1 + min(run.miss, 1))
            for run in both
        ]
    )
    # Where they part, a blend would lie on neither.
    weights[weights.argmin(axis=0), np.arange(len(rows))] *= agreed
    boxes = _blend(both, weights)
    sureness = np.mean([run.sureness for run in both], axis=0) * (1 - np.minimum(distance, 0.7))
    unlikeness = np.choose(weights.argmax(axis=0), [run.unlikeness for run in both])
    if not (agreed & (unlikeness < 1)).all():
        centres, unlike = search_between(frames, rows, share * (len(rows) - 1), line, looks)
        found = np.hstack([centres, line[:, 2:]])
        elsewhere = ~(apart(found, boxes) < 2 * _AGREED)
        better = np.isnan(boxes[:, 0]) | (elsewhere & (unlike < 0.5 * unlikeness))
        better &= np.isfinite(unlike)
        boxes[better], sureness[better] = found[better], 0.7 * (1 - unlike[better])
        near = _blend(both, np.array([run.unbroken * (1.01 - run.travelled) ** 8 for run in both]))
        unknown = np.isnan(boxes[:, 0])
        boxes[unknown], sureness[unknown] = near[unknown], 0.3
    boxes[[0, -1]] = line[[0, -1]]
    return _calmed(boxes, line, both[0].boxes - both[1].boxes, agreed), sureness


def _blend(both: Sequence[_Run], weights: Array) -> Array:
    total = weights.sum(axis=0)
    mixed = np.einsum("rn,rnc->nc", weights, np.array([run.boxes for run in both]))
    blended: Array = mixed / np.where(total > 0, total, np.nan)[:, None]
    return blended


def _calmed(boxes: Array, line: Array, differences: Array, agreed: Array) -> Array:
    """Departures from the straight line are kept only as far as they exceed the tracking's noise."""
    sizes = np.tile(line[:, 2:], 2)
    departures = (boxes - line) / sizes
    noise = (_NOISE + _NOISE_PIXELS / sizes.mean(axis=0)) ** 2
    if agreed.any():
        noise = noise + np.mean((differences / sizes)[agreed] ** 2, axis=0) / 2
    kept = np.clip(1 - noise / (np.nanmean(departures**2, axis=0) + 1e-12), 0, 1)
    calmed: Array = line + departures * kept * sizes
    return calmed

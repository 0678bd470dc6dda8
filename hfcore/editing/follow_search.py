"""Finding an object anywhere in each picture by its looks, and the likeliest path through the finds.

This catches what following from picture to picture loses: things that move further than their own
size in a frame, and things that come back from behind something.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hfcore.editing.follow_frames import Frames, cut_out, peak_offset
from hfcore.timing.units import Array

_SIDE = 14
"""Pictures are shrunk until the object is about this large."""
_INNER = 0.8
_FINDS = 10
_UNSEEN = 2.2
"""The cost of a picture in which the object is not found; a perfect find costs nothing."""
_LONGEST_UNSEEN = 40
_REACH = 400


@dataclass(frozen=True, eq=False)
class Look:
    """The object on a keyframe."""

    picture: Array
    box: Array

    def template(self, size: tuple[int, int]) -> Array:
        return cut_out(self.picture, self.box[:2], self.box[2:] * _INNER, size)

    def tolerance(self) -> float:
        """The difference at which a find is no better than the object's own surroundings."""
        around = self.box[2:] * np.array([(x, y) for x in (-1, 0, 1) for y in (-1, 0, 1) if x or y])
        misses = [self.difference(self.picture, self.box + (*shift, 0, 0)) for shift in around]
        return float(np.percentile(misses, 25)) + 1

    def difference(self, picture: Array, box: Array) -> float:
        there = cut_out(picture, box[:2], box[2:] * _INNER, (11, 11)).astype(float)
        return float(np.sqrt(np.mean((there - self.template((11, 11))) ** 2)))


def finds(picture: Array, looks: Sequence[tuple[Look, float]], near: Array) -> Array:
    """Rows of x, y and unlikeness, for objects of the size of `near` and not too far from it.

    `looks` come with their tolerances. An unlikeness of one is no better than background.
    """
    import cv2

    scale = min(_SIDE / np.sqrt(near[2:].prod()), 1)
    reach = _REACH / scale
    low = np.clip(near[:2] - reach, 0, np.subtract(picture.shape[1::-1], 1)).astype(int)
    high = np.maximum(near[:2] + reach, low + 1).astype(int)
    part = picture[low[1] : high[1], low[0] : high[0]]
    shape = np.maximum(np.rint(np.multiply(part.shape[1::-1], scale)), 1).astype(int)
    small = cv2.resize(part, shape.tolist(), interpolation=cv2.INTER_AREA)
    scales = shape / part.shape[1::-1]
    width, height = np.maximum(np.rint(near[2:] * _INNER * scales), 3).astype(int).tolist()
    if width > shape[0] or height > shape[1]:
        return np.zeros((0, 3))
    squares = np.min(
        [
            cv2.matchTemplate(small, look.template((width, height)), cv2.TM_SQDIFF) / tolerance**2
            for look, tolerance in looks
        ],
        axis=0,
    )
    left, found = squares.copy(), []
    for _ in range(_FINDS):
        least, _, (x, y), _ = cv2.minMaxLoc(left)
        unlikeness = np.sqrt(max(least, 0) / (3 * width * height))
        if unlikeness > 1:
            break
        place = (x + width / 2, y + height / 2) + peak_offset(squares, y, x)
        found.append((*(place / scales - 0.5 + low), unlikeness))
        left[max(y - height, 0) : y + height, max(x - width, 0) : x + width] = 1e30
    return np.array(found).reshape(-1, 3)


def search_between(
    frames: Frames, rows: range, steps: Array, line: Array, looks: Sequence[Look]
) -> tuple[Array, Array]:
    """Centres on `rows`, NaN where it is not seen, and the unlikeness of each.

    `line` has the interpolated box on each row, and `steps` its time in frames. The first and the
    last row are keyframes.
    """
    known = [(look, look.tolerance()) for look in looks]
    found = [np.array([[*line[0, :2], 0]])]
    for at in range(1, len(rows) - 1):
        picture = frames.get(rows[at])
        found.append(np.zeros((0, 3)) if picture is None else finds(picture, known, line[at]))
    found.append(np.array([[*line[-1, :2], 0]]))
    path = _cheapest(found, steps, np.sqrt(line[:, 2:].prod(axis=1)))
    return path[:, :2], path[:, 2]


def _cheapest(found: list[Array], steps: Array, sides: Array) -> Array:
    """The chain of finds, one or none on each row, that looks most alike and moves most smoothly."""
    finds_ = np.concatenate(found)
    rows = np.repeat(np.arange(len(found)), [len(part) for part in found])
    costs, parents = np.zeros(len(rows)), np.zeros(len(rows), int)
    velocities = np.zeros((len(rows), 2))
    for row in np.unique(rows)[1:].tolist():
        start, stop = np.searchsorted(rows, (row, row + 1)).tolist()
        first = min(int(np.searchsorted(rows, row - _LONGEST_UNSEEN)), start - 1)
        before, here = np.append(0, np.arange(first, start)), slice(start, stop)
        waits = np.maximum(steps[row] - steps[rows[before]], 0.5)[:, None]
        moves = (finds_[here, :2] - finds_[before, None, :2]) / waits[..., None]
        swerves = np.linalg.norm(moves - velocities[before, None], axis=2)
        speeds = np.linalg.norm(velocities[before], axis=1, keepdims=True)
        # Its speed on the first keyframe is unknown, and a bounce is dear but not impossible.
        allowed = np.where(before[:, None] == 0, 2.0, 0.25) * sides[row] + 0.25 * speeds
        totals = 1.2 * np.log1p((swerves * np.sqrt(waits) / allowed) ** 2)
        totals += (costs[before] + _UNSEEN * (row - rows[before] - 1))[:, None]
        best = totals.argmin(axis=0)
        each = np.arange(stop - start)
        costs[here] = totals[best, each] + _UNSEEN * (finds_[here, 2] / 0.72) ** 2
        parents[here], velocities[here] = before[best], moves[best, each]
    path, at = np.full((len(found), 3), np.nan), len(rows) - 1
    while np.isnan(path[0, 0]):
        path[rows[at]], at = finds_[at], parents[at]
    return path

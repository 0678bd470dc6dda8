"""Finding an object anywhere in an image.

This catches what following from image to image loses: things that come back from behind
something, and things that move further than their own size in a frame. A find is a row of x, y and
unlikeness, which is 0 for a perfect one and 1 for one that other things in the scene equal.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hfcore.timing.units import Array
from hfcore.tracking.box.images import ImageCache, cut_out, peak_offset

_SIDE = 14
"""Images are shrunk until the object is about this large."""
_INNER = 0.72
_FINDS = 8
_REACH = 400
_NOISE, _FAINTEST = 14.0, 3.0
"""In grey levels."""
_CLEARLY_MOVING = 0.25

Keyframes = Sequence[tuple[int, Array]]
"""Rows that have an image, with the object's box on each."""


@dataclass(frozen=True, eq=False)
class _Area:
    """The part of an image that is searched, on a grid of cells."""

    low: Array
    high: Array
    cells: tuple[int, int]
    inner: tuple[int, int]
    """The object's inner part, in cells."""

    @staticmethod
    def near(box: Array, image: Array, reach: int = _REACH) -> _Area | None:
        scale = min(_SIDE / np.sqrt(box[2:].prod()), 1)
        low = np.maximum(box[:2] - reach / scale, 0).round() - 0.5
        high = np.minimum(box[:2] + reach / scale, image.shape[1::-1]).round() - 0.5
        columns, rows = np.rint((high - low) * scale).astype(int).tolist()
        width, height = np.maximum(np.rint(box[2:] * _INNER * scale), 3).astype(int).tolist()
        fits = width <= columns and height <= rows
        return _Area(low, high, (columns, rows), (width, height)) if fits else None

    def of(self, image: Array, moved: Array | float = 0) -> Array:
        middle = (self.low + self.high) / 2 + moved
        return cut_out(image, middle, self.high - self.low, self.cells).astype(np.float32)

    def means(self, values: Array) -> Array:
        """Over the inner part, at each place where it fits."""
        import cv2

        width, height = self.inner
        means: Array = cv2.boxFilter(values, -1, self.inner, anchor=(0, 0))
        return means[: len(values) - height + 1, : values.shape[1] - width + 1]

    def around(self, place: Array) -> tuple[slice, slice]:
        """The places at which the inner part would overlap one centred on `place`."""
        cell = (place - self.low) * self.cells / (self.high - self.low) - np.divide(self.inner, 2)
        x, y = (
            slice(max(round(at) - reach, 0), max(round(at) + reach + 1, 0))
            for at, reach in zip(cell.tolist(), self.inner, strict=True)
        )
        return y, x

    def best(self, unlikeness: Array, barred: Array | bool = False) -> Array:
        left, found = np.where(barred, np.inf, unlikeness), []
        for _ in range(_FINDS):
            y, x = divmod(int(left.argmin()), left.shape[1])
            if left[y, x] > 1:
                break
            cell = peak_offset(unlikeness, y, x) + np.add((x, y), np.divide(self.inner, 2))
            place = self.low + cell * (self.high - self.low) / self.cells
            found.append((*place, left[y, x]))
            left[self.around(place)] = np.inf
        return np.array(found).reshape(-1, 3)


def _dot(a: Array, b: Array) -> Array:
    products: Array = (a * b) @ np.ones(3, np.float32)
    return products


def _patch(image: Array, box: Array, size: tuple[int, int] = (11, 11)) -> Array:
    return cut_out(image, box[:2], box[2:] * _INNER, size).astype(np.float32)


def _difference(a: Array, b: Array) -> float:
    return float(np.sqrt(np.mean((a - b) ** 2)))


class AppearanceSearch:
    """Finds what looks like the object on a keyframe, and was not there already as scenery."""

    def __init__(self, frames: ImageCache, keyframes: Keyframes) -> None:
        self._frames = frames
        self._keys = [(r, p, box) for r, box in keyframes if (p := frames.get(r)) is not None]
        sides = np.array([(x, y, 0, 0) for x in (-1, 0, 1) for y in (-1, 0, 1) if x or y])
        contrasts = [
            [
                _difference(_patch(image, box), _patch(image, box + s * np.roll(box, 2)))
                for s in sides
            ]
            for _, image, box in self._keys
        ]
        self._contrast = float(np.percentile(contrasts, 25, axis=1).max()) + 1
        self._limit = 0.8 * self._contrast
        for row, image, box in self._keys:
            found = self._finds(row, image, box)
            elsewhere = (np.abs(found[:, :2] - box[:2]) > 0.7 * box[2:]).any(axis=1)
            self._limit *= max(found[:, 2].min(where=elsewhere, initial=1), 0.05)

    def strangeness(self, image: Array, box: Array) -> float:
        """1 if what is in the box is as unlike the object as its surroundings are."""
        there = _patch(image, box)
        return min(_difference(there, _patch(p, b)) for _, p, b in self._keys) / self._contrast

    def finds(self, row: int, near: Array) -> Array:
        """Objects the size of `near`, and not too far from it."""
        image = self._frames.get(row)
        return np.zeros((0, 3)) if image is None else self._finds(row, image, near)

    def _finds(self, row: int, image: Array, near: Array) -> Array:
        import cv2

        if self._contrast < _FAINTEST or (area := _Area.near(near, image)) is None:
            return np.zeros((0, 3))
        now = area.of(image)
        looks = [_patch(key, box, area.inner) for _, key, box in self._keys]
        squares = np.min([cv2.matchTemplate(now, look, cv2.TM_SQDIFF) for look in looks], axis=0)
        squares = np.maximum(squares, 0) / (area.inner[0] * area.inner[1])
        scenery = np.zeros(squares.shape, bool)
        for key_row, key, box in self._keys:
            if key_row != row:
                moved = self._frames.pan(key_row) - self._frames.pan(row)
                change = now - area.of(key, moved)
                same = area.means(_dot(change, change)) < 0.8 * squares
                same[area.around(box[:2] - moved)] = False
                scenery |= same
        return area.best(np.sqrt(squares / 3) / self._limit, scenery)


class MotionSearch:
    """Finds spots of the object's colour that were not there a moment before or after.

    A small, fast thing is a blur that takes on whatever lies behind it, so its looks say little.
    """

    def __init__(self, frames: ImageCache, keyframes: Keyframes) -> None:
        self._frames, self._rows = frames, range(keyframes[0][0], keyframes[-1][0] + 1)
        self._colour, self._usual = np.zeros(3, np.float32), 1.0
        patches, changes = [], []
        for row, box in keyframes:
            if (image := frames.get(row)) is not None and (others := self._others(row)):
                patches.append(patch := _patch(image, box))
                before = [patch - _patch(p, box + np.pad(moved, (0, 2))) for p, moved in others]
                changes.append(np.min([_dot(change, change) for change in before], axis=0))
        weights = np.array(changes).ravel()
        if weights.any():
            self._colour = np.reshape(patches, (-1, 3)).T @ weights / weights.sum()
        scores = [self._finds(row, box, round(2 * _SIDE))[1] for row, box in keyframes]
        self._usual = max(scores) if weights.any() else 0.0

    @property
    def applies(self) -> bool:
        """Whether the object is that fast on a keyframe."""
        return self._usual > _CLEARLY_MOVING

    def finds(self, row: int, near: Array) -> Array:
        return self._finds(row, near, _REACH)[0]

    def _others(self, row: int) -> list[tuple[Array, Array]]:
        near = [other for other in (row - 2, row + 2, row - 4, row + 4) if other in self._rows][:2]
        frames = self._frames
        shots = [(frames.get(other), frames.pan(other) - frames.pan(row)) for other in near]
        return [(image, moved) for image, moved in shots if image is not None]

    def _finds(self, row: int, near: Array, reach: int) -> tuple[Array, float]:
        """With them, the best score at `near` itself."""
        import cv2

        image, others = self._frames.get(row), self._others(row)
        if image is None or not others or (area := _Area.near(near, image, reach)) is None:
            return np.zeros((0, 3)), 0.0
        now, explained = area.of(image), []
        for other, moved in others:
            behind = area.of(other, moved)
            change, towards = now - behind, self._colour - behind
            along, whole = _dot(change, towards), _dot(towards, towards) + _NOISE**2
            cover = np.clip(along / whole, 0.3, 1.2)
            gain = cover * (2 * along - cover * whole)
            explained.append(np.maximum(gain, 0) / (_dot(change, change) + 0.1 * whole + _NOISE**2))
        spots = np.min(explained, axis=0)
        # A larger thing of that colour has changed its surroundings too.
        wide = cv2.blur(spots, (4 * area.inner[0] + 1, 4 * area.inner[1] + 1))
        scores = area.means(cv2.GaussianBlur(spots, (0, 0), 1) - 1.2 * wide)
        unlikeness = np.sqrt(np.maximum(1.1 - scores / (0.9 * self._usual), 0) + 0.05 - scores / 20)
        return area.best(unlikeness), float(scores[area.around(near[:2])].max(initial=0))

"""Detect an object anywhere in an image.

This recovers what frame-to-frame tracking loses: objects that reappear after an occlusion, and
objects that move further than their own size in one frame. A detection is a row of x, y and
dissimilarity. The dissimilarity is 0 for a perfect match, and 1 for a match that other parts of the
scene equal.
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
_MOST_DETECTIONS = 8
_REACH = 400
_NOISE, _FAINTEST = 14.0, 3.0
"""The image noise and the least usable contrast, in grey levels."""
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
        """The mean of `values` over the object's inner part, at each position where that fits."""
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

    def best(self, dissimilarity: Array, barred: Array | bool = False) -> Array:
        left = np.where(barred, np.inf, dissimilarity)
        found = []
        for _ in range(_MOST_DETECTIONS):
            y, x = divmod(int(left.argmin()), left.shape[1])
            if left[y, x] > 1:
                break
            cell = peak_offset(dissimilarity, y, x) + np.add((x, y), np.divide(self.inner, 2))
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
    """Detects patches that resemble the object on a keyframe and are not static background."""

    def __init__(self, images: ImageCache, keyframes: Keyframes) -> None:
        self._images = images
        self._keys = [(r, p, box) for r, box in keyframes if (p := images.get(r)) is not None]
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
            found = self._detect(row, image, box)
            elsewhere = (np.abs(found[:, :2] - box[:2]) > 0.7 * box[2:]).any(axis=1)
            self._limit *= max(found[:, 2].min(where=elsewhere, initial=1), 0.05)

    def dissimilarity_of(self, image: Array, box: Array) -> float:
        """How much the box's content differs from the object. Its surroundings score 1."""
        there = _patch(image, box)
        return min(_difference(there, _patch(p, b)) for _, p, b in self._keys) / self._contrast

    def detect(self, row: int, near: Array) -> Array:
        """Detect objects of the size of the box `near`, within reach of it."""
        image = self._images.get(row)
        return np.zeros((0, 3)) if image is None else self._detect(row, image, near)

    def hints(self, row: int, box: Array) -> list[Array]:
        """The places near `box` that look most like a keyframe."""
        found = self.detect(row, box)
        near = np.linalg.norm(found[:, :2] - box[:2], axis=1) < 60 + 2 * box[2:].max()
        return list(found[near][:2, :2])

    def _detect(self, row: int, image: Array, near: Array) -> Array:
        import cv2

        if self._contrast < _FAINTEST or (area := _Area.near(near, image)) is None:
            return np.zeros((0, 3))
        now = area.of(image)
        templates = [_patch(key, box, area.inner) for _, key, box in self._keys]
        squares = np.min(
            [cv2.matchTemplate(now, template, cv2.TM_SQDIFF) for template in templates], axis=0
        )
        squares = np.maximum(squares, 0) / (area.inner[0] * area.inner[1])
        background = np.zeros(squares.shape, bool)
        for key_row, key, box in self._keys:
            if key_row != row:
                moved = self._images.pan(key_row) - self._images.pan(row)
                change = now - area.of(key, moved)
                same = area.means(_dot(change, change)) < 0.8 * squares
                same[area.around(box[:2] - moved)] = False
                background |= same
        return area.best(np.sqrt(squares / 3) / self._limit, background)


class MotionSearch:
    """Detects spots of the object's colour that are absent a few frames before and after.

    A small, fast object is blurred into its background, so its appearance says little.
    """

    def __init__(self, images: ImageCache, keyframes: Keyframes) -> None:
        self._images = images
        self._rows = range(keyframes[0][0], keyframes[-1][0] + 1)
        self._colour = np.zeros(3, np.float32)
        self._usual = 1.0
        patches, changes = [], []
        for row, box in keyframes:
            if (image := images.get(row)) is not None and (others := self._neighbours(row)):
                patches.append(patch := _patch(image, box))
                before = [patch - _patch(p, box + np.pad(moved, (0, 2))) for p, moved in others]
                changes.append(np.min([_dot(change, change) for change in before], axis=0))
        weights = np.array(changes).ravel()
        if weights.any():
            self._colour = np.reshape(patches, (-1, 3)).T @ weights / weights.sum()
        scores = [self._detect(row, box, round(2 * _SIDE))[1] for row, box in keyframes]
        self._usual = max(scores) if weights.any() else 0.0

    @property
    def applies(self) -> bool:
        """Whether the object moves fast enough on a keyframe for this search to work."""
        return self._usual > _CLEARLY_MOVING

    def detect(self, row: int, near: Array) -> Array:
        return self._detect(row, near, _REACH)[0]

    def _neighbours(self, row: int) -> list[tuple[Array, Array]]:
        near = [other for other in (row - 2, row + 2, row - 4, row + 4) if other in self._rows][:2]
        images = self._images
        shots = [(images.get(other), images.pan(other) - images.pan(row)) for other in near]
        return [(image, moved) for image, moved in shots if image is not None]

    def _detect(self, row: int, near: Array, reach: int) -> tuple[Array, float]:
        """Return the detections, and the best score at `near` itself."""
        import cv2

        image, others = self._images.get(row), self._neighbours(row)
        if image is None or not others or (area := _Area.near(near, image, reach)) is None:
            return np.zeros((0, 3)), 0.0
        now = area.of(image)
        explained = []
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
        dissimilarity = np.sqrt(
            np.maximum(1.1 - scores / (0.9 * self._usual), 0) + 0.05 - scores / 20
        )
        return area.best(dissimilarity), float(scores[area.around(near[:2])].max(initial=0))

"""A bounded cache of images, shrunk to the size that tracking needs."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from hfcore.model import imaging
from hfcore.timing.units import Array
from hfcore.tracking.box.edges import bounds_of

_BUDGET_BYTES = 160 * 2**20
_OBJECT, _SMALLEST_OBJECT = 72, 14
"""The side, in pixels, that an object is shrunk to; and the least that shrinking may leave."""
_LONG_SIDE, _PAN_SIDE = 1280, 256


class ImageCache:
    """The tracker's images. Its boxes are centre x, centre y, width and height, in their pixels."""

    def __init__(
        self, read: Callable[[int], Array | None], advance: Callable[[], None], side: float
    ) -> None:
        self._read = read
        self._advance = advance
        self._side = side
        self._kept: dict[int, Array | None] = {}
        self._shape: tuple[int, ...] = ()
        self._size = (0, 0)
        self.bounds = np.zeros(4)
        """The sides of the images, once one has been read."""
        self._capacity = 2
        self._pans: dict[int, Array] = {}
        self._latest: Array | None = None

    def get(self, row: int, floor: int | None = None) -> Array | None:
        """The image in RGB. When going backwards, `floor` is the lowest row that will be needed."""
        if row not in self._kept:
            # Video decodes only forwards, so a backward run reads its images in batches.
            first = row if floor is None else max(floor, row - self._capacity + 2)
            for wanted in range(first, row + 1):
                if wanted not in self._kept:
                    self._kept[wanted] = self._load(wanted)
                    if len(self._kept) > self._capacity:
                        middle = (first + row) / 2
                        del self._kept[max(self._kept, key=lambda kept: abs(kept - middle))]
        return self._kept[row]

    def _load(self, row: int) -> Array | None:
        import cv2

        self._advance()
        image = self._read(row)
        if image is None:
            return None
        image = np.ascontiguousarray(imaging.to_bytes(image))
        if not self._shape:
            self._shape = image.shape[:2]
            fitting = max(_LONG_SIDE / max(self._shape), _SMALLEST_OBJECT / self._side)
            scale = min(1, _OBJECT / self._side, fitting)
            height, width = (max(round(side * scale), 1) for side in self._shape)
            self._size = (width, height)
            self._capacity = max(_BUDGET_BYTES // (3 * width * height), 4)
        if image.shape[:2] != self._shape:
            return None
        if image.shape[1::-1] != self._size:
            image = cv2.resize(image, self._size, interpolation=cv2.INTER_AREA)
        self.bounds = bounds_of(image)
        return cv2.cvtColor(image, cv2.COLOR_GRAY2RGB) if image.ndim == 2 else image

    def pan(self, row: int) -> Array:
        """How far the scene has moved since the first row requested.

        Request rows in rising order.
        """
        import cv2

        if row not in self._pans:
            image, pan = self.get(row), self._pans.get(row - 1, np.zeros(2))
            if image is not None and min(image.shape[:2]) >= max(image.shape) / 16 + 8:
                small = imaging.small_grey(image, _PAN_SIDE).astype(np.float32)
                # Crop to a size that the DFT accepts without padding, because padding biases the
                # peak.
                rows, columns = (_fast_size(side) for side in small.shape)
                part = small[:rows, :columns] - small.mean()
                part *= cv2.createHanningWindow((columns, rows), cv2.CV_32F)
                if self._latest is not None:
                    shift, strength = cv2.phaseCorrelate(self._latest, part.copy())
                    # Ignore tiny shifts, because the noise of a fixed camera's estimate would
                    # accumulate.
                    if strength > 0.12 and np.hypot(*shift) > 0.6:
                        pan = pan + np.multiply(shift, len(image) / len(small))
                self._latest = part
            self._pans[row] = pan
        return self._pans[row]

    @property
    def _scales(self) -> Array:
        return np.tile(np.divide(self._size, self._shape[::-1]), 2)

    def inward(self, box: Array) -> Array:
        """Convert a box from x, y, w, h in the camera's pixels to the tracker's form."""
        scaled = box * self._scales
        return np.concatenate([scaled[:2] + scaled[2:] / 2 - 0.5, scaled[2:]])

    def outward(self, boxes: Array) -> Array:
        corners: Array = np.hstack([boxes[:, :2] + 0.5 - boxes[:, 2:] / 2, boxes[:, 2:]])
        corners /= self._scales
        return corners


def _fast_size(side: int) -> int:
    import cv2

    return next((n for n in range(side // 2 * 2, 1, -2) if cv2.getOptimalDFTSize(n) == n), 2)


def cut_out(image: Array, centre: Array, size: Array, out: tuple[int, int]) -> Array:
    """The part of `image` around `centre`, stretched to `out` (width, height)."""
    import cv2

    # Sampled finer and averaged down where it shrinks, or fine texture would alias.
    fine = int(np.clip(np.max(size / out) + 0.4, 1, 4))
    shape = np.multiply(out, fine)
    step = size / shape
    warp = np.column_stack([np.diag(step), centre - step * (shape - 1) / 2])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    part = cv2.warpAffine(image, warp, shape.tolist(), None, flags, cv2.BORDER_REPLICATE)
    return np.asarray(cv2.resize(part, out, interpolation=cv2.INTER_AREA) if fine > 1 else part)


def centre_distance(a: Array, b: Array) -> Array:
    """The distance between the centres of boxes, in units of the second box's size."""
    distances: Array = np.linalg.norm((a[..., :2] - b[..., :2]) / (b[..., 2:] + 2), axis=-1)
    return distances


def peak_offset(values: Array, row: int, column: int) -> Array:
    """The subpixel x and y offset of a peak, from a parabola through its neighbours."""
    offset = np.zeros(2)
    for axis, (line, at) in enumerate(((values[row], column), (values[:, column], row))):
        if 0 < at < len(line) - 1:
            before, here, after = line[at - 1 : at + 2].tolist()
            curvature = before - 2 * here + after
            offset[axis] = (
                min(max((before - after) / (2 * curvature), -0.5), 0.5) if curvature else 0
            )
    return offset

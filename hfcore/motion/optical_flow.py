"""The optical flow of a camera's images, and the motion that follows from it."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hfcore.model import imaging
from hfcore.model.channel import Channel
from hfcore.motion.cache import CachedRows
from hfcore.motion.camera_rotation import CELLS, FEWEST_CORNERS, CornerFlows, rotation_steps
from hfcore.motion.increments import Motion, at_most, rows_between
from hfcore.timing.units import SECOND, Array

_LONG_SIDE = 480
_PER_CELL = 5
_MOST_CORNERS = CELLS**2 * _PER_CELL
_FASTEST_HZ = 65
_READ_AHEAD = 4


@dataclass(frozen=True, eq=False)
class _Greys:
    """Small grey versions of an image."""

    even: Array
    """With uneven lighting removed."""
    soft: Array
    """With noise smoothed away."""


class OpticalFlow:
    """Computes each image's flow at most once, however many time windows include it."""

    def __init__(
        self, camera: Channel, cached: Callable[[str], CachedRows], advance: Callable[[], None]
    ) -> None:
        self._camera, stride = at_most(camera, _FASTEST_HZ)
        self._advance = advance
        timestamps = self._camera.timestamps_ns
        self.times = (timestamps - timestamps[0]) / SECOND
        self.period = self._camera.timebase.cadence.period_ns / SECOND
        self._flows = cached(f"flow/{stride}")
        self._changes = cached(f"change/{stride}")
        self._turns: dict[tuple[int, int], Motion] = {}
        self._near: dict[int, Future[_Greys | None]] = {}

    @cached_property
    def extent(self) -> tuple[float, float]:
        """The width and height of the images, in units of their long side."""
        images = map(self._read, range(len(self._camera)))
        height, width = next((image.even.shape for image in images if image), (1, 1))
        return width / max(width, height), height / max(width, height)

    def corner_flows(self, start: float, stop: float) -> tuple[Array, CornerFlows]:
        """The times of the images, and the flow from each to the next."""
        rows = rows_between(self.times, start, stop)
        table = self._computed(rows, self._flows, self._flow).reshape(-1, _MOST_CORNERS, 7)
        parts = table[..., 0:2], table[..., 2:4], table[..., 4:6], table[..., 6]
        return self.times[rows], CornerFlows(*parts)

    def turning(self, start: float, stop: float) -> Motion:
        """Pan, tilt and roll, in radians for a typical focal length, and then zoom."""
        rows = rows_between(self.times, start, stop)
        key = (rows.start, rows.stop)
        if key not in self._turns:
            times, flows = self.corner_flows(start, stop)
            steps = rotation_steps(flows, flows.moving())
            self._turns[key] = Motion.of(times, steps, self.period, main=3)
        return self._turns[key]

    def change(self, start: float, stop: float) -> Motion:
        """How much each image differs from the one before."""
        rows = rows_between(self.times, start, stop)
        steps = self._computed(rows, self._changes, self._change)
        return Motion.of(self.times[rows], steps.reshape(-1, 1), self.period)

    def _computed(self, rows: slice, known: CachedRows, compute: Callable[[int], Array]) -> Array:
        """A result for each image but the last. Meanwhile another thread decodes the next ones."""
        with ThreadPoolExecutor(1, "hfcore-decode") as decoder:
            for row in (row for row in range(rows.start, rows.stop - 1) if row not in known):
                self._advance()
                self._near = {
                    near: self._near.get(near) or decoder.submit(self._read, near)
                    for near in range(row - 1, min(row + _READ_AHEAD, rows.stop))
                }
                known[row] = compute(row)
        return np.array([known[row] for row in range(rows.start, rows.stop - 1)], float)

    def _read(self, row: int) -> _Greys | None:
        import cv2

        image = self._camera[row] if row >= 0 else None
        if image is None or min(imaging.plain(image).shape[:2]) < 16:
            return None
        grey = imaging.small_grey(image, _LONG_SIDE)
        even = cv2.addWeighted(grey, 1, cv2.blur(grey, (51, 51)), -0.9, 115)
        return _Greys(even, cv2.blur(grey, (5, 5)))

    def _change(self, row: int) -> Array:
        import cv2

        first, second = (self._near[r].result() for r in (row, row + 1))
        if not (first and second and first.soft.shape == second.soft.shape):
            return np.array([np.nan])
        # Differences of a few levels are noise, which would drown a small moving thing.
        return np.array([cv2.mean(cv2.subtract(cv2.absdiff(first.soft, second.soft), 3))[0] / 255])

    def _flow(self, row: int) -> Array:
        """A row for each corner, with the fields of `CornerFlows`. Unused rows are NaN."""
        table = np.full((_MOST_CORNERS, 7), np.nan, np.float32)
        before, here, after = (self._near[r].result() for r in (row - 1, row, row + 1))
        self._changes[row] = self._change(row)
        if not (here and after):
            return table
        image = here.even
        corners, cells = _corners(image)
        if len(corners) < FEWEST_CORNERS:
            return table
        intervals = np.diff(self.times[max(row - 1, 0) : row + 2])
        # Over unequal intervals, as at a dropped frame, the parallax does not cancel.
        earlier = before.even if before and np.ptp(intervals) < 0.5 * self.period else None
        arriving = -_lucas_kanade(image, earlier, corners)
        leaving = _lucas_kanade(image, after.even, corners)
        from_centre = corners - np.array(image.shape[::-1]) / 2
        table[: len(corners), :6] = np.hstack([from_centre, arriving, leaving]) / max(image.shape)
        table[: len(corners), 6] = cells
        return table


def _corners(image: Array) -> tuple[Array, Array]:
    """The best few corners in each cell of a grid, so that no single object dominates the fit."""
    import cv2

    half = cv2.pyrDown(image) if min(image.shape) > 150 else image
    found = cv2.goodFeaturesToTrack(half, 500, 0.004, 5)
    corners = np.zeros((0, 2), np.float32) if found is None else found.reshape(-1, 2)
    corners = corners * round(len(image) / len(half))
    column, row = (corners * CELLS // image.shape[::-1]).astype(int).T
    cells = row * CELLS + column
    order = np.argsort(cells, kind="stable")
    rank = np.arange(len(order)) - np.searchsorted(cells[order], cells[order])
    kept = order[rank < _PER_CELL]
    return corners[kept], cells[kept]


def _lucas_kanade(image: Array, other: Array | None, corners: Array) -> Array:
    import cv2

    if other is None or other.shape != image.shape:
        return np.full(corners.shape, np.nan)
    # OpenCV takes a window's pixels eight at a time, which makes 17 twice as quick as 15.
    stop = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 15, 0.03)
    ends, found, errors = cv2.calcOpticalFlowPyrLK(
        image, other, corners, None, winSize=(17, 17), maxLevel=4, criteria=stop
    )
    found, errors = found.ravel() > 0, errors.ravel()
    if found.any():
        found &= errors <= 3 * np.median(errors[found]) + 1
    return np.where(found[:, None], ends.reshape(-1, 2) - corners, np.nan)

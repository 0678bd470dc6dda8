"""A camera's rotational ego-motion, estimated from the optical flow in its images."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hfcore.model import imaging
from hfcore.model.channel import Channel
from hfcore.motion.increments import Motion, local_mean, rows_between
from hfcore.timing.matching import runs
from hfcore.timing.units import SECOND, Array

_LONG_SIDE = 480
_CELLS, _PER_CELL = 6, 5
_FEWEST_CORNERS = 12
_FASTEST_HZ = 65
_SMOOTHING_IMAGES = 10
"""The number of images over which the low-frequency part of the rotation is averaged."""


@dataclass(frozen=True, eq=False)
class _CornerFlow:
    """The corners of one image and their optical flow, in units of the image's long side."""

    corners: Array
    cells: Array
    arriving: Array
    """The flow from the previous image; NaN where tracking failed."""
    leaving: Array


class OpticalFlow:
    """Computes each image's flow at most once, however many time windows include it."""

    def __init__(self, camera: Channel, advance: Callable[[], None]) -> None:
        stride = max(int(np.ceil((camera.timebase.cadence.rate or 1) / _FASTEST_HZ)), 1)
        self._camera = camera[::stride]
        self._advance = advance
        timestamps = self._camera.timestamps_ns
        self.times = (timestamps - timestamps[0]) / SECOND
        self.period = self._camera.timebase.cadence.period_ns / SECOND
        self._flows: dict[int, _CornerFlow | None] = {}
        self._turns: dict[tuple[int, int], Motion] = {}
        self._changes: dict[int, float] = {}
        self._recent: dict[int, tuple[Array, Array] | None] = {}

    def turning(self, start: float, stop: float) -> Motion:
        """Pan, tilt and roll, in radians for a typical focal length, and then zoom."""
        rows = rows_between(self.times, start, stop)
        key = (rows.start, rows.stop)
        if key not in self._turns:
            steps = _rotation_steps(
                [self._flow_at(row) for row in range(rows.start, rows.stop - 1)]
            )
            self._turns[key] = Motion.of(self.times[rows], steps, self.period, main=3)
        return self._turns[key]

    def change(self, start: float, stop: float) -> Motion:
        """How much each image differs from the one before."""
        rows = rows_between(self.times, start, stop)
        steps = [self._change(row) for row in range(rows.start, rows.stop - 1)]
        return Motion.of(self.times[rows], np.array(steps).reshape(-1, 1), self.period)

    def _image(self, row: int) -> tuple[Array, Array] | None:
        """The image in small grey versions: unfiltered, and with uneven lighting removed."""
        import cv2

        if row not in self._recent:
            self._advance()
            image = self._camera[row] if 0 <= row < len(self._camera) else None
            self._recent = {r: p for r, p in self._recent.items() if abs(r - row) <= 2}
            self._recent[row] = None
            if image is not None and min(imaging.plain(image).shape[:2]) >= 16:
                grey = imaging.small_grey(image, _LONG_SIDE)
                self._recent[row] = (
                    grey,
                    cv2.addWeighted(grey, 1, cv2.blur(grey, (51, 51)), -0.9, 115),
                )
        return self._recent[row]

    def _change(self, row: int) -> float:
        import cv2

        if row not in self._changes:
            first, second = self._image(row), self._image(row + 1)
            self._changes[row] = np.nan
            if first and second and first[0].shape == second[0].shape:
                a, b = (cv2.blur(image[0], (5, 5)) for image in (first, second))
                # Differences of a few levels are noise, which would drown a small moving thing.
                self._changes[row] = cv2.mean(cv2.subtract(cv2.absdiff(a, b), 3))[0] / 255
        return self._changes[row]

    def _flow_at(self, row: int) -> _CornerFlow | None:
        if row not in self._flows:
            before, here, after = (self._image(r) for r in (row - 1, row, row + 1))
            intervals = np.diff(self.times[max(row - 1, 0) : row + 2])
            # Over unequal intervals, as at a dropped frame, the parallax does not cancel.
            earlier = before[1] if before and np.ptp(intervals) < 0.5 * self.period else None
            self._flows[row] = _track(earlier, here[1], after[1]) if here and after else None
            self._change(row)
        return self._flows[row]


def _corners(image: Array) -> tuple[Array, Array]:
    """The best few corners in each cell of a grid, so that no single object dominates the fit."""
    import cv2

    half = cv2.pyrDown(image) if min(image.shape) > 150 else image
    found = cv2.goodFeaturesToTrack(half, 500, 0.004, 5)
    corners = np.zeros((0, 2), np.float32) if found is None else found.reshape(-1, 2)
    corners = corners * round(len(image) / len(half))
    column, row = (corners * _CELLS // image.shape[::-1]).astype(int).T
    cells = row * _CELLS + column
    order = np.argsort(cells, kind="stable")
    rank = np.arange(len(order)) - np.searchsorted(cells[order], cells[order])
    kept = order[rank < _PER_CELL]
    return corners[kept], cells[kept]


def _lucas_kanade(image: Array, other: Array | None, corners: Array) -> Array:
    import cv2

    if other is None or other.shape != image.shape:
        return np.full(corners.shape, np.nan)
    ends, found, errors = cv2.calcOpticalFlowPyrLK(
        image, other, corners, None, winSize=(15, 15), maxLevel=4
    )
    found, errors = found.ravel() > 0, errors.ravel()
    if found.any():
        found &= errors <= 3 * np.median(errors[found]) + 1
    return np.where(found[:, None], ends.reshape(-1, 2) - corners, np.nan)


def _track(before: Array | None, image: Array, after: Array) -> _CornerFlow | None:
    corners, cells = _corners(image)
    if len(corners) < _FEWEST_CORNERS:
        return None
    size, centre = max(image.shape), np.array(image.shape[::-1]) / 2
    arriving, leaving = -_lucas_kanade(image, before, corners), _lucas_kanade(image, after, corners)
    parts = (np.asarray(a / size, np.float32) for a in (corners - centre, arriving, leaving))
    points, arriving, leaving = parts
    return _CornerFlow(points, cells.astype(np.uint8), arriving, leaving)


def _moving_cells(seen: list[_CornerFlow]) -> Array:
    """Mask out cells that are fixed to the camera: a bonnet, a gripper or a burnt-in clock."""
    cells = np.concatenate([s.cells for s in seen])
    speeds = np.concatenate([np.linalg.norm(s.leaving, axis=1) for s in seen])
    usual = np.full(_CELLS**2, np.nan)
    for cell in np.unique(cells[np.isfinite(speeds)]):
        usual[cell] = np.nanpercentile(speeds[cells == cell], 70)
    if np.isnan(usual).all():
        return np.ones(len(usual), bool)
    moving: Array = ~(usual < 0.15 * np.nanpercentile(usual, 70))
    return moving


def _design(points: Array) -> Array:
    """The design matrix, shaped (N, 2, 4): how pan, tilt, roll and zoom move each point."""
    x, y = points.astype(float).T
    return np.array([[1 + x * x, x * y, -y, x], [x * y, 1 + y * y, x, y]]).transpose(2, 0, 1)


def _fit(points: Array, flow: Array) -> Array:
    """Fit pan, tilt, roll and zoom to the flow, robustly against outlying corners."""
    found = np.isfinite(flow[:, 0])
    if np.count_nonzero(found) < _FEWEST_CORNERS:
        return np.full(4, np.nan)
    design, flow = _design(points[found]), flow[found].astype(float)
    rows, motion = design.reshape(-1, 4), np.array([*np.median(flow, axis=0), 0, 0])
    for _ in range(5):
        residuals = ((flow - design @ motion) ** 2).sum(axis=1)
        weighted = rows.T * np.repeat(1 / (1 + residuals / (np.median(residuals) + 1e-10)) ** 2, 2)
        motion = np.linalg.solve(weighted @ rows + 1e-9 * np.eye(4), weighted @ flow.ravel())
    return motion


def _rotation_steps(flows: list[_CornerFlow | None]) -> Array:
    """The rotation from each image to the next.

    Translation moves near corners more than far ones, which a fit to one pair of images mistakes
    for rotation. That parallax hardly changes from one pair to the next. So the high-frequency part
    of the rotation comes from the change in each corner's flow, and only the low-frequency part
    from the flow itself.
    """
    steps = np.full((len(flows), 4), np.nan)
    if not any(flows):
        return steps
    moving = _moving_cells([seen for seen in flows if seen])
    changes = steps.copy()
    for row, seen in enumerate(flows):
        if seen is not None:
            used = moving[seen.cells]
            points, arriving, leaving = seen.corners[used], seen.arriving[used], seen.leaving[used]
            steps[row] = _fit(points + leaving / 2, leaving)
            if row and np.isfinite(usual := (steps[row - 1] + steps[row]) / 2).all():
                bend = (_design(points + leaving / 2) - _design(points - arriving / 2)) @ usual
                changes[row] = _fit(points, leaving - arriving - bend)
    # The two parts are joined by a symmetric filter: any other would shift the result in time.
    for start, stop in runs(np.isfinite(changes[:, 0])).tolist():
        quick = np.vstack([np.zeros(4), np.cumsum(changes[start:stop], axis=0)])
        rest = steps[start - 1 : stop] - quick
        steps[start - 1 : stop] = quick + local_mean(
            rest, np.ones(len(rest), bool), _SMOOTHING_IMAGES
        )
    return steps

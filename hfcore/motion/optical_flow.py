"""How a camera turned, from its images alone."""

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
_FEWEST = 12
_FASTEST_HZ = 65
_SLOW = 10
"""Images over which the slow part of a turn is averaged."""


@dataclass(frozen=True, eq=False)
class _Seen:
    """The corners of one image and their travel, in units of its long side."""

    corners: Array
    cells: Array
    arriving: Array
    """From the image before; NaN where that failed."""
    leaving: Array


class OpticalFlow:
    """Tracks each image at most once, however often its stretch is asked for."""

    def __init__(self, camera: Channel, advance: Callable[[], None]) -> None:
        stride = max(int(np.ceil((camera.timebase.cadence.rate or 1) / _FASTEST_HZ)), 1)
        self._camera, self._advance = camera[::stride], advance
        timestamps = self._camera.timestamps_ns
        self.times = (timestamps - timestamps[0]) / SECOND
        self.period = self._camera.timebase.cadence.period_ns / SECOND
        self._seen: dict[int, _Seen | None] = {}
        self._turns: dict[tuple[int, int], Motion] = {}
        self._changes: dict[int, float] = {}
        self._recent: dict[int, tuple[Array, Array] | None] = {}

    def turning(self, start: float, stop: float) -> Motion:
        """Pan, tilt and roll, in radians of a usual lens, and then zoom."""
        rows = rows_between(self.times, start, stop)
        key = (rows.start, rows.stop)
        if key not in self._turns:
            steps = _steps([self._look(row) for row in range(rows.start, rows.stop - 1)])
            self._turns[key] = Motion.of(self.times[rows], steps, self.period, main=3)
        return self._turns[key]

    def change(self, start: float, stop: float) -> Motion:
        """How much each image differs from the one before."""
        rows = rows_between(self.times, start, stop)
        steps = [self._change(row) for row in range(rows.start, rows.stop - 1)]
        return Motion.of(self.times[rows], np.array(steps).reshape(-1, 1), self.period)

    def _image(self, row: int) -> tuple[Array, Array] | None:
        """Small and grey: as it is, and with the lighting taken out."""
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

    def _look(self, row: int) -> _Seen | None:
        if row not in self._seen:
            before, here, after = (self._image(r) for r in (row - 1, row, row + 1))
            waits = np.diff(self.times[max(row - 1, 0) : row + 2])
            # Over unequal waits, as at a dropped frame, the parallax does not cancel.
            earlier = before[1] if before and np.ptp(waits) < 0.5 * self.period else None
            self._seen[row] = _track(earlier, here[1], after[1]) if here and after else None
            self._change(row)
        return self._seen[row]


def _corners(image: Array) -> tuple[Array, Array]:
    """The best few corners in each cell of a grid, so that no one thing outvotes the rest."""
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


def _travel(image: Array, other: Array | None, corners: Array) -> Array:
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


def _track(before: Array | None, image: Array, after: Array) -> _Seen | None:
    corners, cells = _corners(image)
    if len(corners) < _FEWEST:
        return None
    size, centre = max(image.shape), np.array(image.shape[::-1]) / 2
    arriving, leaving = -_travel(image, before, corners), _travel(image, after, corners)
    parts = (np.asarray(a / size, np.float32) for a in (corners - centre, arriving, leaving))
    places, arriving, leaving = parts
    return _Seen(places, cells.astype(np.uint8), arriving, leaving)


def _moving_cells(seen: list[_Seen]) -> Array:
    """All cells but those fixed to the camera, such as a bonnet, a gripper or a burnt-in clock."""
    cells = np.concatenate([s.cells for s in seen])
    speeds = np.concatenate([np.linalg.norm(s.leaving, axis=1) for s in seen])
    usual = np.full(_CELLS**2, np.nan)
    for cell in np.unique(cells[np.isfinite(speeds)]):
        usual[cell] = np.nanpercentile(speeds[cells == cell], 70)
    if np.isnan(usual).all():
        return np.ones(len(usual), bool)
    moving: Array = ~(usual < 0.15 * np.nanpercentile(usual, 70))
    return moving


def _design(places: Array) -> Array:
    """(N, 2, 4): how pan, tilt, roll and zoom move each place."""
    x, y = places.astype(float).T
    return np.array([[1 + x * x, x * y, -y, x], [x * y, 1 + y * y, x, y]]).transpose(2, 0, 1)


def _fit(places: Array, travel: Array) -> Array:
    """The motion that most of the corners agree on."""
    found = np.isfinite(travel[:, 0])
    if np.count_nonzero(found) < _FEWEST:
        return np.full(4, np.nan)
    design, travel = _design(places[found]), travel[found].astype(float)
    rows, motion = design.reshape(-1, 4), np.array([*np.median(travel, axis=0), 0, 0])
    for _ in range(5):
        misses = ((travel - design @ motion) ** 2).sum(axis=1)
        weighted = rows.T * np.repeat(1 / (1 + misses / (np.median(misses) + 1e-10)) ** 2, 2)
        motion = np.linalg.solve(weighted @ rows + 1e-9 * np.eye(4), weighted @ travel.ravel())
    return motion


def _steps(images_seen: list[_Seen | None]) -> Array:
    """The turn from each image to the next.

    Travel through the scene moves near corners more than far ones, which a fit to one pair of
    images takes for turning. That parallax hardly changes from one pair to the next, so the
    quick part of the turn comes from how each corner's travel changed, and only the slow part
    from the travel itself.
    """
    steps = np.full((len(images_seen), 4), np.nan)
    if not any(images_seen):
        return steps
    moving = _moving_cells([seen for seen in images_seen if seen])
    changes = steps.copy()
    for row, seen in enumerate(images_seen):
        if seen is not None:
            used = moving[seen.cells]
            places, arriving, leaving = seen.corners[used], seen.arriving[used], seen.leaving[used]
            steps[row] = _fit(places + leaving / 2, leaving)
            if row and np.isfinite(usual := (steps[row - 1] + steps[row]) / 2).all():
                bend = (_design(places + leaving / 2) - _design(places - arriving / 2)) @ usual
                changes[row] = _fit(places, leaving - arriving - bend)
    # The two parts are joined by a symmetric filter: any other would shift the result in time.
    for start, stop in runs(np.isfinite(changes[:, 0])).tolist():
        quick = np.vstack([np.zeros(4), np.cumsum(changes[start:stop], axis=0)])
        rest = steps[start - 1 : stop] - quick
        steps[start - 1 : stop] = quick + local_mean(rest, np.ones(len(rest), bool), _SLOW)
    return steps

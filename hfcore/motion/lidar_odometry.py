"""A lidar's ego-motion, from registering each scan to the one before."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property

import numpy as np

from hfcore.geometry.rigid import rigid_matrix
from hfcore.model.channel import Channel
from hfcore.motion.cache import CachedRows
from hfcore.motion.increments import Motion, at_most, rows_between
from hfcore.motion.registration import (
    CloudScan,
    LaserScan,
    Scan,
    is_planar,
    valid_points,
    voxel_size,
)
from hfcore.timing.units import SECOND, Array

_FASTEST_HZ = 42
_PROBED_SCANS = 5


def _step_matrix(step: Array) -> Array:
    from scipy.spatial.transform import Rotation

    return rigid_matrix(Rotation.from_rotvec(step[:3]).as_matrix(), step[3:])


class LidarOdometry:
    """Registers each scan at most once, however many time windows include it."""

    def __init__(
        self, lidar: Channel, cached: Callable[[str], CachedRows], advance: Callable[[], None]
    ) -> None:
        self._lidar, self._stride = at_most(lidar, _FASTEST_HZ)
        self._steps = cached(f"odometry/{self._stride}")
        self._advance = advance
        timestamps = self._lidar.timestamps_ns
        self.times = (timestamps - timestamps[0]) / SECOND
        self.period = self._lidar.timebase.cadence.period_ns / SECOND
        self._latest: tuple[int, Scan | None] = (-1, None)

    def steps(self, start: float, stop: float) -> tuple[Array, Array]:
        """The times of the scans, and from each to the next a rotation vector and a translation."""
        rows = rows_between(self.times, start, stop)
        steps = [self._known_step(row) for row in range(rows.start, rows.stop - 1)]
        return self.times[rows], np.array(steps).reshape(-1, 6)

    def between(self, target: int, source: int) -> Array | None:
        """`target_from_source` for two rows of the lidar; `None` if a registration failed."""
        first_from_last = np.eye(4)
        for row in range(min(target, source), max(target, source)):
            # A fast lidar is registered only every few scans, which then share that step.
            step = self._known_step(max(min(row // self._stride, len(self._lidar) - 2), 0))
            if not np.isfinite(step).all():
                return None
            first_from_last = first_from_last @ _step_matrix(step / self._stride)
        return first_from_last if target < source else np.linalg.inv(first_from_last)

    def _known_step(self, row: int) -> Array:
        if row not in self._steps:
            self._steps[row] = self._step(row)
        return self._steps[row]

    def turning(self, start: float, stop: float) -> Motion:
        times, steps = self.steps(start, stop)
        return Motion.of(times, steps[:, :3], self.period)

    def distance(self, start: float, stop: float) -> Motion:
        times, steps = self.steps(start, stop)
        return Motion.of(times, np.linalg.norm(steps[:, 3:], axis=1, keepdims=True), self.period)

    @cached_property
    def _prepare(self) -> Callable[[Array], Scan] | None:
        """How this lidar's scans are prepared, judged by a few of them."""
        rows = np.linspace(0, len(self._lidar) - 1, _PROBED_SCANS).astype(int).tolist()
        probed = [valid_points(self._lidar[row]) for row in rows]
        scans = [points for points in probed if points is not None]
        if not scans:
            return None
        voxel = voxel_size(max(scans, key=len))
        kind = LaserScan if all(map(is_planar, scans)) else CloudScan
        return (lambda points: kind(points, voxel)) if voxel else None

    def _scan(self, row: int) -> Scan | None:
        if self._latest[0] != row:
            self._advance()
            points = valid_points(self._lidar[row]) if self._prepare else None
            self._latest = (
                row,
                self._prepare(points) if self._prepare and points is not None else None,
            )
        return self._latest[1]

    def _step(self, row: int) -> Array:
        from scipy.spatial.transform import Rotation

        if row + 1 >= len(self._lidar):
            return np.full(6, np.nan)
        previous, current = self._scan(row), self._scan(row + 1)
        if previous is None or current is None:
            return np.full(6, np.nan)
        # The motion is expected to be like that of a neighbouring step.
        before, guess = self._steps.get(row - 1, self._steps.get(row + 1)), None
        if before is not None and np.isfinite(before).all():
            guess = _step_matrix(before)
        pose = current.register(previous, guess)
        if pose is None:
            return np.full(6, np.nan)
        return np.concatenate([Rotation.from_matrix(pose[:3, :3]).as_rotvec(), pose[:3, 3]])

"""How a lidar moved between two of its scans: by the poses, or else by lidar odometry."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np

from hfcore.model.frame import Hyperframe
from hfcore.model.scan_poses import ScanPoses
from hfcore.motion.cache import MotionCache
from hfcore.motion.lidar_odometry import LidarOdometry
from hfcore.timing.units import Array


def _no_check() -> None:
    pass


class EgoMotion:
    """For one thread at a time. `advance` is called for each scan that odometry reads."""

    def __init__(
        self, frame: Hyperframe, lidar: str, advance: Callable[[], None] = _no_check
    ) -> None:
        self._name = lidar
        self._lidar = frame._channel(lidar)
        self._cache = MotionCache(frame)
        self._advance = advance
        self.poses = ScanPoses.of(frame, lidar)

    @cached_property
    def _odometry(self) -> LidarOdometry:
        cached = partial(self._cache.rows, self._name, self._lidar)
        return LidarOdometry(self._lidar, cached, self._advance)

    def between(self, target: int, source: int) -> Array | None:
        """The matrix that carries points from one row's scan into another's.

        It is `None` if there are no poses and the scans between the two do not match.
        """
        if target == source:
            return np.eye(4)
        by_poses = self.poses.between(target, source)
        return self._odometry.between(target, source) if by_poses is None else by_poses

    def save(self) -> None:
        """Keep the odometry on disk, for the next time."""
        self._cache.save()

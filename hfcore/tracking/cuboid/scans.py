"""The scans of one lidar and its ego-motion, shared by all the tracks of one command."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from hfcore.model.frame import Hyperframe
from hfcore.model.lru_cache import LruCache
from hfcore.motion.ego_motion import EgoMotion
from hfcore.timing.units import Array
from hfcore.tracking.base import Read
from hfcore.tracking.cuboid.points import is_2d, returns

_CACHE_BYTES = 48 * 2**20
"""About thirty scans of a 64-beam lidar."""


@dataclass(frozen=True, eq=False)
class Scan:
    row: int
    """Its row in the channel, also while the channel is read backwards."""
    points: Array
    is_2d: bool
    ego_motion: EgoMotion

    def from_scan(self, other: Scan) -> Array | None:
        """The matrix that carries points from another scan into this one, if it is known."""
        return self.ego_motion.between(self.row, other.row)


@contextmanager
def scan_reader(frame: Hyperframe, lidar: str) -> Iterator[Read]:
    """Gives a function from a row to its `Scan`, or to `None` if that cannot be read."""
    samples = frame.channels[lidar].samples
    ego_motion = EgoMotion(frame, lidar)
    cache = LruCache[Scan](_CACHE_BYTES)

    def read(row: int) -> Scan | None:
        if scan := cache.get(row):
            return scan
        sample = samples.get(row)
        if sample is None or sample.size == 0:
            return None
        points = returns(sample)
        return cache.put(row, Scan(row, points, is_2d(points), ego_motion), sample.nbytes)

    try:
        yield read
    finally:
        ego_motion.save()

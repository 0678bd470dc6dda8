"""Space that the lidar saw to be empty, because its rays crossed it.

The sensor is at the origin, so each point of a scan is also the ray that leads to it. Bounds are
two rows: the lowest and the highest coordinates along an object's axes.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from hfcore.timing.units import Array

_RAYS_TO_CLEAR = 3
"""Space is empty once this many rays have crossed it. One may be noise."""
_ROUNDED_SHARE, _MOST_ROUNDED_M = 0.15, 0.45
"""This much of each side is left out of a vehicle's solid part, since its corners are round."""
_SOLID_M = np.array([0.33, 0.83])
"""The heights at which a car is solid. Other rays pass under it or over its bonnet."""
_TALL_M = 2.3
"""A taller vehicle has more room under it, so its solid part is higher by what it is taller."""
_NOISE_M = 0.08


@dataclass(frozen=True, eq=False)
class Rays:
    ends: Array
    """The points of the scan, along the object's axes."""
    is_2d: bool

    def room(self, box: Array, seen: Array, axis: int) -> Array:
        """How far beyond the `seen` bounds an object may go on, down and up x or y."""
        low, high = self._crossings(self._solid(box), axis)
        below = seen[0, axis] - high[low < seen[0, axis] - _NOISE_M]
        above = low[high > seen[1, axis] + _NOISE_M] - seen[1, axis]
        return np.array([_nearest(below), _nearest(above)])

    def room_above(self, seen: Array) -> float:
        low = self._crossings(self._solid(seen), 2)[0] - seen[1, 2]
        return _nearest(low[low > 0])

    def count_through(self, box: Array) -> int:
        """How many rays enter the solid part of a box, which none could if the box were right."""
        solid = self._solid(box)
        low, high = self._crossings(solid, 0)
        return int(np.count_nonzero((high > solid[0, 0]) & (low < solid[1, 0])))

    def _solid(self, box: Array) -> Array:
        size = box[1] - box[0]
        solid: Array = box + np.outer([1, -1], np.minimum(_ROUNDED_SHARE * size, _MOST_ROUNDED_M))
        if self.is_2d:
            solid[:, 2] = -np.inf, np.inf
        elif size[2] > _SOLID_M[1]:
            solid[:, 2] = box[0, 2] + _SOLID_M + max(size[2] - _TALL_M, 0)
        return solid

    def _crossings(self, box: Array, axis: int) -> Array:
        """The box is made endless along an axis. Where on it each ray enters and leaves."""
        enter, leave = np.zeros(len(self.ends)), np.ones(len(self.ends))
        for other in {0, 1, 2} - {axis}:
            with np.errstate(divide="ignore", invalid="ignore"):
                first, second = box[:, other, None] / self.ends[:, other]
            enter = np.fmax(enter, np.fmin(first, second))
            leave = np.fmin(leave, np.fmax(first, second))
        crossing = enter < leave
        first, second = self.ends[crossing, axis] * (enter[crossing], leave[crossing])
        return np.array([np.minimum(first, second), np.maximum(first, second)])


def _nearest(gaps: Array) -> float:
    if len(gaps) < _RAYS_TO_CLEAR:
        return np.inf
    return max(float(np.partition(gaps, _RAYS_TO_CLEAR - 1)[_RAYS_TO_CLEAR - 1]), 0.0)

"""Selecting and thinning the points of a scan."""

from __future__ import annotations

import numpy as np

from hfcore.timing.units import Array

_PLANAR_M = 1e-3
"""A scan whose heights differ by less than this is a 2D laser scan."""
_FARTHEST_M = 1e8
"""Some drivers put a beam without a return absurdly far away. Map coordinates stay below this."""
_BEAM_GAP_RAD = 0.008
"""Between two beams of a 64-beam lidar."""
_LONGEST_RANGE_M = 80.0
"""Beyond this, the origin is probably not the sensor."""


def returns(sample: Array) -> Array:
    """A scan's x, y and z, without the beams that had no return."""
    rows = sample.reshape(-1, sample.shape[-1])
    columns = np.zeros((3, len(rows)), np.result_type(rows.dtype, np.float32))
    columns[: rows.shape[1]] = rows.T[:3]
    largest = np.abs(columns).max(axis=0)
    # Each column is contiguous, which makes `around` several times faster.
    return np.compress((largest > 0) & (largest < _FARTHEST_M), columns, axis=1).T


def is_2d(points: Array) -> bool:
    return len(points) > 0 and bool(np.ptp(points[:, 2]) < _PLANAR_M)


def range_m(place: Array) -> float:
    return min(float(np.hypot(*place[:2])), _LONGEST_RANGE_M)


def beam_gap_m(place: Array) -> float:
    """About how far apart the points on a surface at this place are."""
    return _BEAM_GAP_RAD * range_m(place)


def around(points: Array, centre: Array, reach_m: float) -> Array:
    """The points within a distance of a place in the top view."""
    near = points[np.flatnonzero(np.abs(points[:, 0] - float(centre[0])) < reach_m)]
    inside: Array = near[np.hypot(near[:, 0] - centre[0], near[:, 1] - centre[1]) < reach_m]
    return inside.astype(float)


def cell_numbers(points: Array, cell_m: float) -> Array:
    """Equal for the points in one cell of a grid, in two or three dimensions."""
    cells = np.floor(points / cell_m).astype(np.int64)
    numbers: Array = cells @ np.array([1, 2**20, 2**40])[: points.shape[1]]
    return numbers


def thinned(points: Array, cell_m: float) -> Array:
    """The first point of each cell, in their order."""
    first = np.unique(cell_numbers(points, cell_m), return_index=True)[1]
    return points[np.sort(first)]


def at_most(points: Array, count: int) -> Array:
    """A choice that looks random but goes by position, so like sets keep the same points."""
    if len(points) <= count:
        return points
    lots = (points[:, 0].astype(float) * 9973.1 + points[:, 1].astype(float) * 7919.3) % 1
    return points[np.sort(np.argpartition(lots, count)[:count])]


def turn(yaw: float) -> Array:
    """The rotation about z. `points @ turn(yaw)` gives points along axes with that yaw."""
    cos, sin = np.cos(yaw), np.sin(yaw)
    return np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])

"""The ground around one object, as a plane."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from hfcore.timing.units import Array
from hfcore.tracking.cuboid.points import around, cell_numbers, range_m

_CELL_M = 0.5
_FLAT_M = 0.15
"""A cell whose heights differ by more than a kerb's holds an object, which may hide the ground."""
_OBJECT_CELL_WEIGHT = 0.1
_TOLERANCES_M = (0.5, 0.35, 0.25, 0.18, 0.12, 0.08, 0.06, 0.06)
"""How far from the plane a cell still counts, in each round of the fit."""
_LEVEL_WEIGHT = 0.3
"""Keeps the plane level in a direction that the points do not span, such as across one ring."""
_CLEARANCE_M = 0.22
"""Points lower than this may be a kerb or grass."""


@dataclass(frozen=True, eq=False)
class Ground:
    centre: Array
    """x, y and z of a place on the plane."""
    slope: Array

    def z_at(self, places: Array) -> Array:
        z: Array = self.centre[2] + (places[..., :2] - self.centre[:2]) @ self.slope
        return z

    def heights(self, points: Array) -> Array:
        above: Array = points[:, 2] - self.z_at(points)
        return above


def clearance_m(object_height_m: float) -> float:
    """How far above the ground a point must be to count as part of an object of this height."""
    return min(_CLEARANCE_M, object_height_m / 3)


def ground_reach_m(centre: Array, length_m: float) -> float:
    """How far to look for the ground. The rings of a lidar lie further apart with range."""
    return length_m / 2 + 4 + 0.1 * range_m(centre)


def find_ground(points: Array, centre: Array, length_m: float) -> Ground | None:
    """A plane through the lowest points of the cells around an object. Near cells count most."""
    near = around(points, centre, ground_reach_m(centre, length_m))
    if len(near) == 0:
        return None
    cells = cell_numbers(near[:, :2], _CELL_M)
    order = np.argsort(cells)
    near, starts = near[order], np.flatnonzero(np.diff(cells[order], prepend=cells.min() - 1))
    lowest = np.minimum.reduceat(near[:, 2], starts)
    flat = np.maximum.reduceat(near[:, 2], starts) - lowest < _FLAT_M
    # The lowest of many points lies below the ground by their noise, and their mean does not.
    means = np.add.reduceat(near[:, 2], starts) / np.diff(starts, append=len(near))
    lowest = np.where(flat, means, lowest)
    offsets = near[starts, :2] - centre[:2]
    nearness = 1 / (1 + (np.hypot(*offsets.T) / (length_m / 2 + 1)) ** 4) ** 0.75
    trust = nearness * np.where(flat, 1, _OBJECT_CELL_WEIGHT)
    design = np.column_stack([offsets, np.ones(len(offsets))])
    plane = np.array([0, 0, np.percentile(lowest, 15)])
    for tolerance in _TOLERANCES_M:
        above = (lowest - design @ plane) / tolerance
        # Much stands on the ground and little lies below it, so low cells are doubted less.
        weights = trust / (1 + above**2) ** np.where(above > 0, 3, 1)
        weighted = design.T * (weights / weights.max())
        level = np.diag([_LEVEL_WEIGHT, _LEVEL_WEIGHT, 0])
        plane = np.linalg.solve(weighted @ design + level, weighted @ lowest)
    return Ground(np.array([centre[0], centre[1], plane[2]]), plane[:2])

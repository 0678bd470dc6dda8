"""What the user gives to say which object is meant: a click, or a footprint in the top view."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from hfcore.geometry.cuboid import SIZE, iou, rows_inside, to_local
from hfcore.timing.units import Array
from hfcore.tracking.cuboid import segment
from hfcore.tracking.cuboid.surroundings import Surroundings

_CLICK_REACH_M = 1.2
"""A click on the ground means an object this near."""
_ROOF_REACH_M = 2.5
"""A point on a roof may be a vehicle's width from the side that the lidar sees."""
_MISS_SCORE_PER_M = 5
"""What it costs a cuboid to leave the click outside."""
_OVERLAP_SCORE = 10
"""Half the score for holding all the points, so that a rough footprint settles what they do not."""
_SLOPPY_M = 0.5
"""How far an object may reach out of a footprint."""
_ANY_HEIGHT_M = 1e6


@dataclass(frozen=True, eq=False)
class Click:
    centre: Array
    radius_m = _CLICK_REACH_M
    nothing_there = "There is no object here. Click on one of its points above the ground."

    def votes(self, around: Surroundings) -> Array:
        """For each point of `around.body`, how strongly it is meant."""
        offsets = around.body - self.centre
        on_roof = (np.linalg.norm(around.higher - self.centre, axis=1) < _SLOPPY_M).any()
        reach_m = _ROOF_REACH_M if on_roof else _CLICK_REACH_M
        near = np.hypot(offsets[:, 0], offsets[:, 1]) < reach_m
        # A click on a roof or on the ground means what is below or above it.
        distances = np.linalg.norm(offsets * (1, 1, 0.3), axis=1)
        votes: Array = near / (distances + 0.02) ** 4
        return votes

    def agreement(self, cuboid: Array) -> float:
        """A score for how well a cuboid suits what the user gave."""
        outside = np.abs(to_local(cuboid, self.centre[None])[0]) - cuboid[SIZE] / 2
        return float(-_MISS_SCORE_PER_M * max(outside[:2].max(), 0))

    def object_points(self, points: Array, votes: Array, largest_m: Array) -> Array:
        """The points of an object whose size is not known."""
        return points[segment.numbered(points, votes, largest_m)[1]]


@dataclass(frozen=True, eq=False)
class Footprint:
    column: Array
    """A cuboid of any height."""
    nothing_there = "There is no object here. Draw around its points, or move the cuboid onto them."

    @staticmethod
    def of(x: float, y: float, length: float, width: float, yaw: float) -> Footprint:
        return Footprint(np.array([x, y, 0, abs(length), abs(width), _ANY_HEIGHT_M, yaw, 0, 0]))

    @property
    def centre(self) -> Array:
        return self.column[:3]

    @property
    def radius_m(self) -> float:
        return float(np.hypot(*self.column[3:5]) / 2 + _SLOPPY_M)

    def votes(self, around: Surroundings) -> Array:
        """A point at the edge may be a neighbour's, so it counts for less."""
        points = around.body
        votes = np.zeros(len(points))
        votes[rows_inside(self.column, points, _SLOPPY_M)] = 1e-3
        inside = rows_inside(self.column, points)
        outward = np.abs(to_local(self.column, points[inside])) / (self.column[SIZE] / 2 + 1e-9)
        votes[inside] = 1.1 - outward.max(axis=1)
        return votes

    def agreement(self, cuboid: Array) -> float:
        column = cuboid.copy()
        column[[2, 5]] = 0, _ANY_HEIGHT_M
        return _OVERLAP_SCORE * iou(column, self.column)

    def object_points(self, points: Array, votes: Array, largest_m: Array) -> Array:
        """The main cluster, with the others that lie wholly in the footprint."""
        numbers, main = segment.numbered(points, votes, np.full(2, 2 * self.radius_m))
        outside = np.ones(len(points), bool)
        outside[rows_inside(self.column, points)] = False
        return points[main | ~np.isin(numbers, numbers[outside])]


Hint = Click | Footprint

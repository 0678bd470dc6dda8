"""What the user gives to say which object is meant: a click, or a footprint in the top view."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from hfcore.geometry.cuboid import SIZE, iou, rows_inside, to_local
from hfcore.timing.units import Array
from hfcore.tracking.cuboid import outline, segment
from hfcore.tracking.cuboid.points import turn
from hfcore.tracking.cuboid.rays import Rays
from hfcore.tracking.cuboid.surroundings import Surroundings

_CLICK_REACH_M = 1.2
"""A click on the ground means an object this near."""
_ROOF_REACH_M = 2.5
"""A point on a roof may be a vehicle's width from the side that the lidar sees."""
_MISS_SCORE_PER_M = 3
"""What it costs a cuboid to leave the click outside."""
_OVERLAP_SCORE = 6
"""Half the score for holding all the points, so that a rough footprint settles what they do not."""
_SLOPPY_M = 0.5
"""How far an object may reach out of a footprint."""
_LARGEST_M = np.array([13.0, 4.0])
"""A clicked object of no known class is no larger than a bus."""
_PARTS_APART_M, _SEE_THROUGH_SHARE = 2.0, 0.03
"""Its parts are this near, and for each of its points at most this many rays pass between them."""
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

    def object_points(self, around: Surroundings, votes: Array) -> Array:
        """An object of unknown size: a cluster, and those that no rays part from it."""
        ends, rays_per_end = around.rays_towards(self.centre, _LARGEST_M[0] / 3)

        def could_be_one(points: Array) -> bool:
            if not segment.fits(points, _LARGEST_M):
                return False
            yaw = outline.face_yaw(points)
            rays = Rays(ends @ turn(yaw), around.ground is None)
            through = rays.count_through(around.bounds_of(points, yaw, 1, 0)) * rays_per_end
            return through <= _SEE_THROUGH_SHARE * len(points)

        numbers, main = segment.numbered(around.body, votes, _LARGEST_M)
        return segment.groupings(around.body, numbers, main, _PARTS_APART_M, could_be_one)[-1]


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

    def object_points(self, around: Surroundings, votes: Array) -> Array:
        """The main cluster, with the others that lie wholly in the footprint."""
        points = around.body
        numbers, main = segment.numbered(points, votes, np.full(2, 2 * self.radius_m))
        outside = np.ones(len(points), bool)
        outside[rows_inside(self.column, points)] = False
        return points[main | ~np.isin(numbers, numbers[outside])]


Hint = Click | Footprint

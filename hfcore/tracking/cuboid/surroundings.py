"""The part of a scan in which one object is fitted."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from hfcore.timing.units import Array
from hfcore.tracking.cuboid import outline
from hfcore.tracking.cuboid.ground import Ground, clearance_m, find_ground
from hfcore.tracking.cuboid.points import around, at_most, beam_gap_m, is_2d, turn

_LOWEST_BODY_M = 1.0
_MOST_POINTS, _MOST_RAYS = 10_000, 10_000
"""More than these add time but no accuracy."""
_GAP_ABOVE_M, _GAP_ABOVE_BEAMS = 0.2, 3
"""A gap of this height, plus that of a few beams, separates a roof from a branch above it."""


@dataclass(frozen=True, eq=False)
class Surroundings:
    ground: Ground | None
    """`None` in a 2D laser scan."""
    body: Array
    """The points from just above the ground up to the usual height, which leaves out branches."""
    higher: Array
    scan: Array
    body_share: float = 1.0
    """The share of such points that `body` holds."""

    @staticmethod
    def of(scan: Array, centre: Array, reach_m: float, size: Array) -> Surroundings:
        points = around(scan, centre, reach_m)
        ground = None if is_2d(scan) else find_ground(scan, centre, size[0])
        if ground is None:
            return Surroundings(None, points, points[:0], scan)
        heights = ground.heights(points)
        low = heights <= max(size[2], _LOWEST_BODY_M)
        body = points[low & (heights > clearance_m(size[2]))]
        share = _MOST_POINTS / max(len(body), _MOST_POINTS)
        return Surroundings(ground, at_most(body, _MOST_POINTS), points[~low], scan, share)

    def rays_towards(self, centre: Array, radius_m: float) -> tuple[Array, float]:
        """The ends of some rays that pass near a place, and how many body points each is worth."""
        ends = self.scan
        distance = float(np.hypot(*centre[:2]))
        if distance > radius_m:
            x, y = ends[:, 0], ends[:, 1]
            cos, sin = (centre[:2] / distance).tolist()
            ahead, aside = x * cos + y * sin, y * cos - x * sin
            spread = radius_m / np.sqrt(distance**2 - radius_m**2)
            ends = ends[(ahead > distance - radius_m) & (np.abs(aside) < spread * ahead)]
        return at_most(ends, _MOST_RAYS).astype(float), max(
            len(ends) / _MOST_RAYS, 1
        ) * self.body_share

    def bounds_of(
        self, points: Array, yaw: float, usual_height_m: float, tallest_m: float
    ) -> Array:
        """The bounds of an object's points along a yaw, down to the ground and up to its roof."""
        seen = outline.bounds(points @ turn(yaw))
        if self.ground is None:
            seen[:, 2] = points[0, 2] + np.array([-0.5, 0.5]) * usual_height_m
            return seen
        bottom = self.ground.z_at(turn(yaw) @ seen.mean(axis=0))
        local = self.higher[self.higher[:, 2] < bottom + tallest_m] @ turn(yaw)
        above = ((local[:, :2] >= seen[0, :2]) & (local[:, :2] <= seen[1, :2])).all(axis=1)
        levels = np.sort(np.append(local[above, 2], points[:, 2].max()))
        largest_gap_m = _GAP_ABOVE_M + _GAP_ABOVE_BEAMS * beam_gap_m(seen[0])
        top = levels[np.argmax(np.diff(levels, append=np.inf) > largest_gap_m)]
        seen[:, 2] = bottom, max(top, bottom + clearance_m(usual_height_m))
        return seen

    def standing(self, cuboid: Array) -> Array:
        """The cuboid, set on the ground under its centre."""
        placed = cuboid.copy()
        if self.ground:
            placed[2] = self.ground.z_at(cuboid) + cuboid[5] / 2
        return placed

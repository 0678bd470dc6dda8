"""The cuboids that could hold an object, each with a score."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import numpy as np

from hfcore.geometry.cuboid import rows_inside
from hfcore.timing.units import Array
from hfcore.tracking.cuboid import outline, segment
from hfcore.tracking.cuboid.points import turn
from hfcore.tracking.cuboid.rays import Rays
from hfcore.tracking.cuboid.surroundings import Surroundings

_LARGEST_SHARE, _SLACK_M = 1.3, 0.25
"""An object is at most this many times the usual size of its class, and this much more."""
_TALLEST_SHARE, _TALLEST_LOAD_M = 1.4, 2.0
"""The same for its height. A pallet may be much taller than usual, with its load."""
_LARGEST_GAP_SHARE = 0.9
"""Windows and dark paint can leave nothing of a vehicle but its two ends."""
_MOST_GROUPINGS = 6
_ALL_POINTS_SCORE = 12
"""The score for holding all the points. A size that is one standard deviation off costs 0.5."""
_POINTS_PER_RAY = 3
"""A ray through a cuboid outweighs this many points in it: few rays find a narrow gap."""
_FEW_POINTS = 10
"""Added to the number of all points, so that a handful cannot outweigh the usual size."""
_END_ON_SCORE = 0.5
"""If nothing else says which side is the length, the object is taken to be seen end on."""
_MARGIN_M = 0.05
"""A point this far outside a cuboid counts as inside."""


@dataclass(frozen=True, eq=False)
class Candidate:
    cuboid: Array
    seen: Array
    """The length, width and height of its points alone."""
    score: float


def candidates(around: Surroundings, votes: Array, usual: Array, exact: bool) -> list[Candidate]:
    """Two for each way to group the points: either face may be the long one.

    Points in a cuboid count for it. Rays through it, a neighbour's points in it and an unusual
    size count against it.
    """
    largest_m = np.sort(usual[:2])[::-1] * _LARGEST_SHARE + _SLACK_M
    tallest_m = max(_TALLEST_SHARE * usual[2], _TALLEST_LOAD_M)
    numbers, main = segment.numbered(around.body, votes, largest_m)
    fits = partial(segment.fits, largest_m=largest_m)
    reach_m = _LARGEST_GAP_SHARE * usual[:2].max()
    groups = _most_different(segment.groupings(around.body, numbers, main, reach_m, fits))
    every = groups[-1]
    ends, rays_per_end = around.rays_towards(every.mean(axis=0), largest_m[0])
    slender = outline.is_slender(usual)
    found = []
    for points in groups:
        first = outline.principal_yaw(points) if slender else outline.face_yaw(points)
        for yaw in (first, first + np.pi / 2):
            rays = Rays(ends @ turn(yaw), around.ground is None)
            seen = around.bounds_of(points, yaw, usual[2], tallest_m)
            box, surprise = outline.grown(seen, usual, rays, exact)
            cuboid = around.standing(outline.as_cuboid(box, yaw))
            own = len(rows_inside(cuboid, every, _MARGIN_M))
            against = float(len(rows_inside(cuboid, around.body, _MARGIN_M)) - own)
            if not slender:
                against += _POINTS_PER_RAY * rays.count_through(box) * rays_per_end
            score = _ALL_POINTS_SCORE * (own - against) / (len(every) + _FEW_POINTS)
            score += (
                _END_ON_SCORE * abs(np.cos(yaw - np.arctan2(cuboid[1], cuboid[0]))) - surprise / 2
            )
            found.append(Candidate(cuboid, seen[1] - seen[0], score))
    return found


def _most_different(groups: list[Array]) -> list[Array]:
    """The last group, and those that the next part would widen most."""
    areas = np.array([np.prod(segment.footprint_m(points) + 1) for points in groups])
    growth = np.append(areas[1:] / areas[:-1], np.inf)
    kept = np.sort(np.argsort(-growth)[:_MOST_GROUPINGS])
    return [groups[at] for at in kept if growth[at] > 1.01]

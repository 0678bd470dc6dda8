"""Find a known object in one scan, near where it is expected."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from hfcore.geometry.rigid import transformed
from hfcore.timing.units import Array
from hfcore.tracking.cuboid.ground import Ground, clearance_m, find_ground
from hfcore.tracking.cuboid.points import around, beam_gap_m, thinned
from hfcore.tracking.cuboid.scans import Scan
from hfcore.tracking.cuboid.search import likely_poses, plausibility
from hfcore.tracking.cuboid.shape import MOST_MATCHED, Match, Shape, to_local

FEWEST_POINTS = 3
_FARTHEST_REACH_M = 20.0
"""Motorway speed, at two scans a second."""
_SLACK = np.array([0.1, 0.1, 0.05, 0.03])
"""How far a registered pose may be off, in metres and radians, when the prediction is exact."""
_LARGEST_SURPRISE = 20
"""Chance exceeds this squared distance, in four dimensions, once in 2000 times."""
_NEAR_M = 0.5
"""A match within this distance of the prediction needs little evidence."""
_LEAST_SHARE_NEAR, _LEAST_SHARE_FAR = 0.2, 0.4
"""Of the points in the cuboid, this share must lie on the known surface."""
_LEAST_OF_BEFORE = 0.25
"""A match that is not near must have this share of the points that the object had lately."""
_FEWEST_TO_REAPPEAR, _LEAST_TO_REAPPEAR = 8, 0.08
"""After a scan without it, any match needs this many points, and this share of those."""
_MOST_OUTSIDE = 0.5
"""It may then have this many points just outside the cuboid for each one inside."""
_RECENT_WEIGHT = 0.3
"""Of the latest scan, in the running mean of the object's points."""
_MOST_NEIGHBOURS = 0.4
"""A place where this share of the points were there before holds another object."""
_SAME_POINT_M = 0.15
"""A point this near to one of an earlier scan is on the same surface."""
_GROUND_M, _GROUND_DOUBT_M = 0.04, 0.15
"""How well the ground gives an object's height, and the disagreement at which it is doubted."""


@dataclass(frozen=True, eq=False)
class _Earlier:
    scan: Scan
    scan_from_world: Array | None
    pose: Array | None
    """Where the object was in that scan, if it was found."""


class Finder:
    """Remembers the object's shape, and what was around it when it was last seen."""

    def __init__(self, scan: Scan, pose: Array, size: Array) -> None:
        self.shape = Shape(size)
        self._size = size
        points, ground = self._points_near(scan, pose, 0)
        self.shape.add(pose, points)
        self._above_ground_m = float(pose[2] - ground.z_at(pose)) if ground else 0.0
        self._recent_points = float(min(len(self.shape.points), MOST_MATCHED))
        self._last_seen = self._previous = _Earlier(scan, np.eye(4), pose)
        self._points = points

    def find(
        self, scan: Scan, scan_from_world: Array | None, expected: Array, covariance: Array
    ) -> Match | None:
        """The world is the keyframe's scan. `scan_from_world` is `None` without ego-motion."""
        spread_m = float(np.sqrt(np.linalg.eigvalsh(covariance[:2, :2])[-1]))
        reach_m = min(4 * spread_m + _NEAR_M, _FARTHEST_REACH_M)
        points, ground = self._points_near(scan, expected, reach_m)
        # What stood beside the object when it was last seen, and still does, is not the object.
        is_neighbour = was_there = self._seen_before(points, scan_from_world, self._last_seen)
        was_hidden = self._previous is not self._last_seen
        if was_hidden:
            was_there = is_neighbour | self._seen_before(points, scan_from_world, self._previous)
        self._previous = _Earlier(scan, scan_from_world, None)
        new, old = points[~was_there], points[was_there]
        every, points = points, points[~is_neighbour]
        if len(points) < FEWEST_POINTS:
            return None
        starts = likely_poses(self.shape, points, expected, covariance, reach_m)
        if all(np.hypot(*(start - expected)[:2]) > _NEAR_M / 2 for start in starts):
            starts.append(expected)
        prior = np.linalg.inv(covariance + np.diag(_SLACK**2))
        best, best_score = None, 0.0
        for start in starts:
            match = self.shape.register(points, start, expected, prior)
            if match is None or match.matched < FEWEST_POINTS:
                continue
            error = match.pose - expected
            surprise = float(error @ prior @ error)
            # A nearer neighbour has more points, which must not make it the better match.
            score = float(min(match.matched, self._recent_points) * plausibility(surprise))
            if np.hypot(*error[:2]) < _NEAR_M:
                enough = match.matched >= _LEAST_SHARE_NEAR * match.inside
            else:
                enough = self._is_convincing(match, new, old)
            if was_hidden:
                enough = enough and self._has_reappeared(match, every)
            if enough and score > best_score and surprise < _LARGEST_SURPRISE:
                best, best_score = match, score
        if best is None:
            return None
        if np.hypot(*(best.pose - expected)[:2]) > 2 * _NEAR_M:
            points, ground = self._points_near(scan, best.pose, 0)
        self._points = points
        return self._on_ground(best, ground) if ground else best

    def remember(self, match: Match, pose: Array) -> None:
        """Take the points of the latest match into the shape, with the object at `pose`."""
        self.shape.add(pose, self._points)
        self._recent_points += _RECENT_WEIGHT * (match.inside - self._recent_points)
        self._last_seen = self._previous = replace(self._previous, pose=pose)

    def _points_near(self, scan: Scan, pose: Array, reach_m: float) -> tuple[Array, Ground | None]:
        """The points at the object's height that are not ground."""
        length, width, height = self._size
        points = around(scan.points, pose, reach_m + np.hypot(length, width) / 2 + 1)
        points = points[np.abs(points[:, 2] - pose[2]) < height / 2 + _NEAR_M]
        ground = None if scan.is_2d else find_ground(scan.points, pose, length)
        if ground:
            points = points[ground.heights(points) > clearance_m(height)]
        return thinned(points, self.shape.cell_m), ground

    def _seen_before(
        self, points: Array, scan_from_world: Array | None, earlier: _Earlier
    ) -> Array:
        """Which points an earlier scan had too, other than on the object."""
        from scipy.spatial import KDTree

        if len(points) == 0 or scan_from_world is None or earlier.scan_from_world is None:
            return np.zeros(len(points), bool)
        matrix = earlier.scan_from_world @ np.linalg.inv(scan_from_world)
        then = transformed(matrix, points)
        same_m = max(_SAME_POINT_M, beam_gap_m(then.mean(axis=0)))
        low, high = then.min(axis=0) - same_m, then.max(axis=0) + same_m
        others = around(earlier.scan.points, (low + high) / 2, np.hypot(*(high - low)[:2]) / 2)
        others = others[(others[:, 2] > low[2]) & (others[:, 2] < high[2])]
        if earlier.pose is not None:
            local = to_local(earlier.pose, others)
            others = others[~self.shape.holds(local, 2 * self.shape.margin_m)]
        tree = KDTree(others, balanced_tree=False, compact_nodes=False)
        found: Array = np.isfinite(tree.query(then, distance_upper_bound=same_m)[0])
        return found

    def _is_convincing(self, match: Match, new: Array, old: Array) -> bool:
        """Whether a match far from the prediction is the object, and not one that stood there."""
        arrived, stayed = (self.shape.holds(to_local(match.pose, p)).sum() for p in (new, old))
        least = max(_LEAST_OF_BEFORE * self._recent_points, _LEAST_SHARE_FAR * match.inside)
        return bool(match.matched >= least and stayed < _MOST_NEIGHBOURS * (stayed + arrived))

    def _has_reappeared(self, match: Match, points: Array) -> bool:
        """A few points fit any shape, and so does part of a wall, a hedge or a post."""
        local = to_local(match.pose, points)
        inside = self.shape.holds(local).sum()
        outside = self.shape.holds(local, _NEAR_M).sum() - inside
        least = max(_FEWEST_TO_REAPPEAR, _LEAST_TO_REAPPEAR * self._recent_points)
        return bool(match.matched >= least and outside < _MOST_OUTSIDE * inside)

    def _on_ground(self, match: Match, ground: Ground) -> Match:
        """A few rings say little about an object's height, so the ground is measured too."""
        pose, information = match.pose.copy(), match.information.copy()
        error = ground.z_at(pose) + self._above_ground_m - pose[2]
        weight = 1 / (_GROUND_M * (1 + (error / _GROUND_DOUBT_M) ** 2)) ** 2
        information[2, 2] += weight
        pose[2] += error * weight / information[2, 2]
        return replace(match, pose=pose, information=information)

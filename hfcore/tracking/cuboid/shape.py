"""An object's points, gathered over the scans, and their registration to a new scan.

A pose is x, y, z and yaw. Local points are metres forward, left and up from the cuboid's centre.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from hfcore.timing.units import Array
from hfcore.tracking.cuboid.points import at_most, beam_gap_m, thinned, turn

_MARGIN_M, _MARGIN_SHARE = 0.15, 0.08
"""A point this far outside a car's cuboid may be its mirror. Narrow objects get less."""
MOST_MATCHED = 300
"""More points than this, or than `_MOST_GATHERED`, add time but no accuracy."""
_MOST_GATHERED = 2500
_CAPTURE_MARGINS = 4
"""Points more margins than this from the cuboid take no part in registration."""
_NEIGHBOURS = 8
_NOISE_M = 0.04
"""Twice the range noise of a common lidar, since two scans are compared."""
_INDEPENDENT_POINTS = 20
"""The errors of neighbouring points are alike, so more points than this add little certainty."""
_WIDTHS = (8, 5, 3, 3, 2, 2, 2)
"""In each round of registration, the error in standard deviations at which a point is doubted."""
_FACE_M = 0.1
"""How well a drawn face is expected to bound the object."""
_CONVERGED = 0.003
"""In metres and radians."""


def to_local(pose: Array, points: Array) -> Array:
    local: Array = (points - pose[:3]) @ turn(pose[3])
    return local


@dataclass(frozen=True, eq=False)
class Match:
    pose: Array
    information: Array
    """The inverse covariance of the pose, from the points alone."""
    matched: float
    """How many of the scan's points lie on the known surface."""
    inside: int
    """How many lie in the cuboid."""


class Shape:
    def __init__(self, size: Array) -> None:
        self.half = size / 2
        # 4 cm for a person, and 9 cm for a car.
        self.cell_m = float(np.clip(np.sqrt(size[0] * size[1]) / 30, 0.04, 0.12))
        self.margin_m = min(_MARGIN_M, _MARGIN_SHARE * float(size[:2].min()))
        self.points = np.zeros((0, 3))
        self._gap_m = np.inf

    def holds(self, local: Array, margin_m: float | None = None) -> Array:
        reach = self.half + (self.margin_m if margin_m is None else margin_m)
        return np.asarray((np.abs(local) <= reach).all(axis=1))

    def add(self, pose: Array, points: Array) -> None:
        """Gather those in the cuboid. Older points stay, since they were placed with less drift."""
        from scipy.spatial import KDTree

        local = to_local(pose, points)
        self._gap_m = min(self._gap_m, max(beam_gap_m(pose), 2 * self.cell_m))
        cell_m = self.cell_m
        points = thinned(np.concatenate([self.points, local[self.holds(local)]]), cell_m)
        while len(points) > _MOST_GATHERED:
            cell_m *= 1.2
            points = thinned(points, cell_m)
        self.points = points
        self._tree = KDTree(points)

    def register(self, points: Array, start: Array, expected: Array, prior: Array) -> Match | None:
        """The pose near `start` that lays the shape on the points.

        `prior` is the inverse covariance of `expected`. It decides what the points leave open.
        """
        captured = self.holds(to_local(start, points), _CAPTURE_MARGINS * self.margin_m)
        points = at_most(points[captured], MOST_MATCHED)
        if len(points) == 0:
            return None
        pose = start.copy()
        for width in _WIDTHS:
            information, pull = self._normal_equations(pose, points, width)
            step = np.linalg.solve(information + prior, pull + prior @ (expected - pose))
            pose += step
            if width == _WIDTHS[-1] and np.abs(step).max() < _CONVERGED:
                break
        local = to_local(pose, points)
        nearness = np.exp(-0.5 * (self._tree.query(local)[0] / self._gap_m) ** 2)
        return Match(pose, information, float(nearness.sum()), int(self.holds(local).sum()))

    def _normal_equations(self, pose: Array, points: Array, width: float) -> tuple[Array, Array]:
        """Each point pulls on the surface near it, and on a face that it lies outside of."""
        local = to_local(pose, points)
        middles, stiffness = self._surface(local)
        errors = local - middles
        weights = 1 / (1 + np.einsum("ni,nij,nj->n", errors, stiffness, errors) / width**2) ** 2
        stiffness *= weights[:, None, None]
        pulls = np.einsum("nij,nj->ni", stiffness, errors)

        outside = (local - local.clip(-self.half, self.half)) * (1, 1, 0)
        doubt = 1 + (outside**2).sum(axis=1, keepdims=True) / (2 * _FACE_M) ** 2
        face_stiffness = (outside != 0) / (_FACE_M * doubt) ** 2
        pulls += face_stiffness * outside
        stiffness += face_stiffness[:, :, None] * np.eye(3)

        # How the shape moves at each point, along its own axes, with each value of the pose.
        moves = np.zeros((len(local), 3, 4))
        moves[:, :, :3] = turn(pose[3]).T
        moves[:, 0, 3] = -local[:, 1]
        moves[:, 1, 3] = local[:, 0]
        weighted = moves.reshape(-1, 4).T / (1 + weights.sum() / _INDEPENDENT_POINTS)
        return weighted @ (stiffness @ moves).reshape(-1, 4), weighted @ pulls.ravel()

    def _surface(self, local: Array) -> tuple[Array, Array]:
        """Near each point, the middle of the known surface and its inverse covariance."""
        count = min(_NEIGHBOURS, len(self.points))
        patches = self.points[self._tree.query(local, count)[1].reshape(len(local), count)]
        middles = patches.mean(axis=1)
        spread = patches - middles[:, None]
        covariances = 2 * spread.transpose(0, 2, 1) @ spread / count + _NOISE_M**2 * np.eye(3)
        return middles, np.linalg.inv(covariances)

"""Register one lidar scan to the one before: GICP for point clouds, ICP for 2D laser scans.

Every distance is in voxels, whose size follows the scene, so a room works as well as a street.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from hfcore.timing.units import Array

_MOST_POINTS = 30_000
"""Larger clouds are thinned before anything else. More points add time but no accuracy.

small_gicp holds Python's lock, so this also keeps each of its calls to about 15 ms.
"""
_FEWEST_POINTS = 30
_POINTS_PER_VOXEL = 5
_FEWEST_VOXELS = 3000
"""A sparse cloud may keep this many voxels, even if each then holds fewer points."""
_VOXELS_PER_RANGE_2D = 100
_LEAST_OVERLAP = 0.4
"""A registration that matches a smaller share of the points has failed."""
_GOOD_OVERLAP = 0.8
"""A registration that matches this share of the points is not tried again from other guesses."""
_YAW_GUESSES = (0.0, 0.15, -0.15, 0.35, -0.35)


@dataclass(frozen=True)
class Registration:
    previous_from_current: Array
    overlap: float
    """The share of the points that lie on the previous scan."""


def valid_points(sample: Array | None) -> Array | None:
    """A scan's x, y and z, without beams that had no return. `None` if too few are left."""
    if sample is None or sample.ndim < 2 or sample.shape[-1] < 2:
        return None
    rows = sample.reshape(-1, sample.shape[-1])
    if len(rows) > _MOST_POINTS:
        # Even steps would drop whole beams of a lidar that lists its points column by column.
        rows = rows[np.random.default_rng(0).random(len(rows)) < _MOST_POINTS / len(rows)]
    points = np.zeros((len(rows), 3))
    points[:, : rows.shape[1]] = rows[:, :3]
    ranges = np.linalg.norm(points, axis=1)
    returned = np.isfinite(ranges) & (ranges > 0)
    if np.count_nonzero(returned) < _FEWEST_POINTS:
        return None
    # Some drivers put beams without a return absurdly far away.
    kept: Array = points[returned & (ranges < 50 * np.percentile(ranges[returned], 75))]
    return kept


def is_planar(points: Array) -> bool:
    return bool(np.ptp(points[:, 2]) < 1e-3 * np.ptp(points[:, :2]))


def voxel_size(points: Array) -> float:
    """The voxel size that suits scans like this one."""
    spread = float(np.percentile(np.linalg.norm(points - np.median(points, axis=0), axis=1), 80))
    if is_planar(points):
        return spread / _VOXELS_PER_RANGE_2D
    size, most = spread / 60, max(len(points) / _POINTS_PER_VOXEL, _FEWEST_VOXELS)
    while size and len(np.unique(np.floor(points / size) @ (1, 2**16, 2**32))) > most:
        size *= 1.25
    return size


class Scan:
    """A scan that is prepared for registration."""

    def register(self, previous: Any, guess: Array | None) -> Array | None:
        """`previous_from_current`, or `None` if the two scans do not match."""
        best = Registration(np.eye(4), 0.0)
        if guess is not None:
            best = self._register(previous, guess, coarse=False)
        for yaw in _YAW_GUESSES:
            if best.overlap >= _GOOD_OVERLAP:
                break
            other = self._register(previous, _planar_pose(0, 0, yaw), coarse=True)
            confirmed = np.abs(other.previous_from_current - best.previous_from_current)
            best = max(best, other, key=lambda found: found.overlap)
            if confirmed[:3, :3].max() < 0.005 and best.overlap >= _LEAST_OVERLAP:
                break
        return best.previous_from_current if best.overlap >= _LEAST_OVERLAP else None

    def _register(self, previous: Any, guess: Array, coarse: bool) -> Registration:
        raise NotImplementedError


class CloudScan(Scan):
    def __init__(self, points: Array, voxel: float) -> None:
        import small_gicp

        self._voxel = voxel
        self._cloud, self._tree = small_gicp.preprocess_points(points / voxel, 1.0)

    def _register(self, previous: CloudScan, guess: Array, coarse: bool) -> Registration:
        import small_gicp

        if min(self._cloud.size(), previous._cloud.size()) < _FEWEST_POINTS:
            return Registration(guess, 0.0)
        pose = guess.copy()
        pose[:3, 3] /= self._voxel
        for reach in (8.0, 1.5) if coarse else (1.5,):
            result = small_gicp.align(
                previous._cloud,
                self._cloud,
                previous._tree,
                pose,
                max_correspondence_distance=reach,
                rotation_epsilon=2e-4,
                translation_epsilon=0.005,
            )
            pose = np.array(result.T_target_source)
        pose[:3, 3] *= self._voxel
        overlap = result.num_inliers / self._cloud.size() if np.isfinite(pose).all() else 0.0
        return Registration(pose, overlap)


class LaserScan(Scan):
    def __init__(self, points: Array, voxel: float) -> None:
        from scipy.spatial import KDTree

        self._voxel = voxel
        # One point for each voxel, or the dense points of a near wall would decide alone.
        cells = np.floor(points[:, :2] / voxel) @ (1, 1j)
        _, members, counts = np.unique(cells, return_inverse=True, return_counts=True)
        sums = np.column_stack([np.bincount(members, axis) for axis in points.T[:2]])
        self._points = sums / counts[:, None] / voxel
        self._tree = KDTree(self._points)
        _, nearest = self._tree.query(self._points, min(5, len(self._points)))
        around = self._points[nearest.reshape(len(self._points), -1)]
        around -= around.mean(axis=1, keepdims=True)
        spreads, axes = np.linalg.eigh(around.transpose(0, 2, 1) @ around)
        self._normals = axes[:, :, 0]
        self._straightness = 1 - np.sqrt(np.abs(spreads[:, 0]) / (spreads[:, 1] + 1e-12))

    def _register(self, previous: LaserScan, guess: Array, coarse: bool) -> Registration:
        """Point-to-line ICP, whose robust weights narrow as it converges."""
        if min(len(self._points), len(previous._points)) < _FEWEST_POINTS / 2:
            return Registration(guess, 0.0)
        pose = guess.copy()
        pose[:3, 3] /= self._voxel
        width = 8.0 if coarse else 3.0
        for _ in range(30):
            moved = self._points @ pose[:2, :2].T + pose[:2, 3]
            distances, nearest = previous._tree.query(moved)
            normals = previous._normals[nearest]
            residuals = ((moved - previous._points[nearest]) * normals).sum(axis=1)
            near = distances < 4 * width + 4
            weights = near * previous._straightness[nearest] / (1 + (residuals / width) ** 2) ** 2
            turning = moved[:, 0] * normals[:, 1] - moved[:, 1] * normals[:, 0]
            design = np.column_stack([normals, turning])
            weighted = design.T * weights
            step = np.linalg.solve(weighted @ design + 1e-3 * np.eye(3), -weighted @ residuals)
            pose = _planar_pose(*step) @ pose
            if width == 1 and np.abs(step * (1, 1, _VOXELS_PER_RANGE_2D)).max() < 0.005:
                break
            width = max(0.7 * width, 1)
        pose[:3, 3] *= self._voxel
        return Registration(pose, float(np.mean(near & (np.abs(residuals) < 2))))


def _planar_pose(x: float, y: float, yaw: float) -> Array:
    cos, sin = np.cos(yaw), np.sin(yaw)
    return np.array([[cos, -sin, 0, x], [sin, cos, 0, y], [0, 0, 1, 0], [0, 0, 0, 1]], float)

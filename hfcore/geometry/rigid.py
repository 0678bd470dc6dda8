"""Rigid transforms as 4 × 4 matrices, named `target_from_source`."""

from __future__ import annotations

from typing import Any

import numpy as np

from hfcore.timing.units import Array


def rigid_matrix(rotation: Any, translation: Any = (0, 0, 0)) -> Array:
    """From a 3 × 3 rotation, or an x, y, z, w quaternion. An all-zero one means no rotation."""
    matrix = np.eye(4)
    given = np.asarray(rotation, float)
    if given.size == 9:
        matrix[:3, :3] = given.reshape(3, 3)
    elif given[:3].any():
        from scipy.spatial.transform import Rotation

        matrix[:3, :3] = Rotation.from_quat(given).as_matrix()
    matrix[:3, 3] = translation
    return matrix


def pose_row(matrix: Array) -> Array:
    """A rigid matrix as x, y, z, qx, qy, qz, qw."""
    from scipy.spatial.transform import Rotation

    return np.concatenate([matrix[:3, 3], Rotation.from_matrix(matrix[:3, :3]).as_quat()])


def transformed(target_from_source: Array, points: Array) -> Array:
    """Rows of x, y, z in the source frame, as rows in the target frame."""
    moved: Array = points @ target_from_source[:3, :3].T + target_from_source[:3, 3]
    return moved


def is_pose(poses: Array) -> Array:
    """Which rows of x, y, z, qx, qy, qz, qw are finite and have a rotation."""
    usable: Array = np.isfinite(poses).all(axis=1) & (np.abs(poses[:, 3:]).max(axis=1) > 1e-6)
    return usable


def roll_pitch_yaw(quaternions: Array) -> Array:
    """From rows of x, y, z, w to radians about the fixed x, y and z axes, in that order.

    A quaternion's sign and length do not matter. One that is all zero gives NaN.
    """
    x, y, z, w = quaternions.T
    # Unlike the arcsine formula, half angles still give the right rotation at a pitch of 90°.
    half_sum, half_difference = np.arctan2(z + x, w - y), np.arctan2(z - x, w + y)
    pitch = 2 * np.arctan2(np.hypot(w + y, z - x), np.hypot(w - y, z + x)) - np.pi / 2
    angles = np.column_stack([half_sum - half_difference, pitch, half_sum + half_difference])
    angles -= 2 * np.pi * np.rint(angles / (2 * np.pi))
    angles[~quaternions.any(axis=1)] = np.nan
    return angles

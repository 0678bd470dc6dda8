"""Turn the matrices, quaternions and angles of other tools into cuboids, and back."""

from __future__ import annotations

from typing import Any

import numpy as np

from hfcore.geometry.rigid import roll_pitch_yaw
from hfcore.timing.units import Array

_RIGID_TOLERANCE = 0.02
"""Calibration that was typed with two decimals is this far from a rotation."""


def is_rigid(matrix: Array) -> bool:
    """Whether a 3 × 3, 3 × 4 or 4 × 4 matrix only turns and moves."""
    if not np.isfinite(matrix).all() or (len(matrix) == 4 and matrix[3].tolist() != [0, 0, 0, 1]):
        return False
    rotation = matrix[:3, :3]
    with np.errstate(over="ignore", invalid="ignore"):
        error = np.abs(rotation @ rotation.T - np.eye(3)).max()
    return bool(error <= _RIGID_TOLERANCE and np.linalg.det(rotation) > 0)


def cuboid_angles(rotations: Array) -> Array:
    """From rotation matrices to rows of yaw, roll and pitch."""
    from scipy.spatial.transform import Rotation

    angles: Array = roll_pitch_yaw(Rotation.from_matrix(rotations).as_quat())[:, [2, 0, 1]]
    return angles


def from_xyz_euler(angles: Array) -> Array:
    """Rows of yaw, roll and pitch from the x, y, z angles of three.js, whose R is Rx·Ry·Rz."""
    from scipy.spatial.transform import Rotation

    result = cuboid_angles(Rotation.from_euler("XYZ", angles).as_matrix())
    result[~angles[:, :2].any(axis=1), 1:] = 0
    return result


def pose_record(matrix: Array) -> dict[str, Any]:
    """A rigid transform as nuScenes stores it, with a w, x, y, z quaternion."""
    from scipy.spatial.transform import Rotation

    x, y, z, w = Rotation.from_matrix(matrix[:3, :3]).as_quat().tolist()
    return {"translation": matrix[:3, 3].tolist(), "rotation": [w, x, y, z]}

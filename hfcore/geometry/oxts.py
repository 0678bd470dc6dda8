"""Poses from an OXTS unit's positions and angles, as KITTI's development kit defines them."""

from __future__ import annotations

import numpy as np

from hfcore.timing.units import Array

_EARTH_RADIUS_M = 6378137.0


def oxts_poses(rows: Array) -> Array:
    """From latitude, longitude, altitude, roll, pitch and yaw to x, y, z, qx, qy, qz, qw.

    x points east, y north and z up, in metres from the first position. The map is a Mercator
    projection scaled to that position's latitude. A row with NaN stays NaN.
    """
    from scipy.spatial.transform import Rotation

    poses = np.full((len(rows), 7), np.nan)
    known = np.isfinite(rows).all(axis=1)
    if known.any():
        latitude, longitude = np.radians(rows[known, :2]).T
        radius = _EARTH_RADIUS_M * np.cos(latitude[0])
        north = radius * np.log(np.tan(np.pi / 4 + latitude / 2))
        positions = np.column_stack([radius * np.unwrap(longitude), north, rows[known, 2]])
        poses[known, :3] = positions - positions[0]
        poses[known, 3:] = Rotation.from_euler("xyz", rows[known, 3:]).as_quat()
    return poses

"""Cuboids as rows of x, y, z, length, width, height, yaw, roll, pitch.

The centre and the size are in metres, and length lies along the heading. A cuboid is rolled about
x, then pitched about y, then turned about z.
"""

from __future__ import annotations

from itertools import combinations, product

import numpy as np

from hfcore.geometry.rigid import rigid_matrix
from hfcore.timing.units import Array

CENTRE, SIZE = slice(0, 3), slice(3, 6)
YAW, ROLL, PITCH = 6, 7, 8

_SIGNS = np.array(list(product((1, -1), repeat=3)))
EDGES = np.array([(a, b) for a, b in combinations(range(8), 2) if (a ^ b) in (1, 2, 4)])
"""The pairs of `corners` that the twelve edges join."""
FRONT_CROSS = np.array([(0, 3), (1, 2)])
"""The diagonals of the face that the heading points through."""


def wrapped(angle: Array) -> Array:
    """The same angle, from -π to π."""
    result: Array = angle - 2 * np.pi * np.rint(angle / (2 * np.pi))
    return result


def rotation(cuboid: Array) -> Array:
    """Its columns are the cuboid's forward, left and up axes."""
    (cy, cr, cp), (sy, sr, sp) = np.cos(cuboid[YAW:]), np.sin(cuboid[YAW:])
    return np.array(
        [
            [cy * cp, cy * sp * sr - sy * cr, cy * sp * cr + sy * sr],
            [sy * cp, sy * sp * sr + cy * cr, sy * sp * cr - cy * sr],
            [-sp, cp * sr, cp * cr],
        ]
    )


def pose(cuboid: Array) -> Array:
    """The matrix `cloud_from_cuboid`."""
    return rigid_matrix(rotation(cuboid), cuboid[CENTRE])


def corners(cuboid: Array) -> Array:
    """Eight rows of x, y, z. The first four are those of the front face."""
    found: Array = (_SIGNS * cuboid[SIZE] / 2) @ rotation(cuboid).T + cuboid[CENTRE]
    return found


def to_local(cuboid: Array, points: Array) -> Array:
    """Points as metres forward, left and up from the cuboid's centre."""
    local: Array = (points[:, :3] - cuboid[CENTRE]) @ rotation(cuboid)
    return local


def rows_inside(cuboid: Array, points: Array, margin: float = 0.0) -> Array:
    """The rows of the points that lie in the cuboid, or within `margin` of each of its faces."""
    half = cuboid[SIZE] / 2 + margin
    # Comparing two columns first is far cheaper than turning a whole scan.
    reach = np.abs(rotation(cuboid)) @ half
    near = np.flatnonzero(np.abs(points[:, 0] - float(cuboid[0])) <= float(reach[0]) + 1e-3)
    near = near[np.abs(points[near, 1] - cuboid[1]) <= reach[1] + 1e-3]
    rows: Array = near[(np.abs(to_local(cuboid, points[near])) <= half).all(axis=1)]
    return rows


def carried(cuboid: Array, target_from_source: Array) -> Array:
    """The same object in another scan of its lidar. It keeps its roll and pitch in the scan."""
    result = np.array(cuboid, float)
    result[CENTRE] = target_from_source[:3, :3] @ cuboid[CENTRE] + target_from_source[:3, 3]
    heading = target_from_source[:3, :3] @ rotation(cuboid)[:, 0]
    result[YAW] = np.arctan2(heading[1], heading[0])
    return result


def shifted(cuboid: Array, forward_left_up: Array) -> Array:
    """The cuboid, moved along its own axes."""
    result = np.array(cuboid, float)
    result[CENTRE] += rotation(cuboid) @ forward_left_up
    return result


def turned(cuboid: Array, angle: float) -> Array:
    """The cuboid, turned to its left about its centre."""
    result = np.array(cuboid, float)
    result[YAW] = wrapped(result[YAW] + angle)
    return result


def headed_left(cuboid: Array) -> Array:
    """The same space, described with its left side as its front."""
    forward, left, up = rotation(cuboid).T
    yaw, pitch = np.arctan2(left[1], left[0]), np.arcsin(np.clip(-left[2], -1, 1))
    roll = np.arctan2(-forward[2], up[2])
    # Adding zero turns a negative zero into a plain one.
    return np.array([*cuboid[CENTRE], *cuboid[[4, 3, 5]], yaw, roll + 0.0, pitch + 0.0])


def interpolate(first: Array, second: Array, share: Array) -> Array:
    """Between two arrays of cuboids, with a share for each row. Angles go the short way."""
    step = second - first
    step[:, YAW:] = wrapped(step[:, YAW:])
    between: Array = first + step * share[:, None]
    moved = share != 0
    between[moved, YAW:] = wrapped(between[moved, YAW:])
    return between


def iou(first: Array, second: Array) -> float:
    """Intersection over union by volume. Roll and pitch are ignored."""
    import cv2

    def footprint(cuboid: Array) -> Array:
        upright = np.array([*(cuboid[CENTRE] - first[CENTRE]), *cuboid[3:ROLL], 0, 0])
        return corners(upright)[[0, 2, 6, 4], :2].astype(np.float32)

    area = cv2.intersectConvexConvex(footprint(first), footprint(second))[0]
    top = min(first[2] + first[5] / 2, second[2] + second[5] / 2)
    bottom = max(first[2] - first[5] / 2, second[2] - second[5] / 2)
    shared = area * max(top - bottom, 0)
    return float(shared / (first[SIZE].prod() + second[SIZE].prod() - shared))

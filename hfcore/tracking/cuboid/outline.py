"""The yaw and the bounds of an object's points, grown where the lidar could not see.

Bounds are two rows: the lowest and the highest coordinates along the object's axes.
"""

from __future__ import annotations

import numpy as np

from hfcore.timing.units import Array
from hfcore.tracking.cuboid.points import at_most, thinned, turn
from hfcore.tracking.cuboid.rays import Rays

_FACE_M = 0.08
"""How far a vehicle's side departs from a plane."""
_MOST_YAW_POINTS = 300
_STRAY_SHARE = 0.08
"""This share of the points may lie outside a face: mirrors, and grass at the wheels."""
_ALIGNED_BONUS, _ALIGNED_RAD = 0.1, 0.1
"""If the points leave the yaw open, an object probably lies along the road, as the sensor does."""
_THINNEST_M = 0.1
_SIZE_SPREAD = 0.12
"""How much sizes differ within a class, as the standard deviation of their logarithm."""
_SMALLEST_SHARE = 0.8
"""Rays never shrink an object below this share of the usual size."""
_SLENDER_M = 1.0
"""What is narrower, such as a person or a bicycle, does not fill its cuboid or stop the rays."""
_PADDING_M, _SLENDER_PADDING_M = 0.03, 0.3
"""How far the points may lie within a face that the sensor sees."""


def face_yaw(points: Array) -> float:
    """The yaw of an L-shape or a single face, up to a quarter turn."""
    places = at_most(thinned(points, _FACE_M), _MOST_YAW_POINTS)[:, :2]
    yaws = np.radians(np.arange(-45, 45, 0.5))
    cos, sin = np.cos(yaws), np.sin(yaws)
    stray = int(len(places) * _STRAY_SHARE)
    to_face = np.full((len(places), len(yaws)), np.inf)
    area = np.ones(len(yaws))
    for axis in (np.array([cos, sin]), np.array([-sin, cos])):
        along = places @ axis
        low, high = np.sort(along, axis=0)[[stray, -1 - stray]]
        area *= high - low + 4 * _FACE_M
        # Only a face that is turned to the sensor has points on it.
        to_face = np.minimum(to_face, np.where(low > 0, np.abs(along - low), np.inf))
        to_face = np.minimum(to_face, np.where(high < 0, np.abs(along - high), np.inf))
    on_faces = 1 + (1 / (1 + (to_face / _FACE_M) ** 2)).sum(axis=0)
    aligned = 1 + _ALIGNED_BONUS * np.exp(-0.5 * (yaws / _ALIGNED_RAD) ** 2)
    return float(yaws[(on_faces * aligned / np.sqrt(area)).argmax()])


def principal_yaw(points: Array) -> float:
    """The direction in which the points spread most, for an object without flat faces."""
    places = thinned(points[:, :2], _FACE_M)
    x, y = (places - places.mean(axis=0)).T
    return float(np.arctan2(2 * x @ y, x @ x - y @ y) / 2)


def bounds(local: Array) -> Array:
    """The bounds of some points, without a stray one or the tip of a mirror."""
    limits: Array = np.percentile(local, [0.3, 99.7], axis=0)
    missing = np.maximum(_THINNEST_M - (limits[1] - limits[0]), 0)
    return limits + np.outer([-0.5, 0.5], missing)


def as_cuboid(box: Array, yaw: float) -> Array:
    return np.array([*turn(yaw) @ box.mean(axis=0), *box[1] - box[0], yaw, 0, 0])


def is_slender(usual: Array) -> bool:
    return bool(usual[:2].min() < _SLENDER_M)


def grown(seen: Array, usual: Array, rays: Rays, exact: bool) -> tuple[Array, float]:
    """Bounds of about the usual size that hold those `seen`, and how surprising the size is.

    The surprise is in squared standard deviations. With `exact` the size is the usual one.
    """
    padding_m = _SLENDER_PADDING_M if is_slender(usual) else _PADDING_M
    extents = seen[1] - seen[0]
    box = seen.copy()
    for axis in (0, 1):
        size = max(usual[axis], extents[axis])
        box[:, axis] = _extended(seen[:, axis], size, np.full(2, np.inf), 0)
    box[1, 2] = box[0, 2] + usual[2]
    surprise = 0.0
    # The room along one axis depends on the bounds along the other, so the better seen goes first.
    for axis in np.argsort(-extents[:2] / usual[:2]).tolist():
        # The object ends somewhere between its last point and the first ray that passes it.
        room = rays.room(box, seen, axis) / 2 + padding_m
        possible = np.clip(usual[axis], extents[axis], extents[axis] + room.sum())
        surprise += (np.log(possible / usual[axis]) / _SIZE_SPREAD) ** 2
        size = usual[axis] if exact else max(possible, _SMALLEST_SHARE * usual[axis])
        box[:, axis] = _extended(seen[:, axis], size, room, padding_m)
    if not exact:
        possible = np.clip(usual[2], extents[2], extents[2] + rays.room_above(seen))
        box[1, 2] = box[0, 2] + max(possible, _SMALLEST_SHARE * usual[2])
    return box, surprise


def _extended(seen: Array, size: float, room: Array, padding_m: float) -> Array:
    """An interval of this size around the one seen. It grows away from the sensor if it can."""
    missing = size - (seen[1] - seen[0])
    towards_sensor = min(max(missing, 0) / 2, padding_m)
    if seen[0] > 0:
        below = towards_sensor
    elif seen[1] < 0:
        below = missing - towards_sensor
    else:
        below = missing / 2
    if missing > room.sum():
        below = room[0] + (missing - room.sum()) / 2
    elif missing > 0:
        below = np.clip(below, missing - room[1], room[0])
    return np.array([seen[0] - below, seen[0] - below + size])

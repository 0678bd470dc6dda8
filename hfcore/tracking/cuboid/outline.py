"""The cuboid around an object's points, grown to the usual size where the lidar could not see."""

from __future__ import annotations

import numpy as np

from hfcore.timing.units import Array
from hfcore.tracking.cuboid.points import at_most, thinned, turn

_FACE_M = 0.08
"""How far a vehicle's side departs from a plane."""
_MOST_YAW_POINTS = 600
_THINNEST_M = 0.1
_RAYS_TO_CLEAR = 3
"""Space is empty once this many rays have crossed it. One may be noise."""
_SIZE_SPREAD = 0.12
"""How much sizes differ within a class, as the standard deviation of their logarithm."""
_SMALLEST_SHARE = 0.7
"""Rays pass through glass and frames, so they never shrink an object below this of the usual."""


def face_yaws(points: Array) -> tuple[Array, Array]:
    """Yaws from 0 to 90°, and for each how many points lie on the two faces nearest to them."""
    places = at_most(thinned(points, 0.08), _MOST_YAW_POINTS)[:, :2]
    yaws = np.radians(np.arange(0, 90, 0.5))
    cos, sin = np.cos(yaws), np.sin(yaws)
    closeness = []
    for axis in (np.array([cos, sin]), np.array([-sin, cos])):
        along = places @ axis
        low, high = np.percentile(along, [4, 96], axis=0)
        # Only a face that is turned to the sensor, which is at 0, has points on it.
        to_low = np.where(low > 0, along - low, np.inf)
        to_high = np.where(high < 0, high - along, np.inf)
        closeness.append(1 / (1 + (np.minimum(to_low, to_high) / _FACE_M) ** 2))
    return yaws, np.maximum(*closeness).sum(axis=0)


def face_yaw(points: Array) -> float:
    """The yaw of an L-shape or a single face, up to a quarter turn."""
    yaws, scores = face_yaws(points)
    return float(yaws[scores.argmax()])


def bounds(local: Array) -> Array:
    """The lowest and the highest coordinates, without a stray point or a mirror."""
    limits: Array = np.percentile(local, [0.5, 99.5], axis=0)
    missing = np.maximum(_THINNEST_M - (limits[1] - limits[0]), 0)
    return limits + np.outer([-0.5, 0.5], missing)


def grown(seen: Array, usual: Array, rays: Array, exact: bool) -> tuple[Array, float]:
    """Bounds of about the usual size that hold those `seen`, and how unlikely that size is.

    `rays` are the scan's points along the same axes. With `exact` the size is the usual one.
    """
    box = seen.copy()
    for axis in (0, 1):
        box[:, axis] = _extended(seen[:, axis], usual[axis], np.array([np.inf, np.inf]))
    box[1, 2] = max(seen[1, 2], seen[0, 2] + usual[2])
    cost = 0.0
    for axis in (2, *np.argsort((seen[0] - seen[1])[:2] / usual[:2])):
        extent = seen[1, axis] - seen[0, axis]
        room = _room(box, seen, axis, rays)
        if axis == 2:
            room[0] = 0
        possible = np.clip(usual[axis], extent, extent + room.sum())
        cost += (np.log(possible / usual[axis]) / _SIZE_SPREAD) ** 2
        size = usual[axis] if exact else max(possible, _SMALLEST_SHARE * usual[axis])
        if axis == 2:
            box[1, 2] = box[0, 2] + size
        else:
            box[:, axis] = _extended(seen[:, axis], size, room)
    return box, cost


def _extended(seen: Array, size: float, room: Array) -> Array:
    """An interval of this size around the one seen. It grows away from the sensor if it can."""
    missing = size - (seen[1] - seen[0])
    if seen[0] > 0:
        below = 0.0
    elif seen[1] < 0:
        below = missing
    else:
        below = missing / 2
    if missing > room.sum():
        below = np.clip(below, room[0], missing - room[1])
    elif missing > 0:
        below = np.clip(below, missing - room[1], room[0])
    return np.array([seen[0] - below, seen[0] - below + size])


def _room(box: Array, seen: Array, axis: int, rays: Array) -> Array:
    """How far the object may go on, down and up one axis, before rays cross its body."""
    size = box[1] - box[0]
    # The corners are round, and rays pass below a vehicle and through its windows.
    core = box[0] + size * np.array([[0.15, 0.15, 0.25], [0.85, 0.85, 0.6]])
    enter, leave = np.zeros(len(rays)), np.ones(len(rays))
    for other in {0, 1, 2} - {axis}:
        with np.errstate(divide="ignore", invalid="ignore"):
            first, second = core[:, other, None] / rays[:, other]
        enter = np.fmax(enter, np.fmin(first, second))
        leave = np.fmin(leave, np.fmax(first, second))
    crossing = enter < leave
    ends = rays[crossing, axis] * np.array([enter[crossing], leave[crossing]])
    low, high = ends.min(axis=0), ends.max(axis=0)
    below = seen[0, axis] - high[low < seen[0, axis] - _FACE_M]
    above = low[high > seen[1, axis] + _FACE_M] - seen[1, axis]
    room = np.full(2, np.inf)
    for side, gaps in enumerate((below, above)):
        if len(gaps) >= _RAYS_TO_CLEAR:
            room[side] = max(np.sort(gaps)[_RAYS_TO_CLEAR - 1], 0)
    return room


def as_cuboid(box: Array, yaw: float) -> Array:
    return np.array([*turn(yaw) @ box.mean(axis=0), *box[1] - box[0], yaw, 0, 0])

"""Fit a cuboid to an object in one scan: from a click, a rough rectangle or a rough cuboid.

`size` is the usual size of the class, if the caller knows it better than the class's name tells.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from hfcore.errors import HyperframeError
from hfcore.geometry.cuboid import SIZE, YAW, iou, rows_inside, to_local, wrapped
from hfcore.timing.units import Array
from hfcore.tracking.cuboid import outline
from hfcore.tracking.cuboid.candidates import Candidate, candidates
from hfcore.tracking.cuboid.hints import Click, Footprint, Hint
from hfcore.tracking.cuboid.points import returns
from hfcore.tracking.cuboid.sizes import CAR, VAN, usual_size
from hfcore.tracking.cuboid.surroundings import Surroundings

Numbers = Sequence[float] | Array

_FEWEST_POINTS = 3
_SETTLED_IOU = 0.98
"""A cuboid that fitting would change less than this is left as it is."""
_MOST_REFITS = 4
_UNKNOWN_REACH_M, _TALLEST_M = 13.0, 4.5
"""An object of no known class is no larger than a bus."""
_UNKNOWN_HEIGHT_M = 1.0
"""The height of such an object in a 2D laser scan."""
_LEAST_CAR_SHARE, _LARGEST_CAR_SHARE = 0.7, 1.25
"""Points may be a car if their height and one side are within these shares of the usual size."""
_LEAST_CAR_SCORE = 7.0
"""Over half of the best score: few rays cross the cuboid, and its size is not unusual."""
_CABIN_SHARE = 0.75
"""Above this share of a vehicle's height there is only its cabin."""
_CABIN_SETBACK_M = 0.2
"""A car's cabin is set back this far from its ends. A crate or a wall goes straight up."""
_BONNET_M, _VAN_BONNET_M, _VAN_HEIGHT_M = 1.15, 0.6, 1.8
"""A cabin is set back further than this from the front, and less from the rear."""


def fit_at_point(points: Array, xyz: Numbers, label: str, size: Numbers | None = None) -> Array:
    """The cuboid of the object at a clicked point, or of the nearest if that is on the ground."""
    return _fit(returns(points), Click(np.array(xyz[:3], float)), _usual(label, size))


def fit_in_rectangle(
    points: Array, rectangle: Numbers, label: str, size: Numbers | None = None
) -> Array:
    """The cuboid of the object in a rectangle of the top view: (x, y, length, width, yaw)."""
    return _fit(returns(points), Footprint.of(*rectangle), _usual(label, size))


def refit(
    points: Array, cuboid: Numbers, label: str, size: Numbers | None = None, keep_size: bool = False
) -> Array:
    """Snap a roughly placed cuboid to the points. It keeps the direction of its heading."""
    scan = returns(points)
    old = np.array([*cuboid[:7], 0, 0], float)
    usual = old[SIZE] if keep_size else _usual(label, size)
    for _ in range(_MOST_REFITS):
        new = _fit(scan, Footprint.of(*old[[0, 1, 3, 4, YAW]]), usual, keep_size)
        if usual is None and abs(np.sin(new[YAW] - old[YAW])) > np.sqrt(0.5):
            new = _quarter_turned(new)
        if np.cos(new[YAW] - old[YAW]) < 0:
            new[YAW] += np.pi
        new[YAW] = wrapped(new[YAW])
        if keep_size:
            new[SIZE] = old[SIZE]
        if iou(old, new) > _SETTLED_IOU:
            break
        old = new
    return old


def _usual(label: str, size: Numbers | None) -> Array | None:
    return usual_size(label) if size is None else np.array(size, float)


def _fit(scan: Array, hint: Hint, usual: Array | None, exact: bool = False) -> Array:
    if usual is None:
        return _fit_unknown(scan, hint)
    best, around = _best(scan, hint, usual, exact)
    if around.ground is None or outline.is_slender(usual):
        return best.cuboid
    return _facing_forward(best.cuboid, scan)


def _voted(scan: Array, hint: Hint, size: Array, reach_m: float) -> tuple[Surroundings, Array]:
    around = Surroundings.of(scan, hint.centre, hint.radius_m + reach_m, size)
    votes = hint.votes(around)
    if not votes.any() or len(around.body) < _FEWEST_POINTS:
        raise HyperframeError(hint.nothing_there, code="no_object")
    return around, votes


def _best(scan: Array, hint: Hint, usual: Array, exact: bool) -> tuple[Candidate, Surroundings]:
    # A wall must reach further than the largest object does, or it would pass for one.
    around, votes = _voted(scan, hint, usual, 1.5 * usual[:2].max())
    found = candidates(around, votes, usual, exact)
    return max(found, key=lambda one: one.score + hint.agreement(one.cuboid)), around


def _fit_unknown(scan: Array, hint: Hint) -> Array:
    """The cuboid of the points alone, unless they are part of a car or a van."""
    around, votes = _voted(scan, hint, VAN, _UNKNOWN_REACH_M)
    if around.ground:
        with suppress(HyperframeError):
            usual, car = CAR, _best(scan, hint, CAR, False)[0]
            if car.seen[2] > _VAN_HEIGHT_M:
                usual, car = VAN, _best(scan, hint, VAN, False)[0]
            if _is_car(car, usual, scan):
                return _facing_forward(car.cuboid, scan)
    points = hint.object_points(around, votes)
    yaw = outline.face_yaw(points)
    cuboid = outline.as_cuboid(around.bounds_of(points, yaw, _UNKNOWN_HEIGHT_M, _TALLEST_M), yaw)
    return _quarter_turned(cuboid) if cuboid[4] > cuboid[3] else cuboid


def _quarter_turned(cuboid: Array) -> Array:
    """The same space, with its length and width exchanged."""
    turned = cuboid.copy()
    turned[[3, 4, YAW]] = cuboid[4], cuboid[3], cuboid[YAW] + np.pi / 2
    return turned


def _is_car(car: Candidate, usual: Array, scan: Array) -> bool:
    length, width, height = shares = car.seen / usual
    large_enough = max(length, width) > _LEAST_CAR_SHARE and height > _LEAST_CAR_SHARE
    if not large_enough or shares.max() > _LARGEST_CAR_SHARE or car.score < _LEAST_CAR_SCORE:
        return False
    setback_m = _cabin_setback_m(car.cuboid, scan)
    return setback_m is not None and setback_m > _CABIN_SETBACK_M


def _near_end(cuboid: Array) -> int:
    """1 if the front is nearer to the sensor, and -1 if the rear is."""
    return 1 if to_local(cuboid, np.zeros((1, 3)))[0, 0] > 0 else -1


def _cabin_setback_m(cuboid: Array, scan: Array) -> float | None:
    """How far a vehicle's highest points are from its nearer end, if any are seen."""
    local = to_local(cuboid, scan[rows_inside(cuboid, scan)])
    length, _, height = cuboid[SIZE]
    cabin = local[local[:, 2] + height / 2 > _CABIN_SHARE * height, 0]
    if len(cabin) < _FEWEST_POINTS:
        return None
    return float(length / 2 - np.percentile(cabin * _near_end(cuboid), 98))


def _facing_forward(cuboid: Array, scan: Array) -> Array:
    """A vehicle's cuboid, turned about if its nearer end says so."""
    setback_m = _cabin_setback_m(cuboid, scan)
    if setback_m is None:
        return cuboid
    near_is_front = setback_m > (_VAN_BONNET_M if cuboid[5] > _VAN_HEIGHT_M else _BONNET_M)
    turned = cuboid.copy()
    if near_is_front != (_near_end(cuboid) > 0):
        turned[YAW] = wrapped(cuboid[YAW] + np.pi)
    return turned

"""Fit a cuboid to an object in one scan: from a click, a rough rectangle or a rough cuboid.

`size` is the usual size of the class, if the caller knows it better than the class's name tells.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from hfcore.errors import HyperframeError
from hfcore.geometry.cuboid import SIZE, YAW, rows_inside, wrapped
from hfcore.timing.units import Array
from hfcore.tracking.cuboid import outline, segment
from hfcore.tracking.cuboid.ground import clearance_m, find_ground
from hfcore.tracking.cuboid.points import around, is_2d, returns, turn
from hfcore.tracking.cuboid.sizes import usual_size

Numbers = Sequence[float] | Array


def fit_at_point(points: Array, xyz: Numbers, label: str, size: Numbers | None = None) -> Array:
    """The cuboid of the object at a clicked point, or of the nearest if that is on the ground."""
    return _fit(points, np.array([*xyz[:3], 2, 2, 99, 0, 0, 0.0]), label, size, True)


def fit_in_rectangle(
    points: Array, rectangle: Numbers, label: str, size: Numbers | None = None
) -> Array:
    """The cuboid of the object in a rectangle of the top view: (x, y, length, width, yaw)."""
    x, y, length, width, yaw = rectangle
    return _fit(points, np.array([x, y, 0, length, width, 99, yaw, 0, 0]), label, size)


def refit(
    points: Array, cuboid: Numbers, label: str, size: Numbers | None = None, keep_size: bool = False
) -> Array:
    """Snap a roughly placed cuboid to the points. It keeps the direction of its heading."""
    old = np.array([*cuboid[:7], 0, 0], float)
    new = _fit(points, old, label, old[SIZE] if keep_size else size, exact=keep_size)
    if np.cos(new[YAW] - old[YAW]) < 0:
        new[YAW] = wrapped(new[YAW] + np.pi)
    return new


def _fit(
    scan: Array,
    region: Array,
    label: str,
    size: Numbers | None,
    click: bool = False,
    exact: bool = False,
) -> Array:
    usual = usual_size(label) if size is None else np.array(size, float)
    scan = returns(scan)
    length, _, height = (5, 2, 3) if usual is None else usual
    points = around(scan, region, 1.5 * length + 1)
    ground = None if is_2d(scan) else find_ground(scan, region, length)
    if ground:
        heights = ground.heights(points)
        points = points[(heights > clearance_m(height)) & (heights < 1.4 * height)]
    votes = np.zeros(len(points))
    votes[rows_inside(region, points)] = 1
    if not votes.any():
        raise HyperframeError("There is no object here. Click on one of its points.")
    if click:
        votes = np.arange(len(points)) == np.linalg.norm(points - region[:3], axis=1).argmin()
    own = points[segment.object_rows(points, votes, usual)]
    found = []
    first = outline.face_yaw(own)
    for yaw in (first, first - np.pi / 2):
        seen = outline.bounds(own @ turn(yaw))
        seen[0, 2] = ground.z_at(own.mean(axis=0)) if ground else seen[0, 2] - height / 2
        if usual is None:
            box, cost = seen, seen[0, 0] - seen[1, 0]
        else:
            box, cost = outline.grown(seen, usual, scan @ turn(yaw), exact)
        found.append((cost, outline.as_cuboid(box, yaw)))
    return min(found, key=lambda pair: pair[0])[1]

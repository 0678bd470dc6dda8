"""Boxes at the edge of the image.

A box is centre x, centre y, width and height. Its sides are left, top, right and bottom.
"""

from __future__ import annotations

import numpy as np

from hfcore.timing.units import Array

UNIT = np.array([0.0, 0.0, 1.0, 1.0])
"""The box that a part of another box is stored relative to."""
OUTWARD = np.array([-1.0, -1.0, 1.0, 1.0])
"""The direction in which each side moves when the box grows."""
_TOUCHING_PX, _TOUCHING_SHARE = 1.0, 0.01
"""A side is on the edge within this many pixels plus this share of the box."""


def sides_of(boxes: Array) -> Array:
    half = boxes[..., 2:] / 2
    return np.concatenate([boxes[..., :2] - half, boxes[..., :2] + half], axis=-1)


def box_of(sides: Array) -> Array:
    low, high = sides[..., :2], sides[..., 2:]
    return np.concatenate([(low + high) / 2, high - low], axis=-1)


def bounds_of(image: Array) -> Array:
    """The sides of the image."""
    return np.array([-0.5, -0.5, image.shape[1] - 0.5, image.shape[0] - 0.5])


def clipped(boxes: Array, bounds: Array) -> Array:
    """The parts of boxes that lie in the image. A box outside it has no area."""
    low, high = bounds[[0, 1, 0, 1]], bounds[[2, 3, 2, 3]]
    return box_of(np.minimum(np.maximum(sides_of(boxes), low), high))


def contains(bounds: Array, points: Array) -> Array:
    return np.asarray(((points > bounds[:2]) & (points < bounds[2:])).all(axis=-1))


def cut_sides(boxes: Array, bounds: Array) -> Array:
    """Which sides lie on or beyond the edge, so that the object may continue outside the image."""
    tolerance = _TOUCHING_PX + _TOUCHING_SHARE * boxes[..., [2, 3, 2, 3]]
    cut: Array = (bounds - sides_of(boxes)) * OUTWARD < tolerance
    return cut


def visible_share(box: Array, bounds: Array) -> float:
    return float(clipped(box, bounds)[2:].prod() / box[2:].prod())


def carried(boxes: Array, before: Array, after: Array) -> Array:
    """Apply to `boxes` the shift and the stretch that turn the box `before` into `after`."""
    growth = after[..., 2:] / before[..., 2:]
    centres = after[..., :2] + (boxes[..., :2] - before[..., :2]) * growth
    return np.concatenate([centres, boxes[..., 2:] * growth], axis=-1)


def touching_sides(box: Array, bounds: Array) -> Array:
    """Which sides lie on the edge. A side that was drawn beyond it shows where the object ends."""
    touching: Array = cut_sides(box, bounds) & cut_sides(box_of(bounds), sides_of(box))
    return touching

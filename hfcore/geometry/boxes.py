"""Upright 2D boxes, as rows of x, y, width and height."""

from __future__ import annotations

import numpy as np

from hfcore.timing.units import Array


def centres(boxes: Array) -> Array:
    found: Array = boxes[..., :2] + boxes[..., 2:] / 2
    return found


def areas(boxes: Array) -> Array:
    found: Array = boxes[..., 2] * boxes[..., 3]
    return found


def intersection(first: Array, second: Array) -> Array:
    """The box that each pair has in common. It has no size where they do not overlap."""
    low = np.maximum(first[..., :2], second[..., :2])
    high = np.minimum(first[..., :2] + first[..., 2:], second[..., :2] + second[..., 2:])
    return np.concatenate([low, np.maximum(high - low, 0)], axis=-1)


def iou(first: Array, second: Array) -> Array:
    """Intersection over union, for arrays that broadcast against each other."""
    common = areas(intersection(first, second))
    found: Array = common / np.maximum(areas(first) + areas(second) - common, 1e-12)
    return found


def clipped(boxes: Array, size: tuple[int, ...]) -> Array:
    """The parts inside an image of this width and height."""
    return intersection(boxes, np.array([0, 0, *size], float))

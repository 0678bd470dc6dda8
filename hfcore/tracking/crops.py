"""Small images of a track's boxes, for checking it at a glance."""

from __future__ import annotations

from itertools import pairwise

import numpy as np

from hfcore.geometry import boxes
from hfcore.model import imaging
from hfcore.timing.units import Array

CONTEXT = 1.35
"""A crop shows this many times its box's width or height, whichever needs more room."""


def jumpiness(geometry: Array) -> Array:
    """For consecutive boxes, how little each overlaps the mean of its neighbours: from 0 to 1."""
    found = np.zeros(len(geometry))
    found[1:-1] = 1 - boxes.iou(geometry[1:-1], (geometry[:-2] + geometry[2:]) / 2)
    return found


def telling_states(states: Array, count: int, wanted_row: int | None = None) -> Array:
    """At most `count` of a track's visible states, spread over its length.

    Both ends are shown. Each stretch between shows `wanted_row`, or else its jumpiest box.
    """
    if len(states) <= count:
        return states
    weights = jumpiness(states["geometry"]) + (states["position"] == wanted_row)
    edges = np.linspace(1, len(states) - 1, max(count - 1, 1)).astype(int).tolist()
    # Among boxes that are equally smooth, the middle one wins.
    inner = [
        low + int(np.argmax(weights[low:high] + 0.02 * np.hanning(high - low + 2)[1:-1]))
        for low, high in pairwise(edges)
    ]
    chosen: Array = states[[0, *inner, len(states) - 1][:count]]
    return chosen


def crop(image: Array, box: Array, size: tuple[int, int]) -> tuple[Array, Array]:
    """The image around a box, in 8 bits and of this width and height, and the box in it."""
    import cv2

    image = imaging.to_bytes(image)
    scale = float(np.min(size / (CONTEXT * np.maximum(box[2:], 1))))
    corner = boxes.centres(box) - np.divide(size, 2 * scale)
    around = boxes.clipped(np.array([*corner, *np.divide(size, scale)]), image.shape[1::-1])
    left, top = np.floor(around[:2]).astype(int)
    right, bottom = np.ceil(around[:2] + around[2:]).astype(int)
    part = np.ascontiguousarray(image[top:bottom, left:right])
    found = np.zeros((size[1], size[0], *image.shape[2:]), np.uint8)
    if part.size:
        if scale < 1:  # Warping samples single pixels, so fine texture would alias.
            part = cv2.blur(part, (int(1 / scale) | 1,) * 2)
        shift = (np.array([left, top]) + 0.5 - corner) * scale - 0.5
        found = cv2.warpAffine(part, np.column_stack([np.eye(2) * scale, shift]), size)
    return found, np.array([*(box[:2] - corner), *box[2:]]) * scale

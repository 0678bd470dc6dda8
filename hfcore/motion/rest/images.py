"""How long a camera's image stays still. Only as many images are read as it takes to tell."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hfcore.errors import Progress
from hfcore.model import imaging
from hfcore.model.channel import Channel
from hfcore.motion.rest.steps import Limits, moving_steps
from hfcore.timing.units import Array

_LONG_SIDE = 64
"""Images are compared at this size, which averages away most of the sensor's noise."""
_CHANGED_PIXELS = 3
"""An image has changed as much as its few most changed pixels, so that a small object counts."""
_NOISE_LEVELS = 10
"""The grey levels by which compression and flickering light change the pixels of a still scene."""
_JITTER = 0.3
"""The standard deviation, in grey levels, of that change from one image to the next."""
_DRIFT_SHARE = 0.4
"""A change that keeps growing is a movement from this share of the whole allowance on."""
_READ_AT_ONCE = 16
"""Video decodes forwards, so going backwards it is read in blocks."""


class StillImages(NamedTuple):
    still: int
    """How many of the rows, from the first on, show no movement."""
    read: int
    """How many rows it took to see the movement, or all of them if there is none."""


def shows_motion(channel: Channel) -> bool:
    """Whether a channel is a camera. Depth images flicker too much at their edges to be judged."""
    if channel.kind != "image" or len(channel) < 2:
        return False
    return channel.dtype == np.uint8 or imaging.channel_count(channel.shape[1:]) >= 3


def still_images(
    channel: Channel, rows: range, threshold: float, progress: Progress
) -> StillImages | None:
    """Compare each image with the first of `rows`, which may run backwards.

    Comparing with the first image, not with the one before, lets a slow movement add up. Returns
    `None` if no image can be read.
    """
    band = _NOISE_LEVELS + 255 * threshold
    first = None
    places, changes = [], []
    for place, image in enumerate(_small_images(channel, rows, progress)):
        if image is None:
            continue
        first = image if first is None else first
        places.append(place)
        changes.append(_change(first, image))
        if changes[-1] > band:
            break
    if first is None:
        return None
    if changes[-1] <= band:
        return StillImages(len(rows), len(rows))
    limits = Limits(np.array([band]), np.array([_DRIFT_SHARE * band]), np.array([_JITTER]))
    changes[0] = min(changes[1], _NOISE_LEVELS)  # Only the first image has the first one's noise.
    moving = moving_steps(np.array(changes)[:, None], limits, channel.timebase.cadence.period_ns)
    moving[-1] = True
    return StillImages(places[int(moving.argmax())] + 1, places[-1] + 1)


def _small_images(channel: Channel, rows: range, progress: Progress) -> Iterator[Array | None]:
    for start in range(0, len(rows), _READ_AT_ONCE):
        progress(start, len(rows))
        block = rows[start : start + _READ_AT_ONCE]
        images = {row: _small_image(channel, row) for row in sorted(block)}
        yield from (images[row] for row in block)


def _small_image(channel: Channel, row: int) -> Array | None:
    import cv2

    image = channel.samples.get(row)
    if image is None:
        return None
    # Colour is kept, because a red object can be as bright as the green table under it.
    image = np.ascontiguousarray(imaging.to_bytes(image))
    scale = min(_LONG_SIDE / max(image.shape[:2]), 1)
    size = [max(round(side * scale), 1) for side in image.shape[1::-1]]
    small = cv2.resize(image, size, interpolation=cv2.INTER_AREA)
    return np.asarray(small, np.float32).reshape(size[0] * size[1], -1)


def _change(first: Array, image: Array) -> float:
    """In grey levels, without a change of exposure."""
    if first.shape != image.shape:
        return np.inf
    gain = np.median((first + 1) / (image + 1), axis=0).clip(0.8, 1.25)
    by_pixel = np.abs(image * gain - first).mean(axis=1)
    return float(np.sort(by_pixel)[-_CHANGED_PIXELS:].mean())

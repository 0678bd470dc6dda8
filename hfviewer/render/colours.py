"""Images and values as 32-bit screen pixels."""

from __future__ import annotations

from functools import cache

import numpy as np

from hfcore.model import imaging
from hfcore.timing.units import Array

MAPS = ("turbo", "viridis", "inferno", "grey")


@cache
def colour_map(name: str) -> Array:
    """256 pixels, as 0xAARRGGBB."""
    import cv2

    ramp = np.arange(256, dtype=np.uint8)[None]
    if name == "grey":
        return np.asarray(cv2.cvtColor(ramp, cv2.COLOR_GRAY2BGRA)).view(np.uint32).ravel()
    mapped = cv2.applyColorMap(ramp, getattr(cv2, f"COLORMAP_{name.upper()}"))
    return np.asarray(cv2.cvtColor(mapped, cv2.COLOR_BGR2BGRA)).view(np.uint32).ravel()


def is_depth(image: Array) -> bool:
    return image.ndim == 2 and image.dtype != np.uint8


def usual_range(values: Array) -> tuple[float, float]:
    """The 2nd to 98th percentile of a subsample, so that outliers do not wash out the colours."""
    some = values.ravel()[:: max(values.size // 4001, 1) | 1]
    some = some[np.isfinite(some)]
    low, high = np.percentile(some, [2, 98]) if len(some) else (0, 1)
    return float(low), float(high if high > low else low + 1)


def levels(values: Array, low: float, high: float) -> Array:
    scaled = (values.astype(np.result_type(values, np.float32)) - low) * (255 / (high - low))
    return np.asarray(np.fmin(np.fmax(scaled, 0), 255), np.uint8)


def screen_pixels(image: Array, map_name: str, limits: tuple[float, float] | None) -> Array:
    """Convert an image to screen pixels.

    With `limits`, a single-channel image goes through a colour map, and zero and NaN stay black.
    """
    import cv2

    if limits:
        pixels: Array = colour_map(map_name)[levels(image, *limits)]
        pixels[~np.isfinite(image) | (image == 0)] = 0xFF000000
        return pixels
    image = imaging.to_bytes(image)
    code = cv2.COLOR_GRAY2BGRA if image.ndim == 2 else cv2.COLOR_RGB2BGRA
    shown = cv2.cvtColor(np.ascontiguousarray(image), code)
    return np.asarray(shown).view(np.uint32)[..., 0]

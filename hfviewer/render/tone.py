"""Brightness, contrast and gamma, which change only what is on screen."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from hfcore.timing.units import Array

LIMIT = 100


class Tone(NamedTuple):
    """Each is from -100 to 100, and 0 changes nothing."""

    brightness: int = 0
    contrast: int = 0
    gamma: int = 0

    @staticmethod
    def restored(saved: Any) -> Tone:
        fits = isinstance(saved, list) and len(saved) == len(Tone._fields)
        return (
            Tone(*saved) if fits and all(n in range(-LIMIT, LIMIT + 1) for n in saved) else Tone()
        )

    @property
    def contrast_factor(self) -> float:
        return float(4 ** (self.contrast / LIMIT))

    @property
    def gamma_value(self) -> float:
        """Above 1, it lifts the shadows."""
        return float(4 ** (self.gamma / LIMIT))

    def applied(self, pixels: Array) -> Array:
        """Adjust 32-bit screen pixels."""
        if not any(self):
            return pixels
        import cv2

        values = np.linspace(0, 1, 256) ** (1 / self.gamma_value)
        values = (values - 0.5) * self.contrast_factor + 0.5 + self.brightness / (2 * LIMIT)
        levels = np.rint(255 * values.clip(0, 1)).astype(np.uint8)
        table = np.dstack([levels, levels, levels, np.full(256, 255, np.uint8)])
        channels = np.ascontiguousarray(pixels).view(np.uint8).reshape(*pixels.shape, 4)
        return np.asarray(cv2.LUT(channels, table)).view(np.uint32)[..., 0]

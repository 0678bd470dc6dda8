"""A cuboid's points from the top, the side and the front, without perspective."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from hfcore.timing.units import Array
from hfviewer.render.points import ZBuffer

_BEYOND_M = 0.25
"""Points further in front of the cuboid or behind it would hide the object."""


@dataclass(frozen=True)
class Facing:
    """Which of the cuboid's axes (forward, left, up) run across the screen and up it."""

    name: str
    across: int
    up: int

    @property
    def towards_eye(self) -> int:
        return 3 - self.across - self.up


FACINGS = (Facing("top", 0, 1), Facing("side", 0, 2), Facing("front", 1, 2))
OUTSIDE, GATHERED, INSIDE = range(3)
"""What a point can be, as places in a palette. Later ones are drawn over earlier ones."""


def pixels_per_metre(
    size_m: Array, margin_m: float, facing: Facing, size: tuple[int, int]
) -> float:
    spans = size_m[[facing.across, facing.up]] + (2 * margin_m, 0.7 * margin_m)
    return float((np.array(size) / spans).min())


def draw_view(
    points: Array,
    gathered: Array,
    size_m: Array,
    facing: Facing,
    scale: float,
    size: tuple[int, int],
    colours: tuple[int, ...],
    dot: int,
) -> Array:
    """Points are in the cuboid's frame. `colours` are the palette, and then the background."""
    buffer = ZBuffer(*size)
    for local, code in ((gathered, GATHERED), (points, INSIDE)):
        beyond = np.abs(local) - size_m / 2
        # The surroundings of all the other scans would be a blur.
        near = (
            beyond.max(axis=1) if code == GATHERED else beyond[:, facing.towards_eye]
        ) <= _BEYOND_M
        local, beyond = local[near], beyond[near]
        codes = np.where((beyond <= 0).all(axis=1), code, OUTSIDE).astype(np.uint8)
        columns = size[0] / 2 + scale * local[:, facing.across]
        rows = size[1] / 2 - scale * local[:, facing.up]
        buffer.add(np.array([columns, rows, 4.0 - codes], np.float32), codes)
    pixels = np.full(size[::-1], colours[-1], np.uint32)
    buffer.paint(pixels, np.array(colours, np.uint32), dot)
    return pixels

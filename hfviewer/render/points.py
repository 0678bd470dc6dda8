"""Points drawn with a z-buffer in numpy, which needs no OpenGL."""

from __future__ import annotations

from functools import cache

import numpy as np

from hfcore.timing.units import Array
from hfviewer.render.colours import colour_map

_CODE_BITS = 15
_CODES = 2**_CODE_BITS - 1
_FAR = 1e38
"""Depths above this mean no point. Erosion turns infinity into the largest finite float."""


class ZBuffer:
    """Keeps the colour code of the nearest point on each pixel."""

    def __init__(self, width: int, height: int) -> None:
        self._width, self._height = width, height
        # Points outside the view land on a border, which is faster than filtering them out.
        self._cells = np.full((height + 2) * (width + 2), np.inf, np.float32)

    def add(self, seen: Array, codes: Array) -> None:
        """`seen` is three float32 rows of column, row and positive depth, and is overwritten."""
        seen[:2] += 1
        with np.errstate(invalid="ignore"):
            # As unsigned integers, negative values are huge. NaN becomes 0 or huge, by processor.
            columns, cells = seen[:2].astype(np.int32).view(np.uint32)
        columns.clip(0, self._width + 1, out=columns)
        cells.clip(0, self._height + 1, out=cells)
        cells *= self._width + 2
        cells += columns
        # With the code in the depth's low bits, the minimum gives the nearest point's code.
        keys = seen[2].view(np.int32)
        keys &= ~_CODES
        keys |= codes
        # Positive floats have the order of their bits, and integers compare faster.
        np.minimum.at(self._cells.view(np.int32), cells.astype(np.intp), keys)

    def paint(self, pixels: Array, palette: Array, dot: int) -> None:
        """Draw the points `dot` pixels wide, each in the palette's colour for its code."""
        import cv2

        nearest = self._cells.reshape(self._height + 2, -1)[1:-1, 1:-1]
        nearest = cv2.erode(nearest, np.ones((dot, dot), np.uint8)).ravel()
        hit = np.flatnonzero(nearest < _FAR)
        pixels.ravel()[hit] = palette.take(nearest.take(hit).view(np.int32) & _CODES)


def rgb_codes(rgb: Array) -> Array:
    """Colours as codes of `rgb_palette`, with five bits each for red, green and blue."""
    red, green, blue = np.moveaxis(rgb.astype(np.uint16) >> 3, -1, 0)
    codes: Array = red << 10 | green << 5 | blue
    return codes


def pixel_codes(pixels: Array) -> Array:
    """`rgb_codes`, for colours given as 0xAARRGGBB."""
    return rgb_codes(np.stack([pixels >> shift & 255 for shift in (16, 8, 0)], axis=-1))


@cache
def rgb_palette() -> Array:
    codes = np.arange(_CODES + 1, dtype=np.uint32)
    red, green, blue = ((codes >> shift & 31) * 255 // 31 for shift in (10, 5, 0))
    palette: Array = 0xFF000000 | red << 16 | green << 8 | blue
    return palette


def splat(
    pixels: Array, column: Array, row: Array, depth: Array, shades: Array, map_name: str, dot: int
) -> None:
    """Draw the nearest point on each of `pixels`, `dot` pixels wide."""
    buffer = ZBuffer(*pixels.shape[::-1])
    buffer.add(np.array([column, row, depth], np.float32), shades.astype(np.uint8))
    buffer.paint(pixels, colour_map(map_name), dot)

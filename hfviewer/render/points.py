"""Point clouds drawn with a z-buffer in numpy, which needs no OpenGL."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from hfcore.timing.units import Array
from hfviewer.render.colours import colour_map, levels

_FOCAL = 1.2
_FAR = 1e38
"""Depths above this mean no point. Erosion turns infinity into the largest finite float."""


@dataclass(frozen=True)
class Orbit:
    """Looks at `centre` from `distance`. At yaw 0 it looks along x, with z up."""

    yaw: float = 0.0
    pitch: float = 0.6
    distance: float = 0.0
    """0 until the first cloud has been fitted."""
    centre: tuple[float, float, float] = (0, 0, 0)
    flat: bool = False
    """Straight down, without perspective."""

    def axes(self) -> Array:
        """The view's right, down and forward unit vectors, as rows."""
        pitch = np.pi / 2 if self.flat else self.pitch
        ahead = np.array([np.cos(self.yaw), np.sin(self.yaw), 0])
        forward = ahead * np.cos(pitch) - np.array([0, 0, np.sin(pitch)])
        right = np.array([ahead[1], -ahead[0], 0])
        return np.array([right, np.cross(forward, right), forward])

    def metres_per_pixel(self, height: int) -> float:
        return self.distance / (_FOCAL * max(height, 1))

    def project(self, xyz: Array, width: int, height: int) -> tuple[Array, Array, Array]:
        """Column, row and depth of points given as three rows. Those behind the eye are NaN."""
        axes = self.axes().astype(np.float32)
        centre = np.array(self.centre, float)
        if xyz.dtype == np.float64:
            # Map coordinates are too large for float32 until the centre is subtracted.
            xyz, centre = (xyz - centre[:, None]).astype(np.float32), np.zeros(3)
        shift = (axes @ centre).astype(np.float32)
        with np.errstate(all="ignore"):
            # Sum the rows directly, because a matrix product this thin would wake every BLAS
            # thread.
            seen, part = np.empty(xyz.shape, np.float32), np.empty(xyz.shape[1], np.float32)
            for out, axis, by in zip(seen, axes, shift, strict=True):
                np.multiply(xyz[0], axis[0], out=out)
                for at in (1, 2):
                    out += np.multiply(xyz[at], axis[at], out=part)
                out -= by
            depth = seen[2]
            depth += self.distance
            np.divide(_FOCAL * height, self.distance if self.flat else depth, out=part)
            if not self.flat:
                part[depth <= self.distance / 100] = np.nan
            seen[:2] *= part
            seen[:2] += np.array([[width / 2], [height / 2]], np.float32)
            return seen[0], seen[1], depth


def splat(
    pixels: Array, column: Array, row: Array, depth: Array, shades: Array, map_name: str, dot: int
) -> None:
    """Draw the nearest point on each of `pixels`, `dot` pixels wide."""
    import cv2

    height, width = pixels.shape
    seen = (column >= 0) & (column < width) & (row >= 0) & (row < height)
    # Pack the shade into the depth's low bits, so that the minimum gives the nearest point's shade.
    keys = depth.astype(np.float32, copy=False).view(np.int32) & -256 | shades.astype(np.uint8)
    buffer = np.full(1 + height * width, np.inf, np.float32)
    with np.errstate(invalid="ignore"):
        # Points outside the view go to a spare cell, which is faster than filtering them out.
        cells = (row.astype(np.int32) * width + column.astype(np.int32) + 1) * seen
        np.minimum.at(buffer, cells.astype(np.intp), keys.view(np.float32))
    nearest = buffer[1:]
    if dot > 1:
        nearest = cv2.erode(nearest.reshape(height, width), np.ones((dot, dot), np.uint8)).ravel()
    hit = np.flatnonzero(nearest < _FAR)
    pixels.ravel()[hit] = colour_map(map_name).take(nearest.take(hit).view(np.int32) & 255)


def colour_values(xyz: Array, points: Array, colour_by: str, intensity_column: int) -> Array:
    if colour_by == "range":
        return np.asarray(np.sqrt(xyz[0] ** 2 + xyz[1] ** 2 + xyz[2] ** 2))
    return np.asarray(points[:, intensity_column] if colour_by == "intensity" else xyz[2])


def draw_cloud(
    xyz: Array,
    values: Array,
    limits: tuple[float, float],
    orbit: Orbit,
    size: tuple[int, int],
    background: int,
    dot: int,
) -> Array:
    pixels = np.full(size[::-1], background, np.uint32)
    # Skip the ends of the colour map, which vanish against a dark or a light background.
    span = limits[1] - limits[0]
    shades = np.clip(levels(values, limits[0] - 0.25 * span, limits[1]), 50, 245)
    splat(pixels, *orbit.project(xyz, *size), shades, "viridis", dot)
    return pixels

"""Point clouds drawn with a z-buffer in numpy, which needs no OpenGL."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from hfcore.timing.units import Array
from hfviewer.render.colours import colour_map, levels

_EMPTY = np.float32(2**24)
_FOCAL = 1.2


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
        """Right, down and forward."""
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
        shift = (axes @ self.centre).astype(np.float32)
        with np.errstate(all="ignore"):
            # Sums of rows, as a matrix product this thin would wake every BLAS thread.
            x, y, depth = (
                a[0] * xyz[0] + a[1] * xyz[1] + a[2] * xyz[2] - s
                for a, s in zip(axes, shift, strict=True)
            )
            depth += self.distance
            reach = (
                self.distance if self.flat else np.where(depth > self.distance / 100, depth, np.nan)
            )
            scale = _FOCAL * height / reach
            return x * scale + width / 2, y * scale + height / 2, depth


def splat(
    pixels: Array, column: Array, row: Array, depth: Array, shades: Array, map_name: str, dot: int
) -> None:
    """Draw the nearest point on each of `pixels`, `dot` pixels wide."""
    import cv2

    height, width = pixels.shape
    seen = np.flatnonzero((column >= 0) & (column < width) & (row >= 0) & (row < height))
    if len(seen) == 0:
        return
    depth = depth[seen]
    near, far = float(depth.min()), float(depth.max())
    # Depth above and shade below share one float exactly, so the least is the nearest.
    keys = (
        np.floor((depth - near) * (65534 / (far - near or 1))).astype(np.float32) * 256
        + shades[seen]
    )
    buffer = np.full(height * width, _EMPTY)
    np.minimum.at(buffer, row[seen].astype(np.int64) * width + column[seen].astype(np.int64), keys)
    if dot > 1:
        buffer = cv2.erode(buffer.reshape(height, width), np.ones((dot, dot), np.uint8)).ravel()
    hit = np.flatnonzero(buffer < _EMPTY)
    pixels.ravel()[hit] = colour_map(map_name)[buffer[hit].astype(np.int32) & 255]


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
    # The ends of the map are left out: they vanish against a dark or a light ground.
    span = limits[1] - limits[0]
    shades = np.clip(levels(values, limits[0] - 0.25 * span, limits[1]), 50, 245)
    splat(pixels, *orbit.project(xyz, *size), shades, "viridis", dot)
    return pixels

"""The scene's virtual camera."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from hfcore.timing.units import Array

_FOCAL = 1.2
"""The focal length, in heights of the view."""
_NEAREST = 0.01
"""What is nearer to the eye than this share of its distance is not drawn."""
_TOP_VIEW_CEILING = 0.25
"""The top view draws what lies below this share of its distance in the right order."""


@dataclass(frozen=True)
class Orbit:
    """Looks at `centre` from `distance`. At yaw 0 it looks along x, with z up."""

    yaw: float = 0.0
    pitch: float = 0.55
    distance: float = 0.0
    """0 until the scene has been fitted."""
    centre: tuple[float, float, float] = (0, 0, 0)
    flat: bool = False
    """Straight down, without perspective."""

    def axes(self) -> Array:
        """The view's right, down and forward unit vectors, as rows."""
        pitch = np.pi / 2 if self.flat else self.pitch
        x, y = math.cos(self.yaw), math.sin(self.yaw)
        level, steep = math.cos(pitch), math.sin(pitch)
        right = y, -x, 0
        down = -x * steep, -y * steep, -level
        forward = x * level, y * level, -steep
        return np.array([right, down, forward])

    def metres_per_pixel(self, height: int) -> float:
        return self.distance / (_FOCAL * max(height, 1))

    @property
    def nearest(self) -> float:
        return self.distance * _NEAREST

    def matrix(self, width: int, height: int) -> Array:
        """3 × 4. It gives column, row and depth; in perspective the first two are times depth."""
        axes = self.axes()
        matrix = np.column_stack([axes, -axes @ self.centre])
        middle = np.array([width / 2, height / 2])
        if self.flat:
            matrix[:2] /= self.metres_per_pixel(height)
            matrix[:2, 3] += middle
            matrix[2, 3] += self.distance * _TOP_VIEW_CEILING
        else:
            matrix[2, 3] += self.distance
            matrix[:2] = _FOCAL * height * matrix[:2] + middle[:, None] * matrix[2]
        return matrix

    def project(self, xyz: Array, width: int, height: int) -> Array:
        """Column, row and depth of points given as three rows. Those behind the eye are NaN."""
        return self.project_by(self.matrix(width, height), xyz)

    def project_by(self, matrix: Array, xyz: Array) -> Array:
        with np.errstate(all="ignore"):
            seen: Array = matrix[:, :3] @ xyz
            seen += matrix[:, 3:]
            depth = seen[2]
            if self.flat:
                np.maximum(depth, self.nearest, out=depth)
            else:
                scale = np.reciprocal(depth)
                scale[depth < self.nearest] = np.nan
                seen[:2] *= scale
        return seen

    def segments(self, starts: Array, stops: Array, width: int, height: int) -> tuple[Array, Array]:
        """Lines between rows of points as (N, 2 ends, column and row), cut off at the view's sides.

        Lines that are wholly out of view are left out. The second array says which are kept.
        """
        matrix = self.matrix(width, height)
        first, second = (ends @ matrix[:, :3].T + matrix[:, 3] for ends in (starts, stops))
        if self.flat:
            first[:, 2] = second[:, 2] = 1
        # Each side of the view, and the near plane, is a half-space that a line must stay within.
        sides = np.array([(1, 0, 4), (-1, 0, width + 4), (0, 1, 4), (0, -1, height + 4), (0, 0, 1)])
        limits = np.array([0, 0, 0, 0, 0 if self.flat else self.nearest])
        before, after = first @ sides.T - limits, second @ sides.T - limits
        with np.errstate(all="ignore"):
            crossing = before / (before - after)
        enters = np.where(before < 0, crossing, 0).max(axis=1)
        leaves = np.where(after < 0, crossing, 1).min(axis=1)
        kept = (enters <= leaves) & ((before >= 0) | (after >= 0)).all(axis=1)
        kept &= np.isfinite(first + second).all(axis=1)
        shares = np.column_stack([enters, leaves])[kept, :, None]
        ends = first[kept, None] + (second - first)[kept, None] * shares
        return ends[..., :2] / ends[..., 2:], kept

    def at_pixel(self, x: float, y: float, width: int, height: int) -> Array:
        """The point under a pixel, on the plane through the centre that faces the eye."""
        right, down, _ = self.axes() * self.metres_per_pixel(height)
        point: Array = self.centre + right * (x - width / 2) + down * (y - height / 2)
        return point

    def fitted(self, xyz: Array, share: float, width: int, height: int) -> Orbit:
        """Looks from the same direction, from just far enough to see this share of the points."""
        axes = self.axes()
        tail = 50 * (1 - share)
        middle = np.percentile(axes @ xyz, [tail, 100 - tail], axis=1).mean(axis=0) @ axes
        if not self.flat:
            middle = np.median(xyz, axis=1) if share < 0.95 else middle
        right, down, ahead = axes @ (xyz - middle[:, None])
        needed = 2.1 * _FOCAL * np.maximum(np.abs(right) * height / width, np.abs(down))
        distance = np.percentile(needed if self.flat else needed - ahead, 100 * share)
        return replace(self, centre=tuple(middle.tolist()), distance=max(float(distance), 0.1))

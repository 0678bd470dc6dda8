"""A camera's intrinsics and distortion."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hfcore.timing.units import Array


@dataclass(frozen=True)
class Lens:
    intrinsics: tuple[float, ...]
    size: tuple[int, ...]
    distortion: tuple[float, ...]
    fisheye: bool

    @property
    def distorts(self) -> bool:
        return self.fisheye or any(self.distortion)

    def size_or(self, image_size: Sequence[int]) -> Sequence[int]:
        """The image size that the intrinsics are for, or `image_size` if none is stated."""
        return self.size if len(self.size) == 2 and all(self.size) else image_size

    def _radial(self, r2: Array) -> Array:
        if self.fisheye:
            k1, k2, k3, k4 = self.distortion[:4]
            radius = np.sqrt(np.maximum(r2, 1e-12))
            angle = np.arctan(radius)
            a2 = angle * angle
            bent: Array = angle * (1 + a2 * (k1 + a2 * (k2 + a2 * (k3 + a2 * k4)))) / radius
            return bent
        k1, k2, _, _, k3, k4, k5, k6 = self.distortion
        return (1 + r2 * (k1 + r2 * (k2 + r2 * k3))) / (1 + r2 * (k4 + r2 * (k5 + r2 * k6)))

    def project(self, points: Array) -> tuple[Array, Array]:
        """The pixels of points in the camera's frame, and which of the points they belong to."""
        ahead = np.flatnonzero(points[:, 2] > 0.1)
        x, y = (points[ahead, axis] / points[ahead, 2] for axis in (0, 1))
        # Far outside the image the polynomial turns round and would fold points back into it.
        radii = np.linspace(0, 8, 400)
        turning = np.flatnonzero(np.diff(radii * self._radial(radii**2)) <= 0)
        seen = x * x + y * y < radii[turning[0] if len(turning) else -1] ** 2
        x, y, ahead = x[seen], y[seen], ahead[seen]
        r2 = x * x + y * y
        radial = self._radial(r2)
        p1, p2 = (0, 0) if self.fisheye else self.distortion[2:4]
        fx, fy, cx, cy = self.intrinsics
        u = fx * (x * radial + 2 * p1 * x * y + p2 * (r2 + 2 * x * x)) + cx
        v = fy * (y * radial + p1 * (r2 + 2 * y * y) + 2 * p2 * x * y) + cy
        return np.stack([u, v], axis=1), ahead

"""Where sensors sit and how cameras project, kept in each channel's `metadata["calibration"]`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hfcore.model.channel import Channel
from hfcore.timing.units import Array

KEY = "calibration"


def mounting(rig_from_sensor: Any, rig: str = "rig") -> dict[str, Any]:
    """Sensors that name the same `rig` can be related to each other."""
    return {"rig": rig, "rig_from_sensor": np.asarray(rig_from_sensor, float).tolist()}


def lens(
    intrinsics: Sequence[float],
    size: Sequence[float],
    distortion: Sequence[float] = (),
    model: str = "",
) -> dict[str, Any]:
    """`intrinsics` is fx, fy, cx, cy; `distortion` is in OpenCV's order."""
    fisheye = model.lower() in ("equidistant", "fisheye", "kannala_brandt", "equi")
    return {
        "intrinsics": [float(value) for value in intrinsics],
        "size": [int(value) for value in size],
        "distortion": [float(value) for value in distortion],
        "model": "equidistant" if fisheye else "radtan",
    }


def scaled(calibration: dict[str, Any], old: Sequence[int], new: Sequence[int]) -> dict[str, Any]:
    """The calibration of pictures resized from `old` to `new` (width, height)."""
    if "intrinsics" not in calibration:
        return calibration
    (fx, fy, cx, cy), (sx, sy) = calibration["intrinsics"], np.divide(new, old).tolist()
    # Pixel centres lie on whole numbers, so the picture's corner is at -0.5.
    moved = [fx * sx, fy * sy, (cx + 0.5) * sx - 0.5, (cy + 0.5) * sy - 0.5]
    return calibration | {"intrinsics": moved, "size": list(new)}


def transform(rotation: Any, translation: Any = (0, 0, 0)) -> Array:
    """A 4 × 4 matrix from a 3 × 3 rotation or an x, y, z, w quaternion."""
    matrix = np.eye(4)
    given = np.asarray(rotation, float)
    matrix[:3, :3] = rotation_matrix(given) if given.size == 4 else given.reshape(3, 3)
    matrix[:3, 3] = translation
    return matrix


def rotation_matrix(quaternion: Array) -> Array:
    x, y, z, w = quaternion / (np.linalg.norm(quaternion) or 1)
    cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
    matrix: Array = np.eye(3) + 2 * w * cross + 2 * cross @ cross
    return matrix


def rig_from(channel: Channel) -> tuple[str, Array] | None:
    try:
        calibration = channel.metadata[KEY]
        matrix = np.array(calibration["rig_from_sensor"], float).reshape(4, 4)
        usable = abs(np.linalg.det(matrix)) > 1e-6
        return (str(calibration.get("rig", "rig")), matrix) if usable else None
    except (KeyError, TypeError, ValueError):
        return None


def between(to: Channel, source: Channel) -> Array | None:
    """The matrix `to_from_source`, if both are mounted on one rig."""
    a, b = rig_from(to), rig_from(source)
    return np.linalg.inv(a[1]) @ b[1] if a and b and a[0] == b[0] else None


@dataclass(frozen=True)
class Lens:
    intrinsics: tuple[float, ...]
    size: tuple[int, ...]
    distortion: tuple[float, ...]
    fisheye: bool

    @staticmethod
    def of(channel: Channel) -> Lens | None:
        try:
            data = channel.metadata[KEY]
            fx, fy, cx, cy = map(float, data["intrinsics"])
            distortion = (*map(float, data.get("distortion", ())), *[0.0] * 8)[:8]
            size = tuple(map(int, data.get("size", ())))
        except (KeyError, TypeError, ValueError):
            return None
        fisheye = data.get("model") == "equidistant"
        return Lens((fx, fy, cx, cy), size, distortion, fisheye) if fx and fy else None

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
        # Far outside the picture the polynomial turns round and would fold points back into it.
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

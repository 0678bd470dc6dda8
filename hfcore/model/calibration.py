"""Extrinsics and camera intrinsics, kept in each channel's `metadata["calibration"]`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from hfcore.geometry.lens import Lens
from hfcore.model.channel import Channel
from hfcore.timing.units import Array

KEY = "calibration"


def mounting(rig_from_sensor: Any, rig: str = "rig") -> dict[str, Any]:
    """A sensor's extrinsics. Sensors that name the same `rig` can be related to each other."""
    return {"rig": rig, "rig_from_sensor": np.asarray(rig_from_sensor, float).tolist()}


def lens(
    intrinsics: Sequence[float],
    size: Sequence[float],
    distortion: Sequence[float] = (),
    model: str = "",
) -> dict[str, Any]:
    """Camera intrinsics. `intrinsics` is fx, fy, cx, cy; `distortion` is in OpenCV's order."""
    fisheye = model.lower() in ("equidistant", "fisheye", "kannala_brandt", "equi")
    return {
        "intrinsics": [float(value) for value in intrinsics],
        "size": [int(value) for value in size],
        "distortion": [float(value) for value in distortion],
        "model": "equidistant" if fisheye else "radtan",
    }


def scaled(calibration: dict[str, Any], old: Sequence[int], new: Sequence[int]) -> dict[str, Any]:
    """The calibration of images resized from `old` to `new` (width, height)."""
    if "intrinsics" not in calibration:
        return calibration
    (fx, fy, cx, cy), (sx, sy) = calibration["intrinsics"], np.divide(new, old).tolist()
    # Pixel centres lie on whole numbers, so the image's corner is at -0.5.
    moved = [fx * sx, fy * sy, (cx + 0.5) * sx - 0.5, (cy + 0.5) * sy - 0.5]
    return calibration | {"intrinsics": moved, "size": list(new)}


def rig_from(channel: Channel) -> tuple[str, Array] | None:
    try:
        calibration = channel.metadata[KEY]
        matrix = np.array(calibration["rig_from_sensor"], float).reshape(4, 4)
        usable = abs(np.linalg.det(matrix)) > 1e-6
        return (str(calibration.get("rig", "rig")), matrix) if usable else None
    except (KeyError, TypeError, ValueError):
        return None


def lens_of(channel: Channel) -> Lens | None:
    try:
        data = channel.metadata[KEY]
        fx, fy, cx, cy = map(float, data["intrinsics"])
        distortion = (*map(float, data.get("distortion", ())), *[0.0] * 8)[:8]
        size = tuple(map(int, data.get("size", ())))
    except (KeyError, TypeError, ValueError):
        return None
    fisheye = data.get("model") == "equidistant"
    return Lens((fx, fy, cx, cy), size, distortion, fisheye) if fx and fy else None

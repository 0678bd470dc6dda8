"""Extrinsics and camera intrinsics, kept in each channel's `metadata["calibration"]`."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from hfcore.geometry.lens import Lens
from hfcore.model.channel import Channel
from hfcore.timing.matching import closest
from hfcore.timing.units import Array

KEY = "calibration"
_VARYING = "varying"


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


def varying(times_ns: Array, calibrations: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """The calibration of a channel whose samples, at these times, each have their own.

    Its plain keys are the first sample's.
    """
    texts = [json.dumps(item) for item in calibrations]
    numbers = {text: number for number, text in enumerate(dict.fromkeys(texts))}
    if len(numbers) == 1:
        return dict(calibrations[0])
    listed = {
        "times_ns": times_ns.tolist(),
        "used": [numbers[text] for text in texts],
        "calibrations": list(map(json.loads, numbers)),
    }
    return calibrations[0] | {_VARYING: listed}


def varies(channel: Channel) -> bool:
    calibration = channel.metadata.get(KEY)
    return isinstance(calibration, dict) and _VARYING in calibration


def _calibration(channel: Channel, row: int | None) -> Any:
    calibration = channel.metadata[KEY]
    if row is None or _VARYING not in calibration:
        return calibration
    listed = calibration[_VARYING]
    nearest = closest(np.array(listed["times_ns"]), int(channel.timebase.uncorrected_ns[row]))
    return listed["calibrations"][listed["used"][nearest]]


def scaled(calibration: dict[str, Any], old: Sequence[int], new: Sequence[int]) -> dict[str, Any]:
    """The calibration of images resized from `old` to `new` (width, height)."""
    if "intrinsics" not in calibration:
        return calibration
    (fx, fy, cx, cy), (sx, sy) = calibration["intrinsics"], np.divide(new, old).tolist()
    # Pixel centres lie on whole numbers, so the image's corner is at -0.5.
    moved = [fx * sx, fy * sy, (cx + 0.5) * sx - 0.5, (cy + 0.5) * sy - 0.5]
    result = calibration | {"intrinsics": moved, "size": list(new)}
    if listed := calibration.get(_VARYING):
        # A lens is scaled to whatever size its image has, so each can take the same new size.
        each = [scaled(item, item.get("size") or old, new) for item in listed["calibrations"]]
        result[_VARYING] = listed | {"calibrations": each}
    return result


def rig_from(channel: Channel, row: int | None = None) -> tuple[str, Array] | None:
    try:
        calibration = _calibration(channel, row)
        matrix = np.array(calibration["rig_from_sensor"], float).reshape(4, 4)
        usable = abs(np.linalg.det(matrix)) > 1e-6
        return (str(calibration.get("rig", "rig")), matrix) if usable else None
    except (LookupError, TypeError, ValueError):
        return None


def lens_of(channel: Channel, row: int | None = None) -> Lens | None:
    try:
        data = _calibration(channel, row)
        fx, fy, cx, cy = map(float, data["intrinsics"])
        distortion = (*map(float, data.get("distortion", ())), *[0.0] * 8)[:8]
        size = tuple(map(int, data.get("size", ())))
    except (LookupError, TypeError, ValueError):
        return None
    fisheye = data.get("model") == "equidistant"
    return Lens((fx, fy, cx, cy), size, distortion, fisheye) if fx and fy else None

"""Extrinsics and camera intrinsics, kept in each channel's `metadata["calibration"]`."""

from __future__ import annotations

import json
from bisect import bisect_left
from collections.abc import Sequence
from typing import Any

import numpy as np

from hfcore.geometry.lens import Lens
from hfcore.model.channel import Channel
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

    That of a sample without one is empty. The plain keys are those of the first that has one.
    """
    # Thousands of samples usually share a few objects, so each is serialised once.
    objects = {id(item): item for item in calibrations}
    by_object = {key: json.dumps(item) for key, item in objects.items()}
    numbers = {text: number for number, text in enumerate(dict.fromkeys(by_object.values()))}
    first = dict(next(filter(None, calibrations), {}))
    if len(numbers) <= 1:
        return first
    listed = {
        "times_ns": times_ns.tolist(),
        "used": [numbers[by_object[id(item)]] for item in calibrations],
        "calibrations": list(map(json.loads, numbers)),
    }
    return first | {_VARYING: listed}


def varies(channel: Channel) -> bool:
    calibration = channel.metadata.get(KEY)
    return isinstance(calibration, dict) and _VARYING in calibration


def calibration_of(channel: Channel, row: int | None = None) -> dict[str, Any]:
    """One sample's calibration, which is empty if it has none."""
    calibration = channel.metadata.get(KEY)
    if not isinstance(calibration, dict):
        return {}
    if row is None or _VARYING not in calibration:
        return calibration
    listed = calibration[_VARYING]
    row %= len(channel)
    times, time_ns = (
        listed["times_ns"],
        channel.timebase.take(slice(row, row + 1)).uncorrected_ns[0],
    )
    after = bisect_left(times, int(time_ns))
    nearest = min(
        range(max(after - 1, 0), min(after + 1, len(times))),
        key=lambda at: abs(times[at] - time_ns),
    )
    found: dict[str, Any] = listed["calibrations"][listed["used"][nearest]]
    return found


def scaled(calibration: dict[str, Any], old: Sequence[int], new: Sequence[int]) -> dict[str, Any]:
    """The calibration of images resized from `old` to `new` (width, height)."""
    if "intrinsics" not in calibration:
        return calibration
    (fx, fy, cx, cy), (sx, sy) = calibration["intrinsics"], np.divide(new, old).tolist()
    # Pixel centres lie on whole numbers, so the image's corner is at -0.5.
    moved = [fx * sx, fy * sy, (cx + 0.5) * sx - 0.5, (cy + 0.5) * sy - 0.5]
    return calibration | {"intrinsics": moved, "size": list(new)}


def rig_from(channel: Channel, row: int | None = None) -> tuple[str, Array] | None:
    try:
        calibration = calibration_of(channel, row)
        matrix = np.array(calibration["rig_from_sensor"], float).reshape(4, 4)
        usable = abs(np.linalg.det(matrix)) > 1e-6
        return (str(calibration.get("rig", "rig")), matrix) if usable else None
    except (LookupError, TypeError, ValueError):
        return None


def lens_of(channel: Channel, row: int | None = None) -> Lens | None:
    try:
        data = calibration_of(channel, row)
        fx, fy, cx, cy = map(float, data["intrinsics"])
        distortion = (*map(float, data.get("distortion", ())), *[0.0] * 8)[:8]
        size = tuple(map(int, data.get("size", ())))
    except (LookupError, TypeError, ValueError):
        return None
    fisheye = data.get("model") == "equidistant"
    return Lens((fx, fy, cx, cy), size, distortion, fisheye) if fx and fy else None

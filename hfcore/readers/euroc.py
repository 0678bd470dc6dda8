"""EuRoC and other ASL folders: a folder for each sensor, with `data.csv` and `sensor.yaml`."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Any

import numpy as np

from hfcore.errors import HyperframeError, reason_of
from hfcore.model import calibration, imaging
from hfcore.model.channel import Channel
from hfcore.model.columns import split_unit
from hfcore.model.finding import Finding, unreadable
from hfcore.model.frame import Hyperframe
from hfcore.readers.base import Options, Reader, frame_of, skipped, subfolders
from hfcore.readers.clock_choice import with_shared_resets
from hfcore.readers.lists import read_list
from hfcore.text.encoding import read_text
from hfcore.text.yaml_files import load_yaml

SENSOR_NAME = re.compile(r"(cam|imu|vicon|leica|mocap|depth|state_groundtruth_estimate)\d+")
_DISTORTION_MODELS = {
    "", "none", "radtan", "radial-tangential", "radialtangential", "radial_tangential", "plumb_bob",
    "rational_polynomial", "equi", "equidistant", "fisheye", "kannala_brandt",
}  # fmt: skip


def _sensors(path: Path) -> list[Path]:
    root = path / "mav0" if (path / "mav0").is_dir() else path
    folders = [folder for folder in subfolders(root) if os.path.exists(folder / "data.csv")]
    typical = any(SENSOR_NAME.fullmatch(f.name) or (f / "sensor.yaml").is_file() for f in folders)
    return folders if typical or root.name == "mav0" else []


def _calibration(file: Path) -> tuple[dict[str, Any], str]:
    """The calibration, and the name of the camera's model if that is not supported."""
    # OpenCV's "%YAML:1.0" line and its matrix tag are not standard YAML, so they are removed from
    # the text before it is parsed.
    sensor = load_yaml(re.sub(r"(?m)^%YAML.*$|!!opencv-matrix", "", read_text(file)))
    found: dict[str, Any] = {}
    if "T_BS" in sensor:
        found |= calibration.mounting(np.array(sensor["T_BS"]["data"], float).reshape(4, 4), "body")
    if not sensor.get("intrinsics"):
        return found, ""
    if len(sensor["intrinsics"]) != 4:  # The omni, ds and eucm models have more.
        return found, str(sensor.get("camera_model", "unnamed"))
    model = str(sensor.get("distortion_model", "")).lower()
    if model not in _DISTORTION_MODELS:
        return found, model
    # Kalibr's own files use the shorter key.
    distortion = sensor.get("distortion_coefficients") or sensor.get("distortion_coeffs")
    if model == "none" or not distortion:
        distortion = ()
    return found | calibration.lens(
        sensor["intrinsics"], sensor["resolution"], distortion, model
    ), ""


def _channel(folder: Path, options: Options) -> tuple[Channel, list[Finding]]:
    name = folder.name
    listed = read_list(folder / "data.csv", name, options.timestamp_unit or "ns", options.encoding)
    findings = listed.findings
    if not listed.rows:
        raise HyperframeError(f"{listed.path} has no samples")
    if listed.rows[0][0].lower().endswith(imaging.SUFFIXES):
        channel, absent = listed.images(name, folder / "data", options)
        findings += absent
    else:
        values = listed.numbers()
        named = [split_unit(title) for title in listed.header]
        columns, units = zip(*named, strict=True) if len(named) == values.shape[1] else (None, None)
        channel = Channel(
            values, listed.timestamps_ns, timestamp_unit="ns", columns=columns, units=units
        )
    if (folder / "sensor.yaml").is_file():
        try:
            channel.metadata[calibration.KEY], model = _calibration(folder / "sensor.yaml")
            if model:
                message = f"{name} has no intrinsics, because the model {model} is not supported."
                findings.append(unreadable(name, message))
        except Exception as error:
            message = f"{name}/sensor.yaml cannot be read, so it has no calibration"
            cause = f": {reason_of(error)}" if isinstance(error, HyperframeError) else "."
            findings.append(unreadable(name, message + cause))
    return channel, findings


def _read(path: Path, options: Options) -> Hyperframe:
    channels, findings, errors = {}, [], []
    sensors = _sensors(path)
    for folder in sensors:
        try:
            channels[folder.name], found = _channel(folder, options)
            findings += found
        except HyperframeError as error:
            errors.append(error)
            findings.append(skipped(folder.name, error))
    if not channels:
        raise errors[0]
    described = {file.parent for file in sensors[0].parent.glob("*/sensor.yaml")}
    for folder in sorted(described - set(sensors)):
        message = f"{folder.name} was skipped: it has no data.csv."
        findings.append(unreadable(None, message, "note", code="skipped"))
    return frame_of(with_shared_resets(channels), {"format": "EuRoC"}, findings)


READER = Reader("an EuRoC folder", lambda path: path.is_dir() and bool(_sensors(path)), _read)

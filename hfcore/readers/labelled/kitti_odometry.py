"""KITTI's odometry benchmark: its sequences, with their times, calibration and poses."""

from __future__ import annotations

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from hfcore.errors import HyperframeError, reading, reason_of
from hfcore.labelformats.kitti_calibration import odometry_calibration
from hfcore.model import calibration
from hfcore.model.channel import Channel
from hfcore.model.finding import Finding, assumed
from hfcore.model.frame import Hyperframe, build
from hfcore.model.frame_data import Origin
from hfcore.readers import sequences
from hfcore.readers.base import Options, Reader, members, skipped
from hfcore.readers.folder_contents import sensor_paths
from hfcore.readers.folder_sensors import read_sensors
from hfcore.readers.labelled.frame_folders import camera_calibration, image_size
from hfcore.readers.sequence_times import timestamps_in
from hfcore.readers.tables.reader import read_table
from hfcore.readers.time_lists import fits
from hfcore.text.encoding import read_text
from hfcore.timing.units import Array

_CAMERA = re.compile(r"image_([0-3])")
_LIDAR = "velodyne"
_WORLD_FROM_FIRST_CAMERA = np.array([[0, 0, 1], [-1, 0, 0], [0, -1, 0]])
_POSE_COLUMNS = ["tx", "ty", "tz", "qx", "qy", "qz", "qw"]


def _is_sequence(folder: Path) -> bool:
    if not ((folder / "times.txt").is_file() and (folder / "calib.txt").is_file()):
        return False
    has_sensor = any(p.name == _LIDAR or _CAMERA.fullmatch(p.name) for p in members(folder))
    return has_sensor or _pose_file(folder) is not None


def _sequences(path: Path) -> dict[str, Path]:
    """The numbered sequences of the dataset's folder, or of its `sequences` folder."""
    above = path / "sequences" if (path / "sequences").is_dir() else path
    numbered = members(above) if above.name == "sequences" else []
    return {folder.name: folder for folder in numbered if _is_sequence(folder)}


def _pose_file(sequence: Path) -> Path | None:
    places = [sequence / "poses.txt"]
    if sequence.parent.name == "sequences":
        places.append(sequence.parent.parent / "poses" / f"{sequence.name}.txt")
    return next(filter(Path.is_file, places), None)


def _poses(file: Path, times: Path, options: Options) -> Channel:
    """Each line is the 3×4 matrix from the left grey camera to where it was at the first frame.

    That frame has y down, so it is turned into a world with z up, as other recordings have.
    """
    from scipy.spatial.transform import Rotation

    with reading(times, "a list of timestamps"):
        times_ns = timestamps_in(read_table(times, options), times, options)
    with reading(file, "KITTI poses"):
        table = read_table(file, options)
        columns = [column.numbers for column in table.columns if column.numbers is not None]
        if len(columns) != 12 or table.remarks or not np.isfinite(columns).all():
            raise HyperframeError("not every line has the 12 numbers of a pose. Correct it.")
        if times_ns is None or not fits(len(times_ns), table.rows):
            raise HyperframeError(f"{times.name} does not have a time for each of its poses.")
        matrices = _WORLD_FROM_FIRST_CAMERA @ np.column_stack(columns).reshape(-1, 3, 4)
        quaternions = Rotation.from_matrix(matrices[:, :, :3]).as_quat(canonical=True)
        rows = np.hstack([matrices[:, :, 3], quaternions])
    units = ["m"] * 3 + [""] * 4
    return Channel(
        rows, times_ns[: len(rows)], timestamp_unit="ns", columns=_POSE_COLUMNS, units=units
    )


def _calibrate(channels: dict[str, Channel], file: Path) -> None:
    with reading(file, "KITTI calibration"):
        text = read_text(file)
        if _LIDAR in channels and not re.search(r"(?m)^\W*Tr\b", text):
            raise HyperframeError("it has no line Tr. Use the benchmark's calibration files.")
        own = odometry_calibration(text)
        mounts: dict[str, Array] = {
            _LIDAR: np.eye(4),
            "poses": np.linalg.inv(own.rectified_from_lidar),
        }
        for name, channel in channels.items():
            if camera := _CAMERA.fullmatch(name):
                size = image_size(channel, 0)
                found = camera_calibration(*own.camera(int(camera[1])), size)
                channel.metadata[calibration.KEY] = found
            elif name in mounts:
                channel.metadata[calibration.KEY] = calibration.mounting(mounts[name])


def _read(path: Path, options: Options) -> Hyperframe:
    found = _sequences(path)
    sequence = found.get(options.episode or "") or next(iter(found.values()), path)
    pose_file = _pose_file(sequence)
    sensors = [p for p in sensor_paths(sequence) if p not in (pose_file, sequence / "times.txt")]
    frame = Hyperframe({})
    if sensors:
        frame = read_sensors(sequence, sensors, options, sequences.read_sequence)
    channels, origins = dict(frame.channels), dict(frame.context.origins)
    # KITTI's scans always have four values a point.
    findings: list[Finding] = [f for f in frame.context.findings if f.code != sequences.BIN_WIDTH]
    try:
        if pose_file:
            channels["poses"] = _poses(pose_file, sequence / "times.txt", options)
            origins["poses"] = Origin(pose_file, "poses")
            message = (
                "poses has z up: its x, y and z are z, −x and −y of KITTI's first camera frame."
            )
            findings.append(assumed("poses", message, code="turned_world"))
    except HyperframeError as error:
        if not channels:
            raise
        findings.append(skipped("The ground truth", error))
    try:
        _calibrate(channels, sequence / "calib.txt")
    except HyperframeError as error:
        findings.append(skipped("calib.txt", reason_of(error)))
    context = replace(frame.context, findings=tuple(findings), origins=origins)
    return build(channels, {"format": "KITTI odometry"}, context)


READER = Reader(
    "a KITTI odometry sequence",
    lambda path: path.is_dir() and (_is_sequence(path) or bool(_sequences(path))),
    _read,
    lambda path, options: list(_sequences(path)),
)

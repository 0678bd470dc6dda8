"""KITTI raw drives: cameras, Velodyne, OXTS and the day's calibration."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from hfcore.errors import HyperframeError, SampleError
from hfcore.geometry.rigid import rigid_matrix
from hfcore.model import calibration
from hfcore.model.channel import Channel
from hfcore.model.combine import with_origins
from hfcore.model.finding import Finding, unreadable
from hfcore.model.frame import Hyperframe
from hfcore.model.samples import DeferredSamples
from hfcore.model.sources import ArrayFiles, file_bytes, image_files
from hfcore.readers.base import Options, Reader, absent_files, frame_of, skipped
from hfcore.readers.clock_choice import with_shared_resets
from hfcore.text.encoding import read_text
from hfcore.timing.units import NO_TIMESTAMP, Array, counted, date_ns

_SENSOR = re.compile(r"image_\d\d|velodyne_points|oxts")
_OXTS = (
    ("lat lon", "deg"), ("alt", "m"), ("roll pitch yaw", "rad"), ("vn ve vf vl vu", "m/s"),
    ("ax ay az af al au", "m/s²"), ("wx wy wz wf wl wu", "rad/s"), ("pos_accuracy", "m"),
    ("vel_accuracy", "m/s"), ("navstat numsats posmode velmode orimode", ""),
)  # fmt: skip
_COLUMNS = {name: unit for names, unit in _OXTS for name in names.split()}


def _sensors(drive: Path) -> list[Path]:
    found = (file.parent for file in drive.glob("*/timestamps.txt"))
    return sorted(
        (f for f in found if _SENSOR.fullmatch(f.name)), key=lambda f: (f.name == "oxts", f.name)
    )


def _drives(path: Path) -> list[Path]:
    """`path` itself if it is a drive, or else the drives in a date folder or download folder."""
    if not path.is_dir():
        return []
    if _sensors(path):
        return [path]
    return sorted(d for p in ("*_drive_*", "*/*_drive_*") for d in path.glob(p) if _sensors(d))


def _episodes(path: Path, options: Options) -> list[str]:
    drives = _drives(path)
    return [drive.name for drive in drives] if len(drives) > 1 else []


def _timestamps(file: Path) -> Array:
    def timestamp(line: str) -> int:
        try:
            # A truncated line would still parse, but as an earlier time.
            return date_ns(line) if "." in line else NO_TIMESTAMP
        except HyperframeError:
            return NO_TIMESTAMP

    timestamps = np.array(
        [timestamp(line) for line in read_text(file).rstrip().splitlines()], np.int64
    )
    if (timestamps == NO_TIMESTAMP).all():
        raise HyperframeError(f"{file} has no dates in it")
    return timestamps


def _scan(path: Path) -> Array:
    data = file_bytes(path)
    try:
        if path.suffix == ".txt":
            return np.array(data.split(), np.float32).reshape(-1, 4)
        return np.frombuffer(data, "<f4").reshape(-1, 4)
    except ValueError as error:
        raise SampleError(f"{path} is cut short.") from error


def _oxts(paths: Sequence[Path]) -> Array:
    table = np.full((len(paths), len(_COLUMNS)), np.nan)
    for row, path in zip(table, paths, strict=True):
        try:
            row[:] = np.array(file_bytes(path).split(), float).reshape(len(row))
        except (SampleError, ValueError):
            continue
    return table


def _channel(folder: Path) -> tuple[Channel, list[Finding]]:
    name = folder.name
    timestamps = _timestamps(folder / "timestamps.txt")
    usual = {"oxts": ".txt", "velodyne_points": ".bin"}.get(name, ".png")
    files = [file for file in (folder / "data").glob("*.*") if file.stem.isdigit()]
    suffix = usual if not files or any(f.suffix == usual for f in files) else files[0].suffix
    paths = [folder / "data" / f"{n:010}{suffix}" for n in range(len(timestamps))]
    if name == "oxts":
        groups = {"gps": ["lat", "lon", "alt"], "velocity": ["vf", "vl", "vu"]}
        table = DeferredSamples(len(paths), (len(_COLUMNS),), float, lambda: _oxts(paths))
        options: dict[str, Any] = {"columns": list(_COLUMNS), "units": list(_COLUMNS.values())}
        channel = Channel(table, timestamps, timestamp_unit="ns", groups=groups, **options)
        channel.metadata["velocity_frame"] = "body"
    else:
        scans = ArrayFiles(paths, _scan, (None, 4), np.float32)
        samples = scans if name == "velodyne_points" else image_files(paths)
        kind = "points" if name == "velodyne_points" else "image"
        channel = Channel(samples, timestamps, timestamp_unit="ns", kind=kind)
    findings = absent_files(name, channel, paths)
    if extra := len({file.stem for file in files} - {path.stem for path in paths}):
        message = f"{name} has {counted(extra, 'file')} without a line in timestamps.txt, left out."
        findings.append(unreadable(name, message))
    return channel, findings


def _calibrate(drive: Path, channels: dict[str, Channel]) -> None:
    """Set each sensor's extrinsics relative to the lidar, and each camera's intrinsics."""

    def read(name: str) -> dict[str, Array]:
        file = next((f for folder in (drive, drive.parent) if (f := folder / name).is_file()), None)
        if file is None:
            return {}
        pairs = [line.split(":", 1) for line in read_text(file).splitlines() if ":" in line]
        return {key: np.array(text.split(), float) for key, text in pairs if key != "calib_time"}

    cam_to_cam, velo_to_cam, imu_to_velo = (
        read(f"calib_{n}.txt") for n in ("cam_to_cam", "velo_to_cam", "imu_to_velo")
    )
    found = {}
    for name, channel in channels.items():
        if name == "velodyne_points" and velo_to_cam:
            found[name] = calibration.mounting(np.eye(4))
        elif name == "oxts" and imu_to_velo:
            found[name] = calibration.mounting(rigid_matrix(imu_to_velo["R"], imu_to_velo["T"]))
        elif name.startswith("image") and cam_to_cam:
            found[name], camera_from_cam0 = _camera(cam_to_cam, name[-2:], channel, drive)
            if velo_to_cam:
                cam0_from_lidar = rigid_matrix(velo_to_cam["R"], velo_to_cam["T"])
                lidar_from_sensor = np.linalg.inv(camera_from_cam0 @ cam0_from_lidar)
                found[name] = calibration.mounting(lidar_from_sensor) | found[name]
    for name, own in found.items():
        channels[name].metadata[calibration.KEY] = own


def _camera(
    values: dict[str, Array], n: str, channel: Channel, drive: Path
) -> tuple[dict[str, Any], Array]:
    """Camera `n`'s intrinsics, and its pose from camera 0, for raw or for rectified images."""
    shown = channel.shape[2:0:-1]
    raw = shown == tuple(values[f"S_{n}"].astype(int))
    if not raw and drive.name.endswith("_extract"):  # Resized images are told by the drive's name.
        raw = shown != tuple(values[f"S_rect_{n}"].astype(int))
    if raw:
        matrix = values[f"K_{n}"].reshape(3, 3)
        size = values[f"S_{n}"]
        distortion = values[f"D_{n}"]
        camera_from_cam0 = rigid_matrix(values[f"R_{n}"], values[f"T_{n}"])
    else:
        projection = values[f"P_rect_{n}"].reshape(3, 4)
        matrix = projection[:, :3]
        size = values[f"S_rect_{n}"]
        distortion = np.zeros(0)
        baseline = np.linalg.solve(matrix, projection[:, 3])
        camera_from_cam0 = rigid_matrix(values["R_rect_00"], baseline)
    intrinsics = matrix[[0, 1, 0, 1], [0, 1, 2, 2]].tolist()
    return calibration.lens(intrinsics, size.tolist(), distortion.tolist()), camera_from_cam0


def _unread(drive: Path) -> list[Finding]:
    untimed = {f for f in drive.iterdir() if _SENSOR.fullmatch(f.name)} - set(_sensors(drive))
    findings = [skipped(folder.name, "it has no timestamps.txt") for folder in sorted(untimed)]
    if (drive / "tracklet_labels.xml").is_file():
        message = "tracklet_labels.xml was skipped: 3D boxes are not supported."
        findings.append(unreadable(None, message, "note", code="skipped"))
    return findings


def _read(path: Path, options: Options) -> Hyperframe:
    drive = next(d for d in _drives(path) if options.episode in (None, d.name))
    channels, findings = {}, _unread(drive)
    for folder in _sensors(drive):
        try:
            channels[folder.name], found = _channel(folder)
            findings += found
        except HyperframeError as error:
            findings.append(skipped(folder.name, error))
    if not channels:
        raise HyperframeError(
            "no sensor has readable timestamps. Unpack the drive again.", path=drive
        )
    try:
        _calibrate(drive, channels)
    except (KeyError, ValueError, OSError):
        findings.append(
            unreadable(None, "The drive's calib_*.txt files cannot be read, so they are not used.")
        )
    frame = frame_of(
        with_shared_resets(channels), {"format": "KITTI raw", "drive": drive.name}, findings
    )
    return with_origins(frame, drive)


READER = Reader("a KITTI raw drive", lambda path: bool(_drives(path)), _read, _episodes)

"""KITTI raw drives: cameras, Velodyne, OXTS, tracklets and the day's calibration."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from hfcore.errors import HyperframeError, SampleError, reading
from hfcore.geometry.rigid import rigid_matrix
from hfcore.labelformats import kitti_calibration, kitti_tracklets
from hfcore.labelformats.base import stated_size
from hfcore.labelformats.kitti_calibration import (
    FROM_IMU,
    FROM_LIDAR,
    RECTIFICATION,
    KittiCalibration,
)
from hfcore.labelformats.rotations import is_rigid
from hfcore.labelformats.scan_labels import NO_SCAN
from hfcore.model import calibration
from hfcore.model.annotations.cuboid import CUBOID
from hfcore.model.channel import Channel
from hfcore.model.combine import with_origins
from hfcore.model.finding import Finding, unreadable
from hfcore.model.frame import Hyperframe
from hfcore.model.samples import DeferredSamples
from hfcore.model.sources import ArrayFiles, file_bytes, image_files
from hfcore.readers import oxts
from hfcore.readers.base import Options, Reader, absent_files, frame_of, skipped, subfolders
from hfcore.readers.bundled_labels import BAD_CALIBRATION, BAD_LABELS, BundledLabels
from hfcore.readers.clock_choice import with_shared_resets
from hfcore.text.encoding import read_text
from hfcore.timing.units import NO_TIMESTAMP, Array, counted, date_ns

_SENSOR = re.compile(r"image_\d\d|velodyne_points|oxts")
_LIDAR = "velodyne_points"
_COUNTS = {"R": 9, "T": 3, "K": 9, "P": 12, "S": 2}
"""How many numbers an entry of a calibration file has, by its first letter."""


def _sensors(drive: Path) -> list[Path]:
    found = (folder for folder in subfolders(drive) if os.path.exists(folder / "timestamps.txt"))
    return sorted(
        (f for f in found if _SENSOR.fullmatch(f.name)), key=lambda f: (f.name == "oxts", f.name)
    )


def _drives(path: Path) -> list[Path]:
    """`path` itself if it is a drive, or else the drives in a date folder or download folder."""
    if not path.is_dir():
        return []
    if _sensors(path):
        return [path]
    inner = subfolders(path)
    deeper = (drive for folder in inner for drive in folder.glob("*_drive_*"))
    return sorted(d for d in (*inner, *deeper) if "_drive_" in d.name and _sensors(d))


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
    table = np.full((len(paths), len(oxts.COLUMNS)), np.nan)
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
        table = DeferredSamples(len(paths), (len(oxts.COLUMNS),), float, lambda: _oxts(paths))
        channel = oxts.oxts_channel(table, timestamps=timestamps, timestamp_unit="ns")
    else:
        scans = ArrayFiles(paths, _scan, (None, 4), np.float32)
        samples = scans if name == _LIDAR else image_files(paths)
        kind = "points" if name == _LIDAR else "image"
        channel = Channel(samples, timestamps, timestamp_unit="ns", kind=kind)
    findings = absent_files(name, channel, paths)
    if extra := len({file.stem for file in files} - {path.stem for path in paths}):
        message = f"{name} has {counted(extra, 'file')} without a line in timestamps.txt, left out."
        findings.append(unreadable(name, message))
    return channel, findings


class _CalibrationFile:
    """The entries of one of the day's files. It is false if there is no such file."""

    def __init__(self, drive: Path, name: str) -> None:
        places = (folder / f"calib_{name}.txt" for folder in (drive, drive.parent))
        self._path = next(filter(Path.is_file, places), None)
        self._lines: dict[str, tuple[int, str]] = {}
        if self._path:
            with reading(self._path, "KITTI calibration"):
                entries = kitti_calibration.entries_of(read_text(self._path))
                self._lines = {key: (number, text) for number, key, text in entries}

    def __bool__(self) -> bool:
        return self._path is not None

    def __contains__(self, key: str) -> bool:
        return key in self._lines

    def __getitem__(self, key: str) -> Array:
        with reading(self._path or "", "KITTI calibration"):
            if key not in self._lines:
                raise HyperframeError(f"it has no line for {key}. Add it.")
            number, text = self._lines[key]
            values, count = kitti_calibration.numbers_of(number, key, text), _COUNTS.get(key[0])
            if count not in (None, len(values)):
                raise HyperframeError(
                    f"line {number} ({key}) has {len(values)} numbers, not {count}. Correct it."
                )
            if key[0] == "R" and not is_rigid(values.reshape(3, 3)):
                raise HyperframeError(
                    f"line {number} ({key}) does not hold a rotation. Correct it."
                )
            if key[0] in "KP" and min(np.diag(values.reshape(3, -1))) <= 0:
                raise HyperframeError(f"line {number} ({key}) is not a camera's. Correct it.")
            return values

    def transform(self) -> Array:
        return rigid_matrix(self["R"], self["T"])


def _for_labels(
    cam_to_cam: _CalibrationFile, velo_to_cam: _CalibrationFile, imu_to_velo: _CalibrationFile
) -> dict[str, Any]:
    """The calibration as the benchmarks give it. Their labels need it, even without a camera."""
    if "R_rect_00" not in cam_to_cam:
        return {}
    keys = {f"P{n}": f"P_rect_0{n}" for n in range(4)} | {RECTIFICATION: "R_rect_00"}
    found = {
        name: cam_to_cam[key].reshape(3, -1) for name, key in keys.items() if key in cam_to_cam
    }
    found[FROM_LIDAR] = velo_to_cam.transform()[:3]
    if imu_to_velo:
        found[FROM_IMU] = imu_to_velo.transform()[:3]
    size = stated_size(*cam_to_cam["S_rect_02"]) if "S_rect_02" in cam_to_cam else None
    return {kitti_calibration.KEY: KittiCalibration(found, size).to_json()}


def _calibrate(drive: Path, channels: Mapping[str, Channel]) -> None:
    """Set each sensor's extrinsics relative to the lidar, and each camera's intrinsics."""
    files = [_CalibrationFile(drive, name) for name in ("cam_to_cam", "velo_to_cam", "imu_to_velo")]
    cam_to_cam, velo_to_cam, imu_to_velo = files
    found = {}
    for name, channel in channels.items():
        if name == _LIDAR and velo_to_cam:
            found[name] = calibration.mounting(np.eye(4)) | _for_labels(*files)
        elif name == "oxts" and imu_to_velo:
            found[name] = calibration.mounting(imu_to_velo.transform())
        elif name.startswith("image") and cam_to_cam:
            found[name], camera_from_cam0 = _camera(cam_to_cam, name[-2:], channel, drive)
            if velo_to_cam:
                lidar_from_sensor = np.linalg.inv(camera_from_cam0 @ velo_to_cam.transform())
                found[name] = calibration.mounting(lidar_from_sensor) | found[name]
    for name, own in found.items():
        channels[name].metadata[calibration.KEY] = own


def _camera(
    values: _CalibrationFile, n: str, channel: Channel, drive: Path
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
    return [skipped(folder.name, "it has no timestamps.txt") for folder in sorted(untimed)]


def _add_tracklets(file: Path, labels: BundledLabels, encoding: str | None) -> None:
    found = kitti_tracklets.read(file, encoding)
    labels.skipped.update(found.skipped)
    labels.notes += found.notes
    if _LIDAR in labels.channels:
        labels.add(_LIDAR, CUBOID, found.cuboids, found.images or None, found.counts_samples)
    else:
        labels.skipped[NO_SCAN] += len(found.cuboids)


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
    labels = BundledLabels(with_shared_resets(channels))
    with labels.attempt(BAD_CALIBRATION):
        _calibrate(drive, labels.channels)
    if (tracklets := drive / kitti_tracklets.FILE_NAME).is_file():
        with labels.attempt(BAD_LABELS):
            _add_tracklets(tracklets, labels, options.encoding)
    frame = frame_of(labels.channels, {"format": "KITTI raw", "drive": drive.name}, findings)
    return with_origins(labels.added_to(frame), drive)


READER = Reader("a KITTI raw drive", lambda path: bool(_drives(path)), _read, _episodes)

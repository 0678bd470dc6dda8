"""KITTI's object and tracking benchmarks, with their labels and calibration."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from hfcore.errors import HyperframeError, reading
from hfcore.geometry.rigid import rigid_matrix
from hfcore.labelformats import kitti, kitti_calibration
from hfcore.labelformats.base import is_comment
from hfcore.labelformats.kitti_calibration import FROM_IMU, KittiCalibration, read_calibration
from hfcore.labelformats.kitti_lines import in_lidar_frame, read_file
from hfcore.labelformats.scan_labels import NO_SCAN, FrameName, ScanLabels, stems_of
from hfcore.model import calibration
from hfcore.model.annotations.box import BOX
from hfcore.model.annotations.cuboid import CUBOID
from hfcore.model.channel import Channel
from hfcore.model.finding import NO_TIME, Finding, assumed
from hfcore.model.frame import Hyperframe, build
from hfcore.model.frame_data import Origin
from hfcore.readers import folder_contents, oxts, sequences
from hfcore.readers.base import Options, Reader, members, skipped, subfolders
from hfcore.readers.bundled_labels import BAD_CALIBRATION, BAD_LABELS, BundledLabels
from hfcore.readers.infer_time import rate_for
from hfcore.readers.labelled.frame_folders import (
    camera_calibration,
    image_size,
    read_frame_folders,
    set_calibrations,
)
from hfcore.text.encoding import read_text
from hfcore.text.sorting import natural

_SPLITS = ("training", "testing")
_CAMERA = re.compile(r"image_0?([0-3])")
_LIDARS = ("velodyne", "velodyne_reduced")
_TRACKING_RATE_HZ = 10.0

CalibrationFile = Callable[[str], Path]
"""From the name of a frame's files to its calibration file."""


def _sensor_folders(split: Path) -> list[Path]:
    found = [p for p in subfolders(split) if p.name in _LIDARS or _CAMERA.fullmatch(p.name)]
    return sorted(found, key=lambda p: p.name not in _LIDARS)


def _label_folder(split: Path) -> Path | None:
    return next((split / n for n in kitti.LABEL_FOLDERS if (split / n).is_dir()), None)


def _has_numbered_text(folder: Path) -> bool:
    """Other recordings have a `calib` or an `oxts` too, but not with numbered text files."""
    return any(re.search(r"[0-9]{4}.*\.txt$", file.name) for file in members(folder))


def _has_calibration(split: Path) -> bool:
    return _has_numbered_text(split / "calib")


def _is_object(split: Path) -> bool:
    annotated = _label_folder(split) or _has_calibration(split)
    return bool(annotated) and any(map(sequences.files_in, _sensor_folders(split)))


def _sequences(split: Path) -> list[str]:
    sensors = _sensor_folders(split)
    several = len(sensors) > 1 or _has_numbered_text(split / "oxts")
    if not (several or _label_folder(split) or _has_calibration(split)):
        return []
    numbered = (p for sensor in sensors for p in members(sensor) if p.name.isdecimal())
    return sorted({folder.name for folder in numbered if sequences.files_in(folder)}, key=natural)


def _splits(path: Path, is_split: Callable[[Path], object]) -> list[Path]:
    """`path` itself, or those of its `training` and `testing` that hold the benchmark."""
    return [path] if is_split(path) else [path / n for n in _SPLITS if is_split(path / n)]


def _sensor_calibration(own: KittiCalibration, camera: int | None, size: Any) -> dict[str, Any]:
    """That of a camera with images of this size, or else of the lidar."""
    if camera is None:
        return calibration.mounting(np.eye(4)) | {kitti_calibration.KEY: own.to_json()}
    return camera_calibration(*own.camera(camera), size)


class _Calibrations:
    """Reads each calibration file once. One that is bad or absent gives `None` and a finding."""

    def __init__(self, split: Path, labels: BundledLabels, file_of: CalibrationFile) -> None:
        self._labels = labels
        self._file_of = file_of
        self._expected = _has_calibration(split)
        self._known: dict[Path, KittiCalibration | None] = {}
        self._sensor = cache(_sensor_calibration)

    def of(self, frame: FrameName) -> KittiCalibration | None:
        file = self._file_of(str(frame))
        if file not in self._known:
            self._known[file] = None
            if self._expected:
                with self._labels.attempt(BAD_CALIBRATION):
                    if not file.is_file():
                        raise HyperframeError("it is absent. Unpack it again.", path=file)
                    self._known[file] = read_calibration(file)
        return self._known[file]

    def apply(self, name: str, channel: Channel) -> None:
        camera = _CAMERA.fullmatch(name)
        if not camera and name not in _LIDARS:
            return
        found: list[dict[str, Any]] = []
        for row, stem in enumerate(stems_of(channel)):
            found.append({})
            if own := self.of(stem):
                with self._labels.attempt(BAD_CALIBRATION), reading(self._file_of(stem), "text"):
                    size = image_size(channel, row) if camera else None
                    found[row] = self._sensor(own, int(camera[1]) if camera else None, size)
        set_calibrations(channel, found)


def _show(
    found: ScanLabels,
    complete: list[FrameName] | None,
    labels: BundledLabels,
    calibrations: _Calibrations,
) -> None:
    """Put the cuboids on the lidar, and the 2D boxes on the left colour camera."""
    lidar = next((name for name in _LIDARS if name in labels.channels), None)
    camera = next((name for name in kitti.CAMERAS if name in labels.channels), None)
    labels.skipped.update(found.skipped)
    if lidar is None:
        labels.skipped[NO_SCAN] += len(found.cuboids)
    elif found.cuboids or not found.boxes:
        frames = dict.fromkeys(cuboid.frame for cuboid in found.cuboids)
        usable = {frame: own for frame in frames if (own := calibrations.of(frame))}
        cuboids = [cuboid for cuboid in found.cuboids if cuboid.frame in usable]
        labels.skipped["cuboids on frames without calibration"] += len(found.cuboids) - len(cuboids)
        if len(usable) < len(frames):
            complete = [frame for frame in complete or () if frame in usable or frame not in frames]
        labels.add(lidar, CUBOID, in_lidar_frame(cuboids, usable.__getitem__), complete)
    if camera:
        labels.add(camera, BOX, found.boxes, complete)
    else:
        labels.skipped["2D boxes, as there is no image_2"] += len(found.boxes)


def _finished(
    frame: Hyperframe, format: str, splits: list[Path], more: list[Finding]
) -> Hyperframe:
    """Without the findings about what is normal in KITTI."""
    columns = {name: len(channel.columns) for name, channel in frame.channels.items()}
    findings = [
        found
        for found in frame.context.findings
        if not (found.code == sequences.BIN_WIDTH and columns.get(found.channel or "") == 4)
    ]
    for other in splits[1:]:
        message = f"This is {splits[0].name}. To see {other.name}, open that folder."
        findings.append(assumed(None, message, code="other_split"))
    context = replace(frame.context, findings=(*more, *findings))
    return build(frame.channels, frame.metadata | {"format": format}, context)


def _read_object(path: Path, options: Options) -> Hyperframe:
    splits = _splits(path, _is_object)
    split = splits[0]
    names = {folder: folder.name for folder in _sensor_folders(split) if sequences.files_in(folder)}
    others = [
        sensor for sensor in folder_contents.sensor_paths(split) if sensor not in (split, *names)
    ]
    names |= {folder: sequences.name_of(folder) for folder in others if folder.is_dir()}
    frame = read_frame_folders(split, names, options, [p for p in others if p not in names])
    labels = BundledLabels(frame.channels)
    calibrations = _Calibrations(split, labels, lambda stem: split / "calib" / f"{stem}.txt")
    for name, channel in frame.channels.items():
        calibrations.apply(name, channel)
    if folder := _label_folder(split):
        parts = []
        files = kitti.label_files(folder)
        for done, file in enumerate(files):
            options.progress(done, len(files))
            with labels.attempt(BAD_LABELS):
                parts.append(read_file(file, options.encoding, tracking=False))
        found = kitti.joined(parts, kitti.export_notes(folder)["classes"])
        _show(found, found.images, labels, calibrations)
    # The frames are unrelated, and come from cameras of several sizes.
    findings = [
        replace(found, severity="note") if found.code == NO_TIME or found.kind == "shape" else found
        for found in frame.context.findings
    ]
    frame.context = replace(frame.context, findings=tuple(findings))
    return _finished(labels.added_to(frame), "KITTI object", splits, [])


def _oxts(file: Path, rate: float) -> Channel:
    """A line for each frame."""
    with reading(file, "text"):
        lines = [line.strip() for line in read_text(file).splitlines()]
    rows = []
    for number, line in enumerate(lines, 1):
        if line and not is_comment(line):
            rows.append(kitti_calibration.numbers_of(number, "oxts", line))
            if len(rows[-1]) != len(oxts.COLUMNS):
                raise HyperframeError(
                    f"line {number} has {len(rows[-1])} numbers, not {len(oxts.COLUMNS)}"
                )
    if not rows:
        raise HyperframeError("it is empty")
    return oxts.oxts_channel(np.array(rows), sample_rate=rate)


def _with_oxts(frame: Hyperframe, file: Path, rate: float) -> Hyperframe:
    channels, context = dict(frame.channels), frame.context
    try:
        channels["oxts"] = _oxts(file, rate)
        context = replace(context, origins={**context.origins, "oxts": Origin(file, "oxts")})
    except HyperframeError as error:
        context = replace(
            context, findings=(*context.findings, skipped(f"oxts/{file.name}", error))
        )
    return build(channels, frame.metadata, context)


def _tracking_episodes(path: Path, options: Options) -> list[str]:
    return _sequences(_splits(path, _sequences)[0])


def _read_tracking(path: Path, options: Options) -> Hyperframe:
    splits = _splits(path, _sequences)
    split = splits[0]
    sequence = options.episode or _sequences(split)[0]
    rate, findings = rate_for(None, "KITTI tracking", _TRACKING_RATE_HZ, options)
    names = {sensor / sequence: sensor.name for sensor in _sensor_folders(split)}
    names = {folder: name for folder, name in names.items() if sequences.files_in(folder)}
    frame = read_frame_folders(split, names, replace(options, rate=rate), by_number=True)
    file_name = f"{sequence}.txt"
    if (split / "oxts" / file_name).is_file():
        frame = _with_oxts(frame, split / "oxts" / file_name, rate)
    labels = BundledLabels(frame.channels)
    calibration_file = split / "calib" / file_name
    calibrations = _Calibrations(split, labels, lambda stem: calibration_file)
    for name, channel in frame.channels.items():
        calibrations.apply(name, channel)
    own = calibrations.of(0)
    if own and FROM_IMU in own.matrices and "oxts" in frame.channels:
        mount = rigid_matrix(own.matrices[FROM_IMU][:, :3], own.matrices[FROM_IMU][:, 3])
        frame.channels["oxts"].metadata[calibration.KEY] = calibration.mounting(mount)
    if (folder := _label_folder(split)) and (folder / file_name).is_file():
        with labels.attempt(BAD_LABELS):
            found = read_file(folder / file_name, options.encoding, tracking=True)
            if not found.cuboids and not found.boxes:
                labels.notes.append(f"{folder.name}/{file_name} is empty.")
            else:
                _show(found, None, labels, calibrations)
    return _finished(labels.added_to(frame), "KITTI tracking", splits, findings)


OBJECT = Reader(
    "a KITTI object dataset", lambda path: bool(_splits(path, _is_object)), _read_object
)
TRACKING = Reader(
    "a KITTI tracking dataset",
    lambda path: bool(_splits(path, _sequences)),
    _read_tracking,
    _tracking_episodes,
)

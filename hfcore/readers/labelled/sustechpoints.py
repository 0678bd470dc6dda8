"""The scenes of the SUSTechPOINTS labelling tool."""

from __future__ import annotations

import math
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from hfcore.errors import HyperframeError, reading
from hfcore.labelformats.attributes import SCORE, TRACK_ID
from hfcore.labelformats.base import head, parse_json
from hfcore.labelformats.rotations import from_xyz_euler, is_rigid
from hfcore.labelformats.scan_labels import Annotation, FrameName, stems_of
from hfcore.model import calibration
from hfcore.model.annotations.cuboid import CUBOID
from hfcore.model.channel import Channel
from hfcore.model.finding import unreadable
from hfcore.model.frame import Hyperframe, build
from hfcore.readers import folder_contents, sequences
from hfcore.readers.base import Options, Reader, members, subfolders
from hfcore.readers.bundled_labels import BAD_CALIBRATION, BAD_LABELS, BundledLabels
from hfcore.readers.labelled.frame_folders import (
    camera_calibration,
    image_size,
    read_frame_folders,
    set_calibrations,
)
from hfcore.timing.units import Array

_LIDAR = "lidar"
_CAMERAS = ("camera", "aux_camera")
_OTHER_CLOUDS = ("radar", "aux_lidar")
_UNREAD = ("ego_pose", "label_fusion", "calib/radar", "calib/aux_lidar")
_SEARCHED = 32
"""This many of a folder's entries are looked at to tell what it is."""


def _label_files(scene: Path) -> list[Path]:
    return [file for file in members(scene / "label") if file.suffix.lower() == ".json"]


def _sensor_folders(scene: Path, kind: str) -> list[Path]:
    return [folder for folder in members(scene / kind) if sequences.files_in(folder)]


def _is_scene(path: Path) -> bool:
    if not os.path.isdir(path / _LIDAR) or not sequences.files_in(path / _LIDAR):
        return False
    heads = ("".join(head(file).split()) for file in _label_files(path)[:_SEARCHED])
    labelled = any('"psr"' in text or text in ("[]", '{"objs":[]}') for text in heads)
    cameras = members(path / "camera")[:_SEARCHED]
    return labelled or any(f.name != "data" and sequences.files_in(f) for f in cameras)


def _scenes(path: Path) -> list[Path]:
    """The scenes in a root folder. A lone one that unzipping left is for the folder reader."""
    inside = subfolders(path)
    if not any(map(_is_scene, inside[:_SEARCHED])) or folder_contents.only_subfolder(path):
        return []
    scenes = list(filter(_is_scene, inside))
    has_sensors = any(sensor.is_dir() for sensor in folder_contents.sensor_paths(path))
    return [] if has_sensors else scenes


def _episodes(path: Path, options: Options) -> list[str]:
    return [] if _is_scene(path) else [scene.name for scene in _scenes(path)]


def _matrix(document: Any, key: str, side: int) -> Array:
    try:
        matrix = np.array(document[key], float).reshape(side, side)
    except (LookupError, TypeError, ValueError):
        matrix = np.array(np.nan)
    if not np.isfinite(matrix).all():
        raise HyperframeError(f'it has no "{key}" of {side * side} numbers. Correct it.')
    return matrix


def _camera(file: Path, encoding: str | None) -> tuple[list[float], Array]:
    """The intrinsics, and the matrix `camera_from_lidar`."""
    document = parse_json(file, encoding)
    with reading(file, "calibration"):
        lens = _matrix(document, "intrinsic", 3)
        keys = ("extrinsic", "lidar_to_camera", "camera_to_lidar")
        key = next((key for key in keys if key in document), keys[0])
        matrix = _matrix(document, key, 4)
        if not is_rigid(matrix):
            raise HyperframeError(f'its "{key}" is not a rigid transform, row by row. Correct it.')
        if min(lens[0, 0], lens[1, 1]) <= 0 or lens[2].tolist() != [0, 0, 1]:
            raise HyperframeError('its "intrinsic" is not a camera matrix. Correct it.')
    intrinsics = lens[[0, 1, 0, 1], [0, 1, 2, 2]].tolist()
    return intrinsics, np.linalg.inv(matrix) if key == "camera_to_lidar" else matrix


def _calibrate(camera: Channel, place: Path, labels: BundledLabels, encoding: str | None) -> None:
    """`place.json` holds for every frame that has no file of its own in the folder `place`."""
    usual = place.with_name(f"{place.name}.json")
    own = {file.stem: file for file in members(place) if file.suffix == ".json"}
    files = [own.get(stem, usual) for stem in stems_of(camera)]
    read = {}
    for file in filter(Path.is_file, dict.fromkeys(files)):
        with labels.attempt(BAD_CALIBRATION):
            read[file] = _camera(file, encoding)
    found = [
        camera_calibration(*read[file], image_size(camera, row)) if file in read else {}
        for row, file in enumerate(files)
    ]
    set_calibrations(camera, found)


def _cuboid(item: Any, frame: str) -> Annotation:
    """Its angles are still the tool's own."""
    try:
        parts = (item["psr"][part] for part in ("position", "scale", "rotation"))
        values = [float(part[axis]) for part in parts for axis in "xyz"]
    except (LookupError, TypeError, ValueError):
        values = [math.nan]
    if not all(map(math.isfinite, values)):
        raise ValueError('has no "psr" with x, y and z for position, scale and rotation')
    if min(values[3:6]) <= 0:
        raise ValueError("has a scale that is not above zero")
    if item.get("obj_type") in (None, ""):
        raise ValueError('has no "obj_type"')
    track = None if item.get("obj_id") in (None, "") else str(item["obj_id"]).removesuffix(".0")
    given = {TRACK_ID: track, "obj_attr": item.get("obj_attr"), SCORE: item.get(SCORE)}
    attributes = {name: value for name, value in given.items() if value not in (None, "")}
    occluded = "occluded" in str(item.get("obj_attr", ""))
    return Annotation(frame, values, str(item["obj_type"]).strip(), track, occluded, attributes)


def _cuboids(file: Path, encoding: str | None) -> list[Annotation]:
    document = parse_json(file, encoding)
    items = document.get("objs") if isinstance(document, dict) else document
    if not isinstance(items, list):
        raise HyperframeError("it is not a list of objects. Save it again.", path=file)
    cuboids = []
    for number, item in enumerate(items, 1):
        try:
            cuboids.append(_cuboid(item, file.stem))
        except ValueError as cause:
            raise HyperframeError(f"object {number} {cause}. Correct it.", path=file) from None
    return cuboids


def _add_labels(scene: Path, labels: BundledLabels, encoding: str | None) -> None:
    cuboids: list[Annotation] = []
    complete: list[FrameName] = []
    for file in _label_files(scene):
        with labels.attempt(BAD_LABELS):
            cuboids += _cuboids(file, encoding)
            complete.append(file.stem)
    if cuboids:
        rows = np.array([cuboid.geometry for cuboid in cuboids])
        rows[:, 6:] = from_xyz_euler(rows[:, 6:])
        cuboids = [c._replace(geometry=row) for c, row in zip(cuboids, rows.tolist(), strict=True)]
    labels.add(_LIDAR, CUBOID, cuboids, complete)


def _read(path: Path, options: Options) -> Hyperframe:
    scene = path if _is_scene(path) else path / (options.episode or _scenes(path)[0].name)
    others = [sensor for sensor in folder_contents.sensor_paths(scene) if sensor != scene]
    names = {scene / _LIDAR: _LIDAR} | {p: sequences.name_of(p) for p in others if p.is_dir()}
    for kind in (*_CAMERAS, *_OTHER_CLOUDS):
        for folder in _sensor_folders(scene, kind):
            plain = kind == "camera" and folder.name not in names.values()
            names.setdefault(folder, folder.name if plain else f"{kind}/{folder.name}")
    frame = read_frame_folders(scene, names, options, [p for p in others if p not in names])
    labels = BundledLabels(frame.channels)
    for folder, name in names.items():
        if folder.parent.name in _CAMERAS and name in frame.channels:
            place = scene / "calib" / folder.parent.name / folder.name
            _calibrate(frame.channels[name], place, labels, options.encoding)
    if _LIDAR in frame.channels:
        frame.channels[_LIDAR].metadata[calibration.KEY] = calibration.mounting(np.eye(4))
        _add_labels(scene, labels, options.encoding)
    frame = labels.added_to(frame)
    findings = list(frame.context.findings)
    if unread := [name for name in _UNREAD if members(scene / name)]:
        message = f"These folders of the scene are not read: {', '.join(unread)}."
        findings.append(unreadable(None, message, "note", code="skipped"))
    context = replace(frame.context, findings=tuple(findings))
    return build(frame.channels, frame.metadata | {"format": "SUSTechPOINTS"}, context)


READER = Reader(
    "a SUSTechPOINTS scene", lambda path: _is_scene(path) or bool(_scenes(path)), _read, _episodes
)

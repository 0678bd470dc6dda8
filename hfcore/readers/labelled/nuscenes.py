"""nuScenes, and datasets in its layout. Each scene is an episode."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from hfcore.errors import HyperframeError
from hfcore.geometry.rigid import rigid_matrix
from hfcore.labelformats.base import stated_size
from hfcore.labelformats.scan_labels import main_lidar
from hfcore.model import calibration, imaging
from hfcore.model.channel import Channel, assemble
from hfcore.model.finding import Finding, assumed, unreadable
from hfcore.model.frame import Hyperframe
from hfcore.model.layout import describe
from hfcore.model.sources import ArrayFiles, contained, image_files
from hfcore.model.timebase import Timebase
from hfcore.readers import sequences
from hfcore.readers.base import Options, Reader, absent_files, frame_of, skipped, subfolders
from hfcore.readers.bundled_labels import BAD_CALIBRATION, BundledLabels
from hfcore.readers.labelled.frame_folders import image_size, set_calibrations
from hfcore.readers.labelled.nuscenes_labels import add_labels
from hfcore.readers.labelled.nuscenes_tables import NEEDED, SampleData, Tables, tables_in
from hfcore.timing.units import Array, counted

_POSES = "ego_pose"
_RIG = "ego"
_LABELLED_LIDARS = ("LIDAR_TOP", "LIDAR_CONCAT")
_POINT_COLUMNS = ("x", "y", "z", "intensity", "ring")
_POSE_COLUMNS = ("x", "y", "z", "qx", "qy", "qz", "qw")

Files = list[tuple[SampleData, Path | None]]
"""A sensor's records, each with its file; `None` if that lies outside the dataset."""


def _holds_tables(folder: Path) -> bool:
    return all((folder / f"{table}.json").is_file() for table in NEEDED)


def _table_folders(path: Path) -> list[Path]:
    """`path` itself, or the versions in it with the best first."""
    if _holds_tables(path):
        return [path]
    found = [p for p in subfolders(path) if p.name == "annotation" or p.name.startswith("v")]
    return sorted(filter(_holds_tables, found), key=lambda p: ("trainval" not in p.name, p.name))


def _episodes(path: Path, options: Options) -> list[str]:
    tables = tables_in(_table_folders(path)[0], options.encoding)
    if not tables.scenes:
        raise HyperframeError(
            'none of its records has a "filename", a number as its "timestamp", and a sample of a '
            "scene. Unpack the tables again.",
            path=tables.file("sample_data"),
        )
    return list(tables.scenes)


def _sensor_name(tables: Tables, data: SampleData) -> str:
    """Without the tables of sensors, the file's folder gives the name."""
    mounted = tables.find("calibrated_sensor", data.calibrated_sensor_token) or {}
    sensor = tables.find("sensor", mounted.get("sensor_token")) or {}
    folder = PurePosixPath(data.filename.replace("\\", "/")).parent.name
    return str(sensor.get("channel") or folder or "sensor")


def _present(
    name: str, records: list[SampleData], root: Path, options: Options
) -> tuple[Files, list[Finding]]:
    """A sensor's records in time order, with their files. Many people download keyframes only."""
    records = sorted(records, key=lambda data: (data.timestamp, not data.is_key_frame))
    files: Files = []
    seen = set()
    absent = 0
    for data in records:
        path = contained(root, data.filename, options.follow_links)
        if path and not data.is_key_frame and not os.path.isfile(path):
            absent += 1
        elif (data.filename, data.timestamp) not in seen:  # An image may serve two samples.
            files.append((data, path))
            seen.add((data.filename, data.timestamp))
    if not absent:
        return files, []
    message = f"{name} is shown without {counted(absent, 'absent file')} between its keyframes."
    return files, [unreadable(name, message, "note", code="absent_files", count=absent)]


def _channel(name: str, files: Files) -> tuple[Channel, list[Finding]]:
    paths: list[Any] = [path for _, path in files]
    suffix = PurePosixPath(files[0][0].filename).suffix.lower()
    findings: list[Finding] = []
    if suffix in imaging.SUFFIXES:
        samples = image_files(paths)
        layout = describe(samples, "image")
    elif suffix == ".bin":
        width = len(_POINT_COLUMNS)
        samples = ArrayFiles(paths, partial(sequences.bin_cloud, width=width), (None, width), "f4")
        layout = describe(samples, "points", columns=_POINT_COLUMNS)
    elif suffix == ".pcd" and all(paths):
        samples, layout, findings = sequences.pcd_clouds(name, paths)
        # nuScenes' radars have two more fields than a point cloud keeps.
        findings = [unreadable(name, f.message, "note", code=f.code) for f in findings]
    else:
        raise HyperframeError(f"its {suffix} files cannot be read here")
    timebase = Timebase.ordered(np.array([data.time_ns for data, _ in files], np.int64))
    channel = assemble(samples, timebase, layout)
    if not all(path and os.path.isfile(path) for path in paths):
        findings += absent_files(name, channel, paths)
    return channel, findings


def _ego_from_sensor(tables: Tables, data: SampleData) -> Array:
    token = data.calibrated_sensor_token
    record = tables.get("calibrated_sensor", token)
    pose = tables.pose(
        "calibrated_sensor", token, record.get("translation"), record.get("rotation")
    )
    return rigid_matrix(pose[3:], pose[:3])


def _ego_pose(tables: Tables, data: SampleData) -> Array:
    return tables.pose(_POSES, *tables.get(_POSES, data.ego_pose_token))


def _world_from_sensor(tables: Tables, data: SampleData) -> Array:
    pose = _ego_pose(tables, data)
    matrix: Array = rigid_matrix(pose[3:], pose[:3]) @ _ego_from_sensor(tables, data)
    return matrix


def _calibration(tables: Tables, data: SampleData, size: tuple[int, int] | None) -> dict[str, Any]:
    found = calibration.mounting(_ego_from_sensor(tables, data), _RIG)
    if size is None:
        return found
    table, token = "calibrated_sensor", data.calibrated_sensor_token
    record = tables.get(table, token)
    lens = tables.numbers(table, token, "camera_intrinsic", record.get("camera_intrinsic"), 9)
    if min(lens[0], lens[4]) <= 0 or lens[6:].tolist() != [0, 0, 1]:
        raise tables.fault(table, token, 'has a "camera_intrinsic" that is not a camera matrix')
    bent = record.get("camera_distortion")
    count = len(bent) if isinstance(bent, list) else 0
    distortion = tables.numbers(table, token, "camera_distortion", bent or [], count).tolist()
    model = str(record.get("distortion_model", ""))
    return found | calibration.lens(lens[[0, 4, 2, 5]].tolist(), size, distortion, model)


def _calibrate(
    channel: Channel, records: Sequence[SampleData], tables: Tables, labels: BundledLabels
) -> None:
    known: dict[object, dict[str, Any]] = {}
    found = []
    for row, data in enumerate(records):
        size = None
        if channel.kind == "image":
            size = stated_size(data.width, data.height) or image_size(channel, row)
        key = str(data.calibrated_sensor_token), size
        if key not in known:
            known[key] = {}
            with labels.attempt(BAD_CALIBRATION):
                known[key] = _calibration(tables, data, size)
        found.append(known[key])
    set_calibrations(channel, found)


def _poses(tables: Tables, records: Sequence[SampleData], labels: BundledLabels) -> Channel | None:
    """The vehicle's pose in the global frame, at the time of every image and scan."""
    poses = {}
    for data in sorted(records, key=lambda data: data.timestamp):
        with labels.attempt(BAD_CALIBRATION):
            poses[data.time_ns] = _ego_pose(tables, data)
    if not poses:
        return None
    return Channel(
        np.array(list(poses.values())),
        np.array(list(poses), np.int64),
        timestamp_unit="ns",
        columns=_POSE_COLUMNS,
        units=["m"] * 3 + [""] * 4,
        groups={"position": _POSE_COLUMNS[:3], "orientation": _POSE_COLUMNS[3:]},
        metadata={calibration.KEY: calibration.mounting(np.eye(4), _RIG)},
    )


def _table_findings(tables: Tables, others: list[Path]) -> list[Finding]:
    findings = [
        unreadable(
            None,
            f"{file} has {counted(count, 'record')} without a file, a time or a link between a "
            "scene and its data, left out.",
            code="skipped",
            count=count,
        )
        for file, count in tables.left_out.items()
    ]
    for other in others:
        message = f"This is {tables.folder.name}. To see {other.name}, open that folder."
        findings.append(assumed(None, message, code="other_split"))
    return findings


def _read(path: Path, options: Options) -> Hyperframe:
    folder, *others = _table_folders(path)
    tables = tables_in(folder, options.encoding)
    name = options.episode or _episodes(path, options)[0]
    scene, findings = tables.scenes[name], _table_findings(tables, others)
    by_sensor = defaultdict(list)
    for data in tables.data_of(scene):
        by_sensor[_sensor_name(tables, data)].append(data)
    channels: dict[str, Channel] = {}
    labels = BundledLabels(channels)
    records = {}
    for sensor in sorted(by_sensor, key=lambda sensor: (sensor != "CAM_FRONT", sensor)):
        files, found = _present(sensor, by_sensor[sensor], folder.parent, options)
        findings += found
        try:
            if files:
                channels[sensor], found = _channel(sensor, files)
                findings += found
                records[sensor] = [data for data, _ in files]
                _calibrate(channels[sensor], records[sensor], tables, labels)
        except HyperframeError as error:
            findings.append(skipped(sensor, error))
    if not channels:
        raise HyperframeError(f"{name} has no images or scans that can be read. Unpack them again.")
    log = tables.find("log", scene.get("log_token")) or {}
    # Our export of a recording without poses has to write some, and says so here.
    if log.get("has_poses", True) and (poses := _poses(tables, tables.data_of(scene), labels)):
        channels[_POSES] = poses
    lidar = next((n for n in _LABELLED_LIDARS if n in channels), None) or main_lidar(channels)
    scans = records[lidar] if lidar else []
    add_labels(labels, tables, scene, lidar, scans, partial(_world_from_sensor, tables))
    facts = {"description": scene.get("description"), "location": log.get("location")}
    metadata = {"format": "nuScenes", "version": folder.name, "scene": name}
    metadata |= {key: str(value) for key, value in facts.items() if value}
    return labels.added_to(frame_of(channels, metadata, findings))


READER = Reader("a nuScenes dataset", lambda path: bool(_table_folders(path)), _read, _episodes)

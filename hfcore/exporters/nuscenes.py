"""Scans, images, poses and cuboids as a nuScenes dataset, with a sample for each frame."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

import numpy as np

from hfcore.errors import HyperframeError
from hfcore.exporters.base import AlignedFormat, Job
from hfcore.exporters.image_files import image_file
from hfcore.exporters.losses import conversion_notes
from hfcore.exporters.nuscenes_tables import Record, Tables, link
from hfcore.exporters.plan import Needs
from hfcore.exporters.rows import Columns, frame_rows, write_rows
from hfcore.exporters.scans import Losses, Rig, RowLabels, note_unwritten, scan_values
from hfcore.geometry.rigid import rigid_matrix
from hfcore.labelformats.rotations import pose_record
from hfcore.labelformats.scan_labels import Annotation
from hfcore.model.annotations.cuboid import CUBOID
from hfcore.model.calibration import lens_of, rig_from
from hfcore.model.sources import file_bytes
from hfcore.storage.files import safe_names
from hfcore.timing.units import SECOND, Array

_MAIN_LIDAR = "LIDAR_TOP"
"""The devkit's evaluation and rendering look for this name."""
_PREFIXES = {"camera": "CAM_", "lidar": "LIDAR_", "radar": "RADAR_"}
_MICROSECOND = 1000
_DECIMALS = 9
"""Calibration is rounded, so that frames whose mounting is the same share a record."""


def _as_written(matrix: Array) -> Array:
    """The nearest rigid transform, which is what a reader of the quaternion gets."""
    record = pose_record(matrix)
    return rigid_matrix(np.roll(record["rotation"], -1), record["translation"])


class _Scene:
    """Writes the rows of one piece that are on one side of the split."""

    def __init__(self, job: Job, tables: Tables, losses: Losses, rig: Rig, name: str) -> None:
        self.job, self.tables, self.losses, self.rig, self.name = job, tables, losses, rig, name
        self.moving = rig.coordinates.moves(rig.lidar)
        sensors = dict.fromkeys([rig.lidar, *rig.calibrated("image"), *rig.calibrated("points")])
        self.modalities = {name: self._modality(name) for name in sensors}
        self.channels = self._channel_names()
        self._data: dict[str, list[Record]] = defaultdict(list)
        self._tracks: dict[object, tuple[Annotation, list[Record]]] = {}
        self._last_pose: Array | None = None

    def _modality(self, name: str) -> str:
        channel = self.rig.piece.frame.channels[name]
        if channel.kind == "image":
            return "camera"
        # Only nuScenes' own radar files have the fields that the devkit reads.
        is_radar = name.startswith("RADAR_") and "dyn_prop" in channel.columns
        file = self.rig.piece.source.channels[name].samples.file(0)
        return "radar" if is_radar and file and name != self.rig.lidar else "lidar"

    def _channel_names(self) -> dict[str, str]:
        names: dict[str, str] = {}
        for name, modality in self.modalities.items():
            word, prefix = re.sub(r"[\W_]+", "_", name).strip("_").upper()[:80], _PREFIXES[modality]
            word = _MAIN_LIDAR if name == self.rig.lidar else prefix + word.removeprefix(prefix)
            while word in names.values():
                word += "_"
            names[name] = word
        return names

    def _world_from_lidar(self, time_ns: int) -> Array | None:
        try:
            return self.rig.coordinates.in_world(self.rig.lidar, time_ns)
        except HyperframeError:
            return None

    def _pose(self, time_ns: int) -> Array:
        """Where the poses do not reach, the last known one holds, or at the start the first."""
        pose = self._world_from_lidar(time_ns) if self.moving else None
        if self.moving and pose is None:
            self.losses["A neighbour's ego pose was written for {} without one.", "sample"] += 1
            if self._last_pose is None:
                times = (self.rig.time_ns(self.rig.lidar, row) for row in self.rig.rows)
                later = (self._world_from_lidar(time) for time in times)
                self._last_pose = next((found for found in later if found is not None), None)
                self.moving = self._last_pose is not None
        self._last_pose = self._last_pose if pose is None else pose
        return (
            self._ego_from_lidar(self.rig.rows[0]) if self._last_pose is None else self._last_pose
        )

    def _ego_from_lidar(self, row: int) -> Array:
        mount = rig_from(self.rig.piece.frame.channels[self.rig.lidar], row)
        return np.eye(4) if mount is None else mount[1]

    def _calibrated_sensor(self, name: str, row: int, ego_from_sensor: Array) -> Record:
        channel, modality = self.channels[name], self.modalities[name]
        sensor = self.tables.add("sensor", channel, channel=channel, modality=modality)
        pose = pose_record(ego_from_sensor)
        fields: Record = {key: (np.round(pose[key], _DECIMALS) + 0.0).tolist() for key in pose}
        fields |= {"sensor_token": sensor["token"], "camera_intrinsic": []}
        if modality == "camera" and (lens := lens_of(self.rig.piece.frame.channels[name], row)):
            fields["camera_intrinsic"] = self.rig.intrinsic_matrix(name, row).tolist()
            if lens.distorts:
                model = "equidistant" if lens.fisheye else "radtan"
                fields |= {"camera_distortion": list(lens.distortion), "distortion_model": model}
                text = "The devkit ignores camera_distortion, so it projects only roughly onto {}."
                self.losses[text, "image"] += 1
        return self.tables.add("calibrated_sensor", fields, **fields)

    def _content(self, name: str, row: int) -> tuple[bytes, str]:
        piece = self.rig.piece
        if self.modalities[name] == "camera":
            return image_file(piece.frame.channels[name], row)
        if self.modalities[name] == "radar":
            file = piece.source.channels[name].samples.file(self.rig.source_row(name, row))
            return file_bytes(file), ".pcd"
        points = scan_values(self.job, name, piece.frame.channels[name], row, ["intensity", "ring"])
        return points.tobytes(), ".pcd.bin"

    def _sample_data(
        self, name: str, row: int, lidar_from_sensor: Array, sample: Record
    ) -> tuple[str, bytes, Array]:
        """Write a sensor's file. Returns its name, its content, and `world_from_sensor`."""
        time_ns, channel = self.rig.time_ns(name, row), self.channels[name]
        ego_from_lidar = self._ego_from_lidar(row)
        ego_from_sensor = _as_written(ego_from_lidar @ lidar_from_sensor)
        world_from_ego = _as_written(self._pose(time_ns) @ np.linalg.inv(ego_from_lidar))
        data, suffix = self._content(name, row)
        number = self.rig.source_row(name, row)
        filename = f"samples/{channel}/{self.name}__{channel}__{number:06}{suffix}"
        (self.job.out / filename).parent.mkdir(parents=True, exist_ok=True)
        (self.job.out / filename).write_bytes(data)
        identity, timestamp = [self.name, channel, row], time_ns // _MICROSECOND
        pose = self.tables.add(
            "ego_pose", identity, timestamp=timestamp, **pose_record(world_from_ego)
        )
        sizes = self.rig.piece.sizes
        width, height = sizes[name][row].tolist() if name in sizes else (0, 0)
        record = self.tables.add(
            "sample_data",
            identity,
            sample_token=sample["token"],
            ego_pose_token=pose["token"],
            calibrated_sensor_token=self._calibrated_sensor(name, row, ego_from_sensor)["token"],
            timestamp=timestamp,
            fileformat=suffix.split(".")[1],
            is_key_frame=True,
            width=width,
            height=height,
            filename=filename,
        )
        self._data[name].append(record)
        return filename, data, world_from_ego @ ego_from_sensor

    def _annotate(
        self, items: list[Annotation], sample: Record, scan: bytes, world_from_scan: Array
    ) -> None:
        points = np.frombuffer(scan, "<f4").reshape(-1, 5)
        for at, item in enumerate(items):
            record = self.tables.annotation([sample["token"], at], item, world_from_scan, points)
            record["sample_token"] = sample["token"]
            key = record["token"] if item.track is None else (item.track, item.label)
            self._tracks.setdefault(key, (item, []))[1].append(record)

    def write(self, rows: Sequence[int], cuboids: RowLabels, files: dict[str, list[Any]]) -> None:
        rig, tables = self.rig, self.tables
        facts = rig.piece.source.metadata
        scene = tables.add(
            "scene", self.name, name=self.name, description=str(facts.get("description", ""))
        )
        samples = []
        for row in rows:
            timestamp = rig.time_ns(rig.lidar, row) // _MICROSECOND
            sample = tables.add(
                "sample", [self.name, row], timestamp=timestamp, scene_token=scene["token"]
            )
            samples.append(sample)
            for name in self.modalities:
                mount = rig.lidar_from(name, row)
                if mount is None:
                    self.losses[f"{{}} had no calibrated sample of {name}.", "frame"] += 1
                    continue
                filename, data, world_from_sensor = self._sample_data(name, row, mount, sample)
                files.setdefault(name, [None] * len(rig.piece))[row] = filename
                if name == rig.lidar:
                    self._annotate(cuboids.on(row), sample, data, world_from_sensor)
            self.job.tick(1)
        for chain in (samples, *self._data.values()):
            link(chain)
        for item, records in self._tracks.values():
            tables.instance(item, records)
        seconds = max(rig.time_ns(rig.lidar, rows[0]) // SECOND, 0)
        log = tables.add(
            "log",
            self.name,
            logfile=self.name,
            vehicle="",
            date_captured=datetime.fromtimestamp(seconds, UTC).date().isoformat(),
            location=str(facts.get("location", "")),
            has_poses=self.moving,
        )
        scene |= {"log_token": log["token"], "nbr_samples": len(samples)}
        scene |= {"first_sample_token": samples[0]["token"]}
        scene |= {"last_sample_token": samples[-1]["token"]}
        if not self.moving:
            text = "There are no poses for {}, so the global frame moves with the vehicle there."
            self.losses[text, "scene"] += 1


def _write(job: Job) -> None:
    job.out.mkdir()
    tables, losses = Tables(), Losses()
    for name in job.classes:
        tables.category(name)
    names = safe_names([piece.name or "scene-0001" for piece in job.pieces], readable=True)
    splits: dict[str, list[str]] = {"train": [], "val": []}
    parts: list[Columns] = []
    for piece in job.pieces:
        rig, files = Rig(piece), dict[str, list[Any]]()
        cuboids = RowLabels(piece, rig.lidar, CUBOID)
        sides = {
            "train": [row for row in rig.rows if not piece.validation[row]],
            "val": [row for row in rig.rows if piece.validation[row]],
        }
        for split, rows in sides.items():
            if rows:
                name = names[piece.name or "scene-0001"]
                name = f"{name}-{split}" if all(sides.values()) else name
                _Scene(job, tables, losses, rig, name).write(rows, cuboids, files)
                splits[split].append(name)
        note_unwritten(job, rig, [*files, cuboids.name], "none of these frames has a sample of it")
        parts.append(frame_rows(job, piece, files))
    # The devkit keeps the names `train` and `val` for nuScenes' own scenes.
    tables.write(job.out, {f"custom_{split}": scenes for split, scenes in splits.items()})
    write_rows(job.out, job.recipe.table, parts)
    losses.note(job)
    job.notes += conversion_notes(piece.frame for piece in job.pieces)


FORMAT = AlignedFormat(
    "nuScenes",
    _write,
    Needs(cuboids=True, kinds=("points", "image")),
    settings=("size", "unreviewed", "table", "bookkeeping"),
    holds_calibration=True,
)

"""nuScenes' JSON tables, parsed once and sorted into scenes."""

from __future__ import annotations

import json
from collections import Counter, defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hfcore.errors import HyperframeError
from hfcore.geometry.rigid import is_pose
from hfcore.labelformats.base import parse_json
from hfcore.readers.caches import LruCache, identity
from hfcore.timing.units import LIMIT_NS, Array

NEEDED = ("scene", "sample", "sample_data")
CALIBRATION = ("sensor", "calibrated_sensor", "ego_pose")
LABELS = ("sample_annotation", "instance", "category", "attribute", "visibility")
_MICROSECOND = 1000


class SampleData(NamedTuple):
    token: Any
    sample_token: Any
    ego_pose_token: Any
    calibrated_sensor_token: Any
    timestamp: Any
    filename: Any
    is_key_frame: Any
    width: Any
    height: Any

    @property
    def time_ns(self) -> int:
        return int(self.timestamp) * _MICROSECOND


class EgoPose(NamedTuple):
    token: Any
    translation: Any
    rotation: Any


class SampleAnnotation(NamedTuple):
    token: Any
    sample_token: Any
    instance_token: Any
    visibility_token: Any
    attribute_tokens: Any
    translation: Any
    size: Any
    rotation: Any
    category_name: Any


_RECORDS: dict[str, Any] = {
    "sample_data": SampleData,
    "ego_pose": EgoPose,
    "sample_annotation": SampleAnnotation,
}
"""These tables have millions of records, so only the fields that are used stay in memory."""


def _compact(kind: Any, record: dict[str, Any]) -> Any:
    return kind._make(map(record.get, kind._fields)) if "token" in record else record


def _is_usable(data: SampleData) -> bool:
    timed = type(data.timestamp) in (int, float) and abs(data.timestamp) < LIMIT_NS // _MICROSECOND
    return timed and isinstance(data.filename, str) and bool(data.filename)


class Tables:
    def __init__(self, folder: Path, encoding: str | None) -> None:
        self.folder = folder
        self.faults: dict[str, HyperframeError] = {}
        """Why a table of calibration or labels could not be read."""
        self._tables: dict[str, dict[str, Any]] = {}
        for name in (*NEEDED, *CALIBRATION, *LABELS, "log"):
            try:
                self._tables[name] = self._read(name, encoding)
            except HyperframeError as error:
                if name in NEEDED:
                    raise
                self._tables[name], self.faults[name] = {}, error
        self.left_out: Counter[str] = Counter()
        self._data = self._by_scene("sample_data", _is_usable)
        self._annotations = self._by_scene("sample_annotation", bool)
        self.scenes: dict[str, dict[str, Any]] = {}
        """By name, those that have any data."""
        for token, scene in self._tables["scene"].items():
            name = str(scene.get("name") or token)
            if token in self._data:
                self.scenes[f"{name}-{token}" if name in self.scenes else name] = scene
            else:
                self.left_out["scene.json"] += 1

    def file(self, table: str) -> Path:
        return self.folder / f"{table}.json"

    def _read(self, table: str, encoding: str | None) -> dict[str, Any]:
        file, kind = self.file(table), _RECORDS.get(table, dict)
        if not file.is_file():
            raise HyperframeError("it is absent. Unpack the tables again.", path=file)
        hook = None if kind is dict else partial(_compact, kind)
        records = parse_json(file, encoding, partial(json.loads, object_hook=hook))
        if not isinstance(records, list):
            raise HyperframeError("it is not a list of records. Unpack it again.", path=file)
        by_token = {}
        for number, record in enumerate(records, 1):
            token = None
            if isinstance(record, kind):
                token = record.get("token") if kind is dict else record.token
            if not isinstance(token, str | int):
                raise HyperframeError(f'record {number} has no "token". Correct it.', path=file)
            by_token[str(token)] = record
        return by_token

    def _by_scene(self, table: str, is_usable: Callable[[Any], bool]) -> dict[str, list[Any]]:
        """Records are found by their sample, as `prev` and `next` dangle in a trimmed dataset."""
        found = defaultdict(list)
        for record in self._tables[table].values():
            scene = str((self.find("sample", record.sample_token) or {}).get("scene_token"))
            if scene in self._tables["scene"] and is_usable(record):
                found[scene].append(record)
            else:
                self.left_out[f"{table}.json"] += 1
        return dict(found)

    @property
    def has_annotations(self) -> bool:
        return bool(self._annotations)

    def data_of(self, scene: dict[str, Any]) -> list[SampleData]:
        return self._data[str(scene["token"])]

    def annotations_of(self, scene: dict[str, Any]) -> list[SampleAnnotation]:
        return self._annotations.get(str(scene["token"]), [])

    def find(self, table: str, token: object) -> Any:
        return self._tables[table].get(str(token))

    def get(self, table: str, token: object) -> Any:
        """The record, or an error that says why it is not there."""
        if table in self.faults:
            raise HyperframeError(str(self.faults[table]))
        if (record := self.find(table, token)) is None:
            raise HyperframeError(f"it has no record {token}. Add it.", path=self.file(table))
        return record

    def numbers(self, table: str, token: object, field: str, value: Any, count: int) -> Array:
        try:
            numbers = np.array(value, float).reshape(count)
        except (TypeError, ValueError, OverflowError):
            numbers = np.array(np.nan)
        if not np.isfinite(numbers).all():
            raise self.fault(table, token, f'has no "{field}" of {count} numbers')
        return numbers

    def pose(self, table: str, token: object, translation: Any, rotation: Any) -> Array:
        """x, y, z, qx, qy, qz, qw."""
        position = self.numbers(table, token, "translation", translation, 3)
        quaternion = self.numbers(table, token, "rotation", rotation, 4)[[1, 2, 3, 0]]
        pose = np.concatenate([position, quaternion])
        if not is_pose(pose[None])[0]:
            raise self.fault(table, token, 'has a "rotation" of zeros')
        return pose

    def fault(self, table: str, token: object, cause: str) -> HyperframeError:
        return HyperframeError(f"record {token} {cause}. Correct it.", path=self.file(table))


_PARSED: LruCache[Tables] = LruCache(1)


def tables_in(folder: Path, encoding: str | None) -> Tables:
    key = identity(sorted(folder.glob("*.json"))), encoding
    return _PARSED.made(key, lambda: Tables(folder, encoding))

"""Which numbers of a message become a signal's columns, and reading them for a whole topic."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hfcore.errors import SampleError
from hfcore.model.messages import TIMESTAMP_FIELDS, FieldPath, Message, value_at
from hfcore.readers.logs.codecs import Codec
from hfcore.readers.logs.log import Log
from hfcore.timing.units import Array

MAX_COLUMNS = 512
MAX_ARRAY = 256
_MAX_RECORDS = 8
_MAX_DEPTH = 16
_MAX_TEMPLATES = 16
_BULK_MESSAGE_BYTES = 2**13
_BATCH_BYTES = 2**23

# For each type: group, the field that holds the vector, its unit.
_POSE = [("position", "position", "m"), ("orientation", "orientation", "")]
_TWIST = [("velocity", "linear", "m/s"), ("gyro", "angular", "rad/s")]
_TRANSFORM = [("position", "translation", "m"), ("orientation", "rotation", "")]
_IMU = [
    ("gyro", "angular_velocity", "rad/s"),
    ("accel", "linear_acceleration", "m/s²"),
    ("orientation", "orientation", ""),
]
_FOXGLOVE_TWIST = [("velocity", "linear_velocity", "m/s"), ("gyro", "angular_velocity", "rad/s")]
_VECTORS = {
    "Imu": _IMU,
    "Odometry": _POSE + _TWIST + _FOXGLOVE_TWIST,
    "MagneticField": [("mag", "magnetic_field", "T")],
    **dict.fromkeys(["Pose", "PoseStamped", "PoseInFrame", "PoseWithCovariance"], _POSE),
    "PoseWithCovarianceStamped": _POSE,
    **dict.fromkeys(["Transform", "TransformStamped"], _TRANSFORM),
    **dict.fromkeys(["TwistStamped", "TwistWithCovarianceStamped"], _TWIST),
}
_GPS_UNITS = {"latitude": "deg", "longitude": "deg", "altitude": "m"}
_JOINT_VALUES = ("position", "velocity", "effort")


@dataclass(frozen=True)
class Plan:
    columns: list[str]
    locate: Callable[[Message], Sequence[FieldPath | None]]
    """Gives the field path of each column in a message."""
    units: list[str] | None = None
    groups: dict[str, list[str]] = field(default_factory=dict)
    by_name: bool = False
    """Whether `locate` depends on the message's strings."""


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float | np.number | np.bool_)


def _numeric_paths(value: Any, path: FieldPath, records: bool) -> Iterator[FieldPath]:
    """Yield the paths of all numeric fields.

    Lists of sub-messages are included only with `records`, because a position in such a list may
    mean something different in each message.
    """
    if _is_number(value):
        yield path
    elif isinstance(value, dict) and len(path) < _MAX_DEPTH:
        for name, item in value.items():
            framing = name in ("header", "layout", *TIMESTAMP_FIELDS) and isinstance(item, dict)
            if not framing and not (name.endswith("covariance") and not _is_number(item)):
                yield from _numeric_paths(item, (*path, name), records)
    elif isinstance(value, list | np.ndarray) and 0 < len(value) <= MAX_ARRAY:
        nested = isinstance(value[0], dict)
        if len(path) < _MAX_DEPTH and (not nested or (records and len(value) <= _MAX_RECORDS)):
            for index, item in enumerate(value):
                yield from _numeric_paths(item, (*path, index), records)


def _name(path: FieldPath) -> str:
    return ".".join(map(str, path))


def _vector_plan(kind: str, paths: list[FieldPath]) -> Plan | None:
    found: dict[str, tuple[FieldPath, str]] = {}
    groups: dict[str, list[str]] = {}
    for group, holder, unit in _VECTORS[kind]:
        axes = "xyzw" if group == "orientation" else "xyz"
        members = {path[-1]: path for path in reversed(paths) if path[-2:-1] == (holder,)}
        if set(axes) <= members.keys() and group not in groups:
            stem = f"{holder}_velocity" if holder in ("linear", "angular") else holder
            groups[group] = [f"{stem}.{axis}" for axis in axes]
            found |= {f"{stem}.{axis}": (members[axis], unit) for axis in axes}
    if not found:
        return None
    chosen = [path for path, _ in found.values()]
    found |= {_name(path): (path, "") for path in paths if path not in chosen}
    chosen = [path for path, _ in found.values()]
    return Plan(list(found), lambda _: chosen, [unit for _, unit in found.values()], groups)


def _joints(message: Message) -> dict[tuple[str, str], FieldPath]:
    """The field path of each (quantity, joint), for ROS and Foxglove joint state messages."""
    if "joints" in message:
        return {
            (value, joint["name"]): ("joints", at, value)
            for value in _JOINT_VALUES
            for at, joint in enumerate(message["joints"])
            if not np.isnan(value_at(joint, (value,)))
        }
    names = list(message.get("name", ()))
    return {
        (value, names[at] if at < len(names) else str(at)): (value, at)
        for value in _JOINT_VALUES
        for at in range(len(message.get(value, ())))
    }


def _joint_plan(messages: Sequence[Message]) -> Plan | None:
    seen = dict.fromkeys(key for message in messages for key in _joints(message))
    keys = sorted(seen, key=lambda key: _JOINT_VALUES.index(key[0]))[:MAX_COLUMNS]
    groups: dict[str, list[str]] = {}
    for value, joint in keys:
        groups.setdefault(f"joint_{value}", []).append(f"{joint}.{value}")

    def locate(message: Message) -> list[FieldPath | None]:
        return list(map(_joints(message).get, keys))

    columns = [f"{joint}.{value}" for value, joint in keys]
    return Plan(columns, locate, None, groups, by_name=True) if keys else None


def has_joints(kind: str) -> bool:
    return kind in ("JointState", "JointStates")


def plan_for(kind: str, messages: Sequence[Message]) -> Plan | None:
    """Choose a topic's columns from some of its messages; `None` if those hold no numbers."""
    if has_joints(kind) and (joints := _joint_plan(messages)):
        return joints
    if not any(next(_numeric_paths(message, (), False), None) for message in messages):
        return None
    paths = list(
        dict.fromkeys(p for message in messages for p in _numeric_paths(message, (), True))
    )
    if kind in _VECTORS and (known := _vector_plan(kind, paths[:MAX_COLUMNS])):
        return known
    paths = sorted(paths, key=lambda path: path[0] not in _GPS_UNITS)[:MAX_COLUMNS]
    columns = [_name(path) for path in paths]
    if not _GPS_UNITS.keys() <= set(columns):
        return Plan(columns, lambda _: paths)
    units = [_GPS_UNITS.get(column, "") for column in columns]
    return Plan(columns, lambda _: paths, units, {"gps": list(_GPS_UNITS)})


class _BulkReader:
    """Reads the columns of all messages that share one byte layout, without decoding them."""

    def __init__(self, codec: Codec, plan: Plan, data: Any, limit: int) -> None:
        template = codec.template(data)
        if template is None or template.size > limit:
            raise SampleError("The message has no fixed layout.")
        self.size = template.size
        self.guard = template.shape + (template.texts if plan.by_name else [])
        self.expected = np.frombuffer(data, np.uint8)[self.guard]
        self.places = [template.numbers.get(path or ()) for path in plan.locate(codec.decode(data))]

    def fill(self, heads: Array, lengths: Array, pending: Array, out: Array) -> None:
        alike = pending & (lengths >= self.size) & (heads[:, self.guard] == self.expected).all(1)
        rows: Any = slice(None) if alike.all() else np.flatnonzero(alike)
        chosen = heads[rows]
        if len(chosen) == 0:
            return
        for column, place in enumerate(self.places):
            if place:
                values = np.ndarray(len(chosen), place[1], chosen, place[0], chosen.strides[:1])
                out[rows, column] = values
        pending &= ~alike


def read_table(log: Log, where: Array, codec: Codec, plan: Plan, first: Any) -> Array:
    """One row per message, with NaN for damaged ones. `first` is the bytes of a valid message."""
    table = np.full((len(where), len(plan.columns)), np.nan)
    size = len(first) + 64
    in_bulk = size <= _BULK_MESSAGE_BYTES and codec.template(first) is not None
    readers: list[_BulkReader] = []
    tries = 0
    batch = max(_BATCH_BYTES // size, 1)
    for start in range(0, len(where), batch):
        places, out = where[start : start + batch], table[start : start + batch]
        pending = np.ones(len(places), bool)
        if in_bulk:
            heads, lengths = log.heads(places, size)
            for reader in readers:
                reader.fill(heads, lengths, pending, out)
            fits = (lengths > 0) & (lengths <= size)
            while tries < _MAX_TEMPLATES and (pending & fits).any():
                row = int((pending & fits).argmax())
                tries += 1
                fits[row] = False
                try:
                    readers.append(
                        _BulkReader(codec, plan, heads[row, : lengths[row]].tobytes(), size)
                    )
                except SampleError:
                    continue
                readers[-1].fill(heads, lengths, pending, out)
        rest = np.flatnonzero(pending)
        for row, data in zip(rest.tolist(), log.each(places[rest]), strict=True):
            try:
                message = codec.decode(data)
                out[row] = [value_at(message, path) for path in plan.locate(message)]
            except (SampleError, KeyError, TypeError):
                continue
    return table

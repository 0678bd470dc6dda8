"""Which numbers of a message become a signal's columns."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from hfcore.model.columns import family_of
from hfcore.model.field_paths import field_at, is_number
from hfcore.model.message_sources import LARGEST_EXACT
from hfcore.model.messages import TIMESTAMP_FIELDS, FieldPath, Message, value_at
from hfcore.readers.logs.absent_values import AbsenceRule, absence_rules

MAX_COLUMNS = 512
MAX_ARRAY = 256
_MAX_RECORDS = 8
_MAX_DEPTH = 16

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
    rules: Sequence[AbsenceRule] = ()
    wide: Sequence[FieldPath] = ()
    """Integers that float64 rounds. Their remainders are the last columns, beyond `locate`'s."""


def _is_framing(name: str, value: Any) -> bool:
    """Whether a field describes the values and is not one of them."""
    if name.endswith("covariance"):
        return not is_number(value)
    return name in ("header", "layout", *TIMESTAMP_FIELDS) and isinstance(value, dict)


def _numeric_paths(value: Any, path: FieldPath, records: bool) -> Iterator[FieldPath]:
    """Yield the paths of all numeric fields.

    Lists of sub-messages are included only with `records`, because a position in such a list may
    mean something different in each message.
    """
    if is_number(value):
        yield path
    elif isinstance(value, dict) and len(path) < _MAX_DEPTH:
        for name, item in value.items():
            if not _is_framing(name, item):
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


def _with_remainders(plan: Plan, messages: Sequence[Message]) -> Plan:
    def is_wide(path: FieldPath) -> bool:
        values = (field_at(message, path) for message in messages)
        return any(isinstance(v, int | np.integer) and abs(int(v)) > LARGEST_EXACT for v in values)

    paths = [] if plan.by_name else plan.locate(messages[0])
    wide = {name: p for name, p in zip(plan.columns, paths, strict=False) if p and is_wide(p)}
    return replace(
        plan,
        columns=[*plan.columns, *(f"{name}.remainder" for name in wide)],
        units=plan.units and [*plan.units, *[""] * len(wide)],
        wide=list(wide.values()),
    )


def plan_for(kind: str, messages: Sequence[Message]) -> Plan | None:
    """Choose a topic's columns from some of its messages; `None` if those hold no numbers."""
    plan = _columns_for(kind, messages)
    if plan is None:
        return None
    rules = absence_rules(kind, plan.columns, plan.groups)
    return _with_remainders(replace(plan, rules=rules), messages)


def _fields_outside(value: Any, path: FieldPath, used: set[FieldPath]) -> Iterator[FieldPath]:
    """The outermost fields that hold something, and of which nothing is among `used`."""
    if path not in used:
        if is_number(value) or (value is not None and len(value)):
            yield path
    elif isinstance(value, dict):
        for name, item in value.items():
            if not _is_framing(name, item) and not name.endswith("frame_id"):
                yield from _fields_outside(item, (*path, name), used)
    elif isinstance(value, list | np.ndarray):
        for index, item in enumerate(value[: MAX_ARRAY + 1]):
            yield from _fields_outside(item, (*path, index), used)


def left_out(plan: Plan, messages: Sequence[Message]) -> list[str]:
    """The names of the fields of these messages that are no column: text, and long lists."""
    found: dict[str, None] = {}
    for message in messages:
        paths = [path for path in plan.locate(message) if path]
        used = {path[:length] for path in paths for length in range(len(path) + 1)} | {()}
        for path in _fields_outside(message, (), used):
            if not (plan.by_name and path[-1] == "name"):  # Joint names are in the columns' names.
                found[_name(path)] = None
    return list(found)


def _array_groups(paths: Sequence[FieldPath]) -> dict[str, list[str]]:
    """Arrays of three numbers that are named like an IMU's vectors, such as `float32[3] gyro`."""
    arrays: dict[FieldPath, list[str]] = {}
    for path in paths:
        if isinstance(path[-1], int):
            arrays.setdefault(path[:-1], []).append(_name(path))
    groups: dict[str, list[str]] = {}
    for path, columns in arrays.items():
        if len(columns) == 3 and (family := family_of(_name(path))) in ("gyro", "accel", "mag"):
            groups.setdefault(family, columns)
    return groups


def _columns_for(kind: str, messages: Sequence[Message]) -> Plan | None:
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
        return Plan(columns, lambda _: paths, None, _array_groups(paths))
    units = [_GPS_UNITS.get(column, "") for column in columns]
    return Plan(columns, lambda _: paths, units, {"gps": list(_GPS_UNITS)})

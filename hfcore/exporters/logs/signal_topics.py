"""A signal's columns as ROS messages: an IMU, a GPS fix, a pose, and the rest by their names."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from hfcore.exporters.base import Output
from hfcore.exporters.logs.ros_messages import Encoder, header, timestamp_columns
from hfcore.exporters.si_units import imu_vectors
from hfcore.model.channel import Channel, is_table
from hfcore.model.columns import gps_columns
from hfcore.model.message_sources import LARGEST_EXACT
from hfcore.model.messages import FieldPath, Message
from hfcore.model.poses import has_poses
from hfcore.model.recording_tree import WORLD
from hfcore.timing.units import Array

Columns = dict[FieldPath, Array]
_ABSENT = [-1.0] + [0.0] * 8
"""The covariance by which an Imu message says that it lacks that part."""
_NO_FIX = -1
_MOST_NAMED = 256
"""Each message repeats the names, so wider signals go without them."""


@dataclass(frozen=True, eq=False)
class _Part:
    type: str
    example: Message
    columns: Columns
    used: tuple[int, ...]
    """The signal's columns that it holds."""


def _vector(path: FieldPath, values: Array) -> Columns:
    return {(*path, axis): column for axis, column in zip("xyzw", values.T, strict=False)}


def pose_columns(path: FieldPath, position: str, rotation: str, poses: Array) -> Columns:
    return _vector((*path, position), poses[:, :3]) | _vector((*path, rotation), poses[:, 3:])


def _imu(name: str, channel: Channel, output: Output) -> _Part | None:
    groups, vectors = channel.layout.groups, imu_vectors(name, channel, output)
    if not vectors:
        return None
    if len(groups.get("orientation", ())) == 4 and not has_poses(channel):
        vectors["orientation"] = channel.to_numpy()[:, groups["orientation"]]
    fields = {
        "gyro": "angular_velocity",
        "accel": "linear_acceleration",
        "orientation": "orientation",
    }
    columns: Columns = {}
    for group, values in vectors.items():
        columns |= _vector((fields[group],), values)
    absent = {f"{fields[group]}_covariance": _ABSENT for group in fields if group not in vectors}
    used = tuple(at for group in vectors for at in groups[group])
    return _Part("sensor_msgs/msg/Imu", absent, columns, used)


def _fix(channel: Channel) -> _Part | None:
    used = gps_columns(channel.columns, dict(channel.layout.groups))
    if not used:
        return None
    values = channel.to_numpy()[:, used]
    columns: Columns = {
        (field,): column
        for field, column in zip(("latitude", "longitude", "altitude"), values.T, strict=False)
    }
    columns["status", "status"] = np.where(np.isfinite(values[:, :2]).all(axis=1), 0, _NO_FIX)
    return _Part("sensor_msgs/msg/NavSatFix", {"altitude": np.nan}, columns, used)


def _pose(channel: Channel, poses: Array | None) -> _Part | None:
    if poses is None:
        return None
    groups = channel.layout.groups
    used = (*groups.get("position", ()), *groups.get("orientation", ()))
    example = {"header": header(0, str(channel.metadata.get("frame_id") or WORLD))}
    columns = pose_columns(("pose",), "position", "orientation", poses)
    return _Part("geometry_msgs/msg/PoseStamped", example, columns, used)


def _named_values(channel: Channel, values: Array, used: tuple[int, ...]) -> _Part:
    """JointState is the one standard message with a timestamp and a name for each number."""
    names = [channel.columns[at] for at in used]
    columns: Columns = {("position", n): values[:, at] for n, at in enumerate(used)}
    example = {"name": names, "position": np.zeros(len(used))}
    return _Part("sensor_msgs/msg/JointState", example, columns, used)


def _arrays(channel: Channel, encoder: Encoder, type: str) -> Iterator[bytes | None]:
    for sample in channel:
        if sample is None:
            yield None
            continue
        shape = np.shape(sample)
        axes = [
            {"label": label, "size": size, "stride": int(np.prod(shape[at:]))}
            for at, (label, size) in enumerate(zip(channel.axis_labels[1:], shape, strict=False))
        ]
        yield encoder.encode(type, {"layout": {"dim": axes}, "data": sample})


def signal_topics(
    name: str,
    channel: Channel,
    poses: Array | None,
    frame_id: str,
    times_ns: Array,
    encoder: Encoder,
    output: Output,
) -> dict[str, tuple[str, Iterator[bytes | None]]]:
    """The type and the messages of each topic, by the last part of its name."""
    is_flat = is_table(channel) and len(channel.shape) <= 2
    values = channel.to_numpy().reshape(len(channel), -1) if is_flat else np.empty((0, 0))
    is_wide = values.dtype.kind in "iu" and (np.abs(values.astype(float)) > LARGEST_EXACT).any()
    if not is_flat or is_wide or not 0 < values.shape[1] <= _MOST_NAMED:
        number = {"i": "Int64", "u": "UInt64"}.get(channel.dtype.kind, "Float64")
        type = f"std_msgs/msg/{number}MultiArray"
        return {"values": (type, _arrays(channel, encoder, type))}
    found = {
        "imu": _imu(name, channel, output),
        "fix": _fix(channel),
        "pose": _pose(channel, poses),
    }
    parts = {suffix: part for suffix, part in found.items() if part}
    used = {at for part in parts.values() for at in part.used}
    if rest := tuple(at for at in range(values.shape[1]) if at not in used):
        parts["values"] = _named_values(channel, values, rest)
    stamps = timestamp_columns(("header", "stamp"), times_ns)
    stamped = {"header": header(0, frame_id)}
    return {
        suffix: (p.type, encoder.encode_rows(p.type, stamped | p.example, stamps | p.columns))
        for suffix, p in parts.items()
    }

"""The conventions of ROS and Foxglove messages, once they are decoded into dicts and lists."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from hfcore.timing.units import LIMIT_NS, NO_TIMESTAMP, SECOND

Message = dict[str, Any]
FieldPath = tuple[str | int, ...]
TIMESTAMP_FIELDS = ("timestamp", "stamp")
_TIME_PARTS = (("sec", "nanosec"), ("sec", "nsec"), ("seconds", "nanos"), ("secs", "nsecs"))
ROS_TRANSFORMS = ("TFMessage", "tfMessage")
FOXGLOVE_TRANSFORMS = ("FrameTransform", "FrameTransforms")
TRANSFORMS = (*ROS_TRANSFORMS, *FOXGLOVE_TRANSFORMS)


@dataclass(frozen=True)
class TimeField:
    """A number in a message that is its capture time."""

    path: FieldPath
    unit_ns: int

    @staticmethod
    def can_hold(value: Any) -> bool:
        return isinstance(value, int | float) and not isinstance(value, bool)

    def number_in(self, message: Message) -> int | float:
        """Zero if it is absent or is no possible time, as for a timestamp that was never set."""
        value: Any = message
        for step in self.path:
            value = value.get(step) if isinstance(value, dict) else None
        return value if self.can_hold(value) and abs(value) * self.unit_ns <= LIMIT_NS else 0

    def ns_in(self, message: Message) -> int:
        whole, fraction = divmod(self.number_in(message), 1)
        return int(whole) * self.unit_ns + round(fraction * self.unit_ns)

    def shifted(self, number: int | float, shift_ns: int) -> int | float:
        """An integer moves by the nearest whole unit. JSON writes 5.0 seconds as one too."""
        if isinstance(number, float) or self.unit_ns == SECOND:
            return number + shift_ns / self.unit_ns
        return number + (shift_ns + self.unit_ns // 2) // self.unit_ns


def short_type(type_name: str) -> str:
    """`Imu` for `sensor_msgs/msg/Imu`."""
    return re.split(r"[/.:]", type_name)[-1]


def _is_list_of_transforms(message: Message) -> bool:
    listed = message.get("transforms")
    return len(message) == 1 and isinstance(listed, list) and bool(listed)


def timestamp_field(message: Message) -> tuple[FieldPath, Message, tuple[str, str]] | None:
    """The path and the value of a message's capture time, and the names of its two parts.

    It is in the header, or is the message's own `timestamp` or `stamp`.
    """
    for path, holder in ((("header",), message.get("header")), ((), message)):
        for name in TIMESTAMP_FIELDS if isinstance(holder, dict) else ():
            timestamp = (holder or {}).get(name)
            for whole, part in _TIME_PARTS if isinstance(timestamp, dict) else ():
                if timestamp and whole in timestamp and part in timestamp:
                    return (*path, name), timestamp, (whole, part)
    return None


def timestamp_of(message: Message) -> int | None:
    """A message's capture time. A list of transforms has the time of its first one."""
    if _is_list_of_transforms(message) and isinstance(message["transforms"][0], dict):
        return timestamp_of(message["transforms"][0])
    found = timestamp_field(message)
    if found is None:
        return None
    _, timestamp, (whole, part) = found
    try:
        value = int(timestamp[whole]) * SECOND + int(timestamp[part])
    except (TypeError, ValueError, OverflowError):
        return NO_TIMESTAMP
    return value if abs(value) <= LIMIT_NS else NO_TIMESTAMP


def timestamped_parts(message: Message) -> list[tuple[FieldPath, Message]]:
    """Each transform in a list of them, with its path; for any other message, itself."""
    if not _is_list_of_transforms(message):
        return [((), message)]
    listed = enumerate(message["transforms"])
    return [(("transforms", at), item) for at, item in listed if isinstance(item, dict)]


def frame_id_of(message: Message) -> str:
    header = message.get("header")
    name = (header if isinstance(header, dict) else message).get("frame_id")
    return name.lstrip("/") if isinstance(name, str) else ""


def value_at(message: Any, path: FieldPath | None) -> float:
    try:
        for step in path or ():
            message = message[step]
        return float(message)
    except (KeyError, IndexError, TypeError, ValueError, OverflowError):
        return np.nan


@dataclass(frozen=True)
class Transform:
    parent: str
    child: str
    timestamp_ns: int
    pose: list[float]
    """Of the child in the parent: x, y, z, qx, qy, qz, qw."""


def pose_of(translation: Any, rotation: Any) -> list[float]:
    """From two messages with x, y, z (and w). What they leave out is zero, as in JSON."""
    fields = [(translation, axis) for axis in "xyz"] + [(rotation, axis) for axis in "xyzw"]
    return [
        value_at(part, (axis,)) if isinstance(part, dict) and axis in part else 0.0
        for part, axis in fields
    ]


def transforms_in(message: Message) -> Iterator[Transform]:
    """Those of a TFMessage, or of Foxglove's frame transforms, that name both their frames."""
    listed = message.get("transforms")
    for item in listed if isinstance(listed, list) else [message]:
        if isinstance(item, dict):
            parent = str(item.get("parent_frame_id") or frame_id_of(item)).lstrip("/")
            child = str(item.get("child_frame_id") or "").lstrip("/")
            move = item.get("transform", item)
            if parent and child and isinstance(move, dict):
                pose = pose_of(move.get("translation"), move.get("rotation"))
                if move is item and not any(pose[3:]):
                    pose[6] = 1.0  # In Foxglove's messages, a rotation that is left out is none.
                yield Transform(parent, child, timestamp_of(item) or 0, pose)

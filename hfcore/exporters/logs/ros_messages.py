"""Encoding new messages of the standard ROS types, for ROS 1 or ROS 2."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any

import numpy as np
from rosbags.interfaces import Nodetype
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from hfcore.model.messages import FieldPath, Message
from hfcore.readers.logs.codec_choice import codec_for
from hfcore.readers.logs.index import QOS, TYPE_HASH, Connection, Topic
from hfcore.timing.units import SECOND, Array

_BATCH_MESSAGES = 4096
_FOXGLOVE = {
    "Color": "float64 r\nfloat64 g\nfloat64 b\nfloat64 a",
    "Point2": "float64 x\nfloat64 y",
    "CircleAnnotation": (
        "{time} timestamp\nPoint2 position\nfloat64 diameter\nfloat64 thickness\n"
        "Color fill_color\nColor outline_color"
    ),
    "PointsAnnotation": (
        "{time} timestamp\nuint8 type\nPoint2[] points\nColor outline_color\n"
        "Color[] outline_colors\nColor fill_color\nfloat64 thickness"
    ),
    "TextAnnotation": (
        "{time} timestamp\nPoint2 position\nstring text\nfloat64 font_size\nColor text_color\n"
        "Color background_color"
    ),
    "ImageAnnotations": (
        "CircleAnnotation[] circles\nPointsAnnotation[] points\nTextAnnotation[] texts"
    ),
}
"""The fields of foxglove_msgs 3.0. ROS has no standard message for labelled boxes on an image."""
_TF = "tf2_msgs/msg/TFMessage"
_UNLIMITED = "{sec: 0, nsec: 0}"
_LATCHED_QOS = (
    "- history: {}\n  depth: 1\n  reliability: {}\n  durability: {}\n  deadline: {unlimited}\n"
    "  lifespan: {unlimited}\n  liveliness: {}\n  liveliness_lease_duration: {unlimited}\n"
    "  avoid_ros_namespace_conventions: false"
)


def latched_qos(named: bool) -> str:
    """From version 9 of ROS 2's bags on, the policies are `named`. Earlier ones number them."""
    policies = ("keep_last", "reliable", "transient_local", "automatic") if named else (1, 1, 1, 1)
    return _LATCHED_QOS.format(*policies, unlimited=_UNLIMITED)


@cache
def typestore(ros1: bool) -> Any:
    store = get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_HUMBLE)
    time = "time" if ros1 else "builtin_interfaces/Time"
    added = {f"foxglove_msgs/msg/{n}": text.format(time=time) for n, text in _FOXGLOVE.items()}
    if _TF not in store.types:
        added[_TF] = "geometry_msgs/TransformStamped[] transforms"
    store.register(
        {k: v for name, text in added.items() for k, v in get_types_from_msg(text, name).items()}
    )
    return store


def topic_name(name: str) -> str:
    """ROS allows letters, digits and underscores, and no part may start with a digit."""
    parts = (re.sub(r"[^A-Za-z0-9]+", "_", part).strip("_") for part in name.split("/"))
    return "/" + ("/".join(f"_{p}" if p[0].isdigit() else p for p in parts if p) or "channel")


def ros_time(time_ns: int) -> Message:
    return {"sec": time_ns // SECOND, "nanosec": time_ns % SECOND}


def header(time_ns: int, frame_id: str) -> Message:
    return {"stamp": ros_time(time_ns), "frame_id": frame_id}


def timestamp_columns(path: FieldPath, times_ns: Array) -> dict[FieldPath, Array]:
    return {(*path, "sec"): times_ns // SECOND, (*path, "nanosec"): times_ns % SECOND}


class Encoder:
    """Encodes messages that are given as nested dicts. Fields that they leave out are zero."""

    def __init__(self, ros1: bool, named_qos: bool = False) -> None:
        self.ros1 = ros1
        self._named_qos = named_qos
        self._store = typestore(ros1)

    def connection(self, topic: str, type: str, latched: bool = False) -> Connection:
        text, md5sum = self._store.generate_msgdef(type, ros_version=1 if self.ros1 else 2)
        if self.ros1:
            details = {"md5sum": md5sum, "latching": str(int(latched))}
            kind = Topic(topic, type.replace("/msg/", "/"), "ros1", text.encode(), "ros1msg")
        else:
            qos = latched_qos(self._named_qos) if latched else ""
            details = {QOS: qos, TYPE_HASH: self._store.hash_rihs01(type)}
            kind = Topic(topic, type, "cdr", text.encode(), "ros2msg")
        return Connection(kind, tuple(details.items()))

    def _built(self, type: str, given: Message) -> Any:
        # ROS 1 spells some fields in capitals, such as CameraInfo's K.
        fields = self._store.fielddefs[type][1]
        values = {
            n: self._value(node, detail, given.get(n.lower())) for n, (node, detail) in fields
        }
        return self._store.types[type](**values)

    def _value(self, node: Nodetype, detail: Any, given: Any) -> Any:
        if node == Nodetype.NAME:
            return self._built(detail, given or {})
        if node == Nodetype.BASE:
            unset = "" if detail[0] == "string" else 0
            return unset if given is None else given
        (inner, kind), length = detail
        if given is None:
            given = [0] * length if node == Nodetype.ARRAY else []
        if inner == Nodetype.BASE and kind[0] != "string":
            is_bytes = isinstance(given, bytes)
            return np.frombuffer(given, np.uint8) if is_bytes else np.array(given, kind[0]).ravel()
        return [self._value(inner, kind, item) for item in given]

    def encode(self, type: str, message: Message) -> bytes:
        built = self._built(type, message)
        if self.ros1:
            return bytes(self._store.serialize_ros1(built, type))
        return bytes(self._store.serialize_cdr(built, type, little_endian=True))

    def encode_rows(
        self, type: str, example: Message, columns: Mapping[FieldPath, Array]
    ) -> Iterator[bytes]:
        """A message for each row: `example`, with its numbers at these paths replaced."""
        data = self.encode(type, example)
        template = codec_for(self.connection("", type).topic).template(data)
        assert template is not None
        count = len(next(iter(columns.values())))
        for start in range(0, count, _BATCH_MESSAGES):
            rows = min(_BATCH_MESSAGES, count - start)
            block = np.tile(np.frombuffer(data, np.uint8), (rows, 1))
            for path, values in columns.items():
                offset, dtype = template.numbers[path]
                field = np.ndarray(rows, dtype, block, offset, block.strides[:1])
                field[:] = values[start : start + rows]
            yield from (row.tobytes() for row in block)

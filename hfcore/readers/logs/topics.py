"""Deciding what kind of channel each topic is, from its type and its first message."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from hfcore.errors import HyperframeError, SampleError
from hfcore.model.layout import Layout, describe
from hfcore.model.messages import (
    TRANSFORMS,
    Message,
    frame_id_of,
    short_type,
    timestamp_of,
    value_at,
)
from hfcore.model.samples import ComputedSamples, DeferredSamples, Samples
from hfcore.model.sources import ListedSamples, probe
from hfcore.model.transform_topics import TransformSamples
from hfcore.readers import caches, clouds
from hfcore.readers.logs import images, points, signals, streams
from hfcore.readers.logs.codecs import bytes_of
from hfcore.readers.logs.log import LARGE_BYTES
from hfcore.readers.logs.messages import MISFITS, Messages
from hfcore.readers.logs.transforms import read_transforms
from hfcore.storage.files import digest
from hfcore.timing.units import Array

CAMERA_INFO_TYPES = ("CameraInfo", "CameraCalibration")
_TEXT_TYPES = (
    *CAMERA_INFO_TYPES,
    *TRANSFORMS,
    "Log",
    "ParameterEvent",
    "Marker",
    "DiagnosticStatus",
)
_COMPRESSED = ("CompressedImage", "CompressedVideo", "FFMPEGPacket")
_EMPTY_KINDS = {
    "image": ("Image", "RawImage", *_COMPRESSED),
    "points": ("PointCloud2", "LaserScan"),
}
_LEVELS = {
    "rosgraph_msgs": {1: "DEBUG", 2: "INFO", 4: "WARN", 8: "ERROR", 16: "FATAL"},
    "rcl_interfaces": {10: "DEBUG", 20: "INFO", 30: "WARN", 40: "ERROR", 50: "FATAL"},
    "foxglove": {1: "DEBUG", 2: "INFO", 3: "WARN", 4: "ERROR", 5: "FATAL"},
}
_SHOWN_ITEMS = 64
_FIRST_TRIES = 8


@dataclass
class Content:
    """Everything that makes up a channel except its timestamps."""

    samples: Samples
    layout: Layout
    metadata: dict[str, Any] = field(default_factory=dict)
    first: Message = field(default_factory=dict)
    stamped: bool = False


def empty(type_name: str) -> Content:
    short = short_type(type_name)
    kind = next((kind for kind, names in _EMPTY_KINDS.items() if short in names), "text")
    form, shape, dtype = {
        "image": ("encoded", (None, None), "u1"),
        "points": ("ragged", (None, 3), "f4"),
        "text": ("text", (), "O"),
    }[kind]
    samples = ListedSamples([], form, shape, dtype)
    return Content(samples, describe(samples, kind))


def content_of(messages: Messages) -> Content:
    """If no message can be read, raises a `HyperframeError` that gives only the cause."""
    spread = np.linspace(0, len(messages) - 1, _FIRST_TRIES).astype(int).tolist()
    at, first = next(messages.decodable([*range(_FIRST_TRIES), *spread]), (0, None))
    if first is None:
        raise HyperframeError(f"its messages are damaged or are not {messages.topic.type}")
    content = _images(messages, first) or _points(messages, first)
    if content is None and messages.kind not in _TEXT_TYPES:
        content = _signal(messages, at, first)
    content = content or _text(messages)
    content.first = first
    content.stamped = timestamp_of(first) is not None or messages.kind in TRANSFORMS
    if frame_id := frame_id_of(first):
        content.metadata["frame_id"] = frame_id
    child_frame = first.get("child_frame_id") or first.get("body_frame_id")
    if isinstance(child_frame, str) and child_frame and content.layout.kind == "signal":
        content.metadata["child_frame_id"] = child_frame.lstrip("/")
    return content


def _images(messages: Messages, first: Message) -> Content | None:
    count = len(messages)
    stored = None
    form = first.get("format") or first.get("encoding")
    read: Callable[[int], Array]
    if {"height", "width", "encoding", "step", "data"} <= first.keys():
        read = messages.reader(images.raw_image)
    elif messages.kind not in _COMPRESSED or "data" not in first:
        return None
    elif codec := streams.codec_named(str(form)):
        packet = messages.reader(lambda message: bytes(bytes_of(message["data"])))
        frames = streams.PacketFrames(codec, count, packet)
        key = frames.first_key()
        image = None if key is None else probe(1, lambda _: frames.read(key))
        return _image_content(messages, first, image, frames.read, "encoded", None)
    else:
        read = messages.reader(images.compressed_image)
        stored = messages.reader(images.stored_image)
    image = probe(count, read)
    if image is None and stored is None:
        read(0)  # This raises the error that names the unknown encoding.
    return _image_content(messages, first, image, read, "encoded" if stored else "regular", stored)


def _image_content(
    messages: Messages,
    first: Message,
    image: Array | None,
    read: Callable[[int], Array],
    form: str,
    stored: Callable[[int], bytes | None] | None,
) -> Content:
    shape, dtype = ((None, None), np.uint8) if image is None else (image.shape, image.dtype)
    samples = ComputedSamples(len(messages), read, form, shape, dtype, stored)
    labels = ["height", "width", "channel"][: len(shape)]
    content = Content(samples, describe(samples, "image", labels))
    if len(shape) == 2 and (scale := images.depth_scale(messages.name, first, samples.dtype)):
        content.metadata["depth_scale"] = scale
    return content


def _points(messages: Messages, first: Message) -> Content | None:
    keys = first.keys()
    if {"fields", "data"} <= keys and keys & {"point_step", "point_stride"}:
        fields = points.packed_fields
    elif "ranges" in keys and keys & {"angle_increment", "end_angle"}:
        fields = points.scan_fields
    elif "points" in keys and messages.kind in ("PointCloud", "CustomMsg"):
        fields = points.listed_fields
    else:
        return None
    names: list[str] = []
    for _, message in messages.decodable(range(_FIRST_TRIES)):
        try:
            found = fields(message)
        except (SampleError, *MISFITS):
            continue
        names = list(found)
        if not found.keys() & set("xyz"):
            return None
        if any(values.size for values in found.values()):
            break
    columns = clouds.columns_of(names)
    read = messages.reader(lambda message: clouds.cloud(fields(message), columns))
    samples = ComputedSamples(len(messages), read, "ragged", (None, len(columns)), np.float32)
    return Content(samples, describe(samples, "points", columns=columns))


def _signal(messages: Messages, at: int, first: Message) -> Content | None:
    seen = [first]
    count = len(messages)
    log = messages.log
    # Several nodes may publish their own joints on one topic, and JSON may leave fields out.
    if signals.has_joints(messages.kind) or messages.topic.encoding == "json":
        more = [*range(1, 32), *range(count // 2, count // 2 + 4), *range(count - 4, count)]
        seen += [message for _, message in messages.decodable(more)]
    elif any(isinstance(value, list | np.ndarray) and not len(value) for value in first.values()):
        seen += [message for _, message in messages.decodable([1, count // 2])]
    try:
        plan = signals.plan_for(messages.kind, seen)
    except MISFITS:
        plan = None
    if plan is None:
        return None
    key = f"{log.key}.{digest(messages.name, plan.columns)}"

    def table() -> Array:
        if kept := caches.recall(key):
            return kept[1][0]
        valid_message = log.message(messages.where[at])
        values = signals.read_table(log, messages.where, messages.codec, plan, valid_message)
        return caches.remember(key, None, [values])[0] if log.size >= LARGE_BYTES else values

    samples = DeferredSamples(count, (len(plan.columns),), np.float64, table)
    layout = describe(samples, "signal", None, plan.columns, plan.units, plan.groups)
    content = Content(samples, layout)
    if messages.kind == "Odometry":
        content.metadata["velocity_frame"] = "body"
    if messages.kind == "Imu" and value_at(first, ("orientation_covariance", 0)) == -1:
        # By ROS convention, a covariance of -1 means that the IMU gives no orientation.
        layout.groups.pop("orientation", None)
    return content


def _abridged(value: Any, depth: int = 0) -> Any:
    """Convert a message to JSON types, with long arrays shortened and bytes given by their size."""
    if isinstance(value, dict):
        return (
            {name: _abridged(item, depth + 1) for name, item in value.items()}
            if depth < 32
            else "…"
        )
    if isinstance(value, bytes):
        return f"<{len(value):,} bytes>"
    if isinstance(value, list | np.ndarray):
        rest = [f"<{len(value) - _SHOWN_ITEMS:,} more>"] if len(value) > _SHOWN_ITEMS else []
        return [_abridged(item, depth + 1) for item in value[:_SHOWN_ITEMS]] + rest
    return value.item() if isinstance(value, np.generic) else value


def _text(messages: Messages) -> Content:
    package = re.split(r"[/.:]", messages.topic.type)[0].replace("foxglove_msgs", "foxglove")
    levels = _LEVELS.get(package) if messages.kind == "Log" else None

    def text(message: Message) -> str:
        if levels:
            level = levels.get(message.get("level", 0), "LOG")
            return (
                f"{level} {message.get('name', '')}: {message.get('msg', message.get('message'))}"
            )
        rest = [value for name, value in message.items() if name not in ("header", "timestamp")]
        if len(rest) == 1 and isinstance(rest[0], str):
            return rest[0]
        return json.dumps(_abridged(message), ensure_ascii=False)

    samples = ComputedSamples(len(messages), messages.reader(text), "text", (), object)
    if messages.kind in TRANSFORMS:
        # Our own layouts store only this text, so it must include every transform in full.
        whole = messages.reader(
            lambda message: json.dumps(message, ensure_ascii=False, default=str)
        )
        samples = TransformSamples(len(messages), whole, partial(read_transforms, messages))
    return Content(samples, describe(samples, "text"))

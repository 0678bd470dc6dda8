"""Deciding what kind of channel each topic is, from its type and its first message."""

from __future__ import annotations

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from hfcore.errors import HyperframeError, SampleError, TooLargeError
from hfcore.model.finding import Finding, assumed, unreadable
from hfcore.model.layout import Layout, describe
from hfcore.model.log_lines import log_levels
from hfcore.model.messages import (
    TRANSFORMS,
    FieldPath,
    Message,
    frame_id_of,
    short_type,
    timestamp_of,
)
from hfcore.model.samples import ComputedSamples, Samples, Shape
from hfcore.model.sources import ListedSamples, probe
from hfcore.model.transform_topics import TransformSamples
from hfcore.readers import clouds
from hfcore.readers.left_out import fields_left_out
from hfcore.readers.logs import images, points, signals, streams
from hfcore.readers.logs.codecs import bytes_of
from hfcore.readers.logs.messages import MISFITS, Messages
from hfcore.readers.logs.topic_table import TopicTable
from hfcore.readers.logs.transforms import as_json, read_texts, read_transforms
from hfcore.readers.px4 import PX4_PACKAGE, units_and_groups
from hfcore.timing.units import Array, counted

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
_SHOWN_ITEMS = 64
_FIRST_TRIES = 8
_INSPECTED_MESSAGES = 32
"""How many of the first messages, and of the others, give the columns of a signal that may vary."""
_SHORT_BYTES = 2**13
"""Longer messages are maps, paths and the like, which are slow to decode and have few columns."""
_MEASURED_LOG_BYTES = 2**23
"""In a log this small, it takes no noticeable time to find the messages of unusual length too."""


@dataclass
class Content:
    """Everything that makes up a channel except its timestamps."""

    samples: Samples
    layout: Layout
    metadata: dict[str, Any] = field(default_factory=dict)
    stamped: bool = False
    findings: list[Finding] = field(default_factory=list)
    field_units: dict[FieldPath, str] = field(default_factory=dict)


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
    tries = [*range(_FIRST_TRIES), *messages.spread(_FIRST_TRIES)]
    at, first = next(messages.decodable(tries), (0, None))
    if first is None:
        _refuse_if_too_large(messages.__getitem__)
        if messages.log.defined(messages.topic) != messages.topic:
            raise HyperframeError(
                f"its messages do not fit the .msg files of {messages.topic.type}. "
                "Pass --msg-folder with the version that was recorded",
                code="bad_definitions",
                options=["msg_folder"],
            )
        raise HyperframeError(f"its messages are damaged or are not {messages.topic.type}")
    content = _images(messages, first) or _points(messages, first)
    if content is None and messages.kind not in _TEXT_TYPES:
        content = _signal(messages, at, first)
    content = content or _text(messages)
    for count, cause in messages.undecodable:
        text = f"{messages.name} has {counted(count, 'message')} that stay empty, because {cause}."
        content.findings.append(unreadable(messages.name, text, count=count))
    content.stamped = timestamp_of(first) is not None or messages.kind in TRANSFORMS
    if frame_id := frame_id_of(first):
        content.metadata["frame_id"] = frame_id
    child_frame = first.get("child_frame_id") or first.get("body_frame_id")
    if isinstance(child_frame, str) and child_frame and content.layout.kind == "signal":
        content.metadata["child_frame_id"] = child_frame.lstrip("/")
    return content


def _refuse_if_too_large(read: Callable[[int], Any]) -> None:
    """For a topic of which nothing could be read: name the limit, if one is the cause."""
    try:
        read(0)
    except TooLargeError as error:
        raise HyperframeError(f"its messages are too large: {error}", code=error.code) from error
    except SampleError:
        return


def _images(messages: Messages, first: Message) -> Content | None:
    count = len(messages)
    form = first.get("format") or first.get("encoding")
    samples: Samples
    findings = []
    if {"height", "width", "encoding", "step", "data"} <= first.keys():
        read = messages.reader(images.raw_image)
        image = probe(count, read)
        if image is None:
            read(0)  # This raises the error that names the unknown encoding.
        samples = ComputedSamples(count, read, "regular", *_shape_and_type(image))
        findings = fields_left_out(messages.name, ["alpha"] if images.has_alpha(first) else [])
    elif messages.kind not in _COMPRESSED or "data" not in first:
        return None
    elif codec := streams.codec_named(str(form)):
        packet = messages.reader(lambda message: bytes(bytes_of(message["data"])))
        frames = streams.PacketFrames(codec, count, packet)
        key = frames.first_key()
        image = None if key is None else probe(1, lambda _: frames.read(key))
        samples = streams.VideoSamples(frames, *_shape_and_type(image))
        if key:
            early = f"{counted(key, 'image')} before its first keyframe"
            text = f"{messages.name} has {early}, which stay empty."
            findings = [unreadable(messages.name, text, "note", count=key)]
    else:
        read = messages.reader(images.compressed_image)
        stored = messages.reader(images.stored_image)
        image = probe(count, read)
        if image is None:
            _refuse_if_too_large(read)
        samples = ComputedSamples(count, read, "encoded", *_shape_and_type(image), stored)
    if image is None:
        text = (
            f"{messages.name} has images in the format {str(form)[:40]!r} that cannot be decoded."
        )
        findings = [unreadable(messages.name, text, count=count)]
    labels = ["height", "width", "channel"][: len(samples.shape)]
    content = Content(samples, describe(samples, "image", labels), findings=findings)
    if len(labels) == 2 and (scale := images.depth_scale(messages.name, first, samples.dtype)):
        content.metadata["depth_scale"] = scale
    return content


def _shape_and_type(image: Array | None) -> tuple[Shape, Any]:
    return ((None, None), np.uint8) if image is None else (image.shape, image.dtype)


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
    seen: list[dict[str, Array]] = []
    unread: list[str] = []
    # The first cloud that has points, and the last, in case the driver was changed on the way.
    for indexes in (range(_FIRST_TRIES), messages.spread(2)[1:]):
        for _, message in messages.decodable(indexes):
            with suppress(SampleError, *MISFITS):
                seen.append(fields(message))
                unread += points.unread_parts(message)
                if any(values.size for values in seen[-1].values()):
                    break
    if seen and not seen[0].keys() & set("xyz"):
        return None
    names = list(dict.fromkeys(name for found in seen for name in found))
    columns = clouds.columns_of(names)
    dtype = np.result_type(np.float32, *(clouds.dtype_for(found, columns) for found in seen))
    read = messages.reader(lambda message: points.cloud_of(fields(message), columns, dtype))
    samples = ComputedSamples(len(messages), read, "ragged", (None, len(columns)), dtype)
    content = Content(samples, describe(samples, "points", columns=columns))
    unread += clouds.all_columns_of(names)[len(columns) :]
    content.findings += fields_left_out(messages.name, list(dict.fromkeys(unread)))
    content.findings += clouds.rounding_findings(messages.name, seen, columns, dtype)
    return content


def _inspected(messages: Messages, first: int) -> list[int]:
    """The messages from which a signal's columns are chosen, besides the `first` that decodes."""
    count, log = len(messages), messages.log
    if not any(part.codec.fields_vary for part in messages.parts):
        return messages.spread(2)
    indexes = [1, *messages.spread(3)]
    # Several nodes may publish their own joints on one topic, and JSON may leave fields out.
    if signals.has_joints(messages.kind) or messages.topic.encoding == "json":
        middle = range(count // 2, count // 2 + 4)
        indexes = [*range(_INSPECTED_MESSAGES), *middle, *range(count - 4, count), *indexes]
    if log.size < _MEASURED_LOG_BYTES and len(log.message(messages.where[first])) < _SHORT_BYTES:
        lengths = log.heads(messages.where, 1)[1]
        longest = np.unique(lengths, return_index=True)[1][-_INSPECTED_MESSAGES:]
        indexes += [*sorted(longest.tolist()), *messages.spread(_INSPECTED_MESSAGES)]
    return indexes


def _signal(messages: Messages, at: int, first: Message) -> Content | None:
    name = messages.name
    seen = [first, *(message for _, message in messages.decodable(_inspected(messages, at)))]
    try:
        plan = signals.plan_for(messages.kind, seen)
        findings = fields_left_out(name, signals.left_out(plan, seen) if plan else [])
    except MISFITS:
        return None
    if plan is None:
        return None
    # Older PX4 versions count a latitude in 1e-7 degrees, which a `gps` group cannot be in.
    if messages.topic.type.startswith(PX4_PACKAGE) and not isinstance(first.get("lat"), int):
        px4_units, groups = units_and_groups(messages.kind, plan.columns)
        plan = replace(plan, units=px4_units, groups=groups)
    samples = TopicTable(messages, plan)
    layout = describe(samples, "signal", None, plan.columns, plan.units, plan.groups)
    for rule in plan.rules:
        absent = [rule.holds_for(message) for message in seen]
        if all(absent) and messages.kind == "Imu":
            # The sensor lacks that part altogether.
            for group, members in plan.groups.items():
                if members == rule.columns:
                    del layout.groups[group]
        elif any(absent):
            text = f"{name} has NaN for {', '.join(rule.columns)} where {rule.reason}."
            findings.append(assumed(name, text, code="absent_values"))
    if plan.wide:
        listed = ", ".join(plan.columns[-len(plan.wide) :])
        text = (
            f"{name} has integers that are rounded to 53 bits. Add {listed} for the exact values."
        )
        findings.append(assumed(name, text, code="rounded_integers"))
    content = Content(samples, layout, findings=findings)
    units = zip(plan.locate(first), plan.units or (), strict=False)
    content.field_units = {path: unit for path, unit in units if path}
    if messages.kind == "Odometry":
        content.metadata["velocity_frame"] = "body"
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
    levels = log_levels(messages.topic.type)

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
        in_bulk = partial(read_texts, messages), partial(read_transforms, messages)
        samples = TransformSamples(len(messages), messages.reader(as_json), *in_bulk)
    return Content(samples, describe(samples, "text"))

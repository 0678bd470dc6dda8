"""Boxes, cuboids and range labels as topics that Foxglove draws."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from hfcore.exporters.logs.converting import STRING, Converter, NewTopic
from hfcore.exporters.logs.ros_messages import header, ros_time
from hfcore.geometry import cuboid
from hfcore.geometry.rigid import pose_row
from hfcore.model.annotations.box import BOX
from hfcore.model.annotations.cuboid import CUBOID
from hfcore.model.annotations.edits import COLOURS
from hfcore.model.channel import Channel
from hfcore.model.frame import Hyperframe
from hfcore.model.labels import labelled
from hfcore.model.messages import Message
from hfcore.timing.units import Array

_TYPES = {
    BOX.kind: "foxglove_msgs/msg/ImageAnnotations",
    CUBOID.kind: "visualization_msgs/msg/MarkerArray",
}
_LINE_LOOP = 2
_CUBE, _TEXT, _DELETE_ALL = 1, 9, 3
_USUAL_COLOUR = COLOURS[0]
_TEXT_HEIGHT_M = 0.5

Record = dict[str, Any]


def _rgba(colour: str, alpha: float = 1.0) -> Message:
    red, green, blue = (value / 255 for value in bytes.fromhex(colour[1:7]))
    return {"r": red, "g": green, "b": blue, "a": alpha}


def _title(record: Record) -> str:
    label, track = str(record.get("label", "object")), record.get("track", -1)
    return label if track < 0 else f"{label} {track}"


def _boxes(records: list[Record], colours: Mapping[str, str], time_ns: int) -> Message:
    outlines, texts = [], []
    for record in records:
        x, y, width, height = (record[name] for name in BOX.fields)
        corners = [(x, y), (x + width, y), (x + width, y + height), (x, y + height)]
        colour = _rgba(colours.get(record.get("label", ""), _USUAL_COLOUR))
        stamped = {"timestamp": ros_time(time_ns)}
        points = [{"x": across, "y": down} for across, down in corners]
        outlines.append(
            stamped
            | {"type": _LINE_LOOP, "points": points, "outline_color": colour, "thickness": 2}
        )
        look = {"font_size": 14, "text_color": _rgba("#000000"), "background_color": colour}
        texts.append(stamped | look | {"position": points[0], "text": _title(record)})
    return {"points": outlines, "texts": texts}


def _cuboids(records: list[Record], colours: Mapping[str, str], stamped: Message) -> Message:
    markers = [{"header": stamped, "action": _DELETE_ALL}]
    for number, record in enumerate(records):
        geometry = np.array([record.get(name, 0.0) for name in CUBOID.fields])
        x, y, z, *rotation = pose_row(cuboid.pose(geometry)).tolist()
        colour = colours.get(record.get("label", ""), _USUAL_COLOUR)
        turned = {"orientation": dict(zip("xyzw", rotation, strict=True))}
        above = z + record["height"] / 2 + _TEXT_HEIGHT_M
        cube = {
            "ns": str(record.get("label", "object")),
            "type": _CUBE,
            "pose": turned | {"position": {"x": x, "y": y, "z": z}},
            "scale": {"x": record["length"], "y": record["width"], "z": record["height"]},
            "color": _rgba(colour, 0.4),
        }
        text = {
            "ns": "names",
            "type": _TEXT,
            "pose": turned | {"position": {"x": x, "y": y, "z": above}},
            "scale": dict.fromkeys("xyz", _TEXT_HEIGHT_M),
            "color": _rgba(colour),
            "text": _title(record),
        }
        markers.append({"header": stamped, "id": 2 * number + 1} | cube)
        markers.append({"header": stamped, "id": 2 * number + 2} | text)
    return {"markers": markers}


def can_be_drawn(channel: Channel) -> bool:
    return channel.kind in _TYPES


def track_topic(
    converter: Converter, name: str, frame: Hyperframe, frame_id: str, log_ns: Array
) -> NewTopic:
    """A message for each image or scan, so that one without annotations clears the last."""
    tracks = frame.channels[name]
    type = _TYPES[tracks.kind]
    colours = {label: known.colour for label, known in frame.context.edits.classes.items()}

    def payloads() -> Iterator[bytes]:
        times_ns = (tracks.timestamps_ns + converter.shift_ns).tolist()
        for time_ns, found in zip(times_ns, tracks, strict=True):
            rows = [] if found is None else found.tolist()
            records = [dict(zip(tracks.dtype.names or (), row, strict=True)) for row in rows]
            if tracks.kind == BOX.kind:
                message = _boxes(records, colours, time_ns)
            else:
                message = _cuboids(records, colours, header(time_ns, frame_id))
            yield converter.encoder.encode(type, message)

    return NewTopic(converter.free_name(name), type, log_ns, payloads())


def label_topics(
    converter: Converter, frame: Hyperframe, start_ns: int, stop_ns: int
) -> Iterator[NewTopic]:
    """For each tier, the labels that hold, sent whenever they change between these times."""
    tiers: dict[str, dict[int, list[tuple[str, int]]]] = defaultdict(lambda: defaultdict(list))
    for start, stop, (tier, label) in labelled(frame):
        if start < stop_ns and stop > start_ns:
            tiers[tier][max(start, start_ns)].append((label, 1))
            tiers[tier][min(stop, stop_ns)].append((label, -1))
    for tier, changes in tiers.items():
        times_ns = sorted(time_ns for time_ns in changes if time_ns < stop_ns)
        depths: dict[str, int] = {}
        payloads = []
        for time_ns in times_ns:
            for label, step in changes[time_ns]:
                depths[label] = depths.get(label, 0) + step
            depths = {label: depth for label, depth in depths.items() if depth}
            payloads.append(converter.encoder.encode(STRING, {"data": ", ".join(sorted(depths))}))
        log_ns = converter.log_times(np.array(times_ns, np.int64))
        yield NewTopic(converter.free_name(f"labels/{tier}"), STRING, log_ns, payloads)

"""Channels as topics of the standard ROS types, with their calibration and transforms."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from hfcore.errors import SampleError
from hfcore.exporters.base import Output
from hfcore.exporters.cleaning import kept_times, unreadable_note
from hfcore.exporters.image_files import checked_image_file
from hfcore.exporters.logs.frame_ids import RosFrames
from hfcore.exporters.logs.ros_messages import Encoder, header, timestamp_columns, topic_name
from hfcore.exporters.logs.signal_topics import pose_columns, signal_topics
from hfcore.exporters.rows import as_text
from hfcore.geometry.lens import Lens
from hfcore.model import imaging
from hfcore.model.calibration import lens_of
from hfcore.model.channel import Channel
from hfcore.model.frame import Hyperframe
from hfcore.model.messages import Message, short_type
from hfcore.model.poses import has_poses, has_transforms, poses_of
from hfcore.model.samples import as_array
from hfcore.readers.logs.topics import CAMERA_INFO_TYPES
from hfcore.timing.units import Array

STRING = "std_msgs/msg/String"
_TF = "tf2_msgs/msg/TFMessage"
_FLOAT32, _FLOAT64 = 7, 8
"""PointField's numbers for these types."""
_MILLIMETRE = 0.001


@dataclass(eq=False)
class NewTopic:
    name: str
    type: str
    log_ns: Array
    payloads: Iterable[bytes | None]
    """One for each time, or `None` where there is nothing to write."""
    latched: bool = False


def _camera_info(lens: Lens, size: tuple[int, int]) -> Message:
    fx, fy, cx, cy = lens.intrinsics
    model, count = "plumb_bob", 5
    if lens.fisheye:
        model, count = "equidistant", 4
    elif any(lens.distortion[5:]):
        model, count = "rational_polynomial", 8
    width, height = lens.size_or(size)
    return {
        "width": width,
        "height": height,
        "distortion_model": model,
        "d": lens.distortion[:count],
        "k": [fx, 0, cx, 0, fy, cy, 0, 0, 1],
        "r": np.eye(3),
        "p": [fx, 0, cx, 0, 0, fy, cy, 0, 0, 0, 1, 0],
    }


def _is_measurement(channel: Channel) -> bool:
    """Whether its pixels are numbers such as depth, which ROS sends uncompressed."""
    one_value = imaging.channel_count(channel.shape[1:]) == 1
    is_deep = channel.dtype not in (np.uint8, np.uint16) or "depth_scale" in channel.metadata
    return one_value and is_deep


def _measurement(channel: Channel, row: int) -> Message:
    """By REP 118, depth is millimetres as 16 bits or metres as floats."""
    image, scale = imaging.plain(channel.samples.read(row)), channel.metadata.get("depth_scale", 1)
    if image.dtype == np.uint16 and scale == _MILLIMETRE:
        encoding, image = "16UC1", image.astype("<u2")
    else:
        encoding, image = "32FC1", (image * scale).astype("<f4")
    height, width = image.shape
    layout = {"height": height, "width": width, "step": width * image.itemsize}
    return layout | {"encoding": encoding, "data": image.tobytes()}


def _compressed_image(channel: Channel, row: int) -> Message:
    data, suffix = checked_image_file(channel, row)
    return {"format": "jpeg" if suffix == ".jpg" else "png", "data": data}


def _point_cloud(channel: Channel, row: int) -> Message:
    points = np.asarray(channel.samples.read(row))
    wide = not np.can_cast(points.dtype, np.float32)
    points = points.astype("<f8" if wide else "<f4")
    names = channel.columns
    if points.shape[1] == 2:
        points, names = np.pad(points, ((0, 0), (0, 1))), ["x", "y", "z"]
    datatype, step = _FLOAT64 if wide else _FLOAT32, points.shape[1] * points.itemsize
    fields = [
        {"name": name, "offset": at * points.itemsize, "datatype": datatype, "count": 1}
        for at, name in enumerate(["x", "y", "z", *names[3:]])
    ]
    return {
        "height": 1,
        "width": len(points),
        "fields": fields,
        "point_step": step,
        "row_step": step * len(points),
        "data": points.tobytes(),
        "is_dense": bool(np.isfinite(points[:, :3]).all()),
    }


class Converter:
    """`frame` is `whole` after the cuts. Poses come from `whole`, so no cut moves their origin.

    `shift_ns` is added to every time, and `lag_ns` to the log times as well.
    """

    def __init__(
        self,
        whole: Hyperframe,
        frame: Hyperframe,
        encoder: Encoder,
        output: Output,
        taken: Iterable[str],
        shift_ns: int = 0,
        lag_ns: int = 0,
    ) -> None:
        self.frame, self.encoder, self.output = frame, encoder, output
        self.shift_ns, self.lag_ns = shift_ns, lag_ns
        self.whole, self.frames = whole, RosFrames(whole)
        self._taken = set(taken)

    def free_name(self, name: str) -> str:
        """A name under which no other topic lies."""
        base = free = topic_name(name)
        count = 1
        while free in self._taken:
            count += 1
            free = f"{base}_{count}"
        self._taken.add(free)
        return free

    def log_times(self, times_ns: Array) -> Array:
        return times_ns + (self.shift_ns + self.lag_ns)

    def _each(
        self, name: str, topic: str, type: str, message: Callable[[int], Message | None]
    ) -> NewTopic:
        """A topic with a message for each sample of a channel, made when it is written."""
        channel, frame_id = self.frame.channels[name], self.frames.frame_id(name)

        def payloads() -> Iterator[bytes | None]:
            unreadable = 0
            for row, time_ns in enumerate(channel.timestamps_ns.tolist()):
                try:
                    fields = message(row)
                except SampleError:
                    unreadable += 1
                    fields = None
                stamped = {"header": header(time_ns + self.shift_ns, frame_id)}
                yield None if fields is None else self.encoder.encode(type, stamped | fields)
            if unreadable:
                self.output.note(unreadable_note(name, unreadable))

        latched = bool(channel.metadata.get("latched"))
        return NewTopic(topic, type, self.log_times(channel.timestamps_ns), payloads(), latched)

    def _camera(self, name: str, base: str, channel: Channel) -> Iterator[NewTopic]:
        if _is_measurement(channel):
            image = partial(_measurement, channel)
            yield self._each(name, f"{base}/image_raw", "sensor_msgs/msg/Image", image)
        else:
            image = partial(_compressed_image, channel)
            type = "sensor_msgs/msg/CompressedImage"
            yield self._each(name, f"{base}/image_raw/compressed", type, image)

        def info(row: int) -> Message | None:
            lens = lens_of(channel, row)
            size = imaging.size_of(channel.shape[1:]) or (0, 0)
            return _camera_info(lens, size) if lens else None

        if lens_of(channel):
            yield self._each(name, f"{base}/camera_info", "sensor_msgs/msg/CameraInfo", info)

    def _signal(self, name: str, base: str, channel: Channel) -> Iterator[NewTopic]:
        times_ns = channel.timestamps_ns + self.shift_ns
        frame_id = self.frames.frame_id(name)
        poses = None
        if has_poses(whole := self.frames.channels[name]):
            poses = poses_of(whole)[whole.timebase.rows_of(as_array(channel.timebase.positions))]
        parts = signal_topics(name, channel, poses, frame_id, times_ns, self.encoder, self.output)
        for suffix, (type, payloads) in parts.items():
            topic = base if len(parts) == 1 else self.free_name(f"{base}/{suffix}")
            yield NewTopic(topic, type, times_ns + self.lag_ns, payloads)

    def channel_topics(self, name: str) -> Iterator[NewTopic]:
        channel = self.frame.channels[name]
        was_info = short_type(str(channel.metadata.get("type"))) in CAMERA_INFO_TYPES
        if not len(channel) or was_info or has_transforms(channel):
            return  # Calibration and transforms are written anew, from what they say.
        base = self.free_name(name)
        if channel.kind == "image":
            yield from self._camera(name, base, channel)
        elif channel.kind == "points":
            type = "sensor_msgs/msg/PointCloud2"
            yield self._each(name, base, type, partial(_point_cloud, channel))
        elif channel.kind == "signal" and channel.dtype.kind in "biuf":
            yield from self._signal(name, base, channel)
        else:
            yield self._each(
                name, base, STRING, lambda row: {"data": as_text(channel.samples.read(row)) or ""}
            )

    def transform_topics(self, start_ns: int) -> Iterator[NewTopic]:
        static = []
        for edge in self.frames.edges():
            ends = {"header": header(start_ns + self.shift_ns, edge.parent)}
            transform: Message = ends | {"child_frame_id": edge.child}
            if edge.times_ns is None:
                parts = edge.poses[0, :3], edge.poses[0, 3:]
                move, turn = (dict(zip("xyzw", part.tolist(), strict=False)) for part in parts)
                static.append(transform | {"transform": {"translation": move, "rotation": turn}})
                continue
            kept = kept_times(self.whole, self.output.recipe, edge.source, edge.times_ns)
            if self.whole.context.pose_channels:  # A view keeps the poses beyond its own ends.
                kept &= (edge.times_ns >= self.whole.start_ns) & (
                    edge.times_ns < self.whole.stop_ns
                )
            if kept.any():
                first = ("transforms", 0)
                times_ns = edge.times_ns[kept] + self.shift_ns
                columns = timestamp_columns((*first, "header", "stamp"), times_ns)
                columns |= pose_columns(
                    (*first, "transform"), "translation", "rotation", edge.poses[kept]
                )
                payloads = self.encoder.encode_rows(_TF, {"transforms": [transform]}, columns)
                yield NewTopic("/tf", _TF, times_ns + self.lag_ns, payloads)
        if static:
            payload = self.encoder.encode(_TF, {"transforms": static})
            yield NewTopic("/tf_static", _TF, self.log_times(np.array([start_ns])), [payload], True)

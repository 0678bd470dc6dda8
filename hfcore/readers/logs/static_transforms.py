"""Camera intrinsics and sensor extrinsics from a log's CameraInfo and static transforms."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from hfcore.geometry.rigid import is_pose, rigid_matrix
from hfcore.geometry.transform_tree import StaticEdge, TransformTree
from hfcore.model import calibration, imaging
from hfcore.model.messages import (
    FOXGLOVE_TRANSFORMS,
    TRANSFORMS,
    Message,
    Transform,
    frame_id_of,
    transforms_in,
)
from hfcore.model.transform_topics import is_static_topic
from hfcore.readers.logs.messages import Messages
from hfcore.readers.logs.topics import CAMERA_INFO_TYPES, Content
from hfcore.timing.units import Array

_STATIC_MESSAGES = 200
_TRANSPORTS = re.compile(r"/(compressed|compressedDepth|ffmpeg|foxglove|h264|video)$")
_KNOWN_MODELS = ("", "plumb_bob", "rational_polynomial", "equidistant", "fisheye", "kannala_brandt")


def is_static(name: str, messages: Messages) -> bool:
    if messages.kind not in TRANSFORMS:
        return False
    if is_static_topic(name):
        return True
    if messages.kind not in FOXGLOVE_TRANSFORMS or len(messages) > _STATIC_MESSAGES:
        return False
    # Foxglove has no topic for static transforms: those that are sent once are static.
    children = [item.child for item in _static_transforms(messages)]
    return len(children) == len(set(children))


def _static_transforms(messages: Messages) -> Iterator[Transform]:
    """From the first and the last messages: some nodes repeat static transforms all the time."""
    count = len(messages)
    ends = [*range(min(count, _STATIC_MESSAGES)), *range(count - _STATIC_MESSAGES, count)]
    for _, message in messages.decodable(ends):
        yield from transforms_in(message)


def _static_tree(topics: Mapping[str, Messages]) -> TransformTree:
    static = [messages for name, messages in topics.items() if is_static(name, messages)]
    latest = {item.child: item for messages in static for item in _static_transforms(messages)}
    tree = TransformTree()
    for item in latest.values():
        if is_pose(np.array([item.pose]))[0]:
            tree.add(
                StaticEdge(item.parent, item.child, rigid_matrix(item.pose[3:], item.pose[:3]))
            )
    return tree


def _info_for(name: str, image: Content, infos: Mapping[str, Message]) -> Message | None:
    """The CameraInfo in an image topic's namespace, or else the only one with its frame id."""
    folder = _TRANSPORTS.sub("", name).rpartition("/")[0]
    frame = image.metadata.get("frame_id")
    same_namespace = [
        n for n in infos if n.rpartition("/")[0] in (folder, name, name.rpartition("/")[0])
    ]
    same_frame = [n for n in infos if frame and frame_id_of(infos[n]) == frame]
    both = [n for n in same_namespace if n in same_frame]
    unframed = [n for n in same_namespace if folder or not (frame and frame_id_of(infos[n]))]
    for found in (both, unframed, same_frame):
        if len(found) == 1 or (found and found is both):
            return infos[found[0]]
    return None


def _intrinsics(name: str, info: Message, shape: Any) -> tuple[dict[str, Any], Array] | None:
    """A camera's intrinsics, and the transform from its projection frame to its `frame_id`."""
    fields = {key.lower(): value for key, value in info.items()}
    matrix = np.array(fields["k"], float).reshape(3, 3)
    frame_from_camera = np.eye(4)
    model, distortion = str(fields.get("distortion_model", "")), list(fields.get("d", ()))
    if re.search(r"(\b|_)rect", name) and np.any(fields.get("p", ())):
        projection = np.array(fields["p"], float).reshape(3, 4)
        matrix, distortion, model = projection[:, :3], [], ""
        # A stereo pair that shares one frame has its baseline in the projection.
        frame_from_camera[:3, 3] = -np.linalg.solve(matrix, projection[:, 3])
    if not matrix[0, 0] or not np.isfinite(matrix).all() or model.lower() not in _KNOWN_MODELS:
        return None
    given, actual = (fields["width"], fields["height"]), imaging.size_of(shape)
    size = given if all(given) else actual or given
    intrinsics = calibration.lens(
        matrix[[0, 1, 0, 1], [0, 1, 2, 2]].tolist(), size, distortion, model
    )
    if actual and actual != size:
        intrinsics = calibration.scaled(intrinsics, size, actual)
    return intrinsics, frame_from_camera


def calibrate(contents: Mapping[str, Content], topics: Mapping[str, Messages]) -> None:
    tree = _static_tree(topics)
    infos = {
        n: contents[n].first for n, messages in topics.items() if messages.kind in CAMERA_INFO_TYPES
    }
    for name, messages in topics.items():
        content = contents[name]
        frame_from_camera = np.eye(4)
        frame = content.metadata.get("frame_id", "")
        found: dict[str, Any] = {}
        if content.layout.kind == "image" and (info := _info_for(name, content, infos)):
            frame = frame or frame_id_of(info)
            with suppress(KeyError, ValueError, TypeError):
                found, frame_from_camera = _intrinsics(name, info, content.samples.shape) or (
                    found,
                    frame_from_camera,
                )
        elif content.layout.kind == "text":
            continue
        elif content.layout.kind == "signal" and "position" in content.layout.groups:
            # A pose's `frame_id` is the world frame. The sensor's frame is its `child_frame_id`.
            frame = content.metadata.get("child_frame_id", "")
        sensor = content.layout.kind != "signal" or messages.kind in ("Imu", "Odometry")
        if frame and (sensor or frame in tree):
            root = tree.root_of(frame) if frame in tree else frame
            root_from_frame = tree.transform(root, frame) if frame in tree else np.eye(4)
            found = calibration.mounting(root_from_frame @ frame_from_camera, root) | found
        if found:
            content.metadata[calibration.KEY] = found

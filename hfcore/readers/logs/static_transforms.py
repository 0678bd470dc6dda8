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
from hfcore.model.finding import assumed
from hfcore.model.messages import (
    FOXGLOVE_TRANSFORMS,
    TRANSFORMS,
    Transform,
    transforms_in,
)
from hfcore.model.transform_topics import is_static_topic
from hfcore.readers.logs.camera_info import CameraInfo
from hfcore.readers.logs.messages import MISFITS, Messages
from hfcore.readers.logs.topics import CAMERA_INFO_TYPES, Content

_STATIC_MESSAGES = 200
_TRANSPORTS = re.compile(r"/(compressed|compressedDepth|ffmpeg|foxglove|h264|video)$")
_FIRST_INFOS = 8
_SAME_BASELINE = 0.25
"""By what share of the calibrated baseline the distance between two cameras' frames may differ."""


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


def _info_for(name: str, image: Content, infos: Mapping[str, CameraInfo]) -> str | None:
    """The CameraInfo topic in an image's namespace, or else the only one with its frame id."""
    folder = _TRANSPORTS.sub("", name).rpartition("/")[0]
    frame = image.metadata.get("frame_id")
    same_namespace = [
        n for n in infos if n.rpartition("/")[0] in (folder, name, name.rpartition("/")[0])
    ]
    same_frame = [n for n in infos if frame and infos[n].frame_id == frame]
    both = [n for n in same_namespace if n in same_frame]
    unframed = [n for n in same_namespace if folder or not (frame and infos[n].frame_id)]
    for found in (both, unframed, same_frame):
        if len(found) == 1 or (found and found is both):
            return found[0]
    return None


def _camera_infos(messages: Messages) -> list[CameraInfo]:
    """Some of a topic's messages. Those without a calibration count only if all are so."""
    infos = []
    for _, message in messages.decodable([*range(_FIRST_INFOS), *messages.spread(3)]):
        with suppress(*MISFITS):
            infos.append(CameraInfo.of(message))
    return [info for info in infos if info.is_calibrated] or infos


def _first_of_pair(
    info: CameraInfo, frame: str, infos: Mapping[str, CameraInfo], tree: TransformTree
) -> CameraInfo | None:
    """For the second camera of a stereo pair, the camera whose frame its images name.

    `None` if they name their own frame, which has the baseline in it already.
    """
    baseline = float(np.linalg.norm(info.baseline))
    if not baseline:
        return None
    firsts = [other for other in infos.values() if other.is_calibrated and not other.baseline.any()]
    for other in firsts:
        if other.frame_id == frame:
            return other
    for other in firsts:
        if frame in tree and other.frame_id in tree and tree.joins(frame, other.frame_id):
            apart = np.linalg.norm(tree.transform(frame, other.frame_id)[:3, 3])
            if abs(apart - baseline) < _SAME_BASELINE * baseline:
                return None
    return info


def calibrate(contents: Mapping[str, Content], topics: Mapping[str, Messages]) -> None:
    tree = _static_tree(topics)
    seen = {n: _camera_infos(m) for n, m in topics.items() if m.kind in CAMERA_INFO_TYPES}
    infos = {name: found[0] for name, found in seen.items() if found}
    for name, messages in topics.items():
        content = contents[name]
        frame_from_camera = np.eye(4)
        frame = content.metadata.get("frame_id", "")
        found: dict[str, Any] = {}
        if content.layout.kind == "image" and (topic := _info_for(name, content, infos)):
            info = infos[topic]
            content.metadata["camera_info"] = topic
            frame = frame or info.frame_id
            rectified = bool(re.search(r"(\b|_)rect", name) and info.projection[0, 0])
            remarks = ["has no intrinsics, because its calibration is damaged"]
            with suppress(*MISFITS):
                first = _first_of_pair(info, frame, infos, tree)
                frame_from_camera = info.frame_from_camera(rectified, first)
                found, remarks = info.intrinsics(rectified, imaging.size_of(content.samples.shape))
            if found and not all(map(info.same_as, seen[topic])):
                remarks.append(f"has the first calibration of {topic}, which changes later")
            content.findings += [
                assumed(name, f"{name} {remark}.", "warning", code="calibration")
                for remark in remarks
            ]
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

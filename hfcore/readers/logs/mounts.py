"""Calibration from a log's camera information and static transforms."""

from __future__ import annotations

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from hfcore.model import calibration, pictures
from hfcore.readers.logs.codecs import Message, frame_id_of
from hfcore.readers.logs.points import pose_matrix
from hfcore.readers.logs.topics import LENSES, TRANSFORMS, Content, Messages
from hfcore.timing.units import Array

_STATIC_MESSAGES = 200
_TRANSPORTS = re.compile(r"/(compressed|compressedDepth|ffmpeg|foxglove|h264|video)$")
_KNOWN_MODELS = ("", "plumb_bob", "rational_polynomial", "equidistant", "fisheye", "kannala_brandt")

Tree = dict[str, tuple[str, Array]]
"""Each frame's parent, and the matrix `parent_from_frame`."""


def is_static(name: str, messages: Messages) -> bool:
    # Foxglove has no static topic: a transform that is sent once is one.
    once = messages.kind.startswith("Frame") and len(messages) == 1
    return messages.kind in TRANSFORMS and ("static" in name or once)


def _static_tree(topics: Mapping[str, Messages]) -> Tree:
    tree: Tree = {}
    for name, messages in topics.items():
        if not is_static(name, messages):
            continue
        for _, message in messages.sound(range(min(len(messages), _STATIC_MESSAGES))):
            for item in message.get("transforms", [message]):
                with suppress(KeyError, AttributeError, TypeError):
                    parent = item.get("parent_frame_id", frame_id_of(item)).lstrip("/")
                    move = item.get("transform", item)
                    matrix = pose_matrix(move["translation"], move["rotation"])
                    tree[item["child_frame_id"].lstrip("/")] = (parent, matrix)
    return tree


def _mount(tree: Tree, frame: str) -> tuple[str, Array]:
    """The root above `frame`, and `root_from_frame`."""
    matrix, seen = np.eye(4), set[str]()
    while frame in tree and frame not in seen:
        seen.add(frame)
        frame, step = tree[frame]
        matrix = step @ matrix
    return frame, matrix


def _info_for(name: str, picture: Content, infos: Mapping[str, Message]) -> Message | None:
    """The camera information beside a picture's topic, or else the only one in its frame."""
    folder = _TRANSPORTS.sub("", name).rpartition("/")[0]
    frame = picture.metadata.get("frame_id")
    beside = [n for n in infos if n.rpartition("/")[0] in (folder, name, name.rpartition("/")[0])]
    framed = [n for n in infos if frame and frame_id_of(infos[n]) == frame]
    both = [n for n in beside if n in framed]
    unframed = [n for n in beside if folder or not (frame and frame_id_of(infos[n]))]
    for found in (both, unframed, framed):
        if len(found) == 1 or (found and found is both):
            return infos[found[0]]
    return None


def _lens(name: str, info: Message, shape: Any) -> tuple[dict[str, Any], Array] | None:
    """A camera's lens, and the matrix from the frame it projects from to the one it names."""
    fields = {key.lower(): value for key, value in info.items()}
    matrix, move = np.array(fields["k"], float).reshape(3, 3), np.eye(4)
    model, distortion = str(fields.get("distortion_model", "")), list(fields.get("d", ()))
    if re.search(r"(\b|_)rect", name) and np.any(fields.get("p", ())):
        projection = np.array(fields["p"], float).reshape(3, 4)
        matrix, distortion, model = projection[:, :3], [], ""
        # A stereo pair that shares one frame has its baseline in the projection.
        move[:3, 3] = -np.linalg.solve(matrix, projection[:, 3])
    if not matrix[0, 0] or not np.isfinite(matrix).all() or model.lower() not in _KNOWN_MODELS:
        return None
    given, actual = (fields["width"], fields["height"]), pictures.size_of(shape)
    size = given if all(given) else actual or given
    lens = calibration.lens(matrix[[0, 1, 0, 1], [0, 1, 2, 2]].tolist(), size, distortion, model)
    return calibration.scaled(lens, size, actual) if actual and actual != size else lens, move


def calibrate(contents: Mapping[str, Content], topics: Mapping[str, Messages]) -> None:
    tree = _static_tree(topics)
    parents = {parent for parent, _ in tree.values()}
    infos = {n: contents[n].first for n, messages in topics.items() if messages.kind in LENSES}
    for name, messages in topics.items():
        content, move = contents[name], np.eye(4)
        frame = content.metadata.get("frame_id", "")
        found: dict[str, Any] = {}
        if content.layout.kind == "image" and (info := _info_for(name, content, infos)):
            frame = frame or frame_id_of(info)
            with suppress(KeyError, ValueError, TypeError):
                found, move = _lens(name, info, content.samples.shape) or (found, move)
        elif content.layout.kind == "text":
            continue
        elif content.layout.kind == "signal" and "position" in content.layout.groups:
            # A pose's own frame is the world that it moves in.
            moving = content.first.get("child_frame_id") or content.first.get("body_frame_id")
            frame = str(moving or "").lstrip("/")
        sensor = content.layout.kind != "signal" or messages.kind in ("Imu", "Odometry")
        if frame and (sensor or frame in tree or frame in parents):
            root, matrix = _mount(tree, frame)
            if np.isfinite(matrix).all():
                found = calibration.mounting(matrix @ move, root) | found
        if found:
            content.metadata[calibration.KEY] = found

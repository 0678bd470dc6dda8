"""CVAT XML 1.1, for images and for video."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from os.path import splitext
from pathlib import Path
from typing import Any
from xml.etree import ElementTree as xml

from hfcore.errors import HyperframeError
from hfcore.labelformats import kitti_tracklets
from hfcore.labelformats.base import (
    NOT_BOXES,
    LabelFormat,
    LabelledImage,
    Labels,
    Shape,
    only_file,
    source_names,
    stated_size,
)
from hfcore.labelformats.documents import add_element, checking, parse_xml, root_tag, write_xml
from hfcore.labelformats.shapes import (
    ELLIPSE,
    MASK,
    POLYGON,
    attribute_text,
    bounding_box,
    centred_box,
)
from hfcore.model.annotations.attribute_changes import as_changes, changing_names
from hfcore.model.annotations.box import Box

_TEXT_ATTRIBUTE = {"input_type": "text", "default_value": "", "values": ""}
TrackBoxes = dict[int, tuple[Any, dict[str, Any]]]
"""A track's record and attributes on each frame that it is on."""


def find(path: Path) -> Path | None:
    return only_file(path, ".xml", lambda file: root_tag(file) == "annotations")


def _box(element: Any) -> Box | None:
    """The box around a shape, before it is turned; `None` if the shape has no area."""

    def numbers(*names: str) -> list[float]:
        return [float(element.attrib[name]) for name in names]

    if element.tag == "box":
        left, top, right, bottom = numbers("xtl", "ytl", "xbr", "ybr")
        return min(left, right), min(top, bottom), abs(right - left), abs(bottom - top)
    if element.tag == ELLIPSE:
        return centred_box(*numbers("cx", "cy", "rx", "ry"))
    if element.tag == POLYGON and element.get("points"):
        return bounding_box(re.split("[,;]", element.get("points")))
    if element.tag == MASK and element.get("rle"):
        left, top, width, height = numbers("left", "top", "width", "height")
        return left, top, width, height
    return None


def _shape(element: Any, box: Box, image: int | str, label: str, track: str | None) -> Shape:
    attributes = {item.get("name"): item.text or "" for item in element.iter("attribute")}
    occluded, outside, keyframe = (
        element.get(name) == "1" for name in ("occluded", "outside", "keyframe")
    )
    turn = float(element.get("rotation") or 0)
    outline = "" if element.tag == "box" else element.tag
    return Shape(image, box, label, track, occluded, outside, keyframe, attributes, turn, outline)


def read(path: Path, encoding: str | None) -> Labels:
    if tracklets := kitti_tracklets.find(path):
        return kitti_tracklets.read(tracklets, encoding, cvat=True)
    root = parse_xml(path, encoding, "annotations")
    tasks = root.findall("meta/project/tasks/task")
    items = [item for item in root if item.tag in ("image", "track")]
    if len(tasks) > 1:
        labels = Labels("CVAT", tasks=_project_tasks(tasks, items))
    else:
        task = next(root.iterfind("meta//size/.."), xml.Element("task"))
        labels = _task_labels(task, items, 0)
        labels.size = labels.size or _original_size(root.find("meta"))
        labels.source_names = source_names(path.parent)
        labels.exported = bool(labels.source_names)
        # Our own exports list every box, so their tracks must not be interpolated over omitted
        # frames.
        labels.bridged = not labels.exported
    for label in root.iterfind("meta//labels/label"):
        colour = label.findtext("color", "")
        labels.classes[label.findtext("name", "")] = (
            colour if re.fullmatch("#[0-9a-fA-F]{6}", colour) else None
        )
    labels.classes.pop("", None)
    return labels


def _original_size(parent: Any) -> tuple[int, int] | None:
    size = None if parent is None else parent.find(".//original_size")
    return None if size is None else stated_size(size.findtext("width"), size.findtext("height"))


def _number(task: Any, tag: str) -> int:
    return int(task.findtext(tag, "").strip() or 0)


def _step(task: Any) -> int:
    found = re.search(r"step\s*=\s*([1-9][0-9]*)", task.findtext("frame_filter", ""))
    return int(found[1]) if found else 1


def _project_tasks(tasks: list[Any], items: list[Any]) -> list[Labels]:
    """A project numbers the frames of each subset's tasks one after another."""
    by_task: dict[str, list[Any]] = {task.findtext("id", "").strip(): [] for task in tasks}
    for item in items:
        if item.get("task_id") not in by_task:
            raise HyperframeError(
                f"It holds several tasks, and a <{item.tag}> names none of them. "
                "Export one task from CVAT."
            )
        by_task[item.get("task_id")].append(item)
    found = []
    offsets: Counter[str] = Counter()
    used_names: dict[str, Counter[str]] = {}
    for task, own in zip(tasks, by_task.values(), strict=True):
        subset = task.findtext("subset", "")
        if task.findtext("mode") != "interpolation":
            _restore_names(own, used_names.setdefault(subset, Counter()))
        found.append(_task_labels(task, own, offsets[subset]))
        offsets[subset] += _number(task, "start_frame") + _step(task) * _number(task, "size")
    return found


def _restore_names(items: list[Any], used: Counter[str]) -> None:
    """A project adds `_1` to the second image of a name in a subset, `_2` to the third, ..."""
    for item in items:
        if item.tag == "image":
            stem, suffix = splitext(item.get("name", ""))
            original, _, number = stem.rpartition("_")
            if used[original] and number == str(used[original]):
                stem = original
                item.set("name", stem + suffix)
            used[stem] += 1


def _task_labels(task: Any, items: list[Any], offset: int) -> Labels:
    """`offset` is the number that the file gives to the first frame of the task's video."""
    labels = Labels("CVAT", bridged=True, dumps_frames=True, step=_step(task))
    labels.size = _original_size(task)
    labels.made_for = tuple(filter(None, (task.findtext("source"), task.findtext("name"))))
    # A job, or a task on part of a video, numbers its frames as the whole video does.
    whole = _number(task, "start_frame") == 0 and labels.step == 1
    if whole and any(item.tag == "track" for item in items):
        labels.length = _number(task, "size") or None
    for at, item in enumerate(items):
        name = item.get("name", "")
        if item.tag == "image":
            dumped = re.fullmatch("frame_([0-9]+)", name)
            if dumped and offset:
                name = f"frame_{int(dumped[1]) - offset:06}"
            labels.images.append(name)
            if size := stated_size(item.get("width"), item.get("height")):
                labels.sizes[name] = size
        track = str(at) if item.tag == "track" else None
        shapes = []
        for element in item:
            image = int(element.get("frame", 0)) - offset if track else name
            with checking(f"A <{element.tag}> on {image!r}"):
                box = _box(element)
            if box:
                label = (item if track else element).get("label") or "object"
                shapes.append(_shape(element, box, image, label, track))
            elif element.tag != "attribute" and element.get("outside") != "1":
                labels.skipped[NOT_BOXES] += 1
                if element.tag != "tag":
                    labels.unboxed.add(image)
        labels.shapes += _with_held_attributes(shapes) if track else shapes
    return labels


def _with_held_attributes(shapes: list[Shape]) -> list[Shape]:
    """A track's shapes. An attribute that one omits keeps its value, and empty text ends it."""
    valued = {name for shape in shapes for name, text in shape.attributes.items() if text}
    held: dict[str, Any] = {}
    found = []
    for shape in sorted(shapes, key=lambda shape: shape.image):
        held |= shape.attributes
        own = {name: text for name, text in held.items() if text or name not in valued}
        found.append(replace(shape, attributes=own))
    return found


def _add_box(parent: xml.Element, box: Any, attributes: Mapping[str, Any], **more: object) -> None:
    x, y, w, h = (float(box[name]) for name in "xywh")
    corners = {"xtl": x, "ytl": y, "xbr": x + w, "ybr": y + h}
    rounded = {name: f"{value:.3f}" for name, value in corners.items()}
    element = add_element(
        parent, "box", None, **more, occluded=int(box["occluded"]), **rounded, z_order=0
    )
    for name, value in attributes.items():
        add_element(element, "attribute", attribute_text(value), name=name)


def write(path: Path, images: Sequence[LabelledImage], colours: Mapping[str, str]) -> None:
    """Write the video form, with every box a keyframe, if there are tracks; else the image form."""
    video = any((image.boxes["track"] >= 0).any() for image in images)
    root = xml.Element("annotations")
    add_element(root, "version", "1.1")
    task = add_element(add_element(root, "meta"), "task")
    facts = {"size": len(images), "mode": "interpolation" if video else "annotation"}
    for tag, value in (facts | {"start_frame": 0, "stop_frame": len(images) - 1}).items():
        add_element(task, tag, value)
    listed = add_element(task, "labels")
    attribute_names = {name for image in images for given in image.attributes for name in given}
    tracks = _tracks(images)
    mutable = {name for boxes in tracks for name in _changing(boxes)}
    for name, colour in colours.items():
        label = add_element(listed, "label")
        add_element(label, "name", name)
        add_element(label, "color", colour)
        declared = add_element(label, "attributes")
        for attribute in sorted(attribute_names):
            element = add_element(declared, "attribute")
            add_element(element, "name", attribute)
            # CVAT keeps one value for a whole track, unless the attribute is mutable.
            add_element(element, "mutable", str(attribute in mutable))
            for tag, text in _TEXT_ATTRIBUTE.items():
                add_element(element, tag, text)
    if video:
        size = add_element(task, "original_size")
        add_element(size, "width", images[0].size[0])
        add_element(size, "height", images[0].size[1])
        _add_tracks(root, tracks, len(images))
    else:
        for number, image in enumerate(images):
            width, height = image.size
            element = add_element(
                root, "image", id=number, name=image.name, width=width, height=height
            )
            for box, attributes in zip(image.boxes, image.attributes, strict=True):
                _add_box(element, box, attributes, label=box["label"])
    write_xml(path, root)


def _tracks(images: Sequence[LabelledImage]) -> list[TrackBoxes]:
    tracks: dict[object, TrackBoxes] = {}
    for number, image in enumerate(images):
        for at, box in enumerate(image.boxes):
            key = int(box["track"]) if box["track"] >= 0 else (number, at)
            tracks.setdefault(key, {})[number] = box, image.attributes[at]
    return list(tracks.values())


def _changing(boxes: TrackBoxes) -> set[str]:
    _, changes = as_changes(list(boxes), [attributes for _, attributes in boxes.values()])
    return changing_names(changes)


def _add_tracks(root: xml.Element, tracks: list[TrackBoxes], length: int) -> None:
    for at, boxes in enumerate(tracks):
        first, _ = next(iter(boxes.values()))
        track = add_element(root, "track", id=at, label=first["label"], source="file")
        # CVAT would hold an attribute's last value where a box omits it.
        unset = dict.fromkeys(sorted(_changing(boxes)), "")
        for number, (box, given) in boxes.items():
            attributes = unset | given
            _add_box(track, box, attributes, frame=number, keyframe=1, outside=0)
            # Without an `outside` box, CVAT would continue the track into later frames.
            if number + 1 not in boxes and number + 1 < length:
                _add_box(track, box, attributes, frame=number + 1, keyframe=1, outside=1)


FORMAT = LabelFormat("CVAT", find, read)

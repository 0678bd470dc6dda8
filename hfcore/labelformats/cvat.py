"""CVAT XML 1.1, for images and for video."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from xml.etree import ElementTree as xml

from hfcore.errors import HyperframeError
from hfcore.labelformats.base import (
    NOT_BOXES,
    LabelFormat,
    LabelledImage,
    Labels,
    Shape,
    only_file,
    source_names,
)
from hfcore.text.encoding import parse_file

_NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def find(path: Path) -> Path | None:
    return only_file(path, ".xml", ("<",))


def _shape(element: Any, image: int | str, label: str, track: str | None) -> Shape:
    left, top, right, bottom = (float(element.get(n)) for n in ("xtl", "ytl", "xbr", "ybr"))
    attributes = {item.get("name"): item.text or "" for item in element.iter("attribute")}
    if float(element.get("rotation", 0)):
        attributes["rotation"] = float(element.get("rotation"))
    flags = [element.get(name) == "1" for name in ("occluded", "outside", "keyframe")]
    box = (min(left, right), min(top, bottom), abs(right - left), abs(bottom - top))
    return Shape(image, box, label, track, flags[0], flags[1], flags[2], attributes)


def read(path: Path, encoding: str | None) -> Labels:
    from defusedxml.ElementTree import fromstring

    root = parse_file(path, lambda data: fromstring(data.lstrip()), encoding)
    if root.tag != "annotations":
        raise HyperframeError(
            f"It is not CVAT's XML: its root is <{root.tag}>, not <annotations>. "
            "Export the labels as CVAT, COCO, YOLO or MOT.",
            code="other_format",
        )
    names = source_names(path.parent)
    # Our own exports list every box, so their tracks must not be interpolated over omitted frames.
    labels = Labels("CVAT", bridged=not names, source_names=names, dumps_frames=True)
    if root.find("track") is not None and (count := root.findtext("meta/*/size", "")).isdigit():
        # A job, or a task on part of a video, numbers its frames as the whole video does.
        from_start = root.findtext("meta/*/start_frame", "0") == "0"
        whole = from_start and not root.findtext("meta/*/frame_filter")
        labels.length = int(count) if whole else None
    for label in root.iterfind("meta//labels/label"):
        colour = label.findtext("color", "")
        labels.classes[label.findtext("name", "")] = (
            colour if re.fullmatch("#[0-9a-fA-F]{6}", colour) else None
        )
    labels.classes.pop("", None)
    if (size := root.find("meta//original_size")) is not None:
        labels.size = int(size.findtext("width")), int(size.findtext("height"))
    for at, parent in enumerate(root):
        if parent.tag not in ("image", "track"):
            continue
        if parent.tag == "image":
            labels.images.append(parent.get("name"))
        for element in parent:
            if element.tag != "box":
                labels.skipped[NOT_BOXES] += (
                    element.get("outside") != "1" and element.tag != "attribute"
                )
            elif parent.tag == "image":
                labels.shapes.append(
                    _shape(element, parent.get("name"), element.get("label") or "object", None)
                )
            else:
                labels.shapes.append(
                    _shape(
                        element, int(element.get("frame")), parent.get("label") or "object", str(at)
                    )
                )
    return labels


def _add(parent: xml.Element, tag: str, text: object = None, **attributes: object) -> xml.Element:
    element = xml.SubElement(
        parent, tag, {k: _NOT_XML.sub("\ufffd", str(v)) for k, v in attributes.items()}
    )
    element.text = None if text is None else _NOT_XML.sub("\ufffd", str(text))
    return element


def _add_box(parent: xml.Element, box: Any, attributes: Mapping[str, Any], **more: object) -> None:
    x, y, w, h = (float(box[name]) for name in "xywh")
    corners = {"xtl": x, "ytl": y, "xbr": x + w, "ybr": y + h}
    rounded = {name: f"{value:.3f}" for name, value in corners.items()}
    element = _add(parent, "box", None, **more, occluded=int(box["occluded"]), **rounded, z_order=0)
    for name, value in attributes.items():
        _add(element, "attribute", value, name=name)


def write(path: Path, images: Sequence[LabelledImage], colours: Mapping[str, str]) -> None:
    """Write the video form, with every box a keyframe, if there are tracks; else the image form."""
    video = any((image.boxes["track"] >= 0).any() for image in images)
    root = xml.Element("annotations")
    _add(root, "version", "1.1")
    task = _add(_add(root, "meta"), "task")
    facts = {"size": len(images), "mode": "interpolation" if video else "annotation"}
    for tag, value in (facts | {"start_frame": 0, "stop_frame": len(images) - 1}).items():
        _add(task, tag, value)
    listed = _add(task, "labels")
    attribute_names = {
        name
        for image in images
        for track in image.boxes["track"].tolist()
        for name in image.attributes.get(track, ())
    }
    for name, colour in colours.items():
        label = _add(listed, "label")
        _add(label, "name", name)
        _add(label, "color", colour)
        declared = _add(label, "attributes")
        for attribute in sorted(attribute_names):
            element = _add(declared, "attribute")
            for tag, text in (("name", attribute), ("mutable", "False"), ("input_type", "text")):
                _add(element, tag, text)
    if video:
        size = _add(task, "original_size")
        _add(size, "width", images[0].size[0])
        _add(size, "height", images[0].size[1])
        _add_tracks(root, images)
    else:
        for number, image in enumerate(images):
            width, height = image.size
            element = _add(root, "image", id=number, name=image.name, width=width, height=height)
            for box in image.boxes:
                _add_box(element, box, {}, label=box["label"])
    xml.indent(root)
    xml.ElementTree(root).write(path, "utf-8", xml_declaration=True)


def _add_tracks(root: xml.Element, images: Sequence[LabelledImage]) -> None:
    tracks: dict[object, dict[int, Any]] = {}
    for number, image in enumerate(images):
        for at, box in enumerate(image.boxes):
            key = int(box["track"]) if box["track"] >= 0 else (number, at)
            tracks.setdefault(key, {})[number] = box
    for at, boxes in enumerate(tracks.values()):
        track = _add(root, "track", id=at, label=next(iter(boxes.values()))["label"], source="file")
        for number, box in boxes.items():
            attributes = images[number].attributes.get(int(box["track"]), {})
            _add_box(track, box, attributes, frame=number, keyframe=1, outside=0)
            # Without an `outside` box, CVAT would continue the track into later frames.
            if number + 1 not in boxes and number + 1 < len(images):
                _add_box(track, box, attributes, frame=number + 1, keyframe=1, outside=1)


FORMAT = LabelFormat("CVAT", find, read)

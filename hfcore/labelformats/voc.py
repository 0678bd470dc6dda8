"""Pascal VOC: an XML file for each image."""

from __future__ import annotations

import math
import re
from pathlib import Path
from typing import Any
from xml.etree import ElementTree as xml

from hfcore.errors import reading
from hfcore.labelformats.attributes import IGNORED, TRUNCATED, is_ignored, is_set
from hfcore.labelformats.base import LabelFormat, LabelledImage, Labels, Shape, head, stated_size
from hfcore.labelformats.documents import (
    add_element,
    checking,
    files_like,
    files_to_read,
    parse_xml,
    root_tag,
    within_limit,
    write_xml,
)
from hfcore.labelformats.shapes import (
    POLYGON,
    attribute_text,
    bounding_box,
    centred_box,
    shape_from_attributes,
)

_PATTERN = "*.[xX][mM][lL]"
_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_OUR_NAME = "hfviewer"
_NO_POSE = "Unspecified"


def _is_voc(file: Path) -> bool:
    return root_tag(file) == "annotation" and bool(re.search("<(filename|size|bndbox)", head(file)))


def find(path: Path) -> Path | None:
    return path if any(files_like(path, _PATTERN, _is_voc)) else None


def read(path: Path, encoding: str | None) -> Labels:
    labels = Labels("Pascal VOC")
    for image, file in files_to_read(path, _PATTERN, _is_voc, labels).items():
        with reading(file, "Pascal VOC"):
            _add_image(labels, parse_xml(within_limit(file), encoding, "annotation"), image)
    return labels


def _text(element: Any, tag: str) -> str:
    return str(element.findtext(tag, "")).strip()


def _add_image(labels: Labels, root: Any, image: str) -> None:
    labels.images.append(image)
    labels.exported = _text(root, "source/annotation") == _OUR_NAME
    if name := _text(root, "filename"):
        labels.other_names[image] = name
    if size := stated_size(root.findtext("size/width"), root.findtext("size/height")):
        labels.sizes[image] = size
    for number, item in enumerate(root.iterfind("object"), 1):
        labels.skipped["parts of objects"] += len(item.findall("part"))
        with checking(f"Object {number}"):
            if not is_set(_text(item, "deleted")):
                labels.shapes.append(_shape(item, image))


def _numbers(element: Any, tags: tuple[str, ...]) -> list[float]:
    texts = {child.tag: child.text or "" for child in element}
    return [float(texts[tag].replace(",", ".")) for tag in tags]


def _shape(item: Any, image: str) -> Shape:
    attributes: dict[str, Any] = {
        _text(entry, "name"): entry.findtext("value", "")
        for entry in item.iterfind("attributes/attribute")
    }
    for tag, name in (("difficult", IGNORED), ("truncated", TRUNCATED), ("occluded", "occluded")):
        if is_set(_text(item, tag)):
            attributes.setdefault(name, 1)
    if _text(item, "pose") not in ("", _NO_POSE):
        attributes["pose"] = _text(item, "pose")
    # Roboflow writes <x1>, <y1>, <x2>, ... and MIT's LabelMe writes <pt><x>, <y>.
    vertices = [e.text for e in item.iterfind("polygon//*") if re.fullmatch(r"[xy]\d*", e.tag)]
    if (turned := item.find("robndbox")) is not None:
        x, y, width, height, angle = _numbers(turned, ("cx", "cy", "w", "h", "angle"))
        box = centred_box(x, y, width / 2, height / 2)
        attributes["rotation"] = math.degrees(angle)
    elif (corners := item.find("bndbox")) is not None:
        box = bounding_box(_numbers(corners, _CORNERS))
    elif vertices:
        box = bounding_box(vertices)
    else:
        raise KeyError("bndbox")
    label = _text(item, "name") or "object"
    return shape_from_attributes(image, box, label, attributes, POLYGON if vertices else "")


def write_image(path: Path, image: LabelledImage) -> None:
    root = xml.Element("annotation")
    add_element(root, "folder", Path(image.name).parent.name)
    add_element(root, "filename", Path(image.name).name)
    add_element(add_element(root, "source"), "annotation", _OUR_NAME)
    size = add_element(root, "size")
    for tag, value in zip(("width", "height", "depth"), (*image.size, 3), strict=True):
        add_element(size, tag, value)
    add_element(root, "segmented", 0)
    for box, given in zip(image.boxes.tolist(), image.attributes, strict=True):
        x, y, w, h, track, label, _, occluded = box
        attributes = dict(given)
        item = add_element(root, "object")
        add_element(item, "name", label)
        add_element(item, "pose", attributes.pop("pose", _NO_POSE))
        add_element(item, "truncated", int(is_set(attributes.pop(TRUNCATED, 0))))
        add_element(item, "difficult", int(is_ignored(given)))
        add_element(item, "occluded", int(occluded))
        corners = add_element(item, "bndbox")
        for tag, value in zip(_CORNERS, (x, y, x + w, y + h), strict=True):
            # Whole numbers have no decimal point, because many readers call int() on them.
            add_element(corners, tag, f"{value:.2f}".removesuffix(".00"))
        attributes.pop(IGNORED, None)
        if track >= 0:
            attributes["track_id"] = track
        listed = add_element(item, "attributes") if attributes else item
        for name, value in attributes.items():
            entry = add_element(listed, "attribute")
            add_element(entry, "name", name)
            add_element(entry, "value", attribute_text(value))
    # lxml refuses text with a declaration, which is how TensorFlow's converter reads these files.
    write_xml(path, root, declaration=False)


FORMAT = LabelFormat("Pascal VOC", find, read)

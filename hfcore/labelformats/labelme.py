"""labelme: a JSON file for each image."""

from __future__ import annotations

import math
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from hfcore.errors import reading
from hfcore.labelformats.base import (
    NOT_BOXES,
    LabelFormat,
    Labels,
    Shape,
    parse_json,
    stated_size,
)
from hfcore.labelformats.documents import (
    checking,
    files_like,
    files_to_read,
    has_json_keys,
    within_limit,
)
from hfcore.labelformats.shapes import CIRCLE, MASK, POLYGON, ROTATED, box_of_points, centred_box

_PATTERN = "*.[jJ][sS][oO][nN]"
_KEYS = re.compile(r'"(imagePath|imageData|shape_type)"\s*:|"shapes"\s*:\s*\[\s*\{\s*"label"')
"""Any of these will do, because an embedded image may push the others out of the file's head."""
_OUTLINES = {
    "rectangle": "",
    "polygon": POLYGON,
    "circle": CIRCLE,
    "mask": MASK,
    "oriented_rectangle": ROTATED,
    "rotation": ROTATED,  # X-AnyLabeling's name for it.
}


def _is_labelme(file: Path) -> bool:
    return has_json_keys(file, _KEYS)


def find(path: Path) -> Path | None:
    return path if any(files_like(path, _PATTERN, _is_labelme)) else None


def read(path: Path, encoding: str | None) -> Labels:
    labels = Labels("labelme")
    for image, file in files_to_read(path, _PATTERN, _is_labelme, labels).items():
        data = parse_json(within_limit(file), encoding)
        with reading(file, "labelme"), checking("It"):
            _add_image(labels, data, image)
    return labels


def _add_image(labels: Labels, data: dict[str, Any], image: str) -> None:
    labels.images.append(image)
    if data.get("imagePath"):
        labels.other_names[image] = str(data["imagePath"])
    if size := stated_size(data.get("imageWidth"), data.get("imageHeight")):
        labels.sizes[image] = size
    labels.skipped["flags of whole images"] += sum(map(bool, (data.get("flags") or {}).values()))
    objects: dict[object, Shape] = {}
    for number, item in enumerate(data["shapes"], 1):
        with checking(f"Shape {number}"):
            shape = _shape(item, image)
        if shape is None:
            labels.skipped[NOT_BOXES] += 1
            labels.unboxed.add(image)
            continue
        # Polygons with one label and group are the visible parts of one object.
        grouped = shape.outline == POLYGON and "group_id" in shape.attributes
        key = (shape.label, shape.attributes["group_id"]) if grouped else number
        objects[key] = _joined(objects[key], shape) if key in objects else shape
    labels.shapes += objects.values()


def _joined(first: Shape, second: Shape) -> Shape:
    corners = [c for x, y, w, h in (first.box, second.box) for c in ((x, y), (x + w, y + h))]
    return replace(first, box=box_of_points(corners))


def _shape(item: dict[str, Any], image: str) -> Shape | None:
    outline = _OUTLINES.get(item.get("shape_type") or "polygon")
    if outline is None:
        return None
    if outline == CIRCLE:
        (x, y), (rim_x, rim_y) = (map(float, point) for point in item["points"])
        radius = math.hypot(rim_x - x, rim_y - y)
        box = centred_box(x, y, radius, radius)
    else:
        box = box_of_points(item["points"])
    attributes = {name: True for name, is_on in (item.get("flags") or {}).items() if is_on}
    for name in ("group_id", "description", "score"):
        if item.get(name) not in (None, ""):
            attributes[name] = item[name]
    occluded = bool(attributes.pop("occluded", False))
    label = str(item["label"] or "object")
    return Shape(image, box, label, occluded=occluded, attributes=attributes, outline=outline)


FORMAT = LabelFormat("labelme", find, read)

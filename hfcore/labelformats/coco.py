"""COCO detection JSON."""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from hfcore.errors import HyperframeError
from hfcore.labelformats.attributes import CROWD, IGNORED, SCORE, is_ignored, is_set
from hfcore.labelformats.base import (
    NOT_BOXES,
    LabelFormat,
    LabelledImage,
    Labels,
    Shape,
    only_file,
    stated_size,
)
from hfcore.text.encoding import parse_file


def find(path: Path) -> Path | None:
    return only_file(path, ".json", ("{",))


def read(path: Path, encoding: str | None) -> Labels:
    data = parse_file(path, json.loads, encoding)
    labels = Labels("COCO")
    if "images" not in data or "annotations" not in data:
        raise HyperframeError(
            'It is not COCO: it lacks "images" or "annotations". '
            "Export the labels as COCO, CVAT, YOLO or MOT.",
            code="other_format",
        )
    names = {str(c["id"]): str(c.get("name") or c["id"]) for c in data.get("categories", ())}
    files = {str(entry["id"]): str(entry["file_name"]) for entry in data["images"]}
    labels.classes = dict.fromkeys(names.values())
    labels.images = list(files.values())
    labels.exported = all("source_index" in entry for entry in data["images"])
    for entry in data["images"]:
        if size := stated_size(entry.get("width"), entry.get("height")):
            labels.sizes[str(entry["file_name"])] = size
    for item in data["annotations"]:
        image = files.get(str(item["image_id"]), "")
        labels.skipped[NOT_BOXES] += bool(
            item.get("segmentation") or item.get("keypoints") or not item.get("bbox")
        )
        if item.get("bbox"):
            label = names.get(str(item["category_id"]), str(item["category_id"]))
            labels.shapes.append(_shape(item, image, label))
        else:
            labels.unboxed.add(image)
    return labels


def _shape(item: dict[str, Any], image: str, label: str) -> Shape:
    if len(item["bbox"]) != 4:
        raise HyperframeError(
            f"The bbox {item['bbox']!r:.60} is not x, y, width and height. Export plain boxes."
        )
    x, y, w, h = map(float, item["bbox"])
    # CVAT keeps what COCO has no field for among the attributes.
    attributes = dict(item.get("attributes") or {})
    track = attributes.pop("track_id", item.get("track_id", item.get("instance_id")))
    occluded, keyframe = (is_set(attributes.pop(flag, 0)) for flag in ("occluded", "keyframe"))
    rotation = float(attributes.pop("rotation", 0) or 0)
    attributes.pop("origin", None)
    if is_set(item.get("ignore")):
        attributes[IGNORED] = 1
    if is_set(item.get("iscrowd")):
        attributes.setdefault(CROWD, 1)
    if "score" in item:
        attributes[SCORE] = item["score"]
    track = None if track == -1 else track
    return Shape(image, (x, y, w, h), label, track, occluded, False, keyframe, attributes, rotation)


def write(path: Path, images: Iterable[LabelledImage], classes: Sequence[str]) -> None:
    entries: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    numbers = {name: number for number, name in enumerate(classes, 1)}
    for image in images:
        width, height = image.size
        entry = {"id": len(entries) + 1, "file_name": image.name, "width": width, "height": height}
        entries.append(entry | image.facts)
        for box, given in zip(image.boxes.tolist(), image.attributes, strict=True):
            x, y, w, h, track, label, origin, occluded = box
            attributes = given | {"occluded": occluded, "origin": origin}
            attributes.pop(CROWD, None)
            # pycocotools ignores a box only if it is a crowd, so other ignored boxes are marked as
            # crowds too. Their attributes keep the difference.
            if is_ignored(given) and not is_set(given.get(CROWD)):
                attributes[CROWD] = 0
            annotations.append({
                "id": len(annotations) + 1, "image_id": len(entries),
                "category_id": numbers[label], "bbox": [x, y, w, h], "area": w * h,
                "iscrowd": int(is_ignored(given)), "segmentation": [],
                "track_id": track, "attributes": attributes,
            })  # fmt: skip
    categories = [{"id": n, "name": name, "supercategory": ""} for name, n in numbers.items()]
    data = {"info": {}, "licenses": [], "categories": categories, "images": entries}
    with path.open("w", encoding="ascii") as file:
        json.dump(data | {"annotations": annotations}, file)


FORMAT = LabelFormat("COCO", find, read)

"""COCO detection JSON."""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from hfcore.errors import HyperframeError
from hfcore.labelformats.base import NOT_BOXES, LabelFormat, LabelledImage, Labels, Shape, only_file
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
    names = {str(c["id"]): str(c["name"]) for c in data.get("categories", ())}
    files = {str(entry["id"]): str(entry["file_name"]) for entry in data["images"]}
    labels.classes = dict.fromkeys(names.values())
    labels.images = list(files.values())
    sizes = {(entry.get("width"), entry.get("height")) for entry in data["images"]}
    labels.size = sizes.pop() if len(sizes) == 1 and None not in next(iter(sizes)) else None
    for item in data["annotations"]:
        labels.skipped[NOT_BOXES] += bool(
            item.get("segmentation") or item.get("keypoints") or not item.get("bbox")
        )
        if not item.get("bbox"):
            continue
        attributes = dict(item.get("attributes") or {})
        track = attributes.pop("track_id", item.get("track_id", item.get("instance_id")))
        occluded, keyframe = (
            bool(attributes.pop(flag, False)) for flag in ("occluded", "keyframe")
        )
        attributes.pop("origin", None)
        if item.get("iscrowd"):
            attributes["iscrowd"] = 1
        x, y, w, h = map(float, item["bbox"])
        label = names.get(str(item["category_id"]), str(item["category_id"]))
        image = files.get(str(item["image_id"]), "")
        track = None if track == -1 else track
        labels.shapes.append(
            Shape(image, (x, y, w, h), label, track, occluded, False, keyframe, attributes)
        )
    return labels


def write(path: Path, images: Iterable[LabelledImage], classes: Sequence[str]) -> None:
    entries: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    for image in images:
        width, height = image.size
        entry = {"id": len(entries) + 1, "file_name": image.name, "width": width, "height": height}
        entries.append(entry | image.facts)
        for x, y, w, h, track, label, origin, occluded in image.boxes.tolist():
            attributes = dict(image.attributes.get(track, {}))
            annotations.append({
                "id": len(annotations) + 1, "image_id": len(entries),
                "category_id": classes.index(label) + 1, "bbox": [x, y, w, h], "area": w * h,
                "iscrowd": int(bool(attributes.pop("iscrowd", 0))), "segmentation": [],
                "track_id": track,
                "attributes": attributes | {"occluded": occluded, "origin": origin},
            })  # fmt: skip
    categories = [{"id": n, "name": name, "supercategory": ""} for n, name in enumerate(classes, 1)]
    data = {"info": {}, "licenses": [], "categories": categories, "images": entries}
    with path.open("w", encoding="ascii") as file:
        json.dump(data | {"annotations": annotations}, file)


FORMAT = LabelFormat("COCO", find, read)

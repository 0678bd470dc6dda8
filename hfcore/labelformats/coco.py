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
    head,
    only_file,
    stated_size,
)
from hfcore.labelformats.documents import checking
from hfcore.labelformats.shapes import MASK, POLYGON, bounding_box, shape_from_attributes
from hfcore.text.encoding import parse_file


def find(path: Path) -> Path | None:
    return only_file(path, ".json", lambda file: head(file).lstrip().startswith("{"))


def read(path: Path, encoding: str | None) -> Labels:
    data = parse_file(path, json.loads, encoding)
    if "images" not in data or "annotations" not in data:
        raise HyperframeError(
            'Its format is not one that imports here: it lacks the "images" and "annotations" of '
            "COCO. Export the labels as COCO, CVAT, YOLO or Pascal VOC.",
            code="other_format",
        )
    labels = Labels("COCO")
    with checking("A category, a video or an image"):
        names = {str(c["id"]): str(c.get("name") or c["id"]) for c in data.get("categories", ())}
        places = _add_images(labels, data)
    labels.classes = dict.fromkeys(names.values())
    for number, item in enumerate(data["annotations"], 1):
        with checking(f"Annotation {number}"):
            task, image = places.get(str(item["image_id"]), (labels, ""))
            shape = _shape(item, image, names)
        task.skipped[NOT_BOXES] += bool(shape is None or item.get("keypoints"))
        if shape is None:
            task.unboxed.add(image)
        elif labels.tasks and task is labels:
            labels.skipped["boxes on images that the file does not list"] += 1
        else:
            task.shapes.append(shape)
    return labels


def _add_images(labels: Labels, data: dict[str, Any]) -> dict[str, tuple[Labels, str]]:
    """List the images, in a task for each video. Returns each image's task and name, by its id."""
    videos = {}
    for video in data.get("videos") or ():
        name = str(video.get("name") or video.get("file_name") or video["id"])
        videos[str(video["id"])] = Labels("COCO", made_for=(name,))
    if not all(str(entry.get("video_id")) in videos for entry in data["images"]):
        videos = {}
    labels.tasks = list(videos.values())
    labels.exported = all("source_index" in entry for entry in data["images"])
    frames = [entry.get("frame_index", entry.get("frame_id")) for entry in data["images"]]
    # MMTracking and TAO count frames from 0, and ByteTrack from 1.
    first = int(min((frame for frame in frames if frame is not None), default=0) == 1)
    if first and videos:
        labels.notes.append("Its frames were counted from 1.")
    places = {}
    for entry, frame in zip(data["images"], frames, strict=True):
        task = videos.get(str(entry.get("video_id")), labels)
        image = str(entry["file_name"])
        task.images.append(image)
        if videos and frame is not None:
            task.other_names[image] = int(frame) - first
        if size := stated_size(entry.get("width"), entry.get("height")):
            task.sizes[image] = size
        places[str(entry["id"])] = task, image
    return places


def _polygon_coordinates(item: dict[str, Any]) -> list[Any]:
    parts = item.get("segmentation")
    if not isinstance(parts, list):
        return []
    return [value for part in parts for value in (part if isinstance(part, list) else [part])]


def _shape(item: dict[str, Any], image: str, names: dict[str, str]) -> Shape | None:
    polygon = _polygon_coordinates(item)
    if polygon and not any(item.get("bbox") or ()):
        x, y, w, h = bounding_box(polygon)
    elif not item.get("bbox"):
        return None
    elif len(item["bbox"]) == 4:
        x, y, w, h = map(float, item["bbox"])
    else:
        raise HyperframeError(
            f"the bbox {item['bbox']!r:.60} is not x, y, width and height. Export plain boxes."
        )
    attributes = dict(item.get("attributes") or {})
    attributes.setdefault("track_id", item.get("track_id", item.get("instance_id")))
    if is_set(item.get("ignore")):
        attributes[IGNORED] = 1
    if is_set(item.get("iscrowd")):
        attributes.setdefault(CROWD, 1)
    if "score" in item:
        attributes[SCORE] = item["score"]
    label = names.get(str(item["category_id"]), str(item["category_id"]))
    outline = MASK if isinstance(item.get("segmentation"), dict) else ""
    return shape_from_attributes(
        image, (x, y, w, h), label, attributes, POLYGON if polygon else outline
    )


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

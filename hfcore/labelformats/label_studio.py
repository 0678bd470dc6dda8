"""Label Studio's JSON and JSON-MIN exports: images, videos, audio and time series."""

from __future__ import annotations

import re
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

from hfcore.errors import HyperframeError
from hfcore.labelformats.attributes import SCORE
from hfcore.labelformats.base import (
    NOT_BOXES,
    LabelFormat,
    Labels,
    NumberedRange,
    Shape,
    only,
    parse_json,
)
from hfcore.labelformats.documents import (
    checking,
    files_like,
    has_json_keys,
    media_name,
    within_limit,
)
from hfcore.labelformats.range_tables import add_range, parse_time
from hfcore.labelformats.shapes import ELLIPSE, POLYGON, box_of_points, centred_box
from hfcore.model.annotations.box import Box
from hfcore.text.cells import is_number
from hfcore.timing.units import decimal_ns

_TITLE = "Label Studio"
_PATTERN = "*.[jJ][sS][oO][nN]"
_KEYS = re.compile(
    r'"(from_name|annotation_id|inner_id|completed_by|(rectangle|polygon|timeseries)labels)"\s*:'
    r'|"(annotations|completions|predictions)"\s*:\s*\[\s*\{[^\[\]]{0,999}"result"'
)
_SUFFIXES = {
    "image": r"jpe?g|png|bmp|tiff?|webp|gif",
    "media": r"mp4|m4v|mov|webm|mkv|avi|wav|mp3|m4a|flac|ogg",
    "table": r"csv|tsv|txt|json",
}

Json = dict[str, Any]


def find(path: Path) -> Path | None:
    return only(path, list(files_like(path, _PATTERN, lambda file: has_json_keys(file, _KEYS))))


def read(path: Path, encoding: str | None) -> Labels:
    data = parse_json(within_limit(path), encoding)
    labels = Labels(_TITLE)
    by_file: dict[str, Labels] = {}
    tasks: dict[object, Json] = {}
    for number, entry in enumerate(data if isinstance(data, list) else [data], 1):
        with checking(f"Task {number}"):
            task = _full_task(entry)
            # JSON-MIN repeats a task for each of its annotations.
            key = (task.get("id", number), str(task["data"]))
            if tasks.setdefault(key, task) is not task:
                tasks[key]["annotations"] += task["annotations"]
    for number, task in enumerate(tasks.values(), 1):
        with checking(f"Task {task.get('id', number)}"):
            _add_task(task, labels, by_file)
    labels.tasks = list(by_file.values())
    if not any(t.images or t.shapes or t.ranges or t.numbered_ranges for t in labels.tasks):
        raise HyperframeError("It has no boxes and no ranges. Export tasks that have some.")
    return labels


def _full_task(entry: Json) -> Json:
    """A task with `data` and `annotations`, from any of the forms that are exported."""
    if "result" in entry and "task" in entry:  # Cloud storage has a file for each annotation.
        return dict(entry["task"], annotations=[entry])
    if isinstance(entry.get("data"), dict):
        return dict(entry, annotations=entry.get("annotations") or entry.get("completions") or [])
    results = [
        value | {"from_name": name, "value": value}
        for name, values in entry.items()
        if isinstance(values, list)
        for value in values
        if isinstance(value, dict)
    ]
    files = {k: v for k, v in entry.items() if isinstance(v, str) and not k.endswith("_at")}
    annotation = {"result": results, "updated_at": entry.get("updated_at")}
    return {"id": entry.get("id"), "data": files, "annotations": [annotation]}


def _chosen_results(task: Json, labels: Labels) -> list[Json] | None:
    """Those of the ground truth, or else of the latest annotation, or else of a prediction."""
    annotations = [item for item in task["annotations"] if not item.get("was_cancelled")]
    labels.skipped["cancelled annotations"] += len(task["annotations"]) - len(annotations)
    annotations.sort(key=lambda a: (bool(a.get("ground_truth")), a.get("updated_at") or ""))
    predictions = [item for item in task.get("predictions") or () if isinstance(item, dict)]
    candidates = predictions + annotations
    if not candidates:
        return None
    labels.skipped["other annotations or predictions of the same task"] += len(candidates) - 1
    if not annotations:
        labels.notes.append("Tasks without an annotation gave their predictions.")
    return list(candidates[-1]["result"])


def _regions(results: list[Json]) -> Iterator[tuple[Json, Json]]:
    """Each region's first result, and the values of all results that share its id."""
    by_id: dict[object, list[Json]] = {}
    for number, result in enumerate(results):
        by_id.setdefault(result.get("id") or number, []).append(result)
    for parts in by_id.values():
        value: Json = {"attributes": {}}
        for part in parts:
            given = part.get("value") or {}
            value |= given
            if answers := given.get("choices") or given.get("text"):
                text = answers if isinstance(answers, str) else ", ".join(map(str, answers))
                value["attributes"][part.get("from_name", "text")] = text
            if part.get("score") is not None:
                value["attributes"][SCORE] = part["score"]
        yield parts[0], value


def _files(task: Json, kind: str, result: Json) -> list[str]:
    """The files of a task's data that a result may be about."""
    files = {}
    for key, value in task["data"].items():
        if isinstance(value, list) and result.get("item_index") is not None:
            value = value[result["item_index"]]
        if isinstance(value, str):
            name = media_name(value)
            if key == result.get("to_name") or re.search(rf"(?i)\.({_SUFFIXES[kind]})$", name):
                files[key] = name
    if result.get("to_name") in files:
        return [files[result["to_name"]]]
    # A task often keeps a file's original name beside its URL.
    return list({Path(name).name: name for name in files.values()}.values())


def _file(task: Json, kind: str, result: Json) -> str:
    files = _files(task, kind, result)
    if len(files) > 1 or (kind == "image" and not files):
        raise HyperframeError(
            f"its data has {len(files)} files that {result.get('to_name', 'a region')!r} could "
            "mean. Give the file's key in the data that name."
        )
    return files[0] if files else f"task {task.get('id', '')}"


def _add_task(task: Json, labels: Labels, by_file: dict[str, Labels]) -> None:
    def labels_of(file: str, **more: Any) -> Labels:
        made_for = (file,) if file else ()
        return by_file.setdefault(file, Labels(_TITLE, relative=True, made_for=made_for, **more))

    def media_labels(file: str) -> Labels:
        return labels_of(file, bridged=True, from_start=True, media_starts={file: 0})

    results = _chosen_results(task, labels)
    images = _files(task, "image", {})
    media = _files(task, "media", {})
    if results is not None and len(images) == 1 and not media:
        labels_of("").images.append(images[0])
    if len(media) == 1 and not _files(task, "table", {}):
        media_labels(media[0])  # Even without labels, it shows which video is which.
    for number, (result, value) in enumerate(_regions(results or [])):
        names = next((v for k, v in value.items() if k.endswith("labels") and v), [""])
        tier = str(result.get("from_name", ""))
        for name in map(str, [names] if isinstance(names, str) else names):
            if "sequence" in value:
                video = media_labels(_file(task, "media", result))
                _add_track(video, value, name or "object", f"{task.get('id')}/{number}")
            elif "ranges" in value:
                media_labels(_file(task, "media", result)).numbered_ranges += [
                    NumberedRange(int(item["start"]) - 1, int(item["end"]), name, tier, True)
                    for item in value["ranges"]
                ]
            elif "timeserieslabels" in value or "instant" in value:
                _add_series_range(labels_of(_file(task, "table", result)), value, name, tier)
            elif "start" in value and (media or "original_length" in result):
                start, stop = (decimal_ns(str(value[end])) for end in ("start", "end"))
                add_range(media_labels(_file(task, "media", result)), start, stop, name, tier)
            elif value.keys() & {"x", "points", "rle", "vertices", "imageDataURL"}:
                _add_shape(labels_of(""), _file(task, "image", result), value, name)
            else:
                labels.skipped["choices, texts and relations that have no box or range"] += 1


def _fractions(box: Box) -> Box:
    x, y, width, height = (percent / 100 for percent in box)
    return x, y, width, height


def _rectangle(value: Json) -> Box:
    x, y, width, height = (float(value[name]) for name in ("x", "y", "width", "height"))
    return x, y, width, height


def _add_shape(labels: Labels, image: str, value: Json, name: str) -> None:
    if labels.images[-1:] != [image]:
        labels.images.append(image)
    if "radiusX" in value:
        outline = ELLIPSE
        box = centred_box(*(float(value[key]) for key in ("x", "y", "radiusX", "radiusY")))
    elif "points" in value:
        outline = POLYGON
        box = box_of_points(value["points"])
    elif "height" in value or "rectanglelabels" in value:
        outline = ""
        box = _rectangle(value)
    else:
        labels.skipped[NOT_BOXES] += 1
        labels.unboxed.add(image)
        return
    shape = Shape(
        image,
        _fractions(box),
        name or "object",
        attributes=value["attributes"],
        rotation_deg=float(value.get("rotation") or 0),
        outline=outline,
        turns_about_corner=not outline,
    )
    labels.shapes.append(shape)


def _add_track(labels: Labels, value: Json, name: str, track: str) -> None:
    labels.length = int(value.get("framesCount") or 0) or labels.length
    labels.held = True
    for key in value["sequence"]:
        frame = int(key["frame"])
        if key.get("time"):
            labels.rate = frame / float(key["time"])
        shape = Shape(
            frame - 1,
            _fractions(_rectangle(key)),
            name,
            track,
            keyframe=not key.get("auto"),
            attributes=value["attributes"],
            rotation_deg=float(key.get("rotation") or 0),
            turns_about_corner=True,
            ends=not key.get("enabled", True),
        )
        labels.shapes.append(shape)


def _add_series_range(labels: Labels, value: Json, name: str, tier: str) -> None:
    start = value["start"]
    stop = start if value.get("instant") else value["end"]
    if isinstance(start, str) and not is_number(start):
        add_range(labels, parse_time(start, "s", labels), parse_time(stop, "s", labels), name, tier)
    else:
        first, last = (Fraction(str(end)) for end in (start, stop))
        labels.numbered_ranges.append(NumberedRange(first, last, name, tier))


FORMAT = LabelFormat(_TITLE, find, read)

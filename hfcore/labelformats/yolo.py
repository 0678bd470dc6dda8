"""YOLO: one text file per image, with each box's class and its normalised centre and size."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from hfcore.errors import HyperframeError, reading
from hfcore.labelformats import ranges_csv
from hfcore.labelformats.attributes import SCORE
from hfcore.labelformats.base import (
    NOT_BOXES,
    LabelFormat,
    LabelledImage,
    Labels,
    Shape,
    head,
    number_rows,
    opening_rows,
)
from hfcore.labelformats.shapes import POLYGON, bounding_box
from hfcore.labelformats.yolo_dataset import INDEX_SUFFIXES, Index, label_files, read_index
from hfcore.text.encoding import read_text

_MILLION = 10**6
_BOX_COLUMNS = 5
"""The class, the centre and the size. Keypoints, a confidence and a track id may follow."""
_MAX_EXTRAS = 2
_MIN_POLYGON_COLUMNS = 7
_HUMAN_POSE_VALUES = 17 * 3
"""The keypoints of Ultralytics' pretrained pose models, whose results come with no data.yaml."""

Rows = list[list[float]]


def find(path: Path) -> Path | None:
    if path.is_dir():
        return path if label_files(path) or (path / "data.yaml").is_file() else None
    if path.suffix.lower() != ".txt":
        return path if path.suffix.lower() in INDEX_SUFFIXES else None
    return path if opening_rows(path) and not ranges_csv.has_header(head(path)) else None


def _files(path: Path, index: Index, labels: Labels) -> list[Path]:
    """The label files that were named, or else those that the named index leads to."""
    is_index = path.is_file() and path.suffix.lower() in INDEX_SUFFIXES
    files = [] if is_index else label_files(path)
    files = files or sorted({file for place in index.places for file in label_files(place)})
    if is_index:
        beside = label_files(path.parent)
        files = files or beside
        labels.skipped[f"label files that {path.name} does not list"] = len({*beside} - {*files})
    if not files:
        raise HyperframeError(
            "It leads to no label file. Correct its `path`, or import the folder of labels.",
            code="not_found",
        )
    return files


def _keypoint_values(rows: Rows) -> int | None:
    """Without `kpt_shape`, how many numbers are keypoints, if the lines cannot be polygons."""
    tails = [row[_BOX_COLUMNS:] for row in rows if len(row) > _BOX_COLUMNS + _MAX_EXTRAS]
    lengths = set(map(len, tails))
    if len(tails) > 1 and all(0 <= n - _HUMAN_POSE_VALUES <= _MAX_EXTRAS for n in lengths):
        return _HUMAN_POSE_VALUES
    # In ground truth, each keypoint's third number is its visibility: 0, 1 or 2.
    if len(lengths) == 1 and min(lengths) % 3 == 0:
        visibilities = {value for tail in tails for value in tail[2::3]}
        return min(lengths) if visibilities <= {0, 1, 2} else None
    return None


def _extras(row: list[float], keypoints: int | None, polygons: bool) -> list[float] | None:
    """The numbers that follow a line's box and keypoints; `None` if the line has no box."""
    count = len(row) - _BOX_COLUMNS
    if keypoints and 0 <= count - keypoints <= _MAX_EXTRAS:
        return row[_BOX_COLUMNS + keypoints :]
    if count == _MAX_EXTRAS:
        # A triangle has as many numbers as a box with a confidence and a track id.
        is_id = row[-1] % 1 == 0 and row[-1] >= (2 if polygons else 1)
        return row[_BOX_COLUMNS:] if is_id else None
    return row[_BOX_COLUMNS:] if 0 <= count < _MAX_EXTRAS else None


def _are_track_ids(lone: Mapping[str, list[float]]) -> bool:
    """Whether a lone number after the box is a track id, as opposed to a confidence."""
    values = {value for found in lone.values() for value in found}
    if any(value % 1 for value in values):
        return False
    from_video = all(re.search("_[1-9][0-9]*[.]txt$", image) for image in lone)
    once_each = all(len(found) == len(set(found)) for found in lone.values())
    return max(values, default=0) > 1 or (from_video and once_each)


def read(path: Path, encoding: str | None) -> Labels:
    index = read_index(path, encoding)
    labels = Labels("YOLO", relative=True, names_video=True)
    labels.classes = dict.fromkeys(index.names.values())
    files = _files(path, index, labels)
    top = Path(os.path.commonpath([file.parent for file in files])).parent
    tables = {}
    for file in files:
        with reading(file, "YOLO labels"):
            rows = number_rows(read_text(file, encoding))
            if any(len(row) >= _BOX_COLUMNS and max(row[1:_BOX_COLUMNS]) > 2 for row in rows):
                raise HyperframeError(
                    "Its boxes are in pixels. Give them as fractions of the image size."
                )
            if any(row[0] % 1 or row[0] < 0 for row in rows):
                raise HyperframeError("Each line must begin with a class number from 0.")
        tables[file.relative_to(top).as_posix()] = rows
    labels.images = list(tables)
    _add_shapes(labels, tables, index)
    return labels


def _add_shapes(labels: Labels, tables: Mapping[str, Rows], index: Index) -> None:
    every = [row for rows in tables.values() for row in rows]
    keypoints = index.keypoint_values or _keypoint_values(every)
    polygons = not keypoints and any(len(row) > _BOX_COLUMNS + _MAX_EXTRAS for row in every)
    boxes = []
    outlines = []
    lone: dict[str, list[float]] = {}
    for image, rows in tables.items():
        for row in rows:
            extras = _extras(row, keypoints, polygons)
            if extras is None and not keypoints and _is_polygon(row):
                outlines.append((image, row))
                continue
            labels.skipped[NOT_BOXES] += extras is None or len(row) > _BOX_COLUMNS + len(extras)
            if extras is None:
                labels.unboxed.add(image)
                continue
            boxes.append((image, row[:_BOX_COLUMNS], extras))
            if len(extras) == 1:
                lone.setdefault(image, []).extend(extras)
    lone_ids = _are_track_ids(lone)
    for image, (kind, x, y, w, h), extras in boxes:
        has_id = len(extras) == _MAX_EXTRAS or (bool(extras) and lone_ids)
        track = int(extras.pop()) if has_id else None
        attributes = {SCORE: extras[0]} if extras else {}
        label = index.names.get(int(kind), str(int(kind)))
        box = (x - w / 2, y - h / 2, w, h)
        labels.shapes.append(Shape(image, box, label, track, attributes=attributes))
    for image, row in outlines:
        labels.shapes.append(_polygon(image, row, index.names.get(int(row[0]), str(int(row[0])))))
    if unnamed := {int(row[0]) for row in every} - index.names.keys():
        numbers = ", ".join(map(str, sorted(unnamed)))
        labels.notes.append(f"Classes without a name are named by their numbers: {numbers}.")
    if len({len(row) for _, row in outlines}) == 1 and not boxes:
        labels.notes.append("If these lines are poses, give their kpt_shape in a data.yaml.")


def _is_polygon(row: list[float]) -> bool:
    """A keypoint's visibility of 2 cannot be a coordinate. The last number may be a track id."""
    return len(row) >= _MIN_POLYGON_COLUMNS and max(row[1:-1]) < 2


def _polygon(image: str, row: list[float], label: str) -> Shape:
    """A polygon, or the corners of an oriented box. A confidence and a track id may follow."""
    values = row[1:]
    # Coordinates are fractions, so a larger whole number is a track id.
    has_id = values[-1] % 1 == 0 and values[-1] > 1
    track = int(values.pop()) if has_id else None
    attributes = {SCORE: values.pop()} if len(values) % 2 else {}
    return Shape(image, bounding_box(values), label, track, attributes=attributes, outline=POLYGON)


def _axis(start: float, length: float, size: int) -> tuple[int, int]:
    """A box's centre and length along one axis, in millionths of the image's size.

    Its edges stay inside the image after rounding.
    """
    low, high = (round(min(max(edge / size, 0), 1) * _MILLION) for edge in (start, start + length))
    # Leave a margin of one millionth, because a reader's float arithmetic may round upwards.
    low = min(max(low, 1), _MILLION - 3)
    high = min(max(high, low + 2), _MILLION - 1)
    high -= (high - low) % 2
    return (low + high) // 2, high - low


def write_image(path: Path, image: LabelledImage, classes: Sequence[str]) -> None:
    lines = []
    for x, y, w, h, _, label, *_ in image.boxes.tolist():
        (cx, width), (cy, height) = _axis(x, w, image.size[0]), _axis(y, h, image.size[1])
        values = " ".join(f"{value / _MILLION:.6f}" for value in (cx, cy, width, height))
        lines.append(f"{classes.index(label)} {values}\n")
    path.write_text("".join(lines), newline="\n")


def write_index(path: Path, folders: Mapping[str, str], classes: Sequence[str]) -> None:
    lines = [f"{split}: {folder}" for split, folder in folders.items()]
    lines += [f"nc: {len(classes)}", "names:" if classes else "names: {}"]
    # A JSON string is valid YAML, and cannot be misread as a number or a tag.
    lines += [f"  {n}: {json.dumps(name, ensure_ascii=False)}" for n, name in enumerate(classes)]
    path.write_text("\n".join(lines) + "\n", "utf-8")


FORMAT = LabelFormat("YOLO", find, read)

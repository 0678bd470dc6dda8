"""YOLO: one text file per image, with each box's class and its normalised centre and size."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from hfcore.errors import HyperframeError, reading
from hfcore.labelformats import ranges_csv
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
from hfcore.text.encoding import parse_file, read_text
from hfcore.text.yaml_files import load_yaml

_NON_LABEL_STEMS = {"train", "val", "valid", "test", "classes", "labels", "readme"}
_MILLION = 10**6


def _files(path: Path) -> list[Path]:
    if path.suffix.lower() == ".txt" and path.is_file():
        return [path]
    folder = path if path.is_dir() else path.parent
    found = folder.rglob("[!.]*.[tT][xX][tT]")
    return sorted(file for file in found if file.stem.lower().split(".")[0] not in _NON_LABEL_STEMS)


def find(path: Path) -> Path | None:
    if path.is_dir():
        return path if _files(path) else None
    if path.suffix.lower() != ".txt":
        return path if path.suffix.lower() in (".yaml", ".yml", ".data", ".names") else None
    return path if opening_rows(path) and not ranges_csv.has_header(head(path)) else None


def _class_names(path: Path, encoding: str | None) -> dict[int, str]:
    import yaml

    as_text = partial(load_yaml, as_text=True)
    start = path if path.is_dir() else path.parent
    for folder in (start, *list(start.parents)[:2]):
        for file in sorted((*folder.glob("*.yaml"), *folder.glob("*.yml"))):
            try:
                data = parse_file(file, as_text, encoding)
            except yaml.YAMLError:
                if folder == start:
                    raise
                continue  # A YAML file in a parent folder may be unrelated.
            if isinstance(data, dict) and isinstance(names := data.get("names"), dict | list):
                pairs = names.items() if isinstance(names, dict) else enumerate(names)
                return {int(number): str(name) for number, name in pairs}
        for file in (*folder.glob("*.names"), *folder.glob("classes.txt")):
            return dict(
                enumerate(filter(None, map(str.strip, read_text(file, encoding).splitlines())))
            )
    return {}


def read(path: Path, encoding: str | None) -> Labels:
    names = _class_names(path, encoding)
    labels = Labels("YOLO", relative=True)
    labels.classes = dict.fromkeys(names.values())
    for file in _files(path):
        image = f"{file.parent.name}/{file.name}"
        labels.images.append(image)
        with reading(file, "YOLO labels"):
            for kind, *values in number_rows(read_text(file, encoding)):
                if len(values) not in (4, 5):
                    labels.skipped[NOT_BOXES] += 1
                    continue
                x, y, w, h = values[:4]
                if max(values[:4]) > 2:
                    raise HyperframeError(
                        "Its boxes are in pixels. Give them as fractions of the image size."
                    )
                label = names.get(int(kind), str(int(kind)))
                labels.shapes.append(Shape(image, (x - w / 2, y - h / 2, w, h), label))
    return labels


def _axis(start: float, length: float, size: int) -> tuple[int, int]:
    """A box's centre and length along one axis, in millionths of the image's size.

    Its edges stay inside the image after rounding.
    """
    low, high = (round(min(max(edge / size, 0), 1) * _MILLION) for edge in (start, start + length))
    # Leave a margin of one millionth, because a reader's float arithmetic may round upwards.
    low, high = max(low, 1), min(high, _MILLION - 1)
    high -= (high - low) % 2
    return (low + high) // 2, high - low


def write_image(path: Path, image: LabelledImage, classes: Sequence[str]) -> None:
    lines = []
    for x, y, w, h, _, label, *_ in image.boxes.tolist():
        (cx, width), (cy, height) = _axis(x, w, image.size[0]), _axis(y, h, image.size[1])
        if width > 0 and height > 0:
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

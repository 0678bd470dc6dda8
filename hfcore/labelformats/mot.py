"""MOTChallenge ground truth: frame, id, left, top, width, height and up to four more columns."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

from hfcore.errors import HyperframeError
from hfcore.labelformats import ranges_csv
from hfcore.labelformats.base import (
    LabelFormat,
    LabelledImage,
    Labels,
    Shape,
    head,
    number_rows,
    one_line,
    only,
    opening_rows,
    source_names,
)
from hfcore.text.encoding import read_text

_WHOLE_NUMBER = re.compile(r"-?[0-9]+([.,]0*)?|-?[0-9][.,][0-9]+[eE]\+?[0-9]+")
_STANDARD_CLASSES = (
    "pedestrian", "person on vehicle", "car", "bicycle", "motorbike", "non motorized vehicle",
    "static person", "distractor", "occluder", "occluder on the ground", "occluder full",
    "reflection", "crowd",
)  # fmt: skip


def find(path: Path) -> Path | None:
    if path.is_dir():
        places = ("gt.txt", "gt/gt.txt", "*/gt/gt.txt", "*/*/gt/gt.txt")
        return only(path, [file for place in places for file in path.glob(place)])
    rows = opening_rows(path)
    # A YOLO line with a confidence has six numbers too, but its second is a fraction.
    fits = all(6 <= len(row) <= 10 and _WHOLE_NUMBER.fullmatch(row[1]) for row in rows)
    return path if rows and fits and not ranges_csv.has_header(head(path)) else None


def read(path: Path, encoding: str | None) -> Labels:
    rows = number_rows(read_text(path, encoding))
    labels = Labels("MOT")
    if not rows or any(len(row) < 6 for row in rows):
        raise HyperframeError(
            "MOT lines need at least six numbers. Check that the file is complete."
        )
    if any(row[0] % 1 or row[1] % 1 for row in rows):
        raise HyperframeError("MOT lines must begin with two whole numbers. Check its separators.")
    labels.source_names = source_names(path.parent.parent)
    listed = path.with_name("labels.txt")
    names = (
        [n.strip() for n in read_text(listed, encoding).splitlines()]
        if listed.is_file()
        else _STANDARD_CLASSES
    )
    first = 0 if any(row[0] == 0 for row in rows) else 1
    for frame, track, x, y, w, h, *rest in rows:
        # With ten columns, the last three are world coordinates and there is no class.
        kind = int(rest[1]) if len(rest) in (2, 3) and rest[1] >= 1 else 1
        label = names[kind - 1] if kind <= len(names) and names[kind - 1] else str(kind)
        occluded = len(rest) == 3 and 0 <= rest[2] < 0.5
        number = None if track < 0 else int(track)
        labels.shapes.append(Shape(int(frame) - first, (x, y, w, h), label, number, occluded))
    return labels


def write(
    folder: Path, images: Sequence[LabelledImage], classes: Sequence[str], rate: float
) -> None:
    (folder / "gt").mkdir(parents=True, exist_ok=True)
    with (folder / "gt" / "gt.txt").open("w", newline="\n") as file:
        for number, image in enumerate(images, 1):
            for x, y, w, h, track, label, _, occluded in image.boxes.tolist():
                box = f"{x:.3f},{y:.3f},{w:.3f},{h:.3f}"
                kind = classes.index(label) + 1
                file.write(f"{number},{track},{box},1,{kind},{0 if occluded else 1}\n")
    names = "".join(one_line(name) + "\n" for name in classes)
    (folder / "gt" / "labels.txt").write_text(names, "utf-8")
    facts = {
        "name": folder.name, "imDir": "img1", "frameRate": f"{rate:.6g}",
        "seqLength": len(images), "imWidth": images[0].size[0],
        "imHeight": images[0].size[1], "imExt": Path(images[0].name).suffix,
    }  # fmt: skip
    lines = "".join(f"{key}={value}\n" for key, value in facts.items())
    (folder / "seqinfo.ini").write_text("[Sequence]\n" + lines, "utf-8")


FORMAT = LabelFormat("MOT", find, read)

"""MOTChallenge ground truth: frame, id, left, top, width, height and up to four more columns."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import Any

from hfcore.errors import HyperframeError
from hfcore.labelformats import ranges_csv
from hfcore.labelformats.attributes import IGNORED, SCORE, VISIBILITY, is_ignored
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
    stated_size,
)
from hfcore.text.encoding import read_text

_WHOLE_NUMBER = re.compile(r"-?[0-9]+([.,]0*)?|-?[0-9][.,][0-9]+[eE]\+?[0-9]+")
_STANDARD_CLASSES = (
    "pedestrian", "person on vehicle", "car", "bicycle", "motorbike", "non motorized vehicle",
    "static person", "distractor", "occluder", "occluder on the ground", "occluder full",
    "reflection", "crowd",
)  # fmt: skip
"""The classes 1 to 13. TrackEval goes by these numbers, and never reads `labels.txt`."""
_SYNONYMS = {
    "person": "pedestrian",
    "motorcycle": "motorbike",
    "non mot vehicle": "non motorized vehicle",
    "occluder on ground": "occluder on the ground",
}
_OCCLUDED_BELOW = 0.5
"""A box with a lower visibility counts as occluded: most of it is hidden."""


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
    labels = Labels("MOT", numbers_files=True)
    if not rows or any(len(row) < 6 for row in rows):
        raise HyperframeError(
            "MOT lines need at least six numbers. Check that the file is complete."
        )
    if any(row[0] % 1 or row[1] % 1 for row in rows):
        raise HyperframeError("MOT lines must begin with two whole numbers. Check its separators.")
    labels.source_names = source_names(path.parent.parent)
    labels.exported = bool(labels.source_names)
    _read_sequence_info(path.parent.parent / "seqinfo.ini", labels)
    names = _class_names(path, rows, encoding, labels)
    first = 0 if any(row[0] == 0 for row in rows) else 1
    if first == 0:
        labels.numbers_files = False
        labels.notes.append("It has a frame 0, so its frames were counted from 0.")
    # The seventh column is a flag in ground truth, and a confidence in a tracker's results.
    scored = any(row[6] not in (-1, 0, 1) for row in rows if len(row) > 6)
    for row in rows:
        frame, track, x, y, w, h, *rest = row
        attributes: dict[str, Any] = {}
        if rest and scored:
            attributes[SCORE] = rest[0]
        elif rest and rest[0] == 0:
            attributes[IGNORED] = 1
        visibility = rest[2] if len(rest) == 3 else 1
        if 0 < visibility < 1:
            attributes[VISIBILITY] = visibility
        label = names.get(_class_of(row)) or str(_class_of(row))
        number = None if track < 0 else int(track)
        occluded = 0 <= visibility < _OCCLUDED_BELOW
        labels.shapes.append(
            Shape(int(frame) - first, (x, y, w, h), label, number, occluded, attributes=attributes)
        )
    return labels


def _read_sequence_info(file: Path, labels: Labels) -> None:
    if file.is_file():
        facts = dict(re.findall(r"(?m)^\s*(\w+)\s*=\s*([0-9]+)\s*$", read_text(file).lower()))
        labels.size = stated_size(facts.get("imwidth"), facts.get("imheight"))
        labels.length = int(facts.get("seqlength", 0)) or None


def _class_of(row: list[float]) -> int:
    """With ten columns, the last three are world coordinates and there is no class."""
    return int(row[7]) if len(row) in (8, 9) and row[7] >= 0 else 1


def _class_names(
    path: Path, rows: list[list[float]], encoding: str | None, labels: Labels
) -> dict[int, str]:
    eighth = {row[7] for row in rows if len(row) == 10}
    if eighth - {-1, 0, 1} and not any(value % 1 for value in eighth):
        labels.notes.append(
            "With ten columns MOT has no class, so the eighth column was not used. "
            "If it is a class, remove the last column."
        )
    used = set(map(_class_of, rows))
    listed = path.with_name("labels.txt")
    if 0 in used and len(used) > 1:
        labels.notes.append("It has a class 0, so MOT's own class names were not used.")
        if not listed.is_file():
            return {}
    names: Sequence[str] = _STANDARD_CLASSES
    if listed.is_file():
        names = [name.strip() for name in read_text(listed, encoding).splitlines()]
    return dict(enumerate(names, 0 if 0 in used else 1))


def _standard_number(name: str) -> int | None:
    plain = " ".join(re.split(r"[\s_-]+", name.casefold()))
    plain = _SYNONYMS.get(plain, plain)
    return _STANDARD_CLASSES.index(plain) + 1 if plain in _STANDARD_CLASSES else None


def class_numbers(classes: Sequence[str]) -> dict[str, int]:
    """MOT's own classes get their fixed numbers, and the others follow all of those.

    If none is MOT's own, they are numbered from 1.
    """
    standard: dict[int, str] = {}
    for name in sorted(classes, key=lambda name: name not in _STANDARD_CLASSES):
        if number := _standard_number(name):
            standard.setdefault(number, name)
    numbers = {name: number for number, name in standard.items()}
    others = [name for name in classes if name not in numbers]
    first = len(_STANDARD_CLASSES) + 1 if standard else 1
    return numbers | {name: number for number, name in enumerate(others, first)}


def other_classes(classes: Sequence[str]) -> list[str]:
    """The classes whose numbers mean something else, or nothing, to TrackEval."""
    return [name for name, n in class_numbers(classes).items() if n != _standard_number(name)]


def _visibility(attributes: dict[str, Any], occluded: bool) -> float:
    given = attributes.get(VISIBILITY)
    if isinstance(given, float) and 0 <= given <= 1 and occluded == (given < _OCCLUDED_BELOW):
        return given
    return 0 if occluded else 1


def write(
    folder: Path, images: Sequence[LabelledImage], classes: Sequence[str], rate: float
) -> None:
    (folder / "gt").mkdir(parents=True, exist_ok=True)
    numbers = class_numbers(classes)
    # TrackEval refuses an id that a frame has twice, so each lone box gets one of its own.
    unused_ids = count(max(int(image.boxes["track"].max(initial=0)) for image in images) + 1)
    with (folder / "gt" / "gt.txt").open("w", newline="\n") as file:
        for number, image in enumerate(images, 1):
            for record, attributes in zip(image.boxes.tolist(), image.attributes, strict=True):
                x, y, w, h, track, label, _, occluded = record
                track = track if track >= 0 else next(unused_ids)
                box = f"{x:.3f},{y:.3f},{w:.3f},{h:.3f}"
                flag = 0 if is_ignored(attributes) else 1
                visibility = _visibility(attributes, occluded)
                file.write(f"{number},{track},{box},{flag},{numbers[label]},{visibility}\n")
    listed = dict(enumerate(_STANDARD_CLASSES, 1)) | {n: name for name, n in numbers.items()}
    last = max(numbers.values(), default=0)
    names = "".join(one_line(listed[number]) + "\n" for number in range(1, last + 1))
    (folder / "gt" / "labels.txt").write_text(names, "utf-8")
    facts = {
        "name": folder.name, "imDir": "img1", "frameRate": f"{rate:.6g}",
        "seqLength": len(images), "imWidth": images[0].size[0],
        "imHeight": images[0].size[1], "imExt": Path(images[0].name).suffix,
    }  # fmt: skip
    lines = "".join(f"{key}={value}\n" for key, value in facts.items())
    (folder / "seqinfo.ini").write_text("[Sequence]\n" + lines, "utf-8")


FORMAT = LabelFormat("MOT", find, read)

"""The lines of KITTI's object and tracking label files."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hfcore.errors import HyperframeError, reading
from hfcore.labelformats.attributes import (
    IGNORED,
    OCCLUSION_LEVEL,
    SCORE,
    TRACK_ID,
    TRUNCATED,
    TRUNCATION_LEVEL,
)
from hfcore.labelformats.base import is_comment
from hfcore.labelformats.kitti_calibration import KittiCalibration
from hfcore.labelformats.scan_labels import Annotation, FrameName, ScanLabels
from hfcore.text.delimiter import SPACES, split
from hfcore.text.encoding import read_text

DONT_CARE = "DontCare"
NO_CUBOID = (-1.0, -1.0, -1.0, -1000.0, -1000.0, -1000.0, -10.0)
"""What KITTI writes for the size, place and rotation of an object that has only a 2D box."""
NO_ALPHA = -10.0
OCCLUDED_LEVELS = (1, 2)
_VALUES = 14
"""The numbers that follow the class. A score may come after them."""
_ABSENT_PLACE = -1000
_WHOLE = re.compile(r"-?[0-9]{1,18}([.,]0*)?")
_MOST_TITLE_NUMBERS = 4
_DECIMALS = 4


class Line(NamedTuple):
    frame: int | None
    """`None` in an object label file, which has no frame and track columns."""
    track: int
    label: str
    values: list[float]
    """Truncation, occlusion, alpha, the 2D box, the seven 3D values, and perhaps a score."""


def _number(cell: str) -> float | None:
    with suppress(ValueError):
        return float(cell.replace(",", "."))
    return None


def _cells(text: str) -> list[str]:
    rows = (split(text, mark) for mark in ("\t", ";", SPACES, ",", "|") if mark in text)
    for cells in rows:
        while cells and not cells[-1]:
            cells.pop()
        if len(cells) > _VALUES and not cells[-2].endswith(","):
            return cells
    return text.split()


def _line(cells: list[str]) -> Line:
    tracked = len(cells) >= _VALUES + 3 and all(map(_WHOLE.fullmatch, cells[:2]))
    frame, track = (int(re.split("[.,]", c)[0]) for c in cells[:2]) if tracked else (None, -1)
    cells = cells[2:] if tracked else cells
    start = 1
    try:
        values = list(map(float, cells[1:]))
    except ValueError:  # The class has several words, or the numbers have decimal commas.
        numbers = list(map(_number, cells))
        start = next((at for at in range(1, len(cells)) if numbers[at] is not None), len(cells))
        values = [math.nan if number is None else number for number in numbers[start:]]
    # In "Class 2 0.00 0 ...", the number belongs to the class, as occlusion has no decimals.
    whole = [cell.lstrip("-").isdecimal() for cell in cells[start : start + 3]]
    if len(values) > _VALUES and whole == [True, False, True]:
        start, values = start + 1, values[1:]
    if not all(map(math.isfinite, values)):
        raise ValueError("has a value that is not a number")
    if len(values) not in (_VALUES, _VALUES + 1):
        raise ValueError(
            f"has {len(values)} numbers after its class, and KITTI has {_VALUES}, or "
            f"{_VALUES + 1} with a score"
        )
    if frame is not None and frame < 0:
        raise ValueError("has a frame below 0")
    if values[1] % 1:
        raise ValueError("has an occlusion that is not a whole number")
    return Line(frame, track or 0, " ".join(cells[:start]), values)


def parse_line(text: str) -> Line | None:
    """The line, if it is one of KITTI's."""
    with suppress(ValueError):
        return _line(_cells(text.strip()))
    return None


def _add(line: Line, frame: FrameName, labels: ScanLabels) -> None:
    truncation, occlusion, _, left, top, right, bottom, *rest = line.values
    in_3d, score = rest[:7], rest[7:]
    has_cuboid = any(in_3d[:3]) and in_3d[:3] != [-1, -1, -1] and _ABSENT_PLACE not in in_3d
    # KITTI's own DontCare lines have no size, but other tools give cuboids that class.
    has_cuboid = has_cuboid and (line.label != DONT_CARE or min(in_3d[:3]) > 0)
    has_box = right > left and bottom > top
    if has_cuboid and min(in_3d[:3]) <= 0:
        raise ValueError("has a height, width or length that is not above zero")
    if right < left or bottom < top:
        raise ValueError("has a 2D box that ends before it begins")
    attributes: dict[str, Any] = {IGNORED: 1} if line.label == DONT_CARE else {}
    if truncation >= 0:
        tracked = line.frame is not None and truncation % 1 == 0
        attributes |= {TRUNCATION_LEVEL: int(truncation)} if tracked else {TRUNCATED: truncation}
    if occlusion >= 0:
        attributes[OCCLUSION_LEVEL] = int(occlusion)
    if score:
        attributes[SCORE] = score[0]
    track = None
    if line.track >= 0 and line.label != DONT_CARE:
        track = attributes[TRACK_ID] = line.track
    facts = line.label, track, occlusion in OCCLUDED_LEVELS, attributes
    if has_cuboid:
        labels.cuboids.append(Annotation(frame, in_3d, *facts))
    if has_box:
        labels.boxes.append(Annotation(frame, (left, top, right - left, bottom - top), *facts))
    if not has_cuboid and not has_box:
        labels.skipped["lines with neither a cuboid nor a box"] += 1


def read_file(path: Path, encoding: str | None = None, tracking: bool | None = None) -> ScanLabels:
    """One label file. Unless `tracking` says which kind it must be, its first line does."""
    labels = ScanLabels("KITTI", in_camera_frame=True)
    with reading(path, "KITTI labels"):
        lines = read_text(path, encoding).rstrip("\0\x1a").splitlines()
    title = None
    begun = False
    for number, text in enumerate(map(str.strip, lines), 1):
        if not text.strip(",;\t") or is_comment(text):
            continue
        cells = _cells(text)
        try:
            line = _line(cells)
            tracking = line.frame is not None if tracking is None else tracking
            if tracking != (line.frame is not None):
                raise ValueError(f"{'lacks' if tracking else 'has'} a frame and a track number")
            _add(line, path.stem if line.frame is None else line.frame, labels)
            begun = True
        except ValueError as cause:
            error = HyperframeError(
                f"line {number} {cause} ({text[:60]!r}). Correct it.", path=path
            )
            if begun or not _is_title(cells):
                raise error from None
            title = title or error
    if title and not begun:
        raise title
    if not tracking:
        labels.images.append(path.stem)
    return labels


def _is_title(cells: list[str]) -> bool:
    """A line that was cut short has a number after its first word, and a title does not."""
    numbers = [_number(cell) is not None for cell in cells]
    return sum(numbers) <= _MOST_TITLE_NUMBERS and not any(numbers[:2])


def in_lidar_frame(
    cuboids: Sequence[Annotation], calibration_of: Callable[[FrameName], KittiCalibration]
) -> list[Annotation]:
    by_frame = {frame: calibration_of(frame) for frame in dict.fromkeys(c.frame for c in cuboids)}
    groups: dict[KittiCalibration, list[int]] = {}
    for at, cuboid in enumerate(cuboids):
        groups.setdefault(by_frame[cuboid.frame], []).append(at)
    geometry = np.zeros((len(cuboids), 9))
    for calibration, rows in groups.items():
        geometry[rows] = calibration.to_cuboids(np.array([cuboids[at].geometry for at in rows]))
    return [
        Annotation(c.frame, row, *c[2:]) for c, row in zip(cuboids, geometry.tolist(), strict=True)
    ]


def class_words(names: Iterable[str]) -> dict[str, str]:
    """A distinct word for each class, as KITTI's lines are split at spaces."""
    words = {name: re.sub(r'^[#`]|[\s\0",;|]', "_", name) or "_" for name in names}
    taken = {word for name, word in words.items() if name == word}
    for name, word in words.items():
        while name != word and word in taken:
            word += "_"
        taken.add(word)
        words[name] = word
    return words


def format_line(
    word: str,
    truncation: float,
    occlusion: int,
    corners: Sequence[float],
    in_3d: Sequence[float] | None,
    score: float | None,
) -> str:
    """`corners` is the 2D box as left, top, right and bottom."""
    alpha = NO_ALPHA
    if in_3d:
        alpha = math.remainder(in_3d[6] - math.atan2(in_3d[3], in_3d[5]), math.tau)
    cells = [word, f"{truncation:.2f}", str(occlusion), f"{alpha:.{_DECIMALS}f}"]
    cells += [f"{value:.2f}" for value in corners]
    cells += [f"{value:.{_DECIMALS}f}" for value in in_3d or NO_CUBOID]
    if score is not None:
        cells.append(repr(score))
    return " ".join(cells) + "\n"

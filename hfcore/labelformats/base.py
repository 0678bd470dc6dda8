"""The data model that all label formats share, and helpers for parsing label files."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path
from typing import Any

from hfcore.errors import Advice, HyperframeError, reading
from hfcore.model.annotations.box import Box
from hfcore.model.annotations.ranges import Span
from hfcore.storage.outputs import MANIFEST
from hfcore.text.delimiter import SPACES, delimiter_of, split
from hfcore.text.encoding import (
    decode,
    encoding_of,
    legacy_note,
    parse_file,
    read_text,
    whole_characters,
)
from hfcore.timing.clocks import Correction
from hfcore.timing.units import Array

NOT_BOXES = "polygons, points, masks and other shapes that are not boxes"
OUTSIDE = "ranges outside the recording"
ALREADY_PRESENT = "labels that the recording has already"
SOURCE_NAMES = "source_names.txt"
"""A file beside an export that renumbers its frames. It lists each frame's original name."""
_NUMBER = re.compile(r"[-+]?[0-9.,]+([eE][-+]?[0-9]+)?")
_HEAD_BYTES = 2**16
_MIN_NUMBERS_IN_DATA = 3
"""A line with fewer numbers than this may be a title."""


@dataclass(frozen=True)
class Shape:
    image: int | str
    """A frame number from 0, or a file name."""
    box: Box
    label: str
    track: int | str | None = None
    occluded: bool = False
    outside: bool = False
    keyframe: bool = False
    attributes: dict[str, Any] = field(default_factory=dict)
    rotation_deg: float = 0.0
    """How far the box is turned clockwise, about its centre unless `turns_about_corner`."""
    outline: str = ""
    """What the file has in place of a box, such as a polygon. `box` bounds it, before turning."""
    turns_about_corner: bool = False
    ends: bool = False
    """Whether its track is hidden from the next frame on, until the track's next shape."""


@dataclass(frozen=True)
class NumberedRange:
    """A range in frames from 0, or else in the unknown unit of a table's column of times."""

    start: Fraction | int
    stop: Fraction | int
    label: str
    tier: str
    in_frames: bool = False


@dataclass
class Labels:
    format: str
    shapes: list[Shape] = field(default_factory=list)
    images: list[int | str] = field(default_factory=list)
    """The images that the file lists, with or without boxes."""
    other_names: dict[int | str, int | str] = field(default_factory=dict)
    """A second name or a frame number for each image, for a camera with none of the first."""
    classes: dict[str, str | None] = field(default_factory=dict)
    """Each class name and its colour, if the file gives one."""
    unboxed: set[int | str] = field(default_factory=set)
    """The images with an object that has no box, so that their boxes are not complete."""
    size: tuple[int, int] | None = None
    """The size of the images that the labels were made for, unless `sizes` gives another."""
    sizes: dict[int | str, tuple[int, int]] = field(default_factory=dict)
    exported: bool = False
    """Whether this program wrote the file, so that images of another size were only resized."""
    relative: bool = False
    """Whether box coordinates are fractions of the image's size."""
    bridged: bool = False
    """Whether a track is interpolated over the frames that it does not list."""
    held: bool = False
    """Whether a track's last box stays until the end of the video, unless it `ends`."""
    rate: float | None = None
    """The rate at which a tool with `held` tracks counted frames. It may not be the video's."""
    step: int = 1
    """Only every so many frames were shown to whoever made the labels."""
    length: int | None = None
    """The frame count of the video that the labels were made for, if the file gives it."""
    source_names: list[str] = field(default_factory=list)
    ranges: list[Span] = field(default_factory=list)
    episodes: list[str] = field(default_factory=list)
    """The episode of each range, or an empty string where the file names none."""
    numbered_ranges: list[NumberedRange] = field(default_factory=list)
    from_start: bool = False
    """Whether the ranges' times can only count from the start of the recording or of a video."""
    media_starts: dict[str, int] | None = None
    """For ranges timed by a media player: the time at which each file that they name begins."""
    resolution_ns: int = 1
    """The step to which the format rounds times."""
    corrections: dict[str, dict[str, Correction]] | None = None
    """For ranges that this program exported: the clock corrections that their times include.

    They are keyed by episode and channel, and are empty if they are no longer known.
    """
    notes: list[str] = field(default_factory=list)
    dumps_frames: bool = False
    """Its tool names the images that it saves from a video `frame_000123`, by frame number."""
    numbers_files: bool = False
    """Its format names each image file by its frame number, from 1."""
    names_video: bool = False
    """Its tool names a video's frames `<video>_1`, `<video>_2` and so on."""
    skipped: Counter[str] = field(default_factory=Counter)
    converted: Counter[str] = field(default_factory=Counter)
    """How many shapes of each `outline` were imported as boxes."""
    tasks: list[Labels] = field(default_factory=list)
    """In a file that covers several videos or sets of images, the labels of each."""
    made_for: tuple[str, ...] = ()
    """The names of a task: that of its video, if it has one, and its own."""
    title: str = ""
    """What tells a task's tiers from those of another task on the same video."""


@dataclass(frozen=True)
class LabelFormat:
    title: str
    find: Callable[[Path], Path | None]
    """The file or folder to read, if the path holds labels of this format."""
    read: Callable[[Path, str | None], Labels]
    """Reads the path that `find` returned, with the encoding if the user named one."""


@dataclass(frozen=True)
class LabelledImage:
    """One exported image with its boxes."""

    name: str
    size: tuple[int, int]
    boxes: Array
    facts: dict[str, Any]
    attributes: list[dict[str, Any]]
    """The attributes of each box."""


def stated_size(width: Any, height: Any) -> tuple[int, int] | None:
    """An image size from a label file. Tools that do not know it write nothing, or zeros."""
    try:
        size = int(float(width)), int(float(height))
    except (TypeError, ValueError, OverflowError):
        return None
    return size if min(size) > 0 else None


def one_line(text: str) -> str:
    return " ".join(text.splitlines())


def spreadsheet_text(text: str) -> str:
    """Prefix the text with an apostrophe if a spreadsheet would run it as a formula."""
    return "'" + text if re.match(r"'*[=+\-@\t\r]", text) else text


def from_spreadsheet_text(text: str) -> str:
    return text[1:] if re.match(r"'+[=+\-@\t\r]", text) else text


def is_comment(line: str) -> bool:
    """Whether a line is a comment. A spreadsheet's `#N/A` or `#DIV/0!` is not."""
    return bool(re.match(r"#(?!N/A|[A-Z/0]+[!?])|```", line))


def _cells(line: str, delimiter: str) -> list[str]:
    cells = split(line, delimiter)
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _numbers(cells: list[str]) -> list[float]:
    values = []
    for cell in cells:
        with suppress(ValueError):
            values.append(float(cell.replace(",", ".")))
    return values


def number_rows(text: str) -> list[list[float]]:
    """The lines of numbers, however they are separated. Titles and comments are skipped."""
    rows: list[list[float]] = []
    marks: set[str] = set()
    delimiter = SPACES
    for number, line in enumerate(map(str.strip, text.splitlines()), 1):
        if not line.strip(",;\t ") or is_comment(line):
            continue
        cells = _cells(line, delimiter)
        values = _numbers(cells)
        if len(values) < max(len(cells), 2):  # Files that were joined may change their delimiter.
            delimiter = delimiter_of([line])
            cells = _cells(line, delimiter)
            values = _numbers(cells)
        if len(values) < len(cells) and (rows or len(values) >= _MIN_NUMBERS_IN_DATA):
            raise HyperframeError(f"Line {number} is not all numbers ({line[:60]!r}). Correct it.")
        if cells and len(values) == len(cells):
            marks |= set(",.").intersection("".join(cells))
            if len(marks) > 1:
                raise HyperframeError(
                    f"Up to line {number}, numbers have both commas and points. "
                    "Write them without separators for thousands."
                )
            rows.append(values)
    return rows


def opening_rows(path: Path) -> list[list[str]]:
    """The cells of the first few lines that are mostly numbers."""
    texts = [line.strip() for line in head(path).splitlines()[:20] if line.strip()]
    lines = [_cells(line, delimiter_of([line])) for line in texts]
    return [
        cells
        for cells in lines
        if sum(bool(_NUMBER.fullmatch(cell)) for cell in cells) >= max(len(cells) - 1, 5)
    ]


def only_file(path: Path, suffix: str, fits: Callable[[Path], bool]) -> Path | None:
    """`path` if it fits; in a folder, the one such file with `suffix`."""
    places = (f"*{suffix}", f"annotations/*{suffix}", f"*/annotations{suffix}")
    files = {path} if path.is_file() else {f for place in places for f in path.glob(place)}
    return only(path, [file for file in files if file.name != MANIFEST and fits(file)])


def only(folder: Path, found: list[Path]) -> Path | None:
    if len(found) > 1:
        raise HyperframeError(
            f"it has several label files. Name one, such as {min(found).relative_to(folder)}.",
            path=folder,
        )
    return found[0] if found else None


def source_names(folder: Path) -> list[str]:
    listed = folder / SOURCE_NAMES
    return read_text(listed).splitlines() if listed.is_file() else []


def _head_bytes(path: Path) -> bytes:
    with path.open("rb") as file:
        data = file.read(_HEAD_BYTES)
    return whole_characters(data) if len(data) == _HEAD_BYTES else data


def encoding_notes(path: Path) -> list[str]:
    """A note if the file's encoding had to be assumed. XML that declares its own has none."""
    data = _head_bytes(path) if path.is_file() else b""
    declared = data.startswith(b"<?xml") and b"utf" not in data.partition(b"?>")[0].lower()
    note = None if declared else legacy_note(encoding_of(data))
    return [Advice(f"{path.name} {note}.", *note.options)] if note else []


def parse_json(path: Path, encoding: str | None, parse: Callable[[Any], Any] = json.loads) -> Any:
    """A JSON file's content, or an error that names the file and the line."""
    with reading(path, "JSON"):
        try:
            return parse_file(path, parse, encoding)
        except json.JSONDecodeError as error:
            raise HyperframeError(
                f"line {error.lineno} is not valid JSON ({error.msg}). Correct it."
            ) from None


def head(path: Path) -> str:
    """The first lines of a file, for detecting its format; empty if the file is not text."""
    data = _head_bytes(path)
    try:
        return decode(data, encoding_of(data))
    except HyperframeError:
        return ""

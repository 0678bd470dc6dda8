"""KITTI's label files and folders of them, and the calibration that lies beside them."""

from __future__ import annotations

import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from hfcore.errors import HyperframeError
from hfcore.labelformats import kitti_tracklets
from hfcore.labelformats.base import LabelFormat, head
from hfcore.labelformats.kitti_lines import Line, parse_line, read_file
from hfcore.labelformats.scan_labels import FrameName, ScanLabels
from hfcore.storage.outputs import MANIFEST
from hfcore.text.sorting import natural

LABEL_FOLDERS = ("label_2", "label_02")
CAMERAS = ("image_2", "image_02")
"""The left colour camera, which the 2D boxes are drawn on."""
MANIFEST_KEY = "kitti"
"""An export notes here the classes that it respelled, and the frames that it renumbered."""
_SAMPLED_FILES = 20
_SAMPLED_LINES = 20


def label_files(folder: Path) -> list[Path]:
    files = (file for file in folder.glob("*.[tT][xX][tT]") if not file.name.startswith("."))
    return sorted(files, key=lambda file: natural(file.name))


def _first_line(file: Path) -> Line | None:
    lines = map(parse_line, head(file).splitlines()[:_SAMPLED_LINES])
    return next(filter(None, lines), None)


def _is_kitti(file: Path) -> bool:
    """A line of numbers alone is more likely YOLO's or MOT's."""
    line = _first_line(file)
    return line is not None and any(letter.isalpha() for letter in line.label)


def find(path: Path) -> Path | None:
    if tracklets := kitti_tracklets.find(path):
        return tracklets
    if path.is_file():
        named = path.parent.name in LABEL_FOLDERS and path.suffix == ".txt"
        return path if _is_kitti(path) or (named and _is_in_dataset(path.parent)) else None
    inner = [path / split / name for split in ("", "training") for name in LABEL_FOLDERS]
    for folder in (path, *inner):
        files = label_files(folder)
        filled = (file for file in files if file.stat().st_size)
        sampled = islice(filled, _SAMPLED_FILES)
        if files and (_is_in_dataset(folder) or any(map(_is_kitti, sampled))):
            return folder
    return None


def _is_in_dataset(folder: Path) -> bool:
    return folder.name in LABEL_FOLDERS and (folder.parent / "calib").is_dir()


def export_notes(folder: Path) -> dict[str, Any]:
    """What our own export noted about a folder of labels, if it wrote that folder."""
    with suppress(OSError, ValueError, LookupError, TypeError, RecursionError):
        noted = json.loads((folder.parent.parent / MANIFEST).read_bytes())[MANIFEST_KEY]
        return {
            "classes": {str(word): str(name) for word, name in dict(noted["classes"]).items()},
            "frames": {
                str(episode): {str(stem): int(number) for stem, number in dict(frames).items()}
                for episode, frames in dict(noted["frames"]).items()
            },
        }
    return {"classes": {}, "frames": {}}


def joined(parts: Iterable[ScanLabels], classes: dict[str, str]) -> ScanLabels:
    """The labels of several files, with the class that each word of `classes` stands for."""
    labels = ScanLabels("KITTI", in_camera_frame=True)
    for part in parts:
        labels.cuboids += part.cuboids
        labels.boxes += part.boxes
        labels.images += part.images
        labels.skipped.update(part.skipped)
    if classes:
        labels.cuboids, labels.boxes = (
            [item._replace(label=classes.get(item.label, item.label)) for item in items]
            for items in (labels.cuboids, labels.boxes)
        )
    return labels


def _calibration_beside(file: Path) -> Path | None:
    folder = file.parent
    places = (folder.parent / "calib" / file.name, folder / "calib" / file.name)
    return next((p for p in (*places, folder / "calib.txt") if p != file and p.is_file()), None)


def _sequence(file: Path, encoding: str | None) -> ScanLabels:
    labels = read_file(file, encoding, tracking=True)
    calibration = _calibration_beside(file)
    labels.calibration_file = lambda frame: calibration
    return labels


def _frames(files: dict[FrameName, Path], encoding: str | None, classes: Any) -> ScanLabels:
    def under_its_frame(frame: FrameName) -> ScanLabels:
        part = read_file(files[frame], encoding, tracking=False)
        if frame == files[frame].stem:
            return part
        cuboids, boxes = (
            [a._replace(frame=frame) for a in by] for by in (part.cuboids, part.boxes)
        )
        return replace(part, cuboids=cuboids, boxes=boxes, images=[frame])

    labels = joined(map(under_its_frame, files), classes)
    labels.calibration_file = lambda frame: _calibration_beside(files[frame])
    return labels


def read(path: Path, encoding: str | None) -> ScanLabels:
    if path.is_file() and head(path).lstrip().startswith("<"):
        return kitti_tracklets.read(path, encoding)
    files = [path] if path.is_file() else [f for f in label_files(path) if f.name != "calib.txt"]
    if not files:
        raise HyperframeError(
            "it holds no KITTI label files. Name label_2, or a file in it.", code="not_found"
        )
    first = next(filter(None, map(_first_line, files)), None)
    if first and first.frame is not None:
        if len(files) == 1:
            return _sequence(files[0], encoding)
        sequences = {file.stem: partial(_sequence, file, encoding) for file in files}
        return ScanLabels("KITTI", sequences=dict(sequences))
    noted = export_notes(files[0].parent)
    labels = _frames({file.stem: file for file in files}, encoding, noted["classes"])
    for episode, numbers in noted["frames"].items():
        own: dict[FrameName, Path] = {numbers[f.stem]: f for f in files if f.stem in numbers}
        labels.sequences[episode] = partial(_frames, own, encoding, noted["classes"])
    return labels


FORMAT = LabelFormat("KITTI", find, read)

"""Where a YOLO dataset keeps its label files and its class names."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

from hfcore.errors import HyperframeError, reading
from hfcore.labelformats.base import opening_rows
from hfcore.text.encoding import parse_file, read_text
from hfcore.text.yaml_files import load_yaml

YAML_SUFFIXES = (".yaml", ".yml")
INDEX_SUFFIXES = (*YAML_SUFFIXES, ".data", ".names")
_SPLITS = ("train", "val", "validation", "test", "minival")
_NON_LABEL_STEMS = {"train", "val", "valid", "test", "classes", "labels", "readme"}
_PARENTS_SEARCHED = 2
"""From `labels/train`, the dataset's root is two folders up."""


@dataclass(frozen=True)
class Index:
    """What a `data.yaml`, or a list of names, says about the dataset."""

    names: dict[int, str] = field(default_factory=dict)
    keypoint_values: int | None = None
    """How many numbers follow the box on a line of a pose dataset."""
    places: list[Path] = field(default_factory=list)
    """The label folders and files of its splits, as far as they exist."""


def label_files(path: Path) -> list[Path]:
    """The label files in a folder, or `path` itself if it is a file."""
    if path.is_file():
        return [path]
    return sorted(
        file
        for file in path.rglob("[!.]*.[tT][xX][tT]")
        if file.stem.lower().split(".")[0] not in _NON_LABEL_STEMS or opening_rows(file)
    )


def read_index(path: Path, encoding: str | None) -> Index:
    """The index that `path` names, or else the nearest one to the labels at `path`."""
    suffix = path.suffix.lower() if path.is_file() else ""
    if suffix in YAML_SUFFIXES:
        index = _from_yaml(path, encoding)
        if index is None:
            raise HyperframeError("It lists no class names. Name the dataset's data.yaml.")
        return index
    if suffix == ".names":
        return _from_list(path, encoding)
    if suffix == ".data":
        # Darknet's paths count from wherever it was run, so only the file's name is used.
        named = re.search(r"(?m)^\s*names\s*=(?:.*[/\\])?\s*(.+?)\s*$", read_text(path, encoding))
        if named and path.with_name(named[1]).is_file():
            return _from_list(path.with_name(named[1]), encoding)
    return _nearest_index(path if path.is_dir() else path.parent, encoding)


def _nearest_index(start: Path, encoding: str | None) -> Index:
    for folder in (start, *start.parents[:_PARENTS_SEARCHED]):
        found = dict(_yaml_indexes(folder, start, encoding))
        if not found:
            lists = (*folder.glob("*.names"), *folder.glob("classes.txt"))
            found = {file.name: _from_list(file, encoding) for file in lists}
        if "data.yaml" in found:
            return found["data.yaml"]
        if len({tuple(index.names.items()) for index in found.values()}) > 1:
            raise HyperframeError(
                f"{' and '.join(sorted(found))} give different class names. "
                "Import the one that these labels were made with.",
                code="ambiguous",
            )
        if found:
            return found[min(found)]
    return Index()


def _yaml_indexes(folder: Path, start: Path, encoding: str | None) -> Iterator[tuple[str, Index]]:
    """The YAML files in `folder` that may describe the labels in `start`."""
    for file in (file for suffix in YAML_SUFFIXES for file in folder.glob(f"*{suffix}")):
        try:
            index = _from_yaml(file, encoding)
        except HyperframeError:
            if folder == start or file.name == "data.yaml":
                raise
            continue  # A YAML file in a parent folder may be unrelated.
        if index is None:
            continue
        # One whose splits all lie under another subfolder describes another dataset.
        branch = next((p for p in (start, *start.parents) if p.parent == folder), None)
        here = not index.places or branch is None or (branch / "labels") == start
        if here or any(place.is_relative_to(branch or folder) for place in index.places):
            yield file.name, index


def _from_list(file: Path, encoding: str | None) -> Index:
    names = filter(None, map(str.strip, read_text(file, encoding).splitlines()))
    return Index(dict(enumerate(names)))


def _from_yaml(file: Path, encoding: str | None) -> Index | None:
    with reading(file, "a YOLO dataset"):
        data = parse_file(file, partial(load_yaml, as_text=True), encoding)
        if not isinstance(data, dict):
            return None
        names = data.get("names")
        if isinstance(names, list):
            names = dict(enumerate(names))
        elif not isinstance(names, dict):
            if not data.keys() >= {"nc", "train"}:
                return None
            names = {}
        keypoint_values = None
        if shape := data.get("kpt_shape"):
            keypoint_values = int(shape[0]) * int(shape[1])
        numbered = {int(number): str(name) for number, name in names.items()}
        return Index(numbered, keypoint_values, _places(file.parent, data, encoding))


def _places(folder: Path, data: dict[str, Any], encoding: str | None) -> list[Path]:
    entries: list[str] = []
    for split in filter(None, map(data.get, _SPLITS)):
        entries += [split] if isinstance(split, str) else map(str, split)
    # Ultralytics counts a relative `path` from a folder in its own settings, which usually holds
    # either the YAML file or the dataset's folder. A dataset that was moved has a stale `path`.
    stated = str(data.get("path") or ".").replace("\\", "/")
    roots = [folder / stated, folder.parent / stated, folder / Path(stated).name, folder]
    for root in roots:
        places = [place for entry in entries for place in _split_places(root, entry, encoding)]
        if places:
            return list(dict.fromkeys(Path(os.path.normpath(place)) for place in places))
    return []


def _split_places(root: Path, entry: str, encoding: str | None) -> list[Path]:
    """The labels of a split, which is a folder of images or a text file that lists images."""
    entry = entry.replace("\\", "/")
    if not entry.lower().endswith(".txt"):
        # Roboflow writes `../train/images` for a folder beside the YAML file.
        folders = (_labels_for(root, text) for text in (entry.removeprefix("../"), entry))
        return [folder for folder in folders if folder.is_dir()][:1]
    if not (root / entry).is_file():
        return []
    found = []
    for line in filter(None, map(str.strip, read_text(root / entry, encoding).splitlines())):
        image = os.path.splitext(line.replace("\\", "/"))[0] + ".txt"
        # CVAT writes `data/` in front of each path.
        options = ((root / entry).parent, image), (root, image.removeprefix("data/"))
        files = (_labels_for(base, text) for base, text in options)
        found += [file for file in files if file.is_file()][:1]
    return found


def _labels_for(root: Path, images: str) -> Path:
    """Labels lie where their images do, with the last `images` in the path changed to `labels`."""
    parts = list(PurePosixPath(images).parts)
    if "images" in parts:
        parts[len(parts) - 1 - parts[::-1].index("images")] = "labels"
    return root.joinpath(*parts)

"""Which files of an output folder this program wrote, and which were added to it later."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Any

MANIFEST = "manifest.json"
FILES = "files"
"""The manifest's key for the list of the folder's files."""
_ZARR_NODE = "zarr.json"
_ZARR_FILE = re.compile(r"(.+?)/(zarr\.json|c(/[0-9]+)*)")
_DISPOSABLE = re.compile(r"\.DS_Store|Thumbs\.db|desktop\.ini|\..+\.[0-9a-f]{8}\.partial(-lock)?")
"""File managers leave these in any folder that they show, and so do our own killed saves."""
_LEROBOT_FILES_PER_CHUNK = 1000


def files_in(folder: Path) -> list[str]:
    """The files at any depth, relative to `folder`. A link counts as a file and is not followed."""
    found = []
    for entry in os.scandir(folder):
        if entry.is_dir(follow_symlinks=False):
            found += [f"{entry.name}/{inner}" for inner in files_in(Path(entry.path))]
        else:
            found.append(entry.name)
    return sorted(found)


def added_files(folder: Path) -> list[str] | None:
    """The files that are not part of the output in `folder`; `None` if it holds no output."""
    try:
        is_ours = _export_files(folder) if is_export(folder) else _zarr_files(folder)
        return [
            name
            for name in files_in(folder)
            if not (_DISPOSABLE.fullmatch(name.rpartition("/")[2]) or is_ours(name))
        ]
    except (OSError, ValueError, LookupError, TypeError):
        return None


def is_export(folder: Path) -> bool:
    file = folder / MANIFEST
    return file.is_file() and b'"hfviewer_manifest"' in file.read_bytes()


def _zarr_files(folder: Path) -> Callable[[str], bool]:
    """Saving edits changes a Zarr store, so its files are known from its layout and not listed."""

    def document(group: str) -> Any:
        node = json.loads((folder / group / _ZARR_NODE).read_bytes())
        return json.loads(node["attributes"]["hfviewer"])

    channels = set(document("")["channels"])
    parts = cache(lambda channel: document(f"channels/{channel}")["parts"])

    def is_ours(name: str) -> bool:
        found = _ZARR_FILE.fullmatch(name)
        match found[1].split("/") if found else None:
            case ["channels" | "edits"]:
                return name.endswith(_ZARR_NODE)
            case ["edits", generation, *_]:
                return generation.isdigit()
            case ["channels", channel, *inner] if channel in channels:
                return inner[0] in parts(channel) if inner else name.endswith(_ZARR_NODE)
        return name == _ZARR_NODE

    return is_ours


def _export_files(folder: Path) -> Callable[[str], bool]:
    manifest = json.loads((folder / MANIFEST).read_bytes())
    if FILES in manifest:
        listed = manifest[FILES]
    elif manifest["format"] == "lerobot":
        listed = _unlisted_lerobot_files(folder, len(manifest["outputs"]))
    else:
        listed = _unlisted_table_files(folder, manifest["format"], manifest["settings"])
    return {MANIFEST, *listed}.__contains__


def _unlisted_lerobot_files(folder: Path, episodes: int) -> Iterator[str]:
    """The files that version 0.1.0, whose manifests have no list, wrote for LeRobot."""
    yield from ("meta/info.json", "meta/stats.json", "meta/tasks.parquet")
    yield "meta/episodes/chunk-000/file-000.parquet"
    features = json.loads((folder / "meta/info.json").read_bytes())["features"]
    videos = [name for name, feature in features.items() if feature["dtype"] == "video"]
    for number in range(episodes):
        place = "chunk-{:03}/file-{:03}".format(*divmod(number, _LEROBOT_FILES_PER_CHUNK))
        yield f"data/{place}.parquet"
        yield from (f"videos/{name}/{place}.mp4" for name in videos)


def _unlisted_table_files(folder: Path, format: str, settings: dict[str, Any]) -> Iterator[str]:
    """Likewise for the formats whose table of frames names their images and arrays."""
    import pyarrow as pa
    from pyarrow import csv, parquet

    name = f"frames.{settings.get('table') or 'parquet'}"
    yield name
    if name.endswith(".csv"):
        table = csv.read_csv(folder / name, parse_options=csv.ParseOptions(newlines_in_values=True))
    else:
        table = parquet.read_table(folder / name)
    texts = (column.unique().to_pylist() for column in table.columns if column.type == pa.string())
    # A CSV table has an apostrophe before any text that a spreadsheet would run as a formula.
    cells = {text.removeprefix("'") for column in texts for text in column if text}
    for path in map(PurePosixPath, cells):
        if len(path.parts) > 1 and path.suffix in (".png", ".jpg", ".tif", ".npy"):
            yield str(path)
            yield from _label_files(path, format, bool(settings.get("validation")))


def _label_files(image: PurePosixPath, format: str, split: bool) -> list[str]:
    if format == "coco":
        return ["annotations_train.json", "annotations_val.json"] if split else ["annotations.json"]
    if format == "yolo":
        return ["data.yaml", f"labels/{image.parent.name}/{image.stem}.txt"]
    beside = {
        "mot": ("source_names.txt", "seqinfo.ini", "gt/gt.txt", "gt/labels.txt"),
        "cvat": ("source_names.txt", "annotations.xml"),
    }
    return [f"{image.parent.parent}/{name}" for name in beside.get(format, ())]

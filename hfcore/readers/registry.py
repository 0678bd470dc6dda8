"""Which reader opens a path."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence
from functools import lru_cache
from importlib import import_module
from pathlib import Path
from typing import Any

from hfcore.errors import HyperframeError, reading
from hfcore.readers.base import Reader

ENTRY_POINTS = "hfviewer.readers"
# The more particular first. Each module has a `READER`.
_MODULES = (
    "own",
    "kitti",
    "euroc",
    "tum",
    "lerobot.reader",
    "logs.reader",
    "sequences",
    "arrays.reader",
    "video.reader",
)
# These take nearly any text or folder, so other packages' readers are asked before them.
_GENERAL_MODULES = ("tables.reader", "folders")
KNOWN = (
    ".hframe, MCAP, ROS 1 and ROS 2 bags, video, CSV and other text tables, Parquet, HDF5, Zarr, "
    ".npz, LeRobot, KITTI raw, EuRoC, TUM RGB-D, and folders of pictures, point clouds, tables "
    "or episodes"
)


def _readers(modules: Sequence[str]) -> Iterator[Reader]:
    for name in modules:
        yield import_module(f"hfcore.readers.{name}").READER


@lru_cache(maxsize=1)
def _entries(search_path: tuple[str, ...]) -> tuple[Any, ...]:
    """Looking through every installed package is slow, so it is done once for a search path."""
    from importlib.metadata import entry_points

    return tuple(entry_points(group=ENTRY_POINTS))


def _plugins(path: Path) -> Iterator[Reader]:
    for entry in _entries(tuple(sys.path)):
        with reading(path, f"the format of the reader {entry.name}, which failed to load"):
            plugin: Any = entry.load()
            extras = {"episodes": plugin.episodes} if hasattr(plugin, "episodes") else {}
            yield Reader(entry.name, plugin.detect, plugin.read, **extras)


def reader_for(path: Path) -> Reader:
    with reading(path, "a recording"):
        if not path.exists():
            raise HyperframeError(f"{path}: there is no such file or folder. Check the path.")
        if not path.is_dir() and not path.is_file():
            raise HyperframeError(f"{path}: it is not a plain file. Save the stream to one first.")
        if not (any(path.iterdir()) if path.is_dir() else path.stat().st_size):
            raise HyperframeError(f"{path}: it is empty. Copy it again from its source.")
    for readers in (_readers(_MODULES), _plugins(path), _readers(_GENERAL_MODULES)):
        for reader in readers:
            with reading(path, reader.name):
                if reader.detect(path):
                    return reader
    raise HyperframeError(f"{path}: its format is not one that opens here. Those are {KNOWN}.")

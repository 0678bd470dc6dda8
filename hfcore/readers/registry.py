"""Which reader opens a path."""

from __future__ import annotations

from collections.abc import Iterator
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
)
KNOWN = ".hframe, HDF5 and Zarr files, and KITTI raw, EuRoC and TUM RGB-D folders"


def _readers() -> Iterator[Reader]:
    for name in _MODULES:
        yield import_module(f"hfcore.readers.{name}").READER


def _plugins(path: Path) -> Iterator[Reader]:
    from importlib.metadata import entry_points

    for entry in entry_points(group=ENTRY_POINTS):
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
    for readers in (_readers(), _plugins(path)):
        for reader in readers:
            with reading(path, reader.name):
                if reader.detect(path):
                    return reader
    raise HyperframeError(f"{path}: its format is not one that opens here. Those are {KNOWN}.")

"""Which reader opens a path."""

from __future__ import annotations

import os
import sys
import warnings
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from hfcore.diagnosis import other_format, unknown_format
from hfcore.errors import HyperframeError, reading
from hfcore.readers.base import Reader
from hfcore.registry import Lazy, Registry

ENTRY_POINTS = "hfviewer.readers"

# Readers are tried in this order, so the more specific ones come first.
READERS = Registry[Reader](
    "reader",
    {
        "zip": Lazy("hfcore.readers.archive", "READER"),
        "own": Lazy("hfcore.readers.own", "READER"),
        "kitti": Lazy("hfcore.readers.kitti", "READER"),
        "euroc": Lazy("hfcore.readers.euroc", "READER"),
        "tum": Lazy("hfcore.readers.tum", "READER"),
        "lerobot": Lazy("hfcore.readers.lerobot.reader", "READER"),
        "logs": Lazy("hfcore.readers.logs.reader", "READER"),
        "ulog": Lazy("hfcore.readers.devices.ulog", "READER"),
        "c3d": Lazy("hfcore.readers.devices.c3d", "READER"),
        "edf": Lazy("hfcore.readers.devices.edf", "READER"),
        # These import the readers of all loose files, which would slow the opening of a log.
        "kitti-odometry": Lazy("hfcore.readers.labelled.kitti_odometry", "READER"),
        "kitti-tracking": Lazy("hfcore.readers.labelled.kitti_benchmarks", "TRACKING"),
        "kitti-object": Lazy("hfcore.readers.labelled.kitti_benchmarks", "OBJECT"),
        "nuscenes": Lazy("hfcore.readers.labelled.nuscenes", "READER"),
        "sustechpoints": Lazy("hfcore.readers.labelled.sustechpoints", "READER"),
        "gpx": Lazy("hfcore.readers.devices.gpx", "READER"),
        "sequences": Lazy("hfcore.readers.sequences", "READER"),
        "arrays": Lazy("hfcore.readers.arrays.reader", "READER"),
        "video": Lazy("hfcore.readers.video.reader", "READER"),
        "tables": Lazy("hfcore.readers.tables.reader", "READER"),
        "folders": Lazy("hfcore.readers.folders", "READER"),
    },
)
_FOR_FOLDERS_ONLY = ("kitti", "euroc", "tum", "lerobot")
"""These are not even imported for a file, so that a log opens sooner."""


class _Plugins:
    """Readers from other packages. A failing plugin gives one warning, not an error on the file."""

    def __init__(self) -> None:
        from importlib.metadata import entry_points

        self._readers: list[Reader] = []
        self.failures: list[str] = []
        for entry in entry_points(group=ENTRY_POINTS):
            try:
                plugin = entry.load()
                extras = {"episodes": plugin.episodes} if hasattr(plugin, "episodes") else {}
                self._readers.append(Reader(entry.name, plugin.detect, plugin.read, **extras))
            except (Exception, SystemExit) as error:
                self._warn(entry.name, "failed to load", error)

    def _warn(self, name: str, what: str, error: BaseException) -> None:
        failure = f"The reader plugin {name!r} {what} ({type(error).__name__}: {error})."
        if failure not in self.failures:
            self.failures.append(failure)
            warnings.warn(f"{failure} Upgrade or uninstall it.", stacklevel=2)

    def reader_for(self, path: Path) -> Reader | None:
        for reader in self._readers:
            try:
                if reader.detect(path):
                    return reader
            except HyperframeError:
                raise
            except Exception as error:
                self._warn(reader.name, "failed while it looked at a file", error)
        return None


@lru_cache(maxsize=1)
def _plugins(search_path: tuple[str, ...]) -> _Plugins:
    """Scanning all installed packages is slow, so the result is cached for a search path."""
    return _Plugins()


def _matching(path: Path, general: bool) -> Iterator[Reader]:
    skipped = _FOR_FOLDERS_ONLY if path.is_file() else ()
    for reader in (READERS[name] for name in READERS if name not in skipped):
        with reading(path, reader.name):
            found = reader.general == general and reader.detect(path)
        if found:
            yield reader


def has_own_format(path: Path) -> bool:
    """Whether the reader of a particular format takes it, be it sound or not."""
    try:
        return next(_matching(path, general=False), None) is not None
    except HyperframeError:
        return True


def _has_entries(folder: Path) -> bool:
    with os.scandir(folder) as entries:
        return any(entries)


def reader_for(path: Path) -> Reader:
    with reading(path, "a recording"):
        if not path.exists():
            raise HyperframeError(
                "there is no such file or folder. Check the path.", path=path, code="not_found"
            )
        if not path.is_dir() and not path.is_file():
            raise HyperframeError(
                "it is not a plain file. Save the stream to one first.", path=path
            )
        if not (_has_entries(path) if path.is_dir() else path.stat().st_size):
            raise HyperframeError("it is empty. Copy it again from its source.", path=path)
    if (other := other_format(path)) and other.code == "lfs_pointer":
        raise HyperframeError(other.text, path=path, code=other.code)
    if reader := next(_matching(path, general=False), None):
        return reader
    plugins = _plugins(tuple(sys.path))
    if reader := plugins.reader_for(path) or next(_matching(path, general=True), None):
        return reader
    message = " ".join([unknown_format(path).text, *plugins.failures])
    raise HyperframeError(message, path=path, code="unknown_format")

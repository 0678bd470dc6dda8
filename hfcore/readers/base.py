"""The `Reader` interface, and helpers that all readers share."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from hfcore.errors import Advice, HyperframeError, Progress, no_progress
from hfcore.model.channel import Channel
from hfcore.model.finding import Finding, unreadable
from hfcore.model.frame import Hyperframe, build
from hfcore.model.frame_data import Context
from hfcore.readers.listing import listing_of
from hfcore.timing.units import counted

DATE_ORDERS = ("day-first", "month-first")
BIN_WIDTHS = range(3, 17)


@dataclass(frozen=True)
class Options:
    """The arguments of `load`. For a source with episodes, `episode` is an episode's name."""

    clock: str = "auto"
    episode: str | None = None
    rate: float | None = None
    time_column: str | None = None
    timestamp_unit: str | None = None
    follow_links: bool = False
    progress: Progress = no_progress
    encoding: str | None = None
    skip_damaged_edits: bool = False
    date_order: str | None = None
    decimal_mark: str | None = None
    bin_width: int | None = None
    msg_folder: str | os.PathLike[str] | None = None


def _no_episodes(path: Path, options: Options) -> list[str]:
    return []


def _never(path: Path) -> bool:
    return False


@dataclass(frozen=True)
class Reader:
    name: str
    """The format's name, worded to complete the message "cannot be read as ..."."""
    detect: Callable[[Path], bool]
    read: Callable[[Path, Options], Hyperframe]
    episodes: Callable[[Path, Options], list[str]] = _no_episodes
    slow_capture: Callable[[Path], bool] = _never
    """Whether reading capture times needs a pass over the whole file, unlike receive times."""
    general: bool = False
    """Whether it accepts almost any text file or folder.

    Such a reader is tried after all other readers and plugins.
    """


def frame_of(
    channels: Mapping[str, Channel], metadata: Mapping[str, Any], findings: Iterable[Finding] = ()
) -> Hyperframe:
    return build(dict(channels), metadata, Context(tuple(findings)))


def absent_files(name: str, channel: Channel, paths: Sequence[Path | None]) -> list[Finding]:
    """One finding for all listed files that do not exist. `paths` is in the source's order."""
    folders = {path.parent for path in paths if path}
    present = {file for folder in folders if folder.is_dir() for file in folder.iterdir()}
    missing = np.array([at for at, path in enumerate(paths) if path not in present], np.int64)
    if len(missing) == 0:
        return []
    times = channel.timestamps_ns[channel.timebase.rows_of(missing)]
    total = counted(len(paths), "file")
    message = f"{name} lacks {len(missing):,} of its {total}; those samples are empty."
    options = []
    if None in paths:
        message += " Some lie outside the recording's folder: pass --follow-links if you trust it."
        options = ["follow_links"]
    finding = unreadable(name, message, code="absent_files", options=options, count=len(missing))
    return [replace(finding, start_ns=int(times.min()), stop_ns=int(times.max()) + 1)]


def skipped(name: str, cause: object) -> Finding:
    """A finding for a part of a recording that could not be read, while the rest opens."""
    options = cause.options if isinstance(cause, HyperframeError | Advice) else ()
    message = f"{name} was skipped: {str(cause).rstrip('.')}."
    return unreadable(None, message, code="skipped", options=options)


def head_of(path: Path, size: int) -> bytes:
    """The first `size` bytes of a file. For a folder, the result is empty."""
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(size)


def members(folder: Path) -> list[Path]:
    """A folder's entries in natural order, without hidden files and sidecars. A file has none."""
    return listing_of(folder).paths


def subfolders(folder: Path) -> list[Path]:
    """Those of `members` that are folders."""
    return listing_of(folder).folders

"""What a reader is, and what all of them share."""

from __future__ import annotations

import os
import re
import time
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
from hfcore.readers.caches import LruCache, identity
from hfcore.timing.units import counted

_LISTINGS: LruCache[list[Path]] = LruCache(8)


@dataclass(frozen=True)
class Options:
    """`load`'s arguments. For a source with episodes, `episode` is one of its names."""

    clock: str = "auto"
    episode: str | None = None
    rate: float | None = None
    time_column: str | None = None
    timestamp_unit: str | None = None
    follow_links: bool = False
    progress: Progress = no_progress
    encoding: str | None = None


def _no_episodes(path: Path, options: Options) -> list[str]:
    return []


def _never(path: Path) -> bool:
    return False


@dataclass(frozen=True)
class Reader:
    name: str
    """Completes "cannot be read as ..."."""
    detect: Callable[[Path], bool]
    read: Callable[[Path, Options], Hyperframe]
    episodes: Callable[[Path, Options], list[str]] = _no_episodes
    slow_capture: Callable[[Path], bool] = _never
    """Whether capture times would take a pass over the file, while receive times come at once."""
    general: bool = False
    """It takes nearly any text or folder, so all other readers and the plugins are asked first."""


def frame_of(
    channels: Mapping[str, Channel], metadata: Mapping[str, Any], findings: Iterable[Finding] = ()
) -> Hyperframe:
    return build(dict(channels), metadata, Context(tuple(findings)))


def natural(name: object) -> list[tuple[int, str]]:
    """A sort key that puts `frame-99` before `frame-100`."""
    parts = re.split(r"([0-9]{1,30})", str(name).casefold())
    return [(int(part), "") if at % 2 else (0, part) for at, part in enumerate(parts)]


def absent_files(name: str, channel: Channel, paths: Sequence[Path | None]) -> list[Finding]:
    """One finding for all the files that a list names and the folders lack, in source order."""
    folders = {path.parent for path in paths if path}
    present = {file for folder in folders if folder.is_dir() for file in folder.iterdir()}
    gone = np.array([at for at, path in enumerate(paths) if path not in present], np.int64)
    if len(gone) == 0:
        return []
    times = channel.timestamps_ns[channel.timebase.rows_of(gone)]
    message = (
        f"{name} lacks {len(gone):,} of its {counted(len(paths), 'file')}; those samples are empty."
    )
    options = []
    if None in paths:
        message += " Some lie outside the recording's folder: pass --follow-links if you trust it."
        options = ["follow_links"]
    finding = unreadable(name, message, code="absent_files", options=options, count=len(gone))
    return [replace(finding, start_ns=int(times.min()), stop_ns=int(times.max()) + 1)]


def skipped(name: str, cause: object) -> Finding:
    """A part of a recording that could not be read, while the rest opens."""
    options = cause.options if isinstance(cause, HyperframeError | Advice) else ()
    message = f"{name} was skipped: {str(cause).rstrip('.')}."
    return unreadable(None, message, code="skipped", options=options)


def head_of(path: Path, size: int) -> bytes:
    """A file's first bytes; none for a folder."""
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(size)


def members(folder: Path) -> list[Path]:
    """What a folder holds in natural order, less hidden files and sidecars; nothing for a file."""
    if not folder.is_dir():
        return []

    def listed() -> list[Path]:
        names = [n for n in os.listdir(folder) if n[0] != "." and not n.endswith(".edits.hframe")]
        return [folder / name for name in sorted(names, key=natural)]

    # A folder changed a moment ago may change again within the same tick of its clock.
    settled = time.time() - folder.stat().st_mtime > 2
    return _LISTINGS.made(identity([folder]), listed) if settled else listed()

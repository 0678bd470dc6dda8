"""Motion that was computed from a channel's samples, kept on disk between runs."""

from __future__ import annotations

import hashlib
import io
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from hfcore.errors import HyperframeError
from hfcore.model.channel import Channel
from hfcore.model.frame import Hyperframe
from hfcore.storage.files import digest, user_folder, write_whole
from hfcore.storage.fingerprint import Fingerprint
from hfcore.timing.units import Array

_VERSION = 1
"""Increase this when optical flow or lidar odometry changes, so that old results are not used."""
_MOST_BYTES = 500 * 2**20
"""The files that were used longest ago are deleted beyond this. A camera takes up to 12 MB."""
_PROBED_SAMPLES = 3


class CachedRows(dict[int, Array]):
    """Equally shaped results, by the row of the sample that they were computed from."""

    def __init__(self, path: Path | None) -> None:
        super().__init__()
        self._path = path
        if path:
            with suppress(OSError, ValueError, KeyError, EOFError, BadZipFile):
                with np.load(io.BytesIO(path.read_bytes())) as stored:
                    self.update(zip(stored["rows"].tolist(), stored["values"], strict=True))
                path.touch()
        self._stored = len(self)

    def computed(self, row: int, compute: Callable[[int], Array]) -> Array:
        if row not in self:
            self[row] = compute(row)
        return self[row]

    def save(self) -> None:
        if self._path and len(self) > self._stored:
            data = io.BytesIO()
            np.savez(data, rows=list(self), values=np.array(list(self.values())))
            with suppress(OSError, HyperframeError):  # Without a cache, it only takes longer.
                write_whole(self._path, data.getvalue())
                _delete_oldest(self._path.parent)
            self._stored = len(self)


class MotionCache:
    """The cached rows of one recording. Those of a frame that has no files stay in memory."""

    def __init__(self, frame: Hyperframe) -> None:
        self._paths = frame.context.paths
        self._episode = frame.context.episode
        self._open: dict[tuple[str, str], CachedRows] = {}

    @cached_property
    def _sources(self) -> list[str]:
        return [Fingerprint.of(path).state for path in self._paths]

    def rows(self, name: str, channel: Channel, what: str) -> CachedRows:
        if (name, what) not in self._open:
            path = None
            if self._paths:
                key = digest(_VERSION, self._sources, self._episode, name, what, _content(channel))
                path = user_folder("cache") / "motion" / f"{key}.npz"
            self._open[name, what] = CachedRows(path)
        return self._open[name, what]

    def save(self) -> None:
        for rows in self._open.values():
            rows.save()


def _content(channel: Channel) -> str:
    """Tells a channel from one that a script has put in its place."""
    content = hashlib.blake2b(np.diff(channel.timebase.uncorrected_ns).tobytes())
    for row in np.linspace(0, len(channel) - 1, _PROBED_SAMPLES).astype(int).tolist():
        if (sample := channel[row]) is not None:
            content.update(np.asarray(sample).tobytes())
    return content.hexdigest()


def _delete_oldest(folder: Path) -> None:
    files = [(path.stat(), path) for path in folder.glob("*.npz")]
    total = 0
    for info, path in sorted(files, key=lambda file: -file[0].st_mtime_ns):
        total += info.st_size
        if total > _MOST_BYTES:
            path.unlink()

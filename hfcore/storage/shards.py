"""Reading the samples of a virtual HDF5 file from its shards.

HDF5 itself would read whatever now has a shard's name, so the shards are opened and checked here.
"""

from __future__ import annotations

import math
import zlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from hfcore.diagnosis import MalformedError
from hfcore.errors import ChangedError, HyperframeError, Progress, no_progress, reading, some_of
from hfcore.model.source_file import version_of
from hfcore.model.sources import contained
from hfcore.storage.files import digest, user_folder
from hfcore.storage.packing import BATCH_BYTES, Description, row_type
from hfcore.storage.unpacking import Contents
from hfcore.timing.units import Array

VERSION = 2
"""The version of the HDF5 layout that has virtual datasets. Other files are still version 1."""
_MOST_OPEN = 32
"""An eighth of the files that macOS lets a process have open. A recording may have thousands."""
_MOST_NAMED = 5


@dataclass(frozen=True)
class ShardRecord:
    """A shard as it was when it was joined."""

    path: str
    """Relative to the folder of the virtual file."""
    size: int
    modified_ns: int
    crc: int


def checksum(contents: Contents, progress: Progress = no_progress) -> int:
    """The CRC of all channels' parts. Saved edits, compression and chunks do not change it."""
    crc = 0
    for number, (description, parts) in enumerate(contents.channels):
        for name in sorted(parts):
            rows, *tail = parts[name].shape
            dtype = row_type(description, name)[0].newbyteorder("<")
            heading = [description["name"], name, dtype.descr, [rows, *tail]]
            crc = zlib.crc32(ascii(heading).encode(), crc)
            step = max(BATCH_BYTES // max(dtype.itemsize * math.prod(tail), 1), 1)
            for at in range(0, rows, step):
                batch = np.ascontiguousarray(parts[name][at : at + step], dtype)
                crc = zlib.crc32(batch.reshape(-1).view(np.uint8).data, crc)
                progress(number * rows + at, len(contents.channels) * rows)
    return crc


class Shards:
    """The shards of one virtual file. Each is opened when it is first read."""

    def __init__(
        self, path: Path, listed: Sequence[Mapping[str, Any]], open: Callable[[Path], Contents]
    ) -> None:
        self.path = path
        self._folder = path.resolve().parent
        self._records = [
            ShardRecord(str(s["path"]), int(s["size"]), int(s["modified_ns"]), int(s["crc"]))
            for s in listed
        ]
        self._open = open
        self._paths: list[Path] = []
        self.values = lru_cache(_MOST_OPEN)(self._values)

    def __len__(self) -> int:
        return len(self._records)

    def check(self, follow_links: bool) -> None:
        """Raise unless every shard is there, with the samples that it had when it was joined."""
        if self._paths or not self._records:
            return
        paths = [self._locate(record, follow_links) for record in self._records]
        missing = [
            r.path for r, path in zip(self._records, paths, strict=True) if not path.is_file()
        ]
        if missing:
            raise HyperframeError(_missing(missing), path=self.path, code="not_found")
        for record, path in zip(self._records, paths, strict=True):
            self._require_unchanged(record, path)
        self._paths = paths

    def _locate(self, record: ShardRecord, follow_links: bool) -> Path:
        path = contained(self._folder, record.path, follow_links)
        if path is None:
            raise HyperframeError(
                f"its shard {record.path} lies outside its folder. Pass --follow-links if you "
                "trust this file.",
                path=self.path,
                code="outside_folder",
                options=["follow_links"],
            )
        return path

    def _require_unchanged(self, record: ShardRecord, path: Path) -> None:
        """A shard that was copied or had edits saved in it is read once, and then remembered."""
        stat = path.stat()
        if version_of(stat) == (record.size, record.modified_ns):
            return
        state = digest(path, version_of(stat), stat.st_ctime_ns, record.crc)
        verified = user_folder("cache") / "verified-shards" / state
        if verified.exists():
            return
        try:
            with reading(path, "a shard"):
                crc = checksum(self._open(path))
        except HyperframeError as error:
            if error.code == "permission":
                raise
            cause = "was cut short" if stat.st_size < record.size else "was replaced or damaged"
            raise self._changed(record, cause) from error
        if crc != record.crc:
            raise self._changed(record, "was rewritten")
        with suppress(OSError):
            verified.parent.mkdir(parents=True, exist_ok=True)
            verified.touch()

    def _changed(self, record: ShardRecord, cause: str) -> ChangedError:
        return ChangedError(
            f"its shard {record.path} {cause} after it was joined. Restore the shard, or join the "
            "shards again.",
            path=self.path,
        )

    def _values(self, number: int) -> dict[str, Any]:
        """A shard's `values` by channel. No error is a `SampleError`, which leaves a blank."""
        record, path = self._records[number], self._paths[number]
        try:
            with reading(path, "a shard"):
                contents = self._open(path)
        except HyperframeError as error:
            if not path.is_file():
                raise ChangedError(_missing([record.path]), path=self.path) from error
            self._require_unchanged(record, path)
            raise ChangedError(f"a shard does not open. {error}", path=self.path) from error
        self._require_unchanged(record, path)
        return {description["name"]: parts["values"] for description, parts in contents.channels}


def _missing(names: Sequence[str]) -> str:
    if len(names) == 1:
        return f"its shard {names[0]} is missing. Put it back, or join the other shards again."
    named = some_of(names, _MOST_NAMED)
    return (
        f"{len(names)} of its shards are missing ({named}). Put them back, or join the other "
        "shards again."
    )


class ShardedValues:
    """A channel's `values`, which slice like one array.

    Each row of `runs` is a shard's number, a first row in that shard, and a number of rows here.
    """

    def __init__(self, shards: Shards, description: Description, runs: Array) -> None:
        self._shards = shards
        self._name = description["name"]
        self.dtype, tail = row_type(description, "values")
        shaped = runs.dtype == np.int64 and runs.ndim == 2 and runs.shape[1] == 3
        if not shaped or (runs < 0).any() or (runs[:, 0] >= len(shards)).any():
            raise MalformedError(f"the runs of channel {self._name!r} are impossible")
        self._runs = runs
        self._starts = np.concatenate([[0], np.cumsum(runs[:, 2])])
        self.shape = (int(self._starts[-1]), *tail)

    def __reduce__(self) -> tuple[Any, ...]:
        return np.array, (self[:],)

    def __getitem__(self, key: int | slice) -> Any:
        if not isinstance(key, slice):
            row = range(self.shape[0])[key]
            return self[row : row + 1][0]
        start, stop, _ = key.indices(self.shape[0])
        if stop <= start:
            return np.empty((0, *self.shape[1:]), self.dtype)
        first = int(self._starts.searchsorted(start, "right")) - 1
        last = int(self._starts.searchsorted(stop))
        runs = zip(self._runs[first:last].tolist(), self._starts[first:last].tolist(), strict=True)
        pieces = [
            self._read(shard, source_row, max(start - at, 0), min(stop - at, count))
            for (shard, source_row, count), at in runs
        ]
        rows = pieces[0] if len(pieces) == 1 else np.concatenate(pieces)
        rows.flags.writeable = False
        return rows

    def _read(self, shard: int, source_row: int, start: int, stop: int) -> Array:
        """Rows `start` up to `stop` of the run that begins at a shard's `source_row`.

        The shard's rows may be larger than ours: its scans may all have had one size.
        """
        source = self._shards.values(shard).get(self._name)
        tail = self.shape[1:]
        ratio = 0 if source is None else math.prod(source.shape[1:]) // max(math.prod(tail), 1)
        if source is None or not ratio or stop > (source.shape[0] - source_row) * ratio:
            raise ChangedError(
                f"{self._name} does not fit its shards. Join them again.", path=self._shards.path
            )
        low, high = start // ratio, -(-stop // ratio)
        rows: Array = source[source_row + low : source_row + high].reshape(-1, *tail)
        return rows[start - low * ratio : stop - low * ratio].astype(self.dtype, copy=False)

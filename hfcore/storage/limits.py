"""Limits on the memory that a file's declared shapes and compressed chunks may ask for."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hfcore.errors import TooLargeError

ALWAYS_ALLOWED_BYTES = 256 * 2**20
"""Small files may compress by any ratio, as constant flags and empty masks do."""
MAX_EXPANSION = 200
"""Past `ALWAYS_ALLOWED_BYTES`. A whole recording of real sensors compresses by under 20."""
MAX_SAMPLE_BYTES = 2**30
MAX_CHUNK_BYTES = 2**31
_SIGNAL_VALUES = 4096
"""An array with no more values in a row is plotted and aligned, and so read whole."""
_TIMESTAMP_BYTES = 8
_COLUMN_BYTES = 128
"""What a signal keeps for each column: its name and its unit."""
_CHUNK_OVERHEAD_BYTES = 4096
"""What HDF5 and Zarr allocate for each chunk that one read touches."""
_SECTOR_BYTES = 512


def _file_sizes(path: Path) -> Iterator[int]:
    if path.is_file():
        yield path.stat().st_size
    for folder, _, names in os.walk(path):
        for name in names:
            yield max(os.lstat(os.path.join(folder, name)).st_size, _SECTOR_BYTES)


class MemoryBudget:
    """Admits the arrays of one recording while they stay in proportion to its size on disk."""

    def __init__(self, path: Path) -> None:
        self._uncounted = {path: _file_sizes(path)}
        self._on_disk = 0
        self._held: dict[str, int] = {}
        self._total_held = 0

    def add_file(self, path: Path) -> None:
        """Count a file that the recording links to."""
        self._uncounted.setdefault(path, _file_sizes(path))

    def require(self, size: int, what: str, limit: float = math.inf) -> None:
        """Refuse `size` bytes in memory. `what` begins a sentence that goes on with the size."""
        if size <= ALWAYS_ALLOWED_BYTES:
            return
        remedy = "If it is not damaged, write it again uncompressed or in smaller parts."
        if size > limit:
            raise TooLargeError(
                f"{what} {size / 2**20:,.0f} MiB, over the limit of {limit / 2**30:g} GiB. {remedy}"
            )
        # A store may have millions of files, so only as many are looked at as needed.
        for sizes in self._uncounted.values():
            while size > MAX_EXPANSION * self._on_disk and (more := next(sizes, None)) is not None:
                self._on_disk += more
        if size > MAX_EXPANSION * self._on_disk:
            raise TooLargeError(
                f"{what} {size / 2**20:,.0f} MiB, over the limit of {MAX_EXPANSION} times "
                f"the recording's size on disk. {remedy}"
            )

    def admit_parts(self, array: Any) -> None:
        """Check one sample and one chunk of an array that is only ever read in parts."""
        itemsize = array.dtype.itemsize
        sample = itemsize * math.prod(array.shape[1:])
        sample += _CHUNK_OVERHEAD_BYTES * math.prod(_chunk_counts(array)[1:])
        self.require(sample, "one of its samples would take", MAX_SAMPLE_BYTES)
        chunk = itemsize * math.prod(getattr(array, "chunks", None) or ())
        self.require(chunk, "one of its chunks would unpack to", MAX_CHUNK_BYTES)

    def admit(self, key: str, array: Any) -> None:
        """Check an array's parts, and what it keeps in memory together with the earlier arrays."""
        self.admit_parts(array)
        rows, *tail = array.shape or (1,)
        held = rows * _TIMESTAMP_BYTES
        if math.prod(tail) <= _SIGNAL_VALUES:
            held = max(held, rows * math.prod(tail) * array.dtype.itemsize)
            held += _CHUNK_OVERHEAD_BYTES * math.prod(_chunk_counts(array))
        if len(tail) == 1:
            held += tail[0] * _COLUMN_BYTES
        total = self._total_held - self._held.get(key, 0) + held
        self.require(total, f"its shape, {tuple(array.shape)}, would bring the memory needed to")
        self._held[key] = held
        self._total_held = total


def _chunk_counts(array: Any) -> list[int]:
    chunks = getattr(array, "chunks", None) or ()
    return [-(-size // max(chunk, 1)) for size, chunk in zip(array.shape, chunks, strict=False)]

"""An array that lies uncompressed in a file."""

from __future__ import annotations

import math
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from hfcore.diagnosis import MalformedError
from hfcore.model.lru_cache import LruCache
from hfcore.model.samples import SMALLEST_READ_BYTES
from hfcore.model.source_file import SourceFile, changed
from hfcore.timing.units import Array

LARGEST_COPY = 128 * 2**20
"""Above an hour of a six-axis IMU at 1 kHz, and a fifth of the memory that the window may use."""
_BLOCKS_AT_ONCE = 64
_RECENT: LruCache[list[_Copy]] = LruCache(LARGEST_COPY)
"""Keeps the latest copies alive, because signals are read many times. Each is in a list
that is emptied when its array goes, since a finalizer must not wait for the cache's lock."""


class _Copy:
    """An array in memory that is filled, block by block, as its rows are asked for."""

    def __init__(self, shape: tuple[int, ...], dtype: np.dtype[Any], row_bytes: int) -> None:
        self._writable = np.empty(shape, dtype)
        self._values = self._writable.view()
        self._values.flags.writeable = False
        self._block_rows = max(SMALLEST_READ_BYTES // row_bytes, 1)
        self._filled = bytearray(-(-shape[0] // self._block_rows))
        self.nbytes = self._values.nbytes

    def rows(self, start: int, stop: int, read: Callable[[int, int], Array]) -> Array:
        step = self._block_rows
        end = -(-stop // step)
        while (first := self._filled.find(0, start // step, end)) >= 0:
            limit = min(end, first + _BLOCKS_AT_ONCE)
            following = self._filled.find(1, first, limit)
            last = limit if following < 0 else following
            part = self._writable[first * step : last * step]
            part[...] = read(first * step, len(part))
            self._filled[first:last] = b"\1" * (last - first)
        return self._values[start:stop]


class FileArray:
    """Slices like a read-only array along its first axis.

    Touching a memory map of a file that was shortened kills the process, so rows are read into
    memory. Up to `LARGEST_COPY` bytes, they are views of one copy of the array that fills as it is
    used. Of a larger array they are separate copies, and only a slice above that size is mapped.
    """

    def __init__(
        self,
        file: SourceFile,
        offset: int,
        shape: tuple[int, ...],
        stored: np.dtype[Any],
        by_column: bool = False,
    ) -> None:
        self._file = file
        self._offset = offset
        self._stored = stored
        self._by_column = by_column
        self._row_bytes = stored.itemsize * math.prod(shape[1:])
        self._fits = 0 < shape[0] * self._row_bytes <= LARGEST_COPY
        self._copy: weakref.ref[_Copy] | None = None
        self.shape = shape
        self.dtype = stored if stored.isnative else stored.newbyteorder("=")
        if min(shape) < 0 or offset + shape[0] * self._row_bytes > file.size:
            raise MalformedError("an array is cut short")

    def __reduce__(self) -> tuple[Any, ...]:
        return np.array, (self[:],)

    def transposed(self) -> FileArray:
        shape = self.shape[::-1]
        return FileArray(self._file, self._offset, shape, self._stored, not self._by_column)

    def __getitem__(self, key: int | slice) -> Any:
        if not isinstance(key, slice):
            row = range(self.shape[0])[key]
            return self[row : row + 1][0]
        start, stop, _ = key.indices(self.shape[0])
        copy = self._copy() if self._copy else None
        # If its copy was dropped for lack of room, a new one for a few rows would be dropped too.
        if copy is None and self._fits and (self._copy is None or stop - start == self.shape[0]):
            copy = _Copy(self.shape, self.dtype, self._row_bytes)
            self._copy = weakref.ref(copy)
            kept = _RECENT.put(object(), [copy], max(copy.nbytes, SMALLEST_READ_BYTES))
            weakref.finalize(self, kept.clear)
        if copy is None:
            return self._read(start, max(stop - start, 0))
        return copy.rows(start, stop, self._read)

    def _read(self, start: int, count: int) -> Array:
        size = count * self._row_bytes
        if self._by_column or size > LARGEST_COPY:
            rows = self._mapped()[start : start + count]
            if size <= LARGEST_COPY:
                rows = rows.copy()
                rows.flags.writeable = False
        else:
            data = self._file.read(self._offset + start * self._row_bytes, size)
            self._file.check()
            if len(data) < size:
                raise changed(self._file.path)
            rows = np.ndarray((count, *self.shape[1:]), self._stored, data)
        if self.dtype is not self._stored:
            rows = rows.astype(self.dtype)
            rows.flags.writeable = False
        return rows

    def _mapped(self) -> Array:
        self._file.check()
        order: Any = "F" if self._by_column else "C"
        return np.ndarray(self.shape, self._stored, self._file.mapped, self._offset, order=order)


class FileColumns:
    """The part `key` of each row of an array that reads whole rows. `tail` is that part's shape."""

    def __init__(self, array: Any, key: tuple[Any, ...], tail: tuple[Any, ...]) -> None:
        self._array = array
        self._key = key
        self.shape: tuple[int, ...] = (array.shape[0], *tail)
        self.dtype: np.dtype[Any] = array.dtype

    def __getitem__(self, rows: int | slice) -> Any:
        key = (slice(None), *self._key) if isinstance(rows, slice) else self._key
        return self._array[rows][key]


def in_memory(rows: Any) -> Array:
    """Rows of any array-like object, copied if they may be a view of a memory map."""
    array = np.asarray(rows)
    return array.copy() if array.nbytes > LARGEST_COPY and not array.flags.owndata else array

"""HDF5 and Zarr arrays, read by sample without decoding a chunk twice."""

from __future__ import annotations

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from hfcore.errors import ChangedError, SampleError
from hfcore.model.file_array import FileColumns
from hfcore.model.sample_parts import ArrayPart
from hfcore.model.source_file import SharedByCopies
from hfcore.timing.units import Array

_CACHED_BYTES = 128 * 2**20
CHUNKS_AT_ONCE = 4096
"""HDF5 and Zarr allocate about 4 KiB for each chunk that one read or write touches."""


class Chunked(SharedByCopies):
    """Slices like an array along its first axis, and caches the most recently decoded chunks.

    `check` is called after each read, and raises if the source has changed.
    """

    def __init__(self, array: Any, key: str, path: Path, check: Callable[[], None]) -> None:
        self._array = array
        self._key = key
        self._path = path
        self._check = check
        stored = np.dtype(object) if array.dtype.kind in "TO" else np.dtype(array.dtype)
        # An HDF5 item may itself be an array.
        self.shape = (*array.shape, *stored.shape)
        self.dtype = stored.base.newbyteorder("=")
        rows = array.chunks[0] if array.chunks else 1
        size = rows * self.dtype.itemsize * math.prod(self.shape[1:])
        self._rows = rows if size <= _CACHED_BYTES else 1
        self.chunks = array.chunks
        self._keep = 2 if size > 2**22 else 4
        self._cache: dict[int, Array] = {}

    def part(self, axis: int, pick: int | slice) -> Any:
        """The array with only `pick` along one axis of its rows. Other chunks are never read."""
        array = self._array
        if array.dtype.shape:  # An HDF5 item that is itself an array is read whole.
            tail = np.broadcast_to(0, self.shape[1:])[key := (*[slice(None)] * axis, pick)].shape
            return FileColumns(self, key, tail)
        whole = array if isinstance(array, ArrayPart) else ArrayPart(array)
        return Chunked(whole.part(axis, pick), self._key, self._path, self._check)

    def _read(self, start: int, stop: int) -> Array:
        try:
            return np.asarray(self._array[start:stop], self.dtype)
        except ChangedError:
            raise
        except Exception as error:
            raise SampleError(f"{self._key} cannot be read ({error}).", path=self._path) from error
        finally:
            self._check()

    def _chunk(self, number: int) -> Array:
        chunks = self._cache
        if number not in chunks:
            chunk = self._read(number * self._rows, (number + 1) * self._rows)
            chunk.flags.writeable = False
            chunks = self._cache = dict([*list(chunks.items())[1 - self._keep :], (number, chunk)])
        return chunks[number]

    def __getitem__(self, key: int | slice) -> Any:
        if not isinstance(key, slice):
            return self._chunk(key // self._rows)[key % self._rows]
        start, stop, _ = key.indices(self.shape[0])
        first, last = start // self._rows, (stop - 1) // self._rows
        if last - first > CHUNKS_AT_ONCE:
            rows = np.empty((stop - start, *self.shape[1:]), self.dtype)
            step = self._rows * CHUNKS_AT_ONCE
            for at in range(start, stop, step):
                rows[at - start : at - start + step] = self._read(at, min(at + step, stop))
            return rows
        if not 0 <= last - first <= 1:
            return self._read(start, max(stop, start))
        base = first * self._rows
        head = self._chunk(first)[start - base : stop - base]
        if last == first:
            return head
        return np.concatenate([head, self._chunk(last)[: stop - last * self._rows]])

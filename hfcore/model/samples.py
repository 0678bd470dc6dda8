"""The interface of every sequence of samples, and the views on it."""

from __future__ import annotations

import math
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from hfcore.errors import HyperframeError, SampleError
from hfcore.model.lru_cache import LruCache
from hfcore.timing.units import Array

Shape = tuple[int | None, ...]
Rows = slice | Array
_VALUES_AT_ONCE = 2**19
SMALLEST_READ_BYTES = 2**14
"""Reading less than this from a file takes no less time."""
_DECODING: LruCache[threading.Lock] = LruCache(64)
"""A lock for each table that is being decoded. In the table, it would be pickled and forked."""


class BlankError(SampleError):
    """The sample was left empty on purpose, so a copy without it loses nothing."""


class Samples(ABC):
    """Samples that are read only when asked for.

    `form` says how they are stored: `regular` and `ragged` arrays, `encoded` images, `text`,
    `json` values, or `file` references. `shape` is one sample's, with `None` where it varies.
    """

    form: str = "regular"
    shape: Shape = ()
    dtype: np.dtype[Any]

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def read(self, index: int) -> Any:
        """One sample. An absent or damaged one raises `SampleError`."""

    def stored(self, index: int) -> bytes | None:
        """An `encoded` sample's original bytes or a `file` sample's path, if available."""
        return None

    def file(self, index: int) -> Path | None:
        """The file that holds this sample alone, if one does."""
        return None

    def file_name(self, index: int) -> str | None:
        file = self.file(index)
        return file.name if file else None

    def content(self, index: int) -> bytes | None:
        """Bytes that tell this sample from others, if they are cheaper to get than the sample.

        A video gives the frame's packet. The bytes must not depend on the sample's position or
        timestamp, because edits use their hash to find the sample again after its source changed.
        """
        return self.stored(index) if self.form == "encoded" else None

    def get(self, index: int) -> Any:
        try:
            return self.read(index)
        except SampleError:
            return None

    def take(self, rows: Rows) -> Samples:
        """A view. In an array of rows, -1 stands for a missing sample."""
        return IndexedSamples(self, range(len(self))[rows] if isinstance(rows, slice) else rows)

    def array(self) -> Array:
        """All samples, stacked. Missing ones are NaN, or zero where the type has no NaN."""
        if self.form in ("text", "json") or None in self.shape:
            cells = np.empty(len(self), object)
            for index in range(len(self)):
                cells[index] = self.get(index)
            return cells
        out = None
        for index in range(len(self)):
            sample = self.get(index)
            if sample is not None:
                if np.shape(sample) != self.shape:
                    raise HyperframeError(
                        f"Sample {index} has shape {np.shape(sample)}, not {self.shape}, so the "
                        "samples do not stack. Read them one by one."
                    )
                # Allocate only after a sample was read: a damaged file may state an absurd shape.
                out = self._blank() if out is None else out
                out[index] = sample
        return self._blank() if out is None else out

    def gather(self, rows: range | Array) -> Array:
        """Some samples, stacked as by `array`. A table reads only the blocks that they lie in."""
        is_small = self.form == "text" or (self.form == "regular" and not self.large)
        if is_small and not isinstance(rows, range):  # A held one is read once.
            distinct, places = np.unique(rows, return_inverse=True)
            return np.asarray(Samples.array(IndexedSamples(self, distinct))[places])
        return Samples.array(IndexedSamples(self, rows))

    @property
    def in_memory(self) -> bool:
        """Whether `array` is at hand, with nothing to read or to decode."""
        return False

    @property
    def rows_at_once(self) -> int:
        """How many samples make a few megabytes."""
        return max(_VALUES_AT_ONCE // max(math.prod(size or 1 for size in self.shape), 1), 1)

    def _blank(self) -> Array:
        try:
            return blank((len(self), *self.shape), self.dtype)
        except (MemoryError, ValueError):
            raise HyperframeError(
                f"{len(self):,} samples of shape {self.shape} do not fit in memory. "
                "Select fewer, or read them one by one."
            ) from None

    def size_in_bytes(self) -> int | None:
        """The size of all samples once they are decoded, if it is known without reading them."""
        if self.form == "ragged" and (sizes := self.ragged_sizes()) is not None:
            return int(sizes.sum())
        if None in self.shape or self.dtype.hasobject:
            return None
        return len(self) * math.prod(size or 0 for size in self.shape) * self.dtype.itemsize

    def ragged_sizes(self) -> Array | None:
        """The bytes of each ragged sample, if they are known without reading it."""
        return None

    @property
    def large(self) -> bool:
        """Whether samples are too big to copy in bulk, as images are."""
        return math.prod(size or 1 for size in self.shape) > 4096

    def _like(self, other: Samples) -> None:
        self.form = other.form
        self.shape = other.shape
        self.dtype = other.dtype


def blank(shape: tuple[Any, ...], dtype: np.dtype[Any]) -> Array:
    return np.full(shape, np.nan, dtype) if dtype.kind in "fc" else np.zeros(shape, dtype)


class ArraySamples(Samples):
    """The rows of an array, or of anything that slices like one (h5py, zarr)."""

    def __init__(self, data: Any, rows: range | None = None) -> None:
        self.data = data
        self.rows = range(data.shape[0]) if rows is None else rows
        self.shape, self.dtype = tuple(data.shape[1:]), np.dtype(data.dtype)

    def __len__(self) -> int:
        return len(self.rows)

    def read(self, index: int) -> Any:
        return self.data[self.rows[index]]

    def take(self, rows: Rows) -> Samples:
        if isinstance(rows, slice):
            return ArraySamples(self.data, self.rows[rows])
        return IndexedSamples(self, rows)

    def array(self) -> Array:
        if not self.rows:
            return blank((0, *self.shape), self.dtype)
        if self.rows.step > (1 if self.large else self.block_rows) and not self.in_memory:
            return self.gather(np.arange(len(self)))  # The rows between are not read.
        return np.asarray(self.data[self.rows.start : self.rows.stop])[:: self.rows.step]

    @property
    def in_memory(self) -> bool:
        return isinstance(self.data, np.ndarray)

    @property
    def block_rows(self) -> int:
        """How many rows of `data` are read together."""
        chunks = getattr(self.data, "chunks", None)
        if chunks and isinstance(chunks[0], int):
            return chunks[0]
        row_bytes = self.dtype.itemsize * math.prod(size or 0 for size in self.shape)
        return max(SMALLEST_READ_BYTES // max(row_bytes, 1), 1)

    def gather(self, rows: range | Array) -> Array:
        if isinstance(rows, range) and (self.in_memory or rows.step == 1):
            return self.take(as_slice(rows)).array()
        if self.in_memory:
            return pick(self.array(), as_array(rows), None)
        if self.large:
            return super().gather(rows)
        rows = as_array(rows)
        out = blank((len(rows), *self.shape), self.dtype)
        places = np.flatnonzero(rows >= 0)
        places = places[np.argsort(rows[places], kind="stable")]
        wanted = self.rows.start + rows[places] * self.rows.step
        # Neighbouring blocks are read in one call, up to a few megabytes.
        blocks = wanted // self.block_rows
        batches = blocks // max(self.rows_at_once // self.block_rows, 1)
        cuts = np.flatnonzero((np.diff(blocks, prepend=-2) > 1) | (np.diff(batches, prepend=0) > 0))
        for first, stop in pairwise([*cuts.tolist(), len(wanted)]):
            low, high = int(wanted[first]), int(wanted[stop - 1]) + 1
            out[places[first:stop]] = np.asarray(self.data[low:high])[wanted[first:stop] - low]
        return out


class DeferredSamples(Samples):
    """A table whose shape is known, decoded as a whole when first used."""

    def __init__(self, count: int, shape: Shape, dtype: Any, make: Callable[[], Array]) -> None:
        self._count = count
        self.shape = shape
        self.dtype = np.dtype(dtype)
        self._make = make
        self._table: Array | None = None

    def keep(self, table: Array) -> None:
        """Take the table from someone who has decoded it."""
        self._table = table

    @property
    def in_memory(self) -> bool:
        return self._table is not None

    def __len__(self) -> int:
        return self._count

    def read(self, index: int) -> Any:
        return self.array()[index]

    def array(self) -> Array:
        if self._table is None:
            # Python 3.11's `cached_property` would make all tables wait for one lock.
            with _DECODING.made(id(self), threading.Lock):
                if self._table is None:
                    self._table = self._make()
        return self._table

    def gather(self, rows: range | Array) -> Array:
        table = self.array()
        return table[as_slice(rows)] if isinstance(rows, range) else pick(table, rows, None)


class ComputedSamples(Samples):
    """Samples that are computed by a function of their index."""

    def __init__(
        self,
        count: int,
        read: Callable[[int], Any],
        form: str,
        shape: Shape,
        dtype: Any,
        stored: Callable[[int], bytes | None] | None = None,
    ) -> None:
        self._count = count
        self._read = read
        self._stored = stored
        self.form = form
        self.shape = shape
        self.dtype = np.dtype(dtype)

    def __len__(self) -> int:
        return self._count

    def read(self, index: int) -> Any:
        return self._read(index)

    def stored(self, index: int) -> bytes | None:
        return self._stored(index) if self._stored else None


class IndexedSamples(Samples):
    """Some rows of other samples, in any order; -1 is a missing one."""

    def __init__(self, parent: Samples, rows: range | Array) -> None:
        self.parent, self.rows = parent, rows
        self._like(parent)

    def __len__(self) -> int:
        return len(self.rows)

    def ragged_sizes(self) -> Array | None:
        sizes = self.parent.ragged_sizes()
        return None if sizes is None else pick(sizes, as_array(self.rows), 0)

    def _row(self, index: int) -> int:
        row = int(self.rows[index])
        if row < 0:
            raise SampleError("There is no sample for this frame.")
        return row

    def read(self, index: int) -> Any:
        return self.parent.read(self._row(index))

    def stored(self, index: int) -> bytes | None:
        return self.parent.stored(self._row(index))

    def content(self, index: int) -> bytes | None:
        return self.parent.content(self._row(index))

    def file(self, index: int) -> Path | None:
        return self.parent.file(self._row(index)) if self.rows[index] >= 0 else None

    def parent_rows(self, rows: range | Array) -> range | Array:
        mine = self.rows
        if isinstance(rows, range):
            return mine[as_slice(rows)]
        if isinstance(mine, range):
            return np.where(rows < 0, -1, mine.start + rows * mine.step)
        return pick(mine, rows, -1)

    def take(self, rows: Rows) -> Samples:
        own = self.rows[rows] if isinstance(rows, slice) else self.parent_rows(rows)
        view = IndexedSamples(self.parent, own)
        view._like(self)
        return view

    def array(self) -> Array:
        return self.gather(range(len(self)))

    def gather(self, rows: range | Array) -> Array:
        if self.shape != self.parent.shape:  # One episode of a file whose episodes differ.
            return super().gather(rows)
        return self.parent.gather(self.parent_rows(rows))

    @property
    def in_memory(self) -> bool:
        return isinstance(self.rows, range) and self.parent.in_memory


def as_slice(rows: range) -> slice:
    return slice(rows.start, rows.stop, rows.step)


def as_array(rows: range | Array) -> Array:
    return np.arange(rows.start, rows.stop, rows.step) if isinstance(rows, range) else rows


def as_items(records: Array) -> Array:
    """Records as plain bytes, which NumPy copies ten times as fast."""
    return np.ascontiguousarray(records).view(f"V{records.itemsize}")


def pick(table: Array, rows: Array, fill: Any) -> Array:
    """`table[rows]`, with `fill` (by default NaN or zero) where a row is -1."""
    filler = blank((), table.dtype) if fill is None else fill
    if len(table) == 0:
        return np.full((len(rows), *table.shape[1:]), filler, table.dtype)
    out: Array = table.take(rows, axis=0)
    out[rows < 0] = filler
    return out

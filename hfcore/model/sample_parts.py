"""Views of the same part of every sample, such as a crop of each image or a few columns."""

from __future__ import annotations

from typing import Any

import numpy as np

from hfcore.errors import SampleError
from hfcore.model.file_array import FileColumns
from hfcore.model.joined_samples import JoinedSamples
from hfcore.model.samples import (
    ArraySamples,
    ComputedSamples,
    DeferredSamples,
    IndexedSamples,
    Samples,
    Shape,
)
from hfcore.timing.units import Array

Pick = int | slice | tuple[int, ...]
"""What is taken along one axis. A single index drops the axis."""


class ArrayPart:
    """A block of each row of an h5py or Zarr array. Only the chunks that it touches are read."""

    def __init__(self, array: Any, picks: list[int | range] | None = None) -> None:
        self._array = array
        self._picks = picks or [range(size) for size in array.shape[1:]]
        kept = (len(pick) for pick in self._picks if isinstance(pick, range))
        self.shape = (array.shape[0], *kept)
        self.dtype = array.dtype
        self.chunks = getattr(array, "chunks", None)

    def part(self, axis: int, pick: int | slice) -> ArrayPart:
        picks = list(self._picks)
        at, whole = [(n, p) for n, p in enumerate(picks) if isinstance(p, range)][axis]
        picks[at] = whole[pick]
        return ArrayPart(self._array, picks)

    def __getitem__(self, rows: int | slice) -> Any:
        key = (p if isinstance(p, int) else slice(p.start, p.stop, p.step) for p in self._picks)
        return np.asarray(self._array[rows, *key])[()]


class _Columns(DeferredSamples):
    """Some columns of a table that is decoded on demand."""

    def __init__(self, table: Samples, columns: Any, shape: Shape) -> None:
        super().__init__(len(table), shape, table.dtype, lambda: table.array()[:, columns])
        self._parent = table
        self._columns = columns

    def read(self, index: int) -> Any:
        return self.gather(range(index, index + 1))[0]

    def gather(self, rows: range | Array) -> Array:
        return (
            super().gather(rows) if self.in_memory else self._parent.gather(rows)[:, self._columns]
        )


def _as_slice(indexes: tuple[int, ...]) -> slice | list[int]:
    """Evenly spaced indexes make a slice, and so a view."""
    step = indexes[1] - indexes[0] if len(indexes) > 1 else 1
    stop = indexes[-1] + step
    if step == 0 or indexes != tuple(range(indexes[0], stop, step)):
        return list(indexes)
    return slice(indexes[0], stop if stop >= 0 else None, step)


def _shape_after(shape: Shape, axis: int, pick: Pick) -> Shape:
    size = shape[axis]
    if isinstance(pick, int):
        return (*shape[:axis], *shape[axis + 1 :])
    if isinstance(pick, tuple):
        size = len(pick)
    elif size is not None:
        size = len(range(size)[pick])
    return (*shape[:axis], size, *shape[axis + 1 :])


def _array_part(data: Any, axis: int, along: Any, shape: Shape) -> Any:
    forwards = isinstance(along, int) or (isinstance(along, slice) and (along.step or 1) > 0)
    if forwards and hasattr(data, "part"):
        return data.part(axis, along)
    # Our own array types slice only along their first axis.
    if forwards and not type(data).__module__.startswith("hfcore."):
        return ArrayPart(data).part(axis, along)
    return FileColumns(data, (*[slice(None)] * axis, along), shape)


def narrowed(samples: Samples, axis: int, pick: Pick) -> Samples:
    """The samples with only `pick` along one of their axes. Nothing is read."""
    along: Any = _as_slice(pick) if isinstance(pick, tuple) else pick
    shape = _shape_after(samples.shape, axis, pick)
    key = (*[slice(None)] * axis, along)
    if isinstance(samples, ArraySamples) and isinstance(samples.data, np.ndarray):
        return ArraySamples(samples.array()[(slice(None), *key)])
    if isinstance(samples, ArraySamples):
        return ArraySamples(_array_part(samples.data, axis, along, shape), samples.rows)
    if samples.form == "regular" and len(samples.shape) == 1 and not samples.large:
        return _Columns(samples, along, shape)
    if isinstance(samples, IndexedSamples) and samples.parent.shape == samples.shape:
        return IndexedSamples(narrowed(samples.parent, axis, pick), samples.rows)
    if isinstance(samples, JoinedSamples) and samples.form == "regular":
        return JoinedSamples([narrowed(part, axis, pick) for part in samples.parts])

    def read(index: int) -> Any:
        try:
            return samples.read(index)[key]
        except IndexError:
            raise SampleError("The sample is too small to have that part.") from None

    form = "ragged" if None in shape else "regular"
    return ComputedSamples(len(samples), read, form, shape, samples.dtype)

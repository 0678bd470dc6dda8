"""HDF5 datasets whose values lie in other files: virtual datasets, and external raw storage.

Where such a file is absent or too short, HDF5 gives the fill value and no error.
"""

from __future__ import annotations

import math
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from hfcore.errors import HyperframeError, SampleError, some_of
from hfcore.model.samples import blank
from hfcore.model.source_file import WatchedPath, changed
from hfcore.readers.arrays.hdf5_links import AbsentError, Links, Node
from hfcore.readers.arrays.tree import SkippedError
from hfcore.storage.chunked import Chunked
from hfcore.storage.hdf5_input import ReopenedDataset
from hfcore.timing.units import Array

_MAX_NESTING = 8
_NAMED_SOURCES = 3

Stripes = tuple[int, int, int, int]
"""An HDF5 selection along one axis: its start, stride, count and block length."""
Hole = list[Stripes]
"""The stripes along each axis, whose crossings have no data."""


def _inside(stripes: Stripes, positions: Array) -> Array:
    start, stride, count, block = (min(number, 2**62) for number in stripes)
    if count == 1:
        return (positions >= start) & (positions - start < block)
    number, within = np.divmod(positions - start, stride)
    return (positions >= start) & (number < count) & (within < block)


def _box(first: tuple[int, ...], last: tuple[int, ...]) -> Hole:
    return [(low, 1, 1, high - low + 1) for low, high in zip(first, last, strict=True)]


def _holes_of(space: Any, shape: tuple[int, ...]) -> list[Hole]:
    import h5py

    if space.get_select_type() != h5py.h5s.SEL_HYPERSLABS:
        return [[(0, 1, 1, size) for size in shape]]
    if space.is_regular_hyperslab():
        return [list(zip(*space.get_regular_hyperslab(), strict=True))]
    return [_box(first, last) for first, last in space.get_select_hyper_blocklist().tolist()]


class _WithHoles:
    """An array with NaN, or zero where its type has none, in place of the values without data."""

    def __init__(self, array: Chunked, holes: list[Hole]) -> None:
        self._array = array
        self._holes = holes
        self.shape = array.shape
        self.dtype = array.dtype

    def _absent(self, rows: range) -> Array:
        axes = [np.arange(rows.start, rows.stop), *map(np.arange, self.shape[1:])]
        absent = np.zeros([len(axis) for axis in axes], bool)
        for hole in self._holes:
            if _inside(hole[0], axes[0]).any():
                absent[np.ix_(*map(_inside, hole, axes))] = True
        return absent

    def __getitem__(self, key: int | slice) -> Any:
        if isinstance(key, slice):
            absent = self._absent(range(self.shape[0])[key])
            return np.where(absent, blank((), self.dtype), self._array[key])
        absent = self._absent(range(key, key + 1))
        if absent.all() or (absent.any() and self.dtype.kind != "f"):
            raise SampleError("The file that holds this sample is absent or cut short.")
        return self[key : key + 1][0]


def _source_files(node: Node, links: Links, file_name: str, key: str, depth: int) -> list[Path]:
    """The files of one source of a virtual dataset. Raises `AbsentError` if it is incomplete."""
    import h5py

    path = node.file.path if file_name == "." else links.locate(file_name, node.file)
    if "%b" in file_name + key:
        return []  # A pattern for numbered sources. The dataset ends before the first absent one.
    try:
        source = links.follow(links.root_of(path, keep_open=False), key)
    except SkippedError:
        raise
    except (OSError, HyperframeError) as error:
        raise AbsentError from error
    if not isinstance(source.object, h5py.Dataset) or depth > _MAX_NESTING:
        raise AbsentError
    paths = [path, source.file.path]
    paths += [links.locate(name, source.file) for name, *_ in source.object.external or ()]
    if source.object.is_virtual:
        for inner in source.object.virtual_sources():
            paths += _source_files(source, links, inner.file_name, inner.dset_name, depth + 1)
    return paths


def _virtual_parts(node: Node, links: Links) -> tuple[list[Path], list[str], list[Hole]]:
    """The files that are there, the names of the sources that are not, and the holes they leave."""
    paths, absent, holes = [], [], []
    for source in node.object.virtual_sources():
        try:
            paths += _source_files(node, links, source.file_name, source.dset_name, 0)
        except AbsentError:
            absent.append(source.dset_name if source.file_name == "." else source.file_name)
            holes += _holes_of(source.vspace, node.object.shape)
    return paths, absent, holes


def _raw_parts(node: Node, links: Links) -> tuple[list[Path], list[str], list[Hole]]:
    """Like `_virtual_parts`, for raw files that each hold the next stretch of the bytes."""
    dataset = node.object
    row_bytes = max(dataset.dtype.itemsize * math.prod(dataset.shape[1:]), 1)
    paths, absent, holes = [], [], []
    start = 0
    for name, offset, size in dataset.external:
        paths.append(links.locate(name, node.file))
        size = min(size, dataset.nbytes - start)
        present = max(paths[-1].stat().st_size - offset, 0) if paths[-1].is_file() else 0
        if present < size:
            absent.append(name)
            first = ((start + present) // row_bytes, *[0] * (dataset.ndim - 1))
            last = ((start + size - 1) // row_bytes, *(n - 1 for n in dataset.shape[1:]))
            holes.append(_box(first, last))
        start += size
    return paths, absent, holes


def array_of(key: str, node: Node, links: Links) -> tuple[Any, str]:
    """The dataset as an array, and the end of a sentence on what it lacks, if anything."""
    file, dataset = node
    paths, absent, holes = (_virtual_parts if dataset.is_virtual else _raw_parts)(node, links)
    links.budget.admit(key, dataset)
    # HDF5 looks for raw files in the working directory, unless it is told another.
    beside = dataset.external and (file.path.parent / dataset.external[0][0]).is_file()
    values = ReopenedDataset(file, dataset, file.path.parent if beside else None)
    if not dataset.shape:
        if absent:
            raise AbsentError
        return values, ""
    watched = []
    for path in dict.fromkeys([] if file.live else paths):
        with suppress(OSError):
            watched.append(WatchedPath(path))

    source = file.source

    def check() -> None:
        source.check()
        for part in watched:
            part.check()
            if not part.path.exists():
                raise changed(part.path)

    array = Chunked(values, key, file.path, check)
    if not absent:
        return array, ""
    names = list(dict.fromkeys(absent))
    listed = some_of(names, _NAMED_SOURCES)
    lacking = np.zeros(dataset.shape[0], bool)
    for (start, stride, count, block), *_ in holes:
        rows = np.arange(start, min(start + stride * (count - 1) + block, len(lacking)))
        lacking[rows] |= _inside((start, stride, count, block), rows)
    loss = (
        f"lacks values in {lacking.sum():,} of its {len(lacking):,} rows, from row "
        f"{lacking.argmax():,} on, because their source is absent or cut short: {listed}"
    )
    return _WithHoles(array, holes), loss

"""HDF5 and Zarr arrays, read by sample without decoding a chunk twice."""

from __future__ import annotations

import mmap
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from hfcore.errors import HyperframeError, SampleError
from hfcore.model.sources import Handle
from hfcore.timing.units import Array

_CACHED_BYTES = 128 * 2**20
_BUILT_IN_FILTERS = range(7)


class Chunked:
    """Slices like an array along its first axis, and caches the most recently decoded chunks."""

    def __init__(self, root: Handle[Any], key: str, array: Any, path: Path) -> None:
        self._root, self._key, self._path = root, key, path
        text = array.dtype.kind in "TO"
        self.shape = tuple(array.shape)
        self.dtype = np.dtype(object) if text else np.dtype(array.dtype).newbyteorder("=")
        rows = array.chunks[0] if array.chunks else 1
        size = rows * self.dtype.itemsize * int(np.prod(self.shape[1:]))
        self._rows = rows if size <= _CACHED_BYTES else 1
        self._keep = 2 if size > 2**22 else 4
        self._cache: dict[int, Array] = {}
        self._array: tuple[Any, Any] | None = None

    def _read(self, start: int, stop: int) -> Array:
        try:
            with self._root as root:
                if self._array is None or self._array[0] is not root:
                    self._array = (root, root[self._key])
                return np.asarray(self._array[1][start:stop], self.dtype)
        except Exception as error:
            raise SampleError(f"{self._key} cannot be read ({error}).", path=self._path) from error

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
        if not 0 <= last - first <= 1:
            return self._read(start, max(stop, start))
        base = first * self._rows
        head = self._chunk(first)[start - base : stop - base]
        if last == first:
            return head
        return np.concatenate([head, self._chunk(last)[: stop - last * self._rows]])


def open_hdf5(path: Path) -> Handle[Any]:
    def open_file() -> Any:
        import h5py

        return h5py.File(path, "r", locking=False)

    return Handle(open_file)


def open_zarr(path: Path) -> Handle[Any]:
    def open_group() -> Any:
        import zarr

        return zarr.open_group(str(path), mode="r")

    return Handle(open_group)


def mapper(path: Path) -> Callable[[], Any]:
    """A function that returns one shared memory map of the file, created on the first call."""

    @cache
    def mapped() -> Any:
        with path.open("rb") as file:
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)

    return mapped


def hdf5_array(
    root: Handle[Any], dataset: Any, path: Path, mapped: Callable[[], Any], key: str | None = None
) -> Any:
    """A dataset as an array: memory-mapped if it is contiguous, or else read through h5py."""
    with root as file:
        in_this_file = dataset.file == file
    offset = dataset.id.get_offset() if dataset.size else None
    dtype = dataset.dtype
    if in_this_file and offset is not None and dtype.kind in "biufc" and dtype.isnative:
        return np.frombuffer(mapped(), dtype, dataset.size, offset).reshape(dataset.shape)
    _require_filters(dataset, path)
    return Chunked(root, key or dataset.name, dataset, path)


def _require_filters(dataset: Any, path: Path) -> None:
    import h5py

    options = dataset.id.get_create_plist()
    for code, _, _, name in map(options.get_filter, range(options.get_nfilters())):
        if code in _BUILT_IN_FILTERS or h5py.h5z.filter_avail(code):
            continue
        try:
            import hdf5plugin  # noqa: F401  Importing it registers its filters.
        except ImportError:
            remedy = "Install hfviewer's `filters` extra (hdf5plugin)."
        else:
            if h5py.h5z.filter_avail(code):
                continue
            remedy = "Rewrite the file with h5repack where that filter is installed."
        label = name.decode(errors="replace").split(";")[0] or f"number {code}"
        raise HyperframeError(f"{dataset.name} needs the HDF5 filter {label}. {remedy}", path=path)

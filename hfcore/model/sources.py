"""Samples made from arrays, lists, bytes and files."""

from __future__ import annotations

import io
import os
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np

from hfcore.errors import HyperframeError, SampleError, TooLargeError, name_in_front
from hfcore.model import imaging
from hfcore.model.joined_samples import common_shape
from hfcore.model.samples import ArraySamples, BlankError, ComputedSamples, Samples, Shape
from hfcore.timing.units import Array

T = TypeVar("T")
_PROBES = 8


class Handle(Generic[T]):
    """An open file that each process opens for itself, used by one thread at a time."""

    def __init__(self, open_file: Callable[[], T]) -> None:
        self._open = open_file
        self._pid = os.getpid()
        self._lock, self._value = threading.RLock(), list[T]()

    def __enter__(self) -> T:
        if self._pid != os.getpid():
            self._pid = os.getpid()
            self._lock = threading.RLock()
            self._value = []
        self._lock.acquire()
        try:
            if not self._value:
                self._value.append(self._open())
        except BaseException:
            self._lock.release()
            raise
        return self._value[0]

    def __exit__(self, *_: object) -> None:
        self._lock.release()


class ListedSamples(Samples):
    """A list in memory. `None` is a missing sample."""

    why_absent = "The sample is absent."

    def __init__(self, items: Sequence[Any], form: str, shape: Shape, dtype: Any) -> None:
        self.items = items
        self.form = form
        self.shape = shape
        self.dtype = np.dtype(dtype)

    def __len__(self) -> int:
        return len(self.items)

    def read(self, index: int) -> Any:
        item = self.items[index]
        if item is None:
            raise BlankError(self.why_absent)
        return imaging.decode(item) if self.form == "encoded" else item

    def stored(self, index: int) -> bytes | None:
        return self.items[index] if self.form == "encoded" else None

    def ragged_sizes(self) -> Array:
        return np.array([0 if item is None else item.nbytes for item in self.items], np.int64)


def first_readable(count: int, read: Callable[[int], T]) -> T | None:
    """The first sample that can be read, looking near the start and then further on."""
    spread = np.linspace(0, count - 1, _PROBES).astype(int).tolist() if count else []
    for index in dict.fromkeys([*range(min(count, _PROBES)), *spread]):
        try:
            return read(index)
        except SampleError:
            continue
    return None


def probe(count: int, read: Callable[[int], Any]) -> Array | None:
    return first_readable(count, lambda index: np.asarray(read(index)))


def decoded_images(
    count: int, read: Callable[[int], Array], stored: Callable[[int], bytes | None] | None = None
) -> Samples:
    first = probe(count, read)
    shape, dtype = ((None, None), np.uint8) if first is None else (first.shape, first.dtype)
    return ComputedSamples(count, read, "encoded", shape, dtype, stored)


def file_bytes(path: Path | None) -> bytes:
    if path is None:
        raise SampleError("The file lies outside the recording's folder.")
    try:
        if not path.is_file():
            raise SampleError(f"{path} is absent.")
        return path.read_bytes()
    except (OSError, ValueError) as error:
        raise SampleError(f"{path} cannot be read: {error}.") from error


def read_file(path: Path | None) -> Array:
    """An image or a `.npy` array."""
    data = file_bytes(path)
    try:
        if data.startswith(b"\x93NUMPY"):
            return np.asarray(np.load(io.BytesIO(data), allow_pickle=False))
        return imaging.decode(data)
    except TooLargeError as error:
        name_in_front(error, path)
        raise
    except (SampleError, ValueError, EOFError, MemoryError) as error:
        raise SampleError(f"{path} is damaged or cut short.") from error


class Files(Samples):
    """A file for each sample.

    As `encoded` samples they belong to the recording, and saving it copies their bytes. As `file`
    samples they stay where they are, and saving keeps their paths.
    """

    def __init__(self, paths: Sequence[Path | None], form: str) -> None:
        self.paths, self.form = paths, form
        first = probe(len(paths), self.read)
        self.shape = (None, None) if first is None else first.shape
        self.dtype = np.dtype(np.uint8) if first is None else first.dtype

    def __len__(self) -> int:
        return len(self.paths)

    def read(self, index: int) -> Any:
        if self.form == "file" and self.paths[index] is None:
            raise BlankError("The sample names no file.")
        return read_file(self.paths[index])

    def stored(self, index: int) -> bytes | None:
        path = self.paths[index]
        if self.form == "encoded":
            return file_bytes(path)
        return os.fsencode(path) if path else None

    def file(self, index: int) -> Path | None:
        return self.paths[index]


class ArrayFiles(ComputedSamples):
    """An array for each file, such as the point clouds of a folder."""

    def __init__(
        self, paths: Sequence[Path], read: Callable[[Path], Array], shape: Shape, dtype: Any
    ) -> None:
        form = "ragged" if None in shape else "regular"
        super().__init__(len(paths), lambda index: read(paths[index]), form, shape, dtype)
        self._paths = paths

    def content(self, index: int) -> bytes:
        return file_bytes(self._paths[index])

    def file(self, index: int) -> Path:
        return self._paths[index]


def image_files(paths: Sequence[Path | None]) -> Samples:
    return Files(paths, "encoded")


def contained(folder: Path, name: str, follow_links: bool) -> Path | None:
    """The path of a file that a recording names.

    Returns `None` if the name leads out of the recording's folder and `follow_links` is off.
    """
    if "\0" in name:
        return None
    path = folder / name.replace("\\", "/")
    inside = Path(os.path.abspath(path)).is_relative_to(os.path.abspath(folder))
    return path if inside or follow_links else None


def as_samples(data: Any) -> Samples:
    if isinstance(data, Samples):
        return data
    if hasattr(data, "to_numpy") or hasattr(data, "__dlpack__"):
        data = np.asarray(data)
    if hasattr(data, "shape") and hasattr(data, "dtype"):
        if len(data.shape) == 0:
            raise HyperframeError("A channel needs a run of samples, not one value.")
        if np.dtype(data.dtype).kind not in "OUST":
            return ArraySamples(data)
        return _from_list(data[:].tolist())
    if isinstance(data, str | bytes | dict) or not hasattr(data, "__iter__"):
        raise HyperframeError(f"A channel's data is an array or a list, not {type(data).__name__}.")
    return _from_list(list(data))


def _from_list(items: list[Any]) -> Samples:
    given = [item for item in items if item is not None]
    if not given:
        return ListedSamples(items, "regular", (), np.float64)
    if all(isinstance(item, str) for item in given):
        return ListedSamples(items, "text", (), object)
    if all(isinstance(item, os.PathLike) for item in given):
        return Files([item and Path(os.path.abspath(item)) for item in items], "file")
    if all(isinstance(item, bytes) for item in given) and any(map(imaging.suffix_of, given)):
        first = probe(len(given), lambda i: imaging.decode(given[i]))
        if first is None:
            return ListedSamples(items, "encoded", (None, None), np.uint8)
        return ListedSamples(items, "encoded", first.shape, first.dtype)
    try:
        arrays = [None if item is None else np.asarray(item) for item in items]
        found = [array for array in arrays if array is not None]
        # An empty list has no type or width of its own.
        typed = [array for array in found if array.shape != (0,)] or found
        dtype = np.result_type(*{array.dtype for array in typed})
        shape = common_shape(list({array.shape for array in typed}))
    except (ValueError, TypeError, HyperframeError):
        return ListedSamples(items, "json", (), object)
    if dtype.kind in "OUS":
        return ListedSamples(items, "json", (), object)
    if len(typed) < len(found):
        if not shape:
            return ListedSamples(items, "json", (), object)
        shape = (None, *shape[1:])
        none = np.empty([size or 0 for size in shape], dtype)
        arrays = [none if a is not None and a.shape == (0,) else a for a in arrays]
    if None not in shape and len(given) == len(items) and typed[0].size <= 4096:
        return ArraySamples(np.stack(found).astype(dtype, copy=False))
    cast = [None if a is None else a.astype(dtype, copy=False)[()] for a in arrays]
    return ListedSamples(cast, "ragged" if None in shape else "regular", shape, dtype)

"""An `.npz` or `.npy` file as a `Tree`. Uncompressed arrays are memory-mapped."""

from __future__ import annotations

import math
import struct
import zipfile
from pathlib import Path
from typing import IO, Any

import numpy as np

from hfcore.errors import SampleError
from hfcore.readers.arrays.tree import SkippedError, Tree, joined
from hfcore.readers.caches import LruCache, identity
from hfcore.storage.chunked import mapper
from hfcore.timing.units import Array

MAGIC = b"\x93NUMPY"
MAX_UNPACKED_BYTES = 2**33
_UNPACKED: LruCache[Array] = LruCache(2**28, least=4)


def _header(file: IO[bytes]) -> tuple[tuple[int, ...], Any, np.dtype[Any]]:
    """Read the shape, memory order and dtype, and leave the file positioned at the values."""
    version, form = np.lib.format.read_magic(file), np.lib.format
    read = form.read_array_header_1_0 if version == (1, 0) else form.read_array_header_2_0
    shape, fortran, dtype = read(file)
    if dtype.hasobject:
        raise SkippedError("it holds pickled objects, which could run code")
    return shape, "F" if fortran else "C", dtype


class _CompressedArray:
    """A compressed array, which is decompressed in full when it is first sliced."""

    def __init__(self, path: Path, member: str, shape: tuple[int, ...], dtype: Any) -> None:
        self._path, self._member, self.shape, self.dtype = path, member, shape, dtype
        self._key = (identity([path]), member)

    def _unpack(self) -> Array:
        try:
            with zipfile.ZipFile(self._path) as archive, archive.open(self._member) as file:
                array: Array = np.lib.format.read_array(file, allow_pickle=False)
        except Exception as error:
            raise SampleError(
                f"{self._member} cannot be read ({error}).", path=self._path
            ) from error
        array.flags.writeable = False
        return array

    def __getitem__(self, key: Any) -> Any:
        return _UNPACKED.made(self._key, self._unpack, lambda array: array.nbytes)[key]


class NumpyTree(Tree):
    format = "NumPy"

    def __init__(self, path: Path, follow_links: bool) -> None:
        super().__init__(path, follow_links)
        self._mapped = mapper(path)
        self._members: dict[str, zipfile.ZipInfo | None] = {path.stem: None}
        if self._mapped()[: len(MAGIC)] != MAGIC:
            with zipfile.ZipFile(path) as archive:
                arrays = [info for info in archive.infolist() if info.filename.endswith(".npy")]
            self._members = {info.filename[:-4].strip("/"): info for info in arrays}

    def names(self, key: str) -> list[str]:
        prefix = joined(key, "")
        inner = (name.removeprefix(prefix) for name in self._members if name.startswith(prefix))
        return list(dict.fromkeys(name.split("/")[0] for name in inner))

    def attributes(self, key: str) -> dict[str, Any]:
        return {}

    def array(self, key: str) -> Any:
        if key not in self._members:
            return None
        info = self._members[key]
        try:
            if info and info.compress_type != zipfile.ZIP_STORED:
                return self._compressed_array(info)
            start = 0
            if info:
                lengths = struct.unpack_from("<HH", self._mapped(), info.header_offset + 26)
                start = info.header_offset + 30 + sum(lengths)
            with self.path.open("rb") as file:
                file.seek(start)
                shape, order, dtype = _header(file)
                return np.ndarray(shape, dtype, self._mapped(), file.tell(), order=order)
        except SkippedError:
            raise
        except Exception as error:
            raise SkippedError(f"it cannot be read ({error})") from error

    def _compressed_array(self, info: zipfile.ZipInfo) -> Any:
        with zipfile.ZipFile(self.path) as archive, archive.open(info) as file:
            shape, _, dtype = _header(file)
        if math.prod(shape) * dtype.itemsize > min(info.file_size, MAX_UNPACKED_BYTES):
            raise SkippedError("it is damaged, or unpacks to over 8 GiB; save it uncompressed")
        packed = _CompressedArray(self.path, info.filename, shape, dtype)
        return packed if shape else np.asarray(packed[()])

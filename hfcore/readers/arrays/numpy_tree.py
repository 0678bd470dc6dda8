"""An `.npz` or `.npy` file as a `Tree`."""

from __future__ import annotations

import math
import struct
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from hfcore.errors import ChangedError, SampleError, TooLargeError
from hfcore.model.file_array import FileArray
from hfcore.model.source_file import SharedByCopies, SourceFile
from hfcore.readers.arrays.tree import SkippedError, Tree, joined
from hfcore.readers.caches import LruCache, identity
from hfcore.timing.units import Array

MAGIC = b"\x93NUMPY"
MAX_UNPACKED_BYTES = 2**33
_UNPACKED: LruCache[Array] = LruCache(2**28, least=4)


def _header(file: Any) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    """The shape, whether it is in Fortran order, and the dtype. The values follow in the file."""
    version, form = np.lib.format.read_magic(file), np.lib.format
    read = form.read_array_header_1_0 if version == (1, 0) else form.read_array_header_2_0
    shape, fortran, dtype = read(file)
    if dtype.hasobject:
        raise SkippedError("it holds pickled objects, which could run code")
    return shape, fortran, dtype


class _CompressedArray(SharedByCopies):
    """A compressed array, which is decompressed in full when it is first sliced."""

    def __init__(self, tree: NumpyTree, member: str, shape: tuple[int, ...], dtype: Any) -> None:
        self._tree = tree
        self._member = member
        self._key = (tree.identity_at_opening, member)
        self.shape = shape
        self.dtype = dtype.newbyteorder("=")

    def _unpack(self) -> Array:
        source = self._tree.source
        try:
            with zipfile.ZipFile(source.stream()) as archive, archive.open(self._member) as file:
                array: Array = np.lib.format.read_array(file, allow_pickle=False)
        except Exception as error:
            raise SampleError(
                f"{self._member} cannot be read ({error}).", path=source.path
            ) from error
        finally:
            source.check()
        array = array.astype(self.dtype, copy=False)
        array.flags.writeable = False
        return array

    def __getitem__(self, key: Any) -> Any:
        return _UNPACKED.made(self._key, self._unpack, lambda array: array.nbytes)[key]


class NumpyTree(Tree):
    format = "NumPy"

    def __init__(self, path: Path, follow_links: bool) -> None:
        super().__init__(path, follow_links)
        self.source = SourceFile(path)
        self.source.allow_touching()
        self.identity_at_opening = identity([path])
        self._members: dict[str, zipfile.ZipInfo | None] = {path.stem: None}
        if self.source.read(0, len(MAGIC)) != MAGIC:
            with zipfile.ZipFile(self.source.stream()) as archive:
                files = [info for info in archive.infolist() if not info.is_dir()]
            self._members = {info.filename.removesuffix(".npy").strip("/"): info for info in files}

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
        if info and not info.filename.endswith(".npy"):
            raise SkippedError("it is not a .npy array")
        try:
            if info and info.compress_type != zipfile.ZIP_STORED:
                array = self._compressed_array(info)
            else:
                array = self._stored_array(info)
            self.budget.admit(key, array)
            return array
        except (SkippedError, ChangedError):
            raise
        except TooLargeError as error:
            raise SkippedError(str(error)) from error
        except Exception as error:
            raise SkippedError(f"it cannot be read ({error})") from error

    def _stored_array(self, info: zipfile.ZipInfo | None) -> Any:
        start = 0
        if info:
            lengths = struct.unpack("<HH", self.source.read(info.header_offset + 26, 4))
            start = info.header_offset + 30 + sum(lengths)
        file = self.source.stream()
        file.seek(start)
        shape, by_column, dtype = _header(file)
        if info and file.tell() + math.prod(shape) * dtype.itemsize > start + info.file_size:
            raise SkippedError("it is cut short")
        array = FileArray(self.source, file.tell(), shape or (1,), dtype, by_column)
        return array if shape else array[:].reshape(())

    def _compressed_array(self, info: zipfile.ZipInfo) -> Any:
        with zipfile.ZipFile(self.source.stream()) as archive, archive.open(info) as file:
            shape, _, dtype = _header(file)
        size = math.prod(shape) * dtype.itemsize
        self.budget.require(size, "it would unpack to", MAX_UNPACKED_BYTES)
        if size > info.file_size:
            raise SkippedError("it is cut short")
        packed = _CompressedArray(self, info.filename, shape, dtype)
        return packed if shape else np.asarray(packed[()])

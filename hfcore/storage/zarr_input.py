"""Opening a Zarr array so that reading it notices a rewritten store and an oversized chunk.

Importing this module imports zarr, which is slow.
"""

from __future__ import annotations

import math
import re
import time
import warnings
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import zarr
import zstandard
from zarr.storage import LocalStore, WrapperStore, ZipStore

from hfcore.errors import HyperframeError, TooLargeError
from hfcore.model.source_file import SourceFile, WatchedPath, changed
from hfcore.model.sources import Handle
from hfcore.storage.chunked import Chunked
from hfcore.storage.limits import ALWAYS_ALLOWED_BYTES, MemoryBudget

_SIZE_FIELDS = {"blosc": slice(4, 8), "lz4": slice(0, 4), "gzip": slice(-4, None)}
"""Where a compressed chunk states its unpacked size, as a little-endian number."""
_ZSTD_HEADER_BYTES = 18


def _unpacked_size(data: memoryview, compressor: str) -> int:
    """The size that a chunk says it unpacks to; at most 0 if it does not say."""
    if compressor in _SIZE_FIELDS:
        return int.from_bytes(data[_SIZE_FIELDS[compressor]], "little")
    with suppress(zstandard.ZstdError):
        return zstandard.frame_content_size(bytes(data[:_ZSTD_HEADER_BYTES]))
    return 0


class _CheckedStore(WrapperStore):  # type: ignore[misc]
    """The store of one array. Zarr gives the fill value for an absent chunk, without an error."""

    def __init__(self, store: Any, folder: Path | None = None) -> None:
        super().__init__(store)
        self._folder = folder
        self.opened_ns = 0
        self._compressor = ""
        self._most_bytes = ALWAYS_ALLOWED_BYTES

    def expect_chunks_of(self, array: Any) -> None:
        chunk_bytes = math.prod(array.chunks) * array.dtype.itemsize
        self._most_bytes = max(2 * chunk_bytes, ALWAYS_ALLOWED_BYTES)
        if array.compressors and not array.shards:
            last = array.compressors[-1]
            self._compressor = getattr(last, "codec_id", None) or last.to_dict()["name"]

    async def get(self, key: str, prototype: Any, byte_range: Any = None) -> Any:
        data = await super().get(key, prototype, byte_range)
        if data is None:
            return None
        if self._folder:
            written_ns = (self._folder / key).stat().st_mtime_ns
            # A time in the future comes from another machine's clock, and says nothing.
            if self.opened_ns and self.opened_ns < written_ns <= time.time_ns():
                raise changed(self._folder)
        if _unpacked_size(data.as_numpy_array().data, self._compressor) > self._most_bytes:
            raise TooLargeError("a chunk unpacks to far more than its shape")
        return data


class _ZippedArray:
    """An array in a zip file. Processes cannot share its position, so each opens the file."""

    def __init__(self, arrays: ZarrArrays, key: str, array: Any) -> None:
        self.shape = array.shape
        self.dtype = array.dtype
        self.chunks = array.chunks
        self._array = Handle(lambda: arrays.open(key))

    def __getitem__(self, rows: slice) -> Any:
        with self._array as array:
            return array[rows]


def _open_array(store: Any, key: str) -> Any:
    """A process registers imagecodecs' codecs, such as JPEG XL, when it first needs one."""
    try:
        return zarr.open_array(store, path=key, mode="r")
    except (ValueError, KeyError) as error:
        codec = re.search(r"imagecodecs_\w+", str(error))
        if not codec:
            raise
    try:
        from imagecodecs.numcodecs import register_codecs
    except ImportError:
        raise HyperframeError(
            f"it needs the codec {codec[0]}. Install hfviewer's `filters` extra (imagecodecs).",
            code="missing_codec",
        ) from None
    register_codecs(verbose=False)
    return zarr.open_array(store, path=key, mode="r")


class ZarrArrays:
    """Opens a store's arrays by key, without reading the groups above them."""

    def __init__(self, path: Path, budget: MemoryBudget) -> None:
        self._path = path
        self._zip = SourceFile(path) if path.is_file() else None
        self._store = Handle(self._open_store)
        if self._zip:
            self._zip.allow_touching()
            with zipfile.ZipFile(path) as archive:
                largest = max((member.file_size for member in archive.infolist()), default=0)
            budget.require(largest, "one of its files would unpack to")

    def _open_store(self) -> Any:
        if not self._zip:
            return LocalStore(self._path, read_only=True)
        self._zip.check_path()
        return ZipStore(self._path, mode="r")

    def open(self, key: str) -> Any:
        with self._store as shared, warnings.catch_warnings(action="ignore"):
            store = _CheckedStore(shared, None if self._zip else self._path)
            array = _open_array(store, key)
            store.expect_chunks_of(array)
        store.opened_ns = time.time_ns()
        return array

    def chunked(self, key: str, array: Any) -> Chunked:
        """An array from `open`, to be read by sample."""
        if self._zip:
            return Chunked(_ZippedArray(self, key, array), key, self._path, self._zip.check)
        name = "zarr.json" if array.metadata.zarr_format == 3 else ".zarray"
        metadata = WatchedPath(self._path / key / name)

        def check() -> None:
            metadata.check()
            if not metadata.path.exists():
                raise changed(self._path)

        return Chunked(array, key, self._path, check)

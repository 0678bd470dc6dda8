"""Reading messages out of the chunks of an MCAP file or a ROS 1 bag."""

from __future__ import annotations

import os
import struct
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from hfcore.errors import SampleError
from hfcore.readers.caches import LruCache
from hfcore.readers.logs.index import unpack
from hfcore.timing.units import Array

_CHUNKS: LruCache[Any] = LruCache(48 * 2**20, least=2)
_MCAP_PREFIX = 31
_MCAP_MESSAGE = 5
_MAX_PREFIX_BYTES = 256
"""No known writer puts a longer record header before a message's payload."""
_SPARSE_BYTES = 2**15


def numbers_at(data: Array, offsets: Array, dtype: str) -> Array:
    """Read one number at each offset.

    An offset past the end gives a meaningless value, which the caller must reject.
    """
    spread = offsets[:, None] + np.arange(np.dtype(dtype).itemsize)
    return data.take(spread, mode="clip").view(dtype)[:, 0].astype(np.int64)


class Chunks:
    """Reads one file's messages. A `block` is a chunk's entry in `Index.blocks`."""

    def __init__(self, path: Path, container: str) -> None:
        self._path = path
        self._mcap = container == "mcap"
        self._token = object()

    def _read(self, start: int, size: int) -> bytes:
        # Reopening the file takes microseconds, needs no lock, and avoids keeping every file of a
        # long split bag open.
        try:
            with open(self._path, "rb", buffering=0) as file:
                file.seek(start)
                return file.read(max(min(size, os.fstat(file.fileno()).st_size - start), 0))
        except OSError as error:
            raise SampleError(f"{self._path} cannot be read: {error}.") from error

    def _unpacked(self, block: Any, size: int) -> Any:
        start, stored, whole, compression = block
        if not compression:
            return self._read(start, min(size, stored))
        cached = _CHUNKS.get((self._token, start))
        return cached or unpack(self._read(start, stored), compression, min(size, whole))

    def _payload_span(self, read: Callable[[int, int], Any], offset: int) -> tuple[int, int]:
        """The start and length of the message in the record at `offset`."""
        try:
            if not self._mcap:
                start = offset + 8 + struct.unpack("<I", read(offset, 4))[0]
                return start, struct.unpack("<I", read(start - 4, 4))[0]
            opcode, size = struct.unpack("<BQ", read(offset, 9))
            if opcode == _MCAP_MESSAGE and size >= _MCAP_PREFIX - 9:
                return offset + _MCAP_PREFIX, size + 9 - _MCAP_PREFIX
        except struct.error:
            pass
        raise SampleError("The message is damaged or cut short.")

    def _payload(self, read: Callable[[int, int], Any], offset: int, limit: int) -> Any:
        start, length = self._payload_span(read, offset)
        data = read(start, length) if start + length <= limit else None
        if data is None or len(data) < length:
            raise SampleError("The message is damaged or cut short.")
        return memoryview(data)

    def message(self, block: Any, offset: int) -> Any:
        start, stored, size, compression = block
        if not compression:
            return self._payload(lambda at, n: self._read(start + at, n), offset, stored)
        data = _CHUNKS.made((self._token, start), lambda: self._unpacked(block, size), len)
        view = memoryview(data)
        return self._payload(lambda at, n: view[at : at + n], offset, len(view))

    def each(self, block: Any, offsets: Array) -> Iterator[Any]:
        """Yield each message, or `None` for a damaged one. This does not add to the chunk cache."""
        sparse = not block[3] and block[1] > _SPARSE_BYTES * len(offsets)
        try:
            view = memoryview(b"" if sparse else self._unpacked(block, block[2]))
        except SampleError:
            view = memoryview(b"")
        for offset in offsets.tolist():
            try:
                if sparse:
                    yield self.message(block, offset)
                else:
                    yield self._payload(lambda at, n: view[at : at + n], offset, len(view))
            except SampleError:
                yield None

    def heads(self, block: Any, offsets: Array, out: Array, lengths: Array) -> None:
        """Fill in each message's first bytes and length, decompressing no more than is needed."""
        size = out.shape[1]
        reach = _MAX_PREFIX_BYTES + size
        try:
            if not block[3] and block[1] > _SPARSE_BYTES * len(offsets):
                parts = [self._read(block[0] + at, reach) for at in offsets.tolist()]
                raw = b"".join(part.ljust(reach, b"\0") for part in parts)
                places = np.arange(len(offsets)) * reach
            else:
                raw, places = self._unpacked(block, int(offsets[-1]) + reach), offsets
        except SampleError:
            return
        data = np.frombuffer(raw or b"\0", np.uint8)
        if self._mcap:
            starts = places + _MCAP_PREFIX
            message_sizes = numbers_at(data, places + 1, "<u8") + 9 - _MCAP_PREFIX
            message_sizes[data.take(places, mode="clip") != _MCAP_MESSAGE] = -1
        else:
            starts = places + 8 + numbers_at(data, places, "<u4")
            message_sizes = numbers_at(data, starts - 4, "<u4")
        valid = (starts + np.minimum(message_sizes, size) <= len(data)) & (
            message_sizes <= block[2]
        )
        lengths[:] = np.where(valid, message_sizes, -1)
        out[:] = data.take(starts[:, None] + np.arange(size), mode="clip")

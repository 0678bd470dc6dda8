"""Reading messages out of the chunks of an MCAP file or a ROS 1 bag."""

from __future__ import annotations

import struct
import threading
import zlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from hfcore.errors import SampleError
from hfcore.model.source_file import WatchedGrowingFile
from hfcore.readers.caches import LruCache
from hfcore.readers.logs.bag_file import connection_number
from hfcore.readers.logs.compression import require_within_limit, unpack
from hfcore.readers.logs.index import Block, Record, gone
from hfcore.timing.units import Array

_CHUNKS: LruCache[Any] = LruCache(24 * 2**20, least=2)
_UNPACKING: LruCache[threading.Lock] = LruCache(16)
"""A lock for each chunk, because the panels of one moment ask for the same chunk at once."""
_MCAP_PREFIX = 31
_MCAP_MESSAGE = 5
_MCAP_HEAD = struct.Struct("<BQHIQQ")
_LENGTH = struct.Struct("<I")
_MAX_PREFIX_BYTES = 256
"""No known writer puts a longer record header before a message's payload."""
_SPARSE_BYTES = 2**15


def numbers_at(data: Array, offsets: Array, dtype: str) -> Array:
    """Read one number at each offset.

    An offset past the end gives a meaningless value, which the caller must reject.
    """
    return bytes_at(data, offsets, np.dtype(dtype).itemsize).view(dtype)[:, 0].astype(np.int64)


def bytes_at(data: Array, offsets: Array, size: int) -> Array:
    """A row of `size` bytes from each offset. Bytes past the end mean nothing."""
    offsets = np.minimum(np.maximum(offsets, 0), len(data))
    if offsets.max(initial=0) + size > len(data):
        data = np.concatenate([data, np.zeros(size, np.uint8)])
    # Overlapping items, one at each byte, let NumPy copy a row at a time.
    items = np.ndarray(len(data) - size + 1, f"V{size}", data, strides=(1,))
    return np.asarray(items[offsets].view(np.uint8).reshape(-1, size))


def _mcap_record(chunk: bytes, offset: int) -> Record | None:
    opcode, size, channel, sequence, _, published_ns = _MCAP_HEAD.unpack_from(chunk, offset)
    start, stop = offset + _MCAP_PREFIX, offset + 9 + size
    if opcode != _MCAP_MESSAGE or not start <= stop <= len(chunk):
        return None
    return channel, chunk[start:stop], published_ns, sequence


def _bag_record(chunk: bytes, offset: int) -> Record | None:
    start = offset + 8 + _LENGTH.unpack_from(chunk, offset)[0]
    stop = start + _LENGTH.unpack_from(chunk, start - 4)[0]
    if stop > len(chunk):
        return None
    return connection_number(chunk[offset + 4 : start - 4]), chunk[start:stop], None, 0


class Chunks:
    """Reads one file's messages.

    With `verify`, a message is damaged if its chunk fails its checksum.
    """

    def __init__(
        self, file: WatchedGrowingFile, container: str, failed: Iterable[int] = ()
    ) -> None:
        """`failed` are the starts of the chunks that are known to fail their checksum."""
        self._file = file
        self._mcap = container == "mcap"
        self._token = object()
        self._intact: dict[int, bool] = dict.fromkeys(failed, False)

    def _read(self, start: int, size: int) -> bytes:
        try:
            return self._file.read(start, size)
        except FileNotFoundError as error:
            raise gone(self._file.path) from error
        except OSError as error:
            raise SampleError(f"{self._file.path} cannot be read: {error}.") from error

    def _unpacked(self, block: Block, size: int) -> Any:
        if not block.compression:
            return self._read(block.start, min(size, block.stored))
        require_within_limit(block.stored, block.size)
        return _CHUNKS.get((self._token, block.start)) or unpack(
            self._read(block.start, block.stored), block.compression, min(size, block.size)
        )

    def _checksum(self, block: Block) -> int:
        """Zero if the writer computed none."""
        return (
            int.from_bytes(self._read(block.checksum_at, 4), "little") if block.checksum_at else 0
        )

    def is_intact(self, block: Block, data: Any = None) -> bool:
        """Whether a chunk passes its checksum. `data` are its bytes, if they are at hand."""
        if block.start not in self._intact:
            checksum = self._checksum(block)
            if checksum and data is None:
                data = self._unpacked(block, block.size)
            self._intact[block.start] = not checksum or zlib.crc32(data) == checksum
        return self._intact[block.start]

    def _require_intact(self, block: Block, data: Any = None) -> None:
        if not self.is_intact(block, data):
            raise SampleError("The message lies in a chunk that fails its checksum.")

    def _is_sparse(self, block: Block, offsets: Array, verify: bool) -> bool:
        """Whether to read only these messages, which are a small part of an uncompressed chunk.

        The chunk is then not verified, because that would mean reading a whole log for each signal.
        """
        sparse = not block.compression and block.stored > _SPARSE_BYTES * len(offsets)
        return sparse and (not verify or self._intact.get(block.start, True))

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

    def message(self, block: Block, offset: int, verify: bool) -> Any:
        if not block.compression:
            if verify:
                self._require_intact(block)
            return self._payload(
                lambda at, n: self._read(block.start + at, n), offset, block.stored
            )
        key = (self._token, block.start)
        with _UNPACKING.made(key, threading.Lock):
            view = memoryview(_CHUNKS.made(key, lambda: self._unpacked(block, block.size), len))
            if verify:
                self._require_intact(block, view)
        return self._payload(lambda at, n: view[at : at + n], offset, len(view))

    def _whole(self, block: Block, verify: bool) -> Any:
        data = self._unpacked(block, block.size)
        if verify:
            self._require_intact(block, data)
        return data

    def each(self, block: Block, offsets: Array, verify: bool) -> Iterator[Any]:
        """Yield each message, or `None` for a damaged one. This does not add to the chunk cache."""
        sparse = self._is_sparse(block, offsets, verify)
        try:
            view = memoryview(b"" if sparse else self._whole(block, verify))
        except SampleError:
            view = memoryview(b"")
        for offset in offsets.tolist():
            try:
                if sparse:
                    yield self.message(block, offset, verify=False)
                else:
                    yield self._payload(lambda at, n: view[at : at + n], offset, len(view))
            except SampleError:
                yield None

    def records(self, block: Block, offsets: Array) -> Iterator[Record | None]:
        """Like `each`, with all that a copy of a message needs. The chunk is always verified."""
        try:
            chunk = self._whole(block, verify=True)
        except SampleError:
            chunk = b""
        parse = _mcap_record if self._mcap else _bag_record
        for offset in offsets.tolist():
            try:
                yield parse(chunk, offset)
            except (struct.error, KeyError, ValueError):
                yield None

    def heads(self, block: Block, offsets: Array, out: Array, lengths: Array, verify: bool) -> None:
        """Fill in each message's first bytes and length, decompressing no more than is needed."""
        size = out.shape[1]
        reach = _MAX_PREFIX_BYTES + size
        try:
            if self._is_sparse(block, offsets, verify):
                parts = [self._read(block.start + at, reach) for at in offsets.tolist()]
                raw = b"".join(part.ljust(reach, b"\0") for part in parts)
                places = np.arange(len(offsets)) * reach
            elif verify and self._checksum(block):
                raw, places = self._whole(block, verify), offsets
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
            message_sizes <= block.size
        )
        lengths[:] = np.where(valid, message_sizes, -1)
        out[:] = bytes_at(data, starts, size)

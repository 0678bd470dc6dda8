"""Indexing a ROS 1 bag by seeking from chunk to chunk, which also works for unclosed bags."""

from __future__ import annotations

import re
import struct
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import numpy as np

from hfcore.diagnosis import MalformedError
from hfcore.errors import HyperframeError, Progress, SampleError
from hfcore.readers.logs.compression import (
    ALWAYS_UNPACKED_BYTES,
    COMPRESSIONS,
    MAX_CHUNK_BYTES,
    unpack,
)
from hfcore.readers.logs.index import (
    RECEIVE_SHIFT,
    Block,
    Connection,
    Entries,
    Index,
    Topic,
    cut_short,
    noted_shift_ns,
)
from hfcore.timing.units import counted

MAGIC = b"#ROSBAG V"
_VERSION = b"#ROSBAG V2.0\n"
_MESSAGE, _BAG_HEADER, _INDEX, _CHUNK, _CHUNK_INFO, _CONNECTION = (bytes([n]) for n in range(2, 8))
_ENTRY = np.dtype([("seconds", "<u4"), ("ns", "<u4"), ("offset", "<u4")])
_LENGTH = struct.Struct("<I")
_MAX_HEADER_BYTES = 2**20
_SEARCH_BYTES = 2**22
_RESUMABLE = re.compile(b"\x04\0\0\0op=[\x05\x06]")
_PARSE_ERRORS = (struct.error, KeyError, ValueError)

Fields = dict[bytes, bytes]


def _fields(data: bytes) -> Fields:
    fields, at = {}, 0
    while at < len(data):
        stop = at + 4 + _LENGTH.unpack_from(data, at)[0]
        name, value = data[at + 4 : stop].split(b"=", 1)
        fields[name], at = value, stop
    return fields


def _number(value: bytes) -> int:
    return int.from_bytes(value, "little")


def connection_number(header: bytes) -> int:
    """From the header of a message's record."""
    return _number(_fields(header)[b"conn"])


class _Indexer:
    def __init__(self, file: BinaryIO, size: int) -> None:
        self.file, self.size = file, size
        self.index = Index()
        self.entries: dict[int, Entries] = defaultdict(Entries)
        self.damaged = 0
        self.closed = False
        self.listed_chunks = 0
        self.unread = 0

    def read_header(self, at: int) -> tuple[Fields, int, int]:
        """Read a record's header fields, and the start and size of its data.

        The file is left positioned at the data.
        """
        self.file.seek(at)
        (length,) = _LENGTH.unpack(self.file.read(4))
        if not 0 < length <= _MAX_HEADER_BYTES:
            raise MalformedError("not a record")
        data = self.file.read(length + 4)
        return _fields(data[:length]), at + length + 8, _LENGTH.unpack_from(data, length)[0]

    def add_connection(self, header: Fields, data: bytes) -> None:
        fields = _fields(data)
        name, kind = (text.decode(errors="replace") for text in (header[b"topic"], fields[b"type"]))
        schema = fields.get(b"message_definition", b"")
        latched = fields.get(b"latching") == b"1"
        details = tuple(
            (key, fields[key.encode()].decode(errors="replace"))
            for key in ("md5sum", "callerid", "latching", RECEIVE_SHIFT)
            if key.encode() in fields
        )
        topic = Topic(name, kind, "ros1", schema, "ros1msg", latched, noted_shift_ns(dict(details)))
        self.index.connections[_number(header[b"conn"])] = Connection(topic, details)

    def parse_chunk(self, block: int, messages: bool = True) -> int:
        """Index a chunk by parsing its records.

        Returns the number of bytes that were not parsed.
        """
        start, stored, size, compression, _ = self.index.blocks[block]
        self.file.seek(start)
        found: dict[int, bytearray] = defaultdict(bytearray)
        data, at = b"", 0
        try:
            data = unpack(self.file.read(stored), compression, size)
            while at < len(data):
                body = at + 8 + _LENGTH.unpack_from(data, at)[0]
                stop = body + _LENGTH.unpack_from(data, body - 4)[0]
                header = _fields(data[at + 4 : body - 4])
                if stop > len(data):
                    break
                if header[b"op"] == _CONNECTION:
                    self.add_connection(header, data[body:stop])
                elif header[b"op"] == _MESSAGE:
                    found[_number(header[b"conn"])] += struct.pack("<8sI", header[b"time"], at)
                at = stop
        except (SampleError, *_PARSE_ERRORS):
            pass
        if messages:
            for connection, entries in found.items():
                self.entries[connection].add(block, entries)
        return len(data) - at if data else stored

    def index_chunk(self, block: int, indexes: list[tuple[int, bytes]] | None) -> None:
        """Index a chunk from its index records or, if those are invalid, by parsing the chunk."""
        entries = np.frombuffer(b"".join(data for _, data in indexes or ()), _ENTRY)
        offsets = entries["offset"]
        valid = len(offsets) and offsets.max() < self.index.blocks[block].size
        if not indexes or not valid or len(np.unique(offsets)) < len(offsets):
            self.damaged += bool(self.parse_chunk(block))
            return
        for connection, data in indexes:
            self.entries[connection].add(block, data)

    def index_records(self, at: int, progress: Progress) -> int:
        """Index the records from offset `at` on. Returns the offset of the end or of the damage."""
        block = -1
        indexes: list[tuple[int, bytes]] | None = None
        with suppress(*_PARSE_ERRORS):
            while at < self.size:
                header, start, size = self.read_header(at)
                opcode = header[b"op"]
                complete = start + size <= self.size
                if opcode == _INDEX and complete:
                    if size != _ENTRY.itemsize * _number(header[b"count"]):
                        break
                    if indexes is not None:
                        indexes.append((_number(header[b"conn"]), self.file.read(size)))
                    at = start + size
                    continue
                if opcode == _CONNECTION and complete:
                    self.add_connection(header, self.file.read(size))
                if block >= 0 and opcode != _INDEX:
                    self.index_chunk(block, indexes)
                    block = -1
                if opcode == _BAG_HEADER:
                    self.listed_chunks = _number(header.get(b"chunk_count", b""))
                if b"NoEncryptor" not in header.get(b"encryptor", b"NoEncryptor"):
                    raise HyperframeError("it is encrypted. Run `rosbag decrypt` on it first.")
                self.closed |= opcode == _CHUNK_INFO
                if opcode == _CHUNK:
                    progress(at, self.size)
                    block = self.add_block(header, start, size)
                    indexes = []
                    if not complete or size == 0:
                        self.unread = min(self.parse_chunk(block), self.size - start)
                        return self.size
                if not complete:
                    break
                at = start + size
        if block >= 0:
            self.index_chunk(block, None)
        return at

    def find_next_chunk(self, after: int) -> int | None:
        """The offset of the next chunk or chunk info record after a damaged part, if any."""
        for start in range(after, self.size, _SEARCH_BYTES):
            self.file.seek(start)
            for found in _RESUMABLE.finditer(self.file.read(_SEARCH_BYTES + 8)):
                mark = start + found.start()
                # The fields of a header come in any order, so its start is searched for.
                for at in range(mark - 4, max(mark - 128, after), -1):
                    with suppress(*_PARSE_ERRORS):
                        header, data, _ = self.read_header(at)
                        if mark < data <= mark + 128 and header.keys() & {b"size", b"chunk_pos"}:
                            return at
        return None

    def read(self, progress: Progress) -> None:
        at = self.index_records(len(_VERSION), progress)
        breaks = 0
        while at < self.size and (resumed := self.find_next_chunk(at)) is not None:
            at = self.index_records(resumed, progress)
            breaks += 1
        chunks = len(self.index.blocks)
        losses = self.index.losses
        if not self.closed and (chunks or at < self.size):
            losses.append(cut_short(self.unread + self.size - at))
        elif chunks < self.listed_chunks:
            losses.append(f"is damaged: {self.listed_chunks - chunks:,} of its chunks are lost")
        elif breaks:
            losses.append("has a damaged index, so its messages were found by reading through it")

    def add_block(self, header: Fields, start: int, stored: int) -> int:
        compression = COMPRESSIONS.index(header[b"compression"].decode().replace("none", ""))
        # A recorder writes a chunk's sizes only once the chunk is full.
        rest = min(self.size - start, MAX_CHUNK_BYTES)
        size = _number(header[b"size"])
        block = Block(start, min(stored or rest, rest), size or ALWAYS_UNPACKED_BYTES, compression)
        self.index.blocks.append(block)
        return len(self.index.blocks) - 1


def read_index(path: Path, progress: Progress) -> Index:
    with path.open("rb") as file:
        if file.read(len(_VERSION)) != _VERSION:
            raise HyperframeError("it is not a version 2.0 bag. Run `rosbag fix` on it.", path=path)
        indexer = _Indexer(file, path.stat().st_size)
        indexer.read(progress)
        for connection, entries in list(indexer.entries.items()):
            # A connection is also written into the first chunk that uses it.
            if connection not in indexer.index.connections:
                indexer.parse_chunk(entries.blocks[0], messages=False)
    index = indexer.index
    for number, known in sorted(index.connections.items()):
        index.streams.append(indexer.entries.pop(number, Entries()).stream(known.topic, _ENTRY))
    if indexer.damaged:
        index.losses.append(f"has {counted(indexer.damaged, 'damaged chunk')}, read in part")
    if orphans := sum(len(entries.data) // 12 for entries in indexer.entries.values()):
        index.losses.append(f"has {counted(orphans, 'message')} of no known topic, left out")
    return index

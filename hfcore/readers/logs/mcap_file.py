"""Indexing an MCAP file from its summary section or, without a valid one, from its records."""

from __future__ import annotations

import struct
import zlib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from hfcore.errors import HyperframeError, Progress, SampleError
from hfcore.readers.logs.compression import (
    ALWAYS_UNPACKED_BYTES,
    COMPRESSIONS,
    MAX_CHUNK_BYTES,
    unpack,
)
from hfcore.readers.logs.index import (
    LARGE_BYTES,
    QOS,
    Block,
    Connection,
    Entries,
    Index,
    Topic,
    cut_short,
    is_latched,
    noted_shift_ns,
)
from hfcore.timing.units import counted

MAGIC = b"\x89MCAP0\r\n"
_FOOTER, _SCHEMA, _CHANNEL, _MESSAGE, _CHUNK, _MESSAGE_INDEX, _CHUNK_INDEX = range(2, 9)
_ATTACHMENT, _ATTACHMENT_INDEX, _DATA_END = 0x09, 0x0A, 0x0F
# Where the name is in these records, and the longest start that is read to find it.
_ATTACHMENT_NAME_AT = {_ATTACHMENT: 16, _ATTACHMENT_INDEX: 40}
_ATTACHMENT_HEAD_BYTES = 4096
_RECORD = struct.Struct("<BQ")
_INDEX_HEAD = struct.Struct("<BQHI")
_MESSAGE_HEAD = struct.Struct("<H4xQ")
_PAIR = struct.Struct("<QQ")
_ENTRY = np.dtype([("ns", "<u8"), ("offset", "<u8")])
_FOOTER_BYTES = 29 + len(MAGIC)
_UNCHUNKED_BLOCK_BYTES = 2**22


class _FieldReader:
    """Reads a record's fields in turn."""

    def __init__(self, data: Any, at: int = 0) -> None:
        self.data, self.at = data, at

    def numbers(self, layout: str) -> tuple[int, ...]:
        values = struct.unpack_from("<" + layout, self.data, self.at)
        self.at += struct.calcsize("<" + layout)
        return values

    def blob(self) -> bytes:
        (size,) = self.numbers("I")
        self.at += size
        if self.at > len(self.data):
            raise struct.error("a field runs past its record")
        return bytes(self.data[self.at - size : self.at])

    def text(self) -> str:
        return self.blob().decode(errors="replace")


def _records(data: Any) -> Iterator[tuple[int, int, memoryview]]:
    """The opcode, offset and body of each whole record."""
    view, at = memoryview(data), 0
    while at + _RECORD.size <= len(view):
        opcode, size = _RECORD.unpack_from(view, at)
        stop = at + _RECORD.size + size
        if opcode == 0 or stop > len(view):
            return
        yield opcode, at, view[at + _RECORD.size : stop]
        at = stop


class _Indexer:
    def __init__(self, file: BinaryIO, size: int, progress: Progress) -> None:
        self.file, self.size, self.progress = file, size, progress
        self.index = Index()
        self.schemas: dict[int, tuple[str, str, bytes]] = {}
        self.channels: dict[int, tuple[str, int, str, dict[str, str]]] = {}
        self.entries: dict[int, Entries] = defaultdict(Entries)
        self.attachments: dict[str, None] = {}
        self.damaged = 0

    def read(self, start: int, size: int) -> bytes:
        self.file.seek(min(start, self.size))
        return self.file.read(max(min(size, self.size - start, MAX_CHUNK_BYTES), 0))

    def add_definition(self, opcode: int, body: Any) -> None:
        fields = _FieldReader(body)
        if opcode == _SCHEMA:
            (number,) = fields.numbers("H")
            self.schemas[number] = (fields.text(), fields.text(), fields.blob())
        elif opcode in _ATTACHMENT_NAME_AT:
            self.attachments[_FieldReader(body, _ATTACHMENT_NAME_AT[opcode]).text()] = None
        elif opcode == _CHANNEL:
            number, schema = fields.numbers("HH")
            name, encoding, pairs = fields.text(), fields.text(), _FieldReader(fields.blob())
            extras = {}
            while pairs.at < len(pairs.data):
                key = pairs.text()
                extras[key] = pairs.text()
            self.channels[number] = (name, schema, encoding, extras)

    def add_block(
        self, start: int, stored: int, size: int, compression: str, whole: bool = True
    ) -> int:
        """Only a `whole` chunk can be held against its checksum."""
        if compression not in COMPRESSIONS:
            raise HyperframeError(
                f"its chunks are compressed with {compression[:20]!r}, which is not read here. "
                "Rewrite it with `mcap compress`."
            )
        # Between the checksum and the records lie the compression's name and two lengths.
        checksum_at = start - len(compression) - 16 if whole else 0
        self.index.blocks.append(
            Block(start, stored, size, COMPRESSIONS.index(compression), checksum_at)
        )
        return len(self.index.blocks) - 1

    def parse_chunk(self, block: int, messages: bool = True) -> int:
        """Index a chunk by parsing its records.

        Returns the number of bytes that were not parsed.
        """
        start, stored, size, compression, _ = self.index.blocks[block]
        found: dict[int, bytearray] = defaultdict(bytearray)
        data, end = b"", 0
        try:
            data = unpack(self.read(start, stored), compression, size)
            for opcode, at, body in _records(data):
                if opcode == _MESSAGE:
                    channel, time = _MESSAGE_HEAD.unpack_from(body)
                    found[channel] += _PAIR.pack(time, at)
                else:
                    self.add_definition(opcode, body)
                end = at + _RECORD.size + len(body)
        except (SampleError, struct.error):
            self.damaged += 1
        if messages:
            for channel, pairs in found.items():
                self.entries[channel].add(block, pairs)
        return len(data) - end if data else stored

    def add_message_indexes(self, block: int, data: bytes) -> bool:
        """Add a chunk's message index records if all are valid. Returns whether they were."""
        view = memoryview(data)
        at = 0
        found = []
        while at + _INDEX_HEAD.size <= len(data):
            opcode, size, channel, length = _INDEX_HEAD.unpack_from(data, at)
            if opcode != _MESSAGE_INDEX or length % 16 or length + 6 > size:
                return False
            found.append((channel, view[at + 15 : at + 15 + length]))
            at += _RECORD.size + size
        if not found or at != len(data):
            return False
        if any(self.undefined(channel) for channel, pairs in found if pairs):
            self.parse_chunk(block, messages=False)
        for channel, pairs in found:
            self.entries[channel].add(block, pairs)
        return True

    def undefined(self, channel: int) -> bool:
        known = self.channels.get(channel)
        return known is None or (known[1] != 0 and known[1] not in self.schemas)

    def read_summary(self) -> list[tuple[int, int, int, int, int, str]]:
        """Read the summary's schemas and channels, and return its chunks in file order."""
        footer = self.read(max(self.size - _FOOTER_BYTES, 0), _FOOTER_BYTES)
        if len(footer) < _FOOTER_BYTES or footer[0] != _FOOTER or not footer.endswith(MAGIC):
            return []
        start, _, checksum = struct.unpack_from("<QQI", footer, _RECORD.size)
        data = self.read(start, self.size - _FOOTER_BYTES - start) if start else b""
        if checksum not in (0, zlib.crc32(footer[: -len(MAGIC) - 4], zlib.crc32(data))):
            return []
        chunks = []
        end = 0
        with suppress(struct.error):
            for opcode, at, body in _records(data):
                self.add_definition(opcode, body)
                if opcode == _CHUNK_INDEX:
                    fields = _FieldReader(body, 16)
                    offset, length, skipped = fields.numbers("QQI")
                    fields.at += skipped
                    (indexes,) = fields.numbers("Q")
                    compression = fields.text()
                    stored, size = fields.numbers("QQ")
                    if offset + length + indexes > self.size or stored > length:
                        return []
                    first = offset + _RECORD.size + 40 + len(compression)
                    size = min(size, MAX_CHUNK_BYTES + 1)
                    chunks.append((first, stored, size, offset + length, indexes, compression))
                end = at + _RECORD.size + len(body)
        return sorted(chunks) if end == len(data) else []

    def from_summary(self) -> bool:
        chunks = self.read_summary()
        for start, stored, size, end, indexes, compression in chunks:
            self.progress(start, self.size)
            block = self.add_block(start, stored, size, compression)
            if not self.add_message_indexes(block, self.read(end, indexes)):
                self.parse_chunk(block)
        return bool(chunks)

    def from_records(self) -> None:
        at = len(MAGIC)
        unchunked = -1  # The block that collects messages which are outside any chunk.
        with suppress(struct.error):
            while True:
                head = self.read(at, 128)
                opcode, size = _RECORD.unpack_from(head)
                end = at + _RECORD.size + size
                if opcode in (_DATA_END, _FOOTER) and size <= 20:
                    if opcode == _DATA_END and unchunked >= 0 and self.size < LARGE_BYTES:
                        self.check_data(at, _FieldReader(head, _RECORD.size).numbers("I")[0])
                    return
                if opcode == _CHUNK:
                    self.progress(at, self.size)
                    end, complete = self.index_chunk(at, end, head)
                    if not complete:
                        at = end
                        break
                elif opcode == 0 or end > self.size:
                    break
                elif opcode == _MESSAGE:
                    channel, time = _MESSAGE_HEAD.unpack_from(head, _RECORD.size)
                    blocks = self.index.blocks
                    if (
                        not 0 <= unchunked == len(blocks) - 1
                        or blocks[unchunked].stored > _UNCHUNKED_BLOCK_BYTES
                    ):
                        self.progress(at, self.size)
                        unchunked = self.add_block(at, 0, 0, "", whole=False)
                    start = blocks[unchunked].start
                    blocks[unchunked] = Block(start, end - start, end - start)
                    self.entries[channel].add(unchunked, _PAIR.pack(time, at - start))
                elif opcode in (_SCHEMA, _CHANNEL):
                    self.add_definition(opcode, self.read(at + _RECORD.size, size))
                elif opcode == _ATTACHMENT:
                    with suppress(struct.error):
                        self.add_definition(
                            opcode, self.read(at + _RECORD.size, _ATTACHMENT_HEAD_BYTES)
                        )
                at = end
        self.index.losses.append(cut_short(self.size - at))

    def check_data(self, end: int, checksum: int) -> None:
        """Messages outside chunks have only the checksum of everything before offset `end`."""
        if checksum and checksum != zlib.crc32(self.read(0, end)):
            self.index.losses.append("fails its checksum, so some of its values may be wrong")

    def index_chunk(self, at: int, end: int, head: bytes) -> tuple[int, bool]:
        """Index a chunk and the message index records that follow it.

        Returns the offset at which they end, and whether the chunk is complete.
        """
        fields = _FieldReader(head, _RECORD.size + 16)
        size, _ = fields.numbers("QI")
        compression = fields.text()
        (stored,) = fields.numbers("Q")
        start = at + fields.at
        if not compression.isascii() or not compression.isprintable():
            return at, False
        if not start + stored <= end <= self.size:
            size = size if 0 < size <= MAX_CHUNK_BYTES else ALWAYS_UNPACKED_BYTES
            rest = min(self.size - start, MAX_CHUNK_BYTES)
            lost = self.parse_chunk(self.add_block(start, rest, size, compression, whole=False))
            return self.size - min(lost, rest), False
        block = self.add_block(start, stored, min(size, MAX_CHUNK_BYTES + 1), compression)
        stop = end
        while len(following := self.read(stop, _RECORD.size)) == _RECORD.size:
            opcode, length = _RECORD.unpack(following)
            if opcode != _MESSAGE_INDEX:
                # The chunk's indexes are known to be complete only if another kind of record
                # follows them.
                if opcode and self.add_message_indexes(block, self.read(end, stop - end)):
                    return stop, True
                break
            stop += _RECORD.size + length
        self.parse_chunk(block)
        return end, True


def read_index(path: Path, progress: Progress) -> Index:
    with path.open("rb") as file:
        indexer = _Indexer(file, path.stat().st_size, progress)
        if not indexer.from_summary():
            indexer.from_records()
    index = indexer.index
    for number, (name, schema, encoding, extras) in indexer.channels.items():
        latched = extras.get("latching") in ("1", "true") or is_latched(extras.get(QOS, ""))
        kind, schema_encoding, text = indexer.schemas.get(schema, ("", "", b""))
        topic = Topic(name, kind, encoding, text, schema_encoding, latched, noted_shift_ns(extras))
        index.connections[number] = Connection(topic, tuple(extras.items()))
        index.streams.append(indexer.entries.pop(number, Entries()).stream(topic, _ENTRY))
    if names := list(indexer.attachments):
        listed = ", ".join(names[:5])
        index.notes.append(f"has {counted(len(names), 'attachment')}, left out ({listed})")
    if indexer.damaged:
        index.losses.append(f"has {counted(indexer.damaged, 'damaged chunk')}, left out")
    if orphans := sum(len(entries.data) // 16 for entries in indexer.entries.values()):
        index.losses.append(f"has {counted(orphans, 'message')} of no known topic, left out")
    return index

"""The index of a log's messages, in the same form for MCAP, ROS 1 and ROS 2 files."""

from __future__ import annotations

import bz2
from array import array
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hfcore.errors import SampleError
from hfcore.timing.units import Array

MAX_CHUNK_BYTES = 2**31
MAX_TOPICS = 20_000
OFFSET_BITS = 32
OFFSET_MASK = 2**OFFSET_BITS - 1
COMPRESSIONS = ("", "zstd", "lz4", "bz2")
UNFINISHED_BYTES = 2**28
"""How much to decompress of a chunk whose writer crashed before recording its size."""


@dataclass(frozen=True)
class Topic:
    name: str
    type: str
    encoding: str
    """The encoding of the messages: `ros1`, `cdr`, `protobuf`, `json`, ..."""
    schema: bytes = b""
    schema_encoding: str = ""
    latched: bool = field(default=False, compare=False)


@dataclass(frozen=True, eq=False)
class Stream:
    """A topic's messages in the file's order."""

    topic: Topic
    receive_ns: Array
    where: Array
    """Each message's block number, shifted by `OFFSET_BITS`, plus its offset in that block."""


@dataclass
class Index:
    """The index of one file."""

    streams: list[Stream] = field(default_factory=list)
    blocks: list[tuple[int, int, int, int]] = field(default_factory=list)
    """Each chunk's file offset, stored size, uncompressed size and index in `COMPRESSIONS`."""
    losses: list[str] = field(default_factory=list)
    """What could not be read, as phrases that follow the file's name in a sentence."""


class Entries:
    """One topic's index records, kept as bytes to avoid a Python object per message."""

    def __init__(self) -> None:
        self.data, self.blocks, self.sizes = bytearray(), array("q"), array("q")

    def add(self, block: int, data: Any) -> None:
        self.data += data
        self.blocks.append(block)
        self.sizes.append(len(data))

    def stream(self, topic: Topic, entry: np.dtype[Any]) -> Stream:
        entries = np.frombuffer(self.data, entry)
        counts = np.array(self.sizes, np.int64) // entry.itemsize
        where = np.repeat(np.array(self.blocks, np.int64) << OFFSET_BITS, counts)
        where |= entries["offset"].astype(np.int64) & OFFSET_MASK
        times = entries["ns"].astype(np.int64)
        if "seconds" in (entry.names or ()):
            times += entries["seconds"].astype(np.int64) * 10**9
        return in_file_order(topic, times, where)


def in_file_order(topic: Topic, receive_ns: Array, where: Array) -> Stream:
    if (where[1:] < where[:-1]).any():
        order = np.argsort(where, kind="stable")
        return Stream(topic, receive_ns[order], where[order])
    return Stream(topic, receive_ns, where)


def unpack(data: Any, compression: int, size: int) -> Any:
    """Decompress the first `size` bytes of a chunk. A truncated chunk may give fewer."""
    name = COMPRESSIONS[compression]
    if size > MAX_CHUNK_BYTES:
        raise SampleError(f"A chunk claims {size:,} bytes; the limit is {MAX_CHUNK_BYTES:,}.")
    try:
        if name == "zstd":
            import zstandard

            reader = zstandard.ZstdDecompressor().stream_reader(data, read_across_frames=True)
            return reader.read(size)
        if name == "lz4":
            import lz4.frame

            return lz4.frame.LZ4FrameDecompressor().decompress(data, max_length=size)
        return bz2.BZ2Decompressor().decompress(data, size) if name else data[:size]
    except Exception as error:
        raise SampleError(f"The chunk is damaged ({error}).") from error


def is_latched(qos: str) -> bool:
    """Whether every publisher in a ROS 2 bag's list of QoS profiles is transient-local."""
    transient_local = qos.count("durability: 1") + qos.count("durability: transient_local")
    return 0 < transient_local == qos.count("durability:")


def cut_short(lost_bytes: int) -> str:
    tail = (
        f"its last {lost_bytes:,} bytes and anything after them" if lost_bytes else "any later ones"
    )
    return f"is cut short or damaged: the messages up to there were read, and {tail} are lost"

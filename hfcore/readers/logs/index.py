"""The index of a log's messages, in the same form for MCAP, ROS 1 and ROS 2 files."""

from __future__ import annotations

import re
from array import array
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hfcore.errors import ChangedError
from hfcore.timing.units import Array

LARGE_BYTES = 50 * 2**20
"""From this size on, a pass over a whole log takes noticeable time."""
MAX_TOPICS = 20_000
QOS, TYPE_HASH = "offered_qos_profiles", "topic_type_hash"
RECEIVE_SHIFT = "hfviewer_receive_shift_ns"
"""Keys of a connection's details."""
OFFSET_BITS = 32
OFFSET_MASK = 2**OFFSET_BITS - 1


@dataclass(frozen=True)
class Topic:
    name: str
    type: str
    encoding: str
    """The encoding of the messages: `ros1`, `cdr`, `protobuf`, `json`, ..."""
    schema: bytes = b""
    schema_encoding: str = ""
    latched: bool = field(default=False, compare=False)
    receive_shift_ns: int | None = field(default=None, compare=False)
    """From its receive times to the sensors' clock, if an export of ours noted that."""


@dataclass(frozen=True)
class Connection:
    """One publisher of a topic: a channel in MCAP, and a connection in a bag."""

    topic: Topic
    details: tuple[tuple[str, str], ...] = ()
    """Its QoS, latching, caller and type hash, under the keys that they have in MCAP."""


Record = tuple[int, Any, int | None, int]
"""A message's connection number, bytes, publish time and sequence number."""


@dataclass(frozen=True, eq=False)
class Stream:
    """A topic's messages in the file's order."""

    topic: Topic
    receive_ns: Array
    where: Array
    """Each message's block number, shifted by `OFFSET_BITS`, plus its offset in that block."""
    variants: tuple[tuple[Topic, Array], ...] = ()
    """Other definitions of the topic's type, each with the `where` of the messages that use it."""


class Block(NamedTuple):
    """A chunk, or a stretch of messages outside any chunk."""

    start: int
    stored: int
    size: int
    """When uncompressed."""
    compression: int = 0
    """An index in `COMPRESSIONS`."""
    checksum_at: int = 0
    """The file offset of the CRC-32 of its uncompressed bytes; 0 if it has none."""


@dataclass
class Index:
    """The index of one file."""

    streams: list[Stream] = field(default_factory=list)
    blocks: list[Block] = field(default_factory=list)
    connections: dict[int, Connection] = field(default_factory=dict)
    losses: list[str] = field(default_factory=list)
    """What could not be read, as phrases that follow the file's name in a sentence."""
    notes: list[str] = field(default_factory=list)
    """What is left out on purpose, as such phrases."""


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


def is_latched(qos: str) -> bool:
    """Whether every publisher in a ROS 2 bag's list of QoS profiles is transient-local."""
    transient_local = qos.count("durability: 1") + qos.count("durability: transient_local")
    return 0 < transient_local == qos.count("durability:")


def noted_shift_ns(details: Mapping[str, Any]) -> int | None:
    text = str(details.get(RECEIVE_SHIFT))
    return int(text) if re.fullmatch(r"-?[0-9]{1,19}", text) and abs(int(text)) < 2**62 else None


def cut_short(lost_bytes: int) -> str:
    tail = (
        f"its last {lost_bytes:,} bytes and anything after them" if lost_bytes else "any later ones"
    )
    return f"is cut short or damaged: the messages up to there were read, and {tail} are lost"


def gone(path: Path) -> ChangedError:
    return ChangedError("it was moved or deleted after it was opened. Open it again.", path=path)

"""The records of a `.hframe` file. docs/hframe-spec.md explains each field."""

from __future__ import annotations

import sys
from typing import Any, Literal

import numpy as np

MAGIC = b"\x89HFRAME\n"
BYTE_ORDER_MARK = 0x01020304
Order = Literal["<", ">"]
NATIVE: Order = "<" if sys.byteorder == "little" else ">"
HEADER_SIZE = 1536
SLOT_OFFSETS = (512, 1024)
"""Each slot has its own disk sector, so a torn write can damage only the slot being written."""
ALIGNMENT = 64
VARIES = 2**64 - 1
ORDERED = 1
SHARED_STRING = 256
"""Entries may share a string of up to this many bytes."""

PREAMBLE = np.dtype([("magic", "V8"), ("mark", "u4"), ("version", "u4")])
REGION = np.dtype([("offset", "u8"), ("length", "u8"), ("crc", "u4"), ("part", "u4")])
"""A checksummed run of bytes. `part` is used only in block tables."""
SLOT = np.dtype([
    ("generation", "u8"), ("end", "u8"), ("channel_count", "u4"), ("entry_size", "u4"),
    ("index", REGION), ("metadata", REGION), ("edits", REGION), ("reserved", "u4"), ("crc", "u4"),
])  # fmt: skip
ENTRY = np.dtype([
    ("name", "u4"), ("kind", "u4"), ("dtype", "u4"), ("attributes", "u4"), ("encoding", "u4"),
    ("flags", "u4"), ("axis_count", "u4"), ("axis_labels", "u4", 9), ("count", "u8"),
    ("shape", "u8", 8), ("rate", "f8"), ("first_ns", "i8"), ("blocks", REGION),
])  # fmt: skip
NO_REGION = (0, 0, 0, 0)
Region = tuple[int, int, int, int]


def as_region(record: Any) -> Region:
    offset, length, crc, part = record.tolist()
    return offset, length, crc, part

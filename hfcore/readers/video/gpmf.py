"""One payload of GPMF, the nested keys and values in which GoPro cameras store telemetry."""

from __future__ import annotations

import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hfcore.diagnosis import MalformedError
from hfcore.timing.units import Array

MAGIC = b"DEVC"
_HEADER = struct.Struct(">4scBH")
_DTYPES = {
    "b": "i1", "B": "u1", "s": ">i2", "S": ">u2", "l": ">i4", "L": ">u4", "j": ">i8", "J": ">u8",
    "f": ">f4", "d": ">f8", "q": ">i4", "Q": ">i8",
}  # fmt: skip
_FIXED_POINT_ONES = {"q": 2**16, "Q": 2**32}
_PROPERTIES = {
    "STMP", "TSMP", "STNM", "RMRK", "SCAL", "SIUN", "UNIT", "TYPE", "TIMO", "EMPT", "TICK", "TOCK",
    "ORIN", "ORIO", "MTRX",
}  # fmt: skip


class Entry(NamedTuple):
    type: str
    size: int
    """Of one sample, in bytes."""
    data: bytes

    @property
    def text(self) -> str:
        return self.data.decode("latin-1").strip("\0 ")

    def numbers(self, structure: str = "") -> Array:
        """A row for each sample. `structure` lists the types in a sample of the type `?`."""
        if self.type == "?":
            codes = re.sub(r"(.)\[(\d{1,3})\]", lambda found: found[1] * int(found[2]), structure)
        else:
            codes = self.type * (self.size // np.dtype(_DTYPES.get(self.type, "u1")).itemsize)
        if not codes or not set(codes) <= _DTYPES.keys():
            raise MalformedError("an entry does not hold numbers")
        dtype = np.dtype([("", _DTYPES[code]) for code in codes])
        if dtype.itemsize != self.size:
            raise MalformedError("an entry's size does not fit its type")
        rows = np.frombuffer(self.data, dtype)
        fields = zip(dtype.names or (), codes, strict=True)
        return np.column_stack([rows[name] / _FIXED_POINT_ONES.get(c, 1) for name, c in fields])


@dataclass(frozen=True)
class Stream:
    """One sensor's part of a payload: its samples under `key`, and the entries about them."""

    device: str
    device_id: bytes
    key: str
    entries: dict[str, Entry]

    def text(self, key: str) -> str:
        return self.entries[key].text if key in self.entries else ""

    def number(self, key: str, default: float = np.nan) -> float:
        entry = self.entries.get(key)
        return float(entry.numbers()[0, 0]) if entry and entry.data else default

    def values(self) -> Array:
        """The samples, divided by their scale."""
        raw = self.entries[self.key].numbers(self.text("TYPE"))
        scales = self.entries["SCAL"].numbers().ravel() if "SCAL" in self.entries else np.ones(1)
        if len(scales) not in (1, raw.shape[1]) or not scales.all():
            raise MalformedError("a stream's scale does not fit its samples")
        return np.asarray(raw / scales)


def _entries(data: bytes) -> Iterator[tuple[str, Entry]]:
    at = 0
    while at + _HEADER.size <= len(data):
        key, code, size, count = _HEADER.unpack_from(data, at)
        if key == bytes(4):  # Padding follows the last entry.
            return
        at += _HEADER.size
        if at + size * count > len(data):
            raise MalformedError("an entry is longer than what holds it")
        yield (
            key.decode("latin-1"),
            Entry(code.decode("latin-1"), size, data[at : at + size * count]),
        )
        at += (size * count + 3) // 4 * 4


def streams_in(payload: bytes) -> Iterator[Stream]:
    """A stream's samples are its last entry. Some cameras split them into several of one key."""
    if not payload.startswith(MAGIC):
        raise MalformedError("a payload does not begin with a device")
    for device in (entry for key, entry in _entries(payload) if key == "DEVC"):
        parts = list(_entries(device.data))
        name = "".join(entry.text for key, entry in parts if key == "DVNM")
        device_id = b"".join(entry.data for key, entry in parts if key == "DVID")
        for listed in (list(_entries(entry.data)) for key, entry in parts if key == "STRM"):
            if keys := [key for key, _ in listed if key not in _PROPERTIES]:
                entries = dict(listed)
                samples = b"".join(entry.data for key, entry in listed if key == keys[-1])
                entries[keys[-1]] = entries[keys[-1]]._replace(data=samples)
                yield Stream(name, device_id, keys[-1], entries)

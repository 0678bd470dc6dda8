"""Reading the numbers and strings that ROS messages begin with, for many messages at once."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from hfcore.model.messages import Message
from hfcore.readers.logs.wire_types import Number, Struct, Text, WireType
from hfcore.timing.units import Array

_LITTLE_ENDIAN_XCDR1 = 0x0100
_CDR_HEADER_BYTES = 4


def _is_flat(kind: WireType) -> bool:
    """Whether it has only numbers and strings, one after the other."""
    if isinstance(kind, Struct) and kind.extensibility != "mutable":
        return all(not member.optional and _is_flat(member.type) for member in kind.members)
    return isinstance(kind, Number | Text)


class _Cursors:
    """A position in each of several messages. They move from field to field together."""

    def __init__(self, messages: Sequence[Any], ros1: bool) -> None:
        self._ros1 = ros1
        self._joined = b"".join([*messages, b"\0"])
        self._bytes = np.frombuffer(self._joined, np.uint8)
        sizes = np.fromiter(map(len, messages), np.int64, len(messages))
        self._ends = sizes.cumsum()
        self._at = self._origin = self._ends - sizes
        self.fit = np.ones(len(messages), bool)
        """Which messages have held every field so far."""
        if not ros1:
            self.fit &= self._numbers("H") == _LITTLE_ENDIAN_XCDR1
            self._at = self._origin = self._origin + _CDR_HEADER_BYTES

    def _advance(self, sizes: Array | int) -> Array:
        starts: Array = self._at
        self._at = np.minimum(starts + sizes, self._ends)
        self.fit &= starts + sizes <= self._ends
        return starts

    def _numbers(self, code: str) -> Array:
        dtype = np.dtype(f"<{code}")
        if not self._ros1:
            self._advance((self._origin - self._at) % dtype.itemsize)
        places = self._advance(dtype.itemsize)[:, None] + np.arange(dtype.itemsize)
        return np.asarray(self._bytes.take(places, mode="clip").view(dtype)[:, 0])

    def read(self, kind: WireType, wanted: bool) -> list[Any]:
        """Move past a field. If it is `wanted`, and no struct, its values are returned."""
        if isinstance(kind, Struct):
            for member in kind.members:
                self.read(member.type, False)
            return []
        if isinstance(kind, Number):
            return list(self._numbers(kind.code).tolist())
        sizes = self._numbers("I").astype(np.int64)
        starts = self._advance(sizes)
        stops = self._at if self._ros1 else np.maximum(self._at - 1, starts)  # Less the NUL.
        spans = zip(starts.tolist(), stops.tolist(), strict=True) if wanted else ()
        return [self._joined[start:stop].decode(errors="replace") for start, stop in spans]


def leading_fields(
    kind: Struct, ros1: bool, messages: Sequence[Any], names: Collection[str]
) -> list[Message | None]:
    """Those of the `names` that the type has. `None` for a message that must be decoded whole."""
    wanted = [at for at, member in enumerate(kind.members) if member.name in names]
    members = kind.members[: max(wanted, default=-1) + 1]
    nested = any(isinstance(kind.members[at].type, Struct) for at in wanted)
    if not wanted or nested or not _is_flat(Struct(members, kind.extensibility)):
        return [None] * len(messages)
    cursors = _Cursors(messages, ros1)
    values = [cursors.read(member.type, member.name in names) for member in members]
    keys = [members[at].name for at in wanted]
    rows = zip(cursors.fit.tolist(), zip(*(values[at] for at in wanted), strict=True), strict=True)
    return [dict(zip(keys, row, strict=False)) if fits else None for fits, row in rows]

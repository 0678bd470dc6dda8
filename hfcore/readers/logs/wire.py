"""Decoding the bytes of a ROS 1 or CDR message. CDR is XCDR1 or XCDR2, as in DDS-XTypes 1.3."""

from __future__ import annotations

import struct
from typing import Any

import numpy as np

from hfcore.diagnosis import MalformedError
from hfcore.model.messages import FieldPath, Message
from hfcore.readers.logs.codecs import MAX_PARTS, too_many_parts
from hfcore.readers.logs.definitions import PLACEHOLDER
from hfcore.readers.logs.wire_types import Items, Member, Number, Struct, Text, Union, WireType

_PARTS_PER_BYTE = 16
"""Only sub-messages without fields take no bytes, so a short message cannot hold many."""
_MAX_TEMPLATE_NUMBERS = 4096
# By the second byte of a CDR message, less its lowest bit, which gives the byte order: the version
# of XCDR, and the extensibility of the message's type. XCDR1 writes appendable types as final ones.
ENCAPSULATIONS = {
    0x00: (1, "final"), 0x02: (1, "mutable"),
    0x06: (2, "final"), 0x08: (2, "appendable"), 0x0A: (2, "mutable"),
    0x10: (2, "final"), 0x14: (2, "appendable"), 0x12: (2, "mutable"),
}  # fmt: skip
_CDR_HEADER_BYTES = 4
_LONG_PARAMETER, _LAST_PARAMETER = 0x3F01, 0x3F02
_FORMATS = {order: {code: struct.Struct(order + code) for code in "?bBhHiIqQfd"} for order in "<>"}


def _absent(member: Member) -> float | None:
    return np.nan if isinstance(member.type, Number) else None


class Decoder:
    """Reads one message. `version` is that of XCDR, or 0 for ROS 1, which has no padding.

    `default` is the extensibility of the types whose definition gives none.
    """

    def __init__(self, data: Any, version: int = 0, default: str = "final") -> None:
        self._data = data
        self._version, self._default = version, default
        self._order = "<" if version == 0 or data[1] & 1 else ">"
        self._formats = _FORMATS[self._order]
        self._widest = (1, 8, 4)[version]
        self._parts_left = min(MAX_PARTS, _PARTS_PER_BYTE * (len(data) + 256))
        self.at = self._origin = _CDR_HEADER_BYTES if version else 0

    def message(self, kind: Struct) -> Message:
        message = self._struct(kind)
        # CDR may pad a message to a multiple of four bytes.
        if not 0 <= len(self._data) - self.at <= (3 if self._version else 0):
            raise MalformedError(f"it has {len(self._data):,} bytes, not {self.at:,}")
        return message

    def _advance(self, size: int, count: int = 1) -> int:
        """Move past numbers of `size` bytes and the padding before them. Returns their offset."""
        start = self.at + (self._origin - self.at) % min(size, self._widest)
        self.at = start + size * count
        return start

    def _number(self, code: str) -> Any:
        form = self._formats[code]
        return form.unpack_from(self._data, self._advance(form.size))[0]

    def _control(self, code: str = "I") -> int:
        """A number that decides the layout of what follows, such as a length."""
        return int(self._number(code))

    def _value(self, kind: WireType, key: str | int) -> Any:
        """`key` is the value's name or index in what holds it."""
        if isinstance(kind, Number):
            return self._number(kind.code)
        self._parts_left -= 1
        if self._parts_left < 0:
            raise self._too_many_parts()
        if isinstance(kind, Struct):
            return self._struct(kind)
        if isinstance(kind, Items):
            return self._items(kind)
        if isinstance(kind, Text):
            return self._text()
        assert isinstance(kind, Union)
        return self._union(kind)

    def _too_many_parts(self) -> Exception:
        if len(self._data) < MAX_PARTS // _PARTS_PER_BYTE:
            return MalformedError("a list is longer than the message")
        return too_many_parts()

    def _bytes(self, size: int) -> bytes:
        self.at += size
        if self.at > len(self._data):
            raise MalformedError("a string is longer than the message")
        return bytes(self._data[self.at - size : self.at])

    def _text(self) -> str:
        data = self._bytes(self._control())
        if self._version and data[-1:] not in (b"", b"\0"):
            raise MalformedError("a string has no end")
        return (data[:-1] if self._version else data).decode(errors="replace")

    def _end_of_delimited(self) -> int:
        size = self._control()
        return self.at + size

    def _require_end(self, end: int | None) -> None:
        """Some writers count the padding after a part in its size."""
        if end is not None:
            if not 0 <= end - self.at <= 3:
                raise MalformedError("a part is not as long as it says")
            self.at = end

    def _numbers(self, code: str, count: int) -> Any:
        dtype = np.dtype(self._order + code)
        start = self._advance(dtype.itemsize, count) if count else 0
        return np.frombuffer(self._data, dtype, count, start).astype(code, copy=False)

    def _items(self, kind: Items, is_row: bool = False) -> Any:
        """The rows of an array of several dimensions have no size of their own."""
        inner = kind.item
        has_rows = kind.count is not None and isinstance(inner, Items) and inner.count is not None
        while has_rows and isinstance(inner, Items) and inner.count is not None:
            inner = inner.item
        primitive = isinstance(inner, Number) and not inner.is_enum
        delimited = self._version == 2 and not primitive and not is_row
        end = self._end_of_delimited() if delimited else None
        count = self._control() if kind.count is None else kind.count
        if isinstance(kind.item, Number):
            values = self._numbers(kind.item.code, count)
        elif count > self._parts_left:
            raise self._too_many_parts()
        elif has_rows:
            assert isinstance(kind.item, Items)
            self._parts_left -= count
            values = [self._row(kind.item, index) for index in range(count)]
        else:
            values = [self._value(kind.item, index) for index in range(count)]
        self._require_end(end)
        return values

    def _row(self, kind: Items, index: int) -> Any:
        return self._items(kind, is_row=True)

    def _union(self, kind: Union) -> Message:
        delimited = self._version == 2 and (kind.extensibility or self._default) != "final"
        end = self._end_of_delimited() if delimited else None
        member = kind.cases.get(self._control(kind.selector.code)) or kind.cases.get(None)
        out = {member.name: self._value(member.type, member.name)} if member else {}
        self._require_end(end)
        return out

    def _struct(self, kind: Struct) -> Message:
        extensibility = kind.extensibility or self._default
        delimited = self._version == 2 and extensibility != "final"
        end = self._end_of_delimited() if delimited else None
        if extensibility == "mutable":
            out = self._members_by_id(kind, end)
        else:
            out = {
                m.name: self._optional(m) if m.optional else self._value(m.type, m.name)
                for m in kind.members
            }
        self._require_end(end)
        out.pop(PLACEHOLDER, None)
        return out

    def _optional(self, member: Member) -> Any:
        if self._version == 2:
            return self._value(member.type, member.name) if self._control("B") else _absent(member)
        size = self._parameter_header()[1]
        return self._sized(member, size) if size else _absent(member)

    def _parameter_header(self) -> tuple[int | None, int]:
        """XCDR1's id and size of the next member. The id is `None` after the last."""
        self._advance(4, 0)
        number, size = self._control("H") & 0x3FFF, self._control("H")
        if number == _LONG_PARAMETER:
            return self._control() & 0x0FFFFFFF, self._control()
        return None if number == _LAST_PARAMETER else number, size

    def _member_header(self, end: int) -> tuple[int | None, int]:
        """XCDR2's id and size of the next member. The id is `None` after the last."""
        if end - self.at < 4:
            return None, 0
        header = self._control()
        number, length_code = header & 0x0FFFFFFF, header >> 28 & 7
        if length_code < 4:
            return number, 2**length_code
        size = self._control()
        if length_code == 4:
            return number, size
        self.at -= 4  # The member begins with this length, which counts items of 1, 4 or 8 bytes.
        return number, 4 + size * (1, 4, 8)[length_code - 5]

    def _sized(self, member: Member, size: int) -> Any:
        """A member after its header. In XCDR1, its padding counts from its own start."""
        end, origin = self.at + size, self._origin
        if self._version == 1:
            self._origin = self.at
        value = self._value(member.type, member.name)
        self._origin = origin
        self._require_end(end)
        return value

    def _members_by_id(self, kind: Struct, end: int | None) -> Message:
        members = {member.id: member for member in kind.members}
        out: Message = {member.name: _absent(member) for member in kind.members}
        while True:
            number, size = self._parameter_header() if end is None else self._member_header(end)
            if number is None:
                return out
            if number not in members:
                raise MalformedError(f"it has a member with the unknown id {number}")
            if size:
                out[members[number].name] = self._sized(members[number], size)


class OffsetRecorder(Decoder):
    """Decodes a message and notes where its parts lie, so that others can be read in bulk."""

    def __init__(self, data: Any, version: int = 0, default: str = "final") -> None:
        super().__init__(data, version, default)
        self._path: FieldPath = ()
        self.numbers: dict[FieldPath, tuple[int, str]] = {}
        self.shape = [0, 1] if version else []
        self.texts: list[int] = []

    def _note(self, path: FieldPath, code: str, before_end: int = 1) -> None:
        if len(self.numbers) >= _MAX_TEMPLATE_NUMBERS:
            raise OverflowError
        offset = self.at - before_end * self._formats[code].size
        self.numbers[path] = offset, np.dtype(self._order + code).str

    def _control(self, code: str = "I") -> int:
        value = super()._control(code)
        self.shape += range(self.at - self._formats[code].size, self.at)
        return value

    def _bytes(self, size: int) -> bytes:
        data = super()._bytes(size)
        self.texts += range(self.at - size, self.at)
        return data

    def _numbers(self, code: str, count: int) -> Any:
        values = super()._numbers(code, count)
        for index in range(count):
            self._note((*self._path, index), code, count - index)
        return values

    def _value(self, kind: WireType, key: str | int) -> Any:
        self._path += (key,)
        value = super()._value(kind, key)
        if isinstance(kind, Number):
            self._note(self._path, kind.code)
        self._path = self._path[:-1]
        return value

    def _row(self, kind: Items, index: int) -> Any:
        self._path += (index,)
        values = super()._row(kind, index)
        self._path = self._path[:-1]
        return values


class ScalarRecorder(OffsetRecorder):
    """Notes only the numbers outside arrays of numbers, so a message may be of any size."""

    def _note(self, path: FieldPath, code: str, before_end: int = 1) -> None:
        self.numbers[path] = self.at - self._formats[code].size, self._order + code

    def _numbers(self, code: str, count: int) -> Any:
        return Decoder._numbers(self, code, count)

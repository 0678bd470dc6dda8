"""Change the capture times inside an encoded message, and no other byte of it."""

from __future__ import annotations

import json
import re
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import reduce
from operator import itemgetter
from typing import Any

from hfcore.errors import SampleError
from hfcore.model.messages import (
    FieldPath,
    Message,
    TimeField,
    timestamp_field,
    timestamped_parts,
    transforms_in,
)
from hfcore.readers.logs.codecs import Codec, JsonCodec, ProtobufCodec
from hfcore.readers.logs.ros_codec import RosCodec
from hfcore.timing.units import SECOND

Edge = tuple[str, str] | None
"""The parent and the child of a transform; `None` for the timestamp of any other message."""
Change = Callable[[list[tuple[Edge, int]]], list[int]]
"""From a message's timestamps to their new values."""
_Field = tuple[int, struct.Struct]
"""The offset and the type of a number."""
_MOST_LAYOUTS = 256
"""A topic of transforms has a layout for each publisher. Others may have one for each message."""
_MOST_ROUNDING_NS = 10**6
_JSON_SPACE = re.compile(r"[\s,:]*")
_JSON = json.JSONDecoder()


@dataclass(frozen=True)
class _Timestamp:
    edge: Edge
    path: FieldPath
    parts: tuple[str, str]
    """The names of its seconds and its nanoseconds."""
    ns: int


def _timestamps_in(message: Message) -> Iterator[_Timestamp]:
    for path, holder in timestamped_parts(message):
        if found := timestamp_field(holder):
            inner, value, (whole, part) = found
            edge = next(((item.parent, item.child) for item in transforms_in(holder)), None)
            ns = int(value[whole]) * SECOND + int(value[part])
            yield _Timestamp(edge, (*path, *inner), (whole, part), ns)


def _changed(message: Message, change: Change) -> Iterator[tuple[_Timestamp, int]]:
    found = list(_timestamps_in(message))
    pairs = zip(found, change([(item.edge, item.ns) for item in found]), strict=True)
    return ((old, new_ns) for old, new_ns in pairs if new_ns != old.ns)


def _json_span(text: str, path: FieldPath) -> tuple[int, int]:
    """Where the value at `path` starts and stops."""

    def skip_space(at: int) -> int:
        return _JSON_SPACE.match(text, at).end()  # type: ignore[union-attr]

    at = skip_space(0)
    for step in path:
        at = skip_space(at + 1)
        index = 0
        while True:
            key: Any = index
            if isinstance(step, str):
                key, at = _JSON.raw_decode(text, at)
                at = skip_space(at)
            if key == step:
                break
            at = skip_space(_JSON.raw_decode(text, at)[1])
            index += 1
    return at, _JSON.raw_decode(text, at)[1]


def retimed_json(text: str, change: Change) -> str:
    for old, new_ns in _changed(JsonCodec().decode(text.encode()), change):
        for name, number in zip(old.parts, divmod(new_ns, SECOND), strict=True):
            start, stop = _json_span(text, (*old.path, name))
            value = f'"{number}"' if text[start] == '"' else str(number)
            text = text[:start] + value + text[stop:]
    return text


def _read_varint(data: bytes, at: int) -> tuple[int, int]:
    """A protobuf number, and the offset after it."""
    value = shift = 0
    while True:
        value |= (data[at] & 0x7F) << shift
        at += 1
        shift += 7
        if data[at - 1] < 0x80:
            return value, at


def _varint(value: int) -> bytes:
    low = value & 0x7F
    return bytes([low]) if value < 0x80 else bytes([low | 0x80]) + _varint(value >> 7)


def _protobuf_spans(data: bytes, number: int) -> Iterator[tuple[int, int, int]]:
    """For each sub-message in a field: where its length is, and where its bytes start and stop."""
    at = 0
    while at < len(data):
        tag, length_at = _read_varint(data, at)
        wire_type = tag & 7
        if wire_type in (1, 5):
            at = length_at + (8 if wire_type == 1 else 4)
            continue
        length, at = _read_varint(data, length_at)
        if wire_type == 2:
            if tag >> 3 == number:
                yield length_at, at, at + length
            at += length


def _with_protobuf_time(
    data: bytes, descriptor: Any, path: FieldPath, values: dict[str, int]
) -> bytes:
    from google.protobuf.message_factory import GetMessageClass

    if not path:
        return bytes(GetMessageClass(descriptor)(**values).SerializeToString())
    field, rest = descriptor.fields_by_name[path[0]], path[1:]
    index = -1  # If a single field is sent twice, the last counts.
    if rest and isinstance(rest[0], int):
        index, rest = rest[0], rest[1:]
    length_at, start, stop = list(_protobuf_spans(data, field.number))[index]
    inner = _with_protobuf_time(data[start:stop], field.message_type, rest, values)
    return data[:length_at] + _varint(len(inner)) + inner + data[stop:]


def _retimed_protobuf(codec: ProtobufCodec, data: bytes, change: Change) -> bytes:
    for old, new_ns in _changed(codec.decode_as_sent(data), change):
        values = dict(zip(old.parts, divmod(new_ns, SECOND), strict=True))
        data = _with_protobuf_time(data, codec.message_class.DESCRIPTOR, old.path, values)
    return data


class _RosLayout:
    """Where the timestamps are in all messages with the same lengths and strings as a given one."""

    def __init__(self, codec: RosCodec, data: bytes) -> None:
        message, offsets = codec.with_scalar_offsets(data)
        self._guard = itemgetter(slice(0), *offsets.shape, *offsets.texts)
        self._expected = self._guard(data)
        self.outer_numbers = {
            path: place for path, place in offsets.numbers.items() if len(path) < 3
        }
        """The offset and type of each number of the message itself, or of its header."""
        self._fields: list[tuple[Edge, _Field, _Field]] = []
        for found in _timestamps_in(message):
            places = (offsets.numbers[*found.path, name] for name in found.parts)
            whole, part = ((at, struct.Struct(code)) for at, code in places)
            self._fields.append((found.edge, whole, part))

    def fits(self, data: bytes) -> bool:
        return bool(self._guard(data) == self._expected)

    def retimed(self, data: bytes, change: Change) -> bytearray:
        old = [
            (edge, whole.unpack_from(data, at)[0] * SECOND + part.unpack_from(data, then)[0])
            for edge, (at, whole), (then, part) in self._fields
        ]
        out = bytearray(data)
        for fields, (_, old_ns), new_ns in zip(self._fields, old, change(old), strict=True):
            if new_ns != old_ns:
                _, (at, whole), (then, part) = fields
                whole.pack_into(out, at, new_ns // SECOND)
                part.pack_into(out, then, new_ns % SECOND)
        return out


@contextmanager
def _holding_a_time() -> Iterator[None]:
    try:
        yield
    except (struct.error, LookupError, TypeError, ValueError) as error:
        raise SampleError("The message cannot hold that time.") from error


class Retimer:
    """For the messages of one definition. One that does not fit it raises `SampleError`."""

    def __init__(self, codec: Codec, encoding: str, field: TimeField | None) -> None:
        self._codec = codec
        self._field = field
        self._ros1 = encoding == "ros1"
        self._stamp = struct.Struct("<II" if self._ros1 else "<iI")
        self._layouts: dict[int, list[_RosLayout]] = {}
        self._layout_count = 0

    def shifted(self, data: bytes, shift_ns: int) -> bytes | bytearray:
        """For a message with one timestamp."""
        if self._field:
            with _holding_a_time():
                return self._with_field_shifted(self._field, data, shift_ns)
        at = self._codec.timestamp_at
        # Only little-endian XCDR1 has the timestamp at that offset, in that byte order.
        if at is None or len(data) < at + 8 or not (self._ros1 or data[:2] == b"\0\1"):
            return self.changed(data, lambda found: [ns + shift_ns for _, ns in found])
        whole, part = self._stamp.unpack_from(data, at)
        out = bytearray(data)
        try:
            self._stamp.pack_into(out, at, *divmod(whole * SECOND + part + shift_ns, SECOND))
        except struct.error as error:
            raise SampleError("The message cannot hold that time.") from error
        return out

    def _with_field_shifted(
        self, field: TimeField, data: bytes, shift_ns: int
    ) -> bytes | bytearray:
        codec = self._codec
        if isinstance(codec, RosCodec):
            at, code = self._layout_of(codec, data).outer_numbers[field.path]
            out = bytearray(data)
            (old,) = struct.unpack_from(code, data, at)
            struct.pack_into(code, out, at, new := field.shifted(old, shift_ns))
            if abs(struct.unpack_from(code, out, at)[0] - new) * field.unit_ns > _MOST_ROUNDING_NS:
                raise ValueError("float32 is too coarse for the new time")
            return out
        number = field.shifted(field.number_in(codec.decode(data)), shift_ns)
        if isinstance(codec, ProtobufCodec):
            message = codec.message_class.FromString(data)
            *outer, name = map(str, field.path)
            setattr(reduce(getattr, outer, message), name, number)
            return bytes(message.SerializeToString())
        text = data.decode()
        start, stop = _json_span(text, field.path)
        return f"{text[:start]}{number!r}{text[stop:]}".encode()

    def changed(self, data: bytes, change: Change) -> bytes | bytearray:
        with _holding_a_time():
            if isinstance(self._codec, RosCodec):
                return self._layout_of(self._codec, data).retimed(data, change)
            if isinstance(self._codec, ProtobufCodec):
                return _retimed_protobuf(self._codec, data, change)
            self._codec.decode(data)
            return retimed_json(data.decode(), change).encode()

    def _layout_of(self, codec: RosCodec, data: bytes) -> _RosLayout:
        for layout in self._layouts.get(len(data), ()):
            if layout.fits(data):
                return layout
        layout = _RosLayout(codec, data)
        if self._layout_count < _MOST_LAYOUTS:
            self._layout_count += 1
            self._layouts.setdefault(len(data), []).append(layout)
        return layout

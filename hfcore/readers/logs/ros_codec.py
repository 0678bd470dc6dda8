"""The codec of ROS 1 and CDR messages."""

from __future__ import annotations

import struct
from collections.abc import Collection, Iterable, Sequence
from typing import Any, TypeVar

from hfcore.diagnosis import MalformedError
from hfcore.errors import SampleError
from hfcore.model.messages import ROS_TRANSFORMS, TIMESTAMP_FIELDS, FieldPath, Message, short_type
from hfcore.readers.logs.codecs import Codec, Template
from hfcore.readers.logs.compression import is_zstd, unzipped
from hfcore.readers.logs.definitions import message_type
from hfcore.readers.logs.index import Topic
from hfcore.readers.logs.leading_fields import leading_fields
from hfcore.readers.logs.wire import ENCAPSULATIONS, Decoder, OffsetRecorder, ScalarRecorder
from hfcore.readers.logs.wire_types import Items, Member, Number, Struct, Text, Union, WireType

D = TypeVar("D", bound=Decoder)
_MISFITS = (MalformedError, ValueError, struct.error)


def _first_members(kind: WireType) -> tuple[Member, ...]:
    """A struct's first two members, if they lie at fixed offsets."""
    if not isinstance(kind, Struct) or kind.extensibility == "mutable":
        return ()
    return () if any(member.optional for member in kind.members[:2]) else kind.members[:2]


def _is_word(member: Member) -> bool:
    return isinstance(member.type, Number) and member.type.code in "iI"


def _timestamp_offset(kind: WireType, in_header: bool = False) -> int | None:
    """The offset of the ROS timestamp that a struct or its header begins with, if one does."""
    members = _first_members(kind)
    if not members:
        return None
    if members[0].name == "header" and not in_header:
        return _timestamp_offset(members[0].type, in_header=True)
    after_seq = in_header and members[0].name == "seq" and _is_word(members[0])
    stamp = members[-1] if after_seq else members[0]
    parts = [part.name for part in _first_members(stamp.type) if _is_word(part)]
    is_time = stamp.name in TIMESTAMP_FIELDS and parts == ["sec", "nanosec"]
    return 4 * after_seq if is_time else None


def _fields_vary(kind: WireType, seen: set[WireType]) -> bool:
    if kind in seen:
        return False
    seen.add(kind)
    if isinstance(kind, Struct):
        return any(member.optional or _fields_vary(member.type, seen) for member in kind.members)
    if isinstance(kind, Items):
        return kind.count is None or _fields_vary(kind.item, seen)
    return isinstance(kind, Union)


def _example(kind: WireType, path: FieldPath) -> Any:
    if not path:
        if isinstance(kind, Number):
            return {"?": False, "f": 0.0, "d": 0.0}.get(kind.code, 0)
        return "" if isinstance(kind, Text) else {}
    step = path[0]
    if isinstance(kind, Items):
        inside = isinstance(step, int) and (kind.count is None or step < kind.count)
        return _example(kind.item, path[1:]) if inside else None
    members: Iterable[Member] = kind.members if isinstance(kind, Struct) else ()
    if isinstance(kind, Union):
        members = kind.cases.values()
    return next((_example(m.type, path[1:]) for m in members if m.name == step), None)


class RosCodec(Codec):
    def __init__(self, topic: Topic) -> None:
        self._type = message_type(topic)
        self._ros1 = topic.encoding == "ros1"
        self.fields_vary = _fields_vary(self._type, set())
        at = _timestamp_offset(self._type)
        first = next(iter(_first_members(self._type)), None)
        if short_type(topic.type) in ROS_TRANSFORMS and first and isinstance(first.type, Items):
            # The first transform's timestamp comes after the list's length.
            inner = _timestamp_offset(first.type.item)
            at = None if inner is None else inner + 4
        if at is not None:
            self.timestamp_at = at if self._ros1 else at + 4

    def _run(self, decoder: type[D], data: Any) -> tuple[D, Message]:
        if self._ros1:
            reader = decoder(data)
            return reader, reader.message(self._type)
        if len(data) < 4 or data[0] or data[1] & ~1 not in ENCAPSULATIONS:
            raise SampleError("The message does not begin as a CDR message does.")
        version, extensibility = ENCAPSULATIONS[data[1] & ~1]
        # A type that states no extensibility has its compiler's default. The message shows that
        # default only if its own type states none.
        defaults = [extensibility]
        if self._type.extensibility:
            defaults = ["final", "appendable"][:version]
        for default in defaults[:-1]:
            try:
                reader = decoder(data, version, default)
                return reader, reader.message(self._type)
            except _MISFITS:
                continue
        reader = decoder(data, version, defaults[-1])
        return reader, reader.message(self._type)

    def _decode(self, data: Any) -> Message:
        return self._run(Decoder, data if self._ros1 else unzipped(data))[1]

    def leading(self, messages: Sequence[Any], names: Collection[str]) -> list[Message | None]:
        return leading_fields(self._type, self._ros1, messages, names)

    def example(self, path: FieldPath) -> Any:
        return _example(self._type, path)

    def leading_integer(self, path: FieldPath) -> int | None:
        for first in _first_members(self._type)[:1]:
            if (first.name,) == path and isinstance(first.type, Number) and first.type.code in "qQ":
                return 0 if self._ros1 else 4
        return None

    def with_scalar_offsets(self, data: Any) -> tuple[Message, ScalarRecorder]:
        try:
            recorder, message = self._run(ScalarRecorder, data)
        except _MISFITS as error:
            raise SampleError("The message does not fit its type.") from error
        return message, recorder

    def template(self, data: Any) -> Template | None:
        if not self._ros1 and is_zstd(data):
            return None
        try:
            recorder = self._run(OffsetRecorder, data)[0]
        except (*_MISFITS, SampleError, OverflowError):
            return None
        return Template(recorder.numbers, recorder.shape, recorder.texts, recorder.at)

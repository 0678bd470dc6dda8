"""Decoding messages of any encoding into plain dicts, lists, arrays and numbers."""

from __future__ import annotations

import base64
import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from hfcore.errors import SampleError, TooLargeError
from hfcore.model.messages import TIMESTAMP_FIELDS, FieldPath, Message, timestamp_of
from hfcore.readers.logs.index import Topic

MAX_PARTS = 2**20
"""How many sub-messages and strings one message may hold. A Livox scan has about 100,000."""
_MAX_JSON_VALUES = 8 * MAX_PARTS


def too_many_parts() -> TooLargeError:
    return TooLargeError(f"it has more than {MAX_PARTS:,} parts, which is the limit.")


@dataclass(frozen=True)
class Template:
    """The byte layout of one message. It also fits every message with the same `shape` bytes."""

    numbers: Mapping[FieldPath, tuple[int, str]]
    """The offset and dtype of each numeric field."""
    shape: list[int]
    """The offsets of the bytes that hold the lengths of strings and sequences."""
    texts: list[int]
    """The offsets of the bytes that hold the contents of strings."""
    size: int


class Codec:
    timestamp_at: int | None = None
    """The offset of a ROS timestamp, if it is the same in every message."""
    fields_vary = True
    """Whether messages may differ in which numbers they have."""

    def decode(self, data: Any) -> Message:
        try:
            return self._decode(data)
        except SampleError:
            raise
        except Exception as error:
            cause = " ".join(str(error).split())[:120]
            raise SampleError(f"The message does not fit its type ({cause}).") from error

    def _decode(self, data: Any) -> Message:
        raise NotImplementedError

    def decode_as_sent(self, data: Any, only: str | int | None = None) -> Message:
        """Without defaults for what the sender left unset. `only` is the one field needed."""
        return self.decode(data)

    def leading(self, messages: Sequence[Any], names: Collection[str]) -> list[Message | None]:
        """Some fields of many messages, where that is quicker than to decode them; else `None`."""
        return [None] * len(messages)

    def example(self, path: FieldPath) -> Any:
        """A value of the type that the definition gives a field; `None` if it has no such field."""
        return None

    def leading_integer(self, path: FieldPath) -> int | None:
        """The offset of a field, if it is a 64-bit integer with which every message begins."""
        return None

    def timestamp_ns(self, data: Any) -> int:
        return timestamp_of(self.decode(data)) or 0

    def template(self, data: Any) -> Template | None:
        return None


class JsonCodec(Codec):
    def _decode(self, data: Any) -> Message:
        text = bytes(data)
        if len(text) > MAX_PARTS and (
            text.count(b"{") + text.count(b"[") > MAX_PARTS or text.count(b",") > _MAX_JSON_VALUES
        ):
            raise too_many_parts()
        value = json.loads(text)
        return value if isinstance(value, dict) else {"data": value}


class ProtobufCodec(Codec):
    def __init__(self, topic: Topic) -> None:
        from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

        pool = descriptor_pool.DescriptorPool()
        added: set[str] = set()
        files = {f.name: f for f in descriptor_pb2.FileDescriptorSet.FromString(topic.schema).file}

        def add(name: str) -> None:
            # Writers list files in any order, but the pool needs a file's imports to be added
            # first.
            if name in files and name not in added:
                added.add(name)
                for needed in files[name].dependency:
                    add(needed)
                pool.Add(files[name])

        for name in files:
            add(name)
        self.message_class = message_factory.GetMessageClass(pool.FindMessageTypeByName(topic.type))

    def _decode(self, data: Any) -> Message:
        return _from_protobuf(self.message_class.FromString(bytes(data)), ())

    def _parsed(self, data: Any) -> Any:
        try:
            return self.message_class.FromString(bytes(data))
        except Exception as error:
            raise SampleError("The message does not fit its type.") from error

    def decode_as_sent(self, data: Any, only: str | int | None = None) -> Message:
        names = () if only is None else (str(only),)
        return _from_protobuf(self._parsed(data), (), names, defaults=False)

    def example(self, path: FieldPath) -> Any:
        return _protobuf_example(self.message_class.DESCRIPTOR, path)

    def timestamp_ns(self, data: Any) -> int:
        message = self._parsed(data)
        listed = [field.name for field in message.DESCRIPTOR.fields] == ["transforms"]
        only = () if listed else ("header", *TIMESTAMP_FIELDS)
        return timestamp_of(_from_protobuf(message, (), only)) or 0


def _is_repeated(field: Any) -> bool:
    return bool(field.is_repeated if hasattr(field, "is_repeated") else field.label == 3)


def _protobuf_example(descriptor: Any, path: FieldPath) -> Any:
    if not path:
        return {}
    field, rest = descriptor.fields_by_name.get(str(path[0])), path[1:]
    if field is None:
        return None
    if _is_repeated(field):
        is_map = bool(field.message_type and field.message_type.GetOptions().map_entry)
        if not rest:
            return []
        if isinstance(rest[0], str) != is_map:
            return None
        field = field.message_type.fields_by_name["value"] if is_map else field
        rest = rest[1:]
    if field.message_type:
        return _protobuf_example(field.message_type, rest)
    if field.type == field.TYPE_BYTES and len(rest) == 1 and isinstance(rest[0], int):
        return 0
    return None if rest else {field.TYPE_STRING: "", field.TYPE_BYTES: b""}.get(field.type, 0)


def _from_protobuf(
    message: Any, ancestors: tuple[Any, ...], only: tuple[str, ...] = (), defaults: bool = True
) -> Message:
    """Convert to a dict. Unset fields get their defaults, because protobuf never sends zeros.

    Without `defaults`, that holds only where protobuf cannot tell whether a field is set.
    """
    out: Message = {}
    ancestors = (*ancestors, message.DESCRIPTOR)
    convert = partial(_from_protobuf, ancestors=ancestors, defaults=defaults)
    for field in message.DESCRIPTOR.fields:
        if only and field.name not in only:
            continue
        value = getattr(message, field.name)
        nested = field.message_type
        repeated = _is_repeated(field)
        optional = (
            (nested in ancestors or field.containing_oneof) if defaults else field.has_presence
        )
        if nested and repeated and len(value) > MAX_PARTS:
            raise too_many_parts()
        if nested and nested.GetOptions().map_entry:
            pairs = sorted(value.items(), key=lambda pair: pair[0])
            value = {
                str(key): convert(item) if hasattr(item, "DESCRIPTOR") else item
                for key, item in pairs
            }
        elif repeated:
            value = [convert(item) for item in value] if nested else list(value)
        elif optional and not message.HasField(field.name):
            value = None if nested or isinstance(value, str | bytes) else np.nan
        elif nested:
            value = convert(value)
        out[field.name] = value
    return out


def bytes_of(value: Any) -> Any:
    """A bytes field as a buffer. In JSON messages, such a field is base64 text."""
    if isinstance(value, str):
        return base64.b64decode(value)
    return bytes(value) if isinstance(value, list) else memoryview(value).cast("B")

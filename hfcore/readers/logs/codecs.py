"""Messages of every encoding as plain dicts, lists, arrays and numbers."""

from __future__ import annotations

import base64
import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from hfcore.errors import SampleError
from hfcore.model.messages import TIMESTAMP_FIELDS, FieldPath, Message, timestamp_of
from hfcore.readers.logs.index import Topic


@dataclass(frozen=True)
class Template:
    """Where the numbers lie in every message that has the same `shape` bytes as one seen."""

    numbers: Mapping[FieldPath, tuple[int, str]]
    """Offset and dtype."""
    shape: list[int]
    """The offsets of the bytes that give lengths."""
    texts: list[int]
    """The offsets of the bytes of strings."""
    size: int


class Codec:
    timestamp_at: int | None = None
    """The offset of a ROS timestamp, if it is the same in every message."""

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

    def timestamp_ns(self, data: Any) -> int:
        return timestamp_of(self.decode(data)) or 0

    def template(self, data: Any) -> Template | None:
        return None


class JsonCodec(Codec):
    def _decode(self, data: Any) -> Message:
        value = json.loads(bytes(data))
        return value if isinstance(value, dict) else {"data": value}


class ProtobufCodec(Codec):
    def __init__(self, topic: Topic) -> None:
        from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

        pool, added = descriptor_pool.DescriptorPool(), set[str]()
        files = {f.name: f for f in descriptor_pb2.FileDescriptorSet.FromString(topic.schema).file}

        def add(name: str) -> None:
            # Writers list files in any order, and a pool wants imports first.
            if name in files and name not in added:
                added.add(name)
                for needed in files[name].dependency:
                    add(needed)
                pool.Add(files[name])

        for name in files:
            add(name)
        self._class = message_factory.GetMessageClass(pool.FindMessageTypeByName(topic.type))

    def _decode(self, data: Any) -> Message:
        return _from_protobuf(self._class.FromString(bytes(data)), ())

    def timestamp_ns(self, data: Any) -> int:
        try:
            message = self._class.FromString(bytes(data))
        except Exception as error:
            raise SampleError("The message does not fit its type.") from error
        listed = [field.name for field in message.DESCRIPTOR.fields] == ["transforms"]
        return (
            timestamp_of(
                _from_protobuf(message, (), () if listed else ("header", *TIMESTAMP_FIELDS))
            )
            or 0
        )


def _from_protobuf(message: Any, above: tuple[Any, ...], only: tuple[str, ...] = ()) -> Message:
    """Fields that are not set have their defaults, as zero is never sent."""
    out: Message = {}
    above = (*above, message.DESCRIPTOR)
    for field in message.DESCRIPTOR.fields:
        if only and field.name not in only:
            continue
        value, nested = getattr(message, field.name), field.message_type
        repeated = field.is_repeated if hasattr(field, "is_repeated") else field.label == 3
        if nested and nested.GetOptions().map_entry:
            pairs = sorted(value.items(), key=lambda pair: pair[0])
            value = {
                str(key): _from_protobuf(item, above) if hasattr(item, "DESCRIPTOR") else item
                for key, item in pairs
            }
        elif repeated:
            value = [_from_protobuf(item, above) for item in value] if nested else list(value)
        elif (nested in above or field.containing_oneof) and not message.HasField(field.name):
            value = None if nested or isinstance(value, str | bytes) else np.nan
        elif nested:
            value = _from_protobuf(value, above)
        out[field.name] = value
    return out


def bytes_of(value: Any) -> Any:
    """A field of bytes as a buffer. JSON carries them as base64."""
    if isinstance(value, str):
        return base64.b64decode(value)
    return bytes(value) if isinstance(value, list) else memoryview(value).cast("B")

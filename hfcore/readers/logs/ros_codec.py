"""Decoding ROS 1 and CDR messages with rosbags, and finding field offsets for bulk reads."""

from __future__ import annotations

import re
import struct
from functools import cache
from typing import Any, Literal

import numpy as np
from rosbags.interfaces import Nodetype
from rosbags.typesys import Stores, get_types_from_idl, get_types_from_msg, get_typestore

from hfcore.errors import HyperframeError
from hfcore.model.messages import ROS_TRANSFORMS, TIMESTAMP_FIELDS, FieldPath, Message
from hfcore.readers.logs.codecs import Codec, Template
from hfcore.readers.logs.index import Topic
from hfcore.readers.logs.log import unzipped

_TIME = (Nodetype.NAME, "builtin_interfaces/msg/Time")
_HEADER = (Nodetype.NAME, "std_msgs/msg/Header")
_PLACEHOLDER = "structure_needs_at_least_one_member"
_DTYPES = {"bool": "u1", "byte": "i1", "octet": "u1", "char": "u1"}
_MAX_NESTING = 64
_MAX_TEMPLATE_ITEMS = 4096


@cache
def _standard_types(store: Stores) -> Any:
    return get_typestore(store).fielddefs


def _definitions(topic: Topic, name: str) -> dict[str, Any]:
    text = topic.schema.decode(errors="replace")
    if not text.strip():
        return {}
    if "idl" not in topic.schema_encoding:
        return dict(get_types_from_msg(text, name))
    types: dict[str, Any] = {}
    for part in re.split(r"(?m)^={80}\nIDL: .*\n", text):
        if part.strip():
            types |= get_types_from_idl(part)
    return types


def _with_dependencies(types: dict[str, Any], name: str, ros1: bool) -> dict[str, Any]:
    """The definitions of `name` and the types it uses.

    Standard ROS definitions are used for those that the log omits.
    """
    needed: dict[str, Any] = {}

    def add(name: str, depth: int) -> None:
        if depth > _MAX_NESTING:
            raise HyperframeError(f"its type nests deeper than {_MAX_NESTING} levels")
        if name in needed:
            return
        found = types.get(name) or _standard_types(Stores.EMPTY).get(name)
        found = found or _standard_types(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_HUMBLE).get(
            name
        )
        found = found or (None if ros1 else _standard_types(Stores.LATEST).get(name))
        if found is None:
            raise HyperframeError(f"the log has no definition of {name}")
        for _, (node, detail) in found[1]:
            if node in (Nodetype.ARRAY, Nodetype.SEQUENCE):
                node, detail = detail[0]
            if node == Nodetype.NAME:
                add(detail, depth + 1)
        needed[name] = found

    add(name, 0)
    return needed


class RosCodec(Codec):
    def __init__(self, topic: Topic) -> None:
        package, _, short = topic.type.rpartition("/")
        self._name = topic.type if "/" in package else f"{package}/msg/{short}"
        self._ros1 = topic.encoding == "ros1"
        types = _definitions(topic, self._name)
        if self._ros1 and not types and short == "Empty":
            types = {self._name: ([], [])}
        self._types = _with_dependencies(types, self._name, self._ros1)
        # Each type has a store of its own: one log can hold two versions of a type.
        self._store = get_typestore(Stores.EMPTY)
        own = {name: kind for name, kind in self._types.items() if name not in self._store.types}
        self._store.register(own)
        self._fields = {
            name: [field for field, _ in fields if field != _PLACEHOLDER]
            for name, (_, fields) in self._types.items()
        }
        field, kind = next(iter(self._types[self._name][1]), ("", None))
        if kind == _HEADER and field == "header":
            inner = [name for name, _ in self._types[_HEADER[1]][1]]
            at = {("seq", "stamp"): 4, ("stamp", "frame_id"): 0}.get(tuple(inner[:2]))
            self.timestamp_at = None if at is None else at + (0 if self._ros1 else 4)
        elif kind == _TIME and field in TIMESTAMP_FIELDS:
            self.timestamp_at = 0 if self._ros1 else 4
        elif short in ROS_TRANSFORMS:
            # The first transform's timestamp comes after the list's length and four more bytes: its
            # header's `seq` in ROS 1, or the encapsulation header in CDR.
            self.timestamp_at = 8

    def _decode(self, data: Any) -> Message:
        if self._ros1:
            return dict(self._plain(self._store.deserialize_ros1(data, self._name)))
        return dict(self._plain(self._store.deserialize_cdr(unzipped(data), self._name)))

    def _plain(self, value: Any) -> Any:
        if hasattr(value, "__msgtype__"):
            return {
                name: self._plain(getattr(value, name)) for name in self._fields[value.__msgtype__]
            }
        return [self._plain(item) for item in value] if isinstance(value, list) else value

    def template(self, data: Any) -> Template | None:
        if not self._ros1 and bytes(data[:2]) not in (b"\0\0", b"\0\1"):
            return None
        walker = _OffsetWalker(self._types, data, self._ros1)
        try:
            walker.field((), Nodetype.NAME, self._name)
        except (struct.error, OverflowError, TypeError):
            return None
        return Template(walker.numbers, walker.shape, walker.texts, walker.at)


class _OffsetWalker:
    """Walks through one message along its type definition, recording the offset of each field."""

    def __init__(self, types: dict[str, Any], data: Any, ros1: bool) -> None:
        self.types, self.data, self.ros1 = types, data, ros1
        self.order: Literal["<", ">"] = "<" if ros1 or data[1] else ">"
        self.at = 0 if ros1 else 4
        self.numbers: dict[FieldPath, tuple[int, str]] = {}
        self.shape = [] if ros1 else [0, 1]
        self.texts: list[int] = []

    def advance(self, size: int) -> int:
        # CDR aligns each number to its size, counting from after the 4-byte encapsulation header.
        start = self.at if self.ros1 else self.at + (4 - self.at) % size
        self.at = start + size
        return start

    def length(self) -> int:
        start = self.advance(4)
        self.shape += range(start, start + 4)
        count: int = struct.unpack_from(self.order + "I", self.data, start)[0]
        return count

    def field(self, path: FieldPath, node: Nodetype, detail: Any) -> None:
        if self.at > len(self.data) or len(self.numbers) > _MAX_TEMPLATE_ITEMS:
            raise OverflowError
        if node == Nodetype.NAME:
            for name, kind in self.types[detail][1]:
                if name != _PLACEHOLDER or not self.ros1:
                    self.field((*path, name), *kind)
        elif node != Nodetype.BASE:
            count = detail[1] if node == Nodetype.ARRAY else self.length()
            if count > _MAX_TEMPLATE_ITEMS:
                raise OverflowError
            for index in range(count):
                self.field((*path, index), *detail[0])
        elif detail[0] == "string":
            size = self.length()
            self.texts += range(self.at, min(self.at + size, len(self.data)))
            self.at += size
        else:
            dtype = np.dtype(_DTYPES.get(detail[0], detail[0])).newbyteorder(self.order)
            self.numbers[path] = (self.advance(dtype.itemsize), dtype.str)

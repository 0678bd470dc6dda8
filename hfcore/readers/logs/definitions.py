"""A topic's message type, from its `.msg` or IDL definition or from the standard ROS types."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache
from typing import Any

from rosbags.interfaces import Nodetype
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from hfcore.errors import HyperframeError
from hfcore.readers.logs.idl import parse_idl
from hfcore.readers.logs.index import Topic
from hfcore.readers.logs.wire_types import (
    MAX_NESTING,
    NUMBERS,
    Items,
    Member,
    Struct,
    Text,
    Union,
    Unsupported,
    WireType,
)

PLACEHOLDER = "structure_needs_at_least_one_member"
"""The byte that ROS 2 sends for a message without fields."""
_ROS1_TIMES = {
    "builtin_interfaces/msg/Time": "uint32",
    "builtin_interfaces/msg/Duration": "int32",
}


_typestore = cache(get_typestore)


def _standard_store(name: str, ros1: bool) -> Any:
    """The first set of standard types that has this one, or `None`."""
    stores = [Stores.ROS1_NOETIC] if ros1 else [Stores.ROS2_HUMBLE, Stores.LATEST]
    return next((s for s in map(_typestore, (Stores.EMPTY, *stores)) if name in s.fielddefs), None)


def standard_definition(name: str, ros1: bool) -> str | None:
    """The text of a standard type's `.msg` file."""
    if (store := _standard_store(name, ros1)) is None:
        return None
    with_nested_types: str = store.generate_msgdef(name, ros_version=1 if ros1 else 2)[0]
    return with_nested_types.split("=" * 80)[0]


def needed_types(types: dict[str, Any]) -> Iterator[str]:
    """The names of the types that the fields of parsed definitions have."""
    for _, fields in types.values():
        for _, (node, detail) in fields:
            if node in (Nodetype.ARRAY, Nodetype.SEQUENCE):
                node, detail = detail[0]
            if node == Nodetype.NAME:
                yield detail


def full_name(type_name: str) -> str:
    """`sensor_msgs/msg/Imu`, however the log spells it."""
    package, _, short = type_name.replace("::", "/").rpartition("/")
    return f"{package}/{short}" if "/" in package else f"{package}/msg/{short}"


class _MsgTypes:
    """Types from `.msg` definitions. Standard ones are used for those that the log omits."""

    def __init__(self, given: dict[str, Any], ros1: bool) -> None:
        self._given, self._ros1 = given, ros1
        self._made: dict[str, Struct] = {}

    def _fields(self, name: str) -> Any:
        if name in self._given:
            return self._given[name][1]
        store = _standard_store(name, self._ros1)
        return None if store is None else store.fielddefs[name][1]

    def named(self, name: str, depth: int = 0) -> Struct | None:
        if depth > MAX_NESTING:
            raise _too_deep()
        if self._ros1 and name in _ROS1_TIMES:
            part = NUMBERS[_ROS1_TIMES[name]]
            return Struct((Member("sec", part), Member("nanosec", part)))
        if name not in self._made and (fields := self._fields(name)) is not None:
            members = [
                Member(field, self._type(kind, depth), number)
                for number, (field, kind) in enumerate(fields)
                if field != PLACEHOLDER
            ]
            if not members and not self._ros1:
                members = [Member(PLACEHOLDER, NUMBERS["uint8"])]
            self._made[name] = Struct(tuple(members))
        return self._made.get(name)

    def _type(self, description: Any, depth: int) -> WireType:
        node, detail = description
        if node == Nodetype.NAME:
            return self.named(detail, depth + 1) or Unsupported(detail)
        if node != Nodetype.BASE:
            item, count = detail
            return Items(self._type(item, depth), count if node == Nodetype.ARRAY else None)
        if detail[0] == "byte":
            return NUMBERS["int8" if self._ros1 else "uint8"]
        return Text() if detail[0] == "string" else NUMBERS[detail[0]]


def _from_ros2_idl(text: str, name: str) -> WireType | None:
    """The files come in any order, each under a line that names its type."""
    first, *rest = re.split(r"(?m)^={80}\r?\nIDL: (\S*)\s*?\n", text)
    names = [part.replace("/", "::") for part in rest[::2]]
    files = dict(zip(names, rest[1::2], strict=True))
    standard = _MsgTypes({}, ros1=False)
    types: dict[str, WireType] = {}

    def find(wanted: str) -> WireType | None:
        if wanted not in types and wanted in files:
            types.update(parse_idl(files.pop(wanted), find))
        if wanted not in types and "::msg::" in wanted:
            return standard.named(wanted.replace("::", "/"))
        return types.get(wanted)

    types.update(parse_idl(first, find))
    wanted = name.replace("/", "::")
    # The parts of a service or an action are defined in a file of another name.
    while not find(wanted) and files:
        types.update(parse_idl(files.pop(next(iter(files))), find))
    return find(wanted)


def _too_deep() -> HyperframeError:
    return HyperframeError(f"its type nests deeper than {MAX_NESTING} levels")


def _require_readable(kind: WireType, seen: set[int], depth: int = 0) -> None:
    if depth > MAX_NESTING:
        raise _too_deep()
    if isinstance(kind, Unsupported):
        name = kind.name.rpartition("/")[2]
        if name in ("wstring", "wchar", "long double", "fixed", "map", "mutable union", "bitset"):
            raise HyperframeError(f"its type has a {name}, which is not read here")
        raise HyperframeError(
            f"the log has no definition of {kind.name}. Pass --msg-folder with its .msg files",
            code="no_definition",
            options=["msg_folder"],
        )
    if id(kind) in seen:
        return
    seen.add(id(kind))
    if isinstance(kind, Items):
        _require_readable(kind.item, seen, depth + 1)
    elif isinstance(kind, Struct | Union):
        for member in kind.members if isinstance(kind, Struct) else kind.cases.values():
            _require_readable(member.type, seen, depth + 1)


def message_type(topic: Topic) -> Struct:
    """If the type cannot be read, raises a `HyperframeError` that gives only the cause."""
    ros1 = topic.encoding == "ros1"
    text = topic.schema.decode(errors="replace")
    name = full_name(topic.type)
    kind: WireType | None
    if topic.schema_encoding == "omgidl":
        name = topic.type.replace("/", "::").removeprefix("::")
        kind = parse_idl(text, lambda _: None).get(name)
    elif "idl" in topic.schema_encoding:
        kind = _from_ros2_idl(text, name)
    else:
        given = dict(get_types_from_msg(text, name)) if text.strip() else {}
        if ros1 and not given and name.endswith("/Empty"):
            given = {name: ([], [])}
        kind = _MsgTypes(given, ros1).named(name)
    _require_readable(kind if isinstance(kind, Struct) else Unsupported(name), set())
    assert isinstance(kind, Struct)
    return kind

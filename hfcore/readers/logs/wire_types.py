"""The types of ROS and IDL messages, as far as they decide how a message's bytes are laid out."""

from __future__ import annotations

from dataclasses import dataclass

MAX_NESTING = 64


@dataclass(frozen=True)
class Number:
    code: str
    """Its format character in the `struct` module."""
    is_enum: bool = False


@dataclass(frozen=True)
class Text:
    pass


@dataclass(frozen=True, eq=False)
class Items:
    item: WireType
    count: int | None
    """`None` for a sequence, whose length is in each message."""


@dataclass(frozen=True, eq=False)
class Member:
    name: str
    type: WireType
    id: int = 0
    """What a mutable struct's messages call it."""
    optional: bool = False


@dataclass(frozen=True, eq=False)
class Struct:
    members: tuple[Member, ...]
    extensibility: str = ""
    """`final`, `appendable` or `mutable`. Empty if the definition does not say."""


@dataclass(frozen=True, eq=False)
class Union:
    selector: Number
    cases: dict[int | None, Member]
    """The member for each value of the selector, and under `None` for all other values."""
    extensibility: str = ""


@dataclass(frozen=True)
class Unsupported:
    """A type that is not read here. It matters only if a message's type uses it."""

    name: str


WireType = Number | Text | Items | Struct | Union | Unsupported

NUMBERS = {
    name: Number(code)
    for name, code in {
        "bool": "?", "char": "B", "float32": "f", "float64": "d",
        "int8": "b", "int16": "h", "int32": "i", "int64": "q",
        "uint8": "B", "uint16": "H", "uint32": "I", "uint64": "Q",
    }.items()
}  # fmt: skip

"""Parsing message definitions in OMG IDL, as DDS and ROS 2 write them."""

from __future__ import annotations

import hashlib
import operator
import re
from collections.abc import Callable
from typing import Any

from hfcore.diagnosis import MalformedError
from hfcore.readers.logs.wire_types import (
    NUMBERS,
    Items,
    Member,
    Number,
    Struct,
    Text,
    Union,
    Unsupported,
    WireType,
)

_TOKEN = re.compile(
    r"""//[^\n]*|/\*.*?\*/|\#[^\n]*|(L?"(?:\\.|[^"\\])*"|L?'(?:\\.|[^'\\])+'"""
    r"""|\d*\.\d+(?:[eE][-+]?\d+)?|(?:::)?\w+(?:::\w+)*|<<|\S)""",
    re.DOTALL,
)
_ALIASES = {
    "boolean": "bool", "octet": "uint8", "float": "float32", "double": "float64",
    "short": "int16", "long": "int32", "long long": "int64",
    "unsigned short": "uint16", "unsigned long": "uint32", "unsigned long long": "uint64",
}  # fmt: skip
_UNSUPPORTED = ("wchar", "wstring", "long double", "fixed", "map", "any")
# From the loosest binding to the tightest.
_OPERATORS: list[dict[str, Callable[[int, int], int]]] = [
    {"|": operator.or_},
    {"^": operator.xor},
    {"&": operator.and_},
    {"<<": lambda value, bits: value << min(bits, 64)},
    {"+": operator.add, "-": operator.sub},
    {"*": operator.mul, "/": operator.floordiv, "%": operator.mod},
]
_ID_MASK = 2**28 - 1
_LARGEST_CONSTANT = 2**64

Annotations = dict[str, list[str]]
"""The tokens in each annotation's brackets."""
Lookup = Callable[[str], WireType | None]


def _hashed_id(name: str) -> int:
    digest = hashlib.md5(name.encode(), usedforsecurity=False).digest()
    return int.from_bytes(digest[:4], "little") & _ID_MASK


def _extensibility(annotations: Annotations) -> str:
    given = [*annotations, *(word.lower() for word in annotations.get("extensibility", ()))]
    return next((word for word in given if word in ("final", "appendable", "mutable")), "")


def _is_set(annotations: Annotations, name: str) -> bool:
    return name in annotations and "FALSE" not in annotations[name]


class _Parser:
    def __init__(self, text: str, elsewhere: Lookup) -> None:
        self._tokens = [token for token in _TOKEN.findall(text) if token][::-1]
        self._elsewhere = elsewhere
        self._scope: list[str] = []
        self._constants: dict[str, int] = {}
        self.types: dict[str, WireType] = {}

    def _take(self, *wanted: str) -> str:
        """Take the next token if it is one of these. Otherwise the result is empty."""
        return self._tokens.pop() if self._tokens and self._tokens[-1] in wanted else ""

    def _expect(self, token: str) -> None:
        if not self._take(token):
            raise MalformedError(f"{token} is missing")

    def _until(self, closing: str, opening: str = "") -> list[str]:
        """Take the tokens up to the matching `closing` one."""
        taken = []
        depth = 0
        while (token := self._tokens.pop()) != closing or depth:
            depth += (token == opening) - (token == closing)
            taken.append(token)
        return taken

    def _own(self, name: str) -> str:
        return "::".join([*self._scope, name])

    def _candidates(self, name: str) -> list[str]:
        """What a name may refer to, from the innermost module outwards."""
        if name.startswith("::"):
            return [name[2:]]
        return ["::".join([*self._scope[:n], name]) for n in range(len(self._scope), -1, -1)]

    def _annotations(self) -> Annotations:
        found = {}
        while self._take("@"):
            name = self._tokens.pop().lower()
            found[name] = self._until(")", "(") if self._take("(") else []
        return found

    def _integer(self, level: int = 0) -> int:
        if level == len(_OPERATORS):
            return self._operand()
        value = self._integer(level + 1)
        while sign := self._take(*_OPERATORS[level]):
            value = _OPERATORS[level][sign](value, self._integer(level + 1))
            if abs(value) > _LARGEST_CONSTANT:
                raise MalformedError("a constant is too large")
        return value

    def _operand(self) -> int:
        token = self._tokens.pop()
        if token in ("-", "+", "~"):
            value = self._operand()
            return {"-": -value, "+": value, "~": ~value}[token]
        if token == "(":
            value = self._integer()
            self._expect(")")
            return value
        if token in ("FALSE", "TRUE"):
            return int(token == "TRUE")
        if token[0] == "'":
            return ord(token[1:-1])
        if token[0].isdigit():
            return int(token, 8 if re.fullmatch(r"0\d+", token) else 0)
        known = [self._constants[n] for n in self._candidates(token) if n in self._constants]
        return known[0]

    def _value_of(self, tokens: list[str]) -> int:
        """Evaluate tokens that were taken earlier, such as an annotation's."""
        rest, self._tokens = self._tokens, tokens[2 * (tokens[:2] == ["value", "="]) :][::-1]
        try:
            value = self._integer()
            if self._tokens:
                raise MalformedError("a constant is not a whole number")
            return value
        finally:
            self._tokens = rest

    def _type(self) -> WireType:
        name = self._tokens.pop()
        while name.endswith(("unsigned", "long")) and (
            more := self._take("long", "short", "double")
        ):
            name += f" {more}"
        if name == "sequence":
            self._expect("<")
            self._annotations()
            item = self._type()
            self._until(">")
            return Items(item, None)
        if self._take("<"):  # A bound changes nothing in the bytes.
            self._until(">", "<")
        if name == "string":
            return Text()
        if name in _UNSUPPORTED:
            return Unsupported(name)
        if number := NUMBERS.get(_ALIASES.get(name, name)):
            return number
        for candidate in self._candidates(name):
            if found := self.types.get(candidate) or self._elsewhere(candidate):
                return found
        return Unsupported(name)

    def _declarations(self) -> list[tuple[str, WireType]]:
        """A type, and the names that are declared with it, up to the semicolon."""
        base = self._type()
        found: list[tuple[str, WireType]] = []
        while not found or self._take(","):
            name = self._tokens.pop().removeprefix("_")
            sizes = []
            while self._take("["):
                sizes.append(self._value_of(self._until("]")))
            kind = base
            for size in reversed(sizes):
                kind = Items(kind, max(size, 0))
            found.append((name, kind))
        self._expect(";")
        return found

    def _struct(self, annotations: Annotations) -> WireType:
        base = self._type() if self._take(":") else Struct(())
        self._expect("{")
        members = list(base.members) if isinstance(base, Struct) else []
        hashed = "autoid" in annotations and "SEQUENTIAL" not in annotations["autoid"]
        while not self._take("}"):
            own = self._annotations()
            for name, kind in self._declarations():
                number = members[-1].id + 1 if members else 0
                if "id" in own:
                    number = self._value_of(own["id"])
                elif hashed or "hashid" in own:
                    number = _hashed_id("".join(own.get("hashid", ())).strip('"') or name)
                members.append(Member(name, kind, number, _is_set(own, "optional")))
        if not isinstance(base, Struct):
            return base
        return Struct(tuple(members), _extensibility(annotations) or base.extensibility)

    def _union(self, annotations: Annotations) -> WireType:
        self._expect("switch")
        self._expect("(")
        self._annotations()
        selector = self._type()
        self._expect(")")
        self._expect("{")
        cases: dict[int | None, Member] = {}
        while not self._take("}"):
            labels = []
            self._annotations()
            while word := self._take("case", "default"):
                tokens = self._until(":")
                labels.append(self._value_of(tokens) if word == "case" else None)
            self._annotations()
            cases |= dict.fromkeys(labels, Member(*self._declarations()[0]))
        extensibility = _extensibility(annotations)
        if not isinstance(selector, Number) or extensibility == "mutable":
            return Unsupported("mutable union")
        return Union(selector, cases, extensibility)

    def _enum(self, name: str, annotations: Annotations, is_mask: bool) -> WireType:
        self._expect("{")
        value = 0
        while not self._take("}"):
            own = self._annotations()
            label = self._tokens.pop()
            if self._take("="):
                value = self._integer()
            elif "value" in own:
                value = self._value_of(own["value"])
            self._constants[self._own(label)] = value
            self._constants[self._own(f"{name}::{label}")] = value
            value += 1
            self._take(",")
        bits = self._value_of(annotations.get("bit_bound", ["32"]))
        size = next(size for size in (8, 16, 32, 64) if bits <= size)
        return Number(NUMBERS[f"uint{size}" if is_mask else f"int{size}"].code, is_enum=True)

    def _constant(self) -> None:
        self._type()
        name = self._own(self._tokens.pop())
        self._expect("=")
        tokens = self._until(";")
        try:
            self._constants[name] = self._value_of(tokens)
        except (MalformedError, ValueError, IndexError, TypeError):
            return  # Only whole numbers can give a size or a case.

    def _named_type(self, word: str, annotations: Annotations) -> None:
        name = self._tokens.pop()
        kind: Any = None
        if self._take(";"):  # A forward declaration.
            return
        if word == "struct":
            kind = self._struct(annotations)
        elif word == "union":
            kind = self._union(annotations)
        elif word in ("enum", "bitmask"):
            kind = self._enum(name, annotations, word == "bitmask")
        else:
            self._until("{")
            self._until("}", "{")
        self.types[self._own(name)] = kind or Unsupported(word)

    def parse(self) -> None:
        while self._tokens:
            if self._take("}"):
                self._scope.pop()
            elif not self._take(";"):
                annotations = self._annotations()
                word = self._tokens.pop()
                if word == "module":
                    self._scope.append(self._tokens.pop())
                    self._expect("{")
                elif word == "const":
                    self._constant()
                elif word == "typedef":
                    self.types |= {self._own(name): kind for name, kind in self._declarations()}
                else:
                    self._named_type(word, annotations)


def parse_idl(text: str, elsewhere: Lookup) -> dict[str, WireType]:
    """The types that a file defines, by names such as `geometry_msgs::msg::Pose`.

    `elsewhere` gives the types of other files, because `#include` lines are not followed.
    """
    parser = _Parser(text, elsewhere)
    parser.parse()
    return parser.types

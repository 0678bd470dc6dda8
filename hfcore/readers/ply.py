"""The vertices of PLY files, as text or in either byte order."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hfcore.diagnosis import MalformedError
from hfcore.errors import SampleError, TooLargeError
from hfcore.readers.pcd import MAX_POINTS, parsing
from hfcore.timing.units import Array

_TYPES = {
    "char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4",
    "float": "f4", "double": "f8",
}  # fmt: skip
_SIZED_TYPE = re.compile(r"u?int(8|16|32|64)|float(32|64)")
_BYTE_ORDERS = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}
_NAMES = {"red": "r", "green": "g", "blue": "b"}
_HEADER_END = re.compile(rb"(?m)^end_header[ \t]*(\r\n|\n|\r|\Z)")
_MOST_HEADER_BYTES = 2**20
_VERTEX = "vertex"


@dataclass(frozen=True)
class Property:
    name: str
    dtype: np.dtype[Any]
    length_dtype: np.dtype[Any] | None = None
    """For a list, the type of the count that comes before its values."""


@dataclass(frozen=True)
class Element:
    name: str
    count: int
    properties: list[Property] = field(default_factory=list)

    @property
    def has_lists(self) -> bool:
        return any(item.length_dtype is not None for item in self.properties)


@dataclass(frozen=True)
class Header:
    elements: list[Element]
    is_text: bool
    length: int


def _dtype(name: str, order: Any) -> np.dtype[Any]:
    return np.dtype(name if _SIZED_TYPE.fullmatch(name) else _TYPES[name]).newbyteorder(order)


@parsing()
def header_of(data: bytes) -> Header:
    end = _HEADER_END.search(data, 0, _MOST_HEADER_BYTES)
    lines = [line.split() for line in data[: end.start() if end else 0].splitlines()]
    if end is None or lines[0] not in ([b"ply"], [b"\xef\xbb\xbfply"]):
        raise MalformedError("it has no PLY header")
    elements: list[Element] = []
    order = ""
    for key, *words in ([word.decode("latin-1") for word in line] for line in lines if line):
        if key == "format":
            order = _BYTE_ORDERS[words[0]]
        elif key == "element":
            elements.append(Element(words[0], int(words[1])))
        elif key == "property" and words[0] == "list":
            types = _dtype(words[2], order), _dtype(words[1], order)
            elements[-1].properties.append(Property(words[3], *types))
        elif key == "property":
            elements[-1].properties.append(Property(" ".join(words[1:]), _dtype(words[0], order)))
    if not order or any(element.count < 0 for element in elements):
        raise MalformedError("its format or a count is impossible")
    points = sum(element.count for element in elements if element.name == _VERTEX)
    if points > MAX_POINTS:
        raise TooLargeError(
            f"it declares {points:,} points, over the limit of {MAX_POINTS:,}. Split it."
        )
    return Header(elements, order == "=", end.end())


def unread_parts(header: Header) -> list[str]:
    """What a file has besides the single values of its vertices, such as a mesh's faces."""
    lists = [
        item.name
        for element in header.elements
        for item in element.properties
        if element.name == _VERTEX and item.length_dtype is not None
    ]
    return lists + [e.name for e in header.elements if e.name != _VERTEX and e.count]


@parsing()
def fields_of(data: bytes) -> dict[str, Array]:
    """The values of each property of the vertices. Colours are r, g and b, from 0 to 255."""
    header = header_of(data)
    at = next((n for n, element in enumerate(header.elements) if element.name == _VERTEX), None)
    if at is None:
        raise SampleError("The file has no vertices.")
    vertices, before = header.elements[at], header.elements[:at]
    if header.is_text:
        columns = _text(vertices, data[header.length :], sum(e.count for e in before))
    else:
        start = header.length
        for element in before:
            start = _binary(element, data, start)[1]
        columns = _binary(vertices, data, start)[0]
    names = [item.name for item in vertices.properties if item.length_dtype is None]
    fields = dict(zip(map(_usual_name, names), columns, strict=True))
    colours = [name for name in _NAMES.values() if name in fields]
    if all(fields[name].dtype.kind == "f" and not (fields[name] > 1).any() for name in colours):
        fields |= {name: fields[name] * 255 for name in colours}
    return fields


def _usual_name(name: str) -> str:
    """CloudCompare puts `scalar_` in front of its fields."""
    plain = name.lower().removeprefix("scalar_").removeprefix("diffuse_")
    return _NAMES.get(plain, plain if plain in ("x", "y", "z", "intensity") else name)


def _text(element: Element, body: bytes, skipped_lines: int) -> list[Array]:
    lines = [line for line in body.splitlines() if line.strip()][skipped_lines:][: element.count]
    plain = [item for item in element.properties if item.length_dtype is None]
    if element.has_lists:
        cells = [cell for line in lines for cell in _without_lists(element, line.split())]
    else:
        cells = b" ".join(lines).split()
    table = np.array(cells, float).reshape(element.count, len(plain))
    columns = []
    for item, column in zip(plain, table.T, strict=True):
        with np.errstate(invalid="ignore", over="ignore"):
            typed = column.astype(item.dtype)
        fits = item.dtype.kind == "f" or np.array_equal(typed, column)
        columns.append(typed if fits else column)
    return columns


def _without_lists(element: Element, cells: list[bytes]) -> list[bytes]:
    kept, at = [], 0
    for item in element.properties:
        if item.length_dtype is None:
            kept.append(cells[at])
        else:
            at += max(int(cells[at]), 0)
        at += 1
    return kept


def _binary(element: Element, data: bytes, start: int) -> tuple[list[Array], int]:
    """The element's columns, and the offset at which it ends."""
    plain = [item.dtype for item in element.properties if item.length_dtype is None]
    if not element.properties:
        return [], start
    record = np.dtype([(f"f{at}", dtype) for at, dtype in enumerate(plain)])
    stop = start + element.count * record.itemsize
    if element.has_lists:
        data, stop = _packed_without_lists(element, data, start)
        start = 0
    rows: Array = np.frombuffer(data, record, element.count, start) if plain else np.zeros(0)
    return [rows[name] for name in record.names or ()], stop


def _packed_without_lists(element: Element, data: bytes, at: int) -> tuple[bytes, int]:
    """Rows with lists differ in length, so they are walked one by one."""
    packed = bytearray()
    for _ in range(element.count):
        for item in element.properties:
            if item.length_dtype is None:
                packed += data[at : at + item.dtype.itemsize]
                at += item.dtype.itemsize
            else:
                length = int(np.frombuffer(data, item.length_dtype, 1, at)[0])
                at += item.length_dtype.itemsize + max(length, 0) * item.dtype.itemsize
    return bytes(packed), at

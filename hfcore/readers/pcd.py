"""PCD files, as the Point Cloud Library reads them."""

from __future__ import annotations

import math
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np

from hfcore.diagnosis import MalformedError
from hfcore.errors import SampleError, TooLargeError
from hfcore.storage.limits import ALWAYS_ALLOWED_BYTES
from hfcore.timing.units import Array

MAX_POINTS = 10**8
MAX_EXPANSION = 20
"""Past `ALWAYS_ALLOWED_BYTES`. LZF shrinks measured points by 2 or 3, and zeros by 88."""
NO_VIEWPOINT = [0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0]
_PADDING = "_"


@dataclass(frozen=True)
class Field:
    name: str
    dtype: np.dtype[Any]
    count: int

    @property
    def width(self) -> int:
        return self.dtype.itemsize * self.count


@dataclass(frozen=True)
class Header:
    fields: list[Field]
    points: int
    encoding: str
    viewpoint: list[float]
    """The sensor's pose in the frame of the points: x, y, z, qw, qx, qy, qz."""
    length: int


@contextmanager
def parsing() -> Iterator[None]:
    try:
        yield
    except (ValueError, KeyError, IndexError, TypeError, OverflowError, struct.error) as error:
        raise SampleError("The point cloud is damaged or cut short.") from error


@parsing()
def header_of(data: bytes) -> Header:
    lines: dict[str, list[str]] = {}
    at = 0
    while "DATA" not in lines:
        end = data.index(b"\n", at, 2**16)
        key, *values = data[at:end].decode("latin-1").split() or [""]
        lines[key.upper()] = values
        at = end + 1
    names = lines["FIELDS"]
    counts = lines.get("COUNT", ["1"] * len(names))
    fields = [
        Field(name, np.dtype(f"<{kind.lower()}{size}"), int(count))
        for name, kind, size, count in zip(names, lines["TYPE"], lines["SIZE"], counts, strict=True)
    ]
    points = math.prod(map(int, lines.get("POINTS") or [*lines["WIDTH"], *lines["HEIGHT"]]))
    if points > MAX_POINTS:
        raise TooLargeError(
            f"it declares {points:,} points, over the limit of {MAX_POINTS:,}. Split it."
        )
    if points < 0 or any(field.count < 0 or field.dtype.kind not in "iuf" for field in fields):
        raise MalformedError("a size or a type is impossible")
    viewpoint = list(map(float, lines.get("VIEWPOINT", ()))) or NO_VIEWPOINT
    fields = [field for field in fields if field.count]
    return Header(fields, points, lines["DATA"][0].lower(), viewpoint, at)


@parsing()
def fields_of(data: bytes) -> dict[str, Array]:
    """The values of each field. A field with several values gives its first."""
    header = header_of(data)
    read = {"ascii": _ascii, "binary": _binary, "binary_compressed": _compressed}[header.encoding]
    fields = read(header, data[header.length :])
    fields.pop(_PADDING, None)
    return fields


def _ascii(header: Header, body: bytes) -> dict[str, Array]:
    counts = [field.count for field in header.fields]
    table = np.array(body.split(), float).reshape(header.points, sum(counts))
    fields = {}
    for field, start in zip(header.fields, accumulate(counts, initial=0), strict=False):
        column = table[:, start]
        # Packed colour is written as an integer even where its type is given as float.
        packed = field.name in ("rgb", "rgba") and (column >= 1).any()
        fields[field.name] = column.astype("<u4" if packed else field.dtype)
    return fields


def _binary(header: Header, body: bytes) -> dict[str, Array]:
    """Stored point by point."""
    *starts, step = accumulate((field.width for field in header.fields), initial=0)
    points = header.points
    return {
        field.name: np.ndarray(points, field.dtype, body, start if points else 0, (step,))
        for field, start in zip(header.fields, starts, strict=True)
    }


def _compressed(header: Header, body: bytes) -> dict[str, Array]:
    """Stored field by field. PCL leaves padding out of the data, and other writers keep it."""
    import lzf

    stored, size = struct.unpack_from("<II", body)
    packed = body[8 : 8 + stored]
    fields, points = header.fields, header.points
    if size > max(ALWAYS_ALLOWED_BYTES, MAX_EXPANSION * len(packed)):
        raise TooLargeError(
            f"it would unpack to {size / 2**20:,.0f} MiB, over the limit of {MAX_EXPANSION} times "
            "its size. If it is not damaged, write it again uncompressed."
        )
    if size < points * sum(field.width for field in fields):
        fields = [field for field in fields if field.name != _PADDING]
    unpacked = lzf.decompress(packed, size) if size else b""
    if unpacked is None:
        raise MalformedError("it unpacks to more than its points")
    starts = accumulate((field.width * points for field in fields), initial=0)
    return {
        field.name: np.ndarray(points, field.dtype, unpacked, start, (field.width,))
        for field, start in zip(fields, starts, strict=False)
    }

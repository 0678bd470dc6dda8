"""Point clouds from packed records, and from `.pcd` and `.bin` files."""

from __future__ import annotations

import struct
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from hfcore.diagnosis import MalformedError
from hfcore.errors import SampleError
from hfcore.timing.units import Array

MAX_POINTS = 10**8
MAX_COLUMNS = 16
_MAX_LZF_EXPANSION = 88
"""Three bytes of LZF expand to at most 264. A larger declared size is never allocated."""
_INTENSITY_NAMES = ("intensity", "i", "reflectivity", "reflectance", "remission", "signal")
_COLOURS = ("r", "g", "b")


def columns_of(fields: Sequence[str]) -> list[str]:
    """Order the columns: x, y, z, intensity, then the rest. Packed colour becomes r, g and b."""
    rest = [name for name in dict.fromkeys(fields) if name not in ("x", "y", "z", "_", "")]
    rest.sort(
        key=lambda name: (
            _INTENSITY_NAMES.index(name) if name in _INTENSITY_NAMES else len(_INTENSITY_NAMES)
        )
    )
    spread = [part for name in rest for part in (_COLOURS if name in ("rgb", "rgba") else [name])]
    return list(dict.fromkeys(["x", "y", "z", *spread]))[:MAX_COLUMNS]


def dtype_for(fields: Mapping[str, Array], columns: Sequence[str]) -> np.dtype[Any]:
    """float32, or float64 if a column's field has a type whose values float32 would round."""
    exact = all(np.can_cast(fields[name].dtype, np.float32) for name in columns if name in fields)
    return np.dtype(np.float32 if exact else np.float64)


def cloud(fields: Mapping[str, Array], columns: Sequence[str], dtype: Any = np.float32) -> Array:
    """An (N, columns) point cloud, without the points that have no finite position."""
    if not fields.keys() & {"x", "y", "z"}:
        raise SampleError("The points have no x, y or z.")
    if (rows := _as_rows([fields.get(name) for name in columns])) is not None:
        return finite_points(rows).astype(dtype, copy=False)
    packed = fields.get("rgb", fields.get("rgba"))
    out = np.zeros((next(iter(fields.values())).size, len(columns)), dtype)
    with np.errstate(over="ignore", invalid="ignore"):
        for at, name in enumerate(columns):
            if name in fields:
                out[:, at] = fields[name].reshape(-1)
            elif name in _COLOURS and packed is not None and packed.itemsize == 4:
                bits = packed.view(packed.dtype.byteorder + "u4").reshape(-1)
                out[:, at] = (bits >> (16 - 8 * _COLOURS.index(name))) & 255
    return finite_points(out)


def _as_rows(wanted: list[Array | None]) -> Array | None:
    """Copy all columns at once, if each record starts with exactly these float32 fields."""
    first = wanted[0]
    if first is None or first.base is None:
        return None
    for at, field in enumerate(wanted):
        if field is None or field.dtype != np.float32 or field.base is not first.base:
            return None
        if field.strides != first.strides or field.ctypes.data != first.ctypes.data + 4 * at:
            return None
    rows = as_strided(first, (*first.shape, len(wanted)), (*first.strides, 4), writeable=False)
    return rows.view(np.uint8).copy().view(np.float32).reshape(-1, len(wanted))


def finite_points(points: Array) -> Array:
    if np.isfinite(points).all():
        return points
    known = np.isfinite(points[:, 0]) & np.isfinite(points[:, 1]) & np.isfinite(points[:, 2])
    return points.compress(known, axis=0)


def pcd_fields(data: bytes) -> dict[str, Array]:
    """The fields of a PCD (Point Cloud Library) file. A vector field gives its first element."""
    try:
        return _pcd_fields(data)
    except (ValueError, KeyError, IndexError, TypeError, struct.error) as error:
        raise SampleError("The point cloud is damaged or cut short.") from error


def _pcd_fields(data: bytes) -> dict[str, Array]:
    header: dict[str, list[str]] = {}
    at = 0
    while "DATA" not in header:
        end = data.index(b"\n", at, 2**16)
        key, *values = data[at:end].decode("latin-1").split() or [""]
        header[key.upper()], at = values, end + 1
    names, form = header["FIELDS"], header["DATA"][0].lower()
    kinds = [
        np.dtype(f"<{t.lower()}{s}") for t, s in zip(header["TYPE"], header["SIZE"], strict=True)
    ]
    counts = [int(count) for count in header.get("COUNT", ["1"] * len(names))]
    sizes = header.get("POINTS") or [*header["WIDTH"], *header["HEIGHT"]]
    points = int(np.prod([int(size) for size in sizes]))
    if not 0 <= points <= MAX_POINTS:
        raise MalformedError("too many points")
    if form == "ascii":
        table = np.array(data[at:].split(), float).reshape(points, sum(counts))
        columns = table[:, np.cumsum([0, *counts[:-1]])].T
        # Packed colour is written as an integer even where its type is given as float.
        return {
            name: column.astype("<u4" if name[:3] == "rgb" and (column >= 1).any() else kind)
            for name, column, kind in zip(names, columns, kinds, strict=True)
        }
    widths = [kind.itemsize * count for kind, count in zip(kinds, counts, strict=True)]
    body = data[at:]
    step = sum(widths)
    fields = {}
    if form == "binary_compressed":
        stored, size = struct.unpack_from("<II", body)
        body = _decompress_lzf(body[8 : 8 + stored], min(size, _MAX_LZF_EXPANSION * len(body)))
    for name, kind, width, start in zip(
        names, kinds, widths, np.cumsum([0, *widths]), strict=False
    ):
        # Compressed data is stored field by field, and uncompressed data point by point.
        offset, stride = (start, step) if form == "binary" else (start * points, width)
        fields[name] = np.ndarray(points, kind, body, offset if points else 0, (stride,))
    return fields


def _decompress_lzf(data: bytes, size: int) -> bytes:
    import lzf

    unpacked: bytes | None = lzf.decompress(data, size) if size else b""
    if unpacked is None:
        raise MalformedError("it unpacks to more than its points")
    return unpacked

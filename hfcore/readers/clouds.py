"""Point clouds from their fields, whichever format those came in."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from hfcore.errors import SampleError
from hfcore.model.finding import Finding, assumed
from hfcore.timing.units import Array

MAX_COLUMNS = 16
INTENSITY_NAMES = ("intensity", "i", "reflectivity", "reflectance", "remission", "signal")
_COLOURS = ("r", "g", "b")
_BOUNDED_NAMES = frozenset(("t", "offset_time", "range", "index", "ring", *INTENSITY_NAMES))
"""Integers that drivers start anew in each scan: nanoseconds, millimetres, beams and counts."""
_LARGEST_BOUNDED = 2**28
"""Above the nanoseconds of a scan at 5 Hz. Up to here, float32 rounds an integer by at most 8."""


def columns_of(fields: Sequence[str]) -> list[str]:
    return all_columns_of(fields)[:MAX_COLUMNS]


def all_columns_of(fields: Sequence[str]) -> list[str]:
    """Order the columns: x, y, z, intensity, then the rest. Packed colour becomes r, g and b."""
    rest = [name for name in dict.fromkeys(fields) if name not in ("x", "y", "z", "_", "")]
    rest.sort(
        key=lambda name: (
            INTENSITY_NAMES.index(name) if name in INTENSITY_NAMES else len(INTENSITY_NAMES)
        )
    )
    spread = [part for name in rest for part in (_COLOURS if name in ("rgb", "rgba") else [name])]
    return list(dict.fromkeys(["x", "y", "z", *spread]))


def dtype_for(fields: Mapping[str, Array], columns: Sequence[str]) -> np.dtype[Any]:
    """float32, or float64 if float32 could lose something that matters in a column.

    A few scans cannot show how large a label or a clock gets, so for those the type decides.
    """
    narrow = all(_suits_float32(name, fields[name]) for name in columns if name in fields)
    return np.dtype(np.float32 if narrow else np.float64)


def _suits_float32(name: str, values: Array) -> bool:
    if name in _BOUNDED_NAMES and values.dtype.kind in "iu":
        return not _exceeds(values, _LARGEST_BOUNDED)
    return np.can_cast(values.dtype, np.float32)


def _exceeds(values: Array, limit: int) -> bool:
    return max(int(values.max(initial=0)), -int(values.min(initial=0))) > limit


def rounding_findings(
    name: str, scans: Sequence[Mapping[str, Array]], columns: Sequence[str], dtype: np.dtype[Any]
) -> list[Finding]:
    """Name the columns with integers, in any of `scans`, that have more bits than `dtype` keeps."""
    bits = np.finfo(dtype).nmant + 1
    integers = [(key, v) for scan in scans for key, v in scan.items() if v.dtype.kind in "iu"]
    large = {key for key, values in integers if _exceeds(values, 2**bits)}
    rounded = ", ".join(key for key in columns if key in large)
    message = f"{name} has integers in {rounded} that are rounded to {bits} bits."
    return [assumed(name, message, code="rounded_integers")] if rounded else []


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

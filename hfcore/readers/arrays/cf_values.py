"""Arrays whose attributes say how to decode them, as in netCDF, xarray and NWB."""

from __future__ import annotations

import base64
import math
import struct
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from hfcore.readers.arrays.tree import Entry
from hfcore.timing.units import Array

_SCALES = ("scale_factor", "conversion", "scaling_factor", "scale")
_OFFSETS = ("add_offset", "offset")
_MISSING = ("_FillValue", "missing_value")
_SIGNAL_VALUES = 4096


def _numbers(value: Any) -> list[float]:
    if isinstance(value, str):  # xarray writes a float's bytes into Zarr 3 as base64.
        with suppress(ValueError, struct.error):
            return list(struct.unpack("<d", base64.b64decode(value, validate=True)))
    items = value if isinstance(value, list) else [value]
    return [item for item in items if isinstance(item, int | float)]


def _changes_nothing(scale: Array, offset: Array) -> bool:
    return bool((scale == 1).all() and (offset == 0).all())


class _Decoded:
    def __init__(self, stored: Any, scale: Array, offset: Array, missing: list[float]) -> None:
        self._stored = stored
        self._scale = scale
        self._offset = offset
        self._missing = missing
        self.shape = stored.shape
        unscaled_floats = stored.dtype.kind == "f" and _changes_nothing(scale, offset)
        self.dtype = stored.dtype if unscaled_floats else np.dtype(np.float64)

    def __getitem__(self, key: Any) -> Any:
        stored = np.asarray(self._stored[key])
        values = np.asarray(stored * self._scale + self._offset, self.dtype)
        with np.errstate(over="ignore"):
            for marker in self._missing:
                values[stored == marker] = np.nan
        return values[()]


def _scaling_keys(entry: Entry) -> tuple[str, str]:
    """The attributes that hold the scale and the offset. An absent one is ""."""
    data, attributes = entry.data, entry.attributes
    scale = next((name for name in _SCALES if _numbers(attributes.get(name))), "")
    if scale not in ("", "scale_factor") and _is_pixels(data):
        return "", ""
    if scale == "scale" and (data.dtype.kind == "f" or abs(_numbers(attributes[scale])[0]) >= 1):
        return "", ""  # It may be a range or a divisor, or have been applied already.
    # Without a scale beside it, a plain "offset" may be about anything.
    offsets = _OFFSETS if scale else _OFFSETS[:1]
    return scale, next((name for name in offsets if name in attributes), "")


def _is_pixels(data: Any) -> bool:
    return bool(data.dtype.kind == "u" and len(data.shape) > 2)


def decoded(entry: Entry, column_factors: Any = 1) -> Entry:
    """The entry with its scale and offset applied, and NaN for its missing values.

    The attributes that were applied are removed, so that no export has them applied twice.
    """
    data, attributes = entry.data, entry.attributes
    if data.dtype.kind not in "iuf":
        return entry
    keys = _scaling_keys(entry)
    scales, offsets = (_numbers(attributes.get(name)) for name in keys)
    missing = [number for name in _MISSING for number in _numbers(attributes.get(name))]
    scale = np.array(scales or [1], float).squeeze() * column_factors
    offset = np.array(offsets or [0], float).squeeze()
    if not {scale.shape, offset.shape} <= {(), data.shape[1:]}:
        return entry
    if _changes_nothing(scale, offset):
        # As floats, nanosecond timestamps would be rounded and images would no longer be 8-bit.
        is_signal = not _is_pixels(data) and math.prod(data.shape[1:]) <= _SIGNAL_VALUES
        exact = is_signal and data.dtype.itemsize < 8
        if not missing or (data.dtype.kind != "f" and not exact):
            return entry
    rest = {name: value for name, value in attributes.items() if name not in keys + _MISSING}
    return replace(entry, data=_Decoded(data, scale, offset, missing), attributes=rest)

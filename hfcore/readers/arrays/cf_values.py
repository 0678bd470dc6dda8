"""Arrays whose attributes say how to decode them, by the CF conventions of netCDF and xarray."""

from __future__ import annotations

import base64
import math
import struct
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from hfcore.readers.arrays.tree import Entry

_SCALING = ("scale_factor", "add_offset")
_MISSING = ("_FillValue", "missing_value")
_SIGNAL_VALUES = 4096


def _numbers(value: Any) -> list[float]:
    if isinstance(value, str):  # xarray writes a float's bytes into Zarr 3 as base64.
        with suppress(ValueError, struct.error):
            return list(struct.unpack("<d", base64.b64decode(value, validate=True)))
    items = value if isinstance(value, list) else [value]
    return [item for item in items if isinstance(item, int | float)]


class _Decoded:
    def __init__(self, stored: Any, scale: float, offset: float, missing: list[float]) -> None:
        self._stored = stored
        self._scale = scale
        self._offset = offset
        self._missing = missing
        self.shape = stored.shape
        unscaled_floats = stored.dtype.kind == "f" and (scale, offset) == (1, 0)
        self.dtype = stored.dtype if unscaled_floats else np.dtype(np.float64)

    def __getitem__(self, key: Any) -> Any:
        stored = np.asarray(self._stored[key])
        values = np.asarray(stored.astype(self.dtype) * self._scale + self._offset)
        with np.errstate(over="ignore"):
            for marker in self._missing:
                values[stored == marker] = np.nan
        return values[()]


def decoded(entry: Entry) -> Entry:
    """The entry with its scale and offset applied, and NaN for its missing values.

    The attributes that were applied are removed, so that no export has them applied twice.
    """
    data, attributes = entry.data, entry.attributes
    if data.dtype.kind not in "iuf":
        return entry
    scales, offsets = (_numbers(attributes.get(name)) for name in _SCALING)
    missing = [number for name in _MISSING for number in _numbers(attributes.get(name))]
    if len(scales) > 1 or len(offsets) > 1:
        return entry
    scale = scales[0] if scales else 1
    offset = offsets[0] if offsets else 0
    if (scale, offset) == (1, 0):
        # As floats, nanosecond timestamps would be rounded and images would no longer be 8-bit.
        pixels = data.dtype.kind == "u" and len(data.shape) > 2
        is_signal = not pixels and math.prod(data.shape[1:]) <= _SIGNAL_VALUES
        exact = is_signal and data.dtype.itemsize < 8
        if not missing or (data.dtype.kind != "f" and not exact):
            return entry
    rest = {name: value for name, value in attributes.items() if name not in _SCALING + _MISSING}
    return replace(entry, data=_Decoded(data, scale, offset, missing), attributes=rest)

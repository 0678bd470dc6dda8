"""MATLAB's files: versions 4 to 7 as a `Tree`, and the variables of those and of version 7.3."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from hfcore.errors import HyperframeError
from hfcore.readers.arrays.tree import MAX_ARRAYS, MAX_DEPTH, Entry, SkippedError, Tree, joined
from hfcore.readers.caches import LruCache, identity
from hfcore.readers.infer_time import is_time_name
from hfcore.readers.isolated import isolated
from hfcore.timing.units import Array

MAGIC = b"MATLAB 5.0 MAT-file"
MAX_FILE_BYTES = 2**31
CLASS = "MATLAB_class"
_OBJECT = "it is a MATLAB object, such as a table or a datetime. Save it as a struct of arrays"
_DATENUMS = (726_000, 767_000)
"""MATLAB's count of days from 1988 to 2100."""
_DATENUM_OF_1970 = 719_529
_LOADED: LruCache[dict[str, Any]] = LruCache(1)


def _load(path: Path) -> dict[str, Any]:
    from scipy.io import loadmat

    with path.open("rb") as file:
        variables = loadmat(file)
    return {name: value for name, value in variables.items() if not name.startswith("__")}


def _members(value: Any) -> dict[str, Any] | None:
    """The fields of a struct or the items of a cell array, or `None` for a plain array."""
    if type(value) is not np.ndarray:
        return None
    if value.dtype.names:
        return {name: _stacked(value[name].ravel()) for name in value.dtype.names}
    if value.dtype.kind == "O" and (stacked := _stacked(value.ravel())).dtype.kind == "O":
        return {str(number): item for number, item in enumerate(stacked[:MAX_ARRAYS], 1)}
    return None


def _stacked(items: Array) -> Any:
    """A field of a struct array, with a row for each element if those are like vectors."""
    if len(items) == 1:
        return items[0]
    alike = len({(type(item), item.shape, item.dtype.kind) for item in items}) == 1
    if alike and items[0].dtype.kind in "biufU" and items[0].size == max(items[0].shape):
        return np.array([item.ravel() for item in items])
    return items


class MatlabTree(Tree):
    """Its arrays have their axes reversed, as those of version 7.3 have in HDF5."""

    format = "MATLAB"

    def __init__(self, path: Path, follow_links: bool) -> None:
        super().__init__(path, follow_links)
        if path.stat().st_size > MAX_FILE_BYTES:
            raise HyperframeError(
                f"it is over {MAX_FILE_BYTES // 2**30} GiB. Save it with -v7.3.", code="too_large"
            )
        self._groups = {"": _LOADED.made(identity([path]), lambda: isolated(_load, path))}
        self._arrays: dict[str, Any] = {}
        self._add("", 0)

    def _add(self, group: str, depth: int) -> None:
        for name, value in self._groups[group].items():
            while type(value) is np.ndarray and value.dtype.kind == "O" and value.size == 1:
                value = value.item()
            key = joined(group, name)
            members = _members(value) if depth <= MAX_DEPTH else None
            if members is None:
                self._arrays[key] = value
            else:
                self._groups[key] = members
                self._add(key, depth + 1)

    def names(self, key: str) -> list[str]:
        return list(self._groups.get(key, ()))

    def attributes(self, key: str) -> dict[str, Any]:
        return {CLASS: "array"} if key in self._arrays else {}

    def array(self, key: str) -> Any:
        from scipy.sparse import issparse

        value = self._arrays.get(key)
        if issparse(value):
            raise SkippedError("it is a sparse matrix. Save it with full()")
        if value is not None and type(value) is not np.ndarray:
            raise SkippedError(_OBJECT)
        if value is None:
            return None
        if value.dtype.kind == "O":
            return _stacked(value.ravel()).T
        return value.T.astype(value.dtype.newbyteorder("="), copy=False)


def _as_dates(days: Array) -> Array | None:
    known = days[np.isfinite(days)]
    if len(known) < 2 or not _DATENUMS[0] < known.min() <= known.max() < _DATENUMS[1]:
        return None
    # As seconds since boot, these would step by a millisecond or more and not by a whole day.
    if np.median(np.abs(np.diff(known))) > 1:
        return None
    # A float of that size resolves 10 µs.
    ticks = np.rint((days - _DATENUM_OF_1970) * 8.64e9) * 10
    return np.where(np.isfinite(ticks), ticks, -(2.0**63)).astype(np.int64).view("M8[us]")


def as_variable(entry: Entry) -> Entry:
    """An entry with MATLAB's texts, single numbers and datenums in their plain forms."""
    data, attributes = entry.data, entry.attributes
    if "MATLAB_object_decode" in attributes:
        raise SkippedError(_OBJECT)
    if attributes.get("MATLAB_empty"):
        data = np.empty(0)
    elif attributes[CLASS] == "char":
        rows = np.ascontiguousarray(np.asarray(data[:]).T, "<u2")
        data = np.array([row.tobytes().decode("utf-16-le", "replace").rstrip() for row in rows])
    elif data.dtype == np.float64 and is_time_name(entry.key.rpartition("/")[2]):
        dates = _as_dates(np.asarray(data[:])) if min(data.shape) == 1 else None
        data = data if dates is None else dates
    if set(data.shape) == {1}:
        data = np.asarray(data[:]).reshape(())
    return replace(entry, data=data)

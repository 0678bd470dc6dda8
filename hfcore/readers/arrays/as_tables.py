"""Arrays that are tables, with their timestamps in one of their own columns."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence

import numpy as np

from hfcore.readers import infer_time
from hfcore.readers.arrays.infer_layout import stated_columns
from hfcore.readers.arrays.times import Series
from hfcore.readers.tables.records import columns_of
from hfcore.readers.tables.table import Column, Table, distinct
from hfcore.text.cells import texts_of
from hfcore.timing.units import Array

_MAX_COLUMNS = 64
_MAX_VALUES = 10**8
_SAMPLED_ROWS = 200


def _with_time_dtype(values: Array, kind: object) -> Array:
    found = re.fullmatch(r"(datetime|timedelta)64(?:\[([mun]?s)\b.*)?", str(kind))
    if not found or values.dtype != np.int64:
        return values
    return values.view(f"{found[1]}64[{found[2] or 'ns'}]")


def data_frames(all_series: Sequence[Series], skipped: dict[str, str]) -> dict[str, Table]:
    """The tables that pandas' `to_hdf` wrote: an index, and one block of columns per dtype."""
    named = {series.name: series for series in all_series}
    tables = {}
    for group in [name.removesuffix("/axis1") for name in named if name.endswith("/axis1")]:
        if not named.keys() >= {f"{group}/axis0", f"{group}/block0_values"}:
            continue
        index = named[f"{group}/axis1"]
        found: dict[str, list[Column]] = {}
        rows = len(index.rows)
        title = str(index.entry.attributes.get("name", "N."))
        first = _with_time_dtype(index.values(), index.entry.attributes.get("kind"))
        for number in range(len(named)):
            items, block = (named.get(f"{group}/block{number}_{p}") for p in ("items", "values"))
            if items is None:
                break
            names = texts_of(items.values())
            if block is None or block.entry.data.shape != (rows, len(names)):
                skipped[f"{group}/{', '.join(names)}"] = "pandas pickled it, and pickles are unsafe"
                continue
            values = _with_time_dtype(block.values(), block.entry.attributes.get("value_type"))
            found |= {name: columns_of(name, values[:, at]) for at, name in enumerate(names)}
        # "N." is a pickled None.
        columns = columns_of("index" if title == "N." else title, first)
        columns[0].named = title != "N."
        columns += [
            c for name in texts_of(named[f"{group}/axis0"].values()) for c in found.get(name, ())
        ]
        tables[group] = Table(columns, rows)
    return tables


def with_own_time(series: Series) -> Table | None:
    """A narrow 2-D array as a table, if one of its columns holds timestamps.

    Such a column increases, and either is named like a time or has no name and values too large to
    be measurements.
    """
    data = series.entry.data
    narrow = len(data.shape) == 2 and 1 < data.shape[1] <= _MAX_COLUMNS and len(series.rows) > 2
    if not narrow or data.dtype.kind not in "iuf" or math.prod(data.shape) > _MAX_VALUES:
        return None
    names = stated_columns(series.entry.attributes, data.shape[1]) or [""] * data.shape[1]
    head = np.asarray(data[:_SAMPLED_ROWS], np.float64)
    if not any(
        (infer_time.is_time_name(name) or (not name and column[0] > 1e8))
        and infer_time.advances(column) > 0.8 * len(column) - 1
        for name, column in zip(names, head.T, strict=True)
    ):
        return None
    columns = [
        Column(unique, numbers=np.ascontiguousarray(column), named=bool(name))
        for name, unique, column in zip(names, distinct(names), series.values().T, strict=True)
    ]
    return Table(columns, len(series.rows), preview="\n".join(map(str, head[:8].tolist())))

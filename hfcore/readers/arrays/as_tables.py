"""Arrays that are tables, and so carry their own time in one of their columns."""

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

_WIDEST = 64
_MOST_VALUES = 10**8
_JUDGED_ROWS = 200


def _typed(values: Array, kind: object) -> Array:
    found = re.fullmatch(r"(datetime|timedelta)64(?:\[([mun]?s)\b.*)?", str(kind))
    if not found or values.dtype != np.int64:
        return values
    return values.view(f"{found[1]}64[{found[2] or 'ns'}]")


def data_frames(every: Sequence[Series], skipped: dict[str, str]) -> dict[str, Table]:
    """What pandas' `to_hdf` writes: an index, and the columns in a block for each type."""
    named, tables = {series.name: series for series in every}, {}
    for group in [name.removesuffix("/axis1") for name in named if name.endswith("/axis1")]:
        if not named.keys() >= {f"{group}/axis0", f"{group}/block0_values"}:
            continue
        index, found = named[f"{group}/axis1"], dict[str, list[Column]]()
        rows, title = len(index.rows), str(index.entry.attributes.get("name", "N."))
        first = _typed(index.values(), index.entry.attributes.get("kind"))
        for number in range(len(named)):
            items, block = (named.get(f"{group}/block{number}_{p}") for p in ("items", "values"))
            if items is None:
                break
            names = texts_of(items.values())
            if block is None or block.entry.data.shape != (rows, len(names)):
                skipped[f"{group}/{', '.join(names)}"] = "pandas pickled it, and pickles are unsafe"
                continue
            values = _typed(block.values(), block.entry.attributes.get("value_type"))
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
    """A narrow array with a rising column that is named a time, or is too large for a value."""
    data = series.entry.data
    narrow = len(data.shape) == 2 and 1 < data.shape[1] <= _WIDEST and len(series.rows) > 2
    if not narrow or data.dtype.kind not in "iuf" or math.prod(data.shape) > _MOST_VALUES:
        return None
    names = stated_columns(series.entry.attributes, data.shape[1]) or [""] * data.shape[1]
    head = np.asarray(data[:_JUDGED_ROWS], np.float64)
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

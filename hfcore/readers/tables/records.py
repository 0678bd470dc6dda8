"""An array with named fields as a table."""

from __future__ import annotations

import numpy as np

from hfcore.readers.tables.table import Column, Table
from hfcore.text.cells import texts_of
from hfcore.timing.units import Array, timestamps_ns


def columns_of(name: str, values: Array) -> list[Column]:
    import pyarrow as pa

    kind = values.dtype.kind
    if values.dtype.names:
        fields = values.dtype.names
        return [c for f in fields for c in columns_of(f"{name}.{f}" if name else f, values[f])]
    if values.ndim > 1:
        parts = values.reshape(len(values), -1).T
        return [c for at, part in enumerate(parts) for c in columns_of(f"{name}.{at}", part)]
    if kind in "biuf":
        return [Column(name, numbers=np.ascontiguousarray(values))]
    if kind in "Mm":
        return [Column(name, dates_ns=timestamps_ns(values))]
    return [Column(name, text=pa.array(texts_of(values), pa.string()))]


def table_of(records: Array) -> Table:
    preview = "\n".join(map(str, [records.dtype.names, *records[:8].tolist()]))
    return Table(columns_of("", records), len(records), preview=preview)

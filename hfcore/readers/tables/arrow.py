"""Parquet files, and Arrow columns as arrays."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from hfcore.model.columns import split_unit
from hfcore.readers.tables.parquet_size import read_within_limits
from hfcore.readers.tables.table import Column, Table, distinct
from hfcore.timing.units import NO_TIMESTAMP, Array, timestamps_ns

MAGIC = b"PAR1"
_MAX_LIST = 1024


def tensor(column: Any) -> Array | None:
    """A column of numbers, or of equally shaped lists of numbers, as an array; otherwise `None`."""
    import pyarrow as pa
    import pyarrow.compute as pc

    column = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
    column = column.storage if isinstance(column, pa.ExtensionArray) else column
    kind = column.type
    if pa.types.is_decimal(kind) or (pa.types.is_boolean(kind) and column.null_count):
        column, kind = pc.cast(column, pa.float64()), pa.float64()
    if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind):
        return np.asarray(column.to_numpy(zero_copy_only=False))
    if not (
        pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind)
    ):
        return None
    lengths = pc.unique(pc.list_value_length(column.drop_null())).to_pylist()
    values = tensor(column.flatten()) if len(lengths) == 1 and lengths[0] else None
    if values is None:
        return None
    values = values.reshape(-1, lengths[0], *values.shape[1:])
    if not column.null_count:
        return values
    out = np.full((len(column), *values.shape[1:]), np.nan)
    out[np.asarray(column.is_valid())] = values
    return out


def _columns(name: str, column: Any, left_out: list[str]) -> Iterator[Column]:
    import pyarrow as pa
    import pyarrow.compute as pc

    kind = column.type
    if pa.types.is_dictionary(kind):
        yield from _columns(name, column.dictionary_decode(), left_out)
    elif pa.types.is_struct(kind):
        for field, inner in zip(kind, column.flatten(), strict=True):
            yield from _columns(f"{name}.{field.name}", inner, left_out)
    elif pa.types.is_time(kind):
        ticks = pc.cast(pc.cast(column, pa.time64("ns")), pa.int64())
        yield Column(name, dates_ns=np.asarray(ticks.fill_null(NO_TIMESTAMP)))
    elif pa.types.is_temporal(kind):
        yield Column(name, dates_ns=timestamps_ns(column.to_numpy(zero_copy_only=False)))
    elif pa.types.is_string(kind) or pa.types.is_large_string(kind) or str(kind) == "string_view":
        yield Column(name, text=pc.cast(column, pa.large_string()))
    elif (values := tensor(column)) is None or values[0].size > _MAX_LIST:
        left_out.append(name)
    elif values.ndim == 1:
        # Decimals, and integer columns with nulls, would lose digits as floats.
        exact = pa.types.is_decimal(kind) or (pa.types.is_integer(kind) and column.null_count)
        digits = pc.cast(column, pa.string()) if exact else None
        yield Column(name, numbers=values, text=digits, digits=digits)
    else:
        for at, part in enumerate(values.reshape(len(values), -1).T):
            yield Column(f"{name}.{at}", numbers=part)


def read_parquet(path: Path) -> Table:
    data = read_within_limits(path)
    stated = (data.schema.metadata or {}).items()
    facts = {
        k.decode(errors="replace"): v.decode(errors="replace") for k, v in stated if len(v) < 200
    }
    table = Table([], data.num_rows, facts)
    left_out: list[str] = []
    if data.num_rows:
        for name, column in zip(data.column_names, data.columns, strict=False):
            table.columns += _columns(name, column.combine_chunks(), left_out)
    # pandas writes an index that is not a plain count as a column.
    table.columns = [
        c for c in table.columns if c.numbers is None or "__index_level_" not in c.name
    ]
    named = [split_unit(column.name) for column in table.columns]
    named = [
        (c.name, "") if u.isdigit() else (n, u)
        for c, (n, u) in zip(table.columns, named, strict=True)
    ]
    for column, name, (_, unit) in zip(
        table.columns, distinct([n for n, _ in named]), named, strict=True
    ):
        column.name, column.unit = name, unit
    if left_out:
        table.remarks.append(
            ("unreadable", f"has columns that are not signals, left out: {', '.join(left_out)}")
        )
    rows = zip(*map(_first_cells, table.columns), strict=True)
    table.preview = "\n".join("\t".join(str(cell)[:30] for cell in row)[:200] for row in rows)
    return table


def _first_cells(column: Column, count: int = 8) -> list[Any]:
    if column.text is not None:
        return [column.name, *column.text[:count].to_pylist()]
    values = column.numbers if column.dates_ns is None else column.dates_ns.view("M8[ns]")
    return [column.name, *np.asarray(values)[:count]]

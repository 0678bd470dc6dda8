"""Turning a table's cells from text into columns of numbers or of text."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from hfcore.errors import Advice
from hfcore.model.columns import tidy_unit
from hfcore.model.message_sources import LARGEST_EXACT
from hfcore.readers.base import Options
from hfcore.readers.infer_time import is_time_name
from hfcore.readers.spool import Spool
from hfcore.readers.tables import limits
from hfcore.readers.tables.dialect import Dialect
from hfcore.readers.tables.exact_rows import may_be_rounded
from hfcore.readers.tables.header import names_and_units
from hfcore.readers.tables.table import Column, Table, distinct
from hfcore.text import cells
from hfcore.timing.units import Array, counted

_SAMPLED_ROWS = 200
_CELLS_AT_ONCE = 2**14


def _sample_cells(dialect: Dialect, at: int) -> list[str]:
    return [row[at] for row in dialect.sample if at < len(row) and not cells.is_absent(row[at])]


def _decimal_marks(dialect: Dialect, samples: list[list[str]]) -> tuple[list[str], str]:
    """Each column's decimal mark, and an example of an ambiguous number if the mark was guessed."""
    own = [cells.decimal_mark(sample) for sample in samples]
    found = [mark for mark in own if mark]
    comma = next((cell for sample in samples for cell in sample if "," in cell), "")
    if found:
        usual = max(".,", key=found.count)
        comma = ""
    else:
        dotted = any("." in cell for sample in samples for cell in sample)
        usual = "," if comma and not dotted and dialect.separator != "," else "."
    return [mark or usual for mark in own], comma


def _joined_digits(batches: list[Any]) -> Any:
    """A batch is its cells, or only their number if none of them is rounded."""
    import pyarrow as pa

    kinds = [batch.type for batch in batches if not isinstance(batch, int)]
    if not kinds:
        return None
    return pa.chunked_array([pa.nulls(b, kinds[0]) if isinstance(b, int) else b for b in batches])


@dataclass(eq=False)
class _GrowingColumn:
    """How a column's cells are read, and what has been read of them."""

    name: str
    is_numeric: bool
    is_exact: bool
    """Whether it may be a time, whose digits must not be rounded."""
    starts_empty: bool
    """If so, it may yet turn out to be text."""
    mark: str
    suffix: str
    numbers: list[Array] = field(default_factory=list)
    """Only of an exact column. The others share one table."""
    texts: list[Any] = field(default_factory=list)
    digits: list[Any] = field(default_factory=list)
    garbled: int = 0


def _growing_columns(dialect: Dialect, options: Options) -> tuple[list[_GrowingColumn], str]:
    """The columns, and an example of an ambiguous number if the decimal mark was guessed."""
    names = distinct(dialect.names)
    samples = [_sample_cells(dialect, at)[:_SAMPLED_ROWS] for at in range(len(names))]
    numeric = [2 * sum(map(cells.is_number, s[:60])) >= len(s[:60]) for s in samples]
    if options.decimal_mark:
        marks, unclear = [options.decimal_mark] * len(names), ""
    else:
        numbers = [
            sample if wanted else [] for sample, wanted in zip(samples, numeric, strict=True)
        ]
        marks, unclear = _decimal_marks(dialect, numbers)
    asked = (options.time_column or "").casefold()
    columns = []
    for at, (name, sample) in enumerate(zip(names, samples, strict=True)):
        exact = at == 0 or is_time_name(name) or name.casefold() in asked or asked == str(at)
        suffix = cells.unit_in(sample[:60])
        columns.append(_GrowingColumn(name, numeric[at], exact, not sample, marks[at], suffix))
    return columns, unclear


def _read_numbers(columns: list[_GrowingColumn], texts: list[Any]) -> Array:
    """A batch of columns that are written alike, with a row of numbers for each column."""
    import pyarrow as pa

    rows = len(texts[0])
    joined = pa.concat_arrays(texts) if len(texts) > 1 else texts[0]
    tidy, numbers = cells.parse_numbers(joined, columns[0].mark, columns[0].suffix)
    numbers = numbers.reshape(len(columns), rows)
    any_garbled = cells.garbled(joined, tidy) > 0
    any_rounded = np.fmax.reduce(np.abs(numbers), axis=None, initial=0) >= LARGEST_EXACT
    for at, (column, text) in enumerate(zip(columns, texts, strict=True)):
        is_rounded = any_rounded and may_be_rounded(numbers[at])
        needs_cells = any_garbled or is_rounded or column.is_exact
        own = tidy.slice(at * rows, rows) if needs_cells else None
        column.digits.append(own if is_rounded else rows)
        if any_garbled:
            column.garbled += cells.garbled(text, own)
        if column.is_exact:
            column.numbers.append(numbers[at])
        if column.is_exact or column.starts_empty:
            column.texts.append(own if column.is_exact else text)
    return numbers


def _read_batches(
    batches: Iterable[list[Any]], columns: list[_GrowingColumn]
) -> tuple[int, dict[_GrowingColumn, Array]]:
    """The number of rows, and the numbers of each numeric column."""
    alike: dict[tuple[bool, str, str], list[int]] = defaultdict(list)
    for at, column in enumerate(columns):
        if column.is_numeric:
            alike[column.is_exact, column.mark, column.suffix].append(at)
    spooled = [columns[at] for (exact, *_), places in alike.items() if not exact for at in places]
    spool = Spool((len(spooled),))
    rows = 0
    for batch in batches:
        count = len(batch[0])
        rows += count
        limits.check_cells(rows * len(columns))
        for column, text in zip(columns, batch, strict=True):
            if not column.is_numeric:
                column.texts.append(text)
        # A wide table has few rows in a batch, so its columns are converted many at a time.
        step = max(_CELLS_AT_ONCE // max(count, 1), 1)
        parts = [np.empty((0, count))]
        for (exact, *_), places in alike.items():
            for some in (places[at : at + step] for at in range(0, len(places), step)):
                numbers = _read_numbers([columns[at] for at in some], [batch[at] for at in some])
                if not exact:
                    parts.append(numbers)
        spool.append(np.concatenate(parts).T)
    found = dict(zip(spooled, spool.array().T, strict=True))
    return rows, found | {c: np.concatenate(c.numbers) for c in columns if c.numbers}


def typed_table(batches: Iterable[list[Any]], dialect: Dialect, options: Options) -> Table:
    """Each batch is a list of Arrow string columns."""
    import pyarrow as pa

    growing, unclear = _growing_columns(dialect, options)
    rows, numbers = _read_batches(batches, growing)
    table = Table([], rows, dict(dialect.facts))
    for at, read in enumerate(growing if rows else ()):
        unit = tidy_unit(read.suffix) if read.is_numeric and read.suffix else dialect.units[at]
        column = Column(read.name, unit, numbers.get(read), named=bool(dialect.names[at]))
        column.digits = _joined_digits(read.digits)
        if column.numbers is not None and read.starts_empty and not read.is_exact:
            if read.garbled and read.garbled > np.isfinite(column.numbers).sum():
                column.numbers, read.garbled = None, 0
            else:
                read.texts.clear()
        column.text = pa.concat_arrays(read.texts) if read.texts else None
        read.texts.clear()
        table.columns.append(column)
    if bad := [column.name for column in growing if column.garbled]:
        count = counted(sum(column.garbled for column in growing), "cell")
        table.garbled_columns = len(bad)
        where = ", ".join(bad[:3])
        table.remarks.append(("unreadable", f"has {count} with no number (in {where}), left empty"))
    if unclear:
        has_comma = any(column.mark == "," for column in growing)
        role = "a decimal mark" if has_comma else "a mark between thousands"
        remark = f"has numbers like {unclear}, whose comma is read as {role}"
        table.remarks.append(
            ("assumed", Advice(f"{remark}. Override with --decimal-mark", "decimal_mark"))
        )
    return table


def table_of_cells(names: list[str], columns: list[list[str]], options: Options) -> Table:
    """A table from columns of text, whose numbers have decimal points unless the user says no."""
    import pyarrow as pa

    sample = [list(row) for row in zip(*(c[:_SAMPLED_ROWS] for c in columns), strict=True)]
    bare, units, _ = names_and_units([names], len(names))
    dialect = Dialect(",", 0, bare, units, sample, {})
    batch = [pa.array(column, pa.string()) for column in columns]
    options = replace(options, decimal_mark=options.decimal_mark or ".")
    return typed_table([batch] if names else [], dialect, options)

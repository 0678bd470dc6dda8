"""Turning a table's cells from text into columns of numbers or of text."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from hfcore.errors import Advice
from hfcore.model.columns import tidy_unit
from hfcore.readers.base import Options
from hfcore.readers.infer_time import is_time_name
from hfcore.readers.tables import limits
from hfcore.readers.tables.dialect import Dialect
from hfcore.readers.tables.exact_rows import may_be_rounded
from hfcore.readers.tables.header import names_and_units
from hfcore.readers.tables.table import Column, Table, distinct
from hfcore.text import cells
from hfcore.timing.units import counted

_SAMPLED_ROWS = 200


def _sample_cells(dialect: Dialect, at: int) -> list[str]:
    return [row[at] for row in dialect.sample if at < len(row) and not cells.is_absent(row[at])]


def _decimal_marks(dialect: Dialect, numeric: list[bool]) -> tuple[list[str], str]:
    """Each column's decimal mark, and an example of an ambiguous number if the mark was guessed."""
    samples = [
        _sample_cells(dialect, at)[:200] if wanted else [] for at, wanted in enumerate(numeric)
    ]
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


def typed_table(batches: Iterable[list[Any]], dialect: Dialect, options: Options) -> Table:
    """Each batch is a list of Arrow string columns."""
    import pyarrow as pa

    names = distinct(dialect.names)
    samples = [_sample_cells(dialect, at)[:60] for at in range(len(names))]
    numeric = [2 * sum(map(cells.is_number, sample)) >= len(sample) for sample in samples]
    marks, unclear = _decimal_marks(dialect, numeric)
    if options.decimal_mark:
        marks, unclear = [options.decimal_mark] * len(names), ""
    suffixes = [cells.unit_in(sample) for sample in samples]
    asked = (options.time_column or "").casefold()
    exact = [
        n == 0 or is_time_name(name) or name.casefold() in asked or asked == str(n)
        for n, name in enumerate(names)
    ]
    numbers: list[list[Any]] = [[] for _ in names]
    texts: list[list[Any]] = [[] for _ in names]
    digits: list[list[Any]] = [[] for _ in names]
    garbled = [0] * len(names)
    rows = 0
    for batch in batches:
        rows += len(batch[0])
        limits.check_cells(rows * len(names))
        for at, column in enumerate(batch):
            tidy = cells.tidy_numbers(column, marks[at], suffixes[at]) if numeric[at] else column
            if numeric[at]:
                numbers[at].append(cells.floats(tidy))
                wide = may_be_rounded(numbers[at][-1])
                digits[at].append(tidy if wide else len(tidy))
                garbled[at] += cells.garbled(column, tidy)
            # A column that is empty at first may turn out to be text.
            if not numeric[at] or exact[at] or not samples[at]:
                texts[at].append(tidy if samples[at] or exact[at] else column)
    table = Table([], rows, dict(dialect.facts))
    if rows:
        for at, name in enumerate(names):
            unit = tidy_unit(suffixes[at]) if numeric[at] and suffixes[at] else dialect.units[at]
            column = Column(name, unit, named=bool(dialect.names[at]))
            column.numbers = np.concatenate(numbers[at]) if numeric[at] else None
            column.digits = _joined_digits(digits[at])
            column.text = pa.concat_arrays(texts[at]) if texts[at] else None
            if column.numbers is not None and not samples[at] and not exact[at]:
                if garbled[at] > np.isfinite(column.numbers).sum():
                    column.numbers, garbled[at] = None, 0
                else:
                    column.text = None
            table.columns.append(column)
    if bad := [name for name, count in zip(names, garbled, strict=True) if count]:
        count = counted(sum(garbled), "cell")
        table.garbled_columns = len(bad)
        where = ", ".join(bad[:3])
        table.remarks.append(("unreadable", f"has {count} with no number (in {where}), left empty"))
    if unclear:
        role = "a decimal mark" if "," in marks else "a mark between thousands"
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

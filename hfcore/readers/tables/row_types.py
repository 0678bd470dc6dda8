"""Splitting a table in which a column says which sensor each row is from."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from hfcore.model.columns import words
from hfcore.readers.tables.clocks import clocks_in
from hfcore.readers.tables.parts import MAX_PARTS
from hfcore.readers.tables.table import Column, Table
from hfcore.timing.units import NO_TIMESTAMP, Array

_SENSOR = re.compile(r"(sensor|device|imu|node|topic|stream)( (id|name|type|location))?")
_ROW_TYPE = re.compile(
    r"((msg|message|record|row|data|packet) )?(type|kind)|tag|name"
    r"|(channel|source|signal|marker)( (id|name|type|location))?"
)
"""These names also suit labels, events or measurements, which is why they need more evidence."""
_FEWEST_ROWS = 5


def names_row_type(name: str) -> bool:
    text = " ".join(words(name))
    return bool(_SENSOR.fullmatch(text) or _ROW_TYPE.fullmatch(text))


def usual_spellings(counts: Mapping[str, int]) -> dict[str, str]:
    """For each type's name, the most frequent of its spellings, such as `acc` for `ACC`."""

    def key(name: str) -> str:
        return unicodedata.normalize("NFKC", name).casefold().strip(" .\0")

    usual = {key(name): name for name in sorted(counts, key=counts.__getitem__)}
    return {name: usual[key(name)] for name in counts}


def _rows_by_value(column: Column) -> dict[str, Array]:
    """Each value's rows, or nothing if there are too many values for them to be sensors."""
    import pyarrow as pa
    import pyarrow.compute as pc

    if column.numbers is not None and (column.numbers.astype(float) % 1 == 0).all():
        values, title = pa.array(column.numbers.astype(np.int64)), f"{column.name} {{}}"
    elif column.numbers is None and column.text is not None:
        values, title = pc.utf8_trim_whitespace(column.text.fill_null("")), "{}"
    else:
        return {}
    coded = values.dictionary_encode()
    if not 1 < len(coded.dictionary) <= min(MAX_PARTS, len(coded) // 2):
        return {}
    codes = np.asarray(coded.indices)
    titles = [title.replace("{}", str(value)) for value in coded.dictionary.to_pylist()]
    usual = usual_spellings(dict(zip(titles, np.bincount(codes).tolist(), strict=True)))
    merged = np.array([titles.index(usual[title]) for title in titles])[codes]
    rows = np.split(np.argsort(merged, kind="stable"), np.cumsum(np.bincount(merged))[:-1])
    groups = {title: own for title, own in zip(titles, rows, strict=False) if len(own)}
    return groups if len(groups) > 1 else {}


def _is_steady(times: Array) -> bool:
    steps = np.diff(times)
    if len(steps) < _FEWEST_ROWS:
        return False
    usual = np.median(steps)
    return bool(usual > 0 and (np.abs(steps - usual) < 0.5 * usual).mean() > 0.9)


def _take_each_others_place(times: Array, rows: Array) -> bool:
    """Whether other rows fill the gaps in these `rows` at their own rate, as marked samples do.

    Another sensor's rows would lie between two samples, and leave no gap.
    """
    steps, strides = np.diff(times[rows]), np.diff(rows)
    known = np.isfinite(steps)
    unbroken, broken = known & (strides == 1), known & (strides > 1)
    if not (unbroken.any() and broken.any()):
        return False
    usual = steps[unbroken].mean()
    return bool(abs(np.median(steps[broken] / strides[broken]) - usual) < 0.2 * abs(usual))


def _run_side_by_side(table: Table, column: Column, groups: list[Array]) -> bool:
    """Whether the groups of rows cover the same time, as sensors do and labels do not."""
    clocks = clocks_in(table, None)
    if not clocks:
        return False
    values = max(clocks, key=lambda clock: clock.rank).values
    times = np.where(values == NO_TIMESTAMP, np.nan, values)
    series = [times[rows][np.isfinite(times[rows])] for rows in groups]
    largest = sorted(series, key=len)[-2:]
    if len(largest[0]) < 2:
        return False
    overlap = min(t.max() for t in largest) - max(t.min() for t in largest)
    if overlap < 0.5 * min(np.ptp(t) for t in largest):
        return False
    if _SENSOR.fullmatch(" ".join(words(column.name))):
        return True
    if _take_each_others_place(times, max(groups, key=len)):
        return False
    # A label that comes and goes leaves a gap in its rows, while a sensor fills its whole span.
    return all(_is_steady(t) and np.ptp(t) < 1.3 * len(t) * np.median(np.diff(t)) for t in largest)


def _part(table: Table, title: str, rows: Array, type_column: Column) -> Table:
    taken = [column.take(rows) for column in table.columns if column is not type_column]
    columns = [column for column in taken if column.filled().any()]
    title = "/".join(filter(None, (table.title, title.strip("/"))))
    return replace(table, columns=columns, rows=len(rows), title=title, remarks=[], notes=[])


def by_row_type(table: Table) -> list[Table]:
    """A table for each sensor, or the table itself if its rows are all of one kind."""
    for at, column in enumerate(table.columns):
        unnamed_text = not column.named and column.numbers is None and at < 3
        if not (unnamed_text or names_row_type(column.name)):
            continue
        rest = [other for other in table.columns if other is not column]
        if sum(other.numbers is not None for other in rest) < 1 or len(rest) < 2:
            continue
        groups = _rows_by_value(column)
        if groups and _run_side_by_side(replace(table, columns=rest), column, [*groups.values()]):
            parts = [_part(table, title, rows, column) for title, rows in groups.items()]
            parts[0].remarks, parts[0].notes = table.remarks, table.notes
            return parts
    return [table]

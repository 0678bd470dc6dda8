"""JSON and JSON Lines files whose records are the rows of a table."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from hfcore.errors import HyperframeError
from hfcore.readers.base import Options
from hfcore.readers.infer_time import epoch_unit, is_time_name
from hfcore.readers.stated import stated_rate
from hfcore.readers.tables import limits
from hfcore.readers.tables.clocks import clocks_in
from hfcore.readers.tables.dialect import MAX_COLUMNS
from hfcore.readers.tables.parts import MAX_PARTS
from hfcore.readers.tables.row_types import names_row_type, usual_spellings
from hfcore.readers.tables.table import Table
from hfcore.readers.tables.text import head_text, whole_text
from hfcore.readers.tables.typed_columns import table_of_cells
from hfcore.text.cells import is_date
from hfcore.timing.units import counted

SUFFIXES = (".json", ".jsonl", ".ndjson")
MAX_BYTES = 2**29
"""Parsed, JSON takes about ten times its size in memory."""
_MAX_DEPTH = 8
_FEWEST_SAMPLES = 20
"""A shorter list of plain values is a setting, such as a 4×4 matrix."""
_KEY = re.compile(r'"([^"\\]{1,60})"\s*:\s*(\[?)')
_LABEL_KEYS = ("annotations", "categories", "licenses", "date_captured", "shapes")
_DECODER = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str)
"""Numbers stay text, so that timestamps keep all their digits."""
_PADDING = " \t\r\n,\0\x1a"

Record = dict[str, str]


def has_timed_records(path: Path) -> bool:
    """Whether a time's name recurs in the file's start, or names a list. Settings have neither."""
    try:
        text = head_text(path, None, 2**16)[0]
    except HyperframeError:
        return False
    keys = _KEY.findall(text)
    if any(key in _LABEL_KEYS for key, _ in keys):
        return False
    found = [(key, bracket) for key, bracket in keys if is_time_name(key)]
    return len(found) > 2 * len(set(found)) or any(bracket for _, bracket in found)


def _documents(text: str) -> tuple[list[Any], int]:
    """The file's one JSON value or those of its lines, and how many of the lines are damaged."""
    try:
        return [_DECODER.decode(text.strip(_PADDING))], 0
    except json.JSONDecodeError:
        lines = list(filter(None, (line.strip(_PADDING) for line in re.split("[\r\n]", text))))
        documents = list(filter(None, map(_record_in, lines)))
        if 2 * len(documents) <= len(lines):
            raise
        return documents, len(lines) - len(documents)


def _record_in(line: str) -> Any:
    with suppress(json.JSONDecodeError):
        return _DECODER.decode(line) if line[0] in "{[" else None
    return None


def _cells(value: Any, name: str = "", depth: int = 0) -> Iterator[tuple[str, str]]:
    """A record's values, with nested ones under names such as `pose.position.0`."""
    if isinstance(value, dict | list) and depth < _MAX_DEPTH:
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _cells(inner, f"{name}.{key}" if name else str(key), depth + 1)
    elif value is not None:
        yield name, str(value)


def _as_rows(value: Any) -> list[Any] | None:
    """The rows of a list of records, or of one of the ways to write a table as an object."""
    if isinstance(value, list):
        return value if len(value) > 1 and isinstance(value[0], dict | list) else None
    if not isinstance(value, dict) or not value:
        return None
    names, rows = value.get("columns"), value.get("data")
    if (
        isinstance(names, list)
        and isinstance(rows, list)
        and all(isinstance(r, list) for r in rows)
    ):
        records = [dict(zip(map(str, names), row, strict=False)) for row in rows]
        index = value.get("index")
        if isinstance(index, list) and len(index) == len(rows) and _are_times(index):
            return [{"time": time} | row for time, row in zip(index, records, strict=True)]
        return records
    if _are_times(value) and all(isinstance(row, dict) for row in value.values()):
        return [{"time": time} | row for time, row in value.items()]
    times = next((c for key, c in value.items() if is_time_name(key) and _is_column(c)), None)
    if times is None:
        first = next(iter(value.values()))
        if not (isinstance(first, dict) and _are_times(first) and _is_plain(first.values())):
            return None
        by_time = {name: c for name, c in value.items() if isinstance(c, dict)}
        return [{"time": t} | {name: c.get(t) for name, c in by_time.items()} for t in first]
    alike = dict(_columns_like(times, value))
    keys = times if isinstance(times, dict) else range(len(times))
    return [{name: _item(column, key) for name, column in alike.items()} for key in keys]


def _are_times(keys: Collection[Any]) -> bool:
    """Whether an index holds dates or Unix times, as pandas writes for a frame indexed by time."""
    first = str(next(iter(keys), ""))
    is_unix = re.fullmatch(r"\d{9,19}(\.\d+)?", first) and epoch_unit(np.array([float(first)]))
    return len(keys) > 1 and bool(is_unix or is_date(first))


def _is_plain(values: Iterable[Any]) -> bool:
    return not any(isinstance(value, dict | list) for value in values)


def _columns_like(times: Any, group: dict[str, Any], depth: int = 0) -> Iterator[tuple[str, Any]]:
    """The columns as long as `times`, and those of the groups inside that have no time."""
    for key, inner in group.items():
        if type(inner) is type(times) and len(inner) == len(times):
            yield key, inner
        elif isinstance(inner, dict) and depth < _MAX_DEPTH and not any(map(is_time_name, inner)):
            for name, column in _columns_like(times, inner, depth + 1):
                yield f"{key}.{name}", column


def _is_column(value: Any) -> bool:
    """A list, or a dict by row number as pandas writes."""
    numbered = isinstance(value, dict) and all(map(str.isdecimal, value))
    return (isinstance(value, list) or numbered) and len(value) > 1


def _item(column: Any, key: Any) -> Any:
    return column.get(key) if isinstance(column, dict) else column[key]


def _lists_in(
    value: Any, path: tuple[str, ...], above: Record, taken: Collection[str] = ()
) -> Iterator[tuple[str, list[Any], Record]]:
    """Each table under `value` with its path, and the plain values beside it and above it.

    `taken` are the columns of a table further up, named from `value` down.
    """
    facts = _facts_of(value)
    facts |= {key: fact for key, fact in above.items() if key not in facts}
    rows = _as_rows(value)
    if rows is not None:
        yield "/".join(path), rows, facts
    elif isinstance(value, list) and len(value) >= _FEWEST_SAMPLES and _is_plain(value):
        yield "/".join(path), [{path[-1] if path else "0": item} for item in value], facts
    if not isinstance(value, dict) or len(path) > _MAX_DEPTH or _are_times(value):
        return
    if rows:
        taken = {*rows[0], "columns", "data", "index"}
    for key, inner in value.items():
        if key not in taken:
            own = {name.removeprefix(f"{key}.") for name in taken if name.startswith(f"{key}.")}
            yield from _lists_in(inner, (*path, key), facts, own)


def _facts_of(value: Any, depth: int = 0) -> Record:
    """An object's plain values, then those of the objects inside that hold no samples."""
    if not isinstance(value, dict) or depth > _MAX_DEPTH or _are_times(value):
        return {}
    facts = {key: str(inner) for key, inner in value.items() if isinstance(inner, str | bool)}
    for inner in value.values():
        if isinstance(inner, dict) and not any(map(_holds_samples, [inner, *inner.values()])):
            facts |= {k: v for k, v in _facts_of(inner, depth + 1).items() if k not in facts}
    return facts


def _holds_samples(value: Any) -> bool:
    is_table = isinstance(value, list) and _as_rows(value) is not None
    return is_table or (_is_column(value) and len(value) >= _FEWEST_SAMPLES)


def _by_type(records: list[Record]) -> dict[str, list[Record]]:
    """The records by their type, if a key names it and the types differ in their other keys."""
    for key in filter(names_row_type, records[len(records) // 2]):
        groups: dict[str, list[Record]] = {}
        usual = usual_spellings(Counter(record.get(key, "") for record in records))
        for record in records:
            groups.setdefault(usual[record.get(key, "")], []).append(record)
        shapes = {frozenset().union(*group) for group in groups.values()}
        if len(shapes) > 1 and len(groups) <= MAX_PARTS:
            for record in records:
                record.pop(key, None)
            return groups
    return {"": records}


def _table(records: list[Record], options: Options) -> Table:
    names = list({name: None for record in records for name in record})
    if len(names) > MAX_COLUMNS:
        raise HyperframeError(
            f"its records have over {MAX_COLUMNS:,} fields. Put each sample in a record.",
            code="too_large",
        )
    limits.check_cells(len(names) * len(records))
    columns = [[record.get(name, "") for record in records] for name in names]
    unnamed = all(map(str.isdecimal, names))
    table = table_of_cells([""] * len(names) if unnamed else names, columns, options)
    table.preview = "\n".join(str(record)[:200] for record in islice(records, 8))
    return table


def _has_time(table: Table) -> bool:
    return any(clock.steady and clock.rank[0] for clock in clocks_in(table, None))


def read_json(path: Path, options: Options) -> list[Table]:
    documents, damaged = _documents(whole_text(path, options.encoding, MAX_BYTES))
    tables = []
    root = documents[0] if len(documents) == 1 else documents
    for title, rows, facts in _lists_in(root, (), {}):
        for kind, records in _by_type([dict(_cells(row)) for row in rows]).items():
            table = _table(records, options)
            table.title = "/".join(filter(None, (title, kind.strip("/"))))
            table.facts = facts
            tables.append(table)
    # Labels and settings have lists too, under keys of their own.
    timed = options.rate or any(stated_rate(t.facts.items()) or _has_time(t) for t in tables)
    if not tables or (isinstance(root, dict) and not timed):
        raise HyperframeError(
            "it has no list of records with times. If it holds labels, open their recording and "
            "import it. If it holds samples, pass --rate.",
            options=["rate"],
        )
    if damaged:
        remark = f"has {counted(damaged, 'cut or garbled line')}, left out"
        tables[0].remarks.append(("unreadable", remark))
    return tables

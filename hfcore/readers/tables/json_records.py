"""JSON and JSON Lines files whose records are the rows of a table."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from hfcore.errors import HyperframeError
from hfcore.readers.base import Options
from hfcore.readers.infer_time import is_time_name
from hfcore.readers.stated import stated_rate
from hfcore.readers.tables import limits
from hfcore.readers.tables.clocks import clocks_in
from hfcore.readers.tables.dialect import MAX_COLUMNS
from hfcore.readers.tables.parts import MAX_PARTS
from hfcore.readers.tables.row_types import names_row_type, usual_spellings
from hfcore.readers.tables.table import Table
from hfcore.readers.tables.text import head_text, whole_text
from hfcore.readers.tables.typed_columns import table_of_cells
from hfcore.timing.units import counted

SUFFIXES = (".json", ".jsonl", ".ndjson")
MAX_BYTES = 2**29
"""Parsed, JSON takes about ten times its size in memory."""
_MAX_DEPTH = 8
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
    """The rows of a list of records, or of one of the ways to write a table by columns."""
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
        return [dict(zip(map(str, names), row, strict=False)) for row in rows]
    times = next((c for key, c in value.items() if is_time_name(key) and _is_column(c)), None)
    if times is None:
        return None
    alike = {k: c for k, c in value.items() if type(c) is type(times) and len(c) == len(times)}
    keys = times if isinstance(times, dict) else range(len(times))
    return [{name: _item(column, key) for name, column in alike.items()} for key in keys]


def _is_column(value: Any) -> bool:
    """A list, or a dict by row number as pandas writes."""
    numbered = isinstance(value, dict) and all(map(str.isdecimal, value))
    return (isinstance(value, list) or numbered) and len(value) > 1


def _item(column: Any, key: Any) -> Any:
    return column.get(key) if isinstance(column, dict) else column[key]


def _lists_in(value: Any, title: str, facts: Record, depth: int = 0) -> Iterator[tuple[str, Any]]:
    """Each table under `value` with its path. The plain values beside them go into `facts`."""
    rows = _as_rows(value)
    if rows is not None:
        yield title, rows
    if not isinstance(value, dict) or depth > _MAX_DEPTH:
        return
    for key, inner in value.items():
        if isinstance(inner, str | bool):
            facts[key] = str(inner)
        elif rows is None or not (key in rows[0] or key in ("columns", "data", "index")):
            yield from _lists_in(inner, f"{title}/{key}" if title else key, facts, depth + 1)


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
    facts: Record = {}
    tables = []
    root = documents[0] if len(documents) == 1 else documents
    for title, rows in _lists_in(root, "", facts):
        for kind, records in _by_type([dict(_cells(row)) for row in rows]).items():
            table = _table(records, options)
            table.title = "/".join(filter(None, (title, kind.strip("/"))))
            table.facts = facts
            tables.append(table)
    # Labels and settings have lists too, under keys of their own.
    timed = options.rate or stated_rate(facts.items()) or any(map(_has_time, tables))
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

"""Parsing a column of dates or times of day, without a step in Python for each row.

Cells that differ only in their digits share a layout. A pattern is matched once for each layout,
and tells where each field's digits lie in all of its cells.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from hfcore.errors import HyperframeError
from hfcore.timing.units import NO_TIMESTAMP, SECOND, Array, date_ns

_MAX_LENGTH = 64
_CLOCK = (
    r"(?P<hour>\d{1,2}):(?P<minute>\d\d)(?::(?P<second>\d\d))?(?:[.,:](?P<part>\d+))?"
    r"\s*(?P<am_pm>[ap]\.?m\.?)?"
)
_OFFSET = r"(?:(?P<sign>[+-])(?P<zone_hour>\d\d):?(?P<zone_minute>\d\d)?)?"
_DAY = (
    r"(?P<a>\d{1,4}|[a-z]{3,9}\.?)[-/. ]\s?(?P<b>\d{1,2}|[a-z]{3,9}\.?)(?:st|nd|rd|th)?,?"
    r"[-/. ]\s?(?P<c>\d{1,4})"
)
_UNPADDED = _CLOCK.replace(r">\d\d)", r">\d\d?)")
_DATE = re.compile(
    rf"(?i)(?:[a-z]{{3,9}},? )??{_DAY}(?:(?:,? +|[t_]){_UNPADDED}\s*(?:z|utc|gmt)?\s*{_OFFSET})?"
)
TIME_OF_DAY = re.compile(rf"(?i)(?:(?P<days>\d{{1,4}}) days?,? )?{_CLOCK}z?")
_COMPACT = re.compile(
    r"(?P<a>\d{4})(?P<b>\d\d)(?P<c>\d\d)T(?P<hour>\d\d)(?P<minute>\d\d)(?P<second>\d\d)"
    rf"(?:[.,](?P<part>\d+))?Z?{_OFFSET}"
)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_FRACTION_DIGITS = 9
_DIGITS_TO_ZERO = bytes.maketrans(b"123456789", b"0" * 9)


def is_date(cell: str) -> bool:
    if len(cell) > _MAX_LENGTH:
        return False
    if found := _DATE.fullmatch(cell):
        named = [part[:3].lower() for part in found.group("a", "b") if not part.isdigit()]
        dated = bool(found["hour"]) or len(found["c"]) in (2, 4) or len(found["a"]) == 4
        return dated and len(named) < 2 and all(name in _MONTHS for name in named)
    return bool(TIME_OF_DAY.fullmatch(cell) or _COMPACT.fullmatch(cell))


@dataclass(frozen=True)
class _Cells:
    """The cells of one layout."""

    data: Array
    starts: Array
    """Where each cell's text begins in `data`."""
    found: re.Match[str]

    def text(self, field: str) -> str:
        """A field's text in the layout, where every digit is 0."""
        return self.found.groupdict().get(field) or ""

    def number(self, field: str) -> Array:
        """A field's digits in each cell, as a number. An absent field is 0."""
        values = np.zeros(len(self.starts), np.int64)
        if self.text(field).isdigit():
            first = len(self.found.string[: self.found.start(field)].encode())
            for at in range(first, first + min(len(self.text(field)), _FRACTION_DIGITS)):
                values *= 10
                values += self.data[at:].take(self.starts) - ord("0")
        return values


def _clock_ns(cells: _Cells) -> Array:
    hour, minute, second = map(cells.number, ("hour", "minute", "second"))
    part, am_pm = cells.text("part"), cells.text("am_pm")
    if am_pm:
        hour = hour % 12 + 12 * (am_pm[0] in "pP")
    elif part and not cells.text("second"):  # A stopwatch's minutes and seconds.
        hour, minute, second = second, hour, minute
    zone = cells.number("zone_hour") * 60 + cells.number("zone_minute")
    minutes = (cells.number("days") * 24 + hour) * 60 + minute
    minutes += zone if cells.text("sign") == "-" else -zone
    fraction_ns = cells.number("part") * 10 ** max(_FRACTION_DIGITS - len(part), 0)
    clock_ns = (minutes * 60 + second) * SECOND + fraction_ns
    if cells.found.re is _COMPACT:  # With no separators, only the ranges show that it is a time.
        clock_ns[(hour > 23) | (minute > 59) | (second > 59)] = NO_TIMESTAMP
    return np.asarray(clock_ns)


def _day_ns(texts: list[str], numbers: list[int], day_first: bool) -> int:
    try:
        a, b, c = (
            number if text.isdigit() else -1 - _MONTHS.index(text[:3].lower())
            for text, number in zip(texts, numbers, strict=True)
        )
        if len(texts[0]) == 4 and a > 0:
            year, month, day = a, b, c
        else:
            year = c if len(texts[2]) == 4 else c + (2000 if c < 70 else 1900)
            day, month = (a, b) if b < 0 or (day_first and a > 0) else (b, a)
        return date_ns(f"{year:04}-{abs(month):02}-{day:02}")
    except (HyperframeError, ValueError):
        return NO_TIMESTAMP


def _timestamps(cells: _Cells) -> Array:
    clock_ns = _clock_ns(cells)
    if not cells.text("a"):
        return np.stack([clock_ns, clock_ns])
    texts, fields = [cells.text(name) for name in "abc"], [cells.number(name) for name in "abc"]
    key = (fields[0] * 100 + fields[1]) * 10_000 + fields[2]
    _, firsts, which = np.unique(key, return_index=True, return_inverse=True)
    distinct = np.column_stack([field[firsts] for field in fields]).tolist()
    days = [[_day_ns(texts, day, day_first) for day in distinct] for day_first in (False, True)]
    days_ns = np.array(days, np.int64).take(which, axis=1)
    unknown = (days_ns == NO_TIMESTAMP) | (clock_ns == NO_TIMESTAMP)
    return np.where(unknown, NO_TIMESTAMP, days_ns + clock_ns)


def _other_iso_ns(text: str) -> int:
    try:
        return date_ns(text)
    except HyperframeError:
        return NO_TIMESTAMP


def _layouts(data: bytes, offsets: Array) -> Iterator[tuple[str, Array]]:
    """Each layout with its rows, in the order of their first cells."""
    import pyarrow as pa

    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(data.translate(_DIGITS_TO_ZERO))]
    coded = pa.Array.from_buffers(pa.large_string(), len(offsets) - 1, buffers).dictionary_encode()
    codes = np.asarray(coded.indices)
    rows = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
    return zip(coded.dictionary.to_pylist(), rows, strict=False)


def parse_dates(column: Any) -> tuple[Array, Array, str]:
    """An Arrow text column in nanoseconds, read with the month first and with the day first.

    Also returns its first date as text. Cells that are not dates give `NO_TIMESTAMP`.
    """
    import pyarrow as pa

    column = column.cast(pa.large_string()).fill_null("")
    _, offset_buffer, data_buffer = column.buffers()
    offsets = np.frombuffer(offset_buffer, np.int64)[column.offset :][: len(column) + 1]
    data = data_buffer.to_pybytes() if data_buffer else b""
    readings = np.full((2, len(column)), NO_TIMESTAMP)
    example = ""
    for padded, rows in _layouts(data, offsets):
        layout = padded.strip()
        if len(layout) > _MAX_LENGTH or "0" not in layout:
            continue
        if not example and is_date(layout):
            example = column[int(rows[0])].as_py().strip()
        found = (
            TIME_OF_DAY.fullmatch(layout) or _DATE.fullmatch(layout) or _COMPACT.fullmatch(layout)
        )
        if found:
            starts = offsets[rows] + len(padded[: padded.index(layout)].encode())
            readings[:, rows] = _timestamps(_Cells(np.frombuffer(data, np.uint8), starts, found))
        elif layout.startswith("0000"):
            readings[:, rows] = list(map(_other_iso_ns, column.take(rows).to_pylist()))
    return readings[0], readings[1], example

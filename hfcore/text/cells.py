"""Parsing numbers and dates as people and spreadsheets write them, one column at a time."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np

from hfcore.errors import HyperframeError
from hfcore.text.dates import TIME_OF_DAY, parse_dates
from hfcore.text.dates import is_date as is_date
from hfcore.timing.units import DAY_NS, LIMIT_NS, NO_TIMESTAMP, SECOND, UNIT_NS, Array, decimal_ns

_PLAIN = r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?"
_GROUPING = "'’ \u00a0\u202f\u2009"
UNIT = (
    r"%|°[CF]?|deg ?[CF]|[kmµunch]?(?:s|sec|m|g|V|A|T|Pa|Hz|N|Nm|W|bar|rad|deg|K|C|ohm)"
    r"|dps|rpm|lux|dB|min|h|(?:k?m|rad|deg|°)/(?:s|h)(?:²|\^?2)?"
)
_SUFFIX = re.compile(rf"(?<=\d) ?({UNIT})$")
_NUMBER = re.compile(
    rf"(?i)'?[+\-−]?(?:(?:\d+|\d{{1,3}}(?:[.,{_GROUPING}]\d{{2,3}})+)(?:[.,]\d*)?|[.,]\d+)"
    r"(?:[ed][+\-−]?\d+)?-?|[+-]?inf(?:inity)?|true|false|\(\d[\d.,]*\)"
)
_SHORT_DECIMAL = re.compile(r"-?\d{1,30}(?:\.\d{1,30})?")
_MISSING_VALUE = re.compile(
    r"(?i)|-+|[–—?.]|-?nan(\(ind\))?|nat|n/?a|null|none|nil|#[a-z/0]+[!?]?|\\n"
)
_CELLS_AT_ONCE = 2**16
_PROBED_ROWS = 100
"""A cast that fails is slow, so it is tried on the first rows before the rest."""


def texts_of(values: Array) -> list[str]:
    return [v.decode(errors="replace") if isinstance(v, bytes) else str(v) for v in values.tolist()]


def is_absent(cell: str) -> bool:
    return bool(_MISSING_VALUE.fullmatch(cell))


def is_number(cell: str) -> bool:
    if _SHORT_DECIMAL.fullmatch(cell):  # Nearly every cell is one, and this is far quicker.
        return True
    dotted_date = cell.count(".") == 2 and is_date(cell)
    return len(cell) < 400 and bool(_NUMBER.fullmatch(_SUFFIX.sub("", cell))) and not dotted_date


def unit_in(cells: Iterable[str]) -> str:
    """The unit that most of these numbers are written with."""
    units = Counter(found[1] if (found := _SUFFIX.search(cell)) else "" for cell in cells)
    return units.most_common(1)[0][0] if units else ""


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The decimal mark, `.` or `,`, that the unambiguous numbers use; `None` if there are none."""
    votes = {".": 0, ",": 0}
    for cell in cells:
        cell = _SUFFIX.sub("", cell)
        marks = [mark for mark in cell if mark in ".,"]
        if not marks or not is_number(cell):
            continue
        if len(marks) > 1 and len(set(marks)) == 1:
            votes["," if marks[0] == "." else "."] += 1
        elif len(marks) > 1 or not re.fullmatch(r"[+\-−]?[1-9]\d{0,2}[.,]\d{3}", cell):
            votes[marks[-1]] += 1
    return max(votes, key=lambda mark: votes[mark]) if any(votes.values()) else None


def parse_numbers(column: Any, mark: str, unit: str = "") -> tuple[Any, Array]:
    """An Arrow text column with its numbers in plain form and other cells null, and its values."""
    import pyarrow as pa
    import pyarrow.compute as pc

    if mark == ".":
        with suppress(pa.ArrowInvalid):
            return column, floats(column)
    column = pc.utf8_trim_whitespace(column)
    if unit:
        column = pc.replace_substring_regex(column, rf" ?\Q{unit}\E$", "")
    if mark == ",":
        grouped = pc.match_substring_regex(column, r",|^[+\-−]?[1-9]\d{0,2}(\.\d{3})+$")
        swapped = pc.replace_substring(pc.replace_substring(column, ".", ""), ",", ".")
        column = pc.if_else(grouped, swapped, column)
    column = pc.if_else(pc.equal(column, ""), None, column)
    with suppress(pa.ArrowInvalid):
        return column, floats(column)
    column = pc.utf8_lower(pc.utf8_normalize(column, "NFKC"))
    changes = (
        (rf"(\d)[,{_GROUPING}](\d{{3}})", r"\1\2"), (rf"(\d)[,{_GROUPING}](\d{{3}})", r"\1\2"),
        (r"^([+\-]?\d+),(\d+)$", r"\1.\2"), ("−", "-"), ("^'", ""), (r"(\d)d", r"\1e"),
        (r"^\((.*)\)$", r"-\1"), (r"^(.*\d)-$", r"-\1"), ("^true$", "1"), ("^false$", "0"),
    )  # fmt: skip
    for pattern, replacement in changes:
        column = pc.replace_substring_regex(column, pattern, replacement)
    is_plain = pc.match_substring_regex(column, rf"^({_PLAIN}|[+-]?inf(inity)?)$")
    column = pc.if_else(is_plain, column, None)
    return column, floats(column)


def garbled(column: Any, tidy: Any) -> int:
    """How many cells hold neither a number nor a usual marker for a missing value."""
    import pyarrow.compute as pc

    odd = pc.value_counts(column.filter(pc.is_null(tidy))).to_pylist() if tidy.null_count else []
    return sum(cell["counts"] for cell in odd if not is_absent(cell["values"].strip()))


def floats(tidy: Any) -> Array:
    import pyarrow as pa
    import pyarrow.compute as pc

    return np.asarray(pc.cast(tidy, pa.float64()).to_numpy(zero_copy_only=False))


def exact_ns(tidy: Any, unit: str) -> Array:
    """Decimal text as nanoseconds, without passing through a float."""
    out = np.empty(len(tidy), np.int64)
    for start in range(0, len(tidy), _CELLS_AT_ONCE):
        rows = slice(start, start + _CELLS_AT_ONCE)
        out[rows] = _exact_ns(tidy[rows], unit)
    return out


def _exact_ns(tidy: Any, unit: str) -> Array:
    import pyarrow as pa
    import pyarrow.compute as pc

    def one(text: str | None) -> int:
        try:
            return NO_TIMESTAMP if text is None else decimal_ns(text, unit)
        except HyperframeError:
            return NO_TIMESTAMP

    digits = len(str(UNIT_NS[unit])) - 1
    pattern = r"^(?P<whole>\d{1,19})(?:\.(?P<part>\d*))?$"
    parts = pc.extract_regex(tidy, pattern)
    values = floats(tidy)
    quick = np.asarray(pc.is_valid(parts)) & (np.abs(values) < LIMIT_NS / UNIT_NS[unit])
    out = np.full(len(values), NO_TIMESTAMP)
    if unit in ("min", "h"):
        quick[:] = False
    elif quick.any():
        chosen = parts.filter(pa.array(quick))
        whole, part = (pc.struct_field(chosen, name) for name in ("whole", "part"))
        part = pc.utf8_slice_codeunits(pc.utf8_rpad(part, digits + 1, "0"), 0, digits + 1)
        whole, part = (np.asarray(pc.cast(text, pa.int64())) for text in (whole, part))
        out[quick] = whole * UNIT_NS[unit] + (part + 5) // 10
    rest = np.flatnonzero(~quick & np.isfinite(values))
    out[rest] = [one(text) for text in tidy.take(rest).to_pylist()]
    return out


def dates_ns(column: Any, order: str | None = None) -> tuple[Array, str]:
    """Parse an Arrow column of dates or times of day into nanoseconds.

    `order` is "day-first" or "month-first". Also returns a remark if it had to be guessed.
    """
    import pyarrow as pa
    import pyarrow.compute as pc

    for zone in (None, "UTC"):
        with suppress(pa.ArrowInvalid):
            pc.cast(column[:_PROBED_ROWS], pa.timestamp("ns", zone))
            return np.asarray(pc.cast(column, pa.timestamp("ns", zone))).view(np.int64), ""
    timestamps, other, example = parse_dates(column)
    if TIME_OF_DAY.fullmatch(example):
        known = timestamps != NO_TIMESTAMP
        turn = DAY_NS if example.count(":") > 1 or "." not in example else 3600 * SECOND
        timestamps[known] = unwrapped(timestamps[known], turn)
        return timestamps, ""
    # Dates with dots or dashes usually have the day first, and dates with slashes the month.
    day_first = order == "day-first" if order else "/" not in example
    if day_first:
        timestamps, other = other, timestamps
    if order or not re.match(r"\d\d?[-/.]\d\d?[-/.]", example):
        return timestamps, ""

    def implausibility(reading: Array) -> tuple[int, int]:
        known = reading[reading != NO_TIMESTAMP]
        return len(reading) - len(known), int(np.abs(np.diff(known) // SECOND).sum())

    usual, swapped = implausibility(timestamps), implausibility(other)
    if usual != swapped:
        return timestamps if usual < swapped else other, ""
    if "." in example[:3] or np.array_equal(timestamps, other):
        return timestamps, ""
    return timestamps, f"{example!r} is read with the {'day' if day_first else 'month'} first"


def unwrapped(values: Array, turn: int) -> Array:
    """Unwrap a counter that restarts from zero at `turn`, so that it keeps increasing."""
    wraps = np.diff(values, prepend=values[:1]) < -0.75 * turn
    return values + np.cumsum(wraps) * turn if wraps.any() else values

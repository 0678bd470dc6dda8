"""Finding the columns of a table that could hold its timestamps, alone or in combination."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from hfcore.model.columns import words
from hfcore.readers import infer_time
from hfcore.readers.tables.table import Column, Table
from hfcore.text import cells
from hfcore.timing.units import DAY_NS, NO_TIMESTAMP, SECOND, UNIT_NS, Array, timestamps_ns

SPREADSHEET_DAYS = "its numbers are read as a spreadsheet's days"
_FRACTION_NAMES = {"ns": "nsec nsecs nanosec nanos nanoseconds", "us": "usec usecs"}
_SAMPLED_ROWS = 5000
_CALENDAR = ("year", "month", "day", "hour", "minute", "second")
_SPREADSHEET_EPOCH_DAYS = 25569


@dataclass
class Clock:
    name: str
    columns: list[Column]
    values: Array
    """Nanoseconds if `dated`; otherwise numbers whose unit is not known yet."""
    dated: bool = False
    remark: str = ""

    @property
    def steady(self) -> bool:
        """Whether the values mostly run one way. If not, they are a measurement, not timestamps."""
        known = self.values[np.isfinite(self.values) & (self.values != NO_TIMESTAMP)]
        return abs(infer_time.advances(known)) >= 0.5 * int((known[1:] != known[:-1]).sum())

    @property
    def is_unix(self) -> bool:
        return self.rank[-1]

    @property
    def plainly_time(self) -> bool:
        named = (words(self.name) or [""])[0] in ("time", "timestamp", "stamp")
        return self.dated or named or self.is_unix

    @property
    def rank(self) -> tuple[bool, int, bool, bool, bool]:
        """A sort key for choosing a clock.

        It prefers a clock that advances, with the most distinct values, then a message's header
        timestamp, then sub-millisecond resolution, then a Unix time.
        """
        known = self.values[self.values != NO_TIMESTAMP] if self.dated else self.values
        known = known[np.isfinite(known)]
        steps = abs(infer_time.advances(self.values))
        distinct = round(40 * steps / max(len(self.values) - 1, 1))
        counts = not self.dated and len(known) > 1 and (np.diff(known[:_SAMPLED_ROWS]) == 1).all()
        epoch = infer_time.epoch_unit(known[:_SAMPLED_ROWS])
        unit = (
            "ns" if self.dated else epoch or infer_time.named_unit(self.name, self.columns[0].unit)
        )
        scale = UNIT_NS[unit] / 1e6 if unit else 0
        millis = np.diff(known[:_SAMPLED_ROWS]) * scale
        rounding = 4 * scale * np.spacing(np.abs(known[:_SAMPLED_ROWS]).max(initial=0))
        fine = bool((np.abs(millis - np.rint(millis)) > rounding).any())
        captured = "header" in words(self.name)
        return steps > 0, distinct - bool(counts and not epoch), captured, fine, epoch is not None


def _from_numeric_date(column: Column) -> Clock | None:
    """A clock from dates stored as one number: 20240314120000, or a spreadsheet's serial date."""
    assert column.numbers is not None
    typical = np.nanmedian(column.numbers[np.isfinite(column.numbers)][:_SAMPLED_ROWS])
    if column.text is not None and 1.99e13 < typical < 2.1e13:
        import pyarrow.compute as pc

        dates = pc.replace_substring_regex(column.text, r"^(\d{8})(\d{6})", r"\1T\2")
        timestamps = cells.dates_ns(dates)[0]
        valid = (timestamps != NO_TIMESTAMP).sum() == np.isfinite(column.numbers).sum()
        return Clock(column.name, [column], timestamps, True) if valid else None
    if 35_000 < typical < 60_000 and {"date", "datum", "datetime"} & set(words(column.name)):
        # A serial date is accurate only to the millisecond.
        days = (
            np.where(np.abs(column.numbers) < 1e5, column.numbers, np.nan) - _SPREADSHEET_EPOCH_DAYS
        )
        timestamps = timestamps_ns(np.rint(days * 86_400_000), "ms")
        return Clock(column.name, [column], timestamps, True, SPREADSHEET_DAYS)
    return None


def _from_calendar(table: Table) -> Clock | None:
    """A clock from separate columns for the year, month, day, hour, minute and second."""
    named = {c.name.lower().rstrip("s"): c for c in table.columns if c.numbers is not None}
    if not named.keys() >= set(_CALENDAR):
        return None
    columns = [named[name] for name in _CALENDAR]
    parts = np.array([column.numbers for column in columns], float)
    known = (np.abs(parts) < 2200).all(0) & (parts[0] > 1900)
    year, month, day, hour, minute, second = np.where(known, parts, 0)
    months = np.where(known, (year - 1970) * 12 + month - 1, 0).astype(np.int64).astype("M8[M]")
    timestamps = timestamps_ns(months) + timestamps_ns(
        (((day - 1) * 24 + hour) * 60 + minute) * 60 + second
    )
    timestamps = np.where(known, timestamps, NO_TIMESTAMP)
    return Clock("year to second", columns, timestamps, True) if known.any() else None


def clock_of(column: Column, date_order: str | None) -> Clock | None:
    if column.dates_ns is not None:
        return Clock(column.name, [column], column.dates_ns, True)
    if column.numbers is not None:
        known = column.numbers.dtype.kind != "b" and np.isfinite(column.numbers).any()
        return (
            (_from_numeric_date(column) or Clock(column.name, [column], column.numbers))
            if known
            else None
        )
    sample = [text.strip() for text in column.text[:200].to_pylist() if text and text.strip()]
    if 2 * sum(map(cells.is_date, sample)) > len(sample):
        timestamps, remark = cells.dates_ns(column.text, date_order)
        return Clock(column.name, [column], timestamps, True, remark)
    if 2 * sum(map(cells.is_number, sample)) > len(sample):
        mark = cells.decimal_mark(sample) or "."
        column.text, column.numbers = cells.parse_numbers(column.text, mark)
        return clock_of(column, date_order)
    return None


def _from_seconds_and_fraction(first: Column, second: Column) -> Clock | None:
    """A clock from a column of whole seconds and a column of their fraction, as ROS writes them."""
    a, b = words(first.name) or [""], words(second.name) or [""]
    unit = next((unit for unit, names in _FRACTION_NAMES.items() if b[-1] in names.split()), None)
    if not unit or a[-1] not in ("sec", "secs", "seconds") or a[:-1] != b[:-1]:
        return None
    if first.numbers is None or second.numbers is None:
        return None
    if (
        np.nanmax(second.numbers, initial=0) * UNIT_NS[unit] >= SECOND
        or np.nanmax(first.numbers, initial=0) > 9e9
    ):
        return None
    whole, part = timestamps_ns(first.numbers), timestamps_ns(second.numbers, unit)
    timestamps = np.where(
        (whole == NO_TIMESTAMP) | (part == NO_TIMESTAMP), NO_TIMESTAMP, whole + part
    )
    return Clock(first.name, [first, second], timestamps, True)


def _from_date_and_time(day: Clock, clock: Clock) -> Clock | None:
    """A clock from a date column and a time-of-day column."""
    if not (day.dated and clock.dated):
        return None
    known = (day.values != NO_TIMESTAMP) & (clock.values != NO_TIMESTAMP)
    days, times = day.values[known], clock.values[known]
    if not known.any() or (days % DAY_NS).any() or days[0] < DAY_NS or times[0] >= DAY_NS:
        return None
    timestamps = np.where(known, day.values + clock.values % DAY_NS, NO_TIMESTAMP)
    return Clock(clock.name, [*day.columns, *clock.columns], timestamps, True, day.remark)


def _looks_like_time(column: Column, has_header: bool) -> bool:
    """Whether a column that is not named like a time still increases as timestamps do."""
    values = column.numbers[np.isfinite(column.numbers)] if column.numbers is not None else ()
    steps = np.diff(np.asarray(values[:_SAMPLED_ROWS], float))
    if len(values) and infer_time.epoch_unit(np.asarray(values[:_SAMPLED_ROWS])):
        return bool((steps >= 0).sum() >= 0.9 * len(steps))
    if len(steps) < 2 or (has_header and column.named and column.unit not in UNIT_NS):
        return False
    usual = np.median(steps)
    steady = (np.abs(steps - usual) <= 0.5 * usual).mean() > 0.8 and (steps > 0).mean() > 0.95
    return bool(steady and not (steps == 1).all())


def clocks_in(table: Table, date_order: str | None) -> list[Clock]:
    has_header = any(column.named for column in table.columns)
    clocks = []
    for at, column in enumerate(table.columns):
        named = column.named and infer_time.is_time_name(column.name)
        # Without a name, only the first column is trusted, or one too large to be a measurement.
        large = not has_header and column.numbers is not None and column.numbers[0] > 1e8
        likely = named or ((at == 0 or large) and _looks_like_time(column, has_header))
        clock = clock_of(column, date_order) if likely or column.numbers is None else None
        if clock and (clock.dated or likely or at == 0):
            clocks.append(clock)
    pairs = [
        _from_seconds_and_fraction(a, b)
        for a, b in zip(table.columns, table.columns[1:], strict=False)
    ]
    pairs += [_from_date_and_time(a, b) for a in clocks[:8] for b in clocks[:8] if a is not b]
    joined = [pair for pair in (*pairs, _from_calendar(table)) if pair]
    parts = [column for pair in joined for column in pair.columns]
    return joined + [clock for clock in clocks if clock.columns[0] not in parts]

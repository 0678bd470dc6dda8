"""Which of a table's columns is its time."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

import numpy as np

from hfcore.errors import UndecidedError
from hfcore.model.columns import split_unit, words
from hfcore.model.finding import Finding, assumed
from hfcore.readers import timebase
from hfcore.readers.base import Options
from hfcore.readers.tables import cells
from hfcore.readers.tables.table import Column, Table
from hfcore.timing.units import NO_STAMP, SECOND, UNIT_NS, Array, stamps_ns

_COUNTER = re.compile(r"(packet |sample |frame )?(counter|count|number|no|index)|sample|frame")
_PARTS = {"ns": "nsec nsecs nanosec nanos nanoseconds", "us": "usec usecs"}
_DAY_NS = 86400 * SECOND
_JUDGED_ROWS = 5000


@dataclass
class Timing:
    """Either `stamps_ns`, or a `rate` that counts from `first_ns`."""

    stamps_ns: Array | None = None
    rate: float | None = None
    first_ns: int = 0
    used: list[Column] = field(default_factory=list)
    """The columns that are clocks and not measurements."""
    findings: list[Finding] = field(default_factory=list)


@dataclass
class _Clock:
    name: str
    columns: list[Column]
    values: Array
    """Nanoseconds if `dated`, or else numbers in a unit yet to be found."""
    dated: bool = False
    remark: str = ""

    @property
    def steady(self) -> bool:
        """A column that is called a time, yet wanders up and down, measures something."""
        known = self.values[np.isfinite(self.values) & (self.values != NO_STAMP)]
        return abs(timebase.advances(known)) >= 0.5 * np.count_nonzero(known[1:] != known[:-1])

    @property
    def plainly_time(self) -> bool:
        named = (words(self.name) or [""])[0] in ("time", "timestamp", "stamp")
        return self.dated or named or self.rank[2]

    @property
    def rank(self) -> tuple[bool, int, bool]:
        """The finest that advances, and of those one that gives the date."""
        known = self.values[self.values != NO_STAMP] if self.dated else self.values
        known = known[np.isfinite(known)]
        steps = abs(timebase.advances(self.values))
        distinct = round(40 * steps / max(len(self.values) - 1, 1))
        counts = not self.dated and len(known) > 1 and (np.diff(known[:_JUDGED_ROWS]) == 1).all()
        absolute = timebase.epoch_unit(known[:_JUDGED_ROWS]) is not None
        return steps > 0, distinct - bool(counts and not absolute), absolute


def _clock(column: Column) -> _Clock | None:
    if column.dates_ns is not None:
        return _Clock(column.name, [column], column.dates_ns, True)
    if column.numbers is not None:
        known = column.numbers.dtype.kind != "b" and np.isfinite(column.numbers).any()
        return _Clock(column.name, [column], column.numbers) if known else None
    sample = [text.strip() for text in column.text[:200].to_pylist() if text and text.strip()]
    if 2 * sum(map(cells.is_date, sample)) > len(sample):
        stamps, remark = cells.dates_ns(column.text)
        return _Clock(column.name, [column], stamps, True, remark)
    if 2 * sum(map(cells.is_number, sample)) > len(sample):
        column.text = cells.tidy_numbers(column.text, cells.decimal_mark(sample) or ".")
        column.numbers = cells.floats(column.text)
        return _clock(column)
    return None


def _in_two(first: Column, second: Column) -> _Clock | None:
    """Whole seconds beside their fraction, as ROS writes them."""
    a, b = words(first.name) or [""], words(second.name) or [""]
    unit = next((unit for unit, names in _PARTS.items() if b[-1] in names.split()), None)
    if not unit or a[-1] not in ("sec", "secs", "seconds") or a[:-1] != b[:-1]:
        return None
    if first.numbers is None or second.numbers is None:
        return None
    if (
        np.nanmax(second.numbers, initial=0) * UNIT_NS[unit] >= SECOND
        or np.nanmax(first.numbers, initial=0) > 9e9
    ):
        return None
    whole, part = stamps_ns(first.numbers), stamps_ns(second.numbers, unit)
    stamps = np.where((whole == NO_STAMP) | (part == NO_STAMP), NO_STAMP, whole + part)
    return _Clock(first.name, [first, second], stamps, True)


def _on_day(day: _Clock, clock: _Clock) -> _Clock | None:
    """A date beside a time of day."""
    if not (day.dated and clock.dated):
        return None
    known = (day.values != NO_STAMP) & (clock.values != NO_STAMP)
    days, times = day.values[known], clock.values[known]
    if not known.any() or (days % _DAY_NS).any() or days[0] < _DAY_NS or times[0] >= _DAY_NS:
        return None
    stamps = np.where(known, day.values + clock.values % _DAY_NS, NO_STAMP)
    return _Clock(clock.name, [*day.columns, *clock.columns], stamps, True, day.remark)


def _looks_like_time(column: Column, headed: bool) -> bool:
    """Whether a first column that has no telling name runs as stamps do."""
    values = column.numbers[np.isfinite(column.numbers)] if column.numbers is not None else ()
    steps = np.diff(np.asarray(values[:_JUDGED_ROWS], float))
    if len(values) and timebase.epoch_unit(np.asarray(values[:_JUDGED_ROWS])):
        return bool((steps >= 0).sum() >= 0.9 * len(steps))
    if len(steps) < 2 or (headed and column.named and column.unit not in UNIT_NS):
        return False
    usual = np.median(steps)
    steady = (np.abs(steps - usual) <= 0.5 * usual).mean() > 0.8 and (steps > 0).mean() > 0.95
    return bool(steady and not (steps == 1).all())


def _clocks(table: Table) -> list[_Clock]:
    headed = any(column.named for column in table.columns)
    clocks = []
    for at, column in enumerate(table.columns):
        named = column.named and timebase.is_time_name(column.name)
        if named or column.numbers is None or (at == 0 and _looks_like_time(column, headed)):
            clock = _clock(column)
            clocks += [clock] if clock and (clock.dated or named or at == 0) else []
    pairs = [_in_two(a, b) for a, b in zip(table.columns, table.columns[1:], strict=False)]
    pairs += [_on_day(a, b) for a in clocks[:8] for b in clocks[:8] if a is not b]
    joined = [pair for pair in pairs if pair]
    parts = [column for pair in joined for column in pair.columns]
    return joined + [clock for clock in clocks if clock.columns[0] not in parts]


def find_column(table: Table, asked: str) -> Column | None:
    """By its name, with or without its unit and in any case, or else by its number from 0."""
    for spelling in (str, lambda text: split_unit(text)[0].casefold().strip("#% ")):
        for column in table.columns:
            if spelling(column.name) == spelling(asked):
                return column
    numbered = asked.isdecimal() and int(asked) < len(table.columns)
    return table.columns[int(asked)] if numbered else None


def _asked_for(table: Table, clocks: list[_Clock], where: str, asked: str) -> _Clock:
    column = find_column(table, asked)
    clock = next((c for c in clocks if column in c.columns), None)
    clock = clock or (_clock(column) if column else None)
    if clock is None:
        names = [column.name for column in table.columns]
        raise UndecidedError(
            f"{where}: it has no column of times named {asked!r}. Pass --time-column with one of: "
            f"{', '.join(names[:20])}.",
            "time_column",
            names,
            table.preview,
        )
    return clock


def _without_stamps(table: Table, name: str, stated: float | None, options: Options) -> Timing:
    rate, findings = timebase.rate_for(name, name, stated, options)
    for column in table.columns[:2] if (stated or options.rate) and not options.time_column else ():
        if column.numbers is not None and _COUNTER.fullmatch(" ".join(words(column.name))):
            # A packet counter shows where samples were lost.
            count = column.numbers.astype(np.float64)
            turn = 2 ** int(np.ceil(np.log2(np.nanmax(count, initial=1) + 1)))
            count = cells.unwrapped(count, turn) if turn in (2**8, 2**16, 2**32) else count
            steps = np.diff(count)
            if len(steps) and (steps >= 1).all() and 0.5 < (steps == 1).mean() < 1:
                return Timing(stamps_ns((count - count[0]) / rate), None, 0, [column], findings)
            if (steps == 1).all():
                return Timing(None, rate, 0, [column], findings)
    return Timing(None, rate, findings=findings)


def _numbers_ns(column: Column, unit: str) -> Array:
    assert column.numbers is not None
    values = column.numbers
    if column.text is not None:
        stamps = cells.exact_ns(column.text, unit)
    else:
        stamps = stamps_ns(values, unit)
    known = stamps != NO_STAMP
    if unit in ("us", "ms") and 0.99 * 2**32 < np.nanmax(values) < 2**32:
        stamps = stamps.copy()
        stamps[known] = cells.unwrapped(stamps[known], 2**32 * UNIT_NS[unit])
    return stamps


def timing_of(table: Table, name: str, where: str, options: Options) -> Timing:
    stated = timebase.stated_rate(table.facts.items())
    clocks = _clocks(table)
    running = [c for c in clocks if c.dated or timebase.advances(c.values) > 0.5 * table.rows]
    used = [column for clock in running for column in clock.columns]
    if options.time_column == timebase.NO_TIME_COLUMN and not find_column(table, "none"):
        timing = _without_stamps(table, name, stated, options)
        timing.used = used
        return timing
    if options.time_column is not None:
        clock = _asked_for(table, clocks, where, options.time_column)
    else:
        steady = [c for c in clocks if c.steady] or [c for c in clocks if c.plainly_time]
        if not steady:
            return _without_stamps(table, name, stated, options)
        clock = max(steady, key=lambda clock: clock.rank)
    stamps, unit, why, column = clock.values, "", "", clock.columns[0]
    if not clock.dated:
        unit, why = timebase.choose_unit(
            where, column.name, column.unit, clock.values, stated, options, table.preview
        )
        stamps = _numbers_ns(column, unit)
    timing = Timing(stamps, used=[*used, *clock.columns])
    if options.time_column is None or why:
        timing.findings.append(timebase.time_finding(name, name, clock.name, unit, why))
    if clock.remark:
        message = f"In {name}, {clock.remark}. Write dates year first to be sure."
        timing.findings.append(assumed(name, message, "warning"))
    if cause := timebase.too_coarse(clock.values, stamps):
        _replace_coarse(timing, stamps, name, clock.name, cause, options.rate or stated)
    return timing


def _replace_coarse(
    timing: Timing, stamps: Array, name: str, column: str, cause: str, rate: float | None
) -> None:
    known = stamps[stamps != NO_STAMP]
    if rate or known[0] == known[-1] or "float32" in cause:
        timing.stamps_ns, timing.rate, timing.first_ns = None, rate or 1.0, int(known[0])
    if rate:
        message = (
            f"The time {column!r} {cause}, so {name} runs at {rate:g} Hz. Override with --rate."
        )
        timing.findings = [assumed(name, message)]
    else:
        outcome = "runs at one step a second" if timing.rate else "has many samples on each stamp"
        timing.findings.append(timebase.coarse_finding(name, column, cause, f"{name} {outcome}"))

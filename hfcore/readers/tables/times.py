"""Choosing a table's time column and converting it to timestamps."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np

from hfcore.errors import UndecidedError
from hfcore.model.columns import split_unit, words
from hfcore.model.finding import Finding, assumed
from hfcore.readers import infer_time
from hfcore.readers.base import Options
from hfcore.readers.infer_unit import choose_unit, rates_of
from hfcore.readers.stated import stated_date_order, stated_rate, stated_start
from hfcore.readers.tables.clocks import SPREADSHEET_DAYS, Clock, clock_of, clocks_in
from hfcore.readers.tables.header import DATE_FORMAT, START
from hfcore.readers.tables.scales import seconds_per_tick
from hfcore.readers.tables.table import Column, Table
from hfcore.text import cells
from hfcore.timing.units import NO_TIMESTAMP, SECOND, UNIT_NS, Array, decimal_ns, timestamps_ns

_SAME_STEPS = 0.9
"""A clock with a smaller share of the finest one's steps puts many samples on one timestamp."""


@dataclass
class Timing:
    """A table's row times: either `timestamps_ns`, or a `rate` that starts at `first_ns`."""

    timestamps_ns: Array | None = None
    rate: float | None = None
    first_ns: int = 0
    used: list[Column] = field(default_factory=list)
    """The columns that are clocks and not measurements."""
    findings: list[Finding] = field(default_factory=list)


def find_column(table: Table, asked: str) -> Column | None:
    """Find a column by name, ignoring its unit and case if need be, or else by zero-based index."""
    for spelling in (str, lambda text: split_unit(text)[0].casefold().strip("#% ")):
        for column in table.columns:
            if spelling(column.name) == spelling(asked):
                return column
    numbered = asked.isdecimal() and int(asked) < len(table.columns)
    return table.columns[int(asked)] if numbered else None


def options_for(table: Table, options: Options) -> Options:
    """Drop `time_column` from the options if this table lacks it, as it is for another source."""
    foreign = options.time_column and not find_column(table, options.time_column)
    return replace(options, time_column=None) if foreign else options


def _requested_clock(
    table: Table, clocks: list[Clock], where: str, asked: str, date_order: str | None
) -> Clock:
    column = find_column(table, asked)
    clock = next((c for c in clocks if column in c.columns), None)
    clock = clock or (clock_of(column, date_order) if column else None)
    if clock is None:
        names = [column.name for column in table.columns]
        raise UndecidedError(
            f"it has no column of times named {asked!r}. Pass --time-column with one of: "
            f"{', '.join(names[:20])}.",
            "time_column",
            names,
            table.preview,
            path=where,
        )
    return clock


def _date_findings(name: str, remark: str) -> list[Finding]:
    if not remark:
        return []
    if remark == SPREADSHEET_DAYS:
        message = f"In {name}, {remark}. If that is wrong, write it as 2024-03-14 12:00."
        return [assumed(name, message, "warning")]
    message = f"In {name}, {remark}. Override with --date-order."
    return [assumed(name, message, "warning", code="date_order", options=["date_order"])]


def _without_timestamps(table: Table, name: str, stated: float | None, options: Options) -> Timing:
    rate, findings = infer_time.rate_for(name, name, stated, options)
    first_ns, remark = stated_start(table.facts.items(), options.date_order) or (0, "")
    findings += _date_findings(name, remark)
    if (stated or options.rate) and not options.time_column:
        for column in table.columns[:2]:
            if column.numbers is not None and infer_time.is_counter_name(column.name):
                # A packet counter shows where samples were lost.
                count = column.numbers.astype(np.float64)
                modulus = 2 ** int(np.ceil(np.log2(np.nanmax(count, initial=1) + 1)))
                if modulus in (2**8, 2**16, 2**32):
                    count = cells.unwrapped(count, modulus)
                steps = np.diff(count[np.isfinite(count)])
                if len(steps) and (steps >= 1).all() and 0.5 < (steps == 1).mean() < 1:
                    elapsed = timestamps_ns((count - np.nanmin(count)) / rate)
                    timestamps = np.where(elapsed == NO_TIMESTAMP, elapsed, first_ns + elapsed)
                    return Timing(timestamps, None, 0, [column], findings)
                if (steps == 1).all() and np.isfinite(count).any():
                    return Timing(None, rate, first_ns, [column], findings)
    return Timing(None, rate, first_ns, findings=findings)


def _numbers_ns(column: Column, unit: str) -> Array:
    assert column.numbers is not None
    values = column.numbers
    if column.text is not None:
        timestamps = cells.exact_ns(column.text, unit)
    else:
        timestamps = timestamps_ns(values, unit)
    known = timestamps != NO_TIMESTAMP
    if unit in ("us", "ms") and 0.99 * 2**32 < np.nanmax(values) < 2**32:
        timestamps = timestamps.copy()
        timestamps[known] = cells.unwrapped(timestamps[known], 2**32 * UNIT_NS[unit])
    return timestamps


def _ticks_at_10_khz(clock: Clock) -> bool:
    """Whether an Xsens SampleTimeFine column counts ticks of 0.1 ms.

    MTi and Awinda sensors do, while DOT sensors use the same name for microseconds.
    """
    steps = np.diff(clock.values[np.isfinite(clock.values)])
    return (
        words(clock.name)[-3:] == infer_time.XSENS_TICKS
        and len(steps) > 0
        and bool(np.median(steps) <= 1000)
    )


def _counted_ns(
    table: Table, clock: Clock, name: str, where: str, stated: float | None, options: Options
) -> tuple[Array, str, str]:
    """A clock's numbers as nanoseconds, with their unit and the reason if that is a guess."""
    column = clock.columns[0]
    tick_s = None if options.timestamp_unit else seconds_per_tick(table)
    tick_unit = next((u for u in infer_time.UNITS if UNIT_NS[u] / SECOND == tick_s), "")
    if tick_s and not tick_unit:
        return timestamps_ns(clock.values * tick_s), "", f"ticks of {tick_s:.10g} s, as stated"
    rates = rates_of([name, *(other.name for other in table.columns)])
    unit, why = choose_unit(
        where,
        column.name,
        column.unit or tick_unit,
        clock.values,
        stated,
        options,
        table.preview,
        rates,
    )
    timestamps = _numbers_ns(column, unit)
    known = timestamps != NO_TIMESTAMP
    if not options.timestamp_unit and _ticks_at_10_khz(clock):
        return np.where(known, timestamps * 100, NO_TIMESTAMP), "", "ticks of 0.1 ms"
    if START in table.facts:
        timestamps = np.where(known, timestamps + decimal_ns(table.facts[START]), NO_TIMESTAMP)
    return timestamps, unit, why


def _best_clock(table: Table, clocks: list[Clock]) -> Clock:
    """The finest clock. Unix time goes first in a file of several tables, as they all share it."""
    best = max(clocks, key=lambda clock: clock.rank)
    if not table.has_siblings:
        return best
    steps = _SAME_STEPS * abs(infer_time.advances(best.values))
    shared = [c for c in clocks if c.is_unix and abs(infer_time.advances(c.values)) >= steps]
    return max(shared, key=lambda clock: clock.rank, default=best)


def timing_of(table: Table, name: str, where: str, options: Options) -> Timing:
    stated = stated_rate(table.facts.items())
    date_order = options.date_order or stated_date_order(str(table.facts.get(DATE_FORMAT, "")))
    options = replace(options, date_order=date_order)
    clocks = clocks_in(table, date_order)
    running = [c for c in clocks if c.dated or infer_time.advances(c.values) > 0.5 * table.rows]
    used = [column for clock in running for column in clock.columns]
    if options.time_column == infer_time.NO_TIME_COLUMN and not find_column(table, "none"):
        timing = _without_timestamps(table, name, stated, options)
        timing.used = used
        return timing
    if options.time_column is not None:
        clock = _requested_clock(table, clocks, where, options.time_column, date_order)
    else:
        steady = [c for c in clocks if c.steady] or [c for c in clocks if c.plainly_time]
        if not steady:
            return _without_timestamps(table, name, stated, options)
        clock = _best_clock(table, steady)
    timestamps, unit, why = clock.values, "", ""
    if not clock.dated:
        timestamps, unit, why = _counted_ns(table, clock, name, where, stated, options)
    timing = Timing(timestamps, used=[*used, *clock.columns])
    if options.time_column is None or why:
        timing.findings.append(infer_time.time_finding(name, name, clock.name, unit, why))
    timing.findings += _date_findings(name, clock.remark)
    if coarse := infer_time.too_coarse(clock.values, timestamps):
        _replace_coarse(timing, timestamps, name, clock.name, coarse, options.rate or stated)
    return timing


def _replace_coarse(
    timing: Timing,
    timestamps: Array,
    name: str,
    column: str,
    coarse: infer_time.Coarseness,
    rate: float | None,
) -> None:
    known = timestamps[timestamps != NO_TIMESTAMP]
    cause = coarse.phrase
    if rate or coarse.cause != "whole_seconds":
        timing.timestamps_ns = None
        timing.rate = rate or 1.0
        timing.first_ns = int(known[0])
    if rate:
        message = (
            f"The time {column!r} {cause}, so {name} runs at {rate:g} Hz. Override with --rate."
        )
        timing.findings = [assumed(name, message, code="coarse_time", options=["rate"])]
    else:
        outcome = (
            "runs at one step a second" if timing.rate else "has many samples on each timestamp"
        )
        timing.findings.append(infer_time.coarse_finding(name, column, cause, f"{name} {outcome}"))

"""Inferring which columns hold timestamps, and timing samples that have none."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Literal

import numpy as np

from hfcore.model.columns import split_unit, words
from hfcore.model.finding import NO_TIME, Finding, assumed
from hfcore.readers.base import Options
from hfcore.timing.units import NO_TIMESTAMP, SECOND, UNIT_NS, Array, span_text

NO_TIME_COLUMN = "none"
"""The value of `time_column` that ignores the file's own timestamps and sample rate."""
UNITS = ("s", "ms", "us", "ns")
UNIT_NAMES = {"s": "seconds", "ms": "milliseconds", "us": "microseconds", "ns": "nanoseconds"}
UNIT_NAMES |= {"min": "minutes", "h": "hours"}
XSENS_TICKS = ["sample", "time", "fine"]
_UNIT_WORDS = {
    "ns": "ns nsec nsecs nano nanos nanosec nanosecs nanosecond nanoseconds",
    "us": "us usec usecs micro micros microsec microsecond microseconds",
    "ms": "ms msec msecs milli millis millisec millisecond milliseconds",
    "s": "s sec secs second seconds sek sekunden",
    "min": "min mins minute minutes",
    "h": "h hr hrs hour hours",
}
_UNIT_OF_WORD = {word: unit for unit, text in _UNIT_WORDS.items() for word in text.split()}
_TIME = re.compile(
    r"\b(\w*time(s|stamps?|code)?|stamps?|date|epoch|utc|unix|clock|ticks?|elapsed|millis|micros"
    r"|nanos|(milli|micro|nano)?seconds|zeit\w*|uhrzeit|datum|temps|tiempo|tempo|tijd|tid|czas"
    r"|fecha|hora|heure)\b|^(t|ts|secs?|ms|us|ns|tov|tow|t (s|ms|us|ns|sec))$"
    r"|\bts$|^x value$"
)
_TIME_NON_LATIN = re.compile("时间|時間|時刻|시간|[Вв]ремя")
_NOT_TIME = re.compile(
    r"\b(delta|dt|steps?|diff|duration|exposure|offset|zone|timezone|lag|latency|delay|interval"
    r"|since last|valid|status|accuracy|error|increment|remaining"
    r"|(left|right|wheel|encoder) ticks?)\b"
)
_COUNTER = re.compile(r"(packet |sample |frame )?(counter|count|number|no|index)|sample|frame")
_EPOCH_SECONDS = (9e8, 4.2e9)


def is_time_name(name: str) -> bool:
    text = " ".join(words(split_unit(name)[0]))
    return bool(_TIME.search(text) or _TIME_NON_LATIN.search(name)) and not _NOT_TIME.search(text)


def is_counter_name(name: str) -> bool:
    return bool(_COUNTER.fullmatch(" ".join(words(name))))


def named_unit(name: str, unit: str = "") -> str | None:
    """The time unit given by a column's declared unit or by its name."""
    bare, bracketed = split_unit(name)
    parts = words(re.sub("[µμ]", "u", f"{bare} {unit or bracketed}"))
    if parts[-3:] == XSENS_TICKS:
        return "us"
    return next((_UNIT_OF_WORD[word] for word in reversed(parts) if word in _UNIT_OF_WORD), None)


def epoch_unit(values: Array) -> str | None:
    """The unit in which these numbers have the size of dates from 1998 to 2103, if there is one."""
    typical = float(np.median(values)) if len(values) else 0.0
    low, high = _EPOCH_SECONDS
    return next((u for u in UNITS if low < typical * UNIT_NS[u] / SECOND < high), None)


def time_finding(channel: str | None, subject: str, name: str, unit: str, why: str) -> Finding:
    counted_in = f", in {UNIT_NAMES[unit]}" if unit else ""
    flags = "--time-column or --timestamp-unit" if unit else "--time-column"
    options = ["time_column", "timestamp_unit"] if unit else ["time_column"]
    reason = f" ({why})" if why else ""
    message = f"{subject} takes its time from {name!r}{counted_in}{reason}."
    return assumed(
        channel, f"{message} Override with {flags}.", code="time_column", options=options
    )


def rate_for(
    channel: str | None, subject: str, stated: float | None, options: Options
) -> tuple[float, list[Finding]]:
    """The rate for samples without timestamps: the file's own, else `options.rate`, else 1 Hz."""
    if options.rate and (not stated or options.time_column == NO_TIME_COLUMN):
        return options.rate, []
    if stated:
        message = (
            f"{subject} has no timestamps and runs at its stated {stated:g} Hz. "
            f"Override with --time-column {NO_TIME_COLUMN} and --rate."
        )
        overruled = options.rate not in (None, stated)
        return stated, [
            assumed(
                channel,
                message,
                "warning" if overruled else "note",
                code="stated_rate",
                options=["rate", "time_column"],
            )
        ]
    message = f"{subject} has no time, so it runs at one step a second. Give its rate with --rate."
    return 1.0, [assumed(channel, message, "warning", code=NO_TIME, options=["rate"])]


def advances(timestamps: Array) -> int:
    """The number of forward steps in the timestamps minus the number of backward steps."""
    known = (
        timestamps[np.isfinite(timestamps)]
        if timestamps.dtype.kind == "f"
        else timestamps[timestamps != NO_TIMESTAMP]
    )
    return int((known[1:] > known[:-1]).sum()) - int((known[1:] < known[:-1]).sum())


@dataclass(frozen=True)
class Coarseness:
    cause: Literal["float32", "constant", "whole_seconds"]
    phrase: str
    """Completes "The time ..."."""


def too_coarse(values: Array, timestamps_ns: Array) -> Coarseness | None:
    """Why most consecutive timestamps are equal, if they are."""
    known = timestamps_ns[timestamps_ns != NO_TIMESTAMP]
    if len(known) < 3 or np.count_nonzero(np.diff(known)) >= 0.5 * (len(known) - 1):
        return None
    if values.dtype == np.float32 and len(finite := values[np.isfinite(values)]):
        top = np.abs(finite).max()
        if step := float(np.spacing(top) / (top or 1)) * float(np.abs(known).max()):
            phrase = f"is stored as float32, which at that size steps by {span_text(step)}"
            return Coarseness("float32", phrase)
    if known[0] == known[-1]:
        return Coarseness("constant", "never advances")
    return (
        None
        if (known % SECOND).any()
        else Coarseness("whole_seconds", "is given only to the second")
    )


def coarse_finding(channel: str | None, name: str, cause: str, outcome: str) -> Finding:
    message = f"The time {name!r} {cause}, so {outcome}. Give the true rate with --rate."
    return Finding(
        "bad_stamps", "warning", channel, None, None, message, code="coarse_time", options=["rate"]
    )

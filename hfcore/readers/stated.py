"""What a file's header or attributes state about its samples: their rate and their start."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from hfcore.model.columns import split_unit, words
from hfcore.readers.infer_time import epoch_unit, named_unit
from hfcore.text import cells
from hfcore.text.dates import TIME_OF_DAY
from hfcore.timing.units import DAY_NS, NO_TIMESTAMP, SECOND, UNIT_NS, decimal_ns

Facts = Iterable[tuple[str, Any]]

_RATE = re.compile(
    r"((sampl\w*|frame|output|update|data|control|record\w*|acquisition) ?)?(rate|freq|frequency)"
    r"( k? ?hz)?|fps|fs|hz|sfreq|srate|odr|abtastrate|frames per second"
)
_PERIOD = re.compile(
    r"((control )?dt|delta [tx]|time ?step|wf increment|(sampl\w*|epoch|log\w*|record\w*) "
    r"(period|interval|length)|(?P<vague>period|interval))( (s|sec|seconds|ms|us|ns))?"
)
_START = re.compile(
    r"((recording|acquisition|measurement|log|wf) )?start(ed|ing)?( ?(date|time|timestamp))*( at)?"
    r"( (utc|unix|seconds|s|ms|us|ns))*|t 0|(time|date) of start"
)
_QUANTITY = re.compile(r"(?i)(\d+(?:[.,]\d+)?(?:e[+-]?\d+)?)\s*([a-zµμ]*)\.?")
_DATE_FORMAT = re.compile(r"(?i)\b(d{1,2}|m{1,2})[-/.](d{1,2}|m{1,3})[-/.]yy")


def _text_of(value: Any) -> str:
    while isinstance(value, list) and len(value) == 1:
        value = value[0]
    return str(value)[:64].strip()


def _period_s(name: str, text: str, needs_unit: bool) -> float:
    """A period such as `10 ms`, `0.01` or `00:00:15`, or 0 if it is none."""
    if found := re.fullmatch(r"(\d+):(\d\d):(\d\d(?:\.\d+)?)", text):
        return (int(found[1]) * 60 + int(found[2])) * 60 + float(found[3])
    if not (found := _QUANTITY.fullmatch(text)):
        return 0
    unit = named_unit("", found[2]) if found[2] else named_unit(name)
    if unit is None and (found[2] or needs_unit):
        return 0
    return float(found[1].replace(",", ".")) * UNIT_NS[unit or "s"] / SECOND


def stated_rate(facts: Facts) -> float | None:
    """The rate in hertz that one of these (name, value) pairs states, as a rate or a period."""
    for name, value in facts:
        bare = " ".join(words(split_unit(name)[0]))
        text = _text_of(value)
        rate = 0.0
        found = _QUANTITY.fullmatch(text)
        if found and _RATE.fullmatch(bare):
            unit = (found[2] or split_unit(name)[1]).lower()
            per_hertz = {"": 1, "hz": 1, "fps": 1, "sps": 1, "k": 1000, "khz": 1000}.get(unit, 0)
            rate = float(found[1].replace(",", ".")) * per_hertz
        elif period := _PERIOD.fullmatch(bare):
            # NWB gives its timestamps an "interval" of 1, which is a stride and not a time.
            seconds = _period_s(name, text, needs_unit=bool(period["vague"]))
            rate = float(f"{1 / seconds:.15g}") if seconds else 0
        if 0 < rate < 1e10:
            return rate
    return None


def states_timing(name: str) -> bool:
    """Whether a single value of this name is a rate, a period or a start."""
    bare = " ".join(words(split_unit(name)[0]))
    return any(pattern.fullmatch(bare) for pattern in (_RATE, _PERIOD, _START))


def stated_date_order(text: str) -> str | None:
    """The order of day and month in a header that spells it out, as in `date format M/d/yyyy`."""
    found = _DATE_FORMAT.search(text)
    if not found:
        return None
    return "day-first" if found[1][0] in "dD" else "month-first"


def stated_start(facts: Facts, date_order: str | None) -> tuple[int, str] | None:
    """The first sample's time in nanoseconds, and a remark if its day and month are a guess.

    It may be a number, a date, or a date and a time of day that are stated apart. A header's
    plain `Date` and `Time` count if it has both and names no start.
    """
    import pyarrow as pa

    day = clock = ""
    plain = {"date": "", "time": ""}
    for name, value in facts:
        bare = " ".join(words(split_unit(name)[0]))
        text = _text_of(value)
        if bare in plain:
            plain[bare] = text
        if not _START.fullmatch(bare):
            continue
        if TIME_OF_DAY.fullmatch(text):
            clock = clock or text
        elif cells.is_date(text):
            day = day or text
        elif re.fullmatch(r"-?\d{1,19}(\.\d*)?(e-\d+)?", text):
            unit = named_unit(name) or epoch_unit(np.array([float(text)])) or "s"
            if abs(float(text)) * UNIT_NS[unit] < 9e18:
                return decimal_ns(text, unit), ""
    both = f"{plain['date']} {plain['time']}"
    if not (day or clock) and all(plain.values()) and cells.is_date(both):
        day = both
    if not day:
        return None
    (start_ns,), remark = cells.dates_ns(pa.array([day]), date_order)
    if start_ns == NO_TIMESTAMP:
        return None
    if clock and start_ns % DAY_NS == 0:
        start_ns += cells.dates_ns(pa.array([clock]))[0][0]
    return int(start_ns), remark

"""The unit of numeric timestamps, from their size, their step and the names around them."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from hfcore.errors import UndecidedError
from hfcore.model.columns import words
from hfcore.readers.base import Options
from hfcore.readers.infer_time import UNITS, epoch_unit, named_unit
from hfcore.timing.units import SECOND, UNIT_NS, Array

_MINUTE, _HOUR, _DAY = 60, 3600, 86400
_LOGGER_PERIODS_S = (
    *(minutes * _MINUTE for minutes in (1, 2, 3, 5, 10, 15, 20, 30)),
    *(hours * _HOUR for hours in (1, 2, 3, 4, 6, 8, 12, 24, 168)),
)
_ROUND_SECONDS = (3, 4, 5, 10, 15, 20, 30, *_LOGGER_PERIODS_S)
_TIME_LAPSE_PERIODS_S = (3, 4, 5, 6, 8, 10, 12, 15, 20, 30, 45, 90)
_RECENT_UNIX_SECONDS = (1.26e9, 2.1e9)
"""From 2010 to 2036."""
_LONG_UPTIME_S = 3 * _DAY
_LONGEST_UPTIME_S = 366 * _DAY
_LONGEST_SENSOR_STEP_S = 2
_FEWEST_STEPS = 10
_SAMPLED = 100_000

_SINCE_BOOT = re.compile(r"\b(boot|uptime|monotonic|elapsed)\b")
_SINCE_1970 = re.compile(r"\b(unix|posix|epoch|utc)\b")
_INERTIAL = re.compile(r"\b(gyr\w*|acc|accel\w*|imu|emg|ecg|eeg|[ag] ?[xyz])\b")
_SLOW = re.compile(
    r"\b(temp|temperature|humidity|co 2|battery|weather|glucose|heart rate|lat|latitude)\b"
)


@dataclass(frozen=True)
class Rates:
    """The rates at which a kind of sensor is recorded, in hertz."""

    low: float
    high: float


# Each range spans little more than a factor of 1,000, so few steps fit two units.
ANY_SENSOR = Rates(0.67, 9000)
INERTIAL = Rates(10, 9000)
CAMERA = Rates(0.67, 500)
SLOW_SENSOR = Rates(1 / (20 * _MINUTE), 10)


def rates_of(names: Iterable[str]) -> Rates:
    """The likely rates of a sensor whose file, columns or arrays have these names."""
    text = " , ".join(" ".join(words(name)) for name in names)
    if _INERTIAL.search(text):
        return INERTIAL
    return SLOW_SENSOR if _SLOW.search(text) else ANY_SENSOR


@dataclass(frozen=True)
class _Spacing:
    size: float
    step: float
    steady: bool
    """Whether there are enough steps of about one length for that length to mean something."""
    ticking: bool = False
    """Whether they are steady whole numbers that seldom repeat, and do not count the rows."""

    @staticmethod
    def of(values: Array) -> _Spacing:
        steps = np.abs(np.diff(values))
        steps = steps[steps > 0]
        if not len(steps):
            return _Spacing(0.0, 0.0, False)
        step = float(np.median(steps))
        steady = len(steps) >= _FEWEST_STEPS and (np.abs(steps - step) < 0.3 * step).mean() > 0.7
        counts_rows = step == 1 and values[0] in (0, 1)
        ticking = steady and 2 * len(steps) > len(values) and not (values % 1).any()
        size = abs(float(np.median(values)))
        return _Spacing(size, step, bool(steady), bool(ticking and not counts_rows))

    def size_s(self, unit: str) -> float:
        return self.size * UNIT_NS[unit] / SECOND

    def step_s(self, unit: str) -> float:
        return self.step * UNIT_NS[unit] / SECOND

    def uptime_units(self, rates: Rates) -> list[str]:
        """The units in which these are times since a start, at a rate that the sensor may have."""
        return [
            unit
            for unit in UNITS
            if rates.low <= 1 / self.step_s(unit) <= rates.high
            and self.size_s(unit) < _LONGEST_UPTIME_S
        ]


def _is_near(step: float, periods: Iterable[int]) -> bool:
    """A logger that sleeps between its readings runs a little slow."""
    return any(0.99 < step / period < 1.03 for period in periods)


def _doubts_about_date(spacing: _Spacing, unit: str, rates: Rates) -> int:
    """How much speaks against reading slow, steady timestamps as Unix times."""
    step_s = spacing.step_s(unit)
    if _is_near(step_s, _LOGGER_PERIODS_S):
        doubts = -1
    else:
        whole_minutes = step_s < _HOUR and step_s % _MINUTE == 0
        doubts = 1 + (step_s > 1 / SLOW_SENSOR.low) - whole_minutes
    is_time_lapse = rates == CAMERA and _is_near(step_s, _TIME_LAPSE_PERIODS_S)
    doubts += rates in (INERTIAL, CAMERA) and not is_time_lapse
    earliest, latest = _RECENT_UNIX_SECONDS
    if not earliest < spacing.size_s(unit) < latest:
        # Few programs wrote microseconds before 2010.
        doubts += 2 if unit == "us" else 1
    return doubts


def _date_or_uptime(spacing: _Spacing, unix_unit: str, rates: Rates) -> str | None:
    """The unit of timestamps that have the size of a Unix time, but a slow step as one.

    Twenty minutes since boot in microseconds is as large as 2008 in seconds. The reading with the
    fewest doubts wins, and a tie gives `None`.
    """
    doubts = {u: 1 + (spacing.size_s(u) > _LONG_UPTIME_S) for u in spacing.uptime_units(rates)}
    doubts[unix_unit] = _doubts_about_date(spacing, unix_unit, rates)
    best = [unit for unit in doubts if doubts[unit] == min(doubts.values())]
    return best[0] if len(best) == 1 else None


def _uptime_unit(spacing: _Spacing, rates: Rates) -> str | None:
    if spacing.step <= _LONGEST_SENSOR_STEP_S:
        # An IMU's whole numbers may as well be milliseconds since boot, at 500 Hz or 1 kHz.
        return None if rates == INERTIAL and spacing.ticking else "s"
    units = set(spacing.uptime_units(rates))
    too_slow_in_us = spacing.step_s("us") >= 1 / ANY_SENSOR.low and "us" not in units
    if too_slow_in_us and spacing.step_s("ns") <= 1:
        return "ns"
    if not (spacing.steady or rates in (INERTIAL, CAMERA)):
        return None  # Events have no rate to go by.
    if rates == ANY_SENSOR and _is_near(spacing.step, _ROUND_SECONDS):
        units.add("s")
    return units.pop() if len(units) == 1 else None


def guess_unit(
    values: Array, rate: float | None, rates: Rates = ANY_SENSOR, name: str = ""
) -> tuple[str, str] | None:
    """The unit of timestamps called `name` and the reason for it, or `None` if it is unclear.

    `rate` is the stated one, and `rates` are those that are likely for the sensor.
    """
    values = values[np.isfinite(values)][:_SAMPLED]
    spacing = _Spacing.of(values)
    text = " ".join(words(name))
    unix_unit = None if _SINCE_BOOT.search(text) else epoch_unit(values)
    as_date = (unix_unit or "", "its size is that of a Unix time")
    if unix_unit and (
        spacing.step_s(unix_unit) <= _LONGEST_SENSOR_STEP_S or _SINCE_1970.search(text)
    ):
        return as_date
    for candidate in UNITS:
        if rate and 0.7 < spacing.step_s(candidate) * rate < 1.4:
            return candidate, f"its steps then fit {rate:g} Hz"
    if unix_unit and not spacing.steady:
        return as_date
    unit = _date_or_uptime(spacing, unix_unit, rates) if unix_unit else _uptime_unit(spacing, rates)
    if unit is None:
        return None
    if unit == unix_unit:
        return as_date
    if unit == "s":
        return unit, "nothing names its unit"
    return unit, f"its steps then give a likely rate, {1 / spacing.step_s(unit):.4g} Hz"


def choose_unit(
    where: str,
    name: str,
    unit: str,
    values: Array,
    rate: float | None,
    options: Options,
    preview: str,
    rates: Rates = ANY_SENSOR,
) -> tuple[str, str]:
    """The unit of a column of timestamps, and the reason if it is a guess."""
    if options.timestamp_unit:
        return options.timestamp_unit, ""
    named = named_unit(name, unit)
    largest = float(np.nanmax(np.abs(values), initial=0))
    if named and largest * UNIT_NS[named] < 9e18:
        return named, ""
    if guessed := guess_unit(values, rate or options.rate, rates, name):
        return guessed
    raise UndecidedError(
        f"the unit of {name!r} is unclear. Pass --timestamp-unit with s, ms, us or ns.",
        "timestamp_unit",
        UNITS,
        preview,
        path=where,
    )

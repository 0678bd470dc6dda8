"""Evenly spaced ticks at round values, labelled with their unit."""

from __future__ import annotations

import math
from collections.abc import Callable

Ticks = list[tuple[float, str]]
TickRule = Callable[[float, float, int], Ticks]
"""Gives at most so many ticks between a low and a high value."""

_MINUS = "−"


def round_up(value: float) -> float:
    """The smallest of 1, 2 or 5 times a power of ten that is at least `value`."""
    power = 10.0 ** math.floor(math.log10(value))
    return next(power * factor for factor in (1, 2, 5, 10) if power * factor >= value * (1 - 1e-9))


def _multiples(low: float, high: float, step: float) -> range:
    return range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)


def _round_values(low: float, high: float, most: int, least_step: float = 0) -> list[float]:
    if not high > low:
        return []
    step = round_up(max((high - low) / (most + 1), least_step))
    while len(_multiples(low, high, step)) > max(most, 1):
        step = round_up(step * 1.5)
    return [multiple * step for multiple in _multiples(low, high, step)]


def _number(value: float) -> str:
    return f"{value:.12g}".replace("-", _MINUS)


def _time_unit(largest: float, span: float) -> tuple[str, float]:
    """A narrow range far from zero stays in seconds, where minutes would need many decimals."""
    if span >= 4 * 3600:
        return "h", 3600
    if span >= 10 * 60:
        return "min", 60
    if largest >= 1:
        return "s", 1
    return ("ms", 1e-3) if largest >= 1e-3 else ("µs", 1e-6)


def time_ticks(low: float, high: float, most: int) -> Ticks:
    """For an axis in seconds."""
    unit, seconds = _time_unit(max(abs(low), abs(high)), high - low)
    values = _round_values(low / seconds, high / seconds, most)
    return [(value * seconds, f"{_number(value)} {unit}") for value in values]


def log_time_ticks(low: float, high: float, most: int) -> Ticks:
    """For an axis of the logarithm of seconds."""
    ticks = []
    for power in _round_values(low, high, most, least_step=1):
        unit, seconds = _time_unit(10**power, 0)
        ticks.append((power, f"{_number(10**power / seconds)} {unit}"))
    return ticks


def log_count_ticks(low: float, high: float, most: int) -> Ticks:
    """For an axis of the logarithm of a count."""
    powers = _round_values(low, high, most, least_step=1)
    return [(power, f"{10**power:,.0f}") for power in powers]


def number_ticks(low: float, high: float, most: int) -> Ticks:
    return [(value, _number(value)) for value in _round_values(low, high, most)]


def percent_ticks(low: float, high: float, most: int) -> Ticks:
    """For an axis of fractions."""
    return [(value, f"{_number(100 * value)}%") for value in _round_values(low, high, most)]


def value_ticks(low: float, high: float, most: int) -> Ticks:
    """Like `number_ticks`, but very large and very small values are written with an exponent."""
    values = _round_values(low, high, most)
    largest = max(abs(low), abs(high))
    if 1e-3 <= largest < 1e6 or not values:
        return [(value, _number(value)) for value in values]
    power = math.floor(math.log10(largest))
    exponent = f"e{power}".replace("-", _MINUS)
    return [(v, _number(v / 10.0**power) + exponent if v else "0") for v in values]

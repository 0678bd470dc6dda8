"""Times and durations as people write them, to and from int64 nanoseconds."""

from __future__ import annotations

import re
from datetime import UTC, datetime, timedelta
from decimal import Decimal, InvalidOperation
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hfcore.errors import HyperframeError, one_of

Array = NDArray[Any]
Time = int | float | str | np.datetime64 | datetime
Duration = int | float | str | timedelta | np.timedelta64

SECOND = 10**9
DAY_NS = 86400 * SECOND
NO_TIMESTAMP = -(2**63)
"""Stands for an absent or unreadable timestamp. It is also numpy's NaT."""
OTHER_CLOCK_NS = 10 * SECOND
"""Times further apart than any delay in a robot's software are on different clocks."""
LIMIT_NS = 9 * 10**18
UNIT_NS = {"ns": 1, "us": 10**3, "ms": 10**6, "s": SECOND, "min": 60 * SECOND, "h": 3600 * SECOND}

_NUMBER = r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d{1,3})?"
_QUANTITY = re.compile(rf"\s*({_NUMBER})\s*(ns|us|µs|ms|s|min|h|Hz|hz)?\s*")
_FRACTION = re.compile(r"(?<=\d:\d\d)[.,](\d+)")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_WALL_CLOCK_NS = (946_684_800 * SECOND, 4_102_444_800 * SECOND)
"""The years 2000 to 2099."""


def _too_large(value: object, unit: str) -> HyperframeError:
    meant = "seconds" if unit == "s" else f"a time in {unit}"
    return HyperframeError(
        f"{value} is too large to be {meant}. Write an exact time as text with its unit "
        '("1403715273262142976ns") or as np.datetime64; for a channel, pass timestamp_unit.'
    )


def decimal_ns(text: str, unit: str = "s") -> int:
    """Convert decimal text in `unit` to nanoseconds exactly, without passing through a float."""
    if len(text) < 20 and text.isdecimal() and (value := int(text) * UNIT_NS[unit]) <= LIMIT_NS:
        return value
    try:
        number = Decimal(text)
        if number.is_finite() and number.adjusted() > 30:
            raise _too_large(text, unit)
        value = int((number * UNIT_NS[unit]).to_integral_value())
    except (InvalidOperation, ValueError, OverflowError):
        raise HyperframeError(f"{text!r} is not a number.") from None
    if abs(value) > LIMIT_NS:
        raise _too_large(text, unit)
    return value


def datetime_ns(moment: datetime) -> int:
    aware = moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    whole = (aware.replace(microsecond=0) - _EPOCH) // timedelta(seconds=1)
    if abs(whole) * SECOND > LIMIT_NS:
        raise HyperframeError(f"The date {moment} is outside the years 1685 to 2255.")
    return whole * SECOND + aware.microsecond * 1000 + int(getattr(moment, "nanosecond", 0))


def date_ns(text: str, pattern: str | None = None) -> int:
    """Parse an ISO date, or one in a `strptime` pattern, to the nanosecond. No zone means UTC."""
    text = text.strip()
    fraction = _FRACTION.search(text)
    whole = _FRACTION.sub("", text, count=1)
    try:
        moment = datetime.strptime(whole, pattern) if pattern else datetime.fromisoformat(whole)
    except ValueError:
        raise HyperframeError(
            f'{text!r} is not a time. Write seconds (1.5), an offset from the start ("+1.5s"), '
            'nanoseconds ("1403715273262142976ns") or a date ("2024-05-01 12:00:00.5").'
        ) from None
    return datetime_ns(moment) + (decimal_ns("0." + fraction[1]) if fraction else 0)


def timestamps_ns(values: Any, unit: str = "s") -> Array:
    """Convert timestamps in any accepted form to int64 ns. NaN and NaT become `NO_TIMESTAMP`."""
    one_of("timestamp unit", unit, tuple(UNIT_NS))
    array = np.asarray(values)
    scale = UNIT_NS[unit]
    if array.ndim != 1:
        raise HyperframeError(f"Times must be one-dimensional, not of shape {array.shape}.")
    if array.dtype.kind in "Mm":
        return array.astype(f"{array.dtype.kind}8[ns]").view(np.int64)
    if array.dtype.kind in "USO":
        return np.array([_one_timestamp(item, unit) for item in array.tolist()], np.int64)
    if array.dtype.kind not in "iuf":
        raise HyperframeError(f"Times must be numbers, text or dates, not {array.dtype}.")
    known = np.isfinite(array) if array.dtype.kind == "f" else array != NO_TIMESTAMP
    numbers = array if known.all() else np.where(known, array, 0)
    if len(array) and max(-float(numbers.min()), float(numbers.max())) * scale > LIMIT_NS:
        raise _too_large(numbers[np.abs(numbers).argmax()], unit)
    if array.dtype.kind == "f":
        # Scale the whole and fractional parts separately, as a float cannot hold nanoseconds
        # exactly.
        fraction, whole = np.modf(numbers.astype(np.float64, copy=False))
        result = whole.astype(np.int64) * scale + np.rint(fraction * scale).astype(np.int64)
    else:
        result = numbers.astype(np.int64, copy=False)
        result = result if scale == 1 else result * scale
    return result if numbers is array else np.where(known, result, NO_TIMESTAMP)


def _one_timestamp(item: Any, unit: str) -> int:
    if isinstance(item, bytes):
        item = item.decode("ascii", "replace")
    if isinstance(item, datetime):
        return datetime_ns(item)
    if isinstance(item, timedelta):
        return item // timedelta(microseconds=1) * 1000 + int(getattr(item, "nanoseconds", 0))
    if isinstance(item, str):
        quantity = _QUANTITY.fullmatch(item)
        if quantity and (quantity[2] or "").lower() != "hz":
            return decimal_ns(quantity[1], (quantity[2] or unit).replace("µ", "u"))
        return date_ns(item)
    if isinstance(item, int) and not isinstance(item, bool):
        return decimal_ns(str(item), unit)
    if isinstance(item, float | np.number | np.datetime64):
        return int(timestamps_ns([item], unit)[0])
    raise HyperframeError(f"{item!r} is not a time. Give seconds, text or np.datetime64.")


def time_ns(value: Time, start_ns: int = 0) -> int:
    """A time on the recording's clock. Text that begins with `+` counts from `start_ns`."""
    if isinstance(value, str) and value.lstrip().startswith("+"):
        result = start_ns + duration_ns(value)
    else:
        result = _one_timestamp(value, "s")
    if abs(result) > LIMIT_NS:
        raise HyperframeError(f"{value!r} is not a usable time. Give a finite one.")
    return result


def times_ns(values: Any, start_ns: int = 0) -> Array:
    """`time_ns` for an array."""
    try:
        array = np.asarray(values)
    except ValueError:
        raise HyperframeError("Times must be one-dimensional, not a list of lists.") from None
    if array.dtype.kind in "UO" and array.ndim == 1:
        return np.array([time_ns(item, start_ns) for item in array.tolist()], np.int64)
    result = timestamps_ns(array)
    if (result == NO_TIMESTAMP).any():
        raise HyperframeError("The times hold NaN or NaT. Remove those first.")
    return result


def duration_ns(value: Duration) -> int:
    """Seconds, a timedelta, or text such as `"50ms"`. It may be negative."""
    quantity = _QUANTITY.fullmatch(value) if isinstance(value, str) else None
    usable = quantity and (quantity[2] or "").lower() != "hz"
    if usable or isinstance(value, int | float | np.number | timedelta):
        result = _one_timestamp(value, "s")
        if abs(result) <= LIMIT_NS:
            return result
    raise HyperframeError(f'{value!r} is not a duration. Write seconds, "50ms", "2s" or "5min".')


def limit_ns(value: Duration | None, what: str) -> int | None:
    """A duration that cannot be negative. `None`, `"none"` and infinity are no limit."""
    if value is None or (isinstance(value, float | str) and value in (np.inf, "none")):
        return None
    result = duration_ns(value)
    if result < 0:
        raise HyperframeError(f"{what} cannot be negative, and {value!r} is.")
    return result


def period_ns(text: str) -> float | None:
    """The step of a grid written as `"10ms"` or `"100Hz"`; `None` if `text` is neither."""
    quantity = _QUANTITY.fullmatch(text)
    if not quantity or not quantity[2]:
        return None
    if float(quantity[1]) <= 0:
        raise HyperframeError(f"The step or rate {text!r} must be above zero.")
    return SECOND / float(quantity[1]) if quantity[2].lower() == "hz" else duration_ns(text)


def exact(nanoseconds: int) -> str:
    """Nanoseconds as text that every time or duration argument takes without rounding."""
    return f"{nanoseconds}ns"


def span_text(nanoseconds: float) -> str:
    """Format a duration for display, with three significant digits: `40.2 ms`."""
    size = abs(nanoseconds)
    scales = (
        ("years", 31_557_600e9, 2), ("days", 86400e9, 2), ("h", 3600e9, 2), ("min", 60e9, 16.6),
        ("s", 1e9, 0.9995), ("ms", 1e6, 0.1), ("µs", 1e3, 1),
    )  # fmt: skip
    for name, scale, least in scales:
        if size >= scale * least:
            return f"{nanoseconds / scale:.3g} {name}"
    return f"{nanoseconds:.0f} ns" if size else "0 ms"


def clock_text(nanoseconds: int) -> str:
    """Time since the start: `01:08.600`, with hours where needed."""
    seconds, millis = divmod((abs(nanoseconds) + 500_000) // 10**6, 1000)
    minutes, seconds = divmod(seconds, 60)
    hours, minutes = divmod(minutes, 60)
    sign = "-" if nanoseconds < 0 else ""
    hours_text = f"{hours}:" if hours else ""
    return f"{sign}{hours_text}{minutes:02}:{seconds:02}.{millis:03}"


def is_wall_clock(time_ns: int) -> bool:
    """Whether a timestamp is a date. Other clocks count from boot, or from a simulation's start."""
    return _WALL_CLOCK_NS[0] <= time_ns < _WALL_CLOCK_NS[1]


def seconds_text(nanoseconds: int, decimals: int = 9) -> str:
    """Seconds that have not passed through a float: `1432235603.611753873`."""
    whole, rest = divmod(abs(nanoseconds), SECOND)
    return f"{'-' if nanoseconds < 0 else ''}{whole}.{f'{rest:09}'[:decimals]}"


def absolute_text(time_ns: int, decimals: int = 9) -> str:
    """The date in UTC on a wall clock, and otherwise the timestamp in seconds."""
    if not is_wall_clock(time_ns):
        return f"{seconds_text(time_ns, decimals)} s"
    whole, fraction = seconds_text(time_ns, decimals).split(".")
    return f"{_EPOCH + timedelta(seconds=int(whole)):%Y-%m-%d %H:%M:%S}.{fraction} UTC"


def counted(count: int, noun: str) -> str:
    """`1 frame`, `3 frames`, `2 boxes`."""
    if count != 1:
        noun += "es" if noun[-1] in "xs" else "s"
    return f"{count:,} {noun}"


def size_text(size_bytes: float) -> str:
    """A size in three digits, such as `1.25 MB`."""
    rounded = float(f"{size_bytes:.3g}")
    units = (("TB", 1e12), ("GB", 1e9), ("MB", 1e6), ("kB", 1e3))
    return next((f"{rounded / n:g} {u}" for u, n in units if rounded >= n), f"{rounded:.0f} B")

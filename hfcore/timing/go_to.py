"""A place in a recording as someone types it: a time in any form, or a frame's number."""

from __future__ import annotations

import re

from hfcore.errors import HyperframeError
from hfcore.timing.units import DAY_NS, SECOND, UNIT_NS, date_ns, decimal_ns, is_wall_clock, time_ns

FORMS = (
    "Write a time from the start (65.5 or 1:05.5), a frame (frame 120 or #120), "
    "a date in UTC (2024-05-01 12:00:00.5) or a timestamp (1714564800.5 s, or with ns)."
)
_FRAME = re.compile(r"(?:frame|f|#)\s*(\d[\d,]{0,24})", re.IGNORECASE)
_ELAPSED = re.compile(r"(?:(?:(\d{1,9}):)?(\d{1,9}):)?(\d{1,24}(?:\.\d*)?)")


def typed_row(text: str, count: int) -> int | None:
    """The row that `frame 1` or `#1` names, counting from one; `None` for any other text."""
    found = _FRAME.fullmatch(text.strip())
    if not found:
        return None
    number = int(found[1].replace(",", ""))
    if not 1 <= number <= count:
        raise HyperframeError(f"There is no frame {number:,}. The frames are 1 to {count:,}.")
    return number - 1


def _readings(found: re.Match[str], start_ns: int, is_time_of_day: bool) -> list[int]:
    """What bare digits may mean, the likeliest first."""
    hours, minutes, number = found.groups()
    whole, _, fraction = number.partition(".")
    billionths = int(whole) * SECOND + decimal_ns(f"0.{fraction}")
    elapsed_ns = (int(hours or 0) * 60 + int(minutes or 0)) * 60 * SECOND + billionths
    readings = [start_ns + elapsed_ns]
    if minutes is None:
        readings += [billionths * UNIT_NS[unit] // SECOND for unit in ("s", "ms", "us", "ns")]
    if hours and is_wall_clock(start_ns):
        time_of_day_ns = start_ns + (elapsed_ns - start_ns) % DAY_NS
        readings = [time_of_day_ns] if is_time_of_day else [*readings, time_of_day_ns]
    return readings


def typed_time_ns(text: str, start_ns: int, stop_ns: int) -> int:
    """Bare digits count from the start, unless only another reading lies within the recording."""
    bare, in_utc = re.subn(r"\s*UTC$", "", text.strip(), flags=re.IGNORECASE)
    if found := _ELAPSED.fullmatch(bare):
        readings = _readings(found, start_ns, bool(in_utc))
        # On a clock that starts near zero, small numbers would all pass for nanoseconds.
        plausible = readings if is_wall_clock(start_ns) else readings[:2]
        return next((ns for ns in plausible if start_ns <= ns <= stop_ns), readings[0])
    try:
        return date_ns(bare) if in_utc else time_ns(bare, start_ns)
    except HyperframeError:
        raise HyperframeError(f"{text!r} is not a time or a frame. {FORMS}") from None

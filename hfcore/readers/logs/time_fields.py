"""Capture times that a message keeps as one number, such as PX4's `uint64 timestamp`."""

from __future__ import annotations

import re
from itertools import pairwise

import numpy as np

from hfcore.model.finding import Finding, assumed
from hfcore.model.messages import FieldPath, Message, TimeField
from hfcore.readers.infer_time import UNIT_NAMES
from hfcore.readers.logs.messages import Messages
from hfcore.readers.px4 import PX4_PACKAGE
from hfcore.timing.units import SECOND, UNIT_NS

_NAME = re.compile(r"(?i)(?:time_?)?stamp(?:_(s|ms|us|ns)(?:ec)?)?")
_UNITS = ("s", "ms", "us", "ns")
_FIRST_MESSAGES = 16
_SPREAD_MESSAGES = 5
_NEAR_NS = 86_400 * SECOND
"""A date within a day of the log time is on the same calendar, whatever its time zone."""
_MOST_PACE_RATIO = 3
"""A simulation or a replay may run this much faster or slower than the recorder's clock."""


def _path_in(message: Message) -> FieldPath | None:
    for path, holder in ((("header",), message.get("header")), ((), message)):
        for name, value in holder.items() if isinstance(holder, dict) else ():
            if _NAME.fullmatch(name) and TimeField.can_hold(value):
                return (*path, name)
    return None


def _unit_by_log_times(pairs: list[tuple[float, int]]) -> str | None:
    """The unit in which numbers agree with their messages' log times, or keep pace with them."""
    paces = [(b - a) / (then - now) for (a, now), (b, then) in pairwise(pairs) if then != now]
    pace = float(np.median(paces)) if paces else 0.0
    for unit in _UNITS:
        is_near = np.median([abs(n * UNIT_NS[unit] - ns) for n, ns in pairs]) < _NEAR_NS
        is_date = pairs[0][1] > _MOST_PACE_RATIO * _NEAR_NS
        if (is_near and is_date) or 1 / _MOST_PACE_RATIO < pace * UNIT_NS[unit] < _MOST_PACE_RATIO:
            return unit
    return None


def find_time_field(messages: Messages) -> tuple[TimeField | None, list[Finding]]:
    """For a topic without a ROS timestamp. A field that is always zero was never set."""
    _, first = next(messages.decodable(range(_FIRST_MESSAGES)), (0, {}))
    if (path := _path_in(first)) is None:
        return None, []
    name, field = messages.name, ".".join(map(str, path))
    receive_ns = messages.log.streams[name].receive_ns

    def numbers_at(rows: list[int]) -> list[tuple[float, int]]:
        found = ((TimeField(path, 1).number_in(m), at) for at, m in messages.decodable(rows))
        return [(float(number), int(receive_ns[at])) for number, at in found if number]

    early = numbers_at(list(range(_FIRST_MESSAGES)))
    spread = numbers_at(sorted(messages.spread(_SPREAD_MESSAGES)))
    if not spread:
        return None, []
    if messages.topic.type.startswith(PX4_PACKAGE):
        return TimeField(path, UNIT_NS["us"]), []
    named = _NAME.fullmatch(str(path[-1]))
    unit = named[1].lower() if named and named[1] else _unit_by_log_times(spread)
    # Whole seconds, or a date in float32, would put many messages at one time.
    is_coarse = 2 * len({number for number, _ in early}) < len(early)
    is_coarse |= unit == "s" and all(number.is_integer() for number, _ in early + spread)
    if unit is None or is_coarse:
        cause = "is too coarse" if is_coarse else "fits its receive times in no unit"
        message = f"{name} has a field {field!r} that {cause}, so that is not its capture time."
        return None, [assumed(name, message, code="time_field")]
    message = (
        f"{name} takes its capture time from the field {field!r}, in {UNIT_NAMES[unit]}. "
        "Override with --clock receive."
    )
    note = assumed(name, message, code="time_field", options=["clock"])
    return TimeField(path, UNIT_NS[unit]), [note]

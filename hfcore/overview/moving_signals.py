"""Which columns are worth a plot, judged by their names and by a glimpse of their values."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from hfcore.model.channel import Channel
from hfcore.model.columns import family_of, is_quaternion, split_unit, words
from hfcore.model.roles import Role, role_of
from hfcore.overview.glimpse import Glimpse
from hfcore.timing.units import Array

_MOST_CURVES = 7
"""An arm has seven joints. More curves in one row cannot be told apart."""
_BOOKKEEPING = re.compile(
    r"\b(cov|covariance|variance|std|stddev|sigma|accuracy|uncertainty|bias|remainder"
    r"|time|times|timestamp|stamp|clock|sec|nsec|nanosec|nanos|dt"
    r"|count|counter|seq|sequence|index|idx|id|frame|step|packet|checksum|crc"
    r"|status|flags?|valid|mode|type|numsats|satellites?|battery|batt|bat|supply)\b|^b [wa]\b"
)
_INTEREST = {
    "gyro": 10.0, "accel": 9.5, "joint_position": 9.5, "velocity": 9.0, "angles": 7.0,
    "position": 7.0, "joint_velocity": 6.0, "joint_effort": 5.5, "mag": 4.5, "orientation": 4.0,
    "gps": 2.0,
}  # fmt: skip
"""How much each family of columns says about what happened. Rates show events best."""
_UNNAMED_INTEREST = 5.0
_ROLE_PENALTY = {Role.MEASUREMENT: 0.0, Role.COMMAND: 3.0, Role.HOUSEKEEPING: 20.0}
_IRREGULAR_PENALTY = 1.5
_FEW_SAMPLES = 20
_FEW_SAMPLES_PENALTY = 4.0
_FLAG_PENALTY = 2.5
"""For columns that take only two values."""
_AXIS_BONUS = 0.1
_UNIT_BONUS = 0.4
_SAME_FAMILY_PENALTY = 3.5
_SAME_CHANNEL_PENALTY = 0.3
_ROUNDING = 1e-9
"""A range below this share of the values, or of 1, is rounding and not motion."""


@dataclass(frozen=True)
class SignalRow:
    """One row of a plot: columns of one channel that share a unit."""

    channel: str
    columns: tuple[str, ...]
    unit: str = ""
    group: str = ""
    """The channel's group that the columns belong to, if any. Its still columns are left out."""


@dataclass(frozen=True)
class Candidate:
    row: SignalRow
    family: str
    interest: float


def is_bookkeeping(name: str) -> bool:
    """Whether a column's name says that it describes the data, as counters and variances do."""
    return bool(_BOOKKEEPING.search(" ".join(words(split_unit(name)[0]))))


def ranges(glimpse: Glimpse) -> Array:
    """How far each column's values lie apart; 0 for one that is constant or has no numbers."""
    seen = np.concatenate([glimpse.values, glimpse.following])
    finite = np.isfinite(seen)
    high = seen.max(axis=0, where=finite, initial=-np.inf)
    low = seen.min(axis=0, where=finite, initial=np.inf)
    with np.errstate(over="ignore"):
        moves = high - low > _ROUNDING * np.maximum(np.abs(high), 1)
        return np.where(moves, high - low, 0)


def _counts_up(glimpse: Glimpse, column: int) -> bool:
    """Whether a column is a counter, even one that wraps around, or a clock."""
    values, following = glimpse.values[:, column], glimpse.following[:, column]
    known = np.isfinite(values) & np.isfinite(following)
    values, following, times = values[known], following[known], glimpse.times_ns[known]
    if len(values) < 3:
        return False
    if np.mean(following == values + 1) > 0.8:
        return True
    if (following < values).any() or (values[1:] <= values[:-1]).any() or times[0] == times[-1]:
        return False
    # A clock rises in a straight line against the timestamps.
    elapsed = (times - times[0]) / (times[-1] - times[0])
    risen = (values - values[0]) / (values[-1] - values[0])
    return bool(np.abs(risen - elapsed).max() < 0.01)


def _kinship(name: str, unit: str) -> str:
    """A key that is the same for ungrouped columns that belong in one row."""
    parts = words(split_unit(name)[0])
    if not name.isascii() and not unit:
        return name
    if unit or not parts or (len(parts) == 1 and len(parts[0]) == 1):
        return unit
    if parts[-1] in ("pos", "position", "vel", "velocity", "effort") and "." in name:
        return parts[-1]
    return " ".join(part for part in parts if not part.isdigit() and part not in ("x", "y", "z"))


def _bundles(channel: Channel) -> Iterator[tuple[str, list[int]]]:
    """Columns that share a unit and a meaning, each with its group's name or none."""
    layout = channel.layout
    units = layout.units or ("",) * len(layout.columns)
    bundles: dict[tuple[str, str], list[int]] = {}
    for group, members in layout.groups.items():
        for column in () if is_bookkeeping(group) else members:
            bundles.setdefault((group, units[column]), []).append(column)
    grouped = {column for members in layout.groups.values() for column in members}
    for column, name in enumerate(layout.columns):
        if column not in grouped and not is_bookkeeping(name):
            bundles.setdefault(("", _kinship(name, units[column])), []).append(column)
    return ((group, columns) for (group, _), columns in bundles.items())


def _family(name: str, group: str, first_column: str) -> str:
    if group in _INTEREST:
        return group
    if is_quaternion(group):
        return "orientation"
    # A channel of numbered columns says in its own name what they are.
    subject = group or (name if first_column.isdigit() else first_column)
    return family_of(subject) or ""


def _channel_penalty(name: str, channel: Channel) -> float:
    penalty = _ROLE_PENALTY[role_of(name, channel)]
    if not channel.timebase.cadence.regular:
        penalty += _IRREGULAR_PENALTY
    if len(channel) < _FEW_SAMPLES:
        penalty += _FEW_SAMPLES_PENALTY
    return penalty


def promise(name: str, channel: Channel) -> float:
    """The interest of a channel's best row, as far as its name and groups tell."""
    families = [_family(name, group, "") for group in channel.layout.groups]
    best = max((_INTEREST.get(family, 0) for family in families), default=0)
    return max(best, _UNNAMED_INTEREST) - _channel_penalty(name, channel)


def candidates(name: str, channel: Channel, glimpse: Glimpse | None) -> Iterator[Candidate]:
    """The rows that a channel could fill. Without a glimpse, every column is taken to move."""
    layout, penalty = channel.layout, _channel_penalty(name, channel)
    spread = np.ones(len(layout.columns)) if glimpse is None else ranges(glimpse)
    for group, members in _bundles(channel):
        moving = [column for column in members if spread[column] > 0]
        if not moving:
            continue
        measured = [c for c in moving if group or not (glimpse and _counts_up(glimpse, c))]
        widest = sorted(measured or moving, key=lambda column: -spread[column])[:_MOST_CURVES]
        shown = [column for column in members if column in widest]
        columns = tuple(layout.columns[column] for column in shown)
        family = _family(name, group, columns[0])
        interest = _INTEREST.get(family, _UNNAMED_INTEREST) - penalty
        if glimpse and len(glimpse.values) > 2 and len(np.unique(glimpse.values[:, shown])) <= 2:
            interest -= _FLAG_PENALTY
        if not measured:
            interest -= _ROLE_PENALTY[Role.HOUSEKEEPING]
        unit = layout.units[shown[0]] if layout.units else ""
        interest += _AXIS_BONUS * min(len(shown), 3) + (_UNIT_BONUS if unit else 0)
        yield Candidate(SignalRow(name, columns, unit, group), family, interest)


def best_rows(
    found: Sequence[Candidate], count: int, path: str | None, alone: bool
) -> list[SignalRow]:
    """The most telling rows, best first, with variety.

    The position of `path` is left to its own panel. Housekeeping and counters are taken only if
    nothing else moves, and the rows are `alone` on the screen.
    """
    found = [e for e in found if e.row.channel != path or e.family not in ("position", "gps")]
    least = -_ROLE_PENALTY[Role.HOUSEKEEPING] / 2
    rest = [each for each in found if each.interest > least]
    if alone and not rest:
        rest = list(found)
    chosen: list[Candidate] = []

    def worth(each: Candidate) -> float:
        alike = sum(bool(each.family) and other.family == each.family for other in chosen)
        beside = sum(other.row.channel == each.row.channel for other in chosen)
        return each.interest - _SAME_FAMILY_PENALTY * alike - _SAME_CHANNEL_PENALTY * beside

    while rest and len(chosen) < count:
        chosen.append(max(rest, key=worth))
        rest.remove(chosen[-1])
    return [each.row for each in chosen]

"""How a signal's columns are named, and which of them belong together in a plot or a list."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hfcore.model.channel import Channel, is_table
from hfcore.model.columns import is_command, without_unit
from hfcore.model.rules import default_method, is_sensor
from hfcore.model.timebase import Timebase

MOST_COLUMNS = 4096
"""Only this many columns are listed. A wider signal is really an image or an embedding."""
MOST_IN_A_SET = 8
"""More curves than this cannot be told apart by their colour."""
_USUAL_ORDER = ("gyro", "accel", "position", "orientation")


@dataclass(frozen=True)
class ColumnSet:
    group: str
    """The name of the channel's group. Empty for other columns that merely share a unit."""
    names: tuple[str, ...]


def column_names(channel: Channel) -> list[str]:
    """A distinct name for each number of a sample. Those of a matrix are like `[1, 2]`."""
    if not is_table(channel):
        return []
    shape = tuple(size or 0 for size in channel.shape[1:])
    if len(shape) > 1:
        indices = np.unravel_index(np.arange(min(math.prod(shape), MOST_COLUMNS)), shape)
        return [str(index) for index in np.transpose(indices).tolist()]
    seen: Counter[str] = Counter()
    names = []
    for name in channel.layout.columns[:MOST_COLUMNS]:
        seen[name] += 1
        names.append(name if seen[name] == 1 else f"{name} #{seen[name]}")
    return names


def column_units(channel: Channel) -> dict[str, str]:
    names = column_names(channel)
    units = channel.layout.units if len(channel.shape) <= 2 else [""] * len(names)
    return dict(zip(names, units, strict=False))


def column_sets(channel: Channel) -> list[ColumnSet]:
    """A set for each group, the usual ones first. The other columns share sets by their unit."""
    units = column_units(channel)
    names = list(units)
    groups = channel.layout.groups if len(channel.shape) <= 2 else {}
    usual = [group for group in _USUAL_ORDER if group in groups]
    sets = [
        ColumnSet(group, tuple(names[column] for column in groups[group]))
        for group in dict.fromkeys([*usual, *groups])
        if max(groups[group], default=len(names)) < len(names)
    ]
    grouped = {name for each in sets for name in each.names}
    for unit in dict.fromkeys(units.values()):
        rest = [name for name in names if name not in grouped and units[name] == unit]
        for at in range(0, len(rest), MOST_IN_A_SET):
            sets.append(ColumnSet("", tuple(rest[at : at + MOST_IN_A_SET])))
    return sets


def split_stem(columns: Sequence[str]) -> tuple[str, list[str]]:
    """The words that all the names start with, and the rest of each name, without its unit."""
    names = [without_unit(column) for column in columns]
    if len(set(names)) < len(names):
        names = list(columns)
    if len(names) < 2:
        return "", names
    arrays = {re.sub(r"\[\d+\]$", "", name) for name in names}
    if len(arrays) == 1 and not arrays & set(names):
        (array,) = arrays
        return array, [name.removeprefix(array) for name in names]
    stems = [names[0][: separator.end()] for separator in re.finditer(r"[ _./]", names[0])]
    shared = [s for s in stems if all(name.startswith(s) and name != s for name in names)]
    stem = shared[-1] if shared and "[" not in shared[-1] else ""
    return stem.strip(" _./"), [name[len(stem) :] for name in names]


def is_held(name: str, channel: Channel, column: str) -> bool:
    """Whether a value lasts until the next one, so that `align` holds it by default."""
    return not is_sensor(channel) or default_method(name, channel) == "hold" or is_command(column)


def stands_for(timebase: Timebase, row: int, time_ns: int) -> bool:
    """Whether a sample gives the value at a time: not in a gap, and not before an event."""
    ahead_ns = int(timebase.ns[row]) - time_ns
    if len(timebase) < 2 or not timebase.cadence.regular:
        return ahead_ns <= 0 or row > 0
    if abs(ahead_ns) <= timebase.cadence.period_ns:
        return True
    before = int(timebase.ns.searchsorted(time_ns, "right")) - 1
    return 0 <= before < len(timebase) - 1 and timebase.ns[before] not in timebase.gaps_ns

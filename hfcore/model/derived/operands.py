"""The columns that an operation works on. Choosing them reads no samples."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hfcore.errors import HyperframeError, one_of
from hfcore.model.channel import Channel, is_table
from hfcore.model.columns import Groups, geometry, split_unit, tidy_unit
from hfcore.timing.interpolation import Geometry
from hfcore.timing.units import Array


@dataclass(frozen=True, eq=False)
class Operand:
    name: str
    channel: Channel
    picks: tuple[int | str, ...]
    """For each column, its index in the channel, or else the path of a message's field."""

    @staticmethod
    def of(name: str, channel: Channel, wanted: Sequence[str]) -> Operand:
        """`wanted` are names of groups, columns or fields. Without any, it has every column."""
        columns = _columns_of(channel)
        if not wanted and not columns:
            raise HyperframeError(f"{name} has no columns of numbers to derive a signal from.")
        picks = [pick for item in wanted for pick in _find(name, channel, item)]
        return Operand(name, channel, tuple(picks or range(len(columns))))

    @property
    def reads_fields(self) -> bool:
        return any(isinstance(pick, str) for pick in self.picks)

    @property
    def columns(self) -> tuple[str, ...]:
        """Their names, without units."""
        names = self.channel.layout.columns
        return tuple(p if isinstance(p, str) else split_unit(names[p])[0] for p in self.picks)

    @property
    def units(self) -> tuple[str, ...]:
        units = self.channel.layout.units
        return tuple(
            tidy_unit(units[p]) if units and isinstance(p, int) else "" for p in self.picks
        )

    @property
    def groups(self) -> Groups:
        """The channel's groups that were picked whole, and those of its angles that were."""
        places = {pick: at for at, pick in enumerate(self.picks)}
        found = {}
        for group, members in self.channel.layout.groups.items():
            kept = tuple(places[member] for member in members if member in places)
            if kept and (len(kept) == len(members) or group == "angles"):
                found[group] = kept
        return found

    def only(self, places: Sequence[int]) -> Operand:
        return Operand(self.name, self.channel, tuple(self.picks[at] for at in places))

    def read(self) -> Array:
        """A new table of float64."""
        out = np.empty((len(self.channel), len(self.picks)))
        table = None
        for at, pick in enumerate(self.picks):
            assert isinstance(pick, int)
            if table is None:
                table = self.channel.to_numpy().reshape(len(out), len(self.channel.columns))
            out[:, at] = table[:, pick]
        return out

    def geometry(self, values: Array) -> Geometry:
        """Which of `values`, as `read` gives them, are angles and quaternions."""
        angles = self.groups.get("angles", ())
        largest = {c: float(np.fmax.reduce(np.abs(values[:, c]), initial=0)) for c in angles}
        return geometry(self.groups, self.units, largest)


def _columns_of(channel: Channel) -> tuple[str, ...]:
    return channel.layout.columns if is_table(channel) and len(channel.shape) <= 2 else ()


def _find(name: str, channel: Channel, wanted: str) -> Sequence[int | str]:
    columns = _columns_of(channel)
    groups = channel.layout.groups if columns else {}
    if wanted in columns:
        return [columns.index(wanted)]
    bare = [split_unit(column)[0] for column in columns]
    if wanted in bare:
        return [bare.index(wanted)]
    one_of(f"column or group of {name} named", wanted, [*groups, *columns])
    return groups[wanted]

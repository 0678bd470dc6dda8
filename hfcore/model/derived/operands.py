"""The columns that an operation works on. Choosing them reads no samples."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hfcore.errors import HyperframeError, one_of
from hfcore.model.channel import Channel, is_table
from hfcore.model.columns import Groups, geometry, infer_groups, split_unit, tidy_unit
from hfcore.model.field_paths import is_number, parse_path
from hfcore.model.fields import has_messages
from hfcore.model.message_sources import unknown_field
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
        return tuple(tidy_unit(self._unit(pick)) for pick in self.picks)

    def _unit(self, pick: int | str) -> str:
        if isinstance(pick, str):
            return self.channel._message_source().unit(parse_path(pick))
        return self.channel.layout.units[pick] if self.channel.layout.units else ""

    @property
    def groups(self) -> Groups:
        """The channel's groups that were picked whole, and those of its angles that were."""
        if self.reads_fields:
            return infer_groups(self.columns, self.units)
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
            if isinstance(pick, str):
                out[:, at] = self._field(pick)
                continue
            if table is None:
                table = self.channel.to_numpy().reshape(len(out), len(self.channel.columns))
            out[:, at] = table[:, pick]
        return out

    def check_fields(self) -> None:
        """Raise unless each field holds a number. Unlike the other checks, this reads messages."""
        for path in (pick for pick in self.picks if isinstance(pick, str)):
            source = self.channel._message_source()
            example = source.example(parse_path(path))
            example = source.example((path,)) if example is None else example
            if example is None:
                groups = ", ".join(self.channel.groups)
                others = f" Its groups are: {groups}." if groups else ""
                message = f"{self.name}: {unknown_field(source, path)}{others}"
                raise HyperframeError(message, code="unknown_name")
            if not is_number(example):
                raise HyperframeError(
                    f"The field {path} of {self.name} is not a number. Name fields that are."
                )

    def _field(self, path: str) -> Array:
        replace(self, picks=(path,)).check_fields()
        values = self.channel.field(path).to_numpy()
        if values.dtype == object:  # Some messages hold something else there.
            return np.array([value if is_number(value) else np.nan for value in values], float)
        return values

    def geometry(self, values: Array) -> Geometry:
        """Which of `values`, as `read` gives them, are angles and quaternions."""
        return geometry(self.groups, self.units, values)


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
    if wanted not in groups and has_messages(channel):
        return [wanted]
    one_of(f"column or group of {name} named", wanted, [*groups, *columns])
    return groups[wanted]

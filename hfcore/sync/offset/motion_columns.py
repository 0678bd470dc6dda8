"""Which columns of a table hold which motion, as far as their names and groups tell."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cached_property

from hfcore.errors import HyperframeError, one_of
from hfcore.model.channel import Channel, is_table
from hfcore.model.columns import family_of, is_quaternion, split_unit, words

_NON_GYRO_GROUPS = ("angles", "gps", "mag", "angular_accel", "accel", "position", "velocity")
_LATITUDE = re.compile(r"(\w+ )*lat(itude)?( deg(rees)?)?")
_LONGITUDE = re.compile(r"(\w+ )*(lon|lng|long|longitude)( deg(rees)?)?")
_SPEED = re.compile(r"((gps|gnss|ground|vehicle|wheel) )?speed( (mps|kph|kmh|mph))?")


class MotionColumns:
    """Columns are given as tuples of their numbers, which are empty if there are none."""

    def __init__(self, name: str, channel: Channel, usable: bool) -> None:
        self.name = name
        self.channel = channel
        self.is_table = usable and is_table(channel) and len(channel.shape) <= 2
        self.groups = channel.layout.groups if self.is_table else {}

    def vector(self, family: str) -> tuple[int, ...]:
        """The columns of the group `family`, or the only vector of a channel named after it."""
        if family in self.groups:
            return self.groups[family]
        return self.unnamed if family_of(self.name.rsplit("/", 1)[-1]) == family else ()

    def _named(self, pattern: re.Pattern[str]) -> tuple[int, ...]:
        """The first column whose words match, if there is one."""
        return tuple(at for at, name in enumerate(self.words) if pattern.fullmatch(name))[:1]

    @cached_property
    def words(self) -> list[str]:
        names = self.channel.columns if self.is_table else []
        return [" ".join(words(split_unit(name)[0])) for name in names]

    @cached_property
    def unnamed(self) -> tuple[int, ...]:
        three = self.is_table and self.channel.shape[1:] == (3,)
        axes = three and (self.groups or all(map(str.isdigit, self.channel.columns)))
        return (0, 1, 2) if axes and not set(self.groups) & set(_NON_GYRO_GROUPS) else ()

    @cached_property
    def gps(self) -> tuple[int, ...]:
        found = self.groups.get("gps", ())[:2] or self._named(_LATITUDE) + self._named(_LONGITUDE)
        return found if len(found) == 2 else ()

    @cached_property
    def quaternion(self) -> tuple[int, ...]:
        return next((c for n, c in self.groups.items() if is_quaternion(n) and len(c) == 4), ())

    @property
    def has_position(self) -> bool:
        return bool(self.gps or "position" in self.groups)

    @property
    def has_pose(self) -> bool:
        return bool(self.has_position or self.quaternion or "angles" in self.groups)

    @property
    def velocity(self) -> tuple[int, ...]:
        return self.vector("velocity") or self._named(_SPEED)

    def chosen(self, item: str | int) -> Sequence[int]:
        names, groups = self.channel.columns, self.channel.layout.groups
        if not isinstance(item, str):
            if not 0 <= item < len(names):
                raise HyperframeError(f"{self.name} has no column {item}: it has {len(names)}.")
            return [item]
        for spelled in (names, [split_unit(name)[0] for name in names]):
            if item in spelled:
                return [spelled.index(item)]
        one_of(f"column or group of {self.name} named", item, [*groups, *names])
        return groups[item]

    @property
    def anonymous(self) -> tuple[int, ...]:
        """The `unnamed` columns, unless the channel's name says what they are."""
        is_known = self.unnamed and any(map(self.vector, ("gyro", *_NON_GYRO_GROUPS)))
        return () if is_known else self.unnamed

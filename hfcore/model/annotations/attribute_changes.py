"""Attributes that change along a track.

A track has the attributes that it starts with, and changes to them on some of its samples. Each
change holds until the next change of the same name.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

Attributes = dict[str, Any]
Changes = dict[int, Attributes]
"""New values by a sample's position. `None` removes an attribute."""


def updated(attributes: Mapping[str, Any], change: Mapping[str, Any]) -> Attributes:
    kept = {**attributes, **change}
    return {name: value for name, value in kept.items() if name not in change or value is not None}


def difference(old: Mapping[str, Any], new: Mapping[str, Any]) -> Attributes:
    """The change that turns `old` into `new`."""
    if old is new:
        return {}
    # The reprs are compared, because 1, 1.0 and True are equal and NaN is not.
    names = {**old, **new}
    return {name: new.get(name) for name in names if repr(old.get(name)) != repr(new.get(name))}


def as_changes(
    positions: Sequence[int], each: Sequence[Mapping[str, Any]]
) -> tuple[Attributes, Changes]:
    """The first attributes and their changes, from those on each sample in the order of time."""
    steps = zip(positions[1:], each, each[1:], strict=False)
    changes = {position: difference(old, new) for position, old, new in steps}
    return dict(each[0]), {position: change for position, change in changes.items() if change}


def combined(entries: Iterable[tuple[int, Mapping[str, Any]]]) -> Changes:
    """Where two entries give a name a value at one position, the later entry wins."""
    changes: Changes = {}
    for position, change in entries:
        if change:
            changes[position] = {**changes.get(position, {}), **change}
    return dict(sorted(changes.items()))


def changing_names(changes: Changes) -> set[str]:
    return {name for change in changes.values() for name in change}


def without_names(changes: Changes, names: Iterable[str]) -> Changes:
    unwanted = set(names)
    return combined(
        (position, {name: value for name, value in change.items() if name not in unwanted})
        for position, change in changes.items()
    )

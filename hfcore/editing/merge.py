"""Merge one editor's changes into edits that someone else has saved meanwhile."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import count

from hfcore.model.annotations.edits import (
    NUMBERED,
    Change,
    Edits,
    renumbered,
    same_value,
    to_bytes,
    with_distinct_keys,
)
from hfcore.model.annotations.ranges import Range
from hfcore.model.annotations.tracks import Track
from hfcore.model.derived.defining import unused_name


@dataclass(frozen=True)
class Rebased:
    change: Change
    numbers: dict[int, int]
    """The new numbers of my tracks and ranges whose numbers the other editor has used."""


def changes_anything(change: Change, edits: Edits) -> bool:
    now = edits.values_of(change)
    return not all(same_value(value, now[key]) for key, value in change.items())


def numbers_now(before: Edits, after: Edits, saved: Edits) -> dict[int, int]:
    """The numbers in `saved` of the tracks and ranges that a journal changed from `before`.

    They are shown under other numbers if several sources are opened in another order.
    """

    def unnumbered(edits: Edits) -> dict[bytes, int]:
        items: list[Track | Range] = [*edits.tracks.values(), *edits.ranges.values()]
        return {to_bytes(replace(item, id=0).to_json()): item.id for item in items}

    old = before.entries()
    moved = {key: value for key, value in old.items() if changes_anything({key: value}, saved)}
    wanted = unnumbered(Edits().changed(moved))
    now = unnumbered(saved) if wanted else {}
    numbers = {number: now[item] for item, number in wanted.items() if item in now}
    used = before.numbers() | after.numbers()
    free = count(max([0, *used, *saved.numbers()]) + 1)
    displaced = sorted((used & set(numbers.values())) - numbers.keys())
    return numbers | dict(zip(displaced, free, strict=False))


def rebased(mine: Change, base: Edits, theirs: Edits, new_number: Callable[[], int]) -> Rebased:
    """Turn `mine`, a change to `base`, into a change to `theirs` that loses nothing of either.

    A track, range or derived signal that both changed is kept twice. For a setting, mine wins.
    """
    before, now = base.values_of(mine), theirs.values_of(mine)
    newly_used = theirs.numbers() - base.numbers()
    change: Change = {}
    numbers = {}
    displaced = []
    for (section, key), value in mine.items():
        old, other = before[section, key], now[section, key]
        if same_value(value, old) or same_value(value, other):
            continue
        both_changed = not same_value(old, other) if other else key in newly_used
        if section in NUMBERED and both_changed:
            if value is None:
                continue
            numbers[key] = new_number()
        elif section == "derived" and both_changed:
            if value is None:
                continue
            displaced.append(key)
        change[section, key] = value
    change = _under_other_names(displaced, base, theirs, change) | change
    return Rebased(with_distinct_keys(renumbered(change, numbers), theirs), numbers)


def _under_other_names(names: list[str], base: Edits, theirs: Edits, mine: Change) -> Change:
    """Keep their derived signals whose names mine take, and what they have derived from those."""
    taken = {*theirs.derived, *(key for section, key in mine if section == "derived")}
    new = {name: unused_name(name, taken) for name in names}
    change: Change = {}
    for name, item in theirs.derived.items():
        uses_one = new.keys() & item.derived_inputs and item != base.derived.get(name)
        if name in new or uses_one:
            moved = item.on_channels(lambda old: new.get(old, old), derived=True)
            change["derived", new.get(name, name)] = moved
    return change

"""Merge one editor's changes into edits that someone else has saved meanwhile."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from hfcore.model.annotations.edits import (
    NUMBERED,
    Change,
    Edits,
    renumbered,
    same_value,
    with_distinct_keys,
)


@dataclass(frozen=True)
class Rebased:
    change: Change
    numbers: dict[int, int]
    """The new numbers of my tracks and ranges whose numbers the other editor has used."""


def changes_anything(change: Change, edits: Edits) -> bool:
    now = edits.values_of(change)
    return not all(same_value(value, now[key]) for key, value in change.items())


def rebased(mine: Change, base: Edits, theirs: Edits, new_number: Callable[[], int]) -> Rebased:
    """Turn `mine`, a change to `base`, into a change to `theirs` that loses nothing of either.

    A track or range that both changed is kept twice. For a setting, mine wins.
    """
    before, now = base.values_of(mine), theirs.values_of(mine)
    newly_used = theirs.numbers() - base.numbers()
    change: Change = {}
    numbers = {}
    for (section, key), value in mine.items():
        old, other = before[section, key], now[section, key]
        if same_value(value, old) or same_value(value, other):
            continue
        both_changed = not same_value(old, other) if other else key in newly_used
        if section in NUMBERED and both_changed:
            if value is None:
                continue
            numbers[key] = new_number()
        change[section, key] = value
    return Rebased(with_distinct_keys(renumbered(change, numbers), theirs), numbers)

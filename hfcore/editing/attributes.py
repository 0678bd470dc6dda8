"""How a track's changing attributes are set, split and merged."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from hfcore.model.annotations.attribute_changes import (
    Attributes,
    changing_names,
    combined,
    difference,
    without_names,
)
from hfcore.model.annotations.tracks import ResolvedTrack, Track
from hfcore.timing.units import Array

Positions = range | Array
"""The position of each of a channel's rows."""


def _attributes_before(resolved: ResolvedTrack, row: int) -> Attributes:
    return resolved.attributes_at(np.array([row - 1]))[0]


def changed_from(resolved: ResolvedTrack, row: int, position: int, change: Attributes) -> Track:
    """The track with a change on one sample. Changing it back to the earlier value removes it."""
    track = resolved.track
    here = track.changes.get(position, {})
    before = _attributes_before(resolved, row)
    if change.keys() <= here.keys() and not difference(before, before | change):
        rest = track.changes | {position: {n: v for n, v in here.items() if n not in change}}
        return replace(track, changes=combined(rest.items()))
    return replace(track, changes=combined([*track.changes.items(), (position, change)]))


def split_attributes(
    whole: ResolvedTrack, row: int, positions: Positions, early: Track, late: Track
) -> tuple[Track, Track]:
    """The two parts of a track that is split at `row`, each showing the attributes that it did."""
    later = {int(positions[at]): change for at, change in whole.changes.items() if at >= row}
    earlier = {at: change for at, change in whole.track.changes.items() if at not in later}
    late = replace(late, attributes=_attributes_before(whole, row), changes=later)
    return replace(early, changes=earlier), late


def merge_attributes(
    early: ResolvedTrack, late: ResolvedTrack, positions: Positions, merged: Track
) -> Track:
    """Give `merged` the attributes of both its parts.

    Those that change along either part show what they did. Of the others, its own values win.
    """
    changing = changing_names(early.track.changes) | changing_names(late.track.changes)
    either = early.track.attributes | late.track.attributes | merged.attributes
    attributes = {name: value for name, value in either.items() if name not in changing}
    attributes |= {name: v for name, v in early.track.attributes.items() if name in changing}
    joint = int(late.visible_rows[0]) if len(late.visible_rows) else 0
    step = difference(_attributes_before(early, joint), _attributes_before(late, joint + 1))
    by_row = [
        *((row, change) for row, change in early.changes.items() if row < joint),
        *without_names({joint: step}, step.keys() - changing).items(),
        *((row, change) for row, change in late.changes.items() if row > joint),
    ]
    changes = combined((int(positions[row]), change) for row, change in by_row)
    return replace(merged, attributes=attributes, changes=changes)

"""How a track's changing attributes are set, split and merged."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from hfcore.model.annotations.attribute_changes import (
    Attributes,
    changing_names,
    combined,
    difference,
    updated,
    without_names,
)
from hfcore.model.annotations.edits import Change, Edits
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
    now = here | change
    if change.keys() <= here.keys():
        before = _attributes_before(resolved, row)
        if not difference(before, before | change):
            now = {name: value for name, value in here.items() if name not in change}
    changes = track.changes | {position: now}
    if not now:
        del changes[position]
    return replace(track, changes=changes)


def set_on_whole(edits: Edits, track: Track, change: Attributes) -> Change:
    """It also replaces the changes that are set aside, which would come back with their samples."""

    def reset(part: Track) -> Track:
        if part.id != track.id:
            return part
        attributes = updated(part.attributes, change)
        return replace(part, attributes=attributes, changes=without_names(part.changes, change))

    entries: Change = {("tracks", track.id): replace(reset(track), pending=False)}
    for key, group in edits.aside.items():
        if any(part.id == track.id and part.changes for part in group.tracks):
            parts = map(reset, group.tracks)
            rest = replace(group, tracks=tuple(p for p in parts if p.id != track.id or p.positions))
            entries["aside", key] = rest if rest.hides_edits or rest.ends else None
    return entries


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

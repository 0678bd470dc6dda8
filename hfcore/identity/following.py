"""Move one channel's edits with its samples, set aside those without any, and bring them back."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from hfcore.identity.locating import Located, forced
from hfcore.identity.moving import (
    found_keys,
    keeps_its_time,
    moved_anchor,
    moved_changes,
    moved_range,
    moved_track,
    out_of_order,
    spans_replaced,
)
from hfcore.identity.records import SampleIdentities, SourceSamples, short_hash, spread
from hfcore.identity.register import LANDMARKS
from hfcore.model.annotations.aside import Aside
from hfcore.model.annotations.attribute_changes import combined
from hfcore.model.annotations.edits import Change, Edits
from hfcore.model.annotations.ranges import Range
from hfcore.model.annotations.tracks import INTERPOLATED, Track
from hfcore.timing.units import Array


def followed(
    edits: Edits, name: str, located: Located, others: Sequence[Array], is_episode: bool
) -> Change:
    """`others` are the timestamps of the other channels."""
    change: Change = {}
    lost_tracks, lost_ranges, ends = [], [], []
    tracks = [track for track in edits.tracks.values() if track.channel == name]
    for track in tracks:
        change["tracks", track.id], lost = moved_track(track, located)
        if lost:
            lost_tracks.append(lost)
    ranges = _ranges_on(edits, name)
    for item in ranges:
        change["ranges", item.id] = moved_range(item, located, others)
        if change["ranges", item.id] is None:
            lost_ranges.append(item)
        elif (lost_ends := _lost_ends(item, located)).anchors:
            ends.append(lost_ends)
    group = Aside(name, tuple(lost_tracks), tuple(lost_ranges), {}, ends=tuple(ends))
    over_replaced = any(change["ranges", r.id] and spans_replaced(r, located) for r in ranges)
    whole_tracks = {track.id for track in tracks} - {track.id for track in lost_tracks}
    over_replaced |= any(located.any_replaced(*edits.tracks[n].reach) for n in whole_tracks)
    if located.unconfirmed:
        change["doubts", name] = _doubt(located)
    elif _is_another(located, is_episode) and (_unanchored(edits) or not group.hides_edits):
        change["doubts", name] = "most of its samples are others, so it may be another recording"
    elif any(out_of_order(track, located) for track in tracks):
        change["doubts", name] = (
            "its images are in another order, so only keyframes are shown there"
        )
    elif over_replaced:
        change["doubts", name] = "samples inside a track or range were replaced"
    return change | _set_aside(group, located.old) | _same_drift(edits, name, located)


def _ranges_on(edits: Edits, name: str) -> list[Range]:
    return [r for r in edits.ranges.values() if any(a.channel == name for a in r.anchors)]


def _lost_ends(item: Range, located: Located) -> Range:
    """`item` with only those anchors that had to move to another sample's time."""
    start, stop = (
        None if not a or a.position in located.positions or keeps_its_time(a, located) else a
        for a in (item.start, item.stop)
    )
    return replace(item, start=start, stop=stop)


def _is_another(located: Located, is_episode: bool) -> bool:
    """Episodes of a dataset often begin alike, so there a few equal samples prove nothing."""
    known, found = len(located.old.by_position), len(located.positions)
    unlike = known - found if is_episode or not found else len(located.replaced)
    return unlike > found


def _unanchored(edits: Edits) -> bool:
    """Whether there are edits that no sample vouches for."""
    whole = any(not item.anchors for item in edits.ranges.values())
    return bool(whole or edits.clocks or edits.metadata or edits.settings.get("rejected"))


def _doubt(located: Located) -> str:
    if not located.keys_hold:
        return "its samples have other content, and were matched by their positions"
    keys = "file names" if located.now.named else "timestamps"
    return f"samples have other content, and were matched by their {keys}"


def _same_drift(edits: Edits, name: str, located: Located) -> Change:
    """A drift counts from the first sample. If that is another now, the offset makes up for it."""
    correction, first = edits.clocks.get(name), located.old.by_position.get(0)
    if not correction or not first or first.time_ns is None or located.shift_ns is None:
        return {}
    later_ns = (located.now.time_ns(0) or 0) - first.time_ns - located.shift_ns
    gained_ns = round(later_ns * correction.drift_ppm * 1e-6)
    return {("clocks", name): replace(correction, offset_ns=correction.offset_ns + gained_ns)}


def channel_set_aside(edits: Edits, name: str, old: SampleIdentities) -> Change:
    """Set aside the edits of a channel that is gone. Ranges for all channels keep their times."""
    tracks = tuple(track for track in edits.tracks.values() if track.channel == name)
    ranges = tuple(item for item in _ranges_on(edits, name) if item.channel == name)
    change: Change = {("tracks", track.id): None for track in tracks}
    change |= {("ranges", item.id): None for item in ranges}
    return change | _set_aside(Aside(name, tracks, ranges, {}, channel_gone=True), old)


def _set_aside(group: Aside, old: SampleIdentities) -> Change:
    if not group.hides_edits and not group.ends:
        return {}
    positions = {p for track in group.tracks for p in track.positions}
    positions |= {a.position for item in group.ranges + group.ends for a in item.anchors}
    identities = old.only({*positions, *spread(sorted(old.by_position), 2 * LANDMARKS)}).to_json()
    # Two editors that set the same edits aside give them the same key.
    numbers = [t.id for t in group.tracks] + [r.id for r in group.ranges + group.ends]
    key = short_hash(json.dumps([identities, numbers]).encode())
    return {("aside", key): replace(group, identities=identities)}


def forced_back(edits: Edits, key: str, now: SourceSamples) -> Change:
    """Put edits that were set aside on the samples that now have their names or timestamps."""
    old = SampleIdentities.from_json(edits.aside[key].identities)
    return brought_back(edits, key, Located(old, now, forced(old, now), keys_hold=True))


def brought_back(edits: Edits, key: str, located: Located) -> Change:
    """Return the edits of one group that was set aside to those of their samples that are back."""
    group = edits.aside[key]
    change: Change = {}
    lost_tracks, lost_ranges, ends = [], [], []
    for track in group.tracks:
        shown, lost = _track_brought_back(track, edits.tracks.get(track.id), located)
        if shown:
            change["tracks", track.id] = shown
        if lost:
            lost_tracks.append(lost)
    for item in group.ranges:
        back = any(anchor.position in located.positions for anchor in item.anchors)
        if back and (moved := moved_range(item, located)):
            change["ranges", item.id] = moved
        else:
            lost_ranges.append(item)
    for item in (item for item in group.ends if item.id in edits.ranges):
        waiting = _lost_ends(item, located)
        ends += [waiting] if waiting.anchors else []
        for side in ("start", "stop"):
            if getattr(item, side) and not getattr(waiting, side):
                shown_range = change.get(("ranges", item.id), edits.ranges[item.id])
                anchor: Any = moved_anchor(getattr(item, side), located)
                change["ranges", item.id] = replace(shown_range, **{side: anchor})
    if not change and not group.channel_gone:
        return {}
    if change and located.unconfirmed:
        change["doubts", group.channel] = _doubt(located)
    rest = Aside(group.channel, tuple(lost_tracks), tuple(lost_ranges), {}, ends=tuple(ends))
    return change | {("aside", key): None} | _set_aside(rest, located.old)


def _track_brought_back(
    aside: Track, shown: Track | None, located: Located
) -> tuple[Track | None, Track | None]:
    """The track to show if any of `aside` is back, and the part of `aside` that is still gone."""
    found, lost_keys = found_keys(aside, located.positions)
    if shown is None:
        is_back = len(found) or not aside.positions
        return moved_track(aside, located) if is_back else (None, aside)
    changes, lost_changes = moved_changes(aside, located)
    lost = replace(aside, keys=lost_keys, changes=lost_changes)
    if aside.positions and lost.positions == aside.positions:
        return None, aside
    # What the user has put on those samples meanwhile wins.
    drawn = shown.keys[shown.keys["origin"] != INTERPOLATED]
    changes = combined([*changes.items(), *shown.changes.items()])
    whole = replace(shown.with_keys(found).with_keys(drawn), changes=changes)
    return whole, lost if lost.positions else None


def without_lost_ends(edits: Edits, number: int) -> Change:
    """Once the user has moved a range, the ends that it lost earlier are not to come back."""
    return {
        ("aside", key): replace(group, ends=tuple(r for r in group.ends if r.id != number))
        for key, group in edits.aside.items()
        if any(item.id == number for item in group.ends)
    }

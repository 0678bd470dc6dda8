"""Put stored edits on the channels and samples of a recording as it is now."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from dataclasses import replace

from hfcore.identity.channels import match_channels
from hfcore.identity.locating import Located, forced, locate
from hfcore.identity.moving import found_keys, moved_range, moved_track, out_of_order
from hfcore.identity.records import (
    ChannelRecord,
    SampleIdentities,
    SampleIdentity,
    SourceSamples,
    edited_positions,
    short_hash,
    spread,
)
from hfcore.identity.register import LANDMARKS, IdentityRegister
from hfcore.model.annotations.aside import Aside
from hfcore.model.annotations.edits import Change, Edits
from hfcore.model.annotations.ranges import Range
from hfcore.model.annotations.tracks import INTERPOLATED, Track


def placed(
    edits: Edits,
    records: Mapping[str, ChannelRecord],
    register: IdentityRegister,
    unrecorded_names: Mapping[str, str],
) -> Edits:
    """`edits`, which were stored with `records`, on the recording that `register` describes.

    Edits on a channel without a record hold their positions, and take its name from
    `unrecorded_names`.
    """
    unchanged = {
        name
        for name, record in records.items()
        if record.state and record.state == register.state_of(record.origin.path)
    }
    matched = match_channels(records, register.origins, register.samples, unchanged)
    names = dict(unrecorded_names) | matched | _names_of_absent(records, matched, register)
    if any(old != new for old, new in names.items()):
        edits = edits.on_channels(lambda name: names.get(name, name))
    for stored_name, record in records.items():
        name = names[stored_name]
        if stored_name not in matched:
            register.absent[name] = record
            if _is_gone(record, register):
                edits = edits.changed(_channel_set_aside(edits, name, record))
            continue
        now = register.samples[name]
        same_timestamps = record.timestamps == now.timestamps_hash
        holds = stored_name in unchanged if record.state else same_timestamps
        changed = not holds or len(now) != record.samples.count
        if changed:
            located = locate(record.samples, now, keys_repeat=register.episode is not None)
            register.carry_over(name, _confirmed(located))
            change = _followed(edits, name, located)
        else:
            # Load options can give other timestamps, and then the identities are read again.
            register.carry_over(name, record.samples.by_position if same_timestamps else {})
            change = {}
        earlier = [key for key, group in edits.aside.items() if group.channel == name]
        edits = edits.changed(change)
        for key in earlier:
            if changed or edits.aside[key].channel_gone:
                old = SampleIdentities.from_json(edits.aside[key].identities)
                located = locate(old, now, keys_repeat=register.episode is not None)
                edits = edits.changed(_brought_back(edits, key, located))
    return edits


def forced_back(edits: Edits, key: str, now: SourceSamples) -> Change:
    """Put edits that were set aside on the samples that now have their names or timestamps."""
    old = SampleIdentities.from_json(edits.aside[key].identities)
    return _brought_back(edits, key, Located(old, now, forced(old, now), keys_hold=True))


def _names_of_absent(
    records: Mapping[str, ChannelRecord], matched: Mapping[str, str], register: IdentityRegister
) -> dict[str, str]:
    """Names for the channels that are not open. None is the name of another channel."""
    names: dict[str, str] = {}
    for name, record in records.items():
        if name in matched:
            continue
        new = name
        while (
            new in register.samples
            or new in names.values()
            or register.absent.get(new, record).origin != record.origin
        ):
            new = f"{record.origin.path.parent.name}/{new}"
        names[name] = new
    return names


def _is_gone(record: ChannelRecord, register: IdentityRegister) -> bool:
    """Whether a channel is gone from its source, and not just in a source that is not open."""
    path = record.origin.path
    return not path.exists() or any(o.path == path for o in register.origins.values())


def _confirmed(located: Located) -> dict[int, SampleIdentity]:
    known = located.old.by_position
    return {
        new: known[old]._replace(key=located.now.key(new))
        for old, new in located.positions.items()
        if old not in located.unconfirmed
    }


def _ranges_on(edits: Edits, name: str) -> list[Range]:
    return [r for r in edits.ranges.values() if any(a.channel == name for a in r.anchors)]


def _channel_set_aside(edits: Edits, name: str, record: ChannelRecord) -> Change:
    """Ranges for all channels stay, at their times."""
    tracks = [track for track in edits.tracks.values() if track.channel == name]
    ranges = [item for item in _ranges_on(edits, name) if item.channel == name]
    change: Change = {("tracks", track.id): None for track in tracks}
    change |= {("ranges", item.id): None for item in ranges}
    return change | _set_aside(name, tracks, ranges, record.samples, channel_gone=True)


def _set_aside(
    name: str,
    tracks: Iterable[Track],
    ranges: Iterable[Range],
    old: SampleIdentities,
    channel_gone: bool = False,
) -> Change:
    group = Aside(name, tuple(tracks), tuple(ranges), {}, channel_gone)
    if not group.tracks and not group.ranges:
        return {}
    items: Change = {("tracks", track.id): track for track in group.tracks}
    items |= {("ranges", item.id): item for item in group.ranges}
    landmarks = spread(sorted(old.by_position), 2 * LANDMARKS)
    identities = old.only({*edited_positions(items).get(name, ()), *landmarks}).to_json()
    # Two editors that set the same edits aside give them the same key.
    key = short_hash(json.dumps([identities, sorted(items)]).encode())
    return {("aside", key): replace(group, identities=identities)}


def _followed(edits: Edits, name: str, located: Located) -> Change:
    """Move one channel's edits with its samples, and set aside those whose samples are gone."""
    change: Change = {}
    lost_tracks, lost_ranges = [], []
    tracks = [track for track in edits.tracks.values() if track.channel == name]
    for track in tracks:
        change["tracks", track.id], lost = moved_track(track, located)
        if len(lost):
            lost_tracks.append(replace(track, keys=lost))
    for item in _ranges_on(edits, name):
        change["ranges", item.id] = moved_range(item, located)
        if change["ranges", item.id] is None:
            lost_ranges.append(item)
    aside = _set_aside(name, lost_tracks, lost_ranges, located.old)
    if located.unconfirmed:
        change["doubts", name] = _doubt(located)
    elif any(out_of_order(track, located) for track in tracks):
        change["doubts", name] = (
            "its images are in another order, so only keyframes are shown there"
        )
    elif located.old.by_position and not located.positions and not aside:
        change["doubts", name] = "none of its samples is the same"
    return change | aside | _same_drift(edits, name, located)


def _doubt(located: Located) -> str:
    if not located.keys_hold:
        return "its samples have other content, and were matched by their positions"
    keys = "file names" if located.now.named else "timestamps"
    return f"samples have other content, and were matched by their {keys}"


def _same_drift(edits: Edits, name: str, located: Located) -> Change:
    """A drift counts from the first sample. If that is another now, the offset makes up for it."""
    correction, first = edits.clocks.get(name), located.old.by_position.get(0)
    if not (correction and first and located.keys_hold and located.positions):
        return {}
    old_ns, new_ns = first.key, located.now.key(0)
    if not isinstance(old_ns, int) or not isinstance(new_ns, int):
        return {}
    gained_ns = round((new_ns - old_ns) * correction.drift_ppm * 1e-6)
    return {("clocks", name): replace(correction, offset_ns=correction.offset_ns + gained_ns)}


def _brought_back(edits: Edits, key: str, located: Located) -> Change:
    """Return the edits of one group that was set aside to those of their samples that are back."""
    group = edits.aside[key]
    change: Change = {}
    lost_tracks, lost_ranges = [], []
    for track in group.tracks:
        found, lost = found_keys(track, located.positions)
        if track.id in edits.tracks and len(found):
            # A keyframe that the user has drawn on that sample meanwhile wins.
            shown = edits.tracks[track.id]
            drawn = shown.keys[shown.keys["origin"] != INTERPOLATED]
            change["tracks", track.id] = shown.with_keys(found).with_keys(drawn)
        elif len(found) or len(lost) == 0:
            change["tracks", track.id] = moved_track(track, located)[0]
        if len(lost):
            lost_tracks.append(replace(track, keys=lost))
    for item in group.ranges:
        back = any(anchor.position in located.positions for anchor in item.anchors)
        if back and (moved := moved_range(item, located)):
            change["ranges", item.id] = moved
        else:
            lost_ranges.append(item)
    if not change and not group.channel_gone:
        return {}
    if change and located.unconfirmed:
        change["doubts", group.channel] = _doubt(located)
    rest = _set_aside(group.channel, lost_tracks, lost_ranges, located.old)
    return change | {("aside", key): None} | rest

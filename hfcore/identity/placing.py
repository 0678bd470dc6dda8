"""Put stored edits on the channels and samples of a recording as it is now."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from hfcore.identity.channels import match_channels
from hfcore.identity.following import brought_back, channel_set_aside, followed
from hfcore.identity.locating import Located, in_place, locate
from hfcore.identity.records import (
    ChannelRecord,
    SampleIdentities,
    SampleIdentity,
    SourceSamples,
    spread,
)
from hfcore.identity.register import UNWATCHED, IdentityRegister
from hfcore.model.annotations.edits import Edits
from hfcore.model.samples import ArraySamples

_SPOT_CHECKS = 32


def placed(
    edits: Edits,
    records: Mapping[str, ChannelRecord],
    register: IdentityRegister,
    unrecorded_names: Mapping[str, str],
    copies: Collection[Path] = (),
) -> Edits:
    """`edits`, which were stored with `records`, on the recording that `register` describes.

    Edits on a channel without a record hold their positions, and take its name from
    `unrecorded_names`. `copies` are the sources whose fingerprint of content is as it was.
    """
    untouched = {
        name
        for name, record in records.items()
        if record.state == register.watch.state_of(record.origin.path)
    }
    matched = match_channels(records, register.origins, register.samples, untouched)
    names = dict(unrecorded_names) | matched | _names_of_absent(records, matched, register)
    if any(old != new for old, new in names.items()):
        edits = edits.on_channels(lambda name: names.get(name, name))
    for stored_name, record in records.items():
        name = names[stored_name]
        if stored_name in matched:
            if any(map(record.origin.path.is_relative_to, copies)):
                record = _with_unread_filled(record, register.samples[name])
            edits = _placed_on(name, edits, record, register)
        else:
            register.absent[name] = record
            if register.is_gone(record):
                edits = _adopted_by_their_own(edits, name, record, register)
                edits = edits.changed(channel_set_aside(edits, name, record.samples))
    return edits


def _placed_on(name: str, edits: Edits, record: ChannelRecord, register: IdentityRegister) -> Edits:
    now, is_episode = register.samples[name], register.episode is not None
    earlier = [key for key, group in edits.aside.items() if group.channel == name]
    changed = not _positions_hold(record, now, register.state_of(name))
    if changed:
        located = locate(record.samples, now, keys_repeat=is_episode)
        register.carry_over(name, _confirmed(located))
        others = [
            s.channel.timebase.uncorrected_ns for n, s in register.samples.items() if n != name
        ]
        edits = edits.changed(followed(edits, name, located, others, is_episode))
    elif record.timestamps == now.timestamps_hash:
        # Load options can give other timestamps, and then the identities are read again.
        register.carry_over(name, record.samples.by_position)
    for key in earlier:
        if changed or edits.aside[key].channel_gone:
            old = SampleIdentities.from_json(edits.aside[key].identities)
            edits = edits.changed(brought_back(edits, key, locate(old, now, is_episode)))
    return edits


def _adopted_by_their_own(
    edits: Edits, name: str, record: ChannelRecord, register: IdentityRegister
) -> Edits:
    """Return edits that were set aside for a successor of their recording to the original."""
    for key, group in list(edits.aside.items()):
        if group.channel != name:
            continue
        old = SampleIdentities.from_json(group.identities)
        theirs = {name: replace(record, samples=old)}
        if own := match_channels(theirs, register.origins, register.samples, set()).get(name):
            edits = edits.changed({("aside", key): group.on_channels(partial(_swapped, name, own))})
            edits = edits.changed(brought_back(edits, key, locate(old, register.samples[own])))
    return edits


def _swapped(old: str, new: str, name: str) -> str:
    return new if name == old else name


def _positions_hold(record: ChannelRecord, now: SourceSamples, state: str) -> bool:
    if len(now) != record.samples.count or state == UNWATCHED or record.state not in ("", state):
        return False
    same_timestamps = record.timestamps == now.timestamps_hash
    # Edits inside their source have no state, and an array may be linked from another file.
    if not record.state or (same_timestamps and isinstance(now.channel.samples, ArraySamples)):
        some = record.samples.only(spread(sorted(record.samples.by_position), _SPOT_CHECKS))
        return same_timestamps and in_place(some, now)
    return True


def _with_unread_filled(record: ChannelRecord, now: SourceSamples) -> ChannelRecord:
    """Samples that could not be read, as after their file was moved, are those of its copy."""
    if now.named or len(now) != record.samples.count:
        return record
    known = {
        position: identity if identity.content else identity._replace(content=now.content(position))
        for position, identity in record.samples.by_position.items()
    }
    return replace(record, samples=replace(record.samples, by_position=known))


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


def _confirmed(located: Located) -> dict[int, SampleIdentity]:
    known = located.old.by_position
    return {
        new: known[old]._replace(key=located.now.key(new), time_ns=located.now.time_ns(new))
        for old, new in located.positions.items()
        if old not in located.unconfirmed
    }

"""Combine several frames into one, side by side or one after another."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from types import MappingProxyType
from typing import Any

import numpy as np

from hfcore.errors import HyperframeError
from hfcore.model.aligned_rows import AlignedRows
from hfcore.model.annotations.edits import Change, Edits
from hfcore.model.annotations.ranges import Anchor, Range
from hfcore.model.annotations.tracks import Track
from hfcore.model.channel import Channel, assemble
from hfcore.model.edited import apply_edits, detach
from hfcore.model.finding import Finding
from hfcore.model.frame import Hyperframe, build
from hfcore.model.frame_data import Context, Origin, extent, main_channel, sensors
from hfcore.model.joined_samples import JoinedSamples
from hfcore.model.message_sources import JoinedMessages
from hfcore.model.timebase import Timebase
from hfcore.timing.units import NO_TIMESTAMP


class Episodes(dict[str, Hyperframe]):
    """Episodes by name, with the metadata of the dataset as a whole."""

    metadata: Mapping[str, Any] = MappingProxyType({})


def merged_names(
    groups: Sequence[Collection[str]], prefixes: Sequence[str]
) -> list[dict[str, str]]:
    """The new names of each group's channels. A name that is taken gets its group's prefix."""
    taken: set[str] = set()
    renamed = []
    for group, prefix in zip(groups, prefixes, strict=True):
        names = {}
        for name in group:
            new = name
            while new in taken or (new != name and new in group):
                new = f"{prefix}/{new.lstrip('/')}"
            names[name] = new
            taken.add(new)
        renamed.append(names)
    return renamed


def with_origins(frame: Hyperframe, path: Path) -> Hyperframe:
    """`frame`, with `path` as the origin of every channel that has none yet."""
    origins = {name: frame.context.origins.get(name, Origin(path, name)) for name in frame.channels}
    return build(frame.channels, frame.metadata, replace(frame.context, origins=origins))


def with_names(frame: Hyperframe, names: Mapping[str, str]) -> Hyperframe:
    """`frame`, with a new name for each channel."""
    context = frame.context
    findings = [replace(f, channel=names.get(f.channel or "", f.channel)) for f in context.findings]
    context = replace(
        context,
        findings=tuple(findings),
        origins={names[name]: origin for name, origin in context.origins.items()},
        dataset_labels=tuple(
            item.on_channels(names.__getitem__) for item in context.dataset_labels
        ),
    )
    return build(
        {names[n]: channel for n, channel in frame.channels.items()}, frame.metadata, context
    )


def side_by_side(frames: Sequence[Hyperframe], names: Sequence[str]) -> Hyperframe:
    """Merge the frames' channels. A name that is already taken is prefixed with its source's."""
    channels: dict[str, Channel] = {}
    origins: dict[str, Origin] = {}
    metadata: dict[str, object] = {}
    findings: list[Finding] = []
    labels: list[Track | Range] = []
    new_names = merged_names([frame.channels for frame in frames], names)
    for frame, source in zip(map(with_names, frames, new_names), names, strict=True):
        for name, channel in frame.channels.items():
            channels[name] = channel._with(channel.metadata | {"source": source})
        origins |= frame.context.origins
        findings += frame.context.findings
        metadata = frame.metadata | metadata
        highest = max((item.id for item in labels), default=0)
        labels += [replace(item, id=highest + item.id) for item in frame.context.dataset_labels]
    context = replace(
        frames[0].context, findings=tuple(findings), origins=origins, dataset_labels=tuple(labels)
    )
    return build(channels, metadata, context)


def shifts_to_line_up(frame: Hyperframe) -> dict[str, int]:
    """The shift, by channel, that starts each source together with the main channel's source.

    Only sources that do not overlap it are shifted. In a single source, each channel counts as a
    source of its own.
    """
    groups: dict[str, dict[str, Channel]] = {}
    for name, channel in sensors(frame.channels).items():
        if len(channel):
            groups.setdefault(str(channel.metadata.get("source", name)), {})[name] = channel
    main = main_channel(frame.channels)
    low, high = extent(next((group for group in groups.values() if main in group), {}))
    shifts: dict[str, int] = {}
    for group in groups.values():
        start, stop = extent(group)
        if (stop <= low or start >= high) and max(map(len, group.values())) > 1:
            shifts |= dict.fromkeys(group, low - start)
    return shifts


def end_to_end(name: str, parts: Sequence[Channel]) -> Channel:
    """The samples of all `parts` in their given order, which may not be the order of time."""
    filled = [part for part in parts if len(part)] or list(parts[:1])
    first = filled[0]
    for part in filled:
        if (part.kind, part.columns) != (first.kind, first.columns):
            raise HyperframeError(
                f"{name} is a {first.kind} with columns {first.columns} in one part and a "
                f"{part.kind} with {part.columns} in another. Only like channels can be joined."
            )

    times = np.concatenate([part.timestamps_ns for part in filled])
    differs = any(part.timebase.raw is not None or part.timebase.correction for part in filled)
    raw = np.concatenate([part.raw_timestamps_ns for part in filled]) if differs else None
    receive = None
    if any(part.timebase.receive is not None for part in filled):
        receive = np.concatenate(
            [
                np.full(len(p), NO_TIMESTAMP) if p.timebase.receive is None else p.timebase.receive
                for p in filled
            ]
        )
    faults = tuple(fault for part in filled for fault in part.timebase.faults)
    timebase = replace(Timebase.ordered(times), raw=raw, receive=receive, faults=faults)
    messages = None
    if any(part._messages is not None for part in filled):
        messages = JoinedMessages([part._message_source() for part in filled])
    samples = JoinedSamples([part.samples for part in filled])
    out = assemble(samples, timebase, first.layout, first.metadata, messages)
    if any(part._matched for part in filled):
        names = ("valid", "source_index", "time_error_ns")
        out._matched = AlignedRows(
            *(np.concatenate([getattr(p, n) for p in filled]) for n in names)
        )
    return out


def in_time(frames: Sequence[Hyperframe]) -> Hyperframe:
    """Shards of one recording, joined in time with their edits. They may overlap."""
    shards = [detach(frame) for frame in sorted(frames, key=lambda frame: frame.start_ns)]
    channels = {}
    for name in dict.fromkeys(name for shard, _ in shards for name in shard.channels):
        whole = end_to_end(name, [s.channels[name] for s, _ in shards if name in s.channels])
        times = whole.timestamps_ns
        if (times[1:] < times[:-1]).any():
            whole = whole._take(np.argsort(times, kind="stable"))
        channels[name] = whole
    change: Change = {}
    before = dict.fromkeys(channels, 0)
    metadata: dict[str, object] = {}
    for shard, edits in shards:
        _shift_into(change, shard, edits, before)
        before |= {name: before[name] + len(channel) for name, channel in shard.channels.items()}
        metadata = shard.metadata | metadata
    findings = tuple(found for shard, _ in shards for found in shard.context.findings)
    paths = tuple(path for shard, _ in shards for path in shard.context.paths)
    return apply_edits(build(channels, metadata, Context(findings, paths)), Edits().changed(change))


def _shift_into(change: Change, shard: Hyperframe, edits: Edits, before: dict[str, int]) -> None:
    """Add one shard's edits, given how many samples of each channel come before it."""

    def moved(anchor: Anchor | None) -> Anchor | None:
        return anchor and replace(anchor, position=anchor.position + before.get(anchor.channel, 0))

    base = max((key for section, key in change if section in ("tracks", "ranges")), default=0)
    for track in edits.tracks.values():
        keys = track.keys.copy()
        keys["position"] += before[track.channel]
        source = track.projected_from and base + track.projected_from
        changes = {at + before[track.channel]: new for at, new in track.changes.items()}
        change["tracks", base + track.id] = replace(
            track, id=base + track.id, keys=keys, projected_from=source, changes=changes
        )
    main = main_channel(shard.channels) or ""
    for item in edits.ranges.values():
        # An open-ended range must end with this shard.
        if not (item.instant or (item.start and item.stop)):
            span = item.resolve(shard.channels, extent(shard.channels))
            item = Range.over(span, main, shard.channels.get(main))
        new = replace(item, id=base + item.id, start=moved(item.start), stop=moved(item.stop))
        change["ranges", new.id] = new
    for (section, key), value in edits.entries().items():
        # These sections are already applied.
        if section not in ("tracks", "ranges", "clocks", "metadata"):
            change.setdefault((section, key), value)

"""Apply edits to a frame's channels and metadata, and separate them again for saving."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, replace
from functools import partial
from typing import Any

import numpy as np

from hfcore.model.annotations.box import BOX
from hfcore.model.annotations.edits import Edits
from hfcore.model.annotations.ranges import (
    EXCLUSION,
    LABEL,
    REVIEWED,
    Range,
    Span,
    bounds,
    label_dtype,
    label_records,
)
from hfcore.model.annotations.registry import types_on
from hfcore.model.annotations.track_samples import TrackSamples
from hfcore.model.annotations.tracks import Track
from hfcore.model.annotations.types import AnnotationType
from hfcore.model.channel import Channel, assemble
from hfcore.model.derived.channels import build, split_off
from hfcore.model.frame_data import Frame, FrameData, Memo, extent, main_channel, owner_of, sensors
from hfcore.model.layout import Layout
from hfcore.model.resolved_ranges import ResolvedRanges
from hfcore.model.samples import DeferredSamples, IndexedSamples, as_array
from hfcore.model.scan_poses import ScanPoses
from hfcore.model.timebase import Timebase
from hfcore.timing.matching import inside

OURS = "hfviewer"


def free_name(channels: Mapping[str, Channel], name: str) -> str:
    while name in channels:
        name = f"{OURS}/{name}"
    return name


def apply_edits(source: Frame, edits: Edits, shown: FrameData | None = None) -> Frame:
    """Apply `edits` to `source`. Unchanged parts are reused from `shown`, the previous result."""
    if not edits:
        return source._rebuilt(
            dict(source.channels),
            source.metadata,
            replace(source.context, edits=edits, pose_channels=None),
        )
    if shown and not shown.context.edits:
        shown = None
    channels = _sensors_edited(source, edits, shown)
    earlier = shown if shown and shown.context.edits.clocks is edits.clocks else None
    before = earlier.context.ranges if earlier else ResolvedRanges()
    resolve = partial(Range.resolve, channels=channels, whole=extent(channels))
    ranges, lost, gained = before.updated(edits.ranges, resolve)
    _mark_excluded(channels, ranges, lost, gained)
    if edits.derived:
        derived = build(edits.derived, channels, shown).channels
        channels |= {free_name(source.channels, name): ch for name, ch in derived.items()}
    grouped: dict[tuple[str, AnnotationType], list[Track]] = {}
    for track in edits.tracks.values():
        grouped.setdefault((track.channel, track.type), []).append(track)
    for owner in dict.fromkeys([span.channel or "" for span in ranges.of_kind[REVIEWED]]):
        for type in types_on(channels[owner].kind)[:1] if owner in channels else ():
            grouped.setdefault((owner, type), [])
    recorded = source._rebuilt(dict(channels), {}, replace(source.context, pose_channels=None))
    for (owner, type), tracks in grouped.items():
        if owner in source.channels:
            name = free_name(channels, f"{owner}/{type.kind}")
            tracks.sort(key=lambda track: track.id)
            poses = ScanPoses.of(recorded, owner) if type.carry else None
            channels[name] = _tracks_channel(
                TrackSamples(owner, type, channels[owner].timebase, tracks, poses)
            )
    labels = free_name(channels, "labels")
    if labelled := ranges.of_kind[LABEL]:
        if earlier and labelled is before.of_kind[LABEL]:
            channels[labels] = earlier.channels[earlier.context.labels_channel or labels]
        else:
            channels[labels] = _labels_channel(ranges)
    metadata = _overlaid(source.metadata, edits, None) | {OURS: _overview(edits, ranges)}
    context = replace(
        source.context,
        edits=edits,
        ranges=ranges,
        labels_channel=labels if labels in channels else None,
        pose_channels=None,
    )
    return source._rebuilt(channels, metadata, context)


def _sensors_edited(source: FrameData, edits: Edits, shown: FrameData | None) -> dict[str, Channel]:
    """The source's channels with their clock corrections and metadata."""
    before = shown.context.edits if shown else Edits()
    if shown and before.clocks is edits.clocks and before.metadata is edits.metadata:
        return {name: shown.channels[name] for name in source.channels}
    channels = {}
    for name, channel in source.channels.items():
        correction = edits.clocks.get(name, channel.timebase.correction)
        earlier = shown.channels[name] if shown else channel
        metadata = _overlaid(channel.metadata, edits, name)
        # After a clock change, every exclusion is resolved and marked anew.
        excluded = earlier._excluded if before.clocks is edits.clocks else None
        channels[name] = earlier._with(metadata, excluded=excluded)._corrected(correction)
    return channels


def _mark_excluded(
    channels: dict[str, Channel], ranges: ResolvedRanges, lost: list[Span], gained: list[Span]
) -> None:
    """Bring the channels' masks up to date, within the time that the changed exclusions cover."""
    changed = [span for span in lost + gained if span.kind == EXCLUSION]
    if not changed:
        return
    low, high = min(span.start_ns for span in changed), max(span.stop_ns for span in changed)
    if lost:
        changed = [s for s in ranges.of_kind[EXCLUSION] if s.start_ns < high and s.stop_ns > low]
    for name, channel in sensors(channels).items():
        old, cuts = channel._excluded, bounds(changed, EXCLUSION, name)
        if old is None and not cuts:
            continue
        mask = np.zeros(len(channel), bool) if old is None else old.copy()
        rows = slice(*channel.timestamps_ns.searchsorted([low, high]))
        if lost:
            mask[rows] = False
        mask[rows] |= inside(channel.timestamps_ns[rows], cuts)
        # The same mask object tells the matcher that this channel needs no new match.
        if old is None or not np.array_equal(mask[rows], old[rows]):
            channels[name] = channel._with(excluded=mask if mask.any() else None)


def _labels_channel(ranges: ResolvedRanges) -> Channel:
    """The records are made when they are first read, and not after every edit."""
    labels, table = ranges.of_kind[LABEL], ranges.table_of(LABEL)
    dtype = label_dtype(*(table[f"{text}_length"].max() for text in ("label", "channel", "tier")))
    samples = DeferredSamples(len(labels), (), dtype, partial(label_records, labels))
    starts_ns = np.sort(table["start_ns"])
    return assemble(samples, Timebase.ordered(starts_ns), Layout("labels", ("time",)))


def _tracks_channel(samples: TrackSamples) -> Channel:
    layout = Layout(samples.type.kind, ("time", samples.type.name))
    return assemble(samples, samples.timebase, layout, {samples.type.owner_role: samples.owner})


def _overlaid(metadata: dict[str, Any], edits: Edits, owner: str | None) -> dict[str, Any]:
    result = dict(metadata)
    for (whose, key), edit in edits.metadata.items():
        if whose == owner and edit.removed:
            result.pop(key, None)
        elif whose == owner:
            result[key] = edit.value
    return result


def _overview(edits: Edits, ranges: ResolvedRanges) -> dict[str, Any]:
    classes = sorted(edits.classes.items(), key=lambda item: item[1].order)
    overview = {
        "classes": [{"name": name, "colour": c.colour, "key": c.key} for name, c in classes],
        "exclusions": ranges.listed[EXCLUSION],
        "reviewed": ranges.listed[REVIEWED],
        "clocks": {name: asdict(correction) for name, correction in edits.clocks.items()},
        **edits.settings,
    }
    if edits.tiers:
        overview["tiers"] = sorted(edits.tiers, key=edits.tiers.__getitem__)
    return overview


def tracks_of(frame: FrameData, owner: str, type: AnnotationType = BOX) -> TrackSamples | None:
    """The tracks of one type on a channel of a whole, edited frame."""
    for channel in frame.channels.values():
        samples = channel.samples
        if isinstance(samples, TrackSamples) and (samples.owner, samples.type) == (owner, type):
            return samples
    return None


def detach(frame: Frame) -> tuple[Frame, Edits]:
    """Split `frame` into its sensors, renumbered from zero, and the edits that restore it."""
    context = frame.context
    channels = {}
    tracks = {}
    derived, replaced = split_off(frame)
    for name, channel in (frame.channels | replaced).items():
        if channel is None:
            continue
        samples = channel.samples
        shown, rows = (
            (samples.parent, samples.rows)
            if isinstance(samples, IndexedSamples)
            else (samples, range(len(samples)))
        )
        if isinstance(shown, TrackSamples) and owner_of(frame, name):
            mapping = as_array(rows)
            same = isinstance(shown.timebase.positions, range) and shown is samples
            if isinstance(shown.poses, ScanPoses):
                same = same and shown.poses.hold_in(frame.channels)
            for track in shown.tracks:
                moved = (
                    track
                    if same
                    else shown.resolved(track).moved_to(mapping, channel.timestamps_ns)
                )
                if len(moved.keys) or not len(track.keys):
                    tracks[track.id] = moved
        elif name != context.labels_channel:
            channels[name] = channel._with(timebase=channel.timebase.renumbered(), excluded=None)
    clocks = {n: c.timebase.correction for n, c in channels.items() if c.timebase.correction}
    low, high = extent(channels)
    main = main_channel(channels) or ""
    ranges = {}
    for span in context.spans:
        old = context.edits.ranges[span.id]
        # In an aligned frame, the exclusions of single channels have already been applied.
        spent = context.aligned and span.kind == EXCLUSION and span.channel is not None
        elsewhere = context.zero_ns is not None and (span.stop_ns <= low or span.start_ns >= high)
        if not spent and not elsewhere and span.channel in (None, *channels):
            end = old.start or old.stop
            anchor = end.channel if end and end.channel in channels else main
            ranges[span.id] = Range.over(span, anchor, channels.get(anchor)).open_like(old)
    settings = {
        key: value
        for key, value in context.edits.settings.items()
        if key != "alignment" or not context.aligned
    }
    edits = replace(
        context.edits,
        tracks=tracks,
        ranges=ranges,
        clocks=clocks,
        metadata={},
        settings=settings,
        derived=derived,
        replaced={},
    )
    metadata = {k: v for k, v in frame.metadata.items() if k != OURS or not context.edits}
    bare = replace(
        context,
        dataset_labels=(),
        edits=Edits(),
        ranges=ResolvedRanges(),
        labels_channel=None,
        recipe=None,
        made_with=(),
        pose_channels=None,
        memo=Memo(),
    )
    return frame._rebuilt(channels, metadata, bare), edits

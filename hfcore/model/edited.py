"""Apply edits to a frame's channels and metadata, and separate them again for saving."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from hfcore.model.annotations.box import BOX
from hfcore.model.annotations.edits import Edits
from hfcore.model.annotations.ranges import EXCLUSION, REVIEWED, Range, Span, bounds, label_records
from hfcore.model.annotations.registry import track_kinds
from hfcore.model.annotations.tracks import Track, TrackSamples
from hfcore.model.annotations.types import AnnotationType
from hfcore.model.channel import Channel, assemble
from hfcore.model.frame_data import Frame, FrameData, Memo, extent, main_channel, sensors
from hfcore.model.layout import Layout
from hfcore.model.samples import ArraySamples, IndexedSamples, as_array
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
    before = shown.context.edits if shown else None
    if (
        shown and before is not None
        and all(getattr(before, n) is getattr(edits, n) for n in ("clocks", "ranges", "metadata"))
    ):  # fmt: skip
        channels = {name: shown.channels[name] for name in source.channels}
        spans = shown.context.spans
    else:
        channels, spans = _sensors_edited(source, edits, shown)
    grouped: dict[tuple[str, AnnotationType], list[Track]] = {}
    for track in edits.tracks.values():
        grouped.setdefault((track.channel, track.type), []).append(track)
    for span in spans:
        if span.kind == REVIEWED and span.channel:
            grouped.setdefault((span.channel, BOX), [])
    for (owner, type), tracks in grouped.items():
        if owner in source.channels:
            name = free_name(source.channels, f"{owner}/{type.kind}")
            tracks.sort(key=lambda track: track.id)
            channels[name] = _tracks_channel(
                TrackSamples(owner, type, channels[owner].timebase, tracks)
            )
    records = label_records(spans)
    labels = None
    if len(records):
        labels = free_name(source.channels, "labels")
        starts_ns = records["start_ns"].copy()
        layout = Layout("labels", ("time",))
        channels[labels] = assemble(ArraySamples(records), Timebase.ordered(starts_ns), layout)
    metadata = _overlaid(source.metadata, edits, None) | {OURS: _overview(edits, spans)}
    context = replace(
        source.context, edits=edits, spans=spans, labels_channel=labels, pose_channels=None
    )
    return source._rebuilt(channels, metadata, context)


def _sensors_edited(
    source: FrameData, edits: Edits, shown: FrameData | None
) -> tuple[dict[str, Channel], tuple[Span, ...]]:
    channels = {}
    for name, channel in source.channels.items():
        correction = edits.clocks.get(name, channel.timebase.correction)
        earlier = shown.channels[name].timebase if shown else channel.timebase
        same = earlier.correction == correction
        metadata = _overlaid(channel.metadata, edits, name)
        channels[name] = (
            channel._with(metadata, timebase=earlier)
            if same
            else channel._with(metadata)._corrected(correction)
        )
    whole = extent(channels)
    spans = tuple(edits.ranges[key].resolve(channels, whole) for key in sorted(edits.ranges))
    for name, channel in sensors(channels).items():
        if cuts := bounds(spans, EXCLUSION, name):
            mask = inside(channel.timestamps_ns, cuts)
            earlier_mask = shown.channels[name]._excluded if shown else None
            unchanged = earlier_mask is not None and np.array_equal(mask, earlier_mask)
            channel._excluded = earlier_mask if unchanged else mask
    return channels, spans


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


def _overview(edits: Edits, spans: tuple[Span, ...]) -> dict[str, Any]:
    def listed(kind: str) -> list[dict[str, Any]]:
        return [
            {"start_ns": s.start_ns, "stop_ns": s.stop_ns, "channel": s.channel}
            | ({"reason": s.label} if kind == EXCLUSION else {})
            for s in spans
            if s.kind == kind
        ]

    classes = sorted(edits.classes.items(), key=lambda item: item[1].order)
    return {
        "classes": [{"name": name, "colour": c.colour, "key": c.key} for name, c in classes],
        "exclusions": listed(EXCLUSION),
        "reviewed": listed(REVIEWED),
        "clocks": {name: asdict(correction) for name, correction in edits.clocks.items()},
        **edits.settings,
    }


def owner_of(frame: FrameData, name: str) -> str | None:
    """For a channel of tracks, the channel that they are drawn on. The two share their rows."""
    channel = frame.channels[name]
    type = track_kinds().get(channel.kind)
    if type is None:
        return None
    owner = str(channel.metadata.get(type.owner_role) or name.removesuffix(f"/{type.kind}"))
    found = owner != name and owner in frame.channels and len(frame.channels[owner]) == len(channel)
    return owner if found else None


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
    for name, channel in frame.channels.items():
        samples = channel.samples
        shown, rows = (
            (samples.parent, samples.rows)
            if isinstance(samples, IndexedSamples)
            else (samples, range(len(samples)))
        )
        if isinstance(shown, TrackSamples) and owner_of(frame, name):
            mapping = as_array(rows)
            same = isinstance(shown.timebase.positions, range) and shown is samples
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
        context.edits, tracks=tracks, ranges=ranges, clocks=clocks, metadata={}, settings=settings
    )
    metadata = {k: v for k, v in frame.metadata.items() if k != OURS or not context.edits}
    bare = replace(
        context,
        edits=Edits(),
        spans=(),
        labels_channel=None,
        recipe=None,
        made_with=(),
        pose_channels=None,
        memo=Memo(),
    )
    return frame._rebuilt(channels, metadata, bare), edits

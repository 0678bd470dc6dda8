"""A frame without the detections that no person has accepted or reviewed."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from hfcore.model.annotations.ranges import REVIEWED, bounds
from hfcore.model.annotations.track_samples import TrackSamples
from hfcore.model.annotations.tracks import Track
from hfcore.model.channel import Channel
from hfcore.model.edited import tracks_of
from hfcore.model.frame_data import Frame, FrameData
from hfcore.model.samples import IndexedSamples, as_array
from hfcore.timing.intervals import touched
from hfcore.timing.units import Array


def reviewed(frame: FrameData, channel: str, times_ns: Array) -> Array:
    """Which of a camera's or lidar's timestamps lie in a reviewed range."""
    return touched(times_ns, times_ns + 1, bounds(frame.context.spans, REVIEWED, channel))


def pending_rows(frame: FrameData, channel: str) -> Array:
    """Which of a camera's images have a box of a pending track."""
    found = np.zeros(len(frame.channels[channel]), bool)
    if samples := tracks_of(frame, channel):
        for track in (track for track in samples.tracks if track.pending):
            found[samples.resolved(track).visible_rows] = True
    return found


def only_accepted(frame: Frame) -> tuple[Frame, int]:
    """The frame with pending tracks on reviewed images only, and how many of them lost boxes."""
    tracks = dict(frame.context.edits.tracks)
    changed: dict[str, Channel] = {}
    cut = 0
    for name, channel in frame.channels.items():
        view = channel.samples
        samples = view.parent if isinstance(view, IndexedSamples) else view
        if not isinstance(samples, TrackSamples) or not any(t.pending for t in samples.tracks):
            continue
        timebase = samples.timebase
        is_reviewed = reviewed(frame, samples.owner, timebase.ns)
        positions = as_array(timebase.positions)
        kept: list[Track] = []
        for track in samples.tracks:
            part: Track | None = track
            if track.pending:
                part = samples.resolved(track).shown_only_where(is_reviewed, positions)
            cut += part is not track
            tracks.pop(track.id, None)
            if part:
                kept.append(replace(part, pending=False) if part.pending else part)
        tracks |= {track.id: track for track in kept}
        whole = TrackSamples(samples.owner, samples.type, timebase, kept, samples.poses)
        changed[name] = channel._with(
            samples=IndexedSamples(whole, view.rows) if isinstance(view, IndexedSamples) else whole
        )
    if not changed:
        return frame, 0
    context = replace(frame.context, edits=replace(frame.context.edits, tracks=tracks), recipe=None)
    return frame._rebuilt({**frame.channels, **changed}, frame.metadata, context), cut

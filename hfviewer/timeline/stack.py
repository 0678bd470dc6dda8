"""Which lanes the timeline has, in what order, and how tall."""

from __future__ import annotations

import numpy as np

from hfcore.model.annotations.ranges import EXCLUSION, LABEL, REVIEWED
from hfcore.model.annotations.tracks import TrackSamples
from hfviewer.state.session import Session
from hfviewer.timeline.edit_lanes import SpanLane, TrackLane
from hfviewer.timeline.lane import Lane
from hfviewer.timeline.sample_lanes import CoverageHeading, HeatLane, TicksLane, frame_columns

_MANY_CHANNELS = 6
_MOST_TRACKS = 40


def _track_lanes(session: Session) -> list[Lane]:
    """The selected tracks, and as many of those in view as can be told apart."""
    lanes: list[Lane] = []
    chosen = session.selection.now.tracks
    for channel in session.document.frame.channels.values():
        if isinstance(samples := channel.samples, TrackSamples):
            tracks = list(samples.tracks)
            if len(tracks) > _MOST_TRACKS:
                first, last = channel.timestamps_ns.searchsorted(session.playhead.view)
                near = np.flatnonzero(
                    (samples.reaches[:, 0] < last) & (samples.reaches[:, 1] >= first)
                )
                tracks = [tracks[n] for n in near[: 20 * _MOST_TRACKS].tolist()]
            shown = {
                track.id: track for track in [t for t in tracks if not t.single][:_MOST_TRACKS]
            }
            mine = (session.document.edits.tracks.get(number) for number in chosen)
            shown |= {
                t.id: t
                for t in mine
                if t and (t.channel, t.type) == (samples.owner, samples.type) and not t.single
            }
            lanes += [
                TrackLane(session, samples.resolved(shown[number])) for number in sorted(shown)
            ]
    return lanes


def make_lanes(session: Session) -> list[Lane]:
    document, spans = session.document, session.document.frame.context.spans
    names, coverage = list(document.sensors), document.coverage
    edits: list[Lane] = [SpanLane(session, "labels", [s for s in spans if s.kind == LABEL])]
    if excluded := [span for span in spans if span.kind == EXCLUSION]:
        edits.append(SpanLane(session, "excluded", excluded))
    cameras = list(dict.fromkeys(span.channel for span in spans if span.kind == REVIEWED))
    alone = len(document.cameras) == 1
    for camera in cameras:
        title = "reviewed" if alone else f"reviewed {camera}"
        edits.append(
            SpanLane(
                session, title, [s for s in spans if (s.kind, s.channel) == (REVIEWED, camera)]
            )
        )
    tracks = _track_lanes(session)
    edits = [*tracks, *edits] if len(tracks) <= 3 else [*edits, *tracks]
    rules = coverage.rules if coverage else {}
    # A channel that is held without limit and not required has nothing to show here.
    matched = {n for n, rule in rules.items() if rule.required or rule.tolerance_ns is not None}
    columns = (
        frame_columns(coverage, document.sensors.get(coverage.target or "")) if coverage else None
    )
    # With many channels, those on screen come first and the rest follow the edits.
    first = (
        names
        if len(names) <= _MANY_CHANNELS
        else [n for n in names if n in session.selection.shown_channels]
    )
    lanes: list[Lane] = []
    for group, more in ((first, edits), ([n for n in names if n not in first], [])):
        lanes += [TicksLane(session, name) for name in group]
        heat = [HeatLane(session, n, columns) for n in group if columns and n in matched]
        if heat or (more and document.coverage_problem):
            lanes.append(CoverageHeading(session, "Coverage"))
        lanes += [*heat, *more]
    return lanes


def squeeze(lanes: list[Lane], room: int) -> None:
    """Make the lanes thinner, within their slack, before resorting to scrolling."""
    excess = sum(lane.height for lane in lanes) - room
    each = -(-max(excess, 0) // max(sum(lane.slack > 0 for lane in lanes), 1))
    for lane in lanes:
        lane.height -= min(each, lane.slack)

"""Which lanes the timeline has, in what order, and how tall."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import TypeVar

import numpy as np

from hfcore.model.annotations.ranges import EXCLUSION, LABEL, REVIEWED, RangeClass, Span
from hfcore.model.annotations.track_samples import TrackSamples
from hfcore.model.labels import tiers_of
from hfcore.timing.units import Array
from hfviewer.state.session import Session
from hfviewer.timeline.lane import Lane
from hfviewer.timeline.sample_lanes import CoverageHeading, HeatLane, TicksLane, frame_columns
from hfviewer.timeline.span_lane import SpanLane, SpanRows, TierLane
from hfviewer.timeline.track_lane import TrackLane

T = TypeVar("T")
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
            listed = [t for t in tracks if not (t.single or session.selection.now.filters_out(t))]
            shown = {track.id: track for track in listed[:_MOST_TRACKS]}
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


def _by_camera(reviewed: Sequence[Span], table: Array) -> dict[str | None, SpanRows]:
    cameras = np.array([span.channel for span in reviewed], object)
    return {
        name: SpanRows(reviewed, table, np.flatnonzero(cameras == name))
        for name in dict.fromkeys(cameras)
    }


def _by_tier(
    classes: Iterable[RangeClass], labels: Sequence[Span], table: Array
) -> dict[str, SpanRows]:
    numbers: dict[str, int] = {}
    of_class = np.array([numbers.setdefault(item.tier, len(numbers)) for item in classes], int)
    tiers = of_class[table["class"]]
    return {
        name: SpanRows(labels, table, np.flatnonzero(tiers == number))
        for name, number in numbers.items()
    }


def _span_lanes(session: Session) -> list[Lane]:
    context = session.document.frame.context

    def kept(kind: str, arrange: Callable[[Sequence[Span], Array], T]) -> T:
        spans = context.ranges.of_kind[kind]
        return context.memo.get(
            ("lane", kind), (spans,), lambda: arrange(spans, context.ranges.table_of(kind))
        )

    by_tier = kept(LABEL, partial(_by_tier, context.ranges.classes))
    empty = SpanRows([], context.ranges.table[:0])
    tiers = list(tiers_of(session.document.frame)) or [""]
    lanes: list[Lane] = [TierLane(session, tier, by_tier.get(tier, empty)) for tier in tiers]
    if context.ranges.of_kind[EXCLUSION]:
        lanes.append(SpanLane(session, "excluded", kept(EXCLUSION, SpanRows)))
    usual = session.document.cameras or session.document.clouds
    for camera, spans in kept(REVIEWED, _by_camera).items():
        lanes.append(
            SpanLane(session, "reviewed" if usual == [camera] else f"reviewed {camera}", spans)
        )
    return lanes


def make_lanes(session: Session) -> list[Lane]:
    document = session.document
    names, coverage = list(document.sensors), document.coverage
    edits = _span_lanes(session)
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

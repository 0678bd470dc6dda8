"""Run the tracker between a track's keyframes, without changing the edits."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from hfcore.editing.history import EditHistory
from hfcore.errors import HyperframeError, Progress
from hfcore.model.accepted import reviewed
from hfcore.model.annotations.tracks import TRACKED, ResolvedTrack, Track, make_keys, no_keys
from hfcore.model.channel import Channel
from hfcore.model.frame import Hyperframe
from hfcore.model.samples import as_array
from hfcore.timing.units import Array
from hfcore.tracking.base import Advance, Read, Tracker, TrackerResult
from hfcore.tracking.registry import TRACKERS


@dataclass(frozen=True, eq=False)
class Fill:
    tracked: int
    interpolated: int
    """The number of samples where tracking was too poor to use."""
    doubtful: int | None
    """The sample where tracking was least confident, which a person should check first."""


@dataclass(frozen=True, eq=False)
class FillRequest:
    resolved: ResolvedTrack
    forward: bool = False
    backward: bool = False


@dataclass(frozen=True, eq=False)
class FillPlan:
    """The keyframes that tracking found for a track, which are not yet part of the edits."""

    track: Track
    keys: Array
    result: Fill
    uncertainty: float
    """That of the doubtful sample, from 0 to 1."""


def apply_fill(history: EditHistory, plan: FillPlan) -> Fill:
    track = plan.track
    if history.edits.tracks.get(track.id) is not track:
        raise HyperframeError("The track was edited while tracking ran. Fill it again.")
    drawn = track.keys[track.keys["origin"] != TRACKED]
    if len(plan.keys) or len(drawn) < len(track.keys):
        filled = replace(track, keys=plan.keys).with_keys(drawn)
        if track.pending:
            filled = _off_reviewed_images(history.frame, track, filled)
        history.apply("Fill track", {("tracks", track.id): filled})
    return plan.result


def _off_reviewed_images(frame: Hyperframe, old: Track, filled: Track) -> Track:
    """A new box of a pending track on a reviewed image would be exported without being seen."""
    timebase = frame.channels[old.channel].timebase
    allowed = ~reviewed(frame, old.channel, timebase.ns)
    allowed[ResolvedTrack.on(old, timebase).visible_rows] = True
    resolved = ResolvedTrack.on(filled, timebase)
    return resolved.shown_only_where(allowed, as_array(timebase.positions)) or old


def fillable(frame: Hyperframe) -> list[Track]:
    """The tracks that are filled when all are."""
    return [
        track
        for track in frame.context.edits.tracks.values()
        if track.type.name in TRACKERS
        and track.channel in frame.channels
        and not (track.single or track.projected_from or track.pending)
        and (track.keys["origin"] != TRACKED).any()
    ]


class _Run(NamedTuple):
    """The rows to track, from a keyframe up to `stop`, which may lie before it."""

    start: int
    key: Any
    stop: int
    stop_key: Any = None
    """The keyframe on `stop`, if that shows where the object is."""


def _runs(request: FillRequest) -> list[_Run]:
    resolved = request.resolved
    drawn = resolved.keys["origin"] != TRACKED
    anchors = list(zip(resolved.rows[drawn].tolist(), resolved.keys[drawn], strict=True))
    if not anchors:
        raise HyperframeError("This track has no keyframe to start tracking from. Draw one first.")
    runs = [
        _Run(start, key, stop, None if stop_key["outside"] else stop_key)
        for (start, key), (stop, stop_key) in pairwise(anchors)
        if stop - start > 1
    ]
    if request.forward:
        runs.append(_Run(*anchors[-1], len(resolved.times_ns)))
    if request.backward:
        runs.append(_Run(*anchors[0], -1))
    # A keyframe marked outside does not show where the object is, so tracking cannot start there.
    return [run for run in runs if not run.key["outside"]]


def _track(
    tracker: Tracker, read: Read, times_ns: Array, run: _Run, advance: Advance
) -> TrackerResult:
    geometry = tuple(run.key["geometry"])
    if run.stop_key is not None:
        end = tuple(run.stop_key["geometry"])
        return tracker.between(read, times_ns, run.start, geometry, run.stop, end, advance)
    if run.stop > run.start:
        return tracker.onward(read, times_ns, run.start, geometry, run.stop, advance)
    return tracker.backward(read, times_ns, run.start, geometry, run.stop, advance)


def plan_fills(
    frame: Hyperframe, requests: Sequence[FillRequest], progress: Progress
) -> list[FillPlan]:
    """The tracks of one channel share what is read and computed from its samples."""
    every_run = [_runs(request) for request in requests]
    total = sum(abs(run.stop - run.start) for runs in every_run for run in runs)
    done = 0
    limit = 0

    def advance() -> None:
        nonlocal done
        done = min(done + 1, limit)
        progress(done, total)

    plans = []
    readers: dict[tuple[str, str], Read] = {}
    with ExitStack() as stack:
        for request, runs in zip(requests, every_run, strict=True):
            track = request.resolved.track
            channel = frame.channels[track.channel]
            tracker = TRACKERS.choose(track.type.name)
            source = track.channel, track.type.name
            if tracker.reader and source not in readers:
                readers[source] = stack.enter_context(tracker.reader(frame, track.channel))
            read = readers.get(source, channel.samples.get)
            tracker = tracker.when_parked if track.parked and tracker.when_parked else tracker
            results = []
            for run in runs:
                done = limit
                limit += abs(run.stop - run.start)
                results.append((run, _track(tracker, read, channel.timestamps_ns, run, advance)))
            plans.append(_plan(request, channel, results))
    return plans


def _plan(
    request: FillRequest, channel: Channel, results: list[tuple[_Run, TrackerResult]]
) -> FillPlan:
    resolved = request.resolved
    positions = as_array(channel.timebase.positions)
    parts = [no_keys(resolved.track.type)]
    uncertain_rows: list[tuple[float, int]] = []
    for run, found in results:
        good, occluded = found.tracked, run.key["occluded"]
        parts.append(
            make_keys(positions[found.rows[good]], found.geometry[good], TRACKED, False, occluded)
        )
        uncertain_rows += zip(found.uncertainty.tolist(), found.rows.tolist(), strict=True)
    tracked = sum(map(len, parts))
    # Keep what an earlier fill found beyond the ends that are not tracked again.
    if not request.forward:
        parts.append(resolved.keys[resolved.rows > resolved.anchors[-1]])
    if not request.backward:
        parts.append(resolved.keys[resolved.rows < resolved.anchors[0]])
    uncertainty, least_certain = max(uncertain_rows, default=(0.0, None))
    result = Fill(tracked, len(uncertain_rows) - tracked, least_certain)
    return FillPlan(resolved.track, np.concatenate(parts), result, uncertainty)

"""Run the tracker between a track's keyframes, without changing the edits."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from hfcore.editing.history import EditHistory
from hfcore.errors import HyperframeError, Progress
from hfcore.model.annotations.tracks import TRACKED, ResolvedTrack, Track, make_keys, no_keys
from hfcore.model.channel import Channel
from hfcore.model.samples import as_array
from hfcore.timing.units import Array
from hfcore.tracking.registry import TRACKERS


@dataclass(frozen=True, eq=False)
class Fill:
    tracked: int
    interpolated: int
    """The number of samples where tracking was too poor to use."""
    doubtful: int | None
    """The sample where tracking was least confident, which a person should check first."""


@dataclass(frozen=True, eq=False)
class FillPlan:
    """The keyframes that tracking found for a track, which are not yet part of the edits."""

    track: Track
    keys: Array
    result: Fill


def apply_fill(history: EditHistory, plan: FillPlan) -> Fill:
    track = plan.track
    if history.edits.tracks.get(track.id) is not track:
        raise HyperframeError("The track was edited while tracking ran. Fill it again.")
    drawn = track.keys[track.keys["origin"] != TRACKED]
    if len(plan.keys) or len(drawn) < len(track.keys):
        filled = replace(track, keys=plan.keys).with_keys(drawn)
        history.apply("Fill track", {("tracks", track.id): filled})
    return plan.result


def plan_fill(
    channel: Channel, resolved: ResolvedTrack, forward: bool, progress: Progress
) -> FillPlan:
    tracker = TRACKERS.choose(resolved.track.type.name)
    drawn = resolved.keys["origin"] != TRACKED
    anchors = list(zip(resolved.rows[drawn].tolist(), resolved.keys[drawn], strict=True))
    if not anchors:
        raise HyperframeError("This track has no keyframe to start tracking from. Draw one first.")
    # A keyframe marked outside does not show where the object is, so tracking cannot start there.
    spans = [(a, b) for a, b in pairwise(anchors) if not a[1]["outside"] and b[0] - a[0] > 1]
    last, final = anchors[-1]
    onward = forward and not final["outside"]
    total = sum(b[0] - a[0] + 1 for a, b in spans) + onward * (len(channel) - last)
    done = 0
    read = channel.samples.get
    times = channel.timestamps_ns

    def advance() -> None:
        nonlocal done
        done += 1
        progress(min(done, total), total)

    results = []
    for (first, start), (second, stop) in spans:
        if stop["outside"]:
            found = tracker.onward(read, times, first, tuple(start["geometry"]), second, advance)
        else:
            ends = tuple(start["geometry"]), tuple(stop["geometry"])
            found = tracker.between(read, times, first, ends[0], second, ends[1], advance)
        results.append((found, start["occluded"]))
    if onward:
        found = tracker.onward(read, times, last, tuple(final["geometry"]), len(channel), advance)
        results.append((found, final["occluded"]))
    positions = as_array(channel.timebase.positions)
    parts = [no_keys(resolved.track.type)]
    for found, occluded in results:
        good = found.tracked
        parts.append(
            make_keys(positions[found.rows[good]], found.geometry[good], TRACKED, False, occluded)
        )
    keys = np.concatenate(parts)
    if not forward:  # Keep what an earlier fill found after the last keyframe.
        keys = np.concatenate([keys, resolved.keys[resolved.rows > last]])
    uncertain_rows = [
        pair
        for found, _ in results
        for pair in zip(found.uncertainty.tolist(), found.rows.tolist(), strict=True)
    ]
    tracked = sum(map(len, parts))
    least_certain = max(uncertain_rows)[1] if uncertain_rows else None
    result = Fill(tracked, len(uncertain_rows) - tracked, least_certain)
    return FillPlan(resolved.track, keys, result)

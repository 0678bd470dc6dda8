"""Working out a track's boxes between its keyframes, without touching the editor."""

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
    """Samples where following the image was too poor to use."""
    doubtful: int | None
    """The sample that most needs a look."""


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
        raise HyperframeError("This track has no box to follow. Draw one first.")
    # An outside mark's box is not where the object is, so it is no place to follow from.
    spans = [(a, b) for a, b in pairwise(anchors) if not a[1]["outside"] and b[0] - a[0] > 1]
    last, final = anchors[-1]
    onward = forward and not final["outside"]
    total = sum(b[0] - a[0] + 1 for a, b in spans) + onward * (len(channel) - last)
    done, read, times = 0, channel.samples.get, channel.timestamps_ns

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
    positions, parts = as_array(channel.timebase.positions), [no_keys(resolved.track.type)]
    for found, occluded in results:
        good = found.tracked
        parts.append(
            make_keys(positions[found.rows[good]], found.geometry[good], TRACKED, False, occluded)
        )
    keys = np.concatenate(parts)
    if not forward:  # What an earlier run found beyond the last keyframe stays.
        keys = np.concatenate([keys, resolved.keys[resolved.rows > last]])
    doubts = [
        pair for f, _ in results for pair in zip(f.doubt.tolist(), f.rows.tolist(), strict=True)
    ]
    tracked = sum(map(len, parts))
    result = Fill(tracked, len(doubts) - tracked, max(doubts)[1] if doubts else None)
    return FillPlan(resolved.track, keys, result)

"""Track a box through the frames between two keyframes, or onward from one."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from hfcore.timing.matching import runs
from hfcore.timing.units import Array
from hfcore.tracking.base import Read, Tracker, TrackerResult, time_shares
from hfcore.tracking.box import edges
from hfcore.tracking.box.frame_tracker import CONFIDENT, UNCERTAIN, FrameTracker
from hfcore.tracking.box.fusion import fuse_runs
from hfcore.tracking.box.images import ImageCache
from hfcore.tracking.box.search import AppearanceSearch

_PATIENCE = 12
"""How many frames onward tracking waits for a lost object to reappear."""


def track_between(
    read: Read,
    times_ns: Array,
    first_row: int,
    first_box: Sequence[float],
    last_row: int,
    last_box: Sequence[float],
    advance: Callable[[], None],
) -> TrackerResult:
    """Track the rows strictly between two keyframes. `advance` is called for each image read."""
    rows = range(first_row, last_row + 1)
    ends = np.array([first_box, last_box], float)
    share = time_shares(times_ns[first_row : last_row + 1])
    straight = ends[0] + (ends[1] - ends[0]) * share[:, None]
    boxes = straight
    tracked = np.zeros(len(rows), bool)
    confidence = np.zeros(len(rows))
    if len(rows) > 2 and (ends[:, 2:] >= 1).all():
        images = ImageCache(read, advance, float(np.sqrt(ends[:, 2:].prod(axis=1)).min()))
        if images.get(first_row) is not None and images.get(last_row) is not None:
            line = np.array([images.inward(box) for box in straight])
            found, confidence = fuse_runs(images, rows, share, line)
            tracked = np.isfinite(found[:, 0])
            boxes = images.outward(_gaps_interpolated(found, tracked, share))
    uncertainty = np.where(tracked, 0.5 * (1 - confidence), 0.0)
    # A new keyframe helps most in the middle of the longest untracked run.
    tracked[[0, -1]] = True
    for start, stop in runs(~tracked).tolist():
        depth = np.minimum(np.arange(stop - start), np.arange(stop - start)[::-1]) + 1
        uncertainty[start:stop] = 1 - 0.5 / (1 + depth / 4)
    return TrackerResult(np.array(rows[1:-1], int), boxes[1:-1], tracked[1:-1], uncertainty[1:-1])


def track_onward(
    read: Read,
    times_ns: Array,
    row: int,
    box: Sequence[float],
    stop_row: int,
    advance: Callable[[], None],
) -> TrackerResult:
    """Track the rows after a keyframe and before `stop_row`, as long as the object is found."""
    start, stop_row = np.array(box, float), min(stop_row, len(times_ns))
    images = ImageCache(read, advance, float(np.sqrt(np.maximum(start[2:], 1).prod())))
    first = images.get(row) if row + 1 < stop_row and (start[2:] >= 1).all() else None
    if first is None:
        return TrackerResult(np.zeros(0, int), np.zeros((0, 4)), np.zeros(0, bool), np.zeros(0))
    tracker = FrameTracker(first, images.inward(start))
    finder = AppearanceSearch(images, [(row, tracker.box)])
    pan = images.pan(row)
    boxes = [tracker.box]
    confidence, guessed = [1.0], [0.0]
    latest = 0
    for at in range(1, stop_row - row):
        image = images.get(row + at)
        moved, pan = images.pan(row + at) - pan, images.pan(row + at)
        if image is not None:
            hint = partial(finder.hints, row + at, tracker.box)
            tracker.step(image, moved, np.ones(2), hint)
            if tracker.confidence >= UNCERTAIN:  # No second keyframe will correct the size.
                tracker.check_size(image)
            if tracker.has_left:
                break
        boxes.append(tracker.box)
        guessed.append(tracker.guessed_share)
        confidence.append(0.0 if image is None else tracker.confidence)
        latest = at if confidence[-1] >= CONFIDENT else latest
        if at - latest > _PATIENCE:
            break
    kept_confidence = np.array(confidence[: latest + 1])
    tracked, share = kept_confidence >= UNCERTAIN, time_shares(times_ns[row : row + latest + 1])
    visible = edges.clipped(np.array(boxes[: latest + 1]), images.bounds)
    found = images.outward(_gaps_interpolated(visible, tracked, share))
    # With nothing to check it against, a run grows less certain the longer it goes on.
    uncertainty = np.where(tracked, 0.3 * (1 - kept_confidence) + 0.2 * share, 0.8)
    # What a cut keyframe did not show is a guess, which a person should see first.
    uncertainty = np.maximum(uncertainty, guessed[: latest + 1])
    return TrackerResult(
        np.arange(row + 1, row + latest + 1), found[1:], tracked[1:], uncertainty[1:]
    )


def _gaps_interpolated(boxes: Array, tracked: Array, share: Array) -> Array:
    lines = [np.interp(share, share[tracked], column[tracked]) for column in boxes.T]
    return np.where(tracked[:, None], boxes, np.column_stack(lines))


TRACKER = Tracker(track_between, track_onward)

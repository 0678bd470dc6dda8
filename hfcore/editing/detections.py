"""The editor's commands for a detector's tracks, and what reviewing them needs."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from hfcore.detection.detector import Classes, Model
from hfcore.editing.detecting import Detected, DetectRequest, apply_detection, plan_detection
from hfcore.editing.history import Commands, EditHistory
from hfcore.editing.tracks import resolved_track, track_numbered
from hfcore.errors import Progress, no_progress
from hfcore.model.annotations.edits import Change, Edits
from hfcore.model.annotations.tracks import Track
from hfcore.model.samples import as_array
from hfcore.timing.units import Time


class DetectionCommands(Commands):
    def detect(
        self,
        channel: str,
        model: Model = None,
        every: int = 5,
        classes: Classes = None,
        min_score: float = 0.5,
        *,
        min_height: float = 0,
        start: Time | None = None,
        stop: Time | None = None,
        progress: Progress = no_progress,
    ) -> Detected:
        """Run a detector on every Nth image, link its boxes into tracks, and fill between them.

        `model` is a Hugging Face model's name or folder, or a function from an RGB image to a list
        of `((x, y, w, h), label, score)`. Only a model that is named is downloaded. The tracks are
        pending: exports leave them out until they are accepted or reviewed.
        """
        request = DetectRequest(
            channel, model, every, classes, min_score, min_height, start, stop, model is not None
        )
        return apply_detection(self.history, plan_detection(self.frame, request, progress))

    def accept_track(self, track: int) -> None:
        """Accept a detected track, so that exports take it. `remove_track` rejects it."""
        accept_tracks(self.history, [track])


def accept_tracks(history: EditHistory, numbers: Iterable[int]) -> None:
    tracks = (track_numbered(history, number) for number in numbers)
    change: Change = {("tracks", t.id): replace(t, pending=False) for t in tracks if t.pending}
    history.apply("Accept track", change)


def reject_tracks(history: EditHistory, numbers: Iterable[int]) -> None:
    tracks = (track_numbered(history, number) for number in numbers)
    history.apply("Reject track", {("tracks", t.id): None for t in tracks if t.pending})


def review_order(track: Track) -> tuple[float, int]:
    """The highest score comes first."""
    return -(track.score or 0), track.id


def pending_tracks(edits: Edits) -> list[Track]:
    return sorted((track for track in edits.tracks.values() if track.pending), key=review_order)


def reject_between(
    history: EditHistory, numbers: Iterable[int], start_ns: int, stop_ns: int
) -> int:
    """Take the boxes in a range of time out of pending tracks. Returns how many tracks had any."""
    change: Change = {}
    for resolved in (resolved_track(history, number) for number in numbers):
        track, rows = resolved.track, resolved.visible_rows
        times_ns = resolved.times_ns[rows]
        inside = (times_ns >= start_ns) & (times_ns < stop_ns)
        if track.pending and np.any(inside):
            positions = as_array(history.timed.channels[track.channel].timebase.positions)
            change["tracks", track.id] = resolved.shown_only_on(rows[~inside], positions)
    history.apply("Reject boxes", change)
    return len(change)

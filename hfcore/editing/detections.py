"""The editor's commands for a detector's tracks, and what reviewing them needs."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from itertools import compress
from typing import TYPE_CHECKING

import numpy as np

from hfcore.detection.detector import Classes, Model
from hfcore.editing.history import Commands, EditHistory
from hfcore.editing.tracks import track_numbered
from hfcore.errors import Progress, no_progress
from hfcore.model.accepted import only_accepted, reviewed
from hfcore.model.annotations.edits import Change, Edits
from hfcore.model.annotations.tracks import Track
from hfcore.model.edited import tracks_of
from hfcore.model.frame import Hyperframe
from hfcore.model.samples import as_array
from hfcore.timing.units import Time

if TYPE_CHECKING:
    from hfcore.editing.detecting import Detected

ACCEPT, REJECT = "Accept track", "Reject track"
"""The names of the undo steps."""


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
        from hfcore.editing.detecting import DetectRequest, apply_detection, plan_detection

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
    history.apply(ACCEPT, change)


def reject_tracks(history: EditHistory, numbers: Iterable[int]) -> None:
    tracks = (track_numbered(history, number) for number in numbers)
    history.apply(REJECT, {("tracks", t.id): None for t in tracks if t.pending})


def review_order(track: Track) -> tuple[float, int]:
    """The highest score comes first."""
    return -(track.score or 0), track.id


def pending_tracks(edits: Edits) -> list[Track]:
    return sorted((track for track in edits.tracks.values() if track.pending), key=review_order)


def reject_unreviewed(history: EditHistory, numbers: Iterable[int]) -> None:
    """Reject pending tracks, but keep their boxes on reviewed images, which a person has seen."""
    kept = only_accepted(history.frame)[0].context.edits.tracks
    history.apply(REJECT, {("tracks", number): kept.get(number) for number in numbers})


def without_range(
    frame: Hyperframe, camera: str, tracks: Iterable[Track], start_ns: int, stop_ns: int
) -> dict[int, Track | None]:
    """By number, what is left of those tracks that lose boxes on a range's unreviewed images."""
    samples = tracks_of(frame, camera)
    if samples is None:
        return {}
    timebase = samples.timebase
    rows = np.arange(*timebase.ns.searchsorted([start_ns, stop_ns]))
    rows = rows[~reviewed(frame, camera, timebase.ns[rows])]
    if len(rows) == 0:
        return {}
    near = (samples.reaches[:, 0] <= rows[-1]) & (samples.reaches[:, 1] >= rows[0])
    positions = as_array(timebase.positions)
    left = {}
    for track in set(compress(samples.tracks, near)).intersection(tracks):
        resolved = samples.resolved(track)
        rest = resolved.shown_only_on(np.setdiff1d(resolved.visible_rows, rows), positions)
        if rest is not track:
            left[track.id] = rest
    return left

"""Commands that run a detector, and that accept or reject its tracks."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtWidgets import QWidget

from hfcore.detection.hugging_face import NOT_DOWNLOADED
from hfcore.editing.detections import (
    ACCEPT,
    REJECT,
    accept_tracks,
    pending_tracks,
    reject_tracks,
    reject_unreviewed,
    review_order,
)
from hfcore.editing.history import EditHistory
from hfcore.errors import HyperframeError
from hfcore.geometry.boxes import areas
from hfcore.model.annotations.tracks import DETECTED, Track
from hfcore.timing.units import counted
from hfviewer.commands import Commands
from hfviewer.state.session import Session
from hfviewer.state.workers import Task
from hfviewer.widgets.prompts import Prompt, tell

if TYPE_CHECKING:
    from hfcore.editing.detecting import DetectionPlan, DetectRequest

Decide = Callable[[EditHistory, Iterable[int]], None]


class Detections(Commands):
    def __init__(self, window: QWidget, session: Session) -> None:
        super().__init__(window, session)
        self._runs: list[tuple[Task, EditHistory]] = []
        self._pending: set[int] = set()
        self.document.opened.connect(self._opened)
        self.document.changed.connect(self._select_restored)

    def _opened(self) -> None:
        """A run goes on while another episode is shown, but not once its recording is closed."""
        self._pending = {track.id for track in pending_tracks(self.document.edits)}
        self._runs = [(task, history) for task, history in self._runs if task in self.workers.tasks]
        for task, history in self._runs:
            if history.closed:
                task.cancelled.set()

    def _select_restored(self) -> None:
        """After undoing a decision, the next key must act on that track again."""
        before, tracks = self._pending, self.document.edits.tracks
        self._pending = {number for number, track in tracks.items() if track.pending}
        restored = [tracks[number] for number in self._pending - before]
        was_undone = self.document.editor.history.redo_name in (ACCEPT, REJECT)
        if was_undone and len(restored) == 1 and not self.selection.now.hides(restored[0]):
            self._show(restored[0])

    def do_detect(self) -> None:
        from hfviewer.dialogs.detect import DetectDialog

        DetectDialog(self.window, self.session, partial(self._start, self.document.editor.history))

    def _start(self, history: EditHistory, request: DetectRequest) -> None:
        from hfcore.editing.detecting import plan_detection

        task = self.workers.task(
            "Downloading and detecting" if request.download else "Detecting",
            partial(plan_detection, history.frame, request),
            partial(self._apply, history),
            partial(self._failed, history, request),
            tied=False,
        )
        self._runs.append((task, history))

    def _failed(self, history: EditHistory, request: DetectRequest, error: HyperframeError) -> None:
        if error.code != NOT_DOWNLOADED:
            tell(self.window, "That did not work", error)
            return
        text = (
            f"{request.model} is not on this computer yet. Its settings and weights come from "
            "huggingface.co, once. None of your images is sent anywhere."
        )
        download = partial(self._start, history, replace(request, download=True))
        Prompt(self.window, "Download the model?", text, {"Download": download, "Cancel": None})

    def _apply(self, history: EditHistory, plan: DetectionPlan) -> None:
        from hfcore.editing.detecting import apply_detection

        found = apply_detection(history, plan)
        if history is not self.document.editor.history:
            self.document.changed.emit()
            self.session.said.emit(f"{history.episode}: {found}")
            return
        self.session.said.emit(str(found))
        if not found.tracks:
            tell(self.window, "Nothing was added", found)
            return
        self.selection.set(min_score=0.0)
        # Somebody who is busy with another track or tool is not taken away from it.
        if self.selection.now.tool == "select" and not self.selection.now.tracks:
            self.selection.set(range_ns=None, camera=plan.camera)
            self._begin_review()
            self._show(self.document.edits.tracks[found.tracks[0]])

    def _shown(self) -> list[Track]:
        return [t for t in pending_tracks(self.document.edits) if not self.selection.now.hides(t)]

    def _selected(self) -> list[Track]:
        tracks = (self.document.edits.tracks[number] for number in self.selection.now.tracks)
        return [track for track in tracks if track.pending]

    def _show(self, track: Track) -> None:
        """Select a track, and go to its largest detection unless it has a box on this frame."""
        self.selection.set(tracks=(track.id,), span=None, camera=track.channel)
        self.session.commands.run("show_camera")
        resolved, row = self.session.resolved(track), self.playhead.row_of(track.channel)
        if resolved and len(resolved.rows) and row not in resolved.visible_rows:
            sizes = areas(resolved.keys["geometry"]) * (resolved.keys["origin"] == DETECTED)
            self.playhead.seek_sample(track.channel, int(resolved.rows[np.argmax(sizes)]))

    def _show_next(self, after: list[Track]) -> None:
        """The track with the next lower score, and after the last the first again."""
        shown = self._shown()
        last = max(map(review_order, after), default=None)
        later = (track for track in shown if last is None or review_order(track) > last)
        if shown:
            self._show(next(later, shown[0]))

    def _decide(self, decide: Decide, verb: str, tracks: list[Track]) -> bool:
        """Returns whether any of the tracks was free to decide on."""
        free = [track.id for track in tracks if track.id not in self.selection.now.locked]
        decide(self.document.editor.history, free)
        left = len(self._shown())
        sentences = [f"{verb} {counted(len(free), 'track')}."] if free else []
        if len(free) < len(tracks):
            sentences.append(f"Left {counted(len(tracks) - len(free), 'locked track')} pending.")
        sentences.append(f"{left:,} left to review." if left else "No detection is left in view.")
        self.session.said.emit(" ".join(sentences))
        return bool(free)

    def do_accept_track(self) -> None:
        if self._decide(accept_tracks, "Accepted", tracks := self._selected()):
            self._show_next(tracks)

    def do_reject_track(self) -> None:
        if self._decide(reject_tracks, "Rejected", tracks := self._selected()):
            self._show_next(tracks)

    def do_next_detection(self) -> None:
        if not self._selected():  # This begins a review, perhaps of a command's detections.
            self._begin_review()
        self._show_next(self._selected())

    def _begin_review(self) -> None:
        """Lidar points would hide the objects."""
        self.selection.set(overlay=False)
        self.session.commands.run("show_detections")

    def do_accept_shown(self) -> None:
        self._decide(accept_tracks, "Accepted", self._shown())

    def do_reject_pending(self) -> None:
        pending = pending_tracks(self.document.edits)
        self._decide(reject_unreviewed, "Rejected the unreviewed boxes of", pending)

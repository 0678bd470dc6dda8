"""Commands that fill tracks by tracking."""

from __future__ import annotations

from functools import partial

from hfcore.editing.fill import Fill, FillPlan, FillRequest, apply_fill, fillable, plan_fills
from hfcore.timing.units import counted
from hfviewer.commands.selected import SelectedTracks


class Tracking(SelectedTracks):
    def do_fill(self) -> None:
        self._fill_selected(forward=False, backward=False)

    def do_fill_forward(self) -> None:
        self._fill_selected(forward=True, backward=False)

    def do_fill_backward(self) -> None:
        self._fill_selected(forward=False, backward=True)

    def do_fill_both(self) -> None:
        self._fill_selected(forward=True, backward=True)

    def do_fill_all(self) -> None:
        """All tracks on the selected camera or point cloud, unless it has none."""
        chosen = self.selection.now
        tracks = [t for t in fillable(self.document.frame) if t.id not in chosen.locked]
        tracks = [track for track in tracks if track.channel == chosen.canvas] or tracks
        every = filter(None, map(self.session.resolved, tracks))
        self._fill([FillRequest(resolved, forward=True, backward=True) for resolved in every])

    def _fill_selected(self, forward: bool, backward: bool) -> None:
        requests = []
        for resolved, _, _ in self.selected_states():
            # A single keyframe has nothing to fill towards, so tracking runs both ways from it.
            alone = len(resolved.anchors) == 1 and not (forward or backward)
            requests.append(FillRequest(resolved, forward or alone, backward or alone))
        self._fill(requests)

    def _fill(self, requests: list[FillRequest]) -> None:
        if requests:
            work = partial(plan_fills, self.document.frame, requests)
            self.workers.task("Tracking", work, partial(self._apply, requests))

    def _apply(self, requests: list[FillRequest], plans: list[FillPlan]) -> None:
        with self.document.editing("Fill") as editor:
            fills = [apply_fill(editor.history, plan) for plan in plans]
            self.selection.doubtful |= {plan.track.id: plan.result.doubtful for plan in plans}
            worst = max(
                plans, key=lambda plan: (plan.result.doubtful is not None, plan.uncertainty)
            )
            if worst.result.doubtful is not None:
                self.playhead.seek_sample(worst.track.channel, worst.result.doubtful)
                if len(plans) > 1:
                    self.selection.set(tracks=(worst.track.id,), span=None)
            lost = self._where_lost(requests[0]) if len(plans) == 1 else []
            self.session.said.emit(_report(fills, lost))

    def _where_lost(self, request: FillRequest) -> list[str]:
        """Where tracking beyond the keyframes ended before the recording did."""
        track = self.document.edits.tracks[request.resolved.track.id]
        resolved = self.session.resolved(track)
        if resolved is None or len(resolved.rows) == 0:
            return []
        first, last = int(resolved.rows[0]), int(resolved.rows[-1])
        lost = [f"before frame {first + 1:,}"] if request.backward and first > 0 else []
        if request.forward and last < len(self.document.frame.channels[track.channel]) - 1:
            lost.append(f"after frame {last + 1:,}")
        return lost


def _report(fills: list[Fill], lost: list[str]) -> str:
    tracked = sum(fill.tracked for fill in fills)
    interpolated = sum(fill.interpolated for fill in fills)
    if not tracked and not interpolated:
        return "Tracking failed. Move to a later frame and add a keyframe."
    sentences = [f"Tracked {counted(tracked, 'frame')}."]
    if lost:
        sentences.append(f"It was not found {' or '.join(lost)}.")
    if interpolated:
        sentences.append(f"{interpolated:,} stay interpolated.")
    if failed := sum(fill.doubtful is None for fill in fills):
        sentences.append(f"Nothing was added to {counted(failed, 'track')}.")
    sentences.append("This frame is the least certain: check it.")
    return " ".join(sentences)

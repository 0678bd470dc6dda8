"""Commands on the selected tracks, at the image on screen."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from PySide6.QtWidgets import QWidget

from hfcore.editing.editor import Editor
from hfcore.editing.fill import Fill, FillPlan, FillRequest, apply_fill, plan_fills
from hfcore.editing.tracks import set_keyframe
from hfcore.model.annotations.box import BOX
from hfcore.model.annotations.tracks import ResolvedTrack, Track
from hfcore.model.edited import tracks_of
from hfcore.timing.units import Array, counted
from hfviewer.commands import Commands
from hfviewer.state.session import Session
from hfviewer.widgets.prompts import ask_text

_NUDGES = {"left": (-1, 0), "right": (1, 0), "up": (0, -1), "down": (0, 1)}


class Boxes(Commands):
    def __init__(self, window: QWidget, session: Session) -> None:
        super().__init__(window, session)
        self._clipboard: list[tuple[Track, list[float]]] = []
        for direction, by in _NUDGES.items():
            session.commands.register(f"nudge_{direction}", partial(self._nudge, *by))

    def _selected_states(
        self, locked_too: bool = False
    ) -> Iterator[tuple[ResolvedTrack, int, Array]]:
        """Each selected track, the row on screen, and its state there."""
        chosen = self.selection.now
        for track in [self.document.edits.tracks[number] for number in chosen.tracks]:
            resolved, row = self.session.resolved(track), self.session.row_on_screen(track.channel)
            if track.id in chosen.locked and not locked_too:
                self.session.said.emit(f"{track.label} #{track.id} is locked.")
            elif resolved and row is not None and len(resolved.rows):
                yield resolved, row, resolved.at(np.array([row]))[0]

    def _edit(
        self,
        name: str,
        change: Callable[[Editor, ResolvedTrack, int, Array], object],
        series: object = None,
    ) -> None:
        with self.document.editing(name, series) as editor:
            for resolved, row, state in list(self._selected_states()):
                change(editor, resolved, row, state)

    def do_undo(self) -> None:
        self.document.editor.undo()

    def do_redo(self) -> None:
        self.document.editor.redo()

    def do_select_tool(self) -> None:
        self.selection.set(tool="select")

    def do_box_tool(self) -> None:
        self._draw("box")

    def do_redraw_tool(self) -> None:
        self._draw("redraw")

    def _draw(self, tool: str) -> None:
        # Lidar points would hide the edges that are about to be traced.
        self.selection.set(tool=tool, overlay=False)
        if not self.selection.shown_rows:
            self.session.panel_wanted.emit(self.selection.now.camera)
        self.session.said.emit("Drag, or click two corners. Esc cancels.")

    def do_cancel(self) -> None:
        self.session.cancelled.emit()
        chosen = self.selection.now
        if chosen.tool != "select" or chosen.range_ns or chosen.mark_ns is not None:
            self.selection.set(tool="select", range_ns=None, mark_ns=None)
        else:
            self.selection.set(tracks=(), span=None, range_class=None)

    def do_select_all(self) -> None:
        camera = self.selection.now.camera
        boxes, row = tracks_of(self.document.frame, camera), self.session.row_on_screen(camera)
        shown = [track.id for track, _ in boxes.states(row)] if boxes and row is not None else []
        self.selection.set(
            tracks=tuple(n for n in shown if n not in self.selection.now.hidden), span=None
        )

    def do_delete(self) -> None:
        chosen = self.selection.now
        free = [number for number in chosen.tracks if number not in chosen.locked]
        with self.document.editing("Delete") as editor:
            for number in free:
                editor.remove_track(number)
            if chosen.span is not None:
                editor.remove_range(chosen.span)
        if chosen.tracks and not free:
            self.session.said.emit("The track is locked. Unlock it to delete it.")
        elif chosen.tracks:
            self.session.said.emit(
                f"Deleted {counted(len(free), 'whole track')}. To end one, mark it outside."
            )

    def do_rename(self) -> None:
        chosen, edits = self.selection.now, self.document.edits
        if chosen.tracks:
            ask_text(
                self.window,
                "Relabel",
                "The class:",
                self.session.relabel,
                edits.class_names(),
                edits.tracks[chosen.tracks[0]].label,
            )
        elif chosen.span is not None:
            item = edits.ranges[chosen.span]
            texts = list(
                dict.fromkeys(
                    r.label
                    for r in edits.ranges.values()
                    if (r.kind, r.tier) == (item.kind, item.tier)
                )
            )
            ask_text(
                self.window, "Relabel", "The range's text:", self.session.relabel, texts, item.label
            )

    def do_copy(self) -> None:
        self._clipboard = [
            (resolved.track, state["geometry"].tolist())
            for resolved, _, state in self._selected_states(True)
            if resolved.track.type == BOX
        ]
        self.session.said.emit(f"Copied {counted(len(self._clipboard), 'box')}.")

    def do_paste(self) -> None:
        """Paste the copied boxes.

        On another frame of the same camera, a box continues its track. Anywhere else it starts a
        new track.
        """
        camera = self.selection.now.camera
        pasted = []
        row, boxes = self.session.row_on_screen(camera), tracks_of(self.document.frame, camera)
        if row is None or not self._clipboard:
            return
        taken = {track.id for track, _ in boxes.states(row)} if boxes else set()
        with self.document.editing("Paste") as editor:
            for track, box in self._clipboard:
                now = self.document.edits.tracks.get(track.id)
                same = now and now.channel == camera and now.label == track.label and not now.single
                again = same and track.id not in taken | self.selection.now.locked
                pasted.append(track.id if again else editor.add_track(camera, track.label))
                editor.set_box(pasted[-1], row, box)
        self.selection.set(
            tracks=tuple(n for n in pasted if n in self.document.edits.tracks), span=None
        )

    def _nudge(self, x: int, y: int) -> None:
        def move(editor: Editor, resolved: ResolvedTrack, row: int, state: Array) -> None:
            if resolved.track.type == BOX:
                editor.set_box(resolved.track.id, row, state["geometry"] + (x, y, 0, 0))

        self._edit("Nudge", move, ("nudge", self.selection.now.tracks, self.playhead.time_ns))

    def do_keyframe(self) -> None:
        def toggle(editor: Editor, resolved: ResolvedTrack, row: int, state: Array) -> None:
            if row in resolved.anchors:
                editor.remove_keyframe(resolved.track.id, row)
            else:
                set_keyframe(editor.history, resolved.track.id, row, state["geometry"])

        self._edit("Change keyframe", toggle)

    def do_outside(self) -> None:
        def toggle(editor: Editor, resolved: ResolvedTrack, row: int, state: Array) -> None:
            before = resolved.keys[resolved.rows <= row]
            editor.set_outside(resolved.track.id, row, not (len(before) and before["outside"][-1]))

        self._edit("Mark outside", toggle)

    def do_occluded(self) -> None:
        self._edit(
            "Mark occluded",
            lambda editor, resolved, row, state: editor.set_occluded(
                resolved.track.id, row, not state["occluded"]
            ),
        )

    def do_split(self) -> None:
        made: list[int] = []
        self._edit(
            "Split track",
            lambda editor, resolved, row, state: made.append(
                editor.split_track(resolved.track.id, row)
            ),
        )
        if made and all(number in self.document.edits.tracks for number in made):
            self.selection.set(tracks=tuple(made))

    def do_merge(self) -> None:
        tracks = sorted(
            self.selection.now.tracks, key=lambda number: self.document.edits.tracks[number].reach
        )
        with self.document.editing("Merge tracks") as editor:
            for other in tracks[1:]:
                editor.merge_tracks(tracks[0], other)

    def do_hide(self) -> None:
        """Hide or show the selected tracks. With nothing selected, show all hidden tracks."""
        chosen = self.selection.now
        self.selection.set(
            hidden=chosen.hidden ^ set(chosen.tracks) if chosen.tracks else frozenset()
        )

    def do_lock(self) -> None:
        self.selection.set(locked=self.selection.now.locked ^ set(self.selection.now.tracks))

    def _go_to_keyframe(self, direction: int) -> None:
        for resolved, _, _ in list(self._selected_states(True))[:1]:
            channel = resolved.track.channel
            current = self.playhead.row_of(channel) or 0
            rows = resolved.anchors[(resolved.anchors - current) * direction > 0]
            if len(rows):
                self.playhead.seek_sample(channel, int(rows[0 if direction > 0 else -1]))

    def do_previous_keyframe(self) -> None:
        self._go_to_keyframe(-1)

    def do_next_keyframe(self) -> None:
        self._go_to_keyframe(1)

    def do_fill(self) -> None:
        self._fill(forward=False)

    def do_fill_forward(self) -> None:
        self._fill(forward=True)

    def _fill(self, forward: bool) -> None:
        # A single keyframe has nothing to fill towards, so tracking runs on from it.
        jobs = [
            FillRequest(resolved, forward or len(resolved.anchors) == 1)
            for resolved, _, _ in self._selected_states()
        ]

        def done(plans: list[FillPlan]) -> None:
            with self.document.editing("Fill") as editor:
                fills = [apply_fill(editor.history, plan) for plan in plans]
                if fills[0].doubtful is not None:
                    self.playhead.seek_sample(plans[0].track.channel, fills[0].doubtful)
                self.session.said.emit(_fill_report(fills))

        if jobs:
            self.workers.task("Tracking", partial(plan_fills, self.document.frame, jobs), done)


def _fill_report(fills: list[Fill]) -> str:
    tracked = sum(fill.tracked for fill in fills)
    interpolated = sum(fill.interpolated for fill in fills)
    if not tracked and not interpolated:
        return "Tracking failed. Move to a later frame and add a keyframe."
    sentences = [f"Tracked {counted(tracked, 'frame')}."]
    if interpolated:
        sentences.append(f"{interpolated:,} stay interpolated.")
    if fills[0].doubtful is not None:
        sentences.append("This frame is the least certain: check it.")
    return " ".join(sentences)

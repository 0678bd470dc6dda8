"""Commands on the selected tracks, at the image or scan on screen."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from functools import partial

import numpy as np
from PySide6.QtWidgets import QWidget

from hfcore.editing.cuboids import paste_cuboid
from hfcore.editing.editor import Editor
from hfcore.editing.tracks import set_keyframe
from hfcore.geometry.cuboid import shifted
from hfcore.model.annotations.box import BOX
from hfcore.model.annotations.cuboid import CUBOID
from hfcore.model.annotations.registry import types_on
from hfcore.model.annotations.tracks import ResolvedTrack, Track
from hfcore.model.edited import tracks_of
from hfcore.timing.units import Array, counted
from hfviewer.commands.selected import SelectedTracks
from hfviewer.state.session import Session
from hfviewer.widgets.prompts import ask_text

_NUDGES = {
    "left": (-1, 0, 0),
    "right": (1, 0, 0),
    "up": (0, 1, 0),
    "down": (0, -1, 0),
    "higher": (0, 0, 1),
    "lower": (0, 0, -1),
}
"""As on an image, or in a cuboid's top view, where it heads to the right."""
_NUDGE_M = 0.05


class Tracks(SelectedTracks):
    def __init__(self, window: QWidget, session: Session) -> None:
        super().__init__(window, session)
        self._clipboard: list[tuple[Track, int, Array]] = []
        for direction, by in _NUDGES.items():
            session.commands.register(f"nudge_{direction}", partial(self._nudge, *by))

    def _edit(
        self,
        name: str,
        change: Callable[[Editor, ResolvedTrack, int, Array], object],
        series: object = None,
    ) -> None:
        with self.document.editing(name, series) as editor:
            for resolved, row, state in list(self.selected_states()):
                change(editor, resolved, row, state)

    def do_undo(self) -> None:
        self._moved(self.document.workspace.joint_steps.undo(self.document.editor.history))

    def do_redo(self) -> None:
        self._moved(self.document.workspace.joint_steps.redo(self.document.editor.history))

    def _moved(self, sentence: str) -> None:
        """After a joint step, tell the views and the user, who cannot see the other episodes."""
        if sentence:
            self.document.changed.emit()
            self.session.said.emit(sentence)

    def do_select_tool(self) -> None:
        self.selection.set(tool="select")

    def do_box_tool(self) -> None:
        self._draw("box")

    def do_keep_box_tool(self) -> None:
        self.session.preferences.toggle("keep_box_tool")
        if self.session.preferences.get("keep_box_tool") and not self.selection.now.draws_boxes:
            self._draw("box")

    def do_colour_by_track(self) -> None:
        self.session.preferences.toggle("colour_by_track")
        self.session.restyled.emit()
        self.selection.changed.emit()

    def do_redraw_tool(self) -> None:
        if self.session.selected_cuboid():
            self.session.commands.run("cuboid_tool")
            self.selection.set(tool="redraw cuboid")
        else:
            self._draw("redraw")

    def _draw(self, tool: str) -> None:
        # Lidar points would hide the edges that are about to be traced.
        self.selection.set(tool=tool, overlay=False)
        if self.selection.shown_rows.keys().isdisjoint(self.document.cameras):
            self.session.panel_wanted.emit(self.selection.now.camera)
        self.session.said.emit("Drag, or click two corners. Esc cancels.")

    def do_cancel(self) -> None:
        self.session.cancelled.emit()
        chosen = self.selection.now
        if chosen.tool != "select" or chosen.range_ns or chosen.mark_ns is not None:
            self.selection.set(tool="select", range_ns=None, mark_ns=None)
        else:
            self.selection.set(tracks=(), span=None, range_class=None)

    def _shown_on(self, name: str) -> list[int]:
        """The tracks on a channel's sample on screen."""
        frame, row = self.document.frame, self.session.row_on_screen(name)
        every = [tracks_of(frame, name, type) for type in types_on(frame.channels[name].kind)]
        found = [] if row is None else [tracks.states(row) for tracks in every if tracks]
        return [track.id for states in found for track, _ in states]

    def do_select_all(self) -> None:
        shown = self._shown_on(self.selection.now.canvas)
        tracks, hides = self.document.edits.tracks, self.selection.now.hides
        self.selection.set(tracks=tuple(n for n in shown if not hides(tracks[n])), span=None)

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
            (resolved.track, row, state["geometry"])
            for resolved, row, state in self.selected_states(True)
            if resolved.track.type in (BOX, CUBOID)
        ]
        counts = Counter(track.type.name for track, _, _ in self._clipboard)
        what = " and ".join(counted(count, name) for name, count in counts.items())
        self.session.said.emit(f"Copied {what or 'nothing'}.")

    def do_paste(self) -> None:
        """Paste the copied boxes and cuboids.

        On another sample of the same channel, each continues its track. Anywhere else it starts a
        new track.
        """
        chosen, pasted = self.selection.now, []
        with self.document.editing("Paste") as editor:
            for track, copied_row, geometry in self._clipboard:
                name = chosen.camera if track.type == BOX else chosen.cloud
                row = self.session.row_on_screen(name)
                if row is None:
                    continue
                now = self.document.edits.tracks.get(track.id)
                same = now and (now.channel, now.label) == (name, track.label) and not now.single
                again = same and track.id not in {*self._shown_on(name), *chosen.locked}
                pasted.append(track.id if again else editor.add_track(name, track.label))
                if track.type == BOX:
                    editor.set_box(pasted[-1], row, geometry.tolist())
                else:
                    source = copied_row if name == track.channel else row
                    paste_cuboid(editor.history, pasted[-1], row, geometry, source)
        if pasted:
            self.selection.set(
                tracks=tuple(n for n in pasted if n in self.document.edits.tracks), span=None
            )

    def _nudge(self, x: int, y: int, z: int) -> None:
        def move(editor: Editor, resolved: ResolvedTrack, row: int, state: Array) -> None:
            if resolved.track.type == BOX and not z:
                editor.set_box(resolved.track.id, row, state["geometry"] + (x, -y, 0, 0))
            elif resolved.track.type == CUBOID:
                moved = shifted(state["geometry"], _NUDGE_M * np.array([x, y, z]))
                editor.set_cuboid(resolved.track.id, row, moved.tolist())

        self._edit("Nudge", move, self.series("nudge"))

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
        if self.selection.now.locked.intersection(self.selection.now.tracks):
            self.session.said.emit("A track is locked. Unlock it to merge it.")
            return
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
        for resolved, _, _ in list(self.selected_states(True))[:1]:
            channel = resolved.track.channel
            current = self.playhead.row_of(channel) or 0
            landmarks = resolved.landmarks
            rows = landmarks[(landmarks - current) * direction > 0]
            if len(rows):
                self.playhead.seek_sample(channel, int(rows[0 if direction > 0 else -1]))

    def do_previous_keyframe(self) -> None:
        self._go_to_keyframe(-1)

    def do_next_keyframe(self) -> None:
        self._go_to_keyframe(1)

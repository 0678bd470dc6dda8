"""One window's state, handed to every view."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from PySide6.QtCore import QObject, Signal

from hfcore.detection.hugging_face import has_assist
from hfcore.errors import some_of
from hfcore.model.annotations.cuboid import CUBOID
from hfcore.model.annotations.ranges import LABEL, REVIEWED, Span
from hfcore.model.annotations.tracks import ResolvedTrack, Track
from hfcore.model.annotations.types import AnnotationType
from hfcore.model.edited import tracks_of
from hfcore.timing.matching import closest
from hfcore.timing.units import Array, exact
from hfviewer.render.tone import Tone
from hfviewer.state.dispatch import Dispatcher
from hfviewer.state.document import Document
from hfviewer.state.episodes import EpisodeList
from hfviewer.state.measuring import ClockMeasurer
from hfviewer.state.playhead import Playhead
from hfviewer.state.plots import TimeLink
from hfviewer.state.preferences import Preferences
from hfviewer.state.selection import Selection, SelectionState
from hfviewer.state.workers import Workers

if TYPE_CHECKING:
    from hfcore.sync.offset.estimate import Estimate


class CuboidTarget(NamedTuple):
    """Where a new cuboid is wanted."""

    lidar: str
    row: int
    where: Array
    """In the scan's frame: a point (x, y, z), or a rectangle (x, y, length, width, yaw)."""


class Session(QObject):
    said = Signal(str)
    """A temporary message for the status bar."""
    fit_wanted = Signal()
    """Asks every view to zoom to fit its content."""
    cancelled = Signal()
    """Asks every view to cancel the drag that is in progress."""
    show_aligned_changed = Signal()
    panel_wanted = Signal(str)
    plot_wanted = Signal(str, str)
    """Asks to plot a field of a channel, named as `Channel.field` takes it."""
    rows_wanted = Signal(object, object)
    """Asks to plot rows, at a `Target`."""
    derive_wanted = Signal(str, object)
    """Asks to apply an operation to some columns of each of some channels."""
    compare_wanted = Signal(str, str, object)
    """Asks to plot two channels joint by joint, or only the joints of some fields."""
    cuboid_wanted = Signal(object)
    """Asks for a cuboid at the `CuboidTarget` that a function finds, in the background."""
    fixed_frame_wanted = Signal(str)
    episode_wanted = Signal(str)
    paths_wanted = Signal(object)
    """Asks to open these paths in place of the current recording, whose edits are already saved."""
    restyled = Signal()
    tones_changed = Signal()
    assist_checked = Signal()

    def __init__(self, parent: QObject, remember: bool) -> None:
        super().__init__(parent)
        self.interactive = remember
        """Whether a user is present to answer prompts."""
        self.commands = Dispatcher()
        self.workers = Workers(self)
        self.preferences = Preferences(self.workers, remember)
        self.document = Document(self, self.workers)
        # These three connect first, so every view finds them up to date.
        self.playhead = Playhead(self, self.document)
        self.selection = Selection(self, self.document)
        self.time_link = TimeLink(self, self.document, self.playhead)
        self.episodes = EpisodeList(self, self.workers, self.document)
        self.idle_threshold: float | None = None
        """The threshold that was last used for trimming."""
        self.measuring = ClockMeasurer(
            self, self.workers, self.document, self.playhead, self.preferences, self.interactive
        )
        self.tones: dict[str, Tone] = {}
        """By camera, the brightness, contrast and gamma that a panel last showed it with."""
        self.has_assist = True
        """Whether Hugging Face's detectors can be run. Finding that out reads the disk."""
        self.workers.on_disk(has_assist, self._note_assist)
        self.selection.changed.connect(self._loop_selection)

    def _note_assist(self, installed: bool) -> None:
        self.has_assist = installed
        self.assist_checked.emit()

    def _loop_selection(self) -> None:
        self.playhead.loop_range = self.selection.now.range_ns

    def row_on_screen(self, camera: str) -> int | None:
        row = self.selection.shown_rows.get(camera)
        return self.playhead.row_of(camera) if row is None else row

    def snapped(self, time_ns: int, channel: str | None = None) -> int:
        """Snap a time to a nearby sample. If none is near, only clamp it to the recording."""
        time_ns = min(max(time_ns, self.playhead.whole[0]), self.playhead.whole[1])
        found = self.document.frame.channels.get(channel or self.playhead.step_by)
        if not found or time_ns == self.playhead.whole[1]:
            return time_ns
        near = int(found.timestamps_ns[closest(found.timestamps_ns, time_ns)])
        return near if abs(near - time_ns) <= 0.6 * found.timebase.cadence.period_ns else time_ns

    def selection_end(
        self, time_ns: int, reach_ns: float, channel: str | None = None, moving: Span | None = None
    ) -> int:
        """Snap to a label's end within reach, so that neighbours leave no gap, or to a sample.

        A range that is `moving` does not snap to itself.
        """
        labels = self.document.frame.context.ranges.table_of(LABEL)
        if moving:
            labels = labels[labels["id"] != moving.id]
        ends = np.concatenate([labels["start_ns"], labels["stop_ns"]])
        distances = np.abs(ends - time_ns)
        if len(ends) and distances.min() <= reach_ns:
            return int(ends[distances.argmin()])
        return self.snapped(time_ns, channel)

    def move_range_end(self, span: Span, start: bool, time_ns: int, series: object) -> None:
        """Move one end of a range, or an instant. The playhead follows."""
        if span.kind == REVIEWED:  # It may come to cover detections, which must then be in view.
            self.selection.filter_by_score(0.0)
        instant = span.stop_ns == span.start_ns + 1
        if instant or (time_ns < span.stop_ns if start else time_ns > span.start_ns):
            ends = (exact(time_ns), None) if start or instant else (None, exact(time_ns))
            with self.document.editing("Move range", series) as editor:
                editor.set_range(span.id, *ends)
            self.playhead.seek(time_ns)

    def resolved(self, track: Track) -> ResolvedTrack | None:
        tracks = tracks_of(self.document.frame, track.channel, track.type)
        return tracks.resolved(track) if tracks else None

    def selected_track(self, type: AnnotationType) -> ResolvedTrack | None:
        """The first selected track of this type that has a keyframe."""
        tracks = (self.document.edits.tracks.get(n) for n in self.selection.now.tracks)
        every = (self.resolved(track) for track in tracks if track and track.type == type)
        return next((resolved for resolved in every if resolved and len(resolved.rows)), None)

    def selected_cuboid(self) -> ResolvedTrack | None:
        return self.selected_track(CUBOID)

    def relabel(self, text: str) -> None:
        """Give the selected tracks this class, or the selected range this text."""
        chosen = self.selection.now
        with self.document.editing("Relabel") as editor:
            for track in chosen.tracks:
                editor.set_track_label(track, text)
            if chosen.span is not None:
                editor.set_range(chosen.span, label=text)
            # Remove the placeholder class once it is unused, or it would be exported as the first
            # class.
            used = {track.label for track in editor.history.edits.tracks.values()}
            if chosen.tracks and SelectionState.label in editor.history.edits.classes.keys() - used:
                key = editor.history.edits.classes[SelectionState.label].key
                editor.remove_class(SelectionState.label)
                if len(editor.history.edits.classes) == 1:
                    editor.set_class(text, key=key)
        # The first class that replaces the placeholder becomes the default for new boxes. Later
        # relabelling does not change the default.
        if chosen.tracks and text and chosen.label == SelectionState.label:
            self.selection.set(label=text)

    def fix_clocks(self, estimates: Sequence[Estimate]) -> None:
        """Correct these clocks as one undo step, with their devices unless that was turned off."""
        from hfcore.editing.clocks import correct_clocks

        alone = not self.selection.now.whole_device
        measured = self.measuring.clocks.measured if self.measuring.clocks else []
        with self.document.editing("Fix clocks") as editor:
            moved = correct_clocks(editor, estimates, alone, measured)
            if moved:
                self.said.emit(f"Corrected {some_of(moved, 3)}. Undo takes it back.")

    def moved_with(self, channel: str, reference: str | None = None) -> list[str]:
        """`channel`, and its device's other channels unless that was turned off."""
        from hfcore.sync.offset.devices import device_of

        if not self.selection.now.whole_device:
            return [channel]
        return device_of(self.document.frame, channel, reference or self.measuring.reference_in_use)

    def correct_clock(
        self,
        channel: str,
        offset_ns: int,
        drift_ppm: float | None = None,
        reference: str | None = None,
        series: object = None,
    ) -> None:
        """Set a channel's total correction, and its device's unless that was turned off."""
        frame = self.document.frame
        drift = (
            frame.channels[channel].timebase.correction.drift_ppm
            if drift_ppm is None
            else drift_ppm
        )
        with self.document.editing("Correct clock", series) as editor:
            editor.set_clock(self.moved_with(channel, reference), exact(offset_ns), drift)

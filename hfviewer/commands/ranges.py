"""Excluding, trimming and reviewing time ranges."""

from __future__ import annotations

from hfcore.editing.detections import without_range
from hfcore.editing.spans import exclude_all
from hfcore.errors import HyperframeError, Progress
from hfcore.timing.units import counted, exact, span_text
from hfviewer.commands import Commands
from hfviewer.widgets.prompts import Prompt

Ranges = list[tuple[int, int]]


class RangeCommands(Commands):
    def _sample_range(self, name: str) -> tuple[int, int] | None:
        """The selected range or, without one, the time range of the channel's sample on screen."""
        row = self.session.row_on_screen(name)
        if self.selection.now.range_ns or row is None:
            return self.selection.now.range_ns
        channel = self.document.frame.channels[name]
        start = int(channel.timestamps_ns[row])
        later = channel.timestamps_ns[row + 1 : row + 2].tolist()
        return start, max(min([*later, start + channel.timebase.cadence.period_ns]), start + 1)

    def _exclude(self, channel: str | None) -> None:
        if chosen := self._sample_range(channel or self.playhead.step_by):
            start, stop = map(exact, chosen)
            drawn_on = self.selection.now.range_channel
            with self.document.editing("Exclude") as editor:
                editor.exclude(start, stop, channel=channel, moves_with=drawn_on)
            self.selection.set(range_ns=None)

    def do_exclude(self) -> None:
        self._exclude(None)

    def do_exclude_channel(self) -> None:
        self._exclude(self.selection.now.channel or None)

    def do_reviewed(self) -> None:
        """Mark the range or the current frame as reviewed.

        After a single frame the playhead advances, so that holding the key walks through the
        images.
        """
        camera, ranged = self.selection.now.canvas, self.selection.now.range_ns
        if chosen := self._sample_range(camera):
            times = self.document.frame.channels[camera].timestamps_ns
            after = int(times.searchsorted(chosen[1]))
            stop = chosen[1] if ranged or after == len(times) else int(times[after])
            is_marked = False
            with self.document.editing("Mark reviewed") as editor:
                self._reject_hidden(camera, chosen[0], stop)
                editor.mark_reviewed(camera, exact(chosen[0]), exact(stop))
                is_marked = True
            if is_marked:
                self.selection.set(range_ns=None)
            if is_marked and not ranged and after < len(times):
                self.playhead.seek_sample(camera, after)

    def _reject_hidden(self, camera: str, start_ns: int, stop_ns: int) -> None:
        """Reviewing vouches for the boxes on screen, and not for the hidden detections."""
        chosen, tracks = self.selection.now, self.document.edits.tracks
        unseen = [track for track in tracks.values() if track.pending and chosen.hides(track)]
        left = without_range(self.document.frame, camera, unseen, start_ns, stop_ns)
        if locked := chosen.locked & left.keys():
            raise HyperframeError(f"Track {min(locked)} is hidden and locked. Show or unlock it.")
        if left:
            self.document.editor.history.apply("", {("tracks", n): t for n, t in left.items()})
            what = counted(len(left), "hidden detection")
            self.session.said.emit(f"Marked as reviewed, and rejected {what} there.")

    def do_trim_start(self) -> None:
        with self.document.editing("Trim") as editor:
            editor.trim(start=exact(self.session.snapped(self.playhead.time_ns)))

    def do_trim_end(self) -> None:
        with self.document.editing("Trim") as editor:
            editor.trim(stop=exact(self.session.snapped(self.playhead.time_ns) + 1))

    def do_find_idle(self) -> None:
        frame, cameras = self.document.frame, self.document.cameras

        def work(progress: Progress) -> list[tuple[Ranges, str, str | None]]:
            from hfcore.sync.checks.idle import frozen_stretches, still_stretches

            frozen = [(frozen_stretches(frame, name, progress), "frozen", name) for name in cameras]
            idle = still_stretches(frame, progress=progress), "idle", None
            return [found for found in [idle, *frozen] if found[0]]

        def done(found: list[tuple[Ranges, str, str | None]]) -> None:
            def accept() -> None:
                with self.document.editing("Exclude") as editor:
                    for ranges, reason, channel in found:
                        exclude_all(editor, ranges, reason, channel)

            lines = [
                f"{channel or 'The recording'} is {reason} for "
                f"{span_text(sum(b - a for a, b in ranges))}, in {counted(len(ranges), 'place')}."
                for ranges, reason, channel in found
            ]
            if found:
                Prompt(
                    self.window,
                    "Suggested exclusions",
                    "\n".join(lines),
                    {"Exclude them": accept, "Cancel": None},
                )
            else:
                self.session.said.emit("Nothing is idle or frozen.")

        self.workers.task("Looking for idle and frozen stretches", work, done)

"""The time that every view shows, and the time range that the timeline shows."""

from __future__ import annotations

import time

import numpy as np
from PySide6.QtCore import QObject, Qt, QTimer, Signal

from hfcore.timing.matching import closest
from hfcore.timing.units import SECOND, Array
from hfviewer.state.document import Document

SPEEDS = (0.1, 0.25, 0.5, 1.0, 2.0, 4.0, 8.0)
_NARROWEST_NS = 10**5


def zoomed(view: tuple[int, int], factor: float, about_ns: int) -> tuple[int, int]:
    start, stop = view
    factor = max(factor, _NARROWEST_NS / max(stop - start, 1))
    return about_ns + round((start - about_ns) * factor), about_ns + round(
        (stop - about_ns) * factor
    )


def fitted(view: tuple[int, int], whole: tuple[int, int]) -> tuple[int, int]:
    span = min(max(view[1] - view[0], _NARROWEST_NS), whole[1] - whole[0])
    start = min(max(view[0], whole[0]), whole[1] - span)
    return start, start + span


class Playhead(QObject):
    moved = Signal()
    view_changed = Signal()
    mode_changed = Signal()
    ended = Signal()
    """Emitted when playback has stopped because it reached the end."""

    def __init__(self, parent: QObject, document: Document) -> None:
        super().__init__(parent)
        self._document = document
        self.time_ns = 0
        self.speed = 1.0
        self.backwards = False
        """The direction of the current or the last playback."""
        self.loop = False
        self.play_on = False
        """Whether playback runs on into the next episode. It excludes looping."""
        self.step_by = ""
        self.whole = self.view = (0, SECOND)
        self.loop_range: tuple[int, int] | None = None
        self._row: int | None = None
        """The row that was stepped to. It distinguishes samples that share a timestamp."""
        self._clock = 0
        self._timer = QTimer(self, interval=8, timerType=Qt.TimerType.PreciseTimer)
        self._timer.timeout.connect(self._advance)
        document.opened.connect(self._opened)
        document.timing_changed.connect(self._retimed)

    @property
    def playing(self) -> bool:
        return self._timer.isActive()

    def _opened(self) -> None:
        channels = self._document.sensors
        main = self._document.first_screen.lead
        if not len(channels.get(self.step_by, ())):
            self.step_by = main or ""
        self._timer.stop()
        self._update_extent()
        self.view = self.whole
        self.loop_range = None
        self._row = None
        self.time_ns = channels[main].timebase.ends[0] if main else self.whole[0]
        first, last = channels[main].timebase.ends if main else self.whole
        # The clocks are far apart, so show only the main channel.
        if 0 < 1000 * (last - first) < self.whole[1] - self.whole[0]:
            self.view = fitted((first, last + 1), self.whole)
        self.mode_changed.emit()

    def _update_extent(self) -> None:
        frame = self._document.frame
        self.whole = frame.start_ns, max(frame.stop_ns, frame.start_ns + _NARROWEST_NS)

    def _retimed(self) -> None:
        everything = self.view == self.whole
        self._update_extent()
        self.show(self.whole if everything else self.view)
        self.seek(self.time_ns)

    def row_of(self, name: str) -> int | None:
        """The sample that a channel's panel shows: the nearest, or for events the latest."""
        channel = self._document.frame.channels.get(name)
        if channel is None or len(channel) == 0:
            return None
        if name == self.step_by and self._row is not None:
            return self._row
        if channel.kind in ("image", "points") or channel.timebase.cadence.regular:
            return closest(channel.timestamps_ns, self.time_ns)
        return max(int(channel.timestamps_ns.searchsorted(self.time_ns, "right")) - 1, 0)

    def seek(self, time_ns: int, row: int | None = None) -> None:
        self.time_ns = min(max(int(time_ns), self.whole[0]), self.whole[1] - 1)
        self._row = row
        if not self.view[0] <= self.time_ns <= self.view[1]:
            self.show(self.paged(self.view))
        self.moved.emit()

    def paged(self, view: tuple[int, int]) -> tuple[int, int]:
        """A view of the same length that has the playhead, with room for playback to go on."""
        length = view[1] - view[0]
        lead = length // (10 if self.playing else 2)
        if self.playing and self.backwards:
            lead = length - lead
        return self.time_ns - lead, self.time_ns - lead + length

    def seek_sample(self, name: str, row: int) -> None:
        time_ns = int(self._document.frame.channels[name].timestamps_ns[row])
        self.seek(time_ns, int(row) if name == self.step_by else None)

    def _timestamps(self) -> Array:
        channel = self._document.frame.channels.get(self.step_by)
        return np.empty(0, np.int64) if channel is None else channel.timestamps_ns

    def step(self, count: int) -> None:
        """Step by `count` samples. From inside a gap, the first step goes to the gap's edge."""
        timestamps, row = self._timestamps(), self.row_of(self.step_by)
        if row is None:
            return
        self.play(False)
        period = self._document.frame.channels[self.step_by].timebase.cadence.period_ns
        ahead = (int(timestamps[row]) - self.time_ns) * np.sign(count)
        row += count - int(np.sign(count)) * (ahead > period / 2)
        self.seek_sample(self.step_by, min(max(row, 0), len(timestamps) - 1))

    def show(self, view: tuple[int, int]) -> None:
        self.view = fitted(view, self.whole)
        self.view_changed.emit()

    def set_mode(
        self, speed: float | None = None, loop: bool | None = None, step_by: str | None = None
    ) -> None:
        self.speed, self.step_by = speed or self.speed, step_by or self.step_by
        self.loop = self.loop if loop is None else loop
        self.play_on = self.play_on and not self.loop
        self._row = None
        self.mode_changed.emit()

    def set_play_on(self, play_on: bool) -> None:
        self.play_on = play_on
        self.loop = self.loop and not play_on
        self.mode_changed.emit()

    def play(self, playing: bool, backwards: bool = False) -> None:
        if playing == self.playing and (not playing or backwards == self.backwards):
            return
        if playing:
            self.backwards = backwards
            if backwards and self.time_ns <= self.whole[0]:
                self.seek(self.whole[1])
            elif not backwards and self.time_ns >= self.whole[1] - 1:
                self.seek(self.whole[0])
            self._clock = time.monotonic_ns()
            self._timer.start()
        else:
            self._timer.stop()
        self.mode_changed.emit()

    def _advance(self) -> None:
        """Advance by the wall clock. If drawing falls behind, samples are skipped to keep pace."""
        before = self._clock
        self._clock = time.monotonic_ns()
        elapsed = round((self._clock - before) * self.speed)
        at = self.time_ns + (-elapsed if self.backwards else elapsed)
        start, stop = self.loop_range if self.loop and self.loop_range else self.whole
        ran_out = at < start if self.backwards else at >= stop
        if ran_out and self.loop:
            at = start + (at - start) % max(stop - start, 1)
        elif ran_out:
            self.play(False)
        self.seek(at)
        if at >= stop and not self.backwards:
            self.ended.emit()

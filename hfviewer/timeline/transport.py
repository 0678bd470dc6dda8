"""The timeline's card: the transport bar above the lanes."""

from __future__ import annotations

from collections.abc import Mapping

from PySide6.QtGui import QAction
from PySide6.QtWidgets import QFrame, QScrollBar

from hfcore.timing.units import clock_text, span_text
from hfviewer.state.playhead import SPEEDS
from hfviewer.state.session import Session
from hfviewer.timeline.canvas import TimelineCanvas
from hfviewer.widgets.basic import RIGHT, Elided, action_button, column, label, row, text_width
from hfviewer.widgets.fields import Choice


class Timeline(QFrame):
    def __init__(self, session: Session, actions: Mapping[str, QAction]) -> None:
        super().__init__()
        self.setObjectName("card")
        self._session = session
        playhead = session.playhead
        self.time = Elided("figure")
        self._length = label(role="muted")
        self._note = Elided("muted", RIGHT)
        self.time.setFixedWidth(92)
        self.speed = Choice(lambda speed: playhead.set_mode(speed=speed))
        self.step_by = Choice(lambda name: playhead.set_mode(step_by=name))
        self.speed.setFixedWidth(76)
        self.speed.setToolTip("Playback speed")
        scrollbar = QScrollBar()
        self.canvas = TimelineCanvas(session, scrollbar)
        scrollbar.rangeChanged.connect(
            lambda _, most: scrollbar.setStyleSheet(
                "" if most else "QScrollBar::handle { background: none; }"
            )
        )
        scrollbar.setRange(0, 0)
        buttons = [
            action_button(actions[name], "icon", "primary" if name == "play" else "")
            for name in ("previous", "play", "next")
        ]
        bar = row(
            *buttons,
            8,
            self.time,
            self._length,
            12,
            self.speed,
            action_button(actions["loop"], "both"),
            self.step_by,
            self._note,
            6,
        )
        bar.setStretchFactor(self._note, 1)
        layout = column(
            bar, row(self.canvas, scrollbar, spacing=0), margins=(8, 7, 2, 6), spacing=4
        )
        layout.setStretch(1, 1)
        self.setLayout(layout)
        playhead.moved.connect(self._show_time)
        session.document.opened.connect(self._show_mode)
        for signal in (playhead.mode_changed, playhead.view_changed, session.selection.changed):
            signal.connect(self._show_mode)

    def _show_time(self) -> None:
        playhead = self._session.playhead
        self.time.setText(clock_text(playhead.time_ns - playhead.whole[0]))

    def _show_mode(self) -> None:
        playhead, chosen = self._session.playhead, self._session.selection.now
        self._show_time()
        self.time.setFixedWidth(11 * len(clock_text(playhead.whole[1] - playhead.whole[0])) - 8)
        self._length.setText(f"of {clock_text(playhead.whole[1] - playhead.whole[0])}")
        self.speed.offer([(f"{speed:g}×", speed) for speed in SPEEDS], playhead.speed)
        names = [name for name, channel in self._session.document.sensors.items() if len(channel)]
        self.step_by.offer([(f"Step by {name}", name) for name in names], playhead.step_by)
        width = text_width(self.step_by.font(), self.step_by.currentText()) + 48
        self.step_by.setFixedWidth(min(width, 300))
        note = "Press the key again where the range ends" if chosen.mark_ns is not None else ""
        if chosen.range_ns:
            start, stop = chosen.range_ns
            note = (
                f"Selected: {span_text(stop - start)} from {clock_text(start - playhead.whole[0])}"
            )
        self._note.setText(note)

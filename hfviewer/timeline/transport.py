"""The timeline's card: the transport bar above the lanes."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QAction, QGuiApplication, QMouseEvent
from PySide6.QtWidgets import QFrame, QScrollBar

from hfcore.model.short_names import LONGEST_FULL_NAME, short_names
from hfcore.timing.units import absolute_text, clock_text, seconds_text, span_text
from hfviewer.state.playhead import SPEEDS
from hfviewer.state.session import Session
from hfviewer.timeline.canvas import TimelineCanvas
from hfviewer.widgets.basic import (
    RIGHT,
    Elided,
    action_button,
    column,
    label,
    popup_menu,
    row,
    text_width,
)
from hfviewer.widgets.fields import Choice


class _Readout(Elided):
    pressed = Signal()

    def __init__(self, role: str) -> None:
        super().__init__(role)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setToolTip("Click to copy the time or the frame number, or to go to another")

    def make_room_for(self, text: str) -> None:
        self.ensurePolished()
        self.setFixedWidth(text_width(self.font(), text) + 4)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.pressed.emit()


class Timeline(QFrame):
    def __init__(self, session: Session, actions: Mapping[str, QAction]) -> None:
        super().__init__()
        self.setObjectName("card")
        self._session = session
        playhead = session.playhead
        self.time = _Readout("figure")
        self.absolute = _Readout("muted")
        self.frame_number = _Readout("muted")
        self._go_to = actions["go_to"]
        for readout in (self.time, self.absolute, self.frame_number):
            readout.pressed.connect(self._show_menu)
        self._length = label(role="muted")
        self._note = Elided("muted", RIGHT)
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
            4,
            self.absolute,
            4,
            self.frame_number,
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
        self.absolute.setText(absolute_text(round(playhead.time_ns, -6), decimals=3))
        row = playhead.row_of(playhead.step_by)
        self.frame_number.setText("" if row is None else f"frame {row + 1:,}")

    def _show_menu(self) -> None:
        now = self._session.playhead.time_ns
        menu = popup_menu(self)
        texts = [
            absolute_text(now),
            f"{seconds_text(now)} s",
            f"{now} ns",
            self.time.text(),
            self.frame_number.text(),
        ]
        for text in filter(None, dict.fromkeys(texts)):
            menu.addAction(f"Copy {text}", partial(QGuiApplication.clipboard().setText, text))
        menu.addSeparator()
        menu.addAction(self._go_to)
        menu.popup(self.cursor().pos())

    def _show_mode(self) -> None:
        playhead, chosen = self._session.playhead, self._session.selection.now
        self._show_time()
        self.time.make_room_for(clock_text(playhead.whole[1] - playhead.whole[0]))
        ends = (absolute_text(end_ns, decimals=3) for end_ns in playhead.whole)
        self.absolute.make_room_for(max(ends, key=len))
        frames = len(self._session.document.frame.channels.get(playhead.step_by, ()))
        self.frame_number.make_room_for(f"frame {frames:,}")
        self._length.setText(f"of {clock_text(playhead.whole[1] - playhead.whole[0])}")
        self.speed.offer([(f"{speed:g}×", speed) for speed in SPEEDS], playhead.speed)
        names = [name for name, channel in self._session.document.sensors.items() if len(channel)]
        short = short_names(names)
        titles = {name: name if len(name) <= LONGEST_FULL_NAME else short[name] for name in names}
        self.step_by.offer([(f"Step by {titles[name]}", name) for name in names], playhead.step_by)
        self.step_by.setVisible(len(names) > 1)
        width = text_width(self.step_by.font(), self.step_by.currentText()) + 48
        self.step_by.setFixedWidth(min(width, 330))
        note = "Press the key again where the range ends" if chosen.mark_ns is not None else ""
        shorter = ""
        if chosen.range_ns:
            start, stop = chosen.range_ns
            shorter = f"{span_text(stop - start)} selected"
            note = f"{shorter}, from {clock_text(start - playhead.whole[0])}"
        self._note.shorter = shorter
        self._note.setText(note)

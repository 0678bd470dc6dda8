"""The panel that lists the lines of a log, diagnostics or text channel."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QLineEdit, QMenu

from hfcore.model.channel import Channel
from hfcore.model.log_lines import SEVERITIES, is_log
from hfcore.model.log_search import FoundLines, LogFilter, LogSearch
from hfcore.timing.units import clock_text, counted
from hfviewer.panels.base import Panel
from hfviewer.panels.log.table import LogTable
from hfviewer.panels.spec import PanelSpec
from hfviewer.state.session import Session
from hfviewer.widgets.basic import column, framed, row
from hfviewer.widgets.fields import Choice

_LEVELS = {
    "DEBUG": "All levels",
    "INFO": "Info and up",
    "WARN": "Warnings and up",
    "ERROR": "Errors",
}


class LogPanel(Panel):
    tab_suffix = " (log)"

    @staticmethod
    def accepts(channels: Sequence[Channel]) -> bool:
        return len(channels) == 1 and is_log(channels[0])

    def __init__(self, session: Session, spec: PanelSpec) -> None:
        super().__init__(session, spec)
        self.follows = spec.option("follows", [False, True], True)
        self.view = LogTable(self._time_text)
        self.search = QLineEdit(placeholderText="Search", clearButtonEnabled=True)
        self.search.setText(str(spec.options.get("search", "")))
        self.level = Choice(lambda _: self.refresh_if_shown())
        levels = [(text, level) for level, text in _LEVELS.items()]
        self.level.offer(levels, spec.option("level", list(_LEVELS), "DEBUG"))
        self.level.setMaximumWidth(142)
        self.search.setMinimumWidth(84)
        for control in (self.search, self.level):  # Until a click, the keys are the window's.
            control.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self._lines: LogSearch | None = None
        self._picked: tuple[int, int] | None = None
        """The time and key of the line that was clicked. Other lines may share its time."""
        self._revealed: int | None = None
        """The key of the line that was last scrolled to. The user may scroll away from it."""
        self.search.textChanged.connect(self.refresh_if_shown)
        self.search.returnPressed.connect(self.view.setFocus)
        session.document.timing_changed.connect(self.view.viewport().update)
        self.view.picked.connect(self._seek)
        self.view.copy_wanted.connect(lambda: self._copy(self.view.current))
        self.view.customContextMenuRequested.connect(self._show_menu_at)
        filters = row(self.search, self.level)
        for control in (self.search, self.level):
            filters.setStretchFactor(control, 1)
        self.set_body(framed(column(filters, self.view, spacing=4)))

    def options(self) -> dict[str, Any]:
        return {"level": self.level.value(), "search": self.search.text(), "follows": self.follows}

    def reopen(self) -> None:
        self._lines = self._picked = self._revealed = None
        self.view.show_lines(FoundLines())
        super().reopen()

    def _time_text(self, row: int) -> str:
        channel = self.session.document.frame.channels.get(self.name)
        if channel is None or row >= len(channel):
            return ""
        return clock_text(int(channel.timestamps_ns[row]) - self.session.playhead.whole[0])

    def refresh(self) -> None:
        self._lines = self._lines or LogSearch(self.channel)
        wanted = LogFilter(SEVERITIES[self.level.value()], self.search.text())
        found = self.view.found
        near = self.session.playhead.row_of(self.name) or 0
        self.load((wanted, found.share_read), partial(self._lines.step, near, wanted))
        self._mark_playhead()
        text = counted(found.total, "line")
        if len(found) < found.total:
            text = f"{len(found):,} of {text}"
        notice = "No line matches." if found.total else "This channel has no lines."
        if found.share_read < 1:
            text = f"{text} · {int(100 * found.share_read)}% read"
            notice = "Reading…"
        self.status.setText(self.problem or text)
        self.view.notice = self.problem or notice

    def show_result(self, result: FoundLines) -> None:
        if self.view.found.filter != result.filter:
            self._revealed = None
        self.view.show_lines(result)

    def _mark_playhead(self) -> None:
        """Mark the last line that is not after the playhead."""
        found, now = self.view.found, self.session.playhead.time_ns
        if self._picked and self._picked[0] == now:
            index = int(found.keys.searchsorted(self._picked[1], "right")) - 1
        else:
            rows_so_far = self.channel.timestamps_ns.searchsorted(now, "right")
            index = int(found.rows.searchsorted(rows_so_far)) - 1
        current = index if index >= 0 else None
        if current != self.view.current:
            self.view.current = current
            self.view.viewport().update()
        key = -1 if current is None else int(found.keys[current])
        if self.follows and key != self._revealed and len(found):
            self._revealed = key
            self.view.reveal(current or 0)

    def _seek(self, index: int) -> None:
        found = self.view.found
        row = int(found.rows[index])
        self._picked = int(self.channel.timestamps_ns[row]), int(found.keys[index])
        self.session.selection.set(channel=self.name)
        self.session.playhead.seek_sample(self.name, row)

    def _copy(self, index: int | None) -> None:
        if index is not None:
            QGuiApplication.clipboard().setText(self.view.hint(index))

    def _show_menu_at(self, place: QPoint) -> None:
        if (index := self.view.index_at(place)) is not None:
            self.view.pick(index)
        self.show_menu()

    def fill_menu(self, menu: QMenu) -> None:
        self.add_choices(
            menu, [("Follow the playhead", True), ("Stay where I scroll", False)], "follows"
        )
        if self.view.current is not None:
            text = self.view.hint(self.view.current)
            menu.addAction("Copy the line", lambda: QGuiApplication.clipboard().setText(text))

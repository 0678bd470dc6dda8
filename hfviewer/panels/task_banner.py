"""The task text above the panels. Where it changes within an episode, it follows the playhead."""

from __future__ import annotations

from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame

from hfcore.batch.episodes import Recorded, read_recorded, stated_task
from hfviewer.state.session import Session
from hfviewer.state.workers import LatestRequest
from hfviewer.widgets.basic import label, row, tip

_LONGEST = 240
"""A longer text would take the video's room. The tooltip has more of it."""
_LONGEST_TIP = 2000


class TaskBanner(QFrame):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.setObjectName("card")
        self._session = session
        self._recorded = Recorded()
        self._task = ""
        # A channel that cannot be read is reported by its panel and by the findings.
        self._reader = LatestRequest(session.workers, self._learn, lambda _: None)
        self.text = label(role="heading", wrap=True)
        self.text.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.text.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        layout = row(label("Task", "field"), self.text, margins=(10, 5, 10, 5), spacing=10)
        layout.setStretchFactor(self.text, 1)
        self.setLayout(layout)
        self.hide()
        session.document.opened.connect(self._opened)
        session.document.timing_changed.connect(self._read)
        session.document.changed.connect(self._show)
        session.playhead.moved.connect(self._show)

    def _opened(self) -> None:
        self._learn(Recorded())
        self._read()

    def _read(self) -> None:
        frame = self._session.document.frame
        if "task" in frame.channels:
            self._reader.ask(partial(read_recorded, frame))

    def _learn(self, recorded: Recorded) -> None:
        self._recorded = recorded
        self._show()

    def _show(self) -> None:
        task = self._recorded.task_at(self._session.playhead.time_ns)
        task = task or stated_task(self._session.document.frame)
        if task != self._task:
            self._task = task
            line = " ".join(task.split())
            self.text.setText(line if len(line) <= _LONGEST else f"{line[:_LONGEST]}…")
            self.setToolTip(tip(task[:_LONGEST_TIP]))
            self.setVisible(bool(line))

"""The status bar: the open recording, unsaved edits, messages, and progress with Cancel."""

from __future__ import annotations

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QProgressBar, QStatusBar

from hfcore.timing.units import counted
from hfviewer.state.session import Session
from hfviewer.widgets.basic import RIGHT, Elided, button, framed, label, row, set_role

_REMARK_MS = 9000


class StatusBar(QStatusBar):
    def __init__(self, session: Session) -> None:
        super().__init__(sizeGripEnabled=False)
        self._session = session
        self.setFixedHeight(26)
        self.state = Elided("muted")
        self.remark = Elided("muted", RIGHT)
        self._task = label(role="muted")
        self._bar = QProgressBar(textVisible=False)
        self._bar.setFixedWidth(160)
        self.cancel = button("Cancel", self._cancel)
        self.cancel.setStyleSheet("padding: 1px 8px; font-size: 11px;")
        self._work = framed(row(self._task, self._bar, self.cancel))
        self._work.hide()
        self.addWidget(self.state, 2)
        self.addWidget(self.remark, 3)
        self.addPermanentWidget(self._work)
        self._forget = QTimer(self, singleShot=True, interval=_REMARK_MS)
        self._forget.timeout.connect(lambda: self.remark.setText(""))
        # Progress is polled, so that short tasks show no bar and busy ones do not flood the event
        # queue.
        self._poll = QTimer(self, interval=120)
        self._poll.timeout.connect(self._show_work)
        session.workers.tasks_changed.connect(self._tasks_changed)
        session.document.changed.connect(self._show_state)
        self._workspace = session.document.workspace
        session.document.opened.connect(self._opened)
        session.said.connect(self._say)
        session.document.refused.connect(lambda text: self._say(text, "warning"))

    def _opened(self) -> None:
        """What was said of one recording does not hold for the next."""
        if self._session.document.workspace is not self._workspace:
            self._workspace = self._session.document.workspace
            self.remark.setText("")

    def _say(self, text: str, role: str = "muted") -> None:
        set_role(self.remark, role)
        self.remark.setText(text)
        self._forget.start()

    def _show_state(self) -> None:
        document = self._session.document
        unsaved, journal = document.workspace.unsaved, document.editor.history.journal
        state = counted(unsaved, "unsaved edit") if unsaved else "no unsaved edits"
        self.state.setText(f"{document.name} · {state}" if document.is_open else "")
        if journal and journal.problem:
            self._say(journal.problem, "warning")

    def _tasks_changed(self) -> None:
        if not self._session.workers.tasks:
            self._poll.stop()
            self._work.hide()
        elif not self._poll.isActive():
            self._poll.start()

    def _show_work(self) -> None:
        for task in self._session.workers.tasks[-1:]:
            self._task.setText("Cancelling…" if task.cancelled.is_set() else task.title[:60])
            self._bar.setRange(0, 1000 if task.total else 0)
            self._bar.setValue(1000 * task.done // max(task.total, 1))
            self._work.show()

    def _cancel(self) -> None:
        for task in self._session.workers.tasks[-1:]:
            task.cancelled.set()

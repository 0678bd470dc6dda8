"""The base of the inspector's tabs, which refresh once for many changes and only when visible."""

from __future__ import annotations

from PySide6.QtCore import QTimer, SignalInstance
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QWidget

from hfviewer.state.session import Session


class Tab(QWidget):
    def __init__(self, session: Session, *signals: SignalInstance) -> None:
        super().__init__()
        self.session = session
        self.document = session.document
        self._soon = QTimer(self, singleShot=True, interval=0)
        self._soon.timeout.connect(self._refresh_if_shown)
        for signal in (
            self.document.changed,
            session.selection.changed,
            session.restyled,
            *signals,
        ):
            signal.connect(self.outdated)

    def outdated(self) -> None:
        self._soon.start()

    def _refresh_if_shown(self) -> None:
        if self.isVisible() and self.document.is_open:
            self.refresh()

    def showEvent(self, event: QShowEvent) -> None:
        self._refresh_if_shown()

    def refresh(self) -> None:
        raise NotImplementedError

"""The handlers of the actions. A method `do_<name>` handles the action of that name."""

from __future__ import annotations

from PySide6.QtCore import QObject
from PySide6.QtWidgets import QWidget

from hfviewer.state.session import Session


class Commands(QObject):
    def __init__(self, window: QWidget, session: Session) -> None:
        super().__init__(window)
        self.window, self.session = window, session
        self.document, self.playhead = session.document, session.playhead
        self.selection, self.workers = session.selection, session.workers
        session.commands.add_handlers(self)

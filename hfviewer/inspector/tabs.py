"""The inspector's row of tabs. One that the recording has no use for shows only when asked for."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QTabWidget, QWidget

from hfcore.overview.contents import Contents
from hfviewer.state.session import Session


class InspectorTabs(QTabWidget):
    room_wanted = Signal()
    """The user asked for a tab, so a panel that has the whole window must give way."""

    def __init__(self, session: Session, pages: Mapping[str, QWidget]) -> None:
        super().__init__(documentMode=True)
        self._session = session
        self._titles = list(pages)
        self._workspace = session.document.workspace
        self._asked_for: set[str] = set()
        self._wanted = 0
        """The tab that was last chosen. It comes to the front again when it comes back."""
        self._is_updating = False
        self.tabBar().setDrawBase(False)
        self.setMinimumWidth(304)
        for title, page in pages.items():
            self.addTab(page, title)
            session.commands.register(f"show_{title.lower()}", partial(self._show, title))
            session.commands.register(f"{title.lower()}_tab", partial(self._go_to, title))
        self.currentChanged.connect(self._chosen)
        session.document.changed.connect(self._update)
        session.measuring.changed.connect(self._update)

    def _chosen(self, index: int) -> None:
        if not self._is_updating:
            self._wanted = index

    def _show(self, title: str) -> None:
        self._asked_for.add(title)
        self._wanted = self._titles.index(title)
        self._update()

    def _go_to(self, title: str) -> None:
        self._show(title)
        self.room_wanted.emit()

    def _update(self) -> None:
        document, clocks = self._session.document, self._session.measuring.clocks
        if document.workspace is not self._workspace:
            self._workspace = document.workspace
            self._asked_for = set()
        # A single table may hold both a robot's commands and its states.
        if clocks and (clocks.latencies or clocks.lags):
            self._asked_for.add("Sync")
        applies = {
            "Sync": Contents.CLOCKS_TO_SYNC in document.contents,
            "Align": Contents.CHANNELS_TO_ALIGN in document.contents,
        }
        shown = [applies.get(title, True) or title in self._asked_for for title in self._titles]
        was_shown = [self.isTabVisible(index) for index in range(self.count())]
        self._is_updating = True
        for index, is_shown in enumerate(shown):
            if is_shown != was_shown[index]:
                self.setTabVisible(index, is_shown)
        if shown[self._wanted]:
            self.setCurrentIndex(self._wanted)
        elif shown != was_shown:
            self.setCurrentIndex(self._titles.index("Annotate"))
        self._is_updating = False

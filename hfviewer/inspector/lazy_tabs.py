"""The tabs that are imported and built when first shown, so that the window opens sooner."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cached_property

from PySide6.QtGui import QAction, QShowEvent
from PySide6.QtWidgets import QWidget

from hfviewer.state.session import Session
from hfviewer.widgets.basic import column, scrolling


class LazyPage(QWidget):
    def __init__(self, build: Callable[[], QWidget]) -> None:
        super().__init__()
        self.setObjectName("plain")
        self._build = build
        self._column = column()
        self.setLayout(self._column)

    @cached_property
    def tab(self) -> QWidget:
        tab = self._build()
        area = scrolling(tab)
        self._column.addWidget(area)
        area.show()
        return tab

    def showEvent(self, event: QShowEvent) -> None:
        _ = self.tab


def lazy_pages(session: Session, actions: Mapping[str, QAction]) -> dict[str, LazyPage]:
    def align() -> QWidget:
        from hfviewer.inspector.align import AlignTab

        return AlignTab(session, actions)

    def annotate() -> QWidget:
        from hfviewer.inspector.annotate import AnnotateTab

        return AnnotateTab(session, actions)

    def metadata() -> QWidget:
        from hfviewer.inspector.metadata import MetadataTab

        return MetadataTab(session)

    return {
        "Align": LazyPage(align),
        "Annotate": LazyPage(annotate),
        "Metadata": LazyPage(metadata),
    }

"""The card that lists the coordinate frames, and what joins each to the one above it."""

from __future__ import annotations

from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QFrame, QHeaderView, QTreeWidget, QTreeWidgetItem

from hfcore.scene.content import timing_of
from hfcore.scene.frame_list import ListedFrame, list_frames
from hfviewer.state.session import Session
from hfviewer.state.workers import LatestRequest
from hfviewer.widgets.basic import RIGHT, column, label, row, tip
from hfviewer.widgets.theme import colours


class FramesCard(QFrame):
    """It lists nothing until a scene is open, since that needs a log's transforms read."""

    listed = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.setObjectName("card")
        self._session = session
        self.frames: list[ListedFrame] = []
        self._asked: object = None
        self._request = LatestRequest(session.workers, self._set_frames)
        self.tree = tree = QTreeWidget(columnCount=2)
        tree.setHeaderHidden(True)
        tree.setIndentation(10)
        tree.setExpandsOnDoubleClick(False)
        tree.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        tree.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        tree.setMinimumHeight(40)
        tree.header().setStretchLastSection(False)
        tree.header().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        tree.header().setSectionResizeMode(1, QHeaderView.ResizeMode.ResizeToContents)
        tree.itemActivated.connect(lambda item: session.fixed_frame_wanted.emit(item.text(0)))
        heading = row(4, label("Coordinate frames", "heading"))
        self.setLayout(column(heading, tree, margins=(6, 9, 6, 6), spacing=4))
        for signal in (session.document.changed, session.selection.changed):
            signal.connect(self._ask)
        session.restyled.connect(self._fill)

    def _ask(self) -> None:
        frame, workers = self._session.document.frame, self._session.workers
        wanted = (workers.epoch, timing_of(frame)) if self._session.selection.has_scene else None
        if wanted != self._asked:
            self._asked = wanted
            self._request.ask(partial(list_frames, frame) if wanted else list)

    def _set_frames(self, frames: list[ListedFrame]) -> None:
        if frames != self.frames:
            self.frames = frames
            self._fill()
            self.listed.emit()

    def _fill(self) -> None:
        self.tree.clear()
        items: dict[str | None, QTreeWidgetItem] = {None: self.tree.invisibleRootItem()}
        for frame in self.frames:
            items[frame.frame_id] = item = QTreeWidgetItem(items[frame.parent])
            item.setText(0, frame.frame_id)
            item.setText(1, frame.joint.removeprefix("moving · "))
            item.setTextAlignment(1, RIGHT)
            item.setForeground(1, QColor(colours.muted))
            lines = [frame.frame_id]
            if frame.parent:
                given = f", given by {frame.source}" if frame.source else ""
                lines.append(f"In {frame.parent}: {frame.joint}{given}")
            for at in (0, 1):
                item.setToolTip(at, tip("\n".join([*lines, "Double-click to fix it in the scene"])))
        self.tree.expandAll()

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
from hfviewer.widgets.basic import RIGHT, button, column, tip
from hfviewer.widgets.theme import colours

_HEADING_HEIGHT = 32
_ROW_HEIGHT = 19
_ANY_HEIGHT = 2**24 - 1


class FramesCard(QFrame):
    """It lists nothing until a scene is open, since that needs a log's transforms read."""

    listed = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.setObjectName("card")
        self._session = session
        self.frames: list[ListedFrame] = []
        self._asked: object = None
        self._chosen: bool | None = None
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
        self.heading = button("", self._toggle, "fold", "Show or hide the list")
        self.setLayout(column(self.heading, tree, margins=(6, 6, 6, 6), spacing=4))
        for signal in (session.document.changed, session.selection.changed):
            signal.connect(self._ask)
        session.restyled.connect(self._fill)

    def _ask(self) -> None:
        frame, workers = self._session.document.frame, self._session.workers
        wanted = (workers.epoch, timing_of(frame)) if self._session.selection.has_scene else None
        if wanted != self._asked:
            self._asked = wanted
            self._request.ask(partial(list_frames, frame) if wanted else list)

    @property
    def is_unfolded(self) -> bool:
        """Until the user chooses, a rig whose frames are all static leaves its room to findings."""
        return any(frame.source for frame in self.frames) if self._chosen is None else self._chosen

    @property
    def wanted_height(self) -> int:
        return _HEADING_HEIGHT + self.is_unfolded * (_ROW_HEIGHT * len(self.frames) + 8)

    def _toggle(self) -> None:
        self._chosen = not self.is_unfolded
        self._fold()

    def _fold(self) -> None:
        self.heading.setText(f"Coordinate frames {'▾' if self.is_unfolded else '▸'}")
        self.tree.setVisible(self.is_unfolded)
        self.setMaximumHeight(_ANY_HEIGHT if self.is_unfolded else _HEADING_HEIGHT)
        self.listed.emit()

    def _set_frames(self, frames: list[ListedFrame]) -> None:
        if frames != self.frames:
            self.frames = frames
            self._fill()
            self._fold()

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

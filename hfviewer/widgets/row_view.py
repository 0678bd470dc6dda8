"""Rows of one height, of which only those in view are ever looked at."""

from __future__ import annotations

from PySide6.QtCore import QEvent, QPoint, QRectF, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QHelpEvent,
    QKeyEvent,
    QKeySequence,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QResizeEvent,
)
from PySide6.QtWidgets import QAbstractScrollArea, QFrame, QToolTip

from hfviewer.widgets.basic import set_font, tip
from hfviewer.widgets.theme import colours

ROW_HEIGHT = 20
_MOST_HINT_CHARACTERS = 2000
_MOVES: dict[int, int] = {Qt.Key.Key_Up: -1, Qt.Key.Key_Down: 1}


class RowView(QAbstractScrollArea):
    """A subclass implements `draw_row` and `hint`.

    Qt's own views keep state for every row, which takes too long to renew during playback.
    """

    picked = Signal(int)
    """The user clicked a row, or moved to it with the keys."""
    copy_wanted = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.count = 0
        self.current: int | None = None
        self.notice = ""
        """Shown in place of the rows, when there are none."""
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)

    def draw_row(self, painter: QPainter, area: QRectF, index: int) -> None:
        raise NotImplementedError

    def hint(self, index: int) -> str:
        raise NotImplementedError

    @property
    def top(self) -> int:
        return self.verticalScrollBar().value()

    @property
    def page(self) -> int:
        return max(self.viewport().height() // ROW_HEIGHT, 1)

    def set_count(self, count: int) -> None:
        self.count = count
        self.verticalScrollBar().setPageStep(self.page)
        self.verticalScrollBar().setRange(0, max(count - self.page, 0))
        self.viewport().update()

    def reveal(self, index: int) -> None:
        self.verticalScrollBar().setValue(min(max(self.top, index - self.page + 1), index))

    def area_of(self, index: int) -> QRectF:
        return QRectF(0, (index - self.top) * ROW_HEIGHT, self.viewport().width(), ROW_HEIGHT)

    def index_at(self, place: QPoint) -> int | None:
        index = self.top + place.y() // ROW_HEIGHT
        return index if 0 <= index < self.count else None

    def pick(self, index: int) -> None:
        self.current = index
        self.viewport().update()
        self.picked.emit(index)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.set_count(self.count)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        index = self.index_at(event.position().toPoint())
        if index is not None and event.button() == Qt.MouseButton.LeftButton:
            self.pick(index)

    def event(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.ShortcutOverride:
            assert isinstance(event, QKeyEvent)
            if event.matches(QKeySequence.StandardKey.Copy):
                event.accept()
                return True
        return super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.matches(QKeySequence.StandardKey.Copy):
            self.copy_wanted.emit()
        elif event.key() in _MOVES and self.count:
            index = self.top if self.current is None else self.current + _MOVES[event.key()]
            index = min(max(index, 0), self.count - 1)
            self.pick(index)
            self.reveal(index)
        else:
            super().keyPressEvent(event)

    def viewportEvent(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent):
            index = self.index_at(event.pos())
            text = "" if index is None else self.hint(index)
            more = "…" if len(text) > _MOST_HINT_CHARACTERS else ""
            QToolTip.showText(event.globalPos(), tip(text[:_MOST_HINT_CHARACTERS] + more), self)
            return True
        return super().viewportEvent(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self.viewport()) as painter:
            painter.fillRect(event.rect(), QColor(colours.card))
            set_font(painter, 12)
            for index in range(self.top, min(self.top + self.page + 1, self.count)):
                if index == self.current:
                    painter.fillRect(self.area_of(index), QColor(colours.hover))
                self.draw_row(painter, self.area_of(index), index)
            if not self.count:
                painter.setPen(QColor(colours.muted))
                flags = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap
                painter.drawText(self.viewport().rect().adjusted(8, 0, -8, 0), flags, self.notice)

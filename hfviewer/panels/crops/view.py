"""A grid of crops. It is one row in a low panel, and a contact sheet in a large one."""

from __future__ import annotations

from typing import NamedTuple

from PySide6.QtCore import QRectF, Qt, Signal
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QPen, QResizeEvent
from PySide6.QtWidgets import QWidget

from hfcore.timing.units import Array
from hfviewer.panels.base import draw_notice
from hfviewer.panels.marks import draw_box
from hfviewer.widgets.basic import CENTRE, diamond, draw_text, set_font
from hfviewer.widgets.theme import as_image, colours

_CAPTION_PX, _GAP_PX = 16, 3
_USUAL_SIDE_PX = 130
_NARROWEST_PX = 56


class Crop(NamedTuple):
    pixels: Array | None
    """`None` if the image cannot be read."""
    box: Array
    """In the crop's own pixels."""


class Cell(NamedTuple):
    row: int
    origin: str
    is_keyframe: bool
    crop: Crop | None
    """`None` while it loads."""


class CropsView(QWidget):
    picked = Signal(int)
    resized = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.cells: list[Cell] = []
        self.colour = QColor()
        self.current_row: int | None = None
        self.notice = ""
        self._columns = self._lines = 1

    def fit_grid(self, aspect: float) -> int:
        """Lay the grid out for boxes of this width to height. Returns its number of cells."""
        self._lines = max(self.height() // _USUAL_SIDE_PX, 1)
        height = self.height() / self._lines - _CAPTION_PX
        width = max(height * min(aspect, 1.3), _NARROWEST_PX)
        self._columns = max(int(self.width() / (width + _GAP_PX)), 1)
        return self._columns * self._lines

    def area_of(self, index: int) -> QRectF:
        """The place of a cell's crop, without its caption."""
        width, height = self.width() // self._columns, self.height() // self._lines
        line, column = divmod(index, self._columns)
        return QRectF(column * width, line * height, width - _GAP_PX, height - _CAPTION_PX)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.resized.emit()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        for index, cell in enumerate(self.cells):
            if self.area_of(index).adjusted(0, 0, _GAP_PX, _CAPTION_PX).contains(event.position()):
                self.picked.emit(cell.row)
                return

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            for index, cell in enumerate(self.cells):
                self._paint_cell(painter, self.area_of(index), cell)
            draw_notice(painter, QRectF(self.rect()), self.notice)

    def _paint_cell(self, painter: QPainter, area: QRectF, cell: Cell) -> None:
        painter.fillRect(area, QColor(colours.well))
        set_font(painter, 11)
        if cell.crop and cell.crop.pixels is not None:
            painter.drawImage(area, as_image(cell.crop.pixels))
            box = cell.crop.box * area.width() / cell.crop.pixels.shape[1]
            rect = QRectF(*box.tolist()).translated(area.topLeft())
            draw_box(painter, rect, self.colour, cell.origin, False)
        elif cell.crop:
            draw_text(painter, area, "unreadable", colours.muted, CENTRE)
        is_current = cell.row == self.current_row
        if is_current:
            painter.setPen(QPen(QColor(colours.accent), 3))
            painter.setBrush(Qt.BrushStyle.NoBrush)
            painter.drawRect(area.adjusted(1, 1, -1, -1))
        caption = QRectF(area.left(), area.bottom(), area.width(), _CAPTION_PX)
        shade = colours.text if is_current else colours.muted
        draw_text(painter, caption, f"{cell.row + 1:,}", shade, CENTRE)
        if cell.is_keyframe:
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(self.colour)
            diamond(painter, caption.left() + 6, caption.center().y(), 4)

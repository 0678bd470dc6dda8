"""A small chart for the inspector, with a legend and a caption in plain text."""

from __future__ import annotations

from typing import TYPE_CHECKING

from PySide6.QtCore import QRectF, Qt, Signal
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QResizeEvent, QShowEvent
from PySide6.QtWidgets import QWidget

from hfviewer.widgets.basic import CENTRE, RIGHT, draw_text, set_font, whole_words
from hfviewer.widgets.chart_data import Plot
from hfviewer.widgets.theme import colours

if TYPE_CHECKING:
    from hfviewer.widgets.chart_view import ChartView

_LEGEND_HEIGHT = 18
_AXIS_HEIGHT = 16
_MOST_NAMES = 4


class Chart(QWidget):
    clicked = Signal(float)
    """The value on the horizontal axis."""

    def __init__(self, height: int) -> None:
        super().__init__()
        self.plot = Plot()
        self.view: ChartView | None = None
        self.setFixedHeight(height)

    def show_plot(self, plot: Plot) -> None:
        self.plot = plot
        self._draw_curves()
        self.update()

    def _draw_curves(self) -> None:
        if not self.isVisible():
            return
        if self.view is None and self.plot.drawable:
            # Importing pyqtgraph takes 0.2 s, which must not delay the first image.
            from hfviewer.widgets.chart_view import ChartView

            self.view = ChartView(self, _LEGEND_HEIGHT, _AXIS_HEIGHT)
        if self.view is not None:
            self.view.setGeometry(self.rect())
            self.view.setVisible(bool(self.plot.drawable))
            if self.plot.drawable:
                self.view.show_plot(self.plot)

    def showEvent(self, event: QShowEvent) -> None:
        self._draw_curves()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._draw_curves()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if self.view and self.plot.drawable and event.button() == Qt.MouseButton.LeftButton:
            self.clicked.emit(self.view.value_at(event.position().x()))

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            set_font(painter, 10)
            well = QRectF(0, 0, self.width(), self.height() - _AXIS_HEIGHT)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(QColor(colours.well))
            painter.drawRoundedRect(well, 5, 5)
            if self.plot.drawable:
                self._draw_legend(painter, QRectF(6, 2, self.width() - 12, _LEGEND_HEIGHT - 4))
            else:
                draw_text(painter, well, self.plot.caption, colours.muted, CENTRE)

    def _draw_legend(self, painter: QPainter, area: QRectF) -> None:
        metrics = painter.fontMetrics()
        draw_text(painter, area, self.plot.caption, colours.muted, RIGHT)
        area.setRight(area.right() - metrics.horizontalAdvance(self.plot.caption))
        named = [series for series in self.plot.drawable if series.name][:_MOST_NAMES]
        for at, series in enumerate(named):
            room = int(area.width() / (len(named) - at)) - 8
            name = whole_words(painter.font(), series.name, room)
            draw_text(painter, area, name, series.colour)
            area.setLeft(area.left() + metrics.horizontalAdvance(name) + 10)

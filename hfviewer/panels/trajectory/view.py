"""Paths seen from above, on pyqtgraph."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QPainter
from PySide6.QtWidgets import QGraphicsItem

from hfcore.timing.units import Array
from hfviewer.render.path_segments import Segments
from hfviewer.render.ticks import round_up
from hfviewer.widgets.basic import draw_text, set_font, text_width
from hfviewer.widgets.theme import colours, faded

_RECENT_SEGMENTS = 128
"""Playback draws at most this many anew for each frame. The earlier ones are kept as pixels."""
_MOST_WIDE_SEGMENTS = 3000
"""Pens wider than one pixel are slow, so longer paths are drawn thin."""
_LEAST_GRID_PIXELS = 36
_FIT_MARGIN_PIXELS = 24
_LINE_HEIGHT = 16
_MOST_ZOOM = 1e6
_MOST_WIDENING = 1e3


def _dimmed(colour: QColor) -> QColor:
    """It is opaque, or a place that is passed often would look bright."""
    behind = QColor(colours.well)
    pairs = [
        (colour.red(), behind.red()),
        (colour.green(), behind.green()),
        (colour.blue(), behind.blue()),
    ]
    red, green, blue = (round(0.42 * own + 0.58 * other) for own, other in pairs)
    return QColor(red, green, blue)


class _Stroke:
    """Some segments of a path: lines, and dots for the samples that stand alone."""

    def __init__(self, box: Any, colour: QColor, height: int, cached: bool) -> None:
        self._colour = colour
        self._cached = cached
        self.lines = pg.PlotCurveItem(antialias=True, skipFiniteCheck=True)
        self.dots = pg.ScatterPlotItem(size=4, pen=None, brush=colour)
        self._shown: object = None
        for item in (self.lines, self.dots):
            item.setZValue(height)
            box.addItem(item, ignoreBounds=True)

    def forget_pixels(self) -> None:
        """Qt misplaces what it has kept of an item whose bounds or view have changed."""
        for item in (self.lines, self.dots):
            item.setCacheMode(QGraphicsItem.CacheMode.NoCache)
            if self._cached:
                item.setCacheMode(QGraphicsItem.CacheMode.DeviceCoordinateCache)

    def show(self, segments: Segments, start: int, stop: int, width: float) -> None:
        if (segments, start, stop) != self._shown:
            self._shown = segments, start, stop
            rows, ends = segments.rows[start:stop], segments.ends[start:stop]
            lone = rows[:, 0] == rows[:, 1]
            x, y = ends[~lone].reshape(-1, 2).T
            self.lines.setData(x, y, connect="pairs", pen=pg.mkPen(self._colour, width=width))
            if lone.any() or len(self.dots.data):
                self.dots.setData(*ends[lone, 0].T)
            self.forget_pixels()


class Trace:
    """One channel's path: faint as a whole, bright up to the playhead, and marked there."""

    def __init__(self, box: Any, colour: QColor, title: str) -> None:
        self.colour = colour
        self.title = title
        self.whole = _Stroke(box, _dimmed(colour), 0, cached=True)
        self.earlier = _Stroke(box, colour, 1, cached=True)
        self.recent = _Stroke(box, colour, 1, cached=False)
        pen = pg.mkPen(colour, width=2)
        self.marker = pg.ScatterPlotItem(
            [0], [0], size=10, pen=pen, brush=colours.text, antialias=True
        )
        self.marker.setZValue(2)
        box.addItem(self.marker, ignoreBounds=True)

    def show(self, segments: Segments, row: int, place: Array | None) -> None:
        count = segments.count_until(row)
        settled = count - count % _RECENT_SEGMENTS
        # Pen widths are in the screen's own pixels.
        ratio = self.marker.getViewWidget().devicePixelRatioF()
        thin, width = (ratio, 2 * ratio) if len(segments.rows) <= _MOST_WIDE_SEGMENTS else (1, 1)
        self.whole.show(segments, 0, len(segments.rows), thin)
        self.earlier.show(segments, 0, settled, width)
        self.recent.show(segments, settled, count, width)
        self.marker.setVisible(place is not None)
        if place is not None:
            self.marker.setPos(*place.tolist())


class _Box(pg.ViewBox):  # type: ignore[misc]
    clicked = Signal(object, object)

    def __init__(self) -> None:
        super().__init__(lockAspect=True, enableMenu=False)
        self.disableAutoRange()
        self.path_size = 1.0

    def mouseClickEvent(self, event: Any) -> None:
        event.accept()
        self.clicked.emit(np.array(self.mapSceneToView(event.scenePos()).toTuple()), event.button())

    def wheelEvent(self, event: Any, axis: int | None = None) -> None:
        widening = self.viewRect().width() / self.path_size
        if widening > 1 / _MOST_ZOOM if event.delta() > 0 else widening < _MOST_WIDENING:
            super().wheelEvent(event, axis)
        event.accept()


class TrajectoryView(pg.GraphicsView):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(background=None)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.box = _Box()
        self.setCentralItem(self.box)
        self.traces: list[Trace] = []
        self.unit = ""
        self.box.sigRangeChanged.connect(self._repaint)

    def _repaint(self) -> None:
        for trace in self.traces:
            trace.whole.forget_pixels()
            trace.earlier.forget_pixels()
        self.viewport().update()

    def set_traces(self, styles: Sequence[tuple[QColor, str]], unit: str) -> None:
        for item in list(self.box.childGroup.childItems()):
            if isinstance(item, pg.GraphicsObject):
                self.box.removeItem(item)
        self.traces = [Trace(self.box, colour, title) for colour, title in styles]
        self.unit = unit
        self._repaint()

    @property
    def pixel(self) -> float:
        """How long one pixel is, in the paths' unit."""
        return float(self.box.viewRect().width() / max(self.box.width(), 1))

    @property
    def grid(self) -> float:
        return round_up(self.pixel * _LEAST_GRID_PIXELS)

    @property
    def caption(self) -> str:
        if self.unit == "m" and self.grid >= 1000:
            return f"grid {self.grid / 1000:g} km"
        return f"grid {self.grid:g} {self.unit}".strip()

    def fit(self, low: Array, high: Array) -> None:
        """A path that stays in one place is shown within one unit."""
        extent = high - low if (high > low).any() else np.ones(2)
        size = np.maximum([self.box.width(), self.box.height()], 1)
        legend = _LINE_HEIGHT * (len(self.traces) - 1)
        room = np.maximum(size - 2 * _FIT_MARGIN_PIXELS - [0, legend], size / 2)
        pixel = (extent / room).max()
        centre, half = (low + high) / 2 + [0, pixel * legend / 2], size * pixel / 2
        self.box.path_size = float(extent.max())
        x_range, y_range = np.column_stack([centre - half, centre + half]).tolist()
        self.box.setRange(xRange=x_range, yRange=y_range, padding=0)

    def drawBackground(self, painter: QPainter, area: QRectF) -> None:
        painter.fillRect(area, QColor(colours.well))
        shown, step = self.box.viewRect(), self.grid
        first = QPointF(*(math.floor(edge / step) * step for edge in (shown.left(), shown.top())))
        corner, apart = self.box.mapViewToScene(first), step / self.pixel
        width, height = self.width(), self.height()
        xs = np.arange(corner.x(), width, apart).round().tolist()
        ys = np.arange(corner.y(), 0, -apart).round().tolist()
        painter.setPen(faded(colours.line, 170))
        painter.drawLines(
            [QLineF(x, 0, x, height) for x in xs] + [QLineF(0, y, width, y) for y in ys]
        )

    def drawForeground(self, painter: QPainter, area: QRectF) -> None:
        set_font(painter, 11)
        line = QRectF(7, 4, self.width() - 14, _LINE_HEIGHT)
        for trace in self.traces:
            room = line.adjusted(13, 0, 0, 0)
            middle = Qt.TextElideMode.ElideMiddle
            title = painter.fontMetrics().elidedText(trace.title, middle, int(room.width()) - 2)
            behind = QRectF(
                line.left() - 3, line.top(), text_width(painter.font(), title) + 19, _LINE_HEIGHT
            )
            painter.fillRect(behind, faded(colours.well, 200))
            painter.fillRect(QRectF(line.left(), line.center().y() - 4, 8, 8), trace.colour)
            draw_text(painter, room, title, trace.colour)
            line.translate(0, _LINE_HEIGHT)
        line.moveBottom(self.height() - 3)
        caption = f"{self.caption} · click the path to seek"
        fits = text_width(painter.font(), caption) < line.width()
        draw_text(painter, line, caption if fits else self.caption, colours.muted)

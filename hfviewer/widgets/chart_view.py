"""A chart's curves and axes, on pyqtgraph."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QFont, QFontMetrics
from PySide6.QtWidgets import QWidget

from hfviewer.render.ticks import TickRule, Ticks
from hfviewer.widgets.chart_data import Plot, Series
from hfviewer.widgets.theme import colours, faded

_MARGIN = 10
_OVERHANG = 50
_MOST_TICKS = 7
_LABEL_GAP = 10
_ROW_HEIGHT = 16
"""The room that a label of the vertical axis needs."""
_MOST_POINTS_WIDE = 400
"""Pens wider than one pixel are slow, so longer curves are drawn thin."""


def _padded(low: float, high: float, share: float) -> tuple[float, float]:
    pad = (high - low) * share or max(abs(high) * 0.05, 1e-6)
    return low - pad, high + pad


def _item(series: Series, floor: float) -> Any:
    x, y, colour = series.x, series.y, series.colour
    if series.style == "dots":
        return pg.ScatterPlotItem(x, y, size=7, pen=None, brush=colour, antialias=True)
    if series.style == "bars":
        return pg.BarGraphItem(
            x0=x[:-1], x1=x[1:], y0=floor, y1=y, pen=pg.mkPen(None), brush=colour
        )
    if series.style == "wide":
        pen = pg.mkPen(faded(colour, 150), width=3.5)
    elif series.style == "dashed":
        pen = pg.mkPen(colour, dash=[4, 3])
    elif series.style == "thin":
        pen = pg.mkPen(colour)
    else:
        pen = pg.mkPen(colour, width=1.5 if len(x) < _MOST_POINTS_WIDE else 1)
    return pg.PlotCurveItem(x, y, pen=pen, connect="finite", antialias=True)


class Overlay(pg.GraphicsView):  # type: ignore[misc]
    """A clear view over its parent. It takes no input: the wheel and clicks go to what is below."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent, background=None)
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setStyleSheet("background: transparent; border: none;")
        self.tick_font = QFont(self.font())
        self.tick_font.setPixelSize(10)
        self.box = pg.ViewBox(enableMouse=False, enableMenu=False)
        self.box.disableAutoRange()
        self.addItem(self.box)


class Axis(pg.AxisItem):  # type: ignore[misc]
    def __init__(self, side: str, view: Any, box: Any, font: QFont) -> None:
        super().__init__(side)
        self.setStyle(tickFont=font, tickAlpha=255)
        self.setPen(pg.mkPen(None))
        self.linkToView(box)
        self.setZValue(-1000)  # The grid lies behind the curves.
        view.addItem(self)

    def boundingRect(self) -> QRectF:
        """pyqtgraph drops a label that reaches beyond this, as those at the axis's ends would."""
        bounds: QRectF = super().boundingRect()
        return bounds.adjusted(-_OVERHANG, -_ROW_HEIGHT, _OVERHANG, _ROW_HEIGHT)


class ChartView(Overlay):
    def __init__(self, parent: QWidget, top: int, bottom: int) -> None:
        super().__init__(parent)
        self._top = top
        self._bottom = bottom
        self.x_axis = Axis("bottom", self, self.box, self.tick_font)
        self.y_axis = Axis("left", self, self.box, self.tick_font)
        self.x_ticks: Ticks = []

    def value_at(self, x: float) -> float:
        return float(self.box.mapSceneToView(QPointF(x, 0)).x())

    def show_plot(self, plot: Plot) -> None:
        shown = plot.drawable
        x_range = _padded(min(s.x.min() for s in shown), max(s.x.max() for s in shown), 0.01)
        low, high = plot.y_range or (
            min(np.nanmin(s.y) for s in shown),
            max(np.nanmax(s.y) for s in shown),
        )
        self.box.clear()
        for series in shown:
            self.box.addItem(_item(series, low))
        for stretch in plot.shaded:
            brush, pen = faded(colours.error, 50), pg.mkPen(colours.error)
            self.box.addItem(pg.LinearRegionItem(stretch, brush=brush, pen=pen, movable=False))
        if plot.marker is not None and x_range[0] <= plot.marker <= x_range[1]:
            self.box.addItem(pg.InfiniteLine(plot.marker, pen=pg.mkPen(faded(colours.text, 170))))
        y_range = _padded(low, high, 0.07)
        self.box.setRange(xRange=x_range, yRange=y_range, padding=0)
        self._place_axes(plot, x_range, y_range)

    def _place_axes(
        self, plot: Plot, x_range: tuple[float, float], y_range: tuple[float, float]
    ) -> None:
        height = self.height() - self._top - self._bottom
        y_ticks = plot.y_ticks(*y_range, height // _ROW_HEIGHT) if plot.y_ticks else []
        left = _MARGIN + self._widest(y_ticks)
        area = QRectF(left, self._top, self.width() - left - _MARGIN, height)
        self.box.setGeometry(area)
        self.x_ticks = self._ticks_that_fit(plot.x_ticks, x_range, area)
        self.x_axis.setHeight(self._bottom)
        self.x_axis.setGeometry(QRectF(left, area.bottom(), area.width(), self._bottom))
        self.y_axis.setWidth(left)
        self.y_axis.setGeometry(QRectF(0, area.top(), left, height))
        for axis, ticks in ((self.x_axis, self.x_ticks), (self.y_axis, y_ticks)):
            axis.setTicks([ticks])
            axis.setGrid(255)
            axis.setTickPen(faded(colours.line, 150))
            axis.setTextPen(colours.muted)

    def _widest(self, ticks: Ticks) -> int:
        metrics = QFontMetrics(self.tick_font)
        return max((metrics.horizontalAdvance(text) for _, text in ticks), default=0)

    def _ticks_that_fit(self, rule: TickRule, x_range: tuple[float, float], area: QRectF) -> Ticks:
        """As many ticks as have room for their labels. One at an edge may go without its label."""
        low, high = x_range
        scale = area.width() / (high - low)
        for most in range(_MOST_TICKS, 0, -1):
            ticks = rule(low, high, most)
            room = (ticks[1][0] - ticks[0][0]) * scale if len(ticks) > 1 else area.width()
            if self._widest(ticks) + _LABEL_GAP <= room:
                break

        def is_whole(tick: tuple[float, str]) -> bool:
            centre = area.left() + (tick[0] - low) * scale
            half = self._widest([tick]) / 2
            return half <= centre <= self.width() - half

        return [tick if is_whole(tick) else (tick[0], "") for tick in ticks]

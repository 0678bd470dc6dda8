"""The marks and the axis of a list of error bars, on pyqtgraph."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QRectF, Qt
from PySide6.QtWidgets import QWidget

from hfviewer.render.ticks import Ticks
from hfviewer.widgets.chart_data import Bar
from hfviewer.widgets.chart_view import Axis, Overlay
from hfviewer.widgets.theme import colours, faded

_ARROW_ROOM = 16
"""Pixels beyond each end of the axis, for the arrow of a value that is off the scale."""
_ZERO_HEIGHT = 15


class ErrorBarView(Overlay):
    """It lies over the list. Its vertical axis counts pixels down from the list's top."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.box.invertY()
        self.axis = Axis("bottom", self, self.box, self.tick_font)

    def show_bars(
        self, bars: Mapping[float, Bar], area: QRectF, ends: tuple[float, float], ticks: Ticks
    ) -> None:
        """`bars` are by their height in `area`, whose sides are at the values `ends`."""
        pixel = (ends[1] - ends[0]) / area.width()
        wider = area.adjusted(-_ARROW_ROOM, 0, _ARROW_ROOM, 0)
        self.box.clear()
        self.box.setGeometry(wider)
        x_range = ends[0] - _ARROW_ROOM * pixel, ends[1] + _ARROW_ROOM * pixel
        self.box.setRange(xRange=x_range, yRange=(0, area.height()), padding=0)
        for y, bar in bars.items():
            self._add(bar, y, ends, pixel)
        height = self.height() - area.bottom()
        self.axis.setHeight(height)
        self.axis.setGeometry(QRectF(wider.left(), area.bottom(), wider.width(), height))
        self.axis.setTicks([[(value, text if value else "0") for value, text in ticks]])
        self.axis.setTickPen(pg.mkPen(None))
        self.axis.setTextPen(colours.muted)

    def _add(self, bar: Bar, y: float, ends: tuple[float, float], pixel: float) -> None:
        (low, high), colour = ends, bar.colour or colours.muted
        zero = [y - _ZERO_HEIGHT / 2, y + _ZERO_HEIGHT / 2]
        guesses = [guess for guess in bar.guesses if low <= guess <= high]
        items = [
            pg.PlotCurveItem([low, high], [y, y], pen=faded(colours.faint, 110)),
            pg.PlotCurveItem([0, 0], zero, pen=colours.faint),
            pg.ScatterPlotItem(
                guesses, [y] * len(guesses), size=6, pen=colour, brush=None, antialias=True
            ),
        ]
        if bar.value is not None:
            span = np.clip([bar.value - bar.uncertainty, bar.value + bar.uncertainty], low, high)
            pen = pg.mkPen(faded(colour, 130), width=4)
            pen.setCapStyle(Qt.PenCapStyle.FlatCap)
            x, symbol, size = bar.value, "o", 7
            if bar.value > high:
                x, symbol, size = high + _ARROW_ROOM / 2 * pixel, "t2", 10
            elif bar.value < low:
                x, symbol, size = low - _ARROW_ROOM / 2 * pixel, "t3", 10
            items += [
                pg.PlotCurveItem(span, [y, y], pen=pen),
                pg.ScatterPlotItem(
                    [x], [y], symbol=symbol, size=size, pen=None, brush=colour, antialias=True
                ),
            ]
        for item in items:
            self.box.addItem(item)

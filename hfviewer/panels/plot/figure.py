"""A plot's curves, spectrograms and axes, as pyqtgraph items."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QGraphicsScene, QGraphicsView, QWidget

from hfcore.timing.units import Array
from hfviewer.panels.plot.layout import TIME_AXIS_HEIGHT, PlotLayout, RowBox, Scale
from hfviewer.panels.plot.legend import small_font
from hfviewer.panels.plot.tracing import Line
from hfviewer.render.ticks import Ticks
from hfviewer.widgets.chart_view import Axis
from hfviewer.widgets.theme import colours, curve_colour, faded

_SMOOTH_LENGTH = 12
"""Antialiasing is slow, so only a line that is at most this many times the row's width has it."""


class _Axis(Axis):
    def __init__(self, side: str, view: Any, box: Any) -> None:
        super().__init__(side, view, box, small_font())
        self.setStyle(tickLength=0)
        self.setGrid(False if side == "right" else 255)
        self._look: object = None

    def paint(self, painter: QPainter, option: Any, widget: Any) -> None:
        """pyqtgraph would first record it for later use, but each drawing is painted only once."""
        painter.setFont(small_font())
        if specs := self.generateDrawSpecs(painter):
            self.drawPicture(painter, *specs)

    def place(self, area: QRectF, ticks: Ticks) -> None:
        if self._look != (area, colours.line):
            self._look = area, colours.line
            self.setTickPen(faded(colours.line, 170))
            self.setTextPen(colours.muted)
            if self.orientation == "bottom":
                self.setHeight(area.height())
            else:
                self.setWidth(area.width())
            self.setGeometry(area)
        self.setTicks([ticks])


class _Curve(pg.PlotCurveItem):  # type: ignore[misc]
    in_view = QRectF()

    def boundingRect(self) -> QRectF:
        """Quicker than pyqtgraph's, which searches the data."""
        return self.in_view

    def paint(self, painter: QPainter, option: Any, widget: Any) -> None:
        """For SVG, which keeps only six digits, the line is written in pixels and not in units."""
        if self._exportOpts is False:
            super().paint(painter, option, widget)
            return
        path = painter.transform().map(self.getPath())
        painter.resetTransform()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        pen = QPen(self.opts["pen"].color(), self._exportOpts["resolutionScale"])
        pen.setJoinStyle(Qt.PenJoinStyle.BevelJoin)
        painter.strokePath(path, pen)


@lru_cache(1)
def _heat_colours() -> Array:
    table: Array = pg.colormap.get("magma").getLookupTable(nPts=256)
    return table


class Side:
    """The curves that share a value axis. The items are reused from one drawing to the next."""

    def __init__(self, view: Any, side: str) -> None:
        self.box = pg.ViewBox(enableMouse=False, enableMenu=False)
        self.box.disableAutoRange()
        self.axis = _Axis(side, view, self.box)
        self.curves: list[Any] = []
        self.dots: list[Any] = []
        view.addItem(self.box)

    def set_visible(self, visible: bool) -> None:
        for item in (self.axis, self.box):
            item.setVisible(visible)

    def show(self, layout: PlotLayout, scale: Scale, lines: list[Line], ratio: float) -> None:
        area = scale.area
        self.box.setGeometry(area)
        self.box.setRange(xRange=layout.request.seconds, yRange=scale.limits, padding=0)
        if self.axis.orientation == "left":
            self.axis.place(QRectF(0, area.top(), area.left(), area.height()), scale.ticks)
        else:
            self.axis.place(QRectF(area.right(), area.top(), 200, area.height()), scale.ticks)
        joined = [line for line in lines if len(line.x) and line.curve.style != "dots"]
        for item, line in self._paired(self.curves, joined, _Curve):
            rise = np.nansum(np.abs(np.diff(line.y))) / (scale.limits[1] - scale.limits[0])
            smooth = bool(rise * area.height() < _SMOOTH_LENGTH * area.width())
            pen = QPen(_colour(line), ratio if smooth else 1)
            pen.setCosmetic(True)
            connect = "all" if np.isfinite(line.y).all() else "finite"
            item.prepareGeometryChange()
            item.in_view = self.box.viewRect()
            item.setData(
                line.x,
                line.y,
                pen=pen,
                connect=connect,
                skipFiniteCheck=connect == "all",
                antialias=smooth,
            )
        dotted = [line for line in lines if len(line.dots[0])]
        for item, line in self._paired(self.dots, dotted, pg.ScatterPlotItem):
            size = 4.5 if len(line.dots[0]) * 7 < area.width() else 2.5
            item.setZValue(1)
            item.setData(*line.dots, size=size, pen=None, brush=_colour(line), antialias=True)

    def _paired(self, items: list[Any], lines: list[Line], make: Callable[[], Any]) -> Any:
        while len(items) < len(lines):
            items.append(make())
            self.box.addItem(items[-1], ignoreBounds=True)
        for at, item in enumerate(items):
            item.setVisible(at < len(lines))
        return zip(items, lines, strict=False)


def _colour(line: Line) -> QColor:
    if line.role == "outside":
        return QColor(colours.error)
    return faded(curve_colour(line.curve.colour), 90 if line.role == "raw" else 255)


class RowItems:
    def __init__(self, view: Any) -> None:
        self._view = view
        self.left = Side(view, "left")
        self.right: Side | None = None
        self.image: Any = None
        self.time_axis = _Axis("bottom", view, self.left.box)

    def hide(self) -> None:
        self.time_axis.hide()
        for side in filter(None, (self.left, self.right)):
            side.set_visible(False)

    def show(self, layout: PlotLayout, box: RowBox, ratio: float) -> None:
        self.time_axis.show()
        if box.right and self.right is None:
            self.right = Side(self._view, "right")
        for side, scale in ((self.left, box.left), (self.right, box.right)):
            if side:
                side.set_visible(scale is not None)
            if side and scale:
                lines = [n for n in box.traced.lines if box.scale(n.curve.on_right) is scale]
                side.show(layout, scale, lines, ratio)
        is_last = box is layout.boxes[-1]
        below = QRectF(box.area.left(), box.area.bottom(), box.area.width(), TIME_AXIS_HEIGHT)
        self.time_axis.place(below, layout.ticks if is_last else [(t, "") for t, _ in layout.ticks])
        self._show_spectrogram(layout, box)

    def _show_spectrogram(self, layout: PlotLayout, box: RowBox) -> None:
        found = box.traced.spectrogram
        if found and self.image is None:
            self.image = pg.ImageItem(axisOrder="row-major", lut=_heat_colours())
            self.left.box.addItem(self.image, ignoreBounds=True)
        if self.image is not None:
            self.image.setVisible(found is not None)
        if found:
            start, stop = layout.request.seconds
            height = found.top_hz + found.step_hz
            self.image.setImage(found.decibels, levels=found.levels)
            self.image.setRect(QRectF(start, -found.step_hz / 2, stop - start, height))


class Figure(pg.GraphicsView):  # type: ignore[misc]
    """It takes no input, and lets its parent decide what is painted around the items."""

    def __init__(self, parent: QWidget, paint: Callable[[QPainter], None]) -> None:
        super().__init__(parent, background=None)
        self._paint = paint
        self.rows: list[RowItems] = []
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setAcceptDrops(False)
        self.scene().setItemIndexMethod(QGraphicsScene.ItemIndexMethod.NoIndex)
        self.setViewportUpdateMode(QGraphicsView.ViewportUpdateMode.NoViewportUpdate)
        self.viewport().setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)

    def show_rows(self, layout: PlotLayout) -> None:
        while len(self.rows) < len(layout.boxes):
            self.rows.append(RowItems(self))
        for items in self.rows[len(layout.boxes) :]:
            items.hide()
        for items, box in zip(self.rows, layout.boxes, strict=False):
            items.show(layout, box, self.devicePixelRatioF())

    def paint_items(self, painter: QPainter, export_scale: float | None = None) -> None:
        """`export_scale` is the number of a saved image's pixels for each one on the screen."""
        options = {"antialias": True, "resolutionScale": export_scale}
        sides = [side for row in self.rows for side in (row.left, row.right) if side]
        for item in (item for side in sides for item in side.curves + side.dots):
            item.setExportMode(export_scale is not None, options)
        self.render(painter, QRectF(self.rect()), self.rect())

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self.viewport()) as painter:
            self._paint(painter)

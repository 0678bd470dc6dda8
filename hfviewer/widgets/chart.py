"""A small, read-only chart for the inspector."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import shiboken6
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QPen, QPolygonF
from PySide6.QtWidgets import QWidget

from hfcore.timing.matching import runs
from hfcore.timing.units import Array, span_text
from hfviewer.widgets.basic import CENTRE, LEFT, draw_text, set_font
from hfviewer.widgets.theme import colours, faded

_POINTER: Any = shiboken6.VoidPtr  # Its stub lacks the form with a size.


def draw_lines(painter: QPainter, x: Array, y: Array) -> None:
    """Draw a polyline through the points, with breaks at NaN."""
    known = np.isfinite(y)
    segments = [(0, len(x))] if known.all() else runs(known).tolist()
    for start, stop in segments:
        if stop - start > 1:
            # Filled in place: a QPointF for each point would take longer than drawing them.
            line = QPolygonF()
            line.resize(stop - start)
            memory = _POINTER(line.data(), 16 * (stop - start), True)
            points = np.frombuffer(memory, np.float64)
            points[::2], points[1::2] = x[start:stop], y[start:stop]
            painter.drawPolyline(line)


@dataclass(frozen=True, eq=False)
class Series:
    x: Array
    y: Array
    colour: QColor
    name: str = ""
    style: str = "line"
    """`line`, `dashed`, `bars`, or `wide` for a thick line that others are drawn over."""


@dataclass(frozen=True)
class Plot:
    series: Sequence[Series] = ()
    ticks: Sequence[tuple[float, str]] = ()
    marker: float | None = None
    y_range: tuple[float, float] | None = None
    caption: str = ""
    """Drawn in a corner, or in the middle if there are no series."""


def span_ticks(low_ns: float, high_ns: float) -> list[tuple[float, str]]:
    return [(value, span_text(value)) for value in (low_ns, (low_ns + high_ns) / 2, high_ns)]


def histogram(values_ns: Array, colour: QColor, empty: str) -> Plot:
    """Counts are on a log scale, so that one stray value shows beside thousands."""
    if len(values_ns) == 0:
        return Plot(caption=empty)
    low, high = float(values_ns.min()), float(values_ns.max())
    margin = max((high - low) * 0.03, abs(high) * 0.05 if high - low < 1000 else 0, 1000)
    counts, edges = np.histogram(values_ns, 48, (low - margin, high + margin))
    bars = Series(edges, np.log1p(np.append(counts, 0)), colour, style="bars")
    return Plot(
        [bars],
        span_ticks(edges[0], edges[-1]),
        caption=f"median {span_text(float(np.median(values_ns)))}",
    )


class Chart(QWidget):
    def __init__(self, height: int) -> None:
        super().__init__()
        self.plot = Plot()
        self.setFixedHeight(height)

    def show_plot(self, plot: Plot) -> None:
        self.plot = plot
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            set_font(painter, 10)
            well = QRectF(0, 0, self.width(), self.height() - 16)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(QColor(colours.well))
            painter.drawRoundedRect(well, 5, 5)
            painter.setBrush(Qt.BrushStyle.NoBrush)
            shown = [series for series in self.plot.series if np.isfinite(series.y).any()]
            if shown:
                self._draw(painter, well, shown)
            corner = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignTop
            draw_text(
                painter,
                well.adjusted(6, 3, -6, 0),
                self.plot.caption,
                colours.muted,
                corner if shown else CENTRE,
            )

    def _draw(self, painter: QPainter, well: QRectF, shown: list[Series]) -> None:
        named = [series for series in shown if series.name][:4]
        area = well.adjusted(6, 18 if self.plot.caption or named else 9, -6, -6)
        left, right = min(s.x.min() for s in shown), max(s.x.max() for s in shown)
        low, high = self.plot.y_range or (
            min(np.nanmin(s.y) for s in shown),
            max(np.nanmax(s.y) for s in shown),
        )

        def across(x: Array | float) -> Array:
            return np.asarray(area.left() + (x - left) / (right - left or 1) * area.width())

        for series in shown:
            x = across(series.x)
            y = area.bottom() - (series.y - low) / (high - low or 1) * area.height()
            if series.style == "bars":
                for a, b, top in zip(x[:-1], x[1:], y, strict=False):
                    painter.fillRect(
                        QRectF(a, top, max(b - a - 1, 1), area.bottom() - top), series.colour
                    )
                continue
            dashed = Qt.PenStyle.DotLine if series.style == "dashed" else Qt.PenStyle.SolidLine
            thin = 1.5 if len(x) < 200 else 1
            width = 4 if series.style == "wide" else thin
            painter.setPen(QPen(faded(series.colour, 130 if width == 4 else 255), width, dashed))
            draw_lines(painter, x, y)
        legend, metrics = area.left(), painter.fontMetrics()
        for series in named:
            room = int(area.width() / len(named)) - 8
            name = metrics.elidedText(series.name, Qt.TextElideMode.ElideLeft, room)
            draw_text(painter, QRectF(legend, 2, room + 8, 13), name, series.colour)
            legend += metrics.horizontalAdvance(name) + 10
        if self.plot.marker is not None and left <= self.plot.marker <= right:
            at = float(across(self.plot.marker))
            painter.setPen(faded(colours.text, 190))
            painter.drawLine(QPointF(at, area.top() - 2), QPointF(at, well.bottom()))
        for value, text in self.plot.ticks:
            width = painter.fontMetrics().horizontalAdvance(text) + 2
            start = min(max(float(across(value)) - width / 2, 2), self.width() - width - 2)
            draw_text(
                painter, QRectF(start, well.bottom() + 2, width, 14), text, colours.muted, LEFT
            )

"""What is painted over a plot's curves: legends, the selection, the playhead and cursors."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen

from hfcore.timing.units import SECOND, span_text
from hfviewer.panels.plot.layout import PlotLayout, RowBox
from hfviewer.panels.plot.legend import (
    CROSS_WIDTH,
    LINE_HEIGHT,
    SWATCH_WIDTH,
    exact_value,
    fitting_number,
    small_font,
)
from hfviewer.panels.plot.rows import Place
from hfviewer.panels.plot.sources import READING
from hfviewer.panels.plot.tracing import Sample, Samples
from hfviewer.state.plots import TIME_ERROR
from hfviewer.widgets.basic import CENTRE, RIGHT, draw_text, text_width, whole_words
from hfviewer.widgets.theme import colours, curve_colour, faded

DIFFERENCE = "Δ "
Readout = tuple[str, str, QColor | str]
"""A line of the box at the pointer: a name, a value and a colour."""


def paint_legend_names(painter: QPainter, box: RowBox) -> None:
    legend = box.legend
    for entry in filter(None, (legend.title, legend.more)):
        draw_text(painter, entry.area.translated(box.corner), entry.text, colours.muted)
    for curve, entry in zip(box.traced.row.curves, legend.entries, strict=False):
        area = entry.area.translated(box.corner)
        colour = QColor(colours.faint) if curve.hidden else curve_colour(curve.colour)
        swatch = QRectF(area.left() + 1, area.center().y() - 3, 6, 6)
        painter.setPen(colour)
        painter.setBrush(Qt.BrushStyle.NoBrush if curve.hidden else colour)
        painter.drawRect(swatch)
        draw_text(painter, area.adjusted(SWATCH_WIDTH, 0, 0, 0), entry.text, colour)


def paint_legend_values(
    painter: QPainter, layout: PlotLayout, box: RowBox, samples: Samples, before: Samples | None
) -> None:
    """With samples from `before`, the change since them."""
    for curve, entry in zip(box.traced.row.curves, box.legend.entries, strict=False):
        area = entry.area.translated(box.corner)
        area.setLeft(area.right() - entry.value_width + 4)
        series, sample = layout.request.series[curve.field], samples.get(curve.field)
        colour = curve_colour(curve.colour)
        if isinstance(series, str):
            text = "…" if series == READING else "no data"
            colour = QColor(colours.warning)
        elif box.traced.row.spectrogram:
            text = ""  # The row's unit is hertz, and the sample's is not.
        elif sample and curve.field.kind == TIME_ERROR and np.isnan(sample.value):
            text = "no match"
        elif sample and before is None:
            text = fitting_number(sample.value.item(), entry.text, area.width())
        elif sample and before and (first := before.get(curve.field)):
            text = fitting_number(_difference(first, sample), "", area.width(), DIFFERENCE)
        else:
            text = "–"
        if not curve.hidden:
            draw_text(painter, area, text, colour)


def _difference(first: Sample, second: Sample) -> float:
    """In Python's numbers, which neither wrap around nor round a large integer."""
    change: float = second.value.item() - first.value.item()
    return change


def cross_area(box: RowBox, entry: int) -> QRectF:
    """The button that removes a curve. It shows while the pointer is on the legend's entry."""
    area = box.legend.entries[entry].area.translated(box.corner)
    area.setLeft(area.right() - CROSS_WIDTH)
    return area


def paint_cross(painter: QPainter, box: RowBox, entry: int) -> None:
    painter.fillRect(box.legend.entries[entry].area.translated(box.corner), faded(colours.text, 22))
    painter.fillRect(cross_area(box, entry), QColor(colours.hover))
    draw_text(painter, cross_area(box, entry), "×", colours.text, CENTRE)


def paint_time(painter: QPainter, layout: PlotLayout, time_ns: int, pen: QPen) -> None:
    x = round(layout.x(time_ns))
    if layout.area.left() <= x <= layout.area.right():
        painter.setPen(pen)
        for box in layout.boxes:
            painter.drawLine(QPointF(x, box.area.top()), QPointF(x, box.area.bottom() - 1))


def paint_range(painter: QPainter, layout: PlotLayout, ends: tuple[int, int], colour: str) -> None:
    left, right = map(layout.x, ends)
    for box in layout.boxes:
        area = QRectF(left, box.area.top(), right - left, box.area.height())
        painter.fillRect(area.intersected(box.area), faded(colour, 36))
    for time_ns in ends:
        paint_time(painter, layout, time_ns, QPen(QColor(colour)))


def paint_cursors(painter: QPainter, layout: PlotLayout, cursors: tuple[int, int]) -> None:
    area, colour = layout.area, QColor(colours.warning)
    for name, time_ns in zip("AB", cursors, strict=True):
        paint_time(painter, layout, time_ns, QPen(colour, 1, Qt.PenStyle.DashLine))
        if area.left() <= (x := layout.x(time_ns)) <= area.right():
            _paint_tag(painter, QPointF(x, area.bottom() - LINE_HEIGHT), name, area)
    between = QPointF(sum(map(layout.x, cursors)) / 2, area.bottom() + 1)
    _paint_tag(painter, between, time_difference(cursors), QRectF(0, 0, area.right(), 0))


def time_difference(cursors: tuple[int, int]) -> str:
    apart_ns = cursors[1] - cursors[0]
    rate = f" ({SECOND / abs(apart_ns):.4g} Hz)" if apart_ns else ""
    return f"Δt {_seconds(apart_ns)}{rate}"


def _paint_tag(painter: QPainter, top: QPointF, text: str, within: QRectF) -> None:
    width = text_width(small_font(), text) + 8
    left = max(min(top.x() - width / 2, within.right() - width), within.left())
    area = QRectF(left, top.y(), width, LINE_HEIGHT)
    painter.fillRect(area, QColor(colours.warning))
    draw_text(painter, area, text, colours.on_accent, CENTRE)


def _seconds(nanoseconds: int) -> str:
    """With every digit."""
    whole, rest = divmod(abs(nanoseconds), SECOND)
    digits = f"{whole}.{rest:09}".rstrip("0").rstrip(".")
    return f"{'−' if nanoseconds < 0 else ''}{digits} s"


def readouts(
    layout: PlotLayout,
    box: RowBox,
    names: Sequence[str],
    units: Sequence[str],
    samples: Samples,
    at: QPointF,
) -> list[Readout]:
    """The exact values of the row's curves near the pointer, under the times of their samples."""
    zero_ns, found = layout.request.zero_ns, box.traced.spectrogram
    if found:
        slices = found.decibels.shape[1]
        column = min(int((at.x() - box.area.left()) / box.area.width() * slices), slices - 1)
        row = min(max(round(box.left.value(at.y()) / found.step_hz), 0), len(found.decibels) - 1)
        power = f"{found.decibels[row, column]:.1f} dB".replace("nan dB", "no samples")
        return [
            (span_text(layout.time_ns(at.x()) - zero_ns), "", colours.muted),
            (f"{row * found.step_hz:.4g} Hz", power, colours.text),
        ]
    lines: list[Readout] = []
    time_ns = None
    for curve, name, unit in zip(box.traced.row.curves, names, units, strict=True):
        sample = samples.get(curve.field)
        if sample and not curve.hidden:
            if sample.time_ns != time_ns:
                time_ns = sample.time_ns
                lines.append((_seconds(time_ns - zero_ns), "", colours.muted))
            value = f"{exact_value(sample.value)} {unit}".strip()
            lines.append((name, value, curve_colour(curve.colour)))
    return lines


def paint_samples(painter: QPainter, layout: PlotLayout, box: RowBox, samples: Samples) -> None:
    """A ring around each curve's sample."""
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setPen(QColor(colours.text))
    for curve in box.traced.row.curves:
        if (sample := samples.get(curve.field)) and not curve.hidden and not box.traced.spectrogram:
            y = box.scale(curve.on_right).y(sample.value.item())
            if y == y and box.area.contains(centre := QPointF(layout.x(sample.time_ns), y)):
                painter.setBrush(curve_colour(curve.colour))
                painter.drawEllipse(centre, 3, 3)
    painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)


def paint_readouts(painter: QPainter, lines: list[Readout], at: QPointF, within: QRectF) -> None:
    lines = lines[: int(within.height() - 6) // LINE_HEIGHT]
    if not lines:
        return
    values = max(text_width(small_font(), value) for _, value, _ in lines)
    room = within.width() - values - 24
    lines = [
        (whole_words(small_font(), name, room) if v else name, v, colour)
        for name, v, colour in lines
    ]
    widths = (text_width(small_font(), name) + (values + 10 if v else 0) for name, v, _ in lines)
    area = QRectF(0, 0, max(widths) + 12, len(lines) * LINE_HEIGHT + 6)
    fits = at.x() + 14 + area.width() < within.right()
    area.moveLeft(at.x() + 14 if fits else max(at.x() - 14 - area.width(), 0))
    area.moveTop(max(min(at.y() + 10, within.bottom() - area.height() - 1), 0))
    painter.setPen(QColor(colours.line))
    painter.setBrush(faded(colours.control, 240))
    painter.drawRect(area)
    for n, (name, value, colour) in enumerate(lines):
        top = area.top() + 3 + n * LINE_HEIGHT
        line = QRectF(area.left() + 6, top, area.width() - 12, LINE_HEIGHT)
        draw_text(painter, line, name, colour)
        draw_text(painter, line, value, colours.text, RIGHT)


def paint_drop_place(painter: QPainter, layout: PlotLayout, place: Place) -> None:
    box = next((box for box in layout.boxes if box.index == place.row), None)
    if box and place.inside:
        painter.setPen(QColor(colours.accent))
        painter.setBrush(faded(colours.accent, 40))
        painter.drawRect(box.area)
    else:
        y = box.corner.y() if box else layout.area.bottom()
        painter.fillRect(QRectF(0, y - 1, layout.area.right(), 3), QColor(colours.accent))

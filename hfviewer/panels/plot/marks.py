"""Labels, exclusions and the tolerance band, which are painted behind a plot's curves."""

from __future__ import annotations

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QBrush, QColor, QImage, QPainter, QPen

from hfcore.model.annotations.ranges import EXCLUSION, LABEL, Span
from hfcore.model.frame import Hyperframe
from hfcore.timing.units import span_text
from hfviewer.panels.plot.layout import PlotLayout, RowBox
from hfviewer.panels.plot.legend import LINE_HEIGHT, small_font
from hfviewer.state.document import Document
from hfviewer.widgets.basic import RIGHT, draw_text, text_width
from hfviewer.widgets.span_colours import span_colour, text_colour_on
from hfviewer.widgets.theme import colours, faded

_MOST_NAME_LINES = 3


def _in_view(frame: Hyperframe, layout: PlotLayout, kind: str) -> list[tuple[Span, float, float]]:
    """Spans with their left and right edges. Of those that start on a pixel, the longest counts."""
    ranges, (start, stop) = frame.context.ranges, layout.request.view
    table = ranges.table_of(kind)
    seen = np.flatnonzero((table["stop_ns"] > start) & (table["start_ns"] <= stop))
    lefts, rights = (layout.xs(table[end][seen]) for end in ("start_ns", "stop_ns"))
    order = np.argsort(lefts - rights, kind="stable")
    order = order[np.unique(lefts[order].astype(int), return_index=True)[1]]
    lefts, rights = (x.clip(layout.area.left(), layout.area.right()) for x in (lefts, rights))
    found = zip(seen[order].tolist(), lefts[order].tolist(), rights[order].tolist(), strict=True)
    return [(ranges.of_kind[kind][at], left, max(right, left + 1)) for at, left, right in found]


def _is_about(span: Span, box: RowBox) -> bool:
    return span.channel is None or any(f.channel == span.channel for f in box.traced.row.fields)


def paint_ranges(painter: QPainter, document: Document, layout: PlotLayout) -> None:
    # Painting one line of pixels and stretching it is much quicker for many labels.
    strip = QImage(round(layout.area.width()), 1, QImage.Format.Format_ARGB32_Premultiplied)
    strip.fill(0)
    labels = _in_view(document.frame, layout, LABEL)
    with QPainter(strip) as line:
        for span, left, right in labels:
            colour = faded(span_colour(document, span), 60 if right - left > 2 else 200)
            line.fillRect(QRectF(left - layout.area.left(), 0, right - left, 1), colour)
    exclusions = _in_view(document.frame, layout, EXCLUSION)
    hatch = QBrush(faded(colours.muted, 110), Qt.BrushStyle.FDiagPattern)
    for box in layout.boxes:
        if labels:
            painter.drawImage(box.area, strip)
        for span, left, right in exclusions:
            if _is_about(span, box):
                area = QRectF(left, box.area.top(), right - left, box.area.height())
                painter.fillRect(area, hatch if right - left > 4 else faded(colours.muted, 110))


def label_tags(frame: Hyperframe, layout: PlotLayout) -> list[tuple[Span, QRectF]]:
    """Where the names of the labels that have room for them go, at the top of the first row."""
    ends = [0.0] * min(_MOST_NAME_LINES, max(int(layout.boxes[0].area.height() // 40), 1))
    tags = []
    for span, left, right in _in_view(frame, layout, LABEL):
        if right - left < 12 and span.stop_ns > span.start_ns + 1:
            continue
        width = text_width(small_font(), span.label) + 8
        line = next((n for n, end in enumerate(ends) if end <= left), None)
        if line is not None and left + width <= layout.area.right():
            ends[line] = left + width
            top = layout.area.top() + line * LINE_HEIGHT
            tags.append((span, QRectF(left, top, width, LINE_HEIGHT - 1)))
    return tags


def paint_tags(painter: QPainter, document: Document, tags: list[tuple[Span, QRectF]]) -> None:
    for span, area in tags:
        painter.fillRect(area, faded(span_colour(document, span), 225))
        draw_text(
            painter,
            area.adjusted(4, 0, 0, 0),
            span.label,
            text_colour_on(span_colour(document, span)),
        )


def paint_tolerance(painter: QPainter, layout: PlotLayout, box: RowBox) -> None:
    """The band, and a tick at the row's foot for each frame outside it."""
    tolerance, outside, area = box.traced.tolerance_ms, box.traced.outside_ns, box.area
    if outside is None:
        return
    for x in np.flatnonzero(np.bincount(layout.xs(outside).astype(int))).tolist():
        painter.fillRect(QRectF(x, area.bottom() - 5, 1.5, 5), QColor(colours.error))
    if tolerance is None:
        return
    top, bottom = box.left.y(tolerance), box.left.y(-tolerance)
    band = QRectF(area.left(), top, area.width(), bottom - top)
    painter.fillRect(band.intersected(area), faded(colours.good, 28))
    painter.setPen(QPen(QColor(colours.good), 1, Qt.PenStyle.DashLine))
    for y in (top, bottom):
        if area.top() <= y <= area.bottom():
            painter.drawLine(QPointF(area.left(), y), QPointF(area.right(), y))


def paint_tolerance_note(painter: QPainter, box: RowBox) -> None:
    """In the legend's last line, if it has room."""
    tolerance, outside = box.traced.tolerance_ms, box.traced.outside_ns
    if outside is None or not box.legend.entries:
        return
    limit = "no limit" if tolerance is None else f"±{span_text(tolerance * 1e6)}"
    room = box.legend.entries[-1].area.translated(box.corner)
    room.setLeft(room.right())
    room.setRight(box.area.right())
    notes = (f"{limit} · {len(outside):,} outside", limit, "")
    text = next(note for note in notes if not note or text_width(small_font(), note) < room.width())
    draw_text(painter, room, text, colours.error if len(outside) else colours.good, RIGHT)

"""Paint all of the timeline but the playhead: the ruler, the lanes and the selected range."""

from __future__ import annotations

from collections.abc import Iterable

from PySide6.QtCore import QPointF, QRectF, QSize, Qt
from PySide6.QtGui import QColor, QPainter, QPen

from hfviewer.state.selection import SelectionState
from hfviewer.state.session import Session
from hfviewer.timeline.axis import Axis
from hfviewer.timeline.key_hints import paint_key_hints
from hfviewer.timeline.lane import Lane
from hfviewer.widgets.basic import RIGHT, draw_text, set_font, text_width
from hfviewer.widgets.theme import colours, faded

RULER = 22
FIGURES = 76
"""The width of the column at the right, where a lane may show a number."""


def paint_backdrop(
    painter: QPainter,
    session: Session,
    size: QSize,
    axis: Axis,
    lanes: Iterable[tuple[Lane, QRectF]],
) -> None:
    set_font(painter, 10)
    for time_ns, text in axis.ticks():
        x = round(axis.x(time_ns))
        painter.fillRect(x, 6, 1, size.height(), QColor(colours.line))
        draw_text(painter, QRectF(x + 4, 4, 90, 14), text, colours.muted)
    painter.setClipRect(0, RULER, size.width(), size.height())
    for lane, area in lanes:
        _paint_lane(painter, lane, area, axis)
    painter.setClipRect(axis.left, 0, axis.width + 1, size.height())
    _paint_selection(painter, session.selection.now, axis, size.height())
    painter.setClipping(False)
    paint_key_hints(painter, session, QRectF(0, 0, size.width(), RULER))


def _paint_lane(painter: QPainter, lane: Lane, area: QRectF, axis: Axis) -> None:
    if lane.selected:
        painter.fillRect(
            QRectF(0, area.top(), axis.left - 8, area.height()), faded(colours.accent, 36)
        )
    set_font(painter, 12 if lane.height > 14 else 11, lane.bold)
    title, room = lane.title, axis.left - 16
    if text_width(painter.font(), title) > room:
        title = lane.session.document.short_name(title)
    title = painter.fontMetrics().elidedText(title, Qt.TextElideMode.ElideMiddle, room)
    draw_text(
        painter,
        QRectF(4, area.top(), axis.left - 12, min(lane.height, 22)),
        title,
        colours.muted if lane.muted else colours.text,
    )
    set_font(painter, 11)
    draw_text(
        painter,
        QRectF(area.right(), area.top(), FIGURES - 4, min(lane.height, 22)),
        lane.figure,
        colours.text,
        RIGHT,
    )
    painter.save()
    painter.setClipRect(area.adjusted(-5, 0, 5, 0), Qt.ClipOperation.IntersectClip)
    lane.paint(painter, area, axis)
    painter.restore()


def _paint_selection(painter: QPainter, chosen: SelectionState, axis: Axis, height: int) -> None:
    if chosen.range_ns:
        left, right = map(axis.x, chosen.range_ns)
        painter.setPen(QColor(colours.accent))
        painter.setBrush(faded(colours.accent, 45))
        painter.drawRect(QRectF(left, -1, right - left, height + 2))
        for end in (left, right):
            painter.fillRect(QRectF(end - 2, RULER, 5, 14), QColor(colours.accent))
    if chosen.mark_ns is not None:
        painter.setPen(QPen(QColor(colours.accent), 2, Qt.PenStyle.DashLine))
        painter.drawLine(
            QPointF(axis.x(chosen.mark_ns), 0), QPointF(axis.x(chosen.mark_ns), height)
        )

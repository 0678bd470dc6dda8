"""Draw boxes."""

from __future__ import annotations

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QBrush, QColor, QPainter, QPen, QTransform

from hfviewer.panels.image.box_tool import HANDLES, BoxTool, handle_point
from hfviewer.panels.marks import LINE_STYLES, draw_tag, track_title
from hfviewer.state.session import Session
from hfviewer.widgets.theme import class_colour, faded

_MOST_TAGS = 40


def paint_boxes(painter: QPainter, tool: BoxTool, to_screen: QTransform, session: Session) -> None:
    chosen = session.selection.now
    edits = session.document.edits
    boxes = tool.boxes()
    for box in sorted(boxes, key=lambda box: box.track.id in chosen.tracks):
        number, colour = box.track.id, class_colour(edits, box.track.label)
        rect = to_screen.mapRect(tool.preview.get(number, box.rect))
        selected = number in chosen.tracks
        _outline(painter, rect, colour, "drawn" if number in tool.preview else box.origin, selected)
        if box.occluded:
            painter.fillRect(rect, QBrush(faded(colour, 150), Qt.BrushStyle.BDiagPattern))
        if selected or (len(boxes) <= _MOST_TAGS and not box.track.projected_from):
            # The object that a ghost is to be dragged onto may lie just under its tag.
            painter.setOpacity(0.6 if box.origin == "ghost" else 1)
            title = track_title(box.track, box.origin, selected, number in chosen.locked)
            draw_tag(painter, rect, colour, title)
            painter.setOpacity(1)
        if selected and number not in chosen.locked:
            painter.setPen(faded("black", 170))
            painter.setBrush(QColor("white"))
            small = min(rect.width(), rect.height()) < 18
            corners = [handle for handle in HANDLES if all(handle)]
            handles = HANDLES if len(chosen.tracks) == 1 else corners
            for handle in handles:
                at = handle_point(rect, handle) + QPointF(*handle) * 3 * small
                painter.drawRect(QRectF(at.x() - 3, at.y() - 3, 6, 6))
    if None in tool.preview:
        _outline(
            painter,
            to_screen.mapRect(tool.preview[None]),
            class_colour(edits, chosen.label),
            "drawn",
            True,
        )


def _outline(painter: QPainter, rect: QRectF, colour: QColor, origin: str, selected: bool) -> None:
    width = 2 if selected or origin not in LINE_STYLES else 1.5
    painter.setBrush(faded(colour, 28 if selected and origin != "ghost" else 0))
    # Zoomed far in, a dashed line many screens long is slow.
    rect = rect.intersected(QRectF(painter.viewport()).adjusted(-9, -9, 9, 9))
    painter.setPen(QPen(faded("black", 90), width + 2))
    painter.drawRect(rect)
    painter.setPen(QPen(colour, width, LINE_STYLES.get(origin, Qt.PenStyle.SolidLine)))
    painter.drawRect(rect)

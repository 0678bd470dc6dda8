"""Draw boxes and their tags."""

from __future__ import annotations

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QBrush, QColor, QPainter, QTransform

from hfviewer.panels.image.box_tool import HANDLES, BoxTool, OnScreen, handle_point
from hfviewer.panels.image.tags import TagPlacer
from hfviewer.panels.marks import draw_box, fill_tag, tag_size, track_title
from hfviewer.state.session import Session
from hfviewer.widgets.theme import class_colour, faded
from hfviewer.widgets.track_colours import track_colour

_MOST_TAGS = 40
_TOUCHING_PX = 5
"""A tag that is further from its box gets a line to it."""


def paint_boxes(painter: QPainter, tool: BoxTool, to_screen: QTransform, session: Session) -> None:
    chosen = session.selection.now
    boxes = sorted(tool.boxes(), key=lambda box: box.track.id in chosen.tracks)
    shown = [(box, to_screen.mapRect(tool.preview.get(box.track.id, box.rect))) for box in boxes]
    for box, rect in shown:
        number, colour = box.track.id, track_colour(session, box.track)
        origin = "drawn" if number in tool.preview else box.origin
        draw_box(painter, rect, colour, origin, number in chosen.tracks)
        if box.occluded:
            painter.fillRect(rect, QBrush(faded(colour, 150), Qt.BrushStyle.BDiagPattern))
    _paint_tags(painter, shown, session)
    for box, rect in shown:
        if box.track.id in chosen.tracks and box.track.id not in chosen.locked:
            _paint_handles(painter, rect, corners_only=len(chosen.tracks) > 1)
    if None in tool.preview:
        colour = class_colour(session.document.edits, chosen.label)
        draw_box(painter, to_screen.mapRect(tool.preview[None]), colour, "drawn", True)


def _paint_handles(painter: QPainter, rect: QRectF, corners_only: bool) -> None:
    painter.setPen(faded("black", 170))
    painter.setBrush(QColor("white"))
    small = min(rect.width(), rect.height()) < 18
    for handle in filter(all, HANDLES) if corners_only else HANDLES:
        at = handle_point(rect, handle) + QPointF(*handle) * 3 * small
        painter.drawRect(QRectF(at.x() - 3, at.y() - 3, 6, 6))


def _paint_tags(painter: QPainter, shown: list[tuple[OnScreen, QRectF]], session: Session) -> None:
    """Selected boxes get the first choice of place, and then the larger ones."""
    chosen = session.selection.now
    placer = TagPlacer(QRectF(painter.window()), [rect for _, rect in shown])
    in_order = sorted(shown, key=lambda s: (s[0].track.id not in chosen.tracks, -s[1].height()))
    for box, rect in in_order[:_MOST_TAGS]:
        track, selected = box.track, box.track.id in chosen.tracks
        if not selected and (track.projected_from or len(shown) > _MOST_TAGS):
            continue
        title = track_title(track, box.origin, selected, track.id in chosen.locked)
        area = placer.place(rect, tag_size(painter, title), selected and len(chosen.tracks) == 1)
        if area is None:
            continue
        colour = track_colour(session, track)
        # The object that a ghost is to be dragged onto may lie just under its tag.
        painter.setOpacity(0.6 if box.origin == "ghost" else 1)
        if not area.adjusted(0, -_TOUCHING_PX, 0, _TOUCHING_PX).intersects(rect):
            x = area.intersected(QRectF(rect.left(), area.top(), rect.width(), 1)).center().x()
            ends = (area.bottom(), rect.top()) if area.y() < rect.y() else (area.y(), rect.bottom())
            painter.setPen(colour)
            painter.drawLine(QPointF(x, ends[0]), QPointF(x, ends[1]))
        fill_tag(painter, area, colour, title, hollow=track.pending and not selected)
        painter.setOpacity(1)

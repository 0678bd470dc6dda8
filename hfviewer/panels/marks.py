"""How tracks are drawn in every panel.

Each origin has its own line style, so that colour is never the only cue.
"""

from __future__ import annotations

import numpy as np
from PySide6.QtCore import QLineF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen

from hfcore.model.annotations.tracks import Track
from hfcore.timing.units import Array
from hfviewer.widgets.basic import CENTRE, draw_text, set_font
from hfviewer.widgets.theme import colours, faded

LINE_STYLES = {
    "interpolated": Qt.PenStyle.DashLine,
    "tracked": Qt.PenStyle.DashDotLine,
    "ghost": Qt.PenStyle.DotLine,
}


def track_name(track: Track) -> str:
    return track.label if track.single else f"{track.label} #{track.id}"


def track_title(
    track: Track, origin: str, selected: bool, locked: bool, occluded: bool = False
) -> str:
    state = {"ghost": "drag on", "drawn": "", "imported": ""}.get(origin, origin)
    parts = ["locked"] if locked else [state] if selected else []
    return " · ".join(filter(None, [track_name(track), *parts, "occluded" if occluded else ""]))


def draw_tag(painter: QPainter, rect: QRectF, colour: QColor, text: str) -> None:
    """A label above `rect`, else below it, else inside it: wherever there is room."""
    set_font(painter, 11, bold=True)
    width = min(painter.fontMetrics().horizontalAdvance(text) + 10, 260)
    left = -width
    if rect.right() > 0:
        left = max(min(int(rect.left()) - 1, painter.window().width() - width), 0)
    top = rect.top() - 19
    if top < 0 and rect.bottom() + 20 <= painter.window().height():
        top = rect.bottom() + 4
    area = QRectF(left, max(top, 0), width, 16)
    painter.fillRect(area, colour)
    draw_text(painter, area, text, "#15181e" if colour.lightness() > 110 else "white", CENTRE)


def draw_readout(painter: QPainter, area: QRectF, text: str) -> None:
    """A line of text in the bottom left corner of a view."""
    if text:
        set_font(painter, 11)
        width = min(painter.fontMetrics().horizontalAdvance(text) + 14, area.width() - 8)
        line = QRectF(4, area.height() - 22, width, 18)
        painter.fillRect(line, faded(colours.window, 215))
        draw_text(painter, line, text, colours.text, CENTRE)


def bounds_of(segments: Array) -> QRectF:
    """The rectangle around lines given as (N, 2 ends, x and y)."""
    if len(segments) == 0:
        return QRectF()
    low, high = segments.min(axis=(0, 1)), segments.max(axis=(0, 1))
    return QRectF(*low.tolist(), *(high - low).tolist())


def draw_cuboid(
    painter: QPainter, segments: Array, colour: QColor, origin: str, selected: bool, occluded: bool
) -> None:
    """Twelve dashed edges are hard to read, so only a selected cuboid shows its origin."""
    lines = [QLineF(*ends) for ends in np.reshape(segments, (-1, 4)).tolist()]
    style = LINE_STYLES.get(origin) if selected else None
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    shade = faded(colour, 130) if occluded and not selected else colour
    painter.setPen(QPen(shade, 2 if selected else 1, style or Qt.PenStyle.SolidLine))
    painter.drawLines(lines)
    painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)

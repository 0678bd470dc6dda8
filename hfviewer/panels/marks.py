"""How tracks are drawn in every panel.

Each origin has its own line style, so that colour is never the only cue.
"""

from __future__ import annotations

import numpy as np
from PySide6.QtCore import QLineF, QRectF, QSizeF, Qt
from PySide6.QtGui import QColor, QPainter, QPen

from hfcore.model.annotations.tracks import Track
from hfcore.timing.units import Array
from hfviewer.widgets.basic import CENTRE, draw_text, set_font, text_width
from hfviewer.widgets.theme import colours, faded

LINE_STYLES = {
    "interpolated": Qt.PenStyle.DashLine,
    "tracked": Qt.PenStyle.DashDotLine,
    "ghost": Qt.PenStyle.DotLine,
}
_CORNER_PX = 12


def track_name(track: Track) -> str:
    return track.label if track.single else f"{track.label} #{track.id}"


def track_title(
    track: Track, origin: str, selected: bool, locked: bool, occluded: bool = False
) -> str:
    state = {"ghost": "drag on", "drawn": "", "imported": ""}.get(origin, origin)
    parts = ["locked"] if locked else [state] if selected else []
    name = track_name(track)
    if track.pending:
        name = f"{name if selected else track.label} {track.score or 0:.2f}"
    return " · ".join(filter(None, [name, *parts, "occluded" if occluded else ""]))


def tag_size(painter: QPainter, text: str) -> QSizeF:
    set_font(painter, 11, bold=True)
    return QSizeF(min(text_width(painter.font(), text) + 9, 260), 16)


def fill_tag(
    painter: QPainter, area: QRectF, colour: QColor, text: str, hollow: bool = False
) -> None:
    """A `hollow` tag has coloured text on a dark ground."""
    dark = QColor("#15181e")
    painter.fillRect(area, faded(dark, 205) if hollow else colour)
    on_colour = dark if colour.lightness() > 110 else QColor("white")
    draw_text(painter, area, text, colour.lighter(115) if hollow else on_colour, CENTRE)


def draw_tag(
    painter: QPainter, rect: QRectF, colour: QColor, text: str, covered_px: float = 0
) -> None:
    """A label above `rect`, else below it, else inside it: wherever there is room.

    `covered_px` is how far down the view's buttons reach.
    """
    width, height = tag_size(painter, text).toTuple()
    left = -width
    if rect.right() > 0:
        left = max(min(int(rect.left()) - 1, painter.window().width() - width), 0)
    top = rect.top() - 19
    if top < covered_px and rect.bottom() + 20 <= painter.window().height():
        top = rect.bottom() + 4
    fill_tag(painter, QRectF(left, max(top, covered_px), width, height), colour, text)


def draw_box(painter: QPainter, rect: QRectF, colour: QColor, origin: str, selected: bool) -> None:
    """Only the outline, so that the object shows as it is. A detected box has bold corners."""
    width = 2 if selected or origin not in LINE_STYLES else 1.5
    if origin == "detected" and not selected:
        width = 1
    painter.setBrush(Qt.BrushStyle.NoBrush)
    # Zoomed far in, a dashed line many screens long is slow.
    rect = rect.intersected(QRectF(painter.viewport()).adjusted(-19, -19, 19, 19))
    painter.setPen(QPen(faded("black", 90), width + 2))
    painter.drawRect(rect)
    style = Qt.PenStyle.DotLine if origin == "detected" else LINE_STYLES.get(origin)
    painter.setPen(QPen(colour, width, style or Qt.PenStyle.SolidLine))
    painter.drawRect(rect)
    if origin == "detected":
        arm = min(_CORNER_PX, rect.width() / 4, rect.height() / 4)
        painter.setPen(QPen(colour, width + 1))
        for x, dx in ((rect.left(), arm), (rect.right(), -arm)):
            for y, dy in ((rect.top(), arm), (rect.bottom(), -arm)):
                painter.drawLines([QLineF(x, y, x + dx, y), QLineF(x, y, x, y + dy)])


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

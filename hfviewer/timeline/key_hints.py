"""While a range is selected, the ruler shows which number key gives which label."""

from __future__ import annotations

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QPainter

from hfviewer.state.session import Session
from hfviewer.widgets.basic import CENTRE, draw_text, set_font, text_width
from hfviewer.widgets.span_colours import text_colour_on
from hfviewer.widgets.theme import colours

_PADDING = 10
_GAP = 4


def key_hints(session: Session) -> list[tuple[str, str | None]]:
    """The texts, each with the colour of its class if it stands for a key."""
    chosen = session.selection.now
    if chosen.range_ns is None and chosen.mark_ns is None:
        return []
    hints: list[tuple[str, str | None]] = []
    tier = ""
    keys = session.selection.range_keys()
    for key, (item, colour) in sorted(keys.items(), key=lambda pair: pair[0]):
        if item.tier != tier:
            tier = item.tier
            hints.append((f"{tier or 'no tier'}:", None))
        hints.append((f"{key}  {item.label}", colour))
    return hints or [("1 to 9 or L labels it", None)]


def paint_key_hints(painter: QPainter, session: Session, area: QRectF) -> None:
    if not (hints := key_hints(session)):
        return
    set_font(painter, 11)
    widths = [text_width(painter.font(), text) + _PADDING for text, _ in hints]
    # If they do not fit, the longest are shortened, so that every key stays in view.
    widest = max(widths)
    while widest > 3 * _PADDING and sum(min(w, widest) + _GAP for w in widths) > area.width():
        widest = widest * 9 // 10
    widths = [min(width, widest) for width in widths]
    covered = QRectF(area.left(), area.top(), sum(widths) + _GAP * (len(widths) + 1), area.height())
    painter.fillRect(covered, QColor(colours.card))
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    left = area.left()
    for (text, colour), width in zip(hints, widths, strict=True):
        chip = QRectF(left, area.top() + 2, width, area.height() - 5)
        if colour:
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(QColor(colour))
            painter.drawRoundedRect(chip, 3, 3)
        ink = text_colour_on(QColor(colour)) if colour else colours.text
        draw_text(painter, chip.adjusted(2, 0, -2, 0), text, ink, CENTRE)
        left += width + _GAP

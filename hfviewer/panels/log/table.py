"""The view of a log's lines."""

from __future__ import annotations

from collections.abc import Callable

from PySide6.QtCore import QRectF
from PySide6.QtGui import QPainter

from hfcore.model.log_lines import SEVERITIES
from hfcore.model.log_search import FoundLines
from hfviewer.widgets.basic import draw_text, set_font, text_width
from hfviewer.widgets.row_view import RowView
from hfviewer.widgets.theme import colours

_GAP = 8
_NARROW = 480
"""In fewer pixels, a level is shown by its first letter."""
_MOST_SOURCE_SHARE = 0.22
"""Of the width, so that long node names leave room for the text."""


def level_colour(level: str) -> str:
    by_severity = (colours.muted, colours.text, colours.warning, colours.error, colours.error)
    return by_severity[SEVERITIES[level]]


class LogTable(RowView):
    def __init__(self, time_text: Callable[[int], str]) -> None:
        """`time_text` gives the time of a row of the channel."""
        super().__init__()
        self.found = FoundLines()
        self._time_text = time_text

    def show_lines(self, found: FoundLines) -> None:
        """The line at the top stays there, or the next one that is still shown."""
        top_key = self.found.keys[self.top] if len(self.found) else 0
        self.found = found
        self.current = None
        self.set_count(len(found))
        self.verticalScrollBar().setValue(int(found.keys.searchsorted(top_key)))

    def hint(self, index: int) -> str:
        level, source, text = self.found.line(index)
        time = self._time_text(int(self.found.rows[index]))
        return " ".join(filter(None, [time, level, source and f"{source}:", text]))

    def draw_row(self, painter: QPainter, area: QRectF, index: int) -> None:
        set_font(painter, 11)
        font, line = painter.font(), self.found.line(index)
        time = self._time_text(int(self.found.rows[index]))
        source_width = text_width(font, "n" * self.found.longest_source)
        widest = "W" if area.width() < _NARROW else "DEBUG"
        level_width = text_width(font, widest) if self.found.has_levels else 0
        cells = [
            (time, colours.muted, text_width(font, self._time_text(int(self.found.rows[-1])))),
            (line.level[: len(widest)], level_colour(line.level), level_width),
            (line.source, colours.muted, min(source_width, area.width() * _MOST_SOURCE_SHARE)),
        ]
        area = area.adjusted(4, 0, -4, 0)
        for text, colour, width in cells:
            if width > 1:
                draw_text(
                    painter, QRectF(area.left(), area.top(), width, area.height()), text, colour
                )
                area.setLeft(area.left() + width + _GAP)
        draw_text(painter, area, line.text, level_colour(line.level))

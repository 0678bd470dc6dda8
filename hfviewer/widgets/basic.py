"""Labels, buttons and layouts. Whatever a recording or a user wrote stays plain text."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from html import escape
from typing import Any

from PySide6.QtCore import QRectF, QSize, Qt
from PySide6.QtGui import QAction, QColor, QFont, QFontMetrics, QPainter, QPaintEvent, QWheelEvent
from PySide6.QtWidgets import (
    QBoxLayout,
    QComboBox,
    QFormLayout,
    QFrame,
    QHBoxLayout,
    QLabel,
    QLayout,
    QPushButton,
    QScrollArea,
    QSizePolicy,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
CENTRE = Qt.AlignmentFlag.AlignCenter
_ZEROS = str.maketrans("123456789", "0" * 9)


def tip(text: str) -> str:
    """Tooltips guess at markup, so this says what it is."""
    return f"<qt>{escape(text).replace(chr(10), '<br>')}</qt>" if text else ""


def literal(text: str) -> str:
    """For menus and buttons, where an ampersand would mark a key."""
    return text.replace("&", "&&")


def label(text: str = "", role: str = "", wrap: bool = False) -> QLabel:
    widget = QLabel(text, textFormat=Qt.TextFormat.PlainText, wordWrap=wrap)
    widget.setProperty("role", role)
    if wrap:
        policy = QSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        policy.setHeightForWidth(True)
        widget.setSizePolicy(policy)
    return widget


def set_role(widget: QWidget, role: str) -> None:
    if widget.property("role") != role:
        widget.setProperty("role", role)
        widget.style().polish(widget)


class Elided(QLabel):
    """One line that gives way with an ellipsis. Changing its text lays nothing out again."""

    def __init__(self, role: str = "", align: Qt.AlignmentFlag = LEFT) -> None:
        super().__init__(alignment=align)
        self.setProperty("role", role)
        self._text = ""

    def text(self) -> str:
        return self._text

    def setText(self, text: str) -> None:
        if text != self._text:
            self._text = text
            self.update()

    def sizeHint(self) -> QSize:
        return QSize(
            self.fontMetrics().horizontalAdvance(self._text) + 4, self.fontMetrics().height()
        )

    def minimumSizeHint(self) -> QSize:
        return QSize(20, self.fontMetrics().height())

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            colour = self.palette().color(self.foregroundRole())
            # Channel names tend to differ at their ends.
            text, mode = self._text, Qt.TextElideMode.ElideMiddle
            if text_width(self.font(), text) > self.width():
                text = self.fontMetrics().elidedText(text, mode, self.width() - 1)
            draw_text(painter, QRectF(self.rect()), text, colour, self.alignment())


def draw_text(
    painter: QPainter, area: QRectF, text: str, colour: QColor | str, align: Qt.AlignmentFlag = LEFT
) -> None:
    if not text:
        return
    painter.setPen(QColor(colour))
    shown = " ".join(text[:400].splitlines())
    font = painter.font()
    # No letter is much wider than the font is high, so most texts need no measuring.
    tight = not 0 < 1.2 * font.pixelSize() * len(shown) < area.width()
    if tight and text_width(font, shown) > area.width():
        shown = painter.fontMetrics().elidedText(
            shown, Qt.TextElideMode.ElideRight, int(area.width())
        )
    painter.drawText(area, align, shown)


def text_width(font: QFont, text: str) -> int:
    """Digits are all as wide, so running numbers are measured only once."""
    return _width(font.toString(), text.translate(_ZEROS))


@lru_cache(1024)
def _width(font_text: str, text: str) -> int:
    font = QFont()
    font.fromString(font_text)
    return QFontMetrics(font).horizontalAdvance(text) + 1


def set_font(painter: QPainter, pixels: int, bold: bool = False) -> None:
    font = painter.font()
    font.setPixelSize(pixels)
    font.setBold(bold)
    painter.setFont(font)


def button(text: str, pressed: Callable[[], object], role: str = "", hint: str = "") -> QPushButton:
    widget = QPushButton(literal(text), autoDefault=False)
    widget.setToolTip(tip(hint))
    widget.setProperty("role", role)
    widget.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    widget.clicked.connect(lambda: pressed())
    return widget


def action_button(action: QAction, style: str = "text", role: str = "") -> QToolButton:
    """`style` is `text`, `icon` or `both`."""
    styles = Qt.ToolButtonStyle
    widget = QToolButton()
    widget.setDefaultAction(action)
    widget.setProperty("role", role)
    widget.setIconSize(QSize(15, 15))
    widget.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    by_name = {"text": styles.ToolButtonTextOnly, "icon": styles.ToolButtonIconOnly}
    widget.setToolButtonStyle(by_name.get(style, styles.ToolButtonTextBesideIcon))
    if style == "text":
        widget.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
    return widget


class Choice(QComboBox):
    """A combo box that reports only what the user picks or types, and ignores a passing wheel."""

    def __init__(
        self, picked: Callable[[Any], object] | None = None, editable: bool = False
    ) -> None:
        super().__init__(editable=editable, minimumContentsLength=6)
        self._picked, self._items, self._shown = picked, list[tuple[str, Any]](), ""
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.setInsertPolicy(QComboBox.InsertPolicy.NoInsert)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.activated.connect(self._report)
        if line := self.lineEdit():
            line.editingFinished.connect(self._typed)

    def offer(self, items: Sequence[str | tuple[str, Any]], current: Any = None) -> None:
        """Texts, or (text, value) pairs. Without `current`, the choice stays if it can."""
        pairs = [(item, item) if isinstance(item, str) else item for item in items]
        current = self.value() if current is None else current
        if pairs != self._items:
            self._items = pairs
            self.clear()
            self.addItems([text for text, _ in pairs])
        values = [value for _, value in pairs]
        if self.isEditable() and self.hasFocus() and self.currentText() != self._shown:
            return
        self.setCurrentIndex(values.index(current) if current in values else 0)
        if self.isEditable() and current and current not in values:
            self.setEditText(str(current))
        self._shown = self.currentText()
        if line := self.lineEdit():
            line.setCursorPosition(0)

    def value(self) -> Any:
        at = self.currentIndex()
        if self.isEditable() and self.currentText() != self.itemText(at):
            return dict(self._items).get(self.currentText(), self.currentText().strip())
        return self._items[at][1] if at >= 0 else None

    def _typed(self) -> None:
        if self.currentText() != self._shown:
            self._report()

    def _report(self) -> None:
        self._shown = self.currentText()
        # Single-letter keys belong to the window again.
        self.clearFocus()
        if self._picked:
            self._picked(self.value())

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()


Part = QWidget | QLayout | int | None
"""A number is a gap, and `None` takes up the slack."""


def _filled(
    layout: QBoxLayout, parts: Sequence[Part], margins: Sequence[int], spacing: int
) -> None:
    layout.setContentsMargins(*margins)
    layout.setSpacing(spacing)
    for part in parts:
        if part is None:
            layout.addStretch(1)
        elif isinstance(part, int):
            layout.addSpacing(part)
        elif isinstance(part, QLayout):
            layout.addLayout(part)
        else:
            layout.addWidget(part)


def row(*parts: Part, margins: Sequence[int] = (0, 0, 0, 0), spacing: int = 6) -> QHBoxLayout:
    layout = QHBoxLayout()
    _filled(layout, parts, margins, spacing)
    return layout


def column(*parts: Part, margins: Sequence[int] = (0, 0, 0, 0), spacing: int = 6) -> QVBoxLayout:
    layout = QVBoxLayout()
    _filled(layout, parts, margins, spacing)
    return layout


def form(*rows: tuple[str, QWidget | QLayout]) -> QFormLayout:
    layout = QFormLayout()
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setHorizontalSpacing(12)
    layout.setVerticalSpacing(5)
    layout.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
    layout.setLabelAlignment(LEFT)
    for title, field in rows:
        name = label(title, "field")
        name.setMinimumHeight(26)
        layout.addRow(name, field)
    return layout


def framed(layout: QLayout, name: str = "plain") -> QFrame:
    frame = QFrame()
    frame.setObjectName(name)
    frame.setLayout(layout)
    return frame


def scrolling(widget: QWidget) -> QScrollArea:
    area = QScrollArea(widgetResizable=True)
    area.setWidget(widget)
    area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    area.viewport().setObjectName("plain")
    widget.setObjectName("plain")
    return area


@contextmanager
def quietly(*widgets: QWidget) -> Iterator[None]:
    """Change widgets from code without it counting as the user's doing."""
    before = [widget.blockSignals(True) for widget in widgets]
    try:
        yield
    finally:
        for widget, blocked in zip(widgets, before, strict=True):
            widget.blockSignals(blocked)

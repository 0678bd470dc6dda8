"""Labels, buttons and layouts. Whatever a recording or a user wrote stays plain text."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from html import escape

from PySide6.QtCore import QPointF, QRectF, QSize, Qt
from PySide6.QtGui import (
    QAction,
    QColor,
    QFont,
    QFontMetrics,
    QPainter,
    QPaintEvent,
    QPolygonF,
    QResizeEvent,
)
from PySide6.QtWidgets import (
    QBoxLayout,
    QFormLayout,
    QFrame,
    QHBoxLayout,
    QLabel,
    QLayout,
    QMenu,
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
    """Escape text for a tooltip. Qt would otherwise guess whether it is markup."""
    return f"<qt>{escape(text).replace(chr(10), '<br>')}</qt>" if text else ""


def literal(text: str) -> str:
    """Escape text for menus and buttons, where an ampersand would mark a shortcut."""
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
    """A one-line label that is elided when too long. Changing its text causes no relayout."""

    def __init__(self, role: str = "", align: Qt.AlignmentFlag = LEFT) -> None:
        super().__init__(alignment=align)
        self.setProperty("role", role)
        self._text = ""
        self.shorter = ""
        """Shown in place of a text that has no room."""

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
                text = self.fontMetrics().elidedText(self.shorter or text, mode, self.width() - 1)
            draw_text(painter, QRectF(self.rect()), text, colour, self.alignment())


class MenuLabel(QPushButton):
    """A line of small text that opens a menu. It is elided when too long."""

    def __init__(self, fill: Callable[[QMenu], object]) -> None:
        super().__init__(autoDefault=False)
        self.setProperty("role", "menu")
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.whole_text = ""
        self._fill = fill
        self.clicked.connect(self._pop_up)

    def setText(self, text: str) -> None:
        self.whole_text = text
        middle = Qt.TextElideMode.ElideMiddle
        super().setText(
            literal(self.fontMetrics().elidedText(f"{text} ▾", middle, self.width() - 4))
        )

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.setText(self.whole_text)

    def _pop_up(self) -> None:
        menu = popup_menu(self)
        self._fill(menu)
        menu.popup(self.mapToGlobal(self.rect().bottomLeft()))


def popup_menu(parent: QWidget) -> QMenu:
    """A menu for one use. It is deleted when it closes."""
    menu = QMenu(parent)
    menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    return menu


def add_checkable(menu: QMenu, text: str, checked: bool, picked: Callable[[], object]) -> None:
    action = menu.addAction(literal(text), picked)
    action.setCheckable(True)
    action.setChecked(checked)


def refill_on_show(menu: QMenu, fill: Callable[[QMenu], object]) -> None:
    def refill() -> None:
        for submenu in menu.findChildren(QMenu):
            submenu.deleteLater()
        menu.clear()
        fill(menu)

    menu.aboutToShow.connect(refill)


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
        cut = painter.fontMetrics().elidedText(
            shown, Qt.TextElideMode.ElideRight, int(area.width())
        )
        words = shown[: len(cut)].rpartition(" ")[0]
        shown = f"{words}…" if cut != shown and len(words) > len(cut) / 2 else cut
    painter.drawText(area, align, shown)


def diamond(painter: QPainter, x: float, y: float, size: float) -> None:
    painter.drawPolygon(
        QPolygonF(
            [QPointF(x + a * size, y + b * size) for a, b in ((-1, 0), (0, -1), (1, 0), (0, 1))]
        )
    )


def text_width(font: QFont, text: str) -> int:
    """The width of `text`. All digits are equally wide, so changing numbers share a cache entry."""
    return _width(font.toString(), text.translate(_ZEROS))


@lru_cache(1024)
def _width(font_text: str, text: str) -> int:
    font = QFont()
    font.fromString(font_text)
    return QFontMetrics(font).horizontalAdvance(text) + 1


def whole_words(font: QFont, text: str, width: float) -> str:
    """The text, without as many of its first words as it must lose to fit. The last one stays."""
    text = " ".join(text.splitlines())
    starts = [word.start() for word in re.finditer(r"(?<=[ _./:])[^ _./:]", text)]
    choices = [text, *(f"…{text[start:]}" for start in starts)]
    return next((each for each in choices if text_width(font, each) <= width), choices[-1])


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


Part = QWidget | QLayout | int | None
"""An item of a layout. A number is a gap in pixels, and `None` is a stretchable space."""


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


def form(*rows: tuple[str, QWidget | QLayout], label_width: int = 0) -> QFormLayout:
    layout = QFormLayout()
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setHorizontalSpacing(12)
    layout.setVerticalSpacing(5)
    layout.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
    layout.setLabelAlignment(LEFT)
    for title, field in rows:
        name = label(title, "field")
        name.setMinimumSize(label_width, 26)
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
    """Block the widgets' signals, so that changes from code are not taken for user input."""
    before = [widget.blockSignals(True) for widget in widgets]
    try:
        yield
    finally:
        for widget, blocked in zip(widgets, before, strict=True):
            widget.blockSignals(blocked)

"""A list of two-line entries that stays quick with any number of them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from PySide6.QtCore import (
    QModelIndex,
    QPersistentModelIndex,
    QRectF,
    QSize,
    QStringListModel,
    Qt,
    Signal,
)
from PySide6.QtGui import QColor, QFontMetrics, QIcon, QMouseEvent, QPainter, QPaintEvent, QPixmap
from PySide6.QtWidgets import QListView, QStyle, QStyledItemDelegate, QStyleOptionViewItem

from hfviewer.widgets.basic import CENTRE, RIGHT, draw_text, quietly, set_font, tip
from hfviewer.widgets.theme import colours

Index = QModelIndex | QPersistentModelIndex
_WRAPPED = Qt.TextFlag.TextWordWrap
_INDENT = 22
_SCROLLBAR = 10
"""The width reserved for the scrollbar, so that text does not rewrap when it appears."""
_MOST_LINES = 30
_NESTING = 12
_DETAIL_HEIGHT = 15
_KEPT_ROWS = 100
_BUTTON = QSize(36, 18)


@dataclass(frozen=True)
class Entry:
    title: str
    detail: str = ""
    mark: QColor | QIcon | None = None
    button: str = ""
    """The text of a small button at the right of a `wrapped` entry."""
    hint: str = ""
    """The tooltip, if it should say more than the entry."""
    _: KW_ONLY
    body: str = ""
    """A paragraph beneath a `wrapped` entry."""
    nested: bool = False
    unfolded: bool | None = None
    """For an entry that has others beneath it, whether they are listed."""


def _button_area(row: QRectF) -> QRectF:
    return QRectF(row.right() - _BUTTON.width() - 3, row.top() + 1, *_BUTTON.toTuple())


def _wrapping(metrics: QFontMetrics, text: str, width: int) -> Qt.TextFlag:
    """Lines break between words, unless a word is too long for a line."""
    fits = metrics.boundingRect(0, 0, width, 999, _WRAPPED, text).width() <= width
    return _WRAPPED if fits else Qt.TextFlag.TextWrapAnywhere


class _Model(QStringListModel):
    """Its strings are empty. They let Qt count the rows without a call into Python for each."""

    def __init__(self, parent: QListView, describe: Callable[[Any], Entry]) -> None:
        super().__init__(parent)
        self.keys: Sequence[Any] = []
        self.describe = describe

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if role not in (Qt.ItemDataRole.ToolTipRole, Qt.ItemDataRole.AccessibleTextRole):
            return None
        entry = self.describe(self.keys[index.row()])
        return tip(entry.hint or f"{entry.title}\n{entry.detail}".strip())


class _Delegate(QStyledItemDelegate):
    def __init__(self, view: Listing, model: _Model, style: str) -> None:
        super().__init__(view)
        self._view = view
        self._model = model
        self._style = style
        self._rows: dict[tuple[object, ...], QPixmap] = {}

    def _wrap_width(self, entry: Entry) -> int:
        return self._view.width() - _INDENT - _SCROLLBAR - (_NESTING if entry.nested else 0)

    def _title_width(self, entry: Entry) -> int:
        return self._wrap_width(entry) - (_BUTTON.width() if entry.button else 0)

    def _wrapped_height(self, text: str, width: int, pixels: int) -> int:
        font = self._view.font()
        font.setPixelSize(pixels)
        metrics = QFontMetrics(font)
        needed = metrics.boundingRect(0, 0, width, 999, _wrapping(metrics, text, width), text)
        return min(needed.height(), _MOST_LINES * metrics.lineSpacing()) if text else 0

    def _title_height(self, entry: Entry) -> int:
        if self._style != "wrapped":
            return self._view.fontMetrics().height()
        return self._wrapped_height(entry.title, self._title_width(entry), 12)

    def _muted_text(self, entry: Entry) -> str:
        return "\n".join(filter(None, (entry.detail, entry.body)))

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        entry = self._model.describe(self._model.keys[index.row()])
        below = _DETAIL_HEIGHT if self._style == "two lines" else 0
        if self._style == "wrapped":
            below = self._wrapped_height(self._muted_text(entry), self._wrap_width(entry), 11)
        return QSize(50, self._title_height(entry) + 8 + below)

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        """An edit repaints every row in view, so each is drawn once and then copied."""
        entry, ratio = (
            self._model.describe(self._model.keys[index.row()]),
            self._view.devicePixelRatio(),
        )
        lit = bool(
            option.state & (QStyle.StateFlag.State_Selected | QStyle.StateFlag.State_MouseOver)
        )
        mark = (
            entry.mark.cacheKey()
            if isinstance(entry.mark, QIcon)
            else entry.mark and entry.mark.rgba()
        )
        size = option.rect.size()
        key = (
            entry.title,
            entry.detail,
            entry.button,
            entry.body,
            entry.nested,
            entry.unfolded,
            mark,
            lit,
            size.toTuple(),
            ratio,
            colours.text,
        )
        if key not in self._rows:
            if len(self._rows) > _KEPT_ROWS:
                self._rows.clear()
            pixmap = self._rows[key] = QPixmap(size * ratio)
            pixmap.setDevicePixelRatio(ratio)
            pixmap.fill(Qt.GlobalColor.transparent)
            with QPainter(pixmap) as own:
                own.setFont(painter.font())
                self._draw(own, entry, QRectF(0, 0, size.width(), size.height()), lit)
        painter.drawPixmap(option.rect.topLeft(), self._rows[key])

    def _draw(self, painter: QPainter, entry: Entry, area: QRectF, lit: bool) -> None:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(Qt.PenStyle.NoPen)
        if lit:
            painter.setBrush(QColor(colours.control))
            painter.drawRoundedRect(area, 4, 4)
        area = area.adjusted(_NESTING if entry.nested else 0, 0, 0, 0)
        if isinstance(entry.mark, QIcon):
            entry.mark.paint(painter, int(area.left()) + 3, int(area.top()) + 4, 14, 14)
        elif entry.mark:
            painter.setBrush(entry.mark)
            painter.drawEllipse(QRectF(area.left() + 6, area.top() + 7, 8, 8))
        if entry.button:
            painter.setBrush(QColor(colours.accent))
            painter.drawRoundedRect(_button_area(area), 5, 5)
            set_font(painter, 12, bold=True)
            draw_text(painter, _button_area(area), entry.button, colours.on_accent, CENTRE)
        title = QRectF(
            area.left() + _INDENT,
            area.top() + 4,
            area.width() - _INDENT - 4,
            self._title_height(entry),
        )
        set_font(painter, 11)
        if self._style == "wrapped":
            self._draw_wrapped(painter, entry, area, title)
            return
        if self._style == "one line":
            draw_text(
                painter,
                title.adjusted(title.width() * 0.4, 0, 0, 0),
                entry.detail,
                colours.muted,
                RIGHT,
            )
            title.setWidth(
                max(
                    title.width() - painter.fontMetrics().horizontalAdvance(entry.detail) - 8,
                    title.width() * 0.4,
                )
            )
        else:
            draw_text(
                painter,
                QRectF(title.left(), title.bottom(), title.width(), _DETAIL_HEIGHT),
                entry.detail,
                colours.muted,
            )
        set_font(painter, 12)
        middle = Qt.TextElideMode.ElideMiddle
        shown = painter.fontMetrics().elidedText(entry.title, middle, int(title.width()))
        draw_text(painter, title, shown, colours.text)

    def _draw_wrapped(self, painter: QPainter, entry: Entry, area: QRectF, title: QRectF) -> None:
        if entry.unfolded is not None:
            arrow = QRectF(area.left() + 3, area.top() + 18, 14, _DETAIL_HEIGHT)
            draw_text(painter, arrow, "▾" if entry.unfolded else "▸", colours.muted, CENTRE)
        title.setWidth(self._title_width(entry))
        rest = QRectF(title.left(), title.bottom(), self._wrap_width(entry), area.height())
        for box, text, pixels, colour in (
            (title, entry.title, 12, colours.text),
            (rest, self._muted_text(entry), 11, colours.muted),
        ):
            set_font(painter, pixels)
            painter.setPen(QColor(colour))
            painter.drawText(box, _wrapping(painter.fontMetrics(), text, int(box.width())), text)


class Listing(QListView):
    """`style` is `one line`, `two lines` or `wrapped`. Entries are described when drawn."""

    button_clicked = Signal(object)
    """The key of the entry whose button was clicked."""

    def __init__(
        self,
        describe: Callable[[Any], Entry],
        style: str,
        clicked: Callable[[Any], object],
        activated: Callable[[Any], object] = lambda key: None,
    ) -> None:
        super().__init__(uniformItemSizes=style != "wrapped")
        self.setMouseTracking(True)
        self.setEditTriggers(QListView.EditTrigger.NoEditTriggers)
        self._model = _Model(self, describe)
        self._empty = ""
        self._pressed: Any = None
        self.setModel(self._model)
        self.setItemDelegate(_Delegate(self, self._model, style))
        self.setResizeMode(QListView.ResizeMode.Adjust)
        self.setVerticalScrollMode(QListView.ScrollMode.ScrollPerPixel)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setMinimumHeight(44)
        self.clicked.connect(lambda index: clicked(self.keys[index.row()]))
        self.activated.connect(lambda index: activated(self.keys[index.row()]))

    @property
    def keys(self) -> Sequence[Any]:
        return self._model.keys

    def sizeHint(self) -> QSize:
        return QSize(150, 80)

    def offer(self, keys: Sequence[Any], empty: str = "") -> None:
        if keys != self.keys:
            before = len(self.keys)
            self.selectionModel().reset()
            if len(keys) < before:
                self._model.removeRows(len(keys), before - len(keys))
            self._model.keys = keys
            if len(keys) > before:
                self._model.insertRows(before, len(keys) - before)
            self.scheduleDelayedItemsLayout()
        self.set_empty_text(empty)

    def set_empty_text(self, text: str) -> None:
        self._empty = text
        self.viewport().update()

    def chosen(self) -> list[Any]:
        return [self.keys[index.row()] for index in self.selectedIndexes()]

    def choose(self, keys: Sequence[Any]) -> None:
        if set(keys) != set(self.chosen()):
            with quietly(self):
                self.clearSelection()
                for index in (
                    self._model.index(self.keys.index(k)) for k in keys if k in self.keys
                ):
                    self.selectionModel().select(index, self.selectionModel().SelectionFlag.Select)
                    self.scrollTo(index)

    def button_area(self, index: Index) -> QRectF:
        """Empty if the entry has no button."""
        has_one = index.isValid() and self._model.describe(self.keys[index.row()]).button
        return _button_area(QRectF(self.visualRect(index))) if has_one else QRectF()

    def _button_at(self, event: QMouseEvent) -> Any:
        index = self.indexAt(event.position().toPoint())
        on_button = self.button_area(index).contains(event.position())
        is_left = event.button() == Qt.MouseButton.LeftButton
        return self.keys[index.row()] if on_button and is_left else None

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._pressed = self._button_at(event)
        if self._pressed is None:
            super().mousePressEvent(event)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        # The first click may have removed its entry, and the second must not act on the next one.
        if self._button_at(event) is None:
            super().mouseDoubleClickEvent(event)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        pressed = self._pressed
        self._pressed = None
        if pressed is None:
            super().mouseReleaseEvent(event)
        elif pressed == self._button_at(event):
            self.button_clicked.emit(pressed)

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        if not self.keys:
            with QPainter(self.viewport()) as painter:
                set_font(painter, 11)
                painter.setPen(QColor(colours.muted))
                painter.drawText(
                    self.viewport().rect().adjusted(4, 4, -4, 0), _WRAPPED, self._empty
                )

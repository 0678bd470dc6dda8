"""A list of measurements in seconds, each with an error bar on one shared, linear axis."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import QEvent, QObject, QRectF, QSize, QStringListModel, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QResizeEvent, QShowEvent
from PySide6.QtWidgets import QListView, QStyle, QStyledItemDelegate, QStyleOptionViewItem, QWidget

from hfviewer.render.ticks import TickRule, Ticks, round_up, time_ticks
from hfviewer.widgets.basic import column, draw_text, quietly, set_font, tip, whole_words
from hfviewer.widgets.chart_data import Bar
from hfviewer.widgets.listing import Index
from hfviewer.widgets.theme import colours, faded

if TYPE_CHECKING:
    from hfviewer.widgets.error_bar_view import ErrorBarView

_ROW_HEIGHT = 34
_LINE_HEIGHT = 15
_AXIS_HEIGHT = 16
_TEXT_SHARE = 0.47
_END_MARGIN = 24
"""Room beyond each end of the axis, for half of a label or an arrow."""
_LEAST_REACH = 0.01
"""A narrower axis would make errors that do not matter look large."""
_MOST_RATIO = 200
"""A value this many times another would squeeze that one into a pixel, so it is left off scale."""


def axis_range(bars: Sequence[Bar], centred: bool) -> tuple[float, float]:
    """Round limits for the bars' values, except those that dwarf the rest."""
    extents = [
        max(abs(bar.value) + bar.uncertainty, _LEAST_REACH)
        for bar in bars
        if bar.value is not None and bar.uncertainty
    ]
    extents = extents or [max(abs(guess), _LEAST_REACH) for bar in bars for guess in bar.guesses]
    limit = _MOST_RATIO * min(extents, default=0)
    reach = round_up(max((each for each in extents if each <= limit), default=_LEAST_REACH))
    negative = any(bar.value is not None and bar.value < 0 for bar in bars)
    return -reach if centred or negative else 0, reach


def _draw_elided(painter: QPainter, area: QRectF, text: str, colour: str) -> None:
    """A result ends with "early" or "late"."""
    middle = Qt.TextElideMode.ElideMiddle
    draw_text(
        painter, area, painter.fontMetrics().elidedText(text, middle, int(area.width()) - 2), colour
    )


class _Model(QStringListModel):
    """Its strings are empty. They let Qt count the rows without a call into Python for each."""

    bars: Sequence[Bar] = ()

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if role not in (Qt.ItemDataRole.ToolTipRole, Qt.ItemDataRole.AccessibleTextRole):
            return None
        bar = self.bars[index.row()]
        return tip(f"{bar.title}\n{bar.hint or bar.detail}".strip())


class _Delegate(QStyledItemDelegate):
    def __init__(self, owner: ErrorBars) -> None:
        super().__init__(owner)
        self._owner = owner

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        return QSize(50, _ROW_HEIGHT)

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        bar, area = self._owner.bars[index.row()], QRectF(option.rect)
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(Qt.PenStyle.NoPen)
        if option.state & QStyle.StateFlag.State_Selected:
            painter.setBrush(faded(colours.accent, 46))
            painter.drawRoundedRect(area, 5, 5)
        elif option.state & QStyle.StateFlag.State_MouseOver:
            painter.setBrush(QColor(colours.control))
            painter.drawRoundedRect(area, 5, 5)
        # The title has the whole width, because the names of ROS topics are long.
        title = QRectF(6, area.top() + 2, area.width() - 12, _LINE_HEIGHT)
        detail = title.translated(0, _LINE_HEIGHT)
        set_font(painter, 12, bold=True)
        draw_text(
            painter, title, whole_words(painter.font(), bar.title, title.width()), colours.text
        )
        set_font(painter, 11)
        if not bar.is_drawn:
            draw_text(painter, detail, bar.detail, bar.colour or colours.muted)
        else:
            detail.setRight(area.width() * _TEXT_SHARE)
            _draw_elided(painter, detail, bar.detail, bar.colour or colours.muted)
        painter.restore()


class ErrorBars(QWidget):
    """It grows to `most_rows` and then scrolls. A value beyond the axis is drawn as an arrow."""

    def __init__(
        self,
        most_rows: int,
        legend: str,
        centred: bool,
        clicked: Callable[[Any], object] | None = None,
    ) -> None:
        super().__init__()
        self._most_rows = most_rows
        self._centred = centred
        self.legend = legend
        self.tick_rule: TickRule = time_ticks
        self.range = axis_range([], centred)
        self.view: ErrorBarView | None = None
        self._model = _Model(self)
        self.list = QListView(uniformItemSizes=True)
        self.list.setModel(self._model)
        self.list.setItemDelegate(_Delegate(self))
        self.list.setMouseTracking(True)
        self.list.setEditTriggers(QListView.EditTrigger.NoEditTriggers)
        self.list.setVerticalScrollMode(QListView.ScrollMode.ScrollPerPixel)
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.list.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.list.setFixedHeight(0)
        if clicked:
            self.list.clicked.connect(lambda index: clicked(self.bars[index.row()].key))
            self.list.activated.connect(lambda index: clicked(self.bars[index.row()].key))
        else:
            self.list.setSelectionMode(QListView.SelectionMode.NoSelection)
        self._chosen: object = None
        self._layout = column(self.list)
        self.setLayout(self._layout)
        self.list.verticalScrollBar().valueChanged.connect(self._draw_bars)
        self.list.viewport().installEventFilter(self)

    @property
    def bars(self) -> Sequence[Bar]:
        return self._model.bars

    @property
    def ticks(self) -> Ticks:
        drawn = any(bar.is_drawn for bar in self.bars)
        return self.tick_rule(*self.range, 3) if drawn else []

    def x_of(self, value: float) -> float:
        width, (low, high) = self.list.viewport().width(), self.range
        left, right = width * _TEXT_SHARE + _END_MARGIN / 2, width - _END_MARGIN
        return left + (value - low) / (high - low) * (right - left)

    def offer(self, bars: Sequence[Bar], chosen: object = None) -> None:
        before = len(self.bars)
        if len(bars) < before:
            self._model.removeRows(len(bars), before - len(bars))
        self._model.bars = bars
        if len(bars) > before:
            self._model.insertRows(before, len(bars) - before)
        self.range = axis_range(bars, self._centred)
        # Half a row shows that there are more.
        rows = len(bars) if len(bars) <= self._most_rows else self._most_rows - 0.5
        self.list.setFixedHeight(round(rows * _ROW_HEIGHT))
        self._layout.setContentsMargins(0, 0, 0, _AXIS_HEIGHT if self.ticks else 0)
        self._choose(chosen)
        self._draw_bars()
        self.list.viewport().update()
        self.update()

    def _choose(self, key: object) -> None:
        with quietly(self.list):
            self.list.clearSelection()
            for at, bar in enumerate(self.bars):
                if key is not None and bar.key == key:
                    index, selection = self._model.index(at), self.list.selectionModel()
                    selection.select(index, selection.SelectionFlag.Select)
                    if key != self._chosen:
                        self.list.scrollTo(index)
        self._chosen = key

    def _draw_bars(self) -> None:
        if self.view is None and self.ticks and self.isVisible():
            # Importing pyqtgraph takes 0.2 s, which must not delay the first image.
            from hfviewer.widgets.error_bar_view import ErrorBarView

            self.view = ErrorBarView(self)
        if self.view is None:
            return
        self.view.setGeometry(self.rect())
        self.view.setVisible(bool(self.ticks))
        scrolled = self.list.verticalScrollBar().value()
        first = scrolled // _ROW_HEIGHT
        in_sight = {
            (at + 1) * _ROW_HEIGHT - _LINE_HEIGHT / 2 - 2 - scrolled: bar
            for at, bar in enumerate(self.bars[first : first + self._most_rows + 1], first)
            if bar.is_drawn
        }
        left, right = map(self.x_of, self.range)
        if self.ticks and left < right:
            area = QRectF(left, 0, right - left, self.list.height())
            self.view.show_bars(in_sight, area, self.range, self.ticks)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """The list's viewport also changes its width when the scrollbar comes or goes."""
        if event.type() == QEvent.Type.Resize:
            self._draw_bars()
        return False

    def showEvent(self, event: QShowEvent) -> None:
        self._draw_bars()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._draw_bars()

    def paintEvent(self, event: QPaintEvent) -> None:
        if not self.ticks:
            return
        with QPainter(self) as painter:
            set_font(painter, 10)
            top = self.height() - _AXIS_HEIGHT
            room = self.x_of(self.range[0]) - _END_MARGIN - 8
            draw_text(painter, QRectF(6, top, room, _AXIS_HEIGHT), self.legend, colours.muted)

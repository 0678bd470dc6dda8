"""The tree's widget. Its items are made when their parent is first opened."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from PySide6.QtCore import QEvent, QMimeData, QModelIndex, QPointF, QRect, QRectF, QSize, Qt
from PySide6.QtGui import QColor, QHelpEvent, QPainter, QPen
from PySide6.QtWidgets import (
    QAbstractItemView,
    QStyledItemDelegate,
    QToolTip,
    QTreeWidget,
    QTreeWidgetItem,
)

from hfcore.model.channel import outline
from hfcore.model.column_sets import column_units
from hfviewer.inspector.channels import nodes
from hfviewer.inspector.channels.nodes import Node
from hfviewer.state.plots import Field, as_mime_data
from hfviewer.state.session import Session
from hfviewer.widgets.basic import RIGHT, draw_text, set_font, text_width, tip
from hfviewer.widgets.theme import channel_colour, colours, faded

ROW_HEIGHT = 21
_INDENT = 13


class Item(QTreeWidgetItem):
    def __init__(self, node: Node) -> None:
        super().__init__([node.title])
        self.node = node
        if node.find_children:
            self.setChildIndicatorPolicy(QTreeWidgetItem.ChildIndicatorPolicy.ShowIndicator)


class _RowSize(QStyledItemDelegate):
    def sizeHint(self, option: Any, index: Any) -> QSize:
        return QSize(40, ROW_HEIGHT)


class ChannelTree(QTreeWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.setHeaderHidden(True)
        self.setUniformRowHeights(True)
        self.setIndentation(_INDENT)
        self._session = session
        self.values: dict[Field, str] = {}
        self.open_keys: dict[object, bool] = {}
        """What the user has opened or closed."""
        self._open_kinds: Sequence[int] = ()
        self.setItemDelegate(_RowSize(self))
        self.setSelectionMode(QAbstractItemView.SelectionMode.ExtendedSelection)
        self.setDragDropMode(QAbstractItemView.DragDropMode.DragOnly)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.setExpandsOnDoubleClick(False)
        self.setMinimumHeight(3 * ROW_HEIGHT)
        self.itemExpanded.connect(self._toggled)
        self.itemCollapsed.connect(self._toggled)

    def show_nodes(self, roots: Sequence[Node], open_kinds: Sequence[int]) -> None:
        """The selection and the scroll position are kept where they can be."""
        chosen = {node.key for node in self.chosen()}
        scrolled = self.verticalScrollBar().value()
        self._open_kinds = open_kinds
        self.blockSignals(True)
        self.clear()
        self._fill(self.invisibleRootItem(), roots)
        for item in self.made_items() if chosen else ():
            item.setSelected(item.node.key in chosen)
        self.blockSignals(False)
        self.executeDelayedItemsLayout()
        self.verticalScrollBar().setValue(scrolled)

    def _fill(self, parent: QTreeWidgetItem, children: Sequence[Node]) -> None:
        items = [Item(node) for node in children]
        parent.addChildren(items)
        for item in items:
            node = item.node
            usual = node.opened or node.kind in self._open_kinds
            if node.find_children and self.open_keys.get(node.key, usual):
                self._fill(item, node.children)
                item.setExpanded(True)

    def _toggled(self, item: Item) -> None:
        self.open_keys[item.node.key] = item.isExpanded()
        if item.isExpanded() and not item.childCount():
            self._fill(item, item.node.children)

    def made_items(self, parent: QTreeWidgetItem | None = None) -> Iterator[Item]:
        parent = parent or self.invisibleRootItem()
        for at in range(parent.childCount()):
            if isinstance(item := parent.child(at), Item):
                yield item
                yield from self.made_items(item)

    def items_in_view(self) -> Iterator[Item]:
        item = self.itemAt(self.viewport().width() - 2, 1)
        while isinstance(item, Item) and self.visualItemRect(item).top() < self.viewport().height():
            yield item
            item = self.itemBelow(item)

    def chosen(self) -> list[Node]:
        return [item.node for item in self.selectedItems() if isinstance(item, Item)]

    def select_channel(self, name: str) -> None:
        """Open the namespaces above a channel, and select it."""
        parent: QTreeWidgetItem | None = self.invisibleRootItem()
        while parent:
            items = [
                i for n in range(parent.childCount()) if isinstance(i := parent.child(n), Item)
            ]
            if own := [i for i in items if i.node.kind == nodes.CHANNEL and i.node.channel == name]:
                self.setCurrentItem(own[0])
                return
            spaces = (i for i in items if i.node.kind == nodes.NAMESPACE and i.node.path)
            if parent := next((i for i in spaces if name.startswith(i.node.path)), None):
                parent.setExpanded(True)
        self.clearSelection()

    def mimeData(self, items: Sequence[QTreeWidgetItem]) -> QMimeData:
        chosen = [item.node for item in items if isinstance(item, Item)]
        rows = nodes.rows_of(chosen, self._session.document.frame.channels)
        return as_mime_data(rows, [node.channel for node in chosen if node.kind == nodes.CHANNEL])

    def detail(self, node: Node) -> str:
        channel = self._session.document.frame.channels.get(node.channel)
        if node.value:
            return self.values.get(node.value, "")
        if channel is not None and node.kind == nodes.CHANNEL:
            return nodes.detail(channel)
        return ""

    def drawRow(self, painter: QPainter, option: Any, index: QModelIndex | Any) -> None:
        item = self.itemFromIndex(index)
        if not isinstance(item, Item):
            return
        node, area = item.node, QRectF(self.visualRect(index)).adjusted(0, 0, -4, 0)
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(Qt.PenStyle.NoPen)
        if item.isSelected():
            painter.setBrush(faded(colours.accent, 45))
            painter.drawRoundedRect(QRectF(option.rect), 4, 4)
        if node.kind == nodes.CHANNEL and node.channel in self._session.document.sensors:
            painter.setBrush(channel_colour(list(self._session.document.sensors), node.channel))
            painter.drawEllipse(QPointF(area.left() + 4, area.center().y()), 3, 3)
            area.setLeft(area.left() + 11)
        if node.find_children:
            self._draw_arrow(painter, self.visualRect(index), item.isExpanded())
        set_font(painter, 12)
        title_width = text_width(painter.font(), node.title)
        set_font(painter, 11)
        detail = self.detail(node)
        detail_width = text_width(painter.font(), detail)
        # A name matters more than a rate, and a number is never cut.
        if node.kind == nodes.TEXT:
            detail_width = int(min(detail_width, max(area.width() - title_width - 8, 40)))
        if node.value or title_width + detail_width + 6 <= area.width():
            right = area.adjusted(area.width() - detail_width, 0, 0, 0)
            draw_text(painter, right, detail, colours.muted, RIGHT)
            area.setRight(right.left() - 4)
        set_font(painter, 12)
        title = node.title
        if title_width > area.width():
            middle = Qt.TextElideMode.ElideMiddle
            title = painter.fontMetrics().elidedText(title, middle, int(area.width()) - 2)
        quiet = node.kind in (nodes.NOTE, nodes.ALL_FIELDS, nodes.TEXT)
        draw_text(painter, area, title, colours.muted if quiet else colours.text)
        painter.restore()

    def _draw_arrow(self, painter: QPainter, area: QRect, is_open: bool) -> None:
        centre = QPointF(area.left() - _INDENT / 2, area.top() + ROW_HEIGHT / 2)
        corners = (
            [(-3, -1.5), (0, 1.5), (3, -1.5)] if is_open else [(-1.5, -3), (1.5, 0), (-1.5, 3)]
        )
        painter.setPen(QPen(QColor(colours.muted), 1.3))
        painter.drawPolyline([centre + QPointF(*corner) for corner in corners])

    def viewportEvent(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and isinstance(item := self.itemAt(event.pos()), Item):
            QToolTip.showText(event.globalPos(), tip(self.explain(item.node)), self)
            return True
        return super().viewportEvent(event)

    def explain(self, node: Node) -> str:
        channel = self._session.document.frame.channels.get(node.channel)
        if channel is None or node.kind in (nodes.NOTE, nodes.ALL_FIELDS):
            return node.title
        if node.kind == nodes.CHANNEL:
            clock = "on receive times" if channel.metadata.get("clock") == "receive" else ""
            lines = [node.channel, str(channel.metadata.get("type", "")), outline(channel), clock]
        else:
            name = node.value.name if node.value else node.title
            unit = column_units(channel).get(name, "")
            lines = [f"{node.channel}: {name or node.title}", f"{self.detail(node)} {unit}".strip()]
        return "\n".join(filter(None, lines))

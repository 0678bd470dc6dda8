"""The view of a message's tree."""

from __future__ import annotations

from collections.abc import Callable

from PySide6.QtCore import QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QKeyEvent, QMouseEvent, QPainter

from hfcore.model.field_paths import is_absent, is_number
from hfcore.model.messages import FieldPath, Message
from hfviewer.panels.message.outline import Node, outline, usually_open
from hfviewer.widgets.basic import RIGHT, draw_text, text_width
from hfviewer.widgets.row_view import RowView
from hfviewer.widgets.theme import colours

_INDENT = 12
_SHORTEST_NAME = 30
_GAP = 8
_CLOSED_ARROW = ((-2, -3.5), (2.5, 0), (-2, 3.5))


class MessageTree(RowView):
    activated = Signal(object)
    """A `Node` with no children was double-clicked."""

    def __init__(self, opened: set[str] | None, unit_of: Callable[[FieldPath], str]) -> None:
        super().__init__()
        self.opened = opened
        """The keys of the open branches, also of those that this message lacks."""
        self.nodes: list[Node] = []
        self._unit_of = unit_of
        self._about: list[Node] = []
        self._message: Message = {}
        self._current_key: str | None = None
        self._wanted_top = 0
        """Where the user scrolled to. A short message must not make the view forget it."""
        self._resizing = False
        self.picked.connect(self._note_current)
        self.verticalScrollBar().valueChanged.connect(self._note_top)

    @property
    def current_node(self) -> Node | None:
        return None if self.current is None else self.nodes[self.current]

    def show_message(self, about: list[Node], message: Message) -> None:
        self._about = about
        self._message = message
        if self.opened is None and message:
            self.opened = usually_open(message)
        self.nodes = [*about, *outline(message, self.opened or ())]
        keys = (at for at, node in enumerate(self.nodes) if node.key == self._current_key)
        self.current = next(keys, None) if self._current_key else None
        self.set_count(len(self.nodes))

    def set_count(self, count: int) -> None:
        self._resizing = True
        super().set_count(count)
        self.verticalScrollBar().setValue(self._wanted_top)
        self._resizing = False

    def _note_top(self, top: int) -> None:
        if not self._resizing:
            self._wanted_top = top

    def _note_current(self, index: int) -> None:
        self._current_key = self.nodes[index].key

    def _toggle(self, node: Node) -> None:
        self.opened = (self.opened or set()) ^ {node.key}
        self._wanted_top = self.top
        self.show_message(self._about, self._message)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        index = self.index_at(event.position().toPoint())
        if index is not None:
            self.pick(index)
            if self.nodes[index].size and event.button() == Qt.MouseButton.LeftButton:
                self._toggle(self.nodes[index])

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        index = self.index_at(event.position().toPoint())
        is_leaf = index is not None and not self.nodes[index].size
        if index is not None and is_leaf and event.button() == Qt.MouseButton.LeftButton:
            self.activated.emit(self.nodes[index])

    def keyPressEvent(self, event: QKeyEvent) -> None:
        node = self.current_node
        if node is None or event.key() not in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            super().keyPressEvent(event)
        elif node.size:
            self._toggle(node)
        else:
            self.activated.emit(node)

    def hint(self, index: int) -> str:
        node = self.nodes[index]
        name = node.key if node.path else node.name
        return f"{name}\n{node.text} {self._unit_of(node.path)}".strip()

    def draw_row(self, painter: QPainter, area: QRectF, index: int) -> None:
        node, font = self.nodes[index], painter.font()
        area = area.adjusted(_INDENT * (node.depth + 1) + 2, 0, -4, 0)
        if node.size:
            self._draw_arrow(painter, QPointF(area.left() - 7, area.center().y()), node)
        # A number is shown whole or not at all. Text gives way to its name.
        text, name_width = node.text, text_width(font, node.name[:100])
        width: float = text_width(font, text[:100])
        if isinstance(node.value, str) and node.path:
            width = min(width, max(area.width() - name_width - _GAP, area.width() / 2))
        elif width + _GAP + min(name_width, _SHORTEST_NAME) > area.width():
            text, width = "…", text_width(font, "…")  # The tooltip has it.
        faint = node.size or is_absent(node.value) or not node.path
        value_area = QRectF(area.right() - width, area.top(), width, area.height())
        draw_text(painter, value_area, text, colours.muted if faint else colours.text, RIGHT)
        area.setRight(value_area.left() - _GAP)
        draw_text(painter, area, node.name, colours.text if node.path else colours.muted)
        unit = self._unit_of(node.path) if is_number(node.value) else ""
        area.setLeft(area.left() + name_width + _GAP)
        if unit and unit not in node.name and text_width(font, unit) < area.width():
            draw_text(painter, area, unit, colours.muted)

    def _draw_arrow(self, painter: QPainter, centre: QPointF, node: Node) -> None:
        is_open = node.key in (self.opened or ())
        corners = [QPointF(y, x) if is_open else QPointF(x, y) for x, y in _CLOSED_ARROW]
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(QColor(colours.muted))
        painter.drawPolygon([centre + corner for corner in corners])

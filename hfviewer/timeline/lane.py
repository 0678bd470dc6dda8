"""One row of the timeline."""

from __future__ import annotations

from collections.abc import Callable

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QPainter

from hfviewer.state.session import Session
from hfviewer.timeline.axis import Axis

Drag = Callable[[int], object]
"""Called with the pointer's time while it is dragged."""


class Lane:
    height = 18
    slack = 0
    """How much of its height it gives up where room is short."""
    muted = bold = False

    def __init__(self, session: Session, title: str) -> None:
        self.session, self.title = session, title

    @property
    def selected(self) -> bool:
        return False

    @property
    def figure(self) -> str:
        """Stands at the right end."""
        return ""

    def paint(self, painter: QPainter, area: QRectF, axis: Axis) -> None:
        """Draw between the title and the figure."""

    def select(self) -> None:
        """The lane or its title was clicked."""

    def activate(self) -> None:
        """It was double-clicked."""

    def grab(self, at: QPointF, axis: Axis, modifiers: Qt.KeyboardModifier) -> Drag | None:
        """`at.y()` counts from the lane's top. Without a drag of its own, the pointer scrubs."""
        return None

    def resizes(self, at: QPointF, axis: Axis) -> bool:
        return False

    def explain(self, at: QPointF, axis: Axis) -> str:
        return ""

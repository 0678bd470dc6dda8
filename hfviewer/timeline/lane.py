"""One row of the timeline."""

from __future__ import annotations

from collections.abc import Callable

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QPainter

from hfviewer.state.session import Session
from hfviewer.timeline.axis import Axis

Drag = Callable[[int], object]
"""Called with the pointer's time while it is dragged."""
REACH = 5
"""How many pixels from a keyframe or a range's end the pointer still grabs it."""


class Lane:
    height = 18
    slack = 0
    """How many pixels of its height the lane can give up when space is short."""
    muted = bold = False

    def __init__(self, session: Session, title: str) -> None:
        self.session, self.title = session, title

    @property
    def selected(self) -> bool:
        return False

    @property
    def figure(self) -> str:
        """The text at the lane's right end, such as a percentage."""
        return ""

    def paint(self, painter: QPainter, area: QRectF, axis: Axis) -> None:
        """Draw between the title and the figure."""

    def select(self) -> None:
        """Handle a click on the lane or its title."""

    def activate(self) -> None:
        """Handle a double click."""

    def activate_title(self) -> None:
        """Handle a double click on the title."""
        self.activate()

    def grab(self, at: QPointF, axis: Axis, modifiers: Qt.KeyboardModifier) -> Drag | None:
        """Start a drag, or return `None` to let the pointer scrub.

        `at.y()` is measured from the lane's top.
        """
        return None

    def resizes(self, at: QPointF, axis: Axis) -> bool:
        return False

    def explain(self, at: QPointF, axis: Axis) -> str:
        return ""

"""One view of a cuboid, with handles. A drag only previews; its release is one edit."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QPen,
    QResizeEvent,
    QWheelEvent,
)
from PySide6.QtWidgets import QSizePolicy, QWidget

from hfcore.editing.cuboids import place_cuboid
from hfcore.geometry import cuboid
from hfcore.model.annotations.tracks import Track
from hfcore.timing.units import Array
from hfviewer.panels.marks import LINE_STYLES
from hfviewer.render.cuboid_views import Facing
from hfviewer.state.session import Session
from hfviewer.widgets.basic import CENTRE, draw_text, set_font
from hfviewer.widgets.theme import as_image, colours, faded
from hfviewer.widgets.track_colours import track_colour

_REACH = 7
_TURN_HANDLE = 22
"""How many pixels ahead of the cuboid the handle that turns it lies."""
_SMALLEST_M = 0.02
_CURSORS = Qt.CursorShape
MOVE, TURN = (0, 0), (2, 0)
"""The other handles are the sides that they move: -1, 0 or 1 across the screen, and up it."""


@dataclass(frozen=True, eq=False)
class ShownCuboid:
    track: Track
    row: int
    geometry: Array
    origin: str
    pixels: Array
    pixels_per_metre: float


@dataclass
class Drag:
    handle: tuple[int, int]
    start: QPointF
    now: QPointF


class CuboidView(QWidget):
    resized = Signal()
    zoomed = Signal(float)

    def __init__(self, session: Session, facing: Facing) -> None:
        super().__init__(mouseTracking=True)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self._session = session
        self._facing = facing
        self._axes = [facing.across, facing.up]
        self.shown: ShownCuboid | None = None
        self._drag: Drag | None = None
        session.cancelled.connect(self._cancel)

    def _cancel(self) -> None:
        self._drag = None
        self.update()

    def show_cuboid(self, shown: ShownCuboid | None) -> None:
        old = self.shown
        if not (old and shown and (old.track, old.row) == (shown.track, shown.row)):
            self._drag = None
        if shown is not old:
            self.shown = shown
            self.update()

    @property
    def _is_editable(self) -> bool:
        """A drag starts from what is on screen, so that must be the track as it is now."""
        track = self.shown.track if self.shown else None
        current = track and self._session.document.edits.tracks.get(track.id) is track
        return bool(track and current and track.id not in self._session.selection.now.locked)

    def handle_point(self, handle: tuple[int, int]) -> QPointF:
        assert self.shown
        half = self.shown.geometry[cuboid.SIZE][self._axes] * self.shown.pixels_per_metre / 2
        x, y = (half[0] + _TURN_HANDLE, 0) if handle == TURN else half * handle
        return QRectF(self.rect()).center() + QPointF(x, -y)

    def _handle_at(self, at: QPointF) -> tuple[int, int] | None:
        if not self._is_editable:
            return None
        if (
            self._facing.name == "top"
            and (at - self.handle_point(TURN)).manhattanLength() < 2 * _REACH
        ):
            return TURN
        rect = QRectF(self.handle_point((-1, 1)), self.handle_point((1, -1)))
        if not rect.adjusted(-_REACH, -_REACH, _REACH, _REACH).contains(at):
            return None
        # A small cuboid keeps its middle for moving.
        dx, dy = min(_REACH, rect.width() / 4), min(_REACH, rect.height() / 4)
        inner = rect.adjusted(dx, dy, -dx, -dy)
        across = (at.x() > inner.right()) - (at.x() < inner.left())
        return across, (at.y() < inner.top()) - (at.y() > inner.bottom())

    def _dragged(self, shown: ShownCuboid) -> tuple[Array, Array, float]:
        """The cuboid's size, its shift along its own axes and its turn, after the drag so far."""
        size, shift, drag = shown.geometry[cuboid.SIZE].copy(), np.zeros(3), self._drag
        if drag is None:
            return size, shift, 0.0
        if drag.handle == TURN:
            start, now = (at - QRectF(self.rect()).center() for at in (drag.start, drag.now))
            return size, shift, np.arctan2(start.y(), start.x()) - np.arctan2(now.y(), now.x())
        by = drag.now - drag.start
        metres = np.array([by.x(), -by.y()]) / shown.pixels_per_metre
        if drag.handle == MOVE:
            shift[self._axes] = metres
        else:
            growth = np.maximum(metres * drag.handle, np.minimum(_SMALLEST_M - size[self._axes], 0))
            size[self._axes] += growth
            shift[self._axes] = growth * drag.handle / 2
        return size, shift, 0.0

    def mousePressEvent(self, event: QMouseEvent) -> None:
        at = event.position()
        if event.button() == Qt.MouseButton.RightButton and self.shown:
            self._session.commands.run("track_menu")
        elif event.button() == Qt.MouseButton.LeftButton and (handle := self._handle_at(at)):
            self._session.playhead.play(False)
            self._drag = Drag(handle, at, at)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._drag:
            self._drag.now = event.position()
            self.update()
            return
        cursors: dict[tuple[int, int] | None, Qt.CursorShape] = {
            None: _CURSORS.ArrowCursor,
            MOVE: _CURSORS.SizeAllCursor,
            TURN: _CURSORS.PointingHandCursor,
            **dict.fromkeys([(1, 0), (-1, 0)], _CURSORS.SizeHorCursor),
            **dict.fromkeys([(0, 1), (0, -1)], _CURSORS.SizeVerCursor),
            **dict.fromkeys([(1, 1), (-1, -1)], _CURSORS.SizeBDiagCursor),
        }
        self.setCursor(cursors.get(self._handle_at(event.position()), _CURSORS.SizeFDiagCursor))

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        drag, shown = self._drag, self.shown
        if drag and shown and self._is_editable and event.position() != drag.start:
            drag.now = event.position()
            size, shift, turn = self._dragged(shown)
            geometry = cuboid.turned(cuboid.shifted(shown.geometry, shift), turn)
            geometry[cuboid.SIZE] = size
            name = {MOVE: "Move cuboid", TURN: "Turn cuboid"}.get(drag.handle, "Resize cuboid")
            with self._session.document.editing(name) as editor:
                place_cuboid(editor.history, shown.track.id, shown.row, geometry.tolist(), True)
        self._cancel()

    def wheelEvent(self, event: QWheelEvent) -> None:
        if self._drag is None:
            self.zoomed.emit(1.15 ** (event.angleDelta().y() / 120))

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.resized.emit()

    def paintEvent(self, event: QPaintEvent) -> None:
        area = QRectF(self.rect())
        with QPainter(self) as painter:
            painter.fillRect(area, QColor(colours.well))
            set_font(painter, 11)
            if self.shown:
                image = as_image(self.shown.pixels)
                image.setDevicePixelRatio(self.devicePixelRatioF())
                target = QRectF(QPointF(), image.deviceIndependentSize())
                target.moveCenter(area.center())
                painter.drawImage(target.topLeft(), image)
            elif self._facing.name == "side":
                draw_text(painter, area, "Select a cuboid", colours.muted, CENTRE)
            caption = self._caption()
            line = QRectF(0, 0, painter.fontMetrics().horizontalAdvance(caption) + 12, 16)
            painter.fillRect(line, faded(colours.well, 215))
            draw_text(painter, line, caption, colours.muted, CENTRE)
            if self.shown:
                self._paint_cuboid(painter, self.shown)

    def _caption(self) -> str:
        """The view's name, and during a drag its result."""
        if self.shown is None or self._drag is None:
            return self._facing.name
        size, shift, turn = self._dragged(self.shown)
        if self._drag.handle == TURN:
            return f"{np.degrees(turn):+.1f}°"
        if self._drag.handle == MOVE:
            return f"{np.linalg.norm(shift):.2f} m"
        return " × ".join(f"{metres:.2f}" for metres in size[self._axes]) + " m"

    def _paint_cuboid(self, painter: QPainter, shown: ShownCuboid) -> None:
        size, shift, turn = self._dragged(shown)
        scale = shown.pixels_per_metre
        (x, y), (width, height) = shift[self._axes] * scale, size[self._axes] * scale
        colour = track_colour(self._session, shown.track)
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.translate(QRectF(self.rect()).center() + QPointF(x, -y))
        painter.rotate(-np.degrees(turn))
        painter.setPen(QPen(colour, 1.5, LINE_STYLES.get(shown.origin, Qt.PenStyle.SolidLine)))
        painter.drawRect(QRectF(-width / 2, -height / 2, width, height))
        if shown.track.id not in self._session.selection.now.locked:
            if self._facing.name == "top":
                tip = QPointF(width / 2 + _TURN_HANDLE, 0)
                painter.setPen(QPen(colour, 1.5))
                painter.setBrush(colour)
                painter.drawLine(QPointF(width / 2, 0), tip)
                painter.drawEllipse(tip, 3.5, 3.5)
            painter.setPen(faded("black", 170))
            painter.setBrush(QColor("white"))
            for across, up in ((1, 0), (-1, 0), (0, 1), (0, -1)):
                painter.drawRect(QRectF(across * width / 2 - 3, up * height / 2 - 3, 6, 6))
        painter.restore()

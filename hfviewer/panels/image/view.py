"""An image view with zoom, pan and a pixel readout. `BoxTool` handles its boxes."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from PySide6.QtCore import QEvent, QPointF, QRect, QRectF, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QImage,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QResizeEvent,
    QTransform,
    QWheelEvent,
)
from PySide6.QtWidgets import QWidget

from hfcore.scene.cuboids import ImageCuboid
from hfcore.timing.units import Array
from hfviewer.panels.base import draw_notice
from hfviewer.panels.image.box_painter import paint_boxes
from hfviewer.panels.image.box_tool import BoxTool
from hfviewer.panels.image.cuboids import cuboid_at, paint_cuboids
from hfviewer.panels.marks import draw_readout
from hfviewer.state.session import Session
from hfviewer.widgets.theme import as_image, colours, faded

_BUTTONS = Qt.MouseButton


class ImageView(QWidget):
    menu_wanted = Signal()
    detail_wanted = Signal()
    cuboid_wanted = Signal(QPointF)
    """Asks for a cuboid on the object at a pixel of the image."""

    def __init__(self, session: Session, name: str) -> None:
        super().__init__(mouseTracking=True)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self._session = session
        self._name = name
        self.tool = BoxTool(session, name)
        self.cuboids: list[ImageCuboid] = []
        self._image: Array | None = None
        self._pixels: Array | None = None
        """The buffer behind `_qimage`, which must be kept alive."""
        self._qimage = QImage()
        self._size = QRect()
        self.notice = ""
        self._zoom = 1.0
        self._centre = QPointF(0.5, 0.5)
        self._pointer: QPointF | None = None
        self._panning = False
        session.document.marks_changed.connect(self._changed)
        session.selection.changed.connect(self._changed)
        session.fit_wanted.connect(self.fit)
        session.cancelled.connect(self._cancel)

    def _changed(self) -> None:
        self.tool.settle()
        self._set_cursor()
        self.update()

    def _cancel(self) -> None:
        self.tool.abandon()
        self.update()

    def set_image(
        self, row: int | None, image: Array | None, pixels: Array | None, size: tuple[int, int]
    ) -> None:
        """Show an image. `size` is its full size, and the arrays may be at half that size."""
        self._size = QRect(0, 0, *size)
        self._image, self._pixels = image, pixels
        self._qimage = QImage() if pixels is None else as_image(pixels)
        self.tool.show(None if pixels is None else row, QRectF(self._size))
        self.update()

    def half_will_do(self, size: tuple[int, int]) -> bool:
        """Whether a half-size image is enough: it is drawn that small, and no pixel is read out."""
        scale = min(self.width() / size[0], self.height() / size[1]) * self.devicePixelRatioF()
        return self._pointer is None and self._zoom * scale <= 0.5

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.detail_wanted.emit()

    def set_notice(self, text: str) -> None:
        if text != self.notice:
            self.notice = text
            self.update()

    def fit(self) -> None:
        self._zoom = 1.0
        self._centre = QPointF(0.5, 0.5)
        self.update()

    @property
    def screen_from_image(self) -> QTransform:
        width, height = max(self._size.width(), 1), max(self._size.height(), 1)
        scale = min(self.width() / width, self.height() / height) * self._zoom
        left, top = self._centre.x() * width * scale, self._centre.y() * height * scale
        return QTransform(scale, 0, 0, scale, self.width() / 2 - left, self.height() / 2 - top)

    def _in_image(self, point: QPointF) -> QPointF:
        self.tool.scale = self.screen_from_image.m11()
        return self.screen_from_image.inverted()[0].map(point)

    def _pan(self, by: QPointF) -> None:
        """Move the view's centre by pixels of the image."""
        x, y = by.x() / max(self._size.width(), 1), by.y() / max(self._size.height(), 1)
        self._centre = QPointF(*np.clip([self._centre.x() + x, self._centre.y() + y], 0, 1))

    def wheelEvent(self, event: QWheelEvent) -> None:
        under = self._in_image(event.position())
        self._zoom = min(max(self._zoom * 1.25 ** (event.angleDelta().y() / 120), 1), 200)
        self._pan(under - self._in_image(event.position()))
        if self._zoom == 1:
            self.fit()
        self.detail_wanted.emit()
        self.update()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._pointer = event.position()
        self._session.selection.set(camera=self._name)
        at = self._in_image(event.position())
        if event.button() == _BUTTONS.RightButton:
            if self.tool.select_at(at) or self._select_cuboid(at):
                self._session.commands.run("track_menu")
            else:
                self.menu_wanted.emit()
            return
        if event.button() == _BUTTONS.LeftButton and self._session.selection.now.draws_cuboids:
            self.cuboid_wanted.emit(at)
            return
        more = bool(
            event.modifiers()
            & (Qt.KeyboardModifier.ControlModifier | Qt.KeyboardModifier.ShiftModifier)
        )
        self._panning = event.button() != _BUTTONS.LeftButton or not self.tool.press(at, more)
        if self._panning and event.button() == _BUTTONS.LeftButton and not more:
            self._select_cuboid(at)
        self.update()

    def _select_cuboid(self, at: QPointF) -> bool:
        number = cuboid_at(self.cuboids, at, self._session)
        if number is not None:
            self._session.selection.set(tracks=(number,), span=None)
        return number is not None

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        before = self._pointer
        self._pointer = event.position()
        if before is None:
            self.detail_wanted.emit()
        if self._panning and before is not None:
            if self._zoom > 1:
                self._pan(self._in_image(before) - self._in_image(event.position()))
        else:
            self.tool.move(self._in_image(event.position()))
            self._set_cursor()
        self.update()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if not self._panning and event.button() == _BUTTONS.LeftButton:
            self.tool.release(self._in_image(event.position()))
        self._panning = False
        self.update()

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        # Treat a double click as two clicks, which finish a box or pick the next one underneath.
        self.mousePressEvent(event)

    def leaveEvent(self, event: QEvent) -> None:
        self._pointer = None
        self.update()

    def _set_cursor(self) -> None:
        self.setCursor(
            self.tool.cursor(None if self._pointer is None else self._in_image(self._pointer))
        )

    def readout(self) -> str:
        if self._pointer is None or self._image is None:
            return ""
        at = self._in_image(self._pointer)
        x, y = int(np.floor(at.x())), int(np.floor(at.y()))
        if not self._size.contains(x, y) or self._image.shape[1] != self._size.width():
            return ""
        values = np.atleast_1d(self._image[y, x])
        text = f"x {x}  y {y}  ·  " + " ".join(f"{value:.5g}" for value in values)
        # A panel may paint once more after its recording has gone.
        channel = self._session.document.frame.channels.get(self._name)
        scale = channel.metadata.get("depth_scale") if channel else None
        return text + (f"  ·  {values[0] * scale:.3f} m" if isinstance(scale, int | float) else "")

    def _paint_tracks(self, painter: QPainter, to_screen: QTransform) -> None:
        """Whichever kind is selected lies on top."""
        session = self._session
        layers: list[Callable[[], None]] = [
            lambda: paint_cuboids(painter, self.cuboids, QRectF(self._size), to_screen, session),
            lambda: paint_boxes(painter, self.tool, to_screen, session),
        ]
        for paint in reversed(layers) if session.selected_cuboid() else layers:
            paint()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(colours.well))
            to_screen = self.screen_from_image
            if not self._qimage.isNull():
                # Zoomed far in, pixels stay square so that an edge can be placed exactly.
                painter.setRenderHint(
                    QPainter.RenderHint.SmoothPixmapTransform, to_screen.m11() < 4
                )
                painter.setTransform(to_screen)
                painter.drawImage(self._size, self._qimage)
                painter.resetTransform()
                self._paint_tracks(painter, to_screen)
                self._session.workers.image_shown.set()
            draw_notice(painter, QRectF(self.rect()), self.notice)
            if self._pointer is not None and self._session.selection.now.tool != "select":
                x, y = int(self._pointer.x()), int(self._pointer.y())
                for colour, shift in ((faded("black", 130), 1), (faded("white", 220), 0)):
                    painter.setPen(colour)
                    painter.drawLine(x + shift, 0, x + shift, self.height())
                    painter.drawLine(0, y + shift, self.width(), y + shift)
            draw_readout(painter, QRectF(self.rect()), self.readout())

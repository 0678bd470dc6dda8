"""The scene's view: orbiting, hovering and the ruler. `CuboidTool` handles its cuboids."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from PySide6.QtCore import QEvent, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QResizeEvent, QWheelEvent
from PySide6.QtWidgets import QWidget

from hfcore.scene.cuboids import SceneCuboid
from hfviewer.panels.base import draw_notice
from hfviewer.panels.marks import draw_readout
from hfviewer.panels.scene.cuboid_tool import CuboidTool
from hfviewer.panels.scene.readouts import Ruler, draw_frame_names, draw_notes, point_text
from hfviewer.panels.scene.settings import SceneSettings
from hfviewer.render.orbit import Orbit
from hfviewer.render.scene import PickedPoint, SceneImage, pick
from hfviewer.state.session import Session
from hfviewer.state.workers import Done, LatestRequest
from hfviewer.widgets.basic import button, column, quietly, row
from hfviewer.widgets.theme import as_image, colours

_BUTTONS = Qt.MouseButton
_PICK_REACH = 10
_CLICK_REACH = 3
"""A press that moves no more than this many pixels is a click."""
_PIXELS_PER_RADIAN = 150


class SceneView(QWidget):
    look_changed = Signal()
    settings_wanted = Signal(object)
    layers_wanted = Signal()
    menu_wanted = Signal()

    def __init__(self, session: Session, new_request: Callable[[Done], LatestRequest]) -> None:
        super().__init__(mouseTracking=True)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self._session = session
        self.orbit = Orbit()
        self._is_fitted = True
        """Until the user moves the view, it is fitted again whenever its shape changes."""
        self.image: SceneImage | None = None
        self.notice = ""
        self.tool = CuboidTool(session)
        self.ruler = Ruler()
        self.hovered: PickedPoint | None = None
        self._hovering = new_request(self._show_hovered)
        self._measuring = new_request(self._add_to_ruler)
        self._flat = False
        self._pointer: QPointF | None = None
        self._pressed_at: QPointF | None = None
        self._dragged = False
        self.buttons = {
            "flat": button("Top", partial(self._switch, "flat"), "over", "Look straight down"),
            "follow": button(
                "Follow", partial(self._switch, "follow"), "over", "Move with the rig"
            ),
            "ruler": button("Ruler", self._restart_ruler, "over", "Click two points to measure"),
            "layers": button("Layers", self.layers_wanted.emit, "over", "Choose what is shown"),
        }
        for name in ("flat", "follow", "ruler"):
            self.buttons[name].setCheckable(True)
        self.setLayout(
            column(row(None, *self.buttons.values(), spacing=4), None, margins=(4, 5, 5, 4))
        )
        self.layout().setSizeConstraint(self.layout().SizeConstraint.SetNoConstraint)  # type: ignore[union-attr]
        session.selection.changed.connect(self._selection_changed)
        session.cancelled.connect(self._cancel)

    def _switch(self, name: str) -> None:
        self.settings_wanted.emit({name: self.buttons[name].isChecked()})

    def show_settings(self, settings: SceneSettings) -> None:
        if self._is_fitted and settings.flat != self._flat:
            self.orbit = Orbit()
        self._flat = settings.flat
        for name in ("flat", "follow"):
            with quietly(self.buttons[name]):
                self.buttons[name].setChecked(getattr(settings, name))

    def show_scene(self, image: SceneImage | None, cuboids: list[SceneCuboid]) -> None:
        if image is None or self.image is None or image.content is not self.image.content:
            self.hovered = None
        if image is None:
            self.ruler.clear()
        else:
            self.buttons["follow"].setVisible(image.content.moves)
            has_content = image.content.scans or image.content.paths
            is_current = (image.look.size, image.orbit.flat) == (self.size_in_pixels, self._flat)
            if (
                not (self.orbit.distance or image.look.orbit.distance)
                and has_content
                and is_current
            ):
                self.orbit = image.orbit
        self.image = image
        self.tool.show(image, cuboids)
        self.update()

    @property
    def size_in_pixels(self) -> tuple[int, int]:
        ratio = self.devicePixelRatioF()
        return max(round(self.width() * ratio), 1), max(round(self.height() * ratio), 1)

    def set_notice(self, text: str) -> None:
        if text != self.notice:
            self.notice = text
            self.update()

    def fit(self) -> None:
        self.look(Orbit())

    def look(self, orbit: Orbit) -> None:
        self.orbit = orbit
        self._is_fitted = not orbit.distance
        self.look_changed.emit()

    def _selection_changed(self) -> None:
        if self._session.selection.now.draws_cuboids and self._is_measuring:
            self._cancel()
        self._set_cursor()
        self.update()

    def _set_cursor(self) -> None:
        aims = self._session.selection.now.draws_cuboids or self._is_measuring
        self.setCursor(Qt.CursorShape.CrossCursor if aims else Qt.CursorShape.ArrowCursor)

    def _cancel(self) -> None:
        self.tool.abandon()
        self._pressed_at = None
        self.buttons["ruler"].setChecked(False)
        self._restart_ruler()

    @property
    def _is_measuring(self) -> bool:
        return self.buttons["ruler"].isChecked()

    def _restart_ruler(self) -> None:
        self.ruler.clear()
        if self._is_measuring:
            self._session.selection.set(tool="select")
            self._session.said.emit("Click two points. Esc ends measuring.")
        self._set_cursor()
        self.update()

    def _picking(self, image: SceneImage, at: QPointF) -> Callable[[], PickedPoint | None]:
        x, y, reach = np.array([at.x(), at.y(), _PICK_REACH]) * image.look.pixel_ratio
        return partial(pick, image, image.content.scans, x, y, reach)

    def _show_hovered(self, point: PickedPoint | None) -> None:
        is_current = point and self.image and point.scan in self.image.content.scans
        self.hovered = point if is_current and self._pointer is not None else None
        self.update()

    def _add_to_ruler(self, found: tuple[SceneImage, PickedPoint | None]) -> None:
        image, point = found
        if point is None:
            self._session.said.emit("There is no point there. Click on one.")
        elif self._is_measuring:
            self.ruler.add(image.content, point)
        self.update()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.look(Orbit() if self._is_fitted else self.orbit)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._pointer = self._pressed_at = event.position()
        self._dragged = False
        if self.image and self._session.selection.now.channel not in self.image.content.layers:
            self._session.selection.set(channel=self.image.content.request.lead)
        if event.button() == _BUTTONS.LeftButton and not event.modifiers():
            self.tool.press(event.position())

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        """A double click on a cuboid looks at it closely. Elsewhere it switches the top view."""
        cuboid = self.tool.cuboid_at(event.position())
        if self._is_measuring or self._session.selection.now.draws_cuboids:
            self.mousePressEvent(event)
        elif cuboid:
            corners = cuboid.corners()
            reach = 4 * float(np.linalg.norm(np.ptp(corners, axis=0)))
            self.look(replace(self.orbit, centre=tuple(corners.mean(axis=0)), distance=reach))
        else:
            self.settings_wanted.emit({"flat": not self._flat})

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        at, before = event.position(), self._pointer
        if self._pressed_at is None or before is None or not event.buttons():
            self._pointer = at
            if self.image and not self._session.playhead.playing:
                self._hovering.ask(self._picking(self.image, at))
            return
        self._dragged |= (at - self._pressed_at).manhattanLength() > _CLICK_REACH
        if not self._dragged:
            return
        self._pointer, self.hovered = at, None
        if self.tool.move(at):
            self.update()
        elif self._flat or event.buttons() != _BUTTONS.LeftButton or event.modifiers():
            self._pan(at - before)
        else:
            yaw = self.orbit.yaw - (at.x() - before.x()) / _PIXELS_PER_RADIAN
            pitch = self.orbit.pitch + (at.y() - before.y()) / _PIXELS_PER_RADIAN
            self.look(replace(self.orbit, yaw=yaw, pitch=min(max(pitch, -1.5), 1.55)))

    def _pan(self, by: QPointF) -> None:
        orbit = replace(self.orbit, flat=self._flat)
        right, down, _ = orbit.axes() * orbit.metres_per_pixel(self.height())
        self.look(replace(orbit, centre=tuple(orbit.centre - right * by.x() - down * by.y())))

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        at, image = event.position(), self.image
        was_pressed, self._pressed_at = self._pressed_at is not None, None
        if was_pressed and self._dragged:
            self.tool.release(at)
        elif was_pressed and event.button() == _BUTTONS.RightButton:
            if self.tool.select_at(at, keep_others=True):
                self._session.commands.run("track_menu")
            else:
                self.menu_wanted.emit()
        elif was_pressed and event.button() == _BUTTONS.LeftButton and image:
            if self._is_measuring:
                picking = self._picking(image, at)
                self._measuring.ask(lambda: (image, picking()))
            else:
                self.tool.click(at, add=bool(event.modifiers()))
        self.tool.abandon()
        self.update()

    def wheelEvent(self, event: QWheelEvent) -> None:
        """Zoom towards the pointer."""
        orbit = replace(self.orbit, flat=self._flat)
        if orbit.distance:
            wanted = orbit.distance * 0.85 ** (event.angleDelta().y() / 120)
            distance = min(max(wanted, 0.01), 1e6)
            at = event.position()
            target = orbit.at_pixel(at.x(), at.y(), self.width(), self.height())
            if self.hovered and not self._flat:
                target = self.hovered.in_scene
            centre = target + (orbit.centre - target) * distance / orbit.distance
            self.look(replace(orbit, distance=distance, centre=tuple(centre)))

    def leaveEvent(self, event: QEvent) -> None:
        self._pointer = self.hovered = None
        self.update()

    def readout(self) -> str:
        if self.image is None:
            return ""
        parts = [f"grid {self.image.grid_step_m:g} m" if self.image.look.grid else ""]
        channels = self._session.document.frame.channels
        if self.hovered and self.hovered.scan.channel in channels:
            parts.append(point_text(self.hovered, channels, self.image.content))
        return " · ".join(filter(None, parts))

    def paintEvent(self, event: QPaintEvent) -> None:
        area = QRectF(self.rect())
        with QPainter(self) as painter:
            if self.image is None:
                painter.fillRect(area, QColor(colours.well))
            else:
                pixels = as_image(self.image.pixels)
                pixels.setDevicePixelRatio(self.image.look.pixel_ratio)
                if pixels.deviceIndependentSize().toSize() != self.size():
                    painter.fillRect(area, QColor(colours.well))
                painter.drawImage(0, 0, pixels)
                draw_frame_names(painter, self.image)
                self.tool.paint(painter, covered_px=self.buttons["layers"].geometry().bottom() + 3)
                self.ruler.paint(painter, self.image, self.hovered if self._is_measuring else None)
                draw_notes(painter, area, self.image.content.notes)
                draw_readout(painter, area, self.readout())
            draw_notice(painter, area, self.notice)

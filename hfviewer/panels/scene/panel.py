"""The lidar panel: orbit or top view, coloured by height, range or intensity."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QResizeEvent, QWheelEvent
from PySide6.QtWidgets import QMenu, QWidget

from hfcore.errors import SampleError
from hfcore.model.channel import Channel
from hfcore.timing.units import Array, counted
from hfviewer.panels.base import Panel, draw_notice
from hfviewer.panels.spec import PanelSpec
from hfviewer.render.colours import usual_range
from hfviewer.render.points import Orbit, colour_values, draw_cloud
from hfviewer.state.session import Session
from hfviewer.widgets.basic import draw_text, set_font
from hfviewer.widgets.theme import as_image, colours

_COLOURINGS = ("height", "range", "intensity")


@dataclass(frozen=True, eq=False)
class RenderedCloud:
    row: int
    points: Array
    pixels: Array
    orbit: Orbit
    limits: dict[str, tuple[float, float]]
    problem: str = ""


def _intensity_column(channel: Channel) -> int:
    named = [
        at
        for at, name in enumerate(channel.columns)
        if name.lower() in ("intensity", "reflectivity", "i")
    ]
    return named[0] if named else 3


def _draw(
    channel: Channel,
    row: int,
    before: RenderedCloud | None,
    orbit: Orbit,
    colour_by: str,
    size: tuple[int, int],
    background: int,
) -> RenderedCloud:
    problem = ""
    limits = dict(before.limits) if before else {}
    try:
        known = before is not None and before.row == row and not before.problem
        points = before.points if before and known else np.asarray(channel.samples.read(row))
    except SampleError as error:
        points, problem = np.zeros((0, 4), np.float32), str(error)
    xyz = np.ascontiguousarray(points[:, :3].T, np.result_type(points, np.float32))
    values = colour_values(
        xyz, points, colour_by, min(_intensity_column(channel), points.shape[1] - 1)
    )
    if len(points) and colour_by not in limits:
        limits[colour_by] = usual_range(values)
    if len(points) and not orbit.distance:
        some = xyz[:, :: max(len(points) // 2000, 1)]
        some = some[:, np.isfinite(some).all(axis=0)]
        if some.size:
            middle = np.median(some, axis=1)
            reach = float(np.percentile(np.linalg.norm(some - middle[:, None], axis=0), 85))
            orbit = replace(orbit, distance=2.2 * max(reach, 0.05), centre=tuple(middle.tolist()))
    dot = 1 + (len(points) * 6 < size[0] * size[1]) + (len(points) < 2000)
    pixels = draw_cloud(
        xyz,
        values,
        limits.get(colour_by, (0, 1)),
        orbit if orbit.distance else Orbit(distance=10),
        size,
        background,
        dot,
    )
    return RenderedCloud(row, points, pixels, orbit, limits, problem)


class ScenePanel(Panel):
    @staticmethod
    def accepts(channels: Sequence[Channel]) -> bool:
        return len(channels) == 1 and channels[0].kind == "points"

    def __init__(self, session: Session, spec: PanelSpec) -> None:
        super().__init__(session, spec)
        self.drawn: RenderedCloud | None = None
        self.orbit = Orbit()
        self.notice = ""
        self.flat = spec.option("flat", [False, True], False)
        self.colour_by = spec.option("colour_by", _COLOURINGS, "height")
        self.view = CloudView(self)
        session.fit_wanted.connect(self.fit)
        self.set_body(self.view)

    def fit(self) -> None:
        self.look(Orbit())

    def look(self, orbit: Orbit) -> None:
        self.orbit = orbit
        self.refresh_if_shown()

    def options(self) -> dict[str, Any]:
        return {"flat": self.flat, "colour_by": self.colour_by}

    def reopen(self) -> None:
        self.drawn = None
        super().reopen()

    def refresh(self) -> None:
        channel = self.channel
        row = self.session.playhead.row_of(self.name)
        before = self.drawn
        ratio = self.devicePixelRatioF()
        size = (max(round(self.view.width() * ratio), 1), max(round(self.view.height() * ratio), 1))
        wanted = (
            replace(self.orbit, flat=self.flat),
            self.colour_by,
            size,
            QColor(colours.well).rgba(),
        )
        if row is not None:
            self.load((row, wanted), lambda: _draw(channel, row, before, *wanted))
        count = counted(len(before.points), "point") if before else ""
        stale = self.say_distance(before.row if before else None, count, f"by {self.colour_by}")
        if before:
            about_scan = before.problem
        else:
            about_scan = "" if len(channel) else "This channel has no scans."
        notice = self.problem or stale or about_scan
        if notice != self.notice:
            self.notice = notice
            self.view.update()

    def show_result(self, result: RenderedCloud) -> None:
        if (
            self.drawn is None
            and not self.spec.options
            and len(result.points)
            and np.nanmax(np.abs(result.points[:, 2]), initial=0) == 0
        ):
            self.flat, self.colour_by = True, "range"  # A planar scan.
        self.drawn = result
        self.orbit = self.orbit if self.orbit.distance else result.orbit
        self.view.update()

    def fill_menu(self, menu: QMenu) -> None:
        self.add_choices(menu, [("Orbit", False), ("Top view", True)], "flat")
        ways = _COLOURINGS[: 2 + ((self.channel.shape[-1] or 3) > 3)]
        self.add_choices(menu, [(f"Colour by {way}", way) for way in ways], "colour_by")
        menu.addAction("Reset the view", self.fit)


class CloudView(QWidget):
    def __init__(self, panel: ScenePanel) -> None:
        super().__init__()
        self._panel = panel
        self._last = QPointF()
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setToolTip("Drag to orbit, Shift+drag or middle drag to pan, wheel to zoom")

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._panel.refresh_if_shown()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._last = event.position()
        self._panel.session.selection.set(channel=self._panel.name)
        if event.button() == Qt.MouseButton.RightButton:
            self._panel.show_menu()

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self._panel.flat = not self._panel.flat
        self._panel.refresh_if_shown()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        by = event.position() - self._last
        self._last = event.position()
        orbit = replace(self._panel.orbit, flat=self._panel.flat)
        if orbit.flat or event.buttons() & Qt.MouseButton.MiddleButton or event.modifiers():
            right, down, _ = orbit.axes() * orbit.metres_per_pixel(self.height())
            self._panel.look(
                replace(
                    orbit, centre=tuple((orbit.centre - right * by.x() - down * by.y()).tolist())
                )
            )
        else:
            pitch = min(max(orbit.pitch + by.y() / 150, -1.5), 1.55)
            self._panel.look(replace(orbit, yaw=orbit.yaw - by.x() / 150, pitch=pitch))

    def wheelEvent(self, event: QWheelEvent) -> None:
        distance = self._panel.orbit.distance * 0.85 ** (event.angleDelta().y() / 120)
        self._panel.look(replace(self._panel.orbit, distance=min(max(distance, 0.01), 1e6)))

    def paintEvent(self, event: QPaintEvent) -> None:
        drawn = self._panel.drawn
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(colours.well))
            if drawn:
                painter.drawImage(QRectF(self.rect()), as_image(drawn.pixels))
            if drawn and drawn.orbit.distance:
                self._draw_scale(painter, drawn.orbit)
            draw_notice(painter, QRectF(self.rect()), self._panel.notice)

    def _draw_scale(self, painter: QPainter, orbit: Orbit) -> None:
        """Draw the sensor's axes, a round number of metres long."""
        length = 10 ** np.floor(np.log10(orbit.distance / 5))
        ends = np.hstack([np.zeros((3, 1)), np.eye(3) * length]).astype(np.float32)
        x, y, _ = orbit.project(ends, self.width(), self.height())
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        if np.isfinite(x).all():
            for axis in range(3):
                painter.setPen(QColor(colours.curves[axis]))
                painter.drawLine(QPointF(x[0], y[0]), QPointF(x[axis + 1], y[axis + 1]))
        set_font(painter, 10)
        draw_text(
            painter, QRectF(6, self.height() - 18, 200, 14), f"axes {length:g} m", colours.muted
        )

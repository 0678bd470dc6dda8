"""The text on a scene: the point under the pointer, the ruler, names of frames and notes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF
from PySide6.QtGui import QColor, QPainter, QPen

from hfcore.model.channel import Channel
from hfcore.scene.content import SceneContent
from hfcore.timing.units import Array
from hfviewer.panels.marks import draw_tag
from hfviewer.render.scene import PickedPoint, SceneImage
from hfviewer.widgets.basic import draw_text, set_font
from hfviewer.widgets.theme import colours, faded

_MOST_NOTES = 4


def on_screen(image: SceneImage, points: Array) -> Array:
    """Rows of scene coordinates as rows of the view's x and y. Points behind the eye are NaN."""
    found: Array = image.orbit.project(points.T, *image.look.size)[:2].T / image.look.pixel_ratio
    return found


def segments_on_screen(image: SceneImage, starts: Array, stops: Array) -> Array:
    return image.orbit.segments(starts, stops, *image.look.size)[0] / image.look.pixel_ratio


def point_text(point: PickedPoint, channels: Mapping[str, Channel], content: SceneContent) -> str:
    """The point as it was recorded, in its sensor's frame."""
    scan, channel = point.scan, channels[point.scan.channel]
    name = scan.channel if len({each.channel for each in content.scans}) > 1 else "point"
    x, y, z, *others = point.values.tolist()
    parts = [f"{name} {x:.2f}, {y:.2f}, {z:.2f} m"]
    parts += [
        f"{field} {value:.6g}" for field, value in zip(channel.columns[3:], others, strict=False)
    ]
    if scan.age:
        parts.append(f"scan {scan.row + 1:,}")
    return " · ".join(parts)


class Ruler:
    """Its ends are kept in the fixed frame, so they stay on the world as the rig moves."""

    def __init__(self) -> None:
        self._ends: list[Array] = []
        self._fixed_frame_id = ""

    def clear(self) -> None:
        self._ends = []

    def add(self, content: SceneContent, point: PickedPoint) -> None:
        if len(self._ends) == 2 or content.fixed_frame_id != self._fixed_frame_id:
            self.clear()
        self._fixed_frame_id = content.fixed_frame_id
        self._ends.append(np.linalg.solve(content.scene_from_fixed, [*point.in_scene, 1]))

    def _in_scene(self, content: SceneContent, hovered: PickedPoint | None) -> Array:
        known = self._ends if content.fixed_frame_id == self._fixed_frame_id else []
        ends = [(content.scene_from_fixed @ end)[:3] for end in known]
        if hovered and len(ends) < 2:
            ends.append(hovered.in_scene)
        return np.reshape(ends, (-1, 3))

    def text(self, content: SceneContent, hovered: PickedPoint | None = None) -> str:
        ends = self._in_scene(content, hovered)
        if len(ends) < 2:
            return ""
        x, y, z = ends[1] - ends[0]
        return f"{np.hypot(np.hypot(x, y), z):.2f} m · level {np.hypot(x, y):.2f} · up {z:.2f}"

    def paint(self, painter: QPainter, image: SceneImage, hovered: PickedPoint | None) -> None:
        ends = self._in_scene(image.content, hovered)
        colour = QColor(colours.text)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(QPen(colour, 1.5))
        for x, y in on_screen(image, ends).tolist():
            if np.isfinite(x):
                painter.drawEllipse(QPointF(x, y), 3.5, 3.5)
        for segment in segments_on_screen(image, ends[:1], ends[1:]) if len(ends) == 2 else ():
            line = QLineF(*segment.ravel().tolist())
            painter.drawLine(line)
            at = QRectF(line.center(), line.center())
            draw_tag(painter, at, colour, self.text(image.content, hovered))
        painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)


def draw_frame_names(painter: QPainter, image: SceneImage) -> None:
    """Frames that lie together would hide each other's names, so only the first is named."""
    content = image.content
    if not content.request.all_axes:
        return
    set_font(painter, 10)
    taken: list[QRectF] = []
    for frame_id, pose in content.axes.items():
        x, y = on_screen(image, (content.scene_from_fixed @ pose)[None, :3, 3])[0].tolist()
        area = QRectF(x + 5, y, painter.fontMetrics().horizontalAdvance(frame_id) + 4, 13)
        if np.isfinite(x) and not any(map(area.intersects, taken)):
            taken.append(area)
            draw_text(painter, area, frame_id, colours.text)


def draw_notes(painter: QPainter, area: QRectF, notes: Sequence[str]) -> None:
    """What is not shown as asked, above the readout."""
    set_font(painter, 11)
    for number, note in enumerate(notes[:_MOST_NOTES]):
        width = min(painter.fontMetrics().horizontalAdvance(note) + 14, area.width() - 8)
        line = QRectF(4, area.height() - 41 - 19 * number, width, 18)
        painter.fillRect(line, faded(colours.window, 215))
        draw_text(painter, line.adjusted(6, 0, 0, 0), note, colours.warning)

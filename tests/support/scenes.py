"""Drives the scene and the cuboid's views."""

import numpy as np
from PySide6.QtCore import QPointF
from PySide6.QtTest import QTest

from hfviewer.panels.scene.layers import LayersPopup
from hfviewer.panels.scene.readouts import on_screen


class Scene:
    def __init__(self, ui, lidar="lidar"):
        self.ui, self.lidar = ui, lidar

    def _panel(self, type):
        return next(p for p in self.ui.window.area.panels.values() if p.spec.type == type)

    @property
    def panel(self):
        return self._panel("scene")

    @property
    def views(self):
        return self._panel("cuboid")

    @property
    def view(self):
        return self.panel.view

    @property
    def content(self):
        return self.view.image.content

    def at(self, point):
        """The place in the view of a point of the current scan."""
        matrix = self.content.current(self.lidar).scene_from_scan
        in_scene = matrix[:3, :3] @ np.asarray(point, float)[:3] + matrix[:3, 3]
        return QPointF(*on_screen(self.view.image, in_scene[None])[0]).toPoint()

    def click(self, point):
        self.ui.click(self.view, self.at(point))

    def hover(self, point):
        QTest.mouseMove(self.view, self.at(point))
        self.ui.wait()

    def press(self, button):
        self.ui.press(self.view.buttons[button])

    def layers(self):
        self.press("layers")
        return self.panel.findChildren(LayersPopup)[-1]

    def drag_handle(self, facing, handle, metres):
        """Drag a handle of one of the cuboid's views to the right and up."""
        view = self.views.views[facing]
        start = view.handle_point(handle)
        by = QPointF(metres[0], -metres[1]) * view.shown.pixels_per_metre
        self.ui.drag(view, start.toPoint(), (start + by).toPoint())

"""The commands that bring up and arrange the panels for labelling boxes or cuboids."""

from __future__ import annotations

from hfviewer.panels.area import ACROSS, DOWN, PanelArea
from hfviewer.panels.base import Panel
from hfviewer.panels.image.panel import ImagePanel
from hfviewer.state.session import Session

_CUBOID_WIDTH = 260
_CROPS_HEIGHT = 132
_MOST_CAMERAS_ABOVE = 3


class TaskLayouts:
    def __init__(self, session: Session, area: PanelArea) -> None:
        self._session = session
        self._area = area
        session.commands.add_handlers(self)

    def do_show_cuboid(self) -> None:
        """Show a scene and the cuboid's views. A layout that is the user's own only gains them."""
        area, cloud = self._area, self._session.selection.now.cloud
        self._session.commands.run("show_annotate")
        if area.is_enlarged and any(scene.isVisible() for scene in area.of_type("scene")):
            return
        if area.is_first_layout:
            self._arrange_for_cuboids(cloud)
            return
        if cloud not in self._session.selection.shown_rows:
            area.open_panel(cloud)
        if not area.of_type("cuboid") and not area.had_cuboid_panel:
            area.add_panel([cloud], "cuboid")

    def do_arrange_for_cuboids(self) -> None:
        self._arrange_for_cuboids(self._session.selection.now.cloud)
        self.do_show_cuboid()

    def do_show_detections(self) -> None:
        """Show the camera and its crops. A layout that is the user's own only gains them."""
        self._session.commands.run("show_annotate")
        if not self._area.of_type("crops") and not self._area.is_enlarged:
            self.do_crops()

    def do_arrange_for_boxes(self) -> None:
        """The selected camera above the crops. Other panels become tabs of the camera."""
        camera = self._camera_panel()
        crops = self._first_or_new(camera.name, "crops")
        self._rearrange([[camera], [crops]], camera)
        self._area.share_room([camera, crops], self._beside_crops(self._area.height()), DOWN)

    def do_crops(self) -> None:
        area = self._area
        if shown := area.of_type("crops"):
            for panel in shown:
                area.remove_panel(panel.spec.id)
            return
        if area.is_first_layout:
            self.do_arrange_for_boxes()
            return
        area.shrink()
        camera = self._camera_panel()
        crops = area.unplaced_panel(camera.name, "crops")
        heights = self._beside_crops(camera.height())
        area.place([[crops]], DOWN, ACROSS)
        # Splitting a panel that has tabs would only add another tab.
        if camera.isFloating() or area.tabifiedDockWidgets(camera):
            area.resizeDocks([crops], [_CROPS_HEIGHT], DOWN)
        else:
            area.splitDockWidget(camera, crops, DOWN)
            area.resizeDocks([camera, crops], list(map(int, heights)), DOWN)

    def do_show_camera(self) -> None:
        """A contact sheet of crops that has the whole window keeps it."""
        if not (self._area.is_enlarged and any(p.isVisible() for p in self._area.of_type("crops"))):
            self._camera_panel()

    def do_tone(self) -> None:
        self._camera_panel().adjust_tone()

    @staticmethod
    def _beside_crops(height: int) -> list[float]:
        return [max(height - _CROPS_HEIGHT, _CROPS_HEIGHT), _CROPS_HEIGHT]

    def _camera_panel(self) -> ImagePanel:
        camera = self._session.selection.now.camera
        self._area.open_panel(camera)
        panels = self._area.panels.values()
        return next(p for p in panels if isinstance(p, ImagePanel) and p.name == camera)

    def _first_or_new(self, name: str, type: str) -> Panel:
        found = self._area.of_type(type)
        return found[0] if found else self._area.unplaced_panel(name, type)

    def _arrange_for_cuboids(self, cloud: str) -> None:
        """Cameras above the scene and the cuboid's views. Other panels become tabs of the scene."""
        area = self._area
        scene, views = (self._first_or_new(cloud, type) for type in ("scene", "cuboid"))
        cameras = area.of_type("image")[:_MOST_CAMERAS_ABOVE]
        self._rearrange([cameras, [scene, views]] if cameras else [[scene, views]], scene)
        if cameras:
            area.share_room([cameras[0], scene], [1, 1.6], DOWN)
            area.share_room(cameras, [1.0] * len(cameras), ACROSS)
        area.share_room([scene, views], [area.width() - _CUBOID_WIDTH, _CUBOID_WIDTH], ACROSS)

    def _rearrange(self, rows: list[list[Panel]], main: Panel) -> None:
        """Dock these rows of panels. All others become tabs behind `main`."""
        area = self._area
        area.shrink()
        others = [p for p in area.panels.values() if not any(p in row for row in rows)]
        for panel in area.panels.values():
            panel.setFloating(False)
            area.removeDockWidget(panel)
        area.place(rows, DOWN, ACROSS)
        for panel in others:
            area.tabifyDockWidget(main, panel)
            panel.show()
        main.raise_()
        area.is_first_layout = False

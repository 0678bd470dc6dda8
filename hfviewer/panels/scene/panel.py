"""The scene panel: every sensor in one 3D view."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

from PySide6.QtCore import QPoint
from PySide6.QtGui import QColor, QDragEnterEvent, QDropEvent, QHideEvent
from PySide6.QtWidgets import QMenu

from hfcore.model.channel import Channel
from hfcore.model.frame import Hyperframe
from hfcore.model.poses import has_poses
from hfcore.scene.colouring import RANGE, colourings
from hfcore.scene.content import SceneRequest, timing_of
from hfcore.scene.cuboids import SceneCuboid, in_scene
from hfcore.scene.depth import has_points
from hfcore.timing.units import counted
from hfviewer.panels.base import Panel
from hfviewer.panels.scene.layers import LayersPopup
from hfviewer.panels.scene.settings import SceneSettings
from hfviewer.panels.scene.view import SceneView
from hfviewer.panels.spec import PanelSpec
from hfviewer.render.scene import Look, Palette, SceneImage, SceneRenderer, is_planar
from hfviewer.state.plots import dragged_channels
from hfviewer.state.session import Session
from hfviewer.widgets.basic import add_checkable
from hfviewer.widgets.theme import channel_colour, colours


@dataclass(frozen=True, eq=False)
class LoadedScene:
    image: SceneImage
    cuboids: list[SceneCuboid]


def _load(
    renderer: SceneRenderer,
    frame: Hyperframe,
    request: SceneRequest,
    look: Look,
    selected: tuple[int, ...],
) -> LoadedScene:
    image = renderer.render(frame, request, look)
    return LoadedScene(image, list(in_scene(frame, image.content, selected)))


class ScenePanel(Panel):
    @staticmethod
    def accepts(channels: Sequence[Channel]) -> bool:
        return bool(channels) and all(has_points(c) or has_poses(c) for c in channels)

    def __init__(self, session: Session, spec: PanelSpec) -> None:
        super().__init__(session, spec)
        # The first channel leads. The others are layers, which can be turned off again.
        asked = dict.fromkeys(spec.channels[1:], True)
        self.set_channels(spec.channels[:1], self.name)
        settings = SceneSettings.from_options(spec.options)
        self.settings = replace(settings, layers=asked | settings.layers)
        self._renderer = SceneRenderer()
        self._is_new = not spec.options
        self.view = SceneView(session, self.new_request)
        self.view.look_changed.connect(self.refresh_if_shown)
        self.view.settings_wanted.connect(lambda changes: self.change(**changes))
        self.view.layers_wanted.connect(self.show_layers)
        self.view.menu_wanted.connect(self.show_menu)
        self.view.show_settings(self.settings)
        self.setAcceptDrops(True)
        session.fit_wanted.connect(self.view.fit)
        session.fixed_frame_wanted.connect(self._fix_frame)
        for signal in (session.document.changed, session.selection.changed):
            signal.connect(self.refresh_if_shown)
        self.set_body(self.view)

    def options(self) -> dict[str, Any]:
        return asdict(self.settings)

    def change(self, **changes: Any) -> None:
        self._is_new = False
        self.settings = replace(self.settings, **changes)
        self.view.show_settings(self.settings)
        self.refresh_if_shown()

    def can_show(self, name: str) -> bool:
        return self.view.image is not None and name in self.view.image.content.layers

    def show_layer(self, name: str) -> None:
        self.change(layers=self.settings.layers | {name: True})

    def _fix_frame(self, frame_id: str) -> None:
        if self.view.image and frame_id in self.view.image.content.frame_ids:
            self.change(fixed_frame_id=frame_id)

    def reopen(self) -> None:
        self._renderer = SceneRenderer()
        self.view.show_scene(None, [])
        super().reopen()

    def _look(self) -> Look:
        settings, ratio = self.settings, self.devicePixelRatioF()
        sensors = list(self.session.document.sensors)
        palette = Palette(
            background=QColor(colours.well).rgba(),
            grid=QColor(colours.line).rgba(),
            path=QColor(colours.muted).rgba(),
            axes=tuple(QColor(name).rgba() for name in colours.curves[:3]),
            channels={
                name: channel_colour(sensors, name).rgba() for name in self._drawn_channels()
            },
        )
        switches = settings.grid, settings.frusta, settings.paths
        orbit = replace(self.view.orbit, flat=settings.flat)
        return Look(
            orbit,
            self.view.size_in_pixels,
            palette,
            settings.colour_by,
            settings.point_size,
            ratio,
            *switches,
        )

    def _drawn_channels(self) -> list[str]:
        sensors = self.session.document.sensors
        return [n for n, c in sensors.items() if c.kind in ("image", "points") or has_poses(c)]

    def refresh(self) -> None:
        session, settings = self.session, self.settings
        frame, playhead = session.document.frame, session.playhead
        names = [name for name, channel in session.document.sensors.items() if has_points(channel)]
        rows = {n: row for n in (self.name, *names) if (row := playhead.row_of(n)) is not None}
        if self.name in rows:
            request = SceneRequest(
                self.name,
                rows,
                settings.layers,
                settings.fixed_frame_id,
                settings.follow,
                settings.scans,
                settings.clipping,
                settings.all_axes,
            )
            wanted = request, self._look(), session.selection.now.tracks
            self.load(
                (*wanted, frame.context.edits.tracks, timing_of(frame)),
                partial(_load, self._renderer, frame, *wanted),
            )
        image = self.view.image
        stale = self.say_distance(
            image.content.request.rows[self.name] if image else None, *self._status_parts()
        )
        empty = "" if len(self.channel) else "This channel has no scans."
        self.view.set_notice(self.problem or stale or (image.content.problem if image else empty))

    def _status_parts(self) -> list[str]:
        """The least important come first, as those are the first to go when there is no room."""
        if self.view.image is None:
            return []
        content, settings = self.view.image.content, self.settings
        count = sum(scan.xyz.shape[1] for scan in content.scans)
        return [
            counted(count, "point"),
            f"by {settings.colour_by}",
            f"fixed frame: {content.fixed_frame_id}" if content.frame_ids else "",
            f"last {settings.scans} scans" if settings.scans > 1 else "",
        ]

    def show_result(self, result: LoadedScene) -> None:
        content = result.image.content
        if self._is_new and is_planar(content):
            self.change(flat=True, colour_by=RANGE)
            return
        self._is_new = self._is_new and not content.scans
        self._forget_rows()
        if self.isVisible():
            self.session.selection.shown_rows |= {
                name: content.request.rows[name] for name in self._clouds(result.image)
            }
        self.view.show_scene(result.image, result.cuboids)

    def _clouds(self, image: SceneImage) -> list[str]:
        """The point clouds whose scan is on screen."""
        clouds = self.session.document.clouds
        return [s.channel for s in image.content.scans if s.age == 0 and s.channel in clouds]

    def _forget_rows(self) -> None:
        for name in self._clouds(self.view.image) if self.view.image else ():
            self.session.selection.shown_rows.pop(name, None)

    def hideEvent(self, event: QHideEvent) -> None:
        # A hidden panel is not updated, so commands must use the playhead's scan instead.
        self._forget_rows()
        self._asked = None

    def stop(self) -> None:
        self._forget_rows()
        super().stop()

    def _colourings(self) -> list[str]:
        content = self.view.image.content if self.view.image else None
        shown = [name for name, on in content.layers.items() if on] if content else []
        channels = self.session.document.frame.channels
        return colourings((channels[name] for name in shown), content.cameras if content else [])

    def show_layers(self) -> None:
        if self.view.image:
            content = self.view.image.content
            popup = LayersPopup(self, self.settings, content, self._colourings(), self.change)
            popup.adjustSize()
            button = self.view.buttons["layers"]
            at = button.mapToGlobal(QPoint(button.width() - popup.width(), button.height() + 4))
            room = self.screen().availableGeometry()
            popup.move(max(at.x(), room.left()), min(at.y(), room.bottom() - popup.height()))
            popup.show()

    def fill_menu(self, menu: QMenu) -> None:
        submenu = menu.addMenu("Colour by")
        for way in self._colourings():
            add_checkable(
                submenu, way, way == self.settings.colour_by, partial(self.change, colour_by=way)
            )
        menu.addAction("Layers…", self.show_layers)
        menu.addAction("Reset the view", self.view.fit)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        event.setAccepted(any(map(self.can_show, dragged_channels(event.mimeData()))))

    def dropEvent(self, event: QDropEvent) -> None:
        for name in filter(self.can_show, dragged_channels(event.mimeData())):
            self.show_layer(name)
        event.accept()

"""The cuboid panel: three views of the selected cuboid, for adjusting it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QMenu

from hfcore.geometry.cuboid import SIZE
from hfcore.model.annotations.tracks import ORIGINS, ResolvedTrack
from hfcore.model.channel import Channel
from hfcore.scene.cuboids import GHOST
from hfcore.scene.object_points import PointGatherer, points_around, surroundings_m
from hfcore.timing.units import Array
from hfviewer.panels.base import Panel
from hfviewer.panels.cuboid.view import CuboidView, ShownCuboid
from hfviewer.panels.marks import track_name
from hfviewer.panels.spec import PanelSpec
from hfviewer.render.cuboid_views import FACINGS, draw_view, pixels_per_metre
from hfviewer.state.session import Session
from hfviewer.widgets.basic import button, column, framed
from hfviewer.widgets.theme import colours

_NO_POINTS = np.zeros((0, 3), np.float32)
_FEW_POINTS = 1500
"""Fewer points are drawn larger."""


@dataclass(frozen=True)
class ViewsRequest:
    row: int
    sizes: tuple[tuple[int, int], ...]
    zoom: float
    pixel_ratio: float
    colours: tuple[int, ...]
    gathered: bool


def _load(
    lidar: Channel, resolved: ResolvedTrack, gatherer: PointGatherer, wanted: ViewsRequest
) -> list[ShownCuboid]:
    state = resolved.at(np.array([wanted.row]))[0]
    geometry: Array = state["geometry"]
    scan = lidar[wanted.row]
    points = _NO_POINTS if scan is None else points_around(geometry, scan)
    gathered = gatherer.gather(lidar, resolved) if wanted.gathered else _NO_POINTS
    origin = GHOST if state["outside"] else ORIGINS[state["origin"]]
    dot = round((1 + (len(points) + len(gathered) < _FEW_POINTS)) * wanted.pixel_ratio)
    shown = []
    for facing, size in zip(FACINGS, wanted.sizes, strict=True):
        scale = wanted.zoom * pixels_per_metre(
            geometry[SIZE], surroundings_m(geometry), facing, size
        )
        pixels = draw_view(
            points, gathered, geometry[SIZE], facing, scale, size, wanted.colours, dot
        )
        scale /= wanted.pixel_ratio
        shown.append(ShownCuboid(resolved.track, wanted.row, geometry, origin, pixels, scale))
    return shown


class CuboidPanel(Panel):
    @staticmethod
    def accepts(channels: Sequence[Channel]) -> bool:
        return len(channels) == 1 and channels[0].kind == "points"

    def __init__(self, session: Session, spec: PanelSpec) -> None:
        super().__init__(session, spec)
        self._gatherer = PointGatherer()
        self._zoom = 1.0
        self.views = {facing.name: CuboidView(session, facing) for facing in FACINGS}
        for view in self.views.values():
            view.resized.connect(self.refresh_if_shown)
            view.zoomed.connect(self._zoom_by)
        hint = "Show the object's points from the other scans of its track too"
        self.gather = button("Whole track", self.refresh_if_shown, "over", hint)
        self.gather.setCheckable(True)
        self.gather.setChecked(spec.option("gathered", [False, True], False))
        for signal in (session.document.marks_changed, session.selection.changed):
            signal.connect(self.refresh_if_shown)
        session.fit_wanted.connect(self._reset_zoom)
        self.set_body(framed(column(*self.views.values(), self.gather, spacing=4)))
        self.widget().setMinimumHeight(150)

    def options(self) -> dict[str, Any]:
        return {"gathered": self.gather.isChecked()}

    def _zoom_by(self, factor: float) -> None:
        self._zoom = min(max(self._zoom * factor, 0.5), 8)
        self.refresh_if_shown()

    def _reset_zoom(self) -> None:
        self._zoom_by(1 / self._zoom)

    def reopen(self) -> None:
        self._gatherer = PointGatherer()
        self._show(None)
        super().reopen()

    def refresh(self) -> None:
        resolved = self.session.selected_cuboid()
        row = self.session.playhead.row_of(resolved.track.channel) if resolved else None
        if resolved is None or row is None:
            self._asked = None
            self._show(None)
            self.set_channels(self.spec.channels, "Cuboid")
            self.status.setText("")
            return
        track = resolved.track
        if track.channel != self.name:
            self._gatherer = PointGatherer()
        self.set_channels((track.channel,), track_name(track))
        ratio = self.devicePixelRatioF()
        sizes = [(round(v.width() * ratio), round(v.height() * ratio)) for v in self.views.values()]
        names = colours.faint, colours.accent, colours.text, colours.well
        wanted = ViewsRequest(
            row,
            tuple((max(width, 1), max(height, 1)) for width, height in sizes),
            self._zoom,
            ratio,
            tuple(QColor(name).rgba() for name in names),
            self.gather.isChecked(),
        )
        work = partial(_load, self.channel, resolved, self._gatherer, wanted)
        self.load((wanted, track, resolved.poses), work)
        shown = self.views["top"].shown
        state = "" if shown is None else {GHOST: "not on this scan"}.get(shown.origin, shown.origin)
        self.status.setText(self.problem or state)

    def _show(self, shown: list[ShownCuboid] | None) -> None:
        for at, view in enumerate(self.views.values()):
            view.show_cuboid(shown[at] if shown else None)

    def show_result(self, result: list[ShownCuboid]) -> None:
        self._show(result)

    def fill_menu(self, menu: QMenu) -> None:
        menu.addAction("Reset the zoom", self._reset_zoom)

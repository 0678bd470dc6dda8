"""The panel that shows poses and GPS fixes as paths seen from above."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QMenu

from hfcore.model.channel import Channel
from hfcore.model.paths import GroundPath, ground_paths, has_path
from hfcore.timing.units import Array
from hfviewer.panels.base import Panel
from hfviewer.panels.spec import PanelSpec
from hfviewer.render.path_segments import Segments, segments_in
from hfviewer.state.session import Session
from hfviewer.widgets.basic import CENTRE, add_checkable, column, framed, label
from hfviewer.widgets.theme import channel_colour, colours

if TYPE_CHECKING:
    from hfviewer.panels.trajectory.view import TrajectoryView

_CLICK_PIXELS = 12
_OVERSCAN = 0.25
"""The share of the view that is also drawn beyond each edge, so that a pan finds it ready."""


@dataclass(frozen=True, eq=False)
class LoadedPaths:
    paths: dict[str, GroundPath]
    corners: tuple[Array, Array] | None
    """The lowest and the highest x and y; `None` if no sample has a position."""


def _load(channels: dict[str, Channel]) -> LoadedPaths:
    channels = {name: channel for name, channel in channels.items() if has_path(channel)}
    if not channels:
        return LoadedPaths({}, None)
    paths = dict(zip(channels, ground_paths(list(channels.values())), strict=True))
    low = np.min([np.fmin.reduce(path.xy, initial=np.inf) for path in paths.values()], axis=0)
    high = np.max([np.fmax.reduce(path.xy, initial=-np.inf) for path in paths.values()], axis=0)
    return LoadedPaths(paths, (low, high) if np.isfinite(low).all() else None)


class TrajectoryPanel(Panel):
    tab_suffix = " (trajectory)"

    @staticmethod
    def accepts(channels: Sequence[Channel]) -> bool:
        return bool(channels) and all(map(has_path, channels))

    def __init__(self, session: Session, spec: PanelSpec) -> None:
        super().__init__(session, spec)
        self.view: TrajectoryView | None = None
        self.loaded: LoadedPaths | None = None
        self.segments: dict[str, Segments] = {}
        saved = spec.options.get("shown")
        self._wanted = list(map(str, saved if isinstance(saved, list) else spec.channels))
        self._fitted = True
        """Whether the view follows the panel's size, as it does until the user zooms or pans."""
        self._thinner = self.new_request(self._show_segments)
        self.notice = label(role="muted", wrap=True)
        self.notice.setAlignment(CENTRE)
        self._body = column(self.notice)
        session.fit_wanted.connect(self.fit)
        self.set_body(framed(self._body))

    def options(self) -> dict[str, Any]:
        return {} if self._wanted == list(self.spec.channels) else {"shown": self._wanted}

    def reopen(self) -> None:
        self.loaded = None
        self._fitted = True
        super().reopen()

    def _channels(self) -> dict[str, Channel]:
        channels = self.session.document.frame.channels
        return {name: channels[name] for name in [self.name, *self._wanted] if name in channels}

    def refresh(self) -> None:
        channels = self._channels()
        key = [(name, channel.samples) for name, channel in channels.items()]
        self.load(key, partial(_load, channels))
        row = self.session.playhead.row_of(self.name)
        self.say_distance(row)
        drawable = self.loaded is not None and self.loaded.corners is not None
        notice = "No sample has a position." if self.loaded and not drawable else ""
        self.notice.setText(self.problem or notice)
        self.notice.setVisible(bool(self.problem) or not drawable)
        if self.view:
            self.view.setVisible(drawable and not self.problem)
            self._draw()

    def _draw(self) -> None:
        if not self.view or not self.loaded:
            return
        for (name, path), trace in zip(self.loaded.paths.items(), self.view.traces, strict=True):
            row = self.session.playhead.row_of(name)
            if row is not None and row < len(path.xy) and name in self.segments:
                place = path.xy[row]
                trace.show(self.segments[name], row, None if np.isnan(place[0]) else place)
            else:
                trace.marker.hide()

    def _make_view(self) -> TrajectoryView:
        # Importing pyqtgraph takes 0.2 s, which must not delay the first image.
        from hfviewer.panels.trajectory.view import TrajectoryView

        view = TrajectoryView()
        view.setToolTip("Drag to pan, wheel to zoom, click the path to seek")
        view.box.clicked.connect(self._clicked)
        view.box.sigRangeChanged.connect(self._ask_for_segments)
        view.box.sigRangeChangedManually.connect(self._let_go)
        view.box.sigResized.connect(self._resized)
        self._body.addWidget(view)
        return view

    def _colours(self, names: Sequence[str]) -> list[QColor]:
        """Each channel's own colour, unless an earlier one here has it."""
        chosen: list[QColor] = []
        for name in names:
            own = channel_colour(list(self.session.document.sensors), name)
            free = (c for c in (own, *map(QColor, colours.channels)) if c not in chosen)
            chosen.append(next(free, own))
        return chosen

    def show_result(self, result: LoadedPaths) -> None:
        self.view = self.view or self._make_view()
        self.loaded = result
        self.segments = {}
        titles = [f"{n} ({p.frame_id})" if p.frame_id else n for n, p in result.paths.items()]
        units = {path.unit for path in result.paths.values()}
        styles = list(zip(self._colours(list(result.paths)), titles, strict=True))
        self.view.set_traces(styles, units.pop() if len(units) == 1 else "")
        self._resized()

    def fit(self) -> None:
        self._fitted = True
        self._resized()

    def _let_go(self) -> None:
        self._fitted = False

    def _resized(self) -> None:
        if self._fitted and self.view and self.loaded and self.loaded.corners:
            self.view.fit(*self.loaded.corners)
        self._ask_for_segments()

    def _ask_for_segments(self) -> None:
        if not self.view or not self.loaded:
            return
        loaded, pixel = self.loaded, self.view.pixel
        low, high = np.transpose(self.view.box.viewRange())
        margin = (high - low) * _OVERSCAN

        def work() -> tuple[LoadedPaths, dict[str, Segments]]:
            thin = partial(segments_in, low=low - margin, high=high + margin, pixel=pixel)
            return loaded, {name: thin(p.xy, p.joined) for name, p in loaded.paths.items()}

        self._thinner.ask(work)

    def _show_segments(self, result: tuple[LoadedPaths, dict[str, Segments]]) -> None:
        if result[0] is self.loaded:
            self.segments = result[1]
            self._draw()

    def _clicked(self, place: Array, button: Qt.MouseButton) -> None:
        self.session.selection.set(channel=self.name)
        if button == Qt.MouseButton.RightButton:
            self.show_menu()
        elif self.view and self.segments and button == Qt.MouseButton.LeftButton:
            (distance, row), name = min((s.nearest(place), n) for n, s in self.segments.items())
            if distance <= _CLICK_PIXELS * self.view.pixel and name in self._channels():
                self.session.playhead.seek_sample(name, row)

    def _toggle(self, name: str) -> None:
        others = [other for other in self._wanted if other != name]
        self._wanted = others if name in self._wanted else [*others, name]
        self._fitted = True
        self.refresh_if_shown()

    def fill_menu(self, menu: QMenu) -> None:
        menu.addAction("Fit the view", self.fit)
        menu.addSeparator()
        for name, channel in self.session.document.frame.channels.items():
            if name != self.name and len(channel) and has_path(channel):
                add_checkable(
                    menu, f"Also show {name}", name in self._wanted, partial(self._toggle, name)
                )

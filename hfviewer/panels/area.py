"""The area that the panels dock in."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import count, pairwise
from typing import Any

from PySide6.QtCore import QByteArray, QRectF, Qt, Signal
from PySide6.QtGui import QDragEnterEvent, QDropEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QMainWindow, QMenu

from hfcore.model.channel import is_table
from hfviewer.panels.base import Panel, draw_notice
from hfviewer.panels.first_layout import first_layout, share_of
from hfviewer.panels.plot.panel import PlotPanel
from hfviewer.panels.plot.rows import row_showing, with_distinct_colours, without_channel
from hfviewer.panels.registry import PANEL_TYPES, types_for
from hfviewer.panels.saved_layouts import SavedLayout, layout_key, remember_layout, usable_layout
from hfviewer.panels.scene.panel import ScenePanel
from hfviewer.panels.spec import PanelSpec
from hfviewer.state.plots import (
    Row,
    Target,
    channel_rows,
    dragged_channels,
    dragged_rows,
    rows_to_json,
)
from hfviewer.state.session import Session

ACROSS, DOWN = Qt.Orientation.Horizontal, Qt.Orientation.Vertical
_MOST_SIDE_BY_SIDE = 8
"""Further panels become tabs, as they would be too small to read."""
_ROOMY = 380
"""A panel of this height in pixels can be halved."""


def _is_roomy(panel: Panel) -> bool:
    return panel.height() >= _ROOMY or panel.width() >= 1.5 * _ROOMY


class PanelArea(QMainWindow):
    enlarged_changed = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.setWindowFlags(Qt.WindowType.Widget)
        self.setDockOptions(
            QMainWindow.DockOption.AllowNestedDocks | QMainWindow.DockOption.AllowTabbedDocks
        )
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.NoContextMenu)
        self._session = session
        self._layout_key = ""
        self.panels: dict[str, Panel] = {}
        """The open panels, by the ids of their specs."""
        self._before_enlarging: QByteArray | None = None
        self.fills_window = False
        self._last_plot = ""
        self.had_cuboid_panel = False
        """One that the user has closed is not opened again unasked."""
        self.is_first_layout = False
        """Whether the panels are those that `arrange` chose."""
        self.setAcceptDrops(True)
        session.document.opened.connect(self._opened)
        session.panel_wanted.connect(self.open_panel)
        session.rows_wanted.connect(self.plot)

    def _opened(self) -> None:
        channels = self._session.document.sensors
        key = layout_key(channels)
        if key == self._layout_key:
            for panel in self.panels.values():
                panel.reopen()
            return
        self.remember()
        self._layout_key = key
        saved = self._session.preferences.get("layouts").get(key)
        if layout := usable_layout(saved, self._session.document.frame.channels):
            self.restore(layout)
        else:
            self.arrange()

    def restore(self, layout: SavedLayout) -> None:
        self._clear()
        for spec in layout.panels:
            self.addDockWidget(Qt.DockWidgetArea.TopDockWidgetArea, self._make(spec))
        self.restoreState(layout.docks)

    def current_layout(self) -> SavedLayout:
        self.shrink()
        specs = [replace(panel.spec, options=panel.options()) for panel in self.panels.values()]
        return SavedLayout(specs, self.saveState())

    def remember(self) -> None:
        if self.panels:
            remember_layout(self._session.preferences, self._layout_key, self.current_layout())

    def _clear(self) -> None:
        self.had_cuboid_panel = False
        for panel_id in list(self.panels):
            self.remove_panel(panel_id)

    def _types_for(self, names: Sequence[str]) -> Iterator[str]:
        return types_for([self._session.document.frame.channels[name] for name in names])

    def _new_spec(
        self, names: Sequence[str], type: str | None = None, options: Mapping[str, Any] = {}
    ) -> PanelSpec:
        type = type or next(self._types_for(names))
        name = names[0] if names else type
        ids = (name if n == 1 else f"{name} #{n}" for n in count(1))
        free = next(panel_id for panel_id in ids if panel_id not in self.panels)
        return PanelSpec(free, type, tuple(names), options)

    def unplaced_panel(self, name: str, type: str) -> Panel:
        """A new panel, which the caller must dock."""
        return self._make(self._new_spec([name], type))

    def _make(self, spec: PanelSpec) -> Panel:
        panel = self.panels[spec.id] = PANEL_TYPES[spec.type](self._session, spec)
        self.had_cuboid_panel |= spec.type == "cuboid"
        panel.closed.connect(self.remove_panel)
        panel.enlarge_wanted.connect(self.enlarge)
        panel.channels_changed.connect(self._publish_shown_channels)
        panel.menu_opening.connect(partial(self._offer_other_panels, spec.id))
        if isinstance(panel, PlotPanel):
            self._last_plot = spec.id
            panel.plot.focused.connect(partial(setattr, self, "_last_plot", spec.id))
        self._publish_shown_channels()
        return panel

    def _offer_other_panels(self, panel_id: str, menu: QMenu) -> None:
        panel = self.panels[panel_id]
        if len(panel.spec.channels) == 1 or not isinstance(panel, PlotPanel):
            self.offer_panels(panel.spec.channels, menu)

    def offer_panels(self, names: Sequence[str], menu: QMenu) -> None:
        if all(name in self._session.document.frame.channels for name in names):
            for type in self._types_for(names):
                menu.addAction(f"Open in a new {type} panel", partial(self.add_panel, names, type))

    @property
    def current_plot(self) -> PlotPanel | None:
        """The plot that was last used or made."""
        plots = {key: panel for key, panel in self.panels.items() if isinstance(panel, PlotPanel)}
        return plots.get(self._last_plot) or next(iter(plots.values()), None)

    def plot(self, rows: Sequence[Row], target: Target) -> None:
        panel = None if target is Target.NEW_PLOT else self.current_plot
        if panel is None:
            names = list(dict.fromkeys(field.channel for row in rows for field in row.fields))
            self.add_panel(names, "plot", {"rows": rows_to_json(with_distinct_colours(rows))})
            return
        if target is Target.EMPTIED_PLOT:
            panel.plot.set_rows(())
        self._bring_forward(panel)
        panel.plot.add(rows)

    def _bring_forward(self, panel: Panel) -> None:
        if not panel.isVisible() and self.is_enlarged:
            self.shrink()
        panel.show()
        panel.raise_()

    def remove_panel(self, panel_id: str) -> None:
        self.shrink()
        if panel := self.panels.pop(panel_id, None):
            panel.stop()
            self.removeDockWidget(panel)
            panel.setObjectName("")  # Or restoring a layout could show it again before it is gone.
            panel.deleteLater()
            self._publish_shown_channels()

    def _showing(self, name: str) -> list[Panel]:
        return [panel for panel in self.panels.values() if name in panel.spec.channels]

    def _scenes(self) -> list[ScenePanel]:
        return [panel for panel in self.panels.values() if isinstance(panel, ScenePanel)]

    def _publish_shown_channels(self) -> None:
        self.is_first_layout = False
        shown = (name for panel in self.panels.values() for name in panel.spec.channels)
        self._session.selection.shown_channels = frozenset(shown)
        self._session.selection.has_scene = bool(self._scenes())
        self._session.selection.has_crops = bool(self.of_type("crops"))
        self._session.selection.changed.emit()
        self.update()

    def arrange(self) -> None:
        self._clear()
        layout = first_layout(self._session.document.first_screen)
        between, along = (DOWN, ACROSS) if layout.in_rows else (ACROSS, DOWN)
        strips = [
            [self._make(self._new_spec(s.channels, s.type, s.options)) for s in strip.panels]
            for strip in layout.strips
        ]
        firsts = [panels[0] for panels in strips]
        self.place(strips, between, along)
        self.is_first_layout = True
        self.share_room(firsts, [strip.size for strip in layout.strips], between)
        for panels in strips:
            self.share_room(panels, [share_of(panel.spec) for panel in panels], along)

    def of_type(self, type: str) -> list[Panel]:
        return [panel for panel in self.panels.values() if panel.spec.type == type]

    def place(
        self, strips: list[list[Panel]], between: Qt.Orientation, along: Qt.Orientation
    ) -> None:
        for panels in strips:
            self.addDockWidget(Qt.DockWidgetArea.TopDockWidgetArea, panels[0], between)
        for panels in strips:
            for first, second in pairwise(panels):
                self.splitDockWidget(first, second, along)
            for panel in panels:
                panel.show()

    def share_room(self, panels: list[Panel], shares: list[float], way: Qt.Orientation) -> None:
        room = self.width() if way == ACROSS else self.height()
        self.resizeDocks(panels, [round(room * share / sum(shares)) for share in shares], way)

    @property
    def is_enlarged(self) -> bool:
        return self._before_enlarging is not None

    def enlarge(self, panel_id: str = "", whole_window: bool = True) -> None:
        """Give all the room to one panel, or give it back."""
        if self.is_enlarged:
            self.shrink()
        elif alone := self.panels.get(panel_id) or self._panel_in_use():
            self._before_enlarging = self.saveState()
            self.fills_window = whole_window
            alone.setFloating(False)
            alone.setFocus()  # Or it could pass to a text field, which would take the next key.
            for panel in self.panels.values():
                panel.setVisible(panel is alone)
            self.enlarged_changed.emit()

    def _panel_in_use(self) -> Panel | None:
        """The one under the pointer, else that with the focus, else the selected channel's."""
        chosen, panels = self._session.selection.now, list(self.panels.values())
        pointed = [panel for panel in panels if panel.underMouse()]
        focused = [panel for panel in panels if panel.isAncestorOf(self.window().focusWidget())]
        showing = [*self._showing(chosen.channel), *self._showing(chosen.camera)]
        return next(iter([*pointed, *focused, *showing, *panels]), None)

    def shrink(self) -> None:
        state = self._before_enlarging
        self._before_enlarging = None
        self.fills_window = False
        if state is not None:
            focused = self.window().focusWidget()
            self.enlarged_changed.emit()
            self.window().layout().activate()  # type: ignore[union-attr]
            self.restoreState(state)
            if focused:  # Restoring passes the focus on, perhaps to a text field.
                focused.setFocus()

    def show_side_cards(self) -> None:
        if self.fills_window:
            self.shrink()

    def toggle(self, name: str) -> None:
        """Take a channel out of every panel, or open one for it if none shows it."""
        showing = self._showing(name)
        for panel in showing:
            if isinstance(panel, PlotPanel) and len(panel.spec.channels) > 1:
                panel.plot.set_rows(without_channel(panel.plot.rows, name))
            else:
                self.remove_panel(panel.spec.id)
        if not showing:
            self.add_panel([name])

    def open_panel(self, name: str) -> None:
        """Bring forward a panel that shows a whole channel in the usual way, or open one."""
        channel = self._session.document.frame.channels[name]
        usual = next(self._types_for([name]))
        for panel in self._showing(name):
            is_partial = isinstance(panel, PlotPanel) and any(
                row_showing(panel.plot.rows, row) is None for row in channel_rows(name, channel)
            )
            if panel.spec.type == usual and not is_partial:
                self._bring_forward(panel)
                return
        for scene in self._scenes() if usual == "scene" else ():
            if scene.can_show(name):
                scene.show_layer(name)
                self._bring_forward(scene)
                return
        self.add_panel([name])

    def add_panel(
        self, names: Sequence[str], type: str | None = None, options: Mapping[str, Any] = {}
    ) -> Panel:
        """Add a panel. It takes half of the largest panel, which is split along its longer side.

        If that is too small to be halved, it becomes a tab beside a panel of its type.
        """
        self.shrink()
        docked = [panel for panel in self.panels.values() if not panel.isFloating()]
        spec = self._new_spec(names, type, options)
        # A minor panel, such as a message, takes its room from another minor one if it can.
        minor = [p for p in docked if share_of(p.spec) == share_of(spec) == 1 and _is_roomy(p)]
        host = max(minor or docked, key=lambda each: each.width() * each.height(), default=None)
        alike = [each for each in docked if each.spec.type == spec.type]
        panel = self._make(spec)
        self.addDockWidget(Qt.DockWidgetArea.TopDockWidgetArea, panel)
        if host and len(docked) >= _MOST_SIDE_BY_SIDE:
            self.tabifyDockWidget(host, panel)
        elif host and alike and host.isVisible() and not _is_roomy(host):
            self.tabifyDockWidget(alike[-1], panel)
        elif host:
            wide = host.width() > 1.5 * host.height()
            way, side = (ACROSS, host.width()) if wide else (DOWN, host.height())
            self.splitDockWidget(host, panel, way)
            self.resizeDocks([host, panel], [side // 2] * 2, way)
        panel.show()
        panel.raise_()
        return panel

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        data = event.mimeData()
        event.setAccepted(bool(dragged_rows(data) or dragged_channels(data)))

    def dropEvent(self, event: QDropEvent) -> None:
        """What is dropped outside any plot gets a new panel."""
        channels = self._session.document.frame.channels
        if rows := dragged_rows(event.mimeData()):
            self.plot(rows, Target.NEW_PLOT)
        for name in dragged_channels(event.mimeData()):
            if name in channels and not is_table(channels[name]):
                self.add_panel([name])
        event.accept()

    def paintEvent(self, event: QPaintEvent) -> None:
        if not self.panels:
            with QPainter(self) as painter:
                text = (
                    "Double-click a channel to open its panel."
                    if self._session.document.sensors
                    else "This recording has no channels."
                )
                draw_notice(painter, QRectF(self.rect()), text)

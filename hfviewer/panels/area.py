"""The area that the panels dock in, and the default layout of a recording's panels."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import count, pairwise

from PySide6.QtCore import QByteArray, QRectF, Qt
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QMainWindow, QMenu

from hfcore.model.channel import Channel, is_table
from hfcore.model.frame_data import main_channel
from hfviewer.panels.base import Panel, draw_notice
from hfviewer.panels.registry import PANEL_TYPES, types_for
from hfviewer.panels.saved_layouts import layout_key, save_layout, saved_layout
from hfviewer.panels.spec import PanelSpec
from hfviewer.state.session import Session

_ACROSS, _DOWN = Qt.Orientation.Horizontal, Qt.Orientation.Vertical
_MOST_SIDE_BY_SIDE = 8
"""Further panels become tabs, as they would be too small to read."""


def useful_few(channels: dict[str, Channel], absent: set[str | None]) -> list[list[str]]:
    """The channels to show by default, in rows: cameras above, lidar and key signals below."""
    filled, main = {n: ch for n, ch in channels.items() if len(ch)}, main_channel(channels)

    def interest(name: str) -> tuple[bool, ...]:
        channel, groups = filled[name], filled[name].layout.groups
        named = "state" in name or "action" in name
        return (
            len(channel) < 2,
            not channel.timebase.cadence.regular,
            "gyro" not in groups,
            not groups,
            not named,
            len(channel.columns) < 2,
        )

    cameras = sorted(
        (n for n, ch in filled.items() if ch.kind == "image"),
        key=lambda n: (n in absent, n != main),
    )[:2]
    clouds = sorted((n for n, ch in filled.items() if ch.kind == "points"), key=interest)[:1]
    signals = sorted((n for n, ch in filled.items() if is_table(ch)), key=interest)
    if cameras:
        rows = [cameras, [*clouds, *signals][:2]]
    else:
        rest = [*clouds, *signals][:4] or list(filled)[:2]
        rows = [rest[: len(rest) // 2], rest[len(rest) // 2 :]]
    return [names for names in rows if names]


class PanelArea(QMainWindow):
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
        session.document.opened.connect(self._opened)
        session.panel_wanted.connect(self.open_panel)

    def _opened(self) -> None:
        channels = self._session.document.sensors
        key = layout_key(channels)
        if key == self._layout_key:
            for panel in self.panels.values():
                panel.reopen()
            return
        self.remember()
        self._layout_key = key
        self._clear()
        if saved := saved_layout(self._session.preferences, key, channels):
            specs, docks = saved
            for spec in specs:
                self.addDockWidget(Qt.DockWidgetArea.TopDockWidgetArea, self._make(spec))
            self.restoreState(docks)
        else:
            self.arrange()

    def remember(self) -> None:
        self._shrink()
        if self.panels:
            specs = [replace(p.spec, options=p.options()) for p in self.panels.values()]
            save_layout(self._session.preferences, self._layout_key, specs, self.saveState())

    def _clear(self) -> None:
        for panel_id in list(self.panels):
            self._remove(panel_id)

    def _types_for(self, names: Sequence[str]) -> list[str]:
        return types_for([self._session.document.frame.channels[name] for name in names])

    def _new_spec(self, names: Sequence[str], type: str | None = None) -> PanelSpec:
        ids = (names[0] if n == 1 else f"{names[0]} #{n}" for n in count(1))
        free = next(panel_id for panel_id in ids if panel_id not in self.panels)
        return PanelSpec(free, type or self._types_for(names)[0], tuple(names))

    def _make(self, spec: PanelSpec) -> Panel:
        panel = self.panels[spec.id] = PANEL_TYPES[spec.type](self._session, spec)
        panel.closed.connect(self._remove)
        panel.menu_opening.connect(partial(self._offer_other_panels, spec.channels))
        self._publish_shown_channels()
        return panel

    def _offer_other_panels(self, names: Sequence[str], menu: QMenu) -> None:
        for type in self._types_for(names):
            menu.addAction(f"Open in a new {type} panel", partial(self.add_panel, names, type))

    def _remove(self, panel_id: str) -> None:
        self._shrink()
        if panel := self.panels.pop(panel_id, None):
            panel.loader.close()
            self._session.selection.shown_rows.pop(panel.name, None)
            self.removeDockWidget(panel)
            panel.deleteLater()
            self._publish_shown_channels()

    def _showing(self, name: str) -> list[Panel]:
        return [panel for panel in self.panels.values() if name in panel.spec.channels]

    def _publish_shown_channels(self) -> None:
        shown = (name for panel in self.panels.values() for name in panel.spec.channels)
        self._session.selection.shown_channels = frozenset(shown)
        self._session.selection.changed.emit()
        self.update()

    def arrange(self) -> None:
        self._clear()
        frame = self._session.document.frame
        absent = {f.channel for f in frame.context.findings if f.kind == "unreadable"}
        rows = [
            [self._make(self._new_spec([name])) for name in names]
            for names in useful_few(self._session.document.sensors, absent)
        ]
        for panels in rows:
            self.addDockWidget(Qt.DockWidgetArea.TopDockWidgetArea, panels[0], _DOWN)
        for panels in rows:
            for left, right in pairwise(panels):
                self.splitDockWidget(left, right, _ACROSS)
        for panel in self.panels.values():
            panel.show()
        if rows:
            first = 0.6 if rows[0][0].channel.kind == "image" else 0.5
            self.resizeDocks(
                [r[0] for r in rows],
                [round(self.height() * s) for s in (first, 1 - first)[: len(rows)]],
                _DOWN,
            )
        for panels in rows:
            self.resizeDocks(panels, [self.width() // len(panels)] * len(panels), _ACROSS)

    def enlarge(self) -> None:
        """Give all the room to the selected channel's panel, or give it back."""
        chosen = self._session.selection.now
        if self._before_enlarging is not None:
            self._shrink()
        elif showing := self._showing(chosen.channel) or self._showing(chosen.camera):
            focused = [panel for panel in showing if panel.isAncestorOf(self.focusWidget() or self)]
            alone = (focused or showing)[0]
            self._before_enlarging = self.saveState()
            alone.setFloating(False)
            for panel in self.panels.values():
                panel.setVisible(panel is alone)

    def _shrink(self) -> None:
        state = self._before_enlarging
        self._before_enlarging = None
        if state is not None:
            self.restoreState(state)

    def toggle(self, name: str) -> None:
        """Close the panels that show a channel, or open one if none does."""
        showing = self._showing(name)
        for panel in showing:
            self._remove(panel.spec.id)
        if not showing:
            self.add_panel([name])

    def open_panel(self, name: str) -> None:
        """Bring a panel that shows a channel to the front, opening one if need be."""
        self._shrink()
        panel = next(iter(self._showing(name)), None) or self.add_panel([name])
        panel.show()
        panel.raise_()

    def add_panel(self, names: Sequence[str], type: str | None = None) -> Panel:
        """Add a panel. It takes half of the largest panel, which is split along its longer side."""
        self._shrink()
        docked = [panel for panel in self.panels.values() if not panel.isFloating()]
        host = max(docked, key=lambda panel: panel.width() * panel.height(), default=None)
        panel = self._make(self._new_spec(names, type))
        self.addDockWidget(Qt.DockWidgetArea.TopDockWidgetArea, panel)
        if host and len(docked) >= _MOST_SIDE_BY_SIDE:
            self.tabifyDockWidget(host, panel)
        elif host:
            wide = host.width() > 1.5 * host.height()
            way, side = (_ACROSS, host.width()) if wide else (_DOWN, host.height())
            self.splitDockWidget(host, panel, way)
            self.resizeDocks([host, panel], [side // 2] * 2, way)
        panel.show()
        panel.raise_()
        return panel

    def paintEvent(self, event: QPaintEvent) -> None:
        if not self.panels:
            with QPainter(self) as painter:
                text = (
                    "Double-click a channel to open its panel."
                    if self._session.document.sensors
                    else "This recording has no channels."
                )
                draw_notice(painter, QRectF(self.rect()), text)

"""The area that the panels dock in: which open at first, and where."""

from __future__ import annotations

from itertools import pairwise

from PySide6.QtCore import QByteArray, QRectF, Qt
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QMainWindow

from hfcore.model.channel import Channel, is_table
from hfcore.model.frame_data import main_channel
from hfcore.storage.files import digest
from hfviewer.panels.base import Panel, draw_notice
from hfviewer.panels.camera import CameraPanel
from hfviewer.panels.points import PointsPanel
from hfviewer.panels.signal import SignalPanel
from hfviewer.panels.text import TextPanel
from hfviewer.state.session import Session

_PANELS: dict[str, type[Panel]] = {
    "image": CameraPanel,
    "points": PointsPanel,
    "signal": SignalPanel,
}
_ACROSS, _DOWN = Qt.Orientation.Horizontal, Qt.Orientation.Vertical
_REMEMBERED = 30


def _panel_type(channel: Channel) -> type[Panel]:
    plottable = channel.kind != "signal" or is_table(channel)
    return _PANELS.get(channel.kind, TextPanel) if plottable else TextPanel


def useful_few(channels: dict[str, Channel], absent: set[str | None]) -> list[list[str]]:
    """Rows of channel names: cameras above, lidar and the most telling signals below."""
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
        self._session, self._signature = session, ""
        self.panels: dict[str, Panel] = {}
        self._before_enlarging: QByteArray | None = None
        session.document.opened.connect(self._opened)
        session.panel_wanted.connect(self.open_panel)

    def _opened(self) -> None:
        channels = self._session.document.sensors
        signature = digest([(name, _panel_type(ch).__name__) for name, ch in channels.items()])
        if signature == self._signature:
            for panel in self.panels.values():
                panel.reopen()
            return
        self.remember()
        self._signature = signature
        saved = self._session.preferences.get("layouts").get(signature)
        self._clear()
        if isinstance(saved, dict) and all(name in channels for name in saved.get("open", ["\0"])):
            for name in saved["open"]:
                self.addDockWidget(Qt.DockWidgetArea.TopDockWidgetArea, self._make(name))
            self.restoreState(QByteArray.fromBase64(str(saved.get("state")).encode()))
        else:
            self.arrange()

    def remember(self) -> None:
        """Recordings with the same channels share a layout."""
        self._shrink()
        if self.panels:
            layouts = dict(self._session.preferences.get("layouts"))
            layouts.pop(self._signature, None)
            state = bytes(self.saveState().toBase64().data()).decode()
            layouts[self._signature] = {"open": list(self.panels), "state": state}
            self._session.preferences.set("layouts", dict(list(layouts.items())[-_REMEMBERED:]))

    def _clear(self) -> None:
        for name in list(self.panels):
            self._remove(name)

    def _make(self, name: str) -> Panel:
        panel = self.panels[name] = _panel_type(self._session.document.frame.channels[name])(
            self._session, name
        )
        panel.closed.connect(self._remove)
        self._tell()
        return panel

    def _remove(self, name: str) -> None:
        self._shrink()
        if panel := self.panels.pop(name, None):
            panel.loader.close()
            self._session.selection.shown_rows.pop(name, None)
            self.removeDockWidget(panel)
            panel.deleteLater()
            self._tell()

    def _tell(self) -> None:
        self._session.selection.open_panels = frozenset(self.panels)
        self._session.selection.changed.emit()
        self.update()

    def arrange(self) -> None:
        self._clear()
        frame = self._session.document.frame
        absent = {f.channel for f in frame.context.findings if f.kind == "unreadable"}
        rows = [
            list(map(self._make, names))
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
            first = 0.6 if isinstance(rows[0][0], CameraPanel) else 0.5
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
        elif alone := self.panels.get(chosen.channel) or self.panels.get(chosen.camera):
            self._before_enlarging = self.saveState()
            alone.setFloating(False)
            for panel in self.panels.values():
                panel.setVisible(panel is alone)

    def _shrink(self) -> None:
        state, self._before_enlarging = self._before_enlarging, None
        if state is not None:
            self.restoreState(state)

    def toggle(self, name: str) -> None:
        (self._remove if name in self.panels else self.open_panel)(name)

    def open_panel(self, name: str) -> None:
        self._shrink()
        if name not in self.panels:
            # The largest panel gives up half of its longer side.
            docked = [panel for panel in self.panels.values() if not panel.isFloating()]
            host, panel = (
                max(docked, key=lambda p: p.width() * p.height(), default=None),
                self._make(name),
            )
            self.addDockWidget(Qt.DockWidgetArea.TopDockWidgetArea, panel)
            if host and len(docked) >= 8:
                self.tabifyDockWidget(host, panel)
            elif host:
                way, side = (
                    (_ACROSS, host.width())
                    if host.width() > 1.5 * host.height()
                    else (_DOWN, host.height())
                )
                self.splitDockWidget(host, panel, way)
                self.resizeDocks([host, panel], [side // 2] * 2, way)
        self.panels[name].show()
        self.panels[name].raise_()

    def paintEvent(self, event: QPaintEvent) -> None:
        if not self.panels:
            with QPainter(self) as painter:
                text = (
                    "Double-click a channel to open its panel."
                    if self._session.document.sensors
                    else "This recording has no channels."
                )
                draw_notice(painter, QRectF(self.rect()), text)

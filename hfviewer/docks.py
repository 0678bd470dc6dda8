"""The cards around the panels: where they are docked, which of them show, and their sizes."""

from __future__ import annotations

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDockWidget, QMainWindow, QWidget

from hfviewer.inspector.frames import FramesCard
from hfviewer.panels.area import ACROSS, DOWN, PanelArea
from hfviewer.state.session import Session

_LEFT = Qt.DockWidgetArea.LeftDockWidgetArea
_RIGHT = Qt.DockWidgetArea.RightDockWidgetArea
_BOTTOM = Qt.DockWidgetArea.BottomDockWidgetArea
_ABOVE_TIMELINE = 504
"""What the timeline leaves of a low window: enough for the bars and two rows of panels."""


class Docks:
    def __init__(
        self,
        window: QMainWindow,
        session: Session,
        area: PanelArea,
        *,
        episodes: QWidget,
        channels: QWidget,
        frames: FramesCard,
        inspector: QWidget,
        timeline: QWidget,
    ) -> None:
        self._window = window
        self._session = session
        self._area = area
        self._frames_card = frames
        self._sized_for: tuple[bool, bool] | None = None
        self.episodes = self._add("episodes", episodes, _LEFT)
        self.channels = self._add("channels", channels, _LEFT)
        self.frames = self._add("frames", frames, _LEFT)
        self.inspector = self._add("inspector", inspector, _RIGHT)
        self.timeline = self._add("timeline", timeline, _BOTTOM)
        frames.listed.connect(self._make_room_for_frames)
        area.enlarged_changed.connect(self._show)

    def _add(self, name: str, card: QWidget, side: Qt.DockWidgetArea) -> QDockWidget:
        dock = QDockWidget(features=QDockWidget.DockWidgetFeature.NoDockWidgetFeatures)
        dock.setObjectName(name)
        dock.setTitleBarWidget(QWidget())
        dock.setWidget(card)
        self._window.addDockWidget(side, dock)
        return dock

    @property
    def _lists_episodes(self) -> bool:
        return len(self._session.document.workspace.episodes) > 1

    @property
    def _kind_of_recording(self) -> tuple[bool, bool]:
        """Whether it has episodes, and many channels. The sizes stay until that changes."""
        return self._lists_episodes, len(self._session.document.sensors) > 3

    @property
    def _sizes_key(self) -> str:
        return f"sizes{int(self._lists_episodes)}"

    def fit_recording(self) -> None:
        self._show()
        # A list of episodes needs the window's whole height.
        side = _LEFT if self._lists_episodes else _BOTTOM
        self._window.setCorner(Qt.Corner.BottomLeftCorner, side)
        if self._session.document.is_open and self._sized_for != self._kind_of_recording:
            match self._session.preferences.get("window").get(self._sizes_key):
                case [int(left), int(right), int(bottom)]:
                    self._resize(left, right, bottom)
                case _:
                    self.reset_sizes()

    def sizes_to_save(self) -> dict[str, list[int]]:
        sizes = [self.channels.width(), self.inspector.width(), self.timeline.height()]
        return {self._sizes_key: sizes}

    def reset_sizes(self) -> None:
        window = self._window
        lanes = min(2 * len(self._session.document.sensors) + 1, 13)
        bottom = min(84 + 18 * max(lanes, 8), round(window.height() * 0.35))
        bottom = min(bottom, max(window.height() - _ABOVE_TIMELINE, 0))
        left = min(max(window.width() * 3 // 10, 372), 520) if self._lists_episodes else 224
        self._resize(left, 322, bottom)

    def _resize(self, left: int, right: int, bottom: int) -> None:
        window = self._window
        self._sized_for = self._kind_of_recording
        window.resizeDocks([self.channels, self.inspector], [left, right], ACROSS)
        window.resizeDocks([self.timeline], [bottom], DOWN)
        if self._lists_episodes:
            window.resizeDocks([self.episodes, self.channels], [window.height() * 2 // 5] * 2, DOWN)
        if layout := window.layout():
            layout.activate()

    def _show(self) -> None:
        shown = self._session.document.is_open and not self._area.fills_window
        self.episodes.setVisible(shown and self._lists_episodes)
        self.channels.setVisible(shown)
        self.frames.setVisible(shown and bool(self._frames_card.frames))
        self.inspector.setVisible(shown)
        self.timeline.setVisible(shown)

    def _make_room_for_frames(self) -> None:
        room = self.channels.height() + (self.frames.height() if self.frames.isVisible() else 0)
        self._show()
        own = min(self._frames_card.wanted_height, room // 3)
        self._window.resizeDocks([self.channels, self.frames], [room - own, own], DOWN)

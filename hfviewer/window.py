"""The main window, which only puts the parts in their places."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import QByteArray, QSize, Qt, QTimer, Signal
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import (
    QApplication,
    QMainWindow,
    QMenu,
    QSizePolicy,
    QStackedWidget,
    QWidget,
)

from hfviewer.actions import Actions
from hfviewer.commands.classes import Classes
from hfviewer.commands.clocks import ClockCommands
from hfviewer.commands.cuboids import Cuboids
from hfviewer.commands.detections import Detections
from hfviewer.commands.episodes import EpisodeCommands
from hfviewer.commands.exporting import Exporting
from hfviewer.commands.files import Files
from hfviewer.commands.help import Help
from hfviewer.commands.importing import Importing
from hfviewer.commands.labels import LabelCommands
from hfviewer.commands.navigation import Navigation
from hfviewer.commands.ranges import RangeCommands
from hfviewer.commands.saving import Saving
from hfviewer.commands.signals import SignalCommands
from hfviewer.commands.tracking import Tracking
from hfviewer.commands.tracks import Tracks
from hfviewer.dialogs.questions import report_error
from hfviewer.dialogs.start import StartPage, recent_name, recent_sets
from hfviewer.docks import Docks
from hfviewer.inspector.channels.card import ChannelsCard
from hfviewer.inspector.episodes import EpisodesCard
from hfviewer.inspector.findings import FindingsList
from hfviewer.inspector.frames import FramesCard
from hfviewer.inspector.lazy_tabs import lazy_pages
from hfviewer.inspector.sync.tab import SyncTab
from hfviewer.inspector.tabs import InspectorTabs
from hfviewer.panels.area import PanelArea
from hfviewer.panels.menus import fill_add_menu, fill_toggle_menu
from hfviewer.panels.named_layouts import NamedLayouts
from hfviewer.panels.task_banner import TaskBanner
from hfviewer.panels.task_layouts import TaskLayouts
from hfviewer.state.collector import Collector
from hfviewer.state.session import Session
from hfviewer.timeline.transport import Timeline
from hfviewer.widgets.basic import column, framed, literal, refill_on_show
from hfviewer.widgets.prompts import Prompt, tell
from hfviewer.widgets.status import StatusBar
from hfviewer.widgets.theme import colours, icon, use_theme
from hfviewer.widgets.toolbar import Toolbar

_OTHER_COMMANDS = (
    Navigation,
    Tracks,
    Tracking,
    Detections,
    Cuboids,
    Classes,
    LabelCommands,
    RangeCommands,
    ClockCommands,
    SignalCommands,
    EpisodeCommands,
)


class Window(QMainWindow):
    closed = Signal()

    def __init__(self, remember: bool = True) -> None:
        super().__init__()
        self.setAcceptDrops(True)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.NoContextMenu)
        self.session = session = Session(self, remember)
        self._collector = Collector(self)
        self._leaving = False
        self._reporting = False
        self._was_open = False
        self._channel_names: list[str] = []
        self._restyle()
        self.setContentsMargins(7, 0, 7, 0)
        self.actions_by_name = actions = Actions(self, session)
        self.saving = Saving(self, session)
        self.files = Files(self, session, self.saving)
        self.importing = Importing(self, session)
        self.exporting = Exporting(self, session)
        for commands in _OTHER_COMMANDS:
            commands(self, session)
        self.help = Help(self, session, actions)
        session.document.opened.connect(self._opened)
        self.start = StartPage(session, actions, self.files.open_paths)
        self.area = PanelArea(session)
        TaskLayouts(session, self.area)
        # Or the panels could never be lower than the start page, which shares their place.
        self.start.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self._pages = QStackedWidget()
        for page in (self.start, self.area):
            self._pages.addWidget(page)
        self.task = TaskBanner(session)
        centre = column(self.task, self._pages)
        centre.setStretchFactor(self._pages, 1)
        self.setCentralWidget(framed(centre))
        self.findings = FindingsList(session, actions)
        self.channels = ChannelsCard(session, self.findings, self.area.offer_panels)
        self.episodes = EpisodesCard(session, actions)
        self.frames = FramesCard(session)
        self.timeline = Timeline(session, actions)
        self.sync = SyncTab(session, actions)
        self._lazy_pages = lazy_pages(session, actions)
        self.inspector = InspectorTabs(session, {"Sync": self.sync, **self._lazy_pages})
        self.inspector.room_wanted.connect(self.area.show_side_cards)
        self.docks = Docks(
            self,
            session,
            self.area,
            episodes=self.episodes,
            channels=self.channels,
            frames=self.frames,
            inspector=framed(column(self.inspector, margins=(11, 4, 3, 8)), "card"),
            timeline=self.timeline,
        )
        self.toolbar, self.status = (
            Toolbar(session, actions, actions.submenus["Add panel"]),
            StatusBar(session),
        )
        self.addToolBar(self.toolbar)
        self.setStatusBar(self.status)
        for title, fill in (
            ("Open recent", self._list_recent),
            ("Panels", partial(fill_toggle_menu, session, self.area)),
            ("Add panel", partial(fill_add_menu, session, self.area)),
            ("Layouts", NamedLayouts(session, self.area).fill_menu),
        ):
            refill_on_show(actions.submenus[title], fill)
        session.commands.add_handlers(self)
        session.workers.failed.connect(lambda error: tell(self, "That did not work", error))
        session.document.changed.connect(self._show_state)
        room = self.screen().availableSize() if remember else QSize(1600, 940)
        self.resize(QSize(1600, 940).boundedTo(room.expandedTo(QSize(1280, 720))))
        geometry = str(session.preferences.get("window").get("geometry", ""))
        restored = self.restoreGeometry(QByteArray.fromBase64(geometry.encode()))
        # On a small screen, the title bar would push the status bar off it.
        if remember and not restored and room.width() >= 1280 and room.height() < 980:
            self.setWindowState(Qt.WindowState.WindowMaximized)
        self._opened()
        self._show_state()

    @property
    def align(self) -> QWidget:
        return self._lazy_pages["Align"].tab

    @property
    def annotate(self) -> QWidget:
        return self._lazy_pages["Annotate"].tab

    @property
    def metadata(self) -> QWidget:
        return self._lazy_pages["Metadata"].tab

    def _opened(self) -> None:
        """Runs before the panels are made, so that they are sized in the room they will have."""
        document = self.session.document
        self._pages.setCurrentWidget(self.area if document.is_open else self.start)
        self.toolbar.setVisible(document.is_open)
        self._close_outdated_menus()
        self.docks.fit_recording()
        self.timeline.canvas.setFocus()
        if self._was_open:
            self._collector.collect_all(lambda: self.session.playhead.playing)
        self._was_open = document.is_open

    def _close_outdated_menus(self) -> None:
        """A menu that was opened while another recording was loading lists the old channels."""
        names = list(self.session.document.sensors)
        if names != self._channel_names:
            self._channel_names = names
            while (popup := QApplication.activePopupWidget()) and popup.close():
                pass

    def _show_state(self) -> None:
        document = self.session.document
        unsaved_mark = "• " if document.workspace.unsaved else ""
        title = f"{unsaved_mark}{document.name} – hfviewer"
        self.setWindowTitle(title if document.is_open else "hfviewer")

    def _list_recent(self, menu: QMenu) -> None:
        for paths in recent_sets(self.session):
            menu.addAction(
                literal(recent_name(paths)),
                partial(self.files.open_paths, list(map(Path, paths))),
            )

    def _restyle(self) -> None:
        sheet, palette = use_theme(self.session.preferences.get("theme"))
        self.setPalette(palette)
        self.setStyleSheet(sheet)
        self.setWindowIcon(icon("app", colours.accent))
        self.session.restyled.emit()

    def do_light(self) -> None:
        preferences = self.session.preferences
        preferences.set("theme", "dark" if preferences.get("theme") == "light" else "light")
        self._restyle()

    def do_reset_layout(self) -> None:
        self.session.preferences.reset("layouts", "window")
        self.area.shrink()
        self.docks.reset_sizes()
        self.area.arrange()

    def do_reset_settings(self) -> None:
        def reset() -> None:
            self.session.preferences.reset("theme", "recent", "named_layouts")
            self.session.preferences.reset("keep_box_tool", "colour_by_track", "detect")
            self.session.preferences.reset("recent_actions", "dismissed_hints")
            self.help.update_hints()
            self.session.measuring.set_on_opening(True)
            self.actions_by_name.reset_keys()
            self._restyle()
            self.do_reset_layout()

        text = (
            "The theme, keys, layouts, recent files and other settings are forgotten. Edits stay."
        )
        Prompt(self, "Reset all settings?", text, {"Reset": reset, "Cancel": None})

    def do_enlarge(self) -> None:
        self.area.enlarge()

    def do_enlarge_among_panels(self) -> None:
        self.area.enlarge(whole_window=False)

    def do_cursors(self) -> None:
        if panel := self.area.current_plot:
            panel.plot.toggle_cursors()

    def do_quit(self) -> None:
        self.close()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        event.setAccepted(any(url.isLocalFile() for url in event.mimeData().urls()))

    def dropEvent(self, event: QDropEvent) -> None:
        self.files.open_paths(
            [Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile()]
        )

    @contextmanager
    def reporting_errors(self) -> Iterator[None]:
        """Show an unexpected error in a dialog, one at a time, and carry on."""
        before = sys.excepthook

        def report(kind: Any, error: BaseException, trace: Any) -> None:
            before(kind, error, trace)
            if not self._reporting and not self._leaving:
                self._reporting = True
                # Defer the dialog, because the error may have come from a paint event.
                QTimer.singleShot(
                    0,
                    self,
                    lambda: report_error(self, error).finished.connect(
                        lambda: setattr(self, "_reporting", False)
                    ),
                )

        sys.excepthook = report
        try:
            yield
        finally:
            sys.excepthook = before

    def closeEvent(self, event: QCloseEvent) -> None:
        event.setAccepted(self._leaving)
        if not self._leaving:
            QTimer.singleShot(0, self, lambda: self.saving.before_quitting(self.close_now))

    def close_now(self, keep_journal: bool = False) -> None:
        if self._leaving:
            return
        self._leaving = True
        session = self.session
        session.playhead.play(False)
        self.area.remember()
        kept = session.preferences.get("window") | {
            "geometry": bytes(self.saveGeometry().toBase64().data()).decode()
        }
        if session.document.is_open:
            kept |= self.docks.sizes_to_save()
        session.preferences.set("window", kept)
        session.document.workspace.close(keep_journal)
        self.close()
        session.workers.stop()
        self._collector.stop()
        self.closed.emit()
        self.deleteLater()

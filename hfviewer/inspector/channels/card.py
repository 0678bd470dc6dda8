"""The card with the searchable tree of channels, above the findings."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from functools import partial

from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QFrame, QLineEdit, QMenu, QWidget

from hfcore.model.channel import Channel
from hfcore.model.derived import derived_channels
from hfviewer.inspector.channels import nodes
from hfviewer.inspector.channels.menu import fill_menu
from hfviewer.inspector.channels.tree import ChannelTree, Item
from hfviewer.inspector.channels.values import FieldLists, read_values
from hfviewer.state.plots import WAVEFORM, Field, Target
from hfviewer.state.session import Session
from hfviewer.state.workers import LatestRequest
from hfviewer.widgets.basic import column, label, popup_menu, row

_FEW_CHANNELS = 2
"""With no more than this, the channels start open."""
_MANY_CHANNELS = 40
"""With more than this, the namespaces start closed."""
_PLAYING_INTERVAL = 0.1
"""Values that change more often cannot be read."""


class ChannelsCard(QFrame):
    def __init__(
        self,
        session: Session,
        findings: QWidget,
        offer_panels: Callable[[Sequence[str], QMenu], None],
    ) -> None:
        super().__init__()
        self.setObjectName("card")
        self.setMinimumWidth(190)
        self._session = session
        self._offer_panels = offer_panels
        self._channels: dict[str, Channel] = {}
        self._lists = FieldLists(session, self._list)
        self._values = LatestRequest(session.workers, self._show_values)
        self._read_at = 0.0
        self._selected = ""
        self._open_before_search: dict[object, bool] | None = None
        self.filter = QLineEdit(placeholderText="Filter channels and fields")
        self.filter.setClearButtonEnabled(True)
        self.filter.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.filter.returnPressed.connect(self.filter.clearFocus)
        self.filter.textChanged.connect(self._search)
        self.tree = tree = ChannelTree(session)
        tree.itemSelectionChanged.connect(self._picked)
        tree.itemActivated.connect(self._activated)
        tree.itemExpanded.connect(self._read)
        tree.itemCollapsed.connect(self._read)
        tree.verticalScrollBar().valueChanged.connect(self._read)
        tree.customContextMenuRequested.connect(self._show_menu)
        heading = row(4, label("Channels", "heading"))
        layout = column(heading, self.filter, tree, 4, findings, margins=(6, 9, 6, 6), spacing=4)
        layout.setStretchFactor(tree, 3)
        layout.setStretchFactor(findings, 2)
        self.setLayout(layout)
        session.document.opened.connect(self._opened)
        session.document.changed.connect(self._edited)
        session.selection.changed.connect(self._follow_selection)
        session.playhead.moved.connect(self._playhead_moved)
        session.playhead.mode_changed.connect(self._read)
        session.restyled.connect(tree.viewport().update)

    def _current_channels(self) -> dict[str, Channel]:
        document = self._session.document
        return document.sensors | derived_channels(document.frame)

    def _opened(self) -> None:
        before = list(self._channels)
        self._channels = self._current_channels()
        self._lists.forget()
        self.tree.values = {}
        if before != list(self._channels):
            self.filter.clear()
            self.tree.open_keys = {}
        self._list()
        self._selected = ""
        self._follow_selection()

    def _edited(self) -> None:
        before, now = self._channels, self._current_channels()
        self._channels = now
        if list(before) != list(now) or any(before[n].layout is not now[n].layout for n in now):
            self._list()
        else:
            self._read()

    def _search(self) -> None:
        """What is opened or closed during a search is forgotten with it."""
        tree = self.tree
        if self._open_before_search is None:
            self._open_before_search = tree.open_keys
        tree.open_keys = {}
        if not self.filter.text().strip():
            tree.open_keys = self._open_before_search
            self._open_before_search = None
        self._list()
        tree.scrollToTop()

    def _list(self) -> None:
        channels, text = self._channels, self.filter.text().strip()
        open_kinds = [nodes.NAMESPACE] if text or len(channels) <= _MANY_CHANNELS else []
        if text:
            roots = nodes.search(channels, self._lists.for_search, text)
        else:
            roots = nodes.tree(channels, self._lists.own)
            if len(self._session.document.sensors) <= _FEW_CHANNELS:
                open_kinds.append(nodes.CHANNEL)
        self.tree.show_nodes(roots, open_kinds)
        self._read()

    def _playhead_moved(self) -> None:
        if not self._session.playhead.playing or time.monotonic() > self._read_at:
            self._read()

    def _read(self, *_: object) -> None:
        """Read what the items in view lack."""
        self._lists.read_wanted()
        self._read_at = time.monotonic() + _PLAYING_INTERVAL
        shown = [item.node.value for item in self.tree.items_in_view()]
        wanted = [field for field in shown if field and field.kind != WAVEFORM]
        channels, playhead = self._session.document.frame.channels, self._session.playhead
        rows = {name: playhead.row_of(name) for name in {field.channel for field in wanted}}
        samples = {name: (channels[name], row) for name, row in rows.items() if row is not None}
        if wanted:
            self._values.ask(partial(read_values, wanted, samples, playhead.time_ns))

    def _show_values(self, values: dict[Field, str]) -> None:
        if values != self.tree.values:
            self.tree.values = values
            self.tree.viewport().update()

    def _picked(self) -> None:
        chosen = self.tree.chosen()
        if chosen and chosen[-1].channel in self._session.document.sensors:
            self._selected = chosen[-1].channel
            self._session.selection.set(channel=self._selected)

    def _follow_selection(self) -> None:
        name = self._session.selection.now.channel
        if name != self._selected:
            self._selected = name
            self.tree.select_channel(name)

    def _activated(self, item: Item) -> None:
        session, node = self._session, item.node
        if node.kind == nodes.CHANNEL and not node.value:
            session.panel_wanted.emit(node.channel)
        elif rows := nodes.rows_of([node], session.document.frame.channels):
            session.rows_wanted.emit(rows, Target.CURRENT_PLOT)
        elif node.kind == nodes.TEXT:
            session.said.emit(f"{node.title} is not a number, so it cannot be plotted.")
        else:
            item.setExpanded(not item.isExpanded())

    def _show_menu(self, at: QPoint) -> None:
        chosen = self.tree.chosen()
        menu = popup_menu(self)
        fill_menu(menu, self._session, chosen)
        if names := list(dict.fromkeys(node.channel for node in chosen if node.channel)):
            self._offer_panels(names, menu)
        if menu.isEmpty():
            menu.deleteLater()
        else:
            menu.popup(self.tree.viewport().mapToGlobal(at))

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._read()

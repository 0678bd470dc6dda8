"""A dataset's episodes as a table that can be sorted and filtered, and selected in."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
from PySide6.QtCore import QItemSelection, QItemSelectionModel, QModelIndex, Qt
from PySide6.QtGui import QAction, QMouseEvent
from PySide6.QtWidgets import (
    QFrame,
    QLineEdit,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QTableView,
)

from hfcore.batch.episodes import FILTERS
from hfcore.timing.matching import runs
from hfviewer.inspector.episode_model import COLUMNS, EpisodeModel
from hfviewer.state.session import Session
from hfviewer.widgets.basic import LEFT, RIGHT, Elided, action_button, column, label, quietly, row
from hfviewer.widgets.fields import Choice
from hfviewer.widgets.listing import Index

_FLAGS = QItemSelectionModel.SelectionFlag
_SELECTING_KEYS = Qt.KeyboardModifier.ControlModifier | Qt.KeyboardModifier.ShiftModifier


class _Cells(QStyledItemDelegate):
    def initStyleOption(self, option: QStyleOptionViewItem, index: Index) -> None:
        super().initStyleOption(option, index)
        if index.column() == 0:  # Episode names differ at their ends.
            option.textElideMode = Qt.TextElideMode.ElideLeft


class _Table(QTableView):
    is_selecting = False
    """Whether Ctrl or Shift was held for the latest click, which then opens no episode."""

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.is_selecting = bool(event.modifiers() & _SELECTING_KEYS)
        super().mousePressEvent(event)


class EpisodesCard(QFrame):
    def __init__(self, session: Session, actions: Mapping[str, QAction]) -> None:
        super().__init__()
        self.setObjectName("card")
        self._session = session
        self._episodes = episodes = session.episodes
        self._following = False
        """Whether the table's selection is being set from code."""
        self.model = EpisodeModel(self, episodes)
        self.table = self._make_table()
        self.title = label(role="heading")
        self.counts = Elided("muted", RIGHT)
        self.filter = QLineEdit(placeholderText="Filter by name, task or label")
        self.filter.setClearButtonEnabled(True)
        self.filter.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.filter.returnPressed.connect(self.filter.clearFocus)
        self.filter.textChanged.connect(self._filter)
        self.only = Choice(self._filter)
        self.only.offer([("All", ""), *FILTERS])
        self.only.setFixedWidth(116)
        steps = [
            action_button(actions[name], "icon")
            for name in ("previous_episode", "next_episode", "play_on")
        ]
        tools = [
            action_button(actions[name]) for name in ("keep_episode", "reject_episode", "trim_all")
        ]
        heading = row(4, self.title, self.counts, *steps, spacing=4)
        heading.setStretchFactor(self.counts, 1)
        parts = heading, row(self.filter, self.only, spacing=4), self.table, row(*tools, spacing=4)
        self.setLayout(column(*parts, margins=(6, 6, 6, 6), spacing=4))
        episodes.in_view = self._in_view
        episodes.listed_changed.connect(self._relist)
        episodes.facts_changed.connect(self._show_facts)
        episodes.selection_changed.connect(self._show_selection)
        session.document.opened.connect(self._opened)

    def _make_table(self) -> _Table:
        table = _Table(showGrid=False, sortingEnabled=True, wordWrap=False)
        table.setItemDelegate(_Cells(table))
        table.setModel(self.model)
        table.sortByColumn(0, Qt.SortOrder.AscendingOrder)
        table.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        table.setSelectionMode(QTableView.SelectionMode.ExtendedSelection)
        table.setHorizontalScrollMode(QTableView.ScrollMode.ScrollPerPixel)
        table.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        table.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        table.verticalHeader().hide()
        table.verticalHeader().setDefaultSectionSize(21)
        header = table.horizontalHeader()
        header.setStretchLastSection(True)
        header.setHighlightSections(False)
        header.setDefaultAlignment(LEFT)
        for at, item in enumerate(COLUMNS):
            table.setColumnWidth(at, item.width)
        table.clicked.connect(self._clicked)
        table.selectionModel().selectionChanged.connect(self._picked)
        table.customContextMenuRequested.connect(lambda: self._session.commands.run("episode_menu"))
        return table

    def _in_view(self) -> list[str]:
        first = max(self.table.rowAt(0), 0)
        count = self.table.height() // self.table.verticalHeader().defaultSectionSize()
        return self.model.names[first : first + count]

    def _filter(self, _: object) -> None:
        self._episodes.filter(self.filter.text(), self.only.value())

    def _clicked(self, index: QModelIndex) -> None:
        if not self.table.is_selecting:
            self._session.episode_wanted.emit(self.model.names[index.row()])

    def _selected_in_table(self) -> set[str]:
        parts = self.table.selectionModel().selection().toList()
        return {name for part in parts for name in self.model.names[part.top() : part.bottom() + 1]}

    def _picked(self) -> None:
        if not self._following:
            self._episodes.select(self._selected_in_table())

    def _relist(self) -> None:
        scrolled = self.table.verticalScrollBar().value()
        at = self.table.currentIndex().row()
        anchor = self.model.names[at] if at >= 0 else None
        self.model.relist()
        self._anchor_at(anchor)
        self._show_selection()
        self.table.verticalScrollBar().setValue(scrolled)

    def _anchor_at(self, name: str | None) -> QModelIndex:
        """Make a Shift+click select from this episode on."""
        at = self.model.names.index(name) if name in self.model.names else -1
        index = self.model.index(at, max(self.table.columnAt(0), 0))
        self.table.setAutoScroll(False)
        self.table.selectionModel().setCurrentIndex(index, _FLAGS.NoUpdate)
        self.table.setAutoScroll(True)
        return index

    def _show_selection(self) -> None:
        selected = self._episodes.selected
        if selected != self._selected_in_table():
            wanted = QItemSelection()
            is_selected = np.array([name in selected for name in self.model.names], bool)
            for start, stop in runs(is_selected).tolist():
                wanted.select(self.model.index(start, 0), self.model.index(stop - 1, 0))
            self._following = True
            self.table.selectionModel().select(wanted, _FLAGS.ClearAndSelect | _FLAGS.Rows)
            self._following = False
        self._show_counts()

    def _opened(self) -> None:
        with quietly(self.filter):
            self.filter.setText(self._episodes.text)
        self.only.offer([("All", ""), *FILTERS], self._episodes.only)
        across = self.table.horizontalScrollBar().value()
        self.table.scrollTo(self._anchor_at(self._episodes.current))
        self.table.horizontalScrollBar().setValue(across)
        self.table.viewport().update()

    def _show_facts(self) -> None:
        entries = self._episodes.entries.values()
        for at, item in enumerate(COLUMNS):
            if item.optional:
                self.table.setColumnHidden(at, all(item.value(e) is None for e in entries))
        rejected = sum(not entry.facts.kept for entry in entries if entry.facts)
        self.title.setText(f"Episodes: {len(entries) - rejected:,} of {len(entries):,} kept")
        self.table.viewport().update()
        self._show_counts()

    def _show_counts(self) -> None:
        episodes = self._episodes
        parts = []
        if len(episodes.listed) < len(episodes.entries):
            parts.append(f"{len(episodes.listed):,} listed")
        if len(episodes.selected) > 1:
            parts.append(f"{len(episodes.selected):,} selected")
        if unread := episodes.unread:
            parts.append(f"{unread:,} to read")
        self.counts.setText(" · ".join(parts))

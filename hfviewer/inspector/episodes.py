"""A dataset's episodes as a sortable table."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from PySide6.QtCore import QAbstractTableModel, QSortFilterProxyModel, Qt
from PySide6.QtGui import QAction, QColor
from PySide6.QtWidgets import QFrame, QTableView

from hfcore.errors import HyperframeError
from hfcore.model.frame import Hyperframe
from hfcore.model.frame_data import is_rejected
from hfviewer.state.session import Session
from hfviewer.state.workers import LatestRequest
from hfviewer.widgets.basic import LEFT, action_button, column, label, row
from hfviewer.widgets.listing import Index
from hfviewer.widgets.theme import colours

_COLUMNS = {"Episode": 80, "Kept": 42, "Length": 58, "Idle": 48, "Findings": 66, "Labels": 50}
_BATCH = 8
_ROLES = Qt.ItemDataRole


class EpisodeModel(QAbstractTableModel):
    def __init__(self, parent: QFrame) -> None:
        super().__init__(parent)
        self.names: list[str] = []
        self.facts: dict[str, list[Any]] = {}
        """For each episode, the values of the columns after the first."""

    def rowCount(self, parent: Index | None = None) -> int:
        return len(self.names)

    def columnCount(self, parent: Index | None = None) -> int:
        return len(_COLUMNS)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = 0) -> Any:
        return (
            list(_COLUMNS)[section]
            if role == _ROLES.DisplayRole and orientation == Qt.Orientation.Horizontal
            else None
        )

    def data(self, index: Index, role: int = 0) -> Any:
        name, at = self.names[index.row()], index.column()
        facts = self.facts.get(name)
        value: Any = name
        if at > 0:
            value = facts[at - 1] if facts else None
        if role == _ROLES.UserRole:
            return value if at else index.row()
        if role == _ROLES.ForegroundRole and facts and not facts[0]:
            return QColor(colours.faint)
        if role != _ROLES.DisplayRole or value is None:
            return None
        if at == 1:
            return "yes" if value else "no"
        return f"{value:.1f} s" if at in (2, 3) else str(value)

    def learn(self, facts: dict[str, list[Any]]) -> None:
        self.facts |= facts
        for name in facts:
            at = self.names.index(name)
            self.dataChanged.emit(self.index(at, 0), self.index(at, len(_COLUMNS) - 1))


class EpisodesCard(QFrame):
    def __init__(self, session: Session, actions: Mapping[str, QAction]) -> None:
        super().__init__()
        self.setObjectName("card")
        self._session = session
        self._workspace = session.document.workspace
        self._described: dict[str, Hyperframe] = {}
        self._scanner = LatestRequest(session.workers, self._scanned, background=True)
        self.model = EpisodeModel(self)
        self._sorted = QSortFilterProxyModel(self, sortRole=_ROLES.UserRole)
        self._sorted.setSourceModel(self.model)
        self.table = table = QTableView(
            showGrid=False,
            sortingEnabled=True,
            wordWrap=False,
        )
        table.setTextElideMode(Qt.TextElideMode.ElideLeft)
        table.setModel(self._sorted)
        table.sortByColumn(0, Qt.SortOrder.AscendingOrder)
        table.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        table.setSelectionMode(QTableView.SelectionMode.SingleSelection)
        table.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        table.verticalHeader().hide()
        table.verticalHeader().setDefaultSectionSize(21)
        table.horizontalHeader().setStretchLastSection(True)
        table.horizontalHeader().setDefaultAlignment(LEFT)
        for at, width in enumerate(_COLUMNS.values()):
            table.setColumnWidth(at, width)
        table.clicked.connect(lambda index: session.episode_wanted.emit(self._order()[index.row()]))
        self._title = label(role="heading")
        steps = [
            action_button(actions[name], "icon") for name in ("previous_episode", "next_episode")
        ]
        tools = [
            action_button(actions[name]) for name in ("keep_episode", "reject_episode", "trim_all")
        ]
        self.setLayout(
            column(
                row(4, self._title, None, *steps),
                table,
                row(*tools, spacing=4),
                margins=(6, 6, 6, 6),
                spacing=4,
            )
        )
        session.document.opened.connect(self._opened)
        session.document.changed.connect(self._edited)
        session.commands.add_handlers(self)

    def _order(self) -> list[str]:
        rows = (
            self._sorted.mapToSource(self._sorted.index(n, 0)).row()
            for n in range(self._sorted.rowCount())
        )
        return [self.model.names[n] for n in rows]

    def do_previous_episode(self) -> None:
        self._step(-1)

    def do_next_episode(self) -> None:
        self._step(1)

    def _step(self, by: int) -> None:
        if current := self._session.document.frame.context.episode:
            order = self._order()
            at = order.index(current) + by
            if 0 <= at < len(order):
                self._session.episode_wanted.emit(order[at])

    def _opened(self) -> None:
        document = self._session.document
        if document.workspace is not self._workspace:
            self._workspace = document.workspace
            self._described = {}
            self.model.beginResetModel()
            self.model.names = list(document.workspace.episodes)
            self.model.facts = {}
            self.model.endResetModel()
        if episode := document.frame.context.episode:
            self.table.selectRow(self._order().index(episode))
            self._scan()

    def _scan(self) -> None:
        workspace = self._workspace
        waiting = [n for n in self.model.names if n not in self.model.facts][:_BATCH]

        def facts(name: str) -> list[Any]:
            from hfcore.batch.episodes import episode_facts

            try:
                found = episode_facts(workspace.frame(name))
            except HyperframeError as error:
                return [True, None, None, None, str(error)]
            return [found.kept, found.seconds, found.idle_seconds, found.findings, found.labels]

        if waiting:
            self._scanner.ask(lambda: {name: facts(name) for name in waiting})

    def _scanned(self, facts: dict[str, list[Any]]) -> None:
        self.model.learn(facts)
        for name in facts:
            self._described.pop(name, None)
        self._edited()
        self._scan()

    def _edited(self) -> None:
        for name, editor in list(self._workspace.editors.items()):
            facts, frame = self.model.facts.get(name or ""), editor.frame
            if name and facts and self._described.get(name) is not frame:
                from hfcore.batch.episodes import label_names

                self._described[name] = frame
                self.model.learn({name: [not is_rejected(frame), *facts[1:4], label_names(frame)]})
        rejected = sum(not facts[0] for facts in self.model.facts.values())
        self._title.setText(
            f"Episodes: {len(self.model.names) - rejected:,} of {len(self.model.names):,} kept"
        )

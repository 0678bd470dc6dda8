"""The columns of the episode table."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from PySide6.QtCore import QAbstractTableModel, QObject, Qt
from PySide6.QtGui import QColor, QFont

from hfviewer.state.episodes import Entry, EpisodeList
from hfviewer.widgets.basic import tip
from hfviewer.widgets.listing import Index
from hfviewer.widgets.theme import colours

_ROLES = Qt.ItemDataRole
_LONGEST_TEXT = 300


def _yes_or_no(value: bool) -> str:
    return "yes" if value else "no"


def _seconds(value: float) -> str:
    return f"{value:.1f} s" if value else "–"


def _share(value: float) -> str:
    return f"{min(max(value, 0.01), 0.99):.0%}" if 0 < value < 1 else _yes_or_no(value == 1)


def _one_line(text: str) -> str:
    return " ".join(text[:_LONGEST_TEXT].split())


@dataclass(frozen=True)
class Column:
    title: str
    width: int
    hint: str
    value: Callable[[Entry], Any]
    """What the column is sorted by; `None` while it is not known."""
    text: Callable[[Any], str] = str
    optional: bool = False
    """Whether the column is hidden if no episode has a value."""


COLUMNS = (
    Column("Episode", 100, "Ctrl+click and Shift+click select several", lambda e: e.number),
    Column("Kept", 38, "Rejected episodes are left out of checks and exports",
           lambda e: e.facts and e.facts.kept, _yes_or_no),
    Column("Reviewed", 62, "Whether it was kept or rejected; else the share marked as reviewed",
           lambda e: e.facts and e.facts.reviewed, _share),
    Column("Findings", 58, "Errors and warnings", lambda e: e.measured and e.measured.findings),
    Column("Success", 54, "As the dataset states it, or the metadata key “success”",
           lambda e: e.facts and e.facts.success, _yes_or_no, optional=True),
    Column("Length", 54, "Before trimming", lambda e: e.facts and e.facts.seconds, _seconds),
    Column("Trimmed", 58, "The time that is excluded at its start and its end",
           lambda e: e.facts and e.facts.trimmed_seconds, _seconds),
    Column("Task", 190, "What the robot was told to do",
           lambda e: (e.facts and e.facts.task) or None, _one_line, optional=True),
    Column("Idle", 48, "The time in which no signal moves, pauses included",
           lambda e: e.measured and e.measured.idle_seconds, _seconds),
    Column("Labels", 120, "The classes of its labelled ranges",
           lambda e: (e.facts and e.facts.labels) or None, _one_line, optional=True),
)  # fmt: skip


class EpisodeModel(QAbstractTableModel):
    """Shows an `EpisodeList`, which sorts and filters. Qt's proxy is too slow for thousands."""

    def __init__(self, parent: QObject, episodes: EpisodeList) -> None:
        super().__init__(parent)
        self._episodes = episodes
        self.names: list[str] = []

    def relist(self) -> None:
        self.beginResetModel()
        self.names = self._episodes.listed
        self.endResetModel()

    def rowCount(self, parent: Index | None = None) -> int:
        return len(self.names)

    def columnCount(self, parent: Index | None = None) -> int:
        return len(COLUMNS)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = 0) -> Any:
        if orientation != Qt.Orientation.Horizontal:
            return None
        if role == _ROLES.ToolTipRole:
            return tip(COLUMNS[section].hint)
        return COLUMNS[section].title if role == _ROLES.DisplayRole else None

    def sort(self, column: int, order: Qt.SortOrder = Qt.SortOrder.AscendingOrder) -> None:
        self._episodes.sort(COLUMNS[column].value, order == Qt.SortOrder.DescendingOrder)

    def data(self, index: Index, role: int = 0) -> Any:
        entry = self._episodes.entries[self.names[index.row()]]
        if role == _ROLES.DisplayRole:
            return self._text(entry, index.column())
        if role == _ROLES.ToolTipRole:
            return tip(entry.problem or self._text(entry, index.column()))
        if role == _ROLES.ForegroundRole:
            return self._colour(entry)
        if role == _ROLES.FontRole and index.column() == 0 and entry.name == self._episodes.current:
            font = QFont()
            font.setBold(True)
            return font
        return None

    def _text(self, entry: Entry, at: int) -> str:
        if at == 0:
            return entry.name
        value = COLUMNS[at].value(entry)
        return "" if value is None else COLUMNS[at].text(value)

    def _colour(self, entry: Entry) -> QColor | None:
        if entry.problem:
            return QColor(colours.error)
        return QColor(colours.faint) if entry.facts and not entry.facts.kept else None

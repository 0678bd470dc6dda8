"""The command palette: type a few words to find an action or a channel, and Enter runs it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from PySide6.QtCore import QEvent, QObject, QPoint, Qt
from PySide6.QtGui import QColor, QKeyEvent
from PySide6.QtWidgets import (
    QDialog,
    QHeaderView,
    QLineEdit,
    QTreeWidget,
    QTreeWidgetItem,
    QWidget,
)

from hfviewer.widgets.basic import RIGHT, column, label
from hfviewer.widgets.theme import colours

_SIZE = (640, 400)
_BELOW_TOP = 60
_MOST_LISTED = 200
"""More than there are actions. A log may have thousands of channels."""
_MOVING_KEYS = (Qt.Key.Key_Up, Qt.Key.Key_Down, Qt.Key.Key_PageUp, Qt.Key.Key_PageDown)


@dataclass(frozen=True)
class Command:
    text: str
    menu: str
    keys: str
    run: Callable[[], object] | None
    """`None` while it lacks something to act on. It is then listed only when searched for."""
    also: str = ""
    """Further words that find it, such as those on its button."""
    is_recent: bool = False


def matching(commands: Sequence[Command], typed: str) -> list[Command]:
    """The commands that have all the words, best first. Equal ones keep their order."""
    words = typed.casefold().split()
    if not words:
        return [command for command in commands if command.run]

    def is_found(command: Command) -> bool:
        text = " ".join([command.text, command.menu, command.keys, command.also]).casefold()
        return all(word in text for word in words)

    def rank(command: Command) -> tuple[bool, int, bool, bool]:
        text = command.text.casefold()
        elsewhere = sum(word not in text for word in words)
        return not command.run, elsewhere, not command.is_recent, not text.startswith(words[0])

    return sorted(filter(is_found, commands), key=rank)


class Palette(QDialog):
    def __init__(self, parent: QWidget, commands: Sequence[Command]) -> None:
        super().__init__(parent, Qt.WindowType.Popup)
        self.setObjectName("palette")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._commands = commands
        self.listed: list[Command] = []
        self.search = QLineEdit(placeholderText="Type an action or a channel")
        self.search.textChanged.connect(self._list)
        self.search.installEventFilter(self)
        self.rows = rows = QTreeWidget(columnCount=3)
        rows.setRootIsDecorated(False)
        rows.setHeaderHidden(True)
        rows.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        rows.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        rows.header().setStretchLastSection(False)
        rows.header().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        rows.header().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        self.search.returnPressed.connect(lambda: self._run(rows.currentItem()))
        rows.itemClicked.connect(self._run)
        self.note = label(role="muted")
        self.setLayout(column(self.search, rows, self.note, margins=[8] * 4))
        self._list()
        self.resize(*_SIZE)
        self.move(parent.mapToGlobal(QPoint((parent.width() - self.width()) // 2, _BELOW_TOP)))
        self.show()
        self.search.setFocus()

    def _list(self) -> None:
        self.listed = matching(self._commands, self.search.text())[:_MOST_LISTED]
        self.rows.clear()
        for command in self.listed:
            item = QTreeWidgetItem(self.rows, [command.text, command.menu, command.keys])
            item.setDisabled(command.run is None)
            item.setTextAlignment(2, RIGHT)
            item.setForeground(0, QColor(colours.text if command.run else colours.faint))
            for at in (1, 2):
                item.setForeground(at, QColor(colours.muted if command.run else colours.faint))
        if not self.listed:
            self.note.setText("Nothing that applies to this recording has these words.")
        elif self.listed[-1].run is None:
            self.note.setText("Grey actions have nothing to act on yet, such as a selected track.")
        else:
            self.note.setText("Up and Down choose, Enter runs, Esc closes.")
        if self.listed and self.listed[0].run:
            self.rows.setCurrentIndex(self.rows.model().index(0, 0))

    def _run(self, item: QTreeWidgetItem | None) -> None:
        if item and (run := self.listed[self.rows.indexOfTopLevelItem(item)].run):
            self.accept()
            run()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """The search field keeps the focus, and hands the arrow keys to the list."""
        is_press = event.type() == QEvent.Type.KeyPress
        if is_press and isinstance(event, QKeyEvent) and event.key() in _MOVING_KEYS:
            self.rows.keyPressEvent(event)
            return True
        return False

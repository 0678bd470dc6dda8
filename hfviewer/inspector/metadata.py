"""The Metadata tab: a tree editor for the frame's metadata and each channel's."""

from __future__ import annotations

import json
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QTreeWidget, QTreeWidgetItem

from hfcore.model.edited import OURS
from hfviewer.inspector.attributes import typed_value
from hfviewer.inspector.tab import Tab
from hfviewer.state.session import Session
from hfviewer.widgets.basic import button, column, label, quietly, row, tip
from hfviewer.widgets.fields import Choice
from hfviewer.widgets.prompts import ask_text

Place = tuple[str | int, ...]
_MOST_CHILDREN = 500


def _is_branch(value: Any) -> bool:
    return isinstance(value, dict) or (
        isinstance(value, list) and any(isinstance(v, dict | list) for v in value)
    )


def _shown(value: Any) -> str:
    """Format a value. Text has no quotes, unless it would then be parsed as something else."""
    if isinstance(value, str) and typed_value(value) == value and "\n" not in value:
        return value
    return json.dumps(value, ensure_ascii=False, default=str)


class Item(QTreeWidgetItem):
    place: Place = ()
    value: Any = None


class MetadataTab(Tab):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._showing: object = None
        self._open: set[Place] = set()
        self.owner = Choice(lambda name: self.outdated())
        self.tree = QTreeWidget(columnCount=2)
        self.tree.setIndentation(12)
        self.tree.setHeaderLabels(["Key", "Value"])
        self.tree.setProperty("role", "well")
        self.tree.setColumnWidth(0, 120)
        self.tree.setEditTriggers(QTreeWidget.EditTrigger.NoEditTriggers)
        self.tree.itemDoubleClicked.connect(self._edit)
        self.tree.itemChanged.connect(self._changed)
        self.tree.itemExpanded.connect(self._expanded)
        self.tree.itemCollapsed.connect(lambda item: self._open.discard(item.place))
        hint = label(
            'Double-click a value to change it. Type {} for a group, and "5" in quotes for text.',
            "muted",
            wrap=True,
        )
        tools = row(
            button("Add", self._add, hint="Add a key to the selected group"),
            button("Remove", self._remove),
        )
        layout = column(self.owner, self.tree, tools, hint, margins=(0, 8, 6, 0))
        layout.setStretchFactor(self.tree, 1)
        self.setLayout(layout)

    @property
    def _channel(self) -> str | None:
        return self.owner.value() or None

    def refresh(self) -> None:
        self.owner.offer([("The recording", ""), *self.document.sensors])
        frame = self.document.frame
        metadata = frame.channels[self._channel].metadata if self._channel else frame.metadata
        showing = (self._channel, repr(metadata))
        if showing != self._showing:
            self._showing = showing
            self.tree.clear()
            self._fill(self.tree.invisibleRootItem(), (), metadata)

    def _fill(self, parent: QTreeWidgetItem, place: Place, value: Any) -> None:
        """Add one level of the tree. Deeper levels are added when they are expanded."""
        pairs: list[Any] = list(value.items() if isinstance(value, dict) else enumerate(value))
        for key, child in pairs[:_MOST_CHILDREN]:
            branch = _is_branch(child)
            item = Item([str(key), f"{len(child)} inside" if branch else _shown(child)])
            item.place = (*place, key)
            item.value = child
            item.setToolTip(1, tip(item.text(1)[:2000]))
            if branch:
                item.setChildIndicatorPolicy(QTreeWidgetItem.ChildIndicatorPolicy.ShowIndicator)
            elif item.place[0] != OURS:
                item.setFlags(item.flags() | Qt.ItemFlag.ItemIsEditable)
            with quietly(self.tree):
                parent.addChild(item)
            item.setExpanded(item.place in self._open)
        if len(pairs) > _MOST_CHILDREN:
            rest = QTreeWidgetItem(["…", f"{len(pairs) - _MOST_CHILDREN:,} more are not listed"])
            rest.setFlags(Qt.ItemFlag.NoItemFlags)
            parent.addChild(rest)

    def _expanded(self, item: Item) -> None:
        self._open.add(item.place)
        if not item.childCount() and _is_branch(item.value):
            self._fill(item, item.place, item.value)

    def _edit(self, item: Item) -> None:
        if item.flags() & Qt.ItemFlag.ItemIsEditable:
            self.tree.editItem(item, 1)

    def _set(self, place: Place, value: Any) -> None:
        with self.document.editing("Set metadata") as editor:
            editor.set_metadata(place, value, self._channel)

    def _changed(self, item: Item) -> None:
        if item.text(1) != _shown(item.value) and not _is_branch(item.value):
            self._set(item.place, typed_value(item.text(1)))

    def _selected(self) -> Item | None:
        return next((item for item in self.tree.selectedItems() if isinstance(item, Item)), None)

    def _add(self) -> None:
        item = self._selected()
        place = item.place if item and isinstance(item.value, dict) else ()

        def add(text: str) -> None:
            key, _, value = text.partition("=")
            self._open.add(place)
            self._set((*place, key.strip()), typed_value(value.strip()))

        ask_text(self, "Add metadata", "Write it as key = value.", add)

    def _remove(self) -> None:
        if item := self._selected():
            with self.document.editing("Remove metadata") as editor:
                editor.remove_metadata(item.place, self._channel)

"""The channels of an export, each with a tick."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QListWidget, QListWidgetItem

from hfviewer.widgets.basic import quietly, tip

_TICKED, _CLEAR = Qt.CheckState.Checked, Qt.CheckState.Unchecked


class ChannelList(QListWidget):
    def __init__(self, names: Sequence[str], changed: Callable[[], object]) -> None:
        super().__init__()
        self.setTextElideMode(Qt.TextElideMode.ElideLeft)
        self.setProperty("role", "well")
        self.setFixedWidth(210)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._items = {name: QListWidgetItem(name, self) for name in names}
        for name, item in self._items.items():
            item.setToolTip(tip(name))
        self.tick(None)
        self.itemChanged.connect(lambda _: changed())

    def ticked(self) -> list[str] | None:
        """The names of the ticked channels, or `None` if all are ticked."""
        shown = {name: item for name, item in self._items.items() if not item.isHidden()}
        names = [name for name, item in shown.items() if item.checkState() == _TICKED]
        return names if len(names) < len(shown) else None

    def hide_names(self, names: Collection[str]) -> None:
        for name, item in self._items.items():
            item.setHidden(name in names)

    def tick(self, names: Sequence[str] | None) -> None:
        with quietly(self):
            for name, item in self._items.items():
                item.setCheckState(_TICKED if names is None or name in names else _CLEAR)

    def keep(self, target: str | None) -> None:
        """The target is always written, so its tick cannot be cleared."""
        with quietly(self):
            for name, item in self._items.items():
                enabled = Qt.ItemFlag.ItemIsEnabled
                item.setFlags(item.flags() & ~enabled if name == target else item.flags() | enabled)
                item.setToolTip(
                    tip(f"{name} is the target, so it stays" if name == target else name)
                )
                if name == target:
                    item.setCheckState(_TICKED)

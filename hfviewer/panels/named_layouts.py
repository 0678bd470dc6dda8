"""The menu of layouts that the user has named, which can be used on any recording."""

from __future__ import annotations

from functools import partial

from PySide6.QtWidgets import QMenu

from hfcore.timing.units import counted
from hfviewer.panels.area import PanelArea
from hfviewer.panels.saved_layouts import usable_layout
from hfviewer.state.session import Session
from hfviewer.widgets.basic import literal
from hfviewer.widgets.prompts import Prompt, ask_text, tell

_SETTING = "named_layouts"


class NamedLayouts:
    def __init__(self, session: Session, area: PanelArea) -> None:
        self._session = session
        self._area = area

    @property
    def _names(self) -> list[str]:
        return sorted(self._session.preferences.get(_SETTING), key=str.casefold)

    def fill_menu(self, menu: QMenu) -> None:
        for name in self._names:
            action = menu.addAction(literal(name), partial(self._use, name))
            action.setEnabled(self._session.document.is_open)
        menu.addSeparator()
        menu.addAction("Save this layout as…", self._ask_name).setEnabled(bool(self._area.panels))
        if self._names:
            forget = menu.addMenu("Delete")
            for name in self._names:
                forget.addAction(literal(name), partial(self._delete, name))

    def _ask_name(self) -> None:
        text = (
            "A layout has each panel's place, curves and options, and suits other recordings too."
        )
        ask_text(self._area.window(), "Save this layout", text, self._name_given, self._names)

    def _name_given(self, name: str) -> None:
        if name in self._names:
            answers = {"Replace": partial(self._save, name), "Cancel": None}
            Prompt(self._area.window(), "Replace the layout?", f"{name} is saved already.", answers)
        else:
            self._save(name)

    def _save(self, name: str) -> None:
        preferences, layout = self._session.preferences, self._area.current_layout()
        preferences.set(_SETTING, preferences.get(_SETTING) | {name: layout.to_json()})
        self._session.said.emit(f"Saved the layout {name}.")

    def _delete(self, name: str) -> None:
        preferences = self._session.preferences
        preferences.set(_SETTING, {n: v for n, v in preferences.get(_SETTING).items() if n != name})
        self._session.said.emit(f"Deleted the layout {name}.")

    def _use(self, name: str) -> None:
        session = self._session
        saved = session.preferences.get(_SETTING)[name]
        layout = usable_layout(saved, session.document.frame.channels)
        if layout is None:
            text = f"This recording has none of the channels that the layout {name} shows."
            tell(self._area.window(), "The layout does not suit this recording", text)
            return
        self._area.restore(layout)
        if layout.left_out:
            panels = counted(layout.left_out, "panel")
            session.said.emit(f"Left out {panels} of channels that this recording lacks.")

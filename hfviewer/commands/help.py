"""Finding one's way: the command palette, the list of keys and the demo's hints."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QMainWindow

import hfcore
from hfviewer.action_table import SUBMENUS
from hfviewer.actions import Actions
from hfviewer.commands import Commands
from hfviewer.dialogs.keys import KeysDialog, keys_text
from hfviewer.state.session import Session
from hfviewer.widgets.prompts import tell

if TYPE_CHECKING:
    from hfviewer.dialogs.palette import Command
    from hfviewer.widgets.hints import HintBar

_MOST_RECENT = 8


class Help(Commands):
    def __init__(self, window: QMainWindow, session: Session, actions: Actions) -> None:
        super().__init__(window, session)
        self._main_window = window
        self._actions = actions
        self.hints: HintBar | None = None
        """Made when the demo is first opened."""
        self.document.opened.connect(self.update_hints)

    def do_keys(self) -> None:
        KeysDialog(self.window, self._actions, self._actions.assign, self._actions.reset_keys)

    def do_about(self) -> None:
        tell(
            self.window,
            f"hfviewer {hfcore.__version__}",
            "Verify sync, tune alignment, annotate and export multi-sensor recordings.",
        )

    def do_hints(self) -> None:
        self.session.preferences.reset("dismissed_hints")
        if not self.document.request.demo:
            self.session.commands.run("demo")
        self.update_hints()

    def update_hints(self) -> None:
        if self.hints is None and self.document.request.demo and self.session.interactive:
            from hfviewer.widgets.hints import HintBar

            self.hints = HintBar(self.session, self._actions)
            self._main_window.addToolBarBreak()
            self._main_window.addToolBar(self.hints)
        if self.hints:
            self.hints.start()

    def do_palette(self) -> None:
        from hfviewer.dialogs.palette import Palette

        Palette(self.window, [*self._listed_actions(), *self._listed_menus(), *self._channels()])

    def _listed_actions(self) -> Iterator[Command]:
        from hfviewer.dialogs.palette import Command

        saved = self.session.preferences.get("recent_actions")
        recent = [name for name in map(str, saved) if name in self._actions]
        for name in dict.fromkeys([*recent, *self._actions]):
            action = self._actions[name]
            if action.isVisible() and name != "palette":
                yield Command(
                    f"{action.text()}  ✓" if action.isChecked() else action.text(),
                    self._actions.menu_paths[name],
                    keys_text(action),
                    partial(self._run, name, recent) if action.isEnabled() else None,
                    also=action.iconText(),
                    is_recent=name in recent,
                )

    def _run(self, name: str, recent: list[str]) -> None:
        latest_first = list(dict.fromkeys([name, *recent]))
        self.session.preferences.set("recent_actions", latest_first[:_MOST_RECENT])
        self._actions[name].trigger()

    def _listed_menus(self) -> Iterator[Command]:
        """The submenus that are filled as they open, such as the recent files."""
        from hfviewer.dialogs.palette import Command

        where = self.window.mapToGlobal(self.window.rect().center() / 2)
        for title, menu in self._actions.submenus.items():
            if title not in SUBMENUS and menu.menuAction().isEnabled():
                pop_up = partial(menu.popup, where)
                yield Command(f"{title} ▸", self._actions.menu_paths[title], "", pop_up)

    def _channels(self) -> Iterator[Command]:
        from hfviewer.dialogs.palette import Command

        for name in self.document.sensors:
            yield Command(f"Show {name}", "Channels", "", partial(self._show_channel, name))

    def _show_channel(self, name: str) -> None:
        self.selection.set(channel=name)
        self.session.panel_wanted.emit(name)

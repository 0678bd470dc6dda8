"""Qt's actions for the table of actions: their menus, keys and states."""

from __future__ import annotations

import json
from functools import partial

from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QMainWindow, QMenu

from hfcore.model.annotations.ranges import LABEL
from hfcore.overview.contents import Contents
from hfcore.scene.cuboids import cuboid_tracks
from hfviewer.action_table import ALWAYS, CONTEXT_MENUS, MENUS, SUBMENUS, Spec
from hfviewer.dialogs.keys import keys_text
from hfviewer.state.preferences import RESOURCES
from hfviewer.state.session import Session
from hfviewer.widgets.basic import popup_menu, tip
from hfviewer.widgets.fields import finish_typing
from hfviewer.widgets.theme import colours, icon

DEFAULT_KEYS: dict[str, list[str]] = json.loads((RESOURCES / "keys.json").read_bytes())
_PREFERENCES = ("measure_on_opening", "keep_box_tool", "colour_by_track")
"""The actions that switch a preference of the same name."""
_ASSIST_HINT = ' (for models: pip install ".[assist]")'


class Actions(dict[str, QAction]):
    def __init__(self, window: QMainWindow, session: Session) -> None:
        super().__init__()
        self._window = window
        self._session = session
        self._specs = dict[str, Spec]()
        self.submenus: dict[str, QMenu] = {}
        self.menu_paths: dict[str, str] = {}
        """Where each action and submenu is, such as "Annotate › Cuboid"."""
        self._contents: Contents | None = None
        for title, entries in MENUS.items():
            self._fill(window.menuBar().addMenu(title), entries, title.replace("&", ""))
        self._bind_keys()
        self.restyle()
        document = session.document
        for signal in (
            document.changed,
            document.overlays_changed,
            session.selection.changed,
            session.playhead.mode_changed,
            session.measuring.changed,
            session.assist_checked,
        ):
            signal.connect(self.update_state)
        session.restyled.connect(self.restyle)
        for name, members in CONTEXT_MENUS.items():
            session.commands.register(name, partial(self._pop_up, members))

    def _fill(self, menu: QMenu, entries: list[Spec | str | None], path: str) -> None:
        for entry in entries:
            if entry is None:
                menu.addSeparator()
            elif isinstance(entry, str):
                self.submenus[entry] = menu.addMenu(entry)
                self._fill(self.submenus[entry], SUBMENUS.get(entry, []), f"{path} › {entry}")
                self.menu_paths[entry] = path
            else:
                action = self[entry.name] = QAction(
                    entry.text, self._window, checkable=entry.checkable, iconVisibleInMenu=False
                )
                action.triggered.connect(lambda _=False, name=entry.name: self._trigger(name))
                action.setData(entry.text)  # The text of Undo and Redo changes.
                self._specs[entry.name] = entry
                self.menu_paths[entry.name] = path
                menu.addAction(action)

    def _trigger(self, name: str) -> None:
        finish_typing(self._window)
        self._session.commands.run(name)
        self.update_state()

    def _pop_up(self, members: list[str]) -> None:
        menu = popup_menu(self._window)
        menu.addActions([self[member] for member in members if self[member].isEnabled()])
        menu.popup(self._window.cursor().pos())

    def _keys(self) -> dict[str, list[str]]:
        """A key that the user has bound is taken from the action that has it by default."""
        saved = self._session.preferences.get("keys")
        own = {name: keys for name, keys in saved.items() if isinstance(keys, list)}
        taken = [QKeySequence(str(key)) for keys in own.values() for key in keys]
        usual = {
            name: [key for key in keys if QKeySequence(key) not in taken]
            for name, keys in DEFAULT_KEYS.items()
        }
        return usual | own

    def _bind_keys(self) -> None:
        keys = self._keys()
        for name, action in self.items():
            spec = self._specs[name]
            action.setShortcuts([QKeySequence(str(key)) for key in keys.get(name, [])])
            shown = keys_text(action)
            title = spec.text.rstrip("…")
            action.setToolTip(tip(f"{title}  ({shown})" if shown else title))
            first_key = shown.partition(", ")[0] if spec.short.endswith(" ") else ""
            action.setIconText(f"{spec.short or spec.text} {first_key}".strip())

    def assign(self, name: str, key: str) -> None:
        """Bind `key` to an action, and remove it from any other action that had it."""
        keys = {
            n: [k for k in old if QKeySequence(k) != QKeySequence(key)]
            for n, old in self._keys().items()
        }
        keys[name] = [key] if key else []
        self._session.preferences.set(
            "keys", {n: k for n, k in keys.items() if k != DEFAULT_KEYS.get(n, [])}
        )
        self._bind_keys()

    def reset_keys(self) -> None:
        self._session.preferences.reset("keys")
        self._bind_keys()

    def restyle(self) -> None:
        self._play_icons = [icon(name, colours.on_accent) for name in ("play", "pause")]
        for name, spec in self._specs.items():
            if spec.icon:
                self[name].setIcon(icon(spec.icon, colours.on_accent if name == "export" else None))
        self.update_state()

    def _conditions(self) -> dict[str, object]:
        document, chosen = self._session.document, self._session.selection.now
        name, tier = chosen.chosen_class
        has_class = name in document.edits.classes if tier is None else name
        span = document.frame.context.ranges.numbered(chosen.span)
        cuboid, tracks = self._session.selected_cuboid(), document.edits.tracks
        steps, history = document.workspace.joint_steps, document.editor.history
        return {
            ALWAYS: True,
            "recording": document.is_open,
            "files": document.frame.context.paths,
            "episodes": document.workspace.episodes,
            "undo": steps.undo_name(history) is not None,
            "redo": steps.redo_name(history) is not None,
            "clocks off": self._session.measuring.off,
            "doubts": document.edits.doubts,
            "aside": any(group.hides_edits for group in document.edits.aside.values()),
            "camera": chosen.camera,
            "cloud": chosen.cloud,
            "canvas": chosen.canvas,
            "cuboid": cuboid,
            "cuboid and camera": cuboid and document.overlays,
            "any cuboid and camera": document.overlays and cuboid_tracks(document.frame),
            "any track": document.edits.tracks,
            "detection": any(tracks[n].pending for n in chosen.tracks if n in tracks),
            "any detection": any(track.pending for track in tracks.values()),
            "class": has_class,
            "tier": tier,
            "class or tier": has_class or tier,
            "label": span and span.kind == LABEL,
            "track": chosen.tracks,
            "tracks": len(chosen.tracks) > 1,
            "item": chosen.tracks or chosen.span is not None,
        }

    def _show_what_applies(self) -> None:
        """This follows the recording and not the selection, so that nothing moves during work."""
        document = self._session.document
        if document.contents == self._contents:
            return
        self._contents = document.contents
        for name, spec in self._specs.items():
            self[name].setVisible(spec.contents in document.contents)
        for title in SUBMENUS:
            menu = self.submenus[title]
            members = [action for action in menu.actions() if not action.isSeparator()]
            menu.menuAction().setVisible(any(action.isVisible() for action in members))

    def update_state(self) -> None:
        session, conditions = self._session, self._conditions()
        self._show_what_applies()
        for title in ("Add panel", "Panels", "Layouts"):
            self.submenus[title].setEnabled(session.document.is_open)
        for name, spec in self._specs.items():
            self[name].setEnabled(bool(conditions[spec.needs]))
        history, chosen = session.document.editor.history, session.selection.now
        cuboid = session.selected_cuboid()
        steps = session.document.workspace.joint_steps
        for name, step in (("undo", steps.undo_name(history)), ("redo", steps.redo_name(history))):
            self[name].setText(f"{name.capitalize()} {(step or '').lower()}".strip())
        checked = {
            "select_tool": chosen.tool == "select",
            "box_tool": chosen.draws_boxes,
            "cuboid_tool": chosen.draws_cuboids,
            "one_size": bool(cuboid and cuboid.track.one_size),
            "parked": bool(cuboid and cuboid.track.parked),
            "loop": session.playhead.loop,
            "play_on": session.playhead.play_on,
            "light": session.preferences.get("theme") == "light",
            **{name: session.preferences.get(name) for name in _PREFERENCES},
            "crops": session.selection.has_crops,
            "overlay": session.selection.now.overlay,
            "show_aligned": session.selection.now.show_aligned,
        }
        for name, on in checked.items():
            self[name].setChecked(on)
        hint = "" if session.has_assist else _ASSIST_HINT
        self["detect"].setText(f"{self._specs['detect'].text}{hint}")
        wanted = self._play_icons[session.playhead.playing]
        if self["play"].icon().cacheKey() != wanted.cacheKey():
            self["play"].setIcon(wanted)

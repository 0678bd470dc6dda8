"""The single table of actions behind the menus, toolbars, shortcuts and help."""

from __future__ import annotations

import json
from dataclasses import dataclass
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QMainWindow, QMenu

from hfcore.model.annotations.ranges import LABEL
from hfviewer.dialogs.keys import keys_text
from hfviewer.state.preferences import RESOURCES
from hfviewer.state.session import Session
from hfviewer.widgets.basic import tip
from hfviewer.widgets.fields import finish_typing
from hfviewer.widgets.theme import colours, icon

DEFAULT_KEYS: dict[str, list[str]] = json.loads((RESOURCES / "keys.json").read_bytes())


@dataclass(frozen=True)
class Spec:
    name: str
    text: str
    needs: str = "recording"
    """When the action is enabled: a key of `Actions._conditions`."""
    short: str = ""
    """The text on a button. If it ends with a space, the shortcut is appended."""
    icon: str = ""
    checkable: bool = False


S = Spec
ALWAYS = "nothing"
GAP = None
MENUS: dict[str, list[Spec | str | None]] = {
    "&File": [
        S("open", "Open…", ALWAYS, "Open", "open"),
        S("open_folder", "Open folder…", ALWAYS),
        "Open recent",
        S("demo", "Open the demo", ALWAYS),
        S("fresh_demo", "Reset the demo…", ALWAYS),
        GAP,
        S("add_source", "Add source…", "files"),
        S("add_folder", "Add a folder as a source…", "files"),
        S("reader_options", "Set the rate, time column or encoding…", "files", "Reader options…"),
        GAP,
        S("save", "Save", short="Save", icon="save"),
        S("save_as", "Save the edits as…"),
        S("save_copy", "Save a whole copy…"),
        GAP,
        S("import_labels", "Import labels…"),
        S("import_folder", "Import a folder of labels…"),
        S("export", "Export…", icon="export"),
        GAP,
        S("close", "Close"),
        S("quit", "Quit", ALWAYS),
    ],
    "&Edit": [
        S("undo", "Undo", "undo", "Undo", "undo"),
        S("redo", "Redo", "redo", "Redo", "redo"),
        GAP,
        S("copy", "Copy boxes", "track"),
        S("paste", "Paste boxes", "camera"),
        S("rename", "Relabel…", "item"),
        S("delete", "Delete", "item", "Delete"),
        GAP,
        S("select_all", "Select all boxes", "camera"),
        S("cancel", "Deselect"),
        GAP,
        S(
            "accept_source",
            "Accept the edits on the changed source",
            "doubts",
            "Accept the edits shown",
        ),
        S("place_aside", "Place the edits that were set aside…", "aside", "Place those set aside…"),
        S(
            "discard_aside",
            "Discard the edits that were set aside",
            "aside",
            "Discard those set aside",
        ),
    ],
    "&View": [
        S("fit", "Fit everything"),
        S("zoom_in", "Zoom in on time"),
        S("zoom_out", "Zoom out"),
        GAP,
        "Add panel",
        "Panels",
        "Layouts",
        S("enlarge", "Give a panel the whole window, or shrink it again"),
        S("enlarge_among_panels", "Give it the other panels' room only"),
        GAP,
        S("derive", "Derive a signal…"),
        S("cursors", "Two cursors in the plot"),
        S("overlay", "Lidar on the image", "camera", "Lidar ", "points", True),
        S("show_aligned", "Aligned values over raw signals", checkable=True),
        GAP,
        S("light", "Light theme", ALWAYS, checkable=True),
        S("reset_layout", "Reset the layout"),
        S("reset_settings", "Reset all settings", ALWAYS),
    ],
    "&Playback": [
        S("play", "Play or pause", icon="play"),
        S("loop", "Loop", icon="loop", checkable=True),
        GAP,
        S("previous", "Previous sample", icon="previous"),
        S("next", "Next sample", icon="next"),
        S("back_ten", "Back ten samples"),
        S("forward_ten", "Forward ten samples"),
        S("home", "Go to the start"),
        S("end", "Go to the end"),
        S("go_to", "Go to a time or frame…"),
        GAP,
        S("previous_episode", "Previous episode", "episodes", icon="previous"),
        S("next_episode", "Next episode", "episodes", icon="next"),
    ],
    "&Sync": [
        S("deep_check", "Check the samples and clocks", short="Deep check"),
        S("measure", "Measure the selected channel"),
        S("measure_all", "Measure all channels"),
        S("measure_on_opening", "Measure the clocks on opening", ALWAYS, checkable=True),
        GAP,
        S("fix_all", "Fix all clocks that are off", "clocks off"),
        S("apply", "Apply what was measured"),
        S(
            "apply_to_episodes",
            "Apply the channel's correction to all episodes…",
            "episodes",
            "Apply to all episodes…",
        ),
        GAP,
        S("mark_channel", "Mark an event on the selected channel", short="Mark it"),
        S("mark_reference", "Mark the same event on the reference", short="Mark reference"),
        S("clear_marks", "Forget the marks", short="Forget"),
        GAP,
        S("earlier", "Nudge the channel's clock 1 ms earlier"),
        S("later", "Nudge the channel's clock 1 ms later"),
        S("line_up", "Line up the sources' starts", short="Line up the starts"),
        GAP,
        S("suggest", "Suggest a tolerance", short="Suggest tolerance"),
        S("plot_time_error", "Plot the channel's time error", short="Plot the time error"),
        S("next_missing", "Next missing frame", short="Next missing "),
    ],
    "&Annotate": [
        S("select_tool", "Select", short="Select ", icon="select", checkable=True),
        S("box_tool", "New box", "camera", "Box ", "box", True),
        S("redraw_tool", "Redraw the selected box", "track"),
        GAP,
        S("keyframe", "Add or remove a keyframe", "track", "Keyframe "),
        S("outside", "Mark outside, or inside again", "track", "Outside "),
        S("occluded", "Mark occluded, or visible again", "track", "Occluded "),
        S("previous_keyframe", "Previous keyframe", "track"),
        S("next_keyframe", "Next keyframe", "track"),
        S("fill", "Fill by tracking", "track", "Fill "),
        S("fill_forward", "Fill, and track on from the last keyframe", "track"),
        S("split", "Split the track here", "track", "Split"),
        S("merge", "Merge the tracks", "tracks", "Merge"),
        S("hide", "Hide or show", "camera", "Hide "),
        S("lock", "Lock or unlock", "track", "Lock"),
        "Nudge",
        "Class",
        GAP,
        S("label_range", "Label the range", short="Label range ", icon="label"),
        S("label_instant", "Label this instant…"),
        S("label_all", "Label the whole recording…"),
        "Tier",
        S("reviewed", "Mark as reviewed", "camera"),
    ],
    "&Clean": [
        S("exclude", "Exclude the range or frame", short="Exclude ", icon="exclude"),
        S("exclude_channel", "Exclude for the selected channel only"),
        S("trim_start", "Trim all before the playhead"),
        S("trim_end", "Trim all after the playhead"),
        S("find_idle", "Suggest idle and frozen stretches…"),
        GAP,
        S("keep_episode", "Keep this episode", "episodes", "Keep "),
        S("reject_episode", "Reject this episode", "episodes", "Reject "),
        S("trim_all", "Trim the idle ends of all episodes", "episodes", "Trim idle"),
    ],
    "&Help": [S("keys", "Keys…", ALWAYS), S("about", "About", ALWAYS)],
}
SUBMENUS: dict[str, list[Spec | str | None]] = {
    "Nudge": [
        S(f"nudge_{way}", f"Nudge {way}", "track") for way in ("left", "right", "up", "down")
    ],
    "Class": [
        *(S(f"class_{n}", f"Class {n}") for n in range(1, 10)),
        GAP,
        S("add_class", "Add a class…", short="Add"),
        S("rename_class", "Rename or merge the class…", "class or tier", "Rename"),
        S("recolour_class", "Change the class's colour…", "class", "Colour"),
        S("remove_class", "Remove the class", "class or tier", "Remove"),
        GAP,
        S("load_classes", "Load a class list…"),
        S("save_classes", "Save the class list…"),
    ],
    "Tier": [
        S("add_tier", "Add a tier…", short="Add tier"),
        S("rename_tier", "Rename or merge the tier…", "tier"),
        S("remove_tier", "Remove the tier", "tier"),
        GAP,
        S("move_to_tier", "Move the label to a tier…", "label"),
    ],
}
CONTEXT_MENUS = {
    "track_menu": [
        "rename",
        "keyframe",
        "outside",
        "occluded",
        "fill",
        "split",
        "merge",
        "hide",
        "lock",
        "copy",
        "delete",
    ],
    "range_menu": [
        "label_range",
        "exclude",
        "exclude_channel",
        "reviewed",
        "rename",
        "move_to_tier",
        "delete",
    ],
    "tier_menu": ["add_class", "add_tier", "rename_tier", "remove_tier"],
}


class Actions(dict[str, QAction]):
    def __init__(self, window: QMainWindow, session: Session) -> None:
        super().__init__()
        self._window = window
        self._session = session
        self._specs = dict[str, Spec]()
        self.submenus: dict[str, QMenu] = {}
        for title, entries in MENUS.items():
            self._fill(window.menuBar().addMenu(title), entries)
        self._bind_keys()
        self.restyle()
        document = session.document
        for signal in (
            document.changed,
            session.selection.changed,
            session.playhead.mode_changed,
            session.measuring.changed,
        ):
            signal.connect(self.update_state)
        session.restyled.connect(self.restyle)
        for name, members in CONTEXT_MENUS.items():
            session.commands.register(name, partial(self._pop_up, members))

    def _fill(self, menu: QMenu, entries: list[Spec | str | None]) -> None:
        for entry in entries:
            if entry is None:
                menu.addSeparator()
            elif isinstance(entry, str):
                self.submenus[entry] = menu.addMenu(entry)
                self._fill(self.submenus[entry], SUBMENUS.get(entry, []))
            else:
                action = self[entry.name] = QAction(
                    entry.text, self._window, checkable=entry.checkable, iconVisibleInMenu=False
                )
                action.triggered.connect(lambda _=False, name=entry.name: self._trigger(name))
                action.setData(entry.text)  # The text of Undo and Redo changes.
                self._specs[entry.name] = entry
                menu.addAction(action)

    def _trigger(self, name: str) -> None:
        finish_typing(self._window)
        self._session.commands.run(name)
        self.update_state()

    def _pop_up(self, members: list[str]) -> None:
        menu = QMenu(self._window)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        menu.addActions([self[member] for member in members if self[member].isEnabled()])
        menu.popup(self._window.cursor().pos())

    def _keys(self) -> dict[str, list[str]]:
        own = self._session.preferences.get("keys")
        return DEFAULT_KEYS | {name: keys for name, keys in own.items() if isinstance(keys, list)}

    def _bind_keys(self) -> None:
        keys = self._keys()
        for name, action in self.items():
            spec = self._specs[name]
            action.setShortcuts([QKeySequence(str(key)) for key in keys.get(name, [])])
            shown = keys_text(action)
            title = spec.text.rstrip("…")
            action.setToolTip(tip(f"{title}  ({shown})" if shown else title))
            action.setIconText(
                (
                    f"{spec.short} {shown}" if spec.short.endswith(" ") else spec.short or spec.text
                ).strip()
            )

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
        return {
            ALWAYS: True,
            "recording": document.is_open,
            "files": document.frame.context.paths,
            "episodes": document.workspace.episodes,
            "undo": document.editor.history.undo_name is not None,
            "redo": document.editor.history.redo_name is not None,
            "clocks off": self._session.measuring.off,
            "doubts": document.edits.doubts,
            "aside": any(group.hides_edits for group in document.edits.aside.values()),
            "camera": chosen.camera,
            "class": has_class,
            "tier": tier,
            "class or tier": has_class or tier,
            "label": span and span.kind == LABEL,
            "track": chosen.tracks,
            "tracks": len(chosen.tracks) > 1,
            "item": chosen.tracks or chosen.span is not None,
        }

    def update_state(self) -> None:
        session, conditions = self._session, self._conditions()
        for name, spec in self._specs.items():
            self[name].setEnabled(bool(conditions[spec.needs]))
        history, tool = session.document.editor.history, session.selection.now.tool
        for name, step in (("undo", history.undo_name), ("redo", history.redo_name)):
            self[name].setText(f"{name.capitalize()} {(step or '').lower()}".strip())
        checked = {
            "select_tool": tool == "select",
            "box_tool": tool != "select",
            "loop": session.playhead.loop,
            "light": session.preferences.get("theme") == "light",
            "measure_on_opening": session.preferences.get("measure_on_opening"),
            "overlay": session.selection.now.overlay,
            "show_aligned": session.selection.now.show_aligned,
        }
        for name, on in checked.items():
            self[name].setChecked(on)
        wanted = self._play_icons[session.playhead.playing]
        if self["play"].icon().cacheKey() != wanted.cacheKey():
            self["play"].setIcon(wanted)

"""The list of keys, where each can be changed."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial

from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QKeySequenceEdit, QWidget

from hfviewer.widgets.basic import button, label, row
from hfviewer.widgets.listing import Entry, Listing
from hfviewer.widgets.prompts import Prompt

_MOUSE = (
    "Timeline: drag to scrub, Ctrl+wheel to zoom, middle drag to pan, Shift+drag to select a "
    "range, Ctrl+drag a lane to shift its clock. Images: wheel to zoom, drag to pan, "
    "Ctrl+click to add a box to the selection, click again for the box underneath."
)


def keys_text(action: QAction) -> str:
    return ", ".join(
        key.toString(QKeySequence.SequenceFormat.NativeText) for key in action.shortcuts()
    )


class KeysDialog(Prompt):
    def __init__(
        self,
        parent: QWidget,
        actions: Mapping[str, QAction],
        assign: Callable[[str, str], object],
        reset: Callable[[], object],
    ) -> None:
        listing = Listing(
            lambda name: Entry(actions[name].data(), keys_text(actions[name])),
            "one line",
            lambda name: self.editor.setFocus(),
        )
        # Actions that the recording has no use for come last.
        listing.offer(
            sorted(actions, key=lambda n: (not actions[n].isVisible(), not actions[n].shortcuts()))
        )
        listing.setProperty("role", "well")
        listing.setMinimumHeight(330)
        editor = QKeySequenceEdit(maximumSequenceLength=1)
        editor.setMinimumWidth(120)

        def then_redraw(change: Callable[[], object]) -> None:
            change()
            editor.clear()
            editor.clearFocus()
            listing.viewport().update()

        def set_key(key: str) -> None:
            for name in listing.chosen():
                others = [a for n, a in actions.items() if n != name]
                taken = [a.data() for a in others if key and QKeySequence(key) in a.shortcuts()]
                then_redraw(partial(assign, name, key))
                note.setText(f"{key} was taken from “{taken[0]}”." if taken else "")

        def pressed(key: QKeySequence) -> None:
            if key == QKeySequence("Esc"):  # Esc cancels, as it does everywhere.
                then_redraw(note.clear)
            elif not key.isEmpty():
                set_key(key.toString())

        editor.keySequenceChanged.connect(pressed)
        note = label(role="warning")
        tools = row(
            label("Click an action, then press its new key", "field"),
            editor,
            button("No key", lambda: set_key("")),
            button("Reset all", lambda: then_redraw(reset)),
        )
        super().__init__(parent, "Keys", _MOUSE, {"Close": None}, listing, tools, note)
        self.listing = listing
        self.editor = editor
        self.note = note

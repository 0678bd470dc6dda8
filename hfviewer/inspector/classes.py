"""The classes of boxes, and the tiers with their classes, in the Annotate tab."""

from __future__ import annotations

from collections.abc import Mapping

from PySide6.QtGui import QAction, QColor
from PySide6.QtWidgets import QWidget

from hfcore.model.annotations.edits import NUMBER_KEYS, LabelClass
from hfcore.model.annotations.ranges import RangeClass
from hfcore.model.labels import tiers_of
from hfviewer.state.session import Session
from hfviewer.widgets.basic import action_button, column, label, row
from hfviewer.widgets.fields import Choice
from hfviewer.widgets.listing import Entry, Listing
from hfviewer.widgets.theme import class_colour, colours, icon

Key = str | RangeClass
"""A class of boxes, a class of range labels, or without a label a tier."""


class ClassList(QWidget):
    def __init__(self, session: Session, actions: Mapping[str, QAction]) -> None:
        super().__init__()
        self._session, self._document = session, session.document
        self.listing = Listing(self._entry, "one line", self._pick, self._rename)
        self.listing.setProperty("role", "well")
        self.key = Choice(self._set_key)
        self.key.setMaximumWidth(84)
        self.add_tier = action_button(actions["add_tier"], "both")
        tools = [
            action_button(actions[f"{n}_class"]) for n in ("add", "rename", "recolour", "remove")
        ]
        heading = row(label("Classes", "heading"), None, self.add_tier, self.key, spacing=4)
        self.setLayout(column(heading, self.listing, row(*tools, spacing=4), spacing=5))

    def refresh(self) -> None:
        chosen = self._session.selection.now
        keys: list[Key] = [*self._document.edits.class_names()]
        for tier, labels in tiers_of(self._document.frame).items():
            keys += [RangeClass(tier, text) for text in ("", *labels)]
        self.listing.offer(
            keys, "Add a tier of labels, or a class. Classes get a colour and a number key."
        )
        key = chosen.range_class or chosen.label
        self.listing.choose([key] if key in keys else [])
        self.key.setEnabled(key in keys and (isinstance(key, str) or bool(key.label)))
        item = self._listed(key)
        numbers = [(f"key {number}", number) for number in NUMBER_KEYS]
        self.key.offer([("no key", 0), *numbers], (item and item.key) or 0)

    def _listed(self, key: Key) -> LabelClass | None:
        edits = self._document.edits
        return edits.classes.get(key) if isinstance(key, str) else edits.range_classes.get(key)

    def _entry(self, key: Key) -> Entry:
        item = self._listed(key)
        detail = f"key {item.key}" if item and item.key else ""
        if isinstance(key, str):
            return Entry(key, detail, class_colour(self._document.edits, key))
        if key.label:
            return Entry(key.label, detail, QColor(self._document.range_colour(key)))
        title = f"tier: {key.tier}" if key.tier else "labels without a tier"
        return Entry(title, "", icon("label", colours.muted))

    def _pick(self, key: Key) -> None:
        if isinstance(key, str):
            self._session.selection.set(label=key)
        else:
            self._session.selection.set(range_class=key)

    def _rename(self, key: Key) -> None:
        self._pick(key)
        if key != RangeClass("", ""):
            self._session.commands.run("rename_class")

    def _set_key(self, number: int) -> None:
        name, tier = self._session.selection.now.chosen_class
        colour = None if tier is None else self._document.range_colour(RangeClass(tier, name))
        with self._document.editing("Change class") as editor:
            editor.set_class(name, colour, number, tier=tier)

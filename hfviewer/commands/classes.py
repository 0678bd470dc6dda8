"""Commands on the class of boxes or of range labels that is chosen, and on the list of classes."""

from __future__ import annotations

from functools import partial
from pathlib import Path

from PySide6.QtGui import QColor
from PySide6.QtWidgets import QColorDialog

from hfcore.editing.classes import ClassList, add_classes, read_classes, write_classes
from hfcore.model.annotations.ranges import RangeClass
from hfcore.model.labels import tiers_of
from hfviewer.commands import Commands
from hfviewer.widgets.prompts import ask_path, ask_text
from hfviewer.widgets.theme import class_colour


class Classes(Commands):
    def _choose(self, name: str, tier: str | None) -> None:
        if tier is None:
            self.selection.set(label=name)
        else:
            self.selection.set(range_class=RangeClass(tier, name))

    def _set(self, name: str, tier: str | None, colour: str | None = None) -> None:
        with self.document.editing("Change class") as editor:
            editor.set_class(name, colour, tier=tier)
        self._choose(name, tier)

    def do_add_class(self) -> None:
        _, tier = self.selection.now.chosen_class
        if tier is None and not self.selection.now.canvas:
            tier = ""
        whose = "objects" if tier is None else tier or "range labels"
        ask_text(self.window, f"Add a class of {whose}", "Its name:", partial(self._set, tier=tier))

    def do_rename_class(self) -> None:
        old, tier = self.selection.now.chosen_class
        if not old:
            self.session.commands.run("rename_tier")
            return

        def rename(new: str) -> None:
            with self.document.editing("Rename class") as editor:
                editor.rename_class(old, new, tier=tier)
            self._choose(new, tier)

        frame, text = self.document.frame, "Choosing another class merges the two."
        names = self.document.edits.class_names() if tier is None else tiers_of(frame)[tier]
        ask_text(self.window, "Rename the class", text, rename, names, old)

    def do_recolour_class(self) -> None:
        name, tier = self.selection.now.chosen_class
        if tier is None:
            current = class_colour(self.document.edits, name)
        else:
            current = QColor(self.document.range_colour(RangeClass(tier, name)))
        dialog = QColorDialog(current, self.window)
        dialog.colorSelected.connect(lambda colour: self._set(name, tier, colour.name()))
        dialog.finished.connect(dialog.deleteLater)
        dialog.open()

    def do_remove_class(self) -> None:
        name, tier = self.selection.now.chosen_class
        if not name:
            self.session.commands.run("remove_tier")
            return
        with self.document.editing("Remove class") as editor:
            editor.remove_class(name, tier=tier)

    def do_load_classes(self) -> None:
        def add(classes: ClassList) -> None:
            with self.document.editing("Add classes") as editor:
                add_classes(editor, classes)

        def read(paths: list[Path]) -> None:
            self.workers.on_disk(lambda: read_classes(paths[0]), add)

        ask_path(
            self.window,
            "Load a class list",
            "file",
            read,
            filters="Class lists (*.json *.txt *.names)",
        )

    def do_save_classes(self) -> None:
        edits = self.document.edits
        ask_path(
            self.window,
            "Save the class list",
            "save",
            lambda paths: self.workers.on_disk(lambda: write_classes(paths[0], edits)),
            "classes.json",
        )

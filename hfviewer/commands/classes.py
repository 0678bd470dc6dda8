"""Commands on the class that is chosen for the next box, and on the list of classes."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtWidgets import QColorDialog, QWidget

from hfcore.editing.classes import ClassList, add_classes, read_classes, write_classes
from hfviewer.commands import Commands
from hfviewer.state.session import Session
from hfviewer.widgets.prompts import ask_path, ask_text
from hfviewer.widgets.theme import class_colour


class Classes(Commands):
    def __init__(self, window: QWidget, session: Session) -> None:
        super().__init__(window, session)
        for key in range(1, 10):
            session.commands.register(f"class_{key}", partial(self._use_class, key))

    def _use_class(self, key: int) -> None:
        name = next(
            (name for name, item in self.document.edits.classes.items() if item.key == key), None
        )
        if name is None:
            self.session.said.emit(f"No class has the key {key}. Add one in the Annotate tab.")
        elif self.selection.now.tracks and self.selection.now.tool == "select":
            self.session.relabel(name)
        else:
            self.selection.set(label=name)

    def _set(self, name: str, **changes: Any) -> None:
        with self.document.editing("Change class") as editor:
            editor.set_class(name, **changes)
        self.selection.set(label=name)

    def do_add_class(self) -> None:
        ask_text(self.window, "Add a class", "Its name:", self._set)

    def do_rename_class(self) -> None:
        old, names = self.selection.now.label, self.document.edits.class_names()

        def rename(new: str) -> None:
            with self.document.editing("Rename class") as editor:
                editor.rename_class(old, new)
            self.selection.set(label=new)

        text = "Choosing another class merges the two."
        ask_text(self.window, "Rename the class", text, rename, names, old)

    def do_recolour_class(self) -> None:
        name = self.selection.now.label
        dialog = QColorDialog(class_colour(self.document.edits, name), self.window)
        dialog.colorSelected.connect(lambda colour: self._set(name, colour=colour.name()))
        dialog.finished.connect(dialog.deleteLater)
        dialog.open()

    def do_remove_class(self) -> None:
        with self.document.editing("Remove class") as editor:
            editor.remove_class(self.selection.now.label)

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

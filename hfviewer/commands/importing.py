"""Importing labels."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from hfcore.errors import Progress
from hfcore.storage.files import as_path
from hfviewer.commands import Commands
from hfviewer.dialogs.start import recent_folder
from hfviewer.widgets.prompts import ask_path, tell

if TYPE_CHECKING:
    from hfcore.editing.importing import ImportPlan


class Importing(Commands):
    def do_import_labels(self) -> None:
        ask_path(
            self.window,
            "Import labels",
            "file",
            self.import_labels,
            recent_folder(self.session),
            "Labels (*.json *.xml *.txt *.csv *.tsv *.yaml *.data *.eaf *.boris);;All files (*)",
        )

    def do_import_folder(self) -> None:
        ask_path(
            self.window,
            "Import a folder of labels",
            "folder",
            self.import_labels,
            recent_folder(self.session),
        )

    def import_labels(self, paths: list[Path]) -> None:
        from hfcore.editing.importing import apply_import, plan_import

        editor, frame, camera = self.document.editor, self.document.frame, self.selection.now.camera

        def done(plan: ImportPlan) -> None:
            with self.document.editing("Import labels"):
                tell(self.window, "Imported", apply_import(editor.history, plan))

        def work(progress: Progress) -> ImportPlan:
            return plan_import(frame, as_path(paths[0]), None, None, camera or None)

        self.workers.task(
            f"Reading {paths[0].name}",
            work,
            done,
            lambda error: tell(self.window, "The labels could not be imported", error),
        )

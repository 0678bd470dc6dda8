"""Exporting: the dialog, the run, and what is asked when it fails."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QWidget

from hfcore.errors import ExistsError, HyperframeError, Progress
from hfcore.model.frame import Hyperframe
from hfcore.storage.files import as_path
from hfviewer.commands import Commands
from hfviewer.state.session import Session
from hfviewer.widgets.flags import without_flags
from hfviewer.widgets.prompts import Answer, Prompt, tell

if TYPE_CHECKING:
    from hfcore.exporters.recipe import Recipe


class Exporting(Commands):
    def __init__(self, window: QWidget, session: Session) -> None:
        super().__init__(window, session)
        self._workspace = self.document.workspace
        self._recipe: Recipe | None = None
        self._exported_to: Path | None = None
        self.document.opened.connect(self._opened)

    def _opened(self) -> None:
        """The last export's settings hold for the other episodes, but not for another recording."""
        if self.document.workspace is not self._workspace:
            self._workspace = self.document.workspace
            self._recipe = None
            self._exported_to = None

    def do_export(self) -> None:
        self._show_export(self._recipe)

    def _show_export(self, recipe: Recipe | None, output: Path | None = None) -> None:
        from hfviewer.dialogs.export import ExportDialog

        if not self.document.is_open:
            return
        self.playhead.play(False)
        ExportDialog(
            self.window, self.session, self.export, recipe, output, self._exported_to
        ).open()

    def export(
        self,
        frames: Callable[[], dict[str, Hyperframe]],
        path: Path,
        recipe: Recipe,
        chosen: Recipe,
        overwrite: bool = False,
    ) -> None:
        """Run an export.

        `chosen` is `recipe` without the settings from the Align tab, and is used to fill in the
        dialog when it reopens.
        """
        from hfcore.exporters.run import report, run_export

        self._exported_to = path.parent
        self._recipe = chosen
        again = partial(self._show_export, chosen, path)

        def failed(error: HyperframeError) -> None:
            if isinstance(error, ExistsError):
                answers: dict[str, Answer] = {
                    "Choose another name": again,
                    "Replace it": lambda: self.export(frames, path, recipe, chosen, True),
                }
                Prompt(self.window, "Replace it?", f"{path} exists already.", answers)
            else:
                Prompt(
                    self.window,
                    "Nothing was exported",
                    without_flags(error),
                    {"Change the settings": again, "Close": None},
                )

        def work(progress: Progress) -> object:
            return report(run_export(frames(), as_path(path), recipe, overwrite, progress), "\n\n")

        self.workers.task(
            f"Exporting {path.name}",
            work,
            lambda done: tell(self.window, "Exported", done),
            failed,
            tied=False,
        ).writes = True

"""The export dialog, with a preview of what will be written."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtGui import QGuiApplication, QResizeEvent
from PySide6.QtWidgets import (
    QDialog,
    QWidget,
)
from shiboken6 import isValid

from hfcore.errors import HyperframeError
from hfcore.exporters.base import NativeRateFormat
from hfcore.exporters.forecast import forecast
from hfcore.exporters.own_format import usual_format
from hfcore.exporters.plan import for_cuboids
from hfcore.exporters.recipe import Recipe
from hfcore.exporters.registry import fitting_format
from hfcore.exporters.settings import format_of, suffix_of
from hfcore.model.annotations.ranges import RangeClass
from hfcore.model.frame import Hyperframe
from hfviewer.dialogs.recipe_fields import RecipeFields, labels_in, needs_cuboids
from hfviewer.state.session import Session
from hfviewer.state.workers import LatestRequest
from hfviewer.widgets.basic import (
    Elided,
    button,
    column,
    framed,
    label,
    row,
    set_role,
)
from hfviewer.widgets.fields import finish_typing
from hfviewer.widgets.flags import without_flags
from hfviewer.widgets.prompts import ask_path

LoadEpisodes = Callable[[], dict[str, Hyperframe]]
_TABLE_SUFFIXES = (".parquet", ".csv")


class ExportDialog(QDialog):
    def __init__(
        self,
        parent: QWidget,
        session: Session,
        start: Callable[[LoadEpisodes, Path, Recipe, Recipe], object],
        recipe: Recipe | None,
        output: Path | None = None,
        folder: Path | None = None,
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle("Export")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._session = session
        self._start = start
        document = session.document
        self._preview = LatestRequest(session.workers, self._show_preview, self._show_error)
        self.finished.connect(self._preview.close)
        self._all = dict[str, Hyperframe]()
        self._folder = folder
        self.fields = RecipeFields(session, self._changed, self._format_picked, self._browse)
        self.output = self.fields.output
        self.headline, self.detail = label(role="figure", wrap=True), label(role="muted", wrap=True)
        self.detail.setMinimumHeight(44)
        self.note = Elided("muted")
        self.go = button("Export", self._export, "primary")
        self.go.setDefault(True)
        tools = row(
            button("Load recipe…", self._load),
            button("Save recipe…", self._save),
            button("Copy command", self._copy),
            self.note,
            button("Cancel", self.reject),
            self.go,
        )
        tools.setStretchFactor(self.note, 1)
        summary = framed(
            column(self.headline, self.detail, margins=(12, 10, 12, 8), spacing=3), "card"
        )
        self.setLayout(column(self.fields.layout, summary, tools, margins=[16] * 4, spacing=12))
        self.output.setMinimumWidth(280)
        self.output.textEdited.connect(self._match_format_to_suffix)
        if output:
            self.output.setText(str(output))
            self.output.setModified(True)
        self.show_recipe(recipe or Recipe(format=usual_format(document.frame)))

    def show_recipe(self, recipe: Recipe) -> None:
        self.fields.show(recipe)
        self._format = self.fields.format
        self._changed()

    def resizeEvent(self, event: QResizeEvent) -> None:
        """It grows downwards for a format with more fields, and its buttons must stay in reach."""
        super().resizeEvent(event)
        screen, frame = self.screen().availableGeometry(), self.frameGeometry()
        if self.isVisible() and frame.bottom() > screen.bottom():
            self.move(frame.left(), max(screen.bottom() - frame.height(), screen.top()))

    def recipe(self) -> Recipe:
        document = self._session.document
        chosen = self.fields.chosen()
        if isinstance(format_of(chosen), NativeRateFormat):
            return chosen
        if needs_cuboids(chosen.format):
            chosen = for_cuboids(document.frame, chosen, document.settings)
        return chosen.spelled_out(document.frame, document.settings)

    def _frames(self) -> LoadEpisodes:
        document, known = self._session.document, self._all
        frame, workspace = document.frame, document.workspace
        if not workspace.episodes or self.fields.one_episode:
            return lambda: {"": frame}

        def every() -> dict[str, Hyperframe]:
            known.update(
                {name: workspace.frame(name) for name in workspace.episodes if name not in known}
            )
            return dict(known)

        return every

    def _format_picked(self, name: str) -> None:
        self._format = name
        path = Path(self.output.text().strip())
        if self.output.isModified() and fitting_format(path, name) != name:
            self.output.setText(str(path.with_suffix(suffix_of(self.fields.outline))))
            self.output.setModified(True)
        self._changed()

    def _match_format_to_suffix(self) -> None:
        path = Path(self.output.text().strip())
        name = fitting_format(path, self._format)
        is_table = path.suffix in _TABLE_SUFFIXES and suffix_of(Recipe(name)) == _TABLE_SUFFIXES[0]
        if is_table:
            self.fields.pick_table(path.suffix[1:])
        if is_table or name != self.fields.format:
            self.fields.pick_format(name)
            self._changed()

    def _changed(self, *_: object) -> None:
        self.note.setText("")
        document = self._session.document
        name = self.fields.format
        suffix, path = suffix_of(self.fields.outline), Path(self.output.text().strip())
        if suffix != path.suffix and {suffix, path.suffix} <= set(_TABLE_SUFFIXES):
            was_typed = self.output.isModified()
            self.output.setText(str(path.with_suffix(suffix)))
            self.output.setModified(was_typed)
        self.fields.show_relevant()
        if not self.output.isModified():
            source = next(iter(document.frame.context.paths), None)
            home = Path.home() / (source.name if source else "frames")
            place = home if source is None or document.request.demo else source
            ending = f"export{suffix}" if suffix else name
            self.output.setText(str((self._folder or place.parent) / f"{place.stem}-{ending}"))
        self.go.setEnabled(False)
        try:
            recipe, frames = self.recipe(), self._frames()
            self._preview.ask(lambda: (labels_in(frames()), *forecast(frames(), recipe)))
        except HyperframeError as error:
            self._show_error(error)

    def _show_preview(self, result: tuple[dict[RangeClass, None], int, str, str]) -> None:
        labels, count, headline, detail = result
        self.go.setEnabled(count > 0)
        self.headline.setText(headline)
        self._say(detail)
        self.fields.add_labels(labels)

    def _show_error(self, error: HyperframeError) -> None:
        self.go.setEnabled(False)
        self.headline.setText("These settings cannot be exported")
        self._say(error, "warning")

    def _say(self, text: object, role: str = "muted") -> None:
        self.detail.setText(without_flags(text))
        set_role(self.detail, role)

    def _with_recipe(self, use: Callable[[Recipe], object]) -> None:
        try:
            use(self.recipe())
        except HyperframeError as error:
            self._show_error(error)

    def _browse(self) -> None:
        def chosen(paths: list[Path]) -> None:
            self.output.setText(str(paths[0]))
            self.output.setModified(True)
            self._match_format_to_suffix()

        ask_path(self, "Export to", "save", chosen, self.output.text())

    def _load(self) -> None:
        def show(recipe: Recipe) -> None:
            if isValid(self):
                self.show_recipe(recipe)

        def read(paths: list[Path]) -> None:
            self._session.workers.on_disk(lambda: Recipe.read(paths[0]), show)

        ask_path(self, "Load a recipe", "file", read, filters="Recipes (*.json)")

    def _save(self) -> None:
        def saved(_: None) -> None:
            if isValid(self):
                self.note.setText("The recipe is saved.")

        def write(paths: list[Path]) -> None:
            on_disk = self._session.workers.on_disk
            self._with_recipe(lambda recipe: on_disk(lambda: recipe.save(paths[0]), saved))

        ask_path(self, "Save the recipe", "save", write, "recipe.json", "Recipes (*.json)")

    def _copy(self) -> None:
        document = self._session.document
        context, options = document.frame.context, document.request.options
        flags = {
            "clock": None if options.clock == "auto" else options.clock,
            "episode": context.episode if self.fields.one_episode else None,
        }
        for answers in document.editor.history.answers.values():
            flags |= answers
        words = [
            *map(str, context.paths),
            *(f"--{k.replace('_', '-')}={v}" for k, v in flags.items() if v is not None),
        ]

        def copy(recipe: Recipe) -> None:
            QGuiApplication.clipboard().setText(recipe.command(words, self.output.text()))
            self.note.setText(
                "Copied. Save before you run it." if document.workspace.unsaved else "Copied."
            )

        self._with_recipe(copy)

    def _export(self) -> None:
        def start(recipe: Recipe) -> None:
            self._start(
                self._frames(), Path(self.output.text().strip()), recipe, self.fields.entered()
            )
            self.accept()

        finish_typing(self)
        if self.output.text().strip():
            self._with_recipe(start)

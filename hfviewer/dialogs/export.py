"""The export dialog, with a preview of what will be written."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import (
    QCheckBox,
    QDialog,
    QLineEdit,
    QSpinBox,
    QWidget,
)
from shiboken6 import isValid

from hfcore.errors import HyperframeError
from hfcore.exporters.base import AlignedFormat
from hfcore.exporters.forecast import forecast
from hfcore.exporters.plan import labelled
from hfcore.exporters.recipe import Recipe
from hfcore.exporters.registry import FORMATS, fitting_format
from hfcore.model.frame import Hyperframe
from hfcore.timing.units import SECOND, exact, limit_ns
from hfviewer.dialogs.channel_list import ChannelList
from hfviewer.state.session import Session
from hfviewer.state.workers import LatestRequest
from hfviewer.widgets.basic import (
    Elided,
    button,
    column,
    form,
    framed,
    label,
    quietly,
    row,
    set_role,
)
from hfviewer.widgets.fields import NO_LIMIT, Choice, finish_typing, tolerance_text, typed_tolerance
from hfviewer.widgets.flags import without_flags
from hfviewer.widgets.prompts import ask_path

LoadEpisodes = Callable[[], dict[str, Hyperframe]]
_MISSING = [
    ("Drop them", "drop"),
    ("Keep them, with a mask", "keep"),
    ("Stop with an error", "raise"),
]
_GAPS = [
    ("Stop and ask", ""),
    ("Splits the episode", "split"),
    ("Is closed up", "close"),
    ("Drops the episode", "drop"),
]
_RANGE, _METHODS = ("start", "stop", "labels"), ("method", "methods", "required")
_TOLERANCES = ("tolerance", "tolerances")
_TYPED = ("target", "tolerance", "size", "window", "stride")
_OPTIONAL = ("size", "unreviewed", "gaps", "task", "table", "window", "stride")
"""Settings whose fields show only for the formats that use them."""
_PICKED = ("format", "scope", "range", "method", "missing", "gaps", "table")


def _offer_part(
    choice: Choice, items: list[tuple[str, Any]], recipe: Recipe, keys: tuple[str, ...]
) -> None:
    """Fill a field whose choices each set several settings, adding the recipe's own values."""
    own = {key: value for key in keys if (value := getattr(recipe, key)) is not None}
    title = "As in the recipe"
    if isinstance(limit := own.get("tolerance"), str | int | float):
        title = tolerance_text(limit_ns(limit, "A tolerance"))
        if len(own) > 1:
            title += ", as in the recipe"
    if own not in [value for _, value in items]:
        items = [*[item for item in items if item[0] != title], (title, own)]
    choice.offer(items, own)


def _labels_in(frames: dict[str, Hyperframe]) -> dict[str, None]:
    return dict.fromkeys(label for frame in frames.values() for *_, label in labelled(frame))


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
        self._base = Recipe()
        self._all = dict[str, Hyperframe]()
        self._folder = folder
        self._labels = _labels_in({"": document.frame})
        special: dict[str, Callable[[Any], object]] = {
            "format": self._format_picked,
            "range": self._range_picked,
        }
        self._choices = {
            name: Choice(special.get(name, self._changed), name in _TYPED)
            for name in _TYPED + _PICKED
        }
        c = self._choices
        self.output, self.task = QLineEdit(), QLineEdit(placeholderText="As in the recording")
        self.every = QSpinBox(minimum=1, maximum=10**6)
        self.validation = QSpinBox(maximum=90, suffix=" %", singleStep=5)
        self.unreviewed = QCheckBox("Also frames that nobody has looked at")
        self.channels = ChannelList(list(document.sensors), self._changed)
        self._form = form(
            ("Format", c["format"]),
            ("Output", row(self.output, button("Choose…", self._browse))),
            ("Episodes", c["scope"]),
            ("Range", c["range"]),
            ("Target", c["target"]),
            ("Methods", c["method"]),
            ("Tolerance", c["tolerance"]),
            ("Every Nth frame", self.every),
            ("Incomplete frames", c["missing"]),
            ("Image size", c["size"]),
            ("", self.unreviewed),
            ("A gap", c["gaps"]),
            ("Task", self.task),
            ("Table", c["table"]),
            ("Window", c["window"]),
            ("Stride", c["stride"]),
            ("Validation", self.validation),
        )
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
        ticks = [button(text, partial(self._tick, n)) for text, n in (("All", None), ("None", []))]
        channels = column(row(label("Channels", "field"), None, *ticks), self.channels)
        body = row(column(self._form, None), channels, spacing=16)
        summary = framed(
            column(self.headline, self.detail, margins=(12, 10, 12, 8), spacing=3), "card"
        )
        self.setLayout(column(body, summary, tools, margins=[16] * 4, spacing=12))
        self.output.setMinimumWidth(280)
        for signal in (
            self.every.valueChanged,
            self.validation.valueChanged,
            self.unreviewed.toggled,
        ):
            signal.connect(self._changed)
        self.output.textEdited.connect(self._match_format_to_suffix)
        if output:
            self.output.setText(str(output))
            self.output.setModified(True)
        self.show_recipe(recipe or Recipe(format="coco" if document.edits.tracks else "hframe"))

    def _offer_ranges(self, recipe: Recipe) -> None:
        frame, chosen = self._session.document.frame, self._session.selection.now.range_ns
        ranges: list[tuple[str, Any]] = [("Everything", {})]
        if chosen:
            start, stop = (f"+{exact(time - frame.start_ns)}" for time in chosen)
            title = f"The selected {(chosen[1] - chosen[0]) / SECOND:.1f} s"
            ranges.append((title, {"start": start, "stop": stop}))
        ranges += [(f"Labelled {name}", {"labels": [name]}) for name in self._labels]
        _offer_part(self._choices["range"], ranges, recipe, _RANGE)

    def show_recipe(self, recipe: Recipe) -> None:
        document = self._session.document
        c = self._choices
        self._base = recipe
        c["format"].offer([(kind.title, name) for name, kind in FORMATS.items()], recipe.format)
        c["scope"].offer([("All kept episodes", "all"), ("This episode", "one")])
        self._format = c["format"].value()
        self._offer_ranges(recipe)
        c["target"].offer([*document.sensors, "10Hz", "30Hz"], recipe.target or self._usual_target)
        means = ("Mean for signals, to lower a rate", {"method": "mean"})
        _offer_part(c["method"], [("As in the Align tab", {}), means], recipe, _METHODS)
        settings = document.settings
        usual = "Suggested" if settings.suggested else tolerance_text(settings.tolerance_ns)
        limits = [(text, text) for text in ("20 ms", "50 ms", "100 ms", NO_LIMIT)]
        _offer_part(
            c["tolerance"], [(f"{usual}, as in the Align tab", {}), *limits], recipe, _TOLERANCES
        )
        c["missing"].offer(_MISSING, recipe.missing)
        size = (
            "x".join(map(str, recipe.size))
            if isinstance(recipe.size, list | tuple)
            else str(recipe.size or "")
        )
        c["size"].offer([("Unchanged", ""), "1280", "640", "320", "224x224"], size)
        c["gaps"].offer(_GAPS, recipe.gaps or "")
        c["table"].offer([("Parquet", "parquet"), ("CSV", "csv")], recipe.table)
        c["window"].offer(["2s", "1s", "5s"], str(recipe.window or "2s"))
        c["stride"].offer([("As long as the window", ""), "0.5s", "1s"], str(recipe.stride or ""))
        with quietly(self.every, self.validation, self.unreviewed):
            self.every.setValue(recipe.every)
            self.validation.setValue(round(recipe.validation * 100))
            self.unreviewed.setChecked(recipe.unreviewed)
        self.channels.tick(recipe.channels)
        self.task.setText(recipe.task or "")
        self._changed()

    def _tick(self, names: list[str] | None) -> None:
        self.channels.tick(names)
        self._changed()

    def _range_picked(self, part: dict[str, Any]) -> None:
        if "start" in part:  # A time range of this episode means nothing in the others.
            self._choices["scope"].setCurrentIndex(1)
        self._changed()

    def chosen(self) -> Recipe:
        """The recipe in the fields. Settings that come from the Align tab are left unset."""
        value = {name: choice.value() for name, choice in self._choices.items()}
        used, tolerance = FORMATS[value["format"]].settings, value["tolerance"]
        if isinstance(tolerance, str):
            limit = typed_tolerance(tolerance)
            limit_text = "none" if limit is None else exact(limit)
            tolerance = {"tolerance": limit_text} if tolerance else {}
        decided = dict.fromkeys([*_RANGE, *_METHODS, *_TOLERANCES])
        return replace(
            self._base,
            **(decided | value["range"] | value["method"] | tolerance),
            format=value["format"],
            target=None if value["target"] in ("", self._usual_target) else value["target"],
            channels=self.channels.ticked(),
            missing=value["missing"],
            every=self.every.value(),
            size=value["size"] or None,
            unreviewed=self.unreviewed.isChecked(),
            gaps=value["gaps"] or None,
            validation=self.validation.value() / 100,
            table=value["table"],
            window=value["window"] if "window" in used else None,
            stride=(value["stride"] or None) if "stride" in used else None,
            task=self.task.text() or None,
        )

    def recipe(self) -> Recipe:
        document = self._session.document
        return self.chosen().spelled_out(document.frame, document.settings)

    @property
    def _usual_target(self) -> Any:
        document = self._session.document
        return document.settings.target or (document.coverage and document.coverage.target)

    def _frames(self) -> LoadEpisodes:
        document, known = self._session.document, self._all
        frame, workspace = document.frame, document.workspace
        if not workspace.episodes or self._choices["scope"].value() == "one":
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
            self.output.setText(str(path.with_suffix(FORMATS[name].suffix)))
            self.output.setModified(True)
        self._changed()

    def _match_format_to_suffix(self) -> None:
        name = fitting_format(Path(self.output.text().strip()), self._format)
        if name != self._choices["format"].value():
            self._choices["format"].setCurrentIndex(list(FORMATS).index(name))
            self._changed()

    def _changed(self, *_: object) -> None:
        self.note.setText("")
        c, document = self._choices, self._session.document
        name = c["format"].value()
        kind = FORMATS[name]
        optional: dict[str, QWidget] = {"unreviewed": self.unreviewed, "task": self.task, **c}
        shown = {optional[setting]: setting in kind.settings for setting in _OPTIONAL}
        shown[c["size"]] &= bool(document.cameras)
        shown[c["scope"]] = bool(document.workspace.episodes)
        framing = [*(c[n] for n in ("target", "method", "tolerance", "missing")), self.every]
        shown |= dict.fromkeys([*framing, self.validation], isinstance(kind, AlignedFormat))
        self.channels.keep(c["target"].value())
        for widget, visible in shown.items():
            self._form.setRowVisible(widget, visible)
        if not self.output.isModified():
            source = next(iter(document.frame.context.paths), None)
            home = Path.home() / (source.name if source else "frames")
            place = home if source is None or document.request.demo else source
            ending = f"export{kind.suffix}" if kind.suffix else name
            self.output.setText(str((self._folder or place.parent) / f"{place.stem}-{ending}"))
        self.go.setEnabled(False)
        try:
            recipe, frames = self.recipe(), self._frames()
            self._preview.ask(lambda: (_labels_in(frames()), *forecast(frames(), recipe)))
        except HyperframeError as error:
            self._show_error(error)

    def _show_preview(self, result: tuple[dict[str, None], int, str, str]) -> None:
        labels, count, headline, detail = result
        self.go.setEnabled(count > 0)
        self.headline.setText(headline)
        self._say(detail)
        if labels.keys() - self._labels.keys():
            self._labels |= labels
            self._offer_ranges(Recipe(**self._choices["range"].value()))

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
            "episode": context.episode if self._choices["scope"].value() == "one" else None,
        }
        for answers in document.editor.history.answers.values():
            flags |= answers
        words = [
            *map(str, context.paths),
            *(f"--{k.replace('_', '-')}={v}" for k, v in flags.items() if v is not None),
        ]
        self._with_recipe(
            lambda recipe: QGuiApplication.clipboard().setText(
                recipe.command(words, self.output.text())
            )
        )
        self.note.setText(
            "Copied. Save before you run it." if document.workspace.unsaved else "Copied."
        )

    def _export(self) -> None:
        def start(recipe: Recipe) -> None:
            self._start(self._frames(), Path(self.output.text().strip()), recipe, self.chosen())
            self.accept()

        finish_typing(self)
        if self.output.text().strip():
            self._with_recipe(start)

"""The export dialog's fields, which show a recipe and give back the edited one."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from PySide6.QtWidgets import (
    QCheckBox,
    QLineEdit,
    QSpinBox,
    QWidget,
)

from hfcore.errors import HyperframeError
from hfcore.exporters.base import AlignedFormat
from hfcore.exporters.plan import labelled_lidar
from hfcore.exporters.recipe import Recipe
from hfcore.exporters.registry import FORMATS
from hfcore.model.annotations.cuboid import CUBOID
from hfcore.model.annotations.tracks import DRAWN
from hfcore.model.frame import Hyperframe
from hfcore.model.labels import classes_in_use
from hfcore.timing.units import SECOND, exact, limit_ns
from hfviewer.dialogs.channel_list import ChannelList
from hfviewer.state.session import Session
from hfviewer.widgets.basic import (
    button,
    column,
    form,
    label,
    quietly,
    row,
)
from hfviewer.widgets.fields import NO_LIMIT, Choice, tolerance_text, typed_tolerance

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


def labels_in(frames: dict[str, Hyperframe]) -> dict[str, None]:
    return dict.fromkeys(item.name for item in classes_in_use(frames.values()))


def usual_format(frame: Hyperframe) -> str:
    """The format that is offered first, which holds the recording's labels."""
    tracks = frame.context.edits.tracks.values()
    boxes = (track for track in tracks if track.type != CUBOID and not track.projected_from)
    has_drawn_boxes = any((track.keys["origin"] == DRAWN).any() for track in boxes)
    if not has_drawn_boxes and any(track.type == CUBOID for track in tracks):
        return "kitti"
    return "coco" if tracks else "hframe"


def needs_cuboids(format: str | None) -> bool:
    kind = FORMATS[format] if format else None
    return isinstance(kind, AlignedFormat) and kind.needs.cuboids


class RecipeFields:
    """Calls `format_picked` when the user picks a format, and `changed` for any other setting."""

    def __init__(
        self,
        session: Session,
        changed: Callable[..., object],
        format_picked: Callable[[str], object],
        browse: Callable[[], object],
    ) -> None:
        self._session = session
        self._changed = changed
        self._base = Recipe()
        self._offered_target: Any = None
        document = session.document
        self._labels = labels_in({"": document.frame})
        special: dict[str, Callable[[Any], object]] = {
            "format": format_picked,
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
            ("Output", row(self.output, button("Choose…", browse))),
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
        ticks = [button(text, partial(self._tick, n)) for text, n in (("All", None), ("None", []))]
        channels = column(row(label("Channels", "field"), None, *ticks), self.channels)
        self.layout = row(column(self._form, None), channels, spacing=16)
        for signal in (
            self.every.valueChanged,
            self.validation.valueChanged,
            self.unreviewed.toggled,
        ):
            signal.connect(self._changed)

    @property
    def format(self) -> str:
        return str(self._choices["format"].value())

    @property
    def one_episode(self) -> bool:
        return bool(self._choices["scope"].value() == "one")

    @property
    def _usual_target(self) -> Any:
        document = self._session.document
        if needs_cuboids(self.format):
            with suppress(HyperframeError):  # The preview says that there is no point cloud.
                return labelled_lidar(document.frame, Recipe())
        return document.settings.target or (document.coverage and document.coverage.target)

    def pick_format(self, name: str) -> None:
        self._choices["format"].setCurrentIndex(list(FORMATS).index(name))

    def add_labels(self, labels: dict[str, None]) -> None:
        """Offer the ranges of labels that were found in other episodes too."""
        if labels.keys() - self._labels.keys():
            self._labels |= labels
            self._offer_ranges(Recipe(**self._choices["range"].value()))

    def show_relevant(self) -> None:
        """Show only the fields that the format and the recording have a use for."""
        c, document = self._choices, self._session.document
        kind = FORMATS[self.format]
        self._follow_usual_target()
        optional: dict[str, QWidget] = {"unreviewed": self.unreviewed, "task": self.task, **c}
        shown = {optional[setting]: setting in kind.settings for setting in _OPTIONAL}
        shown[c["size"]] &= bool(document.cameras)
        shown[c["scope"]] = bool(document.workspace.episodes)
        framing = [*(c[n] for n in ("target", "method", "tolerance", "missing")), self.every]
        shown |= dict.fromkeys([*framing, self.validation], isinstance(kind, AlignedFormat))
        self.channels.keep(c["target"].value())
        for widget, visible in shown.items():
            self._form.setRowVisible(widget, visible)

    def _offer_targets(self, target: Any) -> None:
        self._offered_target = self._usual_target
        targets = [*self._session.document.sensors, "10Hz", "30Hz"]
        self._choices["target"].offer(targets, target or self._offered_target)

    def _follow_usual_target(self) -> None:
        """A target that the user has not chosen changes with the format."""
        if self._choices["target"].value() == self._offered_target != self._usual_target:
            self._offer_targets(None)
        self._offered_target = self._usual_target

    def _offer_ranges(self, recipe: Recipe) -> None:
        frame, chosen = self._session.document.frame, self._session.selection.now.range_ns
        ranges: list[tuple[str, Any]] = [("Everything", {})]
        if chosen:
            start, stop = (f"+{exact(time - frame.start_ns)}" for time in chosen)
            title = f"The selected {(chosen[1] - chosen[0]) / SECOND:.1f} s"
            ranges.append((title, {"start": start, "stop": stop}))
        ranges += [(f"Labelled {name}", {"labels": [name]}) for name in self._labels]
        _offer_part(self._choices["range"], ranges, recipe, _RANGE)

    def show(self, recipe: Recipe) -> None:
        document = self._session.document
        c = self._choices
        self._base = recipe
        c["format"].offer([(kind.title, name) for name, kind in FORMATS.items()], recipe.format)
        c["scope"].offer([("All kept episodes", "all"), ("This episode", "one")])
        self._offer_ranges(recipe)
        self._offer_targets(recipe.target)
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

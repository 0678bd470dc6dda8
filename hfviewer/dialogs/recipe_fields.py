"""The export dialog's fields, which show a recipe and give back the edited one."""

from __future__ import annotations

from collections.abc import Callable, Sequence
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

from hfcore.editing.detections import pending_tracks
from hfcore.errors import HyperframeError
from hfcore.exporters.base import AlignedFormat
from hfcore.exporters.logs.selection import unread_topics
from hfcore.exporters.plan import labelled_lidar
from hfcore.exporters.recipe import Recipe
from hfcore.exporters.registry import FORMATS
from hfcore.exporters.settings import format_of, only_used, used_settings
from hfcore.model.annotations.ranges import RangeClass
from hfcore.model.frame import Hyperframe
from hfcore.model.labels import classes_in_use
from hfcore.overview.contents import Contents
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
_PICKED = ("format", "scope", "range", "method", "missing", "gaps", "task_tier", "table")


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


def labels_in(frames: dict[str, Hyperframe]) -> dict[RangeClass, None]:
    return dict.fromkeys(classes_in_use(frames.values()))


def needs_cuboids(format: str | None) -> bool:
    kind = FORMATS[format] if format else None
    return isinstance(kind, AlignedFormat) and kind.needs.cuboids


def _can_apply(format: str, contents: Contents) -> bool:
    """Formats for boxes need a camera, and those for cuboids a point cloud."""
    kind = FORMATS[format]
    if isinstance(kind, AlignedFormat) and kind.needs.boxes:
        return Contents.CAMERA in contents
    return Contents.POINT_CLOUD in contents or not needs_cuboids(format)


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
        self._offered_ticks: list[str] | None = None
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
        self.unaccepted = QCheckBox("Also detections that nobody has accepted")
        self.own_rates = QCheckBox("Keep each channel's own rate")
        self.annotations = QCheckBox("Add boxes, cuboids and labels as topics")
        self.bookkeeping = QCheckBox("Say where each frame's samples came from")
        self._unread = unread_topics(document.frame)
        self.channels = ChannelList([*document.sensors, *self._unread], self._changed)
        self._form = form(
            ("Format", c["format"]),
            ("Output", row(self.output, button("Choose…", browse))),
            ("Episodes", c["scope"]),
            ("Range", c["range"]),
            ("", self.own_rates),
            ("", self.annotations),
            ("Target", c["target"]),
            ("Methods", c["method"]),
            ("Tolerance", c["tolerance"]),
            ("Every Nth frame", self.every),
            ("Incomplete frames", c["missing"]),
            ("Image size", c["size"]),
            ("", self.unreviewed),
            ("", self.unaccepted),
            ("A gap", c["gaps"]),
            ("Task", self.task),
            ("Sub-tasks", c["task_tier"]),
            ("Table", c["table"]),
            ("Window", c["window"]),
            ("Stride", c["stride"]),
            ("Validation", self.validation),
            ("", self.bookkeeping),
        )
        ticks = [button(text, partial(self._tick, n)) for text, n in (("All", None), ("None", []))]
        channels = column(row(label("Channels", "field"), None, *ticks), self.channels)
        self.layout = row(column(self._form, None), channels, spacing=16)
        self.layout.setStretch(0, 1)
        self._boxes = (
            self.unreviewed,
            self.unaccepted,
            self.own_rates,
            self.annotations,
            self.bookkeeping,
        )
        for number in (self.every, self.validation):
            number.valueChanged.connect(self._changed)
        for box in self._boxes:
            box.toggled.connect(self._changed)

    @property
    def format(self) -> str:
        return str(self._choices["format"].value())

    @property
    def outline(self) -> Recipe:
        """The settings that decide what kind of file is written."""
        table = self._choices["table"].value()
        return Recipe(format=self.format, align=not self.own_rates.isChecked(), table=table)

    @property
    def one_episode(self) -> bool:
        return bool(self._choices["scope"].value() == "one")

    @property
    def _suited_channels(self) -> list[str]:
        kind = FORMATS[self.format]
        frame = self._session.document.frame
        return kind.suited_channels(frame) if isinstance(kind, AlignedFormat) else []

    @property
    def _usual_target(self) -> Any:
        document = self._session.document
        if needs_cuboids(self.format):
            with suppress(HyperframeError):  # The preview says that there is no point cloud.
                return labelled_lidar(document.frame, Recipe())
        if (suited := self._suited_channels) and document.settings.target not in suited:
            return suited[0]
        return document.settings.target or (document.coverage and document.coverage.target)

    def pick_format(self, name: str) -> None:
        self._choices["format"].setCurrentIndex(list(FORMATS).index(name))

    def add_labels(self, labels: dict[RangeClass, None]) -> None:
        """Offer the ranges of labels that were found in other episodes too."""
        if labels.keys() - self._labels.keys():
            self._labels |= labels
            self._offer_ranges(Recipe(**self._choices["range"].value()))
            self._offer_tiers(self._choices["task_tier"].value())
            self.show_relevant()

    def pick_table(self, kind: str) -> None:
        self._choices["table"].offer([("Parquet", "parquet"), ("CSV", "csv")], kind)

    def _offer_tiers(self, chosen: Any) -> None:
        """A field's value cannot be `None`, so `False` stands for no tier."""
        tiers = dict.fromkeys(item.tier for item in self._labels)
        if isinstance(chosen, str):  # Its labels may be in episodes that are not read yet.
            tiers[chosen] = None
        items = [
            (f"As task text, from the {f'tier {t}' if t else 'labels without a tier'}", t)
            for t in tiers
        ]
        self._choices["task_tier"].offer([("As a column for each label", False), *items], chosen)

    def show_relevant(self) -> None:
        """Show only the fields that the format and the recording have a use for."""
        c, document = self._choices, self._session.document
        used = used_settings(self.outline)
        is_aligned = isinstance(format_of(self.outline), AlignedFormat)
        self._follow_format()
        by_setting: dict[str, QWidget] = {
            **{name: c[name] for name in c if name not in ("scope", "range")},
            "every": self.every,
            "validation": self.validation,
            "unreviewed": self.unreviewed,
            "task": self.task,
            "annotations": self.annotations,
            "bookkeeping": self.bookkeeping,
        }
        shown = {widget: setting in used for setting, widget in by_setting.items()}
        shown[self.own_rates] = getattr(FORMATS[self.format], "unaligned", None) is not None
        shown[c["size"]] &= bool(document.cameras)
        shown[c["task_tier"]] &= bool(self._labels)
        shown[self.annotations] &= bool(self._labels or document.frame.context.edits.tracks)
        edits = [editor.history.edits for editor in document.workspace.editors.values()]
        shown[self.unaccepted] = self.unaccepted.isChecked() or any(map(pending_tracks, edits))
        shown[c["scope"]] = bool(document.workspace.episodes)
        self.channels.keep(c["target"].value() if is_aligned else None)
        # Only a log has a place for the topics that cannot be decoded.
        self.channels.hide_names([] if "annotations" in used else self._unread)
        for widget, visible in shown.items():
            self._form.setRowVisible(widget, visible)

    def _offer_targets(self, target: Any) -> None:
        self._offered_target = self._usual_target
        targets = [*self._session.document.sensors, "10Hz", "30Hz"]
        self._choices["target"].offer(targets, target or self._offered_target)

    def _offer_channels(self, channels: Sequence[str] | None) -> None:
        self.channels.tick(self._suited_channels or None)
        self._offered_ticks = self.channels.ticked()
        if channels is not None:
            self.channels.tick(channels)

    def _follow_format(self) -> None:
        """A target and channels that the user has not chosen change with the format."""
        if self.channels.ticked() == self._offered_ticks:
            self._offer_channels(None)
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
        names = dict.fromkeys(item.name for item in self._labels)
        if len(names) > 1:
            ranges.append(("Everything that has a label", {"labels": list(names)}))
        ranges += [(f"Labelled {name}", {"labels": [name]}) for name in names]
        _offer_part(self._choices["range"], ranges, recipe, _RANGE)

    def show(self, recipe: Recipe) -> None:
        document = self._session.document
        c = self._choices
        self._base = recipe
        c["format"].offer([(kind.title, name) for name, kind in FORMATS.items()], recipe.format)
        c["format"].disable([name for name in FORMATS if not _can_apply(name, document.contents)])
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
        self.pick_table(recipe.table)
        self._offer_tiers(False if recipe.task_tier is None else recipe.task_tier)
        c["window"].offer(["2s", "1s", "5s", "128 frames"], str(recipe.window or "2s"))
        c["stride"].offer(
            [("As long as the window", ""), "50%", "0.5s", "1s"], str(recipe.stride or "")
        )
        with quietly(self.every, self.validation, *self._boxes):
            self.every.setValue(recipe.every)
            self.validation.setValue(round(recipe.validation * 100))
            self.unreviewed.setChecked(recipe.unreviewed)
            self.unaccepted.setChecked(recipe.unaccepted)
            self.own_rates.setChecked(not recipe.align)
            self.annotations.setChecked(recipe.annotations)
            self.bookkeeping.setChecked(recipe.bookkeeping)
        self._offer_channels(recipe.channels)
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
        return only_used(self.entered())

    def entered(self) -> Recipe:
        """The same with the hidden fields too, which keep their values for another format."""
        value = {name: choice.value() for name, choice in self._choices.items()}
        tolerance = value["tolerance"]
        if isinstance(tolerance, str):
            limit = typed_tolerance(tolerance)
            limit_text = "none" if limit is None else exact(limit)
            tolerance = {"tolerance": limit_text} if tolerance else {}
        implied_target = None if self._suited_channels else self._usual_target
        decided = dict.fromkeys([*_RANGE, *_METHODS, *_TOLERANCES])
        return replace(
            self._base,
            **(decided | value["range"] | value["method"] | tolerance),
            format=value["format"],
            target=None if value["target"] in ("", implied_target) else value["target"],
            channels=self.channels.ticked(),
            missing=value["missing"],
            every=self.every.value(),
            size=value["size"] or None,
            unreviewed=self.unreviewed.isChecked(),
            unaccepted=self.unaccepted.isChecked(),
            gaps=value["gaps"] or None,
            validation=self.validation.value() / 100,
            table=value["table"],
            window=value["window"],
            stride=value["stride"] or None,
            task=self.task.text() or None,
            task_tier=None if value["task_tier"] is False else value["task_tier"],
            align=not self.own_rates.isChecked(),
            annotations=self.annotations.isChecked(),
            bookkeeping=self.bookkeeping.isChecked(),
        )

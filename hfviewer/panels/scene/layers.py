"""The pop-up that chooses what a scene shows, and how."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCheckBox, QFrame, QGridLayout, QLineEdit, QWidget

from hfcore.scene.content import SceneContent
from hfviewer.panels.scene.settings import LIMITS, POINT_SIZES, SCAN_COUNTS, SceneSettings
from hfviewer.widgets.basic import column, form, framed, label, literal, row, scrolling, tip
from hfviewer.widgets.fields import Choice, plain_number

_SWITCHES = {
    "grid": "Ground grid",
    "frusta": "Camera frusta",
    "paths": "Trajectories",
    "all_axes": "All frames' axes",
}
_MOST_UNSCROLLED = 8


class LayersPopup(QFrame):
    """`change` is called with new values of some settings, as keywords."""

    def __init__(
        self,
        parent: QWidget,
        settings: SceneSettings,
        content: SceneContent,
        colourings: Sequence[str],
        change: Callable[..., None],
    ) -> None:
        super().__init__(parent, Qt.WindowType.Popup)
        self.setObjectName("popup")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setFixedWidth(320)
        self._change = change
        self._layers = dict(settings.layers)
        self.boxes: dict[str, QCheckBox] = {}
        """By the name of a channel."""
        for name, shown in content.layers.items():
            self.boxes[name] = box = QCheckBox(literal(name))
            box.setToolTip(tip(name))
            box.setChecked(shown)
            box.toggled.connect(partial(self._show_layer, name))
        sensors: QWidget = framed(column(*self.boxes.values(), spacing=4))
        if len(self.boxes) > _MOST_UNSCROLLED:
            sensors = scrolling(sensors)
            sensors.setFixedHeight(20 * _MOST_UNSCROLLED)
        switches = QGridLayout()
        self.switches = {name: QCheckBox(text) for name, text in _SWITCHES.items()}
        for at, (name, box) in enumerate(self.switches.items()):
            box.setChecked(getattr(settings, name))
            box.toggled.connect(partial(self._set, name))
            switches.addWidget(box, *divmod(at, 2))
        offered: dict[str, Sequence[str | tuple[str, Any]]] = {
            "fixed_frame_id": content.frame_ids or [content.fixed_frame_id],
            "scans": [(f"last {n} scans" if n > 1 else "this scan only", n) for n in SCAN_COUNTS],
            "colour_by": colourings,
            "point_size": [(f"{n} px" if n else "automatic", n) for n in POINT_SIZES],
        }
        current = vars(settings) | {"fixed_frame_id": content.fixed_frame_id}
        self.choices = {name: Choice(partial(self._set, name)) for name in offered}
        for name, choice in self.choices.items():
            choice.offer(offered[name], current[name])
        self.limits = {name: self._limit(name, getattr(settings, name)) for name in LIMITS}
        lowest, highest, nearest, farthest = self.limits.values()
        lines = form(
            ("Fixed frame", self.choices["fixed_frame_id"]),
            ("Accumulate", self.choices["scans"]),
            ("Colour by", self.choices["colour_by"]),
            ("Point size", self.choices["point_size"]),
            ("Height m", row(lowest, label("to", "field"), highest)),
            ("Range m", row(nearest, label("to", "field"), farthest)),
        )
        note = label("Heights count from the sensor.", "muted")
        self.setLayout(column(sensors, switches, 4, lines, note, margins=(12, 10, 12, 10)))

    def _set(self, name: str, value: Any) -> None:
        self._change(**{name: value})

    def _show_layer(self, name: str, shown: bool) -> None:
        self._layers = self._layers | {name: shown}
        self._change(layers=self._layers)

    def _limit(self, name: str, value: float | None) -> QLineEdit:
        field = QLineEdit("" if value is None else f"{value:g}", placeholderText="no limit")
        field.textEdited.connect(partial(self._typed, name))
        return field

    def _typed(self, name: str, text: str) -> None:
        try:
            value = float(plain_number(text))
        except ValueError:
            value = math.nan
        self._set(name, value if math.isfinite(value) else None)

"""The selected cuboid's numbers and options, in the Annotate tab."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QAbstractSpinBox, QCheckBox

from hfcore.editing.cuboids import place_cuboid
from hfcore.geometry.cuboid import SIZE, YAW, rows_inside, wrapped
from hfcore.model.annotations.cuboid import CUBOID
from hfcore.model.annotations.tracks import ResolvedTrack, Track
from hfcore.model.channel import Channel
from hfcore.overview.contents import Contents
from hfcore.timing.units import Array, counted
from hfviewer.inspector.tab import Tab
from hfviewer.state.session import Session
from hfviewer.state.workers import LatestRequest
from hfviewer.widgets.basic import action_button, column, form, label, quietly, row
from hfviewer.widgets.fields import Number

_SMALLEST_M = 0.01
_BUTTONS = (("fit_cuboid", "fill_both"), ("fill_all", "project", "project_all"))


@dataclass(frozen=True, eq=False)
class Reading:
    track: Track
    row: int
    geometry: Array
    about: str


def _read(lidar: Channel, resolved: ResolvedTrack, row: int) -> Reading:
    state = resolved.at(np.array([row]))[0]
    if state["outside"]:
        about = "not on this scan"
    elif (points := lidar[row]) is None:
        about = "this scan is unreadable"
    else:
        about = f"{counted(len(rows_inside(state['geometry'], points)), 'point')} inside"
    return Reading(resolved.track, row, state["geometry"], about)


class CuboidFields(Tab):
    def __init__(self, session: Session, actions: Mapping[str, QAction]) -> None:
        super().__init__(session, session.playhead.moved)
        self._reading: Reading | None = None
        self._asked: object = None
        self._request = LatestRequest(session.workers, self._show)
        self.numbers: dict[str, Number] = {}
        for at, name in enumerate(CUBOID.fields):
            self.numbers[name] = field = Number("", 2, 1e8) if at < YAW else Number("", 1, 360)
            field.setButtonSymbols(QAbstractSpinBox.ButtonSymbols.NoButtons)
            field.setMinimumWidth(40)
            field.setProperty("role", "tight")
            field.setSizePolicy(field.sizePolicy().Policy.Ignored, field.sizePolicy().Policy.Fixed)
            field.setSingleStep(0.05 if at < YAW else 1)
            field.setToolTip(name.capitalize())
            field.valueChanged.connect(partial(self._typed, at))
        fields = list(self.numbers.values())
        for field in fields[SIZE]:
            field.setMinimum(_SMALLEST_M)
        self.options = {
            "one_size": QCheckBox("One size for the whole track"),
            "parked": QCheckBox("Parked: fixed in the world"),
        }
        for name, box in self.options.items():
            box.clicked.connect(partial(self._switch, actions[name]))
        self.about = label("", "muted", wrap=True)
        titles = "Centre m", "Size m", "Yaw, roll, pitch °"
        lines = [
            (title, row(*fields[3 * n : 3 * n + 3], spacing=3)) for n, title in enumerate(titles)
        ]
        self._buttons = {name: action_button(actions[name]) for line in _BUTTONS for name in line}
        buttons = [row(*(self._buttons[name] for name in line), spacing=4) for line in _BUTTONS]
        self.setLayout(
            column(form(*lines), self.about, *self.options.values(), *buttons, spacing=4)
        )

    def _switch(self, action: QAction) -> None:
        action.trigger()
        self.outdated()  # The box shows the track as it is, also if the change is refused.

    def refresh(self) -> None:
        resolved = self.session.selected_cuboid()
        row = self.session.playhead.row_of(resolved.track.channel) if resolved else None
        if resolved is None or row is None:
            return
        track = resolved.track
        for name in ("project", "project_all"):
            self._buttons[name].setVisible(Contents.CAMERA in self.document.contents)
        for name, box in self.options.items():
            box.setChecked(getattr(track, name))
        self.setEnabled(track.id not in self.session.selection.now.locked)
        wanted = track, row, resolved.poses
        if wanted != self._asked:
            self._asked = wanted
            lidar = self.document.frame.channels[track.channel]
            self._request.ask(partial(_read, lidar, resolved, row))
        elif self._reading:
            self._show_about(self._reading)

    def _show(self, reading: Reading) -> None:
        old, self._reading = self._reading, reading
        same_cuboid = old and (old.track.id, old.row) == (reading.track.id, reading.row)
        values = [*reading.geometry[:YAW], *np.degrees(wrapped(reading.geometry[YAW:]))]
        for field, value in zip(self.numbers.values(), values, strict=True):
            is_being_typed = field.hasFocus() and field.lineEdit().isModified()
            if not (same_cuboid and is_being_typed):
                with quietly(field):
                    field.setValue(value)
        self._show_about(reading)

    def _show_about(self, reading: Reading) -> None:
        doubtful = self.session.selection.doubtful.get(reading.track.id)
        advice = "" if doubtful is None else f" · scan {doubtful + 1:,} most needs a look"
        self.about.setText(reading.about + advice)

    def _typed(self, at: int, value: float) -> None:
        reading = self._reading
        track = self.document.edits.tracks.get(reading.track.id) if reading else None
        resolved = self.session.resolved(track) if track else None
        if reading and resolved:
            geometry = resolved.at(np.array([reading.row]))[0]["geometry"]
            geometry[at] = value if at < YAW else np.radians(value)
            with self.document.editing("Set cuboid") as editor:
                place_cuboid(editor.history, reading.track.id, reading.row, geometry)

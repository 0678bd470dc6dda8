"""The crops panel: the selected track's boxes over the time that the timeline shows."""

from __future__ import annotations

import time
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from hfcore.model.annotations.box import BOX
from hfcore.model.annotations.tracks import ResolvedTrack
from hfcore.model.channel import Channel
from hfcore.timing.units import Array, counted
from hfcore.tracking.crops import crop, telling_states
from hfviewer.panels.base import Panel
from hfviewer.panels.crops.view import Cell, Crop, CropsView
from hfviewer.panels.marks import track_name
from hfviewer.panels.spec import PanelSpec
from hfviewer.render.colours import screen_pixels
from hfviewer.render.tone import Tone
from hfviewer.state.session import Session
from hfviewer.widgets.track_colours import track_colour

_BATCH_SECONDS = 0.1
"""Crops are shown after this long, so that those of a slow video appear one by one."""


class CropRequest(NamedTuple):
    camera: str
    row: int
    box: tuple[float, ...]
    size: tuple[int, int]
    tone: Tone


def _load(camera: Channel, wanted: Sequence[CropRequest]) -> dict[CropRequest, Crop]:
    found = {}
    deadline = time.monotonic() + _BATCH_SECONDS
    for request in wanted:
        image, box = camera[request.row], np.array(request.box)
        found[request] = Crop(None, box)
        if image is not None and image.size:
            part, box = crop(image, box, request.size)
            found[request] = Crop(request.tone.applied(screen_pixels(part, "grey", None)), box)
        if time.monotonic() > deadline:
            break
    return found


class CropsPanel(Panel):
    @staticmethod
    def accepts(channels: Sequence[Channel]) -> bool:
        return len(channels) == 1 and channels[0].kind == "image"

    def __init__(self, session: Session, spec: PanelSpec) -> None:
        super().__init__(session, spec)
        self._crops: dict[CropRequest, Crop] = {}
        self._chosen_for: object = None
        self._states: Array = np.zeros(0)
        self._in_view = 0
        self.view = CropsView()
        self.view.resized.connect(self.refresh_if_shown)
        self.view.picked.connect(self._go_to)
        for signal in (
            session.document.marks_changed,
            session.selection.changed,
            session.playhead.view_changed,
            session.tones_changed,
        ):
            signal.connect(self.refresh_if_shown)
        self.set_body(self.view)

    def _go_to(self, row: int) -> None:
        self.session.playhead.play(False)
        self.session.playhead.seek_sample(self.name, row)

    def reopen(self) -> None:
        self._crops = {}
        super().reopen()

    def refresh(self) -> None:
        resolved = self.session.selected_track(BOX)
        self.view.update()
        if resolved is None:
            self.view.cells = []
            self.view.notice = "Select a track of boxes to see it over time."
            self.set_channels(self.spec.channels, "Crops")
            self.status.setText("")
            return
        track = resolved.track
        self.set_channels((track.channel,), f"Crops of {track_name(track)}")
        self._choose_states(resolved)
        area, ratio = self.view.area_of(0), self.devicePixelRatioF()
        size = max(round(area.width() * ratio), 1), max(round(area.height() * ratio), 1)
        tone = self.session.tones.get(self.name, Tone())
        wanted = [
            CropRequest(self.name, int(state["position"]), tuple(state["geometry"]), size, tone)
            for state in self._states
        ]
        self._crops = {key: self._crops[key] for key in wanted if key in self._crops}
        if missing := [key for key in wanted if key not in self._crops]:
            self.load(missing, partial(_load, self.channel, missing))
        keyframes = np.isin([key.row for key in wanted], resolved.anchors).tolist()
        self.view.cells = [
            Cell(key.row, track.origin_of(state), is_keyframe, self._crops.get(key))
            for key, state, is_keyframe in zip(wanted, self._states, keyframes, strict=True)
        ]
        self.view.colour = track_colour(self.session, track)
        self.view.current_row = self.session.playhead.row_of(self.name)
        empty = "" if wanted else "It has no box in the time that the timeline shows."
        self.view.notice = self.problem or empty
        text = counted(self._in_view, "box")
        if len(wanted) < self._in_view:
            text = f"{len(wanted)} of {text}: zoom the timeline or enlarge this (Z) for more"
        self.status.setText(text)

    def _choose_states(self, resolved: ResolvedTrack) -> None:
        """The choice holds while only the playhead moves."""
        view, doubtful = self.session.playhead.view, self.session.selection.doubtful
        key = resolved.track, id(resolved.times_ns), view, self.view.size().toTuple()
        if key != self._chosen_for:
            self._chosen_for = key
            rows = resolved.visible_rows
            times_ns = resolved.times_ns[rows]
            states = resolved.at(rows[(times_ns >= view[0]) & (times_ns <= view[1])])
            sizes = resolved.keys["geometry"][:, 2:]
            aspect = float(np.median(sizes[:, 0] / np.maximum(sizes[:, 1], 1)))
            count = self.view.fit_grid(aspect)
            self._states = telling_states(states, count, doubtful.get(resolved.track.id))
            self._in_view = len(states)

    def show_result(self, result: dict[CropRequest, Crop]) -> None:
        self._crops |= result
        self._asked = None

"""The lane of one track, with its keyframes."""

from __future__ import annotations

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen

from hfcore.model.annotations.tracks import TRACKED, ResolvedTrack
from hfcore.timing.matching import runs
from hfviewer.state.session import Session
from hfviewer.timeline.axis import Axis
from hfviewer.timeline.lane import REACH, Drag, Lane
from hfviewer.widgets.basic import diamond
from hfviewer.widgets.theme import colours, faded
from hfviewer.widgets.track_colours import track_colour


class TrackLane(Lane):
    height = 20

    def __init__(self, session: Session, resolved: ResolvedTrack) -> None:
        super().__init__(session, f"{resolved.track.label} #{resolved.track.id}")
        self._resolved = resolved
        self._number = resolved.track.id

    @property
    def selected(self) -> bool:
        return self._number in self.session.selection.now.tracks

    @property
    def figure(self) -> str:
        chosen = self.session.selection.now
        if self._number in chosen.hidden:
            return "hidden"
        if self._number in chosen.locked:
            return "locked"
        track = self._resolved.track
        return f"{track.score or 0:.2f}" if track.pending else ""

    def select(self) -> None:
        self.session.selection.set(
            tracks=(self._number,), span=None, channel=self._resolved.track.channel
        )

    def activate(self) -> None:
        self.session.commands.run("rename")

    def paint(self, painter: QPainter, area: QRectF, axis: Axis) -> None:
        resolved, y = self._resolved, area.center().y()
        colour = track_colour(self.session, resolved.track)
        keys = resolved.keys
        painter.setOpacity(0.55 if resolved.track.pending and not self.selected else 1)
        xs = np.clip(
            axis.xs(resolved.times_ns[resolved.rows]), axis.left - 20, axis.left + axis.width + 20
        )
        tracked = keys["origin"] == TRACKED
        for stretch, width in ((~keys["outside"][:-1], 2.5), (tracked[:-1] | tracked[1:], 6)):
            for start, stop in runs(stretch).tolist():
                painter.fillRect(
                    QRectF(xs[start], y - width / 2, xs[stop] - xs[start], width),
                    colour if width < 3 else faded(colour, 110),
                )
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(QPen(colour, 1.2))
        drawn = np.flatnonzero(~tracked)
        for at in drawn[np.unique(xs[drawn] // 5, return_index=True)[1]].tolist():
            painter.setBrush(QColor(colours.card) if keys["outside"][at] else colour)
            diamond(painter, xs[at], y, 4.2)
        changed = axis.xs(resolved.times_ns[list(resolved.changes)])
        for x in np.unique(changed[(changed >= axis.left) & (changed <= area.right())] // 3) * 3:
            painter.fillRect(QRectF(x, area.top(), 2, 5), QColor(colours.text))
        painter.setOpacity(1)

    def grab(self, at: QPointF, axis: Axis, modifiers: Qt.KeyboardModifier) -> Drag | None:
        rows = self._resolved.landmarks
        away = np.abs(axis.xs(self._resolved.times_ns[rows]) - at.x())
        if len(rows) == 0 or away.min() > REACH:
            return None
        self.session.playhead.seek_sample(self._resolved.track.channel, int(rows[away.argmin()]))
        return lambda time_ns: None

    def explain(self, at: QPointF, axis: Axis) -> str:
        resolved = self._resolved
        rows = list(resolved.changes)
        away = np.abs(axis.xs(resolved.times_ns[rows]) - at.x())
        if rows and away.min() <= REACH:
            change = resolved.changes[rows[away.argmin()]].items()
            lines = [f"{n} ends" if v is None else f"{n} becomes {v}" for n, v in change]
            return "\n".join([self.title, *lines])
        key = "Filled diamond: keyframe · hollow: outside · band: tracked · tick: attribute change"
        return f"{self.title} on {resolved.track.channel}\n{key}"

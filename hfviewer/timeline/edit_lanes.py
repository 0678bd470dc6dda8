"""Lanes about edits: tracks with their keyframes, and ranges whose ends can be dragged."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QBrush, QColor, QPainter, QPen, QPolygonF

from hfcore.model.annotations.ranges import EXCLUSION, LABEL, REVIEWED, Span, bounds
from hfcore.model.annotations.tracks import TRACKED, ResolvedTrack
from hfcore.timing.matching import inside, runs
from hfcore.timing.units import clock_text, exact
from hfviewer.state.session import Session
from hfviewer.timeline.axis import Axis
from hfviewer.timeline.lane import Drag, Lane
from hfviewer.widgets.basic import draw_text, set_font
from hfviewer.widgets.theme import class_colour, colours, faded, range_colour

_REACH = 5
_ROW = 21
_MOST_ROWS = 5


def _diamond(painter: QPainter, x: float, y: float, size: float) -> None:
    painter.drawPolygon(
        QPolygonF(
            [QPointF(x + a * size, y + b * size) for a, b in ((-1, 0), (0, -1), (1, 0), (0, 1))]
        )
    )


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
        return "locked" if self._number in chosen.locked else ""

    def select(self) -> None:
        self.session.selection.set(
            tracks=(self._number,), span=None, camera=self._resolved.track.channel
        )

    def activate(self) -> None:
        self.session.commands.run("rename")

    def paint(self, painter: QPainter, area: QRectF, axis: Axis) -> None:
        resolved, y = self._resolved, area.center().y()
        colour = class_colour(self.session.document.edits, resolved.track.label)
        keys = resolved.keys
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
            _diamond(painter, xs[at], y, 4.2)

    def grab(self, at: QPointF, axis: Axis, modifiers: Qt.KeyboardModifier) -> Drag | None:
        rows = self._resolved.anchors
        away = np.abs(axis.xs(self._resolved.times_ns[rows]) - at.x())
        if len(rows) == 0 or away.min() > _REACH:
            return None
        self.session.playhead.seek_sample(self._resolved.track.channel, int(rows[away.argmin()]))
        return lambda time_ns: None

    def explain(self, at: QPointF, axis: Axis) -> str:
        track = self._resolved.track
        key = "Filled diamond: keyframe · hollow: outside · band: tracked"
        return f"{self.title} on {track.channel}\n{key}"


class SpanLane(Lane):
    """A lane of ranges. Ranges that overlap are drawn on separate rows."""

    def __init__(self, session: Session, title: str, spans: Sequence[Span]) -> None:
        super().__init__(session, title)
        self._spans = sorted(spans, key=lambda span: span.start_ns)
        self._rows = {}
        ends = list[int]()
        for span in self._spans:
            row = next((n for n, end in enumerate(ends) if end <= span.start_ns), len(ends))
            ends[row : row + 1] = [span.stop_ns]
            self._rows[span.id] = row % _MOST_ROWS
        self.height = _ROW * min(max(len(ends), 1), _MOST_ROWS)
        self._labels = list(dict.fromkeys(span.label for span in sorted(spans, key=lambda s: s.id)))

    def holds(self, number: int | None) -> bool:
        return number in self._rows

    @property
    def figure(self) -> str:
        if not self._spans or self._spans[0].kind != REVIEWED:
            return ""
        camera = self.session.document.frame.channels.get(self._spans[0].channel or "")
        done = (
            inside(
                camera.timestamps_ns, bounds(self._spans, REVIEWED, self._spans[0].channel)
            ).mean()
            if camera
            else 0
        )
        return f"{np.floor(done * 100):.0f} %"

    def _rect(self, span: Span, axis: Axis) -> QRectF:
        left = axis.x(span.start_ns)
        return QRectF(
            left, self._rows[span.id] * _ROW + 2, max(axis.x(span.stop_ns) - left, 2), _ROW - 5
        )

    def paint(self, painter: QPainter, area: QRectF, axis: Axis) -> None:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        set_font(painter, 11)
        if not self._spans:
            draw_text(
                painter,
                area,
                "Shift+drag to select a range, then label or exclude it",
                colours.faint,
            )
        for span in (
            s for s in self._spans if s.stop_ns >= axis.start_ns and s.start_ns <= axis.stop_ns
        ):
            rect = self._rect(span, axis).translated(0, area.top())
            chosen = span.id == self.session.selection.now.span
            if span.kind == LABEL:
                colour = range_colour(self._labels, span.label)
            else:
                colour = QColor("#4d515e" if span.kind == EXCLUSION else "#3d6b4a")
            text = " · ".join(
                filter(None, [span.label, span.channel if span.kind != REVIEWED else ""])
            )
            painter.setPen(QPen(QColor(colours.text), 1.5) if chosen else QPen(Qt.PenStyle.NoPen))
            if span.kind == LABEL and span.stop_ns == span.start_ns + 1:
                painter.setBrush(colour.lighter(150))
                _diamond(painter, rect.left(), rect.center().y(), 6)
                draw_text(painter, rect.adjusted(9, 0, 120, 0), text, colours.text)
                continue
            painter.setBrush(colour)
            painter.drawRoundedRect(rect, 3, 3)
            if span.kind == EXCLUSION:
                painter.fillRect(rect, QBrush(faded("black", 70), Qt.BrushStyle.FDiagPattern))
            draw_text(painter, rect.intersected(area).adjusted(6, 0, -3, 0), text, "#eef1f5")

    def _at(self, at: QPointF, axis: Axis) -> tuple[Span, str] | None:
        """The range under the pointer, and which of its ends the pointer is on, if either."""
        chosen = self.session.selection.now.span
        for span in sorted(self._spans, key=lambda span: span.id != chosen):
            rect = self._rect(span, axis)
            if rect.adjusted(-_REACH, -2, _REACH, 2).contains(at):
                start, stop = abs(at.x() - rect.left()), abs(at.x() - rect.right())
                instant = span.stop_ns == span.start_ns + 1
                if min(start, stop) > _REACH:
                    return span, ""
                return span, "start" if start <= stop or instant else "stop"
        return None

    def resizes(self, at: QPointF, axis: Axis) -> bool:
        return bool((self._at(at, axis) or (None, ""))[1])

    def activate(self) -> None:
        if self.session.selection.now.span is not None:
            self.session.commands.run("rename")

    def grab(self, at: QPointF, axis: Axis, modifiers: Qt.KeyboardModifier) -> Drag | None:
        session = self.session
        found = self._at(at, axis)
        series = object()
        session.selection.set(span=found[0].id if found else None, tracks=())
        if not found or not found[1]:
            return None
        span, end = found
        instant = span.stop_ns == span.start_ns + 1

        def move(time_ns: int) -> None:
            time_ns = session.snapped(time_ns, span.channel)
            if instant or (time_ns < span.stop_ns if end == "start" else time_ns > span.start_ns):
                with session.document.editing("Move range", series) as editor:
                    editor.set_range(
                        span.id,
                        *((exact(time_ns), None) if end == "start" else (None, exact(time_ns))),
                    )
                session.playhead.seek(time_ns)

        return move

    def explain(self, at: QPointF, axis: Axis) -> str:
        if not (found := self._at(at, axis)):
            return ""
        span = found[0]
        times = " to ".join(
            dict.fromkeys(clock_text(t - axis.zero_ns) for t in (span.start_ns, span.stop_ns))
        )
        return f"{span.label or span.kind}\n{times}, for {span.channel or 'all channels'}"

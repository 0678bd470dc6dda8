"""A lane of ranges whose ends can be dragged. Painting it costs no more than it has pixels."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QBrush, QColor, QImage, QPainter, QPen

from hfcore.model.annotations.ranges import EXCLUSION, LABEL, REVIEWED, RangeClass, Span
from hfcore.timing.units import Array, clock_text
from hfviewer.state.session import Session
from hfviewer.timeline.axis import Axis
from hfviewer.timeline.lane import REACH, Drag, Lane
from hfviewer.widgets.basic import diamond, draw_text, set_font
from hfviewer.widgets.span_colours import span_colour, text_colour_on
from hfviewer.widgets.theme import colours, faded

_ROW = 21
_MOST_ROWS = 5
_NARROW = 6
"""A range of fewer pixels is a plain bar, without rounded corners or text."""
_MOST_DIAMONDS = 60
"""With more instants in view, they are plain bars too."""


class SpanRows:
    """Ranges in the order of time, as arrays. Those that overlap are on separate rows."""

    def __init__(self, spans: Sequence[Span], table: Array, only: Array | None = None) -> None:
        """`table` has a row for each of `spans`, as in `ResolvedRanges`. `only` picks some rows."""
        self._spans = spans
        picked = np.arange(len(table)) if only is None else only
        self.order = picked[np.argsort(table["start_ns"][picked], kind="stable")]
        self.starts_ns, self.stops_ns, self.class_numbers = (
            table[column][self.order] for column in ("start_ns", "stop_ns", "class")
        )
        self.rows = self._rows()

    def __len__(self) -> int:
        return len(self.order)

    def __getitem__(self, at: int) -> Span:
        return self._spans[int(self.order[at])]

    def _rows(self) -> Array:
        rows = np.zeros(len(self.order), int)
        if len(rows) == 0:
            return rows
        # A range that overlaps none before it and none after it stays on the first row.
        overlaps = self.starts_ns[1:] < np.maximum.accumulate(self.stops_ns)[:-1]
        crowded = np.flatnonzero(np.append(overlaps, False) | np.append(False, overlaps))
        ends = [int(self.starts_ns[0])] * _MOST_ROWS
        found = []
        for start, stop in zip(
            self.starts_ns[crowded].tolist(), self.stops_ns[crowded].tolist(), strict=True
        ):
            row = 0
            while row < _MOST_ROWS and ends[row] > start:
                row += 1
            row = row if row < _MOST_ROWS else ends.index(min(ends))
            ends[row] = stop
            found.append(row)
        rows[crowded] = found
        return rows


class SpanLane(Lane):
    def __init__(self, session: Session, title: str, spans: SpanRows) -> None:
        super().__init__(session, title)
        self._spans = spans
        self.height = _ROW * (int(spans.rows.max(initial=0)) + 1)

    def holds(self, number: int | None) -> bool:
        return bool(self._place_of(number))

    @cached_property
    def figure(self) -> str:
        """For reviewed ranges, the share of the camera's frames that they cover."""
        spans = self._spans
        if not spans or spans[0].kind != REVIEWED:
            return ""
        camera = self.session.document.frame.channels.get(spans[0].channel or "")
        if not camera:
            return "0 %"
        stops = np.maximum.accumulate(camera.timestamps_ns.searchsorted(spans.stops_ns))
        starts = np.maximum(camera.timestamps_ns.searchsorted(spans.starts_ns), [0, *stops[:-1]])
        return f"{100 * (stops - starts).sum() // len(camera)} %"

    def _sides(self, axis: Axis) -> tuple[Array, Array]:
        """Each range's left and right edge, clamped to just off the screen."""
        lefts, rights = (
            np.clip(axis.xs(times), axis.left - 50, axis.left + axis.width + 50)
            for times in (self._spans.starts_ns, self._spans.stops_ns)
        )
        return lefts, np.maximum(rights, lefts + 2)

    def _colour(self, at: int) -> QColor:
        return span_colour(self.session.document, self._spans[at])

    @property
    def hint(self) -> str:
        """What the lane says while it is empty."""
        return "Shift+drag to select a range, then label or exclude it"

    def paint(self, painter: QPainter, area: QRectF, axis: Axis) -> None:
        spans = self._spans
        set_font(painter, 11)
        if not spans:
            draw_text(painter, area, self.hint, colours.faint)
            return
        lefts, rights = self._sides(axis)
        seen = (spans.stops_ns >= axis.start_ns) & (spans.starts_ns <= axis.stop_ns)
        instant = seen & (spans.stops_ns == spans.starts_ns + 1) & (spans[0].kind == LABEL)
        wide = seen & (rights - lefts >= _NARROW)
        if instant.sum() <= _MOST_DIAMONDS:
            wide |= instant
        self._paint_bars(painter, area, np.flatnonzero(seen & ~wide), lefts, rights)
        # Of the ranges that begin on the same few pixels of a row, the longest stands for all.
        places = np.flatnonzero(wide)
        places = places[np.argsort(lefts[places] - rights[places], kind="stable")]
        cells = lefts[places] // _NARROW * _MOST_ROWS + spans.rows[places]
        drawn = np.sort(places[np.unique(cells, return_index=True)[1]]).tolist()
        chosen = self._place_of(self.session.selection.now.span)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        for at in [*(at for at in drawn if at not in chosen), *chosen]:
            top = area.top() + spans.rows[at] * _ROW + 2
            rect = QRectF(lefts[at], top, rights[at] - lefts[at], _ROW - 5)
            self._paint_span(painter, at, rect, area)

    def _paint_bars(
        self, painter: QPainter, area: QRectF, places: Array, lefts: Array, rights: Array
    ) -> None:
        """Paint narrow ranges all at once, as an image."""
        spans, width = self._spans, max(int(area.width()), 1)
        if len(places) == 0:
            return
        firsts, stops = (np.rint(x[places] - area.left()).astype(int) for x in (lefts, rights))
        steps = np.arange((stops - firsts).max())[:, None]
        columns = np.minimum(firsts + steps, stops - 1).clip(0, width - 1)
        shown = np.full((spans.rows.max() + 1, width), -1)
        shown[spans.rows[places], columns] = places
        classes = np.where(shown < 0, -1, spans.class_numbers[shown])
        _, examples, inverse = np.unique(classes, return_index=True, return_inverse=True)
        palette = [0 if at < 0 else self._colour(at).rgba() for at in shown.flat[examples]]
        pixels = np.array(palette, np.uint32)[inverse].reshape(shown.shape)
        for row in range(len(shown)):
            image = QImage(pixels[row].data, width, 1, QImage.Format.Format_ARGB32)
            painter.drawImage(
                QRectF(area.left(), area.top() + row * _ROW + 2, width, _ROW - 5), image
            )

    def _place_of(self, number: int | None) -> list[int]:
        """The place of a range in the order of time, if it is in this lane."""
        span = self.session.document.frame.context.ranges.numbered(number)
        if span is None:
            return []
        starting = np.flatnonzero(self._spans.starts_ns == span.start_ns).tolist()
        return [at for at in starting if self._spans[at] is span]

    def _paint_span(self, painter: QPainter, at: int, rect: QRectF, area: QRectF) -> None:
        span, colour = self._spans[at], self._colour(at)
        chosen = span.id == self.session.selection.now.span
        text = " · ".join(filter(None, [span.label, span.channel if span.kind != REVIEWED else ""]))
        painter.setPen(QPen(QColor(colours.text), 1.5) if chosen else QPen(Qt.PenStyle.NoPen))
        if span.kind == LABEL and span.stop_ns == span.start_ns + 1:
            painter.setBrush(colour.lighter(150))
            diamond(painter, rect.left(), rect.center().y(), 6)
            draw_text(painter, rect.adjusted(9, 0, 120, 0), text, colours.text)
            return
        painter.setBrush(colour)
        painter.drawRoundedRect(rect, 3, 3)
        if span.kind == EXCLUSION:
            painter.fillRect(rect, QBrush(faded("black", 70), Qt.BrushStyle.FDiagPattern))
        if rect.width() > 3 * _NARROW:
            draw_text(
                painter, rect.intersected(area).adjusted(6, 0, -3, 0), text, text_colour_on(colour)
            )

    def _at(self, at: QPointF, axis: Axis) -> tuple[Span, str] | None:
        """The range under the pointer, and which of its ends the pointer is on, if either."""
        lefts, rights = self._sides(axis)
        away = np.maximum(lefts - at.x(), at.x() - rights)
        under = (self._spans.rows == at.y() // _ROW) & (away <= REACH)
        if not under.any():
            return None
        chosen = [
            place for place in self._place_of(self.session.selection.now.span) if under[place]
        ]
        place = chosen[0] if chosen else int(np.where(under, away.clip(0), np.inf).argmin())
        span = self._spans[place]
        start, stop = abs(at.x() - lefts[place]), abs(at.x() - rights[place])
        if min(start, stop) > REACH:
            return span, ""
        return span, "start" if start <= stop or span.stop_ns == span.start_ns + 1 else "stop"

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

        def move(time_ns: int) -> None:
            time_ns = session.selection_end(time_ns, REACH * axis.ns_per_pixel, span.channel, span)
            session.move_range_end(span, end == "start", time_ns, series)

        return move

    def explain(self, at: QPointF, axis: Axis) -> str:
        if not (found := self._at(at, axis)):
            return ""
        span = found[0]
        times = " to ".join(
            dict.fromkeys(clock_text(t - axis.zero_ns) for t in (span.start_ns, span.stop_ns))
        )
        return f"{span.label or span.kind}\n{times}, for {span.channel or 'all channels'}"


class TierLane(SpanLane):
    """The labels of one tier, or those without a tier."""

    def __init__(self, session: Session, tier: str, spans: SpanRows) -> None:
        super().__init__(session, f"tier: {tier}" if tier else "labels", spans)
        self.tier = tier

    @property
    def selected(self) -> bool:
        return bool(self.tier) and self.session.selection.now.tier == self.tier

    @property
    def hint(self) -> str:
        keys = sorted(self.session.selection.range_keys().items())
        own = [f"{key} for {item.label}" for key, (item, _) in keys if item.tier == self.tier]
        return f"Shift+drag to select a range, then press {', '.join(own)}" if own else super().hint

    def select(self) -> None:
        if self.session.selection.now.tier != self.tier:
            self.session.selection.set(range_class=RangeClass(self.tier, "") if self.tier else None)

    def activate_title(self) -> None:
        if self.tier:
            self.session.commands.run("rename_tier")

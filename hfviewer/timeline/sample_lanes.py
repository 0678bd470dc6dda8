"""Lanes about sensors: a tick for each sample, and the coverage heatmap."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from weakref import WeakKeyDictionary

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QBrush, QColor, QImage, QPainter

from hfcore.model.channel import Channel
from hfcore.model.coverage import Coverage
from hfcore.model.timebase import Timebase
from hfcore.timing.clocks import cadence
from hfcore.timing.matching import closest, runs
from hfcore.timing.units import Array, clock_text, seconds_text, span_text
from hfviewer.render.heatmap import Columns, blend, widened
from hfviewer.state.session import Session
from hfviewer.timeline.axis import Axis
from hfviewer.timeline.lane import Drag, Lane
from hfviewer.widgets.basic import RIGHT, draw_text, set_font
from hfviewer.widgets.theme import channel_colour, colours, faded

_TICKS: WeakKeyDictionary[Timebase, tuple[object, Array]] = WeakKeyDictionary()
"""A cache of tick columns, because most repaints change neither the timestamps nor the view."""


def _draw_row(painter: QPainter, area: QRectF, pixels: Array) -> None:
    painter.drawImage(area, QImage(pixels.data, len(pixels), 1, QImage.Format.Format_ARGB32))


def hatch(painter: QPainter, area: QRectF, colour: QColor | str, pattern: Qt.BrushStyle) -> None:
    painter.fillRect(area, QColor(colour))
    painter.fillRect(area, QBrush(faded("black", 190), pattern))


def _tick_columns(channel: Channel, axis: Axis, width: int) -> Array:
    times, spacing = channel.timestamps_ns, channel.timebase.cadence
    dense = spacing.regular and spacing.period_ns < 2 * axis.ns_per_pixel
    gaps = channel.timebase.gaps_ns if dense else None
    columns = Columns.of(times, spacing.period_ns * dense, axis.start_ns, axis.stop_ns, width, gaps)
    on = columns.filled if dense else columns.exact
    first, last = times.searchsorted([axis.start_ns, axis.stop_ns])
    if dense:  # In a solid band a lost sample still leaves a hole.
        lost = channel.timebase.gaps_ns + spacing.period_ns
        lost = lost[(lost >= axis.start_ns) & (lost < axis.stop_ns)]
        on[np.clip((axis.xs(lost) - axis.left) * width / axis.width, 0, width - 1).astype(int)] = (
            False
        )
    elif (last - first) * 12 < width:
        on = on | np.append(False, on[:-1])
    return on


class ChannelLane(Lane):
    slack = 5

    @property
    def selected(self) -> bool:
        return self.session.selection.now.channel == self.title

    def select(self) -> None:
        self.session.selection.set(channel=self.title)

    def activate(self) -> None:
        self.session.panel_wanted.emit(self.title)


class TicksLane(ChannelLane):
    @property
    def figure(self) -> str:
        offset = self.session.document.frame.channels[self.title].timebase.correction.offset_ns
        sign = "+" if offset > 0 else ""
        return f"{sign}{span_text(offset)}" if offset else ""

    def paint(self, painter: QPainter, area: QRectF, axis: Axis) -> None:
        document = self.session.document
        channel = document.frame.channels[self.title]
        colour = channel_colour(list(document.sensors), self.title)
        width = round(axis.width * painter.device().devicePixelRatioF())
        known = _TICKS.get(channel.timebase)
        if known is None or known[0] != (axis, width):
            known = _TICKS[channel.timebase] = (axis, width), _tick_columns(channel, axis, width)
        on = known[1]
        _draw_row(
            painter, area.adjusted(0, 3, 0, -3), np.where(on, colour.rgba(), 0).astype(np.uint32)
        )
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(QColor(colours.card))
        painter.setBrush(QColor(colours.text))
        for name, row in self.session.selection.now.sync_marks:
            if name == self.title:
                x, top = axis.x(int(channel.timestamps_ns[row])), area.top()
                corners = QPointF(x - 6, top), QPointF(x + 6, top), QPointF(x, area.bottom())
                painter.drawPolygon(corners)

    def grab(self, at: QPointF, axis: Axis, modifiers: Qt.KeyboardModifier) -> Drag | None:
        if not modifiers & Qt.KeyboardModifier.ControlModifier:
            return None
        frame, series = self.session.document.frame, object()
        base = frame.channels[self.title].timebase.correction.offset_ns - axis.time(at.x())
        step = 10 ** max(len(str(int(axis.ns_per_pixel))) - 1, 0)

        def move(time_ns: int) -> None:
            self.session.correct_clock(
                self.title, round((base + time_ns) / step) * step, series=series
            )

        return move

    def explain(self, at: QPointF, axis: Axis) -> str:
        channel = self.session.document.frame.channels[self.title]
        times = channel.timestamps_ns
        if len(times) == 0:
            return f"{self.title} has no samples."
        row = closest(times, axis.time(at.x()))
        where = clock_text(int(times[row]) - axis.zero_ns)
        hint = "Ctrl+drag to shift its clock"
        if offset_ns := channel.timebase.correction.offset_ns:
            hint = f"Its clock is corrected by {seconds_text(offset_ns, 6)} s\n{hint}"
        return f"{self.title}: sample {row + 1:,} of {len(times):,} at {where}\n{hint}"


class CoverageHeading(Lane):
    bold, height, slack = True, 22, 5

    def paint(self, painter: QPainter, area: QRectF, axis: Axis) -> None:
        set_font(painter, 10)
        key = "faint: close in time · strong: near the tolerance · "
        key += "hatched: no sample · dotted: NaN in the data"
        draw_text(
            painter, area, self.session.document.coverage_problem or key, colours.muted, RIGHT
        )


def frame_columns(coverage: Coverage, target: Channel | None) -> Callable[[Axis], Columns]:
    """A cached function from an axis to its columns, which all heatmap lanes share."""
    times = coverage.times_ns
    period = (target.timebase.cadence if target else cadence(times[:3])).period_ns
    # The frames may be fewer than the target's samples, and then its gaps are not all of theirs.
    steady = target is not None and target.timebase.cadence.regular and len(target) == len(times)
    gaps = target.timebase.gaps_ns if target and steady else None
    return cache(lambda a: Columns.of(times, period, a.start_ns, a.stop_ns, a.width, gaps))


class HeatLane(ChannelLane):
    muted = True

    def __init__(self, session: Session, title: str, columns: Callable[[Axis], Columns]) -> None:
        super().__init__(session, title)
        self._columns = columns

    @property
    def _coverage(self) -> Coverage:
        assert self.session.document.coverage
        return self.session.document.coverage

    @property
    def figure(self) -> str:
        share = self._coverage.share(self.title)
        # Rounded down, so that 100 % means all.
        return "100 %" if share == 1 else f"{np.floor(share * 1000) / 10:.1f} %"

    def _nans(self) -> Array | None:
        rows = self.session.document.nans.get(self.title)
        return None if rows is None else self._coverage.nan_frames(self.title, rows)

    def paint(self, painter: QPainter, area: QRectF, axis: Axis) -> None:
        coverage = self._coverage
        name = self.title
        area = area.adjusted(0, 1, 0, -2)
        columns = self._columns(axis)
        valid, rule = coverage.valid[name], coverage.rules[name]
        match = coverage.found[name].match
        distance = columns.greatest_of(lambda frames: match.distances_ns(frames) * valid[frames])
        reach = rule.tolerance_ns or max(int(distance.max(initial=0)), 1)
        pixels = blend(
            QColor(colours.close_match).rgba(), QColor(colours.far_match).rgba(), distance / reach
        )
        if not valid.all():
            pixels[~columns.greatest(valid)] = QColor(colours.hover).rgba()
        pixels[~columns.filled] = 0
        _draw_row(painter, area, pixels)
        marks = (
            (self._nans(), colours.warning, Qt.BrushStyle.Dense6Pattern),
            (
                ~valid & ~coverage.excluded,
                colours.error if rule.required else colours.faint,
                Qt.BrushStyle.BDiagPattern,
            ),
        )
        for frames, colour, pattern in marks:
            if frames is None or not frames.any():
                continue
            mask = columns.greatest(frames)
            for start, stop in runs(widened(mask) if mask.sum() < 3 else mask).tolist():
                hatch(
                    painter,
                    QRectF(area.left() + start, area.top(), max(stop - start, 2), area.height()),
                    colour,
                    pattern,
                )

    def explain(self, at: QPointF, axis: Axis) -> str:
        coverage, name = self._coverage, self.title
        times, valid = coverage.times_ns, coverage.valid[name]
        if len(times) == 0:
            return ""
        low, high = times.searchsorted([axis.time(at.x() - 1), axis.time(at.x() + 2)])
        nans = self._nans()
        missing = np.flatnonzero((~valid if nans is None else ~valid | nans)[low:high])
        row = int(low + missing[0]) if len(missing) else closest(times, axis.time(at.x()))
        match, rule = coverage.found[name].match, coverage.rules[name]
        error = int(match.error_ns[row])
        away = f"{span_text(abs(error))} {'after' if error > 0 else 'before'} it"
        away = away if error else "at exactly the same time"
        if coverage.excluded[row]:
            why = "This frame is excluded."
        elif match.start is not None and match.stop is not None:
            why = f"{name} has {match.stop[row] - match.start[row]} samples for it."
        elif valid[row]:
            why = f"The sample of {name} is {away}" + (
                ", but its value is NaN in the data." if nans is not None and nans[row] else "."
            )
        elif not match.reachable[row] or rule.tolerance_ns is None:
            why = f"Missing: {rule.method} finds no sample of {name} here, at any tolerance."
        else:
            limit = span_text(rule.tolerance_ns)
            why = f"Missing: the sample of {name} is {away}, beyond the tolerance of {limit}."
        optional = (
            ""
            if rule.required
            else f"\n{name} is optional: the frame counts as complete without it."
        )
        return f"Frame {row + 1:,} at {clock_text(int(times[row]) - axis.zero_ns)}\n{why}{optional}"

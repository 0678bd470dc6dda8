"""Where the parts of a plot are, and which time and value a point stands for."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PySide6.QtCore import QPointF, QRectF, QSize

from hfcore.timing.units import Array
from hfviewer.panels.plot.legend import Legend, small_font
from hfviewer.panels.plot.rows import Place
from hfviewer.panels.plot.tracing import Request, TracedRow
from hfviewer.render.ticks import Ticks, time_ticks, value_ticks
from hfviewer.state.plots import Limits
from hfviewer.widgets.basic import text_width

TIME_AXIS_HEIGHT = 18
LEAST_ROW_HEIGHT = 52
"""Without the legend. Rows that would be lower are reached by scrolling."""
_ROW_GAP = 5
_TICK_SPACING = 44
_HALF_LABEL = 3
_LEAST_GUTTER = 40
_GUTTER_STEP = 12
"""A gutter grows in steps, so that it does not move with each change of its labels."""
_DROP_EDGE = 0.2
_FAR = 1e5


@dataclass(frozen=True)
class Scale:
    """A value axis."""

    limits: Limits
    area: QRectF
    ticks: Ticks

    def y(self, value: float) -> float:
        low, high = self.limits
        y = self.area.bottom() - (value - low) / (high - low) * self.area.height()
        return min(max(y, -_FAR), _FAR)

    def value(self, y: float) -> float:
        low, high = self.limits
        return low + (self.area.bottom() - y) / self.area.height() * (high - low)


@dataclass(frozen=True)
class RowBox:
    index: int
    """Among all the plot's rows."""
    traced: TracedRow
    legend: Legend
    corner: QPointF
    """The legend's top left corner."""
    area: QRectF
    left: Scale
    right: Scale | None

    def scale(self, on_right: bool) -> Scale:
        return self.right if on_right and self.right else self.left

    def entry_at(self, point: QPointF) -> int | None:
        hits = (
            n for n, e in enumerate(self.legend.entries) if e.area.contains(point - self.corner)
        )
        return next(hits, None)


@dataclass(frozen=True)
class PlotLayout:
    request: Request
    boxes: list[RowBox]
    area: QRectF
    """All the rows' areas together."""
    ticks: Ticks

    def x(self, time_ns: int) -> float:
        return float(self.xs(np.int64(time_ns)))

    def xs(self, times_ns: Array | np.int64) -> Array:
        start, stop = self.request.view
        x = self.area.left() + (times_ns - start) / (stop - start) * self.area.width()
        return np.asarray(np.clip(x, -_FAR, _FAR))

    def time_ns(self, x: float) -> int:
        start, stop = self.request.view
        return start + round((x - self.area.left()) / self.area.width() * (stop - start))

    def time_in_view(self, x: float) -> int:
        return self.time_ns(min(max(x, self.area.left()), self.area.right()))

    def box_at(self, y: float) -> RowBox | None:
        return next((b for b in self.boxes if b.corner.y() <= y <= b.area.bottom()), None)

    def drop_place(self, y: float) -> Place:
        """A row's legend and lower edge stand for a new row there."""
        for box in self.boxes:
            if y < box.area.top():
                return Place(box.index, False)
            if y < box.area.bottom() - _DROP_EDGE * box.area.height():
                return Place(box.index, box.traced.row.takes_curves)
        return Place(self.boxes[-1].index + 1, False)


def rows_that_fit(legends: Sequence[Legend], height: int) -> int:
    """How many of the first rows have room. At least one is shown."""
    needed = np.cumsum([legend.height + LEAST_ROW_HEIGHT + _ROW_GAP for legend in legends])
    return min(max(int((needed <= height - TIME_AXIS_HEIGHT).sum()), 1), len(legends))


def lay_out(
    request: Request, rows: Sequence[TracedRow], legends: Sequence[Legend], size: QSize
) -> PlotLayout:
    taken = TIME_AXIS_HEIGHT + sum(legend.height + _ROW_GAP for legend in legends) - _ROW_GAP
    height = max((size.height() - taken) // len(rows), 8)
    left_ticks = [_value_ticks(row.limits, height) for row in rows]
    right_ticks = [_value_ticks(row.right_limits, height) for row in rows]
    left = max(_gutter(left_ticks), _LEAST_GUTTER)
    width = max(size.width() - left - max(_gutter(right_ticks), 2), 8)
    boxes = []
    top = 0
    for at, (row, legend) in enumerate(zip(rows, legends, strict=True)):
        area = QRectF(left, top + legend.height, width, height)
        own = Scale(row.limits, area, left_ticks[at])
        right = Scale(row.right_limits, area, right_ticks[at]) if row.right_limits else None
        boxes.append(RowBox(request.first_row + at, row, legend, QPointF(2, top), area, own, right))
        top += legend.height + height + _ROW_GAP
    area = boxes[0].area.united(boxes[-1].area)
    return PlotLayout(request, boxes, area, _time_ticks(request.seconds, area, size.width()))


def _value_ticks(limits: Limits | None, height: int) -> Ticks:
    """Without those so near an edge that their labels would reach into a legend."""
    if limits is None:
        return []
    margin = (limits[1] - limits[0]) * min(_HALF_LABEL / height, 0.2)
    low, high = limits[0] + margin, limits[1] - margin
    ticks = value_ticks(low, high, 2 + height // _TICK_SPACING)
    return ticks if len(ticks) > 1 else value_ticks(low, high, max(height // 12, 2))


def _widest(ticks: Ticks) -> int:
    return max((text_width(small_font(), text) for _, text in ticks), default=0)


def _gutter(ticks: Sequence[Ticks]) -> int:
    widest = max(map(_widest, ticks))
    return widest and -(-(widest + 7) // _GUTTER_STEP) * _GUTTER_STEP


def _time_ticks(seconds: Limits, area: QRectF, width: int) -> Ticks:
    """As many as have room for their labels. One at an edge may go without its label."""
    low, high = seconds
    pitch = max(_widest(time_ticks(low, high, 20)) + 24, 60)
    ticks = []
    for value, text in time_ticks(low, high, int(area.width() // pitch)):
        centre = area.left() + (value - low) / (high - low) * area.width()
        half = text_width(small_font(), text) / 2
        ticks.append((value, text if half <= centre <= width - half else ""))
    return ticks

"""What a chart shows. These are plain values, so a worker can make them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

import numpy as np
from PySide6.QtGui import QColor

from hfcore.timing.units import SECOND, Array, span_text
from hfviewer.render.ticks import TickRule, log_count_ticks, time_ticks

_BINS = 48
_EMPTY_BIN = -0.5
"""Where an empty bin lies on the logarithmic axis, so that a count of one still has a bar."""


@dataclass(frozen=True, eq=False)
class Series:
    x: Array
    y: Array
    colour: QColor
    name: str = ""
    style: str = "line"
    """`line`, `thin`, `dashed`, `dots`, or `wide` for a thick line that others are drawn over.

    For `bars`, `x` has the edges, and so one more value than `y`.
    """


@dataclass(frozen=True)
class Plot:
    series: Sequence[Series] = ()
    _: KW_ONLY
    x_ticks: TickRule = time_ticks
    y_ticks: TickRule | None = None
    y_range: tuple[float, float] | None = None
    marker: float | None = None
    """Where a vertical line is drawn."""
    shaded: Sequence[tuple[float, float]] = ()
    """Stretches of the horizontal axis that are drawn as excluded."""
    caption: str = ""
    """Drawn in a corner, or in the middle if there are no series."""

    @property
    def drawable(self) -> list[Series]:
        return [series for series in self.series if np.isfinite(series.y).any()]


@dataclass(frozen=True)
class Bar:
    """A row of a list of error bars."""

    key: object
    title: str
    detail: str = ""
    colour: str = ""
    _: KW_ONLY
    value: float | None = None
    uncertainty: float = 0.0
    guesses: tuple[float, ...] = ()
    """Possible values, drawn as rings."""
    hint: str = ""

    @property
    def is_drawn(self) -> bool:
        return self.value is not None or bool(self.guesses)


def histogram(values_ns: Array, colour: QColor, empty: str) -> Plot:
    """Counts are on a log scale, so that one stray value shows beside thousands."""
    if len(values_ns) == 0:
        return Plot(caption=empty)
    low, high = float(values_ns.min()), float(values_ns.max())
    margin = max((high - low) * 0.03, abs(high) * 0.05 if high - low < 1000 else 0, 1000)
    counts, edges = np.histogram(values_ns, _BINS, (low - margin, high + margin))
    heights = np.log10(np.maximum(counts, 10**_EMPTY_BIN))
    return Plot(
        [Series(edges / SECOND, heights, colour, style="bars")],
        y_ticks=log_count_ticks,
        y_range=(_EMPTY_BIN, max(float(heights.max()), 1)),
        caption=f"median {span_text(float(np.median(values_ns)))}",
    )

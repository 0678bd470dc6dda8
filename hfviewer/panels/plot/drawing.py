"""Drawing a signal's curves into an image, on a worker."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import shiboken6
from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPen, QPolygonF

from hfcore.model.aligned import aligned_channel
from hfcore.model.channel import Channel
from hfcore.model.columns import split_unit
from hfcore.model.coverage import Coverage
from hfcore.model.file_array import FileArray, FileColumns
from hfcore.model.samples import ArraySamples
from hfcore.model.timebase import Timebase
from hfcore.timing.matching import runs
from hfcore.timing.units import Array
from hfviewer.render.pyramid import Pyramid
from hfviewer.state.document import nan_rows
from hfviewer.widgets.theme import colours, faded

_MOST_IN_A_STRIP = 8
_MOST_COLUMNS = 256
PAD = 5
_POINTER: Any = shiboken6.VoidPtr  # Its stub lacks the form with a size.


def _draw_lines(painter: QPainter, x: Array, y: Array) -> None:
    """Draw a polyline through the points, with breaks at NaN."""
    known = np.isfinite(y)
    segments = [(0, len(x))] if known.all() else runs(known).tolist()
    for start, stop in segments:
        if stop - start > 1:
            # Filled in place: a QPointF for each point would take longer than drawing them.
            line = QPolygonF()
            line.resize(stop - start)
            memory = _POINTER(line.data(), 16 * (stop - start), True)
            points = np.frombuffer(memory, np.float64)
            points[::2], points[1::2] = x[start:stop], y[start:stop]
            painter.drawPolyline(line)


@dataclass(frozen=True)
class Strip:
    title: str
    unit: str
    columns: tuple[int, ...]
    names: tuple[str, ...]


def strips_of(channel: Channel) -> list[Strip]:
    """A strip for each group; the other columns share strips by their unit."""
    width = min(int(np.prod([size or 0 for size in channel.shape[1:]])), _MOST_COLUMNS)
    flat = len(channel.shape) <= 2
    names = [split_unit(n)[0] for n in channel.columns] if flat else list(map(str, range(width)))
    units = channel.units if flat else [""] * width
    groups = (
        {n: c for n, c in channel.layout.groups.items() if max(c, default=width) < width}
        if flat
        else {}
    )
    grouped = {column for members in groups.values() for column in members}
    usual = ["gyro", "accel", "position", "orientation"]
    found = sorted(
        groups.items(), key=lambda item: usual.index(item[0]) if item[0] in usual else len(usual)
    )
    for unit in dict.fromkeys(units[:width]):
        rest = [c for c in range(width) if c not in grouped and units[c] == unit]
        found += [
            ("", tuple(rest[at : at + _MOST_IN_A_STRIP]))
            for at in range(0, len(rest), _MOST_IN_A_STRIP)
        ]
    strips = []
    for title, members in found:
        own = [names[c] for c in members]
        short = (
            list("xyzw"[: len(own)])
            if len(own) in (3, 4)
            and title
            and all(a in n.lower() for a, n in zip("xyzw", own, strict=False))
            else own
        )
        if short is own and len(own) > 1:  # Move the names' common prefix to the title.
            stems = [own[0][: end.end()] for end in re.finditer(r"[\W_]", own[0])]
            shared = max((s for s in stems if all(n.startswith(s) for n in own)), default="")
            title = title or shared.strip(" _./")
            short = [name[len(shared) :] or name for name in own]
        strips.append(
            Strip(
                title or (own[0] if len(own) == 1 else ""), units[members[0]], members, tuple(short)
            )
        )
    return strips


class Curves:
    """One channel's values, read once, and their aligned counterparts."""

    def __init__(self, channel: Channel) -> None:
        values = _table(channel)
        self.pyramid, self.nans = Pyramid(values), nan_rows(values)
        self._aligned: tuple[Coverage, Pyramid] | None = None
        self._samples = channel.samples

    def check_source(self) -> None:
        """Call before each use. The values may be a memory map, fatal once its file is shorter."""
        samples = self._samples
        if isinstance(samples, ArraySamples) and isinstance(samples.data, FileArray | FileColumns):
            samples.read(0)

    def aligned(self, name: str, channel: Channel, coverage: Coverage) -> Pyramid:
        if self._aligned is None or self._aligned[0] is not coverage:
            out = aligned_channel(name, channel, coverage, Timebase.ordered(coverage.times_ns))
            values = _table(out).astype(np.float64)
            values[~out.valid] = np.nan
            self._aligned = (coverage, Pyramid(values))
        return self._aligned[1]


def _table(channel: Channel) -> Array:
    if channel.samples.large:  # Only the columns that are drawn are kept.
        rows = [
            np.full(_MOST_COLUMNS, np.nan) if s is None else s.ravel()[:_MOST_COLUMNS].copy()
            for s in channel
        ]
        return np.array(rows).reshape(len(channel), _MOST_COLUMNS)
    values = channel.to_numpy()
    return values.reshape(len(values), int(np.prod(values.shape[1:])))[:, :_MOST_COLUMNS]


@dataclass(frozen=True)
class PlotRequest:
    view: tuple[int, int]
    size: tuple[int, int]
    ratio: float
    strips: tuple[Strip, ...]
    timebase: Timebase
    coverage: Coverage | None
    """If given, the aligned values are drawn over the raw ones."""


@dataclass(frozen=True, eq=False)
class RenderedPlot:
    wanted: PlotRequest
    image: QImage
    ranges: list[tuple[float, float]]


def draw_curves(name: str, channel: Channel, curves: Curves, wanted: PlotRequest) -> RenderedPlot:
    width, height = (max(round(side * wanted.ratio), 1) for side in wanted.size)
    image = QImage(width, height, QImage.Format.Format_RGB32)
    image.fill(QColor(colours.card))
    cadence = wanted.timebase.cadence
    x, y = curves.pyramid.trace(
        wanted.timebase.ns, *wanted.view, width, 3 * cadence.period_ns if cadence.regular else None
    )
    layers = [(x, y)]
    if wanted.coverage:
        layers.append(
            curves.aligned(name, channel, wanted.coverage).trace(
                wanted.coverage.times_ns, *wanted.view, width, None
            )
        )
    ranges = []
    tall = height / max(len(wanted.strips), 1)
    with QPainter(image) as painter:
        for at, strip in enumerate(wanted.strips):
            values = y[:, strip.columns]
            known = values[np.isfinite(values)]
            low, high = (float(known.min()), float(known.max())) if len(known) else (0.0, 0.0)
            ranges.append((low, high))
            low, high = (low, high) if high > low else (low - 1, high + 1)
            top = at * tall + (PAD + 11) * wanted.ratio
            bottom = (at + 1) * tall - PAD * wanted.ratio
            scale = (bottom - top) / (high - low)
            painter.setPen(QColor(colours.line))
            if low < 0 < high:
                painter.drawLine(
                    QPointF(0, bottom + low * scale), QPointF(width, bottom + low * scale)
                )
            for layer, (across, table) in enumerate(layers):
                for n, column in enumerate(strip.columns):
                    colour = faded(
                        colours.curves[n % len(colours.curves)],
                        90 if layer < len(layers) - 1 else 255,
                    )
                    up = np.clip(
                        bottom - (table[:, column] - low) * scale, at * tall, (at + 1) * tall
                    )
                    _draw_curve(
                        painter, np.clip(across, -1e6, 1e6), up, colour, wanted.ratio, width
                    )
    return RenderedPlot(wanted, image, ranges)


def _draw_curve(
    painter: QPainter, x: Array, y: Array, colour: QColor, ratio: float, width: int
) -> None:
    # Skip antialiasing for a dense band, where it costs most and shows least.
    sparse = len(x) < width or np.nansum(np.abs(y[1:] - y[:-1])) < 3 * width
    painter.setRenderHint(QPainter.RenderHint.Antialiasing, bool(sparse))
    painter.setPen(QPen(colour, 1))
    _draw_lines(painter, x, y)
    if ratio >= 1.5:  # Two thin lines are far quicker than one wide one.
        _draw_lines(painter, x + 0.5, y + 0.8)
    dots = np.isfinite(y)
    size = 3.5
    if len(x) * 7 * ratio >= width:
        if dots.all():
            return
        # A value between two NaNs has no line, so draw it as a dot.
        dots = dots & ~np.append(dots[1:], False) & ~np.append(False, dots[:-1])
        size = 2
    painter.setPen(QPen(colour, size * ratio, c=Qt.PenCapStyle.RoundCap))
    painter.drawPoints([QPointF(*point) for point in np.stack([x, y], 1)[dots].tolist()])

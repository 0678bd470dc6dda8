"""Turning the rows in view into points to draw, and reading their values at a time. On a worker."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from hfcore.model.channel import Channel
from hfcore.model.column_sets import stands_for
from hfcore.model.coverage import Coverage
from hfcore.timing.matching import closest
from hfcore.timing.units import SECOND, Array
from hfviewer.panels.plot.sources import Series
from hfviewer.render.pyramid import Trace
from hfviewer.render.spectrogram import SHORTEST_WINDOW, Spectrogram, spectrogram
from hfviewer.state.plots import COLUMN, TIME_ERROR, Curve, Field, Limits, Row

_DOT_SPACING = 7
"""Samples are drawn as dots once they are this many pixels apart on average."""
_PADDING = 0.08
_SMALLEST_SCALE = 1e-280
"""Smaller values are drawn as zero, since the steps of their axis would underflow."""


@dataclass(frozen=True)
class Request:
    view: tuple[int, int]
    zero_ns: int
    width: int
    first_row: int
    rows: tuple[Row, ...]
    """The rows in view, from `first_row` on."""
    series: Mapping[Field, Series | str]
    coverage: Coverage | None
    """Given only if a row needs it."""
    aligned: Mapping[str, Channel]
    """The channels whose aligned values are drawn over the raw ones."""

    @property
    def seconds(self) -> Limits:
        return (self.view[0] - self.zero_ns) / SECOND, (self.view[1] - self.zero_ns) / SECOND


@dataclass(frozen=True, eq=False)
class Line:
    """Times are seconds since the recording's start."""

    curve: Curve
    x: Array
    y: Array
    dots: tuple[Array, Array]
    role: str = ""
    """`raw` or `aligned` where both are drawn, and `outside` for errors beyond the tolerance."""


@dataclass(frozen=True, eq=False)
class TracedRow:
    row: Row
    lines: list[Line] = field(default_factory=list)
    limits: Limits = (0, 1)
    right_limits: Limits | None = None
    spectrogram: Spectrogram | None = None
    tolerance_ms: float | None = None
    outside_ns: Array | None = None
    """In a row of time errors, the frames in view that have no sample within the tolerance."""
    notice: str = ""


def trace_rows(request: Request) -> list[TracedRow]:
    return [_trace_row(request, row) for row in request.rows]


def _trace_row(request: Request, row: Row) -> TracedRow:
    found = [request.series[each] for each in row.fields]
    if all(isinstance(series, str) for series in found):
        notice = str(found[0])
        return TracedRow(row, notice=notice[:1].upper() + notice[1:])
    if row.spectrogram and isinstance(found[0], Series):
        return _spectrogram_row(request, row, found[0])
    # Curves of one source are traced together, which is much quicker.
    batches: dict[Series, list[tuple[Curve, Series]]] = {}
    for curve, series in zip(row.curves, found, strict=True):
        if isinstance(series, Series) and not curve.hidden:
            held = curve.style == "steps" or (series.held and not curve.style)
            batches.setdefault(replace(series, column=0, held=held), []).append((curve, series))
    lines = [line for shared, batch in batches.items() for line in _lines(request, shared, batch)]
    left, right = ([n.y for n in lines if n.curve.on_right == side] for side in (False, True))
    right_limits = (row.right_limits or _fitted(right)) if right else None
    traced = TracedRow(row, lines, row.limits or _fitted(left), right_limits)
    if row.fields[0].kind == TIME_ERROR:
        return _with_tolerance(request, traced)
    if any(len(line.y) for line in lines) and all(np.isnan(line.y).all() for line in lines):
        return replace(traced, notice="Every value in view is NaN, infinite or missing.")
    return traced


def _lines(request: Request, shared: Series, batch: list[tuple[Curve, Series]]) -> list[Line]:
    timebase, coverage = shared.timebase, request.coverage
    curves = [curve for curve, _ in batch]
    columns = [series.column for _, series in batch]
    name = curves[0].field.channel
    place = request.view, request.width, columns
    samples = shared.source.pyramid.trace(timebase.ns, *place, timebase.gaps_ns)
    # An event's value lasts; a sensor that has stopped has none.
    end = None if len(timebase) > 1 and timebase.cadence.regular else float(request.width)
    raw = _as_lines(request, curves, samples, samples.stepped(end) if shared.held else samples)
    if not (coverage and name in request.aligned and curves[0].field.kind == COLUMN):
        return raw
    pyramid = shared.source.aligned(name, request.aligned[name], coverage)
    frames = pyramid.trace(coverage.times_ns, *place)
    aligned = _as_lines(request, curves, frames, frames)
    return [replace(n, role="raw") for n in raw] + [replace(n, role="aligned") for n in aligned]


def _as_lines(request: Request, curves: list[Curve], samples: Trace, path: Trace) -> list[Line]:
    start, stop = request.seconds
    sample_x, x = (start + t.x * ((stop - start) / request.width) for t in (samples, path))
    roomy = samples.exact and len(sample_x) * _DOT_SPACING < request.width
    lines = []
    for at, curve in enumerate(curves):
        y = np.ascontiguousarray(path.y[:, at])
        if roomy or curve.style == "dots":
            known = np.isfinite(samples.y[:, at])
            dots = sample_x[known], samples.y[known, at]
        else:
            lone = _lone_points(path.x, y)
            dots = x[lone], y[lone]
        lines.append(Line(curve, x, y, dots))
    return lines


def _lone_points(x: Array, y: Array) -> Array:
    """The first point of each piece of a line that is less than a pixel long, and so not seen."""
    changes = np.flatnonzero(np.diff(np.isfinite(y), prepend=False, append=False))
    firsts, lasts = changes[::2], changes[1::2] - 1
    lone: Array = firsts[x[lasts] - x[firsts] < 1]
    return lone


def _fitted(values: list[Array]) -> Limits:
    low = min((float(np.fmin.reduce(y, initial=np.inf)) for y in values), default=np.inf)
    high = max((float(np.fmax.reduce(y, initial=-np.inf)) for y in values), default=-np.inf)
    if low > high:
        return 0, 1
    size = max(abs(low), abs(high))
    if size < _SMALLEST_SCALE:
        return -1, 1
    # A constant, or one with rounding noise, is a level line.
    pad = (high - low) * _PADDING if high - low > size * 1e-11 else size / 10
    return low - pad, high + pad


def _with_tolerance(request: Request, traced: TracedRow) -> TracedRow:
    coverage, name = request.coverage, traced.row.fields[0].channel
    if coverage is None or name not in coverage.rules:
        return traced
    times = coverage.times_ns
    frames = slice(times.searchsorted(request.view[0]), times.searchsorted(request.view[1] + 1))
    outside = times[frames][~coverage.valid[name][frames] & ~coverage.excluded[frames]]
    tolerance_ns = coverage.rules[name].tolerance_ns
    if tolerance_ns is None:
        return replace(traced, outside_ns=outside)
    tolerance = tolerance_ns / 1e6
    lines = list(traced.lines)
    for line in traced.lines:
        beyond = np.abs(line.y) > tolerance
        dots = line.x[beyond], line.y[beyond]
        lines.append(Line(line.curve, line.x[:0], line.y[:0], dots, "outside"))
    band = np.array([-tolerance, tolerance]) * 1.2
    limits = traced.row.limits or _fitted([band, *(line.y for line in traced.lines)])
    return replace(traced, lines=lines, limits=limits, tolerance_ms=tolerance, outside_ns=outside)


def _spectrogram_row(request: Request, row: Row, series: Series) -> TracedRow:
    timebase = series.timebase
    if len(timebase) < SHORTEST_WINDOW or not timebase.cadence.regular:
        notice = f"A spectrogram needs a steady rate and at least {SHORTEST_WINDOW} samples."
        return TracedRow(row, notice=notice)
    rate = timebase.rate or SECOND / timebase.cadence.period_ns
    found = spectrogram(
        timebase.ns, series.values_at, rate, timebase.gaps_ns, request.view, request.width
    )
    return TracedRow(row, limits=row.limits or (0, found.top_hz), spectrogram=found)


@dataclass(frozen=True)
class Sample:
    time_ns: int
    value: np.generic


Samples = Mapping[Field, Sample | None]


def sample_at(series: Series, time_ns: int, row: int | None = None) -> Sample | None:
    """The sample that stands for a time, or the given row. `None` in a gap or beyond the ends."""
    times, cadence = series.timebase.ns, series.timebase.cadence
    regular = len(times) > 1 and cadence.regular
    if row is None:
        latest = series.held and not regular
        row = int(times.searchsorted(time_ns, "right")) - 1 if latest else closest(times, time_ns)
    if row < 0 or not stands_for(series.timebase, row, time_ns):
        return None
    return Sample(int(times[row]), series.values_at(range(row, row + 1))[0])

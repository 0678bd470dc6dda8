"""Derivatives, integrals and filters of signals with uneven timestamps, gaps and NaN."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from hfcore.timing.clocks import cadence
from hfcore.timing.gaps import gap_rows
from hfcore.timing.interpolation import Geometry
from hfcore.timing.units import SECOND, Array

_BRIDGED_PERIODS = 5.5
"""Up to four lost samples in a row are no gap. Wireless sensors lose that many all the time."""
_BURST_PERIODS = 0.2
"""A shorter step between timestamps says how the samples were sent, not when they were taken."""
_FILTER_ORDER = 4
_SETTLING_CYCLES = 3
"""A filter settles within this many periods of its cutoff frequency."""


@dataclass(frozen=True, eq=False)
class Series:
    """Finite values at strictly increasing times."""

    times_ns: Array
    values: Array
    gaps: Array
    """For each interval between two samples, whether it is a gap."""
    period_ns: float

    @property
    def intervals(self) -> Array:
        """In seconds, as a column."""
        return np.asarray(np.diff(self.times_ns)[:, None] / SECOND)


def _series(times_ns: Array, values: Array) -> Series:
    steps, usual = np.diff(times_ns), cadence(times_ns)
    gaps = np.zeros(len(steps), bool)
    period_ns = float(usual.period_ns)
    if usual.regular:
        gaps[gap_rows(times_ns, period_ns)] = True
        gaps &= steps > _BRIDGED_PERIODS * period_ns
    elif len(steps):
        gaps = steps > _BRIDGED_PERIODS * np.percentile(steps, 90, method="lower")
        period_ns = max(float(np.median(steps)), float(steps[~gaps].mean()) / 4)
    return Series(times_ns, values, gaps, period_ns)


def _burst_starts(times_ns: Array) -> Array:
    """Which samples start a burst: samples that a driver sent, and stamped, almost at once."""
    steps = np.diff(times_ns)
    if len(steps) < 2:
        return np.append(True, steps > 0)
    period_ns = np.minimum(steps, _BRIDGED_PERIODS * np.percentile(steps, 90)).mean()
    starts = np.append(True, steps > _BURST_PERIODS * period_ns)
    firsts = np.flatnonzero(starts)
    counts = np.diff(firsts, append=len(times_ns))
    # A long run of short steps is no burst, but a stretch at a higher rate.
    is_long = times_ns[firsts + counts - 1] - times_ns[firsts] > period_ns
    return np.asarray(starts | (is_long.repeat(counts) & np.append(True, steps > 0)))


def _each_series(
    times_ns: Array, values: Array, bursts: bool = False
) -> Iterator[tuple[Series, list[int], Array]]:
    """Split a table into series of the columns that have values in the same rows.

    Also yields those columns, and each row's place in the series (-1 if it has no value).
    Samples that share a timestamp are averaged, and with `bursts` so are those of a burst.
    """
    finite = np.isfinite(values)
    alike: dict[bytes, list[int]] = {}
    for column in range(values.shape[1]):
        alike.setdefault(np.packbits(finite[:, column]).tobytes(), []).append(column)
    for columns in alike.values():
        known = finite[:, columns[0]]
        if known.any():
            times, table = times_ns[known], values[:, columns][known]
            is_new = _burst_starts(times) if bursts else np.append(True, times[1:] != times[:-1])
            if not is_new.all():
                firsts = np.flatnonzero(is_new)
                counts = np.diff(firsts, append=len(times))
                later = np.add.reduceat(times - times[firsts].repeat(counts), firsts) // counts
                times = times[firsts] + later
                table = np.add.reduceat(table, firsts) / counts[:, None]
            places = np.full(len(known), -1)
            places[known] = np.cumsum(is_new) - 1
            yield _series(times, table), columns, places


def _mapped(
    times_ns: Array, values: Array, work: Callable[[Series], Array], bursts: bool = False
) -> Array:
    out = np.full(values.shape, np.nan)
    for series, columns, places in _each_series(times_ns, values, bursts):
        result = work(series)[places]
        result[places < 0] = np.nan
        out[:, columns] = result
    return out


def continuous(values: Array, geometry: Geometry) -> Array:
    """A copy without the jumps of angles that wrap and of quaternions that change sign."""
    out = values.copy()
    for column, turn in geometry.angles:
        known = np.isfinite(out[:, column])
        out[known, column] = np.unwrap(out[known, column], period=turn)
    for group in map(list, geometry.quaternions):
        quaternions = out[:, group]
        quaternions[~quaternions.any(axis=1)] = np.nan
        rows = np.flatnonzero(np.isfinite(quaternions).all(axis=1))
        flips = (quaternions[rows[1:]] * quaternions[rows[:-1]]).sum(axis=1) < 0
        quaternions[rows[1:][np.cumsum(flips) % 2 == 1]] *= -1
        out[:, group] = quaternions
    return out


def derivative(times_ns: Array, values: Array) -> Array:
    """Per second, by central differences. Beside a gap they are one-sided."""

    def work(series: Series) -> Array:
        slopes = np.diff(series.values, axis=0) / series.intervals
        slopes[series.gaps] = 0
        # Each side counts by the inverse of its length, which is exact for a parabola.
        weights = ~series.gaps[:, None] / series.intervals
        sums, totals = (np.pad(part, ((1, 1), (0, 0))) for part in (slopes * weights, weights))
        total = totals[1:] + totals[:-1]
        return np.asarray((sums[1:] + sums[:-1]) / np.where(total > 0, total, np.nan))

    return _mapped(times_ns, values, work, bursts=True)


def integral(times_ns: Array, values: Array) -> Array:
    """Over seconds from the first sample, by the trapezoidal rule. A gap adds nothing."""

    def work(series: Series) -> Array:
        areas = (series.values[1:] + series.values[:-1]) / 2 * series.intervals
        areas[series.gaps] = 0
        return np.pad(np.cumsum(areas, axis=0), ((1, 0), (0, 0)))

    return _mapped(times_ns, values, work)


def band_passed(
    times_ns: Array, values: Array, low_hz: float | None, high_hz: float | None
) -> Array:
    """A Butterworth filter, run forwards and backwards over each stretch between gaps."""

    def work(series: Series) -> Array:
        passed = series.values if high_hz is None else _low_passed(series, series.values, high_hz)
        # Run both ways, the low-pass and the high-pass add up to the signal. Subtracting keeps
        # the high frequencies from being resampled.
        return passed if low_hz is None else passed - _low_passed(series, passed, low_hz)

    return _mapped(times_ns, values, work)


def _low_passed(series: Series, values: Array, cutoff_hz: float) -> Array:
    from scipy.signal import butter, sosfiltfilt

    cycles_per_sample = cutoff_hz * series.period_ns / SECOND
    if not 0 < cycles_per_sample < 0.5:
        return values
    sections = butter(_FILTER_ORDER, 2 * cycles_per_sample, output="sos")
    out = values.copy()
    for start, stop in pairwise([0, *(np.flatnonzero(series.gaps) + 1), len(values)]):
        steps = (series.times_ns[start:stop] - series.times_ns[start]) / series.period_ns
        grid = np.linspace(0, steps[-1], round(steps[-1]) + 1)
        padding = min(round(_SETTLING_CYCLES / cycles_per_sample), len(grid) - 1)
        for column in out[start:stop].T:
            level = column.mean()
            even = np.interp(grid, steps, column - level)
            column[:] = np.interp(steps, grid, sosfiltfilt(sections, even, padlen=padding)) + level
    return out


def resampled(times_ns: Array, values: Array, targets_ns: Array, hold: bool) -> Array:
    """The values at other times, interpolated or held. NaN in gaps and beyond the ends."""
    out = np.full((len(targets_ns), values.shape[1]), np.nan)
    for series, columns, _ in _each_series(times_ns, values):
        times = series.times_ns
        left = np.maximum(times.searchsorted(targets_ns, "right") - 1, 0)
        right = np.minimum(left + 1, len(times) - 1)
        since = targets_ns - times[left]
        found = series.values[left]
        if not hold:
            share = since / np.maximum(times[right] - times[left], 1)
            found += (series.values[right] - found) * share[:, None]
        found[(since < 0) | ((since > 0) & np.append(series.gaps, True)[left])] = np.nan
        out[:, columns] = found
    return out

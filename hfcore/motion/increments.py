"""Motion as a running total, so that sensors of any rate can be compared over any interval.

Times here are float seconds from a channel's first timestamp.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from hfcore.model.channel import Channel
from hfcore.timing.units import Array


@dataclass(frozen=True, eq=False)
class Motion:
    times: Array
    """The sample times, which strictly increase."""
    steps: Array
    """The increment from each time to the next, shaped (len(times) - 1, columns).

    NaN if unknown.
    """
    period: float
    main: int
    """How many leading columns are searched. The rest only help to explain those."""

    @staticmethod
    def of(times: Array, steps: Array, period: float, main: int | None = None) -> Motion:
        """Build a motion from increments between times that may repeat or have gaps."""
        intervals = np.diff(times)
        longest = (
            max(3.5 * period, 2.5 * float(np.percentile(intervals, 90))) if len(intervals) else 0
        )
        unknown = ~np.isfinite(steps).all(axis=1) | (intervals > longest)
        steps = np.where(unknown[:, None], np.nan, steps)
        moved = np.flatnonzero(intervals > 0)
        if len(moved) < len(intervals):
            steps = np.add.reduceat(steps, moved) if len(moved) else steps[:0]
            times = np.concatenate([times[:1], times[moved + 1]])
        return Motion(times, steps, period, main or steps.shape[1])

    @staticmethod
    def of_rates(times: Array, rates: Array, period: float, main: int | None = None) -> Motion:
        """A column that is never filled counts as zero, if another is filled."""
        empty = np.isnan(rates).all(axis=0)
        rates = np.where(empty & ~empty.all(), 0, rates)
        with np.errstate(invalid="ignore", over="ignore"):
            steps = (rates[1:] + rates[:-1]) / 2 * np.diff(times)[:, None]
        return Motion.of(times, steps, period, main)

    @staticmethod
    def joined(parts: Sequence[Motion]) -> Motion:
        """Concatenate parts that are in time order. The motion between them is unknown."""
        whole = parts[0]
        for part in parts[1:]:
            first = int(np.searchsorted(part.times, whole.times[-1], "right")) if len(whole) else 0
            if not len(whole):
                whole = part
            elif first < len(part):
                hole = np.full((1, part.steps.shape[1]), np.nan)
                times = np.concatenate([whole.times, part.times[first:]])
                steps = np.vstack([whole.steps, hole, part.steps[first:]])
                whole = Motion(times, steps, part.period, part.main)
        return whole

    def __len__(self) -> int:
        return len(self.steps)

    def between(self, start: float, stop: float) -> Motion:
        rows = rows_between(self.times, start, stop)
        return replace(self, times=self.times[rows], steps=self.steps[rows.start : rows.stop - 1])

    @cached_property
    def _totals(self) -> Array:
        """Running totals with the mean rate removed. The last column sums the time without data."""
        intervals, unknown = np.diff(self.times), np.isnan(self.steps[:, 0])
        mean = self.steps[~unknown].sum(axis=0) / (intervals[~unknown].sum() or 1)
        steps = np.where(unknown[:, None], 0, self.steps - mean * intervals[:, None])
        # Removing a constant rate leaves rounding errors, which must not be taken for a signal.
        steps[:, np.abs(steps).max(axis=0) < 1e-9 * np.abs(mean) * self.period] = 0
        both = np.column_stack([steps, intervals * unknown])
        return np.vstack([np.zeros(both.shape[1]), np.cumsum(both, axis=0)])

    def rates(self, edges: Array) -> tuple[Array, Array]:
        """The rate between consecutive edges minus the overall mean, and whether it is known."""
        if not len(self):
            count = max(len(edges) - 1, 0)
            return np.zeros((count, self.steps.shape[1])), np.zeros(count, bool)
        totals = np.column_stack([np.interp(edges, self.times, c) for c in self._totals.T])
        rates = np.diff(totals, axis=0) / np.diff(edges)[:, None]
        inside = (edges[:-1] >= self.times[0]) & (edges[1:] <= self.times[-1])
        return rates[:, :-1], inside & (rates[:, -1] < 1e-6)

    def smoothed(self, sigma: float) -> Motion:
        """Low-pass filter and finely resample, so that the noise is equal at every shift."""
        step = sigma / 2.5
        edges = np.arange(self.times[0], self.times[-1], step)
        rates, known = self.rates(edges)
        blurred = np.where(eroded(known, 4)[:, None], local_mean(rates, known, 2.5), np.nan)
        return Motion(edges, blurred * step, self.period, self.main)

    def band(self, edges: Array, scale: float, depth: float = 2) -> tuple[Array, Array]:
        """Band-pass the main columns, keeping time scales from `scale` to `depth` times that.

        `edges` must be evenly spaced. Unknown rows are zero, and rare spikes are compressed so that
        no single one decides a fit.
        """
        rates, known = self.rates(edges)
        rates = rates[:, : self.main]
        if not known.any():
            return np.zeros_like(rates), known
        width = scale / (edges[1] - edges[0])
        passed = local_mean(rates, known, width / 2) - local_mean(rates, known, depth * width)
        # The filter is asymmetric at the ends, and the ends of two signals would match each other.
        rows, trim = np.flatnonzero(known), round(3.5 * width)
        known[: rows[0] + trim] = known[max(rows[-1] + 1 - trim, 0) :] = False
        if not known.any():
            return np.zeros_like(rates), known
        sizes = np.linalg.norm(passed, axis=1)
        limit = 2 * np.percentile(sizes[known], 97) or sizes.max() or 1
        return passed * (known / np.sqrt(1 + (sizes / limit) ** 2))[:, None], known

    def activity(self) -> float:
        """The typical size of the motion's changes.

        Sustained motion scores higher than one spike.
        """
        if len(self) < 4:
            return 0.0
        scale = max(self.period, 0.05)
        values, known = self.band(np.arange(self.times[0], self.times[-1], scale), scale)
        return float(np.mean(np.linalg.norm(values, axis=1) ** 0.5) ** 2) if known.any() else 0.0

    def is_still(self, floor: float) -> bool:
        """Whether the motion is only noise, or varies by no more than `floor`."""
        if len(self) < 8:
            return True
        rates, known = self.rates(np.arange(self.times[0], self.times[-1], self.period))
        if np.count_nonzero(known) < 8:
            return True
        rates = rates[:, : self.main]
        width = max(3, 0.1 / self.period)
        slow = local_mean(rates, known, width)[known].var(axis=0).sum()
        return bool(slow <= max(floor**2, 0.9 / width * rates[known].var(axis=0).sum()))


@dataclass(eq=False)
class Cost:
    """How much of a long camera or lidar channel is read."""

    samples_per_window: int
    windows: list[tuple[float, float]] = field(default_factory=list)
    span: tuple[float, float] = (0.0, 0.0)
    """The time that `windows` were chosen from. Later comparisons over it use the same ones."""


@dataclass(frozen=True, eq=False)
class MotionSource:
    """One motion signal of a channel, which is read one time window at a time."""

    duration: float
    period: float
    read: Callable[[float, float], Motion]
    floor: float = 0.0
    """Rates that vary by less than this count as no motion."""
    cost: Cost | None = None
    """Set if it is computed from images or scans. Those take milliseconds each."""
    radians: float | None = None
    """For a rotation, the radians in one of its units, if that is known."""
    systematic: float = 0.0
    """Seconds by which the signal may lead or lag the motion, however well the two fit."""


def local_mean(values: Array, known: Array, sigma: float) -> Array:
    """The Gaussian mean of the known rows around each row."""
    if len(values) == 0:
        return values
    reach = int(3.5 * sigma) + 1
    kernel = np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma) ** 2)
    columns = [*np.where(known[:, None], values, 0).T, known.astype(float)]
    sums = np.column_stack([np.convolve(column, kernel)[reach:-reach] for column in columns])
    means: Array = sums[:, :-1] / np.maximum(sums[:, -1:], 1e-9)
    return means


def eroded(known: Array, reach: int) -> Array:
    """The rows that have only known rows within `reach`."""
    misses = np.cumsum(np.concatenate([[0], np.ones(reach), ~known, np.ones(reach)]))
    clear: Array = misses[2 * reach + 1 :] == misses[: len(known)]
    return clear


def at_most(channel: Channel, hertz: float) -> tuple[Channel, int]:
    """Every nth sample of a channel that is faster than `hertz`, and that n."""
    stride = max(int(np.ceil((channel.timebase.cadence.rate or 1) / hertz)), 1)
    return channel[::stride], stride


def rows_between(times: Array, start: float, stop: float) -> slice:
    """The samples that cover the time from `start` to `stop`."""
    low, high = np.searchsorted(times, (start, stop)).tolist()
    return slice(max(low - 1, 0), min(high + 1, len(times)))

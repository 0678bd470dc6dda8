"""A joint's command and its measurement as smooth rates of change on one grid of times."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hfcore.model.columns import TURNS
from hfcore.motion.increments import eroded
from hfcore.timing.units import Array

CELLS_PER_SCALE = 5
"""Fine enough that a parabola through three cells finds a peak to a thousandth of the scale."""
_FINEST_SCALE = 0.1
"""Seconds. Smoothing this much removes an encoder's steps, and keeps what a joint can follow."""
_SLOWEST_STREAM = 0.21
"""Commands that come at under 5 Hz are separate orders, and not samples of a smooth path."""
_GAP_PERIODS = 3.5
"""A line is drawn across up to two lost samples."""
_DECAY_LAGS = 10
"""After this many time constants, under 0.01% of a response is still to come."""


@dataclass(frozen=True, eq=False)
class Series:
    """The finite samples of one column. Times are seconds from an origin that the pair shares."""

    times: Array
    values: Array
    unread: Array
    """For each step to the next sample, whether it passes over samples that were not read."""

    @cached_property
    def period(self) -> float:
        return float(np.percentile(np.diff(self.times)[~self.unread], 75))

    @cached_property
    def changes(self) -> Array:
        """The change at each step, less the jump of an angle that wraps around."""
        changes = np.diff(self.values)
        for turn in TURNS.values():
            wraps = np.abs(changes) > 0.9 * turn
            is_angle = np.ptp(self.values) <= 1.001 * turn
            if is_angle and 0 < np.count_nonzero(wraps) < 0.1 * np.count_nonzero(changes):
                return np.asarray(changes - wraps * np.sign(changes) * turn)
        return changes

    @property
    def is_stepwise(self) -> bool:
        """Whether most of its travel is in jumps, after each of which it stays put."""
        sizes = np.abs(self.changes)
        return bool(sizes[:-1][sizes[1:] == 0].sum() + sizes[-1] > 0.5 * sizes.sum())


@dataclass(frozen=True, eq=False)
class Curve:
    rate: Array
    """The smoothed change in each cell."""
    level: Array
    known: Array


@dataclass(frozen=True, eq=False)
class Curves:
    command: Curve
    state: Curve
    cell: float
    """Seconds from one cell to the next."""
    resolution: float
    """The uncertainty in seconds that the sampling leaves, however well the curves fit."""

    def lagged(self, cells: float) -> Curves:
        """With the command passed through a first-order lag that has this time constant."""
        kept = cells / (1 + cells)
        kernel = (1 - kept) * kept ** np.arange(int(_DECAY_LAGS * (1 + cells)))
        rate = np.convolve(self.command.rate, kernel)[: len(self.command.rate)]
        level = self.command.level - cells * rate
        return replace(self, command=Curve(rate, level, self.command.known))


def time_scale(period: float) -> float:
    return max(_FINEST_SCALE, period)


def curves_of(command: Series, state: Series) -> Curves:
    same_rows = np.array_equal(command.times, state.times)
    held = not same_rows and (command.is_stepwise or command.period > _SLOWEST_STREAM)
    scale = time_scale(state.period if held else max(state.period, command.period))
    cell = scale / CELLS_PER_SCALE
    start, stop = min(command.times[0], state.times[0]), max(command.times[-1], state.times[-1])
    grid = start + cell * np.arange(int((stop - start) / cell) + 2)
    if held:
        resolution = state.period / 2
    elif not same_rows:
        # Nothing tells whether the robot holds each command or moves smoothly between them.
        resolution = command.period / 2
    elif command.is_stepwise:
        # The response to a step shows only in the next row.
        resolution = state.period
    else:
        resolution = state.period / 10
    ours = _curve(command, grid, held, gaps_are_held=not same_rows)
    return Curves(ours, _curve(state, grid, False, False), cell, resolution)


def _curve(series: Series, grid: Array, held: bool, gaps_are_held: bool) -> Curve:
    """Place each change in the middle of its step, or at the end if the value was held."""
    from scipy.ndimage import gaussian_filter1d

    times = series.times
    gaps = np.diff(times) > _GAP_PERIODS * series.period
    moments = np.where(gaps | held, times[1:], (times[:-1] + times[1:]) / 2)
    cells, share = np.divmod((moments - grid[0]) / (grid[1] - grid[0]), 1)
    cells = cells.astype(int)

    def smoothed(changes: Array) -> Array:
        placed = np.bincount(cells, changes * (1 - share), len(grid) + 1)
        placed += np.bincount(cells + 1, changes * share, len(grid) + 1)
        return np.asarray(gaussian_filter1d(placed[:-1], CELLS_PER_SCALE, mode="constant"))

    unknown_steps = series.unread if gaps_are_held else series.unread | gaps
    # A held command stays in force after its last sample.
    unknown = np.concatenate([[True], unknown_steps, [not held]])
    known = ~unknown[np.searchsorted(times, grid, "right")]
    rate, with_jumps = smoothed(series.changes * ~series.unread), smoothed(series.changes)
    level = series.values[0] + np.cumsum(with_jumps) - with_jumps / 2
    return Curve(rate, level, eroded(known, 3 * CELLS_PER_SCALE))

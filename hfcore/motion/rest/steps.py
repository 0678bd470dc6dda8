"""Which steps, from one sample to the next, are part of a movement."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from hfcore.timing.matching import runs
from hfcore.timing.units import SECOND, Array

_WINDOW_NS = 3 * SECOND // 10
"""A change that turns back sooner than this is a tremor, as of a hand that holds a leader arm."""
_LEAST_DRIFT_STEPS = 3
"""One jump changes the means of two blocks of samples, so a drift has to last for three steps."""
_CREEP_SHARE = 1 / 30
"""A drift has ended when a step is below this share of `Limits.drift`. A simulated joint
approaches its target for ever."""
_STEP_SIGMAS, _TRAVEL_SIGMAS = 1.5, 9
"""How far each step of a drift, and the whole of it, must stand out from the noise."""


@dataclass(frozen=True)
class Limits:
    """How much each column may change while at rest."""

    wobble: Array
    """The widest band that it may wander in."""
    drift: Array
    """The furthest that it may go steadily one way."""
    noise: Array
    """The standard deviation of its noise."""


def window_rows(period_ns: int) -> int:
    """The odd number of samples in which a tremor turns back."""
    return max(round(_WINDOW_NS / max(period_ns, 1)), 2) | 1


def spread(values: Array, width: int) -> Array:
    """Each column's range within a window around each row."""
    from scipy.ndimage import maximum_filter1d, minimum_filter1d

    return np.asarray(maximum_filter1d(values, width, 0) - minimum_filter1d(values, width, 0))


def moving_steps(values: Array, limits: Limits, period_ns: int) -> Array:
    """For a table of n samples, whether each of its n - 1 steps is part of a movement."""
    width = window_rows(period_ns)
    fast = np.asarray((spread(values, width) > limits.wobble).any(axis=1))
    moving: Array = (fast[1:] & fast[:-1]) | _drifting(values, limits, width, block=1)
    # Longer and longer blocks find slower and slower movements, in what is left as rest.
    block = 2
    while resting := _resting(moving, (_LEAST_DRIFT_STEPS + 1) * block - 1):
        for start, stop in resting:
            moving[start:stop] = _drifting(values[start : stop + 1], limits, width, block)
        block *= 2
    for start, stop in _resting(moving, 2):
        moving[start:stop] = _straying(values[start : stop + 1], limits.wobble)
    return moving


def _resting(moving: Array, least_steps: int) -> list[list[int]]:
    found = runs(~moving)
    return list(found[found[:, 1] - found[:, 0] >= least_steps].tolist())


def _straying(values: Array, band: Array) -> Array:
    """Small jumps add up. Only the steps that stay within the band from either end are at rest."""
    moving = np.zeros(len(values) - 1, bool)
    first = _rows_within(values, band)
    if first < len(values):
        last = len(values) - _rows_within(values[::-1], band)
        moving[min(first, last) - 1 : max(first, last)] = True
    return moving


def _rows_within(values: Array, band: Array) -> int:
    """How many rows, from the first on, stay within the band."""
    reach = np.maximum.accumulate(values) - np.minimum.accumulate(values)
    return int(np.count_nonzero((reach <= band).all(axis=1)))


def _drifting(values: Array, limits: Limits, width: int, block: int) -> Array:
    """The steps in which a column goes steadily one way, judged by the means of blocks of rows.

    A movement is marked whole, with its slow beginning and end.
    """
    count = len(values) // block
    means = values[: count * block].reshape(count, block, -1).mean(axis=1)
    # A sensor may filter its noise, so only about three samples in a window count as independent.
    noise = limits.noise / np.sqrt(max(3 * block / width, 1))
    least_step = np.maximum(_CREEP_SHARE * limits.drift, _STEP_SIGMAS * noise)
    least_travel = np.maximum(limits.drift, _TRAVEL_SIGMAS * noise)
    least_steps = max(_LEAST_DRIFT_STEPS, (width - 1) / block)
    moving = np.zeros(len(values) - 1, bool)
    for rising in (means, -means):
        steps = np.diff(rising, axis=0)
        # The columns are laid end to end, with a `False` after each, to find all runs at once.
        found = runs(np.pad(steps > least_step, ((0, 1), (0, 0))).T.ravel())
        column, first = np.divmod(found[:, 0], count)
        last = found[:, 1] - column * count
        travel = rising[last, column] - rising[first, column]
        steady = (last - first >= least_steps) & (travel > least_travel[column])
        kept = steady | (travel > limits.wobble[column])
        for start, stop, at in np.column_stack([first, last, column])[kept].tolist():
            rows = slice(start, stop)
            if block > 1:
                rows = _steps_of_blocks(values[:, at], steps[start:stop, at], start, block)
            moving[rows] = True
    return moving


def _steps_of_blocks(values: Array, rises: Array, first_block: int, block: int) -> slice:
    """The steps of a drift through several blocks, whose means rise by `rises`."""
    # An outer block that hardly differs from the next is mostly at rest.
    weak = rises < rises.mean() / 2
    start = (first_block + int(weak[0])) * block
    stop = (first_block + len(rises) + 1 - int(weak[-1])) * block
    if stop + block > len(values):
        stop = len(values)  # The rows that did not fill a block go with the last one.
    changing = start + np.flatnonzero(np.diff(values[start : stop + 1]))
    return slice(changing[0], changing[-1] + 1) if len(changing) else slice(0)

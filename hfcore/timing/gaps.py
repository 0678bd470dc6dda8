"""Telling lost samples from jitter and bursts."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from hfcore.timing.matching import cache_blocks
from hfcore.timing.units import SECOND, Array

_AROUND = 8
"""How many samples on each side of a long interval show whether time was lost."""


def rows_with_step(times_ns: Array, is_wanted: Callable[[Array, slice], Array]) -> Array:
    """The rows whose step to the next time passes a test. Steps are made a block at a time."""
    found = [
        np.flatnonzero(is_wanted(times_ns[1:][rows] - times_ns[rows], rows)) + rows.start
        for rows in cache_blocks(len(times_ns) - 1)
    ]
    return np.concatenate([np.empty(0, np.int64), *found])


def gap_rows(times_ns: Array, period_ns: float | Array) -> Array:
    """The rows after which at least one sample is missing.

    If the rate changes, `period_ns` holds one period for each interval.
    """
    count = max(len(times_ns) - 1, 0)
    periods = np.broadcast_to(period_ns, (count,))
    jitter = bursts = 0.0
    if count and not isinstance(period_ns, np.ndarray):
        # Estimate the jitter from the short intervals, which gaps do not affect.
        stride = count // 4000 + 1
        short, long = np.percentile(times_ns[1::stride] - times_ns[:-1:stride], [10, 97])
        jitter = max(period_ns - short, 0)
        bursts = long if jitter > period_ns / 2 else 0
    longest = np.broadcast_to(np.maximum(1.5 * period_ns + 2 * jitter, 1.5 * bursts), (count,))
    at = rows_with_step(times_ns, lambda steps, rows: steps > longest[rows])
    # A sample that is merely late is followed by early ones, and no time is lost.
    rows = np.clip(at[:, None] + np.arange(1 - _AROUND, _AROUND + 1), 0, count)
    lags = times_ns[rows] - times_ns[at, None] - (rows - at[:, None]) * periods[at, None]
    lost = lags[:, _AROUND:].min(axis=1) - np.median(lags[:, :_AROUND], axis=1)
    very_long = times_ns[at + 1] - times_ns[at] > np.maximum(10 * periods[at], SECOND / 4)
    return np.asarray(at[(lost > 0.6 * periods[at]) | very_long])

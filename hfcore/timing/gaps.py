"""Telling lost samples from jitter and bursts."""

from __future__ import annotations

import numpy as np

from hfcore.timing.units import SECOND, Array

_AROUND = 8
"""How many samples on each side of a long interval show whether time was lost."""


def gap_rows(times_ns: Array, period_ns: float | Array) -> Array:
    """The rows after which at least one sample is missing.

    If the rate changes, `period_ns` holds one period for each interval.
    """
    steps = np.diff(times_ns)
    periods = np.broadcast_to(period_ns, steps.shape)
    jitter = bursts = 0.0
    if len(steps) and not isinstance(period_ns, np.ndarray):
        # Estimate the jitter from the short intervals, which gaps do not affect.
        short, long = np.percentile(steps[:: len(steps) // 4000 + 1], [10, 97])
        jitter = max(period_ns - short, 0)
        bursts = long if jitter > period_ns / 2 else 0
    at = np.flatnonzero(steps > np.maximum(1.5 * period_ns + 2 * jitter, 1.5 * bursts))
    # A sample that is merely late is followed by early ones, and no time is lost.
    rows = np.clip(at[:, None] + np.arange(1 - _AROUND, _AROUND + 1), 0, len(steps))
    lags = times_ns[rows] - times_ns[at, None] - (rows - at[:, None]) * periods[at, None]
    lost = lags[:, _AROUND:].min(axis=1) - np.median(lags[:, :_AROUND], axis=1)
    very_long = steps[at] > np.maximum(10 * periods[at], SECOND / 4)
    return np.asarray(at[(lost > 0.6 * periods[at]) | very_long])

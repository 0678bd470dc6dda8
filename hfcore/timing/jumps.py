"""Where one sequence of timestamps jumps, because its clock was reset or set."""

from __future__ import annotations

import numpy as np

from hfcore.timing.gaps import rows_with_step
from hfcore.timing.units import SECOND, Array, span_text

LEAST_RESET_NS = SECOND // 2
"""A smaller backward step is treated as a late message, not as a clock reset."""
CLOCK_SET_NS = 365 * 86400 * SECOND
"""A forward jump of more than a year means that the clock was set, not that the sensor paused."""
NEIGHBOURS = 7
"""How many timestamps on each side of a step show whether it lasts."""
_SHUFFLED_SHARE = 0.4
"""In a random order, half of all steps go back."""


def usual_step_ns(timestamps: Array) -> int:
    """The median size of the steps between different timestamps; 0 if all are the same."""
    steps = np.diff(timestamps)
    return int(np.median(np.abs(steps[steps != 0]))) if steps.any() else 0


def large_steps(timestamps: Array) -> Array:
    """The rows that follow a step large enough to be a reset, whether it lasts or not."""
    before = rows_with_step(
        timestamps, lambda steps, _: (steps < -LEAST_RESET_NS) | (steps > CLOCK_SET_NS)
    )
    return before + 1


def possible_jumps(timestamps: Array) -> Array:
    """The large steps, unless there are so many that the samples must be in no order at all."""
    rows = large_steps(timestamps)
    shuffled = len(rows) > max(_SHUFFLED_SHARE * len(timestamps), 2 * NEIGHBOURS)
    return rows[:0] if shuffled else rows


def jump_rows(timestamps: Array) -> list[int]:
    """The first row after each jump that is evident from these timestamps alone."""
    candidates = possible_jumps(timestamps).tolist()
    period = usual_step_ns(timestamps) if candidates else 0
    rows = []
    for row in candidates:
        before = timestamps[max(row - NEIGHBOURS, 0) : row]
        after = timestamps[row : row + NEIGHBOURS]
        step = int(after[0]) - int(before[-1])
        # A few late timestamps are only out of order. After a real reset, the following ones stay
        # early too.
        stays_early = len(after) > 1 and after.max() < before.min()
        if step > 10**5 * period or (step < -10 * period and stays_early):
            rows.append(row)
    return rows


def jump_rows_against(timestamps: Array, steady_ns: Array, reach_ns: int = 0) -> list[int]:
    """The first row after each jump that changes the lag behind a steady clock for good.

    The change must hold for the neighbouring rows, and for all rows within `reach_ns`.
    """
    rows = []
    for row in possible_jumps(timestamps).tolist():
        step = int(timestamps[row]) - int(timestamps[row - 1])
        start, stop = max(row - NEIGHBOURS, 0), row + NEIGHBOURS
        if reach_ns:
            start = min(start, int(steady_ns.searchsorted(steady_ns[row - 1] - reach_ns)))
            stop = max(stop, int(steady_ns.searchsorted(steady_ns[row] + reach_ns)))
        lags = (steady_ns[start:stop] - timestamps[start:stop]) * (1 if step < 0 else -1)
        before, after = lags[: row - start], lags[row - start :]
        if len(after) > 1 and int(after.min()) - int(before.max()) > abs(step) // 2:
            rows.append(row)
    return rows


def jump_text(step_ns: int) -> str:
    """A phrase that follows a channel's name."""
    return (
        f"has a clock that jumps {'back' if step_ns < 0 else 'ahead'} {span_text(abs(step_ns))}; "
        "what follows is placed after what came before"
    )

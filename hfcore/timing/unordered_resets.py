"""Clock resets in a source whose channels each have a list of timestamps, in no common order.

Nothing says which samples were written together. Channels that jump equally often, and whose runs
between the jumps cover the same times, are taken to be on one clock.
"""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from hfcore.timing.clocks import bad_timestamps
from hfcore.timing.jumps import jump_rows, possible_jumps, usual_step_ns
from hfcore.timing.resets import JoinedClock, shifted
from hfcore.timing.units import SECOND, Array

_STOPPING_NS = SECOND
"""Sensors that are stopped together end within this time, and a period, of each other."""


class _Runs:
    """A channel's valid timestamps, split at its jumps."""

    def __init__(self, raw_ns: Array) -> None:
        self.raw_ns = raw_ns
        self.rows = np.flatnonzero(~bad_timestamps(raw_ns))
        times = raw_ns[self.rows]
        self.period_ns = usual_step_ns(times)
        evident = jump_rows(times)
        self.is_evident = bool(evident)
        # A slow sensor's jump is too few periods long to be evident without the other channels.
        starts = np.array([0, *(evident or possible_jumps(times))])
        self.lengths = np.diff(starts, append=len(times))
        self.firsts = np.minimum.reduceat(times, starts)
        self.lasts = np.maximum.reduceat(times, starts)


def _run_shifts(group: list[_Runs]) -> Array:
    """The shift of each run that puts it one period after all channels' previous run."""
    firsts = np.min([runs.firsts for runs in group], axis=0)
    lasts = np.max([runs.lasts for runs in group], axis=0)
    period = min(runs.period_ns for runs in group)
    return np.cumsum(np.append(0, lasts[:-1] - firsts[1:] + period))


def _shares_clock(leader: _Runs, other: _Runs) -> bool:
    if len(leader.firsts) != len(other.firsts):
        return False
    if not ((other.firsts <= leader.lasts) & (leader.firsts <= other.lasts)).all():
        return False
    # Sensors that restarted at different moments end together only if each is joined by itself.
    ends = int(other.lasts[-1]) - int(leader.lasts[-1])
    apart = ends + int(_run_shifts([other])[-1]) - int(_run_shifts([leader])[-1])
    return abs(ends) <= abs(apart) + _STOPPING_NS + other.period_ns


def join_shared_runs(raw_ns: Mapping[str, Array]) -> dict[str, JoinedClock]:
    """The times of those channels that go through their resets together with another."""
    left = {name: _Runs(raw_ns[name]) for name in sorted(raw_ns, key=lambda n: -len(raw_ns[n]))}
    joined = {}
    while leader := next((runs for runs in left.values() if runs.is_evident), None):
        names = [n for n, runs in left.items() if runs is leader or _shares_clock(leader, runs)]
        group = {name: left.pop(name) for name in names}
        if len(group) > 1:
            shifts = _run_shifts(list(group.values()))
            for name, runs in group.items():
                joined[name] = shifted(runs.raw_ns, runs.rows, np.repeat(shifts, runs.lengths))
    return joined

"""Find the shift between two channels over a whole recording, from a few windows of it."""

from __future__ import annotations

from dataclasses import replace
from itertools import pairwise

import numpy as np

from hfcore.motion.increments import Motion, MotionSource
from hfcore.sync.offset.drift_fit import fit_offset_and_drift
from hfcore.sync.offset.outcome import NO_MOTION, FailureReason, Outcome, mirrored
from hfcore.sync.offset.window_match import Search, compare

_WINDOW_SECONDS = 20.0
_MOST_WINDOWS = 24
MOST_COSTLY_WINDOWS = 7
_CANDIDATES = 40
_WIDE_SEARCH_SECONDS = 12.0
"""A search over more seconds than this first finds a coarse shift from a single window."""
_WORST_DRIFT = 300e-6
_LONGEST_POOL = 3600.0
Window = tuple[float, float]


def measure(search: Search) -> Outcome:
    if search.high - search.low <= _WIDE_SEARCH_SECONDS:
        return _measure_in_windows(search)
    rough = _coarse_shift(search)
    if rough.failure:
        return rough
    reach = 1 + _WORST_DRIFT * min(search.ours.duration, search.theirs.duration)
    fine = _measure_in_windows(replace(search, low=rough.shift - reach, high=rough.shift + reach))
    if fine.curves and rough.curves:
        fine = replace(
            fine, curves=replace(fine.curves, shifts=rough.curves.shifts, fit=rough.curves.fit)
        )
    return fine


def _measure_in_windows(search: Search) -> Outcome:
    if search.theirs.cost and not search.ours.cost:
        # Their windows are read with a margin, which costs less for a table than for images.
        return mirrored(_measure_in_windows(search.mirrored()))
    start = max(0.0, -search.high)
    stop = min(search.ours.duration, search.theirs.duration - search.low)
    if stop <= start:
        return Outcome(search.centre, FailureReason.NO_OVERLAP)
    windows = _windows(search, start, stop)
    ours = [search.ours.read(*window) for window in windows]
    theirs = [search.theirs.read(*search.around(*window)) for window in windows]
    outcomes = [_compare(search, a, b) for a, b in zip(ours, theirs, strict=True)]
    cost = search.ours.cost
    if cost and not cost.windows and any(outcome.failure is None for outcome in outcomes):
        cost.windows += windows
    if len(outcomes) == 1:
        return outcomes[0]
    if sum(outcome.failure is None for outcome in outcomes) >= 2:
        return fit_offset_and_drift(outcomes, windows, search.ours.duration)
    best = max(outcomes, key=lambda outcome: (outcome.failure is None, outcome.evidence))
    moving = [o for o in outcomes if o.failure not in NO_MOTION]
    if best.failure is None and (len(moving) == 1 or best.evidence > 4):
        return fit_offset_and_drift(outcomes, windows, search.ours.duration)
    # Windows that are each too weak may still give enough evidence together.
    if stop - start <= _LONGEST_POOL:
        return _compare(search, Motion.joined(ours), Motion.joined(theirs))
    return best if best.failure else replace(best, failure=FailureReason.UNRELATED)


def _compare(search: Search, ours: Motion, theirs: Motion) -> Outcome:
    return compare(search, ours, lambda start, stop: theirs)


def _windows(search: Search, start: float, stop: float) -> list[Window]:
    """The window with the most motion in each of a few equal parts of the overlap."""
    cost = search.ours.cost
    if cost and cost.windows and start < cost.windows[0][1] and cost.windows[-1][0] < stop:
        return [(max(low, start), min(high, stop)) for low, high in cost.windows]
    usual = cost.samples_per_window * search.ours.period if cost else _WINDOW_SECONDS
    length = max(usual, 8, 120 * search.period)
    shortest = max(8.0, 100 * search.period)
    count = min(int((stop - start) / shortest), MOST_COSTLY_WINDOWS if cost else _MOST_WINDOWS)
    if count < 3:
        return [(start, stop)]
    cuts = np.linspace(start, stop, count + 1).tolist()
    guide, shift = (search.theirs, search.centre) if cost else (search.ours, 0.0)
    windows = []
    for low, high in pairwise(cuts):
        search.advance()
        first, last = _most_active_window(guide, low + shift, high + shift, length)
        windows.append((first - shift, last - shift))
    return windows


def _most_active_window(source: MotionSource, start: float, stop: float, length: float) -> Window:
    spare = stop - start - length
    if spare <= 0:
        return start, stop
    if source.cost:
        return start + spare / 2, stop - spare / 2
    firsts = np.linspace(start, start + spare, min(int(2 * spare / length) + 2, _CANDIDATES))
    first = max(firsts.tolist(), key=lambda at: source.read(at, at + length).activity())
    return first, first + length


def _coarse_shift(search: Search) -> Outcome:
    """Find a coarse shift by sliding one window of a channel along all of the other."""
    ours, theirs = search.ours, search.theirs
    if (bool(theirs.cost), -theirs.duration) > (bool(ours.cost), -ours.duration):
        return mirrored(_coarse_shift(search.mirrored()))
    length = max(
        2 * ours.cost.samples_per_window * ours.period if ours.cost else 3 * _WINDOW_SECONDS,
        200 * search.period,
    )
    start, stop = max(0.0, -search.high), min(ours.duration, theirs.duration - search.low)
    if stop <= start:
        return Outcome(search.centre, FailureReason.NO_OVERLAP)
    count = min(int(np.ceil((stop - start) / length - 0.25)), 5) or 1
    cuts = np.linspace(start, stop, count + 1).tolist()
    outcomes = []
    # From the middle outwards, since the ends are the likeliest to lie outside the other channel.
    for part in sorted(range(count), key=lambda part: abs(2 * part + 1 - count)):
        motion = ours.read(*_most_active_window(ours, cuts[part], cuts[part + 1], 1.25 * length))
        outcomes.append(compare(search, motion, theirs.read))
        if outcomes[-1].failure is None:
            return outcomes[-1]
    return max(outcomes, key=lambda outcome: outcome.evidence)

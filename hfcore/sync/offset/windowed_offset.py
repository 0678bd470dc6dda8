"""Find the shift between two channels over a whole recording, from a few windows of it."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import cache, lru_cache
from itertools import combinations, pairwise

import numpy as np

from hfcore.motion.increments import Motion, MotionSource
from hfcore.sync.offset.drift_fit import fit_offset_and_drift
from hfcore.sync.offset.outcome import (
    NO_MOTION,
    NOTHING_IN_COMMON,
    FailureReason,
    Outcome,
    mirrored,
)
from hfcore.sync.offset.shift_search import EXACT
from hfcore.sync.offset.window_match import Search, compare
from hfcore.timing.units import Array

_WINDOW_SECONDS = 20.0
MOST_COSTLY_WINDOWS = 7
SYSTEMATIC = 0.012
"""The systematic error from exposure, filters and interpolation, as a share of the longer period.
"""
_SHORTEST_SAMPLED_SECONDS = 15
_TRIAL_WINDOWS = 3
"""The liveliest windows are compared first. If they show nothing, the others are not read."""
_HOPELESS = 0.6
"""The evidence, where 1 is enough, that unrelated signals reach by chance."""
_CANDIDATES = 40
_WIDE_SEARCH_SECONDS = 12.0
"""A search over more seconds than this first finds a coarse shift from a single window."""
_WORST_DRIFT = 300e-6
_LONGEST_POOL = 3600.0
_PAUSE_SECONDS = 10.0
"""Pooled windows are kept this far apart, which is more than any filter reaches."""
_TIGHT = 0.001
"""A jump or a drift inside a window leaves more uncertainty than this, or an inexact fit."""
_SHORTEST_PART_SECONDS = 3
_LEAST_GAP = 0.02
"""A filter's lag makes the parts of one recording differ too, but by fewer seconds than this."""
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
    # Tables have more windows than images do, and are quick to read again.
    remembered = lru_cache(MOST_COSTLY_WINDOWS if search.ours.cost else _TRIAL_WINDOWS)
    theirs = remembered(lambda window: search.theirs.read(*search.around(*window)))
    ours = remembered(lambda window: search.ours.read(*window))
    outcome_of = cache(lambda window: _compare(search, ours(window), theirs(window)))

    def pooled(some: list[Window]) -> Outcome:
        return _pooled(search, some, list(map(ours, some)), list(map(theirs, some)))

    if search.ours.cost and not search.theirs.cost:
        liveliest = max(map(theirs, windows), key=Motion.activity)
        floor = search.theirs.floor
        if len(windows) > 1 and liveliest.activity() < 2 * floor and liveliest.is_still(floor):
            return Outcome(search.centre, FailureReason.REFERENCE_STILL)
        if len(windows) == 1 and stop - start >= _SHORTEST_SAMPLED_SECONDS:
            # Half of the samples are tried first. More cannot improve on the systematic error.
            half = _most_active_in_parts(search, start, stop, 3, (stop - start) / 6)
            found = pooled(half)
            enough = max(SYSTEMATIC * search.period, search.ours.systematic / 2)
            if found.failure is None and found.uncertainty <= enough:
                search.ours.cost.windows = half
                return found
    if len(windows) > _TRIAL_WINDOWS:
        sides = [side for side, s in ((ours, search.ours), (theirs, search.theirs)) if not s.cost]
        by_activity = sorted(windows, key=lambda w: -math.prod(s(w).activity() for s in sides))
        trial = sorted(by_activity[:_TRIAL_WINDOWS])
        if all(outcome_of(window).failure in NOTHING_IN_COMMON for window in trial):
            together = pooled(trial) if stop - start <= _LONGEST_POOL else outcome_of(trial[0])
            if together.failure in NOTHING_IN_COMMON and together.evidence < _HOPELESS:
                return together
    outcomes = list(map(outcome_of, windows))
    if len(outcomes) == 1:
        return _checked_in_parts(search, outcomes[0], ours(windows[0]), theirs(windows[0]))
    if sum(outcome.failure is None for outcome in outcomes) >= 2:
        return fit_offset_and_drift(outcomes, windows, search.ours.duration)
    best = max(outcomes, key=lambda outcome: (outcome.failure is None, outcome.evidence))
    moving = [o for o in outcomes if o.failure not in NO_MOTION]
    if best.failure is None and (len(moving) == 1 or best.evidence > 4):
        return fit_offset_and_drift(outcomes, windows, search.ours.duration)
    # Windows that are each too weak may still give enough evidence together.
    if stop - start <= _LONGEST_POOL:
        return pooled(windows)
    return best if best.failure else replace(best, failure=FailureReason.UNRELATED)


def _compare(search: Search, ours: Motion, theirs: Motion) -> Outcome:
    return compare(search, ours, lambda start, stop: theirs)


def _pooled(
    search: Search, windows: list[Window], ours: list[Motion], theirs: list[Motion]
) -> Outcome:
    """Compare several windows as one. Long pauses between them are cut out meanwhile."""
    starts, stops = np.array([search.around(*window) for window in windows]).T
    pauses = np.maximum(np.floor(starts[1:] - stops[:-1] - _PAUSE_SECONDS), 0)
    cuts = np.concatenate([[0], np.cumsum(pauses)])
    joined = (
        Motion.joined([replace(m, times=m.times - cut) for m, cut in zip(side, cuts, strict=True)])
        for side in (ours, theirs)
    )
    outcome = _compare(search, *joined)
    if not cuts[-1] or not outcome.curves:
        return outcome

    def uncut(times: Array, shift: float = 0.0) -> Array:
        later_starts = (starts - cuts - _PAUSE_SECONDS / 2)[1:] - search.centre + shift
        return np.asarray(times + cuts[later_starts.searchsorted(times)])

    curves = outcome.curves
    their_times = uncut(curves.their_times, search.centre)
    return replace(
        outcome,
        at=outcome.at + float(cuts.mean()),
        curves=replace(curves, times=uncut(curves.times), their_times=their_times),
    )


def _checked_in_parts(search: Search, whole: Outcome, ours: Motion, theirs: Motion) -> Outcome:
    """One window would average over a jump, so a loose fit is checked against its thirds."""
    tight = whole.failure is None and whole.uncertainty < _TIGHT and whole.fit > EXACT
    if tight or whole.failure not in (None, FailureReason.MOTION_REPEATS, FailureReason.TOO_SMOOTH):
        return whole
    cuts = np.linspace(ours.times[0], ours.times[-1], 4).tolist()
    if cuts[1] - cuts[0] < _SHORTEST_PART_SECONDS:
        return whole
    parts = [_compare(search, ours.between(*part), theirs) for part in pairwise(cuts)]
    good = [outcome for outcome in (whole, *parts) if outcome.failure is None]
    least = _LEAST_GAP + search.ours.systematic + search.theirs.systematic
    gaps = [
        gap
        for a, b in combinations(good, 2)
        if (gap := abs(a.shift - b.shift)) > max(2 * (a.uncertainty + b.uncertainty), least)
    ]
    return replace(whole, failure=FailureReason.OFFSETS_SCATTER, size=max(gaps)) if gaps else whole


def _windows(search: Search, start: float, stop: float) -> list[Window]:
    cost = search.ours.cost
    if cost is None:
        return _choose_windows(search, start, stop)
    if np.abs(np.subtract(cost.span, (start, stop))).sum() > 0.2 * (stop - start):
        cost.span, cost.windows = (start, stop), _choose_windows(search, start, stop)
    return [(max(a, start), min(b, stop)) for a, b in cost.windows if a < stop and start < b]


def _choose_windows(search: Search, start: float, stop: float) -> list[Window]:
    cost = search.ours.cost
    usual = cost.samples_per_window * search.ours.period if cost else _WINDOW_SECONDS
    length = max(usual, 8, 120 * search.period)
    shortest = max(8.0, 100 * search.period)
    count = min(
        int((stop - start) / shortest), MOST_COSTLY_WINDOWS if cost else search.most_windows
    )
    if count < 3:
        return [(start, stop)]
    return _most_active_in_parts(search, start, stop, count, length)


def _most_active_in_parts(
    search: Search, start: float, stop: float, count: int, length: float
) -> list[Window]:
    """The window with the most motion in each of `count` equal parts of the overlap."""
    cuts = np.linspace(start, stop, count + 1).tolist()
    guide, shift = (search.theirs, search.centre) if search.ours.cost else (search.ours, 0.0)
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

"""The shift between two channels that share only sudden events, such as claps or taps."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from hfcore.motion.increments import Motion, MotionSource
from hfcore.sync.offset.outcome import Curves, FailureReason, Outcome, mirrored
from hfcore.sync.offset.window_match import Search, thinned
from hfcore.timing.matching import runs
from hfcore.timing.units import Array

_QUIET = 0.15
"""Seconds of calm that separate two events."""
_LEAST_SIGNAL_TO_NOISE = 6.0
_SLOWEST_RISE = 0.25
_MOST_EVENTS = 40
_IMAGES_AT_EACH_END = 1800
"""The number of images read at each end of a long video, which is where people clap."""


@dataclass(frozen=True, eq=False)
class _Events:
    times: Array
    level: Array
    """The signal, scaled from 0 at rest to 1 at the strongest event."""
    onsets: Array
    rises: Array
    """How long each event took to reach its peak."""


def match_events(search: Search) -> Outcome:
    if search.ours.cost and not search.theirs.cost:
        # If the table has no event, no image needs to be read.
        return mirrored(match_events(search.mirrored()))
    if not len((ours := _events(_read(search.ours))).onsets):
        return Outcome(search.centre, FailureReason.CHANNEL_STILL)
    if not len((theirs := _events(_read(search.theirs))).onsets):
        return Outcome(search.centre, FailureReason.REFERENCE_STILL)
    slack = search.ours.period + search.theirs.period + 0.01
    slack += float(np.median(ours.rises) + np.median(theirs.rises)) / 2
    gaps = theirs.onsets - ours.onsets[:, None]
    tried = gaps[(gaps > search.low) & (gaps < search.high)]
    if not len(tried):
        return Outcome(search.centre, FailureReason.UNRELATED)
    votes = np.array([(np.abs(gaps - gap) <= slack).any(axis=1).sum() for gap in tried])
    rows, columns = np.nonzero(np.abs(gaps - tried[votes.argmax()]) <= slack)
    matched, count = gaps[rows, columns], int(votes.max())
    shift = float(np.mean(matched))
    # An event starts somewhere within a sample, and not at quite the same moment for each sensor.
    blur = (search.ours.period + search.theirs.period) / 2 + 0.002
    blur += float(np.median(ours.rises[rows] + theirs.rises[columns])) / 2
    uncertainty = float(np.hypot(blur, 2 * matched.std() / np.sqrt(count)))
    curves = _curves(ours, theirs, int(rows[0]), shift, tried, slack, search)
    outcome = Outcome(shift, None, uncertainty, float(ours.onsets[rows].mean()), curves=curves)

    ours_there = _within(ours.onsets + shift, search.theirs.duration)
    theirs_there = _within(theirs.onsets - shift, search.ours.duration)
    few, many = sorted((max(ours_there, count), max(theirs_there, count)))
    overlap = min(search.ours.duration, search.theirs.duration - shift) - max(0.0, -shift)
    # How many shifts in the search would match as many events by luck alone.
    hit = min(2 * slack * many / max(overlap, slack), 1)
    chance_matches = (search.high - search.low) / (2 * slack) * math.comb(few, count) * hit**count
    rivals = tried[(np.abs(tried - shift) > 2 * slack) & (votes >= count)]
    if count == 1:
        alone = len(ours.onsets) == len(theirs.onsets) == 1 and chance_matches <= 0.3
        if alone:
            failure = None
        elif few == 1:
            failure = FailureReason.LONE_EVENT
        else:
            failure = FailureReason.UNRELATED
    elif len(rivals) and 2 * count > few:
        return replace(
            outcome, failure=FailureReason.MOTION_REPEATS, size=float(np.abs(rivals - shift).min())
        )
    else:
        unlikely = chance_matches < (0.1 if count == many else 0.01 * count)
        failure = None if unlikely and 2 * count > few else FailureReason.UNRELATED
    return replace(outcome, failure=failure)


def _within(times: Array, duration: float) -> int:
    return int(np.count_nonzero((times >= 0) & (times <= duration)))


def _read(source: MotionSource) -> Motion:
    reach = _IMAGES_AT_EACH_END * source.period
    if not source.cost or source.duration <= 2 * reach:
        return source.read(0, source.duration)
    ends = (0, reach), (source.duration - reach, source.duration)
    return Motion.joined([source.read(*end) for end in ends])


def _events(motion: Motion) -> _Events:
    times = (motion.times[1:] + motion.times[:-1]) / 2
    level = motion.steps[:, 0] / np.maximum(np.diff(motion.times), motion.period)
    known = np.isfinite(level)
    times = times[known]
    level = level[known]
    none = np.zeros(0)
    if len(level) < 8 or np.ptp(level) == 0:
        return _Events(times, level, none, none)
    rest, busy = np.percentile(level, (50, 80))
    level = np.maximum(level - rest, 0) / ((level.max() - rest) or 1)
    noise = float(np.percentile(level, 80)) if busy > rest else 0.0
    bursts = runs(level > max(_LEAST_SIGNAL_TO_NOISE * noise, 0.12))
    apart = times[bursts[1:, 0]] - times[bursts[:-1, 1] - 1] > max(_QUIET, 2.5 * motion.period)
    found = []
    groups = np.split(bursts, np.flatnonzero(apart) + 1) if len(bursts) else []
    for group in groups:
        first, last = int(group[0, 0]), int(group[-1, 1])
        burst = level[first:last]
        onset, top = (first + int(np.argmax(burst >= share * burst.max())) for share in (0.25, 0.7))
        if first and times[top] - times[first] <= _SLOWEST_RISE and burst.max() > 12 * noise:
            found.append((burst.max(), times[onset], times[top] - times[first]))
    strongest = np.array(sorted(found)[-_MOST_EVENTS:]).reshape(-1, 3)
    _, onsets, rises = strongest[np.argsort(strongest[:, 1])].T
    return _Events(times, level, onsets, rises)


def _curves(
    ours: _Events,
    theirs: _Events,
    row: int,
    shift: float,
    gaps: Array,
    slack: float,
    search: Search,
) -> Curves:
    at = ours.onsets[row]
    a, b = (np.abs(times - at - 3) < 6 for times in (ours.times, theirs.times - shift))
    around = gaps[:, None] + slack * np.linspace(-3, 3, 13)
    shifts = np.unique(np.concatenate([[search.low, search.high], around.ravel()]))
    fit = np.zeros(len(shifts))
    for gap in gaps.tolist():
        fit += np.exp(-2 * ((shifts - gap) / slack) ** 2)
    fit /= max(min(len(ours.onsets), len(theirs.onsets)), fit.max())
    curves = ours.times[a], ours.level[a], theirs.times[b], theirs.level[b]
    return Curves(*curves, *thinned(shifts, fit))

"""Turn an outcome into a correction for a channel's raw timestamps, and into a sentence."""

from __future__ import annotations

import math
from dataclasses import KW_ONLY, dataclass, field

import numpy as np

from hfcore.model.channel import Channel
from hfcore.model.frame import Hyperframe
from hfcore.sync.offset.outcome import NO_MOTION, Curves, FailureReason, Outcome
from hfcore.sync.offset.shift_search import peaks
from hfcore.sync.offset.wording import brief_text, failure_text, result_text
from hfcore.timing.clocks import Correction
from hfcore.timing.units import SECOND, Array

_MOST_CANDIDATES = 5
_AS_HIGH = 0.97


@dataclass(frozen=True, eq=False)
class Evidence:
    """Both motion curves on one scale, over a window with motion, and the fit at each shift."""

    times_ns: Array
    """The times of `motion`, on the channel's uncorrected clock."""
    motion: Array
    reference_times_ns: Array
    """The times of `reference_motion`, on the reference's corrected clock."""
    reference_motion: Array
    shifts: Array
    """Total offsets, in seconds."""
    fit: Array
    """The quality of the fit at each shift, from 0 to 1."""
    _: KW_ONLY
    reference: str = ""
    """The channel that `reference_motion` is from. A sensor may be reached through another."""


@dataclass(frozen=True)
class Estimate:
    """The offset and drift of a channel's clock against a reference's."""

    offset: float
    """Seconds to add to the channel's raw timestamps, whatever correction it has now."""
    uncertainty: float
    """Half the width of the 95% interval, in seconds. Infinite if nothing was found."""
    drift_ppm: float
    """The drift, counted from the channel's first timestamp.

    If no drift was measured, it is that of the current correction.
    """
    reliable: bool
    reason: str
    """Why it is not reliable; empty if it is."""
    channel: str
    reference: str
    residual: float
    """Seconds still to add on top of the present correction, in the middle of the channel."""
    sentence: str
    evidence: Evidence | None = field(default=None, repr=False, compare=False)
    suspect_ns: tuple[int, int] | None = field(default=None, repr=False)
    """A time range where the clock is certainly wrong but no correction fits, as at a jump."""
    _: KW_ONLY
    readout: float | None = None
    """A rolling shutter's seconds from its top row to its bottom. `offset` is the middle row's."""
    largest_residual: float = field(default=0.0, repr=False)
    """The size of the residual at the worse end of the channel, where a drift adds to it."""
    candidates: tuple[float, ...] = field(default=(), repr=False)
    """If it is not reliable, the values of `offset` that fit best, the best first."""
    notes: tuple[str, ...] = field(default=(), repr=False)
    """Sentences on what was compared, whether the answers agree, and what may explain them."""
    failure: FailureReason | None = field(default=None, repr=False, compare=False)

    def __str__(self) -> str:
        return self.sentence

    @property
    def brief(self) -> str:
        """The result in a few words, such as `81 ± 8 ms early`."""
        if not self.reliable:
            return "cannot tell"
        if abs(self.residual) <= self.uncertainty < self.largest_residual:
            return "drifting"
        return brief_text(self.residual, self.uncertainty)

    @property
    def correction(self) -> Correction:
        return Correction(round(self.offset * SECOND), self.drift_ppm)


def estimate_from(
    frame: Hyperframe, name: str, reference: str, outcome: Outcome, through: str, doubt: str = ""
) -> Estimate:
    """From an outcome against `reference` in corrected time.

    `through` is the channel that its curves and its failure are about. `doubt` is a reason not to
    rely on an outcome that has no failure of its own.
    """
    channel = frame.channels[name]
    timebase, now = channel.timebase, channel.timebase.correction
    (first, last), their_first = timebase.ends, frame.channels[reference].timebase.ends[0]

    def residual_at(corrected_ns: int) -> float:
        since = (corrected_ns - first) / SECOND - outcome.at
        return (their_first - first) / SECOND + outcome.shift + outcome.drift * since

    residual = residual_at((first + last) // 2)
    largest = max(abs(residual_at(first)), abs(residual_at(last)))
    offset = now.offset_ns / SECOND + residual_at(timebase.first_ns + now.offset_ns)
    drift_ppm = now.drift_ppm + outcome.drift * (1e6 + now.drift_ppm)
    # Keep an existing correction if the new fit differs from it only by noise.
    if now and largest < outcome.uncertainty / 2 and outcome.failure is None:
        offset = now.offset_ns / SECOND
        drift_ppm = now.drift_ppm
        residual = largest = 0.0
    reason = doubt or failure_text(outcome, name, through, residual, first - frame._zero_ns)
    if reason:
        sentence = f"{name} cannot be timed against {reference}: {reason}"
    else:
        sentence = result_text(
            name, reference, residual, outcome, drift_ppm - now.drift_ppm, bool(now)
        )
    start, stop = (first + round(time * SECOND) for time in outcome.between)
    suspect = {
        FailureReason.OFFSET_JUMPS: (start, stop),
        FailureReason.AT_SEARCH_EDGE: (first, last + 1),
        None: None,
    }
    curves = outcome.curves
    doubtful = bool(reason) and outcome.failure not in NO_MOTION
    evidence = _evidence(curves, channel, their_first, drift_ppm, through) if curves else None
    return Estimate(
        offset=float(offset),
        uncertainty=float(outcome.uncertainty),
        drift_ppm=float(drift_ppm),
        reliable=not reason,
        reason=reason,
        channel=name,
        reference=reference,
        residual=float(residual),
        sentence=sentence,
        evidence=evidence,
        suspect_ns=suspect.get(outcome.failure),
        largest_residual=float(largest),
        candidates=_candidates(evidence, now) if evidence and doubtful else (),
        failure=outcome.failure,
    )


def unmeasured(channel: Channel, name: str, reference: str, reason: str) -> Estimate:
    now = channel.timebase.correction
    sentence = f"{name} cannot be timed against {reference}: {reason}"
    numbers = now.offset_ns / SECOND, math.inf, now.drift_ppm
    return Estimate(*numbers, False, reason, name, reference, 0.0, sentence)


def _candidates(evidence: Evidence, now: Correction) -> tuple[float, ...]:
    """The highest peaks of the fit, each placed between its samples by a parabola."""
    shifts, fit = evidence.shifts, evidence.fit
    rows, best = peaks(fit), fit.max(initial=0)
    rows = rows[fit[rows] >= best / 2]
    # Of the peaks that are equally high, the nearest to the present correction is the likeliest.
    heights = np.minimum(fit[rows], _AS_HIGH * best)
    distances = np.abs(shifts[rows] - now.offset_ns / SECOND)
    rows = rows[np.lexsort((distances, -heights))][:_MOST_CANDIDATES]
    before, top, after = fit[rows - 1], fit[rows], fit[rows + 1]
    steps = (before - after) / (2 * (before - 2 * top + after))
    return tuple((shifts[rows] + steps * (shifts[rows + 1] - shifts[rows - 1]) / 2).tolist())


def _evidence(
    curves: Curves, channel: Channel, their_first: int, drift_ppm: float, reference: str
) -> Evidence:
    timebase, now = channel.timebase, channel.timebase.correction
    first = timebase.ends[0]
    since = (curves.times * SECOND + (first - now.offset_ns - timebase.first_ns)) / (
        1 + now.drift_ppm * 1e-6
    )
    # The shifts were measured in this window, but an offset is defined at the first timestamp.
    gained = (drift_ppm - now.drift_ppm) * 1e-6 * (since.mean() / SECOND if len(since) else 0)
    return Evidence(
        timebase.first_ns + np.rint(since).astype(np.int64),
        curves.ours,
        their_first + np.rint(curves.their_times * SECOND).astype(np.int64),
        curves.theirs,
        curves.shifts + (their_first - first + now.offset_ns) / SECOND - gained,
        curves.fit,
        reference=reference,
    )

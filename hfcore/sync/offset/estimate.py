"""Turn an outcome into a correction for a channel's raw timestamps, and into a sentence."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

import numpy as np

from hfcore.model.channel import Channel
from hfcore.model.frame import Hyperframe
from hfcore.sync.offset.outcome import Curves, FailureReason, Outcome
from hfcore.timing.clocks import Correction
from hfcore.timing.units import SECOND, Array, clock_text, span_text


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

    def __str__(self) -> str:
        return self.sentence

    @property
    def correction(self) -> Correction:
        return Correction(round(self.offset * SECOND), self.drift_ppm)


def estimate_from(frame: Hyperframe, name: str, reference: str, outcome: Outcome) -> Estimate:
    channel = frame.channels[name]
    timebase, now = channel.timebase, channel.timebase.correction
    (first, last), their_first = timebase.ends, frame.channels[reference].timebase.ends[0]

    def residual_at(corrected_ns: int) -> float:
        since = (corrected_ns - first) / SECOND - outcome.at
        return (their_first - first) / SECOND + outcome.shift + outcome.drift * since

    residual = residual_at((first + last) // 2)
    offset = now.offset_ns / SECOND + residual_at(timebase.first_ns + now.offset_ns)
    drift_ppm = now.drift_ppm + outcome.drift * (1e6 + now.drift_ppm)
    # Keep an existing correction if the new fit differs from it only by noise.
    settled = max(abs(residual_at(first)), abs(residual_at(last))) < outcome.uncertainty / 2
    if now and settled and outcome.failure is None:
        offset = now.offset_ns / SECOND
        drift_ppm = now.drift_ppm
        residual = 0.0
    reason = _reason(outcome, name, reference, residual, first - frame._zero_ns)
    if reason:
        sentence = f"{name} cannot be timed against {reference}: {reason}"
    else:
        sentence = _sentence(
            name, reference, residual, outcome, drift_ppm - now.drift_ppm, bool(now)
        )
    start, stop = (first + round(time * SECOND) for time in outcome.between)
    suspect = {
        FailureReason.OFFSET_JUMPS: (start, stop),
        FailureReason.AT_SEARCH_EDGE: (first, last + 1),
        None: None,
    }
    curves = outcome.curves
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
        evidence=_evidence(curves, channel, their_first, drift_ppm) if curves else None,
        suspect_ns=suspect.get(outcome.failure),
    )


def unmeasured(channel: Channel, name: str, reference: str, reason: str) -> Estimate:
    now = channel.timebase.correction
    sentence = f"{name} cannot be timed against {reference}: {reason}"
    numbers = now.offset_ns / SECOND, math.inf, now.drift_ppm
    return Estimate(*numbers, False, reason, name, reference, 0.0, sentence)


def offset_text(seconds: float) -> str:
    """Format an offset to a tenth of a millisecond, however large it is."""
    size = abs(seconds)
    return f"{size * 1000:.1f} ms" if size < 1 else f"{size:,.4f} s"


def _sentence(
    name: str, reference: str, residual: float, outcome: Outcome, drift_ppm: float, corrected: bool
) -> str:
    within = offset_text(math.ceil(outcome.uncertainty * 1e4) / 1e4)
    drifting = f", and its clock {'loses' if drift_ppm > 0 else 'gains'} {abs(drift_ppm):.1f} ppm"
    tail = drifting if abs(drift_ppm) >= 0.05 else ""
    if abs(residual) <= outcome.uncertainty:
        where = " in the middle" if tail else ""
        return f"{name} is in sync with {reference}{where}, ±{within}{tail}"
    how = f"{offset_text(residual)} {'late' if residual < 0 else 'early'}"
    still = "still " if corrected else ""
    return f"{name} is {still}stamped {how} against {reference}, ±{within}{tail}"


def _reason(outcome: Outcome, name: str, reference: str, residual: float, lead_ns: int) -> str:
    start, stop = (clock_text(lead_ns + round(time * SECOND)) for time in outcome.between)
    size = span_text(abs(outcome.size) * SECOND)
    again = f" ({size} apart)" if outcome.size else ""
    return {
        None: "",
        FailureReason.NO_OVERLAP: (
            'they do not overlap for long enough; if their clocks are unrelated, search "all"'
        ),
        FailureReason.TOO_SHORT: "the recording is too short, with too little motion to tell",
        FailureReason.TOO_FEW_READABLE: (
            "too few samples can be read, or the images have too little texture to track"
        ),
        FailureReason.CHANNEL_STILL: f"{name} shows too little motion",
        FailureReason.REFERENCE_STILL: f"{reference} shows too little motion",
        FailureReason.UNRELATED: "their motions seem unrelated at every shift in the search",
        FailureReason.TOO_SMOOTH: "there is too little fast motion to determine the offset",
        FailureReason.MOTION_REPEATS: (
            f"the motion repeats, so several shifts fit equally well{again}"
        ),
        FailureReason.AT_SEARCH_EDGE: (
            "the best fit lies at or beyond the edge of the search, "
            f"near {span_text(residual * SECOND)}; search wider"
        ),
        FailureReason.OFFSET_JUMPS: (
            f"the offset jumps by {size} between {start} and {stop}, so no single correction fits"
        ),
        FailureReason.OFFSETS_SCATTER: f"parts of the motion give offsets up to {size} apart",
        FailureReason.PARTIAL_FIT: (
            f"they fit only from {start} to {stop}, so a clock may jump there; search wider"
        ),
        FailureReason.LONE_EVENT: (
            "only one sudden event is shared, and nothing confirms that it is the same one"
        ),
    }[outcome.failure]


def _evidence(curves: Curves, channel: Channel, their_first: int, drift_ppm: float) -> Evidence:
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
    )

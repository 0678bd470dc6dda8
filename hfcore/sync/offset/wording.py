"""Offsets, and the reasons that they cannot be measured, in words."""

from __future__ import annotations

import math

from hfcore.sync.offset.outcome import FailureReason, Outcome
from hfcore.timing.units import SECOND, clock_text, span_text

_LONG_SECONDS = 10
"""From here on, an offset with all its digits and its uncertainty is no longer brief."""


def offset_text(seconds: float) -> str:
    """Format an offset to a tenth of a millisecond, however large it is."""
    size = abs(seconds)
    return f"{size * 1000:.1f} ms" if size < 1 else f"{size:,.4f} s"


def result_text(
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


def rounded_text(seconds: float, uncertainty: float) -> str:
    """`81 ± 8 ms`, with no more digits than the uncertainty allows."""
    if seconds >= 1:
        return f"{seconds:,.3f} s ± {_milliseconds(uncertainty)} ms"
    return f"{seconds * 1000:.{int(uncertainty < 0.003)}f} ± {_milliseconds(uncertainty)} ms"


def _milliseconds(uncertainty: float) -> str:
    if uncertainty < 0.003:
        return f"{math.ceil(uncertainty * 1e4) / 10:.1f}"
    return f"{uncertainty * 1000:,.0f}"


def brief_text(residual: float, uncertainty: float) -> str:
    if abs(residual) <= uncertainty:
        return f"in sync, ± {_milliseconds(uncertainty)} ms"
    size = abs(residual)
    amount = rounded_text(size, uncertainty) if size < _LONG_SECONDS else span_text(size * SECOND)
    return f"{amount} {'late' if residual < 0 else 'early'}"


def stabilisation_text(camera: str, other: str) -> str:
    return (
        f"{camera} turns much less than {other}. If they are on one body, the likely cause is "
        "electronic stabilisation; record with it off"
    )


def failure_text(outcome: Outcome, name: str, reference: str, residual: float, lead_ns: int) -> str:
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
            "too few samples can be used: they are missing, or have too few corners or points"
        ),
        FailureReason.CHANNEL_STILL: f"{name} shows too little motion",
        FailureReason.REFERENCE_STILL: f"{reference} shows too little motion",
        FailureReason.UNRELATED: "their motions seem unrelated at every shift in the search",
        FailureReason.TOO_SMOOTH: "there is too little fast motion to determine the offset",
        FailureReason.MOTION_REPEATS: (
            f"the motion repeats, so several shifts fit equally well{again}; "
            "try one, or search a narrower range"
        ),
        FailureReason.AT_SEARCH_EDGE: (
            "the best fit lies at or beyond the edge of the search, "
            f"near {span_text(residual * SECOND)}; search wider"
        ),
        FailureReason.OFFSET_JUMPS: (
            f"the offset jumps by {size} between {start} and {stop}, so no single correction fits"
        ),
        FailureReason.OFFSETS_SCATTER: (
            f"parts of the motion give offsets up to {size} apart, as when a clock jumps or wanders"
        ),
        FailureReason.PARTIAL_FIT: (
            f"they fit only from {start} to {stop}, so a clock may jump there; search wider"
        ),
        FailureReason.LONE_EVENT: (
            "only one sudden event is shared, and nothing confirms that it is the same one"
        ),
        FailureReason.CHANNEL_TURNS_LESS: stabilisation_text(name, reference),
        FailureReason.REFERENCE_TURNS_LESS: stabilisation_text(reference, name),
    }[outcome.failure]

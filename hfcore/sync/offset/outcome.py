"""The result of comparing two motion signals, before it is turned into an `Estimate`."""

from __future__ import annotations

from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Any

from hfcore.timing.units import Array


class FailureReason(Enum):
    NO_OVERLAP = auto()
    """The two channels do not overlap for long enough."""
    TOO_SHORT = auto()
    TOO_FEW_READABLE = auto()
    """Too few samples of one channel can be read or tracked."""
    CHANNEL_STILL = auto()
    REFERENCE_STILL = auto()
    UNRELATED = auto()
    TOO_SMOOTH = auto()
    MOTION_REPEATS = auto()
    AT_SEARCH_EDGE = auto()
    OFFSET_JUMPS = auto()
    OFFSETS_SCATTER = auto()
    PARTIAL_FIT = auto()
    LONE_EVENT = auto()
    CHANNEL_TURNS_LESS = auto()
    """A camera or lidar turns much less than the sensor that it is compared with."""
    REFERENCE_TURNS_LESS = auto()


NO_MOTION = (
    FailureReason.NO_OVERLAP,
    FailureReason.TOO_SHORT,
    FailureReason.TOO_FEW_READABLE,
    FailureReason.CHANNEL_STILL,
    FailureReason.REFERENCE_STILL,
)
NOTHING_IN_COMMON = (*NO_MOTION, FailureReason.UNRELATED)
NO_EVIDENCE = (
    *NOTHING_IN_COMMON,
    FailureReason.TOO_SMOOTH,
    FailureReason.CHANNEL_TURNS_LESS,
    FailureReason.REFERENCE_TURNS_LESS,
)
"""Failures that say nothing about the clocks, so that another motion may be tried."""
_OTHER_SIDE: dict[FailureReason | None, FailureReason] = {
    FailureReason.CHANNEL_STILL: FailureReason.REFERENCE_STILL,
    FailureReason.REFERENCE_STILL: FailureReason.CHANNEL_STILL,
    FailureReason.CHANNEL_TURNS_LESS: FailureReason.REFERENCE_TURNS_LESS,
    FailureReason.REFERENCE_TURNS_LESS: FailureReason.CHANNEL_TURNS_LESS,
}


@dataclass(frozen=True, eq=False)
class Curves:
    """The curves that are plotted so that a person can verify a shift."""

    times: Array
    ours: Array
    their_times: Array
    theirs: Array
    shifts: Array
    fit: Array


@dataclass(frozen=True, eq=False)
class Outcome:
    """Our time `t` corresponds to their time `t + shift + drift * (t - at)`, in seconds.

    "Ours" is the channel that is being measured, and "theirs" is the reference.
    """

    shift: float
    failure: FailureReason | None = None
    uncertainty: float = float("inf")
    at: float = 0.0
    drift: float = 0.0
    evidence: float = 0.0
    fit: float = 0.0
    curves: Curves | None = None
    size: float = 0.0
    """The distance to a competing shift, or the size of the jump or of the scatter."""
    between: tuple[float, float] = (0.0, 0.0)
    """In our time, the range that contains the jump, or the range that matches."""
    largest_drift: float = float("inf")
    """If no drift was found, the largest that could have gone unseen."""

    def their_time(self, our_time: float) -> float:
        return our_time + self.shift + self.drift * (our_time - self.at)


def mirrored(outcome: Outcome) -> Outcome:
    """The same outcome, seen from the other channel."""
    shift, curves = outcome.shift, outcome.curves
    return replace(
        outcome,
        shift=-shift,
        failure=_OTHER_SIDE.get(outcome.failure, outcome.failure),
        at=outcome.at + shift,
        drift=1 / (1 + outcome.drift) - 1,
        size=-outcome.size if outcome.failure is FailureReason.OFFSET_JUMPS else outcome.size,
        between=(outcome.between[0] + shift, outcome.between[1] + shift),
        curves=curves
        and Curves(
            curves.their_times,
            curves.theirs,
            curves.times,
            curves.ours,
            -curves.shifts[::-1],
            curves.fit[::-1],
        ),
    )


def retimed(outcome: Outcome, our_rate: float, their_start: float, their_rate: float) -> Outcome:
    """The same outcome on other clocks.

    Our time `t` becomes `our_rate * t`, and their time `t` becomes `their_start + their_rate * t`.
    """

    def shift_at(our_time: float, shift: Any) -> Any:
        return their_start + their_rate * shift + (their_rate - our_rate) * our_time

    curves = outcome.curves
    return replace(
        outcome,
        shift=shift_at(outcome.at, outcome.shift),
        at=our_rate * outcome.at,
        drift=(1 + outcome.drift) * (their_rate / our_rate) - 1,
        between=(our_rate * outcome.between[0], our_rate * outcome.between[1]),
        curves=curves
        and replace(
            curves,
            times=our_rate * curves.times,
            their_times=their_start + their_rate * curves.their_times,
            shifts=shift_at(curves.times.mean() if len(curves.times) else 0, curves.shifts),
        ),
    )

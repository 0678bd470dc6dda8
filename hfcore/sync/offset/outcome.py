"""The result of comparing two motion signals, before it is turned into an `Estimate`."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto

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


NO_MOTION = (
    FailureReason.NO_OVERLAP,
    FailureReason.TOO_SHORT,
    FailureReason.TOO_FEW_READABLE,
    FailureReason.CHANNEL_STILL,
    FailureReason.REFERENCE_STILL,
)
NOTHING_IN_COMMON = (*NO_MOTION, FailureReason.UNRELATED)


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

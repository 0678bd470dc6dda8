"""What comparing two motions came to, before it is put into words."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto

from hfcore.timing.units import Array


class FailureReason(Enum):
    NO_OVERLAP = auto()
    """They do not overlap for long enough."""
    TOO_SHORT = auto()
    TOO_FEW_READABLE = auto()
    """Too little of one of them can be read or tracked."""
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
    """What a person needs to see to believe a shift."""

    times: Array
    ours: Array
    their_times: Array
    theirs: Array
    shifts: Array
    fit: Array


@dataclass(frozen=True, eq=False)
class Outcome:
    """At our time `t`, theirs is `t + shift + drift * (t - at)`. All are in seconds."""

    shift: float
    failure: FailureReason | None = None
    uncertainty: float = float("inf")
    at: float = 0.0
    drift: float = 0.0
    evidence: float = 0.0
    fit: float = 0.0
    curves: Curves | None = None
    size: float = 0.0
    """How far the rival is, or how large the jump or the scatter."""
    between: tuple[float, float] = (0.0, 0.0)
    """On our times: where the jump is, or the part that fits."""

"""Compare every motion that two channels share, or a channel with itself."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from hfcore.model.channel import Channel
from hfcore.motion.increments import Motion
from hfcore.sync.offset.events import match_events
from hfcore.sync.offset.motion_signals import MotionSignals, Part
from hfcore.sync.offset.outcome import (
    NO_EVIDENCE,
    FailureReason,
    Outcome,
    mirrored,
    retimed,
)
from hfcore.sync.offset.pairings import EVENTS, TURNING, Pairing
from hfcore.sync.offset.rolling_shutter import RollingShutter, find_rolling_shutter
from hfcore.sync.offset.window_match import Search
from hfcore.sync.offset.windowed_offset import SYSTEMATIC, measure
from hfcore.timing.units import SECOND

_WINDOWS_FOR_A_LAG = 6
_WINDOWS_FOR_A_CONVENTION = 3
_LONG_SECONDS = 60
_STABILISED = 0.25
"""Even a fisheye's image moves by a larger share of the rotation than this."""
_LEAST_TURNING_RAD_S = 0.01
_FASTEST_RAD_S = 10
"""A gyro without a unit that reads more than this is not in radians."""

Clock = tuple[str, Part]
"""One part of one channel."""


@dataclass(frozen=True, eq=False)
class Comparison:
    ours: Clock
    theirs: Clock
    motion: str
    outcome: Outcome
    """In uncorrected seconds from each channel's first sample, so no correction outdates it."""
    drift: float = 0.0
    """The drift that was measured on top of the corrections of that time."""
    seconds: float = 0.0
    """How long the shorter channel lasts."""
    narrow: bool = False
    """Whether equally good fits outside the search were ignored."""
    stabilised: str = ""
    """The name of a camera that turns much less than the other channel."""

    @property
    def reliable(self) -> bool:
        return self.outcome.failure is None

    def mirrored(self) -> Comparison:
        return replace(
            self,
            ours=self.theirs,
            theirs=self.ours,
            outcome=mirrored(self.outcome),
            drift=-self.drift,
        )


def within_channel(
    ours: Clock, theirs: Clock, shift: float = 0, uncertainty: float = 0
) -> Comparison:
    """A known relation between two parts of one channel."""
    return Comparison(ours, theirs, "", Outcome(shift, None, uncertainty, largest_drift=0))


def rate_of(channel: Channel) -> float:
    """Corrected seconds for each uncorrected second."""
    return 1 + channel.timebase.correction.drift_ppm * 1e-6


class Comparer:
    def __init__(self, advance: Callable[[], None], narrow: bool) -> None:
        self._advance = advance
        self._narrow = narrow
        self.shutters: dict[str, RollingShutter | None] = {}
        """For each camera that was timed well enough to tell; `None` for a global shutter."""

    def compare(
        self, ours: MotionSignals, theirs: MotionSignals, ways: Sequence[Pairing], reach: float
    ) -> list[Comparison]:
        """`reach` is how far to search on either side of the present corrections."""
        found: list[Comparison] = []
        for pairing in ways:
            limits = _shift_limits(ours.channel, theirs.channel, reach)
            if not pairing.last_resort or all(c.outcome.failure in NO_EVIDENCE for c in found):
                found.append(self._compare(ours, theirs, pairing, limits))
        return found

    def _compare(
        self,
        ours: MotionSignals,
        theirs: MotionSignals,
        pairing: Pairing,
        limits: tuple[float, float],
    ) -> Comparison:
        clocks = (ours.name, pairing.ours.part), (theirs.name, pairing.theirs.part)
        if limits[0] >= limits[1]:
            return Comparison(*clocks, pairing.motion, Outcome(0, FailureReason.NO_OVERLAP))
        searches = [
            Search(own, other, *limits, pairing.least_fit, self._advance, self._narrow)
            for own in pairing.ours.sources()
            for other in pairing.theirs.sources()
        ]
        if ours is theirs:
            searches = [replace(s, narrow=False, most_windows=_WINDOWS_FOR_A_LAG) for s in searches]
        if pairing.motion == EVENTS:
            search, outcome = searches[0], match_events(searches[0])
        else:
            search, outcome = _best_outcome(_shortlist(searches))
        if ours is theirs:
            outcome = _as_lag(outcome)
        stabilised = ""
        if pairing.motion == TURNING and ours.is_camera != theirs.is_camera:
            if ours.is_camera:
                outcome, less = self._look_at_camera(ours, search, outcome)
            else:
                seen, less = self._look_at_camera(theirs, search.mirrored(), mirrored(outcome))
                outcome = replace(outcome, failure=mirrored(seen).failure)
            if less:
                stabilised = ours.name if ours.is_camera else theirs.name
        raw = retimed(outcome, 1 / rate_of(ours.channel), 0, 1 / rate_of(theirs.channel))
        seconds = min(search.ours.duration, search.theirs.duration)
        return Comparison(
            *clocks, pairing.motion, raw, outcome.drift, seconds, search.narrow, stabilised
        )

    def _look_at_camera(
        self, camera: MotionSignals, search: Search, outcome: Outcome
    ) -> tuple[Outcome, bool]:
        """Check for stabilisation and a rolling shutter. Returns whether it is stabilised too."""
        if _turns_much_less(search, outcome):
            if outcome.failure is FailureReason.CHANNEL_STILL:
                return outcome, True
            return replace(outcome, failure=FailureReason.CHANNEL_TURNS_LESS), True
        if outcome.failure is None and camera.name not in self.shutters:
            self.shutters[camera.name] = find_rolling_shutter(camera.flow, search, outcome)
        return outcome, False


def _shift_limits(ours: Channel, theirs: Channel, reach: float) -> tuple[float, float]:
    """The shifts to search, between times that count from each channel's first timestamp."""
    (first, last), (their_first, their_last) = ours.timebase.ends, theirs.timebase.ends
    centre = (first - their_first) / SECOND
    low = max(centre - reach, (first - last) / SECOND)
    return low, min(centre + reach, (their_last - their_first) / SECOND)


def _as_lag(outcome: Outcome) -> Outcome:
    """Columns of one channel share a clock. Where their shift varies, a filter's lag does."""
    varies = outcome.failure in (FailureReason.OFFSET_JUMPS, FailureReason.OFFSETS_SCATTER)
    if varies and math.isfinite(outcome.uncertainty):
        uncertainty = math.hypot(outcome.uncertainty, outcome.size)
        outcome = replace(outcome, failure=None, uncertainty=uncertainty)
    return replace(outcome, drift=0.0, largest_drift=0.0)


def _shortlist(searches: list[Search]) -> list[Search]:
    """Of long tables, a few windows are enough to choose between a quaternion's conventions."""
    first = searches[0]
    long = min(first.ours.duration, first.theirs.duration) > _LONG_SECONDS
    conventions = len(searches) > 1 and all(search.period == first.period for search in searches)
    if not (long and conventions) or first.ours.cost or first.theirs.cost:
        return searches
    best, _ = _best_outcome([replace(s, most_windows=_WINDOWS_FOR_A_CONVENTION) for s in searches])
    return [replace(best, most_windows=first.most_windows)]


def _best_outcome(searches: list[Search]) -> tuple[Search, Outcome]:
    tried = [(search, measure(search)) for search in searches]
    search, outcome = max(tried, key=lambda pair: pair[1].evidence)
    # For small rotations every quaternion convention correlates, but the right one fits best.
    close = [(s, o) for s, o in tried if not o.failure and o.evidence >= 0.75 * outcome.evidence]
    if close and outcome.failure in (None, FailureReason.TOO_SMOOTH):
        search, outcome = min(close, key=lambda pair: pair[1].uncertainty)
    floor = max(SYSTEMATIC * search.period, 5e-5)
    lead = math.hypot(search.ours.systematic, search.theirs.systematic)
    outcome = replace(outcome, uncertainty=math.hypot(outcome.uncertainty, floor, lead))
    return search, outcome


def _turns_much_less(search: Search, outcome: Outcome) -> bool:
    """Whether our side, a camera, shows only a small share of the other side's quick turning."""
    if outcome.curves is None or len(outcome.curves.times) < 2:
        return False
    start, stop = outcome.curves.times[[0, -1]].tolist()
    if search.ours.cost and search.ours.cost.windows:
        start, stop = min(search.ours.cost.windows, key=lambda w: abs(w[0] - start))
    stop = min(stop, start + 30)
    ours = search.ours.read(start, stop)
    theirs = search.theirs.read(start + outcome.shift, stop + outcome.shift)
    if theirs.is_still(search.theirs.floor) or np.isnan(ours.steps[:, 0]).mean() > 0.5:
        return False
    own, other = (_quick_turning(motion, max(search.period, 0.04)) for motion in (ours, theirs))
    if search.theirs.radians is None:
        fastest = np.nanmax(np.abs(theirs.steps[:, : theirs.main]).T / np.diff(theirs.times))
        in_degrees = outcome.failure is None and _STABILISED < np.degrees(own) / (other or 1) < 3
        if fastest > _FASTEST_RAD_S or in_degrees:
            return False
    other *= search.theirs.radians or 1
    return other > _LEAST_TURNING_RAD_S and own < _STABILISED * other


def _quick_turning(motion: Motion, scale: float) -> float:
    """The root mean square rate of the shaking that a stabiliser would remove."""
    edges = np.arange(motion.times[0], motion.times[-1], scale / 2)
    rates, known = motion.band(edges, scale, depth=6)
    return float(np.sqrt((rates[known] ** 2).sum(axis=1).mean())) if known.any() else 0.0

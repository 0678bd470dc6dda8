"""Measuring one channel's clock against another's, from the motion that both recorded."""

from __future__ import annotations

import math
from dataclasses import replace

from hfcore.errors import HyperframeError, Progress, no_progress
from hfcore.model.channel import Channel
from hfcore.model.columns import is_command
from hfcore.model.frame import Hyperframe
from hfcore.model.frame_data import sensors
from hfcore.sync.offset.estimate import Estimate, Evidence, estimate_from, unmeasured
from hfcore.sync.offset.events import match_events
from hfcore.sync.offset.motion_signals import (
    FEWEST_SAMPLES,
    Columns,
    MotionSignals,
    Pairing,
    pairings,
)
from hfcore.sync.offset.outcome import NOTHING_IN_COMMON, FailureReason, Outcome
from hfcore.sync.offset.window_match import Search
from hfcore.sync.offset.windowed_offset import images_needed, measure
from hfcore.timing.units import SECOND, Duration, duration_ns

__all__ = ["Estimate", "Evidence", "estimate_offset", "references"]

_SYSTEMATIC = 0.012
"""The systematic error from exposure, filters and interpolation, as a share of the longer period.
"""


def references(frame: Hyperframe) -> list[str]:
    """The channels that others can be timed against, the most suitable first."""

    def rank(signals: MotionSignals) -> tuple[int, int]:
        camera = signals.channel.kind == "image"
        traits = (
            signals.is_imu,
            signals.anonymous(),
            not camera and signals.turning(),
            signals.accel(),
        )
        order = next((at for at, trait in enumerate((*traits, camera)) if trait), len(traits) + 1)
        return order, 0 if camera else -round(math.log2(len(signals.channel)))

    every = [
        MotionSignals(name, ch)
        for name, ch in sensors(frame.channels).items()
        if not is_command(name)
    ]
    return [signals.name for signals in sorted(filter(MotionSignals.shows_motion, every), key=rank)]


def estimate_offset(
    frame: Hyperframe,
    channel: str,
    reference: str | None = None,
    search: Duration = "1s",
    columns: Columns = None,
    reference_columns: Columns = None,
    *,
    progress: Progress = no_progress,
) -> Estimate:
    """Find what must be added to `channel`'s raw timestamps to put it on `reference`'s clock.

    `search` is how far to look on either side of the present correction, or `"all"` for unrelated
    clocks. `columns` and `reference_columns` name the columns or groups to compare, where the
    channels' own names do not say.
    """
    own, reach = frame._channel(channel), search_reach(search)
    reference = _default_reference(frame, channel) if reference is None else reference
    other = frame._channel(reference)
    if reference == channel:
        raise HyperframeError(f"{channel} cannot be timed against itself. Name another reference.")
    meter = _ProgressCounter(progress)
    ours = MotionSignals(channel, own, meter.advance)
    theirs = MotionSignals(reference, other, meter.advance)
    ways = pairings(ours, theirs, columns, reference_columns)
    if not ways:
        return unmeasured(own, channel, reference, why_not(ours, theirs))
    outcomes = []
    for pairing in ways:
        outcomes.append(_best_outcome(pairing, _shift_limits(own, other, reach), meter))
        if outcomes[-1].failure not in (*NOTHING_IN_COMMON, FailureReason.TOO_SMOOTH):
            break
    meter.finish()
    # If every comparison failed, report the failure of the most direct one.
    outcome = outcomes[0] if outcomes[-1].failure in NOTHING_IN_COMMON else outcomes[-1]
    if outcome.failure in NOTHING_IN_COMMON:
        unmoved = (own.timebase.ends[0] - other.timebase.ends[0]) / SECOND
        outcome = replace(outcome, shift=unmoved, uncertainty=math.inf)
    return estimate_from(frame, channel, reference, outcome)


def search_reach(search: Duration) -> float:
    """How far to search on either side, in seconds; infinite for `"all"`."""
    if isinstance(search, str) and search.strip().lower() == "all":
        return math.inf
    try:
        reach = duration_ns(search) / SECOND
    except HyperframeError:
        reach = 0
    if reach <= 0:
        raise HyperframeError(f'search is a duration above zero ("1s") or "all", not {search!r}.')
    return reach


def why_not(ours: MotionSignals, theirs: MotionSignals) -> str:
    """The reason that two channels have nothing to compare."""
    for signals in (ours, theirs):
        if len(signals.channel) < FEWEST_SAMPLES:
            return f"{signals.name} has too few samples"
        if signals.channel.kind not in ("image", "signal"):
            return f"motion is not measured from {signals.channel.kind}; set its offset with marks"
        if not signals.shows_motion():
            return f"{signals.name} has no columns that are known to be motion; choose some"
    return "they record no motion of the same kind; choose columns that go together"


def _default_reference(frame: Hyperframe, channel: str) -> str:
    others = [name for name in sensors(frame.channels) if name != channel]
    ours = MotionSignals(channel, frame.channels[channel])
    for name in references(frame):
        if name != channel and pairings(
            ours, MotionSignals(name, frame.channels[name]), None, None
        ):
            return name
    if not others:
        raise HyperframeError(f"There is no other sensor to time {channel} against. Load one too.")
    return max(others, key=lambda name: len(frame.channels[name]))


def _shift_limits(ours: Channel, theirs: Channel, reach: float) -> tuple[float, float]:
    """The shifts to search, between times that count from each channel's first timestamp."""
    (first, last), (their_first, their_last) = ours.timebase.ends, theirs.timebase.ends
    centre = (first - their_first) / SECOND
    low = max(centre - reach, (first - last) / SECOND)
    return low, min(centre + reach, (their_last - their_first) / SECOND)


def _best_outcome(
    pairing: Pairing, limits: tuple[float, float], meter: _ProgressCounter
) -> Outcome:
    if limits[0] >= limits[1]:
        return Outcome(limits[0], FailureReason.NO_OVERLAP)
    searches = [
        Search(ours, theirs, *limits, pairing.least_fit, meter.advance)
        for ours in pairing.ours
        for theirs in pairing.theirs
    ]
    meter.expect(images_needed(searches[0]) + 20 * len(searches))
    if pairing.events:
        return match_events(searches[0])
    outcomes = [measure(search) for search in searches]
    outcome = max(outcomes, key=lambda outcome: outcome.evidence)
    # For small rotations every quaternion convention correlates, but the right one fits best.
    close = [o for o in outcomes if o.failure is None and o.evidence >= 0.75 * outcome.evidence]
    if outcome.failure is None:
        outcome = min(close, key=lambda outcome: outcome.uncertainty)
    floor = max(_SYSTEMATIC * searches[0].period, 5e-5)
    return replace(outcome, uncertainty=math.hypot(outcome.uncertainty, floor))


class _ProgressCounter:
    """Progress of work whose amount is only roughly known."""

    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._done = 0
        self._total = 1

    def expect(self, steps: int) -> None:
        self._total = max(self._total, steps)

    def advance(self) -> None:
        self._done += 1
        self._total = max(self._total, self._done + 1)
        self._progress(self._done, self._total)

    def finish(self) -> None:
        self._progress(self._total, self._total)

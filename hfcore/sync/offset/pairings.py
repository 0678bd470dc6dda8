"""Which signals of two channels should agree."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from hfcore.model.poses import has_transforms
from hfcore.sync.offset.motion_signals import FEWEST_SAMPLES, Columns, MotionSignals, Part, Signal

TURNING = "turning"
EVENTS = "sudden events"
_LEAST_FIT = {TURNING: 0.25, "chosen columns": 0.25, "unnamed columns": 0.8}
"""The squared correlation from which two signals count as related, where it is not a half.

Unnamed columns may correlate with rotation without being in phase, so they need a close fit.
"""


@dataclass(frozen=True)
class Pairing:
    motion: str
    ours: Signal
    theirs: Signal
    last_resort: bool = False
    """True if it is compared only when no pairing before it shows related motion."""

    @property
    def least_fit(self) -> float:
        return _LEAST_FIT.get(self.motion, 0.5)


def _each(
    motion: str, ours: Sequence[Signal], theirs: Sequence[Signal], last_resort: bool = False
) -> list[Pairing]:
    return [Pairing(motion, a, b, last_resort) for a in ours for b in theirs]


def pairings(ours: MotionSignals, theirs: MotionSignals) -> list[Pairing]:
    """Every motion that two channels share, the most direct first."""
    found = _each(TURNING, ours.turning(theirs.is_camera), theirs.turning(ours.is_camera))
    if ours.anonymous() or theirs.anonymous():
        ways = [signals.anonymous() or signals.turning()[:1] for signals in (ours, theirs)]
        found += _each("unnamed columns", ways[0], ways[1])
    found += _each("acceleration", ours.accel(), theirs.accel())
    found += _each("speed", ours.speed(), theirs.speed())
    if not (ours.speed() and theirs.speed()):
        found += _each("acceleration", ours.change_of_speed(), theirs.accel())
        found += _each("acceleration", ours.accel(), theirs.change_of_speed())
    found += _each("loudness", ours.loudness(), theirs.loudness())
    found += _each("image change", ours.change(), theirs.change(), last_resort=True)
    if not (ours.accel() and theirs.accel()):
        found += _each(EVENTS, ours.jolts(), theirs.jolts(), last_resort=True)
    return found + _each("values", ours.only_column(), theirs.only_column(), last_resort=True)


def own_pairings(signals: MotionSignals) -> list[Pairing]:
    """A channel's turn rates and velocities, each against its own pose."""
    found = []
    for motion, both in ((TURNING, signals.turning()), ("speed", signals.speed())):
        if len(both) == 2:
            derived, pose = sorted(both, key=lambda signal: signal.part is Part.POSE)
            found.append(Pairing(motion, derived, pose))
    return found


def chosen_pairings(
    ours: MotionSignals, theirs: MotionSignals, columns: Columns, their_columns: Columns
) -> list[Pairing]:
    """The chosen columns of one channel against those of the other, or against its motion."""

    def options(signals: MotionSignals, own: Columns, other: Columns) -> list[Signal]:
        if own is not None:
            return signals.chosen(_as_list(own))
        known = {*signals.channel.columns, *signals.channel.groups}
        if all(item in known for item in _as_list(other)):
            return signals.chosen(_as_list(other))
        return [*signals.turning(), *signals.anonymous(), *signals.only_column(), *signals.change()]

    first, second = options(ours, columns, their_columns), options(theirs, their_columns, columns)
    found = _each("chosen columns", first, second, last_resort=True)
    if ours.loudness() or theirs.loudness():
        return _each(EVENTS, ours.jolts(), theirs.jolts()) + found
    return found


def _as_list(columns: Columns) -> Sequence[str | int]:
    if isinstance(columns, str | int):
        return [columns]
    return columns or []


def why_not(*both: MotionSignals) -> str:
    """The reason that channels have nothing to compare."""
    for signals in both:
        if len(signals.channel) < FEWEST_SAMPLES:
            return f"{signals.name} has too few samples"
        if has_transforms(signals.channel):
            return "transforms are not timed, but those that repeat an odometry take its correction"
        if signals.channel.kind not in ("image", "points", "signal"):
            return f"motion is not measured from {signals.channel.kind}; set its offset with marks"
        if signals.channel.kind == "points" and signals.fixed_frame_id:
            return f"the points of {signals.name} are in the fixed frame {signals.fixed_frame_id}"
        if not signals.shows_motion():
            return f"{signals.name} has no columns that are known to be motion; choose some"
    return "they record no motion of the same kind; choose columns that go together"

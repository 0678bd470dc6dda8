"""Columns that lag the pose of their own channel, and which part of a channel gives its time."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from hfcore.sync.offset.clock_graph import best_routes
from hfcore.sync.offset.comparison import Clock, Comparison, within_channel
from hfcore.sync.offset.motion_signals import MotionSignals, Part
from hfcore.sync.offset.outcome import Curves, FailureReason
from hfcore.sync.offset.pairings import TURNING
from hfcore.sync.offset.wording import rounded_text
from hfcore.timing.units import SECOND

_LEAST_LAG = 0.002
_ALIKE = 0.7
"""The fit from which a rough shift between a part and its pose is taken seriously."""
_FILTER_SPREAD = 0.1
"""A filter delays slow and quick motion differently, by about this share of its lag."""

Lag = tuple[float, float]
"""How far a part lags its channel's pose, and the uncertainty."""


@dataclass(frozen=True)
class ColumnLag:
    channel: str
    part: Part
    columns: tuple[str, ...]
    seconds: float
    """How far the columns lag the pose. Negative if they lead it."""
    uncertainty: float
    period: float
    timed_by_pose: bool

    @property
    def clock(self) -> Clock:
        """The part that the channel is not timed by."""
        return self.channel, self.part if self.timed_by_pose else Part.ORIENTATION

    def concerns(self, comparison: Comparison) -> bool:
        link = (
            comparison if self.timed_by_pose else _with_orientation_apart(comparison, self.channel)
        )
        return self.clock in (link.ours, link.theirs)

    @property
    def is_half_a_sample(self) -> bool:
        """As when each value is the difference between the last two poses."""
        return 0 < self.seconds < 0.55 * self.period

    @property
    def sentence(self) -> str:
        columns = f"{self.part.value} ({_abbreviated(self.columns)})"
        pose = "orientation" if self.part is Part.RATES else "position"
        size = rounded_text(abs(self.seconds), self.uncertainty)
        if not self.timed_by_pose:
            lags = f"The {pose} of {self.channel} lags its own {columns} by {size}"
            return f"{lags}, so it is timed by those"
        verb = "lag" if self.seconds > 0 else "lead"
        lags = f"The {columns} of {self.channel} {verb} its own {pose} by {size}"
        return f"{lags}, so it is timed by its pose"


def _abbreviated(columns: Sequence[str]) -> str:
    """`twist.x, y, z` for three columns with the same start."""
    start = re.sub(r"[^._ ]*$", "", columns[0])
    if not all(column.startswith(start) for column in columns):
        start = ""
    return start + ", ".join(column.removeprefix(start) for column in columns)


def join_parts(
    comparisons: Sequence[Comparison], signals: Mapping[str, MotionSignals]
) -> tuple[list[Comparison], list[ColumnLag]]:
    """Relate each channel's turn rates and velocities to its pose.

    Returns reliable links in which each channel's `POSE` stands for its clock, and the lags.
    """
    links, lags = [c for c in comparisons if c.reliable], []
    for name, own in signals.items():
        pose = (name, Part.POSE)
        measured = {part: _lag(links, (name, part)) for part in own.parts_beside_pose}
        for part, lag in measured.items():
            clock = (name, part)
            by_pose = part is not Part.RATES or not _gyro_is_earliest(own, measured)
            if lag and _is_significant(lag):
                columns = tuple(own.column_names(part))
                period = own.channel.timebase.cadence.period_ns / SECOND
                seen = _lag_as_plotted(links, clock) or lag[0]
                within = max(lag[1], abs(seen - lag[0]))
                lags.append(ColumnLag(name, part, columns, seen, within, period, by_pose))
            if not by_pose:
                links = [_with_orientation_apart(link, name) for link in links]
            if lag and _is_significant(lag):
                links = _loosened(links, lags[-1].clock, lag[0])
            if lag is None or not by_pose:
                links.append(within_channel(clock, pose, 0, _suspected_lag(comparisons, clock)))
    return links, lags


def _is_significant(lag: Lag) -> bool:
    return abs(lag[0]) > max(_LEAST_LAG, 1.5 * lag[1])


def _gyro_is_earliest(signals: MotionSignals, measured: Mapping[Part, Lag | None]) -> bool:
    """Whether the turn rates give the channel's time. A filter delays, and never leads."""
    rates, velocity = measured[Part.RATES], measured.get(Part.VELOCITY)
    if rates is None:
        return False
    if not _is_significant(rates):
        return signals.is_imu
    # If the velocities lead too, both are differences to the next pose.
    only_rates = velocity is not None and velocity[0] > rates[0] / 2
    return rates[0] < 0 and (signals.is_imu or only_rates)


def _with_orientation_apart(link: Comparison, channel: str) -> Comparison:
    if link.motion != TURNING:
        return link
    apart = {(channel, Part.POSE): (channel, Part.ORIENTATION)}
    return replace(
        link, ours=apart.get(link.ours, link.ours), theirs=apart.get(link.theirs, link.theirs)
    )


def _own_link(links: Sequence[Comparison], clock: Clock) -> Comparison | None:
    return next((c for c in links if (c.ours, c.theirs) == (clock, (clock[0], Part.POSE))), None)


def _lag(links: Sequence[Comparison], clock: Clock) -> Lag | None:
    """`None` if nothing shows it."""
    if own := _own_link(links, clock):
        return -own.outcome.shift, own.outcome.uncertainty
    if not any(clock in (link.ours, link.theirs) for link in links):
        return None
    found = best_routes(links, (clock[0], Part.POSE)).get(clock)
    if found is None:
        return None
    at = found.route[0].outcome.at
    lag = at - found.time(at)
    return (lag, found.uncertainty) if abs(lag) > max(_LEAST_LAG, 2 * found.uncertainty) else None


def _suspected_lag(comparisons: Sequence[Comparison], clock: Clock) -> float:
    """Where a part seems to lag its pose but the motion is too smooth to be sure, by how much."""
    own = _own_link(comparisons, clock)
    if own and own.outcome.failure is FailureReason.TOO_SMOOTH and own.outcome.fit > _ALIKE:
        return max(-own.outcome.shift, 0)
    return 0


def _lag_as_plotted(links: Sequence[Comparison], clock: Clock) -> float | None:
    """The lag of the largest motion, which is what a plot of the two shows."""
    own = _own_link(links, clock)
    if own is None or own.outcome.curves is None:
        return None
    curves, shifts = own.outcome.curves, own.outcome.shift * np.linspace(0.6, 1.4, 81)
    return -float(min(shifts, key=lambda shift: _mismatch(curves, shift)))


def _mismatch(curves: Curves, shift: float) -> float:
    theirs = np.interp(curves.times + shift, curves.their_times, curves.theirs)
    return -float(theirs @ curves.ours / (np.linalg.norm(theirs) or 1))


def _loosened(links: Sequence[Comparison], clock: Clock, lag: float) -> list[Comparison]:
    def loosen(link: Comparison) -> Comparison:
        uncertainty = math.hypot(link.outcome.uncertainty, _FILTER_SPREAD * lag)
        return replace(link, outcome=replace(link.outcome, uncertainty=uncertainty))

    return [loosen(link) if clock in (link.ours, link.theirs) else link for link in links]

"""Undoing clock resets for all channels of one source together."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from hfcore.timing.capture_resets import Captured, capture_shifts
from hfcore.timing.clocks import Fault, bad_timestamps, has_capture_time
from hfcore.timing.jumps import jump_text, large_steps
from hfcore.timing.receive_resets import Received, receive_shifts
from hfcore.timing.units import NO_TIMESTAMP, OTHER_CLOCK_NS, Array


@dataclass(frozen=True, eq=False)
class SourceTimes:
    """A channel's times as its source has them, in the source's order."""

    capture_ns: Array | None
    receive_ns: Array
    order: Array
    """Numbers that sort the samples of all channels into the source's order."""
    many_publishers: bool = False
    """Whether capture times normally go back and forth by seconds, as on `/tf` and `/rosout`."""


@dataclass(frozen=True, eq=False)
class JoinedClock:
    """The timestamps of one channel on one clock, in the source's order."""

    raw_ns: Array
    joined_ns: Array
    """With the resets undone. Impossible timestamps are left as they are."""
    faults: tuple[Fault, ...] = ()


def shifted(raw_ns: Array, rows: Array, shifts: Array) -> JoinedClock:
    """Move the timestamps at `rows`. Each change of the shift is reported as a reset."""
    if not shifts.any():
        return JoinedClock(raw_ns, raw_ns)
    joined = raw_ns.copy()
    joined[rows] += shifts
    faults = []
    for at in (np.flatnonzero(np.diff(shifts)) + 1).tolist():
        step = int(raw_ns[rows[at]]) - int(raw_ns[rows[at - 1]])
        moved = int(shifts[at]) - int(shifts[at - 1])
        # A sparse channel may go through a reset without a jump of its own.
        text = jump_text(step if step * moved < 0 else -moved)
        faults.append(Fault("clock_reset", int(joined[rows[at]]), text))
    return JoinedClock(raw_ns, joined, tuple(faults))


def _join_receive(channels: Mapping[str, SourceTimes]) -> dict[str, JoinedClock]:
    joined = {name: JoinedClock(c.receive_ns, c.receive_ns) for name, c in channels.items()}
    if not any(len(large_steps(channel.receive_ns)) for channel in channels.values()):
        return joined
    valid, topics = {}, []
    for name, channel in channels.items():
        rows = np.flatnonzero(~bad_timestamps(channel.receive_ns))
        if len(rows):
            capture = None
            if channel.capture_ns is not None and not channel.many_publishers:
                capture = channel.capture_ns[rows]
                capture[~has_capture_time(capture)] = NO_TIMESTAMP
            valid[name] = rows
            topics.append(Received(channel.receive_ns[rows], channel.order[rows], capture))
    for (name, rows), shifts in zip(valid.items(), receive_shifts(topics) or (), strict=False):
        joined[name] = shifted(channels[name].receive_ns, rows, shifts)
    return joined


def _first_shifts(topics: list[tuple[Array, JoinedClock, int]]) -> list[int]:
    """The shift of each topic's first capture time, from (capture, receive, first valid row).

    A topic that starts after a reset of the recorder's clock was reset with it if its lag is one
    that topics had before.
    """
    lags = [int(receive.raw_ns[row]) - int(capture[row]) for capture, receive, row in topics]
    shifts = [int(receive.joined_ns[row] - receive.raw_ns[row]) for _, receive, row in topics]
    at_start = [lag for lag, shift in zip(lags, shifts, strict=True) if shift == 0]
    found = []
    for lag, shift in zip(lags, shifts, strict=True):
        within = min(abs(shift) // 2, OTHER_CLOCK_NS)
        found.append(shift if any(abs(lag - other) < within for other in at_start) else 0)
    return found


def _join_capture(
    channels: Mapping[str, SourceTimes], receive: Mapping[str, JoinedClock]
) -> dict[str, JoinedClock]:
    stamped = {name: c.capture_ns for name, c in channels.items() if c.capture_ns is not None}
    joined = {name: JoinedClock(times, times) for name, times in stamped.items()}
    moved = any(clock.joined_ns is not clock.raw_ns for clock in receive.values())
    if not moved and not any(len(large_steps(times)) for times in stamped.values()):
        return joined
    valid = {}
    for name, times in stamped.items():
        rows = np.flatnonzero(~bad_timestamps(times) & (receive[name].raw_ns != NO_TIMESTAMP))
        if len(rows) and 2 * np.count_nonzero(has_capture_time(times)) >= len(times):
            valid[name] = rows
    first_shifts = _first_shifts([(stamped[n], receive[n], rows[0]) for n, rows in valid.items()])
    topics = []
    for (name, rows), first_shift in zip(valid.items(), first_shifts, strict=True):
        received = receive[name].joined_ns[rows]
        shifts = received - receive[name].raw_ns[rows]
        many = channels[name].many_publishers
        topics.append(Captured(stamped[name][rows], received, shifts, first_shift, many))
    found = capture_shifts(topics)
    for (name, rows), shifts in zip(valid.items(), found or (), strict=False):
        # A clock that stands still must not seem to run because its runs were moved apart.
        stopped = np.ptp(stamped[name]) == 0 and not np.diff(shifts).all()
        if not stopped:
            joined[name] = shifted(stamped[name], rows, shifts)
    return joined


def join_runs(
    channels: Mapping[str, SourceTimes],
) -> dict[str, tuple[JoinedClock | None, JoinedClock]]:
    """Each channel's capture and receive times, with what follows a reset moved after the rest.

    The recorder's resets are undone first, which gives a steady clock to measure the sensors' by.
    """
    receive = _join_receive(channels)
    capture = _join_capture(channels, receive)
    return {name: (capture.get(name), receive[name]) for name in channels}

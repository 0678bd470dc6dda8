"""Choosing between capture and receive times, channel by channel."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hfcore.model.channel import Channel, in_order
from hfcore.model.finding import Finding
from hfcore.model.poses import has_transforms
from hfcore.model.samples import Rows
from hfcore.model.timebase import Timebase
from hfcore.timing.clocks import has_capture_time
from hfcore.timing.resets import JoinedClock, SourceTimes, join_runs
from hfcore.timing.units import NO_TIMESTAMP, OTHER_CLOCK_NS, Array, span_text
from hfcore.timing.unordered_resets import join_shared_runs

CLOCKS = ("auto", "capture", "receive")
Clocks = tuple[JoinedClock | None, JoinedClock]
"""A channel's capture times, if it has any, and its receive times."""


@dataclass(frozen=True)
class ClockChoice:
    clock: str
    """`capture` or `receive`."""
    shift_ns: int = 0
    finding: Finding | None = None

    def timebase(self, clocks: Clocks, transforms: bool = False) -> Timebase:
        """Build the timebase. The many publishers of `transforms` are never in order."""
        capture, receive = clocks
        if self.clock == "capture" and capture is not None:
            times, resets = capture.joined_ns, capture.faults
        else:
            times = receive.joined_ns + self.shift_ns if self.shift_ns else receive.joined_ns
            resets = tuple(replace(f, at_ns=f.at_ns + self.shift_ns) for f in receive.faults)
        timebase = Timebase.from_joined(times, resets, (capture or receive).raw_ns, receive.raw_ns)
        if not transforms:
            return timebase
        return replace(
            timebase, faults=tuple(f for f in timebase.faults if f.kind != "out_of_order")
        )


def _lag_ns(capture: Array | None, receive: Array) -> int | None:
    """The median of receive time minus capture time; `None` if the capture times are unusable."""
    if capture is None or len(capture) == 0:
        return None
    step = max(len(capture) // 1000, 1)
    capture, receive = capture[::step], receive[::step]
    known = has_capture_time(capture) & (receive != NO_TIMESTAMP)
    if 2 * np.count_nonzero(known) < len(known):
        return None
    if len(capture) > 2 and capture.min() == capture.max() and receive.min() < receive.max():
        return None
    lags = np.sort(receive[known] - capture[known])
    return int(lags[len(lags) // 2])


def _mixes_clocks(capture: Array | None, receive: Array) -> bool:
    """Whether the capture timestamps come from several clocks, as when two machines share a topic.

    The sign is that they jump ahead while the receive times show no pause. A backward jump alone is
    a clock reset, and a single outlier is a bad timestamp: both are repaired in place.
    """
    if capture is None or len(capture) < 4:
        return False
    step = max(len(capture) // 1000, 1)
    capture, receive = capture[::step], receive[::step]
    lags = (receive - capture)[has_capture_time(capture) & (receive != NO_TIMESTAMP)]
    if not (np.diff(lags) < -OTHER_CLOCK_NS).any():
        return False
    return int(np.count_nonzero(np.abs(lags - np.median(lags)) > OTHER_CLOCK_NS)) > 1


def place(
    clocks: Mapping[str, Clocks],
    clock: str,
    noted_ns: Mapping[str, int | None] | None = None,
    followers: Collection[str] = (),
) -> dict[str, ClockChoice]:
    """Choose each channel's clock. `noted_ns` has the shifts of receive times that are known.

    `followers` have a say in the common clock only if no other running channel has capture times.
    """
    if clock == "receive":
        return dict.fromkeys(clocks, ClockChoice("receive"))
    streams = {
        name: (None if capture is None else capture.joined_ns, receive.joined_ns)
        for name, (capture, receive) in clocks.items()
    }
    lags = {name: _lag_ns(*times) for name, times in streams.items()}
    mixed = {name for name, times in streams.items() if _mixes_clocks(*times)}
    known = {name: lag for name, lag in lags.items() if lag is not None and name not in mixed}
    if any(len(streams[name][1]) > 1 for name in known if name not in followers):
        known = {name: lag for name, lag in known.items() if name not in followers}

    def support(name: str) -> tuple[int, bool, int]:
        # A single latched message says little about the clock. In a tie, the recorder's own clock
        # wins.
        near = [n for n, lag in known.items() if abs(lag - known[name]) <= OTHER_CLOCK_NS]
        sizes = [len(streams[n][1]) for n in near]
        return sum(size > 1 for size in sizes), abs(known[name]) <= OTHER_CLOCK_NS, sum(sizes)

    common_lag_ns = known[max(known, key=support)] if known else 0
    if all(len(streams[name][1]) == 1 for name in known) and any(
        len(times[1]) > 1 for times in streams.values()
    ):
        common_lag_ns = 0
    usual_shift = -common_lag_ns if abs(common_lag_ns) > OTHER_CLOCK_NS else 0
    choices = {}
    for name, lag in lags.items():
        capture, receive = streams[name]
        on_other_clock = lag is not None and (
            name in mixed or abs(lag - common_lag_ns) > OTHER_CLOCK_NS
        )
        if len(receive) == 0 or (lag is not None and (clock == "capture" or not on_other_clock)):
            choices[name] = ClockChoice("capture")
            continue
        if name in mixed:
            kind, why = "separate_clocks", "has timestamps from more than one clock"
        elif on_other_clock:
            distance = span_text(abs((lag or 0) - common_lag_ns))
            kind, why = "separate_clocks", f"is on a clock {distance} from the others'"
        elif capture is None:
            kind, why = "assumed", "has no capture timestamps"
        else:
            kind, why = "bad_stamps", "has capture timestamps that are zero or all the same"
        shift = (noted_ns or {}).get(name)
        shift = usual_shift if shift is None else shift
        moved = f", moved by {span_text(shift)} onto the others' clock" if shift else ""
        severity = "note" if capture is None or len(receive) == 1 else "warning"
        message = f"{name} {why}, so it is placed by its receive time{moved}."
        choices[name] = ClockChoice(
            "receive", shift, Finding(kind, severity, name, None, None, message)
        )
    return choices


def _source_order(channel: Channel) -> Rows:
    positions = channel.timebase.positions
    return slice(None) if isinstance(positions, range) else np.argsort(positions, kind="stable")


def with_shared_resets(channels: Mapping[str, Channel]) -> dict[str, Channel]:
    """Move channels together through the resets that each had undone by itself."""
    kinds = {name: {f.kind for f in ch.timebase.faults} for name, ch in channels.items()}
    result = dict(channels)
    if not any("clock_reset" in found for found in kinds.values()):
        return result
    rows = {
        name: _source_order(channel)
        for name, channel in channels.items()
        if kinds[name] & {"clock_reset", "out_of_order"} and channel.timebase.receive is None
    }
    clocks = join_shared_runs({n: channels[n].raw_timestamps_ns[rows[n]] for n in rows})
    for name, clock in clocks.items():
        timebase = Timebase.from_joined(clock.joined_ns, clock.faults, clock.raw_ns, None)
        result[name] = _retimed(channels[name], timebase, channels[name].metadata)
    return result


def _retimed(channel: Channel, timebase: Timebase, metadata: dict[str, Any]) -> Channel:
    """The channel with another timebase, which was made from timestamps in the source's order."""
    timebase = replace(timebase, correction=channel.timebase.correction)
    if not isinstance(channel.timebase.positions, range):
        channel = channel._take(_source_order(channel))
    messages = None if channel._messages is None else in_order(channel._messages, timebase)
    samples = in_order(channel.samples, timebase)
    return channel._with(metadata, samples=samples, messages=messages, timebase=timebase)


def _source_times(channel: Channel, rows: Rows) -> SourceTimes:
    """A built channel's times at `rows`. Its timeline stands in for the file's order."""
    assert channel.timebase.receive is not None
    raw, receive = channel.raw_timestamps_ns[rows], channel.timebase.receive[rows]
    unstamped = channel.metadata.get("clock") == "receive" and (
        channel.timebase.raw is None or np.array_equal(raw, receive)
    )
    order = channel.timebase.uncorrected_ns
    return SourceTimes(None if unstamped else raw, receive, order, channel.kind == "text")


def on_clock(
    channels: Mapping[str, Channel], clock: str
) -> tuple[dict[str, Channel], list[Finding]]:
    """Switch channels that are already built to `clock`. Edits keep their source positions."""
    # Restore the source's order first, because a clock reset is visible only in that order.
    rows = {
        name: _source_order(ch)
        for name, ch in channels.items()
        if ch.timebase.receive is not None and (clock != "auto" or "clock" not in ch.metadata)
    }
    sources: dict[str, dict[str, SourceTimes]] = {}
    for name in rows:
        source = sources.setdefault(str(channels[name].metadata.get("source")), {})
        source[name] = _source_times(channels[name], rows[name])
    clocks = {name: c for source in sources.values() for name, c in join_runs(source).items()}
    choices = place(clocks, clock)
    switched = {
        name
        for name, choice in choices.items()
        if choice.clock != channels[name].metadata.get("clock", "capture")
    }
    result = dict(channels)
    if not switched:
        return result, []
    for name, choice in choices.items():
        channel = channels[name]
        was_reset = any(fault.kind == "clock_reset" for fault in channel.timebase.faults)
        moved = any(c is not None and c.joined_ns is not c.raw_ns for c in clocks[name])
        # A channel that keeps its clock must still move with those that change theirs.
        if name in switched or choice.clock == "receive" or was_reset or moved:
            timebase = choice.timebase(clocks[name], has_transforms(channel))
            result[name] = _retimed(channel, timebase, channel.metadata | {"clock": choice.clock})
    return result, [c.finding for name, c in choices.items() if c.finding and name in switched]

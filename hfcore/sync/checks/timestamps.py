"""Checks that need only the timestamps. No sample is read."""

from __future__ import annotations

from collections.abc import Container, Iterator, Mapping

import numpy as np

from hfcore.model.channel import Channel, is_table
from hfcore.model.columns import is_command
from hfcore.model.finding import Finding
from hfcore.model.rules import is_sensor
from hfcore.timing.clocks import has_capture_time
from hfcore.timing.gaps import gap_rows
from hfcore.timing.matching import runs
from hfcore.timing.units import NO_TIMESTAMP, OTHER_CLOCK_NS, SECOND, Array, counted, span_text

_MOST_LISTED = 3
"""If a fault occurs more often than this, its occurrences are reported as one finding."""
_BLOCK = 24
_AROUND = 8
_LEAST_LATE_NS = SECOND // 4
_LEAST_LAG_NS = SECOND // 4


def is_measured(name: str, channel: Channel) -> bool:
    """Whether a channel should keep a steady rate. Logs and commands may pause at any time."""
    return (
        is_sensor(channel)
        and channel.kind != "text"
        and not (is_table(channel) and is_command(name))
    )


def timestamp_findings(name: str, channel: Channel) -> Iterator[Finding]:
    if not len(channel):
        return
    yield from _faults(name, channel)
    first, last = channel.timebase.ends
    if first == last and len(channel) >= _AROUND and channel.kind != "text":
        message = f"{name} has the same timestamp on all {len(channel):,} samples. Give it a rate."
        yield Finding(
            "duplicate_stamps", "error", name, first, last + 1, message, count=len(channel) - 1
        )
    elif channel.timebase.placed is not None and not channel.metadata.get("latched"):
        changed = _rate_change(name, channel)
        yield from changed
        if is_measured(name, channel):
            yield from _duplicates(name, channel)
        if changed or (is_measured(name, channel) and channel.timebase.cadence.regular):
            yield from _gaps(name, channel, bool(changed))
    if is_measured(name, channel):
        yield from _latency(name, channel)


def _faults(name: str, channel: Channel) -> Iterator[Finding]:
    timebase = channel.timebase
    first, last = timebase.ends
    faults = []
    for fault in timebase.faults:
        at = int(timebase.correction.apply(np.array([fault.at_ns]), timebase.first_ns)[0])
        if first <= at <= last:
            faults.append((at, fault))
    resets = [pair for pair in faults if pair[1].kind == "clock_reset"]
    for at, fault in faults:
        if fault.kind != "clock_reset":
            yield Finding(fault.kind, "warning", name, at, at + 1, f"{name} {fault.text}.")
    # Timestamps from several publishers, as on a transform topic, normally go back and forth.
    severity = "error" if is_measured(name, channel) else "warning"
    if len(resets) > _MOST_LISTED:
        message = (
            f"{name} has a clock that jumps {len(resets):,} times; the parts are put end to end."
        )
        yield Finding(
            "clock_reset",
            severity,
            name,
            resets[0][0],
            resets[-1][0] + 1,
            message,
            count=len(resets),
        )
        return
    for at, fault in resets:
        yield Finding(fault.kind, severity, name, at, at + 1, f"{name} {fault.text}.")


def _duplicates(name: str, channel: Channel) -> Iterator[Finding]:
    times = channel.timestamps_ns
    repeated = times[1:][times[1:] == times[:-1]]
    if len(repeated):
        message = (
            f"{name} has {counted(len(repeated), 'sample')} with the timestamp of the one before."
        )
        start, stop = int(repeated[0]), int(repeated[-1]) + 1
        yield Finding(
            "duplicate_stamps", "warning", name, start, stop, message, count=len(repeated)
        )


def _blocks(times: Array, most: int | None = None) -> tuple[Array, Array]:
    """Split the timestamps into blocks. Returns each block's first row and its intervals."""
    count = (len(times) - 1) // _BLOCK
    firsts = np.arange(0, count, -(-count // most) or 1 if most else 1) * _BLOCK
    return firsts, np.diff(times[firsts[:, None] + np.arange(_BLOCK + 1)])


def _rate_change(name: str, channel: Channel) -> list[Finding]:
    times = channel.timestamps_ns
    firsts, steps = _blocks(times, most=400)
    if len(steps) < 4:
        return []
    medians = np.median(steps, axis=1, keepdims=True)
    steady = (np.abs(steps - medians) < 0.2 * medians).mean(axis=1) >= 0.9
    if steady.mean() < 0.7:
        return []
    firsts = firsts[steady]
    periods = steps[steady].mean(axis=1, where=steps[steady] < 1.2 * medians[steady])
    usual = float(np.sort(periods)[(len(periods) - 1) // 2])
    odd = runs(np.abs(periods / usual - 1) > 0.15)
    lengths = times[firsts[odd[:, 1] - 1] + _BLOCK] - times[firsts[odd[:, 0]]]
    if not len(odd) or lengths.max() < SECOND:
        return []
    low, high = odd[lengths.argmax()]
    start, stop = int(times[firsts[low]]), int(times[firsts[high - 1] + _BLOCK])
    message = (
        f"{name} runs at {_hertz(np.median(periods[low:high]))} for {span_text(stop - start)}, "
        f"and at {_hertz(usual)} elsewhere."
    )
    return [Finding("rate", "warning", name, start, stop, message)]


def _hertz(period_ns: float) -> str:
    return f"{float(f'{SECOND / period_ns:.3g}'):g} Hz"


def _gaps(name: str, channel: Channel, rate_changes: bool) -> Iterator[Finding]:
    times = channel.timestamps_ns
    period = float(channel.timebase.cadence.period_ns)
    periods = np.broadcast_to(period, times[1:].shape)
    if rate_changes:
        local = np.pad(np.median(_blocks(times)[1], axis=1), (1, 2), "edge")
        slowest = np.max([local[:-2], local[1:-1], local[2:]], axis=0)
        periods = np.maximum(slowest, 1).repeat(_BLOCK)[: len(periods)]
    at = gap_rows(times, periods if rate_changes else period)
    lengths = times[at + 1] - times[at]
    missing = np.maximum(np.rint(lengths / periods[at]) - 1, 1).astype(int)
    noun = {"image": "frame", "points": "scan"}.get(channel.kind, "sample")
    if len(at) <= _MOST_LISTED:
        for row, length, count in zip(at.tolist(), lengths, missing.tolist(), strict=True):
            message = f"{name} has a gap of {span_text(length)}: {counted(count, noun)} missing."
            yield Finding("gap", "warning", name, int(times[row]), int(times[row + 1]), message)
    else:
        row, total = at[lengths.argmax()], int(missing.sum())
        share = total / (total + len(times))
        message = (
            f"{name} has {len(at):,} gaps: {counted(total, noun)} missing ({share:.2%}). "
            f"The longest is {span_text(lengths.max())}."
        )
        severity = "note" if share < 0.001 and missing.max() <= 3 else "warning"
        ends = int(times[row]), int(times[row + 1])
        yield Finding("gap", severity, name, *ends, message, code="gaps", count=len(at))


def _latency(name: str, channel: Channel) -> Iterator[Finding]:
    if channel.receive_time_ns is None:
        return
    some = slice(None, None, len(channel) // 4000 + 1)
    capture, receive = channel.raw_timestamps_ns[some], channel.receive_time_ns[some]
    known = has_capture_time(capture) & (receive != NO_TIMESTAMP)
    if np.count_nonzero(known) < _AROUND:
        return
    lags = receive[known] - capture[known]
    parts = [np.median(part) for part in np.array_split(lags, max(min(len(lags) // 3, 40), 2))]
    usual, low, high = np.median(lags), min(parts), max(parts)
    other_clock = min(abs(low), abs(high)) > OTHER_CLOCK_NS
    code, size = "varying_latency", high - low
    if other_clock and high - low > _LEAST_LAG_NS:
        text = (
            f"is received on another clock, which shifts by {span_text(high - low)} against its own"
        )
    elif high - low > _LEAST_LAG_NS:
        grows = parts[-1] - parts[0] > 0.8 * (high - low)
        text = (
            f"is received with a lag that {'grows' if grows else 'varies'} "
            f"from {span_text(low)} to {span_text(high)}"
        )
    elif not other_clock and not -_LEAST_LAG_NS / 5 < usual < _LEAST_LAG_NS:
        code = "latency" if usual > 0 else "negative_latency"
        size = usual
        text = (
            f"is received {span_text(abs(usual))} {'after' if usual > 0 else 'before'} "
            "its timestamps"
        )
    else:
        return
    first, last = channel.timebase.ends
    severity = "note" if other_clock else "warning"
    yield Finding(
        "latency", severity, name, first, last + 1, f"{name} {text}.", code=code, size_ns=int(size)
    )


def extent_findings(channels: Mapping[str, Channel]) -> Iterator[Finding]:
    """Sensors that run for only part of the recording, or at another time altogether."""
    ends = {name: ch.timebase.ends for name, ch in channels.items() if is_measured(name, ch)}
    groups: list[list[str]] = []
    reach = 0
    for name in sorted(ends, key=lambda name: ends[name]):
        if not groups or ends[name][0] > reach + channels[name].timebase.cadence.period_ns:
            groups.append([])
            reach = ends[name][1]
        groups[-1].append(name)
        reach = max(reach, ends[name][1])
    if not groups:
        return
    main = max(groups, key=lambda group: (len(group), sum(len(channels[n]) for n in group)))
    firsts, lasts = sorted(ends[n][0] for n in main), sorted(-ends[n][1] for n in main)
    for name in (name for group in groups if group is not main for name in group):
        first, last = ends[name]
        apart, side = max((firsts[0] - last, "before"), (first + lasts[0], "after"))
        others = main[0] if len(main) == 1 else "the other sensors"
        message = (
            f"{name} lies {span_text(apart)} {side} {others}, so it seems to be on another clock. "
            'Measure its offset with the search "all".'
        )
        severity = "error" if apart > OTHER_CLOCK_NS else "warning"
        yield Finding("separate_clocks", severity, name, first, last + 1, message, size_ns=apart)
    yield from _distant_event_channels(channels, ends, firsts[0], -lasts[0])
    # With many sensors, one that starts early must not make all the others count as late.
    start, stop = firsts[len(main) // 5], -lasts[len(main) // 5]
    for name in main:
        (first, last), period = ends[name], channels[name].timebase.cadence.period_ns
        for kind, low, high, words in (
            ("late_start", start, first, "has no samples in the first {} of the recording"),
            ("early_stop", last, stop, "has no samples in the last {} of the recording"),
        ):
            if high - low > max(_LEAST_LATE_NS, 2.5 * period):
                severity = "warning" if high - low > min(0.02 * (stop - start), 5e9) else "note"
                message = f"{name} {words.format(span_text(high - low))}."
                yield Finding(kind, severity, name, low, high, message)


def _distant_event_channels(
    channels: Mapping[str, Channel], regular: Container[str], start: int, stop: int
) -> Iterator[Finding]:
    """Findings for event channels whose distance from the sensors far exceeds their duration."""
    for name, channel in channels.items():
        if name not in regular and len(channel):
            first, last = channel.timebase.ends
            apart, side = max((start - last, "before"), (first - stop, "after"))
            if apart > max(10 * (stop - start), 6 * OTHER_CLOCK_NS):
                message = (
                    f"{name} lies {span_text(apart)} {side} the sensors, perhaps on another clock."
                )
                severity = "warning" if len(channel) > 1 else "note"
                yield Finding(
                    "separate_clocks", severity, name, first, last + 1, message, size_ns=apart
                )

"""Findings about measured clocks: offsets, columns that lag, and joints that follow commands."""

from __future__ import annotations

from collections.abc import Iterator

from hfcore.model.finding import CLOCK_OFF, Finding
from hfcore.model.frame import Hyperframe
from hfcore.sync.offset.clocks import LEAST_OFFSET, Clocks
from hfcore.timing.units import SECOND


def clock_findings(frame: Hyperframe, clocks: Clocks) -> list[Finding]:
    found = list(offset_findings(frame, clocks))
    for lag in clocks.lags:
        severity = "note" if lag.is_half_a_sample else "warning"
        message, size = f"{lag.sentence}.", round(lag.seconds * SECOND)
        found.append(Finding("lag", severity, lag.channel, None, None, message, size_ns=size))
    for latency in clocks.latencies:
        message = f"{latency.sentence}."
        timed = [joint.seconds for joint in latency.joints if joint.seconds is not None]
        longest = round(max(timed) * SECOND) if timed and not latency.in_steps else None
        facts = ("lag", "note", latency.state, None, None, message)
        found.append(Finding(*facts, code="joint_latency", size_ns=longest))
    return found


def offset_findings(
    frame: Hyperframe, clocks: Clocks, limit: float = LEAST_OFFSET, severity: str = "warning"
) -> Iterator[Finding]:
    """Findings for clocks that, even as corrected, are certainly off by over `limit` seconds."""
    for sensor in clocks.sensors:
        if estimate := sensor.estimate:
            name, message = sensor.channel, f"{estimate.sentence}."
            first, last = frame.channels[name].timebase.ends
            if sensor.is_off(limit):
                yield Finding("offset", severity, name, first, last + 1, message, code=CLOCK_OFF)
            elif estimate.suspect_ns:
                yield Finding("offset", severity, name, *estimate.suspect_ns, message)

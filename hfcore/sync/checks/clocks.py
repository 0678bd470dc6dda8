"""Findings about measured clocks: offsets, columns that lag, and joints that follow commands."""

from __future__ import annotations

from collections.abc import Iterator

from hfcore.model.finding import Finding
from hfcore.model.frame import Hyperframe
from hfcore.sync.offset.clocks import LEAST_OFFSET, Clocks

CLOCK_OFF = "clock_off"
"""The code of a finding that the channel's estimate corrects."""


def clock_findings(frame: Hyperframe, clocks: Clocks) -> list[Finding]:
    found = list(offset_findings(frame, clocks))
    for lag in clocks.lags:
        severity = "note" if lag.is_half_a_sample else "warning"
        found.append(Finding("lag", severity, lag.channel, None, None, f"{lag.sentence}."))
    for latency in clocks.latencies:
        message = f"{latency.sentence}."
        found.append(
            Finding("lag", "note", latency.state, None, None, message, code="joint_latency")
        )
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

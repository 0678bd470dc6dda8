"""One thing worth knowing about a recording."""

from __future__ import annotations

from dataclasses import dataclass

SEVERITIES = ("error", "warning", "note")


@dataclass(frozen=True)
class Finding:
    """A plain sentence about a recording, with its place in time where it has one."""

    kind: str
    severity: str
    channel: str | None
    start_ns: int | None
    stop_ns: int | None
    message: str


def assumed(channel: str | None, message: str, severity: str = "note") -> Finding:
    return Finding("assumed", severity, channel, None, None, message)


def unreadable(channel: str | None, message: str, severity: str = "warning") -> Finding:
    return Finding("unreadable", severity, channel, None, None, message)

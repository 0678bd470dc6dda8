"""A finding: an error, a warning or a note about a recording."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field

SEVERITIES = ("error", "warning", "note")
NO_TIME = "no_time"
"""The code of the finding that a source has no time, so that a step counts as a second."""
CLOCK_OFF = "clock_off"
"""The code of a finding that the channel's estimate corrects."""


@dataclass(frozen=True)
class Finding:
    """A message about a recording, with its time range if it has one.

    Programs should rely on the other fields. The message is for people, and its wording may change.
    """

    kind: str
    severity: str
    channel: str | None
    start_ns: int | None
    stop_ns: int | None
    message: str
    _: KW_ONLY
    code: str = field(default="", compare=False)
    """The exact cause, where one kind has several. Otherwise it is the kind."""
    options: Sequence[str] = field(default=(), compare=False)
    """The arguments of `load` that can resolve the finding."""
    count: int | None = field(default=None, compare=False)
    """How many samples it is about, or how many gaps or jumps, where that is known."""
    size_ns: int | None = field(default=None, compare=False)
    """The latency, lag or distance between clocks that it reports, if any."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "code", self.code or self.kind)
        object.__setattr__(self, "options", tuple(self.options))


def assumed(
    channel: str | None,
    message: str,
    severity: str = "note",
    *,
    code: str = "",
    options: Sequence[str] = (),
) -> Finding:
    return Finding("assumed", severity, channel, None, None, message, code=code, options=options)


def unreadable(
    channel: str | None,
    message: str,
    severity: str = "warning",
    *,
    code: str = "",
    options: Sequence[str] = (),
    count: int | None = None,
) -> Finding:
    return Finding(
        "unreadable",
        severity,
        channel,
        None,
        None,
        message,
        code=code,
        options=options,
        count=count,
    )

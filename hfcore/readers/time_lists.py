"""Timestamps that one file holds for the samples of another."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from hfcore.model.finding import Finding, assumed
from hfcore.readers.infer_time import NO_TIME_COLUMN
from hfcore.timing.units import Array

LISTED_TIMES = "listed_times"


def fits(times: int, samples: int) -> bool:
    """A recorder that is stopped often writes the last time, but not its image."""
    return times == samples or (times == samples + 1 and samples > 1)


@dataclass(frozen=True, eq=False)
class TimeList:
    path: Path
    times_ns: Array
    label: str = ""
    """What findings call it, if not by its file's name."""

    def finding(self, channel: str, samples: int) -> Finding:
        spare = len(self.times_ns) > samples
        message = f"{channel} takes its times from {self.label or self.path.name}"
        if spare:
            message += (
                ", which has one more. The last is unused; if it is the first sample that was "
                "lost, each time is one step early"
            )
        return assumed(
            channel,
            f"{message}. Override with --timestamp-unit, or with --time-column {NO_TIME_COLUMN} "
            "and --rate.",
            "warning" if spare else "note",
            code=LISTED_TIMES,
            options=["timestamp_unit", "time_column", "rate"],
        )

"""The state of all of a recording's clocks."""

from __future__ import annotations

from dataclasses import dataclass

from hfcore.sync.latency import Latency
from hfcore.sync.offset.column_lags import ColumnLag
from hfcore.sync.offset.estimate import Estimate

LEAST_OFFSET = 0.002
"""Seconds. A clock that is off by less than this is not called wrong."""


@dataclass(frozen=True)
class SensorSync:
    channel: str
    status: str
    """`reference`, `measured`, `unreliable` or `not measured`."""
    estimate: Estimate | None = None
    reason: str = ""
    """Why it is unreliable or not measured."""

    @staticmethod
    def of(estimate: Estimate) -> SensorSync:
        status = "measured" if estimate.reliable else "unreliable"
        return SensorSync(estimate.channel, status, estimate, estimate.reason)

    def is_off(self, limit: float = LEAST_OFFSET) -> bool:
        """Whether the clock, even as corrected, is certainly off by more than `limit` seconds."""
        if self.estimate is None or not self.estimate.reliable:
            return False
        return self.estimate.largest_residual > max(limit, self.estimate.uncertainty)


@dataclass(frozen=True)
class Clocks:
    reference: str | None
    sensors: list[SensorSync]
    """In the recording's order."""
    lags: list[ColumnLag]
    latencies: list[Latency]

    @property
    def measured(self) -> list[Estimate]:
        return [s.estimate for s in self.sensors if s.estimate and s.estimate.reliable]

    @property
    def off(self) -> list[Estimate]:
        return [sensor.estimate for sensor in self.sensors if sensor.estimate and sensor.is_off()]

    @property
    def headline(self) -> str:
        """It counts the reference and the clocks that were measured against it."""
        count, off = len(self.measured) + 1, len(self.off)
        unknown = sum(sensor.status == "unreliable" for sensor in self.sensors)
        if count == 1:
            is_wrong = any(s.estimate and s.estimate.suspect_ns for s in self.sensors)
            return (
                "A clock is off, by an unknown time" if is_wrong else "No clock could be measured"
            )
        if off:
            return f"{off} of {count + unknown} clocks {'is' if off == 1 else 'are'} off"
        if unknown:
            return f"{count} clocks agree, {unknown} unknown"
        return "Both clocks agree" if count == 2 else f"All {count} clocks agree"

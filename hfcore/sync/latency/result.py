"""The latencies of a channel's joints, and how to say them."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class JointLatency:
    name: str
    seconds: float | None
    """How long the joint follows behind its command, in corrected time. `None` if unknown."""
    uncertainty: float = 0.0
    """Half the width of the 95% interval."""
    reason: str = ""
    """Why the latency is unknown."""


@dataclass(frozen=True)
class Latency:
    command: str
    state: str
    joints: tuple[JointLatency, ...]
    in_steps: bool = False
    """True if the source has no time, so that each of the `seconds` is a step."""

    @property
    def sentence(self) -> str:
        timed = sorted((j.seconds, j.name) for j in self.joints if j.seconds is not None)
        if not timed:
            return f"No joint of {self.state} could be timed against {self.command}"
        (least, quickest), (most, slowest) = timed[0], timed[-1]
        commands = "its commands" if self.command == self.state else self.command
        start = f"{self.state} responds to {commands} with a latency of"
        if self._amount(least) == self._amount(most):
            where = quickest if len(timed) == 1 else f"{len(timed)} joints"
            return f"{start} {self._amount(most)} ({where})"
        return f"{start} {self._amount(least)} ({quickest}) to {self._amount(most)} ({slowest})"

    def text_of(self, joint: JointLatency) -> str:
        """A joint's latency with its uncertainty and unit, or why it has none."""
        if joint.seconds is None:
            return joint.reason
        return f"{self._number(joint.seconds)} ± {self._amount(joint.uncertainty)}"

    def _number(self, seconds: float) -> str:
        return f"{seconds:z.1f}" if self.in_steps else f"{seconds * 1000:z.0f}"

    def _amount(self, seconds: float) -> str:
        return f"{self._number(seconds)} {'steps' if self.in_steps else 'ms'}"

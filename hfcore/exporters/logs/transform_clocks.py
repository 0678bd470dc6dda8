"""The clock correction of each transform in a topic such as `/tf`."""

from __future__ import annotations

from dataclasses import dataclass

from hfcore.exporters.logs.timestamps import Edge
from hfcore.geometry.transform_tree import MovingEdge
from hfcore.model.frame import Hyperframe
from hfcore.model.poses import has_poses
from hfcore.model.recording_tree import RecordingTree
from hfcore.model.timebase import Timebase
from hfcore.model.transform_topics import TopicPoses
from hfcore.timing.units import OTHER_CLOCK_NS


def odometry_clocks(frame: Hyperframe) -> dict[str, dict[Edge, Timebase]]:
    """By topic, the edges that repeat a corrected odometry and so take its correction."""
    recording = RecordingTree(frame)
    found: dict[str, dict[Edge, Timebase]] = {}
    if any(has_poses(c) and c.timebase.correction for c in recording.channels.values()):
        for edge in recording.tree.edges:
            if isinstance(edge, MovingEdge) and isinstance(edge.read, TopicPoses):
                clock, own = edge.read.clock, recording.channels[edge.source].timebase
                if clock.correction != own.correction:
                    found.setdefault(edge.source, {})[edge.parent, edge.child] = clock
    return found


def _shift_ns(clock: Timebase | None, uncorrected_ns: int) -> int:
    """`Correction.apply` for one time, which is many times quicker without arrays."""
    if clock is None:
        return 0
    drift = (uncorrected_ns - clock.first_ns) * (clock.correction.drift_ppm * 1e-6)
    return clock.correction.offset_ns + round(drift)


@dataclass(frozen=True)
class TransformClocks:
    usual: Timebase | None
    """The clock of the edges that have none of their own."""
    by_edge: dict[Edge, Timebase]

    def corrected(self, raw_ns: int, placed_ns: int, found: list[tuple[Edge, int]]) -> list[int]:
        """The new timestamps in a message, given its own before and after resets were undone.

        Transforms that are unset or on another clock stay as they are.
        """
        on_clock = {edge for edge, ns in found if abs(ns - raw_ns) <= OTHER_CLOCK_NS}
        return [
            ns + _shift_ns(self.by_edge.get(edge, self.usual), ns + placed_ns - raw_ns)
            if ns and edge in on_clock
            else ns
            for edge, ns in found
        ]

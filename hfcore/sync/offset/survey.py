"""Measure a recording's clocks once, and answer for any corrections that are made afterwards."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace

from hfcore.errors import HyperframeError, Progress, no_progress, part_of
from hfcore.model.frame import Hyperframe
from hfcore.model.frame_data import sensors
from hfcore.sync.latency import Latency, joint_latencies
from hfcore.sync.offset.answers import Answers
from hfcore.sync.offset.clocks import Clocks, SensorSync
from hfcore.sync.offset.comparison import Comparison
from hfcore.sync.offset.measuring import Measuring
from hfcore.sync.offset.motion_signals import Columns
from hfcore.sync.offset.references import obstacle, rank
from hfcore.sync.offset.rolling_shutter import RollingShutter
from hfcore.timing.units import SECOND, Duration, duration_ns


@dataclass(frozen=True, eq=False)
class Survey:
    """All that was measured. It holds for as long as the frame has the same samples."""

    reference: str | None
    comparisons: list[Comparison]
    shutters: dict[str, RollingShutter | None]
    obstacles: dict[str, str]
    """Why a channel was not measured."""
    latencies: list[tuple[Latency, float]] = field(default_factory=list)
    """Each with how far the corrections had moved its measured channel against its commands."""

    def solve(self, frame: Hyperframe, reference: str | None = None) -> Clocks:
        """The state of each clock under the frame's present corrections. It reads no samples."""
        reference = reference or self.reference
        names = list(sensors(frame.channels))
        latencies = [
            _later_by(latency, _correction_between(frame, latency) - then)
            for latency, then in self.latencies
        ]
        if reference is None:
            unmeasured = [SensorSync(n, "not measured", None, self.obstacles[n]) for n in names]
            return Clocks(None, unmeasured, [], latencies)
        answers = Answers(frame, reference, self.comparisons, self.shutters)

        def state(name: str) -> SensorSync:
            if name == reference:
                return SensorSync(name, "reference")
            if answers.was_compared(name):
                return SensorSync.of(answers.estimate(name))
            reason = self.obstacles.get(name) or answers.estimate(name).reason
            return SensorSync(name, "not measured", None, reason)

        return Clocks(reference, list(map(state, names)), answers.lags, latencies)

    def remeasured(
        self,
        frame: Hyperframe,
        channel: str,
        reference: str,
        search: Duration = "1s",
        columns: Columns = None,
        reference_columns: Columns = None,
        progress: Progress = no_progress,
    ) -> Survey:
        """This survey with one channel measured again, against `reference` alone."""
        measuring = Measuring(frame, search_reach(search), progress)
        measuring.pair(channel, reference, columns, reference_columns)
        new = measuring.comparisons
        replaced = [{channel}, *({c.ours[0], c.theirs[0]} for c in new)]
        chosen = columns is not None or reference_columns is not None

        def stays(old: Comparison) -> bool:
            names = {old.ours[0], old.theirs[0]}
            # Channels that are timed through this one keep that comparison.
            own = old.ours[0] == channel or (chosen and channel in names)
            return not own and names not in replaced

        return replace(
            self,
            reference=self.reference or reference,
            comparisons=[*filter(stays, self.comparisons), *new],
            shutters=self.shutters | measuring.shutters,
        )


def survey_clocks(
    frame: Hyperframe,
    reference: str | None = None,
    search: Duration = "1s",
    progress: Progress = no_progress,
) -> Survey:
    """Measure every sensor's clock, and the latency of joints that follow commands."""
    survey = survey_sensors(frame, reference, search, part_of(progress, 0, 20, 19))
    latencies = joint_latencies(frame, part_of(progress, 19, 20))
    progress(1, 1)
    return replace(survey, latencies=[(x, _correction_between(frame, x)) for x in latencies])


def survey_sensors(
    frame: Hyperframe, reference: str | None, search: Duration, progress: Progress
) -> Survey:
    measuring = Measuring(frame, search_reach(search), progress)
    obstacles = {name: obstacle(frame, measuring.signals(name)) for name in sensors(frame.channels)}
    usable = [name for name, reason in obstacles.items() if not reason and name != reference]
    ranked = sorted(usable, key=lambda name: rank(measuring.signals(name)))
    if reference is not None:
        ranked.insert(0, reference)
    if not ranked:
        return Survey(None, [], {}, obstacles)
    measuring.everything(ranked)
    reference = reference or measuring.best_reference(ranked)
    return Survey(
        reference, measuring.comparisons, measuring.shutters, obstacles | measuring.errors
    )


def _later_by(latency: Latency, seconds: float) -> Latency:
    joints = [
        j if j.seconds is None else replace(j, seconds=j.seconds + seconds) for j in latency.joints
    ]
    return replace(latency, joints=tuple(joints))


def _correction_between(frame: Hyperframe, latency: Latency) -> float:
    state, command = (
        frame.channels[n].timebase.correction for n in (latency.state, latency.command)
    )
    return (state.offset_ns - command.offset_ns) / SECOND


def search_reach(search: Duration) -> float:
    """How far to search on either side, in seconds; infinite for `"all"`."""
    if isinstance(search, str) and search.strip().lower() == "all":
        return math.inf
    try:
        reach = duration_ns(search) / SECOND
    except HyperframeError:
        reach = 0
    if reach <= 0:
        raise HyperframeError(f'search is a duration above zero ("1s") or "all", not {search!r}.')
    return reach

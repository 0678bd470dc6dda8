"""The public ways to measure clocks: all of them together, or one against another."""

from __future__ import annotations

from dataclasses import replace

from hfcore.errors import HyperframeError, Progress, no_progress
from hfcore.model.frame import Hyperframe
from hfcore.model.frame_data import sensors
from hfcore.sync.offset.answers import Answers
from hfcore.sync.offset.clocks import Clocks, SensorSync
from hfcore.sync.offset.estimate import Estimate, unmeasured
from hfcore.sync.offset.measuring import Measuring
from hfcore.sync.offset.motion_signals import Columns, MotionSignals
from hfcore.sync.offset.pairings import pairings
from hfcore.sync.offset.references import holds_commands, references
from hfcore.sync.offset.survey import search_reach, survey_sensors
from hfcore.sync.offset.wording import rounded_text
from hfcore.timing.units import Duration


def estimate_offsets(
    frame: Hyperframe,
    reference: str | None = None,
    search: Duration = "1s",
    *,
    progress: Progress = no_progress,
) -> dict[str, Estimate]:
    """Solve for all clocks together. Returns an estimate for each other sensor that records motion.

    A sensor that shares no motion with `reference` is reached through another. `search` is how far
    to look on either side of the present corrections, or `"all"` for unrelated clocks.
    """
    if not isinstance(frame, Hyperframe):
        raise HyperframeError(f"estimate_offsets takes a Hyperframe, not {frame!r}. Use load.")
    survey = survey_sensors(frame, reference, search, progress)
    clocks = survey.solve(frame)
    found = {}
    for sensor in clocks.sensors:
        name = sensor.channel
        if sensor.estimate:
            found[name] = sensor.estimate
        elif clocks.reference and name != clocks.reference and not survey.obstacles.get(name):
            found[name] = unmeasured(frame.channels[name], name, clocks.reference, sensor.reason)
    return found


def estimate_offset(
    frame: Hyperframe,
    channel: str,
    reference: str | None = None,
    search: Duration = "1s",
    columns: Columns = None,
    reference_columns: Columns = None,
    *,
    progress: Progress = no_progress,
) -> Estimate:
    """Find what must be added to `channel`'s raw timestamps to put it on `reference`'s clock.

    Only these two channels are read. `search` is how far to look on either side of the present
    correction, or `"all"` for unrelated clocks. `columns` and `reference_columns` name the columns
    or groups to compare, where the channels' own names do not say.
    """
    options = search, columns, reference_columns
    (sensor,) = pair_clocks(frame, channel, reference, *options, progress).sensors
    assert sensor.estimate
    return sensor.estimate


def pair_clocks(
    frame: Hyperframe,
    channel: str,
    reference: str | None,
    search: Duration,
    columns: Columns,
    reference_columns: Columns,
    progress: Progress,
) -> Clocks:
    """The state of one channel's clock, and the columns of the two channels that lag."""
    frame._channel(channel)
    measuring = Measuring(frame, search_reach(search), progress)
    reference = _default_reference(frame, channel) if reference is None else reference
    measuring.pair(channel, reference, columns, reference_columns)
    answers = Answers(frame, reference, measuring.comparisons, measuring.shutters)
    found = answers.estimate(channel)
    commands = [name for name in (channel, reference) if holds_commands(measuring.signals(name))]
    if found.reliable and len(commands) == 1:
        found = replace(found, sentence=_as_latency(found))
    return Clocks(reference, [SensorSync.of(found)], answers.lags, [])


def _as_latency(found: Estimate) -> str:
    verb = "follow" if found.residual < 0 else "lead"
    return (
        f"The compared columns of {found.channel} {verb} those of {found.reference} by "
        f"{rounded_text(abs(found.residual), found.uncertainty)}. Between commands and what they "
        "cause, that is latency and need not be a clock error"
    )


def _default_reference(frame: Hyperframe, channel: str) -> str:
    others = [name for name in sensors(frame.channels) if name != channel]
    ours = MotionSignals(channel, frame.channels[channel])
    for name in references(frame):
        if name != channel and pairings(ours, MotionSignals(name, frame.channels[name])):
            return name
    if not others:
        raise HyperframeError(f"There is no other sensor to time {channel} against. Load one too.")
    return max(others, key=lambda name: len(frame.channels[name]))

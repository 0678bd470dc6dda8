"""Measure the latency of every joint of a command and a state."""

from __future__ import annotations

from dataclasses import replace
from itertools import chain

import numpy as np

from hfcore.errors import HyperframeError, Progress, no_progress, part_of
from hfcore.model.finding import NO_TIME
from hfcore.model.frame import Hyperframe
from hfcore.sync.latency.curves import Series
from hfcore.sync.latency.fit import OTHER_QUANTITY, OUT_OF_REACH, UNRELATED, time_joint
from hfcore.sync.latency.pairing import command_pairs, pair_columns
from hfcore.sync.latency.reading import choose_stretches, read_series, read_short_ahead
from hfcore.sync.latency.result import JointLatency, Latency
from hfcore.sync.latency.trajectories import commanded_positions, is_trajectory
from hfcore.timing.units import SECOND

_NO_OVERLAP = "it does not overlap its command in time"
_OTHER_SPACE = "most joints do not follow these commands, which may be in another space"
_COMPARED_SAMPLES = 500
"""Enough samples to tell which of a robot's joints has the values of a command."""


def joint_latencies(frame: Hyperframe, progress: Progress = no_progress) -> list[Latency]:
    """The latencies of each pair of channels in which at least one joint could be timed."""
    pairs = command_pairs(frame)
    read_short_ahead(frame.channels[name] for name in dict.fromkeys(chain(*pairs)))
    found = []
    for at, (command, state) in enumerate(pairs):
        latency = _measure(frame, command, state, part_of(progress, at, len(pairs)))
        if latency and any(joint.seconds is not None for joint in latency.joints):
            found.append(latency)
    return found


def joint_latency(
    frame: Hyperframe, command: str, state: str, progress: Progress = no_progress
) -> Latency:
    """How long each joint of `state` follows behind its column of `command`."""
    latency = _measure(frame, command, state, progress)
    if latency is None:
        raise HyperframeError(
            f"The commands in {command} match the columns of {state} neither by name nor by "
            "number. Choose a signal of commands, or trajectories of one waypoint each, and the "
            "signal of the joints that they move."
        )
    return latency


def _measure(frame: Hyperframe, command: str, state: str, progress: Progress) -> Latency | None:
    """`None` if no columns correspond."""
    given, theirs = frame._channel(command), frame._channel(state)
    ours = commanded_positions(given) if is_trajectory(given) else given
    if ours is None or (pairing := pair_columns(command, ours, state, theirs)) is None:
        return None
    count = len(pairing.commands)
    titles = [theirs.columns[index] for index in pairing.states]
    if all(title.isdigit() for title in titles):
        titles = [ours.columns[index] for index in pairing.commands]
    names = [f"joint {title}" if title.isdigit() else title for title in titles]
    in_steps = theirs.timebase.cadence.period_ns == SECOND and any(
        finding.code == NO_TIME for finding in frame.context.findings
    )

    def tick() -> None:
        progress(0, count)

    stretches = choose_stretches(ours, pairing.commands, theirs, tick)
    if not stretches:
        apart = tuple(JointLatency(name, None, reason=_NO_OVERLAP) for name in names)
        return Latency(command, state, apart, in_steps)
    commands = read_series(ours, pairing.commands, stretches, tick)
    states = read_series(theirs, pairing.states, stretches, tick)
    order = match_by_value(commands, states) if pairing.by == "value" else range(count)
    joints = []
    for series, at in zip(commands, order, strict=True):
        joints.append(time_joint(names[at], series, states[at]))
        progress(len(joints), count)
    if pairing.by != "name":
        joints = _without_chance_fits(joints)
    return Latency(command, state, tuple(joints), in_steps)


def match_by_value(commands: list[Series], states: list[Series]) -> list[int]:
    """For each command, the state whose values are nearest to its own. No state is used twice."""
    from scipy.optimize import linear_sum_assignment

    distances = np.full((len(commands), len(states)), np.inf)
    for column, state in enumerate(states):
        stride = len(state.times) // _COMPARED_SAMPLES + 1
        times, values = state.times[::stride], state.values[::stride]
        for row, command in enumerate(commands):
            if len(times) and len(command.times):
                in_force = np.maximum(np.searchsorted(command.times, times, "right") - 1, 0)
                distances[row, column] = np.abs(command.values[in_force] - values).mean()
    finite = np.isfinite(distances)
    distances[~finite] = 2 * distances[finite].max(initial=1)
    return list(linear_sum_assignment(distances)[1].tolist())


def _without_chance_fits(joints: list[JointLatency]) -> list[JointLatency]:
    """Columns that no name pairs are believed only if most of those that move do follow."""
    timed = sum(joint.seconds is not None for joint in joints)
    if timed > sum(j.reason in (UNRELATED, OTHER_QUANTITY, OUT_OF_REACH) for j in joints):
        return joints
    doubted = JointLatency("", None, reason=_OTHER_SPACE)
    return [j if j.seconds is None else replace(doubted, name=j.name) for j in joints]

"""Find which columns hold commands, and which hold the measured joints that they move."""

from __future__ import annotations

import re
from dataclasses import dataclass

from hfcore.model.channel import Channel, is_table
from hfcore.model.columns import split_unit, words
from hfcore.model.frame import Hyperframe
from hfcore.model.frame_data import sensors
from hfcore.sync.latency.trajectories import is_trajectory

_COMMAND = {
    "action", "actions", "command", "commands", "commanded", "cmd", "setpoint", "setpoints",
    "target", "targets", "desired", "goal", "reference", "ctrl", "leader", "master",
}  # fmt: skip
_MEASURED = {
    "state", "states", "obs", "observation", "observations", "measured", "actual", "feedback",
    "present", "current", "odom", "odometry", "proprio", "follower", "puppet",
}  # fmt: skip
_QUANTITIES = {
    **dict.fromkeys(("pos", "position", "positions", "qpos", "angle", "angles"), "position"),
    **dict.fromkeys(("vel", "velocity", "velocities", "qvel", "speed", "twist"), "velocity"),
    **dict.fromkeys(("effort", "efforts", "torque", "torques"), "effort"),
}
_OF_JOINTS = {"joint", "joints", "gripper", "qpos", "qvel", "eef", "agent"}
_NEITHER = {
    "next", "prev", "previous", "last", "annotation", "reward", "rewards", "done", "error", "time",
    "timestamp", "stamp", "index", "layout", "accelerations",
}  # fmt: skip
"""Words of names that hold neither the command nor the state of the sample's own moment."""
_FILLERS = {"data", "motor", "motors", "dim", "value", "values"}
"""Words that say nothing about which joint a numbered column belongs to."""
_SIDES = {"left", "right"}


@dataclass(frozen=True)
class Column:
    index: int
    title: str
    joint: tuple[str, ...]
    """The words that name the joint. Empty if the column has only a number."""
    quantity: str
    """`position`, `velocity` or `effort`. Empty if no name says."""


@dataclass(frozen=True)
class Pairing:
    commands: tuple[int, ...]
    states: tuple[int, ...]
    by: str
    """With `name` or `number`, the two tuples correspond. With `value`, the samples must decide."""


def command_pairs(frame: Hyperframe) -> list[tuple[str, str]]:
    """Each channel of commands with each channel that may measure their result.

    Only names and shapes are looked at. A channel that holds both is paired with itself.
    """
    tables = {name: ch for name, ch in sensors(frame.channels).items() if _has_columns(ch)}
    commands = {name: own for name in tables if (own := _commands(name, tables[name]))}
    states = {
        name: _states(name, channel)
        for name, channel in tables.items()
        if name in commands or (commands and _may_be_state(name, channel))
    }
    pairs = []
    for command, ours in commands.items():
        found = {
            state: pairing
            for state, theirs in states.items()
            if not _are_of_different_parts(command, state)
            and (pairing := _pair(ours, theirs, _is_whole_state(state)))
        }
        # Among channels that answer the same commands, those named most like the command win.
        shared = {state: len(_subject(command) & _subject(state)) for state in found}
        for state, pairing in found.items():
            rivals = [other for other in found if found[other].commands == pairing.commands]
            if shared[state] == max(shared[other] for other in rivals):
                pairs.append((command, state))
    # A trajectory names its joints only in its messages, so any joint states may answer it.
    return pairs + [
        (command, state)
        for command, channel in frame.channels.items()
        if is_trajectory(channel)
        for state in tables
        if "joint_position" in tables[state].layout.groups
        and not _holds_commands(state)
        and not _are_of_different_parts(command, state)
    ]


def pair_columns(command: str, ours: Channel, state: str, theirs: Channel) -> Pairing | None:
    """The columns to compare, also for two channels whose names do not say what they hold."""
    if not (_has_columns(ours) and _has_columns(theirs)):
        return None
    if command == state:
        return _pair(_commands(command, ours), _states(state, theirs), False)
    commands = _commands(command, ours) or _columns(command, ours)
    return _pair(commands, _states(state, theirs) or _columns(state, theirs), True)


def _has_columns(channel: Channel) -> bool:
    is_flat = is_table(channel) and len(channel.shape) <= 2
    return is_flat and bool(channel.columns) and len(channel) > 1


def _words(name: str) -> list[str]:
    """Like `words`, but a name in another script is kept whole."""
    return words(name) if name.isascii() else [*words(name), *re.findall(r"[^\x00-\x7f]+", name)]


def _columns(name: str, channel: Channel) -> list[Column]:
    columns = []
    for index, title in enumerate(channel.columns):
        own = _words(split_unit(title)[0])
        if _NEITHER.intersection(own):
            continue
        joint = [w for w in own if w not in _COMMAND and w not in _MEASURED]
        joint = [w for w in joint if w not in _QUANTITIES and w not in _FILLERS]
        stated = [_QUANTITIES[w] for w in [*words(name), *own] if w in _QUANTITIES]
        if own[:1] in (["linear"], ["angular"]) and len(own) == 2:  # The fields of a ROS twist.
            stated.append("velocity")
        if own[-1:] == ["current"]:  # A motor's current, unlike `current_position`.
            stated.append("effort")
        if all(word.isdigit() for word in joint):
            joint = []
        columns.append(Column(index, title, tuple(joint), stated[-1] if stated else ""))
    return columns


def _holds_commands(name: str) -> bool:
    return bool(_COMMAND.intersection(words(name)))


def _commands(name: str, channel: Channel) -> list[Column]:
    parts = words(name)
    # An action among the observations is that of the step before.
    is_observed = bool({"obs", "observation", "observations"}.intersection(parts[:1]))
    if _NEITHER.intersection(parts) or (is_observed and {"action", "actions"} & set(parts)):
        return []
    if _holds_commands(name):
        return _columns(name, channel)
    marked = {i for i, title in enumerate(channel.columns) if _COMMAND.intersection(words(title))}
    return [c for c in _columns(name, channel) if c.index in marked] if marked else []


def _states(name: str, channel: Channel) -> list[Column]:
    if _holds_commands(name):
        return []
    titles = [set(words(title)) for title in channel.columns]
    columns = [c for c in _columns(name, channel) if not _COMMAND & titles[c.index]]
    # A controller's state has its `output` beside its `feedback`.
    return [c for c in columns if "output" not in titles[c.index]]


def _may_be_state(name: str, channel: Channel) -> bool:
    parts = set(words(name))
    kind = str(channel.metadata.get("type"))
    is_known = kind.endswith(("JointState", "JointStates", "Odometry"))
    return not parts & _NEITHER and (is_known or bool(parts & (_MEASURED | _OF_JOINTS)))


def _subject(name: str) -> set[str]:
    """The words of a channel's name that say which part of the robot it is about."""
    return set(words(name)) - _COMMAND - _MEASURED - _QUANTITIES.keys()


def _is_whole_state(name: str) -> bool:
    """Whether the channel may hold more than the commanded joints."""
    return _subject(name) <= {"joint", "joints", "agent"}


def _are_of_different_parts(command: str, state: str) -> bool:
    """Whether the names tell two arms or two robots apart."""
    ours, theirs = _subject(command), _subject(state)
    sides = ours & _SIDES, theirs & _SIDES
    numbers = {w for w in ours if w.isdigit()}, {w for w in theirs if w.isdigit()}
    return any(a and b and a.isdisjoint(b) for a, b in (sides, numbers))


def _pair(commands: list[Column], states: list[Column], may_be_wider: bool) -> Pairing | None:
    by_name: dict[tuple[tuple[str, ...], str], int] = {}
    for column in states:
        by_name.setdefault((column.joint, column.quantity), column.index)
    matches: dict[int, int] = {}
    for column in commands:
        keys = [(column.joint, quantity) for quantity in _measured_as(column.quantity)]
        if column.joint and (found := [by_name[key] for key in keys if key in by_name]):
            matches.setdefault(found[0], column.index)
    if matches:
        return Pairing(tuple(matches.values()), tuple(matches), "name")
    return _pair_without_names(commands, states, may_be_wider) if commands else None


def _measured_as(quantity: str) -> tuple[str, ...]:
    """The quantities that can answer a command of this quantity, the likeliest first."""
    return (quantity, "") if quantity else ("", "position", "velocity")


def _pair_without_names(
    commands: list[Column], states: list[Column], may_be_wider: bool
) -> Pairing | None:
    quantity = commands[0].quantity
    ours = [column for column in commands if column.quantity == quantity]
    kinds = ([c for c in states if c.quantity == each] for each in _measured_as(quantity))
    theirs = next(filter(None, kinds), [])
    we_have_names, they_have_names = (any(c.joint for c in side) for side in (ours, theirs))
    if we_have_names and they_have_names:
        return None
    if len(theirs) < len(ours) or (len(theirs) > len(ours) and not may_be_wider):
        return None
    our_indices, their_indices = (tuple(c.index for c in side) for side in (ours, theirs))
    if they_have_names:
        # A ROS controller lists its joints in another order than `/joint_states` does.
        return Pairing(our_indices, their_indices, "value")
    numbered = {column.title: column.index for column in theirs}
    if all(column.title in numbered for column in ours):
        return Pairing(our_indices, tuple(numbered[column.title] for column in ours), "number")
    return Pairing(our_indices, their_indices[: len(ours)], "number")

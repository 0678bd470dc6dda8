"""What to show first of any recording."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from hfcore.model.channel import Channel, assemble, is_table
from hfcore.model.frame import Hyperframe
from hfcore.model.frame_data import main_channel, sensors
from hfcore.model.log_lines import is_log
from hfcore.model.paths import ground_paths, has_path
from hfcore.model.roles import Role, lead_channel, main_cloud, role_of
from hfcore.model.samples import ArraySamples
from hfcore.model.timebase import Timebase
from hfcore.overview.glimpse import Glimpse, glimpses
from hfcore.overview.moving_signals import SignalRow, best_rows, candidates, promise, ranges
from hfcore.sync.latency.pairing import command_pairs, pair_columns

_MOST_CAMERAS = 2
_MOST_CAMERAS_ALONE = 4
_MOST_ROWS = 4
_MOST_GLIMPSED = 16
"""How many signals are looked into. A log may have a thousand."""
_MOST_PATHS = 6
_MOST_PAIRED = 24
_WIDEST = 512
"""A table with more columns is a flattened image or the like."""
_LEAST_CORRELATION = 0.7
"""Columns that are paired only by their numbers must move together this well."""


@dataclass(frozen=True)
class Comparison:
    """A robot's commands, and the measured state that follows them."""

    action: str
    state: str
    joints: tuple[tuple[str, str], ...]
    """The action's and the state's column for each joint that moves, widest motion first."""


@dataclass(frozen=True)
class FirstScreen:
    lead: str | None = None
    """The channel to step by and to select."""
    cameras: tuple[str, ...] = ()
    cloud: str | None = None
    trajectory: str | None = None
    comparison: Comparison | None = None
    signals: tuple[SignalRow, ...] = ()
    """Best first. They repeat nothing that `trajectory` and `comparison` show, if more moves."""
    log: str | None = None
    """A channel of log lines, if there is little else."""
    message: str | None = None
    """A channel whose samples are to be shown one by one, if there is nothing else."""

    @property
    def channels(self) -> list[str]:
        """Every channel that it shows."""
        pair = (self.comparison.action, self.comparison.state) if self.comparison else ()
        plotted = (row.channel for row in self.signals)
        names = (*self.cameras, self.cloud, self.trajectory, *pair, *plotted, self.log)
        return [name for name in dict.fromkeys([*names, self.message]) if name]


def _cameras(frame: Hyperframe, channels: Mapping[str, Channel]) -> list[str]:
    """The best cameras, best first. One with no readable image counts only if all are so."""
    cameras = {name: channel for name, channel in channels.items() if channel.kind == "image"}
    blank = {
        finding.channel
        for finding in frame.context.findings
        if finding.kind == "unreadable"
        and finding.channel in cameras
        and (finding.count or 0) >= len(cameras[finding.channel or ""])
    }
    rest = {name: channel for name, channel in cameras.items() if name not in blank}
    if not rest:
        return [name for name in [main_channel(cameras)] if name]
    best: list[str] = []
    while len(best) < _MOST_CAMERAS_ALONE and (name := main_channel(rest)):
        best.append(name)
        del rest[name]
    return best


def _ground_covered(channel: Channel, glimpse: Glimpse | None) -> bool:
    """Whether a path moves as seen from above, which a depth sensor's pose does not."""
    if glimpse is None:
        return True
    seen = assemble(
        ArraySamples(glimpse.values), Timebase.ordered(glimpse.times_ns), channel.layout
    )
    xy = ground_paths([seen])[0].xy
    return len(np.unique(xy[np.isfinite(xy).all(axis=1)], axis=0)) > 1


def _paths(tables: Mapping[str, Channel]) -> list[str]:
    """The channels that may give the trajectory, best first. GPS leads, as odometry drifts."""
    measured = [
        name
        for name, channel in tables.items()
        if has_path(channel) and role_of(name, channel) is Role.MEASUREMENT
    ]
    most = max((len(tables[name]) for name in measured), default=0)

    def rank(name: str) -> tuple[bool, bool, bool, int]:
        channel = tables[name]
        is_scant = len(channel) < min(most / 2, 20)
        is_gps = "gps" in channel.layout.groups
        return is_scant, not channel.timebase.cadence.regular, not is_gps, -len(channel)

    return sorted(measured, key=rank)[:_MOST_PATHS]


def _pairs(frame: Hyperframe, tables: Mapping[str, Channel]) -> list[tuple[str, str]]:
    """Commands and states of joints, widest first. In a log, the state is a `JointState`."""
    commands = [name for name in tables if role_of(name, tables[name]) is Role.COMMAND]
    states = [
        name
        for name, channel in tables.items()
        if "type" not in channel.metadata or "joint_position" in channel.layout.groups
    ]
    if not states:
        return []
    few = frame._only([*commands[:_MOST_PAIRED], *states[:_MOST_PAIRED]])
    pairs = [(a, s) for a, s in command_pairs(few) if a != s and s in states]
    return sorted(pairs, key=lambda pair: -len(tables[pair[0]].layout.columns))[:3]


def _move_together(action: Glimpse, ours: int, state: Glimpse, theirs: int) -> bool:
    start_ns = state.times_ns[0]
    measured = np.interp(
        action.times_ns - start_ns, state.times_ns - start_ns, state.values[:, theirs]
    )
    both = np.array([action.values[:, ours], measured])
    both = both[:, np.isfinite(both).all(axis=0)]
    if both.shape[1] < 3:
        return False
    with np.errstate(all="ignore"):
        return bool(np.corrcoef(both)[0, 1] >= _LEAST_CORRELATION)


def _comparison(
    action: str, state: str, tables: Mapping[str, Channel], seen: Mapping[str, Glimpse]
) -> Comparison | None:
    pairing = pair_columns(action, tables[action], state, tables[state])
    if pairing is None or pairing.by == "value":
        return None
    joints = list(zip(pairing.commands, pairing.states, strict=True))
    if action in seen and state in seen:
        commanded, measured = ranges(seen[action]), ranges(seen[state])
        joints = [(a, s) for a, s in joints if commanded[a] and measured[s]]
        joints.sort(key=lambda joint: -min(commanded[joint[0]], measured[joint[1]]))
        if pairing.by == "number":
            alike = [(a, s) for a, s in joints if _move_together(seen[action], a, seen[state], s)]
            joints = alike if 2 * len(alike) > len(joints) else []
    ours, theirs = tables[action].layout.columns, tables[state].layout.columns
    names = tuple((ours[a], theirs[s]) for a, s in joints)
    return Comparison(action, state, names) if names else None


def _of_signals(frame: Hyperframe, channels: Mapping[str, Channel], look: bool) -> FirstScreen:
    tables = {
        name: channel
        for name, channel in channels.items()
        if is_table(channel)
        and len(channel) > 1
        and len(channel.shape) <= 2
        and 0 < len(channel.layout.columns) <= _WIDEST
    }
    promising = sorted(tables, key=lambda name: -promise(name, tables[name]))[:_MOST_GLIMPSED]
    paths, pairs = _paths(tables), _pairs(frame, tables)
    wanted = [*promising, *paths, *(name for pair in pairs for name in pair)]
    hurried = any(channel.kind == "image" for channel in channels.values())
    seen = glimpses({name: tables[name] for name in wanted}, hurried) if look else {}
    path = next((name for name in paths if _ground_covered(tables[name], seen.get(name))), None)
    comparison = next(filter(None, (_comparison(*pair, tables, seen) for pair in pairs)), None)
    compared = (comparison.action, comparison.state) if comparison else ()
    found = [
        each
        for name in promising
        if name not in compared
        for each in candidates(name, tables[name], seen.get(name))
    ]
    has_others = any(channel.kind in ("image", "points") for channel in channels.values())
    rows = best_rows(found, _MOST_ROWS, path, alone=not (path or comparison or has_others))
    return FirstScreen(trajectory=path, comparison=comparison, signals=tuple(rows))


def first_screen(frame: Hyperframe, look: bool = True) -> FirstScreen:
    """With `look`, a few samples are read to see what moves. Without it, only names decide."""
    channels = {name: channel for name, channel in sensors(frame.channels).items() if len(channel)}
    lead = lead_channel(channels)
    screen = replace(_of_signals(frame, channels, look), lead=lead, cloud=main_cloud(channels))
    cameras = _cameras(frame, channels)
    screen = replace(screen, cameras=tuple(cameras[:_MOST_CAMERAS] if screen.channels else cameras))
    others = [screen.cloud, screen.trajectory, screen.comparison, screen.signals]
    if len(screen.cameras) + sum(map(bool, others)) < 2:
        logs = (name for name, channel in channels.items() if is_log(channel))
        screen = replace(screen, log=max(logs, key=lambda name: len(channels[name]), default=None))
    return screen if screen.channels else replace(screen, message=lead)

"""Which frames are complete. The heatmap, `align` and `export` all use this module."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from hfcore.errors import HyperframeError, one_of
from hfcore.model.annotations.ranges import EXCLUSION, bounds
from hfcore.model.channel import Channel
from hfcore.model.frame_data import FrameData
from hfcore.model.rules import Rule, Settings
from hfcore.timing.matching import BLENDING, NEVER, Match, cache_blocks, inside, match
from hfcore.timing.units import Array, counted, span_text

_SHARED = -1
MISSING = ("keep", "drop", "raise")


@dataclass(frozen=True, eq=False)
class ChannelMatch:
    """The match of the target times against a channel's usable samples."""

    match: Match
    usable: Array | None
    """If some samples are excluded, the channel's rows that the match's indices refer to."""

    @cached_property
    def source_index(self) -> Array:
        if self.usable is None or len(self.usable) == 0:
            return self.match.index
        return self.usable[self.match.index]

    @cached_property
    def _farthest_ns(self) -> int:
        """The tolerance that admits all reachable frames."""
        self.match.reachable.flags.writeable = False
        return self.match.farthest_ns(self.match.reachable)

    def valid(self, tolerance_ns: int | None) -> Array:
        # Among many channels, most are well within the tolerance and need no new pass.
        admits_all = (tolerance_ns or -1) >= self._farthest_ns
        return self.match.reachable if admits_all else self.match.valid(tolerance_ns)

    def farthest(self, among: Array, at_least: int = 0) -> int:
        """The greatest distance among the given frames, or `at_least` if that is greater."""
        if among is self.match.reachable or self._farthest_ns <= at_least:
            return max(self._farthest_ns, at_least)
        return max(self.match.farthest_ns(among), at_least)


def _admitted(matches: Sequence[Match], possible: Array, tolerances_ns: Array) -> Array:
    """For each tolerance, how many of the `possible` frames it admits in all these matches."""
    counts = np.zeros(len(tolerances_ns), np.int64)
    for block in cache_blocks(len(possible)):
        frames = possible[block].copy()
        needed_ns = np.zeros(len(frames), np.int32)
        for found in matches:
            frames &= found.reachable[block]
            needed_ns = np.maximum(needed_ns, found.distances_ns(block))
        counts += np.sort(needed_ns[frames]).searchsorted(tolerances_ns, "right")
    return counts


@dataclass(frozen=True, eq=False)
class Coverage:
    settings: Settings
    target: str | None
    times_ns: Array
    excluded: Array
    """Frames in an exclusion of all channels or of the target."""
    rules: dict[str, Rule]
    found: dict[str, ChannelMatch]

    @cached_property
    def valid(self) -> dict[str, Array]:
        valid = {name: self.found[name].valid(r.tolerance_ns) for name, r in self.rules.items()}
        if self.candidates == len(self.excluded):
            return valid
        kept = ~self.excluded
        return {name: frames & kept for name, frames in valid.items()}

    @cached_property
    def complete(self) -> Array:
        """Frames that are not excluded and have every required channel."""
        complete = ~self.excluded
        for name, rule in self.rules.items():
            if rule.required:
                complete &= self.valid[name]
        return complete

    @cached_property
    def candidates(self) -> int:
        return len(self.excluded) - int(np.count_nonzero(self.excluded))

    def share(self, name: str) -> float:
        """The fraction of the non-excluded frames that have a sample of this channel."""
        return np.count_nonzero(self.valid[name]) / self.candidates if self.candidates else 0.0

    def lacking(self) -> dict[str, int]:
        """For each required channel, how many frames that are not excluded lack it."""
        required = [name for name, rule in self.rules.items() if rule.required]
        counts = {n: self.candidates - int(np.count_nonzero(self.valid[n])) for n in required}
        return {name: count for name, count in counts.items() if count}

    def worst_error_ns(self) -> int:
        worst = 0
        for name, rule in self.rules.items():
            if rule.required and self.valid[name].any():
                worst = self.found[name].farthest(self.valid[name], worst)
        return worst

    def curve(self, name: str, tolerances_ns: Array) -> Array:
        """`share` at each of several tolerances."""
        counts = _admitted([self.found[name].match], ~self.excluded, tolerances_ns)
        return counts / max(self.candidates, 1)

    def complete_curve(self, tolerances_ns: Array) -> Array:
        """How many frames would be complete at each of some ascending shared tolerances.

        A channel with its own tolerance keeps that.
        """
        possible = ~self.excluded
        shared = []
        for name, rule in self.rules.items():
            if rule.required and name in self.settings.tolerances_ns:
                possible &= self.valid[name]
            elif rule.required:
                shared.append(self.found[name].match)
        return _admitted(shared, possible, tolerances_ns)

    def nan_frames(self, name: str, nan_rows: Array) -> Array:
        """The frames whose matched samples of a channel contain NaN."""
        found = self.found[name]
        rows = nan_rows if found.usable is None else nan_rows[found.usable]
        matched = found.match
        if len(rows) == 0:
            return np.zeros(len(self.times_ns), bool)
        if matched.stop is not None:
            before = np.concatenate([[0], np.cumsum(rows)])
            return np.asarray((before[matched.stop] > before[matched.left()]) & self.valid[name])
        touched = np.empty(len(self.times_ns), bool)
        for block in cache_blocks(len(touched)):
            touched[block] = rows[matched.index[block]]
            if matched.method in BLENDING:
                left = matched.left(block)
                either = rows[left] | rows.take(left + 1, mode="clip")
                touched[block] |= either & (matched.error_ns[block] != 0)
        return np.asarray(touched & self.valid[name])

    def next_missing(self, after_ns: int) -> int | None:
        """The start of the next run of incomplete frames. The search wraps around at the end."""
        missing = ~self.complete & ~self.excluded
        starts = self.times_ns[missing & ~np.concatenate([[False], missing[:-1]])]
        if len(starts) == 0:
            return None
        return int(starts[np.searchsorted(starts, after_ns, "right") % len(starts)])

    def rows_to_keep(self, missing: str, min_coverage: float | None = None) -> Array | None:
        """The rows to keep under the `missing` policy, or `None` to keep all."""
        one_of("choice for missing frames", missing, MISSING)
        if min_coverage is not None and not 0 <= min_coverage <= 1:
            raise HyperframeError(f"min_coverage is a share from 0 to 1, not {min_coverage}.")
        for name, count in self.lacking().items():
            tolerance = self.rules[name].tolerance_ns
            within = "" if tolerance is None else f" within {span_text(tolerance)}"
            if min_coverage is not None and self.share(name) < min_coverage:
                raise HyperframeError(
                    f"{name} covers {self.share(name):.1%} of the frames{within}, below the "
                    f"{min_coverage:.1%} asked for. Raise the tolerance or check its clock."
                )
            if missing == "raise":
                raise HyperframeError(
                    f"{name} has no sample{within} for {count:,} of "
                    f"{counted(self.candidates, 'frame')}. Raise the tolerance, or drop them."
                )
        return np.flatnonzero(self.complete) if missing == "drop" else None


class Matcher:
    """Matches each channel once, so that a change of tolerance costs only a comparison."""

    def __init__(self, frame: FrameData) -> None:
        self.frame = frame
        self._times: tuple[Any, Array] | None = None
        self._last: tuple[Any, Coverage] | None = None
        self._found: dict[str, tuple[tuple[Any, ...], tuple[Any, ...], ChannelMatch]] = {}

    def coverage(self, settings: Settings) -> Coverage:
        if settings.suggested:
            settings = replace(settings, tolerance_ns=suggest_tolerance(self.frame, settings, self))
        # `_SHARED` is a placeholder for the tolerance, so the cached result serves any tolerance.
        open_ended, frame = replace(settings, tolerance_ns=_SHARED), self.frame
        named = isinstance(settings.target, str | None)
        exclusions = frame.context.ranges.of_kind[EXCLUSION]
        key = (open_ended.to_json(), dict(frame.channels), exclusions) if named else None
        if key is None or self._last is None or key != self._last[0]:
            self._last = key, self._matched(open_ended)
        last, limit = self._last[1], settings.tolerance_ns
        rules = {
            name: Rule(r.method, limit, r.required) if r.tolerance_ns == _SHARED else r
            for name, r in last.rules.items()
        }
        return Coverage(settings, last.target, last.times_ns, last.excluded, rules, last.found)

    def _matched(self, settings: Settings) -> Coverage:
        frame, target = self.frame, settings.target_channel(self.frame)
        times = settings.target_times(frame)
        if self._times and not target and np.array_equal(times, self._times[1]):
            times = self._times[1]
        self._times = (target, times)
        excluded = inside(times, bounds(frame.context.ranges.of_kind[EXCLUSION], EXCLUSION, None))
        if target:
            excluded |= ~frame.channels[target].valid
        rules = settings.rules(frame, len(times))
        found = {name: self._match(name, times, r.method, settings) for name, r in rules.items()}
        return Coverage(settings, target, times, excluded, rules, found)

    def _match(self, name: str, times: Array, method: str, settings: Settings) -> ChannelMatch:
        channel = self.frame.channels[name]
        arrays = (times, channel.timebase, channel._excluded)
        options = (method, settings.max_gap_ns, settings.extrapolate)
        known = self._found.get(name)
        if (
            known
            and known[1] == options
            and all(a is b for a, b in zip(arrays, known[0], strict=True))
        ):
            return known[2]
        usable = _usable(channel)
        timestamps = channel.timestamps_ns if usable is None else channel.timestamps_ns[usable]
        found = ChannelMatch(match(timestamps, times, *options), usable)
        self._found[name] = (arrays, options, found)
        return found


def _usable(channel: Channel) -> Array | None:
    if channel._excluded is None and channel._matched is None:
        return None
    return np.flatnonzero(channel.valid)


def suggest_tolerance(frame: FrameData, settings: Settings, matcher: Matcher | None = None) -> int:
    """A round tolerance that covers each required channel's usual distance, but not its gaps."""
    unlimited = replace(settings, tolerance_ns=NEVER - 1, suggested=False)
    coverage = (matcher or Matcher(frame)).coverage(unlimited)
    needs = [10**6]
    for name, rule in coverage.rules.items():
        if (
            rule.required
            and rule.method not in ("collect", "mean")
            and name not in settings.tolerances_ns
        ):
            period = frame.channels[name].timebase.cadence.period_ns
            found = coverage.found[name]
            usual = found.valid(round(period * (1.2 if rule.method == "hold" else 0.7)))
            needs.append(found.farthest(usual) if usual.any() else period // 2)
    scale = 10 ** (len(str(max(needs))) - 2)
    steps = (10, 12, 15, 20, 25, 30, 35, 40, 50, 55, 60, 70, 80, 100)
    return int(next(step * scale for step in steps if step * scale >= max(needs)))


def judged_coverage(frame: FrameData, settings: Settings) -> Coverage:
    """The coverage at the set tolerance, or else at the suggested one.

    Without any tolerance, a dropout would count as covered.
    """
    suggested = settings.suggested or settings.tolerance_ns is None
    return Matcher(frame).coverage(replace(settings, suggested=suggested))

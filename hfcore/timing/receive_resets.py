"""Resets of a recorder's clock, found from the order in which it wrote all topics' messages.

A run is the part of a file between two resets.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from hfcore.timing.jumps import (
    LEAST_RESET_NS,
    NEIGHBOURS,
    jump_rows,
    jump_rows_against,
    large_steps,
    possible_jumps,
    usual_step_ns,
)
from hfcore.timing.units import NO_TIMESTAMP, OTHER_CLOCK_NS, SECOND, Array

_LONGEST_PAUSE_NS = SECOND
"""Runs are put one period apart. A topic with a longer period than this does not widen that."""
_IN_FLIGHT_NS = SECOND
"""For this long into a run, messages of the run before may still be written."""
_MOST_IN_FLIGHT = 20_000
"""More messages than real recorders write in that time."""
_LEAST_RETURNS = 3
"""If the file steps back to a topic this often after its jump, the other topics did not jump."""


@dataclass(frozen=True, eq=False)
class Received:
    """A topic's messages, in the file's order."""

    receive_ns: Array
    order: Array
    """Numbers that sort the messages of all topics into the file's order."""
    capture_ns: Array | None = None
    """`NO_TIMESTAMP` where a message has none."""


def _fit_together(before: Array, after: Array, period_ns: int) -> bool:
    """Whether two parts join without a hole or an overlap, and so are only in the wrong order."""
    within = after[after <= before[-1]]
    return len(within) > 1 and bool(0 < before[0] - within.max() <= 2 * period_ns)


class _File:
    """All messages in the file's order. A message's `place` is its index in that order."""

    def __init__(self, topics: Sequence[Received]) -> None:
        self.topics = topics
        sizes = [len(topic.order) for topic in topics]
        order = np.argsort(np.concatenate([topic.order for topic in topics]), kind="stable")
        self.times = np.concatenate([topic.receive_ns for topic in topics])[order]
        self.owners = np.repeat(np.arange(len(topics)), sizes)[order]
        self.places = np.split(np.argsort(self.owners, kind="stable"), np.cumsum(sizes)[:-1])
        self.periods = [usual_step_ns(topic.receive_ns) for topic in topics]

    def jumps(self, topic: int, shared: Array) -> list[int]:
        """The rows at which a topic jumps. `shared` are the places at which the whole file does."""
        places, period = self.places[topic], self.periods[topic]
        times = self.times[places]
        steps = possible_jumps(times)
        if len(steps) == 0:
            return []
        seen = shared.searchsorted(places[steps], "right") > shared.searchsorted(
            places[steps - 1], "right"
        )
        rows = {*jump_rows(times), *steps[seen].tolist()}
        rows.update(jump_rows_against(times, np.arange(len(times)) * period))
        edges = [0, *sorted(rows), len(times)]
        return [
            row
            for start, row, stop in zip(edges, edges[1:], edges[2:], strict=False)
            if not _fit_together(times[start:row], times[row:stop], period)
        ]

    def join_lone_jumps(self, topic: int, rows: list[int]) -> list[int]:
        """Undo the jumps that the other topics do not share, and return the remaining ones.

        They occur in converted logs, whose receive times are copies of each sensor's timestamps.
        """
        places = self.places[topic]
        remaining = []
        shift = 0
        for row, stop in pairwise([*rows, len(places)]):
            part = places[row:stop]
            self.times[part] += shift
            back = int(self.times[places[row - 1]]) - int(self.times[part[0]])
            behind = self.times[part - 1] - self.times[part]
            behind = behind[behind * np.sign(back) > abs(back) // 2]
            if len(behind) < _LEAST_RETURNS or not self._leaps(part, back):
                remaining.append(row)
                continue
            step = max(back + self.periods[topic], int(np.sort(behind)[len(behind) // 2]))
            self.times[part] += step
            shift += step
        return remaining

    def _leaps(self, part: Array, step_ns: int) -> bool:
        """Whether the file's time takes about such a step anywhere between these places."""
        steps = np.diff(self.times[part[0] : part[-1] + 1])
        return bool((steps * np.sign(step_ns) > abs(step_ns) // 2).any())

    def alternate(self, first: int, second: int) -> int:
        """How often the file changes from one topic to another."""
        return len(np.unique(self.places[first].searchsorted(self.places[second])))


def _unshared_jumps_joined(file: _File) -> list[tuple[int, int]]:
    """The places before and after each jump that is the recorder's, in the order of the latter."""
    shared = np.array(jump_rows(file.times), np.int64)
    jumps = [file.jumps(topic, shared) for topic in range(len(file.topics))]
    # Of two topics that jump together, the second stands out only once the first is joined.
    for _ in range(2):
        jumps = [file.join_lone_jumps(topic, rows) for topic, rows in enumerate(jumps)]
    pairs = [
        (int(places[row - 1]), int(places[row]))
        for places, rows in zip(file.places, jumps, strict=True)
        for row in rows
    ]
    return sorted(pairs, key=lambda pair: pair[1])


def _late_places(file: _File, start: int, jump: tuple[int, int]) -> Array:
    """The messages just after the start of a run that still belong to the run before."""
    old, new = (int(file.times[place]) for place in jump)
    times = file.times[start : start + _MOST_IN_FLIGHT]
    is_old = np.abs(times - old) < np.abs(times - new)
    settled = ~is_old & (times - new > min(_IN_FLIGHT_NS, abs(old - new) // 4))
    return start + np.flatnonzero(is_old[: settled.argmax()])


def _run_numbers(file: _File, jumps: list[tuple[int, int]], steps: Array) -> Array:
    """Number the runs. One ends where a topic jumps from a message of that run."""
    starts = [0]
    late: set[int] = set()
    for before, after in jumps:
        if before >= starts[-1] and before not in late:
            start = int(steps[steps.searchsorted(after, "right") - 1]) if len(steps) else after
            starts.append(start if before < start <= after else after)
            late.update(_late_places(file, starts[-1], (before, after)).tolist())
    # Neighbouring runs may have no topic in common. A file that holds one topic after the other
    # looks the same, but there the two topics never take turns.
    ends = {before for before, _ in jumps} | {int(places[-1]) for places in file.places}
    for place in steps.tolist():
        if place - 1 in ends and place - 1 not in late and place not in starts:
            old, new = file.owners[place - 1 : place + 1]
            start = starts[bisect_right(starts, place) - 1]
            absent = np.ptp(file.places[new].searchsorted([start, place])) == 0
            if absent and file.alternate(old, new) > len(steps):
                starts.insert(bisect_right(starts, place), place)
    runs = np.repeat(np.arange(len(starts)), np.diff([*starts, len(file.times)]))
    runs[sorted(late)] -= 1
    return runs


def _sections(file: _File, steps: Array) -> list[slice]:
    """Split the file where it goes back in time and starts over with other topics."""
    spans = sorted((int(places[0]), int(places[-1])) for places in file.places)
    edges = [0]
    reach = 0
    for first, last in spans:
        if first > reach and first in steps:
            edges.append(first)
        reach = max(reach, last)
    return [slice(*pair) for pair in pairwise([*edges, len(file.times)])]


def _step_by_capture(topic: Received, row: int, least_ns: int) -> int | None:
    """The size of a reset before `row`, if the topic's capture times ran on through it."""
    rows = slice(row - NEIGHBOURS, row + NEIGHBOURS)
    if topic.capture_ns is None or not NEIGHBOURS <= row <= len(topic.capture_ns) - NEIGHBOURS:
        return None
    capture = topic.capture_ns[rows]
    if (capture == NO_TIMESTAMP).any() or capture[0] == capture[-1] or len(large_steps(capture)):
        return None
    lags = topic.receive_ns[rows] - capture
    step = int(lags[:NEIGHBOURS].min()) - int(lags[NEIGHBOURS:].min())
    fits = step > least_ns - LEAST_RESET_NS and abs(step) > abs(least_ns) // 2
    return step if fits else None


def _with_backlog(topic: Received, row: int, back_ns: int) -> int:
    """A step back before `row`, widened if the run begins with messages captured before it."""
    if topic.capture_ns is None or NO_TIMESTAMP in topic.capture_ns[row - 1 : row + 1]:
        return back_ns
    captured = int(topic.capture_ns[row - 1]) - int(topic.capture_ns[row])
    return captured if 0 < captured - back_ns <= min(OTHER_CLOCK_NS, back_ns // 2) else back_ns


def _run_shifts(file: _File, runs: Array, sections: list[slice]) -> Array:
    """How far each run is moved: to the end of the one before, or as capture times say."""
    count = int(runs.max()) + 1
    least = np.full(count - 1, NO_TIMESTAMP)
    for section in sections:
        own, times = runs[section], file.times[section]
        firsts, lasts = (np.full(int(own.max()) + 1, n) for n in (times.max(), times.min()))
        np.minimum.at(firsts, own, times)
        np.maximum.at(lasts, own, times)
        least[: len(lasts) - 1] = np.maximum(least[: len(lasts) - 1], lasts[:-1] - firsts[1:])
    steps = least + min(period or _LONGEST_PAUSE_NS for period in [*file.periods, 0])
    measured: dict[int, int] = {}
    for topic in np.argsort([len(places) for places in file.places]).tolist():
        own, times = runs[file.places[topic]], file.times[file.places[topic]]
        for row in (np.flatnonzero(np.diff(own) == 1) + 1).tolist():
            run = int(own[row - 1])
            pause = min(file.periods[topic], _LONGEST_PAUSE_NS)
            back = int(times[row - 1]) - int(times[row])
            steps[run] = max(steps[run], _with_backlog(file.topics[topic], row, back) + pause)
            if (step := _step_by_capture(file.topics[topic], row, int(least[run]))) is not None:
                measured[run] = max(step, int(least[run]) + 1)
    steps[list(measured)] = list(measured.values())
    return np.concatenate([[0], np.cumsum(steps)])


def receive_shifts(topics: Sequence[Received]) -> list[Array] | None:
    """What to add to each topic's receive times to undo the resets; `None` if there are none."""
    if not any(len(large_steps(topic.receive_ns)) for topic in topics):
        return None
    file = _File(topics)
    if jumps := _unshared_jumps_joined(file):
        steps = large_steps(file.times)
        runs = _run_numbers(file, jumps, steps)
        sections = _sections(file, steps)
        for section in sections:
            runs[section] -= runs[section].min()
        file.times += _run_shifts(file, runs, sections)[runs]
    return [file.times[at] - t.receive_ns for at, t in zip(file.places, topics, strict=True)]

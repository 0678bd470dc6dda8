"""Resets of the sensors' clocks, measured against receive times that run on steadily.

A reset shows as a step in a topic's lag, which is its receive time minus its capture time. Undoing
the step keeps the topic beside those that were not reset. Topics whose lags take the same step
share a clock, and get exactly the same shift.
"""

from __future__ import annotations

from bisect import bisect_right
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from hfcore.timing.jumps import (
    LEAST_RESET_NS,
    NEIGHBOURS,
    jump_rows_against,
    usual_step_ns,
)
from hfcore.timing.units import LIMIT_NS, OTHER_CLOCK_NS, SECOND, Array

_LATENCY_CHANGE_NS = SECOND
"""How much a sensor's latency may change across a reset, as when its driver starts again."""
_JITTER_NS = LEAST_RESET_NS // 2
"""A smaller change of a lag is no sign of a reset."""
_TOGETHER_NS = 2 * SECOND
"""Topics that resume within this time of each other may have gone through the same reset."""


@dataclass(frozen=True, eq=False)
class Captured:
    """A topic's messages that have a valid capture time, in the file's order."""

    capture_ns: Array
    receive_ns: Array
    """With the recorder's resets undone."""
    receive_shifts: Array
    """How far each receive time was moved for that."""
    first_shift_ns: int
    """The shift of the first message, as far as the recorder's resets tell."""
    many_publishers: bool
    """Whether timestamps normally go back and forth by seconds, as on `/tf` and `/rosout`."""


def _jumps(topic: Captured) -> list[int]:
    times = topic.capture_ns
    rows = jump_rows_against(times, topic.receive_ns)
    if not rows or not topic.many_publishers:
        return rows
    lasting = set(jump_rows_against(times, topic.receive_ns, OTHER_CLOCK_NS))
    changes = np.diff(topic.receive_ns - times)
    kept = []
    for row in rows:
        change = int(changes[row - 1])
        # A lag that steps both ways comes from publishers on two clocks.
        returns = -int(changes.min()) if change > 0 else int(changes.max())
        if (row in lasting or abs(change) > OTHER_CLOCK_NS) and (
            returns < max(abs(change) // 2, OTHER_CLOCK_NS)
        ):
            kept.append(row)
    return kept


class _Topic:
    """A topic, and the shifts that it has been given so far."""

    def __init__(self, source: Captured, jumps: list[int]) -> None:
        self.source, self.jumps = source, jumps
        self.times = source.receive_ns
        self.lags = source.receive_ns - source.capture_ns
        self.period_ns = usual_step_ns(source.capture_ns)
        changes = np.flatnonzero(np.abs(np.diff(self.lags)) > _JITTER_NS) + 1
        self.undecided = deque(sorted({0, *changes.tolist()} - set(jumps)))
        """The rows that may follow a reset, although the topic alone does not show one."""
        self._rows, self._shifts = [0], [source.first_shift_ns]

    @property
    def shift_ns(self) -> int:
        return self._shifts[-1]

    def move(self, row: int, shift_ns: int) -> None:
        if shift_ns != self.shift_ns:
            self._rows.append(row)
            self._shifts.append(shift_ns)

    def shifts(self) -> Array:
        return np.repeat(self._shifts, np.diff([*self._rows, len(self.lags)]))

    def end_of_part(self, row: int) -> int:
        """The row of the next jump, or the number of rows."""
        at = bisect_right(self.jumps, row)
        return self.jumps[at] if at < len(self.jumps) else len(self.lags)

    def _joined_lag(self, row: int) -> int:
        return int(self.lags[row]) - self._shifts[bisect_right(self._rows, row) - 1]

    def lag_at(self, time_ns: int, rows: range | None = None) -> int:
        """The lag, with resets undone, of the last of `rows` by that time, or else the first."""
        rows = rows or range(len(self.lags))
        row = int(self.times.searchsorted(time_ns, "right")) - 1
        return self._joined_lag(min(max(row, rows[0]), rows[-1]))

    def pause_before(self, row: int) -> int:
        return int(self.times[row]) - int(self.times[row - 1])

    def silence_at(self, time_ns: int) -> int:
        """How far that time is from the last message by then, or else from the first."""
        row = max(int(self.times.searchsorted(time_ns, "right")) - 1, 0)
        return abs(int(self.times[row]) - time_ns)

    # Delays only ever add to a lag, so the least of a few is the best measure of the clock.
    def lag_before(self, row: int) -> tuple[int, int]:
        """The least lag, with resets undone, of the messages before `row`, and its time."""
        last = self._joined_lag(row - 1)
        lags = [
            (self._joined_lag(at), int(self.times[at]))
            for at in range(max(row - NEIGHBOURS, 0), row)
            if self.times[row - 1] - self.times[at] <= _LATENCY_CHANGE_NS
        ]
        return min(pair for pair in lags if abs(pair[0] - last) <= OTHER_CLOCK_NS)

    def lag_from(self, row: int) -> tuple[int, int]:
        """The least lag of the messages from `row` on, and its time.

        A recording often starts with a backlog of old messages, so these are not only a few.
        """
        stop = int(self.times.searchsorted(self.times[row] + _LATENCY_CHANGE_NS))
        at = row + int(self.lags[row : max(min(stop, self.end_of_part(row)), row + 1)].argmin())
        return int(self.lags[at]), int(self.times[at])

    def step_with_recorder(self, row: int) -> int:
        """The size of a reset of the recorder's clock before `row`, if the lag takes it too."""
        step = int(self.source.receive_shifts[row]) - int(self.source.receive_shifts[row - 1])
        change = self.lag_from(row)[0] - self.shift_ns - self.lag_before(row)[0]
        return step if abs(change - step) < min(abs(change), OTHER_CLOCK_NS) else 0

    def goes_with_recorder(self, row: int) -> bool:
        """Whether it has the recorder's shift, and so the file's order has already placed it."""
        return bool(self.source.receive_shifts[row] == self.shift_ns != 0)

    def slack_ns(self, row: int) -> int:
        """How uncertain its lag is at `row`. A topic may resume with old messages."""
        stop = max(row + NEIGHBOURS, int(self.times.searchsorted(self.times[row] + OTHER_CLOCK_NS)))
        settled = int(self.lags[row : min(stop, self.end_of_part(row))].min())
        return self.period_ns + self.lag_from(row)[0] - settled


@dataclass(eq=False)
class _Run:
    """One clock's time between two of its resets."""

    shift_ns: int
    step_ns: int
    leader: _Topic
    """The fastest topic on this clock. Its lag shows how fast a simulator's clock runs."""
    rows: range
    """The leader's rows in this run."""
    earlier_leaders: list[_Topic]
    """They stand in for the leader at times when it was silent."""
    is_new_clock: bool
    """False if the jump led onto a clock that other topics were using already."""

    def misfit_ns(self, topic: _Topic, row: int, shift_ns: int) -> int:
        """How much the topic's lag changes against the leader's, with this shift from `row` on."""
        lag, time = topic.lag_from(row)
        # The leader's first messages may be a backlog too.
        settled = max(time, self.leader.lag_from(self.rows[0])[1])
        change = lag - shift_ns - self.leader.lag_at(settled, self.rows)
        if row:
            lag, time = topic.lag_before(row)
            then = min([self.leader, *self.earlier_leaders], key=lambda t: t.silence_at(time))
            change -= lag - then.lag_at(time)
        return abs(change)


class _Clocks:
    def __init__(self, topics: list[_Topic]) -> None:
        self._topics = topics
        self._recorder_runs: dict[int, int] = {}
        """For each shift of receive times, the first time that has it."""
        for topic in topics:
            shifts, rows = np.unique(topic.source.receive_shifts, return_index=True)
            for shift, time in zip(shifts.tolist(), topic.times[rows].tolist(), strict=True):
                self._recorder_runs[shift] = min(time, self._recorder_runs.get(shift, time))
        self._runs: list[_Run] = []
        self._spans = np.zeros((sum(len(topic.jumps) for topic in topics), 2), np.int64)

    def _best_run(self, topic: _Topic, row: int) -> tuple[int, _Run] | None:
        """The run that fits the topic best from `row` on, and its misfit."""
        starts, stops = self._spans[: len(self._runs)].T
        time = topic.times[row]
        runs = [self._runs[at] for at in np.flatnonzero((starts <= time) & (time <= stops))]
        fits = [(run.misfit_ns(topic, row, run.shift_ns), run) for run in reversed(runs)]
        return min(fits, key=lambda fit: fit[0], default=None)

    def follow(self, topic: _Topic, stop: int) -> None:
        """Decide the rows before `stop`, at which a topic may follow the resets of others."""
        while topic.undecided and topic.undecided[0] < stop:
            row = topic.undecided.popleft()
            if row and (step := topic.step_with_recorder(row)):
                topic.move(row, topic.shift_ns + step)
            elif topic.goes_with_recorder(row):
                continue
            elif best := self._best_run(topic, row):
                misfit, run = best
                same_clock = row > 0 or (run.is_new_clock and misfit <= OTHER_CLOCK_NS)
                if same_clock and misfit < run.misfit_ns(topic, row, topic.shift_ns):
                    topic.move(row, run.shift_ns)

    def jump(self, topic: _Topic, row: int) -> None:
        """Move a topic that jumps at `row` into the run of others, or start a new run."""
        self.follow(topic, row)
        if best := self._best_run(topic, row):
            misfit, run = best
            slack = topic.slack_ns(row) + run.leader.slack_ns(run.rows[0])
            allowed = min(_LATENCY_CHANGE_NS + slack, abs(run.step_ns) // 2)
            if run.shift_ns != topic.shift_ns and misfit <= allowed:
                topic.move(row, run.shift_ns)
                if topic.period_ns < run.leader.period_ns:
                    run.earlier_leaders.append(run.leader)
                    run.leader, run.rows = topic, range(row, topic.end_of_part(row))
                return
        if topic.step_with_recorder(row) or not self._stops_dating_ahead(topic, row):
            self._start_run(topic, row)

    def _stops_dating_ahead(self, topic: _Topic, row: int) -> bool:
        """Whether a jump only brings timestamps from the future back to the sensors' time."""
        before, time = topic.lag_before(row)
        after = topic.lag_from(row)[0] - topic.shift_ns
        if not topic.source.many_publishers or abs(after - before) > OTHER_CLOCK_NS:
            return False
        sensors = [other for other in self._topics if not other.source.many_publishers]
        for sensor in sensors:
            self.follow(sensor, int(sensor.times.searchsorted(time - _TOGETHER_NS)))
        lags = [sensor.lag_at(time) for sensor in sensors]
        near = sorted(lag for lag in lags if abs(lag - before) <= OTHER_CLOCK_NS)
        usual = near[len(near) // 2] if near else 0
        return abs(after - usual) < abs(before - usual) <= OTHER_CLOCK_NS

    def _start_run(self, topic: _Topic, row: int) -> None:
        shift = topic.lag_from(row)[0] - topic.lag_before(row)[0]
        nearest = min(self._recorder_runs, key=lambda other: abs(other - shift))
        if abs(nearest - shift) <= _JITTER_NS and nearest != topic.shift_ns:
            # The recorder's clock was reset too, so both clocks take exactly the same shift.
            shift, start = nearest, self._recorder_runs[nearest]
        else:
            capture = topic.source.capture_ns
            touching = topic.shift_ns + int(capture[row - 1]) - int(capture[row])
            shift = shift if shift > touching else touching + topic.period_ns
            start = int(topic.times[row - 1]) - _LATENCY_CHANGE_NS
        stop = topic.end_of_part(row)
        end = topic.times[stop] + _TOGETHER_NS if stop < len(topic.times) else LIMIT_NS
        self._spans[len(self._runs)] = start, end
        before = next((run for run in self._runs[::-1] if run.shift_ns == topic.shift_ns), None)
        leaders = list(dict.fromkeys([before.leader, *before.earlier_leaders])) if before else []
        step = shift - topic.shift_ns
        is_new = not self._is_in_use(topic, row, min(abs(step) // 2, OTHER_CLOCK_NS))
        self._runs.append(_Run(shift, step, topic, range(row, stop), leaders, is_new))
        topic.move(row, shift)

    def _is_in_use(self, topic: _Topic, row: int, within_ns: int) -> bool:
        """Whether another topic had the lag that this one jumps to, shortly before the jump."""
        time, lag = int(topic.times[row - 1]) - _JITTER_NS, topic.lag_from(row)[0]
        for other in self._topics:
            stop = int(other.times.searchsorted(time))
            recent = stop >= NEIGHBOURS and other.silence_at(time) < OTHER_CLOCK_NS
            if recent and abs(int(other.lags[stop - NEIGHBOURS : stop].min()) - lag) < within_ns:
                return True
        return False


def _best_measured_first(topics: list[_Topic]) -> Iterator[tuple[_Topic, int]]:
    """All jumps in time order, except that of those close together the shortest pause is first."""
    jumps = []
    for topic in topics:
        times = np.maximum.accumulate(topic.times[topic.jumps]).tolist()
        jumps += [(time, topic, row) for time, row in zip(times, topic.jumps, strict=True)]
    groups: list[dict[_Topic, int]] = []
    start = 0
    for time, topic, row in sorted(jumps, key=lambda jump: jump[0]):
        if not groups or topic in groups[-1] or time - start > _TOGETHER_NS:
            groups.append({})
            start = time
        groups[-1][topic] = row
    for group in groups:
        yield from sorted(group.items(), key=lambda jump: jump[0].pause_before(jump[1]))


def capture_shifts(sources: Sequence[Captured]) -> list[Array] | None:
    """What to add to each topic's capture times to undo the resets; `None` if there are none."""
    jumps = [_jumps(source) for source in sources]
    if not any(jumps) and not any(source.receive_shifts.any() for source in sources):
        return None
    topics = [_Topic(source, rows) for source, rows in zip(sources, jumps, strict=True)]
    clocks = _Clocks(topics)
    for topic, row in _best_measured_first(topics):
        clocks.jump(topic, row)
    for topic in topics:
        clocks.follow(topic, len(topic.lags))
    return [topic.shifts() for topic in topics]

"""Read a command and a state where they overlap. Of a long recording, read the lively stretches."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from hfcore.model.block_samples import read_all_ahead
from hfcore.model.channel import Channel
from hfcore.motion.increments import rows_between
from hfcore.sync.latency.curves import Series, time_scale
from hfcore.sync.latency.fit import REACH_SCALES
from hfcore.timing.units import SECOND, Array

_STRETCHES = 7
"""Over two minutes of motion. More would hardly narrow the intervals."""
_STRETCH_SCALES = 200
"""A stretch's length in time scales. That is 20 s, which is long against any latency."""
_PROBES = 720
"""How many single commands are read to find the lively stretches: one in 5 s of an hour."""
_ROWS_AT_ONCE = 2000
"""Few enough that progress is reported often, even where each row is a message to decode."""
_LARGEST_VALUE = 1e30
"""Larger values are damage or stand for "no value", and their squares would overflow."""

Stretch = tuple[int, int]


def read_short_ahead(channels: Iterable[Channel]) -> None:
    """Decode together those that are too short to have stretches, and so are read whole."""
    longest_ns = _STRETCHES * _STRETCH_SCALES * time_scale(0) * SECOND
    read_all_ahead(c.samples for c in channels if np.ptp(c.timebase.ends) <= longest_ns)


def choose_stretches(
    command: Channel, columns: Sequence[int], state: Channel, tick: Callable[[], None]
) -> list[Stretch]:
    """The (start, stop) of each stretch to read, in order. Empty if the two do not overlap."""
    # The median step, because pauses would lengthen a mean.
    period = float(np.median(np.diff(state.timestamps_ns[:_ROWS_AT_ONCE]))) / SECOND
    scale_ns = round(time_scale(period) * SECOND)
    reach_ns, length_ns = REACH_SCALES * scale_ns, _STRETCH_SCALES * scale_ns
    (our_start, our_stop), (their_start, their_stop) = command.timebase.ends, state.timebase.ends
    if max(our_start, their_start) >= min(our_stop, their_stop):
        return []
    start = max(our_start, their_start) - reach_ns
    stop = min(our_stop, their_stop) + reach_ns
    if stop - start <= _STRETCHES * length_ns:
        return [(start, stop)]

    times = command.timestamps_ns
    inside = rows_between(times, start, stop)
    rows = np.unique(np.linspace(inside.start, inside.stop - 1, _PROBES).astype(int))
    probes = [_values(command, slice(row, row + 1), columns, tick) for row in rows.tolist()]
    changes = np.nan_to_num(np.abs(np.diff(np.vstack(probes), axis=0)))
    # Each change lies somewhere before the row that shows it.
    ends = times[rows[1:]]
    middles = np.clip(times[rows[:-1] + (np.diff(rows) + 1) // 2], start, ends)
    slots, slot_of = np.unique((middles - start) // length_ns, return_inverse=True)
    travel = np.zeros((len(slots), len(columns)))
    np.add.at(travel, slot_of, changes)
    stretches: list[Stretch] = []
    for slot in sorted(slots[_liveliest(travel)].tolist()):
        low = start + slot * length_ns - reach_ns
        high = start + (slot + 1) * length_ns + reach_ns
        if stretches and low <= stretches[-1][1] + 2 * reach_ns:
            low = stretches.pop()[0]
        stretches.append((low, high))
    return stretches


def _liveliest(travel: Array) -> list[int]:
    """The rows with the most travel, chosen so that every column has some."""
    shares = travel / np.maximum(travel.max(axis=0), np.finfo(float).tiny)
    chosen: list[int] = []
    for _ in range(min(_STRETCHES, len(shares))):
        scores = shares @ (1 / (0.1 + shares[chosen].sum(axis=0)))
        scores[chosen] = -1
        chosen.append(int(np.argmax(scores)))
    return chosen


def read_series(
    channel: Channel, columns: Sequence[int], stretches: list[Stretch], tick: Callable[[], None]
) -> list[Series]:
    """Each column's samples, with the stretches moved close together in time."""
    times, values, parts = [], [], []
    position = 0.0
    for part, (start, stop) in enumerate(stretches):
        rows = rows_between(channel.timestamps_ns, start, stop)
        length = (stop - start) / SECOND
        # The samples just outside say which command was in force, however long ago it was given.
        seconds = np.clip((channel.timestamps_ns[rows] - start) / SECOND, 0, length)
        times.append(position + seconds)
        values.append(_values(channel, rows, columns, tick))
        parts.append(np.full(len(seconds), part))
        position += length * (1 + REACH_SCALES / _STRETCH_SCALES)
    all_times, all_parts = np.concatenate(times), np.concatenate(parts)
    series = []
    for column in np.vstack(values).T:
        finite = ~np.isnan(column)
        series.append(Series(all_times[finite], column[finite], np.diff(all_parts[finite]) > 0))
    return series


def _values(
    channel: Channel, rows: slice, columns: Sequence[int], tick: Callable[[], None]
) -> Array:
    parts = []
    for start in range(rows.start, rows.stop, _ROWS_AT_ONCE):
        tick()
        table = channel.samples.take(slice(start, min(start + _ROWS_AT_ONCE, rows.stop))).array()
        parts.append(table.reshape(len(table), -1)[:, list(columns)])
    values = np.vstack(parts).astype(float)
    values[~(np.abs(values) < _LARGEST_VALUE)] = np.nan
    return values

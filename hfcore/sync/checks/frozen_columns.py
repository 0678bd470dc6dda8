"""Columns of a signal that are noisy, and then repeat one value exactly."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from hfcore.model.channel import Channel
from hfcore.model.columns import is_command
from hfcore.timing.units import SECOND, Array

_LEAST_NS = SECOND
_LEAST_REPEATS = 8
_AROUND = 40
"""How many samples on each side of the repeats show whether the column is noisy there."""
_LEAST_AROUND = 12
_MOST_EXAMINED = 50
"""For each column. One that holds its value more often than this does so on purpose."""
_MOST_LIKELY = 1e-15
"""A coarse sensor repeats values by chance. The repeats must be less likely than this."""
_MOST_SAME = 0.4
_LEAST_LEVELS = 4
"""An encoder at rest flickers between fewer values, and keeps its value at more of its steps."""
_LEAST_REVERSALS = 0.45
"""White noise changes direction at two steps in three, and motion at almost none."""
_LEAST_FINAL_NOISE = 0.25
"""What comes to rest gets quiet first. A sensor that freezes keeps this share of its noise."""
_LEAST_ROUGHNESS = 4
"""In steps of the sensor's resolution. Rounding a smooth signal gives bends of one or two."""


def _reversals(steps: Array) -> float:
    signs = np.sign(steps[steps != 0])
    return float(np.mean(signs[1:] != signs[:-1])) if len(signs) > 1 else 0.0


def _is_noisy(values: Array, repeats: int) -> bool:
    """Whether values, ordered away from the repeats, are too noisy to be followed by them."""
    values = values[np.isfinite(values)]
    steps = np.diff(values)
    same = (np.count_nonzero(steps == 0) + 1) / (len(steps) + 2)
    if same > _MOST_SAME or same**repeats > _MOST_LIKELY or len(set(values)) < _LEAST_LEVELS:
        return False
    bends = np.abs(np.diff(steps))
    if bends[:_LEAST_REPEATS].mean() < _LEAST_FINAL_NOISE * bends.mean():
        return False
    if _reversals(steps) >= _LEAST_REVERSALS:
        return True
    # On a steep slope, only the bends show noise. Less than float32's rounding counts as none.
    sizes = np.diff(np.unique(np.append(np.abs(steps), 0)))
    sizes = sizes[sizes > 4 * np.finfo(np.float32).eps * np.abs(values).max()]
    rough = steps.all() and len(sizes) and np.median(bends) > _LEAST_ROUGHNESS * sizes.min()
    return bool(rough) and _reversals(np.diff(steps)) >= _LEAST_REVERSALS


class RepeatFinder:
    """Takes a table's rows in order, and notes where each column holds a value for long."""

    def __init__(self, channel: Channel, width: int) -> None:
        self._channel = channel
        self._since = np.zeros(width, np.int64)
        """The row at which each column took its present value."""
        self._held: dict[int, list[tuple[int, int]]] = defaultdict(list)
        self._least, self._most = np.full(width, np.inf), np.full(width, -np.inf)

    def add(self, first: int, table: Array) -> None:
        """`table` begins at row `first`, which is the last row of the previous table."""
        times = self._channel.timestamps_ns
        self._least = np.fmin(self._least, np.fmin.reduce(table))
        self._most = np.fmax(self._most, np.fmax.reduce(table))
        end = [len(times)] if first + len(table) == len(times) else []
        for column, changes in enumerate((table[1:] != table[:-1]).T):
            rows = np.flatnonzero(changes) + first + 1
            edges = np.concatenate([self._since[column : column + 1], rows, np.array(end, int)])
            self._since[column] = edges[-1]
            for at in np.flatnonzero(np.diff(edges) > _LEAST_REPEATS).tolist():
                start, stop = edges[at : at + 2].tolist()
                if times[stop - 1] - times[start] >= _LEAST_NS:
                    self._held[column].append((start, stop))

    def _values(self, column: int, start: int, stop: int) -> Array:
        rows = self._channel.samples.take(slice(max(start, 0), stop)).array()
        return np.asarray(rows.reshape(len(rows), len(self._since))[:, column], float)

    def _is_frozen(self, column: int, start: int, stop: int) -> bool:
        before = self._values(column, start - _AROUND, start + 1)[::-1]
        after = self._values(column, stop, stop + _AROUND)
        # Zero means idle, and the end of a column's range means saturated.
        saturated = before[0] in (self._least[column], self._most[column]) and len(after) > 0
        if before[0] == 0 or saturated or not np.isfinite(before[0]):
            return False
        sides = [side for side in (before, after) if np.isfinite(side).sum() >= _LEAST_AROUND]
        # A robot that waits at the start and then moves roughly was never frozen.
        if len(before) < _LEAST_AROUND and _reversals(np.diff(after)) < _LEAST_REVERSALS:
            return False
        return bool(sides) and all(_is_noisy(side, stop - start - 1) for side in sides)

    def frozen(self) -> Iterator[tuple[int, int, int]]:
        """The column, first repeated row and stop row of each stretch in which one is frozen."""
        names = self._channel.columns
        for column, held in sorted(self._held.items()):
            commanded = len(names) == len(self._since) and is_command(names[column])
            if len(held) <= _MOST_EXAMINED and not commanded:
                for start, stop in held:
                    if self._is_frozen(column, start, stop):
                        yield column, start + 1, stop

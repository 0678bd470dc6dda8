"""Lookups among half-open ranges of time, in time that follows the ranges plus the queries."""

from __future__ import annotations

from collections.abc import Sequence
from heapq import heappop, heappush

import numpy as np

from hfcore.timing.units import Array

Ranges = Sequence[tuple[int, int]]


def _ends(ranges: Ranges) -> Array:
    return np.array(ranges, np.int64).reshape(-1, 2)


def touched(starts: Array, stops: Array, ranges: Ranges) -> Array:
    """Which of the stretches from `starts` to `stops` overlap any of the ranges."""
    ends = _ends(ranges)
    ends = ends[np.argsort(ends[:, 0])]
    # Of the ranges that start before a stretch stops, only the one that reaches furthest matters.
    reach = np.concatenate([[np.iinfo(np.int64).min], np.maximum.accumulate(ends[:, 1])])
    return np.asarray(reach[np.searchsorted(ends[:, 0], stops)] > starts)


def first_containing(times: Array, ranges: Ranges) -> Array:
    """For each of the sorted `times`, the index of the first range that has it, or -1."""
    rows = np.searchsorted(times, _ends(ranges))
    edges = np.unique(np.append(rows, [0, len(times)]))
    waiting = np.argsort(-rows[:, 0]).tolist()
    firsts, lasts = rows.T.tolist()
    begun: list[int] = []
    found = []
    for edge in edges[:-1].tolist():
        while waiting and firsts[waiting[-1]] <= edge:
            heappush(begun, waiting.pop())
        while begun and lasts[begun[0]] <= edge:
            heappop(begun)
        found.append(begun[0] if begun else -1)
    return np.repeat(np.array(found, np.int64), np.diff(edges))


class OverlapIndex:
    """Finds the ranges that overlap a stretch of time, without looking at most of the others."""

    def __init__(self, starts: Array, stops: Array) -> None:
        self._stops = stops
        self._groups = []
        # Among ranges of about one length, those that reach a time all start shortly before it.
        magnitudes = np.frexp(stops - starts)[1] // 2
        for magnitude in np.unique(magnitudes):
            members = np.flatnonzero(magnitudes == magnitude)
            members = members[np.argsort(starts[members])]
            self._groups.append((members, starts[members], np.maximum.accumulate(stops[members])))

    def overlapping(self, start: int, stop: int) -> Array:
        """The indices of the ranges, in ascending order."""
        parts = [
            members[reach.searchsorted(start, "right") : starts.searchsorted(stop)]
            for members, starts, reach in self._groups
        ]
        near = np.concatenate([np.zeros(0, np.int64), *parts])
        return np.sort(near[self._stops[near] > start])

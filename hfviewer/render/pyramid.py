"""A min/max pyramid, which draws any part of a signal in two points a pixel and keeps spikes."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from hfcore.model.samples import as_array
from hfcore.timing.units import Array

_FACTOR = 8
FIRST_LEVEL_ROWS = _FACTOR**2
"""With this many rows in each of its finest extremes, a pyramid is 4% of its table."""
Reader = Callable[[range | Array, Sequence[int]], Array]
"""Gives some rows of some columns."""
_LARGEST_DRAWN = 1e300
"""Beyond this an axis overflows. Drivers write the largest float to mean "no value"."""
_NO_GAPS = np.empty(0, np.int64)


@dataclass(frozen=True, eq=False)
class Trace:
    """Points to join with lines. A NaN breaks the line."""

    x: Array
    """In pixels from the start of the view."""
    y: Array
    """A column for each curve."""
    exact: bool
    """Whether the points are the samples themselves, and not each pixel's extremes."""

    def stepped(self, end: float | None) -> Trace:
        """Each value held until the next point, and the last one until the pixel `end`."""
        corners = np.flatnonzero(np.diff(self.x) > (0 if self.exact else 1)) + 1
        x = np.insert(self.x, corners, self.x[corners])
        y = np.insert(self.y, corners, self.y[corners - 1], axis=0)
        if end is not None and len(x) and x[-1] < end:
            x, y = np.append(x, end), np.concatenate([y, y[-1:]])
        return Trace(x, y, self.exact)


class Pyramid:
    def __init__(self, read: Reader, blocks: Iterable[Array]) -> None:
        """`blocks` are a table with a column for each curve, in multiples of `FIRST_LEVEL_ROWS`.

        The table is not kept. A close view takes its rows from `read`.
        """
        self._read = read
        lows, highs = [], []
        for block in blocks:
            lows.append(_folded(np.fmin, _folded(np.fmin, block)))
            highs.append(_folded(np.fmax, _folded(np.fmax, block)))
        self._levels = [(np.concatenate(lows), np.concatenate(highs))] if lows else []
        while self._levels and len(self._levels[-1][0]) > 1024:
            low, high = self._levels[-1]
            self._levels.append((_folded(np.fmin, low), _folded(np.fmax, high)))

    @staticmethod
    def of(table: Array) -> Pyramid:
        return Pyramid(lambda rows, columns: table[as_array(rows)][:, list(columns)], [table])

    def trace(
        self,
        times_ns: Array,
        view: tuple[int, int],
        width: int,
        columns: Sequence[int],
        gaps_ns: Array = _NO_GAPS,
    ) -> Trace:
        """The line through `columns`. It breaks after each sample whose time is in `gaps_ns`."""
        start_ns, stop_ns = view
        scale = width / max(stop_ns - start_ns, 1)
        first = int(times_ns.searchsorted(start_ns))
        last = int(times_ns.searchsorted(stop_ns, "right"))
        exact = last - first <= 2 * width
        if exact:
            shown = range(max(first - 1, 0), min(last + 1, len(times_ns)))
            rows = np.arange(shown.start, shown.stop)
            x = (times_ns[rows] - start_ns) * scale
            y = self._read(shown, columns).astype(np.float64)
        else:
            edges = times_ns.searchsorted(start_ns + (np.arange(width) / scale).astype(np.int64))
            edges = np.append(edges, last)
            filled = np.flatnonzero(np.diff(edges))
            bounds = np.append(edges[filled], last)
            y = self._extremes(times_ns, bounds, list(columns), 1 / scale)
            # A line across empty pixels joins two real samples, and so does one out of the view.
            holes = np.flatnonzero(np.diff(filled, prepend=-2, append=width + 1) > 1)
            holes = holes[(bounds[holes] > 0) | (holes > 0)]
            ends = np.stack([bounds[holes] - 1, bounds[holes]], 1).ravel()
            ends = ends.clip(max=len(times_ns) - 1)
            places = (2 * holes).repeat(2)
            x = np.insert(np.repeat(filled + 0.5, 2), places, (times_ns[ends] - start_ns) * scale)
            y = np.insert(y, places, self._read(ends, columns), axis=0)
            rows = np.insert(np.full(2 * len(filled), -1), places, ends)
        y[np.abs(y) > _LARGEST_DRAWN] = np.nan
        if len(gaps_ns):
            before = np.flatnonzero((rows[:-1] >= 0) & (np.diff(rows) == 1))
            times, following = times_ns[rows[before]], times_ns[rows[before] + 1]
            is_gap = gaps_ns.take(gaps_ns.searchsorted(times), mode="clip") == times
            breaks = before[is_gap & (following > times)] + 1
            x, y = np.insert(x, breaks, x[breaks - 1]), np.insert(y, breaks, np.nan, axis=0)
        return Trace(x, y, exact)

    def _extremes(
        self, times_ns: Array, bounds: Array, columns: list[int], pixel_ns: float
    ) -> Array:
        """Two rows for each run of samples between consecutive `bounds`: its least and greatest."""
        per_pixel = (bounds[-1] - bounds[0]) / (len(bounds) - 1)
        sizes = [1, *(FIRST_LEVEL_ROWS * _FACTOR**level for level in range(len(self._levels)))]
        level = bisect_right(sizes, max(per_pixel / 2, 1)) - 1
        block = sizes[level]
        cuts, stop = bounds[:-1] // block, -(-int(bounds[-1]) // block)
        if level:
            tables = [table[cuts[0] : stop].T[columns] for table in self._levels[level - 1]]
        else:
            tables = [self._read(range(cuts[0], stop), columns).T] * 2
        low, high = (
            reduce.reduceat(table, cuts - cuts[0], axis=1).T
            for reduce, table in zip((np.fmin, np.fmax), tables, strict=True)
        )
        # A block that reaches across a gap would move its extremes to the gap's other side.
        used = np.append(cuts * block, min(stop * block, len(times_ns)))
        is_last = np.arange(len(bounds)) == len(cuts)
        moved = np.abs(times_ns[bounds - is_last] - times_ns[used - is_last]) > pixel_ns
        used[moved] = bounds[moved]
        for at in np.flatnonzero(moved[:-1] | moved[1:]).tolist():
            run = self._read(range(used[at], used[at + 1]), columns).T
            low[at], high[at] = np.fmin.reduce(run, axis=1), np.fmax.reduce(run, axis=1)
        # Alternate the order of min and max, so that joining the pixels draws no extra stroke.
        low[1::2], high[1::2] = high[1::2].copy(), low[1::2].copy()
        return np.stack([low, high], 1).reshape(-1, len(columns)).astype(np.float64)


def _folded(reduce: np.ufunc, table: Array) -> Array:
    whole = len(table) // _FACTOR * _FACTOR
    folded = np.array(table[0:whole:_FACTOR])
    for offset in range(1, _FACTOR):
        reduce(folded, table[offset:whole:_FACTOR], out=folded)
    if whole == len(table):
        return folded
    return np.concatenate([folded, reduce.reduce(table[whole:], axis=0, keepdims=True)])

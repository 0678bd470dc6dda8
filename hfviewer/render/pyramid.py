"""A min/max pyramid, which draws any part of a signal in two points a pixel and keeps spikes."""

from __future__ import annotations

import numpy as np

from hfcore.timing.units import Array

_FACTOR = 8


class Pyramid:
    def __init__(self, values: Array) -> None:
        """`values` has a column for each curve, and may be a memory map."""
        self.values = values.view(np.uint8) if values.dtype == bool else values
        self._levels = [(self.values, self.values)]
        while len(self._levels[-1][0]) > 1024:
            low, high = self._levels[-1]
            self._levels.append((_folded(np.fmin, low), _folded(np.fmax, high)))

    def trace(
        self, times_ns: Array, start_ns: int, stop_ns: int, width: int, gap_ns: int | None
    ) -> tuple[Array, Array]:
        """The pixel columns and values to join with lines.

        A NaN breaks the line, as at each gap.
        """
        scale = width / max(stop_ns - start_ns, 1)
        first, last = np.searchsorted(times_ns, [start_ns, stop_ns])
        first, last = max(first - 1, 0), min(last + 1, len(times_ns))
        if last - first <= 2 * width:
            times, y = times_ns[first:last], self.values[first:last].astype(np.float64)
            x, jumps = (times - start_ns) * scale, np.diff(times)
        else:
            edges = start_ns + (np.arange(width + 1) / scale).astype(np.int64)
            rows = np.searchsorted(times_ns, edges)
            filled = np.flatnonzero(np.diff(rows))
            begins, end = rows[filled], int(rows[-1])
            level = min(
                int(np.log(max((last - first) / width / 2, 1)) / np.log(_FACTOR)),
                len(self._levels) - 1,
            )
            block = _FACTOR**level
            cuts, stop = begins // block, -(-end // block)
            low, high = (
                reduce.reduceat(table[cuts[0] : stop], cuts - cuts[0], axis=0)
                for reduce, table in zip((np.fmin, np.fmax), self._levels[level], strict=True)
            )
            # Alternate the order of min and max, so that joining the columns draws no extra stroke.
            low[1::2], high[1::2] = high[1::2].copy(), low[1::2].copy()
            x = np.repeat(filled + 0.5, 2)
            y = np.stack([low, high], 1).reshape(-1, low.shape[1]).astype(np.float64)
            jumps = np.zeros(len(x) - 1, np.int64)
            jumps[1::2] = (times_ns[begins[1:]] - times_ns[begins[1:] - 1]) * (np.diff(filled) > 1)
        breaks = np.flatnonzero(jumps > gap_ns) + 1 if gap_ns else np.empty(0, np.int64)
        return np.insert(x, breaks, x[breaks]), np.insert(y, breaks, np.nan, axis=0)


def _folded(reduce: np.ufunc, table: Array) -> Array:
    whole = len(table) // _FACTOR * _FACTOR
    folded = np.array(table[0:whole:_FACTOR])
    for offset in range(1, _FACTOR):
        reduce(folded, table[offset:whole:_FACTOR], out=folded)
    if whole == len(table):
        return folded
    return np.concatenate([folded, reduce.reduce(table[whole:], axis=0, keepdims=True)])

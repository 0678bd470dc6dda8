"""A path of any length as the few line segments that a view of it needs."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from hfcore.timing.units import Array

MOST_SEGMENTS = 30_000
"""They take about 10 ms to draw. A path that needs more is drawn on a coarser grid."""
_BLOCK_ROWS = 2**18
_CELL_BITS = 15


@dataclass(frozen=True, eq=False)
class Segments:
    rows: Array
    """The samples at each segment's two ends, in order of time. A lone sample is at both."""
    ends: Array
    """Their places: segment, end, axis."""

    def count_until(self, row: int) -> int:
        return int(self.rows[:, 1].searchsorted(row, "right"))

    def nearest(self, place: Array) -> tuple[float, int]:
        """The distance to the path, and the sample at the nearer end of its nearest segment."""
        if len(self.rows) == 0:
            return np.inf, 0
        start, along = self.ends[:, 0], self.ends[:, 1] - self.ends[:, 0]
        lengths = (along**2).sum(axis=1)
        shares = (((place - start) * along).sum(axis=1) / np.where(lengths, lengths, 1)).clip(0, 1)
        distances = np.hypot(*(start + shares[:, None] * along - place).T)
        best = int(distances.argmin())
        return float(distances[best]), int(self.rows[best, round(shares[best])])


def _lines(xy: Array, joined: Array, low: Array, high: Array, cell: float) -> Array:
    """The pairs of rows between which to draw. Samples in one cell of the grid count as one."""
    seen = joined.copy()
    moved = np.zeros(len(joined), bool)
    for axis in range(2):
        values = np.ascontiguousarray(xy[:, axis])
        below, above = values < low[axis], values > high[axis]
        seen &= ~((below[:-1] & below[1:]) | (above[:-1] & above[1:]))
        cells = np.floor((values - low[axis]) / cell)
        moved |= cells[:-1] != cells[1:]
    before, after = np.append(False, seen), np.append(seen, False)
    kept = np.flatnonzero((before != after) | (before & np.append(False, moved)))
    return np.asarray(np.column_stack([kept[:-1], kept[1:]])[after[kept[:-1]]])


def _cells(places: Array, low: Array, cell: float) -> Array:
    """A number for each place's cell. Those far outside the view share the outermost cells."""
    limit = 2 ** (_CELL_BITS - 1)
    cells = np.floor((places - low) / cell).clip(-limit, limit - 1).astype(np.int64) + limit
    return np.asarray(cells[..., 0] << _CELL_BITS | cells[..., 1])


def _first_passes(xy: Array, pairs: Array, low: Array, cell: float) -> Array:
    """Of the segments between the same two cells, the earliest."""
    one, other = _cells(xy[pairs], low, cell).T
    is_dot = pairs[:, 0] == pairs[:, 1]
    keys = (np.minimum(one, other) << 2 * _CELL_BITS | np.maximum(one, other)) << 1 | is_dot
    return np.asarray(pairs[np.sort(np.unique(keys, return_index=True)[1])])


def _meeting(ends: Array, low: Array, cell: float) -> Array:
    """Move the ends in each cell to the first of them, so that a skipped segment opens no gap."""
    places = ends.reshape(-1, 2)
    _, first, which = np.unique(_cells(places, low, cell), return_index=True, return_inverse=True)
    shared = places[first[which]]
    near = (np.abs(shared - places) <= cell).all(axis=1, keepdims=True)
    return np.where(near, shared, places).reshape(ends.shape)


def _block_pairs(
    xy: Array, joined: Array, start: int, low: Array, high: Array, cell: float
) -> Array:
    stop = min(start + _BLOCK_ROWS, len(joined))
    places, links = xy[start : stop + 1], joined[start:stop]
    joined_before = np.append(start > 0 and joined[start - 1], links)
    joined_after = np.append(links, stop < len(joined) and joined[stop])
    lone = np.flatnonzero(~joined_before & ~joined_after)
    lone = lone[((places[lone] >= low) & (places[lone] <= high)).all(axis=1)]
    pairs = np.vstack([_lines(places, links, low, high, cell), np.column_stack([lone, lone])])
    return np.asarray(start + pairs[np.argsort(pairs[:, 1], kind="stable")])


def segments_in(xy: Array, joined: Array, low: Array, high: Array, pixel: float) -> Segments:
    """What shows of a path between the corners `low` and `high`, to within about a `pixel`."""
    pairs = np.empty((0, 2), np.int64)
    cell = pixel
    for start in range(0, len(xy), _BLOCK_ROWS):
        more = _block_pairs(xy, joined, start, low, high, cell)
        pairs = _first_passes(xy, np.vstack([pairs, more]), low, cell)
        while len(pairs) > MOST_SEGMENTS:
            cell *= 2
            pairs = _first_passes(xy, pairs, low, cell)
    return Segments(pairs, _meeting(xy[pairs], low, cell))

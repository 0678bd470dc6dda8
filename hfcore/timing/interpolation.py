"""Linear and cubic interpolation, and averaging, with support for angles and quaternions."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

import numpy as np

from hfcore.timing.matching import Match, in_blocks
from hfcore.timing.units import Array

_CACHED_VALUES = 49152


@dataclass(frozen=True)
class Geometry:
    """The columns that cannot be interpolated linearly: quaternions and angles."""

    quaternions: tuple[tuple[int, ...], ...] = ()
    angles: tuple[tuple[int, float], ...] = ()
    """Pairs of a column and the size of a full turn in that column's unit."""


def blend(
    timestamps: Array,
    values: Array,
    targets: Array,
    found: Match,
    geometry: Geometry,
    max_gap_ns: int | None = None,
) -> Array:
    """The interpolated value at every target time. The caller blanks those that are not valid."""
    dtype = values.dtype if values.dtype.kind == "f" else np.dtype(np.float64)
    width = int(np.prod(values.shape[1:]))
    table = values.reshape(len(values), width)
    out = np.empty((len(targets), width), dtype.newbyteorder("="))
    # Wrap angles into the range that the source uses: from zero, or centred on zero.
    floors = {
        c: 0.0 if (table[:, c] > turn / 2).any() and not (table[:, c] < 0).any() else -turn / 2
        for c, turn in geometry.angles
    }
    wrapped = [(c, turn) for c, turn in geometry.angles if not (abs(table[:, c]) > turn).any()]

    def work(block: slice) -> None:
        left = found.left(block)
        with np.errstate(invalid="ignore", divide="ignore"):
            if found.stop is not None:
                out[block] = _mean(table, left, found.stop[block], geometry)
            else:
                _interpolate_linear(timestamps, table, targets[block], left, geometry, out[block])
                if found.method == "spline":
                    _add_cubic_term(
                        timestamps, table, targets[block], left, geometry, max_gap_ns, out[block]
                    )
            for column, turn in wrapped:
                angle, floor = out[block, column], floors[column]
                beyond = (angle < floor) | (angle > floor + turn)
                angle[beyond] = (angle[beyond] - floor) % turn + floor

    if len(timestamps):
        in_blocks(len(targets), work)
    return out.reshape(len(targets), *values.shape[1:])


def _difference(table: Array, start: Array, stop: Array, geometry: Geometry) -> Array:
    step: Array = np.subtract(table[stop], table[start], dtype=np.float64)
    for column, turn in geometry.angles:
        step[:, column] -= turn * np.rint(step[:, column] / turn)
    return step


def _neighbours(timestamps: Array, times: Array, left: Array) -> tuple[Array, Array, Array]:
    """The right neighbour's index, the fraction of the way to it, and the time between the two."""
    start = timestamps.take(left, mode="clip")
    since = times - start
    # On a sample, or beyond the ends, only that sample counts: a NaN beside it must not spread.
    right = left + (since > 0)
    np.minimum(right, len(timestamps) - 1, out=right)
    span = timestamps.take(right, mode="clip")
    span -= start
    share = since / np.maximum(span, 1)
    share[span == 0] = 0
    return right, share, span


def _interpolate_linear(
    timestamps: Array, table: Array, times: Array, left: Array, geometry: Geometry, out: Array
) -> None:
    right, share, _ = _neighbours(timestamps, times, left)
    # Wide rows are processed a few at a time, so that they stay in the processor's cache.
    step = max(_CACHED_VALUES // max(table.shape[1], 1), 1)
    for at in range(0, len(left), step):
        rows = slice(at, at + step)
        _lerp_rows(table, left[rows], right[rows], share[rows], geometry, out[rows])


def _lerp_rows(
    table: Array, left: Array, right: Array, share: Array, geometry: Geometry, out: Array
) -> None:
    first, second = table.take(left, 0, mode="clip"), table.take(right, 0, mode="clip")
    np.subtract(second, first, out=out, dtype=out.dtype)
    for column, turn in geometry.angles:
        out[:, column] -= turn * np.rint(out[:, column] / turn)
    # NumPy is slow over short rows, so a narrow table is processed column by column.
    order: Literal["C", "K"] = "C" if out.shape[1] <= 8 else "K"
    np.multiply(out.T, share.astype(out.dtype, copy=False), out=out.T, order=order)
    out += first
    on_sample = np.flatnonzero(right == left)
    out[on_sample] = first[on_sample]
    for group in map(list, geometry.quaternions):
        out[:, group] = slerp(first[:, group], second[:, group], share)


def slerp(first: Array, second: Array, share: Array) -> Array:
    """Spherical interpolation along the shorter arc, keeping the sign and the norm of `first`.

    Where either quaternion is zero or NaN there is no arc, so the interpolation is linear.
    """
    from scipy.spatial.transform import Rotation

    result: Array = first + (second - first) * share[:, None]
    lengths, other_lengths = np.linalg.norm(first, axis=1), np.linalg.norm(second, axis=1)
    product = lengths * other_lengths
    rows = np.flatnonzero(np.isfinite(result).all(axis=1) & (product > 1e-12) & (product < np.inf))
    rows = rows[share[rows] != 0]
    if len(rows):
        start, stop = Rotation.from_quat(first[rows]), Rotation.from_quat(second[rows])
        part = Rotation.from_rotvec((start.inv() * stop).as_rotvec() * share[rows, None])
        result[rows] = (start * part).as_quat() * lengths[rows, None]
    return result


def _add_cubic_term(
    timestamps: Array,
    table: Array,
    times: Array,
    left: Array,
    geometry: Geometry,
    max_gap_ns: int | None,
    out: Array,
) -> None:
    """Turn the linear result in `out` into the cubic through the two samples on either side.

    An outer sample that is absent, NaN or beyond `max_gap_ns` is left out, which lowers the degree.
    """
    right, share, span = _neighbours(timestamps, times, left)
    slope = _difference(table, left, right, geometry)
    bends, reaches = [], []
    for a, b, sign in ((np.maximum(left - 1, 0), left, 1), (right, right + 1, -1)):
        b = np.minimum(b, len(timestamps) - 1)
        gap = timestamps[b] - timestamps[a]
        usable = (gap > 0) & (span > 0) & (max_gap_ns is None or gap <= max_gap_ns)
        reach = np.where(usable, gap / span, np.nan)[:, None]
        bends.append(sign * (slope - _difference(table, a, b, geometry) / reach) / (1 + reach))
        reaches.append(reach)
    before, after = bends
    x = share[:, None]
    cubic = before + (after - before) * (x + reaches[0]) / (1 + reaches[0] + reaches[1])
    bend = np.where(np.isfinite(cubic), cubic, np.where(np.isfinite(before), before, after))
    bend[~np.isfinite(bend)] = 0
    bend[:, [column for group in geometry.quaternions for column in group]] = 0
    out += x * (x - 1) * bend


def _mean(table: Array, start: Array, stop: Array, geometry: Geometry) -> Array:
    out = np.full((len(start), table.shape[1]), np.nan)
    filled = np.flatnonzero(stop > start)
    if len(filled) == 0:
        return out
    low = start[filled[0]]
    counts = (stop - start)[filled]
    rows = table[low : stop[filled[-1]]].astype(np.float64)
    firsts = start[filled] - low
    leaders = np.repeat(firsts, counts)
    for column, turn in geometry.angles:
        rows[:, column] -= turn * np.nan_to_num(
            np.rint((rows[:, column] - rows[leaders, column]) / turn)
        )
    for group in map(list, geometry.quaternions):
        flipped = (rows[:, group] * rows[leaders][:, group]).sum(axis=1) < 0
        rows[np.ix_(flipped, group)] *= -1
    out[filled] = np.add.reduceat(rows, firsts) / counts[:, None]
    for group in map(list, geometry.quaternions):
        out[:, group] /= np.linalg.norm(out[:, group], axis=1, keepdims=True)
    return out

"""Find the most likely path through an object's candidate detections."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from hfcore.timing.units import Array

_MISS_COST = 5.0
"""The cost of an image in which the object is not detected. A perfect detection costs nothing."""
_MOST_MISSED_ROWS = 40


def best_path(
    found: Sequence[Array], steps: Array, sides: Array, acceleration: float
) -> tuple[float, Array]:
    """Choose at most one detection on each row, for the best appearance and smoothest motion.

    The first and last rows have one detection each, which is always on the path. `steps` are the
    rows' times in frames, `sides` the object's size, and `acceleration` its usual change of
    velocity in a frame. Returns the cost and the path, in which rows without a detection are NaN.
    """
    detections = np.concatenate(found)
    rows = np.repeat(np.arange(len(found)), [len(part) for part in found])
    costs, parents = np.zeros(len(rows)), np.zeros(len(rows), int)
    velocities = np.zeros((len(rows), 2))
    velocities[0] = (detections[-1, :2] - detections[0, :2]) / steps[-1]
    for row in np.unique(rows)[1:].tolist():
        start, stop = np.searchsorted(rows, (row, row + 1)).tolist()
        first = min(int(np.searchsorted(rows, row - _MOST_MISSED_ROWS)), start - 1)
        before, here = np.append(0, np.arange(first, start)), slice(start, stop)
        intervals = np.maximum(steps[row] - steps[rows[before]], 0.5)[:, None]
        moves = (detections[here, :2] - detections[before, None, :2]) / intervals[..., None]
        deviations = np.linalg.norm(moves - velocities[before, None], axis=2) * intervals
        speeds = np.linalg.norm(velocities[before], axis=1, keepdims=True)
        # Fast or erratic objects deviate more, and the first keyframe's velocity is only a guess.
        allowed = (0.06 * sides[row] + 0.15 * speeds + 0.3 + 2 * acceleration) * intervals**0.75
        allowed += (before[:, None] == 0) * 0.5 * sides[row]
        totals = 2 * np.log1p((deviations / allowed) ** 2) + np.log1p(
            (3 * allowed / sides[row]) ** 2
        )
        totals += (costs[before] + _MISS_COST * (row - rows[before] - 1))[:, None]
        best, each = totals.argmin(axis=0), np.arange(stop - start)
        costs[here] = totals[best, each] + _MISS_COST * detections[here, 2] ** 2
        parents[here], velocities[here] = before[best], moves[best, each]
    path, at = np.full((len(found), 3), np.nan), len(rows) - 1
    while np.isnan(path[0, 0]):
        path[rows[at]], at = detections[at], parents[at]
    return float(costs[-1]), path

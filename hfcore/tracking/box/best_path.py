"""The likeliest path through the places where an object may have been seen."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from hfcore.timing.units import Array

_UNSEEN = 5.0
"""The cost of an image in which the object is not found; a perfect find costs nothing."""
_LONGEST_UNSEEN = 40


def best_path(found: Sequence[Array], steps: Array, sides: Array) -> tuple[float, Array]:
    """The chain of finds, one or none on each row, that looks most alike and moves most smoothly.

    The first and last rows have one find each, which is on it. `steps` are the rows' times in
    frames, and `sides` the object's size. Returns its cost too. Rows without a find are NaN.
    """
    finds = np.concatenate(found)
    rows = np.repeat(np.arange(len(found)), [len(part) for part in found])
    costs, parents = np.zeros(len(rows)), np.zeros(len(rows), int)
    velocities = np.zeros((len(rows), 2))
    velocities[0] = (finds[-1, :2] - finds[0, :2]) / steps[-1]
    for row in np.unique(rows)[1:].tolist():
        start, stop = np.searchsorted(rows, (row, row + 1)).tolist()
        first = min(int(np.searchsorted(rows, row - _LONGEST_UNSEEN)), start - 1)
        before, here = np.append(0, np.arange(first, start)), slice(start, stop)
        waits = np.maximum(steps[row] - steps[rows[before]], 0.5)[:, None]
        moves = (finds[here, :2] - finds[before, None, :2]) / waits[..., None]
        swerves = np.linalg.norm(moves - velocities[before, None], axis=2) * waits
        speeds = np.linalg.norm(velocities[before], axis=1, keepdims=True)
        # Fast things swerve more, and the speed on the first keyframe is only a guess.
        allowed = (0.06 * sides[row] + 0.15 * speeds + 0.3) * waits**0.75
        allowed += (before[:, None] == 0) * 0.5 * sides[row]
        totals = 2 * np.log1p((swerves / allowed) ** 2) + np.log1p((3 * allowed / sides[row]) ** 2)
        totals += (costs[before] + _UNSEEN * (row - rows[before] - 1))[:, None]
        best, each = totals.argmin(axis=0), np.arange(stop - start)
        costs[here] = totals[best, each] + _UNSEEN * finds[here, 2] ** 2
        parents[here], velocities[here] = before[best], moves[best, each]
    path, at = np.full((len(found), 3), np.nan), len(rows) - 1
    while np.isnan(path[0, 0]):
        path[rows[at]], at = finds[at], parents[at]
    return float(costs[-1]), path

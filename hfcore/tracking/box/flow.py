"""Measure how a box moves and stretches between two images, by optical flow.

Both images are cut out so that the guessed motion is removed, and the flow measures what is left.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from hfcore.timing.units import Array
from hfcore.tracking.box.edges import (
    OUTWARD,
    bounds_of,
    box_of,
    carried,
    clipped,
    cut_sides,
    sides_of,
)
from hfcore.tracking.box.images import cut_out


def _grid(reach: float, count: int) -> Array:
    return np.stack(np.meshgrid(*[np.linspace(-reach, reach, count)] * 2), axis=-1).reshape(-1, 2)


_SPARSE_GRID, _DENSE_GRID = _grid(0.36, 7), _grid(0.42, 11)
"""The points whose flow is used, in box sizes from the centre."""
_PAIRS = np.triu_indices(len(_SPARSE_GRID), 1)
_SAMPLES = np.random.default_rng(0).random((2, 80))
"""The pairs of points from which motions are proposed, as fractions of the number of points."""
_SMALLEST_PX, _LARGEST_PX = 12, 110
"""A smaller box has too little texture for flow, and a larger one is shrunk to save time."""
_DENSE_SIDE = 44
"""Dense flow sees the box at about this size, with half as much again on each side."""
_FEWEST_POINTS = 12
_SPARSE_ROUND_TRIP_PX, _DENSE_ROUND_TRIP_PX = 0.7, 1.5
"""A point that is tracked there and back must return this close to its start."""
_FIT = 0.05
"""A point moves with the box if it ends within this share of the box's size of where it should."""
_NEAR_SIDE, _FAR_SIDE_GAIN = 0.3, 1.5
"""Points this far from the centre are beside a side, where the misfit is this much larger."""
_SCALE_NOISE = 0.02
"""A smaller change of scale in one frame does not change the aspect."""
_ASPECT = 0.5
"""Width and height may each depart from the common growth by this power of it.

The side of a passing car needs a third: its width grows as the square of its height.
"""


@dataclass(frozen=True, eq=False)
class Flow:
    box: Array
    support: float
    """The share of the points that move with the box."""


def fine_flow(before: Array, box: Array, after: Array, guess: Array) -> Flow | None:
    """Refine a good `guess` of where `box` has gone, with Lucas-Kanade flow."""
    import cv2

    here, there = _in_both(before, box, after, guess)
    if min(here[2:].min(), there[2:].min()) < _SMALLEST_PX:
        return None
    size = np.minimum(here[2:], _LARGEST_PX)
    a, b = (_grey(*each, size, size / 2 + 12) for each in ((before, here), (after, there)))
    middle = (np.array(a.shape[::-1]) - 1) / 2
    points = (_SPARSE_GRID * size + middle).astype(np.float32)
    options = {"winSize": (9, 9), "maxLevel": 1}
    moved, found, _ = cv2.calcOpticalFlowPyrLK(a, b, points, None, **options)
    back, again, _ = cv2.calcOpticalFlowPyrLK(b, a, moved, None, **options)
    errors = np.where((found & again).ravel(), np.linalg.norm(back - points, axis=1), np.inf)
    starts, ends = points - middle, moved - middle
    good = errors <= min(np.percentile(np.minimum(errors, 9), 60), _SPARSE_ROUND_TRIP_PX)
    good &= np.linalg.norm(ends - starts, axis=1) < 1 + 0.08 * size.max()
    if np.count_nonzero(good) < _FEWEST_POINTS:
        return None
    guessed = guess[2:] / box[2:]
    stretch = _median_growth(starts, ends * guessed, good) / guessed
    shift = np.median((ends - stretch * starts)[good], axis=0)
    misfits = ends - stretch * starts - shift
    residuals = np.linalg.norm(misfits, axis=1)
    fitting = (errors < 2 * _SPARSE_ROUND_TRIP_PX) & (residuals < (1 + _FIT * size.max()) / 2)
    result = np.concatenate([there[:2] + shift * there[2:] / size, there[2:] * stretch])
    result = _with_far_side(
        result, starts[good] / size, misfits[good] / size, cut_sides(guess, bounds_of(after))
    )
    return Flow(carried(box, here, result), float(fitting.mean()))


def coarse_flow(before: Array, box: Array, after: Array, guess: Array) -> Flow | None:
    """Find where `box` has gone, up to about half its size from `guess`, with dense flow."""
    here, there = _in_both(before, box, after, guess)
    if min(here[2:].min(), there[2:].min()) < _SMALLEST_PX * 2 / 3:
        return None
    ends, reliable = dense_flow(before, here, after, there, _DENSE_GRID)
    starts, ends = _DENSE_GRID[reliable], ends[reliable]
    fit = _robust_fit(starts, ends) if len(starts) >= _FEWEST_POINTS else None
    if fit is None:
        return None
    stretch, shift = fit
    misfits = ends - stretch * starts - shift
    fitting = np.linalg.norm(misfits, axis=1) < _FIT
    guessed = guess[2:] / box[2:]
    growth = np.clip(stretch * guessed, 0.5, 2)
    limited = _aspect_limited(growth, float(np.sqrt(growth.prod()))) / guessed
    result = np.concatenate([there[:2] + shift * there[2:], there[2:] * limited])
    result = _with_far_side(result, starts, misfits, cut_sides(guess, bounds_of(after)))
    return Flow(carried(box, here, result), int(fitting.sum()) / len(_DENSE_GRID))


def dense_flow(
    first: Array, here: Array, second: Array, there: Array, points: Array
) -> tuple[Array, Array]:
    """Where `points` of the box `here` go in the box `there`, and which of them are reliable.

    Points are in box sizes from the box's centre.
    """
    import cv2

    aspect = np.clip(np.sqrt(here[2] / here[3]), 0.6, 1.6)
    size = _DENSE_SIDE * np.array([aspect, 1 / aspect])
    a, b = (_grey(*each, size, _DENSE_SIDE) for each in ((first, here), (second, there)))
    method = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
    method.setFinestScale(0)
    forward, backward = method.calc(a, b, None), method.calc(b, a, None)
    last = np.array(a.shape[::-1]) - 1

    def at(field: Array, places: Array) -> Array:
        x, y = np.clip(np.rint(places * size + last / 2), 0, last).astype(int).T
        return np.asarray(field[y, x])

    moves = at(forward, points)
    ends = points + moves / size
    return ends, np.linalg.norm(moves + at(backward, ends), axis=1) < _DENSE_ROUND_TRIP_PX


def _with_far_side(box: Array, points: Array, misfits: Array, cut: Array) -> Array:
    """If the left or the right side is cut, move the other as the points beside it moved.

    Along a long vehicle that passes the camera, the flow is not linear. The fit to all points then
    misses the far end, which is all that the box shows. Points and misfits are in box sizes.
    """
    sides = sides_of(box)
    if cut[0] != cut[2]:
        side = 2 if cut[0] else 0
        near = points[:, 0] * OUTWARD[side] > _NEAR_SIDE
        near &= np.abs(misfits).max(axis=1) < 2 * _FIT
        if np.count_nonzero(near) >= _FEWEST_POINTS / 3:
            sides[side] += _FAR_SIDE_GAIN * np.median(misfits[near, 0]) * box[2]
    return box_of(sides)


def _in_both(before: Array, box: Array, after: Array, guess: Array) -> tuple[Array, Array]:
    """The part of the object that lies in both images: where it was, and where it should be."""
    there = clipped(carried(clipped(box, bounds_of(before)), box, guess), bounds_of(after))
    return carried(there, guess, box), there


def _grey(image: Array, box: Array, size: Array, margin: Array | int) -> Array:
    """The box stretched to `size`, in a patch that is larger by `margin`."""
    import cv2

    width, height = (size + margin).astype(int).tolist()
    patch = cut_out(image, box[:2], box[2:] * (width, height) / size, (width, height))
    return np.asarray(cv2.cvtColor(patch, cv2.COLOR_RGB2GRAY))


def _median_growth(starts: Array, ends: Array, good: Array) -> Array:
    """The factors by which the good points spread in x and y."""
    first, second = (side[good[_PAIRS[0]] & good[_PAIRS[1]]] for side in _PAIRS)
    before, after = (points[first] - points[second] for points in (starts, ends))
    lengths = np.linalg.norm(before, axis=1)
    scale = max(float(np.median(np.linalg.norm(after, axis=1) / lengths)), 0.1)
    growth = np.full(2, scale)
    for axis in range(2):
        along = np.abs(before[:, axis]) > 0.8 * lengths
        if along.any():
            growth[axis] = np.median(after[along, axis] / before[along, axis])
    return _aspect_limited(growth, scale)


def _aspect_limited(growth: Array, scale: float) -> Array:
    """Allow the aspect to change only as far as perspective explains it.

    The surface of an object that turns on the spot is stretched too, but its outline is not.
    """
    limit = np.exp(_ASPECT * max(abs(np.log(scale)) - _SCALE_NOISE, 0))
    limited: Array = scale * np.clip(growth / scale, 1 / limit, limit)
    return limited


def _robust_fit(starts: Array, ends: Array) -> tuple[Array, Array] | None:
    """The stretch and shift that most points agree on, by RANSAC and reweighted least squares."""
    first, second = (_SAMPLES * len(starts)).astype(int)
    apart = (np.abs(starts[first] - starts[second]) > 3 * _FIT).all(axis=1)
    if not apart.any():
        return None
    first, second = first[apart], second[apart]
    stretches = (ends[first] - ends[second]) / (starts[first] - starts[second])
    proposed = ends[first, None] + stretches[:, None] * (starts - starts[first, None])
    misfits = (((ends - proposed) / _FIT) ** 2).sum(axis=2)
    misfit = misfits[np.minimum(misfits, 1).sum(axis=1).argmin()]
    for _ in range(3):
        weights = 1 / (1 + misfit) ** 2
        weights /= weights.sum()
        centred = starts - weights @ starts
        stretch = weights @ (centred * ends) / (weights @ centred**2 + 1e-12)
        shift = weights @ (ends - stretch * starts)
        misfit = (((ends - stretch * starts - shift) / _FIT) ** 2).sum(axis=1)
    return stretch, shift

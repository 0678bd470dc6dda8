"""Where a known shape may be in a scan, by correlation in the top view."""

from __future__ import annotations

import numpy as np

from hfcore.timing.units import Array
from hfcore.tracking.cuboid.points import turn
from hfcore.tracking.cuboid.shape import Shape, to_local

_BANDS = 4
"""Bands of height, which tell a car from a kerb. OpenCV correlates up to four channels."""
_MOST_CELLS = 60
"""A wide search uses larger cells, so that it takes no longer than this many each way."""
_BORDER_M, _BORDER_SCORE = 0.5, -0.5
"""Points just outside the cuboid count against it: a wall goes on, and the object does not."""
_CANDIDATES = 3
_FARTHEST_SURPRISE = 16
"""Four standard deviations, squared."""


def plausibility(surprise: Array | float) -> Array:
    """Weighs a match by its squared distance, in standard deviations, from where it was expected.

    It falls far more slowly than a normal distribution, so that a clearly better match wins.
    """
    weight: Array = np.exp(-surprise / 24)
    return weight


def likely_poses(
    shape: Shape, points: Array, expected: Array, covariance: Array, reach_m: float
) -> list[Array]:
    """A few poses within reach of the expected one, with its height and yaw."""
    import cv2

    cell_m = max(2 * shape.cell_m, reach_m / _MOST_CELLS)
    half = np.ceil((shape.half[:2] + _BORDER_M) / cell_m).astype(int)
    reach = int(np.ceil(reach_m / cell_m))

    def top_view(local: Array, half_cells: Array) -> Array:
        cells = np.rint(local[:, :2] / cell_m).astype(int)
        bands = ((local[:, 2] / shape.half[2] + 1) / 2 * _BANDS).astype(int).clip(0, _BANDS - 1)
        shown = (np.abs(cells) <= half_cells).all(axis=1)
        shown &= np.abs(local[:, 2]) <= shape.half[2] + shape.margin_m
        image = np.zeros((*(2 * half_cells + 1), _BANDS), np.float32)
        image[(*(cells[shown] + half_cells).T, bands[shown])] = 1
        return image

    known = top_view(shape.points, half)
    near = np.maximum(known, 0.5 * cv2.dilate(known, np.ones((3, 3), np.uint8)))
    body = np.ceil((shape.half[:2] + shape.margin_m) / cell_m).astype(int)
    within = tuple(map(slice, half - body, half + body + 1))
    pattern = np.full_like(near, _BORDER_SCORE)
    pattern[within] = near[within]
    seen = top_view(to_local(expected, points), half + reach)
    scores = cv2.matchTemplate(seen, pattern, cv2.TM_CCORR)

    shifts = (np.indices(scores.shape).transpose(1, 2, 0) - reach) * cell_m
    shifts = shifts @ turn(expected[3])[:2, :2].T
    spread = covariance[:2, :2] + cell_m**2 * np.eye(2)
    surprise = (shifts @ np.linalg.inv(spread) * shifts).sum(axis=2)
    scores = scores * plausibility(surprise) * (surprise < _FARTHEST_SURPRISE)
    peaks = scores == cv2.dilate(scores, np.ones((5, 5), np.uint8))
    peaks &= scores > max(scores.max(), 1) / 2
    best = np.argsort(-scores[peaks])[:_CANDIDATES]
    return [expected + np.array([*shift, 0, 0]) for shift in shifts[peaks][best]]

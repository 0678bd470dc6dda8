"""Tell an object's points from those of its neighbours."""

from __future__ import annotations

import numpy as np

from hfcore.timing.units import Array
from hfcore.tracking.cuboid.points import cell_numbers

LARGEST_SHARE = 1.4
"""An object is at most this many times the usual size of its class."""
_SLACK_M = 0.3
_LINK_M, _LINK_PER_M = 0.25, 0.008
"""Points this near are one object. The distance grows with range, as the gaps between beams do."""
_HEIGHT_SHARE = 0.4
"""Gaps in height count for less, since a lidar's beams lie further apart than its columns."""


def link_m(place: Array) -> float:
    return _LINK_M + _LINK_PER_M * min(float(np.hypot(*place[:2])), 80)


def clusters(points: Array, link: float) -> Array:
    """A number for each point, which is the same for points joined by steps of up to `link`."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components
    from scipy.spatial import KDTree

    squashed = points * (1, 1, _HEIGHT_SHARE)
    cells = cell_numbers(squashed, link / 3)
    _, first, members = np.unique(cells, return_index=True, return_inverse=True)
    pairs = KDTree(squashed[first]).query_pairs(link, output_type="ndarray")
    graph = coo_array((np.ones(len(pairs), bool), pairs.T), shape=(len(first), len(first)))
    numbers: Array = connected_components(graph, directed=False)[1][members]
    return numbers


def footprint_m(points: Array) -> Array:
    """The longer and the shorter side of the smallest rectangle around the points."""
    import cv2

    sides = cv2.minAreaRect((points[:, :2] - points[0, :2]).astype(np.float32))[1]
    return np.sort(sides)[::-1]


def fits(points: Array, usual: Array) -> bool:
    """Whether the points could be one object of a class."""
    largest = np.sort(usual[:2])[::-1] * LARGEST_SHARE + _SLACK_M
    return bool((footprint_m(points) <= largest).all())


def object_rows(points: Array, votes: Array, usual: Array | None) -> Array:
    """The rows of the cluster with the most votes, split until it is small enough for its class."""
    rows = np.arange(len(points))
    link = link_m(points[votes.argmax()])
    for share in (1, 0.7, 0.5, 0.35):
        numbers = clusters(points[rows], link * share)
        rows = rows[numbers == np.bincount(numbers, votes[rows]).argmax()]
        if usual is None or fits(points[rows], usual):
            return rows
    assert usual is not None
    centre = np.average(points[rows, :2], axis=0, weights=votes[rows])
    distances = np.hypot(*(points[rows, :2] - centre).T)
    return rows[distances <= distances.min() + np.hypot(*usual[:2]) / 2]

"""Tell an object's points from those of its neighbours."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from hfcore.timing.units import Array
from hfcore.tracking.cuboid.points import at_most, beam_gap_m, cell_numbers, thinned

_LINK_M = 0.2
"""Points this near, plus the gap between two beams, are one cluster. People stand further apart."""
_TIGHTER_LINKS = (0.7, 0.5, 0.35)
_HEIGHT_SHARE = 0.35
"""Gaps in height count for less, since a lidar's beams lie further apart than its columns."""
_WALL_M = 0.12
"""Half the thickness of a wall or a fence in a scan."""
_FEWEST_WALL_CELLS = 10
_WALL_REACH_M = 3.0
"""Clusters this near to the click are parted from walls too."""
_WALL_VOTES = 0.75
"""A straight line with this share of the votes is what the user means, such as a row of cars."""
_MOST_PARTS, _MOST_SAMPLED = 30, 500
"""More clusters or points than these add time but no accuracy."""


def clusters(points: Array, link_m: float) -> Array:
    """A number for each point, which is the same for points joined by steps of up to `link_m`."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components
    from scipy.spatial import KDTree

    squashed = points * (1, 1, _HEIGHT_SHARE)
    cells = cell_numbers(squashed, link_m / 2)
    _, first, members = np.unique(cells, return_index=True, return_inverse=True)
    pairs = KDTree(squashed[first]).query_pairs(link_m, output_type="ndarray")
    graph = coo_array((np.ones(len(pairs), bool), pairs.T), shape=(len(first), len(first)))
    numbers: Array = connected_components(graph, directed=False)[1][members]
    return numbers


def footprint_m(points: Array) -> Array:
    """The longer and the shorter side of the smallest rectangle around the points."""
    import cv2

    sides = cv2.minAreaRect((points[:, :2] - points[0, :2]).astype(np.float32))[1]
    return np.sort(sides)[::-1]


def fits(points: Array, largest_m: Array) -> bool:
    # Most clusters that are too large can be told without finding their rectangle.
    if max(np.ptp(points[:, 0]), np.ptp(points[:, 1])) > np.hypot(*largest_m):
        return False
    return bool((footprint_m(points) <= largest_m).all())


def numbered(points: Array, votes: Array, largest_m: Array) -> tuple[Array, Array]:
    """A cluster's number for each point, and which points are in the one with the most votes.

    That cluster is split until its length and width are within `largest_m`.
    """
    link_m = _LINK_M + beam_gap_m(points[votes.argmax()])
    numbers = clusters(points, link_m)
    first = _most_voted(numbers, votes)
    # The click may be on a loose part of an object whose main part touches a wall.
    near = np.hypot(*(points - points[votes.argmax()]).T[:2]) < min(largest_m[0] / 2, _WALL_REACH_M)
    for number in np.unique(numbers[near & ~first]):
        rows = np.flatnonzero(numbers == number)
        if not fits(points[rows], largest_m):
            rows = rows[~_on_wall(points[rows], largest_m[0])]
            numbers[rows] = numbers.max() + 1 + clusters(points[rows], link_m)
    if not fits(points[first], largest_m):
        parts = _split(points[first], votes[first], link_m, largest_m)
        numbers[first] = numbers.max() + 1 + parts
        first[first] = _most_voted(parts, votes[first] * (parts > 0))
    return numbers, first


def _most_voted(numbers: Array, votes: Array) -> Array:
    chosen: Array = numbers == np.bincount(numbers, votes).argmax()
    return chosen


def _split(points: Array, votes: Array, link_m: float, largest_m: Array) -> Array:
    """Number the parts of a cluster that is too large, so that the most voted one is not.

    Part 0 is what was left out.
    """
    wall = _on_wall(points, largest_m[0])
    ways = []
    for left_out in (np.zeros(len(points), bool), wall):
        if votes[left_out].sum() >= _WALL_VOTES * votes.sum():
            continue
        numbers, chosen = np.zeros(len(points), int), ~left_out
        for share in (1, *_TIGHTER_LINKS):
            numbers[chosen] = numbers.max() + 1 + clusters(points[chosen], link_m * share)
            chosen = _most_voted(numbers, votes * ~left_out)
            if fits(points[chosen], largest_m):
                ways.append((np.count_nonzero(chosen), numbers))
                break
    if ways:
        # A short link can shatter the object too, so the way that keeps most of it is taken.
        return max(ways, key=lambda way: way[0])[1]
    # Nothing separates the object from what it touches, so take what is near the votes.
    centre = np.average(points[:, :2], axis=0, weights=votes)
    distances = np.hypot(*(points[:, :2] - centre).T)
    return np.asarray(distances <= distances[votes > 0].min() + largest_m[0] / 3, int)


def _on_wall(points: Array, longest_object_m: float) -> Array:
    """Which points lie on a straight line that is too long to be one object."""
    places = points[:, :2] - points[0, :2]
    sample = at_most(thinned(places, _WALL_M), _MOST_SAMPLED)
    angles = np.radians(np.arange(0, 180, 0.5))
    normals = np.array([np.cos(angles), np.sin(angles)])
    offsets = np.rint(sample @ normals / _WALL_M).astype(int)
    lines = (offsets * len(angles) + np.arange(len(angles))).ravel()
    order = np.argsort(lines)
    lines, starts, counts = np.unique(lines[order], return_index=True, return_counts=True)
    along = (sample @ (normals[::-1] * [[-1], [1]])).ravel()[order]
    lengths = np.maximum.reduceat(along, starts) - np.minimum.reduceat(along, starts)
    counts[lengths <= longest_object_m] = 0
    if counts.max() < _FEWEST_WALL_CELLS:
        return np.zeros(len(points), bool)
    offset, angle = divmod(lines[counts.argmax()], len(angles))
    across = places @ normals[:, angle]
    middle = np.median(across[np.abs(across - offset * _WALL_M) <= _WALL_M])
    wall: Array = np.abs(across - middle) <= _WALL_M
    return wall


def groupings(
    points: Array,
    numbers: Array,
    first: Array,
    reach_m: float,
    could_be_one: Callable[[Array], bool],
) -> list[Array]:
    """Sets of points that could be the object, each of which holds the one before.

    To the `first` points, the clusters within reach of them are added, the nearest first.
    """
    from scipy.spatial import KDTree

    found = [points[first]]
    others = np.flatnonzero(~first)
    tree = KDTree(at_most(found[0], _MOST_SAMPLED)[:, :2])
    gaps = tree.query(points[others, :2], distance_upper_bound=reach_m)[0]
    nearest_first = numbers[others[np.argsort(gaps)[: np.isfinite(gaps).sum()]]]
    for number in list(dict.fromkeys(nearest_first.tolist()))[:_MOST_PARTS]:
        joined = np.concatenate([found[-1], points[numbers == number]])
        if could_be_one(joined):
            found.append(joined)
    return found

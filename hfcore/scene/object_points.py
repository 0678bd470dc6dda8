"""The points around a track's cuboid, in the cuboid's own frame."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from hfcore.geometry import cuboid
from hfcore.model.annotations.tracks import ResolvedTrack
from hfcore.model.channel import Channel
from hfcore.timing.units import Array

MOST_GATHERED_SCANS = 40
"""Of a longer track, this many scans are taken, evenly spread."""
_MOST_POINTS_PER_SCAN = 5000


def surroundings_m(geometry: Array) -> float:
    """How far beyond a cuboid its points are shown."""
    return float(np.clip(0.4 * geometry[cuboid.SIZE].max(), 0.3, 2.5))


def points_around(geometry: Array, points: Array) -> Array:
    rows = cuboid.rows_inside(geometry, points, surroundings_m(geometry))
    return cuboid.to_local(geometry, points[rows]).astype(np.float32)


@dataclass(frozen=True, eq=False)
class _Gathered:
    geometry: Array
    points: Array
    """In the scan's frame. They reach further than is shown, so a small edit needs no new read."""


class PointGatherer:
    """Keeps what it has read of one track. It is for one thread at a time."""

    def __init__(self) -> None:
        self._known: dict[int, _Gathered] = {}

    def gather(self, lidar: Channel, resolved: ResolvedTrack) -> Array:
        rows = resolved.visible_rows
        picks = np.linspace(0, len(rows) - 1, min(len(rows), MOST_GATHERED_SCANS)).astype(int)
        known, self._known = self._known, {}
        parts = self._parts(lidar, resolved.at(rows[picks]), known)
        return np.concatenate([np.zeros((0, 3), np.float32), *parts])

    def _parts(self, lidar: Channel, states: Array, known: dict[int, _Gathered]) -> Iterator[Array]:
        for state in states:
            row, geometry = int(state["position"]), state["geometry"]
            spare_m = surroundings_m(geometry) / 2
            found = known.get(row)
            corners = cuboid.corners(geometry)
            if found is None or len(cuboid.rows_inside(found.geometry, corners, spare_m)) < 8:
                if (points := lidar[row]) is None:
                    continue
                near = cuboid.rows_inside(geometry, points, 3 * spare_m)
                stride = len(near) // (4 * _MOST_POINTS_PER_SCAN) + 1
                found = _Gathered(geometry, points[near[::stride], :3])
            self._known[row] = found
            local = points_around(geometry, found.points)
            yield local[:: len(local) // _MOST_POINTS_PER_SCAN + 1]

"""A scan in scene coordinates."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from hfcore.timing.units import Array

BLOCK = 28_672
"""So few points stay in the processor's cache, and OpenBLAS multiplies them on one thread."""


@dataclass(frozen=True)
class Clipping:
    """Heights count from the scene's lead sensor, and ranges from each point's own sensor."""

    lowest_m: float | None = None
    highest_m: float | None = None
    nearest_m: float | None = None
    farthest_m: float | None = None


@dataclass(frozen=True, eq=False)
class PlacedScan:
    channel: str
    row: int
    age: int
    """0 for the current scan, 1 for the one before it, and so on."""
    points: Array
    """As recorded, in the sensor's frame."""
    scene_from_scan: Array
    xyz: Array
    """Three float32 rows, with a column for each shown point."""
    kept: Array | None = None
    """The rows of `points` that are shown, unless all are."""

    @staticmethod
    def of(channel: str, row: int, age: int, points: Array, scene_from_scan: Array) -> PlacedScan:
        # float64 points may be in a map's frame, far from its origin.
        matrix = scene_from_scan.astype(np.result_type(points, np.float32))
        xyz = np.empty((3, len(points)), np.float32)
        with np.errstate(all="ignore"):
            for start in range(0, len(points), BLOCK):
                block = slice(start, start + BLOCK)
                np.add(matrix[:3, :3] @ points[block, :3].T, matrix[:3, 3:], out=xyz[:, block])
        return PlacedScan(channel, row, age, points, scene_from_scan, xyz)

    def shown(self, values: Array) -> Array:
        """Of a value for each point, those of the shown points."""
        return values if self.kept is None else values.take(self.kept, axis=0)

    def ranges(self) -> Array:
        x, y, z = self.xyz - self.scene_from_scan[:3, 3:].astype(np.float32)
        with np.errstate(over="ignore"):
            return np.asarray(np.sqrt(x * x + y * y + z * z))

    def clipped(self, clipping: Clipping) -> PlacedScan:
        if clipping == Clipping():
            return self
        keep = np.ones(self.xyz.shape[1], bool)
        ranges = self.ranges()
        for values, low, high in (
            (self.xyz[2], clipping.lowest_m, clipping.highest_m),
            (ranges, clipping.nearest_m, clipping.farthest_m),
        ):
            if low is not None:
                keep &= values >= low
            if high is not None:
                keep &= values <= high
        return replace(self, xyz=self.xyz.compress(keep, axis=1), kept=np.flatnonzero(keep))

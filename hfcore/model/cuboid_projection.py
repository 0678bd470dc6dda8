"""Cuboids as a camera sees them, at the time of each image."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from hfcore.errors import HyperframeError
from hfcore.geometry import cuboid
from hfcore.geometry.lens import Lens
from hfcore.geometry.rigid import transformed
from hfcore.model import imaging
from hfcore.model.annotations.box import Box
from hfcore.model.annotations.tracks import ResolvedTrack
from hfcore.model.calibration import lens_of, varies
from hfcore.model.coordinates import Coordinates
from hfcore.model.frame_data import FrameData
from hfcore.timing.matching import closest
from hfcore.timing.units import Array

_NEAREST_M = 0.11
"""Edges are cut off here, just beyond what a lens projects."""
_POINTS_PER_EDGE = 12
"""A lens bends an edge, so it is projected as a line through this many points."""
_SMALLEST_PX = 1.0


@dataclass(frozen=True, eq=False)
class CameraView:
    """One image's lens. Pixels count from the image's top left corner, as for boxes."""

    lens: Lens
    size: tuple[int, int]

    def pixels(self, points: Array) -> Array:
        """The pixel of each point in the camera's frame; NaN if the lens does not see it."""
        own = self.lens.size_or(self.size)
        found, seen = self.lens.project(points)
        pixels = np.full((len(points), 2), np.nan)
        pixels[seen] = (found + 0.5) * np.divide(self.size, own)
        return pixels

    def lines(self, corners: Array, pairs: Array) -> Array:
        """A line of pixels for each pair of corners, as far as it lies in front of the camera."""
        start, stop = corners[pairs[:, 0]], corners[pairs[:, 1]]
        step = stop - start
        with np.errstate(divide="ignore", invalid="ignore"):
            crossing = np.nan_to_num((_NEAREST_M - start[:, 2]) / step[:, 2]).clip(0, 1)
        first = np.where(start[:, 2] < _NEAREST_M, crossing, 0)
        last = np.where(stop[:, 2] < _NEAREST_M, crossing, 1)
        shares = np.linspace(first, last, _POINTS_PER_EDGE, axis=1)
        points = start[:, None] + step[:, None] * shares[..., None]
        return self.pixels(points.reshape(-1, 3)).reshape(len(pairs), -1, 2)

    def box(self, corners: Array) -> Box | None:
        """The box around a cuboid, clipped to the image; `None` if it is out of view.

        The box of a cuboid that reaches behind the camera encloses only the part that is in view.
        """
        import cv2

        pixels = self.lines(corners, cuboid.EDGES).reshape(-1, 2)
        outline = pixels[np.isfinite(pixels[:, 0])]
        if len(outline) < 3:
            return None
        width, height = self.size
        image = np.array([(0, 0), (width, 0), (width, height), (0, height)], np.float32)
        area, in_view = cv2.intersectConvexConvex(cv2.convexHull(outline.astype(np.float32)), image)
        if in_view is None or area <= 0:
            return None
        if len(outline) < len(pixels) or corners[:, 2].min() < _NEAREST_M:
            outline = in_view.reshape(-1, 2)
        low, high = (np.clip(end, 0, self.size) for end in (outline.min(0), outline.max(0)))
        if (high - low).min() < _SMALLEST_PX:
            return None
        x, y, w, h = np.concatenate([low, high - low]).tolist()
        return x, y, w, h


@dataclass(frozen=True, eq=False)
class SeenCuboid:
    state: Any
    """The track's state on the scan that is nearest in time."""
    corners: Array
    """In the camera's frame, at the time of the image."""


class CuboidProjector:
    def __init__(self, frame: FrameData, camera: str, lidar: str) -> None:
        self._camera, self._lidar = camera, lidar
        self._images, self._scans = frame._channel(camera), frame._channel(lidar)
        self._coordinates = Coordinates(frame)
        self._matrices: dict[int, Array | None] = {}
        if self._images.kind != "image":
            raise HyperframeError(f"{camera} is not a camera. Name one to project onto.")
        if lens_of(self._images) is None:
            raise HyperframeError(
                f"{camera} has no camera intrinsics, so cuboids cannot be projected onto it. "
                "Add its calibration."
            )
        if not self._coordinates.joins(camera, lidar):
            raise HyperframeError(
                f"No calibration, pose or transform links {lidar} to {camera}.", code="no_link"
            )

    def view(self, row: int) -> CameraView | None:
        lens = lens_of(self._images, row)
        size: Any = imaging.size_of(self._images.shape[1:])
        if lens and len(lens.size) == 2 and (size is None or varies(self._images)):
            size = lens.size
        return CameraView(lens, size) if lens and size else None

    def scan_of(self, row: int) -> int | None:
        """The scan that is nearest to an image, unless it is over a period away."""
        times, image_ns = self._scans.timestamps_ns, int(self._images.timestamps_ns[row])
        if len(times) == 0:
            return None
        scan = closest(times, image_ns)
        far = abs(int(times[scan]) - image_ns) > self._scans.timebase.cadence.period_ns
        return None if far and len(times) > 1 else scan

    def seen(self, resolved: ResolvedTrack, row: int) -> SeenCuboid | None:
        """A track on one image. It shows if it does on the nearest scan."""
        scan = self.scan_of(row)
        if scan is None or len(resolved.rows) == 0:
            return None
        if not resolved.rows[0] <= scan <= resolved.rows[-1]:
            return None
        image_ns = int(self._images.timestamps_ns[row])
        away_ns = abs(image_ns - int(resolved.times_ns[scan]))
        # The image's own scan is missing, and the frames of lone cuboids may be unrelated.
        if resolved.track.single and 0 < self._scans.timebase.cadence.period_ns <= away_ns:
            return None
        state = resolved.at(np.array([scan]))[0]
        matrix = None if state["outside"] else self._camera_from_scan(row, scan)
        if matrix is None:
            return None
        geometry = _at_time(resolved, scan, state["geometry"], image_ns)
        return SeenCuboid(state, transformed(matrix, cuboid.corners(geometry)))

    def _camera_from_scan(self, row: int, scan: int) -> Array | None:
        if row not in self._matrices:
            image_ns = int(self._images.timestamps_ns[row])
            scan_ns = int(self._scans.timestamps_ns[scan])
            matrix = None
            with suppress(HyperframeError):  # The poses may not reach to these times.
                matrix = self._coordinates.of_channels(self._camera, self._lidar, image_ns)
                moved = self._coordinates.between(self._camera, image_ns, self._lidar, scan_ns)
                matrix = matrix if moved is None else moved
            self._matrices[row] = matrix
        return self._matrices[row]


def _at_time(resolved: ResolvedTrack, scan: int, geometry: Array, time_ns: int) -> Array:
    """Where the object is at a time near a scan, from its motion to or from the next scan.

    Without poses that motion is relative to the lidar, so it includes the ego-motion.
    """
    times = resolved.times_ns
    ahead_ns = time_ns - int(times[scan])
    side = 1 if ahead_ns > 0 else -1
    for other in (scan + side, scan - side):
        if not ahead_ns or not 0 <= other < len(times) or times[other] == times[scan]:
            continue
        state = resolved.at(np.array([other]))[0]
        if state["outside"]:
            continue
        there = state["geometry"]
        if resolved.poses and (moved := resolved.poses.between(scan, other)) is not None:
            there = cuboid.carried(there, moved)
        # Some labels swap an object's front and back from one scan to the next.
        turn = cuboid.wrapped(2 * (there[cuboid.YAW] - geometry[cuboid.YAW])) / 2
        there[cuboid.YAW] = geometry[cuboid.YAW] + turn
        share = np.clip([ahead_ns / int(times[other] - times[scan])], -1, 1)
        found: Array = cuboid.interpolate(geometry[None], there[None], share)[0]
        return found
    return geometry

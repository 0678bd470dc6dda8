"""Project lidar points onto a camera's image, where a clock error shows as misalignment."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from hfcore.errors import HyperframeError
from hfcore.geometry.rigid import rigid_matrix
from hfcore.model.calibration import lens_of
from hfcore.model.channel import Channel, is_table
from hfcore.model.columns import tidy_unit
from hfcore.model.coordinates import Coordinates
from hfcore.model.frame import Hyperframe
from hfcore.timing.units import SECOND, Array

_SAME_MOMENT_NS = 10**5
_FARTHEST_PERIODS = 3
"""A speed that was measured longer ago than this is not used."""
_PICK_REACH = 0.015
"""As a share of an image's width. That is about the gap between the beams of a 32-beam lidar."""
_LONGEST_NS = SECOND
"""Over a longer time, the scene itself moves too much for ego-motion compensation to help."""


@dataclass(frozen=True, eq=False)
class Overlay:
    pixels: Array
    """(N, 2): x and y from the image's top left corner, as for boxes. All lie inside it."""
    ranges: Array
    """Metres from the camera."""
    compensated: bool
    """Whether the ego-motion between the scan and the image is compensated."""
    rows: Array
    """The row of each point in its scan."""


def overlay_sources(frame: Hyperframe) -> dict[str, list[str]]:
    """For each camera that has any, the point clouds that can be drawn on its images.

    It reads a log's transforms, so that the first overlay need not wait for them.
    """
    cameras = [n for n, ch in frame.channels.items() if ch.kind == "image" and lens_of(ch)]
    lidars = [n for n, ch in frame.channels.items() if ch.kind == "points" and len(ch)]
    coordinates = Coordinates(frame)
    found = {camera: [n for n in lidars if coordinates.joins(camera, n)] for camera in cameras}
    return {camera: names for camera, names in found.items() if names}


def project(
    frame: Hyperframe, camera: str, row: int, lidar: str, lidar_row: int, size: tuple[int, int]
) -> Overlay:
    """Project one scan onto one image of `size` (width, height)."""
    points = frame._channel(lidar)[lidar_row]
    points = np.zeros((0, 3), "f4") if points is None else points
    return project_points(frame, camera, row, lidar, lidar_row, points, size)


def project_points(
    frame: Hyperframe,
    camera: str,
    row: int,
    lidar: str,
    lidar_row: int,
    points: Array,
    size: tuple[int, int],
) -> Overlay:
    """`project`, for the points of a scan that has been read already."""
    images, scans = frame._channel(camera), frame._channel(lidar)
    lens = lens_of(images, row)
    if lens is None:
        raise HyperframeError(f"{camera} has no camera intrinsics, so there is no overlay.")
    scan_ns, image_ns = int(scans.timestamps_ns[lidar_row]), int(images.timestamps_ns[row])
    camera_from_lidar, compensated = _camera_from_lidar(frame, camera, image_ns, lidar, scan_ns)
    xyz = points[:, :3]
    # float64 points may be in a map's frame, far from its origin.
    matrix = camera_from_lidar.astype(np.result_type(xyz, np.float32))
    own = np.array(lens.size_or(size))
    with np.errstate(invalid="ignore", over="ignore"):
        in_camera = matrix[:3, :3] @ xyz.T + matrix[:3, 3:]
        # Most of a scan lies far outside the field of view, so discard it before projecting.
        widest = 8 if lens.fisheye else 2.5 * float(own[0]) / 2 / abs(lens.intrinsics[0])
        ahead = np.flatnonzero(np.abs(in_camera[0]) < widest * in_camera[2])
        in_camera = in_camera.take(ahead, axis=1)
        pixels, kept = lens.project(in_camera.T)
    x, y = ((pixels[:, axis] + 0.5) * float(size[axis] / own[axis]) for axis in (0, 1))
    inside = np.flatnonzero((x >= 0) & (x < size[0]) & (y >= 0) & (y < size[1]))
    ranges = np.linalg.norm(in_camera.take(kept[inside], axis=1), axis=0)
    pixels = np.column_stack([x[inside], y[inside]]).astype("f4")
    return Overlay(pixels, ranges, compensated, ahead[kept[inside]])


def point_under(
    frame: Hyperframe,
    camera: str,
    row: int,
    lidar: str,
    lidar_row: int,
    size: tuple[int, int],
    pixel: Array,
) -> Array:
    """The point of a scan that an image shows at a pixel. Of those near it, the nearest wins."""
    points = frame._channel(lidar)[lidar_row]
    if points is not None:
        found = project_points(frame, camera, row, lidar, lidar_row, points, size)
        away = np.linalg.norm(found.pixels - pixel, axis=1)
        if len(away) and away.min() <= _PICK_REACH * size[0]:
            near = np.flatnonzero(away <= away.min() + _PICK_REACH * size[0] / 4)
            xyz: Array = points[found.rows[near[found.ranges[near].argmin()]], :3]
            return xyz
    raise HyperframeError(f"{lidar} has no point there. Click on another part of the object.")


def _camera_from_lidar(
    frame: Hyperframe, camera: str, image_ns: int, lidar: str, scan_ns: int
) -> tuple[Array, bool]:
    """The matrix, and whether it accounts for the ego-motion between the two times."""
    coordinates, apart_ns = Coordinates(frame), abs(image_ns - scan_ns)
    at_once = coordinates.of_channels(camera, lidar, image_ns)
    if apart_ns <= _SAME_MOMENT_NS or apart_ns > _LONGEST_NS:
        return at_once, apart_ns <= _SAME_MOMENT_NS
    with suppress(HyperframeError):  # The poses may not reach to these times.
        if (by_poses := coordinates.between(camera, image_ns, lidar, scan_ns)) is not None:
            return by_poses, True
    for name, channel in frame.channels.items():
        then_from_now = _ego_motion_from_velocity(channel, scan_ns, image_ns)
        if then_from_now is not None and coordinates.joins(lidar, name):
            with suppress(HyperframeError):
                lidar_from_body = coordinates.of_channels(lidar, name)
                ego_motion = lidar_from_body @ np.linalg.inv(lidar_from_body @ then_from_now)
                return at_once @ ego_motion, True
    return at_once, False


def _ego_motion_from_velocity(channel: Channel, start_ns: int, stop_ns: int) -> Array | None:
    """The body's pose at `stop_ns` in its frame at `start_ns`, from its speeds and turn rates."""
    groups = channel.layout.groups
    measured = channel.metadata.get("velocity_frame") == "body" and is_table(channel)
    if not measured or len(channel) < 2 or not {"velocity", "gyro"} <= set(groups):
        return None
    times, middle_ns = channel.timestamps_ns, (start_ns + stop_ns) // 2
    row = int(np.clip(np.searchsorted(times, middle_ns), 1, len(times) - 1))
    before, after = int(times[row - 1]), int(times[row])
    first, second = channel[row - 1], channel[row]
    reach = _FARTHEST_PERIODS * channel.timebase.cadence.period_ns
    if max(middle_ns - before, after - middle_ns) > reach or first is None or second is None:
        return None
    share = min(max((middle_ns - before) / max(after - before, 1), 0), 1)
    moved = (first * (1.0 - share) + second * share) * (stop_ns - start_ns) / SECOND
    turn, ahead = (moved[list(groups[name])] for name in ("gyro", "velocity"))
    if not np.isfinite([turn, ahead]).all():
        return None
    if "deg" in tidy_unit(channel.units[groups["gyro"][0]]):
        turn = np.radians(turn)
    return rigid_matrix([*turn / 2, 1], ahead + np.cross(turn, ahead) / 2)

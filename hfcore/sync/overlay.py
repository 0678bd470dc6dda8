"""Lidar points on a camera's picture, where a clock error shows as points sliding off things."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from hfcore.errors import HyperframeError
from hfcore.model.calibration import Lens, between, transform
from hfcore.model.channel import Channel, is_table
from hfcore.model.columns import tidy_unit
from hfcore.model.frame import Hyperframe
from hfcore.timing.interpolation import slerp
from hfcore.timing.units import SECOND, Array

_SAME_MOMENT_NS = 10**5
_LONGEST_NS = SECOND
"""Over more than this, the world itself has moved too much for compensation to mean anything."""


@dataclass(frozen=True, eq=False)
class Overlay:
    pixels: Array
    """(N, 2): x and y from the picture's top left corner, as for boxes. All lie inside it."""
    ranges: Array
    """Metres from the camera."""
    compensated: bool
    """Whether the vehicle's travel between the sweep and the picture is accounted for."""


def overlay_sources(frame: Hyperframe, camera: str) -> list[str]:
    """The point channels that calibration can put on this camera's pictures."""
    pictures = frame._channel(camera)
    if pictures.kind != "image" or Lens.of(pictures) is None:
        return []
    return [
        name
        for name, channel in frame.channels.items()
        if channel.kind == "points" and len(channel) and between(pictures, channel) is not None
    ]


def project(
    frame: Hyperframe, camera: str, row: int, lidar: str, lidar_row: int, size: tuple[int, int]
) -> Overlay:
    """One sweep on one picture, which is `size` (width, height) large."""
    pictures, sweeps = frame._channel(camera), frame._channel(lidar)
    lens, camera_from_lidar = Lens.of(pictures), between(pictures, sweeps)
    if lens is None or camera_from_lidar is None:
        raise HyperframeError(
            f"No calibration relates {lidar} to {camera}, so there is no overlay."
        )
    swept, shot = int(sweeps.timestamps_ns[lidar_row]), int(pictures.timestamps_ns[row])
    travel = _travel(frame, sweeps, swept, shot)
    matrix = (camera_from_lidar if travel is None else camera_from_lidar @ travel).astype("f4")
    points = sweeps[lidar_row]
    xyz = np.zeros((0, 3), "f4") if points is None else points[:, :3].astype("f4", copy=False)
    own = np.array(lens.size if len(lens.size) == 2 and all(lens.size) else size)
    with np.errstate(invalid="ignore", over="ignore"):
        placed = matrix[:3, :3] @ xyz.T + matrix[:3, 3:]
        # Most of a sweep lies far outside the view, and need not go through the lens.
        widest = 8 if lens.fisheye else 2.5 * float(own[0]) / 2 / abs(lens.intrinsics[0])
        placed = placed.take(np.flatnonzero(np.abs(placed[0]) < widest * placed[2]), axis=1)
        pixels, kept = lens.project(placed.T)
    x, y = ((pixels[:, axis] + 0.5) * float(size[axis] / own[axis]) for axis in (0, 1))
    inside = np.flatnonzero((x >= 0) & (x < size[0]) & (y >= 0) & (y < size[1]))
    ranges = np.linalg.norm(placed.take(kept[inside], axis=1), axis=0)
    return Overlay(np.column_stack([x[inside], y[inside]]).astype("f4"), ranges, travel is not None)


def _travel(frame: Hyperframe, sweeps: Channel, swept_ns: int, shot_ns: int) -> Array | None:
    """The lidar's frame at the picture's time from its frame at the sweep's, if that is known."""
    if abs(shot_ns - swept_ns) <= _SAME_MOMENT_NS:
        return np.eye(4)
    if abs(shot_ns - swept_ns) > _LONGEST_NS:
        return None
    for way in (_by_velocity, _by_poses):
        for channel in frame.channels.values():
            usable = is_table(channel) and len(channel) > 1 and channel.layout.groups
            lidar_from_body = between(sweeps, channel) if usable else None
            if lidar_from_body is None:
                continue
            then_from_now = way(channel, swept_ns, shot_ns)
            if then_from_now is not None and np.isfinite(then_from_now).all():
                moved: Array = lidar_from_body @ np.linalg.inv(lidar_from_body @ then_from_now)
                return moved
    return None


def _around(channel: Channel, at_ns: int) -> tuple[Array, Array, float] | None:
    """The two nearest samples and the share of the way between them, unless they are too far."""
    times = channel.timestamps_ns
    row = int(np.clip(np.searchsorted(times, at_ns), 1, len(times) - 1))
    before, after = int(times[row - 1]), int(times[row])
    first, second = channel[row - 1], channel[row]
    reach = 3 * channel.timebase.cadence.period_ns
    if max(at_ns - before, after - at_ns) > reach or first is None or second is None:
        return None
    return first.astype(float), second.astype(float), (at_ns - before) / max(after - before, 1)


def _by_velocity(channel: Channel, start_ns: int, stop_ns: int) -> Array | None:
    groups = channel.layout.groups
    if channel.metadata.get("velocity_frame") != "body" or not {"velocity", "gyro"} <= set(groups):
        return None
    if (found := _around(channel, (start_ns + stop_ns) // 2)) is None:
        return None
    first, second, share = found
    moved = (first + (second - first) * min(max(share, 0), 1)) * (stop_ns - start_ns) / SECOND
    turn, ahead = (moved[list(groups[name])] for name in ("gyro", "velocity"))
    if "deg" in tidy_unit(channel.units[groups["gyro"][0]]):
        turn = np.radians(turn)
    return transform([*turn / 2, 1], ahead + np.cross(turn, ahead) / 2)


def _by_poses(channel: Channel, start_ns: int, stop_ns: int) -> Array | None:
    groups, poses = channel.layout.groups, []
    if len(groups.get("position", ())) != 3 or len(groups.get("orientation", ())) != 4:
        return None
    place, turn = list(groups["position"]), list(groups["orientation"])
    for at_ns in (start_ns, stop_ns):
        if (found := _around(channel, at_ns)) is None:
            return None
        first, second, share = found
        rotation = slerp(first[None, turn], second[None, turn], np.array([share]))[0]
        poses.append(transform(rotation, (first + (second - first) * share)[place]))
    return np.linalg.inv(poses[0]) @ poses[1] if np.isfinite(poses).all() else None

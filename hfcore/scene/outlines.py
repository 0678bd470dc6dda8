"""The lines of the scene: camera frusta, frame axes and trajectories, in the fixed frame."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from hfcore.geometry.rigid import transformed
from hfcore.geometry.trajectory import Trajectory
from hfcore.model import imaging
from hfcore.model.calibration import lens_of
from hfcore.model.frame_data import FrameData
from hfcore.model.poses import has_poses
from hfcore.scene.depth import rays_through
from hfcore.scene.placement import Placement
from hfcore.timing.matching import closest
from hfcore.timing.units import Array

_MOST_FRAMES = 100
_MOST_TRAJECTORIES = 6
_MOST_VERTICES = 4000
_WIDEST_RAY = 3.0
"""A fisheye's corner rays are drawn no further from its axis than this, at a depth of 1."""


@dataclass(frozen=True, eq=False)
class Frustum:
    camera: str
    pose: Array
    corner_rays: Array
    """The image's four corners at a depth of 1, in the camera's frame."""


@dataclass(frozen=True, eq=False)
class Path:
    source: str
    positions: Array
    """A row of NaN breaks the line where the poses drop out."""


def frusta(frame: FrameData, placement: Placement, time_ns: int) -> Iterator[Frustum]:
    for name, channel in frame.channels.items():
        if channel.kind != "image" or len(channel) == 0 or not placement.is_linked(name):
            continue
        lens = lens_of(channel, closest(channel.timestamps_ns, time_ns))
        size = imaging.size_of(channel.shape[1:])
        pose = placement.fixed_from_channel(name, time_ns) if lens else None
        if lens and size and pose is not None:
            corners = np.array([(0, 0), (1, 0), (1, 1), (0, 1)]) * size
            rays = rays_through(lens, corners.astype(float), size)
            yield Frustum(name, pose, rays.clip(-_WIDEST_RAY, _WIDEST_RAY))


def frame_poses(placement: Placement, time_ns: int, every: bool) -> dict[str, Array]:
    """The poses of all frames that have one at that time, or only the rig's."""
    frame_ids = [placement.rig_frame_id]
    if every:
        frame_ids = placement.coordinates.frame_ids[:_MOST_FRAMES] or frame_ids
    poses = {frame_id: placement.fixed_from_frame(frame_id, time_ns) for frame_id in frame_ids}
    return {frame_id: pose for frame_id, pose in poses.items() if pose is not None}


def _thinned(trajectory: Trajectory) -> Array:
    count = len(trajectory.times_ns)
    rows = np.unique(np.linspace(0, count - 1, min(count, _MOST_VERTICES)).astype(int))
    breaks = np.unique(rows.searchsorted(trajectory.dropouts, "right"))
    return np.insert(trajectory.poses[rows, :3], breaks, np.nan, axis=0)


def paths(frame: FrameData, placement: Placement, time_ns: int) -> Iterator[Path]:
    """The rig's path, and that of each pose channel whose frame is linked to the fixed one."""
    edges = [placement.rig_edge] if placement.rig_edge else []
    posed = [name for name, channel in frame.channels.items() if has_poses(channel)]
    edges += [
        edge
        for edge in placement.coordinates.pose_edges
        if edge.source in posed and all(edge.source != known.source for known in edges)
    ]
    for edge in edges[:_MOST_TRAJECTORIES]:
        pose = placement.fixed_from_frame(edge.parent, time_ns)
        if pose is not None:
            yield Path(edge.source, transformed(pose, _thinned(edge.read())))

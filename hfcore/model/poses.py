"""Which channels say where something is, and the poses in their columns."""

from __future__ import annotations

from hfcore.geometry.oxts import oxts_poses
from hfcore.geometry.trajectory import Trajectory
from hfcore.model.channel import Channel, is_table
from hfcore.model.columns import METRES, tidy_unit
from hfcore.model.messages import TRANSFORMS, short_type
from hfcore.timing.units import Array

_OXTS_COLUMNS = ("lat", "lon", "alt", "roll", "pitch", "yaw", "vn", "ve", "vf", "vl", "vu")
"""They tell KITTI's OXTS, whose yaw counts from east, from receivers with other conventions."""


def _is_oxts(channel: Channel) -> bool:
    return channel.layout.columns[: len(_OXTS_COLUMNS)] == _OXTS_COLUMNS


def _metres_per_unit(channel: Channel) -> float | None:
    unit = channel.layout.units[channel.layout.groups["position"][0]]
    return METRES.get(tidy_unit(unit).lower() or "m")


def has_poses(channel: Channel) -> bool:
    """Whether each row is a position and an orientation."""
    groups = channel.layout.groups
    if not groups or not is_table(channel) or len(channel.shape) != 2 or len(channel) == 0:
        return False
    if channel.metadata.get("mixed_frames") or channel.layout.derived:
        return False
    sizes = len(groups.get("position", ())), len(groups.get("orientation", ()))
    return _is_oxts(channel) or (sizes == (3, 4) and _metres_per_unit(channel) is not None)


def has_transforms(channel: Channel) -> bool:
    """Whether it is a log's topic of transforms, such as `/tf`."""
    return channel.kind == "text" and short_type(str(channel.metadata.get("type"))) in TRANSFORMS


def poses_of(channel: Channel) -> Array:
    """A row of x, y, z, qx, qy, qz, qw for each sample, in metres."""
    values, groups = channel.to_numpy(), channel.layout.groups
    if _is_oxts(channel):
        return oxts_poses(values[:, :6].astype(float))
    poses: Array = values[:, [*groups["position"], *groups["orientation"]]].astype(float)
    poses[:, :3] *= _metres_per_unit(channel) or 1
    return poses


def trajectory_of(channel: Channel) -> Trajectory:
    return Trajectory.of(channel.timestamps_ns, poses_of(channel))

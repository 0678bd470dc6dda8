"""Cuboids: 3D boxes in the frame of a point cloud at each scan."""

from __future__ import annotations

from hfcore.geometry import cuboid
from hfcore.model.annotations.types import AnnotationType
from hfcore.timing.units import Array


def _has_size(geometry: Array) -> bool:
    return bool((geometry[cuboid.SIZE] > 0).all())


CUBOID = AnnotationType(
    name="cuboid",
    kind="cuboids",
    owner_kind="points",
    owner_role="lidar",
    fields=("x", "y", "z", "length", "width", "height", "yaw", "roll", "pitch"),
    requirement=(
        "A cuboid is (x, y, z, length, width, height, yaw) with a size above zero, "
        "and roll and pitch may follow"
    ),
    is_valid=_has_size,
    interpolate=cuboid.interpolate,
    carry=cuboid.carried,
    optional=2,
)

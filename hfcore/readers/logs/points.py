"""Point clouds and laser scans in messages."""

from __future__ import annotations

from typing import Any

import numpy as np

from hfcore.errors import SampleError, TooLargeError
from hfcore.geometry.rigid import rigid_matrix
from hfcore.model.messages import Message, pose_of, value_at
from hfcore.readers import clouds
from hfcore.readers.logs.codecs import bytes_of
from hfcore.readers.pcd import MAX_POINTS
from hfcore.timing.units import Array

_ROS_TYPES = dict(enumerate(("i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8", "i8", "u8", "u1"), 1))
_FOXGLOVE_TYPES = dict(enumerate(("u1", "i1", "u2", "i2", "u4", "i4", "f4", "f8"), 1))
_MOST_FIELDS = 256
_MOST_ELEMENTS = 2 * clouds.MAX_COLUMNS
"""More than can become columns, so that the rest is noticed and reported."""
_FAR_METRES = 1000
"""Beyond this distance from the origin, float32 is coarser than a tenth of a millimetre."""


def packed_fields(message: Message) -> dict[str, Array]:
    """The point fields of a PointCloud2 or a Foxglove PointCloud.

    The further elements of a field with several are named `normal.1`, `normal.2` and so on.
    """
    data = bytes_of(message["data"])
    order = ">" if message.get("is_bigendian") else "<"
    if "point_stride" in message:
        step, types, key = int(message["point_stride"]), _FOXGLOVE_TYPES, "type"
        height, width, row_step = 1, len(data) // max(step, 1), 0
    else:
        step, types, key = message["point_step"], _ROS_TYPES, "datatype"
        height, width, row_step = message["height"], message["width"], message["row_step"]
    if row_step < width * step or row_step * (height - 1) + width * step > len(data):
        row_step = width * step
    count = height * width
    if count and (step <= 0 or count * step > len(data)):
        raise SampleError(f"The cloud has {len(data):,} bytes, too few for {count:,} points.")
    if count > MAX_POINTS:
        raise TooLargeError(f"The cloud has {count:,} points; the limit is {MAX_POINTS:,}.")
    fields = {}
    for field in message["fields"][:_MOST_FIELDS]:
        if field[key] not in types or field["name"] in ("", "_"):  # The latter are padding.
            continue
        kind, offset = np.dtype(order + types[field[key]]), int(field.get("offset", 0))
        # Some drivers give a count that the point has no room for.
        room = (step - offset) // kind.itemsize
        for at in range(max(min(int(field.get("count", 1)), room, _MOST_ELEMENTS), 1)):
            start = offset + at * kind.itemsize
            fields[f"{field['name']}.{at}" if at else field["name"]] = (
                np.ndarray((height, width), kind, data, start, (row_step, step))
                if count
                else np.empty(0, kind)
            )
    return _apply_pose(fields or _no_points(), message.get("pose"))


def _no_points() -> dict[str, Array]:
    return {axis: np.empty(0, np.float32) for axis in "xyz"}


def _narrowed(numbers: list[float]) -> Array:
    """As float32, unless that would round them."""
    wide = np.array(numbers)
    with np.errstate(over="ignore"):
        narrow = wide.astype(np.float32)
    return narrow if np.array_equal(narrow, wide, equal_nan=True) else wide


def unread_parts(message: Message) -> list[str]:
    """The names of what a cloud or a scan holds besides the fields that are read."""
    if "ranges" in message:
        echoes = (beam.get("echoes", ()) for beam in message["ranges"] if isinstance(beam, dict))
        return ["echoes after the first"] if any(len(found) > 1 for found in echoes) else []
    if "points" in message:
        extras = message.get("channels", ())
        return [one["name"] for one in extras if len(one["values"]) != len(message["points"])]
    key, types = (
        ("type", _FOXGLOVE_TYPES) if "point_stride" in message else ("datatype", _ROS_TYPES)
    )
    return [field["name"] for field in message["fields"] if field[key] not in types]


def cloud_of(fields: dict[str, Array], columns: list[str], dtype: Any) -> Array:
    """A message's points. A column that only other messages of the topic have is NaN."""
    packed = ("r", "g", "b") if fields.keys() & {"rgb", "rgba"} else ()
    size = next(iter(fields.values())).size
    lacking = [name for name in columns[3:] if name not in fields and name not in packed]
    return clouds.cloud(fields | {n: np.full(size, np.nan) for n in lacking}, columns, dtype)


def listed_fields(message: Message) -> dict[str, Array]:
    """The point fields of a message with a list of points: ROS PointCloud or Livox CustomMsg."""
    points = message["points"]
    names = [name for name, value in (points or [{}])[0].items() if isinstance(value, int | float)]
    fields = {name: _narrowed([point[name] for point in points]) for name in names}
    for extra in message.get("channels", ()):
        if len(extra["values"]) == len(points):
            fields[extra["name"]] = np.asarray(extra["values"], np.float32)
    return _no_points() | fields


def scan_fields(message: Message) -> dict[str, Array]:
    """The points of a LaserScan, in its scan plane. Readings outside its range are dropped."""
    ranges, intensities = (
        _first_echoes(message["ranges"]),
        _first_echoes(message.get("intensities", ())),
    )
    if "angle_min" in message:
        angles = message["angle_min"] + message["angle_increment"] * np.arange(len(ranges))
        low, high = message["range_min"], message["range_max"] or np.inf
    else:
        angles = np.linspace(message["start_angle"], message["end_angle"], len(ranges))
        low, high = 0, np.inf
    valid = np.isfinite(ranges) & (ranges >= low) & (ranges <= high) & (ranges > 0)
    ranges, angles = ranges[valid], angles[valid]
    fields = {
        "x": (ranges * np.cos(angles)).astype(np.float32),
        "y": (ranges * np.sin(angles)).astype(np.float32),
        "intensity": intensities[valid]
        if len(intensities) == len(valid)
        else np.zeros(len(ranges), np.float32),
    }
    return _apply_pose(fields, message.get("pose"))


def _first_echoes(values: Any) -> Array:
    if len(values) and isinstance(values[0], dict):
        values = [value_at(value, ("echoes", 0)) for value in values]
    return np.asarray(values, np.float32)


def _apply_pose(fields: dict[str, Array], pose: Any) -> dict[str, Array]:
    """Transform points into their frame. Foxglove gives them relative to a pose in that frame."""
    given = np.nan_to_num(pose_of(*((pose or {}).get(n) for n in ("position", "orientation"))))
    matrix = rigid_matrix(given[3:], given[:3])
    if np.array_equal(matrix, np.eye(4)):
        return fields
    size = next(iter(fields.values())).size
    local = np.stack([fields.get(axis, np.zeros(size, np.float32)).reshape(-1) for axis in "xyz"])
    with np.errstate(invalid="ignore"):
        moved = matrix[:3, :3] @ local + matrix[:3, 3:]
    if np.abs(given[:3]).max() < _FAR_METRES:
        moved = moved.astype(np.result_type(local, np.float32))
    return fields | dict(zip("xyz", moved, strict=True))

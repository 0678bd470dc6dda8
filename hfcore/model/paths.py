"""The path on the ground that a channel of poses or GPS fixes describes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hfcore.geometry.geodetic import east_north_up, has_fix
from hfcore.model.channel import Channel, is_table
from hfcore.model.columns import METRES, gps_columns, split_unit, tidy_unit
from hfcore.timing.units import SECOND, Array

_FLAT = 0.2
"""A path is flat along an axis if it spans less than this share of its span along the others."""
_LINE = 0.02
"""A path that is narrower than this share of its length is a line, which lies in no one plane."""
_MOST_COLUMNS = 1024
"""A wider table is a flattened image or a feature vector, whose names are slow to search."""
_PAUSE_INTERVALS = 10
"""In a channel with no steady rate, a gap is this many of its usual intervals, and over 1 s."""


@dataclass(frozen=True, eq=False)
class GroundPath:
    xy: Array
    """A row for each sample, which is NaN where the sample has no position."""
    joined: Array
    """Whether a line leads from each sample to the next. It does not across a gap."""
    unit: str
    """`m`, or empty if the recording states none."""
    frame_id: str
    """What x and y are measured in, as far as is known."""


def _gps_columns(channel: Channel) -> tuple[int, ...]:
    return gps_columns(channel.layout.columns, channel.layout.groups)[:2]


def _position_columns(channel: Channel) -> tuple[int, ...]:
    groups = channel.layout.groups
    if len(groups.get("position", ())) >= 2:
        return groups["position"][:2]
    names = [split_unit(name)[0].lower() for name in channel.layout.columns]
    # With a z, bare axes are any vector. Without one, a heading marks them as a planar pose.
    planar = "z" not in names and "angles" in groups
    pairs = [("east", "north"), ("easting", "northing"), *([("x", "y")] if planar else [])]
    found = next((pair for pair in pairs if set(pair) <= set(names)), ())
    return tuple(map(names.index, found))


def has_path(channel: Channel) -> bool:
    """Whether each row is a place: a pose, a position or a GPS fix. It reads nothing."""
    if not is_table(channel) or len(channel.shape) != 2 or channel.metadata.get("mixed_frames"):
        return False
    narrow = len(channel.layout.columns) <= _MOST_COLUMNS
    return narrow and bool(_gps_columns(channel) or _position_columns(channel))


def _columns(channel: Channel, columns: tuple[int, ...]) -> tuple[Array, str]:
    values = channel.to_numpy()[:, list(columns)].astype(float, copy=False)
    if channel._matched:
        values[~channel._matched.valid] = np.nan
    return values, tidy_unit(channel.layout.units[columns[0]]).lower()


def _degrees(channel: Channel) -> Array:
    values, unit = _columns(channel, _gps_columns(channel))
    return np.degrees(values) if unit == "rad" else values


def _joined(channel: Channel, xy: Array) -> Array:
    placed = ~np.isnan(xy[:, 0])
    times = channel.timestamps_ns
    joined: Array = placed[:-1] & placed[1:]
    if channel.timebase.cadence.regular:
        joined[times.searchsorted(channel.timebase.gaps_ns, "right") - 1] = False
    elif len(joined):
        steps = np.diff(times)
        joined &= steps <= max(_PAUSE_INTERVALS * np.median(steps), SECOND)
    return joined


def _has_vertical_y(channel: Channel) -> bool:
    """Whether a path lies flat in x and z, as in a camera's frame and in some motion capture."""
    columns = channel.layout.groups.get("position", ())
    if len(columns) != 3 or len(channel) == 0:
        return False
    xyz = _columns(channel, columns)[0]
    x, y, z = np.fmax.reduce(xyz) - np.fmin.reduce(xyz)
    return bool(y < _FLAT * min(x, z) and min(x, z) > _LINE * max(x, z))


def ground_paths(channels: Sequence[Channel]) -> list[GroundPath]:
    """Each channel's path. Those from GPS are metres east and north of one fix, the first."""
    origin = np.empty((0, 2))
    paths = []
    for channel in channels:
        if _gps_columns(channel):
            degrees = _degrees(channel)
            origin = origin if len(origin) else degrees[has_fix(degrees)][:1]
            xy = east_north_up(np.vstack([origin, degrees]))[len(origin) :]
            unit, frame_id = "m", "east, north"
        else:
            columns = _position_columns(channel)
            frame_id = str(channel.metadata.get("frame_id", ""))
            if _has_vertical_y(channel):
                columns = channel.layout.groups["position"][::2]
                frame_id = f"{frame_id} x, z".strip()
            xy, unit = _columns(channel, columns)
            xy *= METRES.get(unit, 1)
            xy[~np.isfinite(xy).all(axis=1)] = np.nan
            unit = "m" if unit in METRES else unit
        paths.append(GroundPath(xy, _joined(channel, xy), unit, frame_id))
    return paths

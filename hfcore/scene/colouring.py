"""What the points of a scene can be coloured by."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress

import numpy as np

from hfcore.errors import HyperframeError
from hfcore.model import imaging
from hfcore.model.channel import Channel
from hfcore.model.frame import Hyperframe
from hfcore.scene.scans import PlacedScan
from hfcore.sync.overlay import project_points
from hfcore.timing.matching import closest
from hfcore.timing.units import Array

HEIGHT, RANGE, SENSOR, AGE = "height", "range", "sensor", "scan age"
OWN_COLOURS, ALL_CAMERAS = "own colours", "all cameras"
_UNSEEN = 90
"""The grey of a point that has no colour."""


def colourings(clouds: Iterable[Channel], cameras: list[str]) -> list[str]:
    """The choices: what is computed, the clouds' own fields, and the cameras."""
    fields = [name for cloud in clouds if cloud.kind == "points" for name in cloud.columns[3:]]
    own = [OWN_COLOURS] if {"r", "g", "b"} <= set(fields) else []
    every = [ALL_CAMERAS] if len(cameras) > 1 else []
    return list(dict.fromkeys([HEIGHT, RANGE, *fields, *own, SENSOR, AGE, *cameras, *every]))


def values_of(scan: PlacedScan, channel: Channel, colouring: str) -> Array | None:
    """A number for each shown point; `None` if the scan has no such field."""
    if colouring == HEIGHT:
        heights: Array = scan.xyz[2]
        return heights
    if colouring == RANGE:
        return scan.ranges()
    if channel.kind == "points" and colouring in channel.columns:
        return scan.shown(scan.points[:, channel.columns.index(colouring)])
    return None


def own_colours(scan: PlacedScan, channel: Channel) -> Array:
    """RGB for each point of the scan, shown or not."""
    if channel.kind != "points" or not {"r", "g", "b"} <= set(channel.columns):
        return np.full((len(scan.points), 3), _UNSEEN, np.uint8)
    values = np.nan_to_num(scan.points[:, [channel.columns.index(name) for name in "rgb"]])
    scale = 255 if values.max(initial=0) <= 1 else 1
    return np.asarray((values * scale).clip(0, 255), np.uint8)


def camera_colours(frame: Hyperframe, scan: PlacedScan, cameras: Iterable[str]) -> Array:
    """RGB for each point of the scan, from each camera's image that is nearest to it in time."""
    colours = np.full((len(scan.points), 3), _UNSEEN, np.uint8)
    scan_ns = int(frame.channels[scan.channel].timestamps_ns[scan.row])
    for name in cameras:
        camera = frame.channels[name]
        row = closest(camera.timestamps_ns, scan_ns)
        if len(camera) == 0 or not is_current(camera, row, scan_ns):
            continue
        with suppress(HyperframeError):  # Without an image or a transform, the points stay grey.
            image = imaging.to_bytes(imaging.plain(camera.samples.read(row)))
            size = image.shape[1], image.shape[0]
            found = project_points(frame, name, row, scan.channel, scan.row, scan.points, size)
            x, y = np.minimum(found.pixels.astype(int), np.subtract(size, 1)).T
            colours[found.rows] = image[y, x].reshape(len(x), 1 if image.ndim == 2 else 3)
    return colours


def is_current(channel: Channel, row: int, time_ns: int) -> bool:
    """Whether a sample is near enough to a time to be shown at it. A map is sent only once."""
    if len(channel) == 1 or channel.metadata.get("latched"):
        return True
    away_ns = abs(int(channel.timestamps_ns[row]) - time_ns)
    return away_ns <= 2 * channel.timebase.cadence.period_ns

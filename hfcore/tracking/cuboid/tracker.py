"""Track a cuboid through the scans between two keyframes, or onward from one."""

from __future__ import annotations

from functools import partial

import numpy as np

from hfcore.geometry.cuboid import SIZE, YAW, interpolate, iou, wrapped
from hfcore.timing.units import Array
from hfcore.tracking.base import Advance, Geometry, Read, Tracker, TrackerResult, time_shares
from hfcore.tracking.cuboid.run import POSE_FIELDS, Sighting, run
from hfcore.tracking.cuboid.scans import scan_reader

_STILL_IOU = 0.93
"""An object that always overlaps its first place this much has not moved: the rest is noise."""
_SAME_OBJECT_IOU = 0.1
"""Two cuboids that overlap less are on different objects."""
_DRIFT = 0.03
"""About the IoU that is lost in gathering one scan's worth of new surface."""
_NOT_FOUND = 0.5
"""The least uncertainty of a scan where the object was not found."""


def track_onward(
    read: Read,
    times_ns: Array,
    row: int,
    cuboid: Geometry,
    stop_row: int,
    advance: Advance,
    parked: bool = False,
) -> TrackerResult:
    """Track the rows after a keyframe and before `stop_row`, as long as the object is found."""
    key = np.array(cuboid, float)
    later = range(row + 1, min(stop_row, len(times_ns)))
    sightings = run(read, times_ns, row, key, later, advance, parked)
    last = sightings[-1].row if sightings else row
    rows = np.arange(row, last + 1)
    cuboids, uncertainty = _by_row(rows, key, sightings, parked)
    return _result(rows, times_ns, cuboids, uncertainty, slice(1, None))


def track_between(
    read: Read,
    times_ns: Array,
    first_row: int,
    first_cuboid: Geometry,
    last_row: int,
    last_cuboid: Geometry,
    advance: Advance,
    parked: bool = False,
) -> TrackerResult:
    """Track from each keyframe to the other, and blend the two runs by how near each began."""
    rows = np.arange(first_row, last_row + 1)
    keys = np.array([first_cuboid, last_cuboid], float)
    share = time_shares(times_ns[rows])

    def towards_other(order: slice) -> tuple[Array, Array, bool]:
        start, *later = rows[order].tolist()
        key, other = keys[order]
        sightings = run(read, times_ns, start, key, later, _every_second(advance), parked)
        cuboids, uncertainty = _by_row(rows[order], key, sightings, parked)
        arrived = _end_on(cuboids, other, np.abs(share[order] - share[order][0]))
        return cuboids[order], uncertainty[order], arrived

    forward, forward_doubt, forward_arrived = towards_other(slice(None))
    backward, backward_doubt, backward_arrived = towards_other(slice(None, None, -1))
    cuboids, uncertainty = np.empty_like(forward), np.empty(len(rows))
    for at in range(len(rows)):
        runs = [(forward[at], forward_doubt[at]), (backward[at], backward_doubt[at])]
        found = [one for one in runs if np.isfinite(one[0][0])]
        if len(found) < 2:
            cuboids[at], uncertainty[at] = (found or runs)[0]
        elif (overlap := iou(forward[at], backward[at])) > _SAME_OBJECT_IOU:
            cuboids[at] = _blended(forward[at], backward[at], share[at])
            # Both runs end on both keyframes, so they can only be wrong in between.
            uncertainty[at] = min(forward_doubt[at], backward_doubt[at]) + (1 - overlap) / 4
        else:
            take_backward = share[at] > 0.5
            if forward_arrived != backward_arrived:
                take_backward = backward_arrived
            cuboids[at] = backward[at] if take_backward else forward[at]
            uncertainty[at] = _NOT_FOUND
    cuboids[[0, -1]] = keys
    # Size, roll and pitch are not tracked.
    straight = interpolate(keys[[0] * len(rows)], keys[[1] * len(rows)], share)
    cuboids[:, SIZE] = straight[:, SIZE]
    cuboids[:, YAW + 1 :] = straight[:, YAW + 1 :]
    return _result(rows, times_ns, cuboids, uncertainty, slice(1, -1))


def _every_second(advance: Advance) -> Advance:
    """Each scan between two keyframes is read twice, and counts once towards the progress."""
    calls = 0

    def halved() -> None:
        nonlocal calls
        calls += 1
        if calls % 2:
            advance()

    return halved


def _blended(first: Array, second: Array, share: float) -> Array:
    between: Array = interpolate(first[None], second[None], np.array([share]))[0]
    return between


def _by_row(
    rows: Array, key: Array, sightings: list[Sighting], parked: bool
) -> tuple[Array, Array]:
    """A cuboid, or NaN, and its uncertainty for each row. The first row is the keyframe's."""
    cuboids, uncertainty = np.full((len(rows), len(key)), np.nan), np.zeros(len(rows))
    cuboids[0] = key
    overlaps = [0 if one.if_still is None else iou(one.cuboid, one.if_still) for one in sightings]
    still = parked or min(overlaps, default=0) > _STILL_IOU
    gathered = 0.0
    for sighting, overlap in zip(sightings, overlaps, strict=True):
        at = abs(sighting.row - rows[0])
        gathered += sighting.new_share
        uncertainty[at] = _expected_loss(sighting, gathered)
        if still:
            cuboids[at] = sighting.if_still
            uncertainty[at] += 1 - overlap
        elif sighting.found:
            cuboids[at] = sighting.cuboid
    return cuboids, uncertainty


def _expected_loss(sighting: Sighting, gathered: float) -> float:
    """Roughly how far the IoU with the true cuboid is below 1."""
    x, y, z, yaw = np.sqrt(np.diag(sighting.covariance))
    length, width, height = sighting.cuboid[SIZE]
    noise = (np.hypot(x, y) + yaw * length / 4) / width + z / height
    return float(2 * noise + _DRIFT * np.sqrt(gathered))


def _end_on(cuboids: Array, key: Array, share: Array) -> bool:
    """If a run arrived at the other keyframe, spread what it misses that by over the whole run."""
    if not np.isfinite(cuboids[-1, 0]) or iou(cuboids[-1], key) <= _SAME_OBJECT_IOU:
        return False
    error = (key - cuboids[-1])[POSE_FIELDS]
    error[3] = wrapped(error[3])
    cuboids[:, POSE_FIELDS] += share[:, None] * error
    return True


def _result(
    rows: Array, times_ns: Array, cuboids: Array, uncertainty: Array, wanted: slice
) -> TrackerResult:
    """Interpolate the rows without a cuboid. The middle of the longest gap is the least certain."""
    tracked = np.isfinite(cuboids[:, 0])
    known, gaps = np.flatnonzero(tracked), np.flatnonzero(~tracked)
    following = np.searchsorted(known, gaps)
    before, after = known[following - 1], known[following]
    times = time_shares(times_ns[rows])
    share = (times[gaps] - times[before]) / np.maximum(times[after] - times[before], 1e-12)
    cuboids[gaps] = interpolate(cuboids[before], cuboids[after], share)
    cuboids[:, YAW] = wrapped(cuboids[:, YAW])
    uncertainty = _NOT_FOUND * np.tanh(uncertainty / _NOT_FOUND)
    uncertainty[gaps] = 1 - _NOT_FOUND / (1 + np.minimum(gaps - before, after - gaps) / 4)
    return TrackerResult(rows[wanted], cuboids[wanted], tracked[wanted], uncertainty[wanted])


TRACKER = Tracker(
    track_between,
    track_onward,
    reader=scan_reader,
    when_parked=Tracker(partial(track_between, parked=True), partial(track_onward, parked=True)),
)

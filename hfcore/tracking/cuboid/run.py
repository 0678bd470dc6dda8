"""Track one object from a keyframe through the scans on one side of it.

The object's motion is filtered in the frame of the keyframe's scan, which stands for the world.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from hfcore.geometry.cuboid import SIZE, YAW, carried
from hfcore.timing.units import SECOND, Array
from hfcore.tracking.base import Advance, Read
from hfcore.tracking.cuboid.finder import FEWEST_POINTS, Finder
from hfcore.tracking.cuboid.motion_filter import (
    POSE,
    STILL,
    UNKNOWN_EGO_MOTION,
    VEHICLE,
    WALKER,
    Agility,
    Estimate,
    Step,
    predict,
    smoothed,
)
from hfcore.tracking.cuboid.points import range_m, turn
from hfcore.tracking.cuboid.scans import Scan

POSE_FIELDS = [0, 1, 2, YAW]
"""The values of a cuboid that tracking changes."""
_PATIENCE_S, _STILL_PATIENCE_S = 2.0, 6.0
"""How long a hidden object is waited for. A bus takes the longer time to pass a parked car."""
_LARGEST_WALKER_M = 1.3
"""A person's cuboid is shorter than this, and a bicycle's is longer."""
_LEFT_ITS_PLACE_M = 0.5
"""A parked object is gone once it is this far, and half its width, from its place."""
_SHORTEST_STEP_S = 0.01
"""Scans with equal timestamps are taken to be this far apart."""


@dataclass(frozen=True, eq=False)
class Sighting:
    """What is known of the object in one scan."""

    row: int
    found: bool
    cuboid: Array
    if_still: Array | None
    """The keyframe's cuboid, carried here by ego-motion. `None` if that is unknown."""
    covariance: Array
    """Of x, y, z and yaw."""
    points: int
    new_share: float
    """The share of its points that were not on the surface known until then."""


def _placed(key: Array, pose: Array, target_from_source: Array) -> Array:
    cuboid = key.copy()
    cuboid[POSE_FIELDS] = pose
    return carried(cuboid, target_from_source)


def _is_in_place(pose: Array, parked: Array | None) -> bool:
    if parked is None:
        return False
    return bool(np.hypot(*(pose[:2] - parked[:2])) < max(_LEFT_ITS_PLACE_M, parked[4] / 2))


class _Run:
    def __init__(self, scan: Scan, key: Array, parked: bool) -> None:
        self._key = key
        self._scan = scan
        self._parked = parked
        self._agility = VEHICLE if key[SIZE][:2].max() > _LARGEST_WALKER_M else WALKER
        self.finder = Finder(scan, key[POSE_FIELDS], key[SIZE])
        self._first = self._estimate = Estimate.at_keyframe(key[POSE_FIELDS], self._agility)
        self._scan_from_world = np.eye(4)
        self._ego_known = True
        self._steps: list[Step] = []
        self._sightings: list[tuple[Sighting, Array]] = []
        self._hidden_s = 0.0
        self._confirmed = 0

    @property
    def is_over(self) -> bool:
        still = self._parked or self._estimate.is_still
        waited_enough = self._hidden_s > (_STILL_PATIENCE_S if still else _PATIENCE_S)
        return waited_enough or (self._parked and not self._ego_known)

    def look(self, row: int, scan: Scan, seconds: float) -> None:
        """Find the object in the next scan."""
        ego_step = scan.from_scan(self._scan)
        self._scan = scan
        agility = self._agility_now(ego_step is not None)
        if ego_step is None:
            self._ego_known = False
        else:
            self._scan_from_world = ego_step @ self._scan_from_world
        if not self._steps:
            self._first = self._estimate = Estimate.at_keyframe(self._key[POSE_FIELDS], agility)
        step = Step(seconds, range_m(self._pose_in_scan()), agility)
        self._estimate = predict(self._estimate, step)[0]

        axes = np.eye(4)
        axes[:3, :3] = turn(np.arctan2(self._scan_from_world[1, 0], self._scan_from_world[0, 0]))
        covariance = axes @ self._estimate.covariance[POSE, POSE] @ axes.T
        scan_from_world = None if ego_step is None else self._scan_from_world
        match = self.finder.find(scan, scan_from_world, self._pose_in_scan(), covariance)
        if_still = carried(self._key, self._scan_from_world) if self._ego_known else None
        if self._parked and match and not _is_in_place(match.pose, if_still):
            match = None
        sighting = Sighting(row, False, self._key, if_still, covariance, 0, 0.0)
        if match is None:
            self._hidden_s += seconds
        else:
            pose = _placed(self._key, match.pose, np.linalg.inv(self._scan_from_world))[POSE_FIELDS]
            information = axes.T @ match.information @ axes
            step = replace(step, pose=pose, information=information)
            self._estimate = self._estimate.corrected(pose, information)
            self.finder.remember(match, self._pose_in_scan())
            new_share = max(1 - match.matched / max(match.inside, 1), 0)
            sighting = replace(sighting, found=True, points=match.inside, new_share=new_share)
            # One match after a gap may be chance. The next scan has to confirm it.
            if self._hidden_s == 0:
                self._confirmed = len(self._steps) + 1
            self._hidden_s = 0
        self._steps.append(step)
        self._sightings.append((sighting, self._scan_from_world))

    def _agility_now(self, ego_known: bool) -> Agility:
        if not ego_known:
            return UNKNOWN_EGO_MOTION
        if self._parked or (self._hidden_s and self._estimate.is_still):
            return STILL
        return self._agility

    def _pose_in_scan(self) -> Array:
        return _placed(self._key, self._estimate.state[POSE], self._scan_from_world)[POSE_FIELDS]

    def sightings(self) -> list[Sighting]:
        """Up to the last scan where the object was found, and smoothed."""
        estimates = smoothed(self._first, self._steps[: self._confirmed])
        return [
            replace(
                sighting,
                cuboid=_placed(self._key, estimate.state[POSE], scan_from_world),
                covariance=estimate.covariance[POSE, POSE],
            )
            for estimate, (sighting, scan_from_world) in zip(
                estimates, self._sightings, strict=False
            )
        ]


def run(
    read: Read,
    times_ns: Array,
    row: int,
    key: Array,
    rows: Iterable[int],
    advance: Advance,
    parked: bool = False,
) -> list[Sighting]:
    """The object of the keyframe on `row`, in each readable one of `rows`, until it is gone."""
    scan = read(row)
    if scan is None:
        return []
    tracking = _Run(scan, key, parked)
    if len(tracking.finder.shape.points) < FEWEST_POINTS:
        return []
    for later in rows:
        advance()
        if (scan := read(later)) is None:
            continue
        seconds = abs(int(times_ns[later]) - int(times_ns[row])) / SECOND
        tracking.look(later, scan, max(seconds, _SHORTEST_STEP_S))
        row = later
        if tracking.is_over:
            break
    return tracking.sightings()

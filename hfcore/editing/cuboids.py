"""Commands on cuboid tracks."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hfcore.editing.history import EditHistory
from hfcore.editing.projecting import apply_projections, plan_projection
from hfcore.editing.tracks import (
    TrackCommands,
    resolved_track,
    set_keyframe,
    state_on,
    track_numbered,
)
from hfcore.errors import HyperframeError, Progress, no_progress
from hfcore.geometry import cuboid
from hfcore.geometry.cuboid import CENTRE, ROLL, SIZE, YAW
from hfcore.model.annotations.cuboid import CUBOID
from hfcore.model.annotations.edits import Edits
from hfcore.model.annotations.tracks import TRACKED, ResolvedTrack, Track
from hfcore.model.frame import Hyperframe
from hfcore.model.samples import as_array
from hfcore.motion.ego_motion import EgoMotion
from hfcore.timing.units import Array


class CuboidCommands(TrackCommands):
    def set_cuboid(self, track: int, sample: int, cuboid: Sequence[float]) -> None:
        """Set a keyframe: (x, y, z, length, width, height, yaw) in that scan's own frame.

        Roll and pitch may follow. Without them, the track keeps those that it has there.
        """
        place_cuboid(self.history, track, sample, cuboid)

    def fit_cuboid(self, track: int, sample: int) -> None:
        """Snap the track's cuboid on this scan to the object's points, as a keyframe."""
        geometry = refitted(self.frame, _resolved(self.history, track), sample)
        with self.history.one_step("Fit cuboid"):
            place_cuboid(self.history, track, sample, geometry.tolist(), keep_faces=True)

    def set_one_size(self, track: int, one_size: bool = True, *, sample: int | None = None) -> None:
        """Give the whole track the size that it has on `sample`, or let its size vary again."""
        resolved = _resolved(self.history, track)
        keys = resolved.track.keys.copy()
        if one_size and len(resolved.rows):
            row = _first_keyframe(resolved) if sample is None else sample
            keys["geometry"][:, SIZE] = state_on(resolved, row)["geometry"][SIZE]
        self._put("Change track", replace(resolved.track, keys=keys, one_size=bool(one_size)))

    def set_parked(
        self,
        track: int,
        parked: bool = True,
        *,
        sample: int | None = None,
        progress: Progress = no_progress,
    ) -> None:
        """Fix the track in the world, at the place that it has on `sample`, or release it."""
        resolved = _resolved(self.history, track)
        if parked:
            self._put("Mark parked", parked_at(self.frame, resolved, sample, progress))
        elif resolved.track.parked:
            self._put("Mark moving", replace(resolved.track, parked=False))

    def project_track(self, track: int, camera: str) -> int:
        """Make a track of boxes around the cuboids on a camera's images. Returns its number.

        Projecting again updates that track, and keeps the boxes that were drawn on it.
        """
        projected = plan_projection(self.frame, _resolved(self.history, track), camera)
        if projected is None:
            raise HyperframeError(f"Track {track} is on no image of {camera}. Try another camera.")
        return apply_projections(self.history, [projected])[0]


def _resolved(history: EditHistory, track: int) -> ResolvedTrack:
    if (type := track_numbered(history, track).type) != CUBOID:
        raise HyperframeError(f"Track {track} holds {type.kind}, not cuboids.")
    return resolved_track(history, track)


def _first_keyframe(resolved: ResolvedTrack) -> int:
    order = np.lexsort([resolved.keys["origin"] == TRACKED, resolved.keys["outside"]])
    return int(resolved.rows[order[0]])


def place_cuboid(
    history: EditHistory,
    track: int,
    sample: int,
    geometry: Sequence[float],
    keep_faces: bool = False,
) -> None:
    """Set a keyframe, and apply it to the others if the track has one size or is parked.

    With `keep_faces`, a face that a new size moves on this scan is the one that moves on all.
    """
    resolved = _resolved(history, track)
    state = state_on(resolved, sample) if len(resolved.rows) else None
    new = CUBOID.checked(geometry, None if state is None else state["geometry"])
    with history.one_step("Set cuboid"):
        if state is not None:
            keys = resolved.track.keys.copy()
            if resolved.track.parked:
                _move_parked(keys, history, resolved, state, new)
            elif resolved.track.one_size and keep_faces:
                _keep_faces(keys, state["geometry"], new)
            if resolved.track.one_size:
                keys["geometry"][:, SIZE] = new[SIZE]
            history.apply("", {("tracks", track): replace(resolved.track, keys=keys)})
        set_keyframe(history, track, sample, new)


def paste_cuboid(
    history: EditHistory, track: int, sample: int, geometry: Array, copied_from: int
) -> None:
    """Set a keyframe where a cuboid of another scan is in the world, as far as poses tell."""
    resolved = _resolved(history, track)
    known = resolved.poses and copied_from < len(resolved.times_ns)
    matrix = resolved.poses.between(sample, copied_from) if resolved.poses and known else None
    moved = geometry if matrix is None else cuboid.carried(geometry, matrix)
    place_cuboid(history, track, sample, moved.tolist())


def _keep_faces(keys: Array, old: Array, new: Array) -> None:
    growth = np.abs(new[SIZE] - old[SIZE]) / 2
    if growth.any():
        shift = cuboid.to_local(old, new[None, CENTRE])[0].clip(-growth, growth)
        keys["geometry"] = [cuboid.shifted(geometry, shift) for geometry in keys["geometry"]]


def _move_parked(
    keys: Array, history: EditHistory, resolved: ResolvedTrack, state: Array, new: Array
) -> None:
    """Put every keyframe where `new` is in the world."""
    rows = history.timed.channels[resolved.track.channel].timebase.rows_of(keys["position"])
    from_scan = np.linalg.inv(cuboid.pose(state["geometry"]))
    for key, row in zip(keys, rows.tolist(), strict=True):
        matrix = None
        if resolved.poses and row >= 0:
            matrix = resolved.poses.between(row, int(state["position"]))
        if matrix is None and not state["outside"]:
            # Both cuboids are the same parked object, so they give the ego-motion themselves.
            matrix = cuboid.pose(key["geometry"]) @ from_scan
        if matrix is not None:
            key["geometry"] = cuboid.carried(new, matrix)


def parked_at(
    frame: Hyperframe, resolved: ResolvedTrack, sample: int | None, progress: Progress
) -> Track:
    """The track with every cuboid at one place in the world. Without poses this reads the scans."""
    track = resolved.track
    if len(resolved.rows) == 0:
        return replace(track, parked=True, one_size=True)
    start = _first_keyframe(resolved) if sample is None else sample
    place = state_on(resolved, start)["geometry"]
    ego_motion = EgoMotion(frame, track.channel)
    rows = np.union1d(resolved.rows, resolved.visible_rows)
    if all(ego_motion.poses.world_from_scan(row) is not None for row in rows.tolist()):
        rows = resolved.rows
    keys = resolved.at(rows)
    keys["origin"][~np.isin(rows, resolved.rows)] = TRACKED
    done = 0
    for outward in (np.flatnonzero(rows >= start), np.flatnonzero(rows < start)[::-1]):
        previous, matrix = start, np.eye(4)
        for at in outward.tolist():
            progress(done := done + 1, len(rows))
            row = int(rows[at])
            step = ego_motion.between(row, previous)
            if step is None:
                raise HyperframeError(
                    f"{track.channel} has no poses between scans {previous} and {row}, and the "
                    "scans do not match, so the track cannot be fixed in the world. Split it there."
                )
            previous, matrix = row, step @ matrix
            keys["geometry"][at] = cuboid.carried(place, matrix)
    ego_motion.save()
    keys["position"] = as_array(frame.channels[track.channel].timebase.positions)[rows]
    return replace(track.with_keys(keys), parked=True, one_size=True)


def turn_heading(history: EditHistory, track: int) -> None:
    """Make the left side the front, on the whole track. No cuboid moves."""
    old = _resolved(history, track).track
    keys = old.keys.copy()
    for key in keys:
        key["geometry"] = cuboid.headed_left(key["geometry"])
    history.apply("Turn the heading", {("tracks", track): replace(old, keys=keys)})


def labelled_size(edits: Edits, label: str, but: int | None = None) -> Array | None:
    """The median size of a class's other cuboid tracks, if it has any."""
    sizes = [
        track.keys["geometry"][0, SIZE]
        for track in edits.tracks.values()
        if track.type == CUBOID and track.label == label and track.id != but and len(track.keys)
    ]
    return np.median(sizes, axis=0) if sizes else None


def scan_points(frame: Hyperframe, lidar: str, row: int) -> Array:
    points: Array | None = frame.channels[lidar][row]
    if points is None:
        raise HyperframeError(f"Scan {row} of {lidar} cannot be read. Choose another.")
    return points


def fitted(frame: Hyperframe, lidar: str, row: int, label: str, where: Array) -> Array:
    """A cuboid for the object at a point (x, y, z) or in a rectangle (x, y, length, width, yaw).

    It reads the scan.
    """
    from hfcore.tracking.cuboid.fit import fit_at_point, fit_in_rectangle

    fit = fit_at_point if len(where) == 3 else fit_in_rectangle
    size = labelled_size(frame.context.edits, label)
    return fit(scan_points(frame, lidar, row), where.tolist(), label, size)


def resized_like(geometry: Array, other: Array) -> Array:
    """A cuboid with another's size, roll and pitch, and with the heading that is nearest to its.

    The faces that the lidar sees, and the bottom, stay where they are.
    """
    choices = [geometry]
    while len(choices) < 4:
        choices.append(cuboid.headed_left(choices[-1]))
    headed = min(choices, key=lambda each: abs(float(cuboid.wrapped(each[YAW] - other[YAW]))))
    away = np.append(-np.sign(cuboid.to_local(headed, np.zeros((1, 3)))[0, :2]), 1)
    result = cuboid.shifted(headed, away * (other[SIZE] - headed[SIZE]) / 2)
    result[SIZE] = other[SIZE]
    result[ROLL:] = other[ROLL:]
    return result


def refitted(frame: Hyperframe, resolved: ResolvedTrack, sample: int) -> Array:
    """The track's cuboid on a scan, fitted to the points. It reads the scan."""
    from hfcore.tracking.cuboid.fit import refit

    track = resolved.track
    old = state_on(resolved, sample)["geometry"]
    # A size that was settled on another scan is not overruled by what this one happens to show.
    keep_size = track.one_size and bool((resolved.anchors != sample).any())
    size = labelled_size(frame.context.edits, track.label, but=track.id)
    points = scan_points(frame, track.channel, sample)
    new: Array = refit(points, old, track.label, size, keep_size)
    new[ROLL:] = old[ROLL:]
    return new

"""The cuboids that the scene and the cameras show."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from hfcore.errors import HyperframeError
from hfcore.geometry import cuboid
from hfcore.geometry.rigid import transformed
from hfcore.model.annotations.cuboid import CUBOID
from hfcore.model.annotations.track_samples import TrackSamples
from hfcore.model.annotations.tracks import ORIGINS, Track
from hfcore.model.cuboid_projection import CameraView, CuboidProjector
from hfcore.model.edited import tracks_of
from hfcore.model.frame_data import FrameData
from hfcore.scene.content import SceneContent
from hfcore.scene.scans import PlacedScan
from hfcore.timing.units import Array

GHOST = "ghost"
"""In place of an origin, for a selected track on a scan where it has no cuboid."""
LINES = np.concatenate([cuboid.EDGES, cuboid.FRONT_CROSS])
"""The pairs of corners that are joined when a cuboid is drawn."""


@dataclass(frozen=True, eq=False)
class SceneCuboid:
    track: Track
    origin: str
    occluded: bool
    scan: PlacedScan
    geometry: Array

    def corners(self, geometry: Array | None = None) -> Array:
        """In scene coordinates."""
        own = cuboid.corners(self.geometry if geometry is None else geometry)
        return transformed(self.scan.scene_from_scan, own)


@dataclass(frozen=True, eq=False)
class ImageCuboid:
    track: Track
    origin: str
    occluded: bool
    lines: Array
    """For each of `LINES`, a line of pixels. It is NaN where the camera does not see it."""


def cuboid_tracks(frame: FrameData) -> list[TrackSamples]:
    every = (channel.samples for channel in frame.channels.values())
    return [s for s in every if isinstance(s, TrackSamples) and s.type == CUBOID and s.tracks]


def in_scene(
    frame: FrameData, content: SceneContent, selected: Collection[int]
) -> Iterator[SceneCuboid]:
    for scan in content.scans:
        tracks = None if scan.age else tracks_of(frame, scan.channel, CUBOID)
        if tracks is None:
            continue
        states = {track.id: (track, state) for track, state in tracks.states(scan.row)}
        for track, state in states.values():
            origin = ORIGINS[state["origin"]]
            yield SceneCuboid(track, origin, bool(state["occluded"]), scan, state["geometry"])
        for number in set(selected) - states.keys():
            ghost = frame.context.edits.tracks.get(number)
            if ghost and (ghost.channel, ghost.type) == (scan.channel, CUBOID) and len(ghost.keys):
                state = tracks.resolved(ghost).at(np.array([scan.row]))[0]
                yield SceneCuboid(ghost, GHOST, False, scan, state["geometry"])


def on_image(frame: FrameData, camera: str, row: int, size: tuple[int, int]) -> list[ImageCuboid]:
    """The cuboids of every linked lidar that an image of `size` shows, at its own time."""
    found = []
    for tracks in cuboid_tracks(frame):
        with suppress(HyperframeError):  # The camera is not calibrated, or not linked to the lidar.
            projector = CuboidProjector(frame, camera, tracks.owner)
            view, scan = projector.view(row), projector.scan_of(row)
            if view is None or scan is None:
                continue
            view = CameraView(view.lens, size)
            for track, _ in tracks.states(scan):
                seen = projector.seen(tracks.resolved(track), row)
                if seen and view.box(seen.corners):
                    facts = ORIGINS[seen.state["origin"]], bool(seen.state["occluded"])
                    found.append(ImageCuboid(track, *facts, view.lines(seen.corners, LINES)))
    return found

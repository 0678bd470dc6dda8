"""Which channels hold tracks, and which of a sensor's samples are labelled or reviewed."""

from __future__ import annotations

import numpy as np

from hfcore.model.accepted import reviewed
from hfcore.model.annotations.box import BOX
from hfcore.model.annotations.cuboid import CUBOID
from hfcore.model.annotations.registry import track_kinds
from hfcore.model.annotations.track_samples import TrackSamples
from hfcore.model.frame import Hyperframe
from hfcore.model.frame_data import owner_of
from hfcore.timing.units import Array


def track_channels(frame: Hyperframe) -> dict[tuple[str, str], str]:
    """The channel of tracks for each (owner, kind). The edits' channels override the source's."""
    owners = {name: owner_of(frame, name) for name in frame.channels}
    return {(owner, frame.channels[name].kind): name for name, owner in owners.items() if owner}


def boxes_of(frame: Hyperframe, camera: str) -> str | None:
    """The channel with a camera's boxes. The edits' channel overrides the source's."""
    return track_channels(frame).get((camera, BOX.kind))


def looked_at(frame: Hyperframe, camera: str) -> Array:
    """Which of a camera's or lidar's samples have a box or a cuboid, or lie in a reviewed range."""
    times = frame.channels[camera].timestamps_ns
    return np.asarray(reviewed(frame, camera, times) | boxed(frame, camera))


def boxed(frame: Hyperframe, camera: str) -> Array:
    """Which of a camera's samples have a box, or which of a lidar's have a cuboid."""
    type = CUBOID if frame.channels[camera].kind == CUBOID.owner_kind else BOX
    name = track_channels(frame).get((camera, type.kind))
    if name is None:
        return np.zeros(len(frame.channels[camera]), bool)
    samples = frame.channels[name].samples
    boxes = getattr(samples, "parent", samples)
    if not isinstance(boxes, TrackSamples):
        return np.array([b is not None and len(b) > 0 for b in frame.channels[name]], bool)
    shown = np.zeros(len(boxes) + 1, bool)
    for track in boxes.tracks:
        shown[boxes.resolved(track).visible_rows] = True
    return shown[np.asarray(getattr(samples, "rows", range(len(samples))), np.int64)]


def ownerless_tracks(frame: Hyperframe) -> list[str]:
    """The channels of tracks whose camera or lidar the frame lacks, as when it was not selected."""
    tracks = (name for name, channel in frame.channels.items() if channel.kind in track_kinds())
    return [name for name in tracks if owner_of(frame, name) is None]

"""Turn a label file's cuboids into tracks on a lidar, and its 2D boxes into tracks on a camera."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from hfcore.errors import HyperframeError
from hfcore.geometry.cuboid import YAW, wrapped
from hfcore.labelformats.base import ALREADY_PRESENT
from hfcore.labelformats.kitti import CAMERAS
from hfcore.labelformats.kitti_calibration import (
    FROM_LIDAR,
    RECTIFICATION,
    KittiCalibration,
    calibration_in,
    read_calibration,
)
from hfcore.labelformats.kitti_lines import in_lidar_frame
from hfcore.labelformats.scan_labels import (
    NO_CAMERA_IMAGE,
    NO_SCAN,
    Annotation,
    FrameName,
    ScanLabels,
    main_lidar,
    make_tracks,
    newly_reviewed,
    on_rows,
    row_finder,
    rows_mask,
)
from hfcore.model.annotations.box import BOX
from hfcore.model.annotations.cuboid import CUBOID
from hfcore.model.annotations.ranges import Span
from hfcore.model.annotations.tracks import Track
from hfcore.model.annotations.types import AnnotationType
from hfcore.model.coordinates import Coordinates
from hfcore.model.edited import tracks_of
from hfcore.model.frame import Hyperframe
from hfcore.timing.units import Array, counted

_SAME_WITHIN = {CUBOID: 0.002, BOX: 0.02}
"""Metres and radians, or pixels. Formats round a label by less than this."""


@dataclass
class PlacedLabels:
    tracks: list[Track] = field(default_factory=list)
    reviewed: list[Span] = field(default_factory=list)
    cuboids: int = 0
    boxes: int = 0
    frames: set[Hashable] = field(default_factory=set)


def own_sequence(frame: Hyperframe, labels: ScanLabels) -> ScanLabels:
    """Of the labels of several episodes, those of this one."""
    episode = frame.context.episode or ""
    if episode in labels.sequences:
        own = labels.sequences[episode]()
        own.notes.append(f"Only the labels of {episode} were read.")
        return own
    if labels.sequences and not labels.images:
        raise HyperframeError(
            f"it has the labels of {len(labels.sequences)} sequences, and none has this "
            f"recording's name. Name one file, such as {min(labels.sequences)}.txt.",
            code="ambiguous",
        )
    return labels


def _owners(
    frame: Hyperframe, channel: str | None, default_camera: str | None
) -> tuple[str | None, str | None]:
    """The lidar for the cuboids, and the camera for the boxes."""
    kind = frame._channel(channel).kind if channel else None
    if kind not in (None, "points", "image"):
        raise HyperframeError(f"{channel} is not a point cloud, so it cannot have cuboids.")
    lidar = channel if kind == "points" else main_lidar(frame.channels)
    cameras = [name for name, own in frame.channels.items() if own.kind == "image"]
    usual = [name for name in cameras if name in CAMERAS]
    # The other cameras of a KITTI drive see the scene from elsewhere.
    if len(cameras) == 1 and not cameras[0].startswith("image_"):
        usual = cameras
    if default_camera in cameras and not default_camera.startswith("image_"):
        usual.append(default_camera)
    return lidar, channel if kind == "image" else next(iter(usual), None)


def place_scan_labels(
    frame: Hyperframe, channel: str | None, default_camera: str | None, labels: ScanLabels
) -> PlacedLabels:
    """The tracks that are new to the recording. What is left out is noted in `labels`."""
    lidar, camera = _owners(frame, channel, default_camera)
    if lidar is None and not (camera and labels.boxes):
        raise HyperframeError("these are cuboids, and the recording has no point cloud.")
    placed = PlacedLabels()
    if lidar is None:
        labels.skipped["cuboids, as the recording has no point cloud"] += len(labels.cuboids)
    else:
        find = row_finder(frame.channels[lidar], labels.counts_samples)
        cuboids = [cuboid for cuboid in labels.cuboids if find(cuboid.frame) is not None]
        labels.skipped[NO_SCAN] += len(labels.cuboids) - len(cuboids)
        _require_some(labels.cuboids, len(cuboids), "cuboid", lidar)
        if labels.in_camera_frame:
            cuboids = in_lidar_frame(cuboids, _calibrations(frame, lidar, camera, labels, find))
        placed.cuboids = _add(frame, lidar, CUBOID, on_rows(cuboids, find), labels, placed)
        # Labels that are all 2D say nothing about the scans.
        if labels.cuboids or not labels.boxes:
            placed.reviewed += _reviewed(frame, lidar, labels, find)
    if camera is None:
        labels.skipped["2D boxes, as the recording has no camera image_2"] += len(labels.boxes)
    elif labels.boxes:
        find = row_finder(frame.channels[camera])
        boxes = on_rows(labels.boxes, find)
        labels.skipped[NO_CAMERA_IMAGE] += len(labels.boxes) - len(boxes)
        if lidar is None or not labels.cuboids:
            _require_some(labels.boxes, len(boxes), "box", camera)
        placed.boxes = _add(frame, camera, BOX, boxes, labels, placed)
        placed.reviewed += _reviewed(frame, camera, labels, find)
    return placed


def _require_some(given: list[Annotation], found: int, noun: str, name: str) -> None:
    if given and not found:
        raise HyperframeError(
            f"None of its {counted(len(given), noun)} lies on a sample of {name} (the first is on "
            f"frame {given[0].frame!r}). Choose the recording that they were made for."
        )


def _calibrations(
    frame: Hyperframe,
    lidar: str,
    camera: str | None,
    labels: ScanLabels,
    find: Callable[[FrameName], int | None],
) -> Callable[[FrameName], KittiCalibration]:
    """A frame's calibration is the one beside its labels, or else the recording's."""
    scans, coordinates = frame.channels[lidar], Coordinates(frame)

    def note(text: str) -> None:
        if text not in labels.notes:
            labels.notes.append(text)

    def calibration_of(name: FrameName) -> KittiCalibration:
        if file := labels.calibration_file(name):
            return read_calibration(file)
        row = find(name) or 0
        if own := calibration_in(scans, row):
            note("No calibration lies beside them, so the recording's was used.")
            return own
        if camera:
            with suppress(HyperframeError):
                matrix = coordinates.of_channels(camera, lidar, int(scans.timestamps_ns[row]))
                note(f"No calibration lies beside them, so {camera}'s frame was assumed.")
                return KittiCalibration({RECTIFICATION: np.eye(3), FROM_LIDAR: matrix[:3]})
        raise HyperframeError(
            f"its cuboids are in a camera's frame, and no calibration links that to {lidar} on "
            f"frame {name!r}. Put KITTI's calib folder beside the folder of labels.",
            code="no_link",
        )

    return calibration_of


def _add(
    frame: Hyperframe,
    name: str,
    type: AnnotationType,
    annotations: list[tuple[int, Annotation]],
    labels: ScanLabels,
    placed: PlacedLabels,
) -> int:
    """Add the tracks that show something new. Returns how many annotations they have."""
    channel = frame.channels[name]
    frames = {int(channel.timebase.positions[row]): item.frame for row, item in annotations}
    shown = _shown(frame, name, type)
    count = 0
    for track in make_tracks(name, channel, type, annotations):
        keys = track.keys[~track.keys["outside"]]
        positions = keys["position"].tolist()
        known = (shown.get((track.label, position)) for position in positions)
        if all(map(_is_among, keys["geometry"], known, [type] * len(keys))):
            labels.skipped[ALREADY_PRESENT] += len(keys)
            continue
        placed.tracks.append(track)
        placed.frames.update(map(frames.__getitem__, positions))
        count += len(keys)
    return count


def _shown(
    frame: Hyperframe, name: str, type: AnnotationType
) -> dict[tuple[str, int], list[Array]]:
    """The geometries that the channel shows, by class and by their sample's position."""
    shown = defaultdict(list)
    samples = tracks_of(frame, name, type)
    for track in samples.tracks if samples else ():
        keys = track.keys[~track.keys["outside"]]
        if samples and len(track.keys) > 1:
            keys = samples.resolved(track).visible()
            keys["position"] = [samples.timebase.positions[row] for row in keys["position"]]
        for position, geometry in zip(keys["position"].tolist(), keys["geometry"], strict=True):
            shown[track.label, position].append(geometry)
    return shown


def _is_among(geometry: Array, others: list[Array] | None, type: AnnotationType) -> bool:
    if not others:
        return False
    errors = np.array(others) - geometry
    errors[:, YAW:] = wrapped(errors[:, YAW:])
    return bool(np.abs(errors).max(axis=1).min() <= _SAME_WITHIN[type])


def _reviewed(
    frame: Hyperframe, name: str, labels: ScanLabels, find: Callable[[FrameName], int | None]
) -> list[Span]:
    return newly_reviewed(frame, name, rows_mask(frame.channels[name], map(find, labels.images)))

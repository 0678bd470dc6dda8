"""The labels of formats that hold cuboids, and the tracks that they make on a channel."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

import numpy as np

from hfcore.geometry.cuboid import SIZE
from hfcore.labelformats.base import Labels
from hfcore.model.accepted import pending_rows, reviewed
from hfcore.model.annotations.attribute_changes import as_changes
from hfcore.model.annotations.cuboid import CUBOID
from hfcore.model.annotations.ranges import REVIEWED, Span
from hfcore.model.annotations.tracks import IMPORTED, Track, make_keys
from hfcore.model.annotations.types import AnnotationType
from hfcore.model.channel import Channel
from hfcore.model.frame_data import FrameData
from hfcore.model.samples import as_array
from hfcore.timing.matching import runs
from hfcore.timing.units import Array

NO_SCAN = "cuboids on scans that the recording does not have"
NO_CAMERA_IMAGE = "boxes on images that the recording does not have"
_LARGEST_FRAME_NUMBER = 10**6 - 1
"""A file that is named by a larger number is named by its time."""
_SAME_SIZE_M = 1e-6

FrameName = int | str
"""A frame's number from 0, or the name of its files without their suffix."""


class Annotation(NamedTuple):
    """One cuboid or box on one frame."""

    frame: FrameName
    geometry: Sequence[float]
    label: str
    track: Hashable
    """`None` if it is not part of a track."""
    occluded: bool
    attributes: dict[str, Any]


@dataclass
class ScanLabels(Labels):
    """`images` lists the frames whose labels are known to be complete."""

    cuboids: list[Annotation] = field(default_factory=list)
    boxes: list[Annotation] = field(default_factory=list)
    in_camera_frame: bool = False
    """Whether the cuboids are still as KITTI's label files give them."""
    calibration_file: Callable[[FrameName], Path | None] = lambda frame: None
    counts_samples: bool = False
    """Whether frame n is the recording's sample n, even if its file has another number."""
    sequences: dict[str, Callable[[], ScanLabels]] = field(default_factory=dict)
    """For labels of several episodes, a function that reads those of each."""


def main_lidar(channels: Mapping[str, Channel]) -> str | None:
    """The point cloud that cuboids go on by default: the first that is not from a radar."""
    clouds = [name for name, channel in channels.items() if channel.kind == "points"]
    return min(clouds, key=lambda name: "radar" in name.lower(), default=None)


def stems_of(channel: Channel) -> list[str]:
    """Each row's file name without its suffix. It is empty for a row that has no file."""
    names = (channel.samples.file_name(row) or "" for row in range(len(channel)))
    return [name.rpartition(".")[0] or name for name in names]


def frame_numbers(channel: Channel) -> list[int]:
    """Each row's frame: the number that names its file, or else its position in the source."""
    stems = stems_of(channel)
    if all(stem.isdecimal() and int(stem) <= _LARGEST_FRAME_NUMBER for stem in stems):
        numbers = list(map(int, stems))
        if len(set(numbers)) == len(numbers):
            return numbers
    positions: list[int] = as_array(channel.timebase.positions).tolist()
    return positions


def row_finder(channel: Channel, counts_samples: bool = False) -> Callable[[FrameName], int | None]:
    """A function from a frame to the channel's row, if it has that frame."""
    by_stem = {stem: row for row, stem in enumerate(stems_of(channel)) if stem}
    positions = as_array(channel.timebase.positions).tolist()
    numbers = positions if counts_samples else frame_numbers(channel)
    by_number = {number: row for row, number in enumerate(numbers)}
    by_name_number = by_number
    if counts_samples:
        by_name_number = {number: row for row, number in enumerate(frame_numbers(channel))}

    def find(frame: FrameName) -> int | None:
        if isinstance(frame, int):
            return by_number.get(frame)
        if frame in by_stem:
            return by_stem[frame]
        name = PureWindowsPath(frame).name
        return by_stem.get(name, by_name_number.get(int(name)) if name.isdecimal() else None)

    return find


def on_rows(
    annotations: Iterable[Annotation], find: Callable[[FrameName], int | None]
) -> list[tuple[int, Annotation]]:
    """The annotations whose frame is there, each with its row."""
    found = ((find(annotation.frame), annotation) for annotation in annotations)
    return [(row, annotation) for row, annotation in found if row is not None]


def make_tracks(
    name: str,
    channel: Channel,
    type: AnnotationType,
    placed: Sequence[tuple[int, Annotation]],
    labelled_rows: Array | None = None,
    first_number: int = 1,
) -> list[Track]:
    """Tracks with a keyframe for each annotation and an outside mark in each gap.

    If only `labelled_rows` were labelled, a track is interpolated over the rows between them.
    """
    groups = _grouped(placed)
    positions = as_array(channel.timebase.positions).tolist()
    steps: Sequence[int] = range(len(channel))
    if labelled_rows is not None:
        steps = np.searchsorted(labelled_rows, steps).tolist()
    entries: list[tuple[int, Annotation, bool]] = []
    ends = []
    for group in groups:
        own = [(positions[row], annotation, False) for row, annotation in group.items()]
        if len(group) > 1:
            rows = sorted(group)
            gaps = [a for a, b in pairwise(rows) if steps[b] - steps[a] > 1]
            own += [(positions[row + 1], group[row], True) for row in gaps]
            own.sort(key=lambda entry: entry[0])
        entries += own
        ends.append(len(entries))
    if not entries:
        return []
    # One array for all keyframes is far quicker to fill than one for each track.
    at, annotations, outside = zip(*entries, strict=True)
    geometry = np.array([annotation.geometry for annotation in annotations], float)
    keys = make_keys(at, geometry, IMPORTED, outside, [a.occluded for a in annotations])
    tracks: list[Track] = []
    for group, start, stop in zip(groups, [0, *ends], ends, strict=False):
        first = group[min(group)]
        rows = sorted(group)
        attributes, changes = as_changes(
            [positions[row] for row in rows], [group[row].attributes for row in rows]
        )
        one_size = type == CUBOID and (
            len(group) == 1 or np.ptp(geometry[start:stop, SIZE], axis=0).max() <= _SAME_SIZE_M
        )
        facts = attributes, first.track is None, type, bool(one_size)
        number = first_number + len(tracks)
        tracks.append(Track(number, name, first.label, keys[start:stop], *facts, changes=changes))
    return tracks


def _grouped(placed: Sequence[tuple[int, Annotation]]) -> list[dict[int, Annotation]]:
    """The annotations of each track, by row. A track's second one on a row stands alone."""
    groups: dict[object, dict[int, Annotation]] = {}
    for at, (row, annotation) in enumerate(placed):
        key = annotation.track, annotation.label
        if annotation.track is None:
            groups[at] = {row: annotation}
        elif row in groups.setdefault(key, {}):
            groups[at] = {row: annotation._replace(track=None)}
        else:
            groups[key][row] = annotation
    return list(groups.values())


def reviewed_spans(name: str, channel: Channel, listed: Array) -> list[Span]:
    """A span without a number for each run of the rows that the mask `listed` marks."""
    times = channel.timestamps_ns
    return [
        Span(0, REVIEWED, "", int(times[a]), int(times[b - 1]) + 1, name) for a, b in runs(listed)
    ]


def newly_reviewed(frame: FrameData, name: str, listed: Array) -> list[Span]:
    """Spans for the rows that a label file lists. Its authors did not see our detections."""
    channel = frame.channels[name]
    left_out = reviewed(frame, name, channel.timestamps_ns) | pending_rows(frame, name)
    return reviewed_spans(name, channel, listed & ~left_out)


def rows_mask(channel: Channel, rows: Iterable[int | None]) -> Array:
    mask = np.zeros(len(channel), bool)
    mask[[row for row in rows if row is not None]] = True
    return mask

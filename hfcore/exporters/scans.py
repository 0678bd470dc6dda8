"""For the formats that hold cuboids: a frame's scan, labels and calibration, and what is lost."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np

from hfcore.errors import HyperframeError, SampleError
from hfcore.exporters.base import Job
from hfcore.exporters.labelled import track_channels
from hfcore.exporters.pieces import Piece
from hfcore.exporters.rows import in_table, track_attributes
from hfcore.labelformats.scan_labels import Annotation
from hfcore.model.annotations.types import AnnotationType
from hfcore.model.calibration import lens_of
from hfcore.model.channel import Channel
from hfcore.model.coordinates import Coordinates
from hfcore.readers.clouds import INTENSITY_NAMES
from hfcore.timing.units import Array, counted

_FLOAT32_MILLIMETRE_M = 2**14
"""From this far out, float32 rounds a position by over a millimetre."""


class Losses(Counter[tuple[str, str]]):
    """Counts by (sentence, noun). The sentence has a place for the count and its noun."""

    def note(self, job: Job) -> None:
        for (text, noun), count in (+self).items():
            job.notes.append(text.replace("{}", counted(count, noun), 1))


class RowLabels:
    """The annotations of one type on each row of a piece's channel."""

    def __init__(self, piece: Piece, owner: str | None, type: AnnotationType) -> None:
        self._type = type
        self.name = track_channels(piece.frame).get((owner or "", type.kind))
        self._channel = piece.frame.channels.get(self.name or "")
        self._attributes = {} if self._channel is None else track_attributes(self._channel)

    def on(self, row: int) -> list[Annotation]:
        records = None if self._channel is None else self._channel[row]
        if records is None:
            return []
        found = []
        for at, values in enumerate(records.tolist()):
            # A source's own records may lack some fields.
            record = dict(zip(records.dtype.names, values, strict=True))
            track = record.get("track", -1)
            found.append(
                Annotation(
                    row,
                    [float(record.get(name, 0)) for name in self._type.fields],
                    str(record.get("label", "object")),
                    None if track < 0 else track,
                    bool(record.get("occluded")),
                    self._attributes[row][at] if row in self._attributes else {},
                )
            )
        return found


class Rig:
    """The times and places of a piece's samples, which come from the recording before alignment."""

    def __init__(self, piece: Piece) -> None:
        self.piece = piece
        self.lidar = next(iter(piece.usable))
        self.rows: list[int] = np.flatnonzero(piece.usable[self.lidar]).tolist()
        self.coordinates = Coordinates(piece.source)
        self._source_rows = {name: c.source_index for name, c in piece.sensors().items()}

    def source_row(self, name: str, row: int) -> int:
        """-1 if the frame has no sample of that channel."""
        return int(self._source_rows[name][row])

    def time_ns(self, name: str, row: int) -> int:
        return int(self.piece.source.channels[name].timestamps_ns[self.source_row(name, row)])

    def lidar_from(self, name: str, row: int) -> Array | None:
        """`None` if the frame has no sample of that sensor, or no calibration for it."""
        if self.source_row(name, row) < 0:
            return None
        channel = self.piece.frame.channels[name]
        if name == self.lidar:
            return np.eye(4)
        if channel.kind == "image" and lens_of(channel, row) is None:
            return None
        try:
            return self.coordinates.of_channels(self.lidar, name, self.time_ns(name, row))
        except HyperframeError:
            return None

    def calibrated(self, kind: str) -> list[str]:
        """The sensors of one kind that calibration links to the lidar on some frame."""
        return [
            name
            for name, channel in self.piece.sensors().items()
            if channel.kind == kind and any(self.lidar_from(name, r) is not None for r in self.rows)
        ]

    def intrinsic_matrix(self, camera: str, row: int) -> Array:
        """For the image at the size that it is written in."""
        lens = lens_of(self.piece.frame.channels[camera], row)
        assert lens is not None
        size = self.piece.sizes[camera][row]
        stated = lens.size_or(size)
        (fx, fy, cx, cy), (sx, sy) = lens.intrinsics, size / np.array(stated)
        return np.array(
            [[fx * sx, 0, (cx + 0.5) * sx - 0.5], [0, fy * sy, (cy + 0.5) * sy - 0.5], [0, 0, 1]]
        )


def scan_values(job: Job, name: str, lidar: Channel, row: int, extra: Sequence[str]) -> Array:
    """A scan as float32 x, y, z and the `extra` columns. One that the lidar lacks is zero."""
    points = lidar[row]
    if points is None:
        raise SampleError("A scan became unreadable during the export. Export again.")
    columns = lidar.columns
    values = np.zeros((len(points), 3 + len(extra)), "<f4")
    values[:, : min(points.shape[1], 3)] = points[:, :3]
    kept = set(columns[:3])
    for at, wanted in enumerate(extra, 3):
        names = INTENSITY_NAMES if wanted == "intensity" else (wanted,)
        if found := next((column for column in names if column in columns), None):
            values[:, at] = points[:, columns.index(found)]
            kept.add(found)
    notes = []
    if lost := [column for column in columns if column not in kept]:
        notes.append(f"This format has no place for {name}'s {', '.join(lost)}.")
    if points.itemsize > 4 and np.abs(values[:, :3]).max(initial=0) > _FLOAT32_MILLIMETRE_M:
        notes.append(f"{name}'s points lie far from the origin, and were rounded to float32.")
    for note in notes:
        job.note(note)
    return values


def note_unwritten(job: Job, rig: Rig, written: Collection[str | None], others: str) -> None:
    """`others` says why a calibrated camera or point cloud was not written."""
    linked = [*rig.calibrated("image"), *rig.calibrated("points")]
    for name, channel in rig.piece.sensors().items():
        if name not in written and not in_table(channel):
            why = "this format holds only scans, images and a table"
            if channel.kind in ("image", "points"):
                why = others if name in linked else f"no calibration links it to {rig.lidar}"
            job.leave_out(name, channel, why)
    for (owner, kind), name in track_channels(rig.piece.frame).items():
        if name not in written:
            why = f"this format holds no {kind} on {owner}"
            job.leave_out(name, rig.piece.frame.channels[name], why)

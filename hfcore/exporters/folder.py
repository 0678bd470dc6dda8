"""A plain folder of images, arrays and tables: one table of frames, or one for each channel."""

from __future__ import annotations

import io
from pathlib import Path

import numpy as np

from hfcore.errors import SampleError
from hfcore.exporters.base import AlignedFormat, Job, NativeRateFormat, NativeRateJob, Output
from hfcore.exporters.cleaning import unreadable_note
from hfcore.exporters.image_files import image_file
from hfcore.exporters.labelled import track_channels
from hfcore.exporters.losses import conversion_notes
from hfcore.exporters.pieces import Piece
from hfcore.exporters.rows import (
    Columns,
    frame_rows,
    has_attributes,
    in_table,
    track_column,
    track_columns,
    value_columns,
    with_free_names,
    write_rows,
    write_table,
)
from hfcore.labelformats import ranges_csv
from hfcore.model.annotations.ranges import LABEL
from hfcore.model.block_samples import read_all_ahead
from hfcore.model.channel import Channel, is_ranges
from hfcore.model.frame import Hyperframe
from hfcore.model.frame_data import owner_of
from hfcore.storage.files import safe_names

_LABELS = "labels"


def _write_sample(job: Output, folder: Path, channel: Channel, row: int) -> str:
    """Returns the file's path within the export."""
    if channel.kind == "image":
        data, suffix = image_file(channel, row)
    else:
        buffer = io.BytesIO()
        np.save(buffer, channel.samples.read(row), allow_pickle=False)
        data, suffix = buffer.getvalue(), ".npy"
    path = folder / f"{row:06}{suffix}"
    folder.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path.relative_to(job.out).as_posix()


def _write_piece(
    job: Job, piece: Piece, episode: str, folders: dict[str, str], with_attributes: bool
) -> Columns:
    file_channels = {
        name: channel for name, channel in piece.sensors().items() if not in_table(channel)
    }
    files: dict[str, list[str | None]] = {name: [None] * len(piece) for name in file_channels}
    valid = {name: channel.valid for name, channel in file_channels.items()}
    for row in range(len(piece)):
        for name, channel in file_channels.items():
            if valid[name][row]:
                folder = job.out / "data" / episode / folders[name]
                files[name][row] = _write_sample(job, folder, channel, row)
        job.tick(1)
    tracks = track_columns(piece.frame, job.recipe.table, with_attributes)
    return frame_rows(job, piece, files) | tracks


def _write(job: Job) -> None:
    job.out.mkdir()
    episodes = safe_names([piece.name for piece in job.pieces], readable=True)
    names = dict.fromkeys(name for piece in job.pieces for name in piece.frame.channels)
    folders = safe_names(list(names), readable=True)
    with_attributes = has_attributes(piece.frame for piece in job.pieces)
    parts = (
        _write_piece(job, p, episodes[p.name] if job.episodic else "", folders, with_attributes)
        for p in job.pieces
    )
    write_rows(job.out, job.recipe.table, parts)
    job.notes += conversion_notes(piece.frame for piece in job.pieces)


def _sample_files(job: Output, folder: Path, name: str, channel: Channel) -> list[str | None]:
    files: list[str | None] = []
    for row in range(len(channel)):
        try:
            channel.samples.read(row)  # A damaged image's bytes would be copied unnoticed.
            files.append(_write_sample(job, folder, channel, row))
        except SampleError:
            files.append(None)
        job.tick(1)
    if count := files.count(None):
        job.note(unreadable_note(name, count))
    return files


def _write_channels(job: NativeRateJob, episode: str, frame: Hyperframe, attributes: bool) -> None:
    own = [n for n, c in frame.channels.items() if not is_ranges(c) and not owner_of(frame, n)]
    stems = safe_names([f"/{_LABELS}/", *own], readable=True)
    kind, tracks = job.recipe.table, track_channels(frame)
    (job.out / episode).mkdir(exist_ok=True)
    read_all_ahead(frame.channels[name].samples for name in own)
    for name in own:
        channel = frame.channels[name]
        columns: list[tuple[str, object]] = [("time_ns", channel.timestamps_ns)]
        if in_table(channel):
            columns += value_columns(channel, "text").items()
            job.tick(len(channel))
        else:
            folder = job.out / "data" / episode / stems[name]
            columns.append(("file", _sample_files(job, folder, name, channel)))
        for (owner, held), track in tracks.items():
            if owner == name:
                columns.append((held, track_column(frame.channels[track], kind, attributes)))
        write_table(job.out / episode / f"{stems[name]}.{kind}", kind, [with_free_names(columns)])


def _write_unaligned(job: NativeRateJob) -> None:
    job.out.mkdir()
    frames = job.frames
    episodes = safe_names(["/data/", *frames], readable=True)
    attributes = has_attributes(frames.values())
    for name, frame in frames.items():
        _write_channels(job, episodes[name] if name else "", frame, attributes)
    spans = [
        (name, span)
        for name, frame in frames.items()
        for span in frame.context.spans
        if span.kind == LABEL and span.start_ns < frame.stop_ns and span.stop_ns > frame.start_ns
    ]
    if spans:
        ranges_csv.write(job.out / f"{_LABELS}.csv", spans)
    job.notes += conversion_notes(frames.values())


_TITLE = "Folder with a table"
FORMAT = AlignedFormat(
    _TITLE,
    _write,
    settings=("size", "table", "bookkeeping"),
    holds_boxes=True,
    unaligned=NativeRateFormat(_TITLE, _write_unaligned, settings=("table",)),
)

"""A plain folder: images, arrays, and one table with a row for each frame."""

from __future__ import annotations

import io
import json
from itertools import repeat
from typing import Any

import numpy as np

from hfcore.exporters.base import AlignedFormat, Job
from hfcore.exporters.losses import conversion_notes
from hfcore.exporters.pieces import Piece, image_file
from hfcore.exporters.plan import track_channels
from hfcore.exporters.rows import Columns, frame_rows, in_table, track_attributes, write_rows
from hfcore.model.channel import Channel
from hfcore.storage.files import safe_names


def _annotations(tracks: Channel, with_attributes: bool) -> list[list[dict[str, Any]]]:
    """Each row's annotations. Attributes are JSON text, because their names and types vary."""
    fields = tracks.dtype.names or ()
    attributes = track_attributes(tracks)
    listed = []
    for row, found in enumerate(tracks):
        records = (
            [] if found is None else [dict(zip(fields, b, strict=True)) for b in found.tolist()]
        )
        if with_attributes:
            for record, given in zip(records, attributes.get(row) or repeat({}), strict=False):
                record["attributes"] = json.dumps(given, ensure_ascii=False)
        listed.append(records)
    return listed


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
            if not valid[name][row]:
                continue
            if channel.kind == "image":
                data, suffix = image_file(channel, row)
            else:
                buffer = io.BytesIO()
                np.save(buffer, channel.samples.read(row), allow_pickle=False)
                data = buffer.getvalue()
                suffix = ".npy"
            path = job.out / "data" / episode / folders[name] / f"{row:06}{suffix}"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)
            files[name][row] = path.relative_to(job.out).as_posix()
        job.tick(1)
    columns = frame_rows(job, piece, files)
    for name in track_channels(piece.frame).values():
        listed = _annotations(piece.frame.channels[name], with_attributes)
        columns[name] = listed if job.recipe.table == "parquet" else list(map(json.dumps, listed))
    return columns


def _write(job: Job) -> None:
    job.out.mkdir()
    episodes = safe_names([piece.name for piece in job.pieces], readable=True)
    names = dict.fromkeys(name for piece in job.pieces for name in piece.frame.channels)
    folders = safe_names(list(names), readable=True)
    with_attributes = any(
        track.attributes for p in job.pieces for track in p.frame.context.edits.tracks.values()
    )
    parts = (
        _write_piece(job, p, episodes[p.name] if job.episodic else "", folders, with_attributes)
        for p in job.pieces
    )
    write_rows(job.out, job.recipe.table, parts)
    job.notes += conversion_notes(job.pieces)


FORMAT = AlignedFormat("Folder with a table", _write, settings=("size", "table"), holds_boxes=True)

"""A plain folder: images, arrays, and one table with a row for each frame."""

from __future__ import annotations

import io
import json

import numpy as np

from hfcore.exporters.base import AlignedFormat, Job
from hfcore.exporters.pieces import Piece, image_file
from hfcore.exporters.plan import track_channels
from hfcore.exporters.rows import Columns, frame_rows, in_table, write_rows
from hfcore.storage.files import safe_names


def _write_piece(job: Job, piece: Piece, episode: str, folders: dict[str, str]) -> Columns:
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
        tracks = piece.frame.channels[name]
        fields = tracks.dtype.names or ()
        listed = [
            [dict(zip(fields, b, strict=True)) for b in found.tolist()] if found is not None else []
            for found in tracks
        ]
        columns[name] = listed if job.recipe.table == "parquet" else list(map(json.dumps, listed))
    return columns


def _write(job: Job) -> None:
    job.out.mkdir()
    episodes = safe_names([piece.name for piece in job.pieces], readable=True)
    names = dict.fromkeys(name for piece in job.pieces for name in piece.frame.channels)
    folders = safe_names(list(names), readable=True)
    parts = (
        _write_piece(job, p, episodes[p.name] if job.episodic else "", folders) for p in job.pieces
    )
    write_rows(job.out, job.recipe.table, parts)


FORMAT = AlignedFormat("Folder with a table", _write, settings=("size", "table"))

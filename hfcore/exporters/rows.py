"""The table with a row for each exported frame."""

from __future__ import annotations

import csv
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from hfcore.exporters.base import Job
from hfcore.exporters.pieces import LABEL_COLUMN, Piece
from hfcore.labelformats.base import spreadsheet_text
from hfcore.model.annotations.tracks import TrackSamples
from hfcore.model.channel import Channel, is_table
from hfcore.timing.units import Array

Columns = dict[str, Any]


def provenance(name: str, channel: Channel) -> dict[str, Array]:
    return {
        f"{name}.{fact}": getattr(channel, fact)
        for fact in ("source_index", "time_error_ns", "valid")
    }


def in_table(channel: Channel) -> bool:
    return channel.kind == "text" or (is_table(channel) and not channel.samples.large)


def track_attributes(channel: Channel) -> dict[int, list[dict[str, Any]]]:
    """By row, the attributes of each annotation. It is empty if no track has any."""
    samples = channel.samples
    found: dict[int, list[dict[str, Any]]] = {}
    if isinstance(samples, TrackSamples) and any(track.attributes for track in samples.tracks):
        for track in samples.tracks:
            for row in samples.resolved(track).visible_rows.tolist():
                found.setdefault(row, []).append(track.attributes)
    return found


def as_text(sample: Any) -> str | None:
    if sample is None or isinstance(sample, str):
        return sample
    return json.dumps(
        sample.tolist() if hasattr(sample, "tolist") else sample, ensure_ascii=False, default=str
    )


def frame_rows(job: Job, piece: Piece, files: dict[str, list[str | None]]) -> Columns:
    """Time, values, where each channel's sample came from, and a column for each range label."""
    columns: Columns = {"episode": [piece.name] * len(piece)} if job.episodic else {}
    columns["time_ns"] = piece.times_ns
    if job.recipe.validation:
        columns["split"] = np.where(piece.validation, "val", "train").tolist()

    def add(new: Columns) -> None:
        for name, values in new.items():
            while name in columns:
                name += "_"
            columns[name] = values

    for name, channel in piece.sensors().items():
        add(provenance(name, channel))
        if name in files:
            add({name: files[name]})
        elif channel.kind == "text":
            add({name: list(map(as_text, channel))})
        elif in_table(channel):
            values = channel.to_numpy().reshape(len(channel), -1)
            titles = (
                channel.columns if len(channel.shape) <= 2 else map(str, range(values.shape[1]))
            )
            for title, column in zip(titles, values.T, strict=True):
                add({f"{name}.{title}": np.ascontiguousarray(column)})
    add({LABEL_COLUMN + label: column for label, column in piece.label_columns().items()})
    return columns


def _csv_cell(value: Any) -> Any:
    if isinstance(value, str):
        return spreadsheet_text(value)
    is_nan = value != value
    return "" if is_nan else value


def write_rows(folder: Path, kind: str, parts: Iterable[Columns]) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    table = pa.concat_tables([pa.table(part) for part in parts], promote_options="permissive")
    if kind == "parquet":
        pq.write_table(table, folder / "frames.parquet")
        return
    with (folder / "frames.csv").open("w", encoding="utf-8", newline="") as file:
        out = csv.writer(file)
        out.writerow(map(spreadsheet_text, table.column_names))
        for batch in table.to_batches(4096):
            for row in zip(*(column.to_pylist() for column in batch.columns), strict=True):
                out.writerow(map(_csv_cell, row))

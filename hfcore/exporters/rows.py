"""The table with a row for each exported frame."""

from __future__ import annotations

import csv
import json
import math
from collections.abc import Iterable
from itertools import repeat
from pathlib import Path
from typing import Any

import numpy as np

from hfcore.exporters.base import Job
from hfcore.exporters.labelled import ownerless_tracks, track_channels
from hfcore.exporters.pieces import LABEL_COLUMN, Piece
from hfcore.labelformats.base import spreadsheet_text
from hfcore.model.annotations.track_samples import TrackSamples
from hfcore.model.annotations.tracks import Track
from hfcore.model.channel import Channel, is_table
from hfcore.model.frame import Hyperframe
from hfcore.model.samples import IndexedSamples, as_array
from hfcore.timing.units import Array

Columns = dict[str, Any]


def provenance(name: str, channel: Channel) -> dict[str, Array]:
    return {
        f"{name}.{fact}": getattr(channel, fact)
        for fact in ("source_index", "time_error_ns", "valid")
    }


def in_table(channel: Channel) -> bool:
    return channel.kind == "text" or (is_table(channel) and not channel.samples.large)


def _any_attributes(tracks: Iterable[Track]) -> bool:
    return any(track.attributes or track.changes for track in tracks)


def track_attributes(channel: Channel) -> dict[int, list[dict[str, Any]]]:
    """By row, the attributes of each annotation. It is empty if no track has any."""
    shown = channel.samples
    samples = shown.parent if isinstance(shown, IndexedSamples) else shown
    found: dict[int, list[dict[str, Any]]] = {}
    if isinstance(samples, TrackSamples) and _any_attributes(samples.tracks):
        for resolved in map(samples.resolved, samples.tracks):
            rows = resolved.visible_rows
            for row, attributes in zip(rows.tolist(), resolved.attributes_at(rows), strict=True):
                found.setdefault(row, []).append(attributes)
    if found and isinstance(shown, IndexedSamples):
        rows_shown = enumerate(as_array(shown.rows).tolist())
        return {at: found[row] for at, row in rows_shown if row in found}
    return found


def as_text(sample: Any) -> str | None:
    if sample is None or isinstance(sample, str):
        return sample
    return json.dumps(
        sample.tolist() if hasattr(sample, "tolist") else sample, ensure_ascii=False, default=str
    )


def has_attributes(frames: Iterable[Hyperframe]) -> bool:
    return any(
        _any_attributes(frame.context.edits.tracks.values())
        or any(track_attributes(frame.channels[name]) for name in ownerless_tracks(frame))
        for frame in frames
    )


def track_column(tracks: Channel, kind: str, with_attributes: bool) -> list[Any]:
    """Each row's annotations. Attributes are JSON text, because their names and types vary."""
    fields = tracks.dtype.names or ()
    attributes = track_attributes(tracks)
    listed = []
    for row, found in enumerate(tracks):
        records = (
            [] if found is None else [dict(zip(fields, b, strict=True)) for b in found.tolist()]
        )
        for record in records:
            if record.get("score") != record.get("score"):  # It is NaN, which JSON lacks.
                record["score"] = None
        if with_attributes:
            for record, given in zip(records, attributes.get(row) or repeat({}), strict=False):
                record["attributes"] = json.dumps(given, ensure_ascii=False)
        listed.append(records)
    return listed if kind == "parquet" else list(map(json.dumps, listed))


def track_columns(frame: Hyperframe, kind: str, with_attributes: bool) -> Columns:
    names = [*track_channels(frame).values(), *ownerless_tracks(frame)]
    return {name: track_column(frame.channels[name], kind, with_attributes) for name in names}


def with_free_names(named: Iterable[tuple[str, Any]]) -> Columns:
    columns: Columns = {}
    for name, values in named:
        while name in columns:
            name += "_"
        columns[name] = values
    return columns


def value_columns(channel: Channel, text_title: str, prefix: str = "") -> Columns:
    """For a channel that fits `in_table`."""
    if channel.kind == "text":
        return {text_title: list(map(as_text, channel.to_numpy()))}
    width = math.prod(size or 0 for size in channel.shape[1:])
    values = channel.to_numpy().reshape(len(channel), width)
    values = values.astype(values.dtype.newbyteorder("="), copy=False)  # Arrow takes no other.
    titles = channel.columns if len(channel.shape) <= 2 else map(str, range(width))
    pairs = zip(titles, values.T, strict=True)
    return with_free_names((prefix + title, np.ascontiguousarray(part)) for title, part in pairs)


def frame_rows(job: Job, piece: Piece, files: dict[str, list[str | None]]) -> Columns:
    """Time, values, where each channel's sample came from, and a column for each range label."""
    columns: list[tuple[str, Any]] = []
    if job.episodic:
        columns.append(("episode", [piece.name] * len(piece)))
    columns.append(("time_ns", piece.times_ns))
    if job.recipe.validation:
        columns.append(("split", np.where(piece.validation, "val", "train").tolist()))
    for name, channel in piece.sensors().items():
        if job.recipe.bookkeeping:
            columns += provenance(name, channel).items()
        if name in files:
            columns.append((name, files[name]))
        elif in_table(channel):
            columns += value_columns(channel, name, f"{name}.").items()
    columns += [(LABEL_COLUMN + label, held) for label, held in piece.label_columns().items()]
    return with_free_names(columns)


def _csv_cell(value: Any) -> Any:
    if isinstance(value, str):
        return spreadsheet_text(value)
    is_nan = value != value
    return "" if is_nan else value


def write_rows(folder: Path, kind: str, parts: Iterable[Columns]) -> None:
    write_table(folder / f"frames.{kind}", kind, parts)


def write_table(path: Path, kind: str, parts: Iterable[Columns]) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    table = pa.concat_tables([pa.table(part) for part in parts], promote_options="permissive")
    if kind == "parquet":
        pq.write_table(table, path)
        return
    with path.open("w", encoding="utf-8", newline="") as file:
        out = csv.writer(file)
        out.writerow(map(spreadsheet_text, table.column_names))
        for batch in table.to_batches(4096):
            for row in zip(*(column.to_pylist() for column in batch.columns), strict=True):
                out.writerow(map(_csv_cell, row))

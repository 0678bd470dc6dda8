"""An episode's Parquet file."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from hfcore.exporters.image_files import image_file
from hfcore.exporters.rows import as_text
from hfcore.model.channel import Channel
from hfcore.timing.units import Array

LANGUAGE_KEYS = ("language_persistent", "language_events")
_STEP_SLACK = 0.01
"""float32 seconds are within this part of a step for an hour at 30 Hz."""
_ROWS_WITH_IMAGES = 64


def feature_of(values: Array, names: Any = None) -> dict[str, Any]:
    return {"dtype": values.dtype.name, "shape": list(values.shape[1:]) or [1], "names": names}


def array_column(values: Array, like: Any = None) -> Any:
    """Vectors are lists of the kind that the source's column `like` has, if there is one."""
    import pyarrow as pa

    column = pa.array(np.ascontiguousarray(values).ravel())
    if values.shape[1:] != (1,):
        for size in reversed(values.shape[1:]):
            column = pa.FixedSizeListArray.from_arrays(column, size)
    if values.ndim > 2:  # Hugging Face's ArrayND types are stored as plain nested lists.
        kind = pa.from_numpy_dtype(values.dtype)
        for _ in values.shape[1:]:
            kind = pa.list_(kind)
        column = column.cast(kind)
    elif values.ndim == 2 and like is not None and pa.types.is_list(like.type):
        offsets = np.arange(len(values) + 1, dtype=np.int32) * values.shape[1]
        column = pa.ListArray.from_arrays(offsets, pa.array(np.ascontiguousarray(values).ravel()))
    return column


def language_column(key: str, cells: list[Any], start_s: float, fps: int) -> Any:
    """A column of `LANGUAGE_KEYS`, whose cells are lists of records.

    A persistent record has the time at which it takes effect. That is counted anew from `start_s`,
    the time in the source of the episode's first row.
    """
    import pyarrow as pa

    timed = key == "language_persistent"
    fields = [pa.field("role", pa.string()), ("content", pa.string()), ("style", pa.string())]
    if timed:
        fields.append(pa.field("timestamp", pa.float32()))
    fields += [("camera", pa.string()), ("tool_calls", pa.list_(pa.string()))]

    def stored(record: dict[str, Any]) -> dict[str, Any]:
        record = dict(record)
        if calls := record.get("tool_calls"):
            record["tool_calls"] = [as_text(call) for call in calls]
        if timed and start_s and record.get("timestamp") is not None:
            steps = (record["timestamp"] - start_s) * fps
            # LeRobot compares it with the rows' timestamps, so rounding must not put it after one.
            on_a_row = abs(steps - round(steps)) < _STEP_SLACK
            record["timestamp"] = (round(steps) if on_a_row else steps) / fps
        return record

    rows = [[stored(record) for record in cell or ()] for cell in cells]
    return pa.array(rows, pa.list_(pa.struct(fields)))


def write_table(path: Path, columns: dict[str, Any], stills: dict[str, Channel]) -> None:
    """Write a Parquet file. Images that the source stored in its rows keep their encoding."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    table = pa.table(columns)
    kind = pa.struct([("bytes", pa.binary()), ("path", pa.string())])
    schema = pa.schema([*table.schema, *((key, kind) for key in stills)])
    step = _ROWS_WITH_IMAGES if stills else len(table)
    path.parent.mkdir(parents=True, exist_ok=True)
    with pq.ParquetWriter(path, schema) as writer:
        for at in range(0, len(table), step):
            part = table.slice(at, step)
            for key, channel in stills.items():
                files = (image_file(channel, row) for row in range(at, at + len(part)))
                cells = [{"bytes": data, "path": None} for data, _ in files]
                part = part.append_column(key, pa.array(cells, kind))
            writer.write_table(part)

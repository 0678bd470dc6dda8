"""One table with a row for each frame, as Parquet or CSV."""

from __future__ import annotations

from hfcore.exporters.base import AlignedFormat, Job
from hfcore.exporters.pieces import Piece
from hfcore.exporters.plan import Needs
from hfcore.exporters.rows import (
    Columns,
    frame_rows,
    has_attributes,
    in_table,
    track_columns,
    write_table,
)


def _columns(job: Job, piece: Piece, kind: str, with_attributes: bool) -> Columns:
    for name, channel in piece.sensors().items():
        if not in_table(channel):
            job.leave_out(name, channel, "a table holds only numbers and text")
    job.tick(len(piece))
    return frame_rows(job, piece, {}) | track_columns(piece.frame, kind, with_attributes)


def _write(job: Job) -> None:
    kind = "csv" if job.name.lower().endswith(".csv") else job.recipe.table
    if kind == "csv" and job.name.lower().endswith(".parquet"):
        job.note("The table is CSV, as asked, although its name ends in .parquet.")
    attributes = has_attributes(piece.frame for piece in job.pieces)
    write_table(job.out, kind, (_columns(job, piece, kind, attributes) for piece in job.pieces))


FORMAT = AlignedFormat(
    "One table",
    _write,
    Needs(kinds=("signal", "text")),
    ".parquet",
    other_suffixes=(".csv",),
    settings=("table", "bookkeeping"),
    holds_boxes=True,
)

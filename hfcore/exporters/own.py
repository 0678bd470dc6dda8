"""Export to this project's own three layouts: .hframe, HDF5 and Zarr."""

from __future__ import annotations

from functools import partial

import numpy as np

from hfcore.exporters.base import AlignedFormat, Job
from hfcore.exporters.pieces import Piece
from hfcore.model.channel import assemble
from hfcore.model.edited import free_name
from hfcore.model.frame import Hyperframe
from hfcore.model.layout import describe
from hfcore.model.sources import as_samples
from hfcore.storage.layouts import write_layout


def _with_split(piece: Piece, job: Job) -> Hyperframe:
    frame = piece.frame._derive(dict(piece.frame.channels), zero_ns=None)
    if job.recipe.validation:
        samples = as_samples(np.where(piece.validation, "val", "train").tolist())
        timebase = next(iter(piece.sensors().values())).timebase
        frame.channels[free_name(frame.channels, "split")] = assemble(
            samples, timebase, describe(samples)
        )
    return frame


def _write(layout: str, job: Job) -> None:
    frames = {piece.name if job.episodic else None: _with_split(piece, job) for piece in job.pieces}
    if not job.episodic:
        frames[None].metadata["export"] = job.manifest
    rows = sum(map(len, job.pieces))
    reported = 0

    def progress(done: int, total: int) -> None:
        nonlocal reported
        job.tick((done - reported) * rows / max(total, 1))
        reported = done

    compression = job.recipe.compression if layout == "hdf5" else None
    write_layout(
        frames, job.metadata | {"export": job.manifest}, job.out, layout, compression, progress
    )


HFRAME = AlignedFormat(".hframe", partial(_write, "hframe"), suffix=".hframe", holds_boxes=True)
HDF5 = AlignedFormat(
    "HDF5",
    partial(_write, "hdf5"),
    suffix=".h5",
    other_suffixes=(".hdf5",),
    settings=("size", "compression"),
    holds_boxes=True,
)
ZARR = AlignedFormat("Zarr", partial(_write, "zarr"), suffix=".zarr", holds_boxes=True)

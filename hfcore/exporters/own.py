"""Export to this project's own three layouts: .hframe, HDF5 and Zarr."""

from __future__ import annotations

from functools import partial

import numpy as np

from hfcore.exporters.base import AlignedFormat, Job, NativeRateFormat, NativeRateJob, Output
from hfcore.exporters.corrected import corrected
from hfcore.exporters.pieces import Piece
from hfcore.model.channel import assemble
from hfcore.model.edited import free_name
from hfcore.model.frame import Hyperframe
from hfcore.model.layout import describe
from hfcore.model.sources import as_samples
from hfcore.storage.layouts import write_layout
from hfcore.storage.write_settings import WriteSettings


def _with_split(piece: Piece, job: Job) -> Hyperframe:
    frame = piece.frame._derive(dict(piece.frame.channels), zero_ns=None)
    if job.recipe.validation:
        samples = as_samples(np.where(piece.validation, "val", "train").tolist())
        timebase = next(iter(piece.sensors().values())).timebase
        frame.channels[free_name(frame.channels, "split")] = assemble(
            samples, timebase, describe(samples)
        )
    return frame


def _store(layout: str, job: Output, frames: dict[str, Hyperframe]) -> None:
    """Progress is counted in the manifest's frames."""
    is_episodic = any(frames)
    named = {name if is_episodic else None: frame for name, frame in frames.items()}
    if not is_episodic:
        named[None].metadata["export"] = job.manifest
    reported = 0

    def progress(done: int, total: int) -> None:
        nonlocal reported
        job.tick((done - reported) * job.manifest["frames"] / max(total, 1))
        reported = done

    settings = WriteSettings(job.recipe.compression if layout == "hdf5" else None)
    metadata = job.metadata | {"export": job.manifest}
    lost = write_layout(named, metadata, job.out, layout, settings, progress)
    job.notes += [finding.message for finding in lost]


def _write(layout: str, job: Job) -> None:
    _store(layout, job, {piece.name: _with_split(piece, job) for piece in job.pieces})


def _write_unaligned(layout: str, job: NativeRateJob) -> None:
    _store(layout, job, {name: corrected(frame) for name, frame in job.frames.items()})


def _format(title: str, layout: str, suffixes: tuple[str, ...], *settings: str) -> AlignedFormat:
    suffix, others = suffixes[0], suffixes[1:]
    unaligned = NativeRateFormat(title, partial(_write_unaligned, layout), suffix, others, settings)
    return AlignedFormat(
        title,
        partial(_write, layout),
        suffix=suffix,
        other_suffixes=others,
        settings=("size", *settings),
        holds_boxes=True,
        unaligned=unaligned,
    )


HFRAME = _format(".hframe", "hframe", (".hframe",))
HDF5 = _format("HDF5", "hdf5", (".h5", ".hdf5"), "compression")
ZARR = _format("Zarr", "zarr", (".zarr",))

"""Diffusion Policy's replay buffer: Zarr version 2, with `data/<name>` and `meta/episode_ends`."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from hfcore.errors import HyperframeError
from hfcore.exporters.base import AlignedFormat, Job
from hfcore.exporters.plan import Needs
from hfcore.exporters.replay_buffer_source import (
    BOOKKEEPING,
    ENDS,
    carried_arrays,
    is_from_replay_buffer,
)
from hfcore.exporters.rows import provenance
from hfcore.model.channel import Channel
from hfcore.storage.files import safe_names
from hfcore.timing.units import SECOND, Array

_CHUNK_BYTES = 2**21
"""What Diffusion Policy itself aims for."""
_ACTION = "action"


def _keys(names: list[str]) -> dict[str, str]:
    """Diffusion Policy's own loaders expect no groups, and look for `action`."""
    keys = safe_names(names, readable=True)
    return keys | ({"actions": _ACTION} if "actions" in keys and _ACTION not in keys else {})


def _create(root: Any, key: str, shape: tuple[int, ...], dtype: Any, **more: Any) -> Any:
    from numcodecs import Blosc

    dtype = np.dtype(dtype).newbyteorder("=")
    rows = _CHUNK_BYTES // max(math.prod(shape[1:]) * dtype.itemsize, 1)
    chunks = (max(min(rows, shape[0]), 1), *shape[1:]) if shape else ()
    compressor = Blosc("zstd", 5, Blosc.BITSHUFFLE)
    return root.create_array(
        key, shape=shape, dtype=dtype, chunks=chunks, compressors=compressor, **more
    )


def _store(root: Any, key: str, values: Array, **more: Any) -> None:
    _create(root, key, values.shape, values.dtype, **more)[...] = values


def _write_channel(job: Job, root: Any, key: str, parts: list[Channel], share: float) -> None:
    """Episodes seldom end with a chunk, so rows are gathered until they fill whole ones."""
    first = parts[0]
    shape = (sum(map(len, parts)), *(size or 0 for size in first.shape[1:]))
    attributes = job.pieces[0].attributes(first.metadata.get("attributes"))
    if isinstance(scale := first.metadata.get("depth_scale"), int | float):
        attributes["depth_scale"] = float(scale)
    dtype = np.result_type(*{part.dtype for part in parts})
    array = _create(root, f"data/{key}", shape, dtype, attributes=attributes)
    step, written = array.chunks[0], 0
    waiting: list[Array] = []
    room = step
    for part in parts:
        at = 0
        while at < len(part):
            waiting.append(part[at : at + room].to_numpy())
            count = len(waiting[-1])
            at += count
            room -= count
            job.tick(count * share)
            if not room:
                array[written : written + step] = np.concatenate(waiting)
                waiting, room, written = [], step, written + step
    if waiting:
        array[written:] = np.concatenate(waiting)


def _storable(job: Job) -> dict[str, list[Channel]]:
    """By name, each episode's part of the channels that make one array."""
    sensors = [piece.sensors() for piece in job.pieces]
    found = {}
    for name in dict.fromkeys(name for channels in sensors for name in channels):
        parts = [channels[name] for channels in sensors if name in channels]
        first = parts[0]
        sizes = np.concatenate([piece.sizes.get(name, np.zeros((0, 2))) for piece in job.pieces])
        if len(np.unique(sizes[sizes[:, 0] > 0], axis=0)) > 1:
            raise HyperframeError(
                f"The images of {name} differ in size. Set --size to one such as 96x96.",
                options=["size"],
            )
        if first.dtype.kind not in "biuf" or not all(first.shape[1:]):
            job.leave_out(name, first, "a replay buffer holds only arrays of one size")
        elif len(parts) < len(sensors) or len({part.shape[1:] for part in parts}) > 1:
            raise HyperframeError(
                f"{name} differs between the episodes. Leave it out with --channel.",
                options=["channel"],
            )
        else:
            found[name] = parts
    return found


def _write(job: Job) -> None:
    import zarr

    channels, first = _storable(job), job.pieces[0]
    attributes = first.attributes(first.frame.metadata.get("attributes"))
    if first.period_ns and first.rate_is_known:
        attributes["fps"] = round(SECOND / first.period_ns, 4)
    root = zarr.create_group(job.out, zarr_format=2, attributes=attributes)
    columns = [piece.label_columns(".") for piece in job.pieces]
    labels = {f"label.{label}": np.concatenate([c[label] for c in columns]) for label in columns[0]}
    keys = _keys([*channels, *(label for label in labels if label not in channels)])
    if is_from_replay_buffer(job):
        origins = first.source.context.origins
        keys |= {name: name for name in channels if name in origins}
    for name, parts in channels.items():
        _write_channel(job, root, keys[name], parts, 1 / len(channels))
    for name, values in labels.items():
        if name in channels:
            root[f"data/{keys[name]}"][:] = values
        else:
            _store(root, f"data/{keys[name]}", values)
    _store(root, ENDS, np.cumsum([len(piece) for piece in job.pieces], dtype=np.int64))
    if job.recipe.validation:
        _store(root, "meta/validation", np.array([piece.validation[0] for piece in job.pieces]))
    for key, values, own_attributes in carried_arrays(job):
        if key not in root:
            _store(root, key, values, attributes=own_attributes)
    if job.recipe.bookkeeping:
        _store(root, f"{BOOKKEEPING}/time_ns", np.concatenate([p.times_ns for p in job.pieces]))
        for name, parts in channels.items():
            facts = [provenance(keys[name], part) for part in parts]
            for key in facts[0]:
                _store(root, f"{BOOKKEEPING}/{key}", np.concatenate([f[key] for f in facts]))
    if _ACTION not in keys.values():
        job.note(
            "No channel is named action or actions, and Diffusion Policy trains only with one."
        )


FORMAT = AlignedFormat(
    "Diffusion Policy Zarr",
    _write,
    Needs(unbroken=True),
    other_suffixes=(".zarr",),
    settings=("size", "gaps", "bookkeeping"),
    bytes_per_pixel=2,
)

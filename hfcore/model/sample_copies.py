"""Samples that are narrowed to some entries of an axis, or copied into memory."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

import numpy as np

from hfcore.errors import SampleError
from hfcore.model import imaging
from hfcore.model.file_array import FileArray, FileColumns
from hfcore.model.samples import (
    ArraySamples,
    ComputedSamples,
    DeferredSamples,
    IndexedSamples,
    Samples,
)
from hfcore.model.sources import Files, ListedSamples


def narrowed(samples: Samples, axis: int, picked: int | tuple[int, ...]) -> Samples:
    along: Any = picked
    shape = list(samples.shape)
    if isinstance(picked, int):
        del shape[axis]
    else:
        shape[axis] = len(picked)
        # Evenly spaced entries make a slice, and so a view.
        step = picked[1] - picked[0] if len(picked) > 1 else 1
        even = step != 0 and picked == tuple(range(picked[0], picked[-1] + step, step))
        stop = picked[-1] + step
        along = slice(picked[0], stop if stop >= 0 else None, step) if even else list(picked)
    key = (*[slice(None)] * axis, along)
    if isinstance(samples, ArraySamples) and isinstance(samples.data, np.ndarray):
        return ArraySamples(samples.array()[(slice(None), *key)])
    if isinstance(samples, ArraySamples) and isinstance(samples.data, FileArray | FileColumns):
        return ArraySamples(FileColumns(samples.data, key, tuple(shape)), samples.rows)
    if samples.form == "regular" and len(samples.shape) == 1:
        return DeferredSamples(
            len(samples), tuple(shape), samples.dtype, lambda: samples.array()[:, along]
        )
    form = "ragged" if None in shape else "regular"
    return ComputedSamples(
        len(samples), lambda i: samples.read(i)[key], form, tuple(shape), samples.dtype
    )


def copied(samples: Samples) -> Samples:
    rows = range(len(samples))
    if samples.form == "file":
        stored = [stored_or_none(samples, i) for i in rows]
        return Files([Path(os.fsdecode(path)) if path else None for path in stored], "file")
    if samples.form == "encoded":
        items: list[Any] = [stored_or_none(samples, i) for i in rows]
    elif isinstance(samples, ArraySamples | DeferredSamples) or (
        isinstance(samples, IndexedSamples)
        and samples.form == "regular"
        and np.min(samples.rows, initial=0) >= 0
    ):
        return ArraySamples(np.array(samples.array()))
    else:
        items = [s.copy() if isinstance(s := samples.get(i), np.ndarray) else s for i in rows]
    return ListedSamples(items, samples.form, samples.shape, samples.dtype)


def stored_or_none(samples: Samples, index: int) -> bytes | None:
    """The bytes to keep for an `encoded` or `file` sample; `None` if it is absent."""
    try:
        data = samples.stored(index)
        if data is None and samples.form == "encoded":
            return imaging.encode(samples.read(index))
    except SampleError:
        return None
    return data

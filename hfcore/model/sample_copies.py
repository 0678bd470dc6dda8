"""Samples that are copied into memory."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

import numpy as np

from hfcore.errors import SampleError
from hfcore.model import imaging
from hfcore.model.samples import (
    ArraySamples,
    DeferredSamples,
    IndexedSamples,
    Samples,
)
from hfcore.model.sources import Files, ListedSamples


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

"""Joining a dataset's items into a batch."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from hfcore.errors import HyperframeError
from hfcore.timing.units import Array


def collate(batch: Sequence[Any], pad: bool = False) -> Any:
    """Stack what is regular, and keep what is ragged as lists.

    With `pad`, a dict's ragged arrays are padded with zeros instead, and "<key>/mask" says which
    entries are real. Every array gets a mask, so that all batches have the same keys.
    """
    batch = _tensors_to_arrays(batch)
    first = batch[0] if batch else None
    if isinstance(first, Mapping):
        out = {}
        for key in first:
            if any(key not in item for item in batch):
                raise HyperframeError(f"Some items lack {key!r}. Name the channels that all have.")
            cells = _tensors_to_arrays([item[key] for item in batch])
            if pad and (padded := _padded(cells)):
                out[key], out[f"{key}/mask"] = padded
            else:
                out[key] = collate(cells, pad)
        return out
    if isinstance(first, tuple):
        return tuple(collate(cells, pad) for cells in zip(*batch, strict=True))
    arrays = all(
        isinstance(cell, np.ndarray | np.number | np.bool_ | int | float) for cell in batch
    )
    return np.stack(batch) if arrays and len(set(map(np.shape, batch))) == 1 else list(batch)


def _tensors_to_arrays(cells: Sequence[Any]) -> list[Any]:
    """Convert tensors to NumPy arrays, and leave other values as they are."""
    return [np.asarray(cell) if hasattr(cell, "__dlpack__") else cell for cell in cells]


def _padded(cells: Sequence[Any]) -> tuple[Array, Array] | None:
    """Pad along the first axis of arrays, and of the lists that hold them."""

    def with_mask(cell: Any) -> tuple[Array, Array] | None:
        if isinstance(cell, list):
            return _padded(cell)
        if isinstance(cell, np.ndarray) and cell.ndim:
            return cell, np.ones(len(cell), bool)
        return None

    parts = [with_mask(cell) for cell in cells]
    found = [part for part in parts if part is not None]
    if not found or len({values.ndim for values, _ in found}) > 1:
        return None
    dtype = np.result_type(*(values.dtype for values, _ in found))
    out, mask = (
        np.zeros((len(cells), *np.max([part[n].shape for part in found], axis=0)), kind)
        for n, kind in enumerate((dtype, bool))
    )
    for at, part in enumerate(parts):
        for whole, piece in zip((out, mask), part or (), strict=False):
            whole[(at, *map(slice, piece.shape))] = piece
    return out, mask

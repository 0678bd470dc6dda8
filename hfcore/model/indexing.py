"""Checking the index in `channel[...]`, which is written as for NumPy with time first."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from hfcore.errors import BadIndexError, BadTypeError, HyperframeError
from hfcore.model.sample_parts import Pick
from hfcore.model.samples import Rows, Shape
from hfcore.timing.units import Array

_WHOLE = slice(None)


def whole_number(value: Any) -> int:
    try:
        return operator.index(value)
    except TypeError:
        remedy = "Use a whole number, a slice or a list of whole numbers."
        if isinstance(value, str):
            remedy = f"For a name, use select({value!r})."
        elif isinstance(value, float):
            remedy = "For a time, use the frame's select_time."
        raise BadTypeError(f"{value!r} is not an index. {remedy}") from None


def _checked_slice(given: slice) -> slice:
    parts = (given.start, given.stop, given.step)
    start, stop, step = (None if part is None else whole_number(part) for part in parts)
    if step == 0:
        raise HyperframeError("A slice's step cannot be 0.")
    return slice(start, stop, step)


def is_list(key: Any) -> bool:
    return isinstance(key, list | range) or getattr(key, "ndim", 0) > 0


def position(index: int, size: int | None, what: str) -> int:
    if size is None:
        return index
    if not -size <= index < size:
        raise BadIndexError(f"There is no {what} {index} among {size}.")
    return index % size


def _positions(key: Any, size: int | None, what: str) -> Array:
    """A list of indexes, or a mask, as indexes from the start."""
    given = np.asarray(key, object) if isinstance(key, list) else np.asarray(key)
    if given.ndim != 1:
        raise BadIndexError(f"A list of indexes has one axis, not the shape {given.shape}.")
    if len(given) and all(isinstance(item, bool | np.bool_) for item in given):
        if len(given) != size:
            raise BadIndexError(
                f"The mask has {len(given)} entries, and the axis {size or 'varies'}."
            )
        return np.flatnonzero(given)
    return np.array([position(whole_number(item), size, what) for item in given], np.int64)


def rows_of(key: Any, count: int) -> int | Rows:
    """One row, or the rows of a view."""
    if isinstance(key, slice):
        rows: Rows = _checked_slice(key)
        backwards = (key.step or 1) < 0
    elif is_list(key):
        rows = _positions(key, count, "sample")
        backwards = bool((np.diff(rows) < 0).any())
    else:
        return position(whole_number(key), count, "sample")
    if backwards:
        raise HyperframeError(
            "Time does not run backwards: a slice's step is at least 1, and a list is in order."
        )
    return rows


def split_index(index: tuple[Any, ...], shape: Shape) -> tuple[Any, dict[int, Pick]]:
    """The index along time, and by axis of a sample what is taken of those that are not whole."""
    gaps = [at for at, key in enumerate(index) if key is Ellipsis]
    given = len(index) - len(gaps)
    if len(gaps) > 1 or given > len(shape) + 1:
        raise BadIndexError(f"That is too many indexes for time and a sample of the shape {shape}.")
    at = gaps[0] if gaps else len(index)
    time, *keys = index[:at] + (_WHOLE,) * (len(shape) + 1 - given) + index[at + 1 :]
    if sum(map(is_list, (time, *keys))) > 1:
        raise BadIndexError("Only one axis can take a list. Index the others one after another.")
    picks: dict[int, Pick] = {}
    for axis, (key, size) in enumerate(zip(keys, shape, strict=True)):
        if isinstance(key, slice):
            key = _checked_slice(key)
            if key != _WHOLE and (size is None or range(size)[key] != range(size)):
                picks[axis] = key
        elif is_list(key):
            picks[axis] = tuple(_positions(key, size, "entry").tolist()) or slice(0)
        else:
            picks[axis] = position(whole_number(key), size, "entry")
    return time, picks

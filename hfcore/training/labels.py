"""The labels of a dataset's items, as records and as multi-label arrays."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from hfcore.model.annotations.ranges import RangeClass
from hfcore.model.frame_data import FrameData
from hfcore.model.labels import labelled
from hfcore.timing.intervals import OverlapIndex
from hfcore.timing.units import Array


def overlapping(
    records: Array, starts: Array, stops: Array, tiered: bool
) -> Callable[[int], Array]:
    """The records of the labelled ranges that overlap each stretch of time.

    If the dataset is `tiered`, all records have that field, so that any items can be batched.
    """
    names = list(records.dtype.names or ())
    if tiered and "tier" not in names:
        wider = np.zeros(len(records), [*((n, records.dtype[n]) for n in names), ("tier", "U1")])
        wider[names] = records
        records = wider
    index = OverlapIndex(records["start_ns"], records["stop_ns"])
    return lambda at: records[index.overlapping(starts[at], stops[at])]


def multi_label(
    frame: FrameData, classes: Sequence[RangeClass], starts: Array, stops: Array
) -> Callable[[int], Array]:
    """For each stretch of time, which of `classes` have a range that overlaps it."""
    numbers = {item: number for number, item in enumerate(classes)}
    rows = sorted((a, b, numbers[item]) for a, b, item in labelled(frame) if item in numbers)
    table = np.array(rows, np.int64).reshape(-1, 3)
    index = OverlapIndex(table[:, 0], table[:, 1])

    def read(at: int) -> Array:
        present = np.zeros(len(numbers), bool)
        present[table[index.overlapping(starts[at], stops[at]), 2]] = True
        return present

    return read

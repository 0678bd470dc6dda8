"""Finding the axis of an array along which time runs, and putting it first."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np

from hfcore.model.file_array import FileArray
from hfcore.readers.arrays import matlab
from hfcore.readers.arrays.times import Series
from hfcore.readers.infer_time import is_time_name

_MOST_COLUMNS = 64
"""An array that has at most this many rows may be a signal with a row for each of its columns."""
_MOST_ELECTRODES = 400
"""EEG, MEG and neural probes have 128 to 385 channels, and far more samples than that."""
_SMALLEST_IMAGE = 16


class _ReversedSamples:
    """An array whose samples each have their axes reversed. They are read as they are needed."""

    def __init__(self, data: Any) -> None:
        self._data = data
        self.shape = (data.shape[0], *data.shape[:0:-1])
        self.dtype = data.dtype

    def __getitem__(self, key: int | slice) -> Any:
        values = np.asarray(self._data[key])
        if isinstance(key, slice):
            return np.ascontiguousarray(np.moveaxis(values.T, -1, 0))
        return np.ascontiguousarray(values.T)


def _reversed(data: Any) -> Any:
    return data.transposed() if isinstance(data, FileArray) else np.asarray(data[:]).T


def _time_is_last_in_matlab(shape: tuple[int, ...], lengths: set[int]) -> bool:
    """MATLAB has a row for each sample, except in row vectors and in stacks of images."""
    first, last = shape[0], shape[-1]
    if first in lengths or last in lengths:
        return first not in lengths
    is_stack = len(shape) > 2 and min(shape[:2]) >= _SMALLEST_IMAGE and (len(shape) > 3 or last > 4)
    is_wide = first <= _MOST_COLUMNS and last >= 4 * first
    is_dense_eeg = first <= _MOST_ELECTRODES and last >= 16 * first
    return is_stack or first == 1 or is_wide or is_dense_eeg


def _has_a_row_for_each_column(shape: tuple[int, ...], lengths: set[int]) -> bool:
    narrow = len(shape) == 2 and shape[0] <= _MOST_COLUMNS
    return narrow and shape[1] in lengths and shape[0] not in lengths


def put_time_axis_first(all_series: list[Series]) -> None:
    """Transpose arrays that have time on their last axis, as MATLAB and some loggers write.

    The lengths of the timestamp arrays show which axis that is. MATLAB's arrays are marked, and are
    stored with their axes reversed.
    """
    shapes = [s.entry.data.shape for s in all_series if is_time_name(s.name.rpartition("/")[2])]
    lengths = {max(shape) for shape in shapes if math.prod(shape) == max(shape) > 1}
    for series in all_series:
        data, attributes = series.entry.data, series.entry.attributes
        shape = data.shape
        if len(series.rows) != shape[0]:
            continue
        if matlab.CLASS in attributes:
            # An export must not carry the marks, or its arrays would be turned when it is opened.
            attributes = {k: v for k, v in attributes.items() if not k.startswith("MATLAB_")}
            if not _time_is_last_in_matlab(shape[::-1], lengths):
                data = _reversed(data)
            elif len(shape) > 2:
                data = _ReversedSamples(data)
        elif _has_a_row_for_each_column(shape, lengths):
            data = _reversed(data)
        series.entry = replace(series.entry, data=data, attributes=attributes)
        series.rows = range(data.shape[0])

"""A signal in the chunks of an HDF5 or Zarr array."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from hfcore.errors import SampleError
from hfcore.model.block_samples import BlockSamples
from hfcore.model.file_array import LARGEST_COPY
from hfcore.model.samples import ArraySamples, Samples
from hfcore.timing.units import Array


class ChunkedTable(BlockSamples):
    """Signals are read many times, so one of moderate size is kept once much of it was read.

    Rows in damaged chunks are NaN. A type without NaN raises, since zero would pass as data.
    """

    def __init__(self, source: ArraySamples) -> None:
        super().__init__(len(source), source.shape, source.dtype, _decode)
        self.source = source
        self._is_kept = (source.size_in_bytes() or 0) <= LARGEST_COPY

    def share_of_blocks(self, rows: Array) -> float:
        step = self.source.block_rows
        return int(np.count_nonzero(np.diff(rows // step, prepend=-1))) * step / max(len(self), 1)

    def block_of(self, index: int) -> range:
        step = self.source.block_rows
        start = index - (self.source.rows.start + index) % step
        return range(max(start, 0), min(start + step, len(self)))

    def read(self, index: int) -> Any:
        try:
            return super().read(index)
        except SampleError:
            self._is_kept = False
            return self.source.read(index)

    def _needs_whole(self, rows: Array) -> bool:
        return self._is_kept and super()._needs_whole(rows)


def _rows_of(source: ArraySamples, rows: range | Array) -> Array:
    try:
        return source.gather(rows)
    except SampleError:
        if source.dtype.kind != "f":
            raise
        return Samples.gather(source, rows)


def _decode(wanted: Mapping[ChunkedTable, Array | None]) -> list[Array]:
    return [
        _rows_of(table.source, range(len(table)) if rows is None else rows)
        for table, rows in wanted.items()
    ]

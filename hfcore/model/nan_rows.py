"""Which rows of a table hold NaN."""

from __future__ import annotations

import numpy as np

from hfcore.model.block_samples import row_blocks
from hfcore.model.samples import Samples
from hfcore.timing.units import Array


class NanRows:
    """Takes a table block by block. A column that is NaN throughout makes no row a hole."""

    def __init__(self) -> None:
        self._count = 0
        self._used: Array | bool = False
        """The columns that have a value somewhere."""
        self._blocks: list[tuple[slice, Array, Array]] = []
        """For a block with NaN: its rows, its empty columns, and the holes in its other columns."""

    def add(self, block: Array) -> None:
        rows = slice(self._count, self._count + len(block))
        self._count = rows.stop
        if block.dtype.kind != "f" or not block.size or not np.isnan(block.min()):
            self._used = True
            return
        holes = np.isnan(block.reshape(len(block), -1))
        empty = np.asarray(holes.all(axis=0))
        self._used = self._used | ~empty
        self._blocks.append((rows, empty, np.asarray(holes[:, ~empty].any(axis=1))))

    def mask(self) -> Array | None:
        """`None` if the table has no NaN."""
        if not self._blocks:
            return None
        mask = np.zeros(self._count, bool)
        for rows, empty, holes in self._blocks:
            mask[rows] = holes | empty.all() | np.any(empty & self._used)
        return mask


def nan_rows(samples: Samples) -> Array | None:
    found = NanRows()
    for block in row_blocks(samples) if samples.dtype.kind == "f" else ():
        found.add(block)
    return found.mask()

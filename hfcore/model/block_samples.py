"""Tables that are decoded by blocks, so that a few rows cost a few blocks."""

from __future__ import annotations

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from hfcore.model.samples import (
    DeferredSamples,
    IndexedSamples,
    Samples,
    Shape,
    as_array,
    blank,
    pick,
)
from hfcore.timing.units import Array

Decoder = Callable[[Mapping[Any, "Array | None"]], list[Array]]
"""Decodes the given ascending rows of several tables of one file, or for `None` a whole table."""
_SHARE_IN_PARTS = 0.25
"""Once this share of a table's blocks was decoded for single rows, the whole table is."""


class BlockSamples(DeferredSamples):
    """A table in a compressed file. Only what is asked for is decoded, until that adds up."""

    shares_blocks = False
    """Whether other tables lie in the same blocks, so that it pays to decode them together."""

    def __init__(self, count: int, shape: Shape, dtype: Any, decoder: Decoder) -> None:
        super().__init__(count, shape, dtype, lambda: decoder({self: None})[0])
        self.decoder = decoder
        self._decoded_share = 0.0
        self._recent = np.empty(0, np.int64), blank((0, *shape), self.dtype)

    @abstractmethod
    def share_of_blocks(self, rows: Array) -> float:
        """The share of the table's blocks that these ascending rows lie in."""

    @abstractmethod
    def block_of(self, index: int) -> range:
        """The rows that are decoded along with one."""

    def read(self, index: int) -> Any:
        if self.in_memory:
            return super().read(index)
        rows, values = self._recent
        at = rows.searchsorted(index)
        if at < len(rows) and rows[at] == index:
            return values[at]
        block = self.block_of(index)
        return self.gather(block)[index - block.start]

    def gather(self, rows: range | Array) -> Array:
        if self.in_memory or (isinstance(rows, range) and len(rows) == len(self)):
            return super().gather(rows)
        rows = as_array(rows)
        wanted = distinct_rows(rows)
        known, values = self._recent
        if not _includes(known, wanted):
            if self._needs_whole(wanted):
                return super().gather(rows)
            known, values = self._recent = wanted, self.decoder({self: wanted})[0]
        return pick(values, np.where(rows < 0, -1, known.searchsorted(rows)), None)

    def expect_all(self) -> None:
        """Every row is about to be read, so decoding some of them apart would be wasted."""
        self._decoded_share = 1.0

    def _needs_whole(self, rows: Array) -> bool:
        self._decoded_share += self.share_of_blocks(rows)
        return self._decoded_share > _SHARE_IN_PARTS


def distinct_rows(rows: Array) -> Array:
    """The rows other than -1, ascending and once each."""
    rows = np.sort(rows[rows >= 0])
    return np.asarray(rows[np.diff(rows, prepend=-1) > 0])


def _includes(known: Array, rows: Array) -> bool:
    if len(rows) > len(known):
        return False
    return not len(rows) or np.array_equal(known.take(known.searchsorted(rows), mode="clip"), rows)


def read_ahead(wanted: Iterable[tuple[Samples, range | Array]]) -> None:
    """Decode the rows that are about to be read, in one pass over each file for all its tables."""
    by_file: dict[Decoder, dict[BlockSamples, Array | None]] = defaultdict(dict)
    for samples, rows in wanted:
        table = samples.parent if isinstance(samples, IndexedSamples) else samples
        if isinstance(table, BlockSamples) and table.shares_blocks and not table.in_memory:
            if isinstance(samples, IndexedSamples):
                rows = samples.parent_rows(rows)
            is_all = isinstance(rows, range) and len(rows) == len(table)
            own = None if is_all else distinct_rows(as_array(rows))
            by_file[table.decoder][table] = None if own is None or table._needs_whole(own) else own
    for decoder, requests in by_file.items():
        for (table, own_rows), values in zip(requests.items(), decoder(requests), strict=True):
            if own_rows is None:
                table.keep(values)
            else:
                table._recent = own_rows, values


def read_all_ahead(tables: Iterable[Samples]) -> None:
    read_ahead((samples, range(len(samples))) for samples in tables)


def row_blocks(samples: Samples, multiple_of: int = 1) -> Iterator[Array]:
    """A whole table, a few megabytes at a time. All but the last have a multiple of these rows."""
    step = max(samples.rows_at_once // multiple_of, 1) * multiple_of
    table = samples.parent if isinstance(samples, IndexedSamples) else samples
    if isinstance(table, BlockSamples) and len(samples) == len(table):
        table.expect_all()
    for start in range(0, len(samples), step):
        yield samples.gather(range(start, min(start + step, len(samples))))

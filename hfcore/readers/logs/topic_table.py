"""A topic's signal. A few rows cost a few chunks, and a whole table is cached on disk."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from hfcore.model.block_samples import BlockSamples
from hfcore.model.samples import as_array
from hfcore.readers import caches
from hfcore.readers.logs.index import LARGE_BYTES, OFFSET_BITS
from hfcore.readers.logs.messages import Messages
from hfcore.readers.logs.signal_tables import TableRequest, read_tables
from hfcore.readers.logs.signals import Plan
from hfcore.storage.files import digest
from hfcore.timing.units import Array


class TopicTable(BlockSamples):
    shares_blocks = True

    def __init__(self, messages: Messages, plan: Plan) -> None:
        super().__init__(len(messages), (len(plan.columns),), np.float64, _decode)
        self.messages = messages
        self.plan = plan

    @cached_property
    def cache_key(self) -> str:
        return f"{self.messages.log.key}.{digest(self.messages.name, self.plan.columns)}"

    def share_of_blocks(self, rows: Array) -> float:
        where = self.messages.where
        touched = np.count_nonzero(np.diff(where[rows] >> OFFSET_BITS, prepend=-1))
        spanned = int(where[-1] >> OFFSET_BITS) - int(where[0] >> OFFSET_BITS) + 1
        return int(touched) / min(spanned, len(where))

    def block_of(self, index: int) -> range:
        where = self.messages.where
        chunk = int(where[index]) >> OFFSET_BITS
        return range(*where.searchsorted([chunk << OFFSET_BITS, (chunk + 1) << OFFSET_BITS]))


def _in_same_chunks(table: TopicTable, rows: Array | None) -> Array | None:
    """These rows, and the others in their chunks.

    A few messages of an uncompressed chunk would be read without checking its checksum.
    """
    if rows is None or len(rows) == 0:
        return rows
    chunks = table.messages.where[rows] >> OFFSET_BITS
    firsts = rows[np.diff(chunks, prepend=-1) > 0]
    return np.concatenate([as_array(table.block_of(row)) for row in firsts.tolist()])


def _decode(wanted: Mapping[TopicTable, Array | None]) -> list[Array]:
    found = {}
    for table, rows in wanted.items():
        if rows is None and (kept := caches.recall(table.cache_key)):
            found[table] = kept[1][0]
    for log in {table.messages.log for table in wanted}:
        tables = [table for table in wanted if table.messages.log is log and table not in found]
        requests = [TableRequest(t.messages, t.plan, _in_same_chunks(t, wanted[t])) for t in tables]
        for table, request, values in zip(
            tables, requests, read_tables(log, requests), strict=True
        ):
            rows, read = wanted[table], request.only
            found[table] = (
                values if rows is None or read is None else values[read.searchsorted(rows)]
            )
        cached = [table for table in tables if wanted[table] is None and log.size >= LARGE_BYTES]
        for table in cached:
            tidy = table is cached[-1]
            found[table] = caches.remember(table.cache_key, None, [found[table]], tidy)[0]
    return [found[table] for table in wanted]

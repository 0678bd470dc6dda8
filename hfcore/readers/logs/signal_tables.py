"""Reading a signal's columns from a topic's messages."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from hfcore.errors import SampleError
from hfcore.model.field_paths import field_at
from hfcore.model.messages import FieldPath, Message, value_at
from hfcore.readers.logs.codecs import Codec
from hfcore.readers.logs.log import Log
from hfcore.readers.logs.messages import Messages, Part
from hfcore.readers.logs.signals import Plan
from hfcore.readers.spool import Spool
from hfcore.timing.units import Array

_MAX_TEMPLATES = 16
_BULK_MESSAGE_BYTES = 2**13
_BATCH_BYTES = 2**22
_MESSAGES_OF_EACH = 512
_MOST_BYTES = 2**26
_MARK_EVERY = 64
_FIRST_TRIES = 8
_LOW_BITS = 2**12 - 1
"""Without these bits, every 64-bit integer is exact in float64."""


def _remainders(values: Array) -> Array:
    """What float64 rounds away from integers."""
    if values.dtype.kind not in "iu" or values.itemsize < 8:
        return np.zeros(len(values))
    low = values & _LOW_BITS
    exact: Array = ((values - low).astype(float) - values.astype(float)) + low
    return exact


def _remainder_at(message: Message, path: FieldPath) -> float:
    value = field_at(message, path)
    if isinstance(value, int | np.integer):
        return float(int(value) - int(float(value)))
    return value_at(message, path) * 0


def _paths(plan: Plan, message: Message) -> list[FieldPath | None]:
    """The fields of a message that are read as they are: its columns, then those for the rules."""
    return [*plan.locate(message), *(path for rule in plan.rules for path in rule.fields)]


class _BulkReader:
    """Reads the columns of all messages that share one byte layout, without decoding them."""

    def __init__(self, codec: Codec, plan: Plan, data: Any, limit: int) -> None:
        template = codec.template(data)
        if template is None or template.size > limit:
            raise SampleError("The message has no fixed layout.")
        self.size = template.size
        self.guard = template.shape + (template.texts if plan.by_name else [])
        self.expected = np.frombuffer(data, np.uint8)[self.guard]
        paths = _paths(plan, codec.decode(data))
        self.places = [template.numbers.get(path or ()) for path in (*plan.wide, *paths)]
        self.remainders = len(plan.wide)

    def fill(self, heads: Array, lengths: Array, pending: Array, out: Array) -> None:
        alike = pending & (lengths >= self.size) & (heads[:, self.guard] == self.expected).all(1)
        rows: Any = slice(None) if alike.all() else np.flatnonzero(alike)
        chosen = heads[rows]
        if len(chosen) == 0:
            return
        for column, place in enumerate(self.places):
            if place:
                values = np.ndarray(len(chosen), place[1], chosen, place[0], chosen.strides[:1])
                out[rows, column] = _remainders(values) if column < self.remainders else values
        pending &= ~alike


class _PartReader:
    """Reads batches of messages as rows of remainders, columns and the fields of the rules."""

    def __init__(self, log: Log, part: Part, plan: Plan) -> None:
        self.part = part
        self._log, self._codec, self._plan = log, part.codec, plan
        self._readers: list[_BulkReader] = []
        self._tries = 0
        spread = np.linspace(0, len(part.where) - 1, _FIRST_TRIES).astype(int)
        first = next(filter(None, (_message(log, where) for where in part.where[spread])), b"")
        size = (len(first) + 127) // 64 * 64
        in_bulk = size <= _BULK_MESSAGE_BYTES and part.codec.template(first) is not None
        self.size = size if in_bulk else 0
        """How many of each message's first bytes `read` needs."""

    def _fill_in_bulk(self, heads: Array, lengths: Array, pending: Array, out: Array) -> None:
        for reader in self._readers:
            reader.fill(heads, lengths, pending, out)
        fits = (lengths > 0) & (lengths <= self.size)
        while self._tries < _MAX_TEMPLATES and (pending & fits).any():
            row = int((pending & fits).argmax())
            self._tries += 1
            fits[row] = False
            data = heads[row, : lengths[row]].tobytes()
            try:
                self._readers.append(_BulkReader(self._codec, self._plan, data, self.size))
            except SampleError:
                continue
            self._readers[-1].fill(heads, lengths, pending, out)

    def read(self, where: Array, heads: Array, lengths: Array) -> Array:
        plan = self._plan
        width = len(plan.columns) + sum(len(rule.fields) for rule in plan.rules)
        out = np.full((len(where), width), np.nan)
        pending = np.ones(len(where), bool)
        if self.size:
            self._fill_in_bulk(heads, lengths, pending, out)
        rest = np.flatnonzero(pending)
        for row, data in zip(rest.tolist(), self._log.each(where[rest]), strict=True):
            try:
                message = self._codec.decode(data)
                out[row] = [
                    *(_remainder_at(message, path) for path in plan.wide),
                    *(value_at(message, path) for path in _paths(plan, message)),
                ]
            except (SampleError, KeyError, TypeError, OverflowError):
                continue
        return _as_columns(plan, out)


def _message(log: Log, where: int) -> Any:
    with suppress(SampleError):
        return log.message(where)
    return None


def _as_columns(plan: Plan, rows: Array) -> Array:
    """Put the remainders last, and blank what the rules mark as absent."""
    wide, width = len(plan.wide), len(plan.columns)
    table = np.roll(rows[:, :width], -wide, axis=1) if wide else rows[:, :width]
    fields = iter(rows[:, width:].T)
    for rule in plan.rules:
        absent = np.flatnonzero(rule.applies(*(next(fields) for _ in rule.fields)))
        table[absent[:, None], [plan.columns.index(name) for name in rule.columns]] = np.nan
    return table


@dataclass(frozen=True, eq=False)
class TableRequest:
    messages: Messages
    plan: Plan
    only: Array | None = None
    """The ascending rows to read, if not all."""


def _batch_edges(readers: Sequence[_PartReader]) -> Array:
    """Positions in the log that cut all these messages into batches of a bounded size."""
    marks = np.sort(np.concatenate([reader.part.where[::_MARK_EVERY] for reader in readers]))
    widest = max(reader.size for reader in readers) or _BULK_MESSAGE_BYTES
    # Each topic costs some time in each batch, so many topics get longer batches.
    messages = max(
        _BATCH_BYTES // widest, min(_MESSAGES_OF_EACH * len(readers), _MOST_BYTES // widest)
    )
    return np.append(marks[:: max(messages // _MARK_EVERY, 1)], np.iinfo(np.int64).max)


def _batches(log: Log, readers: Sequence[_PartReader]) -> Iterator[dict[_PartReader, Array]]:
    """The next rows of each reader. A chunk is unpacked once for all of them."""
    size = max(reader.size for reader in readers)
    edges = _batch_edges(readers)
    cuts = np.array([reader.part.where.searchsorted(edges) for reader in readers])
    for starts, stops in pairwise(cuts.T):
        wanted = [r.part.where[a:b] for r, a, b in zip(readers, starts, stops, strict=True)]
        where = np.concatenate(wanted)
        order = np.argsort(where, kind="stable")
        places = np.empty_like(order)
        places[order] = np.arange(len(order))
        heads, lengths = log.heads(where[order], size) if size else (where, where)
        shares: list[Any] = np.split(places, np.cumsum(stops - starts)[:-1])
        if len(readers) == 1:
            shares = [slice(None)]  # This copies nothing.
        yield {
            reader: reader.read(own, heads[share], lengths[share])
            for reader, own, share in zip(readers, wanted, shares, strict=True)
            if len(own)
        }


def read_tables(log: Log, requests: Sequence[TableRequest]) -> list[Array]:
    """A row for each message, with NaN for damaged ones. The topics are read together."""
    readers = []
    for request in requests:
        messages, only = request.messages, request.only
        parts = messages.parts if only is None else messages.parts_at(only)
        readers.append([_PartReader(log, part, request.plan) for part in parts if len(part.where)])
    spools = {
        reader: Spool((len(request.plan.columns),))
        for request, own in zip(requests, readers, strict=True)
        for reader in own
    }
    # Messages within a factor of four in length share a pass.
    by_length: dict[int, list[_PartReader]] = defaultdict(list)
    for reader in spools:
        by_length[(reader.size.bit_length() + 1) // 2].append(reader)
    for alike in by_length.values():
        for batch in _batches(log, alike):
            for reader, rows in batch.items():
                spools[reader].append(rows)
    tables = []
    for request, own in zip(requests, readers, strict=True):
        if len(own) == 1:
            tables.append(spools.pop(own[0]).array())
            continue
        count = sum(len(reader.part.where) for reader in own)
        tables.append(np.empty((count, len(request.plan.columns))))
        for reader in own:
            tables[-1][reader.part.rows] = spools.pop(reader).array()
    return tables

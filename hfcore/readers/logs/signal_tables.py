"""Reading a signal's columns for a whole topic."""

from __future__ import annotations

from typing import Any

import numpy as np

from hfcore.errors import SampleError
from hfcore.model.field_paths import field_at
from hfcore.model.messages import FieldPath, Message, value_at
from hfcore.readers.logs.codecs import Codec
from hfcore.readers.logs.messages import Messages, Part
from hfcore.readers.logs.signals import Plan
from hfcore.timing.units import Array

_MAX_TEMPLATES = 16
_BULK_MESSAGE_BYTES = 2**13
_BATCH_BYTES = 2**23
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

    def __init__(self, messages: Messages, part: Part, plan: Plan) -> None:
        self._log, self._codec, self._plan = messages.log, part.codec, plan
        self._readers: list[_BulkReader] = []
        self._tries = 0
        spread = np.linspace(0, len(part.where) - 1, _FIRST_TRIES).astype(int)
        found = (
            data for at in spread.tolist() for data in [*self._log.each(part.where[at : at + 1])]
        )
        first = next((data for data in found if data is not None), b"")
        self.size = len(first) + 64
        self._in_bulk = self.size <= _BULK_MESSAGE_BYTES and part.codec.template(first) is not None

    def _fill_in_bulk(self, where: Array, pending: Array, out: Array) -> None:
        heads, lengths = self._log.heads(where, self.size)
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

    def read(self, where: Array) -> Array:
        plan = self._plan
        width = len(plan.columns) + sum(len(rule.fields) for rule in plan.rules)
        out = np.full((len(where), width), np.nan)
        pending = np.ones(len(where), bool)
        if self._in_bulk:
            self._fill_in_bulk(where, pending, out)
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
        return out


def _as_columns(plan: Plan, rows: Array) -> Array:
    """Put the remainders last, and blank what the rules mark as absent."""
    wide, width = len(plan.wide), len(plan.columns)
    table = np.roll(rows[:, :width], -wide, axis=1) if wide else rows[:, :width]
    fields = iter(rows[:, width:].T)
    for rule in plan.rules:
        absent = np.flatnonzero(rule.applies(*(next(fields) for _ in rule.fields)))
        table[absent[:, None], [plan.columns.index(name) for name in rule.columns]] = np.nan
    return table


def read_table(messages: Messages, plan: Plan, only: Array | None = None) -> Array:
    """One row per message, or for each of the ascending rows `only`, with NaN for damaged ones."""
    table = np.empty((len(messages if only is None else only), len(plan.columns)))
    parts = messages.parts if only is None else messages.parts_at(only)
    for part in (part for part in parts if len(part.where)):
        reader = _PartReader(messages, part, plan)
        step = max(_BATCH_BYTES // reader.size, 1)
        for start in range(0, len(part.where), step):
            batch = slice(start, start + step)
            rows = batch if isinstance(part.rows, slice) else part.rows[batch]
            table[rows] = _as_columns(plan, reader.read(part.where[batch]))
    return table

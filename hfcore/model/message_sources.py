"""The whole messages behind a channel's samples, and views that keep them beside their rows."""

from __future__ import annotations

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from itertools import accumulate
from typing import Any

import numpy as np

from hfcore.errors import HyperframeError, SampleError
from hfcore.model.field_paths import field_at, format_path, is_absent, is_number, parse_path, plain
from hfcore.model.layout import Layout
from hfcore.model.messages import FieldPath, Message
from hfcore.model.samples import (
    ArraySamples,
    BlankError,
    ComputedSamples,
    Rows,
    Samples,
    as_array,
    pick,
)
from hfcore.model.sources import ListedSamples
from hfcore.timing.units import Array

LARGEST_EXACT = 2**53
"""Above this, float64 does not hold every integer."""
SURVEYED_MESSAGES = 20_000
"""How many messages are looked at to list a channel's fields. They take about a second."""
_SURVEYED_ROWS = 8
"""Rows that are no messages have the same fields, but for the lengths of their arrays."""
_NAMED_FIELDS = 20


def exact_array(values: Sequence[Any]) -> Array:
    """Numbers, with `None` for an absent one, in a type that changes none of them.

    If no numeric type does, the array holds the objects themselves.
    """
    kinds = set(map(type, values))
    if kinds == {bool}:
        return np.array(values, bool)
    for dtype in (np.int64, np.uint64):
        if (
            kinds == {int}
            and np.iinfo(dtype).min <= min(values) <= max(values) <= np.iinfo(dtype).max
        ):
            return np.array(values, dtype)
    rounds = int in kinds and any(type(v) is int and abs(v) > LARGEST_EXACT for v in values)
    if kinds <= {bool, int, float, type(None)} and not rounds:
        return np.array(values, float)
    return np.fromiter(values, object, len(values))


def values_at(values: Array, rows: Array) -> Array:
    """`values[rows]`, with NaN where a row is -1, or `None` if a float would round the others."""
    if rows.min(initial=0) >= 0:
        return np.asarray(values[rows])
    wide = values.dtype.kind in "iu" and (np.abs(values.astype(float)) >= LARGEST_EXACT).any()
    if values.dtype.kind in "biuf" and not wide:
        return pick(values.astype(float), rows, np.nan)
    out = pick(values.astype(object), rows, None)
    out[rows < 0] = None
    return out


def evenly(count: int, most: int) -> Array:
    """Up to `most` of `count` rows, from the first to the last."""
    return np.unique(np.linspace(0, count - 1, min(count, most)).round().astype(np.int64))


class MessageSource(ABC):
    """Messages that are decoded only when asked for."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def read(self, index: int) -> Message:
        """One message, with NumPy's arrays. An absent or damaged one raises `SampleError`."""

    def get(self, index: int) -> Message | None:
        with suppress(SampleError):
            return self.read(index)
        return None

    def each(self, rows: Array, needed: Collection[str] = ()) -> Iterator[Message | None]:
        """The messages at ascending rows, which may all be held in memory at once.

        If only some fields are `needed`, the others may be left out.
        """
        return map(self.get, rows.tolist())

    def survey(self) -> Iterator[Message]:
        """Messages that between them have the fields of all, as far as a quick look can tell."""
        return filter(None, self.each(evenly(len(self), SURVEYED_MESSAGES)))

    def example(self, path: FieldPath) -> Any:
        """A value of the field's type, or `None` if no message can have the field."""
        declared = None
        for message in self.each(np.arange(len(self))):
            value = field_at(message, path)
            if not is_absent(value):
                return value
            holder = field_at(message, path[:-1])
            if isinstance(holder, dict) and path[-1] in holder:
                declared = 0.0
        return declared

    def numbers(self, path: FieldPath, rows: Array) -> Array:
        """A numeric field at ascending rows, as `exact_array` gives it."""
        return exact_array([plain(field_at(message, path)) for message in self.each(rows)])

    def unit(self, path: FieldPath) -> str:
        return ""

    def take(self, rows: Rows) -> MessageSource:
        """A view. In an array of rows, -1 stands for a missing message."""
        return _IndexedMessages(self, range(len(self))[rows] if isinstance(rows, slice) else rows)

    def origin(self) -> tuple[MessageSource, range | Array]:
        """The source of which this is a view, and this one's rows in it."""
        return self, range(len(self))


class RowMessages(MessageSource):
    """The samples themselves as messages, for a channel that has no others.

    `found` says which rows of an aligned table found a sample.
    """

    def __init__(self, samples: Samples, layout: Layout, found: Array | None) -> None:
        self._samples = samples
        self._layout = layout
        self._found = found

    def __len__(self) -> int:
        return len(self._samples)

    def read(self, index: int) -> Message:
        if self._found is not None and not self._found[index]:
            raise SampleError("There is no sample for this frame.")
        samples, layout = self._samples, self._layout
        sample = samples.read(index)
        if isinstance(sample, dict):
            return sample
        if names := samples.dtype.names:
            if np.ndim(sample) == 0:
                return {name: sample[name] for name in names}
            return {layout.kind: [{name: record[name] for name in names} for record in sample]}
        if layout.kind == "image":
            return {"shape": list(sample.shape), "pixels": sample}
        if layout.columns and samples.form in ("regular", "ragged"):
            columns = np.moveaxis(np.atleast_1d(sample), -1, 0)
            return dict(zip(layout.columns, columns, strict=False))
        return {"text" if isinstance(sample, str) else "value": sample}

    def survey(self) -> Iterator[Message]:
        if self._samples.form == "json":
            return super().survey()
        rows = np.arange(len(self)) if self._found is None else np.flatnonzero(self._found)
        return filter(None, self.each(rows[evenly(len(rows), _SURVEYED_ROWS)]))

    def example(self, path: FieldPath) -> Any:
        first = next(self.survey(), {})
        if self._samples.form == "json" or (self._samples.form == "ragged" and path[0] in first):
            return super().example(path)
        return field_at(first, path)

    def unit(self, path: FieldPath) -> str:
        columns, units = self._layout.columns, self._layout.units
        return units[columns.index(str(path[0]))] if units and path[0] in columns else ""


class _IndexedMessages(MessageSource):
    """Some rows of a source. Its fields are the whole source's, whichever rows have them."""

    def __init__(self, parent: MessageSource, rows: range | Array) -> None:
        self._parent = parent
        self._rows = rows

    def __len__(self) -> int:
        return len(self._rows)

    def read(self, index: int) -> Message:
        if self._rows[index] < 0:
            raise SampleError("There is no message for this frame.")
        return self._parent.read(int(self._rows[index]))

    def each(self, rows: Array, needed: Collection[str] = ()) -> Iterator[Message | None]:
        wanted = self._in_parent(rows)
        distinct = np.unique(wanted[wanted >= 0])
        found = dict(zip(distinct.tolist(), self._parent.each(distinct, needed), strict=True))
        return map(found.get, wanted.tolist())

    def _in_parent(self, rows: Array) -> Array:
        mine = self._rows
        return mine.start + rows * mine.step if isinstance(mine, range) else mine[rows]

    def survey(self) -> Iterator[Message]:
        return self._parent.survey()

    def example(self, path: FieldPath) -> Any:
        return self._parent.example(path)

    def numbers(self, path: FieldPath, rows: Array) -> Array:
        wanted = self._in_parent(rows)
        needed = np.unique(wanted[wanted >= 0])
        places = np.where(wanted >= 0, needed.searchsorted(wanted), -1)
        return values_at(self._parent.numbers(path, needed), places)

    def unit(self, path: FieldPath) -> str:
        return self._parent.unit(path)

    def take(self, rows: Rows) -> MessageSource:
        if isinstance(rows, slice):
            return _IndexedMessages(self._parent, self._rows[rows])
        return _IndexedMessages(self._parent, pick(as_array(self._rows), rows, -1))

    def origin(self) -> tuple[MessageSource, range | Array]:
        return self._parent, self._rows


class JoinedMessages(MessageSource):
    """Several sources, concatenated."""

    def __init__(self, parts: Sequence[MessageSource]) -> None:
        self._parts = parts
        self._starts = np.array([0, *accumulate(map(len, parts))])

    def __len__(self) -> int:
        return int(self._starts[-1])

    def read(self, index: int) -> Message:
        at = int(self._starts.searchsorted(index, "right")) - 1
        return self._parts[at].read(index - int(self._starts[at]))

    def survey(self) -> Iterator[Message]:
        return (message for part in self._parts for message in part.survey())

    def example(self, path: FieldPath) -> Any:
        examples = (part.example(path) for part in self._parts)
        return next((example for example in examples if example is not None), None)

    def numbers(self, path: FieldPath, rows: Array) -> Array:
        shares = np.split(rows, rows.searchsorted(self._starts[1:-1]))
        found = [
            part.numbers(path, share - start)
            for part, share, start in zip(self._parts, shares, self._starts, strict=False)
            if len(share)
        ]
        if len({values.dtype for values in found}) == 1:
            return np.concatenate(found)
        listed = [value for values in found for value in values.tolist()]
        return exact_array([None if value != value else value for value in listed])

    def unit(self, path: FieldPath) -> str:
        return self._parts[0].unit(path)


def _field_reader(source: MessageSource, path: FieldPath, as_text: bool) -> Callable[[int], Any]:
    def read(index: int) -> Any:
        value = field_at(source.read(index), path)
        if is_absent(value):
            raise BlankError("This message does not have the field.")
        if as_text and not isinstance(value, str):
            return json.dumps(plain(value), ensure_ascii=False)
        return plain(value)

    return read


def field_samples(source: MessageSource, path: FieldPath) -> Samples | None:
    """One field of every message. Numbers are read now, and anything else when it is asked for."""
    example = source.example(path)
    if example is None:
        return None
    if not is_number(example):
        as_text = isinstance(example, str)
        read = _field_reader(source, path, as_text)
        return ComputedSamples(len(source), read, "text" if as_text else "json", (), object)
    return samples_of(source.numbers(path, np.arange(len(source))))


def samples_of(values: Array) -> Samples:
    if values.dtype == object:
        return ListedSamples(values.tolist(), "json", (), object)
    return ArraySamples(values)


def unknown_field(source: MessageSource, path: str) -> HyperframeError:
    """Names the fields that there are at the place where `path` goes wrong."""
    steps = parse_path(path)
    holder: Any = next(source.survey(), {})
    known = 0
    while (
        known < len(steps)
        and isinstance(inner := field_at(holder, steps[known : known + 1]), dict | list)
        and inner
    ):
        holder = inner
        known += 1
    names = list(holder if isinstance(holder, dict) else range(len(holder)))
    listed = [format_path((*steps[:known], name)) for name in names[:_NAMED_FIELDS]]
    more = ", ..." if len(names) > _NAMED_FIELDS else ""
    message = f"There is no field {path!r}. Choose from: {', '.join(listed) or 'none'}{more}."
    return HyperframeError(message, code="unknown_name")

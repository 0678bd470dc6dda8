"""A topic's messages as they were sent, for `Channel.message` and `Channel.field`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from hfcore.errors import SampleError
from hfcore.model.field_paths import field_at, plain
from hfcore.model.message_sources import (
    LARGEST_EXACT,
    SURVEYED_MESSAGES,
    MessageSource,
    evenly,
    exact_array,
)
from hfcore.model.messages import FieldPath, Message
from hfcore.readers.logs.codecs import Codec
from hfcore.readers.logs.index import OFFSET_BITS
from hfcore.readers.logs.messages import Messages
from hfcore.readers.logs.signal_tables import TableRequest, read_tables
from hfcore.readers.logs.signals import Plan
from hfcore.timing.units import Array

_SURVEYED_BYTES = 2**26
_SURVEYED_CHUNKS = 256
"""In a log of more chunks, the survey keeps to this many, because each must be unpacked whole."""
_SURVEYED_OF_ONE_LENGTH = 64
"""ROS messages of one length nearly always have the same fields, and are slow to decode."""


def _decoded(codec: Codec, data: Any, only: str | int | None = None) -> Message | None:
    with suppress(SampleError):
        return None if data is None else codec.decode_as_sent(data, only)
    return None


class WholeMessages(MessageSource):
    def __init__(self, messages: Messages, units: Mapping[FieldPath, str]) -> None:
        self.messages = messages
        self._units = units
        self._codecs = [part.codec for part in messages.parts]
        self._is_ros = messages.topic.encoding in ("ros1", "cdr")
        self._examples: dict[FieldPath, Any] = {}

    def __len__(self) -> int:
        return len(self.messages)

    def read(self, index: int) -> Message:
        messages = self.messages
        return messages.codec_at(index).decode_as_sent(messages.log.message(messages.where[index]))

    def _encoded(self, rows: Array) -> Iterator[tuple[Codec, Any]]:
        messages = self.messages
        codecs = map(messages.codec_at, rows.tolist())
        return zip(codecs, messages.log.each(messages.where[rows]), strict=True)

    def each(self, rows: Array, needed: Collection[str] = ()) -> Iterator[Message | None]:
        if needed and len(self._codecs) == 1:
            (codec,) = self._codecs
            encoded = [data or b"" for data in self.messages.log.each(self.messages.where[rows])]
            pairs = zip(codec.leading(encoded, needed), encoded, strict=True)
            return (part or _decoded(codec, data or None) for part, data in pairs)
        return (_decoded(codec, data) for codec, data in self._encoded(rows))

    def _surveyed_rows(self) -> Array:
        messages = self.messages
        rows = np.arange(len(self))
        chunks = messages.where >> OFFSET_BITS
        distinct = np.unique(chunks)
        rows = rows[np.isin(chunks, distinct[evenly(len(distinct), _SURVEYED_CHUNKS)])]
        sizes = [len(data) for _, data in self._encoded(evenly(len(self), 3)) if data is not None]
        affordable = max(_SURVEYED_BYTES // max([1, *sizes]), 2)
        return np.asarray(rows[evenly(len(rows), min(affordable, SURVEYED_MESSAGES))])

    def survey(self) -> Iterator[Message]:
        rows = np.unique(self.messages.spread(8))
        if any(codec.fields_vary for codec in self._codecs):
            rows = np.union1d(rows, self._surveyed_rows())
        seen: Counter[tuple[Codec, int]] = Counter()
        for codec, data in self._encoded(rows):
            key = codec, 0 if data is None else len(data)
            seen[key] += 1
            known = self._is_ros and seen[key] > _SURVEYED_OF_ONE_LENGTH
            if not known and (message := _decoded(codec, data)):
                yield message

    def example(self, path: FieldPath) -> Any:
        if self.messages.topic.encoding == "json":
            if path not in self._examples:
                self._examples[path] = super().example(path)
            return self._examples[path]
        examples = (codec.example(path) for codec in self._codecs)
        return next((example for example in examples if example is not None), None)

    def numbers(self, path: FieldPath, rows: Array) -> Array:
        if not self._is_ros:
            found = (_decoded(codec, data, path[0]) for codec, data in self._encoded(rows))
            return exact_array([plain(field_at(message, path)) for message in found])
        plan = Plan(["value", "remainder"], lambda _: [path], wide=[path])
        request = TableRequest(self.messages, plan, rows)
        values, remainders = read_tables(self.messages.log, [request])[0].T
        kinds = {type(codec.example(path)) for codec in self._codecs} - {type(None)}
        absent = np.isnan(values)
        if kinds == {int} and (np.abs(values) >= LARGEST_EXACT).any():
            parts = zip(values.tolist(), remainders.tolist(), absent.tolist(), strict=True)
            return exact_array([None if gone else int(v) + int(rest) for v, rest, gone in parts])
        if kinds in ({int}, {bool}) and not absent.any():
            return np.asarray(values.astype(np.int64 if int in kinds else bool))
        return np.ascontiguousarray(values)

    def unit(self, path: FieldPath) -> str:
        return self._units.get(path, "")

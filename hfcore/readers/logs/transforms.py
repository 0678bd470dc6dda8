"""Reading all transforms of a topic at once. Messages that share a byte layout are not decoded."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from hfcore.errors import SampleError
from hfcore.model.messages import ROS_TRANSFORMS, FieldPath, transforms_in
from hfcore.model.transform_topics import TransformTable
from hfcore.readers import caches
from hfcore.readers.logs.codecs import Codec
from hfcore.readers.logs.index import LARGE_BYTES
from hfcore.readers.logs.messages import Messages
from hfcore.readers.spool import Spool
from hfcore.storage.files import digest
from hfcore.timing.units import SECOND, Array

_BATCH_MESSAGES = 2**13
_MAX_LAYOUTS = 64
"""The limit per message length. Beyond it, trying each layout costs more than decoding."""
_POSE = [("translation", axis) for axis in "xyz"] + [("rotation", axis) for axis in "xyzw"]


def as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


def _literal(text: str) -> str:
    return as_json(text).replace("%", "%%")


class _Layout:
    """The field offsets shared by all TFMessages that list the same frames as a given one."""

    def __init__(self, codec: Codec, data: bytes) -> None:
        message = codec.decode(data)
        template = codec.template(data)
        self._edges = [(item.parent, item.child) for item in transforms_in(message)]
        if template is None or len(self._edges) != len(message["transforms"]):
            raise SampleError("The message has no fixed layout.")
        self._numbers = template.numbers
        self._guard = template.shape + template.texts
        self._expected = np.frombuffer(data, np.uint8)[self._guard]
        self._paths: list[FieldPath] = []
        self._text = self._pattern(message, (), self._paths)

    def fits(self, block: Array) -> Array:
        alike: Array = (block[:, self._guard] == self._expected).all(axis=1)
        return alike

    def _column(self, block: Array, path: FieldPath) -> Array:
        offset, dtype = self._numbers[path]
        return np.ndarray(len(block), dtype, block, offset, block.strides[:1])

    def _pattern(self, value: Any, path: FieldPath, paths: list[FieldPath]) -> str:
        """`as_json` of a part of the message, with `%r` for each number, whose path is noted."""
        if isinstance(value, dict):
            members = (
                f"{_literal(name)}: {self._pattern(item, (*path, name), paths)}"
                for name, item in value.items()
            )
            return "{" + ", ".join(members) + "}"
        if isinstance(value, list):
            items = (self._pattern(item, (*path, at), paths) for at, item in enumerate(value))
            return "[" + ", ".join(items) + "]"
        if type(value) in (int, float) and path in self._numbers:
            paths.append(path)
            return "%r"
        if not isinstance(value, str):
            raise SampleError("The message has no fixed layout.")
        return _literal(value)

    def texts(self, block: Array) -> Array:
        """`as_json` of each message; `None` for one with a number that is not finite."""
        columns = [self._column(block, path) for path in self._paths]
        numbers = zip(*(column.tolist() for column in columns), strict=True)
        texts = np.empty(len(block), object)
        texts[:] = list(map(self._text.__mod__, numbers)) if columns else self._text % ()
        for column in columns:
            texts[~np.isfinite(column)] = None
        return texts

    def tables(self, block: Array, indexes: Array) -> Iterator[TransformTable]:
        """`block` has a row of bytes for each message."""

        def column(*path: Any) -> Array:
            return self._column(block, ("transforms", *path))

        for n, edge in enumerate(self._edges):
            seconds, rest = (column(n, "header", "stamp", part) for part in ("sec", "nanosec"))
            times = seconds.astype(np.int64) * SECOND + rest
            keys = np.column_stack([np.zeros_like(indexes), indexes, times])
            poses = np.column_stack([column(n, "transform", *field) for field in _POSE])
            yield TransformTable([edge], keys, poses.astype(float))


_Group = tuple[_Layout | None, Array, Array]
"""A layout, the indexes of the messages that have it, and a row of bytes for each of them."""


def _by_layout(
    codec: Codec, layouts: list[_Layout], indexes: Array, block: Array
) -> Iterator[_Group]:
    """Group messages of equal length, adding new layouts to `layouts`. The last has no layout."""
    used = 0
    while len(block) and used < _MAX_LAYOUTS:
        if used == len(layouts):
            try:
                layouts.append(_Layout(codec, block[0].tobytes()))
            except SampleError:
                break
        alike = layouts[used].fits(block)
        if alike.any():
            yield layouts[used], indexes[alike], block[alike]
        block, indexes = block[~alike], indexes[~alike]
        used += 1
    yield None, indexes, block


def _groups(messages: Messages, rows: Array) -> Iterator[_Group]:
    """The messages at ascending rows, a batch at a time. Damaged ones are left out."""
    if messages.kind not in ROS_TRANSFORMS:
        yield None, rows, rows
        return
    for part in messages.parts_at(rows):
        layouts: dict[int, list[_Layout]] = defaultdict(list)
        own = rows[part.rows]
        for start in range(0, len(own), _BATCH_MESSAGES):
            indexes: dict[int, list[int]] = defaultdict(list)
            blocks: dict[int, bytearray] = defaultdict(bytearray)
            batch = slice(start, start + _BATCH_MESSAGES)
            each = messages.log.each(part.where[batch])
            for index, data in zip(own[batch].tolist(), each, strict=True):
                if data is not None and len(data):
                    indexes[len(data)].append(index)
                    blocks[len(data)] += data
            for size, joined in blocks.items():
                block = np.frombuffer(joined, np.uint8).reshape(-1, size)
                yield from _by_layout(part.codec, layouts[size], np.array(indexes[size]), block)


def read_texts(messages: Messages, rows: Array) -> Array:
    """`as_json` of the messages at ascending rows; `None` for a damaged one."""
    texts = np.empty(len(rows), object)
    for layout, indexes, block in _groups(messages, rows):
        places = rows.searchsorted(indexes)
        if layout:
            texts[places] = layout.texts(block)
        left = indexes[np.equal(texts[places], None)]  # type: ignore[call-overload]
        for index, message in messages.decodable(left.tolist()):
            texts[rows.searchsorted(index)] = as_json(message)
    return texts


def _tables(messages: Messages) -> Iterator[TransformTable]:
    for layout, indexes, block in _groups(messages, np.arange(len(messages))):
        if layout:
            yield from layout.tables(block, indexes)
        else:
            yield TransformTable.of(messages.decodable(indexes.tolist()))


def read_transforms(messages: Messages) -> TransformTable:
    key = f"{messages.log.key}.{digest(messages.name, 'transforms')}"
    if kept := caches.recall(key):
        return TransformTable([(parent, child) for parent, child in kept[0]], *kept[1])
    edges: dict[tuple[str, str], int] = {}
    keys, poses = Spool((3,), np.int64), Spool((7,))
    for part in _tables(messages):
        numbers = np.array([edges.setdefault(edge, len(edges)) for edge in part.edges], np.int64)
        part.keys[:, 0] = numbers[part.keys[:, 0]]
        keys.append(part.keys)
        poses.append(part.poses)
    arrays = [keys.array(), poses.array()]
    if messages.log.size >= LARGE_BYTES:
        arrays = caches.remember(key, list(edges), arrays)
    return TransformTable(list(edges), *arrays)

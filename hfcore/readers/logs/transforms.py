"""Reading all transforms of a topic at once. Messages that share a byte layout are not decoded."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from hfcore.errors import SampleError
from hfcore.model.messages import ROS_TRANSFORMS, transforms_in
from hfcore.model.transform_topics import TransformTable
from hfcore.readers import caches
from hfcore.readers.logs.codecs import Codec
from hfcore.readers.logs.index import LARGE_BYTES
from hfcore.readers.logs.messages import Messages, Part
from hfcore.storage.files import digest
from hfcore.timing.units import SECOND, Array

_BATCH_MESSAGES = 2**15
_MAX_LAYOUTS = 64
"""The limit per message length. Beyond it, trying each layout costs more than decoding."""
_POSE = [("translation", axis) for axis in "xyz"] + [("rotation", axis) for axis in "xyzw"]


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

    def fits(self, block: Array) -> Array:
        alike: Array = (block[:, self._guard] == self._expected).all(axis=1)
        return alike

    def tables(self, block: Array, indexes: Array) -> Iterator[TransformTable]:
        """`block` has a row of bytes for each message."""

        def column(*path: Any) -> Array:
            offset, dtype = self._numbers["transforms", *path]
            return np.ndarray(len(block), dtype, block, offset, block.strides[:1])

        if len(block) == 0:
            return
        for n, edge in enumerate(self._edges):
            seconds, rest = (column(n, "header", "stamp", part) for part in ("sec", "nanosec"))
            times = seconds.astype(np.int64) * SECOND + rest
            keys = np.column_stack([np.zeros_like(indexes), indexes, times])
            poses = np.column_stack([column(n, "transform", *field) for field in _POSE])
            yield TransformTable([edge], keys, poses.astype(float))


def _read_equal_length(
    messages: Messages, codec: Codec, layouts: list[_Layout], indexes: Array, block: Array
) -> Iterator[TransformTable]:
    """Read messages of equal length, adding new layouts to `layouts`.

    Messages that fit no layout are decoded one by one.
    """
    used = 0
    while len(block) and used < _MAX_LAYOUTS and messages.kind in ROS_TRANSFORMS:
        if used == len(layouts):
            try:
                layouts.append(_Layout(codec, block[0].tobytes()))
            except SampleError:
                break
        alike = layouts[used].fits(block)
        yield from layouts[used].tables(block[alike], indexes[alike])
        block, indexes = block[~alike], indexes[~alike]
        used += 1
    yield TransformTable.of(messages.decodable(indexes.tolist()))


def _tables(messages: Messages, part: Part) -> Iterator[TransformTable]:
    layouts: dict[int, list[_Layout]] = defaultdict(list)
    rows = np.arange(len(messages))[part.rows]
    for start in range(0, len(rows), _BATCH_MESSAGES):
        indexes: dict[int, list[int]] = defaultdict(list)
        blocks: dict[int, bytearray] = defaultdict(bytearray)
        batch = slice(start, start + _BATCH_MESSAGES)
        for index, data in zip(
            rows[batch].tolist(), messages.log.each(part.where[batch]), strict=True
        ):
            if data is not None and len(data):
                indexes[len(data)].append(index)
                blocks[len(data)] += data
        for size, joined in blocks.items():
            block = np.frombuffer(joined, np.uint8).reshape(-1, size)
            yield from _read_equal_length(
                messages, part.codec, layouts[size], np.array(indexes[size]), block
            )


def read_transforms(messages: Messages) -> TransformTable:
    key = f"{messages.log.key}.{digest(messages.name, 'transforms')}"
    if kept := caches.recall(key):
        return TransformTable([(parent, child) for parent, child in kept[0]], *kept[1])
    table = TransformTable.joined([t for part in messages.parts for t in _tables(messages, part)])
    if messages.log.size < LARGE_BYTES:
        return table
    return TransformTable(
        table.edges, *caches.remember(key, table.edges, [table.keys, table.poses])
    )

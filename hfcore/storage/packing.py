"""A channel as a description and a few flat arrays: the form that all three layouts store."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from hfcore.diagnosis import MalformedError
from hfcore.errors import HyperframeError, SampleError
from hfcore.model.annotations.edits import json_typed, to_bytes
from hfcore.model.channel import Channel
from hfcore.model.joined_samples import JoinedSamples
from hfcore.model.sample_copies import stored_or_none
from hfcore.model.samples import (
    ArraySamples,
    BlankError,
    DeferredSamples,
    IndexedSamples,
    Samples,
    Shape,
    blank,
)
from hfcore.timing.units import Array

FORMS = ("regular", "ragged", "encoded", "text", "json", "file")
PARTS = (
    "values", "offsets", "shapes", "absent", "timestamps_ns", "raw_timestamps_ns",
    "receive_time_ns", "valid", "source_index", "time_error_ns",
)  # fmt: skip
BATCH_BYTES = 8 * 2**20
MOST_AXES = 8
Description = dict[str, Any]


def dtype_to_json(dtype: np.dtype[Any]) -> Any:
    """A dtype as text such as `"f4"`, or as [name, type] pairs for a record.

    The byte order is left out, because the file sets it.
    """
    if dtype.names and not any(dtype[name].kind in "OV" for name in dtype.names):
        return [[name, dtype_to_json(dtype[name])] for name in dtype.names]
    if dtype.kind not in "biufcUO" or dtype.char in "gG":
        raise HyperframeError(f"Samples of type {dtype} cannot be saved. Convert them to numbers.")
    return "u1" if dtype.kind == "O" else dtype.str[1:]


def dtype_from_json(data: Any) -> np.dtype[Any]:
    if isinstance(data, list) and data:
        return np.dtype([(str(name), dtype_from_json(str(kind))) for name, kind in data])
    if not (isinstance(data, str) and data[:1] in tuple("biufcU") and data[1:].isdigit()):
        raise MalformedError(f"unknown sample type {data!r}")
    if not 0 < int(data[1:]) <= 2**16:
        raise MalformedError(f"invalid sample type {data!r}")
    return np.dtype(data)


def row_type(description: Description, part: str) -> tuple[np.dtype[Any], tuple[int, ...]]:
    """The type and shape of one row of a part."""
    form, shape = description["form"], description["shape"]
    if part == "shapes":
        return np.dtype("i8"), (len(shape),)
    if part != "values":
        return np.dtype("?" if part in ("absent", "valid") else "i8"), ()
    if form not in ("regular", "ragged"):
        return np.dtype("u1"), ()
    if form == "regular":
        tail = shape
    elif None in shape[1:]:
        tail = ()
    else:
        tail = shape[1:]
    return dtype_from_json(description["dtype"]), tuple(tail)


def describe_channel(name: str, channel: Channel) -> Description:
    samples, layout, timebase = channel.samples, channel.layout, channel.timebase
    if len(samples.shape) > MOST_AXES:
        raise HyperframeError(f"{name} has more than {MOST_AXES} axes, so it cannot be saved.")
    if any("\0" in text for text in (name, *layout.axis_labels)):
        raise HyperframeError(
            f"{name!r} has a NUL in its name or in an axis label, so it cannot be saved."
        )
    return {
        "name": name,
        "kind": layout.kind,
        "form": samples.form,
        "count": len(channel),
        "dtype": dtype_to_json(samples.dtype),
        "shape": [size if size is None else int(size) for size in samples.shape],
        "axis_labels": list(layout.axis_labels),
        "columns": list(layout.columns),
        "units": list(layout.units),
        "groups": {group: list(members) for group, members in layout.groups.items()},
        "ordered": True,
        "rate": timebase.rate if timebase.placed is None else None,
        **segment_facts(name, channel),
    }


def segment_facts(name: str, channel: Channel) -> dict[str, Any]:
    """The part of a channel's description that differs between episodes."""
    return {
        "first_ns": channel.timebase.first_ns,
        "faults": [asdict(fault) for fault in channel.timebase.faults],
        "metadata": json_typed(channel.metadata, f"{name}'s metadata"),
    }


def flatten(sample: Any, description: Description) -> Array:
    """One sample as rows of the `values` part. Encoded and file samples come as bytes."""
    form, shape = description["form"], description["shape"]
    if form not in ("regular", "ragged"):
        if form == "json":
            sample = to_bytes(json_typed(sample, f"A sample of {description['name']}"))
        elif form == "text":
            sample = sample.encode("utf-8", "surrogatepass")
        return np.frombuffer(sample, np.uint8)
    dtype, tail = row_type(description, "values")
    array = np.asarray(sample)
    if not fits(array.shape, shape):
        raise HyperframeError(
            f"A sample of {description['name']} has the shape {array.shape}, but the channel's "
            f"is {tuple(shape)}."
        )
    array = array.astype(dtype, copy=False)
    if form == "regular":
        return array[None]
    return array if tail else array.reshape(-1)


def fits(actual: Shape, shape: Shape) -> bool:
    return len(actual) == len(shape) and all(
        s in (None, a) for a, s in zip(actual, shape, strict=True)
    )


class Packer:
    """Streams one channel's `values`. The other parts are known only after all values are read."""

    def __init__(
        self,
        description: Description,
        channel: Channel,
        folder: Path,
        advance: Callable[[int], None],
    ) -> None:
        self.description, self.channel = description, channel
        self._folder, self._advance = folder, advance
        self.absent = np.zeros(len(channel), bool)
        self._unread: list[int] = []
        regular = description["form"] == "regular"
        self.lengths = np.zeros(0 if regular else len(channel), np.int64)
        shape = description["shape"]
        varied = description["form"] == "ragged" and None in shape[1:]
        self.shapes = np.zeros((len(channel), len(shape)), np.int64) if varied else None

    def values(self) -> Iterator[Array]:
        samples = self.channel.samples
        dtype, tail = row_type(self.description, "values")
        if _readable_in_bulk(samples):
            step = max(BATCH_BYTES // max(dtype.itemsize * int(np.prod(tail)), 1), 1)
            for at in range(0, len(samples), step):
                batch = samples.take(slice(at, at + step)).array().astype(dtype, copy=False)
                yield batch
                self._advance(len(batch))
            return
        if samples.form == "text":
            yield from self._texts(samples)
            return
        pending, size = [], 0
        for index in range(len(samples)):
            pending.append(self._pack_sample(samples, index, dtype, tail))
            size += pending[-1].nbytes + 256
            self._advance(1)
            if size >= BATCH_BYTES or index == len(samples) - 1:
                yield np.concatenate(pending)
                pending, size = [], 0

    def _texts(self, samples: Samples) -> Iterator[Array]:
        pending, start, count = bytearray(), 0, 1
        while start < len(samples):
            rows = range(start, min(start + count, len(samples)))
            encoded = [
                self._pack_sample(samples, row, np.dtype("u1"), ()).tobytes()
                if text is None
                else text.encode("utf-8", "surrogatepass")
                for row, text in zip(rows, samples.gather(rows), strict=True)
            ]
            self.lengths[rows.start : rows.stop] = lengths = list(map(len, encoded))
            pending += b"".join(encoded)
            self._advance(len(rows))
            start = rows.stop
            # As many are read at once as make a batch, judging by the length of these.
            count = min(4 * count, BATCH_BYTES // (sum(lengths) // len(rows) + 64) + 1)
            if len(pending) >= BATCH_BYTES or start == len(samples):
                yield np.frombuffer(pending, np.uint8)
                pending = bytearray()

    def _pack_sample(
        self, samples: Samples, index: int, dtype: np.dtype[Any], tail: tuple[int, ...]
    ) -> Array:
        try:
            by_bytes = samples.form in ("encoded", "file")
            sample = stored_or_none(samples, index) if by_bytes else samples.read(index)
            if sample is None and by_bytes:
                samples.read(index)  # Raises the error that explains why.
                raise SampleError
        except SampleError as error:
            self.absent[index] = True
            if not isinstance(error, BlankError):
                self._unread.append(index)
            return blank((int(samples.form == "regular"), *tail), dtype)
        if samples.form == "file":
            name = relative(Path(os.fsdecode(sample or b"")), self._folder)
            if name.startswith("../") or os.path.isabs(name):
                self.description["leaves_folder"] = True
            sample = os.fsencode(name)
        rows = flatten(sample, self.description)
        if len(self.lengths):
            self.lengths[index] = len(rows)
        if self.shapes is not None:
            self.shapes[index] = np.shape(sample)  # type: ignore[arg-type]
        return rows

    def others(self) -> dict[str, Array]:
        timebase = self.channel.timebase
        matched = self.channel._matched
        ragged = self.description["form"] != "regular"
        parts = {
            "offsets": np.concatenate([[0], np.cumsum(self.lengths)]) if ragged else None,
            "shapes": self.shapes,
            "absent": self.absent if self.absent.any() else None,
            "timestamps_ns": timebase.placed,
            "raw_timestamps_ns": timebase.raw,
            "receive_time_ns": timebase.receive,
            **{
                name: getattr(matched, name, None)
                for name in ("valid", "source_index", "time_error_ns")
            },
        }
        return {name: part for name, part in parts.items() if part is not None}

    @property
    def lost(self) -> int:
        """How many samples should have been there and could not be read."""
        return int(np.count_nonzero(self.channel.valid[self._unread]))


def _readable_in_bulk(samples: Samples) -> bool:
    if isinstance(samples, JoinedSamples):
        return samples.form == "regular" and all(map(_readable_in_bulk, samples.parts))
    if isinstance(samples, IndexedSamples):
        whole = isinstance(samples.rows, range) or bool((samples.rows >= 0).all())
        return whole and isinstance(samples.parent, ArraySamples | DeferredSamples)
    return isinstance(samples, ArraySamples | DeferredSamples)


def relative(path: Path, folder: Path) -> str:
    try:
        return Path(os.path.relpath(path, folder)).as_posix()
    except ValueError:  # The path is on another Windows drive.
        return path.as_posix()


def parse_json(data: bytes | str) -> Any:
    try:
        return json.loads(data)
    except RecursionError:
        raise MalformedError("it is nested too deeply") from None

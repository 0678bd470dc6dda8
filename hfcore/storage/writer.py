"""Recording directly to a `.hframe` file, with one thread per sensor if desired."""

from __future__ import annotations

import os
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from io import FileIO
from typing import Any, Self

import numpy as np

from hfcore.errors import HyperframeError, writing
from hfcore.model import imaging
from hfcore.model.annotations.edits import json_typed, to_bytes
from hfcore.model.channel import assemble
from hfcore.model.layout import describe
from hfcore.model.sources import ListedSamples, as_samples
from hfcore.model.timebase import Timebase
from hfcore.storage.files import PathLike, as_path, staged, try_lock
from hfcore.storage.hframe_layout import NO_REGION, Region
from hfcore.storage.hframe_write import Appender
from hfcore.storage.packing import PARTS, Description, describe_channel, flatten, row_type
from hfcore.timing.units import LIMIT_NS, NO_TIMESTAMP, Array, time_ns

_BUFFER_BYTES = 4 * 2**20
_TYPES: dict[str, Any] = {"encoded": bytes, "text": str}


def _timestamp(value: Any) -> int:
    if isinstance(value, str | np.datetime64):
        return time_ns(value)
    if not isinstance(value, int | np.integer) or abs(int(value)) > LIMIT_NS:
        raise HyperframeError(f"A timestamp must be a whole number of nanoseconds, not {value!r}.")
    return int(value)


def _description(name: str, given: dict[str, Any], sample: Any) -> Description:
    """A channel's description, from its options and its first sample (`None` if there is none)."""
    options = dict(given)
    shape, metadata = options.pop("shape", None), options.pop("metadata", None)
    if isinstance(sample, bytes) and not imaging.suffix_of(sample):
        raise HyperframeError(
            "these bytes are not an encoded image. Pass an array instead.", path=name
        )
    samples = as_samples([] if sample is None else [sample])
    if sample is None and shape is None:
        columns = options.get("columns")
        width = None if columns is None or isinstance(columns, str) else len(columns)
        by_kind = {"image": (None, None, width), "points": (None, width or 3)}
        shape = by_kind.get(options.get("kind") or "", (width,) if width else ())
        options["axis_labels"] = None
    if samples.form in ("regular", "ragged"):
        table = (
            len(samples.shape) == 2
            and samples.dtype.kind == "f"
            and 3 <= (samples.shape[1] or 0) <= 9
        )
        # A cloud's size changes from scan to scan; a square table is more likely a matrix.
        cloud = table and samples.shape[0] != samples.shape[1] and not options.get("kind")
        if (
            shape is None
            and samples.shape
            and (cloud or options.get("kind") in ("points", "boxes"))
        ):
            shape = (None, *samples.shape[1:])
        shape = samples.shape if shape is None else tuple(shape)
        samples = ListedSamples([], "ragged" if None in shape else "regular", shape, samples.dtype)
    if sample is None and options.get("columns") is None:
        # These may refer to columns that only the first sample will show.
        options["units"] = options["groups"] = None
    channel = assemble(
        samples, Timebase.ordered(np.empty(0, np.int64)), describe(samples, **options), metadata
    )
    return describe_channel(name, channel) | {"ordered": False}


class _Stream:
    """One channel's buffer and blocks, with a lock and a file handle of its own."""

    def __init__(self, name: str, options: dict[str, Any], file: FileIO) -> None:
        self.name, self.options, self.file = name, options, file
        self.lock = threading.Lock()
        self.description: Description | None = None
        self.blocks: list[Region] = []
        self.count = self.listed = self._rows = self._size = 0
        self.table = NO_REGION
        self._pending: list[tuple[Array, tuple[int, ...], int, int]] = []
        self._received = False

    def add(self, sample: Any, timestamp: int, receive: int | None) -> bool:
        """Buffer one sample, and say whether the buffer is full."""
        description = self.description or _description(self.name, self.options, sample)
        form = description["form"]
        if sample is None or form == "file" or not isinstance(sample, _TYPES.get(form, object)):
            raise HyperframeError(
                f"a {type(sample).__name__} cannot be appended to it.", path=self.name
            )
        if form in ("regular", "ragged"):
            try:
                sample = np.asarray(sample)
                dtype = row_type(description, "values")[0]
            except ValueError:
                raise HyperframeError(
                    "this sample is not a regular array.", path=self.name
                ) from None
            if sample.dtype != dtype and not _can_store_as(sample, dtype):
                raise HyperframeError(
                    f"{self.name} holds {dtype}, which would change this {sample.dtype} sample. "
                    "Give its first sample the type that all will have."
                )
        if self.description and receive is not None and not self._received:
            raise HyperframeError(
                "receive times must be given from the first sample on.", path=self.name
            )
        # Copy the sample, because the sensor's driver may reuse its buffer.
        rows = flatten(sample, description).copy()
        self.description = description
        self._received = self._received or receive is not None
        shape = np.shape(sample) if form == "ragged" else ()
        self._pending.append((rows, shape, timestamp, NO_TIMESTAMP if receive is None else receive))
        self._size += rows.nbytes + 256
        return self._size >= _BUFFER_BYTES

    def spill(self, out: Appender) -> None:
        """Write the buffer as blocks. If that fails, it is kept for another try."""
        if not self._pending or self.description is None:
            return
        values, shapes, timestamps, receives = zip(*self._pending, strict=True)
        ends = self._rows + np.cumsum([len(rows) for rows in values], dtype=np.int64)
        parts = {"values": np.concatenate(values), "timestamps_ns": np.array(timestamps, np.int64)}
        if self.description["form"] != "regular":
            parts["offsets"] = ends if self.count else np.concatenate([[0], ends])
        if self.description["form"] == "ragged" and None in self.description["shape"][1:]:
            parts["shapes"] = np.array(shapes, np.int64)
        if self._received:
            parts["receive_time_ns"] = np.array(receives, np.int64)
        self.blocks += [out.append(rows, PARTS.index(n), self.file) for n, rows in parts.items()]
        self.count += len(values)
        self._rows = int(ends[-1])
        self._pending, self._size = [], 0


def _can_store_as(sample: Array, dtype: np.dtype[Any]) -> bool:
    if dtype.names or sample.dtype.kind not in "biufc":
        return bool(np.can_cast(sample.dtype, dtype, "safe"))
    if dtype.kind in "fc":
        return bool(np.can_cast(sample.dtype, dtype, "same_kind"))
    with np.errstate(invalid="ignore"):
        return sample.dtype.kind != "c" and bool((sample.astype(dtype) == sample).all())


class Writer:
    """Appends samples to a new `.hframe`. Whatever was flushed survives a crash or a full disk.

    Each channel may be fed by its own thread. Others can `load` the file while it grows.
    """

    def __init__(
        self, path: PathLike, metadata: Mapping[str, Any] | None = None, overwrite: bool = False
    ) -> None:
        self.path = as_path(path)
        if self.path.suffix.lower() != ".hframe":
            raise HyperframeError("a Writer writes .hframe. Convert it afterwards.", path=path)
        document = to_bytes({"metadata": json_typed(metadata or {}), "findings": []})
        with staged(self.path, overwrite) as temporary, FileIO(temporary, "x") as file:
            self._out = Appender.create(file)
            self._out.commit(metadata=self._out.append(document))
        with writing(self.path):
            self._out.file = FileIO(self.path, "r+")
        # Lock out editors, whose commits would overwrite the space that this writer uses next.
        try_lock(self._out.file)
        self._streams: dict[str, _Stream] = {}
        self._commit_lock = threading.RLock()
        self._closed = False
        self._pid = os.getpid()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is None:
            self.close()
            return
        # A failure to close must not hide the exception that ended the block.
        with suppress(HyperframeError):
            self.close()

    def add_channel(
        self,
        name: str,
        *,
        kind: str | None = None,
        shape: Sequence[int | None] | None = None,
        axis_labels: Sequence[str] | None = None,
        columns: Sequence[str] | None = None,
        units: str | Sequence[str] | Mapping[str, str] | None = None,
        groups: Mapping[str, Sequence[str | int]] | None = None,
        metadata: Mapping[str, Any] | None = None,
    ) -> None:
        """Describe a channel before its first sample. `None` in `shape` marks a varying size."""
        options = {
            "kind": kind, "shape": shape, "axis_labels": axis_labels, "columns": columns,
            "units": units, "groups": groups, "metadata": json_typed(metadata),
        }  # fmt: skip
        # Validate the options now. An error at the next flush would block every channel.
        _description(name, options, None)
        stream = self._stream(name)
        with stream.lock:
            self._check_open()
            if stream.description:
                raise HyperframeError(f"{name} has samples already. Describe it before the first.")
            stream.options = options

    def _check_open(self) -> None:
        if self._closed or self._pid != os.getpid():
            raise HyperframeError(
                "this Writer is closed, or belongs to another process.", path=self.path
            )

    def _stream(self, name: str) -> _Stream:
        if name not in self._streams:
            if not isinstance(name, str) or not name or "\0" in name:
                raise HyperframeError(f"A channel's name must be non-empty text, not {name!r}.")
            with self._commit_lock, writing(self.path):
                self._check_open()
                if name not in self._streams:
                    self._streams[name] = _Stream(name, {}, FileIO(self.path, "r+"))
        return self._streams[name]

    def append(self, channel: str, sample: Any, timestamp_ns: Any, receive_ns: Any = None) -> None:
        """Add an array, a number, an encoded image, a text or a JSON-typed value."""
        stream = self._stream(channel)
        with stream.lock:
            self._check_open()
            if stream.add(
                sample,
                _timestamp(timestamp_ns),
                None if receive_ns is None else _timestamp(receive_ns),
            ):
                with writing(self.path):
                    stream.spill(self._out)

    def flush(self) -> None:
        """Make everything appended so far durable and visible to readers."""
        with self._commit_lock:
            self._check_open()
            self._commit(last=False)

    def _commit(self, last: bool) -> None:
        with writing(self.path):
            channels = []
            for stream in list(self._streams.values()):
                with stream.lock:
                    stream.spill(self._out)
                    count = stream.count
                    blocks = stream.blocks[0 if last else stream.listed :]
                    description = stream.description if count else None
                if description is None:
                    empty = [(0, 0, 0, PARTS.index("timestamps_ns"))]
                    description = _description(stream.name, stream.options, None)
                    if description["form"] != "regular":
                        empty.append(
                            self._out.append(np.zeros(1, np.int64), PARTS.index("offsets"))
                        )
                        if None in description["shape"][1:]:
                            empty.append((0, 0, 0, PARTS.index("shapes")))
                    channels.append((description, self._out.table(empty)))
                    continue
                if blocks:
                    # A flush lists only its new blocks. The final one lists all, so that the file
                    # opens fast.
                    stream.table = self._out.table(blocks, NO_REGION if last else stream.table)
                    stream.listed += len(blocks)
                channels.append((description | {"count": count}, stream.table))
            if channels:
                self._out.commit(len(channels), index=self._out.index(channels))

    def close(self) -> None:
        with self._commit_lock:
            if self._closed or self._pid != os.getpid():
                return
            self._closed = True
            try:
                self._commit(last=True)
            finally:
                for file in (self._out.file, *(s.file for s in self._streams.values())):
                    file.close()

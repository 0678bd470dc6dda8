"""Recording directly to a `.hframe` file, with one thread per sensor if desired."""

from __future__ import annotations

import os
import threading
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from io import FileIO
from typing import Any, Self

import numpy as np

from hfcore.errors import ConflictError, HyperframeError, reading, writing
from hfcore.model.annotations.edits import json_typed, to_bytes
from hfcore.storage.files import PathLike, as_path, locked, require_writable, staged
from hfcore.storage.hframe_read import HframeFile
from hfcore.storage.hframe_write import Appender
from hfcore.storage.writer_append import continued_streams
from hfcore.storage.writer_stream import Stream, describe_stream
from hfcore.timing.units import LIMIT_NS, time_ns


def _timestamp(value: Any) -> int:
    if isinstance(value, str | np.datetime64):
        return time_ns(value)
    if not isinstance(value, int | np.integer) or abs(int(value)) > LIMIT_NS:
        raise HyperframeError(f"A timestamp must be a whole number of nanoseconds, not {value!r}.")
    return int(value)


class Writer:
    """Appends samples to a `.hframe`. Whatever was flushed survives a crash or a full disk.

    Each channel may be fed by its own thread. Others can `load` the file while it grows. With
    `append`, an existing file is continued, and `metadata` adds to its own.
    """

    def __init__(
        self,
        path: PathLike,
        metadata: Mapping[str, Any] | None = None,
        overwrite: bool = False,
        *,
        append: bool = False,
    ) -> None:
        self.path = as_path(path)
        if self.path.suffix.lower() != ".hframe":
            raise HyperframeError("a Writer writes .hframe. Convert it afterwards.", path=path)
        if append and overwrite:
            raise HyperframeError(
                "append keeps the file and overwrite replaces it. Pass only one.", path=path
            )
        metadata = json_typed(metadata or {})
        if not (append and os.path.lexists(self.path)):
            with staged(self.path, overwrite) as temporary, FileIO(temporary, "x") as file:
                out = Appender.create(file)
                out.commit(metadata=out.append(to_bytes({"metadata": metadata, "findings": []})))
        with ExitStack() as files, writing(self.path):
            self._files = files
            self._continue(metadata)
            self._files = files.pop_all()
        self._commit_lock = threading.RLock()
        self._closed = False
        self._pid = os.getpid()

    def _continue(self, metadata: dict[str, Any]) -> None:
        """Lock the file and take over what it holds. A new file is continued too."""
        require_writable(self.path)
        try:
            # Lock out editors, whose commits would overwrite the space that this writer uses next.
            self._files.enter_context(locked(self.path))
        except ConflictError:
            raise ConflictError(
                "another program is writing it. Wait until that has finished, or write another "
                "file.",
                path=self.path,
            ) from None
        self._identity = self.path.stat()
        with reading(self.path, "an hfviewer recording"):
            stored = HframeFile(self.path)
            document = stored.document()
            self._streams = continued_streams(stored, self._open)
            self._episodes = len(document.get("episodes", ()))
            updated = to_bytes(document | {"metadata": document["metadata"] | metadata})
        self._out = Appender(self._open(), stored.order, np.array([stored.slot]))
        if updated != to_bytes(document):
            self._out.commit(metadata=self._out.append(updated))

    def _open(self) -> FileIO:
        """Another handle on the locked file, which the path may no longer lead to."""
        file = self._files.enter_context(FileIO(self.path, "r+"))
        if not os.path.samestat(os.fstat(file.fileno()), self._identity):
            raise ConflictError(
                "another file has replaced it. Close this Writer and start a new one.",
                path=self.path,
            )
        return file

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
        describe_stream(name, options, None)
        stream = self._stream(name)
        with stream.lock:
            self._check_open()
            stream.describe(options)

    def _check_open(self) -> None:
        if self._closed or self._pid != os.getpid():
            raise HyperframeError(
                "this Writer is closed, or belongs to another process.", path=self.path
            )

    def _stream(self, name: str) -> Stream:
        if name not in self._streams:
            if not isinstance(name, str) or not name or "\0" in name:
                raise HyperframeError(f"A channel's name must be non-empty text, not {name!r}.")
            with self._commit_lock, writing(self.path):
                self._check_open()
                if name not in self._streams:
                    self._streams[name] = Stream(name, self._open(), [None] * self._episodes)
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
            channels = [stream.entry(self._out, last) for stream in list(self._streams.values())]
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
                self._files.close()

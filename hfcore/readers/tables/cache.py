"""Keeping a large table on disk as arrays, so that it is parsed once and not held in memory."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import numpy as np

from hfcore.model.finding import Finding
from hfcore.readers import caches
from hfcore.readers.base import Options
from hfcore.readers.tables.table import Column
from hfcore.readers.tables.timed import TimedFile, TimedTable
from hfcore.storage.files import digest
from hfcore.timing.units import Array

CACHED_BYTES = 2**23
"""A smaller file is parsed in a fraction of a second."""
_VERSION = 1
"""Raise it when a table would be read differently."""
_OPTIONS = ("rate", "time_column", "timestamp_unit", "encoding", "date_order", "decimal_mark")
_CLASSES = {kind.__name__: kind for kind in (TimedFile, TimedTable, Column)}


def _to_json(value: Any, arrays: list[Array]) -> Any:
    """Every dict and object becomes its type's name and its content. Arrays are set aside."""
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list | tuple):
        return [_to_json(item, arrays) for item in value]
    if isinstance(value, dict):
        return {"dict": value}
    if isinstance(value, Finding):
        return {"Finding": asdict(value)}
    if (name := type(value).__name__) in _CLASSES:
        return {name: [_to_json(getattr(value, field.name), arrays) for field in fields(value)]}
    is_arrow = not isinstance(value, np.ndarray)
    arrays.append(_arrow_bytes(value) if is_arrow else value)
    return {"arrow" if is_arrow else "array": None}


def _from_json(value: Any, arrays: Iterator[Array]) -> Any:
    if isinstance(value, list):
        return [_from_json(item, arrays) for item in value]
    if not isinstance(value, dict):
        return value
    ((kind, content),) = value.items()
    if kind in _CLASSES:
        return _CLASSES[kind](*_from_json(content, arrays))
    if kind == "Finding":
        return Finding(**content)
    if kind == "arrow":
        return _arrow_array(next(arrays))
    return next(arrays) if kind == "array" else content


def _arrow_bytes(column: Any) -> Array:
    import pyarrow as pa

    table, sink = pa.table([column], ["cells"]), pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table.combine_chunks())
    return np.frombuffer(sink.getvalue(), np.uint8)


def _arrow_array(data: Array) -> Any:
    import pyarrow as pa

    column = pa.ipc.open_stream(pa.py_buffer(data)).read_all().column(0)
    return column.chunk(0) if column.num_chunks == 1 else column


def cached(
    path: Path, options: Options, in_folder: bool, parse: Callable[[], TimedFile]
) -> TimedFile:
    stat = path.stat()
    if stat.st_size < CACHED_BYTES:
        return parse()
    settings = [getattr(options, name) for name in _OPTIONS]
    # A copy can keep the size and mtime of the file that it replaces, but not its ctime.
    version = [_VERSION, stat.st_ctime_ns, in_folder and options.time_column]
    key = f"{caches.identity([path])}.{digest(version, settings)}.table"
    if kept := caches.recall(key):
        document, arrays = kept
    else:
        arrays = []
        document = _to_json(parse(), arrays)
        arrays = caches.remember(key, document, arrays)
    file: TimedFile = _from_json(document, iter(arrays))
    return file

"""Reading a ROS 2 bag's SQLite file. Here, a block of the index is a range of row ids."""

from __future__ import annotations

import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import numpy as np

from hfcore.errors import Progress, SampleError
from hfcore.model.sources import Handle
from hfcore.readers.logs.index import (
    QOS,
    RECEIVE_SHIFT,
    TYPE_HASH,
    Block,
    Connection,
    Entries,
    Index,
    Record,
    Topic,
    gone,
    is_latched,
    noted_shift_ns,
)
from hfcore.timing.units import Array, counted

MAGIC = b"SQLite format 3\0"
_BLOCK_ROWS = 2**15
_QUERY_ROWS = 500
_ENTRY = np.dtype([("ns", "<i8"), ("offset", "<i8")])


def connect(path: Path) -> sqlite3.Connection:
    # Unless told that the file is immutable, SQLite makes -wal and -shm files beside it.
    uri = f"{path.as_uri()}?mode=ro&immutable=1"
    database = sqlite3.connect(uri, uri=True, check_same_thread=False)
    # This lets a file that is shorter than its header says be read as far as it goes.
    database.execute("PRAGMA writable_schema=ON")
    database.execute("PRAGMA trusted_schema=OFF")
    return database


def is_bag(path: Path) -> bool:
    with closing(connect(path)) as database:
        tables = database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
        return {"topics", "messages"} <= {name for (name,) in tables}


def _connections(database: sqlite3.Connection) -> dict[int, Connection]:
    definitions = {}
    with suppress(sqlite3.Error):  # Bags from before ROS 2 Iron have no message definitions.
        query = "SELECT topic_type, encoded_message_definition, encoding FROM message_definitions"
        definitions = {kind: (text.encode(), form) for kind, text, form in database.execute(query)}
    cursor = database.execute("SELECT * FROM topics")
    connections = {}
    for values in cursor:
        row = dict(zip((column[0] for column in cursor.description), values, strict=True))
        schema, form = definitions.get(row["type"], (b"", ""))
        details = {QOS: row.get(QOS) or ""}
        if type_hash := row.get("type_description_hash"):
            details[TYPE_HASH] = type_hash
        if noted_shift_ns(row) is not None:
            details[RECEIVE_SHIFT] = str(row[RECEIVE_SHIFT])
        encoding = row["serialization_format"] or "cdr"
        topic = Topic(
            row["name"],
            row["type"],
            encoding,
            schema,
            form,
            is_latched(details[QOS]),
            noted_shift_ns(row),
        )
        connections[row["id"]] = Connection(topic, tuple(details.items()))
    return connections


def _read_block(database: sqlite3.Connection, first: int) -> tuple[Array, bool]:
    """The id, topic id and timestamp of each message in a block, and whether it is damaged."""
    rows = "FROM messages WHERE id >= ? AND id < ?"
    bounds = (first, first + _BLOCK_ROWS)
    try:
        # Fetching one string per column is several times faster than one tuple per row.
        joined = "group_concat(id), group_concat(topic_id), group_concat(timestamp)"
        texts = database.execute(f"SELECT {joined} {rows}", bounds).fetchone()
        return np.stack([np.fromstring(text or "", np.int64, sep=",") for text in texts], 1), False
    except (sqlite3.DatabaseError, ValueError):
        found = []
        with suppress(sqlite3.DatabaseError):
            for row in database.execute(f"SELECT id, topic_id, timestamp {rows}", bounds):
                if all(isinstance(value, int) for value in row):
                    found.append(row)
        return np.array(found, np.int64).reshape(-1, 3), True


def read_index(path: Path, progress: Progress) -> Index:
    index = Index()
    entries = defaultdict[int, Entries](Entries)
    with closing(connect(path)) as database:
        index.connections = _connections(database)
        last = 0
        start = 0
        damaged = False
        with suppress(sqlite3.DatabaseError):
            last = database.execute("SELECT max(id) FROM messages").fetchone()[0] or 0
        while True:
            try:
                query = "SELECT min(id) FROM messages WHERE id >= ?"
                (first,) = database.execute(query, (start,)).fetchone()
            except sqlite3.DatabaseError:
                first, damaged = None, True
            if first is None:
                break
            progress(first, max(last, first))
            rows, broken = _read_block(database, first)
            rows = rows[np.argsort(rows[:, 1], kind="stable")]
            pairs = np.stack([rows[:, 2], rows[:, 0] - first], 1)
            numbers, starts = np.unique(rows[:, 1], return_index=True)
            for number, part in zip(numbers.tolist(), np.split(pairs, starts[1:]), strict=False):
                entries[number].add(len(index.blocks), part.tobytes())
            index.blocks.append(Block(first, 0, 0))
            start = first + _BLOCK_ROWS
            damaged = damaged or broken
    index.streams = [
        entries.pop(n, Entries()).stream(c.topic, _ENTRY) for n, c in index.connections.items()
    ]
    if orphans := sum(len(rest.data) // _ENTRY.itemsize for rest in entries.values()):
        index.losses.append(f"has {counted(orphans, 'message')} of no known topic, left out")
    if damaged:
        index.losses.append("is cut short or damaged: the messages in the damaged part are lost")
    return index


def _connect_again(path: Path) -> sqlite3.Connection:
    if not path.is_file():
        raise gone(path)
    return connect(path)


class Rows:
    """Reads messages by row id. SQLite has no checksums, so `verify` changes nothing."""

    def __init__(self, path: Path) -> None:
        self._database = Handle(lambda: _connect_again(path))

    def message(self, block: Block, offset: int, verify: bool) -> Any:
        try:
            with self._database as database:
                query = "SELECT data FROM messages WHERE id = ?"
                return memoryview(database.execute(query, (block.start + offset,)).fetchone()[0])
        except (sqlite3.Error, TypeError) as error:
            raise SampleError(f"The message is damaged ({error}).") from error

    def each(self, block: Block, offsets: Array, verify: bool) -> Iterator[Any]:
        for offset in offsets.tolist():
            try:
                yield self.message(block, offset, verify)
            except SampleError:
                yield None

    def records(self, block: Block, offsets: Array) -> Iterator[Record | None]:
        for row in (offsets + block.start).tolist():
            found = None
            with suppress(sqlite3.Error), self._database as database:
                query = "SELECT topic_id, data FROM messages WHERE id = ?"
                found = database.execute(query, (row,)).fetchone()
            yield (found[0], found[1], None, 0) if found and isinstance(found[1], bytes) else None

    def heads(self, block: Block, offsets: Array, out: Array, lengths: Array, verify: bool) -> None:
        size = out.shape[1]
        for at in range(0, len(offsets), _QUERY_ROWS):
            ids = offsets[at : at + _QUERY_ROWS] + block.start
            query = (
                f"SELECT id, length(data), substr(data, 1, {size}) FROM messages "
                f"WHERE id IN ({','.join(map(str, ids.tolist()))})"
            )
            found: list[Any] = []
            with suppress(sqlite3.Error), self._database as database:
                found.extend(database.execute(query))
            found = [row for row in found if isinstance(row[2], bytes)]
            rows = at + np.searchsorted(ids, [row[0] for row in found])
            lengths[rows] = [row[1] for row in found]
            joined = b"".join([row[2].ljust(size, b"\0") for row in found])
            out[rows] = np.frombuffer(joined, np.uint8).reshape(-1, size)

"""The files that messages are written to: MCAP, a ROS 1 bag, and a ROS 2 bag's SQLite file."""

from __future__ import annotations

from abc import ABC, abstractmethod
from io import BytesIO
from pathlib import Path
from typing import Any
from urllib.parse import quote

from mcap.records import Attachment, Metadata
from mcap.writer import CompressionType, Writer
from rosbags import interfaces, rosbag1
from rosbags.rosbag1.reader import Header
from rosbags.rosbag1.writer import Header as WritableHeader
from rosbags.rosbag2.enums import CompressionMode
from rosbags.rosbag2.storage_sqlite3 import Sqlite3Writer
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.msg import normalize_msgtype

from hfcore.readers.logs.index import QOS, RECEIVE_SHIFT, TYPE_HASH, Connection

Entry = tuple[int, int, Any, int, int]
"""A message's log time, its connection's number in the output, bytes, publish time and sequence."""


class LogOutput(ABC):
    def __init__(self) -> None:
        self.connections: dict[Connection, int] = {}

    def number_of(self, connection: Connection) -> int:
        """The parts of a split log repeat their connections, and each is written once."""
        if connection not in self.connections:
            self._add(connection)
            self.connections[connection] = len(self.connections)
        return self.connections[connection]

    @abstractmethod
    def _add(self, connection: Connection) -> None: ...

    @abstractmethod
    def write(
        self, log_ns: int, number: int, data: Any, publish_ns: int, sequence: int
    ) -> None: ...

    @abstractmethod
    def finish(self) -> None: ...

    @abstractmethod
    def close(self) -> None:
        """Release the file, whether or not it is finished."""


class McapOutput(LogOutput):
    def __init__(self, path: Path, profile: str, compression: str) -> None:
        super().__init__()
        kinds = {"": CompressionType.NONE, "lz4": CompressionType.LZ4}
        self._file = path.open("xb")
        self._writer = Writer(self._file, compression=kinds.get(compression, CompressionType.ZSTD))
        self._writer.start(profile)
        self._schemas: dict[tuple[str, str, bytes], int] = {("", "", b""): 0}
        self._channels: list[int] = []

    def _add(self, connection: Connection) -> None:
        topic = connection.topic
        schema = topic.type, topic.schema_encoding, topic.schema
        if schema not in self._schemas:
            self._schemas[schema] = self._writer.register_schema(*schema)
        details = dict(connection.details)
        if details.get("latching") in ("0", "1"):  # MCAP's profile for ROS 1 spells it out.
            details["latching"] = "true" if details["latching"] == "1" else "false"
        self._channels.append(
            self._writer.register_channel(
                topic.name, topic.encoding, self._schemas[schema], details
            )
        )

    def add_extra(self, record: Attachment | Metadata) -> None:
        if isinstance(record, Metadata):
            self._writer.add_metadata(record.name, record.metadata)
        else:
            self._writer.add_attachment(**vars(record))

    def write(self, log_ns: int, number: int, data: Any, publish_ns: int, sequence: int) -> None:
        self._writer.add_message(self._channels[number], log_ns, data, publish_ns, sequence)

    def finish(self) -> None:
        self._writer.finish()  # type: ignore[no-untyped-call]

    def close(self) -> None:
        self._file.close()


class _BagWriter(rosbag1.Writer):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.noted_shifts: dict[int, str] = {}

    def write_connection(self, connection: Any, bio: Any) -> None:  # type: ignore[override]
        """A connection's header may have any fields, and the library writes only the usual ones."""
        super().write_connection(connection, record := BytesIO())
        record.seek(0)
        outer, fields = Header.read(record), Header.read(record)
        if shift := self.noted_shifts.get(connection.id):
            fields[RECEIVE_SHIFT] = shift.encode()
        for part in (outer, fields):
            WritableHeader(part).write(bio)

    def write_chunk(self, chunk: Any) -> None:
        """The library keeps every message's index entry, though it now only counts them."""
        super().write_chunk(chunk)
        chunk.connections = {key: range(len(listed)) for key, listed in chunk.connections.items()}


def _md5sum(type: str, definition: str) -> str:
    store = get_typestore(Stores.EMPTY)
    store.register(get_types_from_msg(definition, type))
    return store.generate_msgdef(type)[1]


class Bag1Output(LogOutput):
    def __init__(self, path: Path, compression: str) -> None:
        super().__init__()
        self._writer = _BagWriter(path)
        if compression:
            kinds = _BagWriter.CompressionFormat
            self._writer.set_compression(kinds.BZ2 if compression == "bz2" else kinds.LZ4)
        self._writer.open()
        self._added: list[Any] = []
        self._declared: dict[tuple[Any, ...], Any] = {}

    def _add(self, connection: Connection) -> None:
        topic, details = connection.topic, dict(connection.details)
        type, definition = normalize_msgtype(topic.type), topic.schema.decode(errors="replace")
        latching = details.get("latching")
        facts: dict[str, Any] = {
            "msgdef": definition,
            "md5sum": details.get("md5sum") or _md5sum(type, definition),
            "callerid": details.get("callerid"),
            "latching": int(latching in ("1", "true")) if latching else None,
        }
        # Connections that differ only in other details are one in a bag.
        key = (topic.name, type, *facts.values())
        if key not in self._declared:
            self._writer.noted_shifts[len(self._declared)] = details.get(RECEIVE_SHIFT, "")
            self._declared[key] = self._writer.add_connection(topic.name, type, **facts)
        self._added.append(self._declared[key])

    def write(self, log_ns: int, number: int, data: Any, publish_ns: int, sequence: int) -> None:
        self._writer.write(self._added[number], log_ns, data)

    def finish(self) -> None:
        self._writer.close()

    def close(self) -> None:
        self._writer.abort()


class SqliteOutput(LogOutput):
    """It uses rosbags' storage class, because its `Writer` takes no type without a definition."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self._path = path
        # The library names the file after its folder, and opens that path as a URI.
        self._writer = Sqlite3Writer(Path(quote(path.parent.as_posix())), CompressionMode.NONE)
        self._added: list[interfaces.Connection] = []
        self._defined: set[str] = set()
        self.bag_metadata = (0, "")
        """The version and the text of the bag's metadata, which this file repeats."""

    def _add(self, connection: Connection) -> None:
        topic, details = connection.topic, dict(connection.details)
        forms = interfaces.MessageDefinitionFormat
        form = forms.IDL if "idl" in topic.schema_encoding else forms.MSG
        added = interfaces.Connection(
            len(self._added) + 1,
            topic.name,
            topic.type,
            interfaces.MessageDefinition(form, topic.schema.decode(errors="replace")),
            details.get(TYPE_HASH, ""),
            0,
            interfaces.ConnectionExtRosbag2(topic.encoding, []),
            self,
        )
        if topic.schema_encoding not in ("", "unknown") and topic.type not in self._defined:
            self._defined.add(topic.type)
            self._writer.add_msgtype(added)
        self._writer.add_connection(added, details.get(QOS, ""))
        self._added.append(added)

    def write(self, log_ns: int, number: int, data: Any, publish_ns: int, sequence: int) -> None:
        self._writer.write(self._added[number], log_ns, data)

    def finish(self) -> None:
        noted = [(dict(c.details).get(RECEIVE_SHIFT), n + 1) for c, n in self.connections.items()]
        if any(shift for shift, _ in noted):
            database = self._writer.conn
            database.execute(f"ALTER TABLE topics ADD COLUMN {RECEIVE_SHIFT} TEXT")
            database.executemany(f"UPDATE topics SET {RECEIVE_SHIFT} = ? WHERE id = ?", noted)
        self._writer.close(*self.bag_metadata)
        self._path.with_name(f"{self._path.parent.name}.db3").rename(self._path)

    def close(self) -> None:
        self._writer.conn.close()

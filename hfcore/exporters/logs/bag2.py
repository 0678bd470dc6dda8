"""A ROS 2 bag: a folder with one MCAP or SQLite file, and `metadata.yaml`."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from hfcore.errors import HyperframeError
from hfcore.exporters.logs.outputs import LogOutput, SqliteOutput
from hfcore.readers.logs.index import QOS, TYPE_HASH, Connection
from hfcore.text.encoding import read_text
from hfcore.text.yaml_files import load_yaml

_METADATA = "metadata.yaml"
_ROOT = "rosbag2_bagfile_information"
_CARRIED = ("custom_data", "ros_distro")


def has_named_qos(connections: Iterable[Connection]) -> bool:
    """Whether the policies are named, as from version 9 on. Humble reads only numbered ones."""
    return any(re.search(r"durability: *[a-z]", dict(c.details).get(QOS, "")) for c in connections)


def carried_metadata(source: Path | None) -> dict[str, Any]:
    """What the recorder noted in a source bag's metadata, and no file of the bag repeats."""
    with suppress(HyperframeError, OSError, yaml.YAMLError, LookupError, TypeError):
        if source is not None:
            folder = source.parent if source.name == _METADATA else source
            known = load_yaml(read_text(folder / _METADATA))[_ROOT]
            return {key: known[key] for key in _CARRIED if key in known}
    return {}


class Bag2Output(LogOutput):
    def __init__(self, file: Path, storage: LogOutput, carried: dict[str, Any]) -> None:
        super().__init__()
        self.storage = storage
        self._file = file
        self._carried = carried
        self._counts: Counter[int] = Counter()
        self._first_ns = 2**63 - 1
        self._last_ns = 0

    def _add(self, connection: Connection) -> None:
        self.storage.number_of(connection)

    def write(self, log_ns: int, number: int, data: Any, publish_ns: int, sequence: int) -> None:
        self.storage.write(log_ns, number, data, publish_ns, sequence)
        self._counts[number] += 1
        self._first_ns = min(self._first_ns, log_ns)
        self._last_ns = max(self._last_ns, log_ns)

    def _topic(self, connection: Connection, named_qos: bool) -> dict[str, Any]:
        details = dict(connection.details)
        qos = details.get(QOS, "")
        return {
            "name": connection.topic.name,
            "type": connection.topic.type,
            "serialization_format": connection.topic.encoding,
            QOS: (load_yaml(qos) or []) if named_qos else qos,
            "type_description_hash": details.get(TYPE_HASH, ""),
        }

    def finish(self) -> None:
        named_qos = has_named_qos(self.connections)
        version = 9 if named_qos else 8
        totals = {
            "starting_time": {"nanoseconds_since_epoch": self._first_ns},
            "duration": {"nanoseconds": max(self._last_ns - self._first_ns, 0)},
            "message_count": self._counts.total(),
        }
        document = {
            "version": version,
            "storage_identifier": "sqlite3" if self._file.suffix == ".db3" else "mcap",
            **totals,
            "topics_with_message_count": [
                {"topic_metadata": self._topic(known, named_qos), "message_count": self._counts[n]}
                for known, n in self.connections.items()
            ],
            "compression_format": "",
            "compression_mode": "",
            "relative_file_paths": [self._file.name],
            "files": [{"path": self._file.name, **totals}],
            "custom_data": None,
            "ros_distro": "",
        } | self._carried
        if isinstance(self.storage, SqliteOutput):
            self.storage.bag_metadata = version, _as_yaml(document)
        self.storage.finish()
        self._file.with_name(_METADATA).write_text(_as_yaml({_ROOT: document}), "utf-8")

    def close(self) -> None:
        self.storage.close()


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def _as_yaml(document: dict[str, Any]) -> str:
    return yaml.dump(document, Dumper=_Dumper, sort_keys=False)

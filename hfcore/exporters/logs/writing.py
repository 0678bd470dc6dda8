"""Write the contents of a recording, or of its episodes in turn, into one log."""

from __future__ import annotations

import heapq
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from operator import itemgetter
from pathlib import Path

import numpy as np
from mcap.records import Header

from hfcore.errors import HyperframeError, SampleError
from hfcore.exporters.base import NativeRateJob
from hfcore.exporters.logs.bag2 import Bag2Output, carried_metadata, has_named_qos
from hfcore.exporters.logs.contents import Contents
from hfcore.exporters.logs.converting import STRING, NewTopic
from hfcore.exporters.logs.copying import Copier
from hfcore.exporters.logs.outputs import Bag1Output, Entry, LogOutput, McapOutput, SqliteOutput
from hfcore.exporters.logs.ros_messages import Encoder
from hfcore.model import calibration
from hfcore.model.frame_data import extent
from hfcore.readers.logs.log import Log
from hfcore.readers.logs.mcap_extras import extras
from hfcore.storage.files import safe_names
from hfcore.timing.units import SECOND, counted

_ENCODINGS = {"rosbag1": "ros1", "rosbag2": "cdr"}
_ENCODING_NAMES = {"ros1": "ROS 1", "cdr": "ROS 2"}
_MESSAGES_PER_TICK = 1024
_BYTES_PER_TICK = 2**23


def _require_encoding(container: str, encodings: set[str]) -> None:
    wanted = _ENCODINGS.get(container)
    if wanted and (others := sorted(encodings - {wanted})):
        found = _ENCODING_NAMES.get(others[0], others[0])
        raise HyperframeError(
            f"A {_ENCODING_NAMES[wanted]} bag cannot hold this log's {found} messages, which are "
            "copied unchanged. Set --format to mcap.",
            options=["format"],
        )


def _mcap_files(logs: Sequence[Log]) -> list[Path]:
    return [path for log in logs for path, container in log.paths if container == "mcap"]


def _profile(logs: Sequence[Log], encodings: set[str]) -> str:
    """The source's own if it is one MCAP log, and otherwise the one that fits the messages."""
    if len(logs) == 1 and (files := _mcap_files(logs)):
        with suppress(SampleError):
            if isinstance(first := next(extras(files[0]), None), Header):
                return first.profile
    return "ros1" if encodings == {"ros1"} else "ros2" if encodings <= {"cdr"} else ""


def _open(container: str, job: NativeRateJob, logs: Sequence[Log], profile: str) -> LogOutput:
    """A log keeps its compression, and a ROS 2 bag its kind of storage."""
    compression = logs[0].compression if logs else "zstd"
    if container == "rosbag1":
        return Bag1Output(job.out, compression if logs else "")
    if container == "mcap":
        return McapOutput(job.out, profile, compression)
    job.out.mkdir()
    stem = safe_names([job.name], readable=True)[job.name]
    storage: LogOutput
    if logs and logs[0].containers == {"sqlite"}:
        file = job.out / f"{stem}_0.db3"
        storage = SqliteOutput(file)
    else:
        file = job.out / f"{stem}_0.mcap"
        storage = McapOutput(file, "ros2", compression)
    source = next(iter(next(iter(job.sources.values())).context.paths), None)
    return Bag2Output(file, storage, carried_metadata(source))


def _copy_extras(job: NativeRateJob, logs: Sequence[Log], storage: LogOutput) -> None:
    left_out = 0
    for path in _mcap_files(logs):
        try:
            for record in extras(path):
                if isinstance(record, Header):
                    continue
                if isinstance(storage, McapOutput):
                    storage.add_extra(record)
                else:
                    left_out += 1
        except SampleError:
            job.note(f"Any attachments and metadata after the damage in {path.name} are lost.")
    if left_out:
        job.note(f"A bag has no place for {counted(left_out, 'attachment or metadata record')}.")


def _shifts_ns(job: NativeRateJob, contents: dict[str, Contents]) -> dict[str, int]:
    """Whole seconds that put each converted episode after zero and after the one before it."""
    shifts_ns = dict.fromkeys(contents, 0)
    free_ns = 0
    mounts = []
    for name, own in contents.items():
        if own.copies or not own.message_count:
            continue
        start_ns, stop_ns = extent(own.converted.channels)
        shifts_ns[name] = max(-((start_ns - free_ns) // SECOND), 0) * SECOND
        free_ns = stop_ns + shifts_ns[name]
        mounts.append(
            {n: c.metadata.get(calibration.KEY) for n, c in own.converted.channels.items()}
        )
    for mount in mounts[1:]:
        if any(mounts[0].get(name, found) != found for name, found in mount.items()):
            raise HyperframeError(
                "The episodes differ in their calibration, and a log has one. Choose an --episode.",
                options=["episode"],
            )
    if any(shifts_ns.values()):
        job.manifest["time_shifts_ns"] = shifts_ns
        if len(contents) > 1:
            job.note("The episodes follow one another, and the topic /episode names each.")
        else:
            seconds = max(shifts_ns.values()) // SECOND
            job.note(f"All times were moved {seconds} s later, because a log has none before zero.")
    return shifts_ns


def _new_entries(topic: NewTopic, encoder: Encoder, output: LogOutput) -> Iterator[Entry]:
    number = output.number_of(encoder.connection(topic.name, topic.type, topic.latched))
    pairs = zip(map(int, topic.log_ns), topic.payloads, strict=True)
    return ((log_ns, number, data, log_ns, 0) for log_ns, data in pairs if data is not None)


def _write_entries(job: NativeRateJob, streams: list[Iterator[Entry]], output: LogOutput) -> int:
    count = size = reported = 0
    for entry in heapq.merge(*streams, key=itemgetter(0)):
        output.write(*entry)
        count += 1
        size += len(entry[2])
        if count - reported == _MESSAGES_PER_TICK or size > _BYTES_PER_TICK:
            job.tick(count - reported)
            reported, size = count, 0
    return count


def write_log(container: str, job: NativeRateJob) -> None:
    contents = {name: Contents(frame, job.recipe) for name, frame in job.sources.items()}
    copiers = {name: list(map(Copier, own.copies)) for name, own in contents.items()}
    every = [copier for own in copiers.values() for copier in own]
    connections = [connection for copier in every for connection in copier.connections]
    encodings = {connection.topic.encoding for connection in connections}
    _require_encoding(container, encodings)
    logs = [copier.copy.log for copier in every]
    encoder = Encoder(container == "rosbag1" or encodings == {"ros1"}, has_named_qos(connections))
    shifts_ns = _shifts_ns(job, contents)
    written = 0
    with closing(_open(container, job, logs, _profile(logs, encodings))) as output:
        storage = output.storage if isinstance(output, Bag2Output) else output
        _copy_extras(job, logs, storage)
        for name, own in contents.items():
            topics = own.new_topics(encoder, job, shifts_ns[name])
            if len(contents) > 1 and topics and not own.copies:
                start_ns = np.array([extent(own.converted.channels)[0] + shifts_ns[name]])
                payload = encoder.encode(STRING, {"data": name})
                topics.insert(0, NewTopic("/episode", STRING, start_ns, [payload], latched=True))
            # A reader that finds some definitions expects them all.
            add_definitions = bool(topics) or isinstance(storage, McapOutput)
            streams = [copier.entries(output, add_definitions) for copier in copiers[name]]
            streams += [_new_entries(topic, encoder, output) for topic in topics]
            written += _write_entries(job, streams, output)
            for note in [*own.notes, *(n for copier in copiers[name] for n in copier.notes())]:
                job.note(note)
        output.finish()
    job.manifest["frames"] = written

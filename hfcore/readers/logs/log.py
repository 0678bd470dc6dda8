"""A log made of one or more files: its topics, and access to their messages by position."""

from __future__ import annotations

import base64
import shutil
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import asdict, replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from hfcore.errors import (
    CancelledError,
    HyperframeError,
    Progress,
    SampleError,
    no_progress,
    reading,
    reason_of,
    refusal,
)
from hfcore.model.source_file import WatchedGrowingFile, held_if_possible
from hfcore.readers import caches
from hfcore.readers.base import head_of
from hfcore.readers.logs import bag_file, mcap_file, sqlite_file
from hfcore.readers.logs.chunks import Chunks
from hfcore.readers.logs.compression import (
    CHUNK_LIMIT,
    COMPRESSIONS,
    chunk_limit,
    is_zstd,
    unzip_file,
)
from hfcore.readers.logs.index import (
    LARGE_BYTES,
    MAX_TOPICS,
    OFFSET_BITS,
    OFFSET_MASK,
    Block,
    Connection,
    Index,
    Record,
    Stream,
    Topic,
    in_file_order,
)
from hfcore.storage.files import digest, staged
from hfcore.timing.units import Array, counted

CACHED_BYTES = 2**21
_CACHE_VERSION = 3
"""Raise it when what is cached about a log changes its form or its meaning."""
_MAX_WAL_REPLAY_BYTES = 2**30
_CONTAINERS: dict[str, Any] = {"mcap": mcap_file, "bag": bag_file, "sqlite": sqlite_file}


def container_of(path: Path) -> str | None:
    head = head_of(path, 16)
    return next((name for name, file in _CONTAINERS.items() if head.startswith(file.MAGIC)), None)


def key_of(files: Sequence[Path]) -> str:
    journals = filter(None, map(_journal, files))
    return f"{caches.identity([*files, *journals])}-{_CACHE_VERSION}"


def _journal(path: Path) -> Path | None:
    """The write-ahead log that a crashed recorder left beside its SQLite file, if any."""
    journal = path.with_name(path.name + "-wal")
    return journal if journal.is_file() and journal.stat().st_size else None


def _readable_path(path: Path, progress: Progress) -> Path:
    """The file itself or, if it cannot be read in place, a readable copy in the cache."""
    journal = _journal(path)
    size = path.stat().st_size
    packed = is_zstd(head_of(path, 4))
    if not packed and not (journal and size <= _MAX_WAL_REPLAY_BYTES):
        return path
    copy = caches.place_for(f"{key_of([path])}.copy")
    if copy.is_file():
        return copy
    with staged(copy, overwrite=True) as temporary:
        if packed:
            unzip_file(path, temporary, progress)
        elif journal:
            shutil.copyfile(path, temporary)
            shutil.copyfile(journal, f"{temporary}-wal")
            with closing(sqlite3.connect(temporary)) as database:
                database.execute("PRAGMA journal_mode=DELETE")
    caches.prune(keep=copy.name)
    return copy


def _index(path: Path, progress: Progress) -> tuple[Path, str, Index]:
    with reading(path, "a log"):
        usable = _readable_path(path, progress)
        container = container_of(usable)
        if container is None:
            raise refusal(
                path,
                "it does not begin as an MCAP file or a ROS bag does. "
                "Check that it is the right file, or copy it again.",
            )
        index: Index = _CONTAINERS[container].read_index(usable, progress)
    if usable == path and _journal(path):
        index.losses.append("has a -wal file whose messages are not read; `sqlite3` can merge it")
    return usable, container, index


def _oversized_chunks(index: Index) -> list[str]:
    count = sum(bool(b.compression) and b.size > chunk_limit(b.stored) for b in index.blocks)
    text = f"has {counted(count, 'chunk')} past the limit on unpacked size ({CHUNK_LIMIT})"
    return [f"{text}, left out. Rewrite it with smaller chunks"] if count else []


def _failed_checksums(path: Path, container: str, index: Index) -> list[int]:
    """The starts of the chunks that fail their checksum. A large file's are found when read."""
    failed = []
    if container == "mcap" and sum(block.size for block in index.blocks) < LARGE_BYTES:
        chunks = Chunks(WatchedGrowingFile(path), container)
        for block in index.blocks:
            with suppress(SampleError):  # The messages of such a chunk are reported as damaged.
                if not chunks.is_intact(block):
                    failed.append(block.start)
    return failed


def _merge_streams(parts: list[Stream]) -> Stream:
    """One topic's messages from all its files and publishers, which may define its type apart."""
    if len(parts) == 1:
        return parts[0]
    by_definition: dict[Topic, list[Array]] = {}
    for part in sorted(parts, key=lambda part: len(part.where) == 0):
        if len(part.where) or not by_definition:
            by_definition.setdefault(part.topic, []).append(part.where)
    topic, *others = by_definition
    topic = replace(topic, latched=all(part.topic.latched for part in parts))
    times = np.concatenate([part.receive_ns for part in parts])
    merged = in_file_order(topic, times, np.concatenate([part.where for part in parts]))
    variants = tuple((other, np.sort(np.concatenate(by_definition[other]))) for other in others)
    return replace(merged, variants=variants)


def _topic_to_json(topic: Topic) -> dict[str, Any]:
    return asdict(topic) | {"schema": base64.b64encode(topic.schema).decode()}


def _topic_from_json(facts: Any) -> Topic:
    return Topic(**facts | {"schema": base64.b64decode(facts["schema"])})


def _by_block(where: Array) -> Iterator[tuple[int, slice]]:
    """The number of each block that ascending positions lie in, and which of them do."""
    numbers = where >> OFFSET_BITS
    edges = [*np.flatnonzero(np.diff(numbers, prepend=-1)).tolist(), len(where)]
    for start, stop in pairwise(edges):
        yield int(numbers[start]), slice(start, stop)


def _open(path: str, container: str, failed: list[int]) -> tuple[WatchedGrowingFile, Any]:
    """A file, which may grow while it is recorded, and the reader of its messages."""
    if container == "sqlite":  # SQLite opens it by its path, again in each process.
        return WatchedGrowingFile(Path(path)), sqlite_file.Rows(Path(path))
    file = held_if_possible(Path(path))
    return file, Chunks(file, container, failed)


class Log:
    """An indexed log.

    `streams` has one entry per topic, or several if a topic has several types.
    """

    def __init__(self, files: Sequence[Path], progress: Progress) -> None:
        self.key = key_of(files)
        self.size = sum(file.stat().st_size for file in files)
        self.streams: dict[str, Stream] = {}
        self.losses: list[str] = []
        self.notes: list[str] = []
        self.skipped: list[str] = []
        """The streams that give no channel, because they cannot be decoded."""
        self.receive_shifts_ns: dict[str, int] = {}
        """By stream, what was added to its receive times to put it on the sensors' clock."""
        self._supplied: dict[Topic, Topic | HyperframeError] = {}
        """For a topic that lacks definitions, the one that has them, or why there is none."""
        self._verifies = True
        """Whether reading a message checks its chunk's checksum."""
        self._files: list[tuple[str, str, list[int]]] = []
        """Each file's readable path, its container, and the chunks that fail their checksum."""
        self._blocks: Array
        if not self._load_from_cache():
            self._read(files, progress)
            if self.size >= CACHED_BYTES:
                self._save_to_cache()
        self.containers = {container for _, container, _ in self._files}
        self._readers = [_open(*file) for file in self._files]

    def _read(self, files: Sequence[Path], progress: Progress) -> None:
        blocks: list[tuple[int, ...]] = []
        parts: dict[tuple[str, str, str], list[Stream]] = {}
        before = 0
        errors = []
        for file in files:
            size = file.stat().st_size

            def report(done: int, total: int, before: int = before, size: int = size) -> None:
                progress(before + size * done // max(total, 1), self.size)

            before += size
            try:
                usable, container, index = _index(file, report)
            except CancelledError:
                raise
            except HyperframeError as error:
                errors.append(error)
                missing = f"{file.name} cannot be read, so its part of the log is missing"
                self.losses.append(f"{missing}: {reason_of(error)}")
                continue
            for stream in index.streams:
                stream.where[:] += len(blocks) << OFFSET_BITS
                topic = stream.topic
                parts.setdefault((topic.name, topic.type, topic.encoding), []).append(stream)
            blocks += [(*block, len(self._files)) for block in index.blocks]
            failed = _failed_checksums(usable, container, index)
            self._files.append((str(usable), container, failed))
            index.losses[:0] = _oversized_chunks(index)
            if failed:
                count = counted(len(failed), "chunk")
                index.losses.append(f"has {count} with a wrong checksum, whose messages stay empty")
            self.notes += [f"{file.name} {note}." for note in index.notes]
            self.losses += [f"{file.name} {loss}." for loss in index.losses]
        if len(errors) == len(files):
            raise errors[0]
        if len(parts) > MAX_TOPICS:
            raise HyperframeError(
                f"it has {len(parts):,} topics, and the limit is {MAX_TOPICS:,}. "
                "Filter it down to those you need.",
                path=files[0],
            )
        self._blocks = np.array(blocks, np.int64).reshape(-1, len(Block._fields) + 1)
        for key in sorted(parts, key=lambda key: key[0]):
            name = key[0] or "unnamed"
            while name in self.streams:
                name += f" ({key[1] or key[2]})"
            self.streams[name] = _merge_streams(parts.pop(key))

    def _save_to_cache(self) -> None:
        topics = {}
        arrays = []
        for name, stream in self.streams.items():
            definitions = [stream.topic, *(topic for topic, _ in stream.variants)]
            topics[name] = [_topic_to_json(topic) for topic in definitions]
            arrays += [stream.receive_ns, stream.where, *(where for _, where in stream.variants)]
        document = {
            "files": self._files,
            "losses": self.losses,
            "notes": self.notes,
            "topics": topics,
        }
        self._set_index(
            document, caches.remember(f"{self.key}.index", document, [self._blocks, *arrays])
        )

    def _load_from_cache(self) -> bool:
        kept = caches.recall(f"{self.key}.index")
        if kept is None or not all(Path(path).is_file() for path, *_ in kept[0]["files"]):
            return False
        self._set_index(*kept)
        return True

    def _set_index(self, document: Any, arrays: list[Array]) -> None:
        self._files = document["files"]
        self.losses = document["losses"]
        self.notes = document["notes"]
        remaining = iter(arrays)
        self._blocks = next(remaining)
        for name, definitions in document["topics"].items():
            topic, *others = map(_topic_from_json, definitions)
            receive_ns, where = next(remaining), next(remaining)
            variants = tuple((other, next(remaining)) for other in others)
            self.streams[name] = Stream(topic, receive_ns, where, variants)

    def supply(self, completed: Callable[[Topic], Topic]) -> None:
        """Take definitions from outside the log. What is cached from here on depends on them."""
        for stream in self.streams.values():
            for topic in (stream.topic, *(variant for variant, _ in stream.variants)):
                try:
                    if (whole := completed(topic)) != topic:
                        self._supplied[topic] = whole
                except HyperframeError as error:
                    self._supplied[topic] = error
        if schemas := [t.schema for t in self._supplied.values() if isinstance(t, Topic)]:
            self.key += f"-{digest(schemas)}"

    def defined(self, topic: Topic) -> Topic:
        """The topic with any definitions that were supplied for it."""
        found = self._supplied.get(topic, topic)
        if isinstance(found, HyperframeError):
            raise found
        return found

    @contextmanager
    def unverified(self) -> Iterator[None]:
        """Read without checksums, to learn what a topic is even if all its chunks are damaged."""
        self._verifies = False
        try:
            yield
        finally:
            self._verifies = True

    @property
    def block_count(self) -> int:
        return len(self._blocks)

    @contextmanager
    def _reading(self, number: int) -> Iterator[tuple[Any, Block]]:
        """A block and its file's reader. What was read is void if the file changed meanwhile."""
        *block, file_number = self._blocks[number].tolist()
        file, reader = self._readers[file_number]
        try:
            yield reader, Block(*block)
        finally:
            file.check()

    def message(self, where: int) -> Any:
        """One message's bytes. A damaged one raises `SampleError`."""
        with self._reading(int(where) >> OFFSET_BITS) as (reader, block):
            return reader.message(block, int(where) & OFFSET_MASK, self._verifies)

    def each(self, where: Array) -> Iterator[Any]:
        """The messages at ascending positions; `None` for a damaged one."""
        for number, rows in _by_block(where):
            with self._reading(number) as (reader, block):
                yield from reader.each(block, where[rows] & OFFSET_MASK, self._verifies)

    @property
    def paths(self) -> list[tuple[Path, str]]:
        """Each file's readable path, and its container."""
        return [(Path(path), container) for path, container, _ in self._files]

    @property
    def compression(self) -> str:
        """That of most chunks."""
        used = self._blocks[:, Block._fields.index("compression")]
        return COMPRESSIONS[int(np.bincount(used, minlength=1).argmax())]

    def connections(self) -> list[dict[int, Connection]]:
        """For each file, its connections by their numbers. Only a copy of the log needs them."""
        return [_index(path, no_progress)[2].connections for path, _ in self.paths]

    def records(self, where: Array) -> Iterator[tuple[int, slice, Iterator[Record | None]]]:
        """The messages at ascending positions, by block: its file, their rows, and the records."""
        for number, rows in _by_block(where):
            with self._reading(number) as (reader, block):
                records = reader.records(block, where[rows] & OFFSET_MASK)
                yield int(self._blocks[number, -1]), rows, records

    def heads(self, where: Array, size: int) -> tuple[Array, Array]:
        """The first `size` bytes of the messages at ascending positions, and their lengths.

        A damaged message has a negative length, and bytes past a message's end mean nothing.
        """
        out = np.zeros((len(where), size), np.uint8)
        lengths = np.full(len(where), -1, np.int64)
        for number, rows in _by_block(where):
            with self._reading(number) as (reader, block):
                offsets = where[rows] & OFFSET_MASK
                reader.heads(block, offsets, out[rows], lengths[rows], self._verifies)
        return out, lengths

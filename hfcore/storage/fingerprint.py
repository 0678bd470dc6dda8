"""Fingerprints of a source's files, which are quick to take for any size."""

from __future__ import annotations

import hashlib
import os
import stat
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from hfcore.identity.records import spread

SIDECAR_SUFFIX = ".edits.hframe"
_PIECE_BYTES = 2**16
_MOST_FILES = 200_000
_READ_FILES = 64
_TEXT_SUFFIXES = (".txt", ".csv", ".yaml", ".json")


@dataclass(frozen=True)
class Fingerprint:
    sizes: str
    """Names, sizes and pieces of text. Version 1 of the edits stored only this."""
    content: str
    """`sizes`, and pieces of files of every type. A copy has the same."""
    state: str
    """Changes whenever a file is written, renamed, added or removed, and in a copy."""
    newest_ns: int
    """When a file was last written or renamed."""
    complete: bool
    """False for a folder with too many files to list them all."""
    sizes_tell: bool
    """False for a folder of equally large files, whose `sizes` fits any other such folder."""

    @staticmethod
    def of(source: Path) -> Fingerprint:
        files = list(islice(_files(source), _MOST_FILES))
        sizes, content, state = (hashlib.blake2b(digest_size=12) for _ in range(3))
        texts = 0
        for name, info in files:
            sizes.update(os.fsencode(f"{name}:{info.st_size};"))
            state.update(b"%d:%d:%d;" % (info.st_ino, info.st_mtime_ns, info.st_ctime_ns))
            if name == "." or (texts < _READ_FILES and name.endswith(_TEXT_SUFFIXES)):
                texts += 1
                sizes.update(_pieces(source / name, info.st_size, 9))
        content.update(sizes.digest())
        for name, info in spread(files, _READ_FILES):
            content.update(_pieces(source / name, info.st_size, 3))
        state.update(content.digest())
        return Fingerprint(
            sizes.hexdigest(),
            content.hexdigest(),
            state.hexdigest(),
            max((info.st_ctime_ns for _, info in files), default=0),
            len(files) < _MOST_FILES,
            len(files) == 1 or len({info.st_size for _, info in files}) > texts + 1,
        )


def _files(source: Path) -> Iterator[tuple[str, os.stat_result]]:
    """Each file's path within `source`, in sorted order and without hidden files and sidecars."""
    if source.is_file():
        yield ".", source.stat()
    for parent, folders, names in os.walk(source):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        within = Path(parent).relative_to(source).as_posix()
        prefix = os.path.join(parent, "")
        for name in sorted(n for n in names if n[0] != "." and not n.endswith(SIDECAR_SUFFIX)):
            try:
                info = os.stat(prefix + name)
            except OSError:  # A broken link, or a file that was deleted just now.
                continue
            if stat.S_ISREG(info.st_mode):
                yield (name if within == "." else f"{within}/{name}"), info


def _pieces(path: Path, size: int, count: int) -> bytes:
    """Evenly spaced pieces of a file, or a small file whole."""
    pieces = []
    with suppress(OSError), path.open("rb") as file:
        for step in range(count if size > _PIECE_BYTES else 1):
            file.seek(max(size - _PIECE_BYTES, 0) * step // (count - 1))
            pieces.append(file.read(_PIECE_BYTES))
    return b"".join(pieces)


class Fingerprints(dict[Path, Fingerprint]):
    """The fingerprints of an open recording's sources, each taken once."""

    def __init__(self) -> None:
        super().__init__()
        self._made_ns = time.time_ns()

    def __missing__(self, source: Path) -> Fingerprint:
        self[source] = Fingerprint.of(source)
        return self[source]

    def take(self, sources: Iterable[Path]) -> None:
        for source in sources:
            _ = self[source]

    def _around(self, path: Path) -> Path | None:
        """The smallest source that holds `path`."""
        return next((known for known in (path, *path.parents) if known in self), None)

    def state_of(self, path: Path) -> str:
        source = self._around(path)
        return self[source].state if source else "not open"

    def covers(self, file: Path) -> bool:
        """Whether a file is in a fingerprint. Those in linked or hidden folders are not."""
        source = self._around(file)
        if source is None or source == file:
            return source is not None
        within = file.relative_to(source)
        plain = file.parent.resolve() == source.resolve() / within.parent
        return plain and self[source].complete and not any(p[0] == "." for p in within.parts)

    def rewritten(self, file: Path) -> bool:
        """Whether a file was written or renamed after the sources were opened."""
        source = self._around(file)
        opened_ns = max(self._made_ns, self[source].newest_ns if source else 0)
        try:
            return file.stat().st_ctime_ns > opened_ns
        except OSError:
            return False

    def changed_since(self, time_ns: int) -> bool:
        """Whether a file was written, or a source's folder gained or lost one, after `time_ns`."""
        folders = [source.stat().st_mtime_ns for source in self if source.is_dir()]
        return max([*folders, *(known.newest_ns for known in self.values())], default=0) > time_ns

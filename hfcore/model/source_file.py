"""Files that stay in use after a recording is opened, and that others may rewrite meanwhile."""

from __future__ import annotations

import mmap
import os
import sys
import threading
import weakref
import zlib
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from io import FileIO, RawIOBase
from pathlib import Path
from typing import Any, Self

from hfcore.errors import ChangedError

_LONGEST_READ = 2**30
"""Linux returns under 2 GiB from one read."""
_BLOCKS = 16
_BLOCK_BYTES = 4096
_LARGEST_COMPARED = 16 * 2**20
"""The checksum of a file of this size adds about 10 ms to opening it."""
_MOST_HELD = 64
"""A quarter of the files that macOS lets a process have open. A dataset may have thousands."""
_HELD: weakref.WeakSet[SourceFile] = weakref.WeakSet()

Span = tuple[int, int]
"""An offset and a length in bytes."""


def changed(path: Path) -> ChangedError:
    return ChangedError("it was changed after it was opened. Open it again.", path=path)


def version_of(stat: os.stat_result) -> tuple[int, int]:
    return stat.st_size, stat.st_mtime_ns


class SharedByCopies:
    """Reads from an open file, which cannot be copied. Deep copies of a frame use the same one."""

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self


class SourceFile(SharedByCopies):
    """An open file that threads and forked processes read at once.

    It stays the same file when its path is renamed, replaced or deleted. Call `check` after
    reading, to learn whether it was rewritten in place.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._file = FileIO(path)
        weakref.finalize(self, self._file.close).atexit = False
        self._descriptor = self._file.fileno()
        self._seek_lock = threading.Lock()
        self._version = self.version
        self._least_size = 0
        self._checksums: dict[Span, int] | None = None

    @property
    def size(self) -> int:
        return os.fstat(self._descriptor).st_size

    def allow_appending(self, least_size: int, fixed: Sequence[Span] = ()) -> None:
        """Accept changes that leave the file at least this long, and the `fixed` bytes alone."""
        self._least_size = least_size
        self._checksums = {span: zlib.crc32(self.read(*span)) for span in fixed}

    def allow_touching(self) -> None:
        """Accept a new modification time if the bytes are the same, unless the file is large."""
        size = self._version[0]
        if size <= _LARGEST_COMPARED:
            self.allow_appending(size, [(0, size)])

    @property
    def version(self) -> tuple[int, int]:
        return version_of(os.fstat(self._descriptor))

    def check(self) -> None:
        version = self.version
        if version == self._version:
            return
        if (
            self._checksums is None
            or version[0] < self._least_size
            or any(zlib.crc32(self.read(*span)) != crc for span, crc in self._checksums.items())
        ):
            raise changed(self.path)
        self._version = version

    def check_path(self) -> None:
        """Call this before opening the file again by its path, which may now lead to another."""
        if self.is_moved():
            raise changed(self.path)

    def is_moved(self) -> bool:
        return not self.path.exists() or not os.path.samestat(
            self.path.stat(), os.fstat(self._descriptor)
        )

    def read(self, offset: int, length: int) -> bytes:
        """The bytes at `offset`. They are fewer if the file ends sooner."""
        if length > _LONGEST_READ:
            end = min(offset + length, self.size)
            starts = range(offset, end, _LONGEST_READ)
            return b"".join(self.read(at, min(end - at, _LONGEST_READ)) for at in starts)
        if sys.platform == "win32":
            with self._seek_lock:
                self._file.seek(offset)
                return self._file.read(length)
        return os.pread(self._descriptor, length, offset)

    def stream(self) -> Any:
        """A file object with a position of its own, for a library to read from."""
        return _Stream(self)

    @cached_property
    def mapped(self) -> mmap.mmap:
        return mmap.mmap(self._descriptor, 0, access=mmap.ACCESS_READ)


class _Stream(RawIOBase):
    def __init__(self, source: SourceFile) -> None:
        self._source = source
        self._at = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        if whence != os.SEEK_SET:
            offset += self._at if whence == os.SEEK_CUR else self._source.size
        if offset < 0:
            raise OSError("a position before the file's start was asked for")
        self._at = offset
        return offset

    def readinto(self, buffer: Any) -> int:
        view = memoryview(buffer).cast("B")
        data = self._source.read(self._at, len(view))
        view[: len(data)] = data
        self._at += len(data)
        return len(data)


class WatchedPath:
    """A file that is opened again for each use. `check` says whether it is still the same."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._version = self._current_version()

    def _current_version(self) -> tuple[int, int]:
        return version_of(self.path.stat())

    def check(self) -> None:
        """An absent file passes, because reading it fails by itself."""
        with suppress(OSError):
            version = self._current_version()
            if version != self._version and not self._is_harmless(version[0]):
                raise changed(self.path)
            self._version = version

    def _is_harmless(self, new_size: int) -> bool:
        return False


class WatchedGrowingFile(WatchedPath):
    """A video or a log may grow while it is recorded, or be copied over with the same bytes.

    Any other change to compressed data shows in a few blocks spread over the file.
    """

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._size = self._version[0]
        self._checksums = self._block_checksums()

    def read(self, offset: int, length: int) -> bytes:
        """The bytes at `offset`. They are fewer if the file ends sooner."""
        with open(self.path, "rb") as file:
            file.seek(offset)
            return file.read(max(min(length, os.fstat(file.fileno()).st_size - offset), 0))

    def path_or_stream(self) -> Any:
        """What a library should open to read this file."""
        return self.path

    def _block_checksums(self) -> list[int]:
        length = min(self._size, _BLOCK_BYTES)
        starts = ((self._size - length) * number // (_BLOCKS - 1) for number in range(_BLOCKS))
        return [zlib.crc32(self.read(start, length)) for start in starts]

    def _is_harmless(self, new_size: int) -> bool:
        now = self._block_checksums()
        # A recorder that finishes writes the duration into the header.
        first = int(new_size > self._size)
        return new_size >= self._size and now[first:] == self._checksums[first:]


class _HeldGrowingFile(WatchedGrowingFile):
    """It is kept open, so it stays the same file when its path is renamed, replaced or deleted."""

    def __init__(self, path: Path) -> None:
        self._file = SourceFile(path)
        _HELD.add(self._file)
        super().__init__(path)

    def _current_version(self) -> tuple[int, int]:
        return self._file.version

    def path_or_stream(self) -> Any:
        return self._file.stream() if self._file.is_moved() else self.path

    def read(self, offset: int, length: int) -> bytes:
        length = min(length, self._file.size - offset)
        return self._file.read(offset, length) if length > 0 else b""


def held_if_possible(path: Path) -> WatchedGrowingFile:
    """A file that is kept open, unless too many are. It is then opened again for each read."""
    return _HeldGrowingFile(path) if len(_HELD) < _MOST_HELD else WatchedGrowingFile(path)

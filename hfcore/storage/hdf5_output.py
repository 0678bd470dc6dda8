"""Writing an HDF5 file on a disk that may fill up."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import FileIO
from pathlib import Path
from typing import Any


class _NeverFailingFile(FileIO):
    """Keeps writes in memory once one has failed, and that error in `failure`.

    HDF5 cannot close a file after a failed write: it frees objects twice, and the process crashes.
    """

    def __init__(self, path: Path, mode: str) -> None:
        super().__init__(path, mode)
        self.failure: OSError | None = None
        self._unwritten: list[tuple[int, bytes]] = []

    def write(self, data: Any) -> int:
        rest = whole = memoryview(data).cast("B")
        start = self.tell()
        try:
            while rest and not self.failure:
                rest = rest[super().write(rest) :]
        except OSError as error:
            self.failure = error.with_traceback(None)
        if rest:
            self._unwritten.append((start, bytes(whole)))
            self.seek(start + len(whole))
        return len(whole)

    def readinto(self, buffer: Any) -> int:
        view = memoryview(buffer).cast("B")
        start = self.tell()
        count = super().readinto(view) or 0
        view[count:] = bytes(len(view) - count)
        for offset, data in self._unwritten:
            low, high = max(start, offset), min(start + len(view), offset + len(data))
            if low < high:
                view[low - start : high - start] = data[low - offset : high - offset]
        self.seek(len(view) - count, os.SEEK_CUR)
        return len(view)

    def truncate(self, size: int | None = None) -> int:
        try:
            super().truncate(size)
        except OSError as error:
            self.failure = self.failure or error.with_traceback(None)
        return size or 0


class Hdf5Output:
    def __init__(self, raw: _NeverFailingFile, mode: str) -> None:
        import h5py

        self._raw = raw
        self.file = h5py.File(raw, mode)

    def raise_if_failed(self) -> None:
        """Call this between large writes, so that a full disk stops the work soon."""
        if self._raw.failure:
            raise self._raw.failure


@contextmanager
def hdf5_output(path: Path, mode: str) -> Iterator[Hdf5Output]:
    """Open an HDF5 file for writing, so that every write failure is raised as `OSError`."""
    with _NeverFailingFile(path, "x+" if mode == "w" else "r+") as raw:
        output = Hdf5Output(raw, mode)
        try:
            yield output
        except BaseException:
            with suppress(Exception):
                output.file.close()
            raise
        output.file.close()
        output.raise_if_failed()

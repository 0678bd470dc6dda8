"""Building a table that may be too large for memory."""

from __future__ import annotations

import tempfile
import weakref
from typing import IO, Any

import numpy as np

from hfcore.readers import caches
from hfcore.timing.units import Array

_SPOOLED_BYTES = 2**21


class Spool:
    """A table that is built from blocks of rows. A large one lies in a nameless file."""

    def __init__(self, row_shape: tuple[int, ...], dtype: Any = np.float64) -> None:
        self._row_shape = row_shape
        self._dtype = np.dtype(dtype)
        self._rows = 0
        self._pending = bytearray()
        """What is not in the file. That is everything, if the disk has no room."""
        self._file: IO[bytes] | None = None
        self._has_room = True

    def append(self, rows: Array) -> None:
        self._pending += np.ascontiguousarray(rows, self._dtype).reshape(-1).view(np.uint8).data
        self._rows += len(rows)
        if len(self._pending) >= _SPOOLED_BYTES:
            self._flush()

    def _flush(self) -> None:
        try:
            while self._has_room and self._pending:
                if self._file is None:
                    folder = caches.place_for("")
                    folder.mkdir(parents=True, exist_ok=True)
                    self._file = tempfile.TemporaryFile(buffering=0, dir=folder)  # noqa: SIM115
                    weakref.finalize(self, self._file.close)
                count = self._file.write(self._pending)
                del self._pending[:count]
        except OSError:
            self._has_room = False

    def array(self) -> Array:
        """The whole table. Nothing may be appended afterwards."""
        data: Any = self._pending
        if self._file is not None:
            self._flush()
            with self._file:
                data = caches.contents_of(self._file)
            if self._pending:
                data = bytearray(data) + self._pending
        return np.frombuffer(data, self._dtype).reshape(self._rows, *self._row_shape)

"""Reading one episode's rows from a Parquet file that may hold many episodes."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from hfcore.errors import SampleError
from hfcore.model.source_file import WatchedPath
from hfcore.readers.caches import LruCache, identity
from hfcore.readers.tables.parquet_size import read_within_limits
from hfcore.timing.units import Array

_TABLES: LruCache[Any] = LruCache(256 * 2**20)
_IMAGE_BATCHES: LruCache[Any] = LruCache(128 * 2**20, least=4)


class Rows:
    def __init__(self, path: Path, episode: int, images: list[str]) -> None:
        """The columns named in `images` are large, and are read only by `image`."""
        import pyarrow as pa
        import pyarrow.parquet as pq

        self.path = path
        self._watched = WatchedPath(path)
        self._key = identity([path])

        def read() -> tuple[Any, Array]:
            with pq.ParquetFile(path) as file:
                names = [name for name in file.schema_arrow.names if name not in images]
                sizes = [file.metadata.row_group(n).num_rows for n in range(file.num_row_groups)]
                schema = pa.schema(map(file.schema_arrow.field, names))
            table = read_within_limits(path, names).select(names).cast(schema)
            return table.combine_chunks(), np.cumsum([0, *sizes])

        whole, self._group_starts = _TABLES.made(self._key, read, lambda pair: pair[0].nbytes)
        self._rows = np.arange(whole.num_rows)
        if "episode_index" in whole.column_names:
            from hfcore.readers.tables.arrow import tensor

            numbers = np.asarray(tensor(whole["episode_index"])).reshape(-1)
            # A single-episode file may still hold the index that it had before datasets were
            # merged.
            if not path.stem.startswith("episode_"):
                self._rows = np.flatnonzero(numbers == episode)
        self.table = whole.take(self._rows)

    def __len__(self) -> int:
        return len(self._rows)

    def image(self, column: str, index: int) -> Any:
        """A cell of a column of images: bytes, or a dict of `bytes` and `path`."""
        import pyarrow.parquet as pq

        row = int(self._rows[index])
        group = int(np.searchsorted(self._group_starts, row, "right")) - 1

        def read() -> Any:
            with pq.ParquetFile(self.path) as file:
                return file.read_row_group(group, [column]).column(0)

        try:
            cells = _IMAGE_BATCHES.made((self._key, column, group), read, lambda c: c.nbytes)
        except (ValueError, OSError, IndexError) as error:
            raise SampleError(f"{column} is absent or damaged.", path=self.path) from error
        finally:
            self._watched.check()
        return cells[row - int(self._group_starts[group])].as_py()

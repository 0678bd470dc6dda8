"""What an aligned channel knows about the source of its rows."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hfcore.model.samples import Rows, as_array
from hfcore.timing.units import Array


@dataclass(frozen=True, eq=False)
class AlignedRows:
    """Where each row of an aligned channel came from."""

    valid: Array
    index: range | Array
    """As a match gives it: of any integer type, and meaningless where a row is not valid."""
    error_ns: Array
    """Likewise."""

    @cached_property
    def source_index(self) -> Array:
        return self._where_valid(as_array(self.index), -1)

    @cached_property
    def time_error_ns(self) -> Array:
        return self._where_valid(self.error_ns, 0)

    def _where_valid(self, values: Array, filler: int) -> Array:
        values = values if self.valid.all() else np.where(self.valid, values, filler)
        return values.astype(np.int64, copy=False)

    def take(self, rows: Rows) -> AlignedRows:
        index = self.index[rows] if isinstance(rows, slice) else as_array(self.index)[rows]
        return AlignedRows(self.valid[rows], index, self.error_ns[rows])

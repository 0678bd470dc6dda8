"""What an aligned channel knows about the source of its rows."""

from __future__ import annotations

from dataclasses import dataclass

from hfcore.model.samples import Rows
from hfcore.timing.units import Array


@dataclass(frozen=True, eq=False)
class AlignedRows:
    """Where each row of an aligned channel came from."""

    valid: Array
    source_index: Array
    time_error_ns: Array

    def take(self, rows: Rows) -> AlignedRows:
        return AlignedRows(self.valid[rows], self.source_index[rows], self.time_error_ns[rows])

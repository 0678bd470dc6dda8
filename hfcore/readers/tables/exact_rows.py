"""A table's rows with the 64-bit integers that its signal rounds, for `message` and `field`."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from hfcore.model.layout import Layout
from hfcore.model.message_sources import LARGEST_EXACT, RowMessages, exact_array
from hfcore.model.messages import FieldPath, Message
from hfcore.model.samples import Samples
from hfcore.readers.tables.table import Column
from hfcore.timing.units import Array

_INTEGER = re.compile(r"([+-]?\d{1,20})(\.0*)?")


def may_be_rounded(numbers: Array) -> bool:
    """Whether some are as large as the 64-bit integers that float64 rounds."""
    if numbers.itemsize < 8 or len(numbers) == 0:
        return False
    largest = max(-float(np.fmin.reduce(numbers)), float(np.fmax.reduce(numbers)))
    return LARGEST_EXACT <= largest <= 2**64


def _cell(column: Column, row: int) -> Any:
    assert column.numbers is not None
    value = column.numbers[row].item()
    if isinstance(value, int):
        return value
    if abs(value) < LARGEST_EXACT:
        return int(value) if value.is_integer() else value
    digits = str(column.digits[row].as_py()) if column.digits is not None else ""
    if whole := _INTEGER.fullmatch(digits):
        return int(whole[1])
    return None if math.isnan(value) else value


class ExactRows(RowMessages):
    def __init__(self, samples: Samples, layout: Layout, wide: Sequence[Column]) -> None:
        """`wide` are the columns that the samples may have rounded."""
        super().__init__(samples, layout, None)
        self._wide = {column.name: column for column in wide}

    def read(self, index: int) -> Message:
        return super().read(index) | {name: _cell(c, index) for name, c in self._wide.items()}

    def example(self, path: FieldPath) -> Any:
        return 0.0 if len(path) == 1 and path[0] in self._layout.columns else None

    def numbers(self, path: FieldPath, rows: Array) -> Array:
        name = str(path[0])
        if name in self._wide:
            return exact_array([_cell(self._wide[name], row) for row in rows.tolist()])
        return np.asarray(self._samples.array()[rows, self._layout.columns.index(name)])

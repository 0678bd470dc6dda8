"""Samples that follow one another, such as those of several files or episodes."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

import numpy as np

from hfcore.errors import HyperframeError
from hfcore.model.samples import Rows, Samples, Shape, as_array, as_slice, blank
from hfcore.timing.units import Array


class JoinedSamples(Samples):
    """Several sequences of samples, concatenated."""

    def __init__(self, parts: Sequence[Samples]) -> None:
        self.parts = [part for part in parts if len(part)] or list(parts[:1])
        self._starts = [0, *accumulate(len(part) for part in self.parts)]
        forms = {part.form for part in self.parts}
        if len(forms) > 1 and not forms <= {"regular", "ragged"}:
            raise HyperframeError(f"Samples stored as {' and '.join(sorted(forms))} do not join.")
        self.shape = common_shape([part.shape for part in self.parts])
        try:
            self.dtype = np.result_type(*{part.dtype for part in self.parts})
        except TypeError:
            raise HyperframeError("Records with different fields do not join.") from None
        plain = forms <= {"regular", "ragged"}
        if plain:
            self.form = "ragged" if None in self.shape else "regular"
        else:
            self.form = forms.pop()

    def __len__(self) -> int:
        return self._starts[-1]

    def _find(self, index: int) -> tuple[Samples, int]:
        at = bisect_right(self._starts, index) - 1
        return self.parts[at], index - self._starts[at]

    def read(self, index: int) -> Any:
        part, row = self._find(index)
        sample = part.read(row)
        plain = self.form in ("regular", "ragged")
        return sample.astype(self.dtype) if plain and part.dtype != self.dtype else sample

    def stored(self, index: int) -> bytes | None:
        part, row = self._find(index)
        return part.stored(row)

    def content(self, index: int) -> bytes | None:
        part, row = self._find(index)
        return part.content(row)

    def file(self, index: int) -> Path | None:
        part, row = self._find(index)
        return part.file(row)

    def take(self, rows: Rows) -> Samples:
        if not isinstance(rows, slice) or rows.step not in (None, 1) or self.form != "regular":
            return super().take(rows)
        low, high, _ = rows.indices(len(self))
        cuts = zip(self.parts, self._starts, strict=False)
        joined = JoinedSamples(
            [p.take(slice(max(low - at, 0), max(high - at, 0))) for p, at in cuts]
        )
        joined.dtype = self.dtype
        return joined

    def array(self) -> Array:
        if self.form != "regular":
            return super().array()
        return np.concatenate([part.array() for part in self.parts], dtype=self.dtype)

    def gather(self, rows: range | Array) -> Array:
        if self.form != "regular" or self.large:
            return super().gather(rows)
        if isinstance(rows, range) and rows.step == 1:
            return self.take(as_slice(rows)).array()
        rows = as_array(rows)
        out = blank((len(rows), *self.shape), self.dtype)
        order = np.argsort(rows, kind="stable")
        cuts = pairwise(rows[order].searchsorted(self._starts).tolist())
        for part, start, (first, stop) in zip(self.parts, self._starts, cuts, strict=False):
            if first < stop:
                out[order[first:stop]] = part.gather(rows[order[first:stop]] - start)
        return out


def common_shape(shapes: Sequence[Shape]) -> Shape:
    if len({len(shape) for shape in shapes}) > 1:
        raise HyperframeError(
            f"Samples differ in their number of axes ({min(shapes, key=len)} and "
            f"{max(shapes, key=len)}). Give them all the same number."
        )
    return tuple(s[0] if len(set(s)) == 1 else None for s in zip(*shapes, strict=True))

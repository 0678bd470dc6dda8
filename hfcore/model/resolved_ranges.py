"""The edits' ranges at their current times. After an edit, only those that changed are redone."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from operator import attrgetter
from typing import Any

import numpy as np

from hfcore.model.annotations.edits import other_keys
from hfcore.model.annotations.ranges import EXCLUSION, LABEL, REVIEWED, Range, RangeClass, Span
from hfcore.model.samples import as_items
from hfcore.timing.units import Array

KINDS = (LABEL, EXCLUSION, REVIEWED)
_COLUMNS = np.dtype(
    [(name, "i8") for name in ("id", "start_ns", "stop_ns")]
    + [(name, "i4") for name in ("kind", "class", "label_length", "channel_length", "tier_length")]
)


@dataclass(frozen=True, eq=False)
class ResolvedRanges:
    ranges: Mapping[int, Range] = field(default_factory=dict)
    spans: tuple[Span, ...] = ()
    """Sorted by number, as are those of each kind."""
    of_kind: Mapping[str, list[Span]] = field(default_factory=lambda: {k: [] for k in KINDS})
    listed: Mapping[str, list[dict[str, Any]]] = field(
        default_factory=lambda: {kind: [] for kind in KINDS}
    )
    """`of_kind` in the form that a frame's metadata shows."""
    table: Array = field(default_factory=lambda: np.zeros(0, _COLUMNS))
    """`spans` as an array. `kind` is an index into `KINDS`, and `class` a number from `classes`."""
    classes: Mapping[RangeClass, int] = field(default_factory=dict)
    """A number for each class of label so far, in the order of first use."""

    def updated(
        self, ranges: Mapping[int, Range], resolve: Callable[[Range], Span]
    ) -> tuple[ResolvedRanges, list[Span], list[Span]]:
        """The result for `ranges`, and the spans that it has lost and gained by that."""
        if ranges is self.ranges:
            return self, [], []
        numbers = sorted(other_keys(self.ranges, ranges))
        lost = [span for number in reversed(numbers) if (span := self.numbered(number))]
        gained = [resolve(ranges[number]) for number in numbers if number in ranges]
        spans, of_kind, listed = list(self.spans), dict(self.of_kind), dict(self.listed)
        for kind in {span.kind for span in lost + gained}:
            of_kind[kind], listed[kind] = list(of_kind[kind]), list(listed[kind])
        for span in lost:
            at = _place(of_kind[span.kind], span.id)
            del spans[_place(spans, span.id)], of_kind[span.kind][at], listed[span.kind][at]
        for span in gained:
            at = _place(of_kind[span.kind], span.id)
            spans.insert(_place(spans, span.id), span)
            of_kind[span.kind].insert(at, span)
            listed[span.kind].insert(at, _as_metadata(span))
        table, classes = self._table_with(lost, gained)
        return ResolvedRanges(ranges, tuple(spans), of_kind, listed, table, classes), lost, gained

    def _table_with(
        self, lost: Sequence[Span], gained: Sequence[Span]
    ) -> tuple[Array, dict[RangeClass, int]]:
        classes = dict(self.classes)
        rows = []
        for span in gained:
            number = 0
            if span.kind == LABEL:
                number = classes.setdefault(RangeClass(span.tier, span.label), len(classes))
            times = span.start_ns, span.stop_ns
            lengths = len(span.label), len(span.channel or ""), len(span.tier)
            rows.append((span.id, *times, KINDS.index(span.kind), number, *lengths))
        new = np.array(rows, _COLUMNS)
        kept = np.delete(as_items(self.table), self.table["id"].searchsorted([s.id for s in lost]))
        places = kept.view(_COLUMNS)["id"].searchsorted(new["id"])
        return np.insert(kept, places, as_items(new)).view(_COLUMNS), classes

    def table_of(self, kind: str) -> Array:
        """The rows of `table` for `of_kind[kind]`."""
        rows: Array = self.table.compress(self.table["kind"] == KINDS.index(kind))
        return rows

    @cached_property
    def classes_in_use(self) -> dict[RangeClass, int]:
        """How many labels each class has, for those that have any."""
        numbers = self.table["class"][self.table["kind"] == KINDS.index(LABEL)]
        counts = np.bincount(numbers, minlength=len(self.classes)).tolist()
        return {item: count for item, count in zip(self.classes, counts, strict=True) if count}

    def numbered(self, number: int | None) -> Span | None:
        return self.spans[_place(self.spans, number)] if number in self.ranges else None


def _place(spans: Sequence[Span], number: Any) -> int:
    return bisect_left(spans, number, key=attrgetter("id"))


def _as_metadata(span: Span) -> dict[str, Any]:
    times = {"start_ns": span.start_ns, "stop_ns": span.stop_ns, "channel": span.channel}
    return times | {"reason": span.label} if span.kind == EXCLUSION else times

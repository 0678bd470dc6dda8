"""Gather the labels that come with a dataset, and the findings about its labels and calibration."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace

from hfcore.errors import HyperframeError
from hfcore.labelformats.scan_labels import (
    NO_CAMERA_IMAGE,
    NO_SCAN,
    Annotation,
    FrameName,
    make_tracks,
    on_rows,
    reviewed_spans,
    row_finder,
    rows_mask,
)
from hfcore.model.annotations.cuboid import CUBOID
from hfcore.model.annotations.ranges import Range
from hfcore.model.annotations.tracks import Track
from hfcore.model.annotations.types import AnnotationType
from hfcore.model.channel import Channel
from hfcore.model.finding import Finding, unreadable
from hfcore.model.frame import Hyperframe, build
from hfcore.timing.units import Array, counted

BAD_LABELS, BAD_CALIBRATION, LABELS_LEFT_OUT = "bad_labels", "bad_calibration", "labels_left_out"
_WORDING = {
    BAD_LABELS: ("Labels are not shown", "labels"),
    BAD_CALIBRATION: ("Calibration is not used", "calibration"),
}
_MOST_NAMED = 5
"""This many faults of each kind get a finding of their own."""


class BundledLabels:
    def __init__(self, channels: Mapping[str, Channel]) -> None:
        self.channels = channels
        self.skipped: Counter[str] = Counter()
        self.notes: list[str] = []
        self._items: list[Track | Range] = []
        self._faults: dict[str, dict[str, None]] = {code: {} for code in _WORDING}

    @contextmanager
    def attempt(self, code: str) -> Iterator[None]:
        """An error within becomes a finding, so that the recording still opens."""
        try:
            yield
        except HyperframeError as error:
            self._faults[code][str(error)] = None

    def add(
        self,
        name: str,
        type: AnnotationType,
        annotations: Sequence[Annotation],
        complete: Iterable[FrameName] | None,
        counts_samples: bool = False,
    ) -> None:
        """`complete` names the frames whose labels are all there; `None` stands for every frame."""
        channel = self.channels[name]
        find = row_finder(channel, counts_samples)
        placed = on_rows(annotations, find)
        self.skipped[NO_SCAN if type == CUBOID else NO_CAMERA_IMAGE] += len(annotations) - len(
            placed
        )
        rows = range(len(channel)) if complete is None else map(find, complete)
        self.add_on_rows(name, type, placed, rows)

    def add_on_rows(
        self,
        name: str,
        type: AnnotationType,
        placed: Sequence[tuple[int, Annotation]],
        complete: Iterable[int | None],
        labelled_rows: Array | None = None,
    ) -> None:
        channel, items = self.channels[name], self._items
        items += make_tracks(name, channel, type, placed, labelled_rows, len(items) + 1)
        for span in reviewed_spans(name, channel, rows_mask(channel, complete)):
            items.append(Range.over(replace(span, id=len(items) + 1), name, channel))

    def _findings(self) -> Iterator[Finding]:
        for code, faults in self._faults.items():
            outcome, what = _WORDING[code]
            for fault in list(faults)[:_MOST_NAMED]:
                yield unreadable(None, f"{outcome}: {fault}", "error", code=code)
            if (more := len(faults) - _MOST_NAMED) > 0:
                message = f"The dataset's {what} cannot be read in {counted(more, 'more place')}."
                yield unreadable(None, message, "error", code=code, count=more)
        lost = [f"Left out {count:,}: {reason}." for reason, count in (+self.skipped).items()]
        if lost or self.notes:
            message = f"About the dataset's labels: {' '.join([*lost, *self.notes])}"
            yield unreadable(None, message, "note", code=LABELS_LEFT_OUT)

    def added_to(self, frame: Hyperframe) -> Hyperframe:
        findings = (*frame.context.findings, *self._findings())
        context = replace(frame.context, findings=findings, dataset_labels=tuple(self._items))
        return build(dict(self.channels), frame.metadata, context)

"""The labelled ranges alone, as a CSV file that `import_labels` reads."""

from __future__ import annotations

from hfcore.errors import HyperframeError
from hfcore.exporters.base import NativeRateFormat, NativeRateJob
from hfcore.exporters.recipe import Recipe
from hfcore.labelformats import ranges_csv
from hfcore.model.annotations.ranges import LABEL, RangeClass, Span
from hfcore.model.frame import Hyperframe
from hfcore.model.frame_data import resolve_time
from hfcore.timing.units import counted


def _chosen_spans(frame: Hyperframe, recipe: Recipe) -> list[Span]:
    """The labelled ranges that overlap the chosen time range. They are not clipped to it."""
    start = None if recipe.start is None else resolve_time(frame, recipe.start)
    stop = None if recipe.stop is None else resolve_time(frame, recipe.stop)
    return [
        span
        for span in frame.context.spans
        if span.kind == LABEL
        and (recipe.labels is None or RangeClass(span.tier, span.label).is_named(recipe.labels))
        and (start is None or span.stop_ns > start)
        and (stop is None or span.start_ns < stop)
    ]


def _write(job: NativeRateJob) -> None:
    spans = [
        (name, span)
        for name, frame in job.sources.items()
        for span in _chosen_spans(frame, job.recipe)
    ]
    if not spans:
        raise HyperframeError(
            "A .csv output holds range labels, and there are none. For a table of frames, "
            "choose --format folder --table csv.",
            options=["format", "table"],
        )
    ranges_csv.write(job.out, spans)
    job.notes.append(f"It lists {counted(len(spans), 'labelled range')}.")


FORMAT = NativeRateFormat(
    "Range labels (.csv)",
    _write,
    ".csv",
    item="labelled range",
    writes_samples=False,
    count=lambda frame, recipe: len(_chosen_spans(frame, recipe)),
)

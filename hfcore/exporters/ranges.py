"""The labelled ranges alone, as CSV or for ELAN or Audacity. `import_labels` reads them all."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from hfcore.editing.range_import import time_into_video
from hfcore.errors import HyperframeError
from hfcore.exporters.base import NativeRateFormat, NativeRateJob
from hfcore.exporters.recipe import Recipe
from hfcore.labelformats import audacity, elan, ranges_csv
from hfcore.model.annotations.ranges import LABEL, RangeClass, Span
from hfcore.model.frame import Hyperframe
from hfcore.model.frame_data import main_channel, resolve_time
from hfcore.readers.video.reader import SUFFIXES as VIDEO_SUFFIXES
from hfcore.timing.units import Array, counted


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


def _one_episode(job: NativeRateJob, tool: str) -> tuple[Hyperframe, list[Span]]:
    """The only recording or episode that has ranges, and those ranges in the order of time."""
    found = {name: _chosen_spans(frame, job.recipe) for name, frame in job.sources.items()}
    names = [name for name, spans in found.items() if spans]
    if not names:
        raise HyperframeError(
            f"{tool} files hold range labels, and there are none. Label some ranges first.",
            code="nothing_to_export",
        )
    if len(names) > 1:
        raise HyperframeError(
            f"{tool} files have one timeline, and {len(names)} episodes have labels. "
            "Choose one with --episode.",
            options=["episode"],
        )
    spans = sorted(found[names[0]], key=lambda span: span.start_ns)
    of_episode = f" of {names[0]}" if names[0] else ""
    job.notes.append(f"It lists {counted(len(spans), 'labelled range')}{of_episode}.")
    return job.sources[names[0]], spans


def _ends(spans: list[Span]) -> Array:
    return np.array([(span.start_ns, span.stop_ns) for span in spans], np.int64)


def _moved(job: NativeRateJob, spans: list[Span], ends: Array) -> list[Span]:
    """The spans with new ends, none of which is negative."""
    if early := int((ends[:, 0] < 0).sum()):
        job.notes.append(f"The part before time zero was cut off {counted(early, 'range')}.")
    moved = []
    for span, (start, stop) in zip(spans, ends.clip(0).tolist(), strict=True):
        instant = span.stop_ns == span.start_ns + 1
        moved.append(
            replace(span, start_ns=start, stop_ns=start + 1 if instant else max(stop, start + 1))
        )
    return moved


def _write_elan(job: NativeRateJob) -> None:
    frame, spans = _one_episode(job, "ELAN")
    camera = main_channel(frame.channels) or ""
    origin = frame.context.origins.get(camera)
    ends = _ends(spans) - frame.start_ns
    video = None
    if origin and origin.path.suffix.lower() in VIDEO_SUFFIXES:
        played = time_into_video(_ends(spans), frame.channels[camera].timebase)
        if played.min() >= 0:
            ends = played
            video = origin.path.absolute()
        else:
            job.notes.append(f"{origin.path.name} is not linked, as a range starts before it.")
    job.notes.append(
        f"Its times count from the start of {video.name if video else 'the recording'}."
    )
    tier_count = elan.write(job.out, _moved(job, spans, ends), video)
    if tier_count > len({(span.tier, span.channel) for span in spans}):
        job.notes.append("ELAN allows no overlap within a tier, so some ranges got further tiers.")


def _write_audacity(job: NativeRateJob) -> None:
    frame, spans = _one_episode(job, "Audacity")
    classes = audacity.write(job.out, _moved(job, spans, _ends(spans) - frame.start_ns))
    job.manifest[audacity.CLASSES_KEY] = classes
    job.notes.append("Its times count from the start of the recording.")
    if changed := sum(text != item.label for text, item in classes.items()):
        job.notes.append(
            f"Audacity has no tiers or line breaks, so {counted(changed, 'label')} got another "
            "text, such as tier/label. An import restores them from the manifest."
        )
    if lost := sum(span.channel is not None for span in spans):
        job.notes.append(f"Audacity has no place for the channel of {counted(lost, 'range')}.")


def _range_format(
    title: str, write: Callable[[NativeRateJob], None], suffix: str
) -> NativeRateFormat:
    return NativeRateFormat(
        title,
        write,
        suffix,
        item="labelled range",
        writes_samples=False,
        count=lambda frame, recipe: len(_chosen_spans(frame, recipe)),
    )


FORMAT = _range_format("Range labels (.csv)", _write, ".csv")
ELAN = _range_format("ELAN (.eaf)", _write_elan, ".eaf")
AUDACITY = _range_format("Audacity labels (.txt)", _write_audacity, ".txt")

"""What the readers of device files share: limits, findings, and events as labels."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hfcore.errors import HyperframeError
from hfcore.model.annotations.ranges import LABEL, Range, Span
from hfcore.model.channel import Channel, assemble
from hfcore.model.finding import Finding, unreadable
from hfcore.model.frame import Hyperframe, build
from hfcore.model.layout import describe
from hfcore.model.samples import ArraySamples
from hfcore.model.timebase import Timebase
from hfcore.timing.units import Array, counted

MAX_BYTES = 2 * 2**30
MAX_EVENTS = 100_000


class Event(NamedTuple):
    start_ns: int
    duration_ns: int
    """Zero for an instant."""
    text: str


def require_size(path: Path, limit_bytes: int = MAX_BYTES) -> None:
    if path.stat().st_size > limit_bytes:
        raise HyperframeError(
            f"it is larger than {limit_bytes // 2**20:,} MiB, the limit for a format that is read "
            "whole. Split it with the program that made it.",
            code="too_large",
        )


def no_samples(what: str) -> HyperframeError:
    return HyperframeError(
        f"it holds no {what}. Check that the recording was saved, and copied whole.",
        code="no_samples",
    )


def cut_short(path: Path, found: int, stated: int, noun: str) -> Finding:
    message = f"{path.name} is cut short: it has {counted(found, noun)} of the {stated:,} it lists."
    return unreadable(None, message, code="cut_short", count=stated - found)


def signal_on(
    timebase: Timebase,
    values: Array,
    columns: Sequence[str],
    units: Sequence[str],
    groups: Mapping[str, Sequence[int]] | None = None,
) -> Channel:
    """A signal whose rows are already in the order of `timebase`."""
    samples = ArraySamples(values)
    return assemble(samples, timebase, describe(samples, "signal", None, columns, units, groups))


def text_channel(lines: Sequence[tuple[int, str]]) -> Channel:
    """From pairs of a timestamp and a text, in any order."""
    times_ns, texts = zip(*sorted(lines, key=lambda line: line[0]), strict=True)
    return Channel(list(texts), np.array(times_ns, np.int64), timestamp_unit="ns", kind="text")


def with_events(frame: Hyperframe, events: Sequence[Event]) -> Hyperframe:
    """Show events as labels, which follow the clock of the frame's first channel."""
    name, channel = next(iter(frame.channels.items()))
    spans = (
        Span(number, LABEL, event.text, event.start_ns, event.start_ns + max(event.duration_ns, 1))
        for number, event in enumerate(events[:MAX_EVENTS], 1)
    )
    labels = tuple(Range.over(span, name, channel) for span in spans)
    findings = frame.context.findings
    if len(events) > MAX_EVENTS:
        message = f"Only the first {MAX_EVENTS:,} of {len(events):,} events are shown as labels."
        findings += (unreadable(None, message, code="left_out", count=len(events) - MAX_EVENTS),)
    context = replace(frame.context, findings=findings, dataset_labels=labels)
    return build(dict(frame.channels), frame.metadata, context)

"""Commands on ranges of time: labels, exclusions and reviewed ranges."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from hfcore.editing.classes import label_text
from hfcore.editing.history import Commands, EditHistory
from hfcore.editing.tiers import optional_tier, with_classes_listed
from hfcore.errors import HyperframeError
from hfcore.identity.following import without_lost_ends
from hfcore.model.annotations.ranges import EXCLUSION, LABEL, REVIEWED, Range, Span
from hfcore.model.finding import Finding
from hfcore.model.frame_data import extent, main_channel, resolve_time
from hfcore.timing.units import Time, exact

_NAMES = {LABEL: "Label range", EXCLUSION: "Exclude", REVIEWED: "Mark reviewed"}


class SpanCommands(Commands):
    def add_label(
        self,
        start: Time | None,
        stop: Time | None,
        label: str,
        channel: str | None = None,
        *,
        tier: str | None = None,
        moves_with: str | None = None,
    ) -> int:
        """Label a range, and return its number.

        Without `stop` it labels one instant; without either, the whole recording or episode.
        A `tier` that is new is added. When clocks are corrected, a range for all channels stays on
        the samples of `moves_with`, by default the main camera.
        """
        text, tier = label_text(label), optional_tier(tier)
        return self._add_span(LABEL, start, stop, text, channel, tier, moves_with)

    def exclude(
        self,
        start: Time,
        stop: Time,
        reason: str = "",
        channel: str | None = None,
        *,
        moves_with: str | None = None,
    ) -> int:
        """Keep a range out of alignment and exports, for all channels or for one."""
        return self._add_span(EXCLUSION, start, stop, str(reason), channel, moves_with=moves_with)

    def trim(
        self, start: Time | None = None, stop: Time | None = None, reason: str = "trim"
    ) -> None:
        """Exclude everything before `start` and everything from `stop` on.

        The exclusions are open-ended, so they still reach the recording's ends if those move.
        """
        first, last = self.history.timed.start_ns, self.history.timed.stop_ns
        with self.history.one_step("Trim"):
            if start is not None and resolve_time(self.history.timed, start) > first:
                self._add_span(EXCLUSION, None, start, str(reason), None)
            if stop is not None and resolve_time(self.history.timed, stop) < last:
                number = self.exclude(stop, exact(last), reason)
                self.history.apply(
                    "", {("ranges", number): replace(self.history.edits.ranges[number], stop=None)}
                )

    def mark_reviewed(self, channel: str, start: Time, stop: Time) -> int:
        """Record that these images or scans were reviewed: every object in them is labelled."""
        low, high = resolve_time(self.history.timed, start), resolve_time(self.history.timed, stop)
        with self.history.one_step(_NAMES[REVIEWED]):
            ranges = self.frame.context.ranges
            table = ranges.table_of(REVIEWED)
            touching = np.flatnonzero((table["start_ns"] <= high) & (table["stop_ns"] >= low))
            for span in map(ranges.of_kind[REVIEWED].__getitem__, touching if low < high else ()):
                if span.channel == channel:
                    low, high = min(low, span.start_ns), max(high, span.stop_ns)
                    self.remove_range(span.id)
            return self._add_span(REVIEWED, exact(low), exact(high), "", channel)

    def set_range(
        self,
        number: int,
        start: Time | None = None,
        stop: Time | None = None,
        label: str | None = None,
        *,
        tier: str | None = None,
    ) -> None:
        """Move the ends of a label, exclusion or reviewed range, or change its text.

        `tier` moves a label to that tier, or with `""` to none.
        """
        span, item = _span(self.history, number), self.history.edits.ranges[number]
        forgotten = {}
        if start is not None or stop is not None:
            low = span.start_ns if start is None else resolve_time(self.history.timed, start)
            if stop is not None:
                high = resolve_time(self.history.timed, stop)
            elif item.instant:
                high = low + 1
            else:
                high = span.stop_ns
            moved = replace(span, start_ns=low, stop_ns=high)
            old, item = item, anchored(self.history, moved, _anchor_channel(self.history, item))
            if start is None and old.start is None:
                item = replace(item, start=None)
            if stop is None and old.stop is None:
                item = replace(item, stop=None)
            forgotten = without_lost_ends(self.history.edits, number)
        if label is not None:
            item = replace(item, label=label_text(label) if span.kind == LABEL else str(label))
        if tier is not None:
            if span.kind != LABEL:
                raise HyperframeError(f"Range {number} is not a label, so it cannot have a tier.")
            item = replace(item, tier=optional_tier(tier))
        change = with_classes_listed(self.history.edits, [replace(item, automatic=False)])
        self.history.apply("Change range", forgotten | change)

    def attach_range(self, number: int, channel: str | None) -> None:
        """Make a label or exclusion apply to one channel, or with `None` to all."""
        span = replace(_span(self.history, number), channel=channel)
        old = self.history.edits.ranges[number]
        moves_with = _anchor_channel(self.history, old) if old.channel is None else None
        new = anchored(self.history, span, moves_with)
        self.history.apply("Attach range", {("ranges", number): new.open_like(old)})

    def remove_range(self, number: int) -> None:
        self.history.apply("Remove range", {("ranges", _span(self.history, number).id): None})

    def _add_span(
        self,
        kind: str,
        start: Time | None,
        stop: Time | None,
        label: str,
        channel: str | None,
        tier: str = "",
        moves_with: str | None = None,
    ) -> int:
        low = (
            self.history.timed.start_ns
            if start is None
            else resolve_time(self.history.timed, start)
        )
        high = low + 1 if stop is None else resolve_time(self.history.timed, stop)
        if (
            start is not None
            and low < high
            and (high <= self.history.timed.start_ns or low >= self.history.timed.stop_ns)
        ):
            raise HyperframeError(
                f"The range from {start} to {stop} lies outside the recording. A number is seconds "
                'on its own clock; write "+1.5s" to count from its start.'
            )
        span = Span(self.history.new_id(), kind, label, low, high, channel, tier)
        item = anchored(self.history, span, moves_with)
        if start is None:
            item = replace(item, start=None, stop=None if stop is None else item.stop)
        self.history.apply(_NAMES[kind], with_classes_listed(self.history.edits, [item]))
        return item.id


def _span(history: EditHistory, number: int) -> Span:
    if number not in history.edits.ranges:
        raise HyperframeError(f"There is no range {number!r}. It may have been removed or undone.")
    channels = history.timed.channels
    return history.edits.ranges[number].resolve(channels, extent(channels))


def _anchor_channel(history: EditHistory, item: Range) -> str | None:
    """The channel that a range moves with, if the recording still has it."""
    return next((a.channel for a in item.anchors if a.channel in history.source.channels), None)


def _timing_channel(history: EditHistory, name: str) -> str:
    """The recorded channel whose timestamps this one has: itself, unless it is derived."""
    if name not in history.source.channels and name in history.edits.derived:
        return _timing_channel(history, history.edits.derived[name].inputs[0].channel)
    history.recorded_channel(name)
    return name


def anchored(history: EditHistory, span: Span, moves_with: str | None = None) -> Range:
    """Anchor a span's ends to samples of its own channel, `moves_with`, or the main channel."""
    if span.stop_ns <= span.start_ns:
        raise HyperframeError("A range must stop after it starts.")
    if span.channel is not None:
        history.recorded_channel(span.channel)
    if moves_with is not None:
        moves_with = _timing_channel(history, moves_with)
    name = span.channel or moves_with or main_channel(history.source.channels) or ""
    return Range.over(span, name, history.timed.channels.get(name))


def exclude_all(
    editor: SpanCommands, ranges: list[tuple[int, int]], reason: str, channel: str | None = None
) -> None:
    with editor.history.one_step("Exclude"):
        for start, stop in ranges:
            editor.exclude(exact(start), exact(stop), reason, channel)


def exclude_finding(editor: SpanCommands, finding: Finding) -> None:
    """Exclude the range of time that a finding is about."""
    start, stop = finding.start_ns or 0, finding.stop_ns or 0
    channel = editor.frame.channels.get(finding.channel or "")
    if channel and finding.kind == "gap":
        # A gap's ends are good samples. Each keeps the half period on its side of the gap.
        half = min(channel.timebase.cadence.period_ns // 2, (stop - start) // 3)
        start, stop = start + half, stop - half
    editor.exclude(exact(start), exact(stop), f"{finding.channel or ''} {finding.kind}".strip())

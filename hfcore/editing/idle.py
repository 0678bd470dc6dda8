"""Trimming an idle start and end, beside the trims and exclusions that the user made."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

from hfcore.editing.history import Commands, EditHistory
from hfcore.editing.spans import anchored
from hfcore.errors import Progress, no_progress
from hfcore.model.annotations.edits import Change
from hfcore.model.annotations.ranges import EXCLUSION, Range, Span
from hfcore.model.frame import Hyperframe

if TYPE_CHECKING:
    from hfcore.sync.checks.idle import IdleEnds

REASON = "idle"
TRIM, UNTRIM = "Trim idle ends", "Remove idle trims"


class IdleCommands(Commands):
    def trim_idle(self, threshold: float | None = None) -> IdleEnds:
        """Exclude the start and the end in which no signal and no image moves, and return them.

        `threshold` is how far a signal at rest may wobble, as a share of its range: 0.02 by
        default. Going steadily one way is movement from a tenth of that. This replaces what an
        earlier call excluded, and leaves all other exclusions as they are.
        """
        ends = find_idle_ends(self.frame, threshold)
        set_idle_trims(self.history, ends)
        return ends


def kept_part(frame: Hyperframe, with_idle_trims: bool = True) -> tuple[int, int]:
    """The (start, stop) that the exclusions at a recording's two ends leave. It may be empty."""
    ranges = frame.context.edits.ranges
    excluded = [
        (span.start_ns, span.stop_ns)
        for span in frame.context.ranges.of_kind[EXCLUSION]
        if span.channel is None and (with_idle_trims or not ranges[span.id].automatic)
    ]
    start = min(_first_outside(excluded, frame.start_ns), frame.stop_ns)
    stop = -_first_outside(((-high, -low) for low, high in excluded), -frame.stop_ns)
    return start, max(start, stop)


def _first_outside(ranges: Iterable[tuple[int, int]], time_ns: int) -> int:
    for start, stop in sorted(ranges):
        if start <= time_ns:
            time_ns = max(time_ns, stop)
    return time_ns


def find_idle_ends(
    frame: Hyperframe, threshold: float | None, progress: Progress = no_progress
) -> IdleEnds:
    """The idle ends of what the user's own trims leave."""
    from hfcore.sync.checks.idle import idle_ends

    return idle_ends(frame, threshold, kept_part(frame, with_idle_trims=False), progress)


def idle_trims(frame: Hyperframe) -> list[Range]:
    return [item for item in frame.context.edits.ranges.values() if item.automatic]


def set_idle_trims(history: EditHistory, ends: IdleEnds) -> None:
    """Replace the exclusions that idle trimming made. Those that would be the same stay."""
    frame = history.timed
    earlier = {item.id: replace(item, id=0) for item in idle_trims(history.frame)}
    wanted = []
    for start, stop in filter(None, (ends.start, ends.end)):
        item = anchored(history, Span(0, EXCLUSION, REASON, start, stop))
        # As in `trim`, an end that is left open still reaches the recording's end if that moves.
        first = item.start if start > frame.start_ns else None
        last = item.stop if stop < frame.stop_ns else None
        wanted.append(replace(item, start=first, stop=last, automatic=True))
    change: Change = {("ranges", n): None for n, item in earlier.items() if item not in wanted}
    for item in wanted:
        if item not in earlier.values():
            number = history.new_id()
            change["ranges", number] = replace(item, id=number)
    history.apply(TRIM, change)


def remove_idle_trims(history: EditHistory) -> None:
    history.apply(UNTRIM, {("ranges", item.id): None for item in idle_trims(history.frame)})

"""Statistics for comparing a dataset's episodes, and trimming of their idle starts and ends."""

from __future__ import annotations

from dataclasses import dataclass

from hfcore.editing.editor import Editor
from hfcore.model.annotations.ranges import EXCLUSION, bounds
from hfcore.model.frame import Hyperframe
from hfcore.model.frame_data import is_rejected
from hfcore.model.labels import labelled
from hfcore.sync.checks.idle import idle_stretches
from hfcore.sync.checks.run import check
from hfcore.timing.units import SECOND, exact

_MIN_IDLE = "0.3s"
_AT_THE_END_NS = SECOND // 4


@dataclass(frozen=True)
class EpisodeFacts:
    seconds: float
    idle_seconds: float
    findings: int
    labels: str
    kept: bool


def episode_facts(frame: Hyperframe) -> EpisodeFacts:
    idle = sum(stop - start for start, stop in idle_stretches(frame, _MIN_IDLE)) / SECOND
    findings = sum(finding.severity != "note" for finding in check(frame))
    return EpisodeFacts(frame.duration, idle, findings, label_names(frame), not is_rejected(frame))


def label_names(frame: Hyperframe) -> str:
    return ", ".join(dict.fromkeys(item.of_class.label for item in labelled(frame)))


def idle_ends(frame: Hyperframe) -> list[tuple[int, int]]:
    """The idle start and end that are not excluded yet. An episode idle throughout has none."""
    start, stop = frame.start_ns, frame.stop_ns
    ends = []
    for low, high in idle_stretches(frame, _MIN_IDLE):
        first, last = low - start <= _AT_THE_END_NS, stop - high <= _AT_THE_END_NS
        if first != last:
            ends.append((start, high) if first else (low, stop))
    done = bounds(frame.context.spans, EXCLUSION, None)
    return [(a, b) for a, b in ends if not any(low <= a and b <= high for low, high in done)]


def exclude_all(
    editor: Editor, ranges: list[tuple[int, int]], reason: str, channel: str | None = None
) -> None:
    with editor.history.one_step("Exclude"):
        for start, stop in ranges:
            editor.exclude(exact(start), exact(stop), reason, channel)

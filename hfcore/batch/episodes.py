"""Facts for comparing and finding a dataset's episodes."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from hfcore.editing.idle import kept_part
from hfcore.model.annotations.ranges import REVIEWED
from hfcore.model.channel import is_table
from hfcore.model.frame import Hyperframe
from hfcore.model.frame_data import is_rejected
from hfcore.model.labels import labelled
from hfcore.timing.units import SECOND

_LEAST_IDLE = "0.3s"
_SUCCESS = re.compile(r"(?i)(.*[./])?(is_|episode_|task_)?success(ful)?")
_OUTCOMES = {"true": True, "yes": True, "success": True, "false": False, "no": False}


@dataclass(frozen=True)
class Recorded:
    """What an episode's channels say. Finding it reads a few samples."""

    tasks: tuple[tuple[int, str], ...] = ()
    """If each step has a task text, the time of each change and the text from then on."""
    success: bool | None = None

    def task_at(self, time_ns: int) -> str:
        started = [text for start_ns, text in self.tasks if start_ns <= time_ns]
        return started[-1] if started else next((text for _, text in self.tasks), "")


@dataclass(frozen=True)
class Measured:
    """What takes reading all of an episode's signals."""

    idle_seconds: float
    findings: int


@dataclass(frozen=True)
class EpisodeFacts:
    seconds: float
    kept: bool
    reviewed: float
    """1 once the episode was kept or rejected; until then, the share that is marked as reviewed."""
    success: bool | None
    trimmed_seconds: float
    task: str
    labels: str


FILTERS: dict[str, Callable[[EpisodeFacts], bool]] = {
    "Kept": lambda facts: facts.kept,
    "Rejected": lambda facts: not facts.kept,
    "Reviewed": lambda facts: facts.reviewed == 1,
    "Not reviewed": lambda facts: facts.reviewed < 1,
    "Succeeded": lambda facts: facts.success is True,
    "Failed": lambda facts: facts.success is False,
    "Trimmed": lambda facts: facts.trimmed_seconds > 0,
    "Not trimmed": lambda facts: facts.trimmed_seconds == 0,
}


def matches(name: str, facts: EpisodeFacts | None, text: str, only: str = "") -> bool:
    """Whether an episode passes the filter `only`, and has each word of `text`.

    The words are looked for in its name, its task and its labels.
    """
    if only and not (facts and FILTERS[only](facts)):
        return False
    described = f"{name} {facts.task} {facts.labels}" if facts else name
    return all(word in described.casefold() for word in text.casefold().split())


def read_recorded(frame: Hyperframe) -> Recorded:
    tasks: list[tuple[int, str]] = []
    channel = frame.channels.get("task")
    if channel is not None and channel.kind == "text":
        for time_ns, text in zip(channel.timestamps_ns.tolist(), channel.to_numpy(), strict=True):
            if text is not None and (not tasks or tasks[-1][1] != str(text)):
                tasks.append((time_ns, str(text)))
    flags = [ch for name, ch in frame.channels.items() if _SUCCESS.fullmatch(name) and is_table(ch)]
    success = any(bool(np.any(flag.to_numpy() > 0)) for flag in flags) if flags else None
    return Recorded(tuple(tasks), success)


def measure(frame: Hyperframe) -> Measured:
    from hfcore.sync.checks.idle import idle_stretches
    from hfcore.sync.checks.run import check

    idle_ns = sum(stop - start for start, stop in idle_stretches(frame, _LEAST_IDLE))
    return Measured(idle_ns / SECOND, sum(finding.severity != "note" for finding in check(frame)))


def episode_facts(frame: Hyperframe, recorded: Recorded) -> EpisodeFacts:
    """The facts with the edits so far. This reads no samples."""
    start, stop = kept_part(frame)
    stated = _stated_success(frame.metadata)
    tasks = dict.fromkeys(text for _, text in recorded.tasks)
    return EpisodeFacts(
        seconds=frame.duration,
        kept=not is_rejected(frame),
        reviewed=_reviewed_share(frame),
        success=recorded.success if stated is None else stated,
        trimmed_seconds=(frame.stop_ns - frame.start_ns - (stop - start)) / SECOND,
        task="; ".join(tasks) or stated_task(frame),
        labels=", ".join(dict.fromkeys(item.of_class.label for item in labelled(frame))),
    )


def stated_task(frame: Hyperframe) -> str:
    task = frame.metadata.get("task")
    return task if isinstance(task, str) else ""


def _stated_success(metadata: Mapping[str, Any]) -> bool | None:
    """From the metadata, where the user can set it, or else from the episode's attributes."""
    attributes = metadata.get("episode_attributes")
    for facts in (metadata, attributes if isinstance(attributes, Mapping) else {}):
        for key, stated in facts.items():
            if _SUCCESS.fullmatch(str(key)):
                value = stated[0] if isinstance(stated, list) and len(stated) == 1 else stated
                if isinstance(value, bool | int | float):
                    return value > 0
                return _OUTCOMES.get(str(value).lower())
    return None


def _reviewed_share(frame: Hyperframe) -> float:
    if "rejected" in frame.context.edits.settings:
        return 1.0
    spans = sorted((s.start_ns, s.stop_ns) for s in frame.context.ranges.of_kind[REVIEWED])
    reached_ns = frame.start_ns
    total_ns = 0
    for start, stop in spans:
        total_ns += max(min(stop, frame.stop_ns) - max(start, reached_ns), 0)
        reached_ns = max(reached_ns, stop)
    return total_ns / max(frame.stop_ns - frame.start_ns, 1)

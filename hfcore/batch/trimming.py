"""Idle trimming and verdicts for many episodes: a plan that changes nothing, then one step."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

from hfcore.editing.editor import Editor
from hfcore.editing.idle import (
    TRIM,
    UNTRIM,
    find_idle_ends,
    idle_trims,
    remove_idle_trims,
    set_idle_trims,
)
from hfcore.editing.workspace import Workspace
from hfcore.errors import CancelledError, HyperframeError, Progress, no_progress
from hfcore.model.frame import Hyperframe
from hfcore.model.frame_data import is_rejected
from hfcore.sync.checks.idle import IdleEnds, checked_threshold
from hfcore.timing.units import SECOND, counted, span_text

Episode = str | None
"""`None` is a recording that has no episodes."""
Result = TypeVar("Result")


@dataclass(frozen=True)
class EpisodeTrim:
    episode: Episode
    whole: tuple[int, int]
    ends: IdleEnds
    was_trimmed: bool

    @property
    def seconds(self) -> float:
        return (self.whole[1] - self.whole[0]) / SECOND

    @property
    def changes_edits(self) -> bool:
        return bool(self.ends) or self.was_trimmed


@dataclass(frozen=True)
class TrimPlan:
    threshold: float
    trims: list[EpisodeTrim]
    rejected: int
    """How many episodes were passed over because they are rejected."""
    unreadable: dict[Episode, str]

    @property
    def to_change(self) -> list[Episode]:
        return [trim.episode for trim in self.trims if trim.changes_edits]

    @property
    def sentence(self) -> str:
        ends = [trim.ends for trim in self.trims]
        starts, stops = sum(bool(e.start) for e in ends), sum(bool(e.end) for e in ends)
        idle = sum(e.start_seconds + e.end_seconds for e in ends)
        parts = ["No start or end is idle."]
        if starts or stops:
            share = idle / sum(trim.seconds for trim in self.trims)
            where = f" in {counted(len(ends), 'episode')}" if self.trims[0].episode else ""
            parts = [
                f"{counted(starts, 'idle start')} and {counted(stops, 'idle end')}{where}: "
                f"{span_text(idle * SECOND)}, or {share:.1%} of the time."
            ]
        if still := sum(e.never_moves for e in ends):
            where = f" in {counted(still, 'episode')}" if self.trims[0].episode else ""
            parts.append(f"Nothing moves at all{where}, so nothing is trimmed there.")
        if lifted := sum(trim.was_trimmed and not trim.ends for trim in self.trims):
            parts.append(f"Earlier idle trims no longer hold in {counted(lifted, 'episode')}.")
        if self.rejected:
            parts.append(f"Left out {counted(self.rejected, 'rejected episode')}.")
        return " ".join(parts) + unreadable_text(self.unreadable)

    def without(self, unreadable: dict[Episode, str]) -> TrimPlan:
        trims = [trim for trim in self.trims if trim.episode not in unreadable]
        return replace(self, trims=trims, unreadable=self.unreadable | unreadable)

    def apply(self, workspace: Workspace) -> int:
        """Trim as one joint step, and return how many episodes changed.

        The window first opens the editors of `to_change` on a worker.
        """
        ends = {workspace.editor(t.episode).history: t.ends for t in self.trims if t.changes_edits}
        changes = {history: partial(set_idle_trims, history, ends[history]) for history in ends}
        return workspace.joint_steps.apply(TRIM, changes)


def unreadable_text(unreadable: dict[Episode, str]) -> str:
    """A sentence to add to another, with the space before it; or nothing."""
    if not unreadable:
        return ""
    reason = next(iter(unreadable.values()))
    return f" Could not read {counted(len(unreadable), 'episode')}: {reason}"


def all_episodes(workspace: Workspace) -> list[Episode]:
    return [*workspace.episodes] or [None]


def plan_trims(
    workspace: Workspace,
    episodes: Sequence[Episode],
    threshold: float | None,
    progress: Progress = no_progress,
) -> TrimPlan:
    share = checked_threshold(threshold)
    place = {episode: at for at, episode in enumerate(episodes)}

    def trim_of(episode: Episode) -> EpisodeTrim | None:
        frame = frame_of(workspace, episode)
        if is_rejected(frame) and len(episodes) > 1:
            return None
        # Reading images takes long enough to be cancelled too.
        ends = find_idle_ends(frame, share, lambda *_: progress(place[episode], len(episodes)))
        return EpisodeTrim(episode, (frame.start_ns, frame.stop_ns), ends, bool(idle_trims(frame)))

    found, unreadable = _for_each(episodes, trim_of, progress)
    trims = [trim for trim in found if trim]
    return TrimPlan(share, trims, len(found) - len(trims), unreadable)


def frame_of(workspace: Workspace, episode: Episode) -> Hyperframe:
    return workspace.editor().frame if episode is None else workspace.frame(episode)


def open_editors(
    workspace: Workspace, episodes: Sequence[Episode], progress: Progress = no_progress
) -> tuple[list[Editor], dict[Episode, str]]:
    """The editors of these episodes, and why any could not be opened."""
    return _for_each(episodes, workspace.editor, progress)


def open_trimmed(
    workspace: Workspace, episodes: Sequence[Episode], progress: Progress = no_progress
) -> tuple[list[Editor], dict[Episode, str]]:
    """The same for only those episodes that idle trimming has cut."""

    def editor_if_trimmed(episode: Episode) -> Editor | None:
        return workspace.editor(episode) if idle_trims(frame_of(workspace, episode)) else None

    found, unreadable = _for_each(episodes, editor_if_trimmed, progress)
    return [editor for editor in found if editor], unreadable


def untrim(workspace: Workspace, editors: Iterable[Editor]) -> int:
    """Remove what idle trimming excluded, as one joint step. Returns how many episodes changed."""
    changes = {editor.history: partial(remove_idle_trims, editor.history) for editor in editors}
    return workspace.joint_steps.apply(UNTRIM, changes)


def set_all_kept(workspace: Workspace, editors: Iterable[Editor], kept: bool) -> int:
    changes = {editor.history: partial(editor.set_kept, kept) for editor in editors}
    return workspace.joint_steps.apply("Keep" if kept else "Reject", changes)


def _for_each(
    episodes: Sequence[Episode], work: Callable[[Episode], Result], progress: Progress
) -> tuple[list[Result], dict[Episode, str]]:
    """One damaged episode does not stop the others. If it is the only one, its error is raised."""
    results = []
    unreadable = {}
    for done, episode in enumerate(episodes):
        progress(done, len(episodes))
        try:
            results.append(work(episode))
        except HyperframeError as error:
            if isinstance(error, CancelledError) or len(episodes) == 1:
                raise
            unreadable[episode] = str(error)
    return results, unreadable

"""The task text of each exported frame."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from hfcore.errors import one_of
from hfcore.exporters.base import Job
from hfcore.exporters.pieces import Piece
from hfcore.exporters.plan import Plan
from hfcore.exporters.rows import as_text
from hfcore.model.labels import classes_in_use, labelled
from hfcore.timing.intervals import touched
from hfcore.timing.units import counted


def require_tier(tier: str | None, pieces: Iterable[Piece]) -> None:
    if tier is not None:
        tiers = (item.tier for item in classes_in_use(piece.source for piece in pieces))
        one_of("tier with labels", tier, list(dict.fromkeys(tiers)))


def episode_task(job: Job, piece: Piece) -> str:
    return str(job.recipe.task or piece.frame.metadata.get("task") or "")


def frame_tasks(job: Job, piece: Piece) -> list[str]:
    """A frame without a label on the `task_tier` keeps its task. Of two labels, the later wins."""
    by_step = piece.frame.channels.get("task")
    tasks = [episode_task(job, piece)] * len(piece)
    if by_step is not None and by_step.kind == "text" and not job.recipe.task:
        tasks = [as_text(task) or "" for task in by_step]
    ranges = (item for item in labelled(piece.source) if item.of_class.tier == job.recipe.task_tier)
    for start_ns, stop_ns, of_class in sorted(ranges, key=lambda r: (r.start_ns, -r.stop_ns)):
        first, last = piece.times_ns.searchsorted([start_ns, stop_ns]).tolist()
        tasks[first:last] = [of_class.label] * (last - first)
    return tasks


def unlabelled_warnings(plans: Sequence[Plan]) -> list[str]:
    count = 0
    for plan in (plan for plan in plans if plan.recipe.task_tier is not None):
        on_tier = (r for r in labelled(plan.frame) if r.of_class.tier == plan.recipe.task_tier)
        times = plan.coverage.times_ns[plan.rows]
        count += int(
            (~touched(times, times + 1, [(start, stop) for start, stop, _ in on_tier])).sum()
        )
    return (
        [f"The episode's own task stays on {counted(count, 'frame')} without a sub-task."]
        if count
        else []
    )

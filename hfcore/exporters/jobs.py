"""Make the job that a format writes from, with its entries in the manifest and its notes."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from hfcore.errors import Advice, HyperframeError, Progress, joined
from hfcore.exporters.base import AlignedFormat, Job, NativeRateFormat, NativeRateJob, Output
from hfcore.exporters.cleaning import cleaned
from hfcore.exporters.episode_ends import with_true_ends
from hfcore.exporters.labelled import track_channels
from hfcore.exporters.losses import (
    LOST_EPISODES,
    episode_notes,
    left_out,
    loss_notes,
    losses,
)
from hfcore.exporters.notes import (
    differing_target_notes,
    dropped_sensor_notes,
    one_sided_notes,
    stale_notes,
)
from hfcore.exporters.ownerless import ownerless_notes
from hfcore.exporters.pieces import Piece, inspect, make_pieces
from hfcore.exporters.plan import (
    UNREVIEWED,
    UNREVIEWED_SCAN,
    Needs,
    Plan,
    dropped_counts,
    lost_labels,
    make_plan,
)
from hfcore.exporters.recipe import Recipe
from hfcore.exporters.split import hold_out, on_one_side
from hfcore.model.annotations.edits import COLOURS, json_typed
from hfcore.model.annotations.ranges import RangeClass
from hfcore.model.frame import Hyperframe


@dataclass
class ProgressCounter:
    """Progress, counted in frames."""

    progress: Progress
    total: int = 0
    done: float = 0.0

    def tick(self, count: float) -> None:
        self.done += count
        self.progress(min(int(self.done), self.total), self.total)


def _target_frames(frames: dict[str, Hyperframe], recipe: Recipe) -> dict[str, Any]:
    """Entries of the manifest that count the target's frames in the chosen range of time."""
    counting = replace(recipe, channels=[], missing="keep", labels=None, min_coverage=None)
    plans = {name: make_plan(name, frame, counting, Needs()) for name, frame in frames.items()}
    episodes = [
        _episode_manifest(name, plan)
        | {"corrections": _corrections(plan.frame, cleaned(plan.frame, recipe).channels)}
        for name, plan in plans.items()
    ]
    outputs = [{"name": n, "frames": len(plan.rows), "validation": 0} for n, plan in plans.items()]
    return {"dropped": dropped_counts(plans), "episodes": episodes, "outputs": outputs}


def _samples(
    frames: dict[str, Hyperframe], output: Output, kind: NativeRateFormat
) -> dict[str, Any]:
    """Entries of the manifest that count the samples or messages."""
    counts = {name: kind.count(frame, output.recipe) for name, frame in frames.items()}
    if not any(counts.values()):
        raise HyperframeError(
            f"no {kind.item} is left to export. Change the range, the exclusions or the channels.",
            path=output.out,
            code="nothing_to_export",
        )
    lost = {name: f"no {kind.item} is left" for name, count in counts.items() if not count}
    output.notes += episode_notes(lost)
    return {
        "dropped": {},
        LOST_EPISODES: lost,
        "episodes": [
            {"name": name, "corrections": _corrections(frame, frame.channels)}
            for name, frame in frames.items()
        ],
        "outputs": [
            {"name": n, "frames": count, "validation": 0} for n, count in counts.items() if count
        ],
    }


def native_rate_job(
    frames: dict[str, Hyperframe], output: Output, meter: ProgressCounter, kind: NativeRateFormat
) -> NativeRateJob:
    entries = (
        _samples(frames, output, kind)
        if kind.writes_samples
        else _target_frames(frames, output.recipe)
    )
    meter.total = sum(part["frames"] for part in entries["outputs"])
    output.manifest |= json_typed({"frames": meter.total} | entries)
    return NativeRateJob(**vars(output), sources=frames)


def aligned_job(
    frames: dict[str, Hyperframe],
    output: Output,
    meter: ProgressCounter,
    kind: AlignedFormat,
    labels: list[RangeClass],
    all_validation: bool | None,
) -> Job:
    recipe = output.recipe
    plans = {name: make_plan(name, frame, recipe, kind.needs) for name, frame in frames.items()}
    # Each frame is checked, then written.
    meter.total = 2 * sum(len(plan.rows) for plan in plans.values())
    sizes = {name: inspect(plan, meter.tick) for name, plan in plans.items()}
    parts = {name: found for name, plan in plans.items() if (found := plan.episodes())}
    if not parts:
        dropped = dropped_counts(plans)
        unreviewed = UNREVIEWED in dropped or UNREVIEWED_SCAN in dropped
        shapes = "cuboids" if kind.needs.cuboids else "boxes"
        remedy = Advice("Change the settings.")
        if unreviewed:
            text = f"Draw {shapes} or mark frames reviewed, or pass --unreviewed."
            pending = (n for n in output.notes if "unaccepted" in getattr(n, "options", ()))
            remedy = joined(pending) or Advice(text, "unreviewed")
        raise HyperframeError(
            f"no frame is left to export. {left_out(dropped)} {remedy}",
            path=output.out,
            code="nothing_to_export",
            options=remedy.options,
        )
    hold_out({name: plans[name] for name in parts}, recipe, all_validation)
    pieces: list[Piece] = []
    for name, planned in parts.items():
        # The split may have dropped frames, which leaves no gap within either side.
        kept = [left for rows in planned if len(left := rows[plans[name].why[rows] == 0])]
        pieces += make_pieces(plans[name], name, kept, sizes[name], labels)
    if kind.needs.unbroken:
        pieces = list(on_one_side(pieces))
        output.notes += dropped_sensor_notes(list(plans.values()))
    pieces = [replace(p, frame=with_true_ends(p.frame, p.source, output.note)) for p in pieces]
    outputs = [
        {"name": p.name, "frames": len(p), "validation": int(p.validation.sum())} for p in pieces
    ]
    output.manifest |= json_typed(
        {
            "frames": sum(map(len, pieces)),
            "dropped": dropped_counts(plans),
            **losses(plans, kind),
            "episodes": [_episode_manifest(name, plan) for name, plan in plans.items()],
            "outputs": outputs,
        }
    )
    every = list(plans.values())
    output.notes += [*lost_labels(every), *loss_notes(output.manifest)]
    output.notes += [*differing_target_notes(plans), *stale_notes(every), *kind.warnings(every)]
    if recipe.validation and all_validation is None:
        output.notes += one_sided_notes(pieces)
    if not kind.holds_boxes and not kind.holds_cuboids:
        for piece in pieces:
            for (_, held), name in track_channels(piece.frame).items():
                output.leave_out(name, piece.frame.channels[name], f"this format holds no {held}")
    if kind.needs.labels or not kind.holds_boxes:
        for piece in pieces:
            for note in ownerless_notes(piece.frame):
                output.note(note)
    return Job(**vars(output), pieces=pieces, classes=_classes(every))


def _classes(plans: Sequence[Plan]) -> dict[str, str]:
    classes: dict[str, str] = {}
    for edits in (plan.frame.context.edits for plan in plans):
        for name in edits.class_names():
            classes.setdefault(
                name, edits.classes[name].colour if name in edits.classes else COLOURS[0]
            )
    return classes


def _corrections(frame: Hyperframe, names: Iterable[str]) -> dict[str, Any]:
    corrections = {name: frame.channels[name].timebase.correction for name in names}
    return {name: asdict(correction) for name, correction in corrections.items() if correction}


def _episode_manifest(name: str, plan: Plan) -> dict[str, Any]:
    return {
        "name": name,
        "target": plan.coverage.target or "times",
        "rules": {channel: asdict(rule) for channel, rule in plan.coverage.rules.items()},
        "corrections": _corrections(plan.frame, plan.channels),
        "frames": len(plan.rows),
        "of": len(plan.why),
        "dropped": plan.dropped_stretches(),
    }

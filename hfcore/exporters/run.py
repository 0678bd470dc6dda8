"""Run an export: plan it, check the samples, write under a temporary name, and rename."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from hfcore.errors import Advice, HyperframeError, Progress, joined, name_in_front, no_progress
from hfcore.exporters import calibration_file
from hfcore.exporters.base import AlignedFormat, Job, NativeRateFormat, NativeRateJob, Output
from hfcore.exporters.cleaning import cleaned, without_unaccepted
from hfcore.exporters.episode_ends import with_true_ends
from hfcore.exporters.labelled import track_channels
from hfcore.exporters.losses import (
    LOST_EPISODES,
    episode_notes,
    first_names,
    left_out,
    loss_notes,
    losses,
)
from hfcore.exporters.notes import (
    differing_target_notes,
    dropped_sensor_notes,
    notes_about_edits,
    one_sided_notes,
    own_format_notes,
    stale_notes,
    undecided_notes,
)
from hfcore.exporters.pieces import Piece, inspect, make_pieces
from hfcore.exporters.plan import (
    UNREVIEWED,
    UNREVIEWED_SCAN,
    Needs,
    Plan,
    check_labels,
    lost_labels,
)
from hfcore.exporters.recipe import VERSION, Recipe
from hfcore.exporters.registry import format_for
from hfcore.exporters.settings import format_of, ignored_notes
from hfcore.exporters.split import hold_out, on_one_side
from hfcore.model.annotations.edits import COLOURS, json_typed
from hfcore.model.annotations.ranges import RangeClass
from hfcore.model.frame import Hyperframe
from hfcore.model.frame_data import is_rejected
from hfcore.model.labels import classes_in_use
from hfcore.readers.base import Options, head_of
from hfcore.readers.loading import Episodes, load_all
from hfcore.storage import sidecar
from hfcore.storage.files import (
    PathLike,
    as_path,
    check_output,
    refuse_sources,
    staged,
    write_whole,
)
from hfcore.storage.outputs import FILES, MANIFEST, files_in
from hfcore.timing.units import counted


@dataclass(frozen=True)
class Exported:
    """What an export wrote. It prints as a few sentences."""

    path: Path
    frames: int
    dropped: dict[str, int]
    """The number of dropped frames for each reason."""
    notes: list[str]
    manifest: dict[str, Any]

    def __str__(self) -> str:
        return str(report(self))


def report(done: Exported, separator: str = " ") -> Advice:
    is_aligned = done.manifest["settings"].get("align", True)
    kind = format_of(Recipe(format=done.manifest["format"], align=is_aligned))
    if isinstance(kind, NativeRateFormat):
        what = f"{counted(done.frames, kind.item)} to " if kind.writes_samples else ""
        return joined([f"Wrote {what}{done.path}.", *done.notes], separator)
    episodes = len(done.manifest["outputs"])
    where = f" in {episodes:,} episodes" if episodes > 1 else ""
    wrote = f"Wrote {counted(done.frames, 'frame')}{where} to {done.path}."
    return joined([wrote, left_out(done.dropped), *done.notes], separator)


def export(
    frame: Any,
    path: PathLike,
    format: str | None = None,
    *,
    recipe: PathLike | None = None,
    overwrite: bool = False,
    progress: Progress = no_progress,
    **settings: Any,
) -> Exported:
    """Write clean frames with their labels, or a log. `format` follows the suffix unless given.

    `frame` is a `Hyperframe`, a `FrameTable`, or a path, of which all kept episodes are taken.
    The settings are `align`'s and those in docs/export.md; they override a `recipe` file's.
    """
    chosen = (Recipe.read(recipe) if recipe else Recipe()).changed(format=format, **settings)
    if isinstance(frame, Hyperframe):
        frames = {"": frame}
    elif hasattr(frame, "_frames"):
        frames = table = Episodes(frame._frames)
        table.metadata = frame.metadata
    else:
        frames = load_all(frame, Options())
    return run_export(frames, as_path(path), chosen, overwrite, progress)


def run_export(
    frames: dict[str, Hyperframe],
    out: Path,
    recipe: Recipe,
    overwrite: bool,
    progress: Progress,
    all_validation: bool | None = None,
) -> Exported:
    """Export `frames`, which are keyed by episode name, or by "" for a plain recording.

    If `all_validation` is given, every frame goes to validation (`True`) or to training (`False`).
    """
    hints = [] if recipe.format or out.suffix else own_format_notes(frames)
    recipe = replace(recipe, format=format_for(out, recipe.format))
    kind = format_of(recipe)
    sources = list(dict.fromkeys(p for frame in frames.values() for p in frame.context.paths))
    refuse_sources(out, sources)
    sidecar.refuse_as_output(out)
    check_output(out, overwrite)
    rejected = [name for name, frame in frames.items() if name and is_rejected(frame)]
    kept = {name: frame for name, frame in frames.items() if name not in rejected}
    if not kept:
        raise HyperframeError("every episode is rejected. Keep at least one.", path=out)
    kept, unaccepted = without_unaccepted(kept, recipe)
    labels = classes_in_use(kept.values())
    check_labels(recipe, labels)
    manifest: dict[str, Any] = {
        "hfviewer_manifest": VERSION,
        "format": recipe.format,
        "sources": list(map(str, sources)),
        "settings": recipe.to_json(),
        "rejected_episodes": rejected,
    }
    meter, shared = _ProgressCounter(progress), dict(getattr(frames, "metadata", {}))
    output = Output(
        recipe=recipe, out=out, name=out.name, manifest=manifest, tick=meter.tick, metadata=shared
    )
    if rejected:
        output.notes.append(f"Rejected episodes were left out: {first_names(rejected)}.")
    output.notes += undecided_notes(kept)
    output.notes += [*notes_about_edits(frames), *unaccepted, *ignored_notes(recipe), *hints]
    write: Callable[[Any], None] = kind.write
    job: Output
    if isinstance(kind, NativeRateFormat):
        job = _native_rate_job(kept, output, meter, kind)
        written = {} if kind.holds_calibration or not kind.writes_samples else job.frames
    else:
        job = _aligned_job(kept, output, meter, kind, labels, all_validation)
        written = {} if kind.holds_calibration else {p.name: p.frame for p in job.pieces}
    if calibrations := calibration_file.calibrations(written):
        manifest["calibration"] = calibrations
    with staged(out, overwrite) as job.out:
        write(job)
        manifest["notes"] = job.notes
        if not kind.suffix:
            if calibrations:
                (job.out / calibration_file.FILE).write_text(json.dumps(calibrations, indent=1))
            manifest[FILES] = files_in(job.out)
        text = json.dumps(manifest, indent=1).encode()
        if not kind.suffix:
            (job.out / MANIFEST).write_bytes(text)
        progress(meter.total, meter.total)
    beside = out.with_name(f"{out.name}.{MANIFEST}")
    # A failure here is ignored: the export is complete, and most formats embed the manifest.
    with suppress(HyperframeError, OSError):
        if kind.suffix and (not beside.exists() or b"hfviewer_manifest" in head_of(beside, 64)):
            write_whole(beside, text)
    return Exported(out, manifest["frames"], manifest["dropped"], job.notes, manifest)


@dataclass
class _ProgressCounter:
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


def _native_rate_job(
    frames: dict[str, Hyperframe], output: Output, meter: _ProgressCounter, kind: NativeRateFormat
) -> NativeRateJob:
    entries = (
        _samples(frames, output, kind)
        if kind.writes_samples
        else _target_frames(frames, output.recipe)
    )
    meter.total = sum(part["frames"] for part in entries["outputs"])
    output.manifest |= json_typed({"frames": meter.total} | entries)
    return NativeRateJob(**vars(output), sources=frames)


def dropped_counts(plans: dict[str, Plan]) -> dict[str, int]:
    counts: Counter[str] = Counter()
    for plan in plans.values():
        counts.update(plan.dropped())
    return dict(counts)


def _aligned_job(
    frames: dict[str, Hyperframe],
    output: Output,
    meter: _ProgressCounter,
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
    return Job(**vars(output), pieces=pieces, classes=_classes(every))


def make_plan(name: str, frame: Hyperframe, recipe: Recipe, needs: Needs) -> Plan:
    try:
        plan = Plan(frame, recipe, needs)
        plan.episodes()
    except HyperframeError as error:
        if where := name or ", ".join(path.name for path in frame.context.paths):
            name_in_front(error, where)
        raise
    return plan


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

"""`export`: plan, check, write under a temporary name, rename."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from hfcore.errors import HyperframeError, Progress, no_progress, one_of
from hfcore.exporters import boxes, folder, lerobot, own, ranges, robomimic, windows
from hfcore.exporters.pieces import Format, Job, Piece, inspect, make_pieces
from hfcore.exporters.plan import UNREVIEWED, Plan, check_labels, labelled, lost_labels
from hfcore.exporters.recipe import VERSION, Recipe
from hfcore.model.edits import json_typed
from hfcore.model.frame import Hyperframe
from hfcore.model.frame_data import is_rejected
from hfcore.model.split import validation_names
from hfcore.readers.base import Options
from hfcore.readers.loading import Frames, load_all
from hfcore.storage import sidecar
from hfcore.storage.files import (
    MANIFEST,
    PathLike,
    as_path,
    check_output,
    read_text,
    refuse_sources,
    staged,
    write_whole,
)
from hfcore.timing.units import counted, span_text

FORMATS: dict[str, Format] = {
    "hframe": own.HFRAME,
    "hdf5": own.HDF5,
    "zarr": own.ZARR,
    "folder": folder.FORMAT,
    "coco": boxes.COCO,
    "yolo": boxes.YOLO,
    "mot": boxes.MOT,
    "cvat": boxes.CVAT,
    "lerobot": lerobot.FORMAT,
    "robomimic": robomimic.FORMAT,
    "windows": windows.FORMAT,
    "ranges": ranges.FORMAT,
}
_BY_SUFFIX = {"": "folder", ".hdf5": "hdf5"}


@dataclass(frozen=True)
class Exported:
    """What an export wrote. It prints as a few sentences."""

    path: Path
    frames: int
    dropped: dict[str, int]
    """Frames, by reason."""
    notes: list[str]
    manifest: dict[str, Any]

    def __str__(self) -> str:
        if self.manifest["format"] == "ranges":
            return " ".join([f"Wrote {self.path}.", *self.notes])
        wrote = f"Wrote {counted(self.frames, 'frame')} to {self.path}."
        return " ".join(filter(None, [wrote, left_out(self.dropped), *self.notes]))


def left_out(dropped: dict[str, int]) -> str:
    reasons = ", ".join(f"{count:,} {reason}" for reason, count in dropped.items())
    return f"Left out: {reasons}." if dropped else ""


def format_named_by(path: Path) -> str | None:
    known = {fmt.suffix: name for name, fmt in FORMATS.items()} | _BY_SUFFIX
    return known.get(path.suffix.lower())


def fitting_format(path: Path, wanted: str) -> str:
    """`wanted`, unless the suffix belongs to another kind of file."""
    named = format_named_by(path) if path.suffix else None
    return (
        named if named and named != format_named_by(Path("a" + FORMATS[wanted].suffix)) else wanted
    )


def format_for(path: Path, given: str | None) -> str:
    name = given or format_named_by(path)
    if name is None:
        raise HyperframeError(
            f"{path}: the suffix names no format. Pass --format: {', '.join(FORMATS)}."
        )
    one_of("export format", name, list(FORMATS))
    return name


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
    """Write aligned, clean frames with their labels. `format` follows the suffix unless given.

    `frame` is a `Hyperframe`, a `FrameTable`, or a path, of which all kept episodes are taken.
    The settings are `align`'s and those in docs/export.md; they override a `recipe` file's.
    """
    chosen = (Recipe.read(recipe) if recipe else Recipe()).changed(format=format, **settings)
    if isinstance(frame, Hyperframe):
        frames = {"": frame}
    elif hasattr(frame, "_frames"):
        frames = table = Frames(frame._frames)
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
    """`frames` by episode name; one under "". `all_validation` puts them all on one side."""
    recipe = replace(recipe, format=format_for(out, recipe.format))
    kind = FORMATS[recipe.format or ""]
    sources = list(dict.fromkeys(p for frame in frames.values() for p in frame.context.paths))
    refuse_sources(out, sources)
    sidecar.refuse_as_output(out)
    check_output(out, overwrite)
    rejected = [name for name, frame in frames.items() if name and is_rejected(frame)]
    plans = {
        n: make_plan(n, frame, recipe, kind) for n, frame in frames.items() if n not in rejected
    }
    if not plans:
        raise HyperframeError(f"{out}: every episode is rejected. Keep at least one.")
    labels = {label for plan in plans.values() for *_, label in labelled(plan.frame)}
    check_labels(recipe, labels)
    total, done = 2 * sum(len(plan.rows) for plan in plans.values()), 0.0

    def tick(count: float) -> None:
        nonlocal done
        done += count
        progress(min(int(done), total), total)

    groups = {
        n: list(make_pieces(p, n, inspect(p, tick), sorted(labels))) for n, p in plans.items()
    }
    dropped = dict(sum((Counter(plan.dropped()) for plan in plans.values()), Counter[str]()))
    if not any(groups.values()):
        remedy = (
            "Draw boxes or mark frames reviewed, or pass --unreviewed."
            if UNREVIEWED in dropped
            else "Change the settings."
        )
        raise HyperframeError(f"{out}: no frame is left to export. {left_out(dropped)} {remedy}")
    pieces = _split(
        {n: group for n, group in groups.items() if group}, recipe, kind, all_validation
    )
    count = sum(map(len, pieces))
    outputs = [
        {"name": p.name, "frames": len(p), "validation": int(p.validation.sum())} for p in pieces
    ]
    manifest = json_typed({
        "hfviewer_manifest": VERSION, "format": recipe.format, "sources": list(map(str, sources)),
        "settings": recipe.to_json(), "frames": count, "dropped": dropped,
        "rejected_episodes": rejected,
        "episodes": [_account(n, plan) for n, plan in plans.items()],
        "outputs": outputs,
    })  # fmt: skip
    with staged(out, overwrite) as temporary:
        classes, shared = _classes(list(plans.values())), dict(getattr(frames, "metadata", {}))
        job = Job(pieces, recipe, temporary, manifest, classes, tick, shared)
        job.notes += [*lost_labels(plans.values()), *_unlike_notes(plans)]
        job.notes += _stale_notes(list(plans.values())) if kind.needs.samples else []
        kind.write(job)
        manifest["notes"] = job.notes
        text = json.dumps(manifest, indent=1).encode()
        if not kind.suffix:
            (temporary / MANIFEST).write_bytes(text)
        progress(total, total)
    beside = out.with_name(f"{out.name}.{MANIFEST}")
    with suppress(HyperframeError, OSError):  # The export itself is whole, and most hold a copy.
        if kind.suffix and (not beside.exists() or "hfviewer_manifest" in read_text(beside, 64)):
            write_whole(beside, text)
    return Exported(out, count, dropped, job.notes, manifest)


def make_plan(name: str, frame: Hyperframe, recipe: Recipe, kind: Format) -> Plan:
    try:
        if recipe.format == "ranges":  # Labels do not depend on which frames are complete.
            recipe = replace(recipe, missing="keep", labels=None, min_coverage=None)
        plan = Plan(frame, recipe, kind.needs)
        plan.episodes()
    except HyperframeError as error:
        where = name or ", ".join(path.name for path in frame.context.paths)
        error.args = (f"{where}: {error}" if where else str(error),)
        raise
    return plan


def _unlike_notes(plans: dict[str, Plan]) -> list[str]:
    """Each episode keeps its own alignment, which counts wherever the export names none."""
    used = {n: p.coverage.target or str(p.coverage.settings.target) for n, p in plans.items()}
    usual = max(set(used.values()), key=list(used.values()).count, default=None)
    odd = [name for name, how in used.items() if how != usual]
    text = "has another target than most. Set --target for all."
    return [f"{name} {text}" for name in odd[:3]]


def _stale_notes(plans: Sequence[Plan]) -> list[str]:
    worst: Counter[str] = Counter()
    for plan in plans:
        worst |= Counter(plan.stale())
    return [
        f"{name} is up to {span_text(distance)} from its frame: set --tolerance to drop those."
        for name, distance in worst.most_common(3)
    ]


def _classes(plans: Sequence[Plan]) -> dict[str, str]:
    classes: dict[str, str] = {}
    for edits in (plan.frame.context.edits for plan in plans):
        for name in edits.class_names():
            classes.setdefault(
                name, edits.classes[name].colour if name in edits.classes else "#f2b44d"
            )
    return classes


def _account(name: str, plan: Plan) -> dict[str, Any]:
    channels = plan.frame.channels
    return {
        "name": name,
        "target": plan.coverage.target or "times",
        "rules": {channel: asdict(rule) for channel, rule in plan.coverage.rules.items()},
        "corrections": {
            n: asdict(c.timebase.correction)
            for n, c in channels.items()
            if c.timebase.correction and n in plan.channels
        },
        "frames": len(plan.rows),
        "of": len(plan.why),
        "dropped": plan.dropped_stretches(),
    }


def _split(
    groups: dict[str, list[Piece]], recipe: Recipe, kind: Format, side: bool | None
) -> list[Piece]:
    """Neighbouring frames are nearly alike, so validation takes episodes or blocks of time."""
    if not recipe.validation:
        return [piece for group in groups.values() for piece in group]
    by_time = side is None and (
        recipe.split_by == "time" or (recipe.split_by is None and len(groups) == 1)
    )
    held = (
        []
        if by_time or side is not None
        else validation_names(list(groups), recipe.validation, recipe.seed)
    )
    pieces = []
    for name, group in groups.items():
        size, at = sum(map(len, group)), 0
        first = (
            size - round(size * recipe.validation)
            if by_time
            else 0
            if side or name in held
            else size
        )
        for piece in group:
            piece.validation[max(first - at, 0) :] = True
            cut, at = first - at, at + len(piece)
            if kind.needs.unbroken and 0 < cut < len(piece):
                pieces += [piece.part(slice(cut), "train"), piece.part(slice(cut, None), "val")]
            else:
                pieces.append(piece)
    return pieces

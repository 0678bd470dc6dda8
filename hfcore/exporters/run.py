"""Run an export: plan it, check the samples, write under a temporary name, and rename."""

from __future__ import annotations

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from hfcore.errors import Advice, HyperframeError, Progress, joined, no_progress
from hfcore.exporters import calibration_file
from hfcore.exporters.base import NativeRateFormat, Output
from hfcore.exporters.cleaning import without_unaccepted
from hfcore.exporters.jobs import (
    ProgressCounter,
    aligned_job,
    native_rate_job,
)
from hfcore.exporters.losses import (
    first_names,
    left_out,
)
from hfcore.exporters.notes import (
    notes_about_edits,
    own_format_notes,
    undecided_notes,
)
from hfcore.exporters.ownerless import lone_tracks_as_text
from hfcore.exporters.plan import (
    check_labels,
)
from hfcore.exporters.recipe import VERSION, Recipe
from hfcore.exporters.registry import format_for
from hfcore.exporters.settings import format_of, ignored_notes
from hfcore.model.combine import Episodes
from hfcore.model.frame import Hyperframe
from hfcore.model.frame_data import is_rejected
from hfcore.model.labels import classes_in_use
from hfcore.readers.base import Options, head_of
from hfcore.readers.loading import load_all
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
    kept, as_text = lone_tracks_as_text(kept)
    labels = classes_in_use(kept.values())
    check_labels(recipe, labels)
    manifest: dict[str, Any] = {
        "hfviewer_manifest": VERSION,
        "format": recipe.format,
        "sources": list(map(str, sources)),
        "settings": recipe.to_json(),
        "rejected_episodes": rejected,
    }
    meter, shared = ProgressCounter(progress), dict(getattr(frames, "metadata", {}))
    output = Output(
        recipe=recipe, out=out, name=out.name, manifest=manifest, tick=meter.tick, metadata=shared
    )
    if rejected:
        output.notes.append(f"Rejected episodes were left out: {first_names(rejected)}.")
    output.notes += [*undecided_notes(kept), *as_text]
    output.notes += [*notes_about_edits(frames), *unaccepted, *ignored_notes(recipe), *hints]
    write: Callable[[Any], None] = kind.write
    job: Output
    if isinstance(kind, NativeRateFormat):
        job = native_rate_job(kept, output, meter, kind)
        written = {} if kind.holds_calibration or not kind.writes_samples else job.frames
    else:
        job = aligned_job(kept, output, meter, kind, labels, all_validation)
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

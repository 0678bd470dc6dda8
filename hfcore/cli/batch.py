"""`batch check` and `batch export`."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import Annotated, Any

from typer import Option

from hfcore.cli.app import app, new_app, progress_bar, say, say_json, with_groups
from hfcore.cli.flags import (
    AlignFlags,
    CheckFlags,
    ExportFlags,
    Json,
    LoadFlags,
    Output,
    Overwrite,
    Sources,
    Text,
)
from hfcore.readers.loading import as_paths
from hfcore.storage.files import as_path
from hfcore.timing.units import counted

batch = new_app("Check or export many recordings; a rerun skips what is finished.")
app.add_typer(batch, name="batch")


@dataclass(frozen=True)
class BatchFlags:
    jobs: Annotated[int | None, Option(min=1, help="Local processes; by default one per core.")] = (
        None
    )
    scheduler: Annotated[Text, Option(metavar="ADDRESS", help="Use this Dask cluster.")] = None
    overwrite: Overwrite = False
    json: Json = False


def _run(paths: list[str], output: str, work: Any, load: LoadFlags, how: BatchFlags) -> int:
    from hfcore.batch.fleet import run_batch

    with progress_bar("Recordings") as progress:
        given = (load.options(), load.episode, how.overwrite, how.jobs, how.scheduler, progress)
        outcomes = run_batch(as_paths(paths), as_path(output), work, *given)
    bad = [outcome for outcome in outcomes if outcome.status != "fine"]
    for outcome in bad:
        failed = outcome.status == "failed"  # A failure's message already names the path.
        say(outcome.message if failed else f"{outcome.path}: {outcome.message}", error=True)
    for outcome in outcomes:
        if outcome.lost:
            say(f"warning: {outcome.path}: {outcome.lost}", error=True)
    if how.json:
        say_json(list(map(asdict, outcomes)))
    else:
        skipped = sum(outcome.skipped for outcome in outcomes)
        say(
            f"{counted(len(outcomes), 'recording')}: {len(bad)} with problems, {skipped} skipped "
            f"as done already. See {as_path(output) / 'summary.html'}."
        )
    return int(bool(bad))


@batch.command()
@with_groups
def check(
    paths: Sources,
    output: Output,
    how: BatchFlags,
    limits: CheckFlags,
    align: AlignFlags,
    load: LoadFlags,
) -> int:
    """Check each path as its own recording, with a report for each."""
    return _run(paths, output, limits.checks(align), load, how)


@batch.command()
@with_groups
def export(
    paths: Sources,
    output: Output,
    how: BatchFlags,
    settings: ExportFlags,
    align: AlignFlags,
    load: LoadFlags,
) -> int:
    """Export each path as its own recording, by default as .hframe."""
    return _run(paths, output, settings.recipe(align), load, how)

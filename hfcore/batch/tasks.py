"""The work on one recording of a batch, which a worker in any process can run."""

from __future__ import annotations

import json
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from hfcore.batch.checking import Checks, check_recording, report
from hfcore.errors import HyperframeError, joined, name_in_front, no_progress
from hfcore.exporters.losses import left_out, loss_notes
from hfcore.exporters.recipe import Recipe
from hfcore.exporters.run import run_export
from hfcore.exporters.settings import suffix_of
from hfcore.readers.base import Options
from hfcore.readers.loading import REMEMBERED, load_all
from hfcore.storage import sidecar
from hfcore.storage.edit_store import EditStore
from hfcore.storage.files import digest, write_whole
from hfcore.storage.fingerprint import Fingerprint
from hfcore.storage.packing import relative

_RECORDS = ".hfviewer-batch"
_VERSION = 1


@dataclass(frozen=True)
class Outcome:
    path: str
    status: str
    """`failed`, `errors` (the check ran and found errors), or `fine`."""
    message: str = ""
    errors: int = 0
    warnings: int = 0
    frames: int = 0
    dropped: int = 0
    output: str = ""
    skipped: bool = False
    lost: str = ""
    """The episodes and boxed frames that an export left out."""

    @property
    def badness(self) -> tuple[float, ...]:
        dropped = self.dropped / max(self.frames + self.dropped, 1)
        return self.status == "failed", self.errors, self.warnings, dropped


@dataclass(frozen=True)
class Task:
    path: Path
    name: str
    folder: Path
    options: Options
    episode: str | None
    work: Checks | Recipe
    overwrite: bool = False
    validation: bool | None = None

    @property
    def output(self) -> Path:
        suffix = ".html" if isinstance(self.work, Checks) else suffix_of(self.work)
        return self.folder / (self.name + suffix)

    def identity(self) -> str:
        """A hash that changes whenever the source, its edits or the settings do."""
        store = EditStore.for_source(self.path)
        edits = store.read()
        folder, as_episode = store.other_way(None)
        work = self.work
        settings = (
            work.to_json()
            if isinstance(work, Recipe)
            else vars(work) | {"alignment": work.alignment.to_json()}
        )
        names = ("clock", "follow_links", "rate", "time_column", "timestamp_unit")
        options = [getattr(self.options, name) for name in names]
        # Later options count only if they are set, so that batches of the first release resume.
        later = ((name, getattr(self.options, name)) for name in REMEMBERED if name not in names)
        options += [f"{name}={value}" for name, value in later if value]
        revisions = {name: edits.revision(name) for name in edits.episodes}
        if folder:
            revisions[".."] = folder.read().revision(as_episode)
        for inner in sorted(sidecar.within(self.path).values()):
            revisions[relative(inner, self.path)] = sidecar.read(inner).revision(None)
        return digest(
            Fingerprint.of(self.path).sizes,
            revisions,
            settings,
            options,
            self.episode,
            self.validation,
        )


def run_task(task: Task) -> Outcome:
    """Run a task. This never raises, because one bad recording must not stop the others."""
    try:
        return _resume(task)
    except HyperframeError as error:
        if error.path != task.path:
            name_in_front(error, task.path)
        return Outcome(str(task.path), "failed", str(error))
    except Exception as error:
        return Outcome(str(task.path), "failed", f"{task.path}: {type(error).__name__}: {error}")


def _resume(task: Task) -> Outcome:
    if not task.path.exists():
        raise HyperframeError("there is no such file or folder. Check the path.", path=task.path)
    record = task.folder / _RECORDS / f"{task.output.name}.json"
    known = {}
    with suppress(OSError, ValueError):
        known = json.loads(record.read_bytes())
    begun = {"version": _VERSION, "identity": task.identity()}
    same = all(known.get(key) == value for key, value in begun.items())
    if same and "outcome" in known and task.output.exists():
        return replace(Outcome(**known["outcome"]), skipped=True)
    # An earlier report may be replaced. So may the output of the same task, if its worker died
    # before recording the outcome.
    replaceable = same or (bool(known) and isinstance(task.work, Checks))
    if task.output.exists() and not (replaceable or task.overwrite):
        raise HyperframeError(
            "it was made with other settings or edits. Pass --overwrite.",
            path=task.output,
            options=["overwrite"],
        )
    if not task.output.exists():
        write_whole(record, json.dumps(begun).encode())
    outcome = _check(task, task.work) if isinstance(task.work, Checks) else _export(task, task.work)
    write_whole(record, json.dumps(begun | {"outcome": asdict(outcome)}).encode())
    return outcome


def _check(task: Task, checks: Checks) -> Outcome:
    results = check_recording(task.path, task.options, task.episode, checks)
    if not results:
        return Outcome(str(task.path), "fine", "All its episodes are rejected.")
    write_whole(task.output, report(results, checks).encode("utf-8", "replace"))
    errors, warnings = (
        sum(r.count(severity) for r in results) for severity in ("error", "warning")
    )
    worst = next(
        (
            f.message
            for s in ("error", "warning")
            for r in results
            for f in r.findings
            if f.severity == s
        ),
        "",
    )
    return Outcome(
        str(task.path),
        "errors" if errors else "fine",
        worst,
        errors,
        warnings,
        output=task.output.name,
    )


def _export(task: Task, recipe: Recipe) -> Outcome:
    frames = load_all(task.path, task.options, task.episode)
    done = run_export(frames, task.output, recipe, True, no_progress, task.validation)
    return Outcome(
        str(task.path),
        "fine",
        str(joined([left_out(done.dropped), *done.notes])),
        frames=done.frames,
        dropped=sum(done.dropped.values()),
        output=task.output.name,
        lost=" ".join(loss_notes(done.manifest)),
    )

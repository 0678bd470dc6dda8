"""Checking or exporting many recordings, on local processes or a Dask cluster."""

from __future__ import annotations

import csv
import io
import multiprocessing
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from dataclasses import asdict, replace
from html import escape
from pathlib import Path
from urllib.parse import quote

from hfcore.batch.checking import Checks
from hfcore.batch.tasks import Outcome, Task, run_task
from hfcore.errors import HyperframeError, Progress, no_progress, writing
from hfcore.exporters.recipe import Recipe
from hfcore.exporters.registry import FORMATS
from hfcore.labelformats.base import spreadsheet_text
from hfcore.model.split import validation_names
from hfcore.readers.base import Options
from hfcore.readers.loading import check_options
from hfcore.storage import sidecar
from hfcore.storage.files import digest, refuse_sources, safe_names, write_whole

_COLUMNS = ("path", "status", "errors", "warnings", "frames", "dropped", "output", "message")
_STYLE = (
    "body{font:14px system-ui;margin:2em;background:#111317;color:#e3e6eb}a{color:#5aa9ff}"
    "table{border-collapse:collapse}th,td{padding:.4em .8em;text-align:left;"
    "border-bottom:1px solid #2a2f3a}.failed,.errors{color:#f0776c}"
)


def run_batch(
    paths: Sequence[Path],
    folder: Path,
    work: Checks | Recipe,
    options: Options,
    episode: str | None = None,
    overwrite: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress = no_progress,
) -> list[Outcome]:
    """Check or export each path as its own recording. Returns the outcomes, worst first."""
    check_options(options)
    # `*.hframe` in a shell also matches sidecars, which are not recordings.
    paths = [path for path in paths if not path.name.endswith(sidecar.SUFFIX)]
    if not paths:
        raise HyperframeError("Only edits files were named. Name the recordings themselves.")
    for path in paths:
        if folder.resolve().is_relative_to(path.resolve()):
            refuse_sources(folder, [path])
    names = _output_names(paths)
    in_validation: dict[str, bool] = {}
    if isinstance(work, Recipe):
        work = replace(work, format=work.format or "hframe")
        FORMATS.choose(work.format or "")
        if work.validation and work.split_by in (None, "recording") and len(paths) > 1:
            held = validation_names(names, work.validation, work.seed)
            in_validation = {name: name in held for name in names}
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
    tasks = [
        Task(p, n, folder, options, episode, work, overwrite, in_validation.get(n))
        for p, n in zip(paths, names, strict=True)
    ]
    outcomes = []
    progress(0, len(tasks))
    results = _run_on_cluster(tasks, scheduler) if scheduler else _run_locally(tasks, jobs)
    for outcome in results:
        outcomes.append(outcome)
        progress(len(outcomes), len(tasks))
    outcomes.sort(key=lambda outcome: ([-value for value in outcome.badness], outcome.path))
    _summarise(folder, outcomes)
    return outcomes


def _output_names(paths: Sequence[Path]) -> list[str]:
    """Output names that do not depend on the order of the paths."""
    stems = [safe_names([path.stem], readable=True)[path.stem] for path in paths]
    taken = ["summary", *(stem.casefold() for stem in stems)]
    return [
        s if taken.count(s.casefold()) == 1 else f"{s}-{digest(p)[:6]}"
        for s, p in zip(stems, paths, strict=True)
    ]


def _worker_died(task: Task) -> Outcome:
    return Outcome(
        str(task.path), "failed", f"{task.path}: its worker died. Try it alone to see why."
    )


def _run_locally(tasks: Sequence[Task], jobs: int | None) -> Iterator[Outcome]:
    workers = max(min(jobs or os.cpu_count() or 1, len(tasks)), 1)
    lost = []
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"))
    try:
        futures = {pool.submit(run_task, task): task for task in tasks}
        for future in as_completed(futures):
            try:
                yield future.result()
            except BrokenProcessPool:
                lost.append(futures[future])
    finally:
        pool.shutdown(cancel_futures=True)
    # A worker that dies breaks the whole pool. Bisection finds the recording at fault, if any.
    if len(tasks) == 1:
        yield from map(_worker_died, lost)
    elif lost:
        for half in filter(None, (lost[: len(lost) // 2], lost[len(lost) // 2 :])):
            yield from _run_locally(half, jobs)


def _run_on_cluster(tasks: Sequence[Task], address: str) -> Iterator[Outcome]:
    try:
        import distributed
    except ImportError:
        raise HyperframeError("--scheduler needs Dask. Install hfviewer's `dask` extra.") from None
    try:
        client = distributed.Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise HyperframeError(
            "no Dask scheduler answers there. Start one.", path=address
        ) from error
    with client:
        futures = {client.submit(run_task, task, pure=False): task for task in tasks}
        for future in distributed.as_completed(futures, loop=client.loop):
            try:
                yield future.result()
            except distributed.KilledWorker:
                yield _worker_died(futures[future])
            except Exception as error:
                path = futures[future].path
                yield Outcome(
                    str(path), "failed", f"{path}: its worker could not run it ({error})."
                )


def _summarise(folder: Path, outcomes: Sequence[Outcome]) -> None:
    rows = [[str(asdict(outcome)[name]) for name in _COLUMNS] for outcome in outcomes]
    table = io.StringIO()
    csv.writer(table).writerows([_COLUMNS, *([spreadsheet_text(c) for c in row] for row in rows)])
    write_whole(folder / "summary.csv", table.getvalue().encode("utf-8", "replace"))

    def cell(name: str, text: str) -> str:
        link = f'<a href="./{quote(text)}">{escape(text)}</a>'
        return f"<td>{link if name == 'output' else escape(text)}</td>"

    body = "".join(f'<tr class="{row[1]}">{"".join(map(cell, _COLUMNS, row))}</tr>' for row in rows)
    page = (
        f'<!doctype html><meta charset="utf-8"><title>Recordings</title><style>{_STYLE}</style>'
        f"<h1>Recordings, worst first</h1><table><tr><th>{'<th>'.join(_COLUMNS)}</tr>{body}</table>"
    )
    write_whole(folder / "summary.html", page.encode("utf-8", "replace"))

"""Commands that look at a recording: `info` and `check`."""

from __future__ import annotations

from dataclasses import asdict
from typing import Annotated

from typer import Option

from hfcore.cli.app import app, progress_bar, say, say_json, with_groups
from hfcore.cli.flags import (
    AlignFlags,
    CheckFlags,
    Json,
    LoadFlags,
    Sources,
    Text,
)
from hfcore.errors import HyperframeError
from hfcore.model.finding import Finding
from hfcore.model.frame import Hyperframe
from hfcore.readers.loading import Recording, as_paths
from hfcore.storage.files import as_path, refuse_sources, write_whole
from hfcore.timing.units import SECOND, counted


def finding_line(finding: Finding, frame: Hyperframe) -> str:
    at = (
        ""
        if finding.start_ns is None
        else f"  [+{(finding.start_ns - frame.start_ns) / SECOND:.3f}s]"
    )
    return f"{finding.severity}: {finding.message}{at}"


@app.command()
@with_groups
def info(paths: Sources, load: LoadFlags, json: Json = False) -> None:
    """List a recording's channels."""
    with progress_bar("Reading") as progress:
        recording = Recording(paths, load.options(progress))
        frame = recording.load(load.episode)
    findings = frame.context.findings
    if json:
        say_json({
            "channels": frame.summary(), "start_ns": frame.start_ns, "duration_s": frame.duration,
            "episode": frame.context.episode, "episodes": recording.episodes,
            "metadata": frame.metadata, "findings": list(map(asdict, findings)),
        })  # fmt: skip
    else:
        say("\n".join([str(frame), *(finding_line(finding, frame) for finding in findings)]))


@app.command()
@with_groups
def check(
    paths: Sources,
    limits: CheckFlags,
    align: AlignFlags,
    load: LoadFlags,
    report: Annotated[Text, Option(metavar="HTML", help="Write one self-contained page.")] = None,
    json: Json = False,
) -> int:
    """Find gaps, clock faults and damage. The status is 1 if any is an error."""
    from hfcore.batch import checking

    checks = limits.checks(align)
    if report:
        refuse_sources(as_path(report), as_paths(paths))
        if not report.lower().endswith((".html", ".htm")):
            raise HyperframeError("the report is a web page. End its name in .html.", path=report)
    with progress_bar("Checking") as progress:
        results = checking.check_recording(
            paths, load.options(progress), load.episode, checks, progress
        )
        if report and results:
            page = checking.report(results, checks, progress)
            write_whole(as_path(report), page.encode("utf-8", "replace"))
    counts = {s: sum(result.count(s) for result in results) for s in ("error", "warning", "note")}
    if json:
        listed = [asdict(f) | {"episode": r.episode or None} for r in results for f in r.findings]
        say_json({"findings": listed, **{f"{severity}s": n for severity, n in counts.items()}})
    else:
        for result in results:
            for finding in result.findings:
                say(
                    (f"{result.episode}: " if result.episode else "")
                    + finding_line(finding, result.frame)
                )
        say(", ".join(counted(count, severity) for severity, count in counts.items()))
    return int(counts["error"] > 0)

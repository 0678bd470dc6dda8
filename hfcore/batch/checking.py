"""Checking every kept episode of one recording."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from hfcore.errors import Progress, no_progress
from hfcore.exporters.recipe import Recipe
from hfcore.model.coverage import judged_coverage
from hfcore.model.finding import Finding
from hfcore.model.frame import Hyperframe
from hfcore.model.frame_data import is_rejected
from hfcore.readers.base import Options
from hfcore.readers.loading import Paths, load_all
from hfcore.sync.checks.clocks import clock_findings
from hfcore.sync.checks.limits import threshold_findings
from hfcore.sync.checks.report import report_html
from hfcore.sync.checks.run import check, in_order
from hfcore.sync.offset.survey import survey_clocks


@dataclass(frozen=True)
class Checks:
    deep: bool = False
    min_coverage: float | None = None
    max_gap_ns: int | None = None
    max_offset_ns: int | None = None
    alignment: Recipe = field(default_factory=Recipe)


@dataclass(frozen=True)
class CheckedEpisode:
    episode: str
    frame: Hyperframe
    findings: list[Finding]

    def count(self, severity: str) -> int:
        return sum(finding.severity == severity for finding in self.findings)


def check_recording(
    paths: Paths,
    options: Options,
    episode: str | None,
    checks: Checks,
    progress: Progress = no_progress,
) -> list[CheckedEpisode]:
    frames = load_all(paths, options, episode)
    results = []
    episode_progress = progress if len(frames) == 1 else no_progress
    for done, (name, frame) in enumerate(frames.items()):
        progress(done, len(frames))
        if not (name and is_rejected(frame)):
            limits = (checks.min_coverage, checks.max_gap_ns, checks.max_offset_ns)
            over = threshold_findings(
                frame, checks.alignment.alignment(frame), *limits, progress=episode_progress
            )
            results.append(
                CheckedEpisode(
                    name, frame, over + check(frame, checks.deep, progress=episode_progress)
                )
            )
    return results


def report(results: list[CheckedEpisode], checks: Checks, progress: Progress = no_progress) -> str:
    """The page shows the worst episode's timeline, and the findings of all."""
    worst = max(results, key=lambda result: (result.count("error"), result.count("warning")))
    clocks = survey_clocks(worst.frame, progress=progress).solve(worst.frame)
    worst = replace(
        worst, findings=in_order([*worst.findings, *clock_findings(worst.frame, clocks)])
    )
    others = [result for result in results if result.episode != worst.episode]
    findings = [
        replace(f, message=f"{r.episode}: {f.message}") if r.episode else f
        for r in (worst, *others)
        for f in r.findings
    ]
    coverage = judged_coverage(worst.frame, checks.alignment.alignment(worst.frame))
    return report_html(worst.frame, findings, coverage, clocks)

"""Run all checks on a recording."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from hfcore.errors import HyperframeError, Progress, no_progress, part_of
from hfcore.identity.findings import edit_findings
from hfcore.model.block_samples import read_all_ahead
from hfcore.model.finding import SEVERITIES, Finding
from hfcore.model.frame import Hyperframe
from hfcore.model.frame_data import sensors
from hfcore.storage import hframe_read
from hfcore.sync.checks.clocks import clock_findings
from hfcore.sync.checks.samples import sample_findings
from hfcore.sync.checks.timestamps import extent_findings, timestamp_findings
from hfcore.sync.offset.survey import survey_clocks


def check(
    frame: Hyperframe, deep: bool = False, *, progress: Progress = no_progress
) -> list[Finding]:
    """Check a recording, and return its findings sorted by severity and then by time.

    Without `deep` only timestamps are looked at. With it every sample is read, checksums are
    verified, and each sensor's clock is measured against a reference.
    """
    if not isinstance(frame, Hyperframe):
        raise HyperframeError(f"check takes a Hyperframe, not {frame!r}. Open one with load.")
    channels = sensors(frame.channels)
    found = [*edit_findings(frame.context.edits), *extent_findings(channels)]
    for at, (name, channel) in enumerate(channels.items()):
        progress(0 if deep else at, len(channels))
        found += timestamp_findings(name, channel)
    if deep:
        reading, verifying, timing = (part_of(progress, part, 3) for part in range(3))
        read_all_ahead(channel.samples for channel in channels.values())
        for at, (name, channel) in enumerate(channels.items()):
            found += sample_findings(name, channel, part_of(reading, at, len(channels)))
        found += _checksums(frame.context.paths, verifying)
        found += clock_findings(frame, survey_clocks(frame, progress=timing).solve(frame))
    progress(1, 1)
    from_readers = [f for f in frame.context.findings if f.channel is None or _concerns(f, frame)]
    return in_order(
        [
            *from_readers,
            *(finding for finding in found if not _already_reported(finding, from_readers)),
        ]
    )


def in_order(findings: Iterable[Finding]) -> list[Finding]:
    def rank(finding: Finding) -> tuple[int, bool, int]:
        return (
            SEVERITIES.index(finding.severity),
            finding.start_ns is not None,
            finding.start_ns or 0,
        )

    return sorted(dict.fromkeys(findings), key=rank)


def _concerns(finding: Finding, frame: Hyperframe) -> bool:
    """Whether a finding applies: a view drops the findings of channels that it does not have."""
    return finding.channel in frame.channels or frame.context.zero_ns is None


def _already_reported(finding: Finding, from_readers: Sequence[Finding]) -> bool:
    """Whether a reader, which knows the cause, has already reported the same problem."""
    for other in from_readers:
        if finding.channel and (other.kind, other.channel) == (finding.kind, finding.channel):
            if finding.kind in ("shape", "duplicate_stamps", "bad_stamps"):
                return True
            if finding.kind == "unreadable" and finding.count == other.count:
                return True
    return False


def _checksums(paths: Sequence[Path], progress: Progress) -> Iterator[Finding]:
    files = [path for path in paths if path.is_file() and hframe_read.recognises(path)]
    for at, path in enumerate(files):
        yield from hframe_read.HframeFile(path).verify(part_of(progress, at, len(files)))

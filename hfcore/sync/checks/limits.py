"""Check a recording against a pipeline's limits, and report each violation as an error."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from hfcore.errors import HyperframeError, Progress, no_progress
from hfcore.model.coverage import judged_coverage
from hfcore.model.finding import Finding
from hfcore.model.frame import Hyperframe
from hfcore.model.frame_data import sensors
from hfcore.model.rules import Settings, is_sensor
from hfcore.sync.checks.clocks import offset_findings
from hfcore.sync.checks.run import in_order
from hfcore.sync.offset.measuring import USUAL_REACH
from hfcore.sync.offset.survey import survey_sensors
from hfcore.timing.matching import runs
from hfcore.timing.units import SECOND, counted, span_text


def threshold_findings(
    frame: Hyperframe,
    settings: Settings,
    min_coverage: float | None,
    max_gap_ns: int | None,
    max_offset_ns: int | None,
    progress: Progress = no_progress,
) -> list[Finding]:
    """An error for each limit that is exceeded. A limit of `None` is not checked."""
    found: list[Finding] = []
    if min_coverage is not None:
        found += _coverage(frame, settings, min_coverage)
    if max_gap_ns is not None:
        found += _gaps(frame, max_gap_ns)
    if max_offset_ns is not None:
        limit = max_offset_ns / SECOND
        clocks = survey_sensors(frame, None, max(USUAL_REACH, 2 * limit), progress).solve(frame)
        allowed = f" At most {span_text(max_offset_ns)} is allowed."
        broken = offset_findings(frame, clocks, limit, "error")
        found += [replace(finding, message=finding.message + allowed) for finding in broken]
    return in_order(found)


def _coverage(frame: Hyperframe, settings: Settings, least: float) -> Iterator[Finding]:
    if not 0 <= least <= 1:
        raise HyperframeError(f"The least coverage is a share from 0 to 1, not {least}.")
    coverage = judged_coverage(frame, settings)
    for name in coverage.lacking():
        if coverage.share(name) < least:
            holes = runs(~coverage.valid[name] & ~coverage.excluded)
            start, stop = holes[np.argmax(holes[:, 1] - holes[:, 0])]
            tolerance = coverage.rules[name].tolerance_ns
            within = "" if tolerance is None else f" within {span_text(tolerance)}"
            message = (
                f"{name} covers {coverage.share(name):.1%} of the frames{within}. "
                f"At least {least:.1%} is required."
            )
            ends = int(coverage.times_ns[start]), int(coverage.times_ns[stop - 1]) + 1
            yield Finding("gap", "error", name, *ends, message)


def _gaps(frame: Hyperframe, longest_ns: int) -> Iterator[Finding]:
    for name, channel in sensors(frame.channels).items():
        times = channel.timestamps_ns if is_sensor(channel) else np.zeros(0, np.int64)
        steps = np.diff(times)
        # A sensor's normal period does not count as a gap, even if it exceeds the limit.
        least = max(longest_ns, 1.5 * channel.timebase.cadence.period_ns)
        if count := int(np.count_nonzero(steps > least)):
            row = int(steps.argmax())
            up_to = "up to " if count > 1 else ""
            message = (
                f"{name} has {counted(count, 'gap')} of {up_to}"
                f"{span_text(steps[row])}. At most {span_text(longest_ns)} is allowed."
            )
            yield Finding("gap", "error", name, int(times[row]), int(times[row + 1]), message)

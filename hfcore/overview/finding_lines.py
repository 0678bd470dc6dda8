"""Findings as short lines, grouped by kind."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from hfcore.model.finding import CLOCK_OFF, SEVERITIES, Finding
from hfcore.model.frame_data import FrameData
from hfcore.model.short_names import short_names
from hfcore.overview.finding_wordings import WORDINGS, Wording, filled, wording_of
from hfcore.timing.units import SECOND, counted, span_text

if TYPE_CHECKING:
    from hfcore.sync.offset.estimate import Estimate

_LINE_LETTERS = 26
_MOST_APART = 3
"""This many wrong clocks get a line each, so that each has its own Fix button in sight."""
_LONGEST_IN_SECONDS = 10**5 * SECOND


class Line(NamedTuple):
    title: str
    detail: str


@dataclass(frozen=True)
class FindingGroup:
    """Findings of one kind, gravest first."""

    wording: Wording
    findings: tuple[Finding, ...]

    @property
    def kind(self) -> str:
        """The same for any findings that would be in this group."""
        return self.wording.group_title

    @property
    def severity(self) -> str:
        return self.findings[0].severity


class FindingLines:
    """Words the findings of one recording. `estimates` are those of its wrong clocks."""

    def __init__(self, frame: FrameData, estimates: Mapping[str, Estimate]) -> None:
        self._channels = frame.channels
        self._start_ns = frame.start_ns
        self._estimates = estimates
        self._names = short_names(frame.channels)

    def _wording(self, finding: Finding) -> Wording:
        return wording_of(finding, self._channels.get(finding.channel or ""))

    def estimate(self, finding: Finding) -> Estimate | None:
        """The estimate that fixes a finding."""
        return self._estimates.get(finding.channel or "") if finding.code == CLOCK_OFF else None

    def _fields(self, finding: Finding) -> dict[str, str]:
        fields = {}
        if finding.channel:
            fields["name"] = self._names.get(finding.channel, finding.channel)
        if finding.count:
            fields["count"] = f"{finding.count:,}"
        if finding.size_ns is not None:
            fields["size"] = span_text(abs(finding.size_ns))
        if finding.start_ns is not None:
            since = finding.start_ns - self._start_ns
            is_near = abs(since) < _LONGEST_IN_SECONDS
            fields["at"] = (
                f"{since / SECOND:z.1f}\N{NO-BREAK SPACE}s" if is_near else span_text(since)
            )
            if finding.stop_ns is not None:
                fields["length"] = span_text(finding.stop_ns - finding.start_ns)
        if estimate := self.estimate(finding):
            fields["offset"] = "drifting"
            if abs(estimate.residual) > estimate.uncertainty:
                way = "late" if estimate.residual < 0 else "early"
                fields["offset"] = f"{_rounded(abs(estimate.residual), estimate.uncertainty)} {way}"
            fields["uncertainty"] = _rounded(estimate.uncertainty, estimate.uncertainty)
        return fields

    def line(self, finding: Finding) -> Line:
        wording, fields = self._wording(finding), self._fields(finding)
        return Line(filled(wording.title, fields), filled(wording.detail, fields))

    def member_line(self, finding: Finding) -> Line:
        """Under its group's title, which says what is wrong. The title may be empty."""
        fields, wording = self._fields(finding), self._wording(finding)
        if "name" not in fields:
            return Line("", "")
        if "offset" in fields:
            return Line(fields["name"], f"{fields['offset']}, ±{fields['uncertainty']}")
        if wording is WORDINGS["gaps"]:
            return self.line(finding)
        name = fields.pop("name")
        return Line(name, filled(wording.detail, fields))

    def group_line(self, group: FindingGroup) -> Line:
        findings = group.findings
        channels = list(dict.fromkeys(finding.channel for finding in findings))
        names = [self._names.get(name, name) for name in channels if name]
        if len(channels) == 1 and names:
            return self._line_of_one_channel(group)
        number = len(names) + sum(not finding.channel for finding in findings)
        title = group.wording.group_title.format(number=f"{number:,}")
        listings = [", ".join(names[:5])] if 0 < len(names) == number <= 5 else []
        listings += [f"{name} and {number - 1:,} more" for name in names[:1]]
        fitting = (text for text in listings if len(text) <= _LINE_LETTERS)
        return Line(title, next(fitting, "click to list them"))

    def _line_of_one_channel(self, group: FindingGroup) -> Line:
        findings = group.findings
        if group.kind != WORDINGS["gaps"].group_title:
            return Line(self.line(findings[0]).title, counted(len(findings), "finding"))
        longest = max(findings, key=lambda gap: (gap.stop_ns or 0) - (gap.start_ns or 0))
        fields = self._fields(longest) | {"count": f"{sum(f.count or 1 for f in findings):,}"}
        return Line(filled(WORDINGS["gaps"].title, fields), filled(WORDINGS["gaps"].detail, fields))

    def grouped(self, findings: Sequence[Finding]) -> list[Finding | FindingGroup]:
        """A group for each kind with several findings, and the others alone. Gravest first."""
        kinds: dict[str, list[Finding]] = {}
        for finding in sorted(findings, key=lambda finding: SEVERITIES.index(finding.severity)):
            kinds.setdefault(self._wording(finding).group_title, []).append(finding)
        items: list[Finding | FindingGroup] = []
        for members in kinds.values():
            wording = self._wording(members[0])
            most_apart = _MOST_APART if wording is WORDINGS[CLOCK_OFF] else 1
            if len(members) <= most_apart:
                items += members
            else:
                items.append(FindingGroup(wording, tuple(members)))
        return items


def _rounded(seconds: float, uncertainty: float) -> str:
    """With no more digits than the uncertainty allows."""
    if seconds >= 1:
        return span_text(seconds * SECOND)
    return f"{max(seconds * 1000, 0.1):.{int(uncertainty < 0.001)}f} ms"

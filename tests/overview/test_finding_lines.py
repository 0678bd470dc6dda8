"""Findings in a few words."""

import re
from pathlib import Path

import numpy as np

import hfcore as hf
from hfcore.model.finding import Finding
from hfcore.model.short_names import short_names
from hfcore.overview.finding_lines import FindingLines
from hfcore.overview.finding_wordings import WORDINGS


def without(*gaps):
    times = np.delete(np.arange(3000), [row for gap in gaps for row in range(*gap)]) / 100
    return hf.Channel(np.sin(times), times)


def lines_of(**channels):
    frame = hf.Hyperframe(channels)
    lines = FindingLines(frame, {})
    return lines, lines.grouped(hf.check(frame))


def test_the_gaps_of_one_channel_are_one_line():
    lines, (group,) = lines_of(odom=without((100, 110), (1943, 1963)))
    assert lines.group_line(group) == (
        "odom has 2 gaps",
        "longest 210 ms, at 19.4\N{NO-BREAK SPACE}s",
    )
    assert lines.member_line(group.findings[0]) == ("odom", "110 ms, at 1.0\N{NO-BREAK SPACE}s")


def test_findings_are_grouped_by_kind():
    often = without(*((row, row + 5) for row in range(100, 600, 100)))
    lines, (late, gaps) = lines_of(a=without((50, 60)), b=often, c=without((0, 400)))
    assert lines.line(late) == ("c starts late", "by 4 s")
    assert lines.group_line(gaps) == ("2 channels have gaps", "a, b")
    assert lines.member_line(gaps.findings[1]).title == "b has 5 gaps"


def test_the_words_come_from_the_code_and_the_numbers_and_names_stay_text():
    lines, _ = lines_of()
    late = Finding("latency", "warning", "{x}|y", 0, 9, "?", size_ns=300_000_000)
    assert lines.line(late) == ("{x}|y arrives late", "by 300 ms")
    made_up = Finding("made_up", "note", None, None, None, "?")
    assert lines.line(made_up) == ("Check the recording", "click for the details")


def test_short_names_say_something_and_stay_distinct():
    names = ["/husky_controller/odom", "/robot/left/image_raw", "/robot1/pose", "/a/robot2/pose"]
    assert list(short_names(names).values()) == [
        "odom",
        "left/image_raw",
        "/robot1/pose",
        "robot2/pose",
    ]


def test_every_kind_in_the_manual_has_its_wording():
    manual = (Path(__file__).parents[2] / "docs" / "sync.md").read_text("utf-8")
    rows = manual.split("| kind | reported when |")[1].split("\n\n")[0].splitlines()[2:]
    kinds = {kind for row in rows for kind in re.findall(r"`(\w+)`", row.split("|")[1])}
    assert len(kinds) > 12 and kinds <= WORDINGS.keys()

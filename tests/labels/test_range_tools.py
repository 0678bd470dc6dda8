"""Ranges from and to ELAN, BORIS and Audacity."""

import json
from xml.etree import ElementTree

import numpy as np
import pytest
from support.small_recordings import demos, saved
from support.video_files import write_video

import hfcore as hf


def recording(folder, name="run.hframe"):
    """Two sensors for 20 s, from 2 s and from 3 s. Times from 0 would fit either clock."""
    channels = {
        "imu": hf.Channel(np.zeros(200), 2 + np.arange(200) / 10),
        "clip": hf.Channel(np.zeros((20, 8, 8, 3), np.uint8), 3.0 + np.arange(20)),
    }
    return saved(folder, hf.Hyperframe(channels), name)


@pytest.fixture
def editor(tmp_path):
    with hf.edit(recording(tmp_path)) as opened:
        yield opened


def imported(editor, path, text):
    path.write_text(text, "utf-8")
    return editor.import_labels(path)


def ranges(editor, zero=2):
    """Tier, label, and the ends in seconds from `zero`."""
    return sorted(
        (s.tier, s.label, round(s.start_ns / 1e9 - zero, 3), round(s.stop_ns / 1e9 - zero, 3))
        for s in editor.frame.context.spans
    )


def eaf(slots, tiers, header=""):
    order = "".join(
        f'<TIME_SLOT TIME_SLOT_ID="t{n}"' + ("/>" if ms is None else f' TIME_VALUE="{ms}"/>')
        for n, ms in enumerate(slots)
    )
    body = "".join(f'<TIER TIER_ID="{name}">{"".join(items)}</TIER>' for name, items in tiers)
    return (
        f"<ANNOTATION_DOCUMENT><HEADER>{header}</HEADER><TIME_ORDER>{order}</TIME_ORDER>{body}"
        "</ANNOTATION_DOCUMENT>"
    )


def annotation(tag, text, attributes):
    value = f"<ANNOTATION_VALUE>{text}</ANNOTATION_VALUE>"
    return f'<ANNOTATION><{tag} ANNOTATION_ID="{text}" {attributes}>{value}</{tag}></ANNOTATION>'


def aligned(text, first, last):
    slots = f'TIME_SLOT_REF1="t{first}" TIME_SLOT_REF2="t{last}"'
    return annotation("ALIGNABLE_ANNOTATION", text, slots)


def referring(text, parent, previous=None):
    after = f' PREVIOUS_ANNOTATION="{previous}"' if previous else ""
    return annotation("REF_ANNOTATION", text, f'ANNOTATION_REF="{parent}"{after}')


def test_eaf_references_and_unaligned_slots_share_their_parents_time(editor, tmp_path):
    tiers = [
        ("gloss", [referring("y", "b", "x"), referring("x", "b"), referring("loop", "loop")]),
        ("words", [aligned("a", 0, 1), aligned("b", 1, 2), aligned("c", 2, 3)]),
        ("phrase", [aligned("abc", 0, 3)]),
    ]
    report = imported(editor, tmp_path / "a.eaf", eaf([1000, None, None, 4000], tiers))
    assert ranges(editor) == [
        *[("gloss", "x", 2, 2.5), ("gloss", "y", 2.5, 3), ("phrase", "abc", 1, 4)],
        *[("words", "a", 1, 2), ("words", "b", 2, 3), ("words", "c", 3, 4)],
    ]
    assert report.skipped == {"annotations without a time": 1} and "5 annotations" in str(report)


def test_eaf_times_count_from_the_origin_in_the_video_that_it_names(editor, tmp_path):
    media = '<MEDIA_DESCRIPTOR MEDIA_URL="file:///C:/a%20b/{}" TIME_ORIGIN="{}"/>'
    header = media.format("other.mp4", 9000) + media.format("clip.mp4", 500)
    imported(editor, tmp_path / "a.eaf", eaf([1000, 2000], [("t", [aligned("a", 0, 1)])], header))
    assert ranges(editor, zero=3) == [("t", "a", 1.5, 2.5)]


@pytest.mark.parametrize(
    "line",
    [
        "gait\t\t00:00:01.000\t1.0\t00:00:03.500\t3.5\t00:00:02.500\t2.5\t7",
        "gait\t12\t1000\t3500\t7",
        "gait\t1.0\t3.5\t2.5\t7\ta description",
        "gait\tAnn\t1.0\t1000\t00:00:01:00\t3.5\t3500\t00:00:03:12\t7",
        "gait\t00:00:01.000\t00:00:03.500\t7\ttake.eaf\tC:\\a\\take.eaf",
        '"gait","",00:00:01.000,1,00:00:03.500,3.5,"7"',
        "gait;;1;3,5;2,5;7",
        '"#file:///gone.mp4 -- offset: 500"\n\ngait\t\t0.5\t3.0\t7',
        "Begin Time - msec\tEnd Time - msec\tspeech\tgait\n1000\t3500\t\t7",
        "gait\tEnd Time - ss.msec\tBegin Time - ss.msec\n7\t3.5\t1.0E+00",
        "Tier\tWho\tBegin Time - msec\tEnd Time - msec\tText\ngait\tAnn\t1000\t3500\t7",
        "Anfang - ss.msec\tDauer - ss.msec\tgait\tDatei\n1.0\t2.5\t7\ttake.eaf",
        "Begin Time - PAL-50\tEnd Time - PAL-50\tgait\n00:00:01:00\t00:00:03:25\t7",
    ],
)
def test_elan_text_with_any_choice_of_columns(editor, tmp_path, line):
    assert imported(editor, tmp_path / "a.txt", line + "\n").format == "ELAN"
    assert ranges(editor) == [("gait", "7", 1, 3.5)]


def test_elan_text_of_several_files_gives_each_video_its_own(editor, tmp_path):
    text = 'a\t\t1.0\t2.0\t"hm" she said\tclip.eaf\na\t\t3.0\t4.0\t\tclip.eaf\n'
    report = imported(editor, tmp_path / "a.txt", text + "a\t\t5.0\t6.0\tx\tother.eaf\n")
    assert ranges(editor, zero=3) == [("a", '"hm" she said', 1, 2), ("a", "a", 3, 4)]
    assert report.skipped == {"ranges of other videos or tasks": 1}
    assert "1 range without text" in str(report)


BORIS_7 = """Observation id,one
Time offset (s),1.0

Time,Media file path,Subject,Behavior,Modifier 1,Comment,Status
2.000,/v/clip.mp4,Ann,walk,fast,,START
3.000,/v/clip.mp4,,call,,loud,POINT
4.500,/v/clip.mp4,Ann,walk,fast,,STOP
5.000,/v/clip.mp4,Ann,rest,,,START
"""
SOURCE = "one\tplayer #1:a.mp4;clip.mp4\t1\t10.000;20.000"
TITLES = "Observation id\tSource\tTime offset (s)\tMedia duration (s)\tSubject\tBehavior"
BORIS_8 = f"""{TITLES}\tModifier #1\tBehavior type\tStart (s)\tStop (s)\tComment start
{SOURCE}\tAnn\twalk\tfast\tSTATE\t12.000\t14.500\t
{SOURCE}\tNo focal subject\tcall\tNone\tPOINT\t13.000\t13.000\tloud
{SOURCE}\tAnn\trest\t\tSTATE\t2.000\t3.000\t
"""


def project(**observations):
    kinds = {"walk": "State event", "rest": "State event", "call": "Point event"}
    ethogram = {code: {"code": code, "type": kind} for code, kind in kinds.items()}
    return json.dumps({"behaviors_conf": ethogram, "observations": observations})


PROJECT = project(
    one={
        "file": {"1": ["a.mp4"], "2": ["clip.mp4"]},
        "media_info": {"offset": {"2": 2.0}},
        "events": [
            [3, "Ann", "walk", "fast", ""],
            [5.5, "Ann", "walk", "fast", ""],
            [4, "", "call", "", "loud", 100],
        ],
    },
    two={"file": {"1": ["b.mp4"]}, "events": [[1, "", "call", "", ""]]},
)


@pytest.mark.parametrize(
    ("name", "text", "reason"),
    [
        ("a.csv", BORIS_7, "states that lack a start or a stop"),
        ("a.tsv", BORIS_8, "ranges of other videos or tasks"),
        ("a.boris", PROJECT, "ranges of other videos or tasks"),
    ],
    ids=["tabular", "aggregated", "project"],
)
def test_boris_subjects_are_tiers_and_times_are_the_videos(editor, tmp_path, name, text, reason):
    report = imported(editor, tmp_path / name, text)
    assert ranges(editor, zero=3) == [("", "call", 2, 2), ("Ann", "walk (fast)", 1, 3.5)]
    assert report.skipped == {reason: 1, "comments on events": 1}


def test_boris_observations_stay_apart(editor, tmp_path):
    def of(video):
        return {"file": {"1": [video]}, "events": [[1, "Ann", "call", "", ""]]}

    imported(editor, tmp_path / "a.boris", project(a=of("clip.mp4"), b=of("clip.mp4")))
    assert [tier for tier, *_ in ranges(editor)] == ["a: Ann", "b: Ann"]
    with pytest.raises(hf.HyperframeError, match=r"x\.mp4, y\.mp4"):
        imported(editor, tmp_path / "a.boris", project(a=of("x.mp4"), b=of("y.mp4")))


def test_audacity_points_frequencies_and_empty_labels(editor, tmp_path):
    text = '3.000000\t3.000000\t"a, b\n\\\t100.000000\t-1.000000\n4,000000\t5,500000\t\n'
    report = imported(editor, tmp_path / "a.txt", text)
    assert ranges(editor) == [("", '"a, b', 3, 3), ("", "unnamed", 4, 5.5)]
    assert report.skipped == {"frequency ranges of labels": 1}


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.eaf", eaf([1, 2], [("t", [aligned("a", 0, 9)])]), "lacks 't9'"),
        ("a.eaf", eaf([1, "x"], []), "'x' is not a number"),
        ("a.eaf", eaf([], []), "no labelled ranges"),
        ("a.eaf", eaf([], [])[:-5], "cannot be read"),
        ("a.txt", "a\t\t1.0\t2.0\t1.0\tx\n" * 3 + "a\t\t1.0\t2.0\t5.0\tx", "Line 4"),
        ("a.txt", "a\t\t00:00:01:00\t00:00:02:00\tx", "unknown frame rate"),
        ("a.txt", "1.000000\t2.000000\ta\n3.000000\tx\tb", "Line 2"),
        ("a.csv", BORIS_7.replace("4.500", "soon"), "Line 7"),
        ("a.boris", project(one={"events": [[1]]}), "observation 'one'"),
        ("a.boris", PROJECT[:-9], "not valid JSON"),
    ],
    ids=range(10),
)
def test_a_bad_file_gets_one_clear_error(editor, tmp_path, name, text, cause):
    with pytest.raises(hf.HyperframeError, match=cause) as raised:
        imported(editor, tmp_path / name, text)
    assert str(raised.value).count(name) == 1 and editor.unsaved == 0


@pytest.mark.parametrize(("name", "format"), [("a.eaf", None), ("a.txt", None), ("a", "audacity")])
def test_ranges_come_back_from_an_export_with_their_tiers(editor, tmp_path, name, format):
    editor.add_label("+3s", "+6.0004s", "<a> & 行人", tier="gait")
    editor.add_label("+4s", "+7s", "two\nlines", "imu", tier="gait")
    editor.add_label("+5s", "+8s", "overlaps", tier="gait")
    editor.add_label("+9s", None, "n/a")
    out = hf.export(editor.frame, tmp_path / name, format).path
    assert editor.import_labels(out).ranges == 0
    with hf.edit(recording(tmp_path, "again.hframe")) as again:
        again.import_labels(out)
        assert ranges(again) == ranges(editor)
        assert [s.stop_ns - s.start_ns for s in again.frame.context.spans if not s.tier] == [1]


def test_an_eaf_export_links_the_video_and_counts_from_its_start(tmp_path):
    write_video(tmp_path / "rig/my clip.mp4", range(30))
    (tmp_path / "rig/imu.csv").write_text("time_s,a\n0,1\n1,2\n2,3\n")
    with hf.edit(tmp_path / "rig") as editor:
        editor.set_clock("my clip", offset="500ms")
        start = editor.frame.channels["my clip"].timestamps_ns[0]
        editor.add_label(f"{start + 10**8}ns", f"{start + 3 * 10**8}ns", "a")
        before = ranges(editor)
        out = hf.export(editor.frame, tmp_path / "out", "elan").path
        root = ElementTree.parse(out)
        assert root.find("HEADER/MEDIA_DESCRIPTOR").get("MEDIA_URL").endswith("my%20clip.mp4")
        assert [slot.get("TIME_VALUE") for slot in root.iter("TIME_SLOT")] == ["100", "300"]
        assert editor.undo() and editor.import_labels(out).ranges == 1
        assert ranges(editor) == before


@pytest.mark.parametrize("format", ["elan", "audacity"])
def test_an_export_needs_the_ranges_of_exactly_one_episode(tmp_path, format):
    path = demos(tmp_path)
    with pytest.raises(hf.HyperframeError, match="there are none"):
        hf.export(path, tmp_path / "out", format)
    for episode in (0, 1):
        with hf.edit(path, episode=episode) as editor:
            editor.add_label("+0s", "+0.2s", "a")
            editor.save()
    with pytest.raises(hf.HyperframeError, match="--episode"):
        hf.export(path, tmp_path / "out", format)

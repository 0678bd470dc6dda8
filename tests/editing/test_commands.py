import cv2
import h5py
import numpy as np
import pytest
from support.small_recordings import (
    START_NS,
    STEP_NS,
    at,
    boxes,
    drive,
    encoded,
    image,
    labels,
    saved,
    stamped,
)

import hfcore as hf
from hfcore.editing.classes import add_classes, read_classes, write_classes
from hfcore.errors import CancelledError


@pytest.fixture
def editor(tmp_path):
    with hf.edit(saved(tmp_path)) as opened:
        yield opened


def track(editor, *rows, label="car"):
    """Its box's x is its row."""
    number = editor.add_track("camera", label)
    for row in rows:
        editor.set_box(number, row, (row, 0, 10, 10))
    return number


def shown(editor, *fields):
    return boxes(editor.frame, fields=fields)


def test_boxes_are_linear_in_time_not_in_rows(tmp_path):
    camera = stamped([encoded(n) for n in range(3)], [0, STEP_NS, 4 * STEP_NS])
    with hf.edit(saved(tmp_path, hf.Hyperframe({"camera": camera}))) as editor:
        track(editor, 0, 2)
        assert shown(editor, "x", "origin") == {
            0: [(0, "drawn")], 1: [(0.5, "interpolated")], 2: [(2, "drawn")]
        }  # fmt: skip


def test_an_outside_mark_is_moved_towards_and_not_shown(editor):
    car = track(editor, 2, 6, 10)
    editor.set_outside(car, 6)
    assert shown(editor, "x") == {row: [(row,)] for row in (2, 3, 4, 5, 10)}
    editor.set_outside(car, 6, False)
    assert list(shown(editor, "x")) == list(range(2, 11))


def test_occlusion_holds_to_the_next_keyframe_and_needs_a_box(editor):
    car = track(editor, 2, 6)
    editor.set_occluded(car, 4)
    assert [flag for ((flag,),) in shown(editor, "occluded").values()] == [0, 0, 1, 1, 0]
    with pytest.raises(hf.HyperframeError, match="no box on sample 9"):
        editor.set_occluded(car, 9)
    assert max(shown(editor, "x")) == 6


def test_split_and_merge_keep_every_box(editor):
    car = track(editor, 2, 10)
    before, rest = shown(editor, "x"), editor.split_track(car, 6)
    assert shown(editor, "x") == before
    assert shown(editor, "track") == {row: [(car if row < 6 else rest,)] for row in range(2, 11)}
    editor.merge_tracks(rest, car)
    assert shown(editor, "x", "track") == {row: [(row, rest)] for row in range(2, 11)}


def test_a_split_leaves_no_track_without_a_box(editor):
    car = track(editor, 2)
    editor.set_outside(car, 6)
    with pytest.raises(hf.HyperframeError, match="splits only"):
        editor.split_track(car, 6)


def test_merging_keeps_gaps_that_were_marked_and_refuses_overlaps(editor):
    early, late = track(editor, 2, 4), track(editor, 10, 12)
    editor.set_outside(early, 5), editor.set_outside(early, 11), editor.set_outside(late, 0)
    editor.merge_tracks(early, late)
    assert shown(editor, "x") == {row: [(row,)] for row in (2, 3, 4, 10, 11, 12)}
    with pytest.raises(hf.HyperframeError, match="overlap"):
        editor.merge_tracks(early, track(editor, 3))


@pytest.mark.parametrize(
    "mistake",
    [
        lambda e: e.set_box(1, 20, (0, 0, 1, 1)),
        lambda e: e.set_box(1, 1.5, (0, 0, 1, 1)),
        lambda e: e.set_box(1, 1, (0, 0, 0, 1)),
        lambda e: e.set_box(1, 1, (np.nan, 0, 1, 1)),
        lambda e: e.set_box(7, 1, (0, 0, 1, 1)),
        lambda e: e.add_track("imu", "car"),
        lambda e: e.add_track("camera", " "),
        lambda e: e.add_label(at(5), at(2), "turn"),
        lambda e: e.add_label(1, 2, "on another clock"),
        lambda e: e.exclude(at(1), at(2), channel="nothing"),
        lambda e: e.set_clock(["camera", "nothing"], "1s"),
        lambda e: e.set_clock("camera", 0, float("nan")),
        lambda e: e.set_metadata("hfviewer", 1),
        lambda e: e.set_metadata("when", object()),
        lambda e: e.set_alignment(method="magic"),
        lambda e: e.set_class("car", colour="red"),
        lambda e: e.remove_class("car"),
    ],
)
def test_a_mistake_is_refused_and_changes_nothing(editor, mistake):
    track(editor, 2)
    before = editor.frame
    with pytest.raises(hf.HyperframeError):
        mistake(editor)
    assert editor.frame is before and editor.unsaved == 2


def test_classes_rename_merge_and_travel(editor, tmp_path):
    track(editor, 1), track(editor, 1, label="auto"), track(editor, 1, label="bus")
    editor.set_class("bus", "#102030", 1)
    editor.rename_class("auto", "car"), editor.rename_class("bus", "coach")
    assert shown(editor, "label") == {1: [("car",), ("car",), ("coach",)]}
    write_classes(tmp_path / "classes.json", editor.history.edits)
    with hf.edit(saved(tmp_path, name="other.hframe")) as other:
        add_classes(other, read_classes(tmp_path / "classes.json"))
        listed = other.frame.metadata["hfviewer"]["classes"]
    assert [c["name"] for c in listed] == ["car", "coach"]
    assert listed[1] == {"name": "coach", "colour": "#102030", "key": 1}


def test_metadata_nests_and_belongs_to_the_frame_or_a_channel(editor):
    editor.set_metadata(["site", "rooms"], [1, 2])
    editor.set_metadata(["site", "rooms", 1], True)
    editor.set_metadata("lens", "wide", channel="camera")
    editor.remove_metadata("robot")
    frame = hf.load(editor.save())
    assert frame.metadata["site"] == {"rooms": [1, True]} and "robot" not in frame.metadata
    assert frame.channels["camera"].metadata["lens"] == "wide"
    assert editor.undo() and editor.frame.metadata["robot"] == "rover"


def test_labels_cover_a_range_an_instant_or_everything(editor):
    turn = editor.add_label("+0.2s", "+0.5s", "turn")
    editor.add_label(at(7), None, "bump"), editor.add_label(None, None, "dry")
    editor.set_range(turn, stop="+0.6s", label="bend")
    assert [(a - START_NS, b - START_NS, text) for a, b, text in labels(editor.frame)] == [
        (0, 1_990_000_001, "dry"), (2 * STEP_NS, 6 * STEP_NS, "bend"),
        (7 * STEP_NS, 7 * STEP_NS + 1, "bump"),
    ]  # fmt: skip


def test_reviewed_ranges_join_up(editor):
    for start, stop in ((1, 3), (6, 8), (3, 6)):
        editor.mark_reviewed("camera", at(start), at(stop))
    (joined,) = editor.frame.metadata["hfviewer"]["reviewed"]
    assert (joined["start_ns"], joined["stop_ns"]) == (START_NS + STEP_NS, START_NS + 8 * STEP_NS)
    assert editor.undo() and len(editor.frame.metadata["hfviewer"]["reviewed"]) == 2


def test_trimming_is_one_step(editor):
    editor.trim(at(2), at(17))
    assert np.flatnonzero(editor.frame.channels["camera"].valid).tolist() == list(range(2, 17))
    assert editor.unsaved == 1


@pytest.mark.parametrize("offset", ["-250ms", "250ms"])
def test_a_later_correction_lets_nothing_out_of_a_trimmed_end(editor, tmp_path, offset):
    editor.trim(at(5), at(15))
    editor.set_clock("imu", offset)
    editor.save()
    hf.save(editor.frame, tmp_path / "copy.h5")
    for name in ("run.hframe", "copy.h5"):
        imu = hf.load(tmp_path / name).channels["imu"]
        kept = imu.timestamps_ns[imu.valid] - START_NS
        assert (kept[0], kept[-1]) == (5 * STEP_NS, 15 * STEP_NS - 10**7)


@pytest.mark.parametrize("offset", ["-250ms", "250ms"])
def test_a_trim_stays_open_ended_when_its_inner_end_is_moved(editor, offset):
    editor.trim(at(2), at(17))
    first, last = editor.history.edits.ranges
    editor.set_range(first, stop=at(5))
    editor.set_range(last, start=at(15))
    editor.set_clock("imu", offset)
    imu = editor.frame.channels["imu"]
    kept = imu.timestamps_ns[imu.valid] - START_NS
    assert (kept[0], kept[-1]) == (5 * STEP_NS, 15 * STEP_NS - 10**7)


def test_a_correction_replaces_the_last_and_carries_ranges_along(editor):
    editor.add_label(at(2), at(5), "turn")
    for _ in range(2):
        editor.set_clock("camera", "-40ms", drift_ppm=100)
    camera = editor.frame.channels["camera"]
    assert camera.timestamps_ns[10] == START_NS + 10**9 - 40_000_000 + 100_000
    assert camera.raw_timestamps_ns[10] == START_NS + 10**9 and editor.unsaved == 2
    assert labels(editor.frame) == [(*camera.timestamps_ns[[2, 5]], "turn")]


def marked(frame):
    """Which images, by their content, have a box, the label and the exclusion."""
    camera, ((start, stop, _),) = frame.channels["camera"], labels(frame)
    numbers = np.array([sample[0, 0, 0] // 5 for sample in camera])
    inside = (camera.timestamps_ns >= start) & (camera.timestamps_ns < stop)
    return [numbers[rows].tolist() for rows in (list(boxes(frame)), inside, ~camera.valid)]


def mark(editor):
    times = [f"{time}ns" for time in editor.frame.channels["camera"].timestamps_ns]
    track(editor, 1)
    editor.add_label(times[3], times[6], "turn"), editor.exclude(times[7], times[8])
    editor.save()


def test_edits_stay_on_their_samples_at_any_rate(tmp_path):
    with h5py.File(path := tmp_path / "steps.h5", "w") as file:
        file["camera"] = np.stack([image(n) for n in range(10)])
    with hf.edit(path, rate=10) as editor:
        mark(editor)
    assert hf.load(path).channels["camera"].sample_rate == 10, "the answer is remembered"
    for rate in (1, 10, 240):
        assert marked(hf.load(path, rate=rate)) == [[1], [3, 4, 5], [7]]


def test_edits_stay_on_their_samples_on_a_clock_that_sorts_them_otherwise(tmp_path):
    arrival = START_NS + np.array([0, 2, 1, 3, 4, 5, 6, 7, 8, 9]) * STEP_NS + 30_000_000
    path = saved(tmp_path, drive(10, receive_time=arrival))
    with hf.edit(path) as editor:
        mark(editor)
    late = hf.load(path, clock="receive")
    assert list(boxes(late)) == [2] and marked(late) == [[1], [3, 4, 5], [7]]


def test_our_channels_give_way_to_the_sources(tmp_path):
    frame = drive()
    frame.channels["labels"] = frame.channels["imu"]
    with hf.edit(saved(tmp_path, frame)) as editor:
        editor.add_label(at(1), at(2), "turn")
        assert editor.frame.channels["labels"].kind == "signal"
        assert editor.frame.channels["hfviewer/labels"][0]["label"] == "turn"


@pytest.fixture
def swerving(tmp_path):
    """An editor with keyframes on both ends of a patch's curved path, and that path."""
    chance = np.random.default_rng(1)
    patch = cv2.resize(chance.integers(0, 255, (6, 6), np.uint8), (24, 24))
    path = [(10 + 5 * n, 20 + round(20 * np.sin(n * np.pi / 12))) for n in range(13)]
    frames = np.full((13, 90, 120), 128, np.uint8)
    for frame, (x, y) in zip(frames, path, strict=True):
        frame[y : y + 24, x : x + 24] = patch
    camera = hf.Channel(frames, sample_rate=10, kind="image")
    with hf.edit(saved(tmp_path, hf.Hyperframe({"camera": camera}))) as editor:
        car = editor.add_track("camera", "car")
        for row in (0, 12):
            editor.set_box(car, row, (*path[row], 24, 24))
        yield editor, car, path


def test_a_fill_is_one_step_and_leaves_drawn_keyframes(swerving):
    editor, car, path = swerving
    before = shown(editor, "x", "y", "origin")
    assert editor.fill_track(car).tracked == 11 and editor.unsaved == 4
    after = shown(editor, "x", "y", "origin")
    assert (after[0], after[12], after[6][0][2]) == (before[0], before[12], "tracked")
    assert np.abs(np.array([found[0][:2] for found in after.values()]) - path).max() < 2
    assert editor.undo() and shown(editor, "x", "y", "origin") == before


def test_an_outside_mark_hides_filled_boxes_too(swerving):
    editor, car, _ = swerving
    editor.fill_track(car)
    editor.set_outside(car, 4)
    assert list(shown(editor, "x")) == [0, 1, 2, 3, 12]
    assert editor.undo() and len(shown(editor, "x")) == 13


def test_a_cancelled_fill_changes_nothing(swerving):
    def cancel(done, total):
        raise CancelledError

    editor, car, _ = swerving
    with pytest.raises(CancelledError):
        editor.fill_track(car, progress=cancel)
    assert editor.unsaved == 3

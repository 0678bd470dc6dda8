"""Pre-labels, with a function as the model."""

import json

import cv2
import numpy as np
import pytest
from support.moving_squares import (
    LENGTH,
    SQUARES,
    boxes_by_track,
    find_squares,
    saved_clip,
    true_box,
)

import hfcore as hf
from hfcore.cli import main
from hfcore.detection import hugging_face
from hfcore.editing.detecting import DetectRequest, apply_detection, plan_detection
from hfcore.errors import CancelledError, no_progress


@pytest.fixture
def editor(tmp_path):
    with hf.edit(saved_clip(tmp_path)) as opened:
        yield opened


def scripted(folder, *each):
    """Detects on blank images, where the tracker is no help. The detector gives `each` in turn."""
    images = np.zeros((5 * len(each) - 4, 100, 200, 3), np.uint8)
    hf.save(
        hf.Hyperframe({"camera": hf.Channel(images, np.arange(len(images)))}),
        folder / "blank.hframe",
    )
    with hf.edit(folder / "blank.hframe") as editor:
        answers = iter(each)
        editor.detect("camera", lambda image: next(answers))
        return list(editor.history.edits.tracks.values())


def detected_rows(track):
    return track.keys["position"][track.keys["origin"] == 4].tolist()


def test_detections_become_filled_tracks_in_one_step(editor):
    seen = []
    found = editor.detect("camera", lambda image: seen.append(1) or find_squares(image))
    assert (found.tracks, found.images, len(seen), editor.unsaved) == ((1, 2, 3), 5, 5, 1)
    assert str(found) == "Detected 3 tracks with 57 boxes, from 5 images."
    for plane, boxes in enumerate(boxes_by_track(editor.frame)[n] for n in found.tracks):
        assert list(boxes) == list(SQUARES[plane][2])
        np.testing.assert_allclose(
            list(boxes.values()), [true_box(plane, n) for n in boxes], atol=2.5
        )
    records = editor.frame.channels["camera/boxes"][7]
    assert records.dtype.names[-3:] == ("occluded", "score", "accepted")
    assert records[["label", "origin", "score", "accepted"]].tolist() == [
        (label, "detected", score, False) for label, score, _, _ in SQUARES.values()
    ]
    editor.undo()
    assert not editor.history.edits


def test_saved_tracks_keep_their_score_and_state(editor, tmp_path):
    editor.detect("camera", find_squares)
    editor.accept_track(2)
    editor.set_box(editor.add_track("camera", "sign"), 6, (200, 5, 9, 9))
    editor.save()
    records = hf.load(tmp_path / "clip.hframe").channels["camera/boxes"]
    assert records[6]["origin"].tolist() == ["detected", "tracked", "detected", "drawn"]
    assert records[5]["origin"].tolist() == ["detected"] * 3
    assert records[6]["accepted"].tolist() == [False, True, False, True]
    np.testing.assert_array_equal(records[6]["score"], [0.9, 0.7, 0.55, np.nan])


@pytest.mark.parametrize(
    ("options", "labels"),
    [
        ({"min_score": 0.6}, ["car", "person"]),
        ({"classes": ["Person"]}, ["Person"]),
        ({"classes": {"car": "vehicle"}}, ["vehicle", "vehicle"]),
        ({"classes": "car=van, person"}, ["van", "person", "van"]),
        ({"min_height": 25}, []),
    ],
)
def test_classes_and_limits(editor, options, labels):
    found = editor.detect("camera", find_squares, **options)
    assert [editor.history.edits.tracks[n].label for n in found.tracks] == labels


def test_an_existing_class_keeps_its_spelling_and_wrong_classes_are_explained(editor):
    editor.set_class("Car")
    assert "only other classes: car, person" in str(editor.detect("camera", find_squares, 5, ["x"]))
    editor.detect("camera", find_squares)
    assert editor.history.edits.class_names() == ["Car", "person"]


def test_only_the_range_is_labelled_and_not_what_is_reviewed_or_excluded(editor):
    editor.mark_reviewed("camera", "+0.75s", "+0.95s")
    editor.exclude("+1.35s", "+1.45s")
    found = editor.detect("camera", find_squares, 3, ["car"], 0.8, start="+0.15s", stop="+1.85s")
    rows = sorted(row for boxes in boxes_by_track(editor.frame).values() for row in boxes)
    assert rows == [n for n in range(2, 19) if n not in (8, 9, 14)]
    assert "Skipped 3 reviewed or excluded images." in str(found)


def test_drawn_tracks_are_neither_changed_nor_duplicated(editor):
    rough, part = (editor.add_track("camera", label) for label in ("van", "walker"))
    for row in (0, 20):  # Between these, interpolation is far from the object.
        editor.set_box(rough, row, true_box(0, row))
    for row in (3, 8):
        editor.set_box(part, row, true_box(1, row))
    before = dict(editor.history.edits.tracks)
    found = editor.detect("camera", find_squares)
    assert all(editor.history.edits.tracks[n] is track for n, track in before.items())
    rest, still = (boxes_by_track(editor.frame)[n] for n in found.tracks)
    assert (list(rest), len(still), found.duplicates) == (list(range(9, 18)), LENGTH, 1)
    editor.merge_tracks(found.tracks[0], part)
    assert not editor.history.edits.tracks[found.tracks[0]].pending
    steps = editor.unsaved
    assert editor.detect("camera", find_squares, every=4).tracks == ()
    assert editor.unsaved == steps


def test_what_is_drawn_or_reviewed_while_it_runs_counts_too(editor):
    plan = plan_detection(editor.frame, DetectRequest("camera", find_squares), no_progress)
    still = editor.add_track("camera", "crate")
    for row in (0, 20):
        editor.set_box(still, row, true_box(2, row))
    editor.mark_reviewed("camera", "+0.55s", "+0.75s")
    found = apply_detection(editor.history, plan)
    assert (len(found.tracks), found.duplicates, found.boxes) == (4, 1, 32)
    rows = [list(boxes_by_track(editor.frame)[number]) for number in found.tracks[:2]]
    assert rows == [list(range(6)), list(range(8, LENGTH))]


def test_the_parts_around_a_drawn_track_can_be_merged_with_it(editor):
    car = editor.add_track("camera", "car")
    editor.set_box(car, 9, true_box(0, 9))
    for part in editor.detect("camera", find_squares, min_score=0.8).tracks:
        editor.merge_tracks(car, part)
    assert list(boxes_by_track(editor.frame)) == [car]
    assert len(boxes_by_track(editor.frame)[car]) == LENGTH


def test_filling_a_pending_track_adds_no_box_to_a_reviewed_image(editor):
    editor.mark_reviewed("camera", "+0.95s", "+1.25s")
    editor.detect("camera", find_squares, min_score=0.8, stop="+0.9s")
    editor.fill_track(2, forward=True)
    assert list(boxes_by_track(editor.frame)[2]) == [*range(10), *range(13, LENGTH)]


def test_a_new_class_or_attribute_accepts_a_track(editor):
    editor.detect("camera", find_squares)
    editor.set_track_label(1, "van")
    editor.set_attribute(2, "waving", True, sample=9)
    editor.set_attribute(3, "parked", True)
    assert not any(track.pending for track in editor.history.edits.tracks.values())


def test_correcting_a_track_accepts_it_and_a_later_fill_keeps_its_detections(editor):
    editor.detect("camera", find_squares)
    assert editor.fill_tracks() == {}
    editor.set_box(1, 7, true_box(0, 7))
    assert list(editor.fill_tracks()) == [1]
    track = editor.history.edits.tracks[1]
    assert not track.pending and detected_rows(track) == [0, 5, 10, 15, 20]


def test_cancelling_changes_nothing(editor):
    def progress(done, total):
        if done == 2:
            raise CancelledError("Cancelled.")

    with pytest.raises(CancelledError):
        editor.detect("camera", find_squares, progress=progress)
    assert not editor.history.edits


def test_a_missed_detection_is_bridged(editor):
    calls = iter(range(9))
    editor.detect("camera", lambda image: [] if next(calls) == 2 else find_squares(image)[:1])
    (track,) = editor.history.edits.tracks.values()
    assert detected_rows(track) == [0, 5, 15, 20]
    assert boxes_by_track(editor.frame)[1][10] == pytest.approx(true_box(0, 10), abs=2.5)


def test_without_texture_boxes_are_linked_by_their_places(tmp_path):
    each = [
        [((10 + 22 * n, 10, 20, 20), "a", 1), ((150, 70 - n, 20, 20), "a", 0.9)] for n in range(4)
    ]
    assert [detected_rows(t) for t in scripted(tmp_path, *each)] == [[0, 5, 10, 15]] * 2


def test_one_object_with_two_classes_is_one_track_of_the_likelier(tmp_path):
    box = (10, 10, 40, 30)
    both = [(box, "car", 0.6), ((11, 10, 40, 30), "truck", 0.9)]
    (track,) = scripted(tmp_path, both, [(box, "car", 0.7)], [(box, "truck", 0.8)])
    assert (track.label, track.score) == ("truck", 0.8)


def test_boxes_stop_at_the_images_edge(tmp_path):
    (track,) = scripted(tmp_path, [((-5, 90, 20, 20), 7, 1), ((300, 0, 9, 9), "gone", 1)])
    assert (track.label, track.keys["geometry"].tolist()) == ("7", [[0, 90, 15, 10]])


def test_grey_images_reach_the_model_as_rgb_and_damaged_ones_are_counted(tmp_path):
    (tmp_path / "cam").mkdir()
    for n in range(3):
        cv2.imwrite(str(tmp_path / f"cam/{n}.png"), np.full((20, 30), 900 * n, np.uint16))
    (tmp_path / "cam/1.png").write_bytes((tmp_path / "cam/1.png").read_bytes()[:60])
    seen = []
    with hf.edit(tmp_path / "cam") as editor:
        found = editor.detect("cam", lambda im: seen.append((im.shape, im.dtype)) or [], every=1)
    assert seen == [((20, 30, 3), np.uint8)] * 2
    assert "Skipped 1 image that cannot be read." in str(found)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"model": lambda image: [(1, 2, 3, 4)]}, r"On sample 0, the detector gave \(1, 2, 3, 4\)"),
        ({"model": lambda image: [((1, 2, 3, 4), "a", 87)]}, "score from 0 to 1"),
        ({"model": lambda image: [((1, 2, np.nan, 4), "a", 1)]}, "must give a list"),
        ({"model": lambda image: 1 / 0}, "failed on sample 0: ZeroDivisionError"),
        ({"model": "./no/such/folder"}, "neither a folder"),
        ({"model": "no_such_module:detect"}, "cannot be imported"),
        ({"model": 5}, "not a int"),
        ({"every": 0}, "whole number from 1"),
        ({"min_score": 50}, "from 0 to 1"),
        ({"classes": []}, "list of classes is empty"),
        ({"start": "+9s"}, "no image in that range"),
        ({"channel": "lidar"}, "lidar"),
    ],
)
def test_mistakes_are_explained(editor, arguments, message):
    with pytest.raises(hf.HyperframeError, match=message):
        editor.detect(**{"channel": "camera", "model": find_squares} | arguments)
    assert not editor.history.edits


def test_without_the_extra_the_error_says_how_to_get_it(editor, monkeypatch):
    monkeypatch.setattr(hugging_face, "find_spec", lambda name: None)
    with pytest.raises(hf.HyperframeError, match=r'pip install ".\[assist\]"') as raised:
        editor.detect("camera")
    assert raised.value.code == "needs_assist"


def test_the_command(tmp_path, capsys):
    path, model = str(saved_clip(tmp_path)), "support.moving_squares:find_squares"
    assert main(["detect", path, "--model", model, "--classes", "person=walker", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["tracks"] == [1]
    assert main(["detect", path, "--model", model, "--every", "4", "--min-score", "0.6"]) == 0
    assert "1 track with 21 boxes, from 6 images. Left out 1 object" in capsys.readouterr().out
    assert hf.load(path).channels["camera/boxes"][9]["label"].tolist() == ["walker", "car"]

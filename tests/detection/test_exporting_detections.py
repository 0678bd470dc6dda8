"""Nothing that a detector guessed leaves the program unless a person has looked at it."""

import csv
import json

import h5py
import pyarrow.parquet as pq
import pytest
from support.moving_squares import boxes_by_track, find_squares, saved_clip, squares_clip

import hfcore as hf
from hfcore.cli import main
from hfcore.exporters.forecast import forecast
from hfcore.exporters.recipe import Recipe


@pytest.fixture
def editor(tmp_path):
    with hf.edit(saved_clip(tmp_path)) as opened:
        opened.detect("camera", find_squares)
        yield opened


def coco_rows(done):
    """By track, the source rows of its boxes."""
    data = json.loads((done.path / "annotations.json").read_text())
    rows = {image["id"]: image["source_index"] for image in data["images"]}
    found = {}
    for box in data["annotations"]:
        found.setdefault(box["track_id"], []).append(rows[box["image_id"]])
    return found


def test_pending_tracks_alone_are_nothing_to_export(editor, tmp_path):
    with pytest.raises(hf.HyperframeError, match="3 detected tracks that nobody has accepted"):
        hf.export(editor.frame, tmp_path / "out", "coco")
    assert coco_rows(hf.export(editor.frame, tmp_path / "a", "coco", unreviewed=True)) == {}
    assert len(coco_rows(hf.export(editor.frame, tmp_path / "b", "coco", unaccepted=True))) == 3


def test_accepted_tracks_go_whole_and_others_only_where_reviewed(editor, tmp_path):
    editor.accept_track(2)
    editor.remove_track(3)
    editor.mark_reviewed("camera", "+0.05s", "+0.25s")
    editor.mark_reviewed("camera", "+1.15s", "+1.25s")
    done = hf.export(editor.frame, tmp_path / "out", "coco")
    assert coco_rows(done) == {1: [1, 2, 12], 2: list(range(3, 18))}
    assert "boxes of 1 detected track that nobody" in str(done)
    assert "1 detected track" in forecast({"": editor.frame}, Recipe(format="coco"))[2]
    first = json.loads((done.path / "annotations.json").read_text())["annotations"][0]
    assert first["attributes"]["score"] == 0.9
    assert first["bbox"] == list(boxes_by_track(editor.frame)[1][1])


@pytest.mark.parametrize("align", [True, False])
@pytest.mark.parametrize("part", [False, True])
def test_our_own_formats_follow_the_same_rule_but_a_copy_keeps_all(editor, tmp_path, align, part):
    editor.accept_track(1)
    frame = editor.frame.window("1s")[1] if part else editor.frame
    hf.export(frame, tmp_path / "out.h5", align=align)
    assert list(boxes_by_track(hf.load(tmp_path / "out.h5"))) == [1]
    hf.save(frame, tmp_path / "copy.zarr")
    assert hf.load(tmp_path / "copy.zarr").channels["camera/boxes"][5]["accepted"].tolist() == [
        True,
        False,
        False,
    ]


def test_training_datasets_leave_them_out(editor):
    editor.accept_track(3)
    clips = hf.ClipDataset(editor.frame, 2, target="camera", channels=["camera/boxes"])
    assert [records["track"].tolist() for records in clips[3]["camera/boxes"]] == [[3], [3]]


@pytest.mark.parametrize("accepted", [[], [3]])
@pytest.mark.parametrize(
    "source",
    [lambda frame: hf.FrameTable([frame]), lambda frame: hf.Hyperframe(dict(frame.channels))],
    ids=["table", "new frame"],
)
def test_tables_and_frames_made_from_channels_leave_them_out(editor, tmp_path, source, accepted):
    for track in accepted:
        editor.accept_track(track)
    clips = hf.ClipDataset(source(editor.frame), 2, target="camera", channels=["camera/boxes"])
    assert [records["track"].tolist() for records in clips[3]["camera/boxes"]] == [accepted] * 2
    hf.export(source(editor.frame), tmp_path / "out.h5")
    boxes = hf.load(tmp_path / "out.h5").channels.get("camera/boxes", [])
    assert {track for records in boxes for track in records["track"].tolist()} == set(accepted)


def test_episodes_with_and_without_scores_share_a_table(tmp_path):
    with h5py.File(tmp_path / "demos.hdf5", "w") as file:
        for n in range(2):
            file[f"data/demo_{n}/obs/camera"] = squares_clip().channels["camera"].to_numpy()[:6]
    for n in range(2):
        with hf.edit(tmp_path / "demos.hdf5", episode=n) as editor:
            camera = next(iter(editor.frame.channels))
            editor.set_box(editor.add_track(camera, "sign"), 0, (200, 5, 9, 9))
            if n:
                editor.accept_track(editor.detect(camera, find_squares).tracks[0])
            editor.save()
    out = hf.export(tmp_path / "demos.hdf5", tmp_path / "out").path
    column = pq.read_table(out / "frames.parquet")[f"{camera}/boxes"].to_pylist()
    assert [box["score"] for box in column[0] + column[6]] == [None, None, 0.9]
    out = hf.export(tmp_path / "demos.hdf5", tmp_path / "text", table="csv").path
    with (out / "frames.csv").open() as file:
        assert "NaN" not in list(csv.DictReader(file))[6][f"{camera}/boxes"]


def test_imported_labels_do_not_review_detections(editor, tmp_path):
    (tmp_path / "other").mkdir()
    with hf.edit(saved_clip(tmp_path / "other")) as other:
        other.set_box(other.add_track("camera", "sign"), 4, (200, 5, 9, 9))
        editor.import_labels(hf.export(other.frame, tmp_path / "theirs", "coco").path)
    assert coco_rows(hf.export(editor.frame, tmp_path / "out", "coco")) == {4: [4]}


def test_the_flag_and_the_recipe(editor, tmp_path):
    editor.save()
    flags = ["--format", "coco", "--unaccepted", "--save-recipe", str(tmp_path / "r.json")]
    assert main(["export", str(tmp_path / "clip.hframe"), "-o", str(tmp_path / "a"), *flags]) == 0
    assert len(coco_rows(hf.export(editor.frame, tmp_path / "b", recipe=tmp_path / "r.json"))) == 3

import json

import numpy as np
import pytest
from support.small_recordings import (
    START_NS,
    at,
    blank_camera,
    boxes,
    demos,
    drive,
    encoded,
    labels,
    saved,
)

import hfcore as hf

ODD = ["=1+1", "<b>x</b>", "../x", "行人"]


@pytest.fixture
def editor(tmp_path):
    with hf.edit(saved(tmp_path)) as opened:
        yield opened


def write(path, text, encoding="utf-8"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding)
    return path


def coco(path, annotations, categories=((1, "car"),), files=("frame_000003.png",)):
    document = {
        "images": [{"id": n, "file_name": name} for n, name in enumerate(files)],
        "categories": [{"id": number, "name": name} for number, name in categories],
        "annotations": [{"image_id": 0, "category_id": 1} | item for item in annotations],
    }
    return write(path, json.dumps(document))


@pytest.mark.parametrize("tail", ["-1", "1,1", "0,1,0.9", "-1,-1,-1,-1", "1,4.48,5.5,0"])
@pytest.mark.parametrize("mark", [",", ", ", " ", "\t", ";"])
def test_mot_counts_from_one_with_any_number_of_columns(editor, tmp_path, tail, mark):
    lines = [f"{frame},{track},{frame}.5,2,3,4,{tail}" for frame, track in ((1, 1), (20, 2))]
    report = editor.import_labels(write(tmp_path / "gt.txt", "\n".join(lines).replace(",", mark)))
    assert boxes(editor.frame) == {0: [(1.5, 2, 3, 4)], 19: [(20.5, 2, 3, 4)]}
    assert str(report) == "Imported 2 boxes on 2 frames, in 2 tracks from MOT."


def test_a_mot_track_is_hidden_where_it_is_not_listed(editor, tmp_path):
    text = "".join(f"{frame},7,{frame},2,3,4,1,3,1\n" for frame in (1, 2, 3, 6, 99))
    report = editor.import_labels(write(tmp_path / "gt.txt", text))
    assert boxes(editor.frame, fields=("x", "label")) == {n: [(n + 1, "car")] for n in (0, 1, 2, 5)}
    assert report.skipped == {"boxes on pictures that this camera does not have": 1}


@pytest.mark.parametrize("first", [0, 1])
def test_coco_categories_start_anywhere(editor, tmp_path, first):
    items = [{"bbox": [1, 2, 3, 4], "category_id": first + n} for n in (1, 0)]
    editor.import_labels(coco(tmp_path / "a.json", items, [(first, "car"), (first + 1, "bus")]))
    assert boxes(editor.frame, fields=("label", "track", "origin")) == {
        3: [("bus", -1, "imported"), ("car", -1, "imported")]
    }


def test_yolo_counts_classes_from_zero_and_an_empty_file_is_a_reviewed_frame(editor, tmp_path):
    write(tmp_path / "set/data.yaml", "names: [car, no]")
    write(tmp_path / "set/labels/frame_000002.txt", "1 0.5 0.5 0.25 0.5\n0 .1 .1 .2 .1 .2 .2\n")
    write(tmp_path / "set/labels/frame_000003.txt", "")
    report = editor.import_labels(tmp_path / "set")
    box, triangle = boxes(editor.frame, fields=(*"xywh", "label"))[2]
    assert box == (24, 12, 16, 24, "no") and triangle[:4] == pytest.approx((6.4, 4.8, 6.4, 4.8))
    assert report.converted == {"polygon": 1} and triangle[4] == "car"
    assert hf.export(editor.frame, tmp_path / "out", "coco").frames == 2


def test_other_shapes_are_counted_as_skipped(editor, tmp_path):
    items = [
        {"bbox": [1, 2, 3, 4], "segmentation": [[1, 2, 4, 2, 4, 6]]},
        {"bbox": [5, 2, 3, 4]},
        {"keypoints": [1, 2, 2]},
    ]
    report = editor.import_labels(coco(tmp_path / "a.json", items))
    assert (report.boxes, list(report.skipped.values())) == (2, [1])
    shapes = '<polygon/><skeleton><points/></skeleton><mask/><box label="a" xtl="1" ytl="2" '
    text = (
        f'<annotations><image name="frame_000004">{shapes} xbr="4" ybr="6"/></image></annotations>'
    )
    report = editor.import_labels(write(tmp_path / "a.xml", text))
    assert (report.boxes, list(report.skipped.values())) == (1, [3])
    assert "Skipped 3: points, lines" in str(report)


def test_an_import_is_one_step_and_a_second_adds_nothing(editor, tmp_path):
    path = coco(tmp_path / "a.json", [{"bbox": [1, 2, 3, 4]}] * 2)
    assert editor.import_labels(path).boxes == 2
    assert editor.import_labels(path).skipped == {"labels that the recording has already": 2}
    assert editor.unsaved == 1 and editor.undo() and boxes(editor.frame) == {}


def test_images_of_one_name_go_by_their_folder(tmp_path):
    for folder in ("left", "other"):
        (tmp_path / folder).mkdir()
        for name in "ab":
            (tmp_path / folder / f"{name}.png").write_bytes(encoded(0))
    items = [{"bbox": [n + 1, 2, 3, 4], "image_id": n} for n in (0, 1)]
    path = coco(tmp_path / "a.json", items, files=("right/b.png", "left\\b.png"))
    with hf.edit(tmp_path / "left") as editor:
        editor.import_labels(path)
        assert boxes(editor.frame, "left") == {1: [(2, 2, 3, 4)]}
    with hf.edit(tmp_path / "other") as editor, pytest.raises(hf.HyperframeError, match="either"):
        editor.import_labels(path)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.json", '{"images": [', "cannot be read"),
        ("a.json", '{"other": 1}', "lacks"),
        ("a.xml", "<annotations><track", "cannot be read"),
        ("a.xml", '<!DOCTYPE a [<!ENTITY b "c">]><annotations>&b;</annotations>', "cannot be read"),
        ("gt.txt", "500,1,1,2,3,4,1", "None of its 1 box"),
        ("gt.txt", "1,1,1,2,3,4,1\n" * 30 + "2,1,1", "six numbers"),
        ("gt.txt", "1,1,n/a,2,3,4,1\n2,1,1,2,3,4,1", "Line 1 is not all numbers"),
        ("gt.txt", "1,1,about 5,2,3,4,1\n2,1,1,2,3,4,1", "Line 1 is not all numbers"),
        ("gt.txt", '1,1,"1,401",2.5,3,4,1', "thousands"),
        ("frame_000001.TXT", "0 100 100 20 20", "in pixels"),
        ("a.csv", "start,stop,label\n#N/A,1,turn\n0,1,stop", "Line 2"),
        ("a.txt", "", "no columns"),
        ("a.csv", "start,end,tier\n0,1,gait", "no columns named start, stop and label"),
        ("a.csv", "start,end,label,tier\n0,1,,gait", "only ranges without a label"),
        ("a.csv", "start,stop,label\n1,x,turn", "Line 2"),
        ("a.csv", "start_frame,stop_frame,label\n1,2,turn", "in frames"),
        ("a.csv", "start,stop,label\n500,600,turn", "within the recording"),
        ("a.bin", "\0\1", "not one that imports here"),
    ],
)
def test_a_bad_file_is_named_with_the_cause(editor, tmp_path, name, text, cause):
    with pytest.raises(hf.HyperframeError, match=cause) as raised:
        editor.import_labels(write(tmp_path / name, text))
    assert name in str(raised.value) and editor.unsaved == 0


@pytest.mark.parametrize(
    "text",
    [
        "start,stop,label\n0.5,1.25,über",
        ",,\n0.5,1.25,über",
        "start,stop,label\n1700000000.5,1700000001.25,über",
        "Notes of the drive\n\nLabel;Start (s);End (s)\nüber;0,5;1,25\n;;\n",
        "onset\tduration\tlabel\n0.5\t0.75\tüber",
        "event id,start milliseconds,end milliseconds,label\n7,500,1250,über",
        "from,to,activity\n00:00.5,0:00:01.25,über",
        "start,stop,label\n2023-11-14T22:13:20.5Z,2023-11-14 22:13:21.25,über",
        "start,stop,label\nms,ms,\n# a comment\n500,1250,über",
        "a,b,c,start,stop,label\n1,2,3,0.5,1.25,über",
        "0.500000\t1.250000\tüber\n",
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_ranges_as_people_write_them(editor, tmp_path, text, encoding):
    assert editor.import_labels(write(tmp_path / "a.csv", text, encoding)).ranges == 1
    assert labels(editor.frame) == [(START_NS + 500_000_000, START_NS + 1_250_000_000, "über")]


def test_ranges_come_back_from_our_export_as_text(editor, tmp_path):
    for row, label in enumerate(ODD):
        editor.add_label(at(row), at(row + 2.5), label, "imu" if row else None)
    hf.export(editor.frame, tmp_path / "ranges.csv")
    assert ",'=1+1," in (tmp_path / "ranges.csv").read_text("utf-8")
    with hf.edit(saved(tmp_path, name="again.hframe")) as again:
        again.import_labels(tmp_path / "ranges.csv")
        assert again.import_labels(tmp_path / "ranges.csv").ranges == 0
        ours, theirs = (e.frame.channels["labels"].to_numpy().tolist() for e in (editor, again))
    assert ours == theirs and len(ours) == 4


def test_ranges_go_to_their_own_episode(tmp_path):
    text = "episode,start,stop,label\ndemo_0,0,0.1,a\n1,0.1,0.2,b\n"
    with hf.edit(demos(tmp_path), episode=1) as editor:
        report = editor.import_labels(write(tmp_path / "a.csv", text))
        assert labels(editor.frame) == [(100_000_000, 200_000_000, "b")]
        assert report.skipped == {"ranges of other episodes": 1}


@pytest.mark.parametrize("format", ["coco", "yolo", "mot", "cvat", "voc"])
def test_boxes_come_back_from_our_export_on_their_own_frames(editor, tmp_path, format):
    for number, label in enumerate(ODD):
        track = editor.add_track("camera", label)
        editor.set_box(track, 3 + number, (number + 1, 2, 10, 12))
        editor.set_box(track, 12 + number, (30.5, 20, 15, 8))
    editor.set_outside(track, 14)
    editor.exclude(at(8), at(10))
    editor.mark_reviewed("camera", at(18), at(19))
    out = hf.export(editor.frame, tmp_path / "out", format)
    fields = ("label", *"xywh")
    wanted = {r: b for r, b in boxes(editor.frame, fields=fields).items() if r not in (8, 9)}
    with hf.edit(saved(tmp_path, name="again.hframe")) as again:
        again.import_labels(out.path)
        found = boxes(again.frame, fields=fields)
        assert hf.export(again.frame, tmp_path / "again", format).frames == out.frames == 12
    assert found.keys() == wanted.keys()
    for row in wanted:
        for ours, theirs in zip(sorted(wanted[row]), sorted(found[row]), strict=True):
            assert ours[0] == theirs[0] and np.allclose(ours[1:], theirs[1:], atol=0.025)
    assert {p.name for p in tmp_path.iterdir()} == {"run.hframe", "again.hframe", "out", "again"}


def test_an_episodes_boxes_come_back_from_the_datasets_export(tmp_path):
    path = demos(tmp_path)
    for episode in (0, 1):
        with hf.edit(path, episode=episode) as editor:
            editor.set_box(editor.add_track("obs/image", "cube"), episode + 2, (1, 2, 3, 4))
            editor.save()
    hf.export(path, tmp_path / "out", "coco")
    (tmp_path / "demos.hdf5.edits.hframe").unlink()
    with hf.edit(path, episode=1) as editor:
        editor.import_labels(tmp_path / "out")
        assert boxes(editor.frame, "obs/image") == {3: [(1, 2, 3, 4)]}


def test_yolo_edges_stay_inside_after_rounding(tmp_path):
    with hf.edit(blank_camera(tmp_path, 2, (1920, 1080))) as editor:
        for box in ((444, 998, 90, 82), (-20, -20, 60, 60), (1900, 0, 90, 1080)):
            editor.set_box(editor.add_track("camera", "car"), 0, box)
        hf.export(editor.frame, tmp_path / "out", "yolo")
    table = np.loadtxt(tmp_path / "out/labels/train/camera_000000.txt")
    low, high = table[:, 1:3] - table[:, 3:] / 2, table[:, 1:3] + table[:, 3:] / 2
    assert (table[:, 0] == 0).all() and low.min() >= 0 and high.max() <= 1
    assert np.allclose(
        [low[0], high[0]] * np.array([1920, 1080]), [[444, 998], [534, 1080]], 0, 0.01
    )


def test_images_keep_their_proportions_and_other_formats_add_no_twins(tmp_path):
    sizes = [(64, 48), (60, 20), (31, 62)]
    frame = drive(images=[encoded(n, size=size) for n, size in enumerate(sizes)])
    with hf.edit(saved(tmp_path, frame)) as editor:
        for row in range(3):
            editor.set_box(editor.add_track("camera", "car"), row, (1.1, 2.2, 10 / 3, 9))
        hf.export(editor.frame, tmp_path / "yolo", "yolo")
        assert editor.import_labels(tmp_path / "yolo").boxes == 0
        small = hf.load(hf.export(editor.frame, tmp_path / "small.hframe", size=30).path)
    assert [p.shape[:2] for p in small.channels["camera"]] == [(22, 30), (10, 30), (60, 30)]
    assert boxes(small)[1] == [pytest.approx((0.55, 1.1, 5 / 3, 4.5))]

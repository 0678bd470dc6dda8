"""Fields of label files that change what a box means: flags, rotation, size and frame numbers."""

import json
from contextlib import suppress
from xml.etree import ElementTree

import numpy as np
import pyarrow.parquet as pq
import pytest
from pycocotools.coco import COCO
from support.small_recordings import boxes, drive, encoded, saved

import hfcore as hf

BOX = 'xtl="10" ytl="20" xbr="30" ybr="24"'


@pytest.fixture
def editor(tmp_path):
    with hf.edit(saved(tmp_path)) as opened:
        yield opened


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def coco(path, *annotations, **image):
    document = {
        "images": [{"id": 1, "file_name": "frame_000003.png"} | image],
        "categories": [{"id": 1, "name": "car"}],
        "annotations": [{"image_id": 1, "category_id": 1} | item for item in annotations],
    }
    return write(path, json.dumps(document))


def cvat(path, body, meta=""):
    return write(path, f"<annotations><meta>{meta}</meta>{body}</annotations>")


def image_folder(path, names):
    path.mkdir()
    for name in names:
        (path / f"{name}.png").write_bytes(encoded(0))
    return path


def mot_rows(out):
    return np.loadtxt(out.path / "camera/gt/gt.txt", delimiter=",", ndmin=2)


def flagged(tmp_path, format):
    """A plain box at x = 1 and one to ignore at x = 9, on frame 3."""
    if format == "coco":
        items = ({"bbox": [x, 2, 3, 4], "iscrowd": int(x == 9)} for x in (1, 9))
        return coco(tmp_path / "a.json", *items)
    if format == "mot":
        return write(tmp_path / "gt.txt", "4,1,1,2,3,4,1,3,1\n4,2,9,2,3,4,0,3,1\n")
    shapes = "".join(
        f'<box label="car" xtl="{x}" ytl="2" xbr="{x + 3}" ybr="6">'
        f'<attribute name="ignored">{value}</attribute></box>'
        for x, value in ((1, "false"), (9, "true"))
    )
    return cvat(tmp_path / "a.xml", f'<image name="frame_000003">{shapes}</image>')


@pytest.mark.parametrize("format", ["coco", "mot", "cvat"])
def test_a_box_to_ignore_stays_so_in_every_format(editor, tmp_path, format):
    editor.import_labels(flagged(tmp_path, format))
    out = {n: hf.export(editor.frame, tmp_path / n, n) for n in ("coco", "mot", "yolo", "cvat")}
    found = COCO(out["coco"].path / "annotations.json").anns.values()
    assert [(a["bbox"][0], a["iscrowd"]) for a in found] == [(1, 0), (9, 1)]
    assert mot_rows(out["mot"])[:, [1, 2, 6, 7]].tolist() == [[1, 1, 1, 3], [2, 9, 0, 3]]
    assert len((out["yolo"].path / "labels/train/camera_000003.txt").read_text().split()) == 5
    assert "Left out 1 box marked as ignored" in str(out["yolo"])
    wanted = [track.attributes for track in editor.history.edits.tracks.values()]
    for name in ("coco", "cvat"):
        with hf.edit(saved(tmp_path, name=f"{name}.hframe")) as again:
            again.import_labels(out[name].path)
            assert [track.attributes for track in again.history.edits.tracks.values()] == wanted
    table = pq.read_table(hf.export(editor.frame, tmp_path / "folder").path / "frames.parquet")
    assert [json.loads(b["attributes"]) for b in table["camera/boxes"][3].as_py()] == wanted


def test_a_flag_that_changes_along_a_track_holds_for_its_own_boxes(editor, tmp_path):
    flags = [1, 0, 0, 1]
    text = "".join(f"{n},5,{n},2,3,4,{flag},1,0.{n}\n" for n, flag in enumerate(flags, 1))
    report = editor.import_labels(write(tmp_path / "gt.txt", text))
    assert (report.tracks, report.skipped) == (1, {})
    rows = mot_rows(hf.export(editor.frame, tmp_path / "out", "mot"))
    assert rows[:, 6].tolist() == flags and rows[:, 1].tolist() == [1] * 4
    assert rows[:, 8].tolist() == [0.1, 0.2, 0.3, 0.4]


def test_a_trackers_confidence_is_no_flag(editor, tmp_path):
    editor.import_labels(
        write(tmp_path / "a.txt", "1,1,1,2,3,4,0.9,-1,-1,-1\n1,2,9,2,3,4,0,-1,-1,-1")
    )
    assert mot_rows(hf.export(editor.frame, tmp_path / "out", "mot"))[:, 6].tolist() == [1, 1]


def test_an_empty_spreadsheet_row_and_a_category_without_a_name(editor, tmp_path):
    path = write(tmp_path / "gt.txt", "1,1,1,2,3,4,1\n,,,,,,\n2,1,1,2,3,4,1\n")
    assert editor.import_labels(path).boxes == 2
    path = coco(tmp_path / "a.json", {"bbox": [1, 2, 3, 4]})
    editor.import_labels(write(path, path.read_text().replace('"car"', "null")))
    assert boxes(editor.frame, fields=["label"])[3] == [("1",)]


def test_mot_classes_have_their_fixed_numbers(editor, tmp_path):
    names = ["truck", "Car", "person", "static_person"]
    for name in names:
        editor.set_box(editor.add_track("camera", name), 0, (1, 2, 3, 4))
    out = hf.export(editor.frame, tmp_path / "out", "mot")
    assert mot_rows(out)[:, 7].tolist() == [14, 3, 1, 7] and "no class number for truck" in str(out)
    with hf.edit(saved(tmp_path, name="again.hframe")) as again:
        again.import_labels(out.path)
        assert again.frame.channels["camera/boxes"][0]["label"].tolist() == names


def test_mot_frames_go_to_the_files_of_their_number(tmp_path):
    text = "".join(f"{n},1,{n},2,3,4,1,1,1\n" for n in range(1, 5))
    with hf.edit(image_folder(tmp_path / "img1", ["000001", "000003", "000004"])) as editor:
        editor.import_labels(write(tmp_path / "gt/gt.txt", text))
        assert boxes(editor.frame, "img1", ["x"]) == {0: [(1,)], 1: [(3,)], 2: [(4,)]}


def test_mot_images_share_the_suffix_that_seqinfo_states(tmp_path):
    frame = drive(images=[encoded(0, ".jpg"), encoded(1, ".png")])
    out = hf.export(frame, tmp_path / "out", "mot", unreviewed=True).path / "camera"
    assert sorted(p.name for p in (out / "img1").iterdir()) == ["000001.jpg", "000002.jpg"]


def test_a_rotated_box_becomes_the_upright_box_around_it(editor, tmp_path):
    keys = f'<box frame="0" {BOX} rotation="315"/><box frame="3" {BOX} rotation="90"/>'
    report = editor.import_labels(cvat(tmp_path / "a.xml", f'<track label="a">{keys}</track>'))
    found, side = boxes(editor.frame), 24 / 2**0.5
    assert np.allclose([found[0], found[2]], (20 - side / 2, 22 - side / 2, side, side))
    assert np.allclose([found[1], found[3]], [[(10, 20, 20, 4)], [(18, 12, 4, 20)]])
    assert "2 rotated boxes" in str(report) and editor.undo()
    item = {"bbox": [10, 20, 20, 4], "attributes": {"rotation": 90.0}}
    editor.import_labels(coco(tmp_path / "a.json", item))
    assert boxes(editor.frame) == {3: [(18, 12, 4, 20)]}
    assert [track.attributes for track in editor.history.edits.tracks.values()] == [{}]


@pytest.mark.parametrize(
    ("size", "wanted", "said"),
    [((128, 96), (5, 10, 10, 2), "were scaled"), ((48, 64), (10, 20, 20, 4), "were not scaled")],
)
def test_boxes_for_resized_images_are_scaled(editor, tmp_path, size, wanted, said):
    path = coco(tmp_path / "a.json", {"bbox": [10, 20, 20, 4]}, width=size[0], height=size[1])
    assert said in str(editor.import_labels(path)) and boxes(editor.frame) == {3: [wanted]}


@pytest.mark.parametrize("format", ["coco", "mot", "cvat", "voc"])
def test_boxes_come_back_from_an_export_of_another_size(editor, tmp_path, format):
    editor.set_box(editor.add_track("camera", "car"), 4, (8, 8, 16, 20))
    out = hf.export(editor.frame, tmp_path / "out", format, size="32x12")
    with hf.edit(saved(tmp_path, name="again.hframe")) as again:
        again.import_labels(out.path)
        assert boxes(again.frame) == {4: [(8, 8, 16, 20)]}


def test_exported_boxes_end_at_the_images_edge_except_in_mot(editor, tmp_path):
    for box in ((-5, 40, 20, 20), (70, 2, 3, 4)):
        editor.set_box(editor.add_track("camera", "car"), 0, box)
    out = {n: hf.export(editor.frame, tmp_path / n, n) for n in ("coco", "yolo", "cvat", "mot")}
    (found,) = COCO(out["coco"].path / "annotations.json").anns.values()
    assert (found["bbox"], found["area"]) == ([0, 40, 15, 8], 120)
    (found,) = ElementTree.parse(out["cvat"].path / "camera/annotations.xml").iter("box")
    assert [float(found.get(name)) for name in ("xtl", "ytl", "xbr", "ybr")] == [0, 40, 15, 48]
    assert mot_rows(out.pop("mot"))[:, 2].tolist() == [-5, 70]
    for done in out.values():
        assert "Cut 1 box off" in str(done) and "Left out 1 box lying outside" in str(done)


def project(path, form, *tasks):
    """Each task is (name, subset, start, step, the file's number for a frame with a box)."""
    meta = body = ""
    for number, (name, subset, start, step, frame) in enumerate(tasks):
        meta += (
            f"<task><id>{number}</id><name>t{number}</name><size>5</size><mode>interpolation</mode>"
            f"<subset>{subset}</subset><start_frame>{start}</start_frame>"
            f"<frame_filter>step={step}</frame_filter><source>{name}</source></task>"
        )
        shape = f'<box label="{name}" frame="{frame}" {BOX}/>'
        body += (
            f'<{form} task_id="{number}" label="{name}" name="frame_{frame:06}">{shape}</{form}>'
        )
    return cvat(path, body, f"<project><tasks>{meta}</tasks></project>")


@pytest.mark.parametrize("form", ["track", "image"])
def test_a_cvat_project_gives_each_video_its_own_task(editor, tmp_path, form):
    tasks = [
        ("a.mp4", "Test", 0, 1, 1),
        ("b.mp4", "Train", 4, 2, 6),
        ("camera.mp4", "Train", 0, 1, 17),
    ]
    report = editor.import_labels(project(tmp_path / "a.xml", form, *tasks))
    assert boxes(editor.frame, fields=["label"]) == {3: [("camera.mp4",)]}
    assert report.skipped == {"boxes of the project's other tasks": 2}
    with pytest.raises(hf.HyperframeError, match=r"a\.mp4, b\.mp4.*task alone"):
        editor.import_labels(project(tmp_path / "b.xml", form, *tasks[:2]))


@pytest.mark.parametrize(("second", "rows"), [("b", [0, 1]), ("a_1", [0])])
def test_tasks_of_images_share_a_folder_unless_their_names_clash(tmp_path, second, rows):
    meta = body = ""
    for number, (task, name) in enumerate((("left", "a"), ("right", second))):
        meta += f"<task><id>{number}</id><name>{task}</name><size>1</size></task>"
        body += f'<image task_id="{number}" name="{name}.png"><box label="{task}" {BOX}/></image>'
    with hf.edit(image_folder(tmp_path / "right", ["a", "b"])) as editor:
        editor.import_labels(
            cvat(tmp_path / "a.xml", body, f"<project><tasks>{meta}</tasks></project>")
        )
        found = boxes(editor.frame, "right", ["label"])
    assert list(found) == rows and found[rows[-1]] == [("right",)]


def test_a_track_with_a_frame_step_ends_on_the_last_frame_that_was_seen(editor, tmp_path):
    meta = (
        "<task><size>4</size><start_frame>2</start_frame><frame_filter>step=3</frame_filter></task>"
    )
    keys = "".join(f'<box frame="{n}" outside="{int(n == 8)}" {BOX}/>' for n in (2, 5, 8))
    report = editor.import_labels(cvat(tmp_path / "a.xml", f"<track>{keys}</track>", meta))
    assert list(boxes(editor.frame)) == [2, 3, 4, 5] and "One frame in 3" in str(report)


@pytest.mark.parametrize(
    ("index", "tail", "tracks"),
    [
        ("", " 0.91", 0),
        ("", " 7", 1),
        ("", " 0.91 1", 1),
        ("kpt_shape: [1, 2]", " 0.4 1", 0),
        ("kpt_shape: [2, 2]", " 0.4 0.4 0.6 0.6 0.91 3", 1),
        ("", " 0.4 0.4 2 0.6 0.6 0", 0),
        ("", " 0.4 0.4 0.8" * 17 + " 0.91 3", 1),
    ],
    ids=range(7),
)
def test_yolo_lines_with_keypoints_confidences_and_ids(editor, tmp_path, index, tail, tracks):
    write(tmp_path / "set/data.yaml", f"names: [person]\n{index}")
    for number in (2, 3):
        write(tmp_path / f"set/labels/frame_{number:06}.txt", f"0 0.5 0.5 0.25 0.5{tail}\n")
    assert editor.import_labels(tmp_path / "set").tracks == tracks
    assert boxes(editor.frame) == {2: [(24, 12, 16, 24)], 3: [(24, 12, 16, 24)]}


def test_an_image_whose_objects_have_no_boxes_is_not_taken_for_empty(editor, tmp_path):
    write(tmp_path / "set/frame_000002.txt", "0 .1 .1\n")
    write(tmp_path / "set/frame_000003.txt", "")
    editor.import_labels(tmp_path / "set")
    assert hf.export(editor.frame, tmp_path / "out", "yolo").frames == 1


@pytest.mark.parametrize(
    ("names", "rows"),
    [("camera_1 camera_12", [0, 11]), ("run_3", [2]), ("camera_000001 camera_000012", [1, 12])],
)
def test_ultralytics_counts_a_videos_frames_from_one(editor, tmp_path, names, rows):
    for name in names.split():
        write(tmp_path / f"labels/{name}.txt", "0 0.5 0.5 0.25 0.5\n")
    editor.import_labels(tmp_path / "labels")
    assert list(boxes(editor.frame)) == rows


@pytest.mark.parametrize(
    "index",
    [
        "path: ../sets/b\ntrain: images/train",
        "path: {root}/sets/b\ntrain: [images/train]",
        "path: sets/b\ntrain: train.txt",
        "path: ../sets/b\ntrain: ../images/train",
    ],
)
def test_the_named_yaml_gives_the_classes_and_the_labels(editor, tmp_path, index):
    for name, number in (("a", 1), ("b", 2)):
        write(tmp_path / f"sets/{name}/labels/train/frame_00000{number}.txt", "0 .5 .5 .2 .2\n")
    write(tmp_path / "sets/b/train.txt", "./images/train/frame_000002.png\n")
    write(tmp_path / "cfg/data.yaml", "names: [person]")
    path = write(tmp_path / "cfg/b.yaml", f"names: [forklift]\n{index.format(root=tmp_path)}")
    editor.import_labels(path)
    assert boxes(editor.frame, fields=["label"]) == {2: [("forklift",)]}


def test_rival_lists_of_class_names_need_a_choice(editor, tmp_path):
    write(tmp_path / "set/labels/frame_000002.txt", "0 .5 .5 .2 .2\n")
    write(tmp_path / "set/a.names", "person\n"), write(tmp_path / "set/b.names", "forklift\n")
    with pytest.raises(hf.HyperframeError, match=r"a\.names and b\.names"):
        editor.import_labels(tmp_path / "set")
    editor.import_labels(write(tmp_path / "set/obj.data", "names = data/b.names\n"))
    assert boxes(editor.frame, fields=["label"]) == {2: [("forklift",)]}


def test_splits_with_an_image_of_one_name_are_not_merged(editor, tmp_path):
    for split in ("train", "valid"):
        write(tmp_path / f"set/{split}/labels/frame_000002.txt", "0 .5 .5 .2 .2\n")
    with pytest.raises(hf.HyperframeError, match="either could be"):
        editor.import_labels(tmp_path / "set")


@pytest.mark.parametrize(
    ("pattern", "first", "image", "rows"),
    [
        ("{:03}", 10, "img_3.png", [3]),
        ("{:03}", 0, "3.png", [3]),
        ("img_{}", 1, "img_3.png", [2]),
        ("img_{}", 10, "img_3.png", []),
    ],
)
def test_arrays_match_by_name_or_else_by_frame_number(tmp_path, pattern, first, image, rows):
    (folder := tmp_path / "cam").mkdir()
    for number in range(first, first + 6):
        np.save(folder / f"{pattern.format(number)}.npy", np.zeros((32, 48, 3), np.uint8))
    labels = coco(tmp_path / "a.json", {"bbox": [1, 2, 3, 4]}, file_name=image)
    with hf.edit(folder, rate=10) as opened:
        with suppress(hf.HyperframeError):
            opened.import_labels(labels)
        found = opened.frame.channels.get("cam/boxes", [])
        assert [row for row, held in enumerate(found) if len(held)] == rows

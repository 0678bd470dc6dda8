"""Label files that other people's tools wrote."""

import shutil
from xml.etree import ElementTree

import numpy as np
import pytest
from support.small_recordings import blank_camera, boxes

import hfcore as hf


def assert_same(found, wanted, within):
    """Both give each frame's boxes, in any order."""
    assert {row: len(b) for row, b in found.items()} == {row: len(b) for row, b in wanted.items()}
    for row, listed in wanted.items():
        errors = np.abs(np.array(listed)[:, None] - np.array(found[row])).max(axis=2)
        assert max(errors.min(axis=0).max(), errors.min(axis=1).max()) <= within


@pytest.mark.parametrize(
    ("name", "frames", "size"),
    [("cvat-video-walkers", 341, (1920, 1080)), ("cvat-video-traffic", 221, (1280, 720))],
)
def test_cvat_tracks_keep_every_visible_box(real, tmp_path, name, frames, size):
    wanted, folder = {}, real / "labels" / name
    for box in ElementTree.parse(next(folder.rglob("*.xml"))).iter("box"):
        left, top, right, bottom = (float(box.get(n)) for n in ("xtl", "ytl", "xbr", "ybr"))
        if box.get("outside") == "0":
            wanted.setdefault(int(box.get("frame")), []).append(
                (left, top, right - left, bottom - top, int(box.get("occluded")))
            )
    with hf.edit(blank_camera(tmp_path, frames, size)) as editor:
        report = editor.import_labels(folder)
        frame = hf.load(editor.save())
    assert report.boxes == sum(map(len, wanted.values())) and not report.notes
    assert_same(boxes(frame, fields=(*"xywh", "occluded")), wanted, 0.05)


def test_three_formats_give_the_same_boxes(real):
    folder, found = real / "labels/labels-voc-multiformat", []
    for name in ("coco_format_v1", "cvat_format", "yolo_format"):
        with hf.edit(folder / "images") as editor:
            report = editor.import_labels(folder / "gts" / name)
            shown = boxes(editor.frame, "images", (*"xywh", "label"))
        assert (report.boxes, report.frames) == (273, 100)
        found.append({r: [(*b[:4], sum(b[4].encode())) for b in shown[r]] for r in shown})
    assert_same(found[1], found[0], 0.01)
    assert_same(found[2], found[0], 0.01)


@pytest.mark.parametrize(("name", "frames"), [("TUD-Campus", 71), ("TUD-Stadtmitte", 179)])
def test_mot15(real, tmp_path, name, frames):
    wanted, folder = {}, real / "labels/labels-mot15-txt" / name
    for row in np.loadtxt(folder / "gt/gt.txt", delimiter=","):
        wanted.setdefault(int(row[0]) - 1, []).append(row[2:6])
    with hf.edit(blank_camera(tmp_path, frames, (640, 480))) as editor:
        assert not editor.import_labels(folder).skipped
        assert_same(boxes(editor.frame), wanted, 0.05)


COCO, YOLO = "coco_dataset/coco_instances/", "yolo_dataset/"
YOLO_BOXES = [(0, 2, 4, 2), (3, 3, 2, 3)]


@pytest.mark.parametrize(
    ("images", "file", "wanted", "names"),
    [
        (COCO + "images/train", COCO + "annotations/instances_train.json", [(2, 2, 3, 1)], ["b"]),
        (
            COCO + "images/val",
            COCO + "annotations/instances_val.json",
            [(0, 0, 1, 2), (0, 0, 1, 9)],
            ["a", "b"],
        ),
        ("cvat_dataset/for_video/images", "cvat_dataset/for_video", [(3, 4, 7, 1)], ["II"]),
        ("mot_dataset/mot_seq/img1", "mot_dataset/mot_seq", [(0, 4, 4, 8)], ["label_2"]),
        (YOLO + "labels/images/val", YOLO + "labels", YOLO_BOXES, ["label_2", "label_4"]),
        (YOLO + "annotations/Images", YOLO + "annotations", YOLO_BOXES, ["label_2", "label_4"]),
        (YOLO + "annotations/Images", YOLO + "strict", YOLO_BOXES, ["label_2", "label_4"]),
    ],
)
def test_datumaro(real, tmp_path, images, file, wanted, names):
    folder = real / "labels/labels-datumaro"
    copy = shutil.copytree(folder / images, tmp_path / images.rpartition("/")[2])
    with hf.edit(copy) as editor:
        editor.import_labels(folder / file)
        assert_same(boxes(editor.frame, copy.name), {0: wanted}, 0.01)
        assert editor.frame.channels[f"{copy.name}/boxes"][0]["label"].tolist() == names


def import_report(real, tmp_path, folder, recording, file):
    copy = shutil.copytree(real / "reports" / folder, tmp_path / folder)
    with hf.edit(copy / recording) as editor:
        return editor.import_labels(copy / file), editor.frame


@pytest.mark.parametrize(
    ("folder", "recording", "file", "count"),
    [
        ("voc-xml", "JPEGImages", "Annotations/2011_000003.xml", 2),
        ("voc-xml", "JPEGImages", "Annotations", 9),
        ("voc-xml", "JPEGImages", ".", 9),
        ("labelme-json", ".", "2011_000003.json", 2),
        ("labelme-json", ".", ".", 9),
    ],
)
def test_voc_and_labelme(real, tmp_path, folder, recording, file, count):
    report, frame = import_report(real, tmp_path, folder, recording, file)
    assert (report.boxes, report.skipped, report.notes) == (count, {}, [])
    first = boxes(frame, next(iter(frame.channels)))[0]
    assert np.allclose(first, [(191, 107.369, 122, 222), (365, 83, 135, 250)], atol=0.01)


def test_yolo_polygons(real, tmp_path):
    report, _ = import_report(real, tmp_path, "yolo-polygons", "train/images", "data.yaml")
    assert (report.boxes, report.converted, report.skipped) == (9, {"polygon": 6}, {})


def test_a_cvat_project(real, tmp_path):
    report, frame = import_report(real, tmp_path, "cvat-project-export", "b.mp4", "annotations.xml")
    assert report.tracks == 1 and boxes(frame, "b", ["x"]) == {n: [(n,)] for n in range(20)}


def test_a_label_studio_video(real, tmp_path):
    _, frame = import_report(real, tmp_path, "labelstudio-video", "clip.mp4", "export.json")
    (track,) = frame.context.edits.tracks.values()
    assert track.keys["position"].tolist() == [0, 50] and list(boxes(frame, "clip")) == [*range(51)]


def test_elan_text(real, tmp_path):
    _, frame = import_report(real, tmp_path, "elan-tab", "clip.mp4", "tiers.txt")
    found = [(s.tier, s.label, s.start_ns / 1e9, s.stop_ns / 1e9) for s in frame.context.spans]
    assert found == [("gesture", "walk", 1, 3.5), ("gesture", "rest", 4, 8)]

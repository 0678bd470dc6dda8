"""Boxes from Pascal VOC, labelme and Label Studio, outlines, and files for several videos."""

import json

import numpy as np
import pytest
from support.small_recordings import START_NS, boxes, encoded, labels, saved
from support.video_files import write_video

import hfcore as hf
from hfcore.labelformats import documents


@pytest.fixture
def editor(tmp_path):
    with hf.edit(saved(tmp_path)) as opened:
        yield opened


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content), "utf-8")
    return path


def photos(folder, *names):
    folder.mkdir()
    for name in names:
        (folder / f"{name}.png").write_bytes(encoded(0))
    return folder


def assert_boxes(frame, wanted, camera="camera"):
    found = boxes(frame, camera)
    assert found.keys() == wanted.keys()
    for row in wanted:
        assert np.allclose(found[row], wanted[row], atol=0.02)


def voc(name, body):
    return f"<annotation><filename>{name}</filename>{body}</annotation>"


CORNERS = "<bndbox><xmin>1</xmin><ymin>2.5</ymin><xmax>11</xmax><ymax>22.5</ymax></bndbox>"


def test_voc_goes_by_the_name_of_the_xml_file_and_else_by_the_name_in_it(tmp_path):
    item = f"<object><name>car</name><difficult>1</difficult>{CORNERS}<part/></object>"
    write(tmp_path / "voc/Annotations/b.xml", voc("a.png", item))
    write(tmp_path / "voc/Annotations/other.xml", "<settings/>")
    write(tmp_path / "voc/ImageSets/Main/car_train.txt", "b 1")
    with hf.edit(photos(tmp_path / "cam", "a", "b")) as editor:
        report = editor.import_labels(tmp_path / "voc")
        assert_boxes(editor.frame, {1: [(1, 2.5, 10, 20)]}, "cam")
        assert report.skipped == {"parts of objects": 1, ".xml files that are not Pascal VOC": 1}
        assert [t.attributes for t in editor.history.edits.tracks.values()] == [{"ignored": 1}]
        editor.import_labels(write(tmp_path / "renamed.xml", voc("a.png", item)))
        assert list(boxes(editor.frame, "cam")) == [0, 1]


def test_voc_keeps_tracks_attributes_and_splits_through_an_export(editor, tmp_path):
    track = editor.add_track("camera", "<car> & 行人")
    for row in (3, 19):
        editor.set_box(track, row, (row, 2.25, 10, 12))
    editor.set_attribute(track, "colour", "red")
    out = hf.export(editor.frame, tmp_path / "out", "voc", validation=0.25).path
    lists = [(out / f"ImageSets/Main/{n}.txt").read_text().split() for n in ("train", "val")]
    assert sorted(p.name for p in (out / "JPEGImages").iterdir()) == [
        f"{name}.jpg" for names in lists for name in names
    ]
    assert all(lists) and "<xmin>3</xmin>" in (out / "Annotations/camera_000003.xml").read_text()
    with hf.edit(saved(tmp_path, name="again.hframe")) as again:
        assert again.import_labels(out).tracks == 1
        (found,) = again.history.edits.tracks.values()
        assert (found.label, found.attributes) == ("<car> & 行人", {"colour": "red"})
        assert_boxes(again.frame, boxes(editor.frame))


def test_labelme_shapes_give_their_bounding_boxes(editor, tmp_path):
    def shape(kind, *points, **more):
        return {"label": "a", "shape_type": kind, "points": points} | more

    shapes = [
        shape("rectangle", (11, 22), (1, 2)),
        shape("circle", (20, 20), (23, 24)),
        shape("polygon", (1, 1), (5, 1), (3, 4), group_id=0),
        shape("polygon", (8, 1), (9, 1), (9, 9), group_id=0),
        shape("line", (1, 1), (5, 5)),
    ]
    data = {"shapes": shapes, "imagePath": "..\\frame_000002.png", "imageData": "A" * 10**5}
    report = editor.import_labels(write(tmp_path / "set/a.json", data).parent)
    assert_boxes(editor.frame, {2: [(1, 2, 10, 20), (15, 15, 10, 10), (1, 1, 8, 8)]})
    assert report.converted == {"circle": 1, "polygon": 1} and sum(report.skipped.values()) == 1
    assert "Converted to bounding boxes: 1 circle, 1 polygon." in str(report)


IMAGE = "frame_000002.png"
COCO_POLYGON = {
    "images": [{"id": 1, "file_name": IMAGE}],
    "annotations": [{"image_id": 1, "category_id": 1, "segmentation": [[16, 12, 48, 24, 32, 36]]}],
}


def studio(file, *results, key="image", **more):
    return {"data": {key: file}, "annotations": [{"result": list(results)}]} | more


def region(name="label", **value):
    return {"from_name": name, "to_name": "it", "value": value}


def cvat(shape):
    return f'<annotations><image name="{IMAGE}">{shape}</image></annotations>'


@pytest.mark.parametrize(
    ("name", "content", "kind"),
    [
        ("frame_000002.txt", "0 .25 .25 .75 .5 .5 .75", "polygon"),
        ("frame_000002.txt", "0 .25 .25 .75 .25 .75 .75 .25 .75 0.9 7", "polygon"),
        ("a.json", COCO_POLYGON, "polygon"),
        ("a.xml", cvat('<polygon points="16,12;48,24;32,36"/>'), "polygon"),
        ("a.xml", cvat('<ellipse cx="32" cy="24" rx="12" ry="16" rotation="90"/>'), "ellipse"),
        ("a.xml", cvat('<mask rle="1, 2" left="16" top="12" width="32" height="24"/>'), "mask"),
        ("a.json", [studio(IMAGE, region(points=[[25, 25], [75, 50], [50, 75]]))], "polygon"),
        ("a.json", [studio(IMAGE, region(x=50, y=50, radiusX=25, radiusY=25))], "ellipse"),
        # Label Studio turns a box about its corner, in pixels.
        (
            "a.json",
            [studio(IMAGE, region(x=75, y=25, width=37.5, height=200 / 3, rotation=90))],
            "rotated box",
        ),
        (
            "a.xml",
            voc(
                IMAGE,
                "<object><robndbox><cx>32</cx><cy>24</cy><w>24</w><h>32</h>"
                "<angle>1.570796</angle></robndbox></object>",
            ),
            "rotated box",
        ),
    ],
)
def test_an_outline_is_counted_as_converted(editor, tmp_path, name, content, kind):
    report = editor.import_labels(write(tmp_path / name, content))
    assert_boxes(editor.frame, {2: [(16, 12, 32, 24)]})
    assert (report.converted, report.skipped) == ({kind: 1}, {})
    assert editor.import_labels(tmp_path / name).converted == {}


BOX = {"x": 25, "y": 25, "width": 50, "height": 50}


def test_label_studio_images_match_without_the_upload_prefix(tmp_path):
    old = {"result": [region(**BOX)] * 2, "updated_at": "2024-01-01"}
    parts = [region(**BOX), region(labels=["cat"]), region("pose", choices=["sits"])]
    new = {"result": [part | {"id": "r"} for part in parts], "updated_at": "2024-01-02"}
    tasks = [
        studio("/data/upload/1/12345678-my_cat.png", annotations=[new, old]),
        studio("/data/local-files/?d=cam%2Fa.png", region(**BOX, rectanglelabels=["dog"])),
    ]
    with hf.edit(photos(tmp_path / "cam", "a", "my cat")) as editor:
        report = editor.import_labels(write(tmp_path / "a.json", tasks))
        assert boxes(editor.frame, "cam", ["label"]) == {0: [("dog",)], 1: [("cat",)]}
        assert {"pose": "sits"} in [t.attributes for t in editor.history.edits.tracks.values()]
        assert list(report.skipped.values()) == [1]
        short = [{"image": "s3://b/a.png", "id": 1, "label": [BOX | {"rectanglelabels": ["b"]}]}]
        assert editor.import_labels(write(tmp_path / "min.json", short)).boxes == 1


def track(keys, rate=10, count=20):
    sequence = [
        BOX | {"frame": frame, "time": frame / rate, "x": x / 0.64, "enabled": enabled}
        for frame, x, enabled in keys
    ]
    return region(sequence=sequence, framesCount=count, labels=["car"])


def test_a_label_studio_track_pauses_after_a_disabled_keyframe_and_else_goes_on(editor, tmp_path):
    keys = [(1, 0, True), (3, 4, False), (18, 9, True)]
    report = editor.import_labels(write(tmp_path / "a.json", [studio("run.mp4", track(keys))]))
    wanted = {0: 0, 1: 2, 2: 4, 17: 9, 18: 9, 19: 9}
    assert_boxes(editor.frame, {row: [(x, 12, 32, 24)] for row, x in wanted.items()})
    assert str(report) == "Imported 6 boxes on 6 frames, in 1 track from Label Studio."


def test_label_studio_frames_at_another_rate_go_by_time(editor, tmp_path):
    task = studio("other.mp4", track([(13, 0, True), (25, 5, False)], rate=24, count=48))
    report = editor.import_labels(write(tmp_path / "a.json", [task]))
    assert list(boxes(editor.frame)) == [5, 6, 7, 8, 9, 10]
    assert "24 Hz" in str(report) and "made for other.mp4" in str(report)


def several_videos(form):
    """Video a has a box on frame 1, b on frame 2, and c on frame 3."""
    videos = list(enumerate("abc", 1))
    if form == "studio":
        return [
            studio(f"/data/upload/1/0a1b2c3d-{name}.mp4", track([(n + 1, 1, False)], 30, 6), id=n)
            for n, name in videos
        ]
    if form == "cvat":
        meta = "<task><id>{0}</id><size>6</size><source>{1}.mp4</source></task>"
        box = '<track task_id="{}"><box frame="{}" xtl="1" ytl="2" xbr="3" ybr="4"/></track>'
        tasks = "".join(meta.format(*video) for video in videos)
        body = "".join(box.format(n, 6 * (n - 1) + n) for n, _ in videos)
        return f"<annotations><meta><project><tasks>{tasks}</tasks></project></meta>{body}</annotations>"  # noqa: E501
    images = [
        {"id": 10 * n + row, "video_id": n, "frame_id": row, "file_name": f"{name}/x{row}.jpg"}
        for n, name in videos
        for row in range(4)
    ]
    return {
        "videos": [{"id": n, "name": name} for n, name in videos],
        "images": images,
        "annotations": [
            {"image_id": 11 * n, "category_id": 1, "bbox": [1, 2, 3, 4]} for n, _ in videos
        ],
    }


@pytest.mark.parametrize("form", ["studio", "cvat", "coco"])
def test_each_video_gets_its_own_boxes(tmp_path, form):
    path = write(tmp_path / ("a.xml" if form == "cvat" else "a.json"), several_videos(form))
    for name in "abz":
        write_video(tmp_path / f"rig/{name}.mp4", range(6))
    with hf.edit(tmp_path / "rig") as editor:
        report = editor.import_labels(path)
        assert [list(boxes(editor.frame, name)) for name in "abz"] == [[1], [2], []]
        assert report.skipped == {"boxes of the project's other tasks": 1} and editor.undo()
        editor.import_labels(path, "b")
        assert [list(boxes(editor.frame, name)) for name in "ab"] == [[], [2]]
        with pytest.raises(hf.HyperframeError, match="none of them have the name of z"):
            editor.import_labels(path, "z")


def test_frames_in_another_videos_folder_are_left_out(editor, tmp_path):
    files = ["camera/frame_000001.png", "other/frame_000005.png"]
    data = {
        "images": [{"id": n, "file_name": file} for n, file in enumerate(files)],
        "annotations": [{"image_id": n, "category_id": 1, "bbox": [1, 2, 3, 4]} for n in (0, 1)],
    }
    assert sum(editor.import_labels(write(tmp_path / "a.json", data)).skipped.values()) == 1
    assert list(boxes(editor.frame)) == [1]


@pytest.mark.parametrize(
    ("file", "value"),
    [
        ("run.csv", {"start": 1700000000.5, "end": 1700000001.2, "timeserieslabels": ["go"]}),
        ("run.csv", {"start": 1700000000500, "end": 1700000001200, "timeserieslabels": ["go"]}),
        ("imu.csv", {"start": 50, "end": 120, "timeserieslabels": ["go"]}),
        (
            "imu.csv",
            {
                "start": "2023-11-14 22:13:20.500",
                "end": "2023-11-14 22:13:21.200",
                "timeserieslabels": ["go"],
            },
        ),
        ("run.wav", {"start": 0.5, "end": 1.2, "labels": ["go"]}),
        ("camera.mp4", {"ranges": [{"start": 6, "end": 12}], "timelinelabels": ["go"]}),
    ],
)
def test_label_studio_ranges(editor, tmp_path, file, value):
    editor.import_labels(write(tmp_path / "a.json", [studio(file, region("gait", **value))]))
    assert labels(editor.frame) == [(START_NS + 500_000_000, START_NS + 1_200_000_000, "go")]
    assert editor.frame.context.spans[0].tier == "gait"


def test_label_studio_boxes_and_ranges_come_in_one_step(editor, tmp_path):
    moving = region(ranges=[{"start": 1, "end": 2}], timelinelabels=["moving"])
    task = studio("run.mp4", track([(1, 0, False)]), moving)
    report = editor.import_labels(write(tmp_path / "a.json", [task]))
    assert "1 box on 1 frame, in 1 track, and 1 range" in str(report) and editor.unsaved == 1


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.xml", voc("a", "<object><bndbox><xmin>1</xmin></bndbox></object>"), "1 lacks 'ymin'"),
        ("a.xml", voc("a", f"<object>{CORNERS.replace('11', 'x')}</object>"), "Object 1 has"),
        ("a.xml", voc("a", CORNERS)[:-9], "cannot be read as Pascal VOC"),
        ("a.json", {"imagePath": "a", "shapes": [{"label": "a", "points": [[1]]}]}, "Shape 1"),
        ("a.json", '{"imagePath": "a", "shapes": [', "line 1 is not valid JSON"),
        ("a.json", [studio("a.mp4", region(sequence=[{"frame": 1}]))], "Task 1 lacks 'x'"),
        ("a.json", [studio("a.txt", region(choices=["yes"]))], "no boxes and no ranges"),
        ("a.json", [{"name": "something else"}], "not one that imports here"),
        ("a.json", {"name": "something else"}, "not one that imports here"),
        ("a.csv", "a.jpg,10,20,300,400,car\n", "not one that imports here"),
        ("a.xml", "<gpx/>", "not one that imports here"),
        ("a.txt", "File type = ooTextFile\n", "not one that imports here"),
    ],
)
def test_a_bad_or_unknown_file_gets_one_clear_error(editor, tmp_path, name, content, cause):
    with pytest.raises(hf.HyperframeError, match=cause) as raised:
        editor.import_labels(write(tmp_path / name, content))
    assert str(raised.value).count(name) == 1 and "damaged" not in str(raised.value)


def test_a_file_past_the_limit_is_refused(editor, tmp_path, monkeypatch):
    monkeypatch.setattr(documents, "MAX_FILE_BYTES", 10)
    with pytest.raises(hf.HyperframeError) as raised:
        editor.import_labels(write(tmp_path / "a.xml", voc("a", "")))
    assert raised.value.code == "too_large"

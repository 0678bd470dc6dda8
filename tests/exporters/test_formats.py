"""Each format, as someone else's reader sees it."""

import configparser
import csv
import json
from xml.etree import ElementTree

import cv2
import h5py
import numpy as np
import pyarrow.parquet as pq
import pytest
import yaml
import zarr
from pycocotools.coco import COCO
from support.small_recordings import START_NS, STEP_NS, at, boxes, drive, encoded, labels, stamped

import hfcore as hf
from hfcore.editing.workspace import Workspace
from hfcore.exporters.forecast import forecast
from hfcore.exporters.recipe import Recipe

BOXED = [2, 3, 4, 5]


@pytest.fixture
def editor():
    """A car on frames 2 to 5, frame 9 found empty, and a turn on frames 4 to 11."""
    frame = drive()
    scans = [np.full((n + 1, 4), n, np.float32) for n in range(20)]
    frame.channels["lidar"] = stamped(scans, np.arange(20) * STEP_NS + 10**6, kind="points")
    editor = Workspace.of(frame)[1]
    editor.set_class("unused")
    car = editor.add_track("camera", "<b>car</b>")
    editor.set_box(car, 2, (2, 4, 16, 12)), editor.set_box(car, 6, (6, 4, 16, 12))
    editor.set_outside(car, 6), editor.set_occluded(car, 5), editor.set_attribute(car, "hue", "red")
    editor.mark_reviewed("camera", at(9), at(10))
    editor.add_label(at(4), at(12), "=turn")
    editor.set_alignment(tolerance="5ms")
    return editor


def number_of(file):
    return int(cv2.imread(str(file))[0, 0, 2]) // 5


def arrays(node, prefix=""):
    children = node.items() if hasattr(node, "items") else node.members()
    for name, child in children:
        if hasattr(child, "shape"):
            yield prefix + name, child
        else:
            yield from arrays(child, f"{prefix}{name}/")


@pytest.mark.parametrize("suffix", [".hframe", ".h5", ".zarr"])
def test_our_layouts(editor, tmp_path, suffix):
    out = hf.export(editor.frame, tmp_path / f"out{suffix}", start=at(3), stop=at(7)).path
    frame = hf.load(out)
    assert boxes(frame, fields=["x"]) == {0: [(3,)], 1: [(4,)], 2: [(5,)]}
    assert labels(frame) == labels(editor.frame) and frame.metadata["robot"] == "rover"
    assert frame.channels["label/=turn"].to_numpy().tolist() == [False, True, True, True]
    lidar = frame.channels["lidar"]
    assert lidar.source_index.tolist() == [3, 4, 5, 6] and set(lidar.time_error_ns) == {10**6}
    assert lidar[1].shape == (5, 4) and frame.metadata["export"]["frames"] == 4
    again = hf.load(hf.export(frame, tmp_path / "again.hframe").path)
    assert again.channels.keys() == frame.channels.keys()
    if suffix != ".hframe":
        found = dict(arrays(h5py.File(out) if suffix == ".h5" else zarr.open_group(out, mode="r")))
        imu = [array[:] for name, array in found.items() if "imu" in name]
        assert any(a.shape == (4, 2) and np.allclose(a[:, 0], [0.3, 0.4, 0.5, 0.6]) for a in imu)
        assert any(a.tolist() == [30, 40, 50, 60] for a in imu)
        assert any(a.tolist() == [START_NS + n * STEP_NS for n in range(3, 7)] for a in imu)


def test_a_folder_with_parquet(editor, tmp_path):
    out = hf.export(editor.frame, tmp_path / "out").path
    row = pq.read_table(out / "frames.parquet").to_pylist()[4]
    assert (row["time_ns"], row["imu.a"], row["label/=turn"]) == (START_NS + 4 * STEP_NS, 0.4, True)
    assert number_of(out / row["camera"]) == 4 and np.load(out / row["lidar"]).shape == (5, 4)
    (box,) = row["camera/boxes"]
    assert (box["x"], box["label"], box["origin"]) == (4, "<b>car</b>", "interpolated")


def test_a_folder_with_csv_keeps_text_as_text(editor, tmp_path):
    frame = editor.frame
    frame.channels["../note"] = stamped(["=1+1"], [0])
    out = hf.export(frame, tmp_path / "out", table="csv").path
    with (out / "frames.csv").open(encoding="utf-8", newline="") as file:
        row = list(csv.DictReader(file))[4]
    assert (row["time_ns"], row["imu.b"]) == (str(START_NS + 4 * STEP_NS), "-0.8")
    assert row["../note"] == "'=1+1" and json.loads(row["camera/boxes"])[0]["x"] == 4


def test_coco_takes_only_frames_that_someone_looked_at(editor, tmp_path):
    out = hf.export(editor.frame, tmp_path / "out", "coco")
    coco = COCO(out.path / "annotations.json")
    numbers = {key: number_of(out.path / "images" / i["file_name"]) for key, i in coco.imgs.items()}
    assert list(numbers.values()) == [*BOXED, 9] and out.dropped == {
        "neither boxed nor reviewed": 15
    }
    assert {n: c["name"] for n, c in coco.cats.items()} == {1: "unused", 2: "<b>car</b>"}
    found = {
        numbers[a["image_id"]]: [tuple(a["bbox"])] for a in coco.loadAnns(coco.getAnnIds(catIds=2))
    }
    assert found == boxes(editor.frame) == {n: [(n, 4, 16, 12)] for n in BOXED}
    assert coco.anns[4]["attributes"] == {"hue": "red", "occluded": True, "origin": "drawn"}
    assert hf.export(editor.frame, tmp_path / "all", "coco", unreviewed=True).frames == 20
    with pytest.raises(hf.HyperframeError, match="--unreviewed"):
        hf.export(drive(), tmp_path / "none", "coco")


def test_cameras_get_distinct_names_that_stay_in_the_folder(tmp_path):
    names = ["/cam/a", "cam_a", "../CAM a"]
    editor = Workspace.of(
        hf.Hyperframe(
            {name: stamped([encoded(n)] * 2, [0, STEP_NS]) for n, name in enumerate(names)}
        )
    )[1]
    for name in names:
        editor.set_box(editor.add_track(name, "car"), 1, (1, 2, 3, 4))
    out = hf.export(editor.frame, tmp_path / "out", "coco").path
    images = COCO(out / "annotations.json").imgs.values()
    assert [(i["channel"], number_of(out / "images" / i["file_name"])) for i in images] == [
        (name, n) for n, name in enumerate(names)
    ]
    assert list(tmp_path.iterdir()) == [out] and len(list((out / "images").iterdir())) == 3


def test_yolo(editor, tmp_path):
    out = hf.export(editor.frame, tmp_path / "out", "yolo", validation=0.4).path
    index = yaml.safe_load((out / "data.yaml").read_text())
    assert index["names"] == {0: "unused", 1: "<b>car</b>"}
    found = [list(map(number_of, sorted((out / index[s]).iterdir()))) for s in ("train", "val")]
    assert found == [[2, 3, 4], [5, 9]]
    line = np.loadtxt(out / "labels/train/camera_000004.txt")
    assert np.allclose(line, [1, 12 / 64, 10 / 48, 0.25, 0.25], atol=2e-6)
    assert (out / "labels/val/camera_000009.txt").read_text() == ""


def test_mot(editor, tmp_path):
    out = hf.export(editor.frame, tmp_path / "out", "mot").path / "camera"
    wanted = [[n - 1, 1, n, 4, 16, 12, 1, 2, n != 5] for n in BOXED]
    assert np.loadtxt(out / "gt/gt.txt", delimiter=",").tolist() == wanted
    facts = configparser.ConfigParser()
    facts.read(out / "seqinfo.ini")
    assert [facts["Sequence"][key] for key in ("seqLength", "frameRate", "imWidth")] == [
        "5",
        "10",
        "64",
    ]
    assert number_of(out / "img1/000001.png") == 2


def test_cvat_ends_a_track_with_an_outside_mark(editor, tmp_path):
    out = hf.export(editor.frame, tmp_path / "out", "cvat").path / "camera"
    (track,) = ElementTree.parse(out / "annotations.xml").iter("track")
    found = [[float(b.get(n)) for n in ("frame", "xtl", "xbr", "outside")] for b in track]
    assert found == [*([n - 2, n, n + 16, 0] for n in BOXED), [4, 5, 21, 1]]
    assert (track.get("label"), track.findtext("box/attribute")) == ("<b>car</b>", "red")
    assert list(map(number_of, sorted((out / "images").iterdir()))) == [*BOXED, 9]


def test_windows_carry_their_majority_label(editor, tmp_path):
    out = hf.export(editor.frame, tmp_path / "out.npz", window="0.5s")
    found = np.load(out.path)
    assert found["x"].shape == (4, 5, 2) and found["columns"].tolist() == ["imu.a", "imu.b"]
    assert np.allclose(found["x"][..., 0].ravel(), np.arange(20) / 10)
    assert found["label"].tolist() == ["", "=turn", "", ""]
    assert found["label_share"].tolist() == [0.8, 1, 0.6, 1]
    assert found["source_index"][1, :, 0].tolist() == [50, 60, 70, 80, 90]
    assert "camera was left out" in str(out)
    assert "Windows by majority label: no label 3, =turn 1." in str(out)
    split = hf.export(editor.frame, tmp_path / "split.npz", window="0.5s", validation=0.25)
    assert "Validation has no window of =turn." in str(split)


def test_windows_are_counted_in_frames_and_overlap_by_a_share(editor, tmp_path):
    out = hf.export(editor.frame, tmp_path / "out.npz", window="4 frames", stride="50%")
    assert np.load(out.path)["x"][:, 0, 0] == pytest.approx(np.arange(0, 17, 2) / 10)


def test_windows_say_when_a_camera_thins_their_signals(tmp_path):
    frame = drive()
    warning = f"imu has {len(frame.channels['imu'])} samples, but is taken only at the 20 frames"
    recipe = Recipe(format="windows", window="0.5s")
    assert warning in forecast({"": frame}, recipe)[2]
    assert warning in str(hf.export(frame, tmp_path / "thin.npz", window="0.5s"))
    whole = hf.export(frame, tmp_path / "all.npz", window="0.5s", target="imu", channels=["imu"])
    assert whole.frames == len(frame.channels["imu"])
    assert "taken only" not in str(whole)


@pytest.mark.parametrize("channel", [None, "imu"])
def test_no_window_crosses_an_exclusion_or_the_split(tmp_path, channel):
    editor = Workspace.of(drive())[1]
    editor.exclude(at(4.2), at(4.8), channel=channel)
    given = {"window": "0.3s", "stride": "0.1s", "validation": 0.25}
    found = np.load(hf.export(editor.frame, tmp_path / "out.npz", **given).path)
    firsts = ((found["time_ns"][:, 0] - START_NS) // STEP_NS).tolist()
    assert firsts == [0, 1, 2, *range(5, 13), 15, 16, 17]
    assert found["split"].tolist() == ["train"] * 11 + ["val"] * 3


@pytest.mark.parametrize(
    ("name", "given", "cause"),
    [
        ("out.xyz", {}, "suffix names no format"),
        ("out", {"format": "tfrecord"}, "no export format"),
        ("out", {"tolerence": 1}, "no export setting"),
        ("out", {"size": "big"}, "image size"),
        ("out", {"every": 0}, "whole number"),
        ("out", {"channels": ["gps"]}, "no channel 'gps'"),
        ("out", {"target": "5Hz", "channels": []}, "No channel"),
        ("out", {"format": "coco", "target": "imu", "channels": []}, "Include a camera"),
        ("out", {"format": "lerobot", "target": "2.5Hz"}, "whole-numbered"),
        ("out.npz", {}, "need a length"),
        ("out.npz", {"window": "9s"}, "shorter window"),
        ("out.csv", {}, "--table csv"),
    ],
)
def test_bad_settings_are_explained_and_write_nothing(tmp_path, name, given, cause):
    with pytest.raises(hf.HyperframeError, match=cause):
        hf.export(drive(), tmp_path / name, **given)
    assert not list(tmp_path.iterdir())


def test_a_table_takes_big_endian_numbers(tmp_path):
    frame = hf.Hyperframe({"a": hf.Channel(np.array([[1.5], [2.5]], ">f4"), sample_rate=10)})
    hf.export(frame, tmp_path / "a.parquet")
    assert pq.read_table(tmp_path / "a.parquet")["a.0"].to_pylist() == [1.5, 2.5]

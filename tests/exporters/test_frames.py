"""Which frames an export takes, and what it does to them."""

import json
import shlex
import tempfile
import tracemalloc
from pathlib import Path

import cv2
import h5py
import numpy as np
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.small_recordings import (
    START_NS,
    STEP_NS,
    at,
    boxes,
    content,
    demos,
    drive,
    encoded,
    saved,
    stamped,
)

import hfcore as hf
from hfcore.cli import main
from hfcore.editing.workspace import Workspace
from hfcore.errors import CancelledError, ExistsError
from hfcore.exporters.plan import Needs, Plan
from hfcore.exporters.recipe import Recipe
from hfcore.exporters.registry import FORMATS
from hfcore.model import calibration
from hfcore.model.coverage import Matcher
from hfcore.model.rules import Settings
from hfcore.readers.base import Options
from hfcore.readers.loading import load_all

MS = 10**6


def editor_of(frame):
    return Workspace.of(frame)[1]


def table(out):
    return pq.read_table(out.path / "frames.parquet").to_pydict()


def rows(out):
    return table(out)["camera.source_index"]


ticks = st.lists(st.integers(0, 60), min_size=2, max_size=25, unique=True).map(sorted)
cuts = st.tuples(st.integers(0, 60), st.integers(1, 15), st.sampled_from([None, "a", "b"]))


@settings(max_examples=80)
@given(ticks, ticks, st.integers(0, 6), st.integers(-5, 5), st.lists(cuts, max_size=3), st.data())
def test_exactly_the_complete_frames_are_exported(a, b, tolerance, shift, excluded, data):
    method = data.draw(st.sampled_from(["nearest", "hold", "linear"]))
    signals = {"a": np.array(a), "b": np.array(b)}
    editor = editor_of(hf.Hyperframe({n: stamped(t * 1.0, t * MS) for n, t in signals.items()}))
    editor.set_clock("b", f"{shift}ms")
    b = [t + shift for t in b]
    excluded = [c for c in excluded if c[0] <= max(a + b) and c[0] + c[1] > min(a + b)]
    for start, length, channel in excluded:
        ends = (f"{START_NS + t * MS}ns" for t in (start, start + length))
        editor.exclude(*ends, channel=channel)
    editor.set_alignment(target="a", channels=["b"], method=method, tolerance=f"{tolerance}ms")

    def is_kept(time, name):
        return not any(s <= time < s + n and c in (None, name) for s, n, c in excluded)

    def is_complete(time):
        usable = [t for t in b if is_kept(t, "b") and (method != "hold" or t <= time)]
        between = method != "linear" or min(usable, default=99) <= time <= max(usable, default=-9)
        return is_kept(time, "a") and between and any(abs(t - time) <= tolerance for t in usable)

    wanted, frame = [row for row, time in enumerate(a) if is_complete(time)], editor.frame
    coverage = Matcher(frame).coverage(Settings.saved(frame))
    assert np.flatnonzero(coverage.complete).tolist() == wanted
    assert Plan(frame, Recipe(), Needs()).rows.tolist() == wanted
    with tempfile.TemporaryDirectory() as folder:
        if not wanted:
            with pytest.raises(hf.HyperframeError, match="no frame is left"):
                hf.export(frame, Path(folder, "out"))
            return
        out = hf.export(frame, Path(folder, "out"))
        found = table(out)
    assert found["a.source_index"] == wanted and out.frames + sum(out.dropped.values()) == len(a)
    assert found["time_ns"] == [START_NS + a[row] * MS for row in wanted]
    errors = [(b[i] - a[row]) * MS for i, row in zip(found["b.source_index"], wanted, strict=True)]
    assert found["b.time_error_ns"] == errors and all(found["b.valid"])


def test_corrections_reach_the_values_and_the_manifest(tmp_path):
    editor = editor_of(drive(imu_gap=(10, 13)))
    editor.set_clock("camera", "45ms")
    editor.exclude(at(2), at(4), "idle")
    out = hf.export(editor.frame, tmp_path / "out", tolerance="10ms")
    kept = [0, 1, *range(4, 10), *range(13, 20)]
    assert rows(out) == kept and np.allclose(table(out)["imu.a"], np.array(kept) / 10 + 0.045)
    assert out.dropped == {"excluded (idle)": 2, "lacking imu": 3}
    (account,) = json.loads((out.path / "manifest.json").read_text())["episodes"]
    assert account["corrections"] == {"camera": {"offset_ns": 45 * MS, "drift_ppm": 0}}
    assert account["rules"]["imu"] == {"method": "linear", "tolerance_ns": 10**7, "required": True}
    assert [(s["start_ns"] - START_NS, s["frames"], s["reason"]) for s in account["dropped"]] == [
        (245 * MS, 2, "excluded (idle)"), (1045 * MS, 3, "lacking imu")
    ]  # fmt: skip


def test_incomplete_frames_can_be_kept_with_a_mask_or_refused(tmp_path):
    frame = drive(imu_gap=(10, 13))
    found = table(hf.export(frame, tmp_path / "out", tolerance="5ms", missing="keep"))
    assert np.flatnonzero(~np.array(found["imu.valid"])).tolist() == [10, 11, 12]
    assert np.isnan(found["imu.a"][11]) and found["imu.source_index"][11] == -1
    for refusal in ({"missing": "raise"}, {"min_coverage": 0.9}):
        with pytest.raises(hf.HyperframeError, match="imu"):
            hf.export(frame, tmp_path / "other", tolerance="5ms", **refusal)


def test_a_dropout_that_no_tolerance_catches_is_pointed_out(tmp_path):
    assert "imu is up to 200 ms" in str(hf.export(drive(imu_gap=(10, 14)), tmp_path / "a"))
    assert hf.export(drive(), tmp_path / "b").notes == []


def test_range_labels_and_every_nth_frame_choose_frames(tmp_path):
    editor = editor_of(drive())
    editor.add_label(at(3), at(9), "turn"), editor.add_label(at(5.2), None, "bump")
    out = hf.export(editor.frame, tmp_path / "a", start="+0.2s", stop="+0.7s")
    assert rows(out) == [2, 3, 4, 5, 6]
    assert (table(out)["label/turn"], table(out)["label/bump"]) == (
        [0, 1, 1, 1, 1],
        [0, 0, 0, 1, 0],
    )
    assert rows(hf.export(editor.frame, tmp_path / "b", labels="turn", every=2)) == [3, 5, 7]
    with pytest.raises(hf.HyperframeError, match="bump, turn"):
        hf.export(editor.frame, tmp_path / "c", labels="trun")


def test_a_lower_rate_suggests_the_mean(tmp_path):
    assert "mean" in Plan(drive(), Recipe(target="2Hz"), Needs()).advice()[0]
    out = hf.export(drive(), tmp_path / "out", target="2Hz", method={"imu": "mean"})
    assert rows(out) == [0, 5, 10, 15] and table(out)["imu.a"][1] == pytest.approx(0.5, abs=0.006)


@pytest.mark.parametrize("format", ["folder", "coco", "yolo", "mot", "cvat", "hframe"])
def test_encoded_images_pass_through(tmp_path, format):
    images = [encoded(n, ".jpg") for n in range(3)]
    out = hf.export(drive(images=images), tmp_path / "out", format, unreviewed=True).path
    if format == "hframe":
        assert all(data in out.read_bytes() for data in images)
    else:
        assert [file.read_bytes() for file in sorted(out.rglob("*.jpg"))] == images


@pytest.mark.parametrize("size", ["32x12", (32, 12)])
def test_boxes_and_calibration_follow_the_image_size(tmp_path, size):
    lens = {calibration.KEY: {"intrinsics": [100, 100, 31.5, 23.5], "size": [64, 48]}}
    editor = editor_of(drive(metadata=lens))
    editor.set_box(editor.add_track("camera", "car"), 4, (8, 8, 16, 20))
    frame = hf.load(hf.export(editor.frame, tmp_path / "out.hframe", size=size, start=at(3)).path)
    assert frame.channels["camera"][1].shape == (12, 32, 3) and boxes(frame) == {1: [(4, 2, 8, 5)]}
    assert frame.channels["camera"].metadata[calibration.KEY]["intrinsics"] == [50, 25, 15.5, 5.5]
    out = hf.export(editor.frame, tmp_path / "coco", "coco", size=32).path
    assert json.loads((out / "annotations.json").read_text())["annotations"][0]["bbox"] == [
        4,
        4,
        8,
        10,
    ]
    assert cv2.imread(str(out / "images/camera_000004.png")).shape == (24, 32, 3)
    assert boxes(editor.frame) == {4: [(8, 8, 16, 20)]}


def test_resized_depth_has_no_new_values(tmp_path):
    depth = np.tile(np.array([500, 9000], np.uint16), (2, 48, 32))
    frame = hf.Hyperframe({"depth": hf.Channel(depth, sample_rate=10, kind="image")})
    out = hf.export(frame, tmp_path / "out", size=20).path
    image = cv2.imread(str(out / "data/depth/000000.png"), cv2.IMREAD_UNCHANGED)
    assert image.shape == (15, 20) and set(image.ravel().tolist()) == {500, 9000}


def test_an_unreadable_image_makes_its_frame_incomplete(tmp_path):
    frame = drive(images=[encoded(0), encoded(1)[:40], encoded(2)])
    out = hf.export(frame, tmp_path / "a")
    assert rows(out) == [0, 2] and out.dropped == {"with an unreadable sample of camera": 1}
    found = table(hf.export(frame, tmp_path / "b", missing="keep"))
    assert found["camera.valid"] == [True, False, True] and found["camera"][1] is None
    assert hf.export(frame, tmp_path / "d", "coco", missing="keep", unreviewed=True).frames == 2
    with pytest.raises(hf.HyperframeError, match="unreadable"):
        hf.export(frame, tmp_path / "c", missing="raise")


@pytest.mark.parametrize(
    ("gaps", "lengths"), [("split", [6, 2, 4, 10]), ("close", [6, 6, 10]), ("drop", [6, 10])]
)
def test_a_gap_in_an_unbroken_format_is_the_users_choice(tmp_path, gaps, lengths):
    with hf.edit(path := demos(tmp_path), episode=1) as editor:
        editor.exclude(0.2, 0.4)
        editor.save()
    with pytest.raises(hf.HyperframeError, match=r"demo_1: .* --gaps to split, close or drop"):
        hf.export(path, tmp_path / "out.hdf5", "robomimic")
    with h5py.File(hf.export(path, tmp_path / "out.hdf5", "robomimic", gaps=gaps).path) as file:
        assert [len(demo["actions"]) for demo in file["data"].values()] == lengths


def test_validation_takes_whole_episodes_or_a_block_of_time(tmp_path):
    path = demos(tmp_path, [4] * 10)
    found = table(hf.export(path, tmp_path / "a", validation=0.3))
    sides = set(zip(found["episode"], found["split"], strict=True))
    assert len(sides) == 10 and sum(side == "val" for _, side in sides) == 3
    assert table(hf.export(path, tmp_path / "b", validation=0.3))["split"] == found["split"]
    assert table(hf.export(path, tmp_path / "c", validation=0.3, seed=1))["split"] != found["split"]
    alone = table(hf.export(drive(), tmp_path / "d", validation=0.25))
    assert alone["split"] == ["train"] * 15 + ["val"] * 5


def test_a_frame_table_is_exported_with_its_metadata(tmp_path):
    episodes = hf.FrameTable(
        {"a": drive(3).align(), "b": drive(4).align()}, metadata={"site": "yard"}
    )
    out = hf.export(episodes, tmp_path / "out.hframe")
    assert hf.episodes(out.path) == ["a", "b"] and out.frames == 7
    assert load_all(out.path, Options()).metadata["site"] == "yard"
    with pytest.raises(hf.HyperframeError, match="not a path"):
        hf.export(42, tmp_path / "other.hframe")


def test_rejected_episodes_stay_out(tmp_path):
    with hf.edit(path := demos(tmp_path), episode=1) as editor:
        editor.set_kept(False)
        editor.save()
    out = hf.export(path, tmp_path / "out.hframe")
    assert hf.episodes(out.path) == ["demo_0", "demo_2"] and out.frames == 16
    assert out.manifest["rejected_episodes"] == ["demo_1"]


@pytest.mark.parametrize(
    "chosen",
    [
        {"target": "25Hz", "method": {"imu": "hold"}, "tolerance": 0.05, "missing": "keep"},
        {"tolerance": "1ms", "tolerances": {"imu": None}, "size": (32, 16), "table": "csv"},
        {"start": np.datetime64(START_NS + 3 * STEP_NS, "ns"), "stop": 1700000001.5, "every": 2},
        {"labels": ["a b's"], "channels": ["imu"], "validation": 0.5, "max_gap": 0.1},
        {"required": {"imu": False}, "tolerance": 1e-05, "allow_extrapolate": False},
        {"channels": [], "format": "yolo", "unreviewed": True},
    ],
)
def test_a_recipe_its_command_and_the_manifest_replay_alike(tmp_path, chosen):
    with hf.edit(path := saved(tmp_path, drive(imu_gap=(10, 20)))) as editor:
        editor.add_label(at(2), at(12), "a b's")
        editor.set_alignment(allow_extrapolate=True)
        editor.save()
    first, recipe = hf.export(path, tmp_path / "a", **chosen).path, Recipe(**chosen)
    recipe.save(tmp_path / "recipe.json")
    hf.export(path, tmp_path / "b", recipe=tmp_path / "recipe.json")
    assert main(shlex.split(recipe.command([str(path)], str(tmp_path / "c")))[1:]) == 0
    replay = ["--recipe", str(first / "manifest.json")]
    assert main(["export", str(path), "-o", str(tmp_path / "d"), *replay]) == 0

    def files(folder):
        found = {file.relative_to(folder).as_posix(): v for file, v in content(folder).items()}
        return found | {
            "manifest.json": json.loads((folder / "manifest.json").read_text())["episodes"]
        }

    assert all(files(tmp_path / name) == files(first) for name in "bcd")


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("failure", [CancelledError("Stopped."), OSError(28, "No space")], ids=repr)
def test_a_cancel_or_a_failure_leaves_the_earlier_output_alone(tmp_path, format, failure):
    frame = drive(4)
    if format in ("kitti", "nuscenes"):
        scans = [np.ones((n + 1, 3), np.float32) for n in range(4)]
        times = frame.channels["camera"].timestamps_ns
        frame.channels["lidar"] = hf.Channel(scans, times, timestamp_unit="ns", kind="points")
    editor, told = editor_of(frame), []
    editor.add_label(at(0), at(2), "turn")
    given = {"window": "0.2s", "unreviewed": True, "overwrite": True}
    out = tmp_path / f"out{FORMATS[format].suffix}"
    hf.export(editor.frame, out, format, progress=lambda *pair: told.append(pair), **given)
    before = content(tmp_path)
    assert told == sorted(told) and told[-1][0] == told[-1][1]

    def fail(done, total):
        if done > total * 0.7:
            raise failure

    with pytest.raises(hf.HyperframeError, match=r"Stopped|disk is full"):
        hf.export(editor.frame, out, format, progress=fail, every=2, **given)
    assert content(tmp_path) == before and not list(tmp_path.glob(".*"))


def test_nothing_is_overwritten_unasked_and_a_source_never(tmp_path):
    (data := tmp_path / "data").mkdir()
    with hf.edit(path := demos(data)) as editor:
        editor.set_metadata("seen", True)
        sidecar = editor.save()
    (tmp_path / "link.hdf5").symlink_to(path)
    (tmp_path / "mine").mkdir(), (tmp_path / "mine/notes.txt").write_text("precious")
    before = content(tmp_path)
    for out in (path, data, sidecar, tmp_path / "link.hdf5", tmp_path / "mine"):
        with pytest.raises(hf.HyperframeError, match="Choose"):
            hf.export(path, out, "hdf5", overwrite=True)
    assert content(tmp_path) == before
    hf.export(path, tmp_path / "out.h5")
    with pytest.raises(ExistsError):
        hf.export(path, tmp_path / "out.h5")


def test_the_manifest_beside_a_file_is_never_an_older_ones(tmp_path):
    hf.export(drive(), tmp_path / "out.h5").path.unlink()
    hf.export(drive(), tmp_path / "out.h5", every=2)
    assert json.loads((tmp_path / "out.h5.manifest.json").read_text())["frames"] == 10


@pytest.mark.parametrize("format", ["hframe", "hdf5", "folder", "coco", "lerobot", "robomimic"])
def test_memory_does_not_grow_with_the_images(tmp_path, format):
    one = encoded(1, ".jpg", (320, 240))
    hf.export(drive(2), tmp_path / "imports", format, unreviewed=True)
    frame = hf.Hyperframe({"camera": hf.Channel([one] * 200, sample_rate=10)})
    tracemalloc.start()
    try:
        hf.export(frame, tmp_path / "out", format, unreviewed=True)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 200 * 320 * 240 * 3 / 4

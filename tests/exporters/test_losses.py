"""An export names what it leaves out, and its split shares no image."""

import h5py
import numpy as np
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.curved_drive import curved_drive, in_scan
from support.small_recordings import STEP_NS, at, demos, drive, encoded, stamped

import hfcore as hf
from hfcore.cli import main
from hfcore.editing.workspace import Workspace
from hfcore.exporters.forecast import forecast
from hfcore.exporters.recipe import Recipe
from hfcore.timing.intervals import OverlapIndex, first_containing, touched


def boxed(frame, *rows):
    editor = Workspace.of(frame)[1]
    for row in rows:
        editor.set_box(editor.add_track("camera", "car"), row, (1, 2, 3, 4))
    return editor


@pytest.fixture
def dataset(tmp_path):
    """Three episodes, of which demo_1 has no frame to export."""
    with hf.edit(path := demos(tmp_path), episode=1) as editor:
        editor.exclude(0, 9, "bad")
        editor.save()
    return path


@pytest.mark.parametrize("format", ["hframe", "folder", "robomimic"])
def test_an_episode_without_a_frame_is_named(dataset, tmp_path, format):
    out = hf.export(dataset, tmp_path / "out", format)
    assert "Episode demo_1 was left out, as no frame is left: 8 excluded (bad)." in out.notes
    assert list(out.manifest["lost_episodes"]) == ["demo_1"]


def test_many_lost_or_rejected_episodes_take_one_sentence(tmp_path):
    path = demos(tmp_path, [2] * 22)
    for number in range(20):
        with hf.edit(path, episode=number) as editor:
            if number < 10:
                editor.set_kept(False)
            else:
                editor.exclude(0, 9, "bad")
            editor.save()
    out = hf.export(path, tmp_path / "out.hframe")
    rejected, lost = out.notes
    assert rejected.endswith("demo_6, demo_7 and 2 more.")
    assert lost.startswith("Nothing is left of 10 episodes: demo_10, demo_11")
    assert len(out.manifest["lost_episodes"]) == len(out.manifest["rejected_episodes"]) == 10
    assert str(out).startswith("Wrote 4 frames in 2 episodes to")


def test_an_episode_too_short_for_a_window_is_named(dataset, tmp_path):
    out = hf.export(dataset, tmp_path / "out.npz", window="0.7s")
    assert sorted(out.manifest["lost_episodes"]) == ["demo_0", "demo_1"] and "demo_0" in str(out)


def test_a_batch_names_the_episodes_that_it_loses(dataset, tmp_path, capsys):
    assert main(["batch", "export", str(dataset), "-o", str(tmp_path / "out")]) == 0
    assert "demo_1 was left out" in " ".join(capsys.readouterr().err.split())
    assert "demo_1 was left out" in (tmp_path / "out/summary.csv").read_text()


@pytest.mark.parametrize("format", ["coco", "hframe", "folder"])
def test_boxed_frames_that_are_dropped_are_named(tmp_path, format):
    editor = boxed(drive(imu_gap=(10, 13)), 2, 5, 10, 11, 12)
    editor.exclude(at(5), at(6))
    note = "Left out 4 boxed frames of camera: 5 (excluded); 10–12 (lacking imu)."
    assert note in hf.export(editor.frame, tmp_path / "out", format, tolerance="5ms").notes
    assert note in forecast({"": editor.frame}, Recipe(format, tolerance="5ms"))[2]


def test_boxed_images_between_the_targets_frames_are_named(tmp_path):
    out = hf.export(boxed(drive(), 4, 5).frame, tmp_path / "out", "yolo", target="2Hz")
    (lost,) = out.manifest["lost_boxes"]
    assert (lost["first"], lost["last"]) == (4, 4) and "4 (matched to no frame" in str(out)


def test_channels_that_a_format_does_not_write_are_named(tmp_path):
    frame = drive(2)
    frame.channels["lidar"] = stamped([np.zeros((3, 4))] * 2, [0, STEP_NS], kind="points")
    frame.channels["rear"] = stamped([encoded(0)] * 2, [0, STEP_NS])
    frame = boxed(frame, 0).frame
    notes = hf.export(frame, tmp_path / "a", "coco").notes
    assert [note.partition(" was left out")[0] for note in notes] == ["lidar", "rear"]
    assert "camera/boxes was left out" in str(hf.export(frame, tmp_path / "b.npz", window="0.1s"))


@pytest.mark.parametrize("rear_lag_ns", [0, STEP_NS // 2])
@pytest.mark.parametrize("share", [0.2, 0.33])
def test_a_split_by_time_puts_no_image_on_both_sides(tmp_path, rear_lag_ns, share):
    frame = drive(15)
    frame.channels["rear"] = stamped([encoded(0)] * 15, np.arange(15) * STEP_NS + rear_lag_ns)
    out = hf.export(frame, tmp_path / "out", target="imu", validation=share)
    table = pq.read_table(out.path / "frames.parquet")
    held = np.array(table["split"]) == "val"
    for camera in ("camera", "rear"):
        images = np.array(table[f"{camera}.source_index"])
        assert images[~held].max() < images[held].min()
    assert abs(np.count_nonzero(~held) - len(held) * (1 - share)) <= 10
    # Cameras that never change image together leave no clean cut, so frames are dropped.
    assert any("sharing" in reason for reason in out.dropped) == bool(rear_lag_ns)
    out = hf.export(frame, tmp_path / "out.hdf5", "robomimic", target="imu", validation=share)
    with h5py.File(out.path) as file:
        lengths = [demo.attrs["num_samples"] for demo in file["data"].values()]
    assert lengths == [np.count_nonzero(~held), np.count_nonzero(held)]


@pytest.mark.parametrize(
    ("shape", "dtype", "note"),
    [
        ((), "f4", ""),
        ((), "f8", "rounded to float32"),
        ((3,), "f4", "8 bits"),
        ((4,), "u1", "first 3"),
    ],
)
def test_what_an_image_file_cannot_hold_is_named(tmp_path, shape, dtype, note):
    camera = hf.Channel(np.ones((2, 8, 8, *shape), dtype), sample_rate=10, kind="image")
    notes = hf.export(hf.Hyperframe({"camera": camera}), tmp_path / "out").notes
    assert len(notes) == bool(note) and note in "".join(notes)


def test_a_split_that_leaves_one_side_empty_says_so(tmp_path):
    assert "none is for validation" in str(hf.export(drive(2), tmp_path / "out", validation=0.1))


spans = st.lists(st.tuples(st.integers(0, 60), st.integers(1, 40)).map(lambda p: (p[0], sum(p))))


@given(spans, spans, st.lists(st.integers(0, 99)).map(sorted))
def test_lookups_among_ranges_agree_with_looking_at_each(ranges, queries, times):
    def overlapping(start, stop):
        return [n for n, (low, high) in enumerate(ranges) if low < stop and high > start]

    wanted = [overlapping(*query) for query in queries]
    index = OverlapIndex(*np.array(ranges, np.int64).reshape(-1, 2).T)
    assert [index.overlapping(*query).tolist() for query in queries] == wanted
    starts, stops = np.array(queries, np.int64).reshape(-1, 2).T
    assert touched(starts, stops, ranges).tolist() == list(map(bool, wanted))
    firsts = [min(overlapping(time, time + 1), default=-1) for time in times]
    assert first_containing(np.array(times, np.int64), ranges).tolist() == firsts


def test_the_forecast_of_a_log_gives_each_correction():
    editor = boxed(drive())
    editor.set_clock("camera", "-111ms")
    editor.set_clock("imu", "2ms", drift_ppm=30)
    detail = forecast({"": editor.frame}, Recipe("mcap"))[2]
    assert detail.endswith("corrected: camera by −111 ms, imu by +2 ms and +30.0 ppm.")


def test_the_loss_of_track_ids_is_told_before_the_export():
    editor = Workspace.of(curved_drive())[1]
    editor.set_cuboid(editor.add_track("lidar", "car"), 0, in_scan(0))
    assert "track ids" in forecast({"": editor.frame}, Recipe("kitti"))[2]
    assert "track ids" not in forecast({"": editor.frame}, Recipe("nuscenes"))[2]

"""One suite that every layout passes."""

import itertools
import os

import numpy as np
import pytest
from support.recordings import METADATA, annotate, assert_same, core, every_kind, ramp, ticks

import hfcore as hf
from hfcore.cli import main
from hfcore.errors import CancelledError
from hfcore.storage import packing, tree, zarr3

SUFFIXES = (".hframe", ".h5", ".zarr")


@pytest.fixture(params=[*SUFFIXES, ".gzip.h5"])
def save(request, tmp_path):
    def save(frame, name="a", **options):
        path = tmp_path / f"{name}{request.param}"
        hf.save(frame, path, compression="gzip" if "gzip" in path.name else None, **options)
        return path

    return save


@pytest.mark.filterwarnings("error")
def test_every_kind_of_sample_survives(save):
    frame = hf.load(save(every_kind()))
    assert_same(frame, every_kind())
    assert frame.channels["/cam"].samples.stored(1) == core().channels["/cam"].samples.stored(1)
    assert frame.channels["rate"].timebase.placed is None


def test_no_channels(save):
    assert_same(hf.load(save(hf.Hyperframe({}, METADATA))), hf.Hyperframe({}, METADATA))


def test_odd_names_stay_inside(save, tmp_path):
    names = ["/a", "/a/b", "A", "a", "../x", "..", "zarr.json", "con", "%2Fa", "é" * 300, " \n"]
    frame = hf.Hyperframe({n: hf.Channel([i], sample_rate=1) for i, n in enumerate(names)})
    path = save(frame)
    assert_same(hf.load(path), frame)
    assert list(tmp_path.iterdir()) == [path]


def test_many_channels_with_the_same_long_description(tmp_path):
    channel = hf.Channel([1], [0], metadata={"note": "x" * 5000})
    frame = hf.Hyperframe({str(n): channel for n in range(30)})
    hf.save(frame, tmp_path / "a.hframe")
    assert_same(hf.load(tmp_path / "a.hframe"), frame)


def test_samples_across_batches_chunks_and_shards(save, monkeypatch):
    monkeypatch.setattr(packing, "BATCH_BYTES", 3000)
    monkeypatch.setattr(tree, "CHUNK_BYTES", 1000)
    monkeypatch.setattr(zarr3, "_SHARD_BYTES", 4000)
    clouds = [ramp(7 * n, 3) + n for n in range(15)]
    frame = hf.Hyperframe(
        {"imu": hf.Channel(ramp(300, 7), ticks(300)), "lidar": hf.Channel(clouds, ticks(15))}
    )
    loaded = hf.load(save(frame))
    assert_same(loaded, frame)
    assert np.array_equal(loaded.channels["imu"][31:290:7], ramp(300, 7)[31:290:7])


def test_either_clock_can_be_chosen(save):
    imu = hf.load(save(core()), clock="receive").channels["imu"]
    assert imu.timestamps_ns.tolist() == ticks(9, 51, 7).astype(int).tolist()
    again = hf.load(save(hf.Hyperframe({"imu": imu}), "b"), clock="capture").channels["imu"]
    assert again.timestamps_ns.tolist() == ticks(9, 50).astype(int).tolist()


def test_views_and_aligned_frames_survive(save):
    aligned = core().align("imu", method={"日志": "collect"}, tolerance="20ms")
    assert_same(hf.load(save(aligned)), aligned)
    view = core().select_time("+0.1s", "+0.35s")
    assert_same(hf.load(save(view, "b")), view)


def test_edits_are_saved_into_it_again_and_again(save, tmp_path):
    path = save(core())
    edited = annotate(path)
    assert_same(hf.load(path), edited)
    assert edited.channels["/cam/boxes"][1][["x", "h", "origin"]].tolist() == [
        (3, 5, "interpolated")
    ]
    for take in range(2):
        with hf.edit(path) as ed:
            ed.set_metadata("take", take)
            ed.save()
        assert hf.load(path).metadata == edited.metadata | {"take": take}
    assert list(tmp_path.iterdir()) == [path]


def test_a_range_of_an_edited_frame_keeps_its_boxes_and_times(save):
    view = annotate(save(core())).select_time("+0.05s")
    again = hf.load(save(view, "b"))
    assert (
        again.channels["/cam"].timestamps_ns.tolist()
        == view.channels["/cam"].timestamps_ns.tolist()
    )
    assert [cell["x"].tolist() for cell in again.channels["/cam/boxes"]] == [[3], [5], [], []]
    assert again.channels["labels"][0] == view.channels["labels"][0]


def episodes():
    first = {
        "/cam": core().channels["/cam"],
        "x": hf.Channel(ramp(5, 2), ticks(5), receive_time=ticks(5, 100, 9)),
    }
    second = {
        "/cam": hf.Channel(core().channels["/cam"].samples.take(slice(3)), sample_rate=29.97),
        "x": hf.Channel(ramp(3, 2), sample_rate=29.97),
        "only here": hf.Channel(["a", "b", "c"], sample_rate=29.97),
    }
    return {"run/1": hf.Hyperframe(first, {"task": "pick"}), "二": hf.Hyperframe(second)}


def test_episodes_keep_their_own_channels_clocks_and_edits(save):
    frames = episodes()
    path = save(hf.FrameTable(frames, metadata=METADATA))
    assert hf.episodes(path) == ["run/1", "二"]
    assert_same(hf.load(path, episode="二"), frames["二"])
    edited = annotate(path, episode="二")
    assert_same(hf.load(path, episode=1), edited)
    assert_same(hf.load(path, episode="run/1"), frames["run/1"])


def test_episodes_may_differ_in_image_size(save):
    cameras = [hf.Channel(ramp(2, side, side, 3, dtype="u1"), ticks(2)) for side in (16, 20)]
    frames = [hf.Hyperframe({"camera": camera}) for camera in cameras]
    path = save(hf.FrameTable(frames))
    assert_same(hf.load(path, episode=1), frames[1])


def test_overwriting_must_be_asked_for(save):
    small = hf.Hyperframe({"x": hf.Channel([1], [0])})
    path = save(small)
    with pytest.raises(hf.HyperframeError, match="exists already"):
        save(hf.Hyperframe())
    save(hf.Hyperframe(hf.load(path).channels, METADATA), overwrite=True)
    assert_same(hf.load(path), hf.Hyperframe(small.channels, METADATA))


def test_a_cancelled_save_leaves_the_old_file(save, tmp_path):
    def cancel(done, total):
        raise CancelledError

    path = save(hf.Hyperframe({}, METADATA))
    with pytest.raises(CancelledError):
        save(core(), overwrite=True, progress=cancel)
    assert (list(tmp_path.iterdir()), hf.load(path).channels) == ([path], {})


@pytest.mark.parametrize(
    ("name", "data", "metadata", "words"),
    [
        ("x", [object()], {}, "sample of x is a object"),
        ("x", [1], {"a": {"b": {1}}}, r"\['a'\]\['b'\] is a set"),
        ("x", np.zeros(1, "M8[s]"), {}, "cannot be saved"),
        ("x", np.zeros(1, [("a", [("b", "f4")])]), {}, "cannot be saved"),
        ("x", np.zeros(1, [("a", "O")]), {}, "cannot be saved"),
        ("x\0", [1], {}, "NUL"),
    ],
)
def test_what_cannot_be_saved_is_named(save, tmp_path, name, data, metadata, words):
    with pytest.raises(hf.HyperframeError, match=words):
        save(hf.Hyperframe({name: hf.Channel(data, [0])}, metadata))
    assert list(tmp_path.iterdir()) == []


def test_a_sample_that_cannot_be_read_is_saved_as_absent_with_a_warning(tmp_path):
    from support import drives

    drive = drives.write_kitti(tmp_path, frames=2)
    (drive / "velodyne_points/data/0000000001.bin").write_bytes(b"cut")
    with pytest.warns(UserWarning, match="velodyne_points lacks 1 sample"):
        hf.save(hf.load(drive), tmp_path / "a.hframe")
    assert hf.load(tmp_path / "a.hframe").channels["velodyne_points"][1] is None


def test_a_file_cut_short_is_refused(save):
    path = save(core())
    if path.is_dir():
        (path / "channels/imu/values/c/0/0").unlink()
    else:
        os.truncate(path, path.stat().st_size // 2)
    with pytest.raises(hf.HyperframeError, match=f"{path.name}.*damaged or cut short"):
        hf.load(path)


@pytest.mark.parametrize(("source", "target"), list(itertools.product(SUFFIXES, repeat=2)))
def test_convert_between_any_two(tmp_path, source, target, capsys):
    a, b = tmp_path / f"a{source}", tmp_path / f"b{target}"
    hf.save(core(), a)
    edited = annotate(a)
    assert main(["convert", str(a), "-o", str(b)]) == 0
    assert_same(hf.load(b), edited)
    assert main(["convert", str(a), "-o", str(b)]) == 2
    assert "--overwrite" in capsys.readouterr().err


def test_convert_keeps_episodes_and_the_metadata_of_them_all(tmp_path):
    a, b = tmp_path / "a.hframe", tmp_path / "b.h5"
    hf.FrameTable(episodes(), metadata=METADATA).save(a)
    edited = annotate(a, episode="二")
    assert main(["convert", str(a), "-o", str(b)]) == 0
    assert hf.FrameTable.load(b).metadata == METADATA
    assert_same(hf.load(b, episode="二"), edited)
    assert_same(hf.load(b, episode="run/1"), episodes()["run/1"])


@pytest.mark.parametrize("shift_ms", [1000, 50])
def test_concat_joins_shards_in_time_with_their_edits(tmp_path, shift_ms):
    paths = [tmp_path / "late.h5", tmp_path / "early.hframe"]
    for path, lag in zip(paths, (shift_ms * 10**6, 0), strict=True):
        camera = hf.Channel(np.full((3, 16, 16, 3), lag > 0, "u1"), ticks(3, 100, lag))
        own = hf.Channel([1.0], ticks(1, 1, lag))
        hf.save(hf.Hyperframe({"/cam": camera, path.stem: own}), path)
    late = annotate(paths[0])
    assert main(["convert", *map(str, paths), "--concat", "-o", str(tmp_path / "all.hframe")]) == 0
    whole = hf.load(tmp_path / "all.hframe").channels
    is_late = whole["/cam"].to_numpy()[:, 0, 0, 0] == 1
    assert is_late.tolist() == ([0, 0, 0, 1, 1, 1] if shift_ms == 1000 else [0, 1] * 3)
    assert np.array_equal(whole["/cam"].timestamps_ns[is_late], late.channels["/cam"].timestamps_ns)
    assert [whole["/cam/boxes"][row]["x"][0] for row in np.flatnonzero(is_late)] == [1, 3, 5]
    assert whole["labels"][0] == late.channels["labels"][0]
    assert (len(whole["early"]), len(whole["late"])) == (1, 1)


def test_a_label_on_a_whole_shard_does_not_spread_to_the_others(tmp_path):
    paths = [str(tmp_path / f"{n}.hframe") for n in range(3)]
    for n in range(2):
        hf.save(hf.Hyperframe({"x": hf.Channel([0, 0], [2 * n, 2 * n + 1])}), paths[n])
    with hf.edit(paths[1]) as ed:
        ed.add_label(None, None, "rain")
        ed.save()
    assert main(["convert", *paths[:2], "--concat", "-o", paths[2]]) == 0
    assert hf.load(paths[2]).align().channels["labels"].valid.tolist() == [0, 0, 1, 1]

"""Sets of episodes as one LeRobot or robomimic dataset."""

import json

import h5py
import numpy as np
import pyarrow.parquet as pq
import pytest
from support.small_recordings import demos, drive, encoded

import hfcore as hf
from hfcore.exporters.lerobot.stats import Stats


def document(folder, name):
    return json.loads((folder / "meta" / name).read_text())


def test_robomimic_keeps_paths_types_and_attributes(tmp_path):
    out = hf.export(path := demos(tmp_path), tmp_path / "out.hdf5", "robomimic", validation=0.34)
    with h5py.File(path) as theirs, h5py.File(out.path) as ours:
        assert json.loads(ours["data"].attrs["env_args"]) == {"env_name": "Lift", "type": 1}
        assert (ours["data"].attrs["total"], ours["data"].attrs["fps"]) == (24, 10)
        assert (len(ours["mask/train"]), len(ours["mask/valid"])) == (2, 1)
        for name, demo in theirs["data"].items():
            copy = ours["data"][name]
            for key in ("actions", "obs/image", "obs/count", "extra/phase", "initial_state/pose"):
                np.testing.assert_array_equal(copy[key][:], demo[key][:], strict=True)
            assert dict(demo.attrs).items() <= dict(copy.attrs).items()
            assert copy["actions"].attrs["frame"] == "base"
            assert copy["hfviewer/actions.source_index"][:].tolist() == list(
                range(len(demo["actions"]))
            )
    source, copy = hf.load(path, episode=2), hf.load(out.path, episode=2)
    assert copy.channels.keys() == source.channels.keys() and copy.metadata["task"] == "lift 2"


def test_robomimic_masks_follow_their_demos_to_the_new_numbers(tmp_path):
    with h5py.File(path := demos(tmp_path), "a") as file:
        file["mask/train"], file["mask/best"] = [b"demo_0", b"demo_1"], np.array(["demo_2"], "S")
    with hf.edit(path, episode=0) as editor:
        editor.set_kept(False)
        editor.save()
    with h5py.File(hf.export(path, tmp_path / "out.hdf5", "robomimic").path) as file:
        masks = {name: listed[:].tolist() for name, listed in file["mask"].items()}
    assert masks == {"train": [b"demo_0"], "best": [b"demo_1"]}


def test_quantiles_of_unequal_episodes_weigh_every_row_alike():
    parts = [np.arange(400_000.0)[:, None], np.arange(400_000.0, 401_000)[:, None]]
    whole = Stats()
    for values in parts:
        (one := Stats()).add(values, len(values))
        whole.join(one)
    found = [whole.to_json((1,))[key][0] for key in ("q01", "q50", "q99")]
    assert found == pytest.approx([4010, 200_500, 396_990], abs=2000)
    assert whole.sample.size <= 2**18


@pytest.mark.parametrize("name", ["robomimic", "lerobot", "hframe"])
def test_a_lower_rate_replaces_the_stated_one(tmp_path, name):
    frame = hf.load(hf.export(demos(tmp_path), tmp_path / "out", name, every=2).path)
    assert frame.metadata["fps"] == 5 and frame.duration == pytest.approx(0.4)


def test_no_rate_is_made_up_for_a_source_without_time(tmp_path):
    path = demos(tmp_path, rate=None)
    with h5py.File(hf.export(path, tmp_path / "out.hdf5", "robomimic").path) as file:
        assert "fps" not in file["data"].attrs
    assert "--rate" in str(hf.export(path, tmp_path / "out", "lerobot"))


def test_lerobot_by_pyarrow_and_by_our_reader(tmp_path):
    with hf.edit(path := demos(tmp_path), episode=1) as editor:
        editor.add_label(0.1, 0.3, "grasp")
        editor.save()
    out = hf.export(path, tmp_path / "out", "lerobot").path
    info, stats = document(out, "info.json"), document(out, "stats.json")
    assert (info["codebase_version"], info["fps"], info["total_frames"]) == ("v3.0", 10, 24)
    assert info["features"]["observation.count"]["dtype"] == "int16"
    assert (stats["action"]["max"], stats["action"]["count"]) == ([2, 9], [24])
    assert stats["action"]["q50"] == [1, 3.5]
    rows = pq.read_table(out / "data/chunk-000/file-001.parquet").to_pydict()
    assert rows["action"][3] == [1, 3] and rows["index"] == list(range(6, 14))
    assert rows["label.grasp"][:4] == [False, True, True, False]
    listed = pq.read_table(out / "meta/episodes").to_pydict()
    assert listed["success"] == [True, False, True] and listed["stats/action/mean"][1] == [1, 3.5]
    frame = hf.load(out, episode=1)
    assert frame.metadata["task"] == "lift 1" and not [n for n in frame.channels if "hfviewer" in n]
    reds = [image[0, 0, 0] for image in frame.channels["observation.images.image"]]
    assert np.abs(reds - np.arange(8) * 5).max() <= 3


def with_stills():
    images = [encoded(n, ".jpg") for n in range(70)]
    return drive(images=images, metadata={"feature": {"dtype": "image"}}), images


def test_lerobot_keeps_images_in_the_rows_where_the_source_did(tmp_path):
    frame, images = with_stills()
    out = hf.export(frame, tmp_path / "out", "lerobot", task="drive").path
    assert [cell["bytes"] for cell in pq.read_table(out / "data")["camera"].to_pylist()] == images
    assert abs(int(hf.load(out).channels["camera"][30][0, 0, 0]) - 150) <= 2


def test_the_lerobot_package_loads_it(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hub"))
    module = pytest.importorskip("lerobot.datasets.lerobot_dataset")
    out = hf.export(demos(tmp_path), tmp_path / "out", "lerobot").path
    ahead = {"action": [0, 0.1, 0.2]}
    data = module.LeRobotDataset("local/out", out, delta_timestamps=ahead, video_backend="pyav")
    item = data[9]
    assert (len(data), data.num_episodes, data.fps, item["task"]) == (24, 3, 10, "lift 1")
    assert item["action"].tolist() == [[1, 3], [1, 4], [1, 5]]
    image = item["observation.images.image"]
    assert image.shape == (3, 32, 32) and abs(image[0].mean() * 255 - 15) < 3
    out = hf.export(with_stills()[0], tmp_path / "stills", "lerobot", task="drive").path
    assert abs(module.LeRobotDataset("local/stills", out)[30]["camera"][0].mean() * 255 - 150) < 3


def assert_signals_kept(source, out, stop=None):
    assert len(hf.episodes(out)) == len(hf.episodes(source))
    for number in (0, len(hf.episodes(source)) - 1):
        theirs, ours = hf.load(source, episode=number), hf.load(out, episode=number)
        assert ours.channels.keys() == theirs.channels.keys()
        assert ours.metadata.get("task") == theirs.metadata.get("task")
        for name, a in theirs.select_time(stop=stop).channels.items():
            b = ours.channels[name]
            assert a.shape == b.shape and a.columns == b.columns
            if name == "next.done":
                assert np.flatnonzero(b.to_numpy()).tolist() == [len(b) - 1]
            elif a.kind == "signal":
                np.testing.assert_array_equal(b.to_numpy(), a.to_numpy(), strict=True)


@pytest.mark.parametrize("name", ["lerobot2-groot-sim", "lerobot3-so101-novideo"])
def test_real_lerobot(real, tmp_path, name):
    source = real / "datasets" / name
    out = hf.export(source, tmp_path / "out", "lerobot", stop="+3s").path
    assert_signals_kept(source, out, "+3s")
    theirs, ours = document(source, "info.json"), document(out, "info.json")
    assert (ours["fps"], ours["robot_type"]) == (theirs["fps"], theirs["robot_type"])
    assert ours["features"]["action"] == theirs["features"]["action"]
    if (listed := source / "meta/tasks.jsonl").exists():
        tasks = list(map(json.loads, listed.read_text().splitlines()))
        assert pq.read_table(out / "meta/tasks.parquet").to_pylist() == tasks


def test_real_robomimic(real, tmp_path):
    source = real / "arrays/h5-isaaclab-robomimic/dataset.hdf5"
    out = hf.export(source, tmp_path / "out.hdf5", "robomimic").path
    assert_signals_kept(source, out)
    with h5py.File(source) as theirs, h5py.File(out) as ours:

        def compare(name, node):
            if isinstance(node, h5py.Dataset):
                np.testing.assert_array_equal(ours[name][:], node[:], strict=True)
            assert dict(node.attrs).items() <= dict(ours[name].attrs).items()

        theirs.visititems(compare)


def test_real_zarr(real, tmp_path):
    source = real / "arrays/zarr2-pusht-lowdim/pusht_cchi_v7_replay.zarr"
    out = hf.export(source, tmp_path / "out.zarr")
    assert out.frames == 25_650
    assert_signals_kept(source, out.path)


def test_an_episode_that_was_saved_with_another_rate_is_named(tmp_path):
    with hf.edit(path := demos(tmp_path), episode=0) as editor:
        editor.set_alignment(target="5Hz")
        editor.save()
    done = hf.export(path, tmp_path / "out.hdf5", "robomimic")
    with h5py.File(done.path) as file:
        assert "demo_0 has another target" in str(done) and "fps" not in file["data"].attrs
    with pytest.raises(hf.HyperframeError, match="demo_0 comes at 5 Hz"):
        hf.export(path, tmp_path / "out", "lerobot")


@pytest.mark.parametrize(
    ("shape", "channels"), [((20, 24), 1), ((1, 20, 24), 1), ((3, 20, 24), 3), ((20, 24, 4), 3)]
)
def test_robomimic_gets_images_and_actions_in_its_own_shapes(tmp_path, shape, channels):
    images = np.random.default_rng(0).random((5, *shape), "f4")
    camera = hf.Channel(images, sample_rate=10, kind="image", metadata={"depth_scale": 0.5})
    frame = hf.Hyperframe({"eye": camera, "actions": hf.Channel(np.ones(5), sample_rate=10)})
    done = hf.export(frame, tmp_path / "out.hdf5", "robomimic")
    with h5py.File(done.path) as file:
        eye = file["data/demo_0/obs/eye"]
        assert (eye.shape, file["data/demo_0/actions"].shape) == ((5, 20, 24, channels), (5, 1))
        assert (eye[4, 0, 0, 0], eye.attrs["depth_scale"]) == (images[4].flat[0], 0.5)
    assert ("last channel of eye" in str(done)) == (shape[-1] == 4)


def test_lerobot_neither_rounds_a_column_nor_turns_depth_into_video(tmp_path):
    north = 5_412_345.678 + np.arange(6) / 1000
    declared = {"feature": {"dtype": "float32"}}
    channels = {
        "north": hf.Channel(north, sample_rate=10, metadata=declared),
        "whole": hf.Channel(np.arange(6.0), sample_rate=10, metadata=declared),
        "swapped": hf.Channel(np.arange(6).astype(">i4"), sample_rate=10),
        "depth": hf.Channel(np.ones((6, 20, 24, 1), "u2"), sample_rate=10),
    }
    done = hf.export(hf.Hyperframe(channels), tmp_path / "out", "lerobot")
    rows = pq.read_table(done.path / "data")
    assert rows["north"].to_pylist() == north.tolist() and rows["whole"].type == "float"
    assert rows["observation.swapped"].to_pylist() == list(range(6))
    assert document(done.path, "stats.json")["north"]["std"] == pytest.approx([north.std()])
    assert "depth was left out" in str(done)

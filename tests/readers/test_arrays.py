"""HDF5, Zarr and NumPy files that others wrote."""

import json
import shutil
import subprocess
import sys

import h5py
import numpy as np
import pytest
import zarr
from support.reader_findings import said

import hfcore as hf
from hfcore.model import imaging
from hfcore.storage.chunked import Chunked

KINDS = ["h5", "zarr2", "zarr3", "zarr.zip", "npz", "packed npz"]


def write(folder, kind, arrays):
    if kind == "h5":
        with h5py.File(folder / "a.h5", "w") as file:
            for key, values in arrays.items():
                file[key] = values
        return folder / "a.h5"
    if "npz" in kind:
        (np.savez if kind == "npz" else np.savez_compressed)(folder / "a.npz", **arrays)
        return folder / "a.npz"
    root = zarr.open_group(folder / "a.zarr", mode="w", zarr_format=3 if "3" in kind else 2)
    for key, values in arrays.items():
        root.create_array(key, data=np.asarray(values))
    if kind == "zarr.zip":
        return shutil.make_archive(str(folder / "a.zarr"), "zip", folder / "a.zarr")
    return folder / "a.zarr"


@pytest.mark.parametrize("kind", KINDS)
def test_each_array_goes_by_the_timestamps_nearest_to_it(tmp_path, kind):
    arrays = {
        "imu/time_ms": np.arange(100) * 10,
        "imu/gyro": np.ones((100, 3)),
        "wheel/timestamp": 0.005 + np.arange(100) / 100,
        "wheel/speed": np.arange(100.0),
        "camera": np.zeros((5, 16, 16, 3), np.uint8),
        "timestamps/camera": np.arange(5) / 5,
        "intrinsics": np.eye(3),
    }
    frame = hf.load(write(tmp_path, kind, arrays))
    second = {name: channel.timestamps[1] for name, channel in frame.channels.items()}
    assert second == {"imu/gyro": 0.01, "wheel/speed": 0.015, "camera": 0.2}
    assert frame.channels["camera"].kind == "image" and "gyro" in frame.channels["imu/gyro"].groups
    assert frame.channels["wheel/speed"][7] == 7
    assert frame.metadata["attributes"]["intrinsics"] == np.eye(3).tolist()


@pytest.mark.parametrize("kind", KINDS)
def test_episodes_from_their_ends(tmp_path, kind):
    arrays = {"data/action": np.arange(20.0).reshape(10, 2), "meta/episode_ends": [4, 10]}
    path = write(tmp_path, kind, arrays)
    assert hf.episodes(path) == ["episode_0", "episode_1"]
    frame = hf.load(path, episode=1, rate=10)
    assert frame.channels["action"].to_numpy()[:, 0].tolist() == [8, 10, 12, 14, 16, 18]
    assert (frame.start_ns, frame.metadata["fps"]) == (0, 10)


def test_episodes_from_flags(tmp_path):
    steps = np.arange(12)
    arrays = {"actions": steps, "terminals": np.isin(steps, [2, 3]), "timeouts": steps == 8}
    path = write(tmp_path, "h5", arrays)
    lengths = [len(hf.load(path, episode=name).channels["actions"]) for name in hf.episodes(path)]
    assert lengths == [4, 5, 3] and "fps" not in hf.load(path).metadata


def test_episodes_in_groups_with_their_attributes(tmp_path):
    with h5py.File(tmp_path / "a.hdf5", "w") as file:
        file.create_group("data").attrs["env_args"] = json.dumps({"env": {"control_freq": 20}})
        for n in (2, 10):
            demo = file.create_group(f"data/demo_{n}")
            demo.attrs.update(success=np.True_, task=b"lift", reward=np.nan)
            demo["actions"], demo["obs/state"] = np.full((6, 2), n), np.zeros((6, 3))
            demo["time"] = np.arange(6) * 0.07
        file["mask/train"] = [b"demo_2"]
    assert hf.episodes(tmp_path / "a.hdf5") == ["demo_2", "demo_10"]
    frame = hf.load(tmp_path / "a.hdf5", episode=10)
    assert (
        list(frame.channels) == ["actions", "obs/state"] and frame.channels["actions"][0][0] == 10
    )
    assert frame.channels["obs/state"].timestamps[1] == 0.05 and "row n lines up with" in said(
        frame
    )
    assert (frame.metadata["task"], frame.metadata["fps"]) == ("lift", 20)
    assert frame.metadata["episode_attributes"] == {"success": True, "task": "lift", "reward": None}
    stored = hf.load(tmp_path / "a.hdf5", time_column="time")
    assert stored.channels["actions"].timestamps[1] == 0.07


def test_rates_and_names_in_attributes(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.attrs["sampling_rate"] = 100
        file["slow/x"], file["fast"] = np.zeros(70), np.zeros((700, 2))
        file["slow"].attrs["Sample Rate"] = "10 Hz"
        file["fast"].attrs.update(columns=["left", "right"], units="V")
    channels = hf.load(tmp_path / "a.h5").channels
    assert (channels["slow/x"].sample_rate, channels["fast"].sample_rate) == (10, 100)
    assert (channels["fast"].columns, channels["fast"].units) == (["left", "right"], ["V", "V"])


def test_records_text_image_files_and_time_on_the_last_axis(tmp_path):
    image = np.arange(48, dtype=np.uint8).reshape(4, 4, 3)
    png = np.frombuffer(imaging.encode(image), np.uint8)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["t"], file["lying"] = [[0.1, 0.2, 0.3]], [[1, 2, 3], [4, 5, 6]]
        file["table"] = np.array([(500, 1.5), (750, 2.5)], [("time_ms", "i8"), ("force", "f4")])
        file["note"] = ["a", "行人", "c"]
        file["padded"] = np.tile(np.pad(png, (0, 30)), (3, 1))
        file.create_dataset("ragged", 3, h5py.vlen_dtype(np.uint8))[1] = png
        file["ragged"][0] = png
    channels = hf.load(tmp_path / "a.h5").channels
    assert channels["lying"][2].tolist() == [3, 6] and channels["note"][1] == "行人"
    assert channels["table"].timestamps.tolist() == [0.5, 0.75]
    assert all(np.array_equal(channels[name][1], image) for name in ("padded", "ragged"))
    assert channels["ragged"][2] is None


def test_a_chunk_of_many_frames_is_decoded_once(tmp_path, monkeypatch):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        frames = np.arange(64, dtype=np.uint8)[:, None, None] * np.ones((32, 32), np.uint8)
        file.create_dataset("camera", data=frames, chunks=(32, 32, 32), compression="gzip")
    channel, reads, read = hf.load(tmp_path / "a.h5").channels["camera"], [], Chunked._read
    monkeypatch.setattr(Chunked, "_read", lambda *given: reads.append(given) or read(*given))
    assert [image[0, 0] for image in channel] == list(range(64)) and len(reads) == 2


def test_a_filter_is_read_with_the_extra_and_named_without_it(tmp_path):
    plugin = pytest.importorskip("hdf5plugin")
    with h5py.File(tmp_path / "a.h5", "w") as file:
        for name in ("Blosc", "LZ4", "Zstd"):
            file.create_dataset(name, data=np.arange(500), **getattr(plugin, name)())
    assert [channel[499] for channel in hf.load(tmp_path / "a.h5").channels.values()] == [499] * 3
    script = "import sys, hfcore; sys.modules['hdf5plugin'] = None; hfcore.load(sys.argv[1])"
    run = subprocess.run([sys.executable, "-c", script, tmp_path / "a.h5"], capture_output=True)
    assert b"`filters` extra" in run.stderr


def test_links_out_of_the_folder_need_consent(tmp_path):
    (folder := tmp_path / "run").mkdir()
    values, outside = np.arange(70.0), str(tmp_path / "a.h5")
    write(tmp_path, "h5", {"x": values})
    write(folder, "h5", {"x": values, "onward": h5py.ExternalLink(outside, "x")})
    values.tofile(tmp_path / "raw")
    with h5py.File(folder / "main.h5", "w") as file:
        file["inside"] = h5py.ExternalLink("a.h5", "x")
        file["external"] = h5py.ExternalLink("../a.h5", "x")
        file["relayed"] = h5py.ExternalLink("a.h5", "onward")
        file["soft"], file["loop"] = h5py.SoftLink("/external"), h5py.SoftLink("/")
        file.create_dataset("raw", (70,), "f8", external=[(str(tmp_path / "raw"), 0, 560)])
        layout = h5py.VirtualLayout((70,), "f8")
        layout[:] = h5py.VirtualSource(outside, "x", (70,))
        file.create_virtual_dataset("virtual", layout)
    frame = hf.load(folder / "main.h5")
    assert list(frame.channels) == ["inside"] and said(frame).count("--follow-links") == 5
    trusted = hf.load(folder / "main.h5", follow_links=True)
    assert [channel[69] for channel in trusted.channels.values()] == [69] * 6


def test_pickled_arrays_are_never_loaded(tmp_path):
    np.savez(tmp_path / "a.npz", x=np.zeros(3), objects=np.array([{}, {}, {}]))
    store = write(tmp_path, "zarr2", {"x": np.zeros(3), "objects": np.zeros(3)})
    description = json.loads((store / "objects/.zarray").read_text())
    description |= {"dtype": "|O", "filters": [{"id": "pickle"}]}
    (store / "objects/.zarray").write_text(json.dumps(description))
    for frame in (hf.load(tmp_path / "a.npz"), hf.load(store)):
        assert list(frame.channels) == ["x"] and "pickled" in said(frame)


def test_nesting_past_the_limit_is_refused(tmp_path):
    with pytest.raises(hf.HyperframeError, match="deeper than 32"):
        hf.load(write(tmp_path, "h5", {"a/" * 40 + "x": np.zeros(3)}))


@pytest.mark.parametrize("kind", ["h5", "zarr3", "npz"])
def test_an_array_for_each_frame_is_one_channel(tmp_path, kind):
    frames = {f"camera/frame_{n}": np.full((16, 20, 3), n, np.uint8) for n in range(11)}
    frame = hf.load(write(tmp_path, kind, frames | {"time": np.arange(11) / 10}))
    assert [image[0, 0, 0] for image in frame.channels["camera"]] == list(range(11))
    assert list(frame.channels) == ["camera"] and frame.channels["camera"].sample_rate == 10


@pytest.mark.parametrize("kind", ["h5", "npz"])
def test_an_array_may_carry_its_time_in_a_column(tmp_path, kind):
    values = np.arange(60.0).reshape(20, 3) % 7
    arrays = {"gyro": np.column_stack([1.6e9 + np.arange(20) / 4, values])}
    arrays["ramp"] = np.column_stack([np.arange(90) / 4, np.ones(90)])
    frame = hf.load(write(tmp_path, kind, arrays), rate=2)
    assert frame.channels["gyro"].timestamps[[0, -1]].tolist() == [1.6e9, 1.6e9 + 4.75]
    np.testing.assert_array_equal(frame.channels["gyro"].select("gyro").to_numpy(), values)
    assert (frame.channels["ramp"].shape, frame.channels["ramp"].sample_rate) == ((90, 2), 2)


def test_seconds_and_nanoseconds_in_two_arrays_are_one_clock(tmp_path):
    timestamps = 1_600_000_000 * 10**9 + np.arange(90) * 66_666_667
    seconds, nanos = np.divmod(timestamps, 10**9)
    arrays = {"timestamp_seconds": seconds, "timestamp_nanos": nanos, "joints": np.ones((90, 7))}
    (channel,) = hf.load(write(tmp_path, "h5", arrays)).channels.values()
    np.testing.assert_array_equal(channel.timestamps_ns, timestamps)


def test_a_pandas_frame_is_a_table_without_its_pickled_columns(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["df/axis0"] = np.array(["n", "gx", "s", "gy"], "S")
        file["df/axis1"] = 1_600_000_000 * 10**6 + np.arange(9) * 10_000
        file["df/axis1"].attrs.update(kind=np.bytes_("datetime64[us]"), name=np.bytes_("N."))
        blocks = (["gx", "gy"], np.ones((9, 2))), (["n"], np.arange(9)[:, None] % 2), (["s"], [0])
        for at, (names, values) in enumerate(blocks):
            file[f"df/block{at}_items"], file[f"df/block{at}_values"] = np.array(names, "S"), values
    frame = hf.load(tmp_path / "a.h5")
    (channel,) = frame.channels.values()
    assert (channel.columns, channel[1].tolist()) == (["n", "gx", "gy"], [1, 1, 1])
    assert channel.timestamps_ns[1] == 1_600_000_000_010_000_000
    assert "df/s was skipped" in said(frame, "unreadable")

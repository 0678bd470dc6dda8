"""A source that changes while it is open gives its old samples or an error, and never a crash."""

import gc
import os
import pickle
import shutil
import subprocess
import sys
import weakref

import h5py
import numpy as np
import pytest
import zarr
from support.video_files import number_of, write_video

import hfcore as hf
from hfcore.model import file_array, source_file

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="open files cannot be replaced")
FILES = ["a.npy", "a.npz", "packed.npz", "a.h5", "chunked.h5", "own.h5", "own.hframe"]
VALUES = np.arange(30_000.0).reshape(-1, 3)


def write(path, values):
    times = np.arange(len(values)) / 100
    if path.stem == "own":
        hf.save(hf.Hyperframe({"a": hf.Channel(values, times)}), path, overwrite=True)
    elif path.suffix == ".npy":
        np.save(path, values.astype(int))
    elif path.suffix == ".npz":
        (np.savez if path.stem == "a" else np.savez_compressed)(path, a=values, time=times)
    elif path.suffix == ".zarr":
        zarr.open_group(path, mode="w").create_array("a", data=values, chunks=(2000, 3))
    else:
        with h5py.File(path, "w") as file:
            file.create_dataset("a", data=values, chunks=(10, 3) if path.stem != "a" else None)
            file["time"] = times
    return path


def other(tmp_path, name, values):
    (tmp_path / "other").mkdir()
    return write(tmp_path / "other" / name, values)


def opened(path):
    return hf.load(path, rate=100).channels["a"]


@pytest.mark.parametrize("rows", [10, len(VALUES)])
@pytest.mark.parametrize("name", FILES)
def test_a_file_rewritten_in_place_is_an_error_until_it_is_opened_again(tmp_path, name, rows):
    channel = opened(path := write(tmp_path / name, VALUES))
    shutil.copyfile(other(tmp_path, name, -VALUES[:rows]), path)
    for read in (
        lambda: channel[-1],
        channel.to_numpy,
        channel.select(channel.columns[1]).to_numpy,
    ):
        with pytest.raises(hf.HyperframeError, match=f"{name}.*Open it again") as raised:
            read()
        assert raised.value.code == "source_changed"
    assert channel.timestamps[-1] == 99.99
    np.testing.assert_array_equal(opened(path).to_numpy(), -VALUES[:rows])


@pytest.mark.parametrize("name", FILES)
def test_a_file_replaced_by_renaming_is_still_the_old_one(tmp_path, name):
    channel = opened(path := write(tmp_path / name, VALUES))
    other(tmp_path, name, -VALUES).replace(path)
    np.testing.assert_array_equal(channel.to_numpy(), VALUES)


@pytest.mark.parametrize("name", ["a.npz", "a.h5", "own.hframe"])
def test_arrays_that_were_handed_out_outlive_their_file(tmp_path, name):
    script = (
        "import os, sys, hfcore; c = hfcore.load(sys.argv[1]).channels['a']\n"
        "kept = c[9000], c[5000:].to_numpy(), c.timestamps_ns; os.truncate(sys.argv[1], 0)\n"
        "print(*(int(array.max()) for array in kept))"
    )
    command = [sys.executable, "-c", script, write(tmp_path / name, VALUES)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "27002 29999 99990000000\n")


def test_an_array_too_large_to_copy_is_mapped_only_while_it_is_unchanged(tmp_path, monkeypatch):
    monkeypatch.setattr(file_array, "LARGEST_COPY", 1000)
    channel = opened(path := write(tmp_path / "own.hframe", VALUES))
    assert np.shares_memory(channel.to_numpy(), channel[100:].to_numpy())
    assert not np.shares_memory(channel.to_numpy(), channel[5])
    assert channel.timebase.placed.flags.owndata
    os.truncate(path, 2000)
    with pytest.raises(hf.HyperframeError, match="changed"):
        channel.to_numpy()


def test_the_copy_of_an_array_goes_with_its_recording(tmp_path):
    channel = opened(write(tmp_path / "own.hframe", VALUES))
    memory = weakref.ref(channel.to_numpy().base)
    gc.collect()
    assert memory() is not None
    del channel
    gc.collect()
    assert memory() is None


def test_parts_read_in_any_order_make_up_the_array(tmp_path):
    channel = opened(write(tmp_path / "a.npz", VALUES))
    for start, stop in [(5000, 5001), (9990, 10_000), (600, 700), (0, 6000), (0, 10_000)]:
        np.testing.assert_array_equal(channel[start:stop].to_numpy(), VALUES[start:stop])
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(channel)).to_numpy(), VALUES)


@pytest.mark.parametrize("name", ["own.hframe", "own.h5", "own.zarr"])
def test_saving_edits_does_not_disturb_reading(tmp_path, name):
    channel = opened(path := write(tmp_path / name, VALUES))
    with hf.edit(path) as editor:
        for number in range(3):
            editor.add_label(number, number + 1, "turn")
            editor.save()
    np.testing.assert_array_equal(channel.to_numpy(), VALUES)


@pytest.mark.parametrize("change", ["shorter", "values", "deleted"])
def test_a_changed_zarr_store_never_gives_fill_values_or_new_ones(tmp_path, change):
    channel = opened(path := write(tmp_path / "a.zarr", VALUES))
    if change == "shorter":
        write(path, VALUES[:10])
    elif change == "values":
        zarr.open_array(path / "a", mode="r+")[:] = -VALUES
    else:
        shutil.rmtree(path)
    with pytest.raises(hf.HyperframeError, match="changed"):
        channel[-1]


def test_a_video_may_grow_and_may_not_be_replaced(tmp_path):
    data = write_video(tmp_path / "whole.ts", range(60)).read_bytes()
    (path := tmp_path / "a.ts").write_bytes(data[: len(data) // 376 * 188])
    channel = hf.load(path).channels["a"]
    path.write_bytes(data)
    assert number_of(channel[3]) == 3
    write_video(path, range(100, 160))
    for read in (channel.samples.read, channel.samples.content):
        with pytest.raises(hf.HyperframeError, match="changed"):
            read(14)


@pytest.mark.parametrize("name", FILES)
def test_a_file_that_is_only_touched_keeps_reading(tmp_path, name):
    channel = opened(path := write(tmp_path / name, VALUES))
    os.utime(path, (1, 1))
    np.testing.assert_array_equal(channel.to_numpy(), VALUES)


@pytest.mark.parametrize("name", ["a.mp4", "a.ts"])
def test_a_video_that_is_moved_is_still_read(tmp_path, monkeypatch, name):
    monkeypatch.setattr(source_file, "_MOST_HELD", 10**6)
    channel = hf.load(path := write_video(tmp_path / name, range(60))).channels["a"]
    path.rename(tmp_path / "moved")
    assert number_of(channel[40]) == 40
    write_video(path, range(100, 160))
    assert [number_of(channel[row]) for row in (3, 59, 20)] == [3, 59, 20]

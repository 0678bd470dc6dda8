"""Long tables and logs give the right rows, and read only the blocks that those lie in."""

import copy
import json
import struct
import threading
from concurrent.futures import ThreadPoolExecutor

import h5py
import numpy as np
import pytest
import zarr
from mcap.writer import CompressionType
from support.log_files import MS, START, Sent, by_time, imu, transform, write_mcap

import hfcore as hf
from hfcore.model import samples, sources
from hfcore.model.nan_rows import nan_rows
from hfcore.readers.logs import chunks, signal_tables, topic_table
from hfcore.storage.chunked import Chunked
from hfcore.sync.checks.idle import idle_stretches
from hfcore.sync.latency import joint_latencies
from hfcore.timing import matching

ROWS, CHUNK = 20_000, 100
VALUES = np.random.default_rng(0).normal(size=(ROWS, 3))


def chunked_table(folder, kind):
    if kind == "hdf5":
        with h5py.File(path := folder / "a.h5", "w") as file:
            file.create_dataset("a", data=VALUES, chunks=(CHUNK, 3), compression="gzip")
    elif kind == "npz":
        np.savez_compressed(path := folder / "a.npz", a=VALUES)
    elif kind == "zarr":
        zarr.open_group(path := folder / "a.zarr").create_array("a", data=VALUES, chunks=(CHUNK, 3))
    else:
        frame = hf.Hyperframe({"a": hf.Channel(VALUES, sample_rate=100)})
        hf.save(frame, path := folder / "own.h5", compression="gzip", chunk_rows=CHUNK)
        return hf.load(path)
    return hf.load(path, rate=100)


@pytest.fixture
def rows_read(monkeypatch):
    counts, read = [], Chunked._read
    monkeypatch.setattr(Chunked, "_read", lambda a, i, j: (counts.append(j - i), read(a, i, j))[1])
    return counts


@pytest.fixture
def unpacked(monkeypatch):
    calls, unpack = [], chunks.unpack
    monkeypatch.setattr(chunks, "unpack", lambda *given: (calls.append(1), unpack(*given))[1])
    return calls


@pytest.mark.parametrize("method", ["nearest", "hold", "linear", "spline"])
@pytest.mark.parametrize("kind", ["hdf5", "zarr", "own"])
def test_aligning_three_times_reads_a_few_chunks(tmp_path, rows_read, kind, method):
    frame, times = chunked_table(tmp_path, kind), [0.004, 99.995, 199.99, 300]
    rows_read.clear()
    found = frame.align(times, method=method, tolerance="20ms").channels["a"]
    values = found.to_numpy()
    assert 0 < sum(rows_read) <= 4 * CHUNK
    whole = hf.Hyperframe({"a": hf.Channel(VALUES, sample_rate=100)})
    expected = whole.align(times, method=method, tolerance="20ms").channels["a"]
    np.testing.assert_array_equal(values, expected.to_numpy())
    assert found.source_index.tolist() == expected.source_index.tolist()
    assert found.source_index.dtype == found.time_error_ns.dtype == np.int64


@pytest.mark.parametrize("method", ["linear", "spline", "mean", "nearest"])
def test_a_table_on_disk_aligns_as_in_memory_around_an_exclusion(tmp_path, method):
    chunked_table(tmp_path, "own")
    with hf.edit(tmp_path / "own.h5") as editor:
        editor.exclude("+50.1s", "+50.3s", channel="a")
        times = np.r_[-1, 50 + np.arange(12) / 23]
        on_disk = editor.frame.align(times, method=method).channels["a"].to_numpy()
        in_memory = editor.frame.compact().align(times, method=method).channels["a"].to_numpy()
        editor.undo()
    assert np.isfinite(on_disk).any()
    np.testing.assert_array_equal(on_disk, in_memory)


@pytest.mark.parametrize("kind", ["hdf5", "own"])
def test_views_of_a_table_read_only_their_chunks(tmp_path, rows_read, kind):
    channel = chunked_table(tmp_path, kind).channels["a"]
    rows_read.clear()
    np.testing.assert_array_equal(channel[9000:9010].to_numpy(), VALUES[9000:9010])
    np.testing.assert_array_equal(channel[::9000].to_numpy(), VALUES[::9000])
    np.testing.assert_array_equal(channel[[5, 19_000]].to_numpy(), VALUES[[5, 19_000]])
    np.testing.assert_array_equal(channel[700:703, 1].to_numpy(), VALUES[700:703, 1])
    np.testing.assert_array_equal(channel[12_345], VALUES[12_345])
    assert sum(rows_read) <= 8 * CHUNK


def test_a_table_that_is_read_all_over_is_decoded_about_once(tmp_path, rows_read):
    channel = chunked_table(tmp_path, "hdf5").channels["a"]
    for row in np.random.default_rng(1).integers(ROWS, size=1000).tolist():
        assert channel[row].tolist() == VALUES[row].tolist()
    assert sum(rows_read) < 1.5 * ROWS


def test_ten_rows_of_a_topic_unpack_their_own_chunks(tmp_path, unpacked):
    write_mcap(tmp_path / "a.mcap", imu(1000))
    channel = hf.load(tmp_path / "a.mcap").channels["/imu"].select("gyro")
    unpacked.clear()
    assert channel[600:610].to_numpy()[:, 0].tolist() == list(range(600, 610))
    assert channel[605][0] == 605
    assert len(unpacked) <= 3
    assert channel.to_numpy()[:, 0].tolist() == list(range(1000))


@pytest.mark.parametrize("cached", [False, True])
@pytest.mark.parametrize("align", [False, True])
def test_an_export_unpacks_a_log_once_for_all_topics(
    tmp_path, monkeypatch, unpacked, align, cached
):
    monkeypatch.setattr(signal_tables, "_MESSAGES_OF_EACH", 16)
    monkeypatch.setattr(signal_tables, "_BATCH_BYTES", 2**16)
    monkeypatch.setattr(topic_table, "LARGE_BYTES", 0 if cached else 2**40)
    topics = [imu(60, f"/imu{n}") for n in range(12)]
    for n, messages in enumerate(topics):
        for sent in messages:
            sent.fields["angular_velocity"]["y"] = n
    write_mcap(tmp_path / "a.mcap", by_time(*topics))
    for attempt in range(2):
        frame = hf.load(tmp_path / "a.mcap")
        unpacked.clear()
        out = hf.load(hf.export(frame, tmp_path / f"{attempt}.hframe", align=align).path)
        assert len(unpacked) <= (0 if cached and attempt else 90)  # There are 66 chunks.
        for n in range(12):
            gyro = out.channels[f"/imu{n}"].select("gyro").to_numpy()
            assert gyro.tolist() == [[row, n, 3] for row in range(60)]


READING_ALL_TOPICS = {
    "folder": lambda frame, out: hf.export(frame, out, "folder", align=False),
    "euroc": lambda frame, out: hf.export(frame, out, "euroc"),
    "idle": lambda frame, out: idle_stretches(frame),
    "clocks": lambda frame, out: hf.estimate_offsets(frame),
    "latencies": lambda frame, out: joint_latencies(frame),
    "windows": lambda frame, out: list(hf.WindowDataset(frame, samples=20)),
}


@pytest.mark.parametrize("work", READING_ALL_TOPICS)
def test_reading_all_topics_unpacks_a_log_about_once(tmp_path, monkeypatch, unpacked, work):
    monkeypatch.setattr(signal_tables, "_MESSAGES_OF_EACH", 16)
    monkeypatch.setattr(signal_tables, "_BATCH_BYTES", 2**16)
    names = [f"/arm/{n}/{side}" for n in range(6) for side in ("command", "state")]
    write_mcap(tmp_path / "a.mcap", by_time(*(imu(60, name) for name in names)))
    frame = hf.load(tmp_path / "a.mcap")
    unpacked.clear()
    READING_ALL_TOPICS[work](frame, tmp_path / "out")
    assert 0 < len(unpacked) <= 90  # There are 57 chunks.


def test_transforms_read_in_bulk_are_the_texts_of_their_messages(tmp_path):
    def edges(n):
        child = '100% "wheel" é' if n % 3 else "base"
        return [transform(START + n * MS, "odom", child, [n / 7, np.nan, 1e300][n % 7 % 3])][
            : n % 5
        ]

    sent = [
        Sent("/tf", "tf2_msgs/TFMessage", START + n * MS, {"transforms": edges(n)})
        for n in range(40)
    ]
    write_mcap(tmp_path / "a.mcap", sent)
    channel = hf.load(tmp_path / "a.mcap", clock="receive").channels["/tf"]
    assert channel.to_numpy().tolist() == list(channel)
    assert json.loads(channel.to_numpy()[1])["transforms"][0]["child_frame_id"] == '100% "wheel" é'
    held = channel.samples.take(np.array([-1, 7, 7, 2])).array().tolist()
    assert held == [None, channel[7], channel[7], channel[2]]


@pytest.mark.parametrize("seed", range(6))
def test_guessed_matches_are_those_of_a_search(monkeypatch, seed):
    rng = np.random.default_rng(seed)
    steps = rng.choice([0, 900, 1000, 1100, 5 * 10**9], 3000, p=[0.02, 0.3, 0.378, 0.3, 0.002])
    timestamps = START + np.cumsum(steps * rng.integers(1, 1 + seed % 3 + 1, 3000))
    targets = np.sort(rng.choice(timestamps, 2000) + rng.integers(-2, 3, 2000) * 500)
    targets = np.r_[[START - 10**12] * 70, targets, [timestamps[-1] + 5] * 70]
    monkeypatch.setattr(matching, "_BLOCK", 256)
    nearest = matching.match(timestamps, targets, "nearest")
    assert nearest.index.tolist() == [matching.closest(timestamps, t) for t in targets.tolist()]
    assert nearest.error_ns.tolist() == (timestamps[nearest.index] - targets).tolist()
    latest = np.maximum(timestamps.searchsorted(targets, "right") - 1, 0).tolist()
    assert matching.match(timestamps, targets, "hold").index.tolist() == latest
    assert nearest.left().tolist() == latest


def test_nan_rows_are_found_across_blocks(monkeypatch):
    monkeypatch.setattr(samples, "_VALUES_AT_ONCE", 12)
    values = np.ones((12, 3))
    assert nan_rows(samples.ArraySamples(values)) is None
    values[:, 0] = np.nan
    assert not nan_rows(samples.ArraySamples(values)).any()
    values[4:8, 1] = values[10, 2] = np.nan
    assert np.flatnonzero(nan_rows(samples.ArraySamples(values))).tolist() == [4, 5, 6, 7, 10]


def test_a_slow_table_keeps_no_other_table_waiting():
    started, released = threading.Event(), threading.Event()
    calls = []

    def slowly():
        calls.append(1)
        started.set()
        return np.full(1, released.wait(5))

    slow = samples.DeferredSamples(1, (), bool, slowly)
    quick = samples.DeferredSamples(1, (), float, lambda: np.ones(1))
    with ThreadPoolExecutor(2) as pool:
        first = pool.submit(slow.array)
        started.wait(5)
        second = pool.submit(slow.array)
        assert quick.array().tolist() == [1]
        released.set()
        assert first.result().tolist() == second.result().tolist() == [True]
    assert len(calls) == 1


def test_a_held_sample_is_read_from_its_file_once(tmp_path, monkeypatch):
    for n in range(3):
        np.save(tmp_path / f"{n}.npy", np.full(2, n, float))
    frame = hf.load(tmp_path, rate=1)
    files, read = [], sources.file_bytes
    monkeypatch.setattr(sources, "file_bytes", lambda path: (files.append(path), read(path))[1])
    (held,) = frame.align(np.arange(-1, 30) / 10, method="hold").channels.values()
    np.testing.assert_array_equal(held.to_numpy()[:, 0], np.r_[np.nan, np.arange(30) // 10])
    assert len(files) == 3


def test_episodes_of_different_widths_each_stack_their_own_samples(tmp_path):
    frames = {
        name: hf.Hyperframe({"a": hf.Channel(VALUES[:9, :width, None], sample_rate=10)})
        for name, width in (("narrow", 2), ("wide", 3))
    }
    hf.save(frames, tmp_path / "a.hframe")
    frame = hf.load(tmp_path / "a.hframe", episode="narrow")
    expected = VALUES[:9, :2, None]
    assert frame.channels["a"].to_numpy().shape == expected.shape
    for method in ("nearest", "linear"):
        aligned = frame.align([0.1, 0.3], method=method).channels["a"].to_numpy()
        np.testing.assert_array_equal(aligned, expected[[1, 3]])
    np.testing.assert_array_equal(frame.channels["a"][2:5].to_numpy(), expected[2:5])


@pytest.mark.parametrize("kind", ["hdf5", "zarr", "npz", "own"])
def test_a_frame_over_an_open_file_can_be_deep_copied(tmp_path, kind):
    channel = copy.deepcopy(chunked_table(tmp_path, kind)).channels["a"]
    np.testing.assert_array_equal(channel[3:9].to_numpy(), VALUES[3:9])
    np.testing.assert_array_equal(channel.to_numpy(), VALUES)


def test_a_log_can_be_deep_copied(tmp_path):
    write_mcap(tmp_path / "a.mcap", imu(50))
    frame = hf.load(tmp_path / "a.mcap")
    copied = copy.deepcopy(frame).channels["/imu"]
    np.testing.assert_array_equal(copied[3:9].to_numpy(), frame.channels["/imu"][3:9].to_numpy())
    np.testing.assert_array_equal(copied.to_numpy(), frame.channels["/imu"].to_numpy())


def test_one_row_of_a_damaged_uncompressed_chunk_is_empty(tmp_path, monkeypatch):
    monkeypatch.setattr("hfcore.readers.logs.log.LARGE_BYTES", 0)  # Not checked at opening.
    monkeypatch.setattr(chunks, "_SPARSE_BYTES", 1000)
    write_mcap(path := tmp_path / "a.mcap", imu(1000), compression=CompressionType.NONE)
    path.write_bytes(path.read_bytes().replace(struct.pack("<d", 600), struct.pack("<d", 7)))
    gyro = hf.load(path, clock="receive").channels["/imu"].select("gyro")
    assert np.isnan(gyro[[100, 600]].to_numpy()[1]).all()
    assert gyro[700:701].to_numpy()[0, 0] == 700

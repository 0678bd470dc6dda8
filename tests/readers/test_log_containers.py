"""MCAP files and bags: whole, split, damaged and cached."""

import multiprocessing
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import zstandard
from mcap.writer import CompressionType, IndexType
from support.log_files import MS, START, Sent, by_time, imu, write_bag, write_db3, write_mcap
from support.reader_findings import said

import hfcore as hf
from hfcore.errors import CancelledError
from hfcore.readers.loading import opens_slowly
from hfcore.readers.logs import capture, compression, log, reader
from hfcore.storage.files import user_folder

COUNT = 120
NO_SUMMARY = {
    "index_types": IndexType.NONE,
    "repeat_channels": False,
    "repeat_schemas": False,
    "use_statistics": False,
    "use_summary_offsets": False,
}
WRITERS = {
    "zstd": lambda d, m: write_mcap(d / "a.mcap", m),
    "lz4": lambda d, m: write_mcap(d / "a.mcap", m, compression=CompressionType.LZ4),
    "plain": lambda d, m: write_mcap(d / "a.mcap", m, compression=CompressionType.NONE),
    "ros1": lambda d, m: write_mcap(d / "a.mcap", m, ros=1),
    "big-endian": lambda d, m: write_mcap(d / "a.mcap", m, little_endian=False),
    "no chunks": lambda d, m: write_mcap(d / "a.mcap", m, use_chunking=False),
    "no summary": lambda d, m: write_mcap(d / "a.mcap", m, **NO_SUMMARY),
    "no message index": lambda d, m: write_mcap(d / "a.mcap", m, index_types=IndexType.CHUNK),
    "no channels in summary": lambda d, m: write_mcap(d / "a.mcap", m, repeat_channels=False),
    "each message zipped": lambda d, m: write_mcap(d / "a.mcap", m, change=zstandard.compress),
    "bag": lambda d, m: write_bag(d / "a.bag", m),
    "bag bz2": lambda d, m: write_bag(d / "a.bag", m, "BZ2"),
    "bag lz4": lambda d, m: write_bag(d / "a.bag", m, "LZ4"),
    "sqlite": lambda d, m: write_db3(d / "a.db3", m),
}


def check_imu(channel, count=COUNT):
    assert np.array_equal(channel.timestamps_ns, START + 10 * MS * np.arange(count))
    assert np.array_equal(channel.receive_time_ns, channel.timestamps_ns + 4 * MS)
    assert np.array_equal(channel.select("gyro").to_numpy(), [[n, 2, 3] for n in range(count)])


@pytest.mark.parametrize("kind", WRITERS)
def test_every_container_gives_the_same_recording(tmp_path, kind):
    path = WRITERS[kind](tmp_path, by_time(imu(COUNT), imu(7, "/other")))
    frame = hf.load(path.rename(tmp_path / "no suffix"))
    check_imu(frame.channels["/imu"])
    check_imu(frame.channels["/other"], 7)
    assert said(frame) == ""
    assert [file.name for file in tmp_path.iterdir()] == ["no suffix"]


@pytest.mark.parametrize("kind", ["zstd", "plain", "no chunks", "bag", "bag lz4", "sqlite"])
def test_a_log_cut_short_gives_what_is_there_and_says_so(tmp_path, kind):
    path = WRITERS[kind](tmp_path, imu(400))
    data = path.read_bytes()
    for share in (0.4, 0.55, 0.7):
        path.write_bytes(data[: int(len(data) * share) // 4096 * 4096])
        frame = hf.load(path)
        assert 60 < len(frame.channels["/imu"]) < 400
        check_imu(frame.channels["/imu"], len(frame.channels["/imu"]))
        assert "cut short" in said(frame, "unreadable")


def test_a_bag_whose_recorder_died_has_an_open_chunk_and_no_index(tmp_path):
    data = bytearray(write_bag(tmp_path / "a.bag", imu(4)).read_bytes())
    sizes = data.index(b"size=", 4096) + 5
    stop = data.index(b"\x04\0\0\0op=\x04") - 4
    data[sizes : sizes + 8] = bytes(8)
    (tmp_path / "a.bag.active").write_bytes(data[:stop])
    check_imu(hf.load(tmp_path / "a.bag.active").channels["/imu"], 4)


def test_a_bad_index_in_a_bag_loses_no_message(tmp_path):
    path = write_bag(tmp_path / "a.bag", imu(COUNT))
    data = bytearray(path.read_bytes())
    at = data.index(b"\x04\0\0\0op=\x04")
    data[at - 4 : at + 30] = b"\xff" * 34
    path.write_bytes(data)
    frame = hf.load(path)
    check_imu(frame.channels["/imu"])
    assert "damaged index" in said(frame)


def test_a_damaged_chunk_keeps_its_timestamps_and_spares_the_rest(tmp_path):
    path = write_mcap(tmp_path / "a.mcap", imu(COUNT))
    data = bytearray(path.read_bytes())
    at = data.index(compression.ZSTD_MAGIC, len(data) // 3)
    data[at : at + 4] = bytes(4)
    path.write_bytes(data)
    frame = hf.load(path)
    channel = frame.channels["/imu"]
    assert np.array_equal(channel.timestamps_ns, START + 10 * MS * np.arange(COUNT))
    assert 0 < np.isnan(channel.to_numpy()[:, 0]).sum() < 20
    assert "damaged messages" in said(frame)


@pytest.mark.parametrize("kind", ["zstd", "plain", "no summary", "bag", "sqlite"])
def test_garbage_anywhere_gives_a_recording_or_a_refusal(tmp_path, kind):
    path = WRITERS[kind](tmp_path, imu(30))
    data, random = path.read_bytes(), np.random.default_rng(0)
    for at in random.integers(0, len(data) - 8, 25).tolist():
        path.write_bytes(data[:at] + b"\xff\xff\xff\xff\xff\xff\xff\x7f" + data[at + 8 :])
        try:
            frame = hf.load(path)
        except hf.HyperframeError as error:
            assert path.name in str(error) and "\n" not in str(error)
            continue
        for channel in frame.channels.values():
            channel.to_numpy()


@pytest.mark.parametrize("suffix", ["mcap", "db3"])
def test_a_split_bag_is_one_recording(tmp_path, suffix):
    folder, messages = tmp_path / "run", imu(COUNT)
    folder.mkdir()
    write = write_mcap if suffix == "mcap" else write_db3
    for n in range(12):
        write(folder / f"run_{n}.{suffix}", messages[10 * n : 10 * n + 10])
    check_imu(hf.load(folder).channels["/imu"])
    listed = "".join(f"    - run_{n}.{suffix}\n" for n in range(13))
    text = f"rosbag2_bagfile_information:\n  relative_file_paths:\n{listed}  version: 5\n"
    (folder / "metadata.yaml").write_text(text)
    frame = hf.load(folder / "metadata.yaml")
    check_imu(frame.channels["/imu"])
    assert f"lacks run_12.{suffix}" in said(frame)


def test_a_bag_compressed_as_a_whole(tmp_path):
    plain = write_db3(tmp_path / "a.db3", imu(COUNT))
    (tmp_path / "b.db3.zstd").write_bytes(zstandard.compress(plain.read_bytes()))
    check_imu(hf.load(tmp_path / "b.db3.zstd").channels["/imu"])


def test_messages_left_in_the_write_ahead_log_are_read_and_nothing_is_written(tmp_path):
    database, folder = write_db3(tmp_path / "a.db3", imu(COUNT), wal=True), tmp_path / "bag"
    folder.mkdir()
    for name in ("a.db3", "a.db3-wal"):
        shutil.copy(tmp_path / name, folder)
    database.close()
    before = {file: file.read_bytes() for file in folder.iterdir()}
    check_imu(hf.load(folder).channels["/imu"])
    assert {file: file.read_bytes() for file in folder.iterdir()} == before


def test_without_definitions_standard_types_work_and_others_are_listed(tmp_path):
    custom = Sent("/wheel", "acme/Wheel", START, {"side": 1})
    frame = hf.load(write_db3(tmp_path / "a.db3", [custom, *imu(COUNT)]))
    assert list(frame.channels) == ["/imu"]
    assert "/wheel was skipped: the log has no definition of acme/msg/Wheel" in said(frame)


def test_hundreds_of_topics_open_without_decoding_their_values(tmp_path):
    messages = by_time(*(imu(3, f"/unit{n}/imu") for n in range(300)))
    frame = hf.load(write_db3(tmp_path / "a.db3", messages))
    assert len(frame.channels) == 300
    assert not any(channel.samples.in_memory for channel in frame.channels.values())


@pytest.fixture
def large(tmp_path, monkeypatch):
    """A small log that is treated as a large one."""
    for module, name in ((log, "CACHED_BYTES"), (capture, "CACHED_BYTES"), (reader, "LARGE_BYTES")):
        monkeypatch.setattr(module, name, 0)
    return write_mcap(tmp_path / "a.mcap", imu(COUNT))


def test_capture_times_are_read_once_and_then_mapped(large, monkeypatch):
    hf.load(large, clock="receive")
    assert opens_slowly(large)
    hf.load(large)
    assert not opens_slowly(large)
    monkeypatch.delattr(capture, "_read")
    channel = hf.load(large).channels["/imu"]
    check_imu(channel)
    assert not channel.timebase.placed.flags.owndata


def test_a_damaged_stale_or_unwritable_cache_is_harmless(large, tmp_path, monkeypatch):
    hf.load(large)
    for spoil in (lambda data: data[:-9] + b"x" * 9, lambda data: data[:50], lambda data: b""):
        for file in (user_folder("cache") / "readers").iterdir():
            data = spoil(file.read_bytes())
            file.unlink()
            file.write_bytes(data)
        check_imu(hf.load(large).channels["/imu"])
    check_imu(hf.load(write_mcap(large, imu(50))).channels["/imu"], 50)
    monkeypatch.setenv("HFVIEWER_HOME", str(large))
    check_imu(hf.load(large).channels["/imu"], 50)


def test_the_pass_can_be_cancelled(large):
    def cancel(done, total):
        raise CancelledError("Stopped.")

    hf.load(large, clock="receive")
    with pytest.raises(CancelledError):
        hf.load(large, progress=cancel)
    assert opens_slowly(large)


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("kind", ["zstd", "sqlite"])
def test_threads_and_forks_read_at_once(tmp_path, kind):
    notes = [Sent("/note", "std_msgs/String", START + n, {"data": str(n) * 99}) for n in range(200)]
    channel = hf.load(WRITERS[kind](tmp_path, notes)).channels["/note"]
    expected = [str(n) * 99 for n in range(200)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(channel.__getitem__, range(200))) == expected
    if "fork" in multiprocessing.get_all_start_methods():
        child = multiprocessing.get_context("fork").Process(
            target=lambda: np.testing.assert_equal(list(channel), expected)
        )
        child.start()
        child.join()
        assert child.exitcode == 0

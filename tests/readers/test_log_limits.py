"""Logs that fail their checksums, declare absurd sizes, or change while they are open."""

import struct
import sys

import numpy as np
import pytest
import zstandard
from mcap.writer import CompressionType, Writer
from support.log_files import START, Sent, imu, write_bag, write_db3, write_mcap
from support.reader_findings import said

import hfcore as hf
from hfcore.model import source_file
from hfcore.readers.logs import compression, log


def with_one_value_changed(path, **options):
    write_mcap(path, imu(120), compression=CompressionType.NONE, **options)
    path.write_bytes(path.read_bytes().replace(struct.pack("<d", 60), struct.pack("<d", 99)))
    return path


@pytest.mark.parametrize("large", [False, True])
def test_a_chunk_that_fails_its_checksum_is_empty(tmp_path, monkeypatch, large):
    if large:
        monkeypatch.setattr(log, "LARGE_BYTES", 0)
    frame = hf.load(with_one_value_changed(tmp_path / "a.mcap"))
    values = frame.channels["/imu"].to_numpy()[:, 0]
    lost = np.isnan(values)
    assert lost[60] and lost.sum() < 20 and np.array_equal(values[~lost], np.flatnonzero(~lost))
    assert large or "1 chunk with a wrong checksum" in said(frame)


def test_messages_outside_chunks_have_the_checksum_of_the_whole_file(tmp_path):
    options = {"use_chunking": False, "enable_data_crcs": True}
    assert said(hf.load(write_mcap(tmp_path / "a.mcap", imu(9), **options))) == ""
    assert "fails its checksum" in said(
        hf.load(with_one_value_changed(tmp_path / "b.mcap", **options))
    )


def test_a_summary_that_fails_its_checksum_is_not_used(tmp_path):
    path = write_mcap(tmp_path / "a.mcap", imu(9))
    before, _, after = path.read_bytes().rpartition(b"/imu")
    path.write_bytes(before + b"/emu" + after)
    assert list(hf.load(path).channels) == ["/imu"]


def test_attachments_and_unlisted_parts_are_named(tmp_path):
    write_mcap(tmp_path / "run_0.mcap", imu(3))
    write_mcap(tmp_path / "run_2.mcap", imu(3))
    with (tmp_path / "run_1.mcap").open("wb") as file:
        writer = Writer(file)
        writer.start()
        writer.add_attachment(START, START, "lens.yaml", "text/yaml", b"k: 1")
        writer.finish()
    listed = "  relative_file_paths: [run_0.mcap, run_1.mcap]\n"
    (tmp_path / "metadata.yaml").write_text(f"rosbag2_bagfile_information:\n{listed}")
    assert "1 attachment, left out (lens.yaml)" in said(hf.load(tmp_path))
    assert "does not list run_2.mcap" in said(hf.load(tmp_path))


def test_aliases_in_a_bags_metadata_are_limited(tmp_path):
    write_mcap(tmp_path / "run_0.mcap", imu(3))
    nest = "".join(f"    - &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]\n" for n in range(10))
    text = f"rosbag2_bagfile_information:\n  relative_file_paths:\n    - &a0 x\n{nest}"
    (tmp_path / "metadata.yaml").write_text(text)
    with pytest.raises(hf.HyperframeError, match=r"metadata\.yaml.*aliases"):
        hf.load(tmp_path)


def test_what_unpacks_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(compression, "ALWAYS_UNPACKED_BYTES", 2**16)

    def padded(data):
        return data + bytes(2**20)

    chunk = write_mcap(tmp_path / "a.mcap", imu(1), change=padded)
    message = write_mcap(
        tmp_path / "b.mcap", imu(1), change=lambda d: zstandard.compress(padded(d))
    )
    whole = tmp_path / "c.db3.zstd"
    whole.write_bytes(
        zstandard.compress(write_db3(tmp_path / "d.db3", imu(1)).read_bytes() + bytes(2**23))
    )
    for path in (chunk, message, whole):
        with pytest.raises(hf.HyperframeError, match=rf"{path.name}.*limit"):
            hf.load(path)


def test_a_depth_image_past_the_limit_is_refused(tmp_path):
    data = struct.pack("<iffIII", 0, 1, 0, 2**14, 2**13, 0)
    fields = {"format": "16UC1; compressedDepth rvl", "data": data}
    path = write_mcap(
        tmp_path / "a.mcap", [Sent("/d", "sensor_msgs/CompressedImage", START, fields)]
    )
    with pytest.raises(hf.HyperframeError, match="16,384×8,192 is over the limit"):
        hf.load(path)


@pytest.mark.parametrize("write", [write_mcap, write_bag, write_db3])
@pytest.mark.parametrize("count", [5, 300])
def test_a_log_that_is_rewritten_while_open_gives_an_error(tmp_path, write, count):
    notes = [Sent("/note", "std_msgs/String", START + n, {"data": "x"}) for n in range(9)]
    path = write(tmp_path / "a.log", [*notes, *imu(120)])
    channels = hf.load(path).channels
    path.write_bytes(write(tmp_path / "b.log", imu(count, "/other")).read_bytes())
    for read in (channels["/imu"].to_numpy, lambda: channels["/note"][3]):
        with pytest.raises(hf.HyperframeError, match=r"a\.log") as error:
            read()
        assert error.value.code == "source_changed"


def test_a_log_that_grows_keeps_reading_and_one_that_is_gone_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr(source_file, "_MOST_HELD", 0)
    path = write_mcap(
        tmp_path / "a.mcap", imu(120) + imu(9, "/other"), compression=CompressionType.NONE
    )
    data = path.read_bytes()
    path.write_bytes(data[:-100])
    channels = hf.load(path).channels
    path.write_bytes(data)
    assert channels["/imu"].to_numpy()[:, 0].tolist() == list(range(120))
    path.unlink()
    with pytest.raises(hf.HyperframeError, match="moved or deleted"):
        channels["/other"].to_numpy()


@pytest.mark.skipif(sys.platform == "win32", reason="open files cannot be renamed")
@pytest.mark.parametrize("write", [write_mcap, write_bag, write_db3])
def test_a_log_that_is_moved_keeps_reading_and_is_still_watched(tmp_path, monkeypatch, write):
    monkeypatch.setattr(source_file, "_MOST_HELD", 10**6)
    path = write(tmp_path / "a.log", imu(120) + imu(9, "/other"))
    channels = hf.load(path).channels
    moved = path.rename(tmp_path / "b.log")
    assert channels["/imu"].to_numpy()[:, 0].tolist() == list(range(120))
    if write is not write_db3:
        moved.write_bytes(b"shorter")
        with pytest.raises(hf.HyperframeError, match="changed"):
            channels["/other"].to_numpy()

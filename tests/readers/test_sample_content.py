"""The bytes and file names by which a sample is found again after its source changed."""

import av
import numpy as np
import pytest
from support.video_files import number_of, remux, write_video

import hfcore as hf
from hfcore.readers.video import movie


def contents(path):
    """Each frame's content, by the number that the frame shows."""
    (channel,) = hf.load(path, rate=30).channels.values()
    return {number_of(channel[n]): channel.samples.content(n) for n in range(len(channel))}


@pytest.mark.parametrize(
    ("codec", "names"),
    [
        ("libx264", ["b.mkv", "c.ts", "d.mov", "e.flv"]),
        ("libx265", ["b.mkv", "c.ts"]),
        ("mpeg4", ["b.avi", "c.mkv"]),
        ("mpeg2video", ["b.ts"]),
        ("libvpx-vp9", ["b.webm"]),
        ("libsvtav1", ["b.mkv", "c.ivf"]),
    ],
)
def test_a_frame_keeps_its_content_in_another_container(tmp_path, codec, names):
    source = write_video(tmp_path / "a.mp4", range(30), codec=codec)
    before = contents(source)
    assert len(set(before.values())) == 30
    for name in names:
        assert contents(remux(source, tmp_path / name)) == before


def test_a_frame_keeps_its_content_when_the_start_is_trimmed(tmp_path):
    source = write_video(tmp_path / "a.mp4", range(40))
    before, after = contents(source), contents(remux(source, tmp_path / "b.mkv", skip=5))
    assert after == {number: before[number] for number in range(12, 40)}


def test_content_needs_one_pass_in_order_and_is_the_same_out_of_order(tmp_path, monkeypatch):
    samples = hf.load(write_video(tmp_path / "a.mp4", range(40))).channels["a"].samples
    opened = []
    monkeypatch.setattr(movie, "open_container", lambda p: opened.append(p) or av.open(str(p)))
    monkeypatch.setattr(movie.Movie, "decode_from", None)
    in_order = [samples.content(n) for n in range(40)]
    assert len(opened) == 1
    for n in np.random.default_rng(0).permutation(40).tolist():
        assert samples.content(n) == in_order[n]


@pytest.mark.parametrize("name", ["a.avi", "a.h264"])
def test_reordered_frames_without_times_never_get_another_frames_content(tmp_path, name):
    assert set(contents(write_video(tmp_path / name, range(20))).values()) == {None}


@pytest.mark.parametrize("shape", [(20, 3), (7,)])
def test_arrays_and_point_clouds_in_a_folder_give_their_file(tmp_path, shape):
    for n in range(3):
        np.save(tmp_path / f"scan_{n}.npy", np.full(shape, n, "f4"))
    (channel,) = hf.load(tmp_path, rate=10).channels.values()
    assert channel[1:].samples.file_name(1) == "scan_2.npy"
    assert channel[1:].samples.content(1) == (tmp_path / "scan_2.npy").read_bytes()

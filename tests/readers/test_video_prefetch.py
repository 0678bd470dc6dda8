"""Decoding earlier frames ahead of a reader that goes backwards."""

from fractions import Fraction

import av
import numpy as np
import pytest
from support.log_files import MS, START, Sent, write_mcap
from support.video_files import number_of, packets, write_video

import hfcore as hf
from hfcore.readers.video import frames, prefetch
from hfcore.readers.video.prefetch import ReversePrefetcher, video_frame_of

HELD_FRAMES = 12


@pytest.fixture(autouse=True)
def little_room(monkeypatch):
    """A GOP of 12 then takes two passes."""
    monkeypatch.setattr(frames, "CACHED_BYTES", 0)
    monkeypatch.setattr(prefetch, "_MOST_FRAMES", HELD_FRAMES)
    monkeypatch.setattr(prefetch, "_SHORT_GOP", 0)


@pytest.fixture
def on_demand(monkeypatch):
    """The frames that a read had to decode itself."""
    indexes, decode = [], frames.VideoFrames._decode_up_to

    def noted(video, cursor, index):
        indexes.append(index)
        return decode(video, cursor, index)

    monkeypatch.setattr(frames.VideoFrames, "_decode_up_to", noted)
    return indexes


def only_camera(path, **options):
    return next(c for c in hf.load(path, **options).channels.values() if c.kind == "image")


def read_backwards(channel, rows):
    prefetcher = ReversePrefetcher(video_frame_of(channel.samples, rows[0])[0])
    for row in rows:
        yield channel[row]
        while prefetcher.follow(video_frame_of(channel.samples, row)[1], "backwards"):
            pass
        # Beside the frame that is shown, a pass may give one sooner than was expected.
        assert len(prefetcher._frames) <= HELD_FRAMES + 2


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi", "a.ts", "a.h264"])
def test_only_the_first_frame_is_decoded_on_demand(tmp_path, on_demand, name):
    channel = only_camera(write_video(tmp_path / name, range(50)), rate=30)
    on_demand.clear()
    rows = range(49, -1, -1)
    assert list(map(number_of, read_backwards(channel, rows))) == list(rows)
    assert on_demand == [49]


def test_frames_that_are_scaled_keep_their_colours(tmp_path):
    """Scaling depends on the chroma location, which a new frame would lack."""
    with av.open(str(tmp_path / "a.mp4"), "w") as container:
        stream = container.add_stream("libx264", 30, width=64, height=48)
        stream.codec_context.sample_aspect_ratio = Fraction(2)
        for noise in np.random.default_rng(0).integers(0, 256, (20, 48, 64, 3), np.uint8):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(noise, "rgb24")))
        container.mux(stream.encode())
    channel = only_camera(tmp_path / "a.mp4")
    forwards = [channel[row] for row in range(20)]
    assert all(map(np.array_equal, read_backwards(channel, range(19, -1, -1)), forwards[::-1]))


def test_a_part_of_a_video_in_a_log_is_prefetched(tmp_path, on_demand):
    sent = [
        Sent("/v", "foxglove_msgs/CompressedVideo", START + n * MS, {"data": p, "format": "h264"})
        for n, p in enumerate(packets(range(30), "libx264"))
    ]
    channel = only_camera(write_mcap(tmp_path / "a.mcap", sent), clock="receive")[5:]
    on_demand.clear()
    rows = range(24, -1, -2)
    assert [number_of(image) - 5 for image in read_backwards(channel, rows)] == list(rows)
    assert on_demand == [29]


def test_a_read_finishes_the_pass_that_has_its_frame(tmp_path, on_demand, monkeypatch):
    channel = only_camera(write_video(tmp_path / "a.mp4", range(30)))
    prefetcher = ReversePrefetcher(channel.samples.frames)
    monkeypatch.setattr(prefetch, "_READY_FRAMES", 0)
    assert number_of(channel[24]) == 24
    assert not prefetcher.follow(24, "unknown") and not prefetcher._frames.get(23)
    assert number_of(channel[23]) == 23 and 23 not in on_demand


def test_turning_round_ends_the_pass_and_dropping_the_prefetcher_frees_it(tmp_path, on_demand):
    channel = only_camera(write_video(tmp_path / "a.mp4", range(30)))
    prefetcher = ReversePrefetcher(channel.samples.frames)
    assert number_of(channel[24]) == 24
    while prefetcher.follow(24, "backwards"):
        pass
    assert prefetcher._pass is not None
    assert not prefetcher.follow(25, "forwards") and prefetcher._pass is None
    del prefetcher
    assert number_of(channel[23]) == 23 and 23 in on_demand


def test_videos_share_the_memory(tmp_path, monkeypatch):
    channels = [only_camera(write_video(tmp_path / f"{n}.mp4", range(30))) for n in "ab"]
    prefetchers = [ReversePrefetcher(channel.samples.frames) for channel in channels]
    assert channels[0][29] is not None
    size = frames.frame_bytes(prefetchers[0].video.cached_frames()[29])
    monkeypatch.setattr(prefetch, "PREFETCHED_BYTES", 16 * size)
    for row in range(29, 0, -1):
        for channel, prefetcher in zip(channels, prefetchers, strict=True):
            assert number_of(channel[row]) == row
            while prefetcher.follow(row, "backwards"):
                pass
    assert all(0 < len(prefetcher._frames) <= 8 + 2 for prefetcher in prefetchers)


def test_a_frame_that_does_not_decode_is_not_tried_again(tmp_path, monkeypatch):
    channel = only_camera(write_video(tmp_path / "a.mp4", range(30)))
    video = channel.samples.frames
    decode = video.decode_from
    monkeypatch.setattr(video, "decode_from", lambda *a: (f for f in decode(*a) if f[0] != 20))
    images = list(read_backwards(channel, range(29, 9, -1)))
    assert images.pop(9) is None
    assert list(map(number_of, images)) == [n for n in range(29, 9, -1) if n != 20]


@pytest.mark.parametrize("name", ["video-decord/video_90.mov", "video-mediabunny/cursed-vfr.mp4"])
def test_real_videos_equal_a_forward_decode(real, name):
    channel = only_camera(real / "video" / name)
    with av.open(str(real / "video" / name)) as container:
        decoded = zip(range(min(len(channel), 40)), container.decode(video=0), strict=False)
        plain = [np.rot90(f.to_ndarray(format="rgb24"), f.rotation // 90) for _, f in decoded]
    images = read_backwards(channel, range(len(plain) - 1, -1, -1))
    assert all(map(np.array_equal, images, reversed(plain)))

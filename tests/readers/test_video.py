"""Video files: exact frames, their own times, and sound."""

import av
import numpy as np
import pytest
from support.reader_findings import said
from support.video_files import number_of, numbered, remux, write_flat_video, write_video

import hfcore as hf
from hfcore.readers.caches import LruCache
from hfcore.readers.video import frames, movie

TIMES_MS = (500 + np.cumsum(np.tile([20, 33, 70, 41], 10))).tolist()


@pytest.fixture
def uncached(monkeypatch):
    monkeypatch.setattr(frames, "CACHED_BYTES", 0)


@pytest.mark.parametrize(
    ("name", "codec"),
    [("a.mp4", "libx264"), ("a.mov", "mpeg4"), ("a.mkv", "libx264"), ("a.webm", "libvpx-vp9")],
)
def test_frames_have_their_own_times_and_a_seek_equals_decoding_in_turn(
    tmp_path, uncached, name, codec
):
    path = write_video(tmp_path / name, range(40), times_ms=TIMES_MS, codec=codec)
    with av.open(str(path)) as container:
        in_turn = [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]
    channel = hf.load(path.rename(tmp_path / "a")).channels["a"]
    assert channel.timestamps_ns.tolist() == [ms * 10**6 for ms in TIMES_MS]
    for index in np.random.default_rng(0).permutation(40).tolist():
        assert np.array_equal(channel[index], in_turn[index])


@pytest.mark.parametrize("name", ["a.avi", "a.ts", "a.h264"])
def test_containers_with_poor_times_still_give_the_right_frame(tmp_path, uncached, name):
    frame = hf.load(write_video(tmp_path / name, range(40)), rate=30)
    channel = frame.channels["a"]
    assert len(channel) == 40 and channel.sample_rate == pytest.approx(30)
    order = [39, 0, 25, 24, 23, 11, 12, 13, 37, 35]
    assert [number_of(channel[index]) for index in order] == order


def test_stepping_backwards_decodes_each_stretch_once(tmp_path, monkeypatch):
    channel = hf.load(write_video(tmp_path / "a.mp4", range(48))).channels["a"]
    starts, decode = [], movie.Movie.decode_from
    monkeypatch.setattr(
        movie.Movie, "decode_from", lambda m, k, w: starts.append(k) or decode(m, k, w)
    )
    assert [number_of(channel[n]) for n in reversed(range(48))] == list(reversed(range(48)))
    assert starts == [36, 24, 12, 0]


def test_cameras_that_step_back_together_share_the_cache(tmp_path, monkeypatch):
    paths = [write_video(tmp_path / f"{name}.mp4", range(12)) for name in "abc"]
    channels = hf.load(paths).channels.values()
    monkeypatch.setattr(frames, "_CURSORS", LruCache(3))
    assert all(channel[0] is not None for channel in channels)
    monkeypatch.setattr(frames, "CACHED_BYTES", 12 * frames._CURSORS.values()[0].frame_bytes)
    starts, decode = [], movie.Movie.decode_from
    monkeypatch.setattr(
        movie.Movie, "decode_from", lambda m, k, w: starts.append(k) or decode(m, k, w)
    )
    for n in reversed(range(12)):
        assert [number_of(channel[n]) for channel in channels] == [n] * 3
    assert len(starts) == 2 * 3


def test_only_a_few_decoders_stay_open(tmp_path):
    data = write_video(tmp_path / "a.mp4", range(5)).read_bytes()
    for n in range(20):
        (tmp_path / f"{n}.mp4").write_bytes(data)
    channels = hf.load([tmp_path / f"{n}.mp4" for n in range(20)]).channels
    assert [number_of(channel[2]) for channel in channels.values()] == [2] * 20
    assert len(frames._CURSORS.values()) == frames.OPEN_DECODERS


@pytest.mark.parametrize("degrees", [90, 180, 270])
def test_a_rotation_flag_is_obeyed_in_image_and_shape(tmp_path, degrees):
    channel = hf.load(write_video(tmp_path / "a.mp4", [3], rotation=degrees)).channels["a"]
    upright = np.rot90(numbered(3), degrees // 90)
    assert channel.shape[1:] == upright.shape
    assert np.abs(channel[0].astype(int) - upright).mean() < 5


def test_wide_pixels_are_made_square(tmp_path):
    channel = hf.load(write_video(tmp_path / "a.mp4", [3], aspect=2)).channels["a"]
    assert channel.shape[1:] == channel[0].shape == (48, 128, 3)


def test_sound_becomes_loudness(tmp_path):
    seconds = np.arange(8000) / 8000
    sound = 0.5 * np.sin(2 * np.pi * 1000 * seconds) * (seconds >= 0.5)
    channel = hf.load(write_video(tmp_path / "a.mkv", range(30), sound=sound)).channels[
        "a/loudness"
    ]
    assert (channel.columns, channel.sample_rate) == (["loudness"], 200)
    expected = np.where(channel.timestamps > 0.5, 0.5 / np.sqrt(2), 0)
    assert np.allclose(channel.to_numpy()[:, 0], expected, atol=0.01)


def test_a_video_cut_short_gives_its_first_frames_or_a_refusal(tmp_path):
    for name in ("a.mkv", "a.mp4"):
        data = write_video(tmp_path / name, range(200)).read_bytes()
        (tmp_path / name).write_bytes(data[: len(data) // 2])
    frame = hf.load(tmp_path / "a.mkv")
    assert 20 < len(frame.channels["a"]) < 200 and number_of(frame.channels["a"][15]) == 15
    assert "cut short" in said(frame)
    with pytest.raises(hf.HyperframeError, match=r"a\.mp4: cannot be read as a video"):
        hf.load(tmp_path / "a.mp4")


def test_a_playlist_is_not_followed(tmp_path):
    write_video(tmp_path / "other.mp4", range(3))
    (tmp_path / "a.mp4").write_text("ffconcat version 1.0\nfile other.mp4\n")
    with pytest.raises(hf.HyperframeError):
        hf.load(tmp_path / "a.mp4")


def test_a_list_beside_the_video_gives_its_frames_their_capture_times(tmp_path):
    write_video(tmp_path / "movie.mp4", range(20))
    timestamps = 812_345_678_901_234 + np.arange(20) * 33_333_411
    rows = "".join(f"{t},{1_700_000_000_000 + 33 * n}\n" for n, t in enumerate(timestamps))
    (tmp_path / "frame_timestamps.txt").write_text("Frame timestamp[ns],Unix time[ms]\n" + rows)
    (tmp_path / "calib.txt").write_text("500 500 320 240\n")
    (name, channel), *others = hf.load(tmp_path).channels.items()
    assert (name, others, channel.timestamps_ns.tolist()) == ("movie", [], timestamps.tolist())
    assert hf.load(tmp_path / "movie.mp4", time_column="none").start_ns == 0


@pytest.mark.parametrize(
    ("name", "count", "warned"), [("a.csv", 20, False), ("a_timestamps.csv", 19, True)]
)
def test_a_table_that_is_no_list_of_its_frames_leaves_a_video_alone(tmp_path, name, count, warned):
    (tmp_path / name).write_text("t,v\n" + "".join(f"{50 + n / 9},{n % 3}\n" for n in range(count)))
    frame = hf.load(write_video(tmp_path / "a.mp4", range(20)))
    assert (frame.start_ns, bool(said(frame, "unreadable"))) == (0, warned)


@pytest.mark.parametrize("full_range", [False, True])
@pytest.mark.parametrize(
    ("matrix", "red", "blue"),
    [("bt709", 0.2126, 0.0722), ("bt470bg", 0.299, 0.114), ("bt2020nc", 0.2627, 0.0593)],
)
def test_colours_follow_the_stated_matrix_and_range(tmp_path, matrix, red, blue, full_range):
    r, g, b = np.array([40, 200, 60]) / 255
    luma = red * r + (1 - red - blue) * g + blue * b
    chroma = np.array([(b - luma) / (2 - 2 * blue), (r - luma) / (2 - 2 * red)])
    yuv = (
        [255 * luma, *128 + 255 * chroma] if full_range else [16 + 219 * luma, *128 + 224 * chroma]
    )
    stated = f"colormatrix={matrix}:range={'full' if full_range else 'limited'}"
    write_flat_video(tmp_path / "a.mp4", [np.rint(4 * np.array(yuv))], "yuv420p10le", stated)
    image = hf.load(tmp_path / "a.mp4").channels["a"][0]
    assert image[32, 32].tolist() == pytest.approx([40, 200, 60], abs=3)


def test_frames_before_the_first_keyframe_are_counted(tmp_path):
    cut = remux(write_video(tmp_path / "a.mp4", range(40)), tmp_path / "b.mkv", skip=5)
    frame = hf.load(cut)
    assert len(frame.channels["b"]) == 28 and "its first 7 frames" in said(frame)


def test_a_rotation_that_is_no_quarter_turn_is_reported(tmp_path):
    assert "last 30°" in said(hf.load(write_video(tmp_path / "a.mp4", [3], rotation=30)))

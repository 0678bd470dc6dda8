"""GoPro telemetry, and other streams of data in a video."""

import struct
from fractions import Fraction

import av
import numpy as np
import pytest
from support.reader_findings import said
from support.video_files import numbered

import hfcore as hf


def entry(key, code, size, data):
    header = struct.pack(">4scBH", key.encode(), code.encode(), size, len(data) // size)
    return header + data + bytes(-len(data) % 4)


def text(key, value):
    return entry(key, "c", 1, value.encode("latin-1"))


def numbers(key, code, dtype, rows):
    rows = np.array(rows, dtype, ndmin=2)
    return entry(key, code, rows[0].nbytes, rows.tobytes())


def stream(*entries, microseconds=None):
    timestamp = b"" if microseconds is None else numbers("STMP", "J", ">u8", microseconds)
    return entry("STRM", "\0", 4, timestamp + b"".join(entries))


def payload(*streams, camera="Camera"):
    return entry("DEVC", "\0", 4, text("DVNM", camera) + b"".join(streams))


def gyro(count=10, axes="", **timing):
    orientation = text("ORIN", axes) if axes else b""
    samples = numbers("GYRO", "s", ">i2", [[10, 20, 30]] * count)
    return stream(orientation, numbers("SCAL", "s", ">i2", 10), samples, **timing)


def load(tmp_path, payloads):
    """A video with a frame and a payload each second."""
    path = tmp_path / "clip.mov"
    with av.open(str(path), "w") as container:
        video = container.add_stream("mpeg4", 1, width=64, height=48)
        data = container.add_stream("mjpeg", 1, width=8, height=8, pix_fmt="yuvj420p")
        for second, content in enumerate(payloads):
            container.mux(video.encode(av.VideoFrame.from_ndarray(numbered(second), "rgb24")))
            packet = av.Packet(content)
            packet.stream, packet.time_base = data, Fraction(1, 1000)
            packet.pts, packet.dts, packet.duration = 1000 * second, 1000 * second, 1000
            container.mux(packet)
        container.mux(video.encode())
    # PyAV cannot write a data track, so a second video track is relabelled as one.
    before, _, track = path.read_bytes().rpartition(b"mhlrvide")
    path.write_bytes(before + b"mhlrmeta" + track.replace(b"jpeg", b"gpmd"))
    return hf.load(path)


@pytest.mark.parametrize(
    ("camera", "axes", "expected"),
    [("Camera", "", [2, 3, 1]), ("Hero6 Black", "", [-2, 1, 3]), ("HERO8", "zxY", [-2, 3, -1])],
)
def test_samples_are_scaled_and_put_in_xyz_order(tmp_path, camera, axes, expected):
    channel = load(tmp_path, [payload(gyro(axes=axes), camera=camera)]).channels["clip/gyro"]
    assert channel[0].tolist() == expected and channel.units == ["rad/s"] * 3
    assert channel.groups == {"gyro": ["x", "y", "z"]} and channel.timestamps[-1] == 0.9


def test_timestamps_count_from_the_first_exposure(tmp_path):
    def at(second):
        start = 500_000_000 + second * 1_000_000
        exposure = stream(numbers("SHUT", "f", ">f4", 0.001), microseconds=start)
        return payload(gyro(microseconds=start - 5000), exposure)

    frame = load(tmp_path, [at(0), at(1), at(2)[:-8], at(3), at(4)])
    seconds = [second + tenth / 10 - 0.005 for second in (0, 1, 3, 4) for tenth in range(10)]
    assert frame.channels["clip/gyro"].timestamps == pytest.approx(seconds)
    assert "1 damaged payload" in said(frame) and "telemetry: SHUT." in said(frame)


def test_without_timestamps_the_samples_run_at_a_steady_rate(tmp_path):
    frame = load(tmp_path, [payload(gyro(count)) for count in (99, 101, 102, 98, 100)])
    assert np.diff(frame.channels["clip/gyro"].timestamps) == pytest.approx(0.01, rel=0.01)


def test_gps_of_both_kinds_is_nan_without_a_fix(tmp_path):
    place, scales = [473977419, 85455938, 488123, 1500, 160], [10**7, 10**7, 1000, 1000, 100]

    def gps5(fix):
        about = numbers("GPSF", "L", ">u4", fix) + numbers("GPSP", "S", ">u2", 150)
        return stream(
            about, numbers("SCAL", "l", ">i4", scales), numbers("GPS5", "l", ">i4", place)
        )

    def gps9(fix):
        scale = numbers("SCAL", "l", ">i4", [*scales, 1, 1000, 100, 1])
        samples = entry("GPS9", "?", 32, struct.pack(">7l2H", *place, 9000, 0, 150, fix))
        return gps5(3) + stream(text("TYPE", "lllllllSS"), scale, samples)

    for gps in (gps5, gps9):
        (folder := tmp_path / gps.__name__).mkdir()
        channel = load(folder, [payload(gps(0)), payload(gps(3))]).channels["clip/gps"]
        assert channel[1].tolist() == [47.3977419, 8.5455938, 488.123, 1.5, 1.6, 1.5, 3]
        assert np.isnan(channel.select("gps")[0]).all()


def test_telemetry_moves_with_a_list_of_frame_times(tmp_path):
    (tmp_path / "clip_timestamps.txt").write_text("1700000000.5\n1700000001.5\n")
    frame = load(tmp_path, [payload(gyro())] * 2)
    assert frame.channels["clip/gyro"].timestamps_ns[0] == 1_700_000_000_500_000_000


def test_another_stream_of_data_is_named(tmp_path):
    frame = load(tmp_path, [b"another maker's data"] * 2)
    assert list(frame.channels) == ["clip"] and "without 1 stream: data" in said(frame)


def test_a_real_gopro_clip(real):
    channels = hf.load(real / "reports/gopro-gpmf/clip.mp4").channels
    assert [len(channels[name]) for name in ("clip", "clip/gyro", "clip/accel")] == [90, 593, 593]
    # As GoPro's own parser gives them.
    assert channels["clip/gyro"].timestamps_ns[0] == -5_031_000
    assert channels["clip/accel"][0] == pytest.approx([0.47482014, 1.61870504, 8.61630695])

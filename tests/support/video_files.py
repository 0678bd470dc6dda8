"""Small videos whose frames say which they are."""

from fractions import Fraction

import av
import numpy as np


def numbered(number, height=48, width=64):
    """Eight bars that spell a number in binary, which survives any codec."""
    bits = (number >> np.arange(8)) & 1
    row = np.repeat(bits * 255, width // 8).astype(np.uint8)
    return np.ascontiguousarray(np.broadcast_to(row[None, :, None], (height, width, 3)))


def number_of(image):
    bars = image[image.shape[0] // 2, image.shape[1] // 16 :: image.shape[1] // 8, 0]
    return int(((bars > 127) << np.arange(8)).sum())


def write_video(
    path,
    numbers,
    rate=30,
    times_ms=None,
    codec="libx264",
    rotation=0,
    aspect=None,
    sound=None,
    open_gop=True,
):
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as container:
        options = {"x264-params": f"bframes=3:b-adapt=0:keyint=12:scenecut=0:open-gop={open_gop:d}"}
        stream = container.add_stream(codec, rate, options=options if "264" in codec else {})
        stream.width, stream.height, stream.pix_fmt = 64, 48, "yuv420p"
        if times_ms is not None:
            stream.time_base = stream.codec_context.time_base = Fraction(1, 1000)
        if rotation:
            stream.set_display_rotation(rotation)
        if aspect:
            stream.codec_context.sample_aspect_ratio = Fraction(aspect)
        audio = None if sound is None else container.add_stream("pcm_s16le", 8000, layout="mono")
        for at, number in enumerate(numbers):
            frame = av.VideoFrame.from_ndarray(numbered(number), "rgb24")
            frame.pts = at if times_ms is None else times_ms[at]
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
        if audio:
            frame = av.AudioFrame.from_ndarray((sound * 32767).astype("i2")[None], "s16", "mono")
            frame.sample_rate, frame.pts = 8000, 0
            container.mux([*audio.encode(frame), *audio.encode()])
    return path


def packets(numbers, codec):
    """A packet for each frame, without B-frames, as a log carries them."""
    encoder = av.CodecContext.create(codec, "w")
    encoder.width, encoder.height, encoder.pix_fmt = 64, 48, "yuv420p"
    encoder.time_base, encoder.gop_size, encoder.max_b_frames = Fraction(1, 30), 8, 0
    encoder.options = {
        "libx264": {"x264-params": "scenecut=0"},
        "libx265": {"x265-params": "log-level=none:bframes=0:scenecut=0:open-gop=0:pools=1"},
        "libvpx-vp9": {"lag-in-frames": "0"},
    }[codec]
    out = []
    for at, number in enumerate(numbers):
        frame = av.VideoFrame.from_ndarray(numbered(number), "rgb24")
        frame.pts = at
        out += encoder.encode(frame)
    return [bytes(packet) for packet in [*out, *encoder.encode()]]


def remux(source, path, skip=0):
    """Copy the packets to another container, from the one numbered `skip` on."""
    with av.open(str(source)) as old, av.open(str(path), "w") as new:
        stream = new.add_stream_from_template(old.streams.video[0], opaque=True)
        for packet in [packet for packet in old.demux(video=0) if packet.size][skip:]:
            packet.stream = stream
            new.mux(packet)
    return path


def write_flat_video(path, frames, pixels, settings="info=0"):
    """Lossless HEVC of over 8 bits. Each frame is given as one value for each plane."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as container:
        options = {"x265-params": f"log-level=none:pools=1:bframes=0:lossless=1:{settings}"}
        stream = container.add_stream("libx265", 30, options=options)
        stream.width, stream.height, stream.pix_fmt = 72, 64, pixels
        for values in frames:
            frame = av.VideoFrame(72, 64, pixels)
            for plane, value in zip(frame.planes, values, strict=False):
                plane.update(np.full(plane.buffer_size // 2, value, "<u2").tobytes())
            container.mux(stream.encode(frame))
        container.mux(stream.encode())

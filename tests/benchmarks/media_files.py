"""The video and the folders of images that the media benchmarks read."""

import numpy as np

from benchmarks.recordings import START_NS, once


def long_gop_video(folder, size=(1920, 1080), frames=1000):
    """H.264 at 30 Hz with B-frames and a keyframe every 250 frames; 12 Mbit/s at 1080p.

    A grainy texture pans and turns, so that every block has motion and a residual to decode.
    """

    def write(path):
        import av
        import cv2

        (width, height), rng = size, np.random.default_rng(0)
        layers = (rng.integers(0, 85, (height // n, width // n, 3), np.uint8) for n in (90, 20, 5))
        wall = sum(cv2.resize(layer, size, interpolation=cv2.INTER_CUBIC) for layer in layers)
        grain = rng.integers(0, 8, (height + 64, width, 3), np.uint8)
        options = {"preset": "veryfast", "x264-params": "keyint=250:scenecut=0:ref=3"}
        with av.open(str(path), "w") as container:
            stream = container.add_stream("libx264", 30, options, width=width, height=height)
            stream.bit_rate = 6 * width * height
            for n in range(frames):
                motion = cv2.getRotationMatrix2D((width / 2, height / 2), n / 20, 1.2)
                motion[0, 2] += 2.3 * n
                image = cv2.warpAffine(wall, motion, size, borderMode=cv2.BORDER_REFLECT)
                image = cv2.add(image, grain[rng.integers(64) :][:height])
                container.mux(stream.encode(av.VideoFrame.from_ndarray(image, "rgb24")))
            container.mux(stream.encode())

    return once(folder / f"long-gop-{size[1]}p-{frames}.mp4", write)


def image_folder(folder, count, names):
    """Small JPEGs at 30 Hz, whose `names` are "timestamps" or "counters"."""

    def write(path):
        import cv2

        noise = np.random.default_rng(0).integers(0, 256, (48, 64, 3), np.uint8)
        jpeg = cv2.imencode(".jpg", noise, [cv2.IMWRITE_JPEG_QUALITY, 50])[1].tobytes()
        path.mkdir()
        for n in range(count):
            stem = START_NS + n * 10**9 // 30 if names == "timestamps" else f"frame_{n:06}"
            (path / f"{stem}.jpg").write_bytes(jpeg + b"%d" % n)  # No two files are the same.

    return once(folder / f"{names}-{count}", write)

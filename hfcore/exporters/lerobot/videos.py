"""An episode's videos: the source's own packets where they can be kept, and otherwise H.264."""

from __future__ import annotations

import shutil
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from hfcore.errors import HyperframeError
from hfcore.exporters.base import Job
from hfcore.exporters.lerobot.stats import Stats
from hfcore.exporters.pieces import Piece
from hfcore.model import imaging
from hfcore.model.channel import Channel
from hfcore.model.samples import as_array
from hfcore.readers.video.movie import Movie, MovieSamples
from hfcore.timing.units import SECOND, Array

_PIXELS = "yuv420p"


@dataclass(frozen=True)
class Clip:
    """Frames of a source video that decode by themselves. Without a `movie`, it is absent."""

    movie: Movie | None = None
    frames: range = range(0)

    def copy_to(self, path: Path) -> None:
        import av

        if self.movie is None:
            return
        path.parent.mkdir(parents=True, exist_ok=True)
        if len(self.frames) == len(self.movie):
            shutil.copyfile(self.movie.path, path)
            return
        with av.open(str(path), "w") as container:
            stream = None
            for packet in self.movie.packets_of(self.frames):
                if stream is None:
                    stream = container.add_stream_from_template(packet.stream, opaque=True)
                    start = packet.pts
                packet.pts -= start
                packet.dts -= start
                packet.stream = stream
                container.mux(packet)


def _clip(piece: Piece, name: str, fps: int) -> Clip | None:
    """`None` if the piece's images are not such a clip, followed by any that the source lacks."""
    source, rows = piece.source.channels[name], piece.frame.channels[name].source_index
    if source.metadata.get("feature", {}).get("dtype") != "video":
        return None
    if (rows < 0).all():
        return Clip()
    samples = getattr(source.samples, "parent", source.samples)
    if not isinstance(samples, MovieSamples):
        return None
    shown = as_array(getattr(source.samples, "rows", range(len(source))))[rows[rows >= 0]]
    movie, frames = samples.movie, range(int(shown[0]), int(shown[-1]) + 1)
    if (rows[: len(shown)] < 0).any() or not np.array_equal(shown, frames):
        return None
    duration_ns = movie.times_ns[frames[-1]] - movie.times_ns[frames[0]]
    keeps_rate = abs(duration_ns * fps / SECOND - (len(frames) - 1)) < 0.5
    return Clip(movie, frames) if keeps_rate and movie.is_cut_cleanly(frames) else None


def _is_like_ours(clip: Clip) -> bool:
    """The file itself decides, because a dataset may state another codec than it has."""
    if clip.movie is None:
        return True
    codec = next(clip.movie.packets_of(clip.frames)).stream.codec_context.name
    return (codec, clip.movie.info.pixel_format) == ("h264", _PIXELS)


def clips_to_copy(job: Job, fps: int) -> dict[str, dict[Piece, Clip]]:
    """By camera. A feature states one codec, so copied and new videos mix only if they agree."""
    found: dict[str, dict[Piece, Clip | None]] = defaultdict(dict)
    for piece in job.pieces if job.recipe.size is None else ():
        for name in piece.sizes:
            found[name][piece] = _clip(piece, name, fps)
    copied = {}
    for name, clips in found.items():
        is_mixed = not all(clips.values())
        kept = {p: c for p, c in clips.items() if c and (not is_mixed or _is_like_ours(c))}
        if kept:
            copied[name] = kept
    return copied


def as_rgb(image: Array) -> Array:
    shown = imaging.to_bytes(image)
    return np.ascontiguousarray(shown if shown.ndim == 3 else np.stack([shown] * 3, axis=2))


def frames_of(job: Job, channel: Channel, size: tuple[int, int], share: float) -> Iterator[Array]:
    for image in channel:
        shown = np.zeros((size[1], size[0], 3), np.uint8) if image is None else as_rgb(image)
        if imaging.size_of(shown.shape) != size:
            raise HyperframeError(
                "A video needs images of one size. Set --size to one such as 640x480.",
                options=["size"],
            )
        yield shown
        job.tick(share)


def write_video(
    path: Path, frames: Iterator[Array], size: tuple[int, int], fps: int, stats: Stats
) -> dict[str, Any]:
    import av

    path.parent.mkdir(parents=True, exist_ok=True)
    pixels = "yuv444p" if size[0] % 2 or size[1] % 2 else _PIXELS
    with av.open(str(path), "w") as container:
        # Training reads single frames at random, so keyframes are close together.
        stream = container.add_stream(
            "libx264", fps, options={"crf": "18", "g": "2", "preset": "veryfast"}
        )
        stream.width, stream.height, stream.pix_fmt = *size, pixels
        for image in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, "rgb24")))
            stats.add_image(image)
        container.mux(stream.encode())
    facts = {"height": size[1], "width": size[0], "codec": "h264", "pix_fmt": pixels, "fps": fps}
    info = {f"video.{k}": v for k, v in (facts | {"channels": 3, "is_depth_map": False}).items()}
    return {
        "dtype": "video", "shape": [size[1], size[0], 3], "names": ["height", "width", "channels"],
        "info": info | {"has_audio": False},
    }  # fmt: skip

"""An episode's images, one per row, read from its video or embedded in the rows."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from hfcore.errors import (
    CancelledError,
    HyperframeError,
    SampleError,
    TooLargeError,
    reading,
    reason_of,
)
from hfcore.model import imaging
from hfcore.model.finding import Finding, unreadable
from hfcore.model.samples import Samples, Shape
from hfcore.model.sources import ListedSamples, contained, decoded_images, file_bytes
from hfcore.readers.base import Options
from hfcore.readers.lerobot.dataset import Dataset, Record
from hfcore.readers.lerobot.depth import DepthMovie, is_depth
from hfcore.readers.lerobot.rows import Rows
from hfcore.readers.video.movie import Movie
from hfcore.timing.units import SECOND, Array, counted


def embedded_images(rows: Rows, name: str, root: Path, options: Options) -> Samples:
    def stored(index: int) -> bytes:
        cell = rows.image(name, index)
        data: Any = cell.get("bytes") or cell.get("path") if isinstance(cell, dict) else cell
        if isinstance(data, str):
            return file_bytes(contained(root, data, options.follow_links))
        if not isinstance(data, bytes):
            raise SampleError("The row has no image.")
        return data

    return decoded_images(len(rows), lambda index: imaging.decode(stored(index)), stored)


def _declared_shape(feature: Record) -> Shape:
    shape = tuple(feature.get("shape") or ())
    size = imaging.size_of(shape)
    return (size[1], size[0], 3) if size else (None, None)


def _frame_indexes(
    movie: Movie, record: Record, name: str, count: int, fps: float
) -> tuple[Array, int]:
    """The video frame index of each row (-1 if it has none), and the episode's frame count."""
    start, stop = (record.get(f"videos/{name}/{end}_timestamp") for end in ("from", "to"))
    times = movie.times_ns - movie.times_ns[0]
    half_period_ns = 0.5 * SECOND / fps
    low = 0 if start is None else int(np.searchsorted(times, start * SECOND - half_period_ns))
    high = (
        len(times) if stop is None else int(np.searchsorted(times, stop * SECOND - half_period_ns))
    )
    # Some recorders give the time of the video's last frame, where others give the time after it.
    if high + 1 == len(times) == low + count:
        high += 1
    if high - low == count:
        return np.arange(low, high), count
    if high <= low:
        return np.full(count, -1), 0
    frame_ns = times[low:high] - times[low]
    row_ns = np.arange(count) * (SECOND / fps)
    after = np.minimum(np.searchsorted(frame_ns, row_ns), len(frame_ns) - 1)
    before = np.maximum(after - 1, 0)
    nearest = np.where(
        np.abs(frame_ns[before] - row_ns) <= np.abs(frame_ns[after] - row_ns), before, after
    )
    tolerance_ns = max(
        half_period_ns, 0.5 * float(np.median(np.diff(frame_ns))) if len(frame_ns) > 1 else 0
    )
    return np.where(
        np.abs(frame_ns[nearest] - row_ns) <= 1.01 * tolerance_ns, low + nearest, -1
    ), high - low


def video_images(
    dataset: Dataset, record: Record, name: str, count: int, fps: float, options: Options
) -> tuple[Samples, list[Finding]]:
    path = dataset.file(record, name, options.follow_links)
    feature = dataset.features[name]
    movie: Movie | None = None
    cause = f"{path.name} cannot be decoded" if path else "its video is absent"
    if path:
        try:
            with reading(path, "a video"):
                if is_depth(feature):
                    movie = DepthMovie(path, options.progress, feature)
                else:
                    movie = Movie(path, options.progress)
        except CancelledError:
            raise
        except TooLargeError as error:
            cause = reason_of(error).rstrip(".")
        except HyperframeError:
            movie = None
    if not movie:
        empty = ListedSamples([None] * count, "encoded", _declared_shape(feature), np.uint8)
        empty.why_absent = message = f"{name} has no images in this episode: {cause}."
        return empty, [unreadable(name, message, code="no_video")]
    frames, frame_count = _frame_indexes(movie, record, name, count, fps)
    samples = movie.samples().take(frames)
    if frame_count == count:
        return samples, []
    lacking = int((frames < 0).sum())
    detail = f"; {lacking:,} of the rows have no image" if lacking else ""
    message = (
        f"{name} has {counted(frame_count, 'frame')} for {counted(count, 'row')}, "
        f"so they are matched by time{detail}."
    )
    return samples, [unreadable(name, message)]

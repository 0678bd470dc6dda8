"""An episode's images, one for each row: from its video, or from the rows themselves."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from hfcore.errors import CancelledError, HyperframeError, SampleError, reading
from hfcore.model import imaging
from hfcore.model.finding import Finding, unreadable
from hfcore.model.samples import Samples, Shape
from hfcore.model.sources import ListedSamples, contained, decoded_images, file_bytes
from hfcore.readers.base import Options
from hfcore.readers.lerobot.dataset import Dataset, Record
from hfcore.readers.lerobot.rows import Rows
from hfcore.readers.video.movie import Movie
from hfcore.timing.units import SECOND, Array, counted


def embedded(rows: Rows, name: str, root: Path, options: Options) -> Samples:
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


def _frames(movie: Movie, record: Record, name: str, count: int, fps: float) -> tuple[Array, int]:
    """The frame of each row, -1 for none, and how many frames the episode has."""
    start, stop = (record.get(f"videos/{name}/{end}_timestamp") for end in ("from", "to"))
    times, half = movie.times_ns - movie.times_ns[0], 0.5 * SECOND / fps
    low = 0 if start is None else int(np.searchsorted(times, start * SECOND - half))
    high = len(times) if stop is None else int(np.searchsorted(times, stop * SECOND - half))
    if high - low == count:
        return np.arange(low, high), count
    if high <= low:
        return np.full(count, -1), 0
    own, wanted = times[low:high] - times[low], np.arange(count) * (SECOND / fps)
    after = np.minimum(np.searchsorted(own, wanted), len(own) - 1)
    before = np.maximum(after - 1, 0)
    nearest = np.where(np.abs(own[before] - wanted) <= np.abs(own[after] - wanted), before, after)
    reach = max(half, 0.5 * float(np.median(np.diff(own))) if len(own) > 1 else 0)
    return np.where(np.abs(own[nearest] - wanted) <= 1.01 * reach, low + nearest, -1), high - low


def filmed(
    dataset: Dataset, record: Record, name: str, count: int, fps: float, options: Options
) -> tuple[Samples, list[Finding]]:
    path, movie = dataset.file(record, name, options.follow_links), None
    if path:
        try:
            with reading(path, "a video"):
                movie = Movie(path, options.progress)
        except CancelledError:
            raise
        except HyperframeError:
            movie = None
    if not movie:
        cause = f"{path.name} cannot be decoded" if path else "its video is absent"
        empty = ListedSamples(
            [None] * count, "encoded", _declared_shape(dataset.features[name]), np.uint8
        )
        return empty, [unreadable(name, f"{name} has no images in this episode: {cause}.")]
    frames, own = _frames(movie, record, name, count, fps)
    samples = movie.samples().take(frames)
    if own == count:
        return samples, []
    lacking = int((frames < 0).sum())
    message = (
        f"{name} has {counted(own, 'frame')} for {counted(count, 'row')}, so they are matched by "
        f"time{f'; {lacking:,} of the rows have no image' if lacking else ''}."
    )
    return samples, [unreadable(name, message)]

"""LeRobot's statistics, Parquet columns and videos."""

from __future__ import annotations

import warnings
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from hfcore.errors import HyperframeError
from hfcore.exporters.base import Job
from hfcore.exporters.pieces import image_file
from hfcore.model import imaging
from hfcore.model.channel import Channel
from hfcore.timing.units import Array

_ROWS_WITH_IMAGES = 64
_QUANTILES = (1, 10, 50, 90, 99)
_SAMPLED_VALUES = 2**18


@dataclass
class Stats:
    """Running statistics along the first axis, which LeRobot normalises with."""

    count: int = 0
    total: Any = 0.0
    squares: Any = 0.0
    seen: Any = 0
    low: Any = np.inf
    high: Any = -np.inf
    sample: Any = None
    """A random sample of the rows, for quantiles.

    Each row gets a random key as its first column, and the rows with the smallest keys are kept.
    """

    _key_limit: float = 1.0

    def _sample(self, rows: Array) -> None:
        most = max(_SAMPLED_VALUES // rows.shape[1], 256)
        rows = rows if self.sample is None else np.concatenate([self.sample, rows])
        if len(rows) > most:
            self._key_limit = min(self._key_limit, float(np.partition(rows[:, 0], most)[most]))
        self.sample = rows[rows[:, 0] < self._key_limit]

    def add(self, values: Array, frames: int) -> None:
        values = values.astype(np.float64)
        self.count, self.seen = self.count + frames, self.seen + np.isfinite(values).sum(axis=0)
        self.total = self.total + np.nansum(values, axis=0)
        self.squares = self.squares + np.nansum(values**2, axis=0)
        self.low = np.fmin(self.low, np.fmin.reduce(values, axis=0))
        self.high = np.fmax(self.high, np.fmax.reduce(values, axis=0))
        random_keys = np.random.default_rng([self.count, zlib.crc32(values.tobytes())]).random(
            len(values)
        )
        self._sample(np.column_stack([random_keys, values])[random_keys < self._key_limit])

    def add_image(self, image: Array) -> None:
        self.add(image[::8, ::8].reshape(-1, 3) / 255, 1)

    def join(self, other: Stats) -> None:
        for name in ("count", "total", "squares", "seen"):
            setattr(self, name, getattr(self, name) + getattr(other, name))
        self.low, self.high = np.fmin(self.low, other.low), np.fmax(self.high, other.high)
        self._key_limit = min(self._key_limit, other._key_limit)
        self._sample(other.sample)

    def to_json(self, shape: tuple[int, ...]) -> dict[str, Any]:
        mean = self.total / np.maximum(self.seen, 1)
        spread = np.sqrt(np.maximum(self.squares / np.maximum(self.seen, 1) - mean**2, 0))
        values = {"min": self.low, "max": self.high, "mean": mean, "std": spread}
        with warnings.catch_warnings(action="ignore"):  # A column may be NaN throughout.
            found = np.nanpercentile(self.sample[:, 1:], _QUANTILES, axis=0)
        values |= {f"q{share:02}": row for share, row in zip(_QUANTILES, found, strict=True)}
        finite = {
            k: np.nan_to_num(v, posinf=0, neginf=0).reshape(shape).tolist()
            for k, v in values.items()
        }
        return finite | {"count": [self.count]}


def feature_of(values: Array, names: Any = None) -> dict[str, Any]:
    return {"dtype": values.dtype.name, "shape": list(values.shape[1:]) or [1], "names": names}


def _column(values: Array) -> Any:
    import pyarrow as pa

    column = pa.array(np.ascontiguousarray(values).ravel())
    if values.shape[1:] != (1,):
        for size in reversed(values.shape[1:]):
            column = pa.FixedSizeListArray.from_arrays(column, size)
    if values.ndim > 2:  # Hugging Face's ArrayND types are stored as plain nested lists.
        kind = pa.from_numpy_dtype(values.dtype)
        for _ in values.shape[1:]:
            kind = pa.list_(kind)
        column = column.cast(kind)
    return column


def frames_of(job: Job, channel: Channel, size: tuple[int, int], share: float) -> Iterator[Array]:
    for image in channel:
        shown = (
            np.zeros((size[1], size[0], 3), np.uint8) if image is None else imaging.to_bytes(image)
        )
        if imaging.size_of(shown.shape) != size:
            raise HyperframeError(
                "A video needs images of one size. Set --size to one such as 640x480.",
                options=["size"],
            )
        yield np.ascontiguousarray(shown if shown.ndim == 3 else np.stack([shown] * 3, axis=2))
        job.tick(share)


def write_video(
    path: Path, frames: Iterator[Array], size: tuple[int, int], fps: int, stats: Stats
) -> dict[str, Any]:
    import av

    path.parent.mkdir(parents=True, exist_ok=True)
    pixels = "yuv444p" if size[0] % 2 or size[1] % 2 else "yuv420p"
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


def write_table(
    path: Path, arrays: dict[str, Array], texts: dict[str, list[str]], stills: dict[str, Channel]
) -> None:
    """Write a Parquet file. Images that the source stored in its rows keep their encoding."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    table = pa.table({key: _column(values) for key, values in arrays.items()} | texts)
    kind = pa.struct([("bytes", pa.binary()), ("path", pa.string())])
    schema = pa.schema([*table.schema, *((key, kind) for key in stills)])
    step = _ROWS_WITH_IMAGES if stills else len(table)
    path.parent.mkdir(parents=True, exist_ok=True)
    with pq.ParquetWriter(path, schema) as writer:
        for at in range(0, len(table), step):
            part = table.slice(at, step)
            for key, channel in stills.items():
                files = (image_file(channel, row) for row in range(at, at + len(part)))
                cells = [{"bytes": data, "path": None} for data, _ in files]
                part = part.append_column(key, pa.array(cells, kind))
            writer.write_table(part)

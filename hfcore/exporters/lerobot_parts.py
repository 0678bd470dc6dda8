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
from hfcore.exporters.rows import as_text
from hfcore.model import imaging
from hfcore.model.channel import Channel
from hfcore.timing.units import Array

LANGUAGE_KEYS = ("language_persistent", "language_events")
_STEP_SLACK = 0.01
"""float32 seconds are within this part of a step for an hour at 30 Hz."""
_ROWS_WITH_IMAGES = 64
_QUANTILES = (1, 10, 50, 90, 99)
_SAMPLED_VALUES = 2**18


@dataclass
class Stats:
    """Running statistics along the first axis, which LeRobot normalises with."""

    count: int = 0
    mean: Any = 0.0
    deviations: Any = 0.0
    """The sum of squared distances from the mean. Plain squares would round a UTM position away."""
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

    def _add_moments(self, seen: Any, mean: Any, deviations: Any) -> None:
        share = seen / np.maximum(self.seen + seen, 1)
        step = mean - self.mean
        self.deviations = self.deviations + deviations + step**2 * self.seen * share
        self.mean = self.mean + step * share
        self.seen = self.seen + seen

    def add(self, values: Array, frames: int) -> None:
        values = values.astype(np.float64)
        finite = np.isfinite(values)
        values[~finite] = np.nan
        seen = finite.sum(axis=0)
        mean = np.nansum(values, axis=0) / np.maximum(seen, 1)
        self.count += frames
        self._add_moments(seen, mean, np.nansum((values - mean) ** 2, axis=0))
        self.low = np.fmin(self.low, np.fmin.reduce(values, axis=0))
        self.high = np.fmax(self.high, np.fmax.reduce(values, axis=0))
        random_keys = np.random.default_rng([self.count, zlib.crc32(values.tobytes())]).random(
            len(values)
        )
        self._sample(np.column_stack([random_keys, values])[random_keys < self._key_limit])

    def add_image(self, image: Array) -> None:
        self.add(image[::8, ::8].reshape(-1, 3) / 255, 1)

    def join(self, other: Stats) -> None:
        self.count += other.count
        self._add_moments(other.seen, other.mean, other.deviations)
        self.low, self.high = np.fmin(self.low, other.low), np.fmax(self.high, other.high)
        self._key_limit = min(self._key_limit, other._key_limit)
        self._sample(other.sample)

    def to_json(self, shape: tuple[int, ...]) -> dict[str, Any]:
        spread = np.sqrt(self.deviations / np.maximum(self.seen, 1))
        values = {"min": self.low, "max": self.high, "mean": self.mean, "std": spread}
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


def language_column(key: str, cells: list[Any], start_s: float, fps: int) -> Any:
    """A column of `LANGUAGE_KEYS`, whose cells are lists of records.

    A persistent record has the time at which it takes effect. That is counted anew from `start_s`,
    the time in the source of the episode's first row.
    """
    import pyarrow as pa

    timed = key == "language_persistent"
    fields = [pa.field("role", pa.string()), ("content", pa.string()), ("style", pa.string())]
    if timed:
        fields.append(pa.field("timestamp", pa.float32()))
    fields += [("camera", pa.string()), ("tool_calls", pa.list_(pa.string()))]

    def stored(record: dict[str, Any]) -> dict[str, Any]:
        record = dict(record)
        if calls := record.get("tool_calls"):
            record["tool_calls"] = [as_text(call) for call in calls]
        if timed and start_s and record.get("timestamp") is not None:
            steps = (record["timestamp"] - start_s) * fps
            # LeRobot compares it with the rows' timestamps, so rounding must not put it after one.
            on_a_row = abs(steps - round(steps)) < _STEP_SLACK
            record["timestamp"] = (round(steps) if on_a_row else steps) / fps
        return record

    rows = [[stored(record) for record in cell or ()] for cell in cells]
    return pa.array(rows, pa.list_(pa.struct(fields)))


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
    path: Path, arrays: dict[str, Array], texts: dict[str, Any], stills: dict[str, Channel]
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

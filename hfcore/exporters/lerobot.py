"""LeRobot v3, with a Parquet file and a video for each episode."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from hfcore.errors import HyperframeError
from hfcore.exporters.pieces import Format, Job, Piece
from hfcore.exporters.plan import Needs
from hfcore.exporters.rows import as_text, in_table, provenance
from hfcore.model import pictures
from hfcore.model.channel import Channel
from hfcore.storage.files import safe_names
from hfcore.timing.units import SECOND, Array

_DATA = "data/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet"
_VIDEO = "videos/{video_key}/chunk-{chunk_index:03d}/file-{file_index:03d}.mp4"
_CHUNK = 1000
_BOOKKEEPING = ("timestamp", "frame_index", "episode_index", "index", "task_index", "task")
_RENAMED = {"actions": "action", "rewards": "next.reward", "dones": "next.done"}
_RATE_SLACK = 0.02


@dataclass
class Stats:
    """Running statistics along the first axis, which LeRobot normalises with."""

    count: int = 0
    total: Any = 0.0
    squares: Any = 0.0
    seen: Any = 0
    low: Any = np.inf
    high: Any = -np.inf

    def add(self, values: Array, frames: int) -> None:
        values = values.astype(np.float64)
        self.count, self.seen = self.count + frames, self.seen + np.isfinite(values).sum(axis=0)
        self.total = self.total + np.nansum(values, axis=0)
        self.squares = self.squares + np.nansum(values**2, axis=0)
        self.low = np.fmin(self.low, np.fmin.reduce(values, axis=0))
        self.high = np.fmax(self.high, np.fmax.reduce(values, axis=0))

    def to_json(self, shape: tuple[int, ...]) -> dict[str, Any]:
        mean = self.total / np.maximum(self.seen, 1)
        spread = np.sqrt(np.maximum(self.squares / np.maximum(self.seen, 1) - mean**2, 0))
        values = {"min": self.low, "max": self.high, "mean": mean, "std": spread}
        finite = {
            k: np.nan_to_num(v, posinf=0, neginf=0).reshape(shape).tolist()
            for k, v in values.items()
        }
        return finite | {"count": [self.count]}


def _keys(channels: dict[str, Channel]) -> dict[str, str]:
    """A LeRobot source keeps its names; other channels get the prefixes that policies look for."""
    keys: dict[str, str] = {}
    for name, safe in safe_names(list(channels), readable=True).items():
        channel = channels[name]
        if "feature" in channel.metadata or name == "action" or name.startswith("observation."):
            key = safe
        else:
            prefix = "observation.images." if channel.kind == "image" else "observation."
            key = _RENAMED.get(name) or prefix + safe.removeprefix("obs_")
        if key not in _BOOKKEEPING and not key.startswith("hfviewer."):
            keys[name] = key + "_" * (key in keys.values())
    return keys


def _feature(values: Array, names: Any = None) -> dict[str, Any]:
    return {"dtype": values.dtype.name, "shape": list(values.shape[1:]) or [1], "names": names}


def _column(values: Array) -> Any:
    import pyarrow as pa

    column = pa.array(np.ascontiguousarray(values).ravel())
    for size in () if values.shape[1:] == (1,) else reversed(values.shape[1:]):
        column = pa.FixedSizeListArray.from_arrays(column, size)
    if values.ndim > 2:  # Hugging Face's ArrayND types are stored as plain nested lists.
        kind = pa.from_numpy_dtype(values.dtype)
        for _ in values.shape[1:]:
            kind = pa.list_(kind)
        column = column.cast(kind)
    return column


def _frames(job: Job, channel: Channel, size: tuple[int, int], share: float) -> Iterator[Array]:
    for picture in channel:
        shown = (
            np.zeros((size[1], size[0], 3), np.uint8)
            if picture is None
            else pictures.to_bytes(picture)
        )
        if pictures.size_of(shown.shape) != size:
            raise HyperframeError("A video needs pictures of one size. Pass --size.")
        yield np.ascontiguousarray(shown if shown.ndim == 3 else np.stack([shown] * 3, axis=2))
        job.tick(share)


def _write_video(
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
        for picture in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
            stats.add(picture[::8, ::8].reshape(-1, 3) / 255, 1)
        container.mux(stream.encode())
    facts = {"height": size[1], "width": size[0], "codec": "h264", "pix_fmt": pixels, "fps": fps}
    info = {f"video.{k}": v for k, v in (facts | {"channels": 3, "is_depth_map": False}).items()}
    return {
        "dtype": "video", "shape": [size[1], size[0], 3], "names": ["height", "width", "channels"],
        "info": info | {"has_audio": False},
    }  # fmt: skip


def _fps(job: Job) -> int:
    rates = [SECOND / piece.period_ns for piece in job.pieces if piece.period_ns] or [1.0]
    fps = max(round(rates[0]), 1)
    if odd := [rate for rate in rates if abs(rate - fps) > _RATE_SLACK * fps]:
        raise HyperframeError(
            f"LeRobot needs one whole-numbered rate, and these frames come at {odd[0]:.4g} Hz. "
            f"Pass a rate as the target, such as --target {fps}Hz."
        )
    return fps


class _Dataset:
    def __init__(self, job: Job) -> None:
        self.job, self.fps, self.rows = job, _fps(job), 0
        self.features: dict[str, Any] = {}
        self.stats: dict[str, Stats] = {}
        self.tasks: dict[str, int] = {}
        self.episodes: list[dict[str, Any]] = []

    def _tasks(self, piece: Piece) -> list[str]:
        by_step = piece.frame.channels.get("task")
        if by_step is not None and by_step.kind == "text" and not self.job.recipe.task:
            return [as_text(task) or "" for task in by_step]
        return [str(self.job.recipe.task or piece.frame.metadata.get("task") or "")] * len(piece)

    def add(self, piece: Piece) -> None:
        import pyarrow as pa
        import pyarrow.parquet as pq

        job, number, count = self.job, len(self.episodes), len(piece)
        place = dict(zip(("chunk_index", "file_index"), divmod(number, _CHUNK), strict=True))
        tasks, channels = self._tasks(piece), piece.sensors()
        episode = {"episode_index": number, "tasks": list(dict.fromkeys(tasks)), "length": count}
        episode |= {f"data/{k}": v for k, v in place.items()} | {
            f"meta/episodes/{k}": 0 for k in place
        }
        episode |= {"dataset_from_index": self.rows, "dataset_to_index": self.rows + count}
        arrays, texts, features = {"hfviewer.time_ns": piece.times_ns}, {}, {}
        for name, key in _keys(channels).items():
            channel = channels[name]
            sizes = piece.sizes.get(name, np.zeros((0, 2)))
            known = sizes[sizes[:, 0] > 0]
            if len(known) and (channel.dtype == np.uint8 or len(channel.shape) == 4):
                size, stats = (
                    (int(known[0][0]), int(known[0][1])),
                    self.stats.setdefault(key, Stats()),
                )
                frames = _frames(job, channel, size, 1 / len(piece.sizes))
                path = job.out / _VIDEO.format(video_key=key, **place)
                features[key] = _write_video(path, frames, size, self.fps, stats)
                times = {"from_timestamp": 0.0, "to_timestamp": count / self.fps}
                episode |= {f"videos/{key}/{k}": v for k, v in (place | times).items()}
            elif channel.kind == "text":
                texts[key] = [as_text(sample) or "" for sample in channel]
                features[key] = {"dtype": "string", "shape": [1], "names": None}
            elif in_table(channel):
                given = channel.metadata.get("feature", {})
                values = channel.to_numpy()
                numeric = str(given.get("dtype")).startswith(("float", "int", "uint", "bool"))
                arrays[key] = (
                    values.astype(given["dtype"])
                    if numeric and values.dtype.kind == np.dtype(given["dtype"]).kind
                    else values
                )
                names = (
                    given.get("names") if given else channel.columns if values.ndim == 2 else None
                )
                features[key] = _feature(arrays[key], names)
            else:
                job.leave_out(
                    name, "LeRobot holds 8-bit pictures, text and arrays of one size only"
                )
                continue
            arrays |= provenance(f"hfviewer.{key}", channel)
        labels = piece.label_columns()
        arrays |= {
            f"label.{safe}": labels[label] for label, safe in safe_names(list(labels)).items()
        }
        arrays |= {
            "timestamp": (np.arange(count) / self.fps).astype(np.float32),
            "frame_index": np.arange(count),
            "episode_index": np.full(count, number),
            "index": self.rows + np.arange(count),
            "task_index": np.array(
                [self.tasks.setdefault(task, len(self.tasks)) for task in tasks]
            ),
        }
        for key, values in arrays.items():
            features.setdefault(key, _feature(values))
            self.stats.setdefault(key, Stats()).add(values.reshape(count, -1), count)
        if self.features and features != self.features:
            odd = next(
                k for k in features | self.features if features.get(k) != self.features.get(k)
            )
            raise HyperframeError(
                f"{odd} differs in episode {piece.name}. Leave it out with --channel."
            )
        path = job.out / _DATA.format(**place)
        path.parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(
            pa.table({key: _column(values) for key, values in arrays.items()} | texts), path
        )
        self.features, self.rows = features, self.rows + count
        self.episodes.append(episode)
        job.tick(0 if piece.sizes else count)

    def finish(self, training: int) -> None:
        import pyarrow as pa
        import pyarrow.parquet as pq

        meta, total = self.job.out / "meta", len(self.episodes)
        (meta / "episodes" / "chunk-000").mkdir(parents=True)
        pq.write_table(
            pa.Table.from_pylist(self.episodes), meta / "episodes/chunk-000/file-000.parquet"
        )
        # LeRobot reads the tasks with pandas, and looks their text up in the index.
        tasks = pa.table({"task_index": list(self.tasks.values()), "task": list(self.tasks)})
        kinds = (("task_index", "int64", "int64"), ("task", "unicode", "object"))
        columns = [
            {"name": n, "field_name": n, "pandas_type": p, "numpy_type": t, "metadata": None}
            for n, p, t in kinds
        ]
        described = {"index_columns": ["task"], "column_indexes": [], "columns": columns}
        pq.write_table(
            tasks.replace_schema_metadata({"pandas": json.dumps(described)}), meta / "tasks.parquet"
        )
        videos = {key for key, feature in self.features.items() if feature["dtype"] == "video"}
        splits = {"train": (0, training), "val": (training, total)}
        info = {
            "codebase_version": "v3.0",
            "robot_type": self.job.pieces[0].frame.metadata.get("robot_type"),
            "total_episodes": total, "total_frames": self.rows, "total_tasks": len(self.tasks),
            "chunks_size": _CHUNK, "data_files_size_in_mb": 100, "video_files_size_in_mb": 200,
            "fps": self.fps,
            "splits": {name: f"{a}:{b}" for name, (a, b) in splits.items() if b > a},
            "data_path": _DATA, "video_path": _VIDEO if videos else None, "features": self.features,
        }  # fmt: skip
        stats = {
            k: s.to_json((3, 1, 1) if k in videos else tuple(self.features[k]["shape"]))
            for k, s in self.stats.items()
        }
        for name, document in (("info", info), ("stats", stats)):
            (meta / f"{name}.json").write_text(json.dumps(document, indent=2))


def _write(job: Job) -> None:
    dataset = _Dataset(job)
    # A split is a run of episode numbers, so validation comes last.
    ordered = sorted(job.pieces, key=lambda piece: bool(piece.validation[0]))
    for piece in ordered:
        dataset.add(piece)
    dataset.finish(sum(not piece.validation[0] for piece in ordered))
    job.manifest["episode_order"] = [piece.name for piece in ordered]
    if "" in dataset.tasks:
        job.notes.append("Some frames have no task text. Give one with --task.")


FORMAT = Format("LeRobot v3", _write, Needs(unbroken=True))

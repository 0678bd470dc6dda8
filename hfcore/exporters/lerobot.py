"""LeRobot v3, with a Parquet file and a video for each episode."""

from __future__ import annotations

import json
from collections import defaultdict
from contextlib import suppress
from typing import Any

import numpy as np

from hfcore.errors import Advice, HyperframeError
from hfcore.exporters.base import AlignedFormat, Job
from hfcore.exporters.lerobot_parts import (
    LANGUAGE_KEYS,
    Stats,
    feature_of,
    frames_of,
    language_column,
    write_table,
    write_video,
)
from hfcore.exporters.pieces import Piece
from hfcore.exporters.plan import Needs
from hfcore.exporters.rows import as_text, in_table, provenance
from hfcore.model import imaging
from hfcore.model.channel import Channel, is_table
from hfcore.storage.files import safe_names
from hfcore.timing.units import SECOND, counted

_DATA = "data/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet"
_VIDEO = "videos/{video_key}/chunk-{chunk_index:03d}/file-{file_index:03d}.mp4"
_CHUNK = 1000
_BOOKKEEPING = ("timestamp", "frame_index", "episode_index", "index", "task_index", "task")
_RENAMED = {"actions": "action", "rewards": "next.reward", "dones": "next.done"}
_RATE_SLACK = 0.02
_MOST_AXES = 5
"""LeRobot maps a feature to one of the types Array2D to Array5D."""


def _keys(channels: dict[str, Channel]) -> dict[str, str]:
    """The feature key of each channel.

    A LeRobot source keeps its names. Other channels get the prefixes that policies look for.
    """
    keys: dict[str, str] = {}
    for name, safe in safe_names(list(channels), readable=True).items():
        channel = channels[name]
        if "feature" in channel.metadata or name == "action" or name.startswith("observation."):
            key = safe
        else:
            prefix = "observation.images." if channel.kind == "image" else "observation."
            key = _RENAMED.get(name) or prefix + safe.removeprefix("obs_")
        if key not in _BOOKKEEPING and not key.startswith("hfviewer."):
            while key in keys.values():
                key += "_"
            keys[name] = key
    return keys


def _fps(job: Job) -> int:
    rates = {piece.name: SECOND / piece.period_ns for piece in job.pieces if piece.period_ns}
    fps = max(round(float(np.median([*rates.values()] or [1]))), 1)
    if odd := [name for name, rate in rates.items() if abs(rate - fps) > _RATE_SLACK * fps]:
        raise HyperframeError(
            f"LeRobot needs one whole-numbered rate, and {odd[0] or 'the recording'} comes at "
            f"{rates[odd[0]]:.4g} Hz. Pass a rate as the target, such as --target {fps}Hz.",
            options=["target"],
        )
    return fps


def _is_colour_or_8_bit(channel: Channel) -> bool:
    """A deeper image with one channel is a measurement, such as depth, that 8 bits would ruin."""
    return channel.dtype == np.uint8 or imaging.channel_count(channel.shape[1:]) >= 3


def _is_storable(channel: Channel) -> bool:
    shape = channel.shape[1:]
    return len(shape) <= _MOST_AXES and all(shape) and channel.dtype.itemsize <= 8


def _column_dtypes(job: Job) -> dict[str, Any]:
    """Each signal's type: the one that its source declared, unless that would change a value."""
    parts = defaultdict(list)
    for piece in job.pieces:
        for name, channel in piece.sensors().items():
            if is_table(channel) and in_table(channel):
                parts[name].append(channel)
    dtypes = {}
    for name, channels in parts.items():
        dtype = np.result_type(*{channel.dtype.newbyteorder("=") for channel in channels})
        with suppress(KeyError, TypeError), np.errstate(over="ignore"):
            declared = np.dtype(channels[0].metadata["feature"]["dtype"])
            tables = (channel.to_numpy() for channel in channels)
            if declared.kind == dtype.kind and all(
                np.array_equal(table.astype(declared), table, equal_nan=True) for table in tables
            ):
                dtype = declared
        dtypes[name] = dtype
    return dtypes


class _Episode:
    """One episode's features. Videos are written at once, and the rest is collected in memory."""

    def __init__(
        self, job: Job, piece: Piece, number: int, fps: int, dtypes: dict[str, Any]
    ) -> None:
        self.dtypes = dtypes
        self.job = job
        self.piece = piece
        self.fps = fps
        self.place = dict(zip(("chunk_index", "file_index"), divmod(number, _CHUNK), strict=True))
        self.record: dict[str, Any] = {f"data/{k}": v for k, v in self.place.items()}
        self.record |= {f"meta/episodes/{k}": 0 for k in self.place}
        self.features: dict[str, Any] = {}
        self.stats: dict[str, Stats] = defaultdict(Stats)
        self.arrays = {"hfviewer.time_ns": piece.times_ns}
        self.texts: dict[str, Any] = {}
        self.stills: dict[str, Channel] = {}

    def add_channel(self, name: str, key: str, channel: Channel) -> None:
        given = channel.metadata.get("feature", {})
        sizes = self.piece.sizes.get(name, np.zeros((0, 2)))
        known = sizes[sizes[:, 0] > 0]
        if len(known) and _is_colour_or_8_bit(channel):
            self._add_camera(key, channel, (int(known[0][0]), int(known[0][1])), given)
            self._note_reduction(name, channel)
        elif key in LANGUAGE_KEYS and given.get("dtype") == "language":
            start_s = self._source_start_s(name)
            self.texts[key] = language_column(key, list(channel), start_s, self.fps)
            self.features[key] = {"dtype": "language", "shape": [1], "names": None}
        elif channel.kind == "text":
            self.texts[key] = [as_text(sample) or "" for sample in channel]
            self.features[key] = {"dtype": "string", "shape": [1], "names": None}
        elif in_table(channel) and _is_storable(channel):
            values = channel.to_numpy().astype(self.dtypes[name], copy=False)
            names = channel.columns if values.ndim == 2 else None
            if given:
                names = given.get("names")
            self.arrays[key], self.features[key] = values, feature_of(values, names)
        else:
            self.job.leave_out(
                name, channel, "LeRobot holds 8-bit images, text and small arrays only"
            )
            return
        self.arrays |= provenance(f"hfviewer.{key}", channel)

    def _source_start_s(self, name: str) -> float:
        """The time of the first row, counted from the start of the episode that it was cut from."""
        timebase = self.piece.source.channels[name].timebase
        zero_ns = timebase.correction.apply(np.array([timebase.first_ns]), timebase.first_ns)[0]
        return int(self.piece.times_ns[0] - zero_ns) / SECOND

    def _note_reduction(self, name: str, channel: Channel) -> None:
        if channel.dtype != np.uint8 or imaging.channel_count(channel.shape[1:]) not in (1, 3):
            note = f"{name} was reduced to 8-bit RGB, which is what a LeRobot video holds."
            if note not in self.job.notes:
                self.job.notes.append(note)

    def _add_camera(
        self, key: str, channel: Channel, size: tuple[int, int], given: dict[str, Any]
    ) -> None:
        frames = frames_of(self.job, channel, size, 1 / len(self.piece.sizes))
        if given.get("dtype") == "image" and channel.valid.all():
            for image in frames:
                self.stats[key].add_image(image)
            self.stills[key] = channel
            names = ["height", "width", "channels"]
            self.features[key] = {"dtype": "image", "shape": [*size[::-1], 3], "names": names}
            return
        path = self.job.out / _VIDEO.format(video_key=key, **self.place)
        self.features[key] = write_video(path, frames, size, self.fps, self.stats[key])
        times = {"from_timestamp": 0.0, "to_timestamp": len(self.piece) / self.fps}
        self.record |= {f"videos/{key}/{k}": v for k, v in (self.place | times).items()}


class _Dataset:
    def __init__(self, job: Job) -> None:
        self.job = job
        self.fps = _fps(job)
        self.dtypes = _column_dtypes(job)
        self.rows = 0
        self.features: dict[str, Any] = {}
        self.stats: dict[str, Stats] = defaultdict(Stats)
        # Annotation columns index into the source's list of tasks, so keep its numbering.
        listed = job.pieces[0].frame.metadata.get("numbered_tasks", ())
        self.tasks = {task: number for number, task in enumerate(dict.fromkeys(listed))}
        self.attributes: list[dict[str, Any]] = []
        self.episodes: list[dict[str, Any]] = []

    def _tasks(self, piece: Piece) -> list[str]:
        by_step = piece.frame.channels.get("task")
        if by_step is not None and by_step.kind == "text" and not self.job.recipe.task:
            return [as_text(task) or "" for task in by_step]
        return [str(self.job.recipe.task or piece.frame.metadata.get("task") or "")] * len(piece)

    def add(self, piece: Piece) -> None:
        number, count, tasks = len(self.episodes), len(piece), self._tasks(piece)
        new = _Episode(self.job, piece, number, self.fps, self.dtypes)
        channels = piece.sensors()
        keys = _keys(channels)
        for name, channel in channels.items():
            if name in keys:
                new.add_channel(name, keys[name], channel)
            elif name != "task":
                self.job.leave_out(name, channel, "the export has a column of that name itself")
        labels = piece.label_columns(".")
        new.arrays |= {
            f"label.{safe}": labels[label] for label, safe in safe_names(list(labels)).items()
        }
        new.arrays |= {
            "timestamp": (np.arange(count) / self.fps).astype(np.float32),
            "frame_index": np.arange(count),
            "episode_index": np.full(count, number),
            "index": self.rows + np.arange(count),
            "task_index": np.array([self.tasks.setdefault(t, len(self.tasks)) for t in tasks]),
        }
        for key, values in new.arrays.items():
            new.features.setdefault(key, feature_of(values))
            new.stats[key].add(values.reshape(count, -1), count)
        for key in new.features | self.features:
            if self.features and new.features.get(key) != self.features.get(key):
                raise HyperframeError(
                    f"{key} differs in episode {piece.name}. Leave it out with --channel.",
                    options=["channel"],
                )
        write_table(self.job.out / _DATA.format(**new.place), new.arrays, new.texts, new.stills)
        self.features = new.features
        record = {"episode_index": number, "tasks": list(dict.fromkeys(tasks)), "length": count}
        record |= {"dataset_from_index": self.rows, "dataset_to_index": self.rows + count}
        for key, stats in new.stats.items():
            self.stats[key].join(stats)
            record |= {f"stats/{key}/{k}": v for k, v in stats.to_json(self._shape(key)).items()}
        self.episodes.append(record | new.record)
        self.attributes.append(piece.attributes(piece.frame.metadata.get("episode_attributes")))
        self.rows += count
        self.job.tick(0 if piece.sizes else count)

    def _shape(self, key: str) -> tuple[int, ...]:
        feature = self.features[key]
        return (3, 1, 1) if feature["dtype"] in ("video", "image") else tuple(feature["shape"])

    def _episode_table(self) -> Any:
        """The table of episodes.

        It has a column for each attribute, such as `success`, whose values are all of one type.
        """
        import pyarrow as pa

        table = pa.Table.from_pylist(self.episodes)
        keys = dict.fromkeys(key for given in self.attributes for key in given)
        for key in keys:
            values = [given.get(key) for given in self.attributes]
            with suppress(pa.ArrowException, OverflowError):
                if key not in table.column_names and not any(isinstance(v, dict) for v in values):
                    table = table.append_column(key, pa.array(values))
        if lost := [key for key in keys if key not in table.column_names]:
            self.job.notes.append(
                f"Left out {counted(len(lost), 'episode attribute')} that no column can hold: "
                f"{', '.join(lost)}."
            )
        return table

    def finish(self, training: int) -> None:
        import pyarrow as pa
        import pyarrow.parquet as pq

        meta, total = self.job.out / "meta", len(self.episodes)
        (meta / "episodes" / "chunk-000").mkdir(parents=True)
        pq.write_table(self._episode_table(), meta / "episodes/chunk-000/file-000.parquet")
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
        first = self.job.pieces[0]
        given = first.attributes(first.frame.metadata.get("attributes"))
        info |= {key: value for key, value in given.items() if key not in info}
        stats = {key: found.to_json(self._shape(key)) for key, found in self.stats.items()}
        for name, document in (("info", info), ("stats", stats)):
            (meta / f"{name}.json").write_text(json.dumps(document, indent=2))


def _write(job: Job) -> None:
    dataset = _Dataset(job)
    # LeRobot stores a split as a range of episode numbers, so validation episodes come last.
    ordered = sorted(job.pieces, key=lambda piece: bool(piece.validation[0]))
    for piece in ordered:
        dataset.add(piece)
    dataset.finish(sum(not piece.validation[0] for piece in ordered))
    job.manifest["episode_order"] = [piece.name for piece in ordered]
    if not ordered[0].rate_is_known:
        job.notes.append(
            Advice(
                "The source has no time, so fps counts steps. Give its rate with --rate.", "rate"
            )
        )
    if "" in dataset.tasks:
        job.notes.append(Advice("Some frames have no task text. Give one with --task.", "task"))


FORMAT = AlignedFormat(
    "LeRobot v3",
    _write,
    Needs(unbroken=True),
    settings=("size", "gaps", "task"),
    bytes_per_pixel=0.15,
)

"""A whole dataset: its episodes in turn, and then what describes them all."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Collection
from functools import partial
from typing import Any

import numpy as np

from hfcore.errors import Advice, HyperframeError
from hfcore.exporters.base import AlignedFormat, Job
from hfcore.exporters.lerobot.episode import Episode, Shared, column_dtypes
from hfcore.exporters.lerobot.source import SourceRows, carry_files, source_dataset, source_splits
from hfcore.exporters.lerobot.stats import Stats
from hfcore.exporters.lerobot.tables import write_table
from hfcore.exporters.lerobot.tasks import (
    episode_task,
    frame_tasks,
    require_tier,
    unlabelled_warnings,
)
from hfcore.exporters.lerobot.versions import CHUNK, V2, V3, EpisodeRecord, Listing, Version
from hfcore.exporters.lerobot.videos import clips_to_copy
from hfcore.exporters.pieces import Piece
from hfcore.exporters.plan import Needs
from hfcore.model.channel import Channel
from hfcore.model.labels import class_names
from hfcore.readers.tables.arrow import tensor
from hfcore.storage.files import safe_names
from hfcore.timing.units import SECOND, Array

_BOOKKEEPING = ("timestamp", "frame_index", "episode_index", "index", "task_index", "task")
_RENAMED = {"actions": "action", "rewards": "next.reward", "dones": "next.done"}
_RATE_SLACK = 0.02


def _keys(channels: dict[str, Channel], columns: Collection[str]) -> dict[str, str]:
    """The feature key of each channel.

    The `columns` of a LeRobot source keep their names, unless those must name a video's folder.
    Other channels get the prefixes that policies look for.
    """
    keys: dict[str, str] = {}
    for name, safe in safe_names(list(channels), readable=True).items():
        channel = channels[name]
        if name in columns and channel.kind != "image":
            key = name
        elif "feature" in channel.metadata or name == "action" or name.startswith("observation."):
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


def _label_columns(job: Job, piece: Piece) -> dict[str, Array]:
    """The labels that became tasks get no column."""
    columns = piece.label_columns_by_class()
    names = {n: c for c, n in class_names(columns, ".").items() if c.tier != job.recipe.task_tier}
    return {f"label.{safe}": columns[names[name]] for name, safe in safe_names(list(names)).items()}


def _stats_json(stats: dict[str, Stats], features: dict[str, Any]) -> dict[str, dict[str, Any]]:
    def shape(key: str) -> tuple[int, ...]:
        is_camera = features[key]["dtype"] in ("video", "image")
        return (np.size(stats[key].mean), 1, 1) if is_camera else tuple(features[key]["shape"])

    return {key: found.to_json(shape(key)) for key, found in stats.items()}


class _Dataset:
    def __init__(self, job: Job, version: Version) -> None:
        self.job, self.version = job, version
        self.fps = _fps(job)
        self.shared = Shared(job, self.fps, column_dtypes(job), clips_to_copy(job, self.fps))
        by_paths = {piece.source.context.paths: piece for piece in job.pieces}
        self.sources = {paths: source_dataset(piece) for paths, piece in by_paths.items()}
        self.source = next(iter(self.sources.values())) if len(self.sources) == 1 else None
        """The LeRobot dataset that all episodes come from, if there is one."""
        self.rows = 0
        self.features: dict[str, Any] = {}
        self.stats: dict[str, Stats] = defaultdict(Stats)
        self.tasks = {
            task: number for number, task in enumerate(dict.fromkeys(self._known_tasks()))
        }
        self.episodes: list[EpisodeRecord] = []

    def _known_tasks(self) -> list[str]:
        """The source's tasks keep their order. All stay if annotation columns refer to them."""
        if numbered := self.job.pieces[0].frame.metadata.get("numbered_tasks"):
            return list(numbered)
        used = {task for piece in self.job.pieces for task in frame_tasks(self.job, piece)}
        known = sorted(self.source.tasks.items()) if self.source else []
        return [task for _, task in known if task in used]

    def _timestamps(self, new: Episode) -> Array:
        """An episode that is given back whole keeps its own."""
        dtype = "float32"
        if new.source and new.source.dataset.major == int(self.version.name[1]):
            column = new.source.column("timestamp")
            stored = None if column is None else tensor(column)
            if stored is not None and stored.dtype.kind == "f":
                dtype = stored.dtype.name
                same_rate = new.source.dataset.info.get("fps") == self.fps
                if same_rate and new.source.is_whole and not new.was_encoded:
                    return stored.reshape(-1)
        return (np.arange(len(new.piece)) / self.fps).astype(dtype)

    def _listed_tasks(self, new: Episode, tasks: list[str]) -> list[str]:
        """GR00T also lists the texts that an episode's annotation columns refer to."""
        own = list(dict.fromkeys(tasks))
        listed = new.source.record.get("tasks") if new.source else None
        annotated = "numbered_tasks" in new.piece.frame.metadata and isinstance(listed, list)
        if not annotated or not listed:
            return own
        return listed if set(own) <= set(listed) else list(dict.fromkeys([*own, *listed]))

    def add(self, piece: Piece) -> None:
        job, number, count = self.job, len(self.episodes), len(piece)
        dataset = self.sources[piece.source.context.paths]
        source = SourceRows(dataset, piece) if dataset else None
        new = Episode(
            self.shared, piece, source, lambda key: job.out / self.version.path(number, key)
        )
        if job.recipe.bookkeeping:
            new.add_array("hfviewer.time_ns", piece.times_ns)
        channels = piece.sensors()
        keys = _keys(channels, piece.source.context.origins if dataset else ())
        for name, channel in channels.items():
            if name in keys:
                new.add_channel(name, keys[name], channel)
            elif name != "task":
                job.leave_out(name, channel, "the export has a column of that name itself")
        tasks = frame_tasks(job, piece)
        arrays = _label_columns(job, piece) | {
            "timestamp": self._timestamps(new),
            "frame_index": np.arange(count),
            "episode_index": np.full(count, number),
            "index": self.rows + np.arange(count),
            "task_index": np.array([self.tasks.setdefault(t, len(self.tasks)) for t in tasks]),
        }
        for key, values in arrays.items():
            new.stats.pop(key, None)  # An earlier export's label column is replaced.
            new.add_array(key, values)
        for key in new.features | self.features:
            if self.features and new.features.get(key) != self.features.get(key):
                raise HyperframeError(
                    f"{key} differs in episode {piece.name}. Leave it out with --channel.",
                    options=["channel"],
                )
        write_table(job.out / self.version.path(number), new.columns, new.stills)
        self.features = new.features
        for key, stats in new.stats.items():
            self.stats[key].join(stats)
        attributes = piece.attributes(piece.frame.metadata.get("episode_attributes"))
        if job.recipe.task_tier is not None:
            attributes.setdefault("episode_task", episode_task(job, piece))
        rows, own_stats = range(self.rows, self.rows + count), _stats_json(new.stats, new.features)
        self.episodes.append(
            EpisodeRecord(number, self._listed_tasks(new, tasks), rows, own_stats, attributes)
        )
        self.rows += count
        job.tick(0 if piece.sizes else count)

    def _splits(self, training: int) -> dict[str, str]:
        """A validation share replaces the source's own splits."""
        job, ranges = self.job, {"train": (0, training), "val": (training, len(self.episodes))}
        if self.source and not job.recipe.validation and (own := source_splits(job, self.source)):
            return own
        return {name: f"{start}:{stop}" for name, (start, stop) in ranges.items() if stop > start}

    def finish(self, training: int) -> None:
        meta, total, version = self.job.out / "meta", len(self.episodes), self.version
        meta.mkdir()
        videos = [key for key, feature in self.features.items() if feature["dtype"] == "video"]
        own = version.write_listing(
            self.job, Listing(self.fps, list(self.tasks), videos, self.episodes)
        )
        first = self.job.pieces[0]
        info = {
            "codebase_version": version.name,
            "robot_type": first.frame.metadata.get("robot_type"),
            "total_episodes": total,
            "total_frames": self.rows,
            "total_tasks": len(self.tasks),
            "chunks_size": CHUNK,
            **own,
            "fps": self.fps,
            "splits": self._splits(training),
            "data_path": version.data_path,
            "video_path": version.video_path if videos else None,
            "features": self.features,
        }
        given = first.attributes(first.frame.metadata.get("attributes"))
        info |= {key: value for key, value in given.items() if key not in info}
        for name, document in (("info", info), ("stats", _stats_json(self.stats, self.features))):
            (meta / f"{name}.json").write_text(json.dumps(document, indent=2))
        if self.source:
            carry_files(self.job, self.source)
        elif any(self.sources.values()):
            self.job.note(
                "The episodes come from several sources, whose splits and other files are left out."
            )


def _write(version: Version, job: Job) -> None:
    require_tier(job.recipe.task_tier, job.pieces)
    dataset = _Dataset(job, version)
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


def _format(title: str, version: Version) -> AlignedFormat:
    return AlignedFormat(
        title,
        partial(_write, version),
        Needs(unbroken=True),
        settings=("size", "gaps", "task", "task_tier", "bookkeeping"),
        bytes_per_pixel=0.05,
        copies_videos=True,
        warnings=unlabelled_warnings,
    )


LEROBOT = _format("LeRobot v3", V3)
LEROBOT2 = _format("LeRobot v2.1", V2)

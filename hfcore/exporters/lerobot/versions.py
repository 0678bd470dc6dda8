"""Where versions 3 and 2.1 keep their files, and how they list their episodes and tasks."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from hfcore.exporters.base import Job
from hfcore.timing.units import counted

CHUNK = 1000


@dataclass(frozen=True)
class EpisodeRecord:
    number: int
    tasks: list[str]
    rows: range
    """Its rows among those of all episodes."""
    stats: dict[str, dict[str, Any]]
    attributes: dict[str, Any]

    @property
    def basics(self) -> dict[str, Any]:
        return {"episode_index": self.number, "tasks": self.tasks, "length": len(self.rows)}


@dataclass(frozen=True)
class Listing:
    fps: int
    tasks: list[str]
    videos: list[str]
    """The features that are videos."""
    episodes: list[EpisodeRecord]


@dataclass(frozen=True)
class Version:
    name: str
    data_path: str
    video_path: str
    write_listing: Callable[[Job, Listing], dict[str, Any]]
    """It returns the version's own entries for `info.json`."""

    def path(self, episode: int, video: str | None = None) -> str:
        chunk, file = divmod(episode, CHUNK)
        return (self.video_path if video else self.data_path).format(
            chunk_index=chunk,
            file_index=file,
            episode_chunk=chunk,
            episode_index=episode,
            video_key=video,
        )


def _episode_row(episode: EpisodeRecord, listing: Listing) -> dict[str, Any]:
    place = dict(zip(("chunk_index", "file_index"), divmod(episode.number, CHUNK), strict=True))
    times = {"from_timestamp": 0.0, "to_timestamp": len(episode.rows) / listing.fps}
    row = episode.basics
    row |= {"dataset_from_index": episode.rows.start, "dataset_to_index": episode.rows.stop}
    for key, stats in episode.stats.items():
        row |= {f"stats/{key}/{name}": value for name, value in stats.items()}
    row |= {f"data/{name}": value for name, value in place.items()}
    row |= {f"meta/episodes/{name}": 0 for name in place}
    for key in listing.videos:
        row |= {f"videos/{key}/{name}": value for name, value in (place | times).items()}
    return row


def _episode_table(job: Job, listing: Listing) -> Any:
    """It has a column for each attribute, such as `success`, whose values are all of one type."""
    import pyarrow as pa

    rows = [_episode_row(episode, listing) for episode in listing.episodes]
    names = dict.fromkeys(name for row in rows for name in row)
    table = pa.table({name: [row.get(name) for row in rows] for name in names})
    attributes = [episode.attributes for episode in listing.episodes]
    keys = dict.fromkeys(key for given in attributes for key in given)
    for key in keys:
        values = [given.get(key) for given in attributes]
        with suppress(pa.ArrowException, OverflowError):
            if key not in table.column_names and not any(isinstance(v, dict) for v in values):
                table = table.append_column(key, pa.array(values))
    if lost := [key for key in keys if key not in table.column_names]:
        job.note(
            f"Left out {counted(len(lost), 'episode attribute')} that no column can hold: "
            f"{', '.join(lost)}."
        )
    return table


def _write_listing_3(job: Job, listing: Listing) -> dict[str, Any]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    meta = job.out / "meta"
    (meta / "episodes" / "chunk-000").mkdir(parents=True)
    pq.write_table(_episode_table(job, listing), meta / "episodes/chunk-000/file-000.parquet")
    # LeRobot reads the tasks with pandas, and looks their text up in the index.
    tasks = pa.table({"task_index": range(len(listing.tasks)), "task": listing.tasks})
    kinds = (("task_index", "int64", "int64"), ("task", "unicode", "object"))
    columns = [
        {"name": n, "field_name": n, "pandas_type": p, "numpy_type": t, "metadata": None}
        for n, p, t in kinds
    ]
    described = {"index_columns": ["task"], "column_indexes": [], "columns": columns}
    pq.write_table(
        tasks.replace_schema_metadata({"pandas": json.dumps(described)}), meta / "tasks.parquet"
    )
    return {"data_files_size_in_mb": 100, "video_files_size_in_mb": 200}


def _write_lines(path: Path, records: Iterable[dict[str, Any]]) -> None:
    path.write_text("".join(f"{json.dumps(record)}\n" for record in records))


def _write_listing_2(job: Job, listing: Listing) -> dict[str, Any]:
    def stats(episode: EpisodeRecord) -> dict[str, Any]:
        # LeRobot takes each key with "image" in it for a camera's, and refuses any other shape.
        return {
            key: found
            for key, found in episode.stats.items()
            if "image" not in key or np.shape(found["mean"]) == (3, 1, 1)
        }

    meta, episodes = job.out / "meta", listing.episodes
    tasks = ({"task_index": number, "task": task} for number, task in enumerate(listing.tasks))
    _write_lines(meta / "tasks.jsonl", tasks)
    _write_lines(meta / "episodes.jsonl", (e.basics | e.attributes for e in episodes))
    each = ({"episode_index": episode.number, "stats": stats(episode)} for episode in episodes)
    _write_lines(meta / "episodes_stats.jsonl", each)
    return {
        "total_videos": len(episodes) * len(listing.videos),
        "total_chunks": -(-len(episodes) // CHUNK),
    }


V3 = Version(
    "v3.0",
    "data/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet",
    "videos/{video_key}/chunk-{chunk_index:03d}/file-{file_index:03d}.mp4",
    _write_listing_3,
)
V2 = Version(
    "v2.1",
    "data/chunk-{episode_chunk:03d}/episode_{episode_index:06d}.parquet",
    "videos/chunk-{episode_chunk:03d}/{video_key}/episode_{episode_index:06d}.mp4",
    _write_listing_2,
)

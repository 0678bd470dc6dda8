"""A LeRobot dataset's metadata: its episodes, its tasks, and the paths of their files."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from hfcore.errors import HyperframeError
from hfcore.model.sources import contained
from hfcore.readers.arrays.tree import plain
from hfcore.readers.caches import LruCache, identity
from hfcore.readers.tables.parquet_size import read_within_limits
from hfcore.text.encoding import encoding_of, whole_characters
from hfcore.text.sorting import natural

INFO = "meta/info.json"
_FIELD = re.compile(r"\{(\w+)(?::0?(\d)d)?\}")
_DATASETS: LruCache[Dataset] = LruCache(4)

Record = dict[str, Any]


def _read_jsonl(path: Path) -> Iterator[Record]:
    """The valid lines of a JSONL file. An interrupted recorder may leave a partial last line."""
    data = path.read_bytes() if path.is_file() else b""
    for line in data.decode(encoding_of(whole_characters(data)), "replace").split("\n"):
        with suppress(ValueError, TypeError):
            yield dict(json.loads(line.removeprefix("\ufeff")))


def _read_parquet(path: Path) -> list[Record]:
    import pyarrow.parquet as pq

    names = [name for name in pq.read_schema(path).names if not name.startswith("stats/")]
    rows: list[Record] = read_within_limits(path, names).to_pylist()
    return rows


class Dataset:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.info: Record = json.loads((root / INFO).read_bytes())
        self.features: dict[str, Record] = self.info["features"]
        version = str(self.info.get("codebase_version", "v2.0"))
        self.major = int((re.findall(r"\d+", version) or ["2"])[0])
        if self.major not in (2, 3):
            raise HyperframeError(
                f"it is LeRobot {version}, and versions 2 and 3 are read here. "
                "Convert it with LeRobot's own script.",
                path=root,
            )
        self.losses: list[str] = []
        records = {int(record["episode_index"]): record for record in self._records()}
        self.episodes = {f"episode_{number}": records[number] for number in sorted(records)}
        if not self.episodes:
            raise HyperframeError(
                "it has no episodes. Download its data and meta folders.", path=root
            )

    def _records(self) -> Iterator[Record]:
        if self.major == 2:
            listed = {
                r.get("episode_index"): r for r in _read_jsonl(self.root / "meta/episodes.jsonl")
            }
            # Only the episodes that were downloaded can be opened.
            for name in self._files:
                if found := re.fullmatch(r"episode_(\d+)\.parquet", name[1]):
                    yield listed.get(int(found[1]), {"episode_index": int(found[1])})
            return
        for file in sorted((self.root / "meta/episodes").rglob("*.parquet"), key=natural):
            try:
                yield from _read_parquet(file)
            except (ValueError, OSError):
                self.losses.append(
                    f"{file.relative_to(self.root)} is damaged; its episodes are missing."
                )

    @cached_property
    def _files(self) -> dict[tuple[str, str], Path]:
        """Version 2's files by (camera, file name), where data files have the camera "".

        They are found by searching, because the dataset's path templates are often wrong.
        """
        rows = {("", file.name): file for file in self.root.glob("data/**/episode_*.parquet")}
        videos = self.root.glob("videos/**/episode_*.*")
        return rows | {(file.parent.name, file.name): file for file in videos}

    @cached_property
    def tasks(self) -> dict[int, str]:
        rows = list(_read_jsonl(self.root / "meta/tasks.jsonl"))
        with suppress(ValueError, OSError):
            rows += _read_parquet(self.root / "meta/tasks.parquet")
        # The text is a pandas index, which may have no name.
        texts = ((r.get("task_index"), r.get("task", r.get("__index_level_0__"))) for r in rows)
        return {number: str(text) for number, text in texts if number is not None}

    def file(self, record: Record, camera: str, follow_links: bool) -> Path | None:
        """The path of an episode's data file or, given a camera, of its video; `None` if absent."""
        number = record["episode_index"]
        prefix = f"videos/{camera}" if camera else "data"
        values = {
            "episode_index": number,
            "episode_chunk": number // (self.info.get("chunks_size") or 1000),
            "video_key": camera,
            "chunk_index": record.get(f"{prefix}/chunk_index", 0),
            "file_index": record.get(f"{prefix}/file_index", 0),
        }
        template = str(self.info.get("video_path" if camera else "data_path") or "")
        name = _FIELD.sub(lambda f: str(values.get(f[1], "")).zfill(int(f[2] or 0)), template)
        path = contained(self.root, name, follow_links)
        if path and path.is_file():
            return path
        usual = f"episode_{number:06}.{'mp4' if camera else 'parquet'}"
        return self._files.get((camera, usual)) if self.major == 2 else None

    def has_videos(self, camera: str) -> bool:
        if self.major == 2:
            return camera in self._cameras
        folder = contained(self.root / "videos", camera, False)
        return bool(folder and folder.is_dir())

    @cached_property
    def _cameras(self) -> set[str]:
        return {camera for camera, _ in self._files}

    @cached_property
    def attributes(self) -> Record:
        return {key: plain(value) for key, value in self.info.items() if key != "features"}


def dataset_at(root: Path) -> Dataset:
    patterns = ("meta/*", "meta/episodes/*/*", "data/*", "videos/*")
    watched = [path for pattern in patterns for path in root.glob(pattern) if path.exists()]
    return _DATASETS.made(identity(watched), lambda: Dataset(root))

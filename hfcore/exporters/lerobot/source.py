"""What a LeRobot source holds beyond its channels, and an export gives back unchanged."""

from __future__ import annotations

import re
import shutil
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from hfcore.errors import some_of
from hfcore.exporters.base import Job
from hfcore.exporters.own_format import own_format
from hfcore.exporters.pieces import Piece
from hfcore.readers.lerobot.dataset import INFO, Dataset, dataset_at
from hfcore.readers.lerobot.rows import Rows
from hfcore.storage import sidecar
from hfcore.storage.outputs import MANIFEST, files_in

_REWRITTEN_FOLDERS = ("data/", "videos/", "images/", "meta/episodes/")
_REWRITTEN_FILES = {
    MANIFEST, INFO, "meta/stats.json", "meta/tasks.parquet", "meta/tasks.jsonl",
    "meta/episodes.jsonl", "meta/episodes_stats.jsonl",
}  # fmt: skip


def source_dataset(piece: Piece) -> Dataset | None:
    paths = piece.source.context.paths
    is_lerobot = own_format(piece.source) in ("lerobot", "lerobot2")
    return dataset_at(paths[0]) if is_lerobot and (paths[0] / INFO).is_file() else None


class SourceRows:
    """An episode's rows as its Parquet file has them."""

    def __init__(self, dataset: Dataset, piece: Piece) -> None:
        self.dataset, self._piece = dataset, piece
        self.record = dataset.episodes.get(piece.source.context.episode or "", {})

    @cached_property
    def _table(self) -> Any:
        if not self.record or self._piece.source.context.aligned:
            return None  # An aligned frame no longer knows its rows in the file.
        path = self.dataset.file(self.record, "", follow_links=True)
        features = self.dataset.features.items()
        images = [key for key, feature in features if feature.get("dtype") == "image"]
        return Rows(path, self.record["episode_index"], images).table if path else None

    def column(self, key: str) -> Any:
        """`None` if the rows lack it."""
        known = self._table is not None and key in self._table.column_names
        return self._table[key] if known else None

    @property
    def is_whole(self) -> bool:
        """Whether the piece has all the episode's rows, each once."""
        every = np.arange(0 if self._table is None else len(self._table))
        taken = map(self._piece.source_positions, self._piece.sensors())
        return len(self._piece) == len(every) and all(((t == every) | (t < 0)).all() for t in taken)


def source_splits(job: Job, dataset: Dataset) -> dict[str, str]:
    """The dataset's own splits, such as `test`, in the new numbers of their episodes."""
    stated = dataset.info.get("splits")
    records = (dataset.episodes.get(piece.source.context.episode or "", {}) for piece in job.pieces)
    numbers = np.array([record.get("episode_index", -1) for record in records])
    splits = {}
    for name, text in stated.items() if isinstance(stated, dict) else ():
        ends = re.fullmatch(r"(\d{1,18}):(\d{1,18})", str(text))
        members = (
            np.flatnonzero((numbers >= int(ends[1])) & (numbers < int(ends[2]))) if ends else None
        )
        if members is None or (np.diff(members) > 1).any():
            job.note(f"The split {name} was left out: its episodes are not one run of numbers.")
        elif len(members):
            splits[name] = f"{members[0]}:{members[-1] + 1}"
    return splits


def _other_files(root: Path) -> Iterator[str]:
    """Hidden folders belong to git or to a download, and our edits are applied already."""
    for entry in sorted(root.iterdir()):
        if entry.is_file():
            yield entry.name
        elif entry.is_dir() and not f"{entry.name}/".startswith((".", *_REWRITTEN_FOLDERS)):
            yield from (f"{entry.name}/{inner}" for inner in files_in(entry))


def carry_files(job: Job, dataset: Dataset) -> None:
    root = dataset.root
    # In Hugging Face's cache, every file is a link into one folder of blobs.
    homes = root.resolve(), (root / INFO).resolve().parent
    copied, linked = [], []
    for name in _other_files(root):
        if name in _REWRITTEN_FILES or name.startswith(_REWRITTEN_FOLDERS):
            continue
        if name.endswith(sidecar.SUFFIX):
            continue
        file = (root / name).resolve()
        if file.is_file() and any(map(file.is_relative_to, homes)):
            (job.out / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, job.out / name)
            copied.append(name)
        else:
            linked.append(name)
    if copied:
        job.note(f"Copied from the source, unchanged: {some_of(copied)}.")
    if linked:
        job.note(f"Left out links that lead out of the source: {some_of(linked)}.")

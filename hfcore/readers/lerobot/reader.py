"""Recognising a LeRobot dataset."""

from __future__ import annotations

from pathlib import Path

from hfcore.model.frame import Hyperframe
from hfcore.readers.base import Options, Reader, head_of
from hfcore.readers.lerobot.dataset import INFO, dataset_at


def _detect(path: Path) -> bool:
    head = head_of(path / INFO, 2**20)
    return b'"codebase_version"' in head or (b'"features"' in head and b'"fps"' in head)


def _read(path: Path, options: Options) -> Hyperframe:
    from hfcore.readers.lerobot.episode import read_episode

    dataset = dataset_at(path)
    return read_episode(dataset, options.episode or next(iter(dataset.episodes)), options)


READER = Reader(
    "a LeRobot dataset", _detect, _read, lambda path, _: list(dataset_at(path).episodes)
)

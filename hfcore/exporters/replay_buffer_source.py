"""The arrays of a source replay buffer that are no channels, cut as its episodes were."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from hfcore.exporters.base import Job
from hfcore.exporters.own_format import own_format
from hfcore.readers.arrays.tree import Entry
from hfcore.readers.arrays.zarr_tree import ZarrTree
from hfcore.timing.units import Array

ENDS = "meta/episode_ends"
BOOKKEEPING = "hfviewer"


def is_from_replay_buffer(job: Job) -> bool:
    return all(own_format(piece.source) == "diffusion-policy" for piece in job.pieces)


def _values(entry: Entry) -> Array:
    values = np.asarray(entry.data[:] if entry.data.shape else entry.data)
    return np.array(values.tolist(), str) if values.dtype.kind in "OT" else values


def _starts_and_lengths(ends: Array) -> dict[str, Array]:
    lengths = np.diff(ends, prepend=0)
    return {"start": ends - lengths, "len": lengths}


class _Source:
    def __init__(self, job: Job, tree: ZarrTree) -> None:
        self._job = job
        ends = np.asarray(tree.array(ENDS)[:]).reshape(-1).astype(np.int64)
        self._old = _starts_and_lengths(ends)
        self._new = _starts_and_lengths(np.cumsum([len(piece) for piece in job.pieces]))
        self._counts = len(ends), int(ends[-1])
        episodes = (piece.source.context.episode or "" for piece in job.pieces)
        self._numbers = [int(re.sub(r"\D", "", episode)) for episode in episodes]

    def steps(self, entry: Entry) -> Array | None:
        """An array with a row for each step, such as the timestamps. `None` for any other."""
        pieces = self._job.pieces
        if entry.data.shape[:1] != self._counts[1:] or any(
            p.source.context.aligned for p in pieces
        ):
            return None
        rows = [piece.source_positions(next(iter(piece.sensors()))) for piece in pieces]
        if any((own < 0).any() for own in rows):
            return None
        starts = self._old["start"][self._numbers]
        return np.asarray(
            _values(entry)[np.concatenate([s + own for s, own in zip(starts, rows, strict=True)])]
        )

    def episodes(self, entry: Entry) -> Array:
        """An array outside `data/`, which may have a row for each episode."""
        values = _values(entry)
        if values.shape[:1] != self._counts[:1]:
            return values
        for word, old in self._old.items():
            if word in entry.key and np.array_equal(values, old):
                return self._new[word].astype(values.dtype)
        if self._numbers != list(range(len(values))):
            self._job.note(f"{entry.key} has a row for each episode, so it follows the kept ones.")
        return np.asarray(values[self._numbers])


def carried_arrays(job: Job) -> Iterator[tuple[str, Array, dict[str, Any]]]:
    """Each array's key, values and attributes."""
    paths = {piece.source.context.paths[:1] for piece in job.pieces}
    if not is_from_replay_buffer(job):
        return
    if len(paths) > 1:
        job.note("The episodes come from several buffers, so only their channels are written.")
        return
    tree = ZarrTree(paths.pop()[0], follow_links=False)
    if not {"data", "meta"} <= set(tree.names("")) or "episode_ends" not in tree.names("meta"):
        return
    source, channels = _Source(job, tree), job.pieces[0].source.channels
    skipped: dict[str, str] = {}
    for group in (name for name in tree.names("") if name != BOOKKEEPING):
        for entry in tree.walk(group, skipped):
            if entry.key == ENDS or (group == "data" and entry.key[len("data/") :] in channels):
                continue
            values = source.steps(entry) if group == "data" else source.episodes(entry)
            if values is None:
                skipped[entry.key] = "it has no row for each of these steps"
            else:
                yield entry.key, values, entry.attributes
    for key, cause in skipped.items():
        job.note(f"{key} was left out: {cause}.")

"""The samples of a channel of tracks: on each, a record for every track that shows there."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from hfcore.model.annotations.tracks import Poses, ResolvedTrack, Track
from hfcore.model.annotations.types import AnnotationType
from hfcore.model.samples import Samples
from hfcore.model.timebase import Timebase
from hfcore.timing.units import Array

_DETECTION_FIELDS = [("score", "f8"), ("accepted", "?")]
"""Records end with these once some track of their channel comes from a detector."""


class TrackSamples(Samples):
    """The records that the tracks of one type show on each sample of the channel `owner`."""

    form = "ragged"
    shape = (None,)

    def __init__(
        self,
        owner: str,
        type: AnnotationType,
        timebase: Timebase,
        tracks: Sequence[Track],
        poses: Poses | None = None,
    ) -> None:
        self.poses = poses
        self.owner = owner
        self.type = type
        self.timebase = timebase
        self.tracks = tracks
        self._scored = any(track.score is not None for track in tracks)
        dtype = type.record_dtype(max(map(len, {track.label for track in tracks}), default=1))
        self.dtype = np.dtype(dtype.descr + _DETECTION_FIELDS) if self._scored else dtype
        self._resolved: dict[int, ResolvedTrack] = {}

    def __len__(self) -> int:
        return len(self.timebase)

    def resolved(self, track: Track) -> ResolvedTrack:
        if track.id not in self._resolved:
            self._resolved[track.id] = ResolvedTrack.on(track, self.timebase, self.poses)
        return self._resolved[track.id]

    @cached_property
    def reaches(self) -> Array:
        """Each track's first and last row."""
        if isinstance(self.timebase.positions, range):
            return np.array([track.reach for track in self.tracks], np.int64).reshape(-1, 2)
        rows = [self.resolved(track).rows for track in self.tracks]
        return np.array([r[[0, -1]] if len(r) else (0, -1) for r in rows], np.int64).reshape(-1, 2)

    def states(self, row: int) -> list[tuple[Track, Any]]:
        """Each track that shows on `row`, with its state there."""
        near = np.flatnonzero((self.reaches[:, 0] <= row) & (self.reaches[:, 1] >= row)).tolist()
        found = [
            (self.tracks[n], self.resolved(self.tracks[n]).at(np.array([row]))[0]) for n in near
        ]
        return [(track, state) for track, state in found if not state["outside"]]

    def read(self, index: int) -> Array:
        return np.array([self._record(*shown) for shown in self.states(index)], self.dtype)

    def flat(self) -> Array:
        """Every record of every sample in one table, whose first column is `sample`."""
        rows = [
            (state["position"], *self._record(track, state))
            for track in self.tracks
            for state in self.resolved(track).visible()
        ]
        return np.array(sorted(rows), [("sample", "i8"), *self.dtype.descr])

    def _record(self, track: Track, state: Any) -> tuple[Any, ...]:
        number = -1 if track.single else track.id
        facts = number, track.label, track.origin_of(state), state["occluded"]
        count = len(track.type.required)
        record = (*state["geometry"][:count], *facts, *state["geometry"][count:])
        if self._scored:
            return (*record, np.nan if track.score is None else track.score, not track.pending)
        return record

"""Tracks of boxes, and the one routine that says which boxes a frame shows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from hfcore.model.samples import Samples
from hfcore.model.timebase import Timebase
from hfcore.timing.units import Array

ORIGINS = ("drawn", "interpolated", "tracked", "imported")
DRAWN, INTERPOLATED, TRACKED, IMPORTED = range(4)
KEY = np.dtype(
    [("position", "i8"), ("box", "f8", 4), ("outside", "?"), ("occluded", "?"), ("origin", "u1")]
)
Box = tuple[float, float, float, float]


def box_dtype(label_length: int) -> np.dtype[Any]:
    text = [("label", f"U{max(label_length, 1)}"), ("origin", "U12"), ("occluded", "?")]
    return np.dtype([*((name, "f8") for name in "xywh"), ("track", "i8"), *text])


def make_keys(
    positions: Any, boxes: Any, origin: Any = DRAWN, outside: Any = False, occluded: Any = False
) -> Array:
    keys = np.zeros(len(positions), KEY)
    keys["position"], keys["box"] = positions, np.reshape(boxes, (-1, 4))
    keys["origin"], keys["outside"], keys["occluded"] = origin, outside, occluded
    return keys


@dataclass(frozen=True, eq=False)
class Track:
    id: int
    channel: str
    label: str
    keys: Array = field(default_factory=lambda: np.zeros(0, KEY))
    """Sorted by `position`, which is the sample's position in the source."""
    attributes: dict[str, Any] = field(default_factory=dict)
    single: bool = False
    """A box that belongs to no track: its `track` reads -1."""

    def with_keys(self, keys: Array) -> Track:
        """This track with `keys` added; they replace any on the same samples."""
        merged = np.concatenate([keys, self.keys])
        merged = merged[np.unique(merged["position"], return_index=True)[1]]
        return replace(self, keys=merged, single=self.single and len(merged) <= 1)

    def without(self, positions: Any) -> Track:
        return replace(self, keys=self.keys[~np.isin(self.keys["position"], positions)])

    @cached_property
    def reach(self) -> tuple[int, int]:
        """The first and last position with a keyframe."""
        positions = self.keys["position"]
        return (int(positions[0]), int(positions[-1])) if len(positions) else (0, -1)

    def to_json(self) -> dict[str, Any]:
        keys = {name: self.keys[name].tolist() for name in KEY.names or ()}
        return {**{n: getattr(self, n) for n in self.__dataclass_fields__}, "keys": keys}

    @staticmethod
    def from_json(data: dict[str, Any]) -> Track:
        given = data["keys"]
        keys = make_keys(*(given[n] for n in ("position", "box", "origin", "outside", "occluded")))
        if (keys["origin"] >= len(ORIGINS)).any() or (np.diff(keys["position"]) <= 0).any():
            raise ValueError("a track's keyframes are out of order or of an unknown origin")
        if not 0 <= data["id"] < 2**63:
            raise ValueError("a track has an impossible number")
        names = str(data["channel"]), str(data["label"])
        return Track(int(data["id"]), *names, keys, dict(data["attributes"]), bool(data["single"]))


@dataclass(frozen=True, eq=False)
class Placed:
    """A track's keyframes on the rows of its camera, in time order."""

    track: Track
    rows: Array
    keys: Array
    times_ns: Array
    """The camera's."""

    @staticmethod
    def on(track: Track, stamps: Timebase) -> Placed:
        rows = stamps.rows_of(track.keys["position"])
        order = np.argsort(rows, kind="stable")[np.count_nonzero(rows < 0) :]
        return Placed(track, rows[order], track.keys[order], stamps.ns)

    @property
    def anchors(self) -> Array:
        """The rows of keyframes that were put there on purpose, not by following the image."""
        rows: Array = self.rows[self.keys["origin"] != TRACKED]
        return rows

    def at(self, rows: Array) -> Array:
        """The state on each of `rows`, as keys whose position is the row; `outside` if unseen."""
        if len(self.rows) == 0:
            return make_keys(rows, np.zeros((len(rows), 4)), outside=True)
        after = np.searchsorted(self.rows, rows, "right")
        left, right = np.maximum(after - 1, 0), np.minimum(after, len(self.rows) - 1)
        first, second = self.rows[left], self.rows[right]
        span = self.times_ns[second] - self.times_ns[first]
        by_time = (self.times_ns[rows] - self.times_ns[first]) / np.maximum(span, 1)
        share = np.where(span > 0, by_time, (rows - first) / np.maximum(second - first, 1))
        states: Array = self.keys[left]
        states["box"] += (self.keys["box"][right] - states["box"]) * share[:, None]
        states["outside"] |= (rows < self.rows[0]) | (rows > self.rows[-1])
        states["origin"][rows != first] = INTERPOLATED
        states["position"] = rows
        return states

    def visible(self) -> Array:
        """`at` for every row that shows a box."""
        states = self.at(
            np.arange(self.rows[0], self.rows[-1] + 1) if len(self.rows) else self.rows
        )
        shown: Array = states[~states["outside"]]
        return shown

    def moved_to(self, rows: Array, times_ns: Array) -> Track:
        """The track for a camera whose sample n is this one's `rows[n]`, or none for -1."""
        low, high = (self.rows[0], self.rows[-1]) if len(self.rows) else (0, -1)
        wanted = np.flatnonzero((rows >= low) & (rows <= high))
        if len(wanted) == 0:
            return replace(self.track, keys=self.keys[:0])
        here = np.arange(wanted[0], wanted[-1] + 1)
        old = rows[here]
        states = self.at(np.maximum(old, 0))
        states["outside"] |= old < 0
        states["position"] = here
        keep = np.isin(old, self.rows) & (np.diff(old, prepend=-2) != 0)
        return replace(self.track, keys=fewest_keys(states, keep, times_ns, 1e-9))


def fewest_keys(states: Array, keep: Array, times_ns: Array, within: float) -> Array:
    """Of the `states` on consecutive rows, those in `keep` and as many more as reproduce all."""
    keep, rows = keep.copy(), states["position"]
    keep[[0, -1]] = True
    for flag in ("outside", "occluded"):
        keep[1:] |= states[flag][1:] != states[flag][:-1]
    while True:
        guess = Placed(Track(0, "", ""), rows[keep], states[keep], times_ns).at(rows)
        error = np.where(states["outside"], 0, np.abs(guess["box"] - states["box"]).max(axis=1))
        # The worst row between each two keys becomes one.
        stretch = np.cumsum(keep) - 1
        worst = np.maximum.reduceat(error, np.flatnonzero(keep))[stretch]
        add = (error > within) & (error >= worst) & ~keep
        if not add.any():
            kept: Array = states[keep]
            return kept
        keep |= add


class BoxSamples(Samples):
    """The boxes on each frame of one camera."""

    form, shape = "ragged", (None,)

    def __init__(self, camera: str, stamps: Timebase, tracks: Sequence[Track]) -> None:
        self.camera, self.stamps, self.tracks = camera, stamps, tracks
        self.dtype = box_dtype(max(map(len, {track.label for track in tracks}), default=1))
        self._placed: dict[int, Placed] = {}

    def __len__(self) -> int:
        return len(self.stamps)

    def placed(self, track: Track) -> Placed:
        if track.id not in self._placed:
            self._placed[track.id] = Placed.on(track, self.stamps)
        return self._placed[track.id]

    @cached_property
    def reaches(self) -> Array:
        """Each track's first and last row."""
        if isinstance(self.stamps.positions, range):
            return np.array([track.reach for track in self.tracks], np.int64).reshape(-1, 2)
        rows = [self.placed(track).rows for track in self.tracks]
        return np.array([r[[0, -1]] if len(r) else (0, -1) for r in rows], np.int64).reshape(-1, 2)

    def states(self, row: int) -> list[tuple[Track, Any]]:
        """Each track that shows on `row`, with its state there."""
        near = np.flatnonzero((self.reaches[:, 0] <= row) & (self.reaches[:, 1] >= row)).tolist()
        found = [(self.tracks[n], self.placed(self.tracks[n]).at(np.array([row]))[0]) for n in near]
        return [(track, state) for track, state in found if not state["outside"]]

    def read(self, index: int) -> Array:
        records = [
            (*s["box"], -1 if t.single else t.id, t.label, ORIGINS[s["origin"]], s["occluded"])
            for t, s in self.states(index)
        ]
        return np.array(records, self.dtype)

"""Tracks, and the interpolation that gives a track's state on each sample."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from itertools import accumulate
from typing import Any, Protocol

import numpy as np

from hfcore.diagnosis import MalformedError
from hfcore.errors import HyperframeError
from hfcore.model.annotations.attribute_changes import Attributes, Changes, as_changes, updated
from hfcore.model.annotations.box import BOX
from hfcore.model.annotations.registry import ANNOTATION_TYPES
from hfcore.model.annotations.types import AnnotationType
from hfcore.model.samples import as_items
from hfcore.model.timebase import Timebase
from hfcore.timing.units import Array

ORIGINS = ("drawn", "interpolated", "tracked", "imported", "detected")
DRAWN, INTERPOLATED, TRACKED, IMPORTED, DETECTED = range(5)
_STORED_FIELDS = ("id", "channel", "label", "attributes", "single")
_OPTIONS: dict[str, type] = {
    "one_size": bool,
    "parked": bool,
    "projected_from": int,
    "score": float,
    "pending": bool,
}
"""These are stored only where they are set."""
_FEW_CHANGES = 3
_KEY_FLAGS = ("origin", "outside", "occluded")


@cache
def _key_dtype(width: int) -> np.dtype[Any]:
    flags = [("outside", "?"), ("occluded", "?"), ("origin", "u1")]
    return np.dtype([("position", "i8"), ("geometry", "f8", (width,)), *flags])


def make_keys(
    positions: Any, geometry: Any, origin: Any = DRAWN, outside: Any = False, occluded: Any = False
) -> Array:
    """Build an array of keyframes. `geometry` has a row for each position."""
    keys = np.zeros(len(positions), _key_dtype(np.shape(geometry)[1]))
    keys["position"] = positions
    keys["geometry"] = geometry
    keys["origin"] = origin
    keys["outside"] = outside
    keys["occluded"] = occluded
    return keys


def no_keys(type: AnnotationType) -> Array:
    return np.zeros(0, _key_dtype(len(type.fields)))


@dataclass(frozen=True, eq=False)
class Track:
    id: int
    channel: str
    label: str
    keys: Array
    """Sorted by `position`, which is the sample's position in the source."""
    attributes: Attributes = field(default_factory=dict)
    """Those that it starts with. `changes` may give them other values further on."""
    single: bool = False
    """True for a lone annotation that is not part of a track. Its `track` field reads -1."""
    type: AnnotationType = BOX
    one_size: bool = False
    """For cuboids: a new size applies to every keyframe."""
    parked: bool = False
    """For cuboids: every keyframe is at one place in the world, and they move together."""
    projected_from: int | None = None
    """For boxes: the number of the cuboid track that they were projected from."""
    changes: Changes = field(default_factory=dict)
    score: float | None = None
    """For a track that a detector found: the mean score of its detections."""
    pending: bool = False
    """Whether it is a detector's result that nobody has accepted yet."""

    def origin_of(self, state: Any) -> str:
        """Until a track is accepted, the boxes between its detections are `detected` too."""
        return ORIGINS[DETECTED if self.pending else state["origin"]]

    def with_keys(self, keys: Array) -> Track:
        """This track with `keys` added; they replace any on the same samples."""
        positions = np.concatenate([keys["position"], self.keys["position"]])
        rows = np.concatenate([as_items(keys), as_items(self.keys)])
        merged = rows[np.unique(positions, return_index=True)[1]].view(self.keys.dtype)
        return replace(self, keys=merged, single=self.single and len(merged) <= 1)

    def without(self, positions: Any) -> Track:
        return replace(self, keys=self.keys[~np.isin(self.keys["position"], positions)])

    def on_channels(self, new: Callable[[str], str]) -> Track:
        return replace(self, channel=new(self.channel))

    @property
    def positions(self) -> list[int]:
        """Those of its keyframes, and then those where an attribute changes."""
        return [*self.keys["position"].tolist(), *self.changes]

    @cached_property
    def reach(self) -> tuple[int, int]:
        """The first and last position with a keyframe."""
        positions = self.keys["position"]
        return (int(positions[0]), int(positions[-1])) if len(positions) else (0, -1)

    def to_json(self) -> dict[str, Any]:
        """Box tracks are stored without a type, because version 1 of the edits had only boxes."""
        keys = {name: self.keys[name].tolist() for name in ("position", *_KEY_FLAGS)}
        keys[self.type.name] = self.keys["geometry"].tolist()
        typed = {} if self.type == BOX else {"type": self.type.name}
        options = [name for name in _OPTIONS if getattr(self, name) is not getattr(Track, name)]
        stored = {name: getattr(self, name) for name in (*_STORED_FIELDS, *options)}
        if self.changes:
            stored["changes"] = [list(entry) for entry in sorted(self.changes.items())]
        return stored | typed | {"keys": keys}

    @staticmethod
    def from_json(data: dict[str, Any]) -> Track:
        given, name = data["keys"], data.get("type", BOX.name)
        if name not in ANNOTATION_TYPES:
            raise HyperframeError(
                f"It has tracks of the type {name!r}, which this version does not know. "
                "Upgrade hfviewer."
            )
        type = ANNOTATION_TYPES[name]
        geometry = np.reshape(given[name], (-1, len(type.fields)))
        keys = make_keys(given["position"], geometry, *(given[flag] for flag in _KEY_FLAGS))
        if (keys["origin"] >= len(ORIGINS)).any() or (np.diff(keys["position"]) <= 0).any():
            raise MalformedError("a track's keyframes are out of order or of an unknown origin")
        if not 0 <= data["id"] < 2**63:
            raise MalformedError("a track has an impossible number")
        names = str(data["channel"]), str(data["label"])
        attributes, single = dict(data["attributes"]), bool(data["single"])
        options = {name: kind(data[name]) for name, kind in _OPTIONS.items() if name in data}
        options["changes"] = {int(at): dict(change) for at, change in data.get("changes", ())}
        return Track(int(data["id"]), *names, keys, attributes, single, type, **options)


@dataclass(frozen=True, eq=False)
class TrackPatch:
    """A change to a track, whose size follows the keyframes that changed and not the track."""

    changed: Track
    """The new track, with only its new and changed keyframes."""
    removed: Array
    """The positions of the keyframes that are gone."""
    removed_changes: tuple[int, ...] = ()
    """The same for changes of attributes, of which `changed` too has only the new ones."""

    @staticmethod
    def between(old: Track, new: Track) -> TrackPatch:
        before, after = old.keys["position"], new.keys["position"]
        keys = new.keys
        if len(before):
            counterparts = as_items(old.keys).take(before.searchsorted(after), mode="clip")
            keys = new.keys.compress(counterparts != as_items(new.keys))
        changes = {at: own for at, own in new.changes.items() if old.changes.get(at) is not own}
        gone = tuple(old.changes.keys() - new.changes.keys())
        return TrackPatch(
            replace(new, keys=keys, changes=changes), before[~np.isin(before, after)], gone
        )

    def applied(self, old: Track) -> Track:
        keys = old.without(self.removed).with_keys(self.changed.keys).keys
        changes = old.changes | self.changed.changes
        for position in self.removed_changes:
            changes.pop(position, None)
        return replace(self.changed, keys=keys, changes=changes)

    def to_json(self) -> dict[str, Any]:
        gone = {"removed_changes": list(self.removed_changes)} if self.removed_changes else {}
        return self.changed.to_json() | {"removed": self.removed.tolist()} | gone

    @staticmethod
    def from_json(data: dict[str, Any]) -> TrackPatch:
        gone = tuple(map(int, data.get("removed_changes", ())))
        return TrackPatch(Track.from_json(data), np.array(data["removed"], np.int64), gone)


class Poses(Protocol):
    """Where the channel of a track was at each of its rows."""

    @property
    def moving(self) -> bool: ...

    def between(self, target: int, source: int) -> Array | None: ...


@dataclass(frozen=True, eq=False)
class ResolvedTrack:
    """A track's keyframes, mapped to the current rows of its channel, in time order."""

    track: Track
    rows: Array
    keys: Array
    times_ns: Array
    """The channel's timestamps."""
    poses: Poses | None = None
    changes: Changes = field(default_factory=dict)
    """The track's changes of attributes, by row and in the order of the rows."""

    @staticmethod
    def on(track: Track, timebase: Timebase, poses: Poses | None = None) -> ResolvedTrack:
        rows = timebase.rows_of(track.keys["position"])
        order = np.argsort(rows, kind="stable")[np.count_nonzero(rows < 0) :]
        changes = {}
        if track.changes:
            changed = timebase.rows_of(np.array(list(track.changes))).tolist()
            by_row = dict(zip(changed, track.changes.values(), strict=True))
            changes = {row: by_row[row] for row in sorted(by_row) if row >= 0}
        keys = track.keys.take(order)
        return ResolvedTrack(track, rows[order], keys, timebase.ns, poses, changes)

    def attributes_at(self, rows: Array) -> list[Attributes]:
        stages = list(accumulate(self.changes.values(), updated, initial=self.track.attributes))
        return [stages[at] for at in np.searchsorted(list(self.changes), rows, "right").tolist()]

    @property
    def anchors(self) -> Array:
        """The rows of the keyframes that were not produced by tracking."""
        rows: Array = self.rows[self.keys["origin"] != TRACKED]
        return rows

    @property
    def landmarks(self) -> Array:
        """The anchors, and the rows where an attribute changes, unless that is on most rows."""
        if len(self.changes) > max(len(self.visible_rows) / 2, _FEW_CHANGES):
            return self.anchors
        return np.union1d(self.anchors, np.array(list(self.changes), np.int64))

    def at(self, rows: Array) -> Array:
        """The state on each of `rows`, as keys whose position is the row.

        `outside` is set where the track is not visible.
        """
        if len(self.rows) == 0:
            return make_keys(rows, np.zeros((len(rows), len(self.track.type.fields))), outside=True)
        after = np.searchsorted(self.rows, rows, "right")
        left, right = np.maximum(after - 1, 0), np.minimum(after, len(self.rows) - 1)
        first, second = self.rows[left], self.rows[right]
        span = self.times_ns[second] - self.times_ns[first]
        by_time = (self.times_ns[rows] - self.times_ns[first]) / np.maximum(span, 1)
        share = np.where(span > 0, by_time, (rows - first) / np.maximum(second - first, 1))
        states: Array = self.keys[left]
        ends = states["geometry"], self.keys["geometry"][right]
        self._carry_into(rows, (first, second), ends)
        states["geometry"] = self.track.type.interpolate(*ends, share)
        states["outside"] |= (rows < self.rows[0]) | (rows > self.rows[-1])
        states["origin"][rows != first] = INTERPOLATED
        states["position"] = rows
        return states

    @property
    def in_world(self) -> bool:
        """Whether it is interpolated in the world frame, and so depends on the poses."""
        return bool(self.track.type.carry and self.poses and self.poses.moving)

    def _carry_into(
        self, rows: Array, key_rows: tuple[Array, Array], ends: tuple[Array, Array]
    ) -> None:
        """Move the geometries of each row's two keyframes into that row's own frame, in place."""
        carry, poses = self.track.type.carry, self.poses
        if carry is None or poses is None:
            return
        for at in np.flatnonzero(rows != key_rows[0]).tolist():
            first, second = (poses.between(int(rows[at]), int(own[at])) for own in key_rows)
            if first is not None and second is not None:
                ends[0][at] = carry(ends[0][at], first)
                ends[1][at] = carry(ends[1][at], second)

    @property
    def visible_rows(self) -> Array:
        if len(self.rows) == 0:
            return self.rows
        rows = np.arange(self.rows[0], self.rows[-1] + 1)
        shown: Array = rows[~self.keys["outside"][np.searchsorted(self.rows, rows, "right") - 1]]
        return shown

    def visible(self) -> Array:
        """The track's state on every row where it is visible."""
        return self.at(self.visible_rows)

    def moved_to(self, rows: Array, times_ns: Array) -> Track:
        """The track for a resampled channel, whose sample n is this one's `rows[n]`.

        A row of -1 means that there is no sample.
        """
        low, high = (self.rows[0], self.rows[-1]) if len(self.rows) else (0, -1)
        wanted = np.flatnonzero((rows >= low) & (rows <= high))
        if len(wanted) == 0:
            return replace(self.track, keys=self.keys[:0], changes={})
        here = np.arange(wanted[0], wanted[-1] + 1)
        old = rows[here]
        states = self.at(np.maximum(old, 0))
        states["outside"] |= old < 0
        states["position"] = here
        keep = np.isin(old, self.rows) & (np.diff(old, prepend=-2) != 0)
        if self.in_world:  # The new channel may have other poses, or none.
            keep |= ~states["outside"]
        keys = fewest_keys(self.track.type, states, keep, times_ns, 1e-9)
        attributes, changes = as_changes(wanted.tolist(), self.attributes_at(rows[wanted]))
        return replace(self.track, keys=keys, attributes=attributes, changes=changes)

    def shown_only_where(self, allowed: Array, positions: Array) -> Track | None:
        """The same as `shown_only_on`, for a mask of the channel's rows."""
        visible = self.visible_rows
        return self.shown_only_on(visible[allowed[visible]], positions)

    def shown_only_on(self, kept: Array, positions: Array) -> Track | None:
        """The track on `kept`, which are some of its visible rows; `None` if there are none.

        `positions` gives the position of each of the channel's rows.
        """
        if len(kept) in (0, len(self.visible_rows)):
            return self.track if len(kept) else None
        states = self.at(np.arange(kept[0], kept[-1] + 1))
        states["outside"] = ~np.isin(states["position"], kept)
        keep = np.isin(states["position"], self.rows) & ~states["outside"]
        keys = fewest_keys(self.track.type, states, keep, self.times_ns, 1e-9)
        # An outside mark must outlast a later fill.
        keys["origin"][keys["outside"]] = INTERPOLATED
        keys["position"] = positions[keys["position"]]
        return replace(self.track, keys=keys[:0]).with_keys(keys)


def fewest_keys(
    type: AnnotationType, states: Array, keep: Array, times_ns: Array, within: float
) -> Array:
    """Reduce `states`, one for each consecutive row, to keyframes.

    The rows in `keep` stay, and more are added until interpolation reproduces every state to
    `within`.
    """
    keep, rows = keep.copy(), states["position"]
    keep[[0, -1]] = True
    for flag in ("outside", "occluded"):
        keep[1:] |= states[flag][1:] != states[flag][:-1]
    while True:
        guess = ResolvedTrack(
            Track(0, "", "", states[:0], type=type), rows[keep], states[keep], times_ns
        ).at(rows)
        error = np.where(
            states["outside"], 0, np.abs(guess["geometry"] - states["geometry"]).max(axis=1)
        )
        # Between each two keyframes, the row with the largest error becomes a keyframe.
        stretch = np.cumsum(keep) - 1
        worst = np.maximum.reduceat(error, np.flatnonzero(keep))[stretch]
        add = (error > within) & (error >= worst) & ~keep
        if not add.any():
            kept: Array = states[keep]
            return kept
        keep |= add

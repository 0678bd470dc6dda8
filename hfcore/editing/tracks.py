"""Commands on tracks and their keyframes."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from hfcore.editing.attributes import changed_from, merge_attributes, set_on_whole, split_attributes
from hfcore.editing.classes import ClassCommands, label_text
from hfcore.editing.fill import Fill, FillRequest, apply_fill, fillable, plan_fills
from hfcore.editing.history import EditHistory
from hfcore.errors import HyperframeError, Progress, no_progress
from hfcore.geometry.cuboid import SIZE
from hfcore.model.annotations.box import BOX
from hfcore.model.annotations.cuboid import CUBOID
from hfcore.model.annotations.edits import Change, json_typed, listing_classes
from hfcore.model.annotations.registry import ANNOTATION_TYPES
from hfcore.model.annotations.tracks import (
    DRAWN,
    INTERPOLATED,
    TRACKED,
    ResolvedTrack,
    Track,
    no_keys,
)
from hfcore.model.annotations.types import AnnotationType
from hfcore.model.scan_poses import ScanPoses
from hfcore.timing.units import Array


class TrackCommands(ClassCommands):
    def add_track(self, channel: str, label: str) -> int:
        """Start an empty track, and return its number. On a point cloud it holds cuboids."""
        return start_track(self.history, channel, label)

    def set_box(self, track: int, sample: int, box: Sequence[float]) -> None:
        """Set a keyframe. `box` is (x, y, w, h) in pixels from the image's top left corner."""
        if (type := track_numbered(self.history, track).type) != BOX:
            raise HyperframeError(f"Track {track} holds {type.kind}, not boxes.")
        set_keyframe(self.history, track, sample, box)

    def set_outside(self, track: int, sample: int, outside: bool = True) -> None:
        """Hide the track from this sample to its next keyframe, or show it again."""
        with self.history.one_step("Mark outside" if outside else "Mark inside"):
            _set_key(self.history, "", track, sample, outside=outside)
            if outside:  # Remove the tracked boxes after it, or they would show the track again.
                tracked = self._tracked_after(track, sample)
                self._put("", track_numbered(self.history, track).without(tracked["position"]))

    def set_occluded(self, track: int, sample: int, occluded: bool = True) -> None:
        """Mark the track occluded or visible, from this sample to the next drawn keyframe."""
        with self.history.one_step("Mark occluded" if occluded else "Mark visible"):
            _set_key(self.history, "", track, sample, occluded=occluded)
            if resolved_track(self.history, track).at(np.array([sample]))["outside"][0]:
                shape = track_numbered(self.history, track).type.name
                raise HyperframeError(f"Track {track} has no {shape} on sample {sample}. Draw one.")
            tracked = self._tracked_after(track, sample)
            tracked["occluded"] = occluded
            self._put("", track_numbered(self.history, track).with_keys(tracked))

    def remove_keyframe(self, track: int, sample: int) -> None:
        """Remove a keyframe. Removing the last keyframe deletes the track."""
        resolved = resolved_track(self.history, track)
        if sample not in resolved.rows:
            raise HyperframeError(f"Track {track} has no keyframe on sample {sample}.")
        rest = resolved.track.without(resolved.keys["position"][resolved.rows == sample])
        gone = (rest.keys["outside"] | (rest.keys["origin"] == TRACKED)).all()
        if gone:
            self._remove("Remove keyframe", track)
        else:
            self._put("Remove keyframe", rest)

    def remove_track(self, track: int) -> None:
        self._remove("Remove track", track_numbered(self.history, track).id)

    def set_track_label(self, track: int, label: str) -> None:
        if track_numbered(self.history, track).label != label_text(label):
            new = replace(track_numbered(self.history, track), label=label, pending=False)
            self.history.apply(
                "Change class",
                listing_classes(self.history.edits, label) | {("tracks", track): new},
            )

    def set_attribute(
        self, track: int, name: str, value: Any, *, sample: int | None = None
    ) -> None:
        """Set a JSON-typed attribute, of any name. `None` removes it.

        It is set on the whole track, or from `sample` up to the attribute's next change.
        """
        change = {label_text(name): json_typed(value, name)}
        old = track_numbered(self.history, track)
        if sample is None:
            self.history.apply("Set attribute", set_on_whole(self.history.edits, old, change))
            return
        resolved = resolved_track(self.history, track)
        _check_sample(resolved, sample, needs_keyframe=False)
        position = int(self.history.timed.channels[old.channel].timebase.positions[sample])
        self._put("Set attribute", changed_from(resolved, sample, position, change))

    def split_track(self, track: int, sample: int) -> int:
        """Move the boxes from `sample` on to a new track, and return its number."""
        resolved = resolved_track(self.history, track)
        shown = resolved.visible_rows
        if len(shown) == 0 or not shown[0] < sample <= shown[-1]:
            raise HyperframeError("A track splits only after its first box and up to its last.")
        ends = _states(self.history, resolved, np.array([sample - 1, sample]))
        # Each part needs a keyframe of its own at the cut, which a later fill leaves alone.
        ends["origin"][ends["origin"] == TRACKED] = INTERPOLATED
        both = resolved.track.with_keys(ends)
        later = self.frame.channels[both.channel].timebase.rows_of(both.keys["position"]) >= sample
        new = replace(both, id=self.history.new_id(), keys=both.keys[later], projected_from=None)
        old = replace(both, keys=both.keys[~later])
        timebase = self.frame.channels[both.channel].timebase
        old, new = split_attributes(resolved, sample, timebase.positions, old, new)
        self.history.apply("Split track", {("tracks", track): old, ("tracks", new.id): new})
        return new.id

    def merge_tracks(self, track: int, other: int) -> None:
        """Move `other`'s keyframes to `track`. The two must not be visible on the same frames."""
        first, second = (track_numbered(self.history, number) for number in (track, other))
        if track == other or (first.channel, first.type) != (second.channel, second.type):
            raise HyperframeError(
                "Only two different tracks of one type on one channel can be merged."
            )
        (early, early_rows), (late, late_rows) = sorted(
            (
                (p, p.visible_rows)
                for p in (resolved_track(self.history, track), resolved_track(self.history, other))
            ),
            key=lambda pair: pair[1][:1].tolist(),
        )
        merged = late.track
        if len(early_rows):
            if early_rows[-1] >= late_rows[0]:
                raise HyperframeError(
                    f"Tracks {track} and {other} overlap in time. Shorten one of them first."
                )
            # Neither track's outside marks may hide the other's boxes.
            keys = early.keys[early.rows < late_rows[0]]
            if len(keys) < len(early.keys):
                keys = np.concatenate([keys, _states(self.history, early, early_rows[-1:])])
            merged = merged.without(late.keys["position"][late.rows < late_rows[0]]).with_keys(keys)
        keys = merged.keys.copy()
        if first.one_size and len(first.keys):
            keys["geometry"][:, SIZE] = first.keys["geometry"][0, SIZE]
        scores = [part.score for part in (first, second) if part.score is not None]
        merged = replace(
            first,
            keys=keys,
            single=False,
            parked=False,
            score=float(np.mean(scores)) if scores else None,
            pending=first.pending and second.pending,
        )
        positions = self.history.timed.channels[first.channel].timebase.positions
        merged = merge_attributes(early, late, positions, merged)
        with self.history.one_step("Merge tracks"):
            self.history.apply("", {("tracks", track): merged})
            self._remove("", other, merged_into=track)

    def fill_track(
        self,
        track: int,
        forward: bool = False,
        *,
        backward: bool = False,
        progress: Progress = no_progress,
    ) -> Fill:
        """Track the object between the keyframes.

        With `forward` it is also tracked on from the last one, and with `backward` from the first.
        The result says how many samples were `tracked` and which is most `doubtful`.
        """
        request = FillRequest(resolved_track(self.history, track), forward, backward)
        return apply_fill(self.history, plan_fills(self.frame, [request], progress)[0])

    def fill_tracks(
        self,
        tracks: Sequence[int] | None = None,
        *,
        forward: bool = False,
        backward: bool = False,
        progress: Progress = no_progress,
    ) -> dict[int, Fill]:
        """`fill_track` for several tracks, as one step. Returns the results by track.

        By default it takes every track with a keyframe that is not projected, single or pending.
        """
        if tracks is None:
            tracks = [track.id for track in fillable(self.frame)]
        numbers = list(dict.fromkeys(tracks))
        requests = [
            FillRequest(resolved_track(self.history, n), forward, backward) for n in numbers
        ]
        plans = plan_fills(self.frame, requests, progress)
        with self.history.one_step("Fill tracks"):
            return {plan.track.id: apply_fill(self.history, plan) for plan in plans}

    def _put(self, name: str, track: Track) -> None:
        _put_corrected(self.history, name, track)

    def _remove(self, name: str, number: int, merged_into: int | None = None) -> None:
        """Its projections stay. They forget its number, which a later track may get."""
        change: Change = {("tracks", number): None}
        if self.history.edits.tracks[number].type != BOX:
            for track in self.history.edits.tracks.values():
                if track.projected_from == number:
                    change["tracks", track.id] = replace(track, projected_from=merged_into)
        self.history.apply(name, change)

    def _tracked_after(self, track: int, sample: int) -> Array:
        """The boxes that a fill found between `sample` and the next keyframe."""
        resolved = resolved_track(self.history, track)
        stop = min(resolved.anchors[resolved.anchors > sample], default=np.inf)
        keys: Array = resolved.keys[(resolved.rows > sample) & (resolved.rows < stop)]
        return keys


def track_numbered(history: EditHistory, number: int) -> Track:
    if number not in history.edits.tracks:
        raise HyperframeError(f"There is no track {number!r}. It may have been removed or undone.")
    return history.edits.tracks[number]


def start_track(
    history: EditHistory, channel: str, label: str, type: AnnotationType | None = None
) -> int:
    """Add an empty track. Its type is by default the first that can be drawn on the channel."""
    candidates = [type] if type else list(ANNOTATION_TYPES.values())
    kind = history.timed._channel(channel).kind
    fitting = [candidate for candidate in candidates if candidate.owner_kind == kind]
    if not fitting:
        roles = " or ".join(dict.fromkeys(candidate.owner_role for candidate in candidates))
        kinds = " or ".join(candidate.kind for candidate in candidates)
        raise HyperframeError(f"{channel} is not a {roles}, so it cannot have {kinds}.")
    chosen = fitting[0]
    track = Track(history.new_id(), channel, label_text(label), no_keys(chosen), type=chosen)
    track = replace(track, one_size=chosen == CUBOID)
    change = listing_classes(history.edits, label) | {("tracks", track.id): track}
    history.apply("Add track", change)
    return track.id


def set_keyframe(history: EditHistory, track: int, sample: int, geometry: Any) -> None:
    """Set a keyframe on a track of any annotation type."""
    type = track_numbered(history, track).type
    row = type.checked(geometry)
    _set_key(history, f"Set {type.name}", track, sample, geometry=row, outside=False)


def resolved_track(history: EditHistory, track: int) -> ResolvedTrack:
    found = track_numbered(history, track)
    timebase = history.timed._channel(found.channel).timebase
    poses = ScanPoses.of(history.timed, found.channel) if found.type.carry else None
    return ResolvedTrack.on(found, timebase, poses)


def _check_sample(resolved: ResolvedTrack, sample: int, needs_keyframe: bool) -> None:
    track = resolved.track
    if not isinstance(sample, int | np.integer) or not 0 <= sample < len(resolved.times_ns):
        last = len(resolved.times_ns) - 1
        raise HyperframeError(f"{track.channel} has samples 0 to {last}, not {sample!r}.")
    if needs_keyframe and len(resolved.rows) == 0:
        raise HyperframeError(f"Track {track.id} has no {track.type.name} yet. Draw one first.")


def state_on(resolved: ResolvedTrack, sample: int) -> Any:
    """The track's state on a sample that the user named."""
    _check_sample(resolved, sample, needs_keyframe=True)
    return resolved.at(np.array([sample]))[0]


def _states(history: EditHistory, resolved: ResolvedTrack, rows: Array) -> Array:
    """What the track shows on `rows`, as keyframes."""
    keys = resolved.at(rows)
    positions = history.timed.channels[resolved.track.channel].timebase.positions
    keys["position"] = [positions[row] for row in rows.tolist()]
    return keys


def _set_key(history: EditHistory, step: str, track: int, sample: int, **fields: Any) -> None:
    resolved = resolved_track(history, track)
    _check_sample(resolved, sample, needs_keyframe="geometry" not in fields)
    key = _states(history, resolved, np.array([operator.index(sample)]))
    key["origin"] = DRAWN
    for field, value in fields.items():
        key[field] = value
    _put_corrected(history, step, resolved.track.with_keys(key))


def _put_corrected(history: EditHistory, step: str, track: Track) -> None:
    """Any correction accepts a detected track, so that no export or filter loses it."""
    history.apply(step, {("tracks", track.id): replace(track, pending=False)})

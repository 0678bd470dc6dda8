"""Commands on tracks and their boxes."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from hfcore.editing.classes import ClassCommands, label_text, listing_classes
from hfcore.editing.fill import Fill, apply_fill, plan_fill
from hfcore.errors import HyperframeError, Progress, no_progress
from hfcore.model.channel import Channel
from hfcore.model.edits import json_typed
from hfcore.model.tracks import DRAWN, INTERPOLATED, TRACKED, Placed, Track, make_keys
from hfcore.timing.units import Array


class BoxCommands(ClassCommands):
    def add_track(self, channel: str, label: str) -> int:
        """Start an empty track on a camera, and return its number."""
        self._camera(channel)
        track = Track(self.history.new_id(), channel, label_text(label))
        self.history.apply(
            "Add track", listing_classes(self.history.edits, label) | {("tracks", track.id): track}
        )
        return track.id

    def set_box(self, track: int, sample: int, box: Sequence[float]) -> None:
        """A keyframe: (x, y, w, h) in pixels from the picture's top left corner."""
        try:
            x, y, w, h = map(float, box)
        except (TypeError, ValueError):
            x = y = w = h = np.nan
        if not (np.isfinite([x, y, w, h]).all() and w > 0 and h > 0):
            raise HyperframeError(f"A box is (x, y, w, h) with a size above zero, not {box!r}.")
        self._set_key("Set box", track, sample, box=(x, y, w, h), outside=False)

    def set_outside(self, track: int, sample: int, outside: bool = True) -> None:
        """Hide the track from this sample to its next keyframe, or show it again."""
        with self.history.one_step("Mark outside" if outside else "Mark inside"):
            self._set_key("", track, sample, outside=outside)
            if outside:  # Or the next box that a fill found would show the track again.
                following = self._tracked_after(track, sample)
                self._put("", self._track(track).without(following["position"]))

    def set_occluded(self, track: int, sample: int, occluded: bool = True) -> None:
        """Holds from this sample to the next keyframe that was drawn."""
        with self.history.one_step("Mark occluded" if occluded else "Mark visible"):
            self._set_key("", track, sample, occluded=occluded)
            if self._placed(track).at(np.array([sample]))["outside"][0]:
                raise HyperframeError(f"Track {track} has no box on sample {sample}. Draw one.")
            following = self._tracked_after(track, sample)
            following["occluded"] = occluded
            self._put("", self._track(track).with_keys(following))

    def remove_keyframe(self, track: int, sample: int) -> None:
        """A track that loses its last keyframe goes too."""
        placed = self._placed(track)
        if sample not in placed.rows:
            raise HyperframeError(f"Track {track} has no keyframe on sample {sample}.")
        rest = placed.track.without(placed.keys["position"][placed.rows == sample])
        gone = (rest.keys["outside"] | (rest.keys["origin"] == TRACKED)).all()
        self.history.apply("Remove keyframe", {("tracks", track): None if gone else rest})

    def remove_track(self, track: int) -> None:
        self.history.apply("Remove track", {("tracks", self._track(track).id): None})

    def set_track_label(self, track: int, label: str) -> None:
        if self._track(track).label != label_text(label):
            new = replace(self._track(track), label=label)
            self.history.apply(
                "Change class",
                listing_classes(self.history.edits, label) | {("tracks", track): new},
            )

    def set_attribute(self, track: int, name: str, value: Any) -> None:
        """A free, JSON-typed attribute of the whole track. `None` removes it."""
        attributes = self._track(track).attributes | {label_text(name): json_typed(value, name)}
        kept = {key: item for key, item in attributes.items() if item is not None}
        self._put("Set attribute", replace(self._track(track), attributes=kept))

    def split_track(self, track: int, sample: int) -> int:
        """Give the boxes from `sample` on to a new track, and return its number."""
        placed = self._placed(track)
        shown = placed.visible()["position"]
        if len(shown) == 0 or not shown[0] < sample <= shown[-1]:
            raise HyperframeError("A track splits only after its first box and up to its last.")
        ends = self._states(placed, np.array([sample - 1, sample]))
        # Each part needs a keyframe of its own at the cut, which a later fill leaves alone.
        ends["origin"][ends["origin"] == TRACKED] = INTERPOLATED
        both = placed.track.with_keys(ends)
        later = self._camera(both.channel).timebase.rows_of(both.keys["position"]) >= sample
        new = replace(both, id=self.history.new_id(), keys=both.keys[later])
        old = replace(both, keys=both.keys[~later])
        self.history.apply("Split track", {("tracks", track): old, ("tracks", new.id): new})
        return new.id

    def merge_tracks(self, track: int, other: int) -> None:
        """Give `other`'s keyframes to `track`. The two must not show on the same frames."""
        if track == other or self._track(track).channel != self._track(other).channel:
            raise HyperframeError("Only two different tracks on one camera can be merged.")
        (early, early_rows), (late, late_rows) = sorted(
            ((p, p.visible()["position"]) for p in map(self._placed, (track, other))),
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
                keys = np.concatenate([keys, self._states(early, early_rows[-1:])])
            merged = merged.without(late.keys["position"][late.rows < late_rows[0]]).with_keys(keys)
        attributes = self._track(other).attributes | self._track(track).attributes
        merged = replace(self._track(track), keys=merged.keys, attributes=attributes, single=False)
        self.history.apply("Merge tracks", {("tracks", track): merged, ("tracks", other): None})

    def fill_track(
        self, track: int, forward: bool = False, *, progress: Progress = no_progress
    ) -> Fill:
        """Follow the image between the keyframes; with `forward`, also on from the last one.

        The result says how many boxes were `tracked` and which sample is most `doubtful`.
        """
        placed = self._placed(track)
        plan = plan_fill(self._camera(placed.track.channel), placed, forward, progress)
        return apply_fill(self.history, plan)

    def _camera(self, name: str) -> Channel:
        channel = self.frame._channel(name)
        if channel.kind != "image":
            raise HyperframeError(f"{name} is not a camera, so it cannot have boxes.")
        return channel

    def _track(self, track: int) -> Track:
        if track not in self.history.edits.tracks:
            raise HyperframeError(
                f"There is no track {track!r}. It may have been removed or undone."
            )
        return self.history.edits.tracks[track]

    def _placed(self, track: int) -> Placed:
        found = self._track(track)
        return Placed.on(found, self._camera(found.channel).timebase)

    def _put(self, name: str, track: Track) -> None:
        self.history.apply(name, {("tracks", track.id): track})

    def _tracked_after(self, track: int, sample: int) -> Array:
        """The boxes that a fill found between `sample` and the next keyframe."""
        placed = self._placed(track)
        stop = min(placed.anchors[placed.anchors > sample], default=np.inf)
        keys: Array = placed.keys[(placed.rows > sample) & (placed.rows < stop)]
        return keys

    def _states(self, placed: Placed, rows: Array) -> Array:
        """What the track shows on `rows`, as keyframes."""
        keys = placed.at(rows)
        positions = self._camera(placed.track.channel).timebase.positions
        keys["position"] = [positions[row] for row in rows.tolist()]
        return keys

    def _set_key(self, name: str, track: int, sample: int, **fields: Any) -> None:
        placed = self._placed(track)
        if not isinstance(sample, int | np.integer) or not 0 <= sample < len(placed.times_ns):
            last = len(placed.times_ns) - 1
            raise HyperframeError(
                f"{placed.track.channel} has samples 0 to {last}, not {sample!r}."
            )
        if "box" not in fields and len(placed.rows) == 0:
            raise HyperframeError(f"Track {track} has no box yet. Draw one first.")
        now = self._states(placed, np.array([operator.index(sample)]))
        key = make_keys(now["position"], now["box"], DRAWN, now["outside"], now["occluded"])
        for field, value in fields.items():
            key[field] = value
        self._put(name, placed.track.with_keys(key))

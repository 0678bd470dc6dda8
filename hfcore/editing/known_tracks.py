"""Recognise the tracks of a label file that a camera has already, and update their attributes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from hfcore.labelformats.attributes import SCORE, with_plain_flags
from hfcore.labelformats.shapes import attribute_text
from hfcore.model.annotations.attribute_changes import as_changes, changing_names
from hfcore.model.annotations.tracks import ResolvedTrack, Track
from hfcore.model.edited import tracks_of
from hfcore.model.frame import Hyperframe
from hfcore.model.samples import as_array
from hfcore.timing.units import Array

BOX_TOLERANCE_PX = 0.02
"""Each format rounds boxes differently."""


class KnownTracks:
    """Tracks are the same if they show the same class and boxes, whatever their keyframes."""

    def __init__(self, frame: Hyperframe, camera: str) -> None:
        self._timebase = frame.channels[camera].timebase
        self._positions = as_array(self._timebase.positions)
        self._alike: dict[tuple[str, bytes], list[tuple[Track, Array]]] = defaultdict(list)
        shown = tracks_of(frame, camera)
        for track in shown.tracks if shown else ():
            key, boxes = self._shown(track)
            self._alike[key].append((track, boxes))

    def _shown(self, track: Track) -> tuple[tuple[str, bytes], Array]:
        if len(track.keys) > 1:
            states = ResolvedTrack.on(track, self._timebase).visible()
            return (track.label, self._positions[states["position"]].tobytes()), states["geometry"]
        return (track.label, track.keys["position"].tobytes()), track.keys["geometry"]

    def take(self, track: Track) -> Track | None:
        """The camera's own copy of an imported track. Each answers for one track only."""
        if not self._alike:
            return None
        key, boxes = self._shown(track)
        alike = self._alike.get(key, [])
        for at, (own, own_boxes) in enumerate(alike):
            if np.abs(own_boxes - boxes).max() <= 2 * BOX_TOLERANCE_PX:
                del alike[at]
                return own
        return None

    def updated(self, own: Track, imported: Track) -> Track | None:
        """`own` with the values of the attributes that the file has; `None` if none differs."""
        names = {*imported.attributes, *changing_names(imported.changes)}
        names -= {SCORE} if own.score is not None else set()
        if not names:
            return None
        ours, theirs = (ResolvedTrack.on(track, self._timebase) for track in (own, imported))
        rows = ours.visible_rows
        before = ours.attributes_at(rows)
        after = [
            _with_values(old, new, names)
            for old, new in zip(before, theirs.attributes_at(rows), strict=True)
        ]
        if after == before:
            return None
        attributes, changes = as_changes(self._positions[rows].tolist(), after)
        return replace(own, attributes=attributes, changes=changes)


def _with_values(old: Mapping[str, Any], new: Mapping[str, Any], names: set[str]) -> dict[str, Any]:
    """A value that only became text in the file keeps its type."""
    result, plain = dict(old), with_plain_flags(old)
    for name in sorted(names):
        if name not in new:
            result.pop(name, None)
        elif name not in plain or attribute_text(plain[name]) != attribute_text(new[name]):
            result[name] = new[name]
    return result

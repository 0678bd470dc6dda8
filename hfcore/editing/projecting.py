"""Turn a cuboid track into a track of boxes on a camera."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hfcore.editing.history import EditHistory
from hfcore.model.annotations.attribute_changes import changing_names, combined, without_names
from hfcore.model.annotations.box import BOX
from hfcore.model.annotations.edits import Change
from hfcore.model.annotations.tracks import (
    DRAWN,
    INTERPOLATED,
    TRACKED,
    ResolvedTrack,
    Track,
    make_keys,
    no_keys,
)
from hfcore.model.cuboid_projection import CuboidProjector
from hfcore.model.frame import Hyperframe
from hfcore.model.samples import as_array
from hfcore.timing.matching import closest, runs


def plan_projection(frame: Hyperframe, resolved: ResolvedTrack, camera: str) -> Track | None:
    """The boxes of a cuboid track, without a number yet; `None` if the camera never sees it."""
    source = resolved.track
    projector = CuboidProjector(frame, camera, source.channel)
    timebase, lidar = frame.channels[camera].timebase, frame.channels[source.channel]
    if len(resolved.rows) == 0:
        return None
    reach_ns = lidar.timebase.cadence.period_ns if len(lidar) > 1 else 2**61
    first_ns, last_ns = resolved.times_ns[resolved.rows[[0, -1]]].tolist()
    rows = np.arange(*timebase.ns.searchsorted([first_ns - reach_ns, last_ns + reach_ns + 1]))
    keys = make_keys(
        as_array(timebase.positions)[rows], np.zeros((len(rows), 4)), TRACKED, outside=True
    )
    for key, row in zip(keys, rows.tolist(), strict=True):
        seen, view = projector.seen(resolved, row), projector.view(row)
        if seen and view and (box := view.box(seen.corners)):
            key["geometry"] = np.round(box, 2)
            key["outside"] = False
            key["occluded"] = seen.state["occluded"]
    stretches = runs(~keys["outside"]).tolist()
    if not stretches:
        return None
    kept = ~keys["outside"]
    for start, stop in stretches:
        # The ends of each stretch are keyframes that a later fill leaves alone.
        keys["origin"][[start, stop - 1]] = INTERPOLATED
    for _, stop in stretches[:-1]:
        kept[stop] = True
        keys["origin"][stop] = INTERPOLATED
        keys["geometry"][stop] = keys["geometry"][stop - 1]
    track = Track(0, camera, source.label, no_keys(BOX), dict(source.attributes), source.single)
    # A change of attributes goes to the image that is closest to its scan.
    changes = combined(
        (int(timebase.positions[closest(timebase.ns, int(resolved.times_ns[row]))]), change)
        for row, change in resolved.changes.items()
    )
    return replace(track.with_keys(keys[kept]), projected_from=source.id, changes=changes)


def apply_projections(history: EditHistory, projections: Sequence[Track]) -> list[int]:
    """Add the boxes. They replace earlier projections, apart from the boxes drawn on those.

    A merged track has the projections of both its parts, and they become one.
    """
    linked: dict[tuple[int | None, str], list[Track]] = {}
    for _, track in sorted(history.edits.tracks.items()):
        linked.setdefault((track.projected_from, track.channel), []).append(track)
    change: Change = {}
    numbers = []
    for projected in projections:
        earlier = linked.get((projected.projected_from, projected.channel), [])
        track = replace(projected, id=earlier[0].id if earlier else history.new_id())
        for old in earlier:
            given = {*projected.attributes, *changing_names(projected.changes)}
            changes = combined([*without_names(old.changes, given).items(), *track.changes.items()])
            track = replace(track, attributes=old.attributes | track.attributes, changes=changes)
            track = track.with_keys(old.keys[old.keys["origin"] == DRAWN])
            change["tracks", old.id] = None
        change["tracks", track.id] = track
        numbers.append(track.id)
    history.apply("Project track", change)
    return numbers

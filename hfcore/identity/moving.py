"""Move tracks and ranges to the new positions of their samples."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from hfcore.identity.locating import Located, Neighbour
from hfcore.model.annotations.ranges import REVIEWED, Anchor, Range
from hfcore.model.annotations.tracks import INTERPOLATED, Track
from hfcore.timing.units import Array


def found_keys(track: Track, positions: dict[int, int]) -> tuple[Array, Array]:
    """The keyframes that were found, at their new positions, and those that were not."""
    new = np.array([positions.get(old, -1) for old in track.keys["position"].tolist()], np.int64)
    found = track.keys[new >= 0]
    found["position"] = new[new >= 0]
    return found, track.keys[new < 0]


def moved_track(track: Track, located: Located) -> tuple[Track | None, Array]:
    """The track on the changed channel, and the keyframes whose samples are gone.

    The samples next to a lost keyframe become keyframes, so that they show what they showed.
    """
    found, lost = found_keys(track, located.positions)
    old = track.keys["position"]
    if len(lost) == 0 and np.array_equal(np.diff(found["position"]), np.diff(old)):
        return replace(track, keys=found), lost
    stand_ins = _stand_ins(track, lost, located, set(found["position"].tolist()))
    keys = np.concatenate([found, _states(track, stand_ins)])
    if len(keys) == 0:
        return None, lost
    keys_old = np.array([*np.setdiff1d(old, lost["position"]), *(s.old for s in stand_ins)])
    order = np.argsort(keys["position"], kind="stable")
    keys, keys_old = keys[order], keys_old[order]
    # Interpolate only between keyframes that followed each other before, and had samples between.
    rank = np.searchsorted(np.union1d(old, keys_old), keys_old)
    unknown = (np.diff(rank) != 1) | (np.diff(keys_old) == 1)
    hide = keys[:-1][unknown & (np.diff(keys["position"]) > 1) & ~keys["outside"][:-1]]
    hide["position"] += 1
    hide["outside"], hide["origin"] = True, INTERPOLATED
    return replace(track, keys=keys).with_keys(hide), lost


def out_of_order(track: Track, located: Located) -> bool:
    return bool((np.diff(found_keys(track, located.positions)[0]["position"]) < 0).any())


def _stand_ins(track: Track, lost: Array, located: Located, taken: set[int]) -> list[Neighbour]:
    first, last = track.reach
    keyed = set(track.keys["position"].tolist())
    found = {}
    for position in lost["position"].tolist():
        for side in located.gap(position) or ():
            within = first < side.old < last and 0 <= side.new < len(located.now)
            if within and side.new not in taken and side.old not in keyed:
                found[side.new] = side
    return list(found.values())


def _states(track: Track, samples: list[Neighbour]) -> Array:
    """What the track showed on these samples, as keyframes at their new positions."""
    old = np.array([sample.old for sample in samples], np.int64)
    positions = track.keys["position"]
    left = np.searchsorted(positions, old) - 1
    share = (old - positions[left]) / (positions[left + 1] - positions[left])
    states: Array = track.keys[left]
    ends = states["geometry"], track.keys["geometry"][left + 1]
    states["geometry"] = track.type.interpolate(*ends, share)
    states["position"] = [sample.new for sample in samples]
    states["origin"] = INTERPOLATED
    return states


def moved_range(item: Range, located: Located) -> Range | None:
    """The range over those of its samples that remain; `None` if that cannot be told."""
    if item.instant and item.start and item.start.position not in located.positions:
        return None
    start = item.start and _moved_anchor(item.start, located, is_start=True)
    stop = item.stop and _moved_anchor(item.stop, located, is_start=False)
    if (item.start and not start) or (item.stop and not stop):
        return None
    if item.start and item.stop and start and stop:
        was = _first_after(item.stop) - _first_after(item.start)
        if item.kind == REVIEWED and stop.offset_ns > 0:
            stop = replace(stop, offset_ns=1)  # Images that were appended are not reviewed.
        now = _first_after(stop) - _first_after(start)
        lost = not {item.start.position, item.stop.position} <= located.positions.keys()
        emptied = now <= 0 and (was > 0 or lost)
        if emptied or (item.kind == REVIEWED and now > was):
            return None
    return replace(item, start=start, stop=stop)


def _first_after(anchor: Anchor) -> int:
    """The position of the first sample at or after an anchor's time."""
    return anchor.position + (anchor.offset_ns > 0)


def _moved_anchor(anchor: Anchor, located: Located, is_start: bool) -> Anchor | None:
    if anchor.position in located.positions:
        return replace(anchor, position=located.positions[anchor.position])
    gap, now = located.gap(anchor.position), located.now
    if gap is None:
        return None
    after = gap[1].new if is_start else gap[0].new + 1
    position = min(after, len(now) - 1)
    offset_ns = int(after > position)
    identity, key = located.old.by_position.get(anchor.position), now.key(position)
    if located.keys_hold and identity and isinstance(identity.key, int) and isinstance(key, int):
        # With timestamps the anchor keeps its exact time, which matters to the other channels.
        exact_ns = identity.key + anchor.offset_ns - key
        offset_ns = max(exact_ns, 1) if after > position else min(exact_ns, 0)
    return replace(anchor, position=position, offset_ns=offset_ns)

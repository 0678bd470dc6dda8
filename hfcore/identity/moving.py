"""Move tracks and ranges to the new positions of their samples."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hfcore.identity.locating import Located, Neighbour
from hfcore.model.annotations.attribute_changes import Changes, combined
from hfcore.model.annotations.ranges import REVIEWED, Anchor, Range
from hfcore.model.annotations.tracks import INTERPOLATED, Track
from hfcore.timing.units import Array


def found_keys(track: Track, positions: dict[int, int]) -> tuple[Array, Array]:
    """The keyframes that were found, at their new positions, and those that were not."""
    new = np.array([positions.get(old, -1) for old in track.keys["position"].tolist()], np.int64)
    found = track.keys[new >= 0]
    found["position"] = new[new >= 0]
    return found, track.keys[new < 0]


def moved_changes(track: Track, located: Located) -> tuple[Changes, Changes]:
    """The changes of attributes at their new positions, and those whose samples are gone.

    The sample after a lost one takes over its change, so that it shows what it showed.
    """
    entries, lost = [], {}
    for old, change in sorted(track.changes.items()):
        if old in located.positions:
            entries.append((located.positions[old], change))
            continue
        lost[old] = change
        if (gap := located.gap(old)) and gap[1].new < len(located.now):
            entries.append((gap[1].new, change))
    return combined(entries), lost


def moved_track(track: Track, located: Located) -> tuple[Track | None, Track | None]:
    """The track on the changed channel, and the part of it whose samples are gone."""
    moved, lost_keys = _with_moved_keys(track, located)
    if moved is None:
        return None, track
    changes, lost_changes = moved_changes(track, located)
    lost = replace(track, keys=lost_keys, changes=lost_changes)
    return replace(moved, changes=changes), lost if lost.positions else None


def _with_moved_keys(track: Track, located: Located) -> tuple[Track | None, Array]:
    """The samples next to a lost keyframe become keyframes, so that they show what they showed."""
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


def keeps_its_time(anchor: Anchor, located: Located) -> bool:
    """Whether the anchor's exact time is known, even if its sample is gone."""
    identity = located.old.by_position.get(anchor.position)
    timed = identity is not None and identity.time_ns is not None
    return timed and located.shift_ns is not None


def moved_range(item: Range, located: Located, others: Sequence[Array] = ()) -> Range | None:
    """The range over those of its samples that remain; `None` if none does or that is unknown.

    `others` are the other channels' timestamps. A range for all channels stays if it has one.
    """
    start = item.start and moved_anchor(item.start, located)
    stop = item.stop and moved_anchor(item.stop, located)
    if (item.start and not start) or (item.stop and not stop):
        return None
    moved = replace(item, start=start, stop=stop)
    lost = [anchor for anchor in item.anchors if anchor.position not in located.positions]
    if item.instant:
        return moved if not lost or _reaches_others(moved, item, located, others) else None
    if not (item.start and item.stop and start and stop):
        return moved
    was = _first_after(item.stop) - _first_after(item.start)
    now = _first_after(stop) - _first_after(start)
    if now <= 0 and (was > 0 or lost):
        return moved if _reaches_others(moved, item, located, others) else None
    if item.kind != REVIEWED:
        return moved
    if item.stop.offset_ns > 0 and item.stop.position in located.positions:
        # Images that were appended are not reviewed.
        stop = replace(item.stop, position=located.positions[item.stop.position], offset_ns=1)
        now = _first_after(stop) - _first_after(start)
    same_images = now <= was and not spans_replaced(item, located)
    return replace(moved, stop=stop) if same_images else None


def spans_replaced(item: Range, located: Located) -> bool:
    first = _first_after(item.start) if item.start else 0
    stop = _first_after(item.stop) if item.stop else located.old.count
    return not item.instant and located.any_replaced(first, stop - 1)


def _reaches_others(moved: Range, item: Range, located: Located, others: Sequence[Array]) -> bool:
    if item.channel or not all(keeps_its_time(anchor, located) for anchor in item.anchors):
        return False
    times = [(located.now.time_ns(a.position) or 0) + a.offset_ns for a in moved.anchors]
    if moved.instant:
        return any(len(other) and other[0] <= times[0] <= other[-1] for other in others)
    return any(np.diff(other.searchsorted(times))[0] > 0 for other in others)


def _first_after(anchor: Anchor) -> int:
    """The position of the first sample at or after an anchor's time."""
    return anchor.position + (anchor.offset_ns > 0)


def _same_samples_before(anchor: Anchor, located: Located) -> bool:
    """Whether the anchor's sample, which was found, is as far from the one found before it."""
    before = located.found_around(anchor.position)[0] or Neighbour(0, 0)
    return located.positions[anchor.position] - before.new == anchor.position - before.old


def moved_anchor(anchor: Anchor, located: Located) -> Anchor | None:
    now, position = located.now, located.positions.get(anchor.position)
    if position is None and located.any_replaced(anchor.position, anchor.position):
        return None
    if position is not None and anchor.offset_ns < 0 and _same_samples_before(anchor, located):
        # The offset is in corrected time. With a drift, it may reach past the sample before.
        return replace(anchor, position=position)
    if keeps_its_time(anchor, located) and (position is None or anchor.offset_ns):
        # The exact time matters to the other channels, and to samples that come back.
        old_ns = located.old.by_position[anchor.position].time_ns or 0
        time_ns = old_ns + (located.shift_ns or 0) + anchor.offset_ns
        timebase = now.channel.timebase
        row = min(int(timebase.uncorrected_ns.searchsorted(time_ns)), len(now) - 1)
        offset_ns = time_ns - int(timebase.uncorrected_ns[row])
        return replace(anchor, position=int(timebase.positions[row]), offset_ns=offset_ns)
    if position is not None:
        return replace(anchor, position=position)
    if gap := located.gap(anchor.position):
        after = gap[1].new
        return replace(anchor, position=min(after, len(now) - 1), offset_ns=int(after >= len(now)))
    return None

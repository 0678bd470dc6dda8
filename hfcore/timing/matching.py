"""Matching target times to samples. Alignment, coverage and export all use this."""

from __future__ import annotations

import heapq
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from hfcore.errors import one_of
from hfcore.timing.units import Array

METHODS = ("nearest", "hold", "linear", "spline", "unique", "collect", "mean")
BLENDING = ("linear", "spline", "mean")
NEVER = 2**63 - 1
_ALL = slice(None)
_LARGEST_INT32 = 2**31 - 1
_ANCHOR_EVERY = 32
_BLOCK = 2**17


@dataclass(frozen=True)
class Match:
    """For each target time, the matched sample and the distance to it.

    A tolerance is applied afterwards, as a threshold on the distance. There may be millions of
    targets for each channel, so `index` and `error_ns` have 32 bits where that is enough.
    """

    method: str
    index: Array
    """The sample that the distance is measured to; meaningless where it is not `reachable`."""
    error_ns: Array
    reachable: Array
    """A mask of the targets that some tolerance admits."""
    start: Array | None = None
    """The first sample of a `collect` or `mean`."""
    stop: Array | None = None
    """One past the last of them."""
    within: slice | None = None
    """The targets between the channel's ends, if others are valid only with a tolerance."""

    def left(self, targets: slice | Array = _ALL) -> Array:
        """The last sample at or before these targets, or the first one of a `collect` or `mean`."""
        if self.start is not None:
            return self.start[targets]
        left: Array = np.subtract(self.index[targets], self.error_ns[targets] > 0, dtype=np.int64)
        return np.maximum(left, 0, out=left)

    def distances_ns(self, targets: slice | Array = _ALL) -> Array:
        """What the tolerance is compared with; meaningless where a target is not `reachable`."""
        error = self.error_ns[targets]
        return np.abs(error) if self.stop is None else np.zeros(len(error), np.int32)

    def valid(self, tolerance_ns: int | None) -> Array:
        if tolerance_ns is None:
            inside = np.zeros(len(self.reachable), bool)
            inside[self.within or _ALL] = True
            return np.logical_and(inside, self.reachable, out=inside)
        valid = self.reachable.copy()
        for block in cache_blocks(len(valid)):
            valid[block] &= self.distances_ns(block) <= tolerance_ns
        return valid

    def farthest_ns(self, among: Array) -> int:
        """The greatest distance of the targets in a mask."""
        if self.stop is None and among.all():
            return max(int(self.error_ns.max(initial=0)), -int(self.error_ns.min(initial=0)))
        blocks = cache_blocks(len(among))
        return max((int((self.distances_ns(b) * among[b]).max()) for b in blocks), default=0)


def cache_blocks(count: int) -> list[slice]:
    """Slices that fit the processor's cache."""
    return [slice(at, min(at + _BLOCK, count)) for at in range(0, count, _BLOCK)]


def in_blocks(count: int, work: Callable[[slice], None]) -> None:
    """Run `work` on `cache_blocks`, on a few threads if there are many."""
    blocks = cache_blocks(count)
    if len(blocks) < 4:
        for block in blocks:
            work(block)
        return
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 4)) as pool:
        list(pool.map(work, blocks))


def match(
    timestamps: Array,
    targets: Array,
    method: str,
    max_gap_ns: int | None = None,
    extrapolate: bool = False,
) -> Match:
    """Match sorted `targets` against sorted `timestamps`."""
    one_of("method", method, METHODS)
    count = len(targets)
    if len(timestamps) == 0:
        zeros = np.zeros(count, np.int64)
        return Match(method, zeros, zeros, np.zeros(count, bool), zeros, zeros)
    if method in ("collect", "mean"):
        return _match_intervals(timestamps, targets, method)
    head = int(np.searchsorted(targets, timestamps[0]))
    tail = int(np.searchsorted(targets, timestamps[-1], "right"))
    if method == "unique":
        index = _closest_pairs(timestamps, targets)
        error, reachable = timestamps[index] - targets, index >= 0
    else:
        gap_ns = max_gap_ns if method in BLENDING else None
        index, error, reachable = _match_neighbours(timestamps, targets, method == "hold", gap_ns)
        index[:head] = 0
        index[tail:] = len(timestamps) - 1
    if not extrapolate and method in ("nearest", "unique"):
        return Match(method, index, error, reachable, within=slice(head, tail))
    if not extrapolate:
        reachable[:head] = False
        if method != "hold":
            reachable[tail:] = False
    return Match(method, index, error, reachable)


def _match_neighbours(
    timestamps: Array, targets: Array, hold: bool, max_gap_ns: int | None
) -> tuple[Array, Array, Array]:
    """The index of the nearest or the latest sample, its error, and whether it is reachable."""
    count = len(targets)
    index = np.empty(count, np.int32 if len(timestamps) < _LARGEST_INT32 else np.int64)
    error: Array = np.empty(count, np.int32)
    reachable = np.ones(count, bool)
    too_wide = []

    def work(block: slice) -> None:
        before, behind, ahead = _around(timestamps, targets[block])
        if max_gap_ns is not None:
            reachable[block] = (ahead - behind <= max_gap_ns) | (behind == 0)
        if not hold:
            # Use arithmetic, because `np.where` is slow on an unpredictable mask.
            later = ahead + behind < 0
            before += later
            ahead -= behind
            ahead *= later
            behind += ahead
        index[block], error[block] = before, behind
        if max(behind.max(), -behind.min()) > _LARGEST_INT32:
            too_wide.append((block, behind))

    in_blocks(count, work)
    if too_wide:
        error = error.astype(np.int64)
        for block, values in too_wide:
            error[block] = values
    return index, error, reachable


def _around(timestamps: Array, times: Array) -> tuple[Array, Array, Array]:
    """The index of the last sample at or before each time (or -1), and two time offsets.

    The offsets run from the time to that sample and to the next one. Beyond either end, the sample
    at that end is used for both.
    """
    low, high = np.searchsorted(timestamps, times[[0, -1]], "right").tolist()
    nearby = timestamps[low:high]

    def searched(some: Array) -> Array:
        return np.asarray(nearby.searchsorted(some, "right") + (low - 1))

    def offsets(before: Array, some: Array) -> tuple[Array, Array]:
        behind = timestamps.take(before, mode="clip")
        ahead = timestamps.take(before + 1, mode="clip")
        return np.subtract(behind, some, out=behind), np.subtract(ahead, some, out=ahead)

    if len(times) < _BLOCK:
        before = searched(times)
        return before, *offsets(before, times)
    # Sensors run steadily, so a guess is nearly always right, and is quicker than a search.
    coarse = np.ascontiguousarray(nearby[::_ANCHOR_EVERY])
    anchors = low + _ANCHOR_EVERY * (coarse.searchsorted(times[::_ANCHOR_EVERY], "right") - 1)
    before = _guess_nearest(timestamps, times, anchors.clip(min=low - 1))
    before -= timestamps.take(before, mode="clip") > times
    behind, ahead = offsets(before, times)
    wrong = np.flatnonzero((behind > 0) | (ahead <= 0))
    before[wrong] = searched(times[wrong])
    behind[wrong], ahead[wrong] = offsets(before[wrong], times[wrong])
    return before, behind, ahead


def _guess_nearest(timestamps: Array, times: Array, anchors: Array) -> Array:
    """Interpolate between `anchors`, samples shortly before every `_ANCHOR_EVERY`th time."""
    anchors_ns = timestamps.take(anchors, mode="clip")
    rates = np.diff(anchors) / np.maximum(np.diff(anchors_ns), 1)
    guess = (times.reshape(-1, _ANCHOR_EVERY) - anchors_ns[:, None]).astype(float)
    guess *= np.append(rates, rates[-1])[:, None]
    guess += anchors[:, None] + 0.5
    return np.asarray(guess.clip(-1, len(timestamps), out=guess).astype(np.int64).ravel())


def _match_intervals(timestamps: Array, targets: Array, method: str) -> Match:
    if method == "collect":
        stop = np.searchsorted(timestamps, targets, "right")
        start = np.concatenate([[0], stop[:-1]])[: len(stop)]
        index = np.maximum(stop - 1, 0)
    else:
        # The first and last targets cover as much time outwards as inwards. A sample exactly
        # halfway between two targets goes to the earlier one.
        half = np.diff(targets) // 2
        if len(half):
            edges = [[targets[0] - half[0] - 1], targets[:-1] + half, [targets[-1] + half[-1]]]
            cuts = np.searchsorted(timestamps, np.concatenate(edges), "right")
        else:
            cuts = np.array([0, len(timestamps)][: len(targets) + 1])
        start, stop = cuts[:-1], cuts[1:]
        index = np.clip(match(timestamps, targets, "nearest").index, start, np.maximum(stop - 1, 0))
    return Match(method, index, timestamps[index] - targets, stop > start, start, stop)


def _closest_pairs(timestamps: Array, targets: Array) -> Array:
    """Pair targets and samples greedily, closest first.

    In time order the closest free pair is always adjacent, so a linked list is enough.
    """
    merged = np.concatenate([targets, timestamps])
    order = np.argsort(merged, kind="stable")
    times = merged[order].tolist()
    is_sample = (order >= len(targets)).tolist()
    size = len(times)
    before = list(range(-1, size - 1))
    after = list(range(1, size + 1))
    taken = [False] * size
    heap = [
        (times[a + 1] - times[a], a, a + 1)
        for a in range(size - 1)
        if is_sample[a] != is_sample[a + 1]
    ]
    heapq.heapify(heap)
    index = np.full(len(targets), -1, np.int64)
    while heap:
        _, a, b = heapq.heappop(heap)
        if taken[a] or taken[b]:
            continue
        taken[a] = taken[b] = True
        target, sample = (b, a) if is_sample[a] else (a, b)
        index[order[target]] = order[sample] - len(targets)
        a, b = before[a], after[b]
        if a >= 0:
            after[a] = b
        if b < size:
            before[b] = a
        if a >= 0 and b < size and is_sample[a] != is_sample[b]:
            heapq.heappush(heap, (times[b] - times[a], a, b))
    return index


def closest(timestamps: Array, at_ns: int) -> int:
    """The index of the sample nearest to one time, as `match` would choose it."""
    after = int(np.searchsorted(timestamps, at_ns, "right"))
    if after in (0, len(timestamps)):
        return max(after - 1, 0)
    return (
        after if int(timestamps[after]) - at_ns < at_ns - int(timestamps[after - 1]) else after - 1
    )


def inside(times: Array, ranges: list[tuple[int, int]]) -> Array:
    """Which of the sorted `times` lie in any of the half-open `ranges`."""
    mask = np.zeros(len(times), bool)
    rows = np.searchsorted(times, np.array(ranges, np.int64).reshape(-1, 2))
    reached = 0
    for low, high in rows[np.argsort(rows[:, 0])].tolist():  # Each row is marked only once.
        if high > reached:
            mask[max(low, reached) : high] = True
            reached = high
    return mask


def runs(mask: Array) -> Array:
    """The (start, stop) of each run of `True`."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)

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
_BLOCK = 65536


@dataclass(frozen=True)
class Match:
    """For each target time, the matched sample and the distance to it.

    A tolerance is applied afterwards, as a threshold on the distance.
    """

    method: str
    index: Array
    """The sample that the distance is measured to; meaningless where `distance_ns` is `NEVER`."""
    error_ns: Array
    distance_ns: Array
    left: Array
    """The last sample at or before the target, or the first one of a `collect` or `mean`."""
    stop: Array | None = None
    """One past the last sample of a `collect` or `mean`."""
    outside: Array | None = None
    """A mask of the targets beyond the channel's ends. They are valid only with a tolerance."""

    def valid(self, tolerance_ns: int | None) -> Array:
        if tolerance_ns is not None:
            return self.distance_ns <= min(tolerance_ns, NEVER - 1)
        found: Array = self.distance_ns != NEVER
        return found if self.outside is None else found & ~self.outside


def in_blocks(count: int, work: Callable[[slice], None]) -> None:
    """Run `work` on slices that fit the processor's cache, on a few threads if there are many."""
    blocks = [slice(at, min(at + _BLOCK, count)) for at in range(0, count, _BLOCK)]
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
        return Match(method, zeros, zeros, np.full(count, NEVER), zeros, zeros)
    if method in ("collect", "mean"):
        return _match_intervals(timestamps, targets, method)
    index, error, distance, left = (np.empty(count, np.int64) for _ in range(4))
    last = len(timestamps) - 1

    def work(block: slice) -> None:
        before, behind, ahead = _around(timestamps, targets[block])
        left[block] = before
        if method == "hold":
            index[block], error[block] = before, behind
        else:
            # Use arithmetic, because `np.where` is slow on an unpredictable mask.
            later = (ahead + behind < 0) & (ahead > 0)
            np.add(before, later, out=index[block])
            np.add(behind, (ahead - behind) * later, out=error[block])
        np.abs(error[block], out=distance[block])
        if max_gap_ns is not None and method in BLENDING:
            distance[block][(ahead - behind > max_gap_ns) & (behind != 0)] = NEVER

    in_blocks(count, work)
    head = int(np.searchsorted(targets, timestamps[0]))
    tail = int(np.searchsorted(targets, timestamps[last], "right"))
    index[:head] = left[:head] = 0
    if method == "unique":
        index = _closest_pairs(timestamps, targets)
        error = timestamps[index] - targets
        distance = np.where(index >= 0, np.abs(error), NEVER)
    outside = None
    if not extrapolate and method in ("nearest", "unique"):
        outside = np.ones(count, bool)
        outside[head:tail] = False
    elif not extrapolate:
        distance[:head] = NEVER
        if method != "hold":
            distance[tail:] = NEVER
    return Match(method, index, error, distance, left, outside=outside)


def _around(timestamps: Array, times: Array) -> tuple[Array, Array, Array]:
    """The index of the last sample at or before each time (or -1), and two time offsets.

    The offsets run from the time to that sample and to the next one. Beyond either end, the sample
    at that end is used for both.
    """
    low, high = np.searchsorted(timestamps, times[[0, -1]], "right").tolist()
    before = np.searchsorted(timestamps[low:high], times, "right")
    before += low - 1
    behind, ahead = timestamps.take(before, mode="clip"), timestamps.take(before + 1, mode="clip")
    behind -= times
    ahead -= times
    return before, behind, ahead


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
    distance = np.where(stop > start, 0, NEVER)
    return Match(method, index, timestamps[index] - targets, distance, start, stop)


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

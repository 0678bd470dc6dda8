"""Map frames and samples to the timeline's pixel columns. A missing one shows at any zoom."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hfcore.timing.units import Array

_FRAMES_AT_ONCE = 2**18


@dataclass(frozen=True)
class Columns:
    """The frames that each pixel column shows: those that fall in it, or else a nearby frame."""

    first: Array
    stop: Array
    exact: Array
    """Which columns have at least one frame that falls in them."""

    @staticmethod
    def of(
        times_ns: Array,
        period_ns: int,
        start_ns: int,
        stop_ns: int,
        width: int,
        gaps_ns: Array | None = None,
    ) -> Columns:
        """With `gaps_ns`, the times after which frames are lost, no other pause is left empty."""
        edges = start_ns + (np.arange(width + 1) * ((stop_ns - start_ns) / width)).astype(np.int64)
        rows = np.searchsorted(times_ns, edges)
        first, stop = rows[:-1].copy(), rows[1:].copy()
        if len(times_ns):
            behind, ahead = (
                np.abs(times_ns.take(n, mode="clip") - edges[:-1]) for n in (first - 1, first)
            )
            nearest = np.clip(first - (behind <= ahead), 0, len(times_ns) - 1)
            distance = np.minimum(behind, ahead)
            covered = distance <= 0.75 * period_ns
            if gaps_ns is None:
                covered |= distance <= (stop_ns - start_ns) / width
            else:
                between = (first > 0) & (first < len(times_ns))
                covered |= between & ~np.isin(times_ns.take(first - 1, mode="clip"), gaps_ns)
            covered &= first == stop
            first[covered], stop[covered] = nearest[covered], nearest[covered] + 1
        return Columns(first, stop, np.diff(rows) > 0)

    @property
    def filled(self) -> Array:
        return np.asarray(self.stop > self.first)

    def greatest(self, values: Array) -> Array:
        """The largest of each column's values; 0 where it has no frame."""
        out, filled = np.zeros(len(self.first), values.dtype), self.filled
        if filled.any():
            # A column without a frame of its own takes the nearest. The others reduce over theirs.
            out[filled] = values[self.first[filled]]
            if self.exact.any():
                low, high = self.first[self.exact][0], self.stop[self.exact][-1]
                out[self.exact] = np.maximum.reduceat(
                    values[low:high], self.first[self.exact] - low
                )
        return out

    def greatest_of(self, values_of: Callable[[slice], Array]) -> Array:
        """`greatest` of values that are computed for a part of the frames at a time."""
        count = int(self.stop.max(initial=0) - self.first.min(initial=0)) // _FRAMES_AT_ONCE + 1
        parts = []
        split = (np.array_split(a, count) for a in (self.first, self.stop, self.exact))
        for first, stop, exact in zip(*split, strict=True):
            high = int(stop.max(initial=0))
            low = int(first.min(initial=high))
            part = Columns(first - low, stop - low, exact)
            parts.append(part.greatest(values_of(slice(low, high))))
        return np.concatenate(parts)


def widened(mask: Array) -> Array:
    """Widen a mask by one column on each side, because a single pixel is easily missed."""
    wide = mask.copy()
    wide[1:] |= mask[:-1]
    wide[:-1] |= mask[1:]
    return wide


def blend(dim: int, bright: int, share: Array) -> Array:
    """Pixels between two colours."""
    a, b = (
        np.array([colour], np.uint32).view(np.uint8).astype(np.float32) for colour in (dim, bright)
    )
    mixed = a + (b - a) * np.clip(share, 0, 1)[:, None]
    return np.ascontiguousarray(mixed.round().astype(np.uint8)).view(np.uint32).ravel()

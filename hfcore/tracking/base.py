"""What a tracker is given, and what it gives back."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hfcore.model.frame import Hyperframe
from hfcore.timing.units import Array

Read = Callable[[int], Any]
"""Returns the sample on a row, or `None` if it cannot be read."""
Advance = Callable[[], None]
"""Called for each sample that is read. It stops the work by raising."""
Geometry = Sequence[float]


@dataclass(frozen=True, eq=False)
class TrackerResult:
    rows: Array
    geometry: Array
    """A row of the annotation type's fields for each of `rows`."""
    tracked: Array
    """`False` where the geometry is only interpolated between its tracked neighbours."""
    uncertainty: Array
    """From 0 to 1 for each row. The highest marks the sample that a person should check first."""


@dataclass(frozen=True)
class Tracker:
    between: Callable[[Read, Array, int, Geometry, int, Geometry, Advance], TrackerResult]
    """Tracks between two keyframes, given all timestamps and each keyframe's row and geometry."""
    onward: Callable[[Read, Array, int, Geometry, int, Advance], TrackerResult]
    """Tracks from a keyframe up to a given row, for as long as the object is found."""
    reader: Callable[[Hyperframe, str], AbstractContextManager[Read]] | None = None
    """Makes the `Read` for a channel, if the tracker needs more than the bare samples."""
    when_parked: Tracker | None = None
    """Used in its place for a track that is fixed in the world."""

    def backward(
        self, read: Read, times_ns: Array, row: int, geometry: Geometry, stop: int, advance: Advance
    ) -> TrackerResult:
        """Tracks the rows before a keyframe and after `stop`: onward through the reversed rows."""
        reversed_ns = times_ns[row] - times_ns[stop + 1 : row + 1][::-1]
        found = self.onward(lambda n: read(row - n), reversed_ns, 0, geometry, row - stop, advance)
        return replace(found, rows=row - found.rows)


def time_shares(times_ns: Array) -> Array:
    """Each row's fraction of the time span, or of the row count if no time passes."""
    span = int(times_ns[-1]) - int(times_ns[0])
    shares: Array = (times_ns - times_ns[0]) / span if span else np.linspace(0, 1, len(times_ns))
    return shares

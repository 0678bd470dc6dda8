"""What sets one type of track apart from another."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from hfcore.errors import HyperframeError
from hfcore.timing.units import Array


def _always(geometry: Array) -> bool:
    return True


def linear(first: Array, second: Array, share: Array) -> Array:
    between: Array = first + (second - first) * share[:, None]
    return between


@dataclass(frozen=True)
class AnnotationType:
    """A track's geometry is a row of floats at each keyframe. This says what the row means."""

    name: str
    """As stored in the edits: `box`."""
    kind: str
    """The kind of the channel that shows the tracks, and the end of its name: `boxes`."""
    owner_kind: str
    """The kind of channel whose samples it is drawn on: `image`."""
    owner_role: str
    """What that channel is called in messages and in metadata: `camera`."""
    fields: tuple[str, ...]
    requirement: str
    """The sentence that refuses a geometry, without its full stop."""
    is_valid: Callable[[Array], bool] = _always
    """Given finite numbers, one for each field."""
    interpolate: Callable[[Array, Array, Array], Array] = linear
    """The rows that lie a share of the way from the first rows to the second."""
    resize: Callable[[Array, Array], Array] | None = None
    """The rows on images that were scaled by (x, y) factors. Types drawn on images need it."""

    def checked(self, geometry: Any) -> Array:
        """`geometry` as a row of floats, or the error that says what it should be."""
        try:
            row = np.array(list(map(float, geometry)))
        except (TypeError, ValueError):
            row = np.empty(0)
        if len(row) != len(self.fields) or not np.isfinite(row).all() or not self.is_valid(row):
            raise HyperframeError(f"{self.requirement}, not {geometry!r}.")
        return row

    def record_dtype(self, label_length: int) -> np.dtype[Any]:
        """Of the records that a channel of these tracks has for each sample."""
        geometry = [(name, "f8") for name in self.fields]
        label = ("label", f"U{max(label_length, 1)}")
        return np.dtype([*geometry, ("track", "i8"), label, ("origin", "U12"), ("occluded", "?")])

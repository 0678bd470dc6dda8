"""The definition of an annotation type, such as a 2D box."""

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
    """The name stored in the edits, such as `box`."""
    kind: str
    """The kind of the channel that shows the tracks, and the end of its name: `boxes`."""
    owner_kind: str
    """The kind of channel whose samples it is drawn on: `image`."""
    owner_role: str
    """What that channel is called in messages and in metadata: `camera`."""
    fields: tuple[str, ...]
    requirement: str
    """The error message for an invalid geometry, without its full stop."""
    is_valid: Callable[[Array], bool] = _always
    """Checks a geometry. It is called only with finite numbers, one for each field."""
    interpolate: Callable[[Array, Array, Array], Array] = linear
    """Interpolates between two arrays of geometries, given a fraction from 0 to 1 for each row."""
    resize: Callable[[Array, Array], Array] | None = None
    """Scales geometries by (x, y) factors when images are resized.

    Types drawn on images need it.
    """
    carry: Callable[[Array, Array], Array] | None = None
    """Moves a geometry by a 4 × 4 matrix. With it, tracks are interpolated in the world frame."""
    optional: int = 0
    """How many of the last fields may be left out. Records have them at their end."""

    @property
    def required(self) -> tuple[str, ...]:
        return self.fields[: len(self.fields) - self.optional]

    def checked(self, geometry: Any, old: Array | None = None) -> Array:
        """Return `geometry` as a row of floats, or raise an error that says what it should be.

        Optional fields that it leaves out are those of `old`, or else zero.
        """
        try:
            row = np.array(list(map(float, geometry)))
        except (TypeError, ValueError):
            row = np.empty(0)
        if len(row) == len(self.required):
            row = np.append(row, np.zeros(self.optional) if old is None else old[len(row) :])
        if len(row) != len(self.fields) or not np.isfinite(row).all() or not self.is_valid(row):
            raise HyperframeError(f"{self.requirement}, not {geometry!r}.")
        return row

    def record_dtype(self, label_length: int) -> np.dtype[Any]:
        """The dtype of the records that a channel of these tracks has for each sample."""
        geometry = [(name, "f8") for name in self.fields]
        label = ("label", f"U{max(label_length, 1)}")
        facts = [("track", "i8"), label, ("origin", "U12"), ("occluded", "?")]
        count = len(self.required)
        return np.dtype([*geometry[:count], *facts, *geometry[count:]])

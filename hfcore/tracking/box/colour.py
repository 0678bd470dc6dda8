"""Tell an object from its surroundings by colour, which survives blur and changes of pose."""

from __future__ import annotations

import numpy as np

from hfcore.timing.units import Array
from hfcore.tracking.box import edges

_LEVELS = 16
"""The histogram's bins for each of red, green and blue."""
_SPREAD = 0.2
"""Each bin gives this share to each neighbour, so that a small change of light does no harm."""
_NEIGHBOURS = np.eye(_LEVELS, k=1) + np.eye(_LEVELS, k=-1)
_BLUR = (np.eye(_LEVELS) + _SPREAD * _NEIGHBOURS).astype(np.float32)
_BACKGROUND_ODDS = 2
"""How much more likely a pixel near the object is to be background, whatever its colour."""
_POINTS = np.stack(np.meshgrid(*[np.linspace(-1.5, 1.5, 64)] * 2), axis=-1).reshape(-1, 2)
"""Where a box and its surroundings are sampled, in box sizes from the centre."""
_WITHIN, _AROUND = np.abs(_POINTS).max(axis=1) < 0.4, np.abs(_POINTS).max(axis=1) > 0.55


def colour_bins(patch: Array) -> Array:
    """The histogram bin of each pixel."""
    levels = patch.astype(np.int16) // (256 // _LEVELS)
    bins: Array = (levels[..., 0] * _LEVELS + levels[..., 1]) * _LEVELS + levels[..., 2]
    return bins


def histogram(bins: Array, weights: Array) -> Array:
    """The share of each bin, with each pixel counted by its weight."""
    counts = np.bincount(bins.ravel(), weights.ravel(), _LEVELS**3).astype(np.float32)
    cube = _BLUR @ counts.reshape(_LEVELS, _LEVELS, _LEVELS) @ _BLUR
    smooth = (_BLUR @ cube.reshape(_LEVELS, -1)).ravel()
    shares: Array = smooth / (smooth.sum() + 1e-9)
    return shares


def object_probability(inside: Array, outside: Array) -> Array:
    """For each bin, the probability that a pixel is the object's, given the two histograms."""
    probability: Array = inside / (inside + _BACKGROUND_ODDS * outside + 1e-4)
    return probability


class ColourVotes:
    """Colours vote from 1, if only a keyframe's object has them, to -1 for its surroundings."""

    def __init__(self, image: Array, box: Array) -> None:
        places = box[:2] + _POINTS * box[2:]
        bins, visible = _bins_at(image, places), edges.contains(edges.bounds_of(image), places)
        inside, outside = (histogram(bins, part & visible) for part in (_WITHIN, _AROUND))
        self._votes = (inside - outside) / (inside + outside + 1e-3)

    def at(self, image: Array, places: Array) -> Array:
        return np.asarray(self._votes[_bins_at(image, places)])

    def mean_in(self, image: Array, box: Array) -> float:
        return float(self.at(image, box[:2] + _POINTS[_WITHIN] * box[2:]).mean())


def _bins_at(image: Array, places: Array) -> Array:
    last = np.array(image.shape[1::-1]) - 1
    x, y = np.clip(np.rint(places), 0, last).astype(int).T
    return colour_bins(image[y, x])

"""Tell an object from its surroundings by colour, which survives blur and changes of pose."""

from __future__ import annotations

import numpy as np

from hfcore.timing.units import Array

_LEVELS = 16
"""The histogram's bins for each of red, green and blue."""
_SPREAD = 0.2
"""Each bin gives this share to each neighbour, so that a small change of light does no harm."""
_NEIGHBOURS = np.eye(_LEVELS, k=1) + np.eye(_LEVELS, k=-1)
_BLUR = (np.eye(_LEVELS) + _SPREAD * _NEIGHBOURS).astype(np.float32)
_BACKGROUND_ODDS = 2
"""How much more likely a pixel near the object is to be background, whatever its colour."""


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

"""Fuse the forward and backward tracker runs between two keyframes.

A run from one keyframe is trusted where it is confirmed: it arrives on the other keyframe, or it
agrees with the run in the opposite direction. Elsewhere the object is searched for by its
appearance.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import numpy as np

from hfcore.timing.units import Array
from hfcore.tracking.box import edges
from hfcore.tracking.box.best_path import best_path
from hfcore.tracking.box.frame_tracker import CONFIDENT
from hfcore.tracking.box.images import ImageCache, centre_distance
from hfcore.tracking.box.keyframe_run import Run, run_between
from hfcore.tracking.box.search import AppearanceSearch, MotionSearch

_AGREED = 0.3
"""The greatest distance at which two runs agree, in box sizes."""
_DISSIMILARITY_BOUNDS = {True: (0.3, 0.85), False: (0.75, 1.02)}
"""The bounds on the dissimilarity of a run's box, keyed by whether the box is confirmed."""
_GUESSED_SIDE_WEIGHT = 0.02
"""A side that was cut on a run's keyframe counts this much, so the other run decides it."""
_NOISE, _NOISE_PIXELS = np.array([0.008, 0.008, 0.06, 0.06]), np.array([0.15, 0.15, 1, 1])
"""The tracker's noise in x, y, w and h: a fraction of the box's size, plus some pixels."""


def fuse_runs(images: ImageCache, rows: range, share: Array, line: Array) -> tuple[Array, Array]:
    """Return a box for each row, or NaN where none can be trusted, and each box's confidence.

    `line` has the interpolated boxes, and `share` how far through the span each row lies.
    """
    both = [run_between(images, rows, line, backwards) for backwards in (False, True)]
    distance = centre_distance(both[0].best, both[1].best)
    agreed = (distance < _AGREED) & both[0].seen & both[1].seen
    weights = np.array([(1.15 - r.progress) / (0.1 + min(r.miss, 1)) for r in both])
    weights *= [agreed | (run.seen & run.arrived) for run in both]
    # Where the runs disagree, use only the stronger: a blend would lie on neither.
    weights[weights.argmin(axis=0), np.arange(len(rows))] *= agreed
    boxes = _blend(both, [run.best for run in both], weights)
    confidence = np.mean([run.confidence for run in both], axis=0) * (1 - np.minimum(distance, 0.7))
    boxes[[0, -1]] = line[[0, -1]]
    if not agreed.all():
        confirmed = np.isfinite(boxes[:, 0])
        guesses = np.where(confirmed[:, None], boxes, _guesses(both))
        keyframes = [(rows[0], line[0]), (rows[-1], line[-1])]
        appearance = AppearanceSearch(images, keyframes)
        search = partial(_search_path, images, rows, share, both, guesses, confirmed, appearance)
        tries = [search(appearance)]
        if (tries[0][2] > 0.7).mean() > 0.1 and (motion := MotionSearch(images, keyframes)).applies:
            tries.append(search(motion))
        _, boxes, dissimilarity = min(tries, key=lambda found: found[0])
        kept = confirmed & (centre_distance(boxes, guesses) < _AGREED)
        confidence = np.where(kept, confidence, 0.6 * np.maximum(1 - dissimilarity, 0))
    steady = _steady_motion(boxes, line, share)
    denoised = _denoised(boxes, steady, (both[0].best - both[1].best)[agreed], agreed)
    boxes = edges.clipped(_with_cut_sides(denoised, boxes, images.bounds), images.bounds)
    boxes[(boxes[:, 2:] < 1).any(axis=1)] = np.nan
    boxes[[0, -1]] = line[[0, -1]]
    return boxes, confidence


def _search_path(
    images: ImageCache,
    rows: range,
    share: Array,
    both: Sequence[Run],
    guesses: Array,
    confirmed: Array,
    appearance: AppearanceSearch,
    finder: AppearanceSearch | MotionSearch,
) -> tuple[float, Array, Array]:
    """Choose one smooth path between the keyframes from the detections and the runs' boxes.

    Returns the path's cost, its boxes and their dissimilarity.
    """
    known, pans = np.isfinite(guesses[:, 0]), np.array([images.pan(row) for row in rows])
    near = np.column_stack([np.interp(share, share[known], c) for c in guesses[known].T])
    found = []
    for at in range(len(rows)):
        here = np.zeros((0, 3))
        if at in (0, len(rows) - 1):
            here = np.array([[*guesses[at, :2], 0]])
        elif (image := images.get(rows[at])) is not None:
            here = finder.detect(rows[at], near[at])
            if known[at]:
                same = centre_distance(here, guesses[at]) < _AGREED
                # A run that drifted onto the background may still be confident, so check its
                # appearance.
                own = np.clip(
                    appearance.dissimilarity_of(image, guesses[at]),
                    *_DISSIMILARITY_BOUNDS[confirmed[at]],
                )
                cost = here[:, 2].min(where=same, initial=own)
                here = np.vstack([here[~same], (*guesses[at, :2], cost)])
        found.append(here - (*pans[at], 0))
    steps, sides = share * (len(rows) - 1), np.sqrt(near[:, 2:].prod(axis=1))
    cost, path = best_path(found, steps, sides, _acceleration(both, pans))
    boxes = np.hstack([path[:, :2] + pans, near[:, 2:]])
    boxes[np.isnan(path[:, 0])] = np.nan
    return cost, boxes, np.nan_to_num(path[:, 2], nan=1)


def _acceleration(both: Sequence[Run], pans: Array) -> float:
    """How much the object's velocity usually changes in a frame, where the runs see it clearly."""
    medians = []
    for run in both:
        clear = run.confidence >= CONFIDENT
        second = np.diff(run.boxes[:, :2] - pans, 2, axis=0)
        changes = np.linalg.norm(second, axis=1)[clear[:-2] & clear[1:-1] & clear[2:]]
        if len(changes) and not run.strayed:
            medians.append(float(np.median(changes)))
    # One of the runs may be on another object.
    return min(medians, default=0.0)


def _guesses(both: Sequence[Run]) -> Array:
    """Blend the runs' boxes, for use on the rows where neither run is confirmed."""
    weights = np.array([run.unbroken * (1.01 - run.progress) ** 6 for run in both])
    # A run that stayed confident and still missed the keyframe has probably drifted gradually.
    paths = [run.corrected if run.unbroken.all() else run.boxes for run in both]
    clash = centre_distance(paths[0], paths[1]) > 2 * _AGREED
    weights[weights.argmin(axis=0), np.arange(len(clash))] *= ~clash
    return _blend(both, paths, weights)


def _blend(both: Sequence[Run], paths: Sequence[Array], weights: Array) -> Array:
    trust = np.where([run.cut for run in both], _GUESSED_SIDE_WEIGHT, 1)
    by_side = weights[..., None] * trust[:, None]
    total = by_side.sum(axis=0)
    mixed = (by_side * edges.sides_of(np.array(paths))).sum(axis=0)
    return edges.box_of(mixed / np.where(total > 0, total, np.nan))


def _steady_motion(boxes: Array, line: Array, share: Array) -> Array:
    """Linear interpolation, or steady motion seen in perspective if that is closer to `boxes`."""
    growth = np.sqrt(line[-1, 2:].prod() / line[0, 2:].prod())
    # At a steady speed the distance changes linearly, and the size is inverse to it.
    bent = share / (share + (1 - share) * growth)
    perspective = line[0] + (line[-1] - line[0]) * bent[:, None]
    errors = [np.nansum((boxes - path) ** 2) for path in (line, perspective)]
    return perspective if errors[1] < errors[0] else line


def _with_cut_sides(denoised: Array, boxes: Array, bounds: Array) -> Array:
    """Undo the denoising of cut sides, and of each axis along which the object enters or leaves."""
    cut = edges.cut_sides(boxes, bounds)
    known = cut[np.isfinite(boxes[:, 0])]
    crossing = (known != known[0]).reshape(-1, 2).any(axis=0)
    kept = cut | np.tile(crossing, 2)
    return edges.box_of(np.where(kept, edges.sides_of(boxes), edges.sides_of(denoised)))


def _denoised(boxes: Array, line: Array, differences: Array, agreed: Array) -> Array:
    """Shrink deviations from `line`, unless they exceed the tracker's noise."""
    sizes = np.tile(line[:, 2:], 2)
    deviations = (boxes - line) / sizes
    noise = (_NOISE + _NOISE_PIXELS / sizes.mean(axis=0)) ** 2
    if agreed.any():
        noise = noise + np.minimum(np.mean((differences / sizes[agreed]) ** 2, axis=0) / 2, 0.01)
    kept = np.clip(1 - (noise / (np.nanmean(deviations**2, axis=0) + 1e-12)) ** 2, 0, 1)
    denoised: Array = line + deviations * kept * sizes
    return denoised

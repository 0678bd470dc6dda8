"""Fuse the forward and backward tracker runs between two keyframes.

A run from one keyframe is trusted where it is confirmed: it arrives on the other keyframe, or it
agrees with the run in the opposite direction. Elsewhere the object is searched for by its
appearance.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from hfcore.timing.units import Array
from hfcore.tracking.box.best_path import best_path
from hfcore.tracking.box.correlation_filter import CONFIDENT, UNCERTAIN, CorrelationFilter
from hfcore.tracking.box.images import ImageCache, centre_distance
from hfcore.tracking.box.search import AppearanceSearch, MotionSearch

_ARRIVED, _AGREED = 0.35, 0.3
"""The greatest distances at which a run has arrived and two runs agree, in box sizes."""
_DISSIMILARITY_BOUNDS = {True: (0.3, 0.85), False: (0.75, 1.02)}
"""The bounds on the dissimilarity of a run's box, keyed by whether the box is confirmed."""
_NOISE, _NOISE_PIXELS = np.array([0.008, 0.008, 0.06, 0.06]), np.array([0.15, 0.15, 1, 1])
"""The tracker's noise in x, y, w and h: a fraction of the box's size, plus some pixels."""


@dataclass(frozen=True, eq=False)
class _Run:
    """One tracker run from a keyframe to the other, both included, stored in time order."""

    boxes: Array
    corrected: Array
    """The boxes with the drift removed gradually, so that they end on the other keyframe."""
    confidence: Array
    progress: Array
    """The progress of the run, from 0 on its own keyframe to 1 on the other."""
    miss: float
    """The distance between the run's last box and the other keyframe."""

    @property
    def best(self) -> Array:
        return self.corrected if self.miss < _ARRIVED else self.boxes

    @property
    def seen(self) -> Array:
        """The rows where the object is clearly visible.

        Just before and after it is lost, an object is partly occluded, which drags the box away.
        """
        lost = self.confidence < UNCERTAIN
        near = np.convolve(lost, np.ones(7))[3:-3] > 0
        seen: Array = ~lost & ~(near & (self.confidence < 0.85))
        return seen

    @property
    def unbroken(self) -> Array:
        """The rows before the run's confidence first dropped."""
        unsure = (self.confidence < CONFIDENT) | ~self.seen
        early: Array = self.progress < self.progress.min(where=unsure, initial=2)
        return early


def fuse_runs(images: ImageCache, rows: range, share: Array, line: Array) -> tuple[Array, Array]:
    """Return a box for each row, or NaN where none can be trusted, and each box's confidence.

    `line` has the interpolated boxes, and `share` how far through the span each row lies.
    """
    both = [_run(images, rows, line, backwards) for backwards in (False, True)]
    distance = centre_distance(both[0].best, both[1].best)
    agreed = (distance < _AGREED) & both[0].seen & both[1].seen
    weights = np.array([(1.15 - r.progress) / (0.1 + min(r.miss, 1)) for r in both])
    weights *= [agreed | (run.seen & (run.miss < _ARRIVED)) for run in both]
    # Where the runs disagree, use only the stronger: a blend would lie on neither.
    weights[weights.argmin(axis=0), np.arange(len(rows))] *= agreed
    boxes = _blend([run.best for run in both], weights)
    confidence = np.mean([run.confidence for run in both], axis=0) * (1 - np.minimum(distance, 0.7))
    boxes[[0, -1]] = line[[0, -1]]
    if not agreed.all():
        confirmed = np.isfinite(boxes[:, 0])
        guesses = np.where(confirmed[:, None], boxes, _guesses(both))
        keyframes = [(rows[0], line[0]), (rows[-1], line[-1])]
        appearance = AppearanceSearch(images, keyframes)
        search = partial(_search_path, images, rows, share, guesses, confirmed, appearance)
        tries = [search(appearance)]
        if (tries[0][2] > 0.7).mean() > 0.1 and (motion := MotionSearch(images, keyframes)).applies:
            tries.append(search(motion))
        _, boxes, dissimilarity = min(tries, key=lambda found: found[0])
        kept = confirmed & (centre_distance(boxes, guesses) < _AGREED)
        confidence = np.where(kept, confidence, 0.6 * np.maximum(1 - dissimilarity, 0))
    return _denoised(boxes, line, (both[0].best - both[1].best)[agreed], agreed), confidence


def _run(images: ImageCache, rows: range, line: Array, backwards: bool) -> _Run:
    order = slice(None, None, -1 if backwards else 1)
    rows, line = rows[order], line[order]
    floor = rows[-1] if backwards else None
    boxes, confidence = line.copy(), np.zeros(len(rows))
    growth = (line[-1, 2:] / line[0, 2:]) ** (1 / (len(rows) - 1))
    tracker = None
    pan = np.zeros(2)
    for at, row in enumerate(rows):
        image = images.get(row, floor)
        moved, pan = images.pan(row) - pan, images.pan(row)
        if image is None:
            if tracker:
                tracker.box = boxes[at] = tracker.box + np.pad(tracker.velocity, (0, 2))
            continue
        if tracker:
            tracker.step(image, moved, growth)
        tracker = tracker or CorrelationFilter(image, line[at])
        boxes[at], confidence[at] = tracker.box, tracker.confidence
    miss = float(centre_distance(boxes[-1], line[-1])) if confidence[-1] >= UNCERTAIN else np.inf
    # The final error accumulated along the run, most of all where the size changed most.
    changes = np.cumsum(0.1 + np.abs(np.diff(np.log(boxes[:, 2]))))
    drift_share = np.append(0, changes / changes[-1])[:, None]
    sizes = boxes[:, 2:] * (line[-1, 2:] / boxes[-1, 2:]) ** drift_share
    centres = boxes[:, :2] + (line[-1, :2] - boxes[-1, :2]) * drift_share * sizes / sizes[-1]
    corrected, progress = np.hstack([centres, sizes]), np.linspace(0, 1, len(rows))
    return _Run(boxes[order], corrected[order], confidence[order], progress[order], miss)


def _search_path(
    images: ImageCache,
    rows: range,
    share: Array,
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
    cost, path = best_path(found, share * (len(rows) - 1), np.sqrt(near[:, 2:].prod(axis=1)))
    boxes = np.hstack([path[:, :2] + pans, near[:, 2:]])
    boxes[np.isnan(path[:, 0])] = np.nan
    return cost, boxes, np.nan_to_num(path[:, 2], nan=1)


def _guesses(both: Sequence[_Run]) -> Array:
    """Blend the runs' boxes, for use on the rows where neither run is confirmed."""
    weights = np.array([run.unbroken * (1.01 - run.progress) ** 6 for run in both])
    # A run that stayed confident and still missed the keyframe has probably drifted gradually.
    paths = [run.corrected if run.unbroken.all() else run.boxes for run in both]
    clash = centre_distance(paths[0], paths[1]) > 2 * _AGREED
    weights[weights.argmin(axis=0), np.arange(len(clash))] *= ~clash
    return _blend(paths, weights)


def _blend(paths: Sequence[Array], weights: Array) -> Array:
    total = weights.sum(axis=0)
    mixed = np.einsum("rn,rnc->nc", weights, np.array(paths))
    blended: Array = mixed / np.where(total > 0, total, np.nan)[:, None]
    return blended


def _denoised(boxes: Array, line: Array, differences: Array, agreed: Array) -> Array:
    """Shrink deviations from linear interpolation, unless they exceed the tracker's noise."""
    sizes = np.tile(line[:, 2:], 2)
    deviations = (boxes - line) / sizes
    noise = (_NOISE + _NOISE_PIXELS / sizes.mean(axis=0)) ** 2
    if agreed.any():
        noise = noise + np.minimum(np.mean((differences / sizes[agreed]) ** 2, axis=0) / 2, 0.01)
    kept = np.clip(1 - (noise / (np.nanmean(deviations**2, axis=0) + 1e-12)) ** 2, 0, 1)
    denoised: Array = line + deviations * kept * sizes
    return denoised

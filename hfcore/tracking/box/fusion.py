"""Deciding what to believe between two keyframes.

A run from one keyframe is believed as far as something confirms it: it arrives on the other
keyframe, or it agrees with the run that comes the other way. Where nothing does, the object is
searched for by its looks.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from hfcore.timing.units import Array
from hfcore.tracking.box.best_path import best_path
from hfcore.tracking.box.correlation_filter import CONFIDENT, UNCERTAIN, CorrelationFilter
from hfcore.tracking.box.images import ImageCache, apart
from hfcore.tracking.box.search import AppearanceSearch, MotionSearch

_ARRIVED, _AGREED = 0.35, 0.3
"""Distances, in sizes of the box."""
_WORTH = {True: (0.3, 0.85), False: (0.75, 1.02)}
"""The least and most unlikeness of a run's box, by whether something confirms it."""
_NOISE, _NOISE_PIXELS = np.array([0.008, 0.008, 0.06, 0.06]), np.array([0.15, 0.15, 1, 1])
"""What following is off by in x, y, w and h: a share of the box, and some pixels on top."""


@dataclass(frozen=True, eq=False)
class _Run:
    """From one keyframe to the other, both included, in order of time."""

    boxes: Array
    bent: Array
    """The boxes, moved bit by bit so that they end on the other keyframe."""
    confidence: Array
    travelled: Array
    """From 0 on its own keyframe to 1 on the other."""
    miss: float
    """How far from the other keyframe it ended."""

    @property
    def best(self) -> Array:
        return self.bent if self.miss < _ARRIVED else self.boxes

    @property
    def seen(self) -> Array:
        """Just before and after it is lost, an object is partly hidden and drags the box."""
        lost = self.confidence < UNCERTAIN
        near = np.convolve(lost, np.ones(7))[3:-3] > 0
        seen: Array = ~lost & ~(near & (self.confidence < 0.85))
        return seen

    @property
    def unbroken(self) -> Array:
        """The rows up to where it first wavered."""
        wavers = (self.confidence < CONFIDENT) | ~self.seen
        early: Array = self.travelled < self.travelled.min(where=wavers, initial=2)
        return early


def fuse_runs(frames: ImageCache, rows: range, share: Array, line: Array) -> tuple[Array, Array]:
    """A box for each row, NaN where there is none to believe, and how sure each is.

    `line` has the interpolated boxes, and `share` how far through the span each row lies.
    """
    both = [_run(frames, rows, line, backwards) for backwards in (False, True)]
    distance = apart(both[0].best, both[1].best)
    agreed = (distance < _AGREED) & both[0].seen & both[1].seen
    weights = np.array([(1.15 - r.travelled) / (0.1 + min(r.miss, 1)) for r in both])
    weights *= [agreed | (run.seen & (run.miss < _ARRIVED)) for run in both]
    # Where they part, a blend would lie on neither.
    weights[weights.argmin(axis=0), np.arange(len(rows))] *= agreed
    boxes = _blend([run.best for run in both], weights)
    confidence = np.mean([run.confidence for run in both], axis=0) * (1 - np.minimum(distance, 0.7))
    boxes[[0, -1]] = line[[0, -1]]
    if not agreed.all():
        confirmed = np.isfinite(boxes[:, 0])
        guesses = np.where(confirmed[:, None], boxes, _guesses(both))
        keyframes = [(rows[0], line[0]), (rows[-1], line[-1])]
        looks = AppearanceSearch(frames, keyframes)
        search = partial(_searched, frames, rows, share, guesses, confirmed, looks)
        tries = [search(looks)]
        if (tries[0][2] > 0.7).mean() > 0.1 and (motion := MotionSearch(frames, keyframes)).applies:
            tries.append(search(motion))
        _, boxes, unlikeness = min(tries, key=lambda found: found[0])
        kept = confirmed & (apart(boxes, guesses) < _AGREED)
        confidence = np.where(kept, confidence, 0.6 * np.maximum(1 - unlikeness, 0))
    return _calmed(boxes, line, (both[0].best - both[1].best)[agreed], agreed), confidence


def _run(frames: ImageCache, rows: range, line: Array, backwards: bool) -> _Run:
    order = slice(None, None, -1 if backwards else 1)
    rows, line = rows[order], line[order]
    floor = rows[-1] if backwards else None
    boxes, confidence = line.copy(), np.zeros(len(rows))
    growth = (line[-1, 2:] / line[0, 2:]) ** (1 / (len(rows) - 1))
    tracker, pan = None, np.zeros(2)
    for at, row in enumerate(rows):
        image = frames.get(row, floor)
        moved, pan = frames.pan(row) - pan, frames.pan(row)
        if image is None:
            if tracker:
                tracker.box = boxes[at] = tracker.box + np.pad(tracker.velocity, (0, 2))
            continue
        if tracker:
            tracker.step(image, moved, growth)
        tracker = tracker or CorrelationFilter(image, line[at])
        boxes[at], confidence[at] = tracker.box, tracker.confidence
    miss = float(apart(boxes[-1], line[-1])) if confidence[-1] >= UNCERTAIN else np.inf
    # What it is off by at the end crept in along the way, and most where the size changed most.
    changes = np.cumsum(0.1 + np.abs(np.diff(np.log(boxes[:, 2]))))
    crept = np.append(0, changes / changes[-1])[:, None]
    sizes = boxes[:, 2:] * (line[-1, 2:] / boxes[-1, 2:]) ** crept
    centres = boxes[:, :2] + (line[-1, :2] - boxes[-1, :2]) * crept * sizes / sizes[-1]
    bent, travelled = np.hstack([centres, sizes]), np.linspace(0, 1, len(rows))
    return _Run(boxes[order], bent[order], confidence[order], travelled[order], miss)


def _searched(
    frames: ImageCache,
    rows: range,
    share: Array,
    guesses: Array,
    confirmed: Array,
    looks: AppearanceSearch,
    finder: AppearanceSearch | MotionSearch,
) -> tuple[float, Array, Array]:
    """Let finds compete with the guesses for one smooth path between the keyframes.

    Returns the cost, boxes and unlikeness.
    """
    known, pans = np.isfinite(guesses[:, 0]), np.array([frames.pan(row) for row in rows])
    near = np.column_stack([np.interp(share, share[known], c) for c in guesses[known].T])
    found = []
    for at in range(len(rows)):
        here = np.zeros((0, 3))
        if at in (0, len(rows) - 1):
            here = np.array([[*guesses[at, :2], 0]])
        elif (image := frames.get(rows[at])) is not None:
            here = finder.finds(rows[at], near[at])
            if known[at]:
                same = apart(here, guesses[at]) < _AGREED
                # A run that has left the object for its surroundings may be as sure as ever.
                own = np.clip(looks.strangeness(image, guesses[at]), *_WORTH[confirmed[at]])
                cost = here[:, 2].min(where=same, initial=own)
                here = np.vstack([here[~same], (*guesses[at, :2], cost)])
        found.append(here - (*pans[at], 0))
    cost, path = best_path(found, share * (len(rows) - 1), np.sqrt(near[:, 2:].prod(axis=1)))
    boxes = np.hstack([path[:, :2] + pans, near[:, 2:]])
    boxes[np.isnan(path[:, 0])] = np.nan
    return cost, boxes, np.nan_to_num(path[:, 2], nan=1)


def _guesses(both: Sequence[_Run]) -> Array:
    """Boxes from runs that nothing confirms."""
    weights = np.array([run.unbroken * (1.01 - run.travelled) ** 6 for run in both])
    # A run that never wavered and still missed has slid off, most likely little by little.
    paths = [run.bent if run.unbroken.all() else run.boxes for run in both]
    clash = apart(paths[0], paths[1]) > 2 * _AGREED
    weights[weights.argmin(axis=0), np.arange(len(clash))] *= ~clash
    return _blend(paths, weights)


def _blend(paths: Sequence[Array], weights: Array) -> Array:
    total = weights.sum(axis=0)
    mixed = np.einsum("rn,rnc->nc", weights, np.array(paths))
    blended: Array = mixed / np.where(total > 0, total, np.nan)[:, None]
    return blended


def _calmed(boxes: Array, line: Array, differences: Array, agreed: Array) -> Array:
    """Departures from the straight line, kept only as far as they exceed the following's noise."""
    sizes = np.tile(line[:, 2:], 2)
    departures = (boxes - line) / sizes
    noise = (_NOISE + _NOISE_PIXELS / sizes.mean(axis=0)) ** 2
    if agreed.any():
        noise = noise + np.minimum(np.mean((differences / sizes[agreed]) ** 2, axis=0) / 2, 0.01)
    kept = np.clip(1 - (noise / (np.nanmean(departures**2, axis=0) + 1e-12)) ** 2, 0, 1)
    calmed: Array = line + departures * kept * sizes
    return calmed

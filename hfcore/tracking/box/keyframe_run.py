"""Run the tracker from one keyframe to the other, and remove its drift."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from hfcore.timing.units import Array
from hfcore.tracking.box import edges
from hfcore.tracking.box.frame_tracker import CONFIDENT, UNCERTAIN, FrameTracker
from hfcore.tracking.box.images import ImageCache, centre_distance

_ARRIVED = 0.35
"""The greatest distance from the other keyframe at which a run has arrived, in box sizes."""
_LEAVING = 0.8
"""An object at the edge is leaving once it is cut to this share of its greatest length."""


@dataclass(frozen=True, eq=False)
class Run:
    """One tracker run from a keyframe to the other, both included, stored in time order."""

    boxes: Array
    corrected: Array
    """The boxes with the drift removed gradually, so that they end on the other keyframe."""
    confidence: Array
    progress: Array
    """The progress of the run, from 0 on its own keyframe to 1 on the other."""
    miss: float
    """The distance between the run's last box and the other keyframe."""
    cut: Array
    """The sides that the image's edge cuts on the run's keyframe, which the run can only guess."""
    strayed: bool
    """Whether the run left the image far from the other keyframe, probably on another object."""

    @property
    def arrived(self) -> bool:
        return self.miss < _ARRIVED

    @property
    def best(self) -> Array:
        return self.corrected if self.arrived else self.boxes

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


def run_between(images: ImageCache, rows: range, line: Array, backwards: bool) -> Run:
    """Track from one end of `line`, the interpolated boxes, to the other."""
    order = slice(None, None, -1 if backwards else 1)
    rows, line = rows[order], line[order]
    floor = rows[-1] if backwards else None
    boxes, confidence = line.copy(), np.zeros(len(rows))
    growth = _growth(line[[0, -1]], images.bounds) ** (1 / (len(rows) - 1))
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
        tracker = tracker or FrameTracker(image, line[at])
        boxes[at], confidence[at] = tracker.box, tracker.confidence
    # A keyframe does not show how far the object reaches beyond the edge, so the run's side stays.
    ours, theirs = edges.sides_of(boxes[-1]), edges.sides_of(line[-1])
    beyond = edges.touching_sides(line[-1], images.bounds) & ((ours - theirs) * edges.OUTWARD > 0)
    target = edges.box_of(np.where(beyond, ours, theirs))
    # The final error accumulated along the run, most of all where the size changed most.
    changes = np.cumsum(0.1 + np.abs(np.diff(np.log(boxes[:, 2]))))
    drift_share = np.append(0, changes / changes[-1])[:, None]
    sizes = boxes[:, 2:] * (target[2:] / boxes[-1, 2:]) ** drift_share
    centres = boxes[:, :2] + (target[:2] - boxes[-1, :2]) * drift_share * sizes / sizes[-1]
    corrected = edges.clipped(np.hstack([centres, sizes]), images.bounds)
    boxes, end = edges.clipped(boxes, images.bounds), edges.clipped(line[-1], images.bounds)
    confidence[(np.minimum(boxes, corrected)[:, 2:] < 1).any(axis=1)] = 0
    miss = float(centre_distance(boxes[-1], end)) if confidence[-1] >= UNCERTAIN else np.inf
    if confidence[-1] < UNCERTAIN and _leaves_towards(end, boxes, confidence, images.bounds):
        corrected, miss = boxes, _ARRIVED / 2
    progress = np.linspace(0, 1, len(rows))
    cut = edges.touching_sides(line[0], images.bounds)
    strayed = tracker is not None and tracker.has_left and miss >= _ARRIVED
    return Run(
        boxes[order], corrected[order], confidence[order], progress[order], miss, cut, strayed
    )


def _leaves_towards(end: Array, boxes: Array, confidence: Array, bounds: Array) -> bool:
    """Whether a run held the object until it was leaving by the edge that cuts the keyframe `end`.

    So little of the object may be left on that keyframe that no run can arrive there.
    """
    last = boxes[max(int(np.argmax(confidence < UNCERTAIN)) - 1, 0)]
    same_edge = edges.cut_sides(last, bounds) & edges.cut_sides(end, bounds)
    shrinking = (end[2:] < last[2:]) & (
        last[2:] < _LEAVING * boxes[confidence > 0, 2:].max(axis=0, initial=0)
    )
    return bool((same_edge & np.tile(shrinking, 2)).any())


def _growth(ends: Array, bounds: Array) -> Array:
    """How much the object grows between two keyframes. A length that is cut does not show that."""
    whole = ~edges.cut_sides(ends, bounds).reshape(4, 2).any(axis=0)
    growth = ends[1, 2:] / ends[0, 2:]
    return np.where(whole, growth, growth[whole].prod())

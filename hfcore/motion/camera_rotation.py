"""A camera's rotation from each image to the next, fitted to the flow of its corners."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from hfcore.motion.increments import local_mean
from hfcore.timing.matching import runs
from hfcore.timing.units import Array

CELLS = 6
"""Corners are spread over a grid of this many cells a side."""
FEWEST_CORNERS = 12
_SMOOTHING_IMAGES = 10
"""The number of images over which the low-frequency part of the rotation is averaged."""


@dataclass(frozen=True, eq=False)
class CornerFlows:
    """Arrays by image and corner, in units of the image's long side. NaN where unknown."""

    corners: Array
    """x and y from the centre of the image."""
    arriving: Array
    """The flow from the previous image."""
    leaving: Array
    """The flow to the next image."""
    cells: Array

    def moving(self) -> Array:
        """Mask out cells that are fixed to the camera: a bonnet, a gripper or a burnt-in clock."""
        speeds = np.linalg.norm(self.leaving, axis=2)
        tracked: Array = np.isfinite(speeds)
        cells = np.unique(self.cells[tracked])
        if not len(cells):
            return tracked
        usual = np.array([np.percentile(speeds[tracked & (self.cells == c)], 70) for c in cells])
        moving = np.isin(self.cells, cells[usual >= 0.15 * np.percentile(usual, 70)])
        return tracked & moving


def rotation_steps(flows: CornerFlows, used: Array, fewest: int = FEWEST_CORNERS) -> Array:
    """Pan, tilt, roll and zoom from each image to the next, by the corners in the mask `used`.

    Translation moves near corners more than far ones, which a fit to one pair of images mistakes
    for rotation. That parallax hardly changes from one pair to the next. So the high-frequency part
    of the rotation comes from the change in each corner's flow, and only the low-frequency part
    from the flow itself.
    """
    if not used.any():
        return np.full((len(used), 4), np.nan)
    # Move the used corners to the front, and leave out the columns that no image needs.
    order = np.argsort(~used, axis=1, kind="stable")[:, : used.sum(axis=1).max(), None]
    points, arriving, leaving = (
        np.take_along_axis(np.where(used[..., None], values, np.nan), order, axis=1)
        for values in (flows.corners, flows.arriving, flows.leaving)
    )
    ahead = _design(points + leaving / 2)
    steps = _fit(ahead, leaving, fewest)
    usual = (np.vstack([np.full(4, np.nan), steps[:-1]]) + steps) / 2
    bend = _flow_of(ahead - _design(points - arriving / 2), usual)
    changes = _fit(_design(points), leaving - arriving - bend, fewest)
    # The two parts are joined by a symmetric filter: any other would shift the result in time.
    for start, stop in runs(np.isfinite(changes[:, 0])).tolist():
        quick = np.vstack([np.zeros(4), np.cumsum(changes[start:stop], axis=0)])
        rest = steps[start - 1 : stop] - quick
        steps[start - 1 : stop] = quick + local_mean(
            rest, np.ones(len(rest), bool), _SMOOTHING_IMAGES
        )
    return steps


def _design(points: Array) -> Array:
    """How pan, tilt, roll and zoom move each point, shaped (images, 2 * corners, 4)."""
    x, y = points[..., 0], points[..., 1]
    entries = [1 + x * x, x * y, -y, x, x * y, 1 + y * y, x, y]
    return np.stack(entries, axis=-1).reshape(len(points), -1, 4)


def _flow_of(design: Array, motions: Array) -> Array:
    flow: Array = (design @ motions[..., None]).reshape(len(design), -1, 2)
    return flow


def _median(values: Array, found: Array) -> Array:
    """The median of each image's found values; 0 if it has none."""
    counts = found.sum(axis=1, keepdims=True)
    ranked = np.sort(np.where(found, values, np.inf), axis=1)
    middle = np.take_along_axis(ranked, np.hstack([np.maximum(counts - 1, 0), counts]) // 2, axis=1)
    return np.where(counts, middle.mean(axis=1, keepdims=True), 0)


def _fit(design: Array, flow: Array, fewest: int) -> Array:
    """Fit pan, tilt, roll and zoom to each image's flow, robustly against outlying corners."""
    found = np.isfinite(flow[..., 0])
    design, flow = np.where(np.isfinite(design), design, 0), np.where(found[..., None], flow, 0)
    motions = np.zeros((len(flow), 4))
    motions[:, :2] = np.hstack([_median(flow[..., axis], found) for axis in (0, 1)])
    for _ in range(5):
        errors = flow - _flow_of(design, motions)
        residuals = errors[..., 0] ** 2 + errors[..., 1] ** 2
        weights = found / (1 + residuals / (_median(residuals, found) + 1e-10)) ** 2
        weighted = (design * np.repeat(weights, 2, axis=1)[..., None]).transpose(0, 2, 1)
        right = weighted @ flow.reshape(len(flow), -1, 1)
        motions = np.linalg.solve(weighted @ design + 1e-9 * np.eye(4), right)[..., 0]
    return np.where(found.sum(axis=1, keepdims=True) >= fewest, motions, np.nan)

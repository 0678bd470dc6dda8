"""A rolling shutter's readout time, from the offsets of bands of the image."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from hfcore.motion.camera_rotation import CornerFlows, rotation_steps
from hfcore.motion.increments import Motion
from hfcore.motion.optical_flow import OpticalFlow
from hfcore.sync.offset.outcome import Outcome
from hfcore.sync.offset.refine import refine, student
from hfcore.sync.offset.shift_search import scales_for
from hfcore.sync.offset.window_match import Search
from hfcore.timing.units import Array

_BANDS = 4
_FEWEST_CORNERS = 6
_MOST_WINDOWS = 3
_LEAST_READOUT = 0.005
"""Global shutters measure a few milliseconds, because parallax differs between bands."""
_DIRECTIONS = (("left to right", "right to left"), ("top to bottom", "bottom to top"))


@dataclass(frozen=True)
class RollingShutter:
    readout: float
    """Seconds from the sensor's first row to its last."""
    uncertainty: float
    direction: str
    """How the rows are read in the image as it is shown, which may have been rotated."""
    middle_row: float
    """Seconds by which the middle row is taken after the moment that the whole image shows."""
    middle_row_uncertainty: float


def find_rolling_shutter(
    flow: OpticalFlow, search: Search, found: Outcome
) -> RollingShutter | None:
    """`found` is the reliable outcome of `search`, whose own side is the camera's turning."""
    assert search.ours.cost
    windows = sorted(search.ours.cost.windows, key=lambda w: -search.ours.read(*w).activity())
    width, height = flow.extent
    # An upright image has usually been rotated, so that the sensor's rows are its columns.
    axes = (1,) if width > height else (0, 1)
    for axis in axes:
        lines = [_line(flow, search, found, window, axis) for window in windows[:_MOST_WINDOWS]]
        fitted = np.array([line for line in lines if line is not None]).reshape(-1, 2, 2)
        if not len(fitted):
            continue
        values, weights = fitted[:, 0], fitted[:, 1] ** -2
        middle, slope = np.average(values, axis=0, weights=weights).tolist()
        middle_error, slope_error = (weights.sum(axis=0) ** -0.5).tolist()
        longest = 1.1 * flow.period + slope_error
        if max(_LEAST_READOUT, 2.5 * slope_error) < abs(slope) < longest:
            direction = _DIRECTIONS[axis][slope < 0]
            return RollingShutter(abs(slope), slope_error, direction, middle, middle_error)
    return None


def _line(
    flow: OpticalFlow, search: Search, found: Outcome, window: tuple[float, float], axis: int
) -> Array | None:
    """The line of shift against position: its middle and its slope, and then their errors."""
    times, flows = flow.corner_flows(*window)
    theirs = search.theirs.read(*search.around(*window))
    scale, centre = scales_for(search.period)[0], sum(window) / 2
    whole = refine(search.ours.read(*window), theirs, found.their_time(centre) - centre, scale)
    if whole is None:
        return None
    bands = []
    for position, used in _bands(flows, axis, flow.extent[axis]):
        search.advance()
        steps = rotation_steps(flows, used, _FEWEST_CORNERS)
        if fit := refine(Motion.of(times, steps, flow.period, main=3), theirs, whole.shift, scale):
            bands.append((position, fit.shift - whole.shift, fit.uncertainty))
    if len(bands) < 3:
        return None
    positions, shifts, errors = np.array(bands).T
    (slope, middle), covariance = np.polyfit(positions, shifts, 1, w=1 / errors, cov="unscaled")
    freedom = len(bands) - 2
    scatter = np.sqrt((((shifts - middle - slope * positions) / errors) ** 2).sum() / freedom)
    slope_error, middle_error = np.sqrt(np.diag(covariance)) * max(
        scatter * student(freedom + 2), 1
    )
    # The bands share the whole image's error, which is counted where that is compared.
    own_error = np.sqrt(max(middle_error**2 - whole.uncertainty**2, (0.02 * slope) ** 2, 1e-12))
    return np.array([[middle, slope], [own_error, slope_error]])


def _bands(flows: CornerFlows, axis: int, extent: float) -> list[tuple[float, Array]]:
    """Bands with equally many corners: the position from -0.5 to 0.5, and the corners' mask."""
    moving, positions = flows.moving(), flows.corners[..., axis] / extent
    edges = np.percentile(positions[moving], np.linspace(0, 100, _BANDS + 1))
    masks = [moving & (positions >= low) & (positions <= high) for low, high in pairwise(edges)]
    return [(float(positions[mask].mean()), mask) for mask in masks if mask.any()]

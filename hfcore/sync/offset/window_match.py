"""Find the shift between two channels within one window of time."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from hfcore.motion.increments import Motion, MotionSource
from hfcore.sync.offset.outcome import Curves, FailureReason, Outcome
from hfcore.sync.offset.refine import interpolates_noise, refine
from hfcore.sync.offset.shift_search import ShiftScores, scales_for, scan
from hfcore.timing.units import Array

_MARGIN = 2.5
"""Seconds scanned beyond the search range. A better fit there shows that one inside is false."""
_FEWEST_SAMPLES = 45
_RHYTHM_FIT = 0.9
"""A pure rhythm has too few independent samples to count as related. It is known by its fit."""
_CURVE_POINTS = 4000
_DEPTH_SHOWN = 12


@dataclass(frozen=True, eq=False)
class Search:
    ours: MotionSource
    theirs: MotionSource
    low: float
    high: float
    least_fit: float
    advance: Callable[[], None]
    narrow: bool = False
    """Whether the user vouches for this range, which settles a repeating motion."""
    most_windows: int = 24

    @property
    def centre(self) -> float:
        return (self.low + self.high) / 2

    @property
    def period(self) -> float:
        return max(self.ours.period, self.theirs.period)

    def mirrored(self) -> Search:
        return replace(self, ours=self.theirs, theirs=self.ours, low=-self.high, high=-self.low)

    def around(self, start: float, stop: float) -> tuple[float, float]:
        """The range of their times that any scanned shift could map onto this window of ours."""
        margin = max(_MARGIN, 12 * self.period)
        return start + self.low - margin, stop + self.high + margin


def compare(search: Search, ours: Motion, read_theirs: Callable[[float, float], Motion]) -> Outcome:
    """Scan the shifts at each time scale, and refine the best one if it is unambiguous."""
    scans = []
    preferred = (search.low, search.high) if search.narrow else None
    for scale in scales_for(search.period):
        search.advance()
        if found := scan(ours, read_theirs, *search.around(0, 0), scale, preferred):
            scans.append(found)
    if not scans:
        return Outcome(search.centre, _why_no_scan(search))
    scans.sort(key=lambda found: -found.evidence)
    related = [s for s in scans if s.is_significant and s.best_fit >= search.least_fit]
    if search.narrow and not related:
        related = [s for s in scans if s.best_fit > _RHYTHM_FIT]
    # Periodic motion such as a gait fits at every stride, so choosing one needs much more evidence.
    needed = 3 if any(s.rival is not None and s.best_fit > 0.7 for s in related) else 1
    clear = [s for s in related if s.rival is None and not s.flat]
    clear = [s for s in clear if s.evidence >= needed or s.stands_out or search.narrow]
    # A clear peak counts only if the scale with the most evidence also fits well there.
    clear = [s for s in clear if _fit_at(related[0], s) >= 0.75 * related[0].fit.max()]
    best = (clear or related or scans)[0]
    theirs = read_theirs(
        ours.times[0] + best.shift - _MARGIN, ours.times[-1] + best.shift + _MARGIN
    )
    shift = float(np.clip(best.shift, search.low, search.high))
    curves = _curves(ours, theirs, best, search)
    rough = Outcome(shift, at=float(ours.times.mean()), curves=curves)
    rough = replace(rough, evidence=scans[0].evidence, fit=float(best.fit.max()))
    if not clear:
        return replace(
            rough,
            failure=_failure_reason(search, ours, theirs, scans, related),
            size=_distance_to_rival(best),
        )
    if any(abs(s.shift - best.shift) > 2 * max(s.scale, best.scale) for s in clear):
        return replace(
            rough,
            failure=FailureReason.OFFSETS_SCATTER,
            size=float(np.ptp([s.shift for s in clear])),
        )
    return _refined(search, ours, theirs, clear, rough)


def _why_no_scan(search: Search) -> FailureReason:
    ours, theirs, least = (
        search.ours.duration,
        search.theirs.duration,
        _FEWEST_SAMPLES * search.period,
    )
    if min(ours, theirs) < least:
        return FailureReason.TOO_SHORT
    overlap = min(ours, theirs - search.low) - max(0.0, -search.high)
    return FailureReason.NO_OVERLAP if overlap < least else FailureReason.TOO_FEW_READABLE


def _fit_at(found: ShiftScores, other: ShiftScores) -> float:
    near = np.abs(found.shifts - other.shift) <= max(found.scale, other.scale)
    return float(found.fit.max(where=near, initial=0))


def _distance_to_rival(found: ShiftScores) -> float:
    return 0.0 if found.rival is None else abs(found.rival - found.shift)


def _failure_reason(
    search: Search,
    ours: Motion,
    theirs: Motion,
    scans: list[ShiftScores],
    related: list[ShiftScores],
) -> FailureReason:
    if not related and min(len(ours), len(theirs)) < _FEWEST_SAMPLES:
        return FailureReason.TOO_SHORT
    if not related and ours.is_still(search.ours.floor):
        return FailureReason.CHANNEL_STILL
    if not related and theirs.is_still(search.theirs.floor):
        return FailureReason.REFERENCE_STILL
    alike = related or [found for found in scans if found.best_fit > _RHYTHM_FIT]
    if not alike:
        return FailureReason.UNRELATED
    return (
        FailureReason.MOTION_REPEATS
        if any(found.rival is not None for found in alike)
        else FailureReason.TOO_SMOOTH
    )


def _refined(
    search: Search, ours: Motion, theirs: Motion, clear: list[ShiftScores], rough: Outcome
) -> Outcome:
    # Where both are mostly noise, chance ripples make the fit look sharper than it is.
    fits = [
        (replace(fit, uncertainty=fit.uncertainty / min(s.best_fit + 0.1, 1)), s)
        for s in clear
        if (fit := refine(ours, theirs, s.shift, s.scale))
    ]
    # The finest scale may be too weak for a scan, yet still refine a shift from a coarser one.
    finest = scales_for(search.period)[0]
    if fits and all(s.scale > finest for _, s in fits) and not interpolates_noise(ours, theirs):
        coarse, found = min(fits, key=lambda pair: pair[0].uncertainty)
        if coarse.uncertainty < finest and (fine := refine(ours, theirs, coarse.shift, finest)):
            agrees = abs(fine.shift - coarse.shift) < coarse.uncertainty
            if agrees and fine.uncertainty < coarse.uncertainty / 2:
                fits.append((fine, found))
    if not fits:
        return replace(rough, failure=FailureReason.TOO_SMOOTH)
    best = min((fit for fit, _ in fits), key=lambda fit: fit.uncertainty)
    # If slow and quick changes disagree, one sensor lags by more than a shift can describe.
    excess = max(abs(f.shift - best.shift) - f.uncertainty - best.uncertainty for f, _ in fits)
    uncertainty = best.uncertainty + max(excess, 0)
    outcome = replace(rough, shift=best.shift, uncertainty=uncertainty, at=best.at)
    if not search.low < best.shift < search.high:
        return replace(outcome, failure=FailureReason.AT_SEARCH_EDGE)
    vague = uncertainty > max(0.03, 0.5 * search.period)
    return replace(outcome, failure=FailureReason.TOO_SMOOTH) if vague else outcome


def _curves(ours: Motion, theirs: Motion, found: ShiftScores, search: Search) -> Curves:
    """Our principal direction of motion, and the combination of their columns that best fits it."""
    scale = max(found.scale, 0.04)
    step = max(scale / 3, (ours.times[-1] - ours.times[0]) / (10 * _CURVE_POINTS))
    edges = np.arange(ours.times[0], ours.times[-1], step)
    x, x_known = ours.band(edges, scale, _DEPTH_SHOWN)
    y, y_known = theirs.band(edges + found.shift, scale, _DEPTH_SHOWN)
    strongest = x @ np.linalg.eigh(x.T @ x)[1][:, -1]
    both = x_known & y_known
    alike = y @ np.linalg.lstsq(y[both], strongest[both], rcond=1e-3)[0]
    times = edges[:-1] + step / 2
    a, b = (
        v / (np.sqrt(np.mean(v[both] ** 2)) or 1 if both.any() else 1) for v in (strongest, alike)
    )
    # A best fit beyond the search is shown too, if it is the only one.
    beyond = found.rival is None and found.is_significant
    reach = abs(found.shift - search.centre) + 4 * found.scale if beyond else 0
    shown = np.abs(found.shifts - search.centre) <= max(
        reach, search.high - search.centre, found.scale
    )
    shifts, fit = thinned(found.shifts[shown], found.fit[shown])
    return Curves(times[x_known], a[x_known], times[y_known] + found.shift, b[y_known], shifts, fit)


def thinned(positions: Array, values: Array) -> tuple[Array, Array]:
    """Downsample a curve for plotting, keeping every peak."""
    size = -(-len(values) // _CURVE_POINTS) or 1
    padded = np.pad(values, (0, -len(values) % size), constant_values=-np.inf).reshape(-1, size)
    kept = padded.argmax(axis=1) + size * np.arange(len(padded))
    return positions[kept], values[kept]

"""Refine a coarse shift between two motion signals.

One sensor's increments, usually the slower one's, are regressed on the other's motion over the same
intervals. The residuals are whitened, so that each frequency is weighted by its signal-to-noise
ratio.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from hfcore.motion.increments import Motion, eroded
from hfcore.sync.offset.shift_search import canonical
from hfcore.timing.units import Array

_FEWEST_INTERVALS = 14
_BLOCKS = 16
_ROUNDS = 12
_BLUR = 0.5
"""The smoothing width, in periods of the interpolated sensor.

Without smoothing, the fit is biased towards shifts at which interpolation averages out the noise.
"""
_SIMILAR_RATES = 2.1
"""Up to this ratio of rates, noise decides which sensor is interpolated."""
_MUCH_NOISIER = 6
"""Real motion alone makes a pose up to this many times rougher than its own rates."""
_NOISY = 0.3
"""The roughness from which chance ripples can make a fit look sharp. White noise has 6."""


@dataclass(frozen=True)
class RefinedShift:
    shift: float
    uncertainty: float
    """Half the width of the 95% interval."""
    at: float
    """The centre, in our time, of the motion that determined the shift."""


def student(freedom: int, strict: bool = False) -> float:
    """The two-sided critical value of Student's t at p = 1/20, or if `strict` at p = 1/300."""
    freedom = max(freedom, 1)
    z = 2.935 if strict else 1.96
    # An approximation that is within a few percent from two degrees of freedom up.
    spread = z * z * (freedom - 1.5) / (freedom - 1) ** 2 if freedom > 3 else 0
    if not spread:
        return ((12.71, 4.3, 3.18), (191.0, 17.3, 8.6))[strict][freedom - 1]
    return float(np.sqrt(freedom * np.expm1(spread)))


def refine(ours: Motion, theirs: Motion, shift: float, scale: float) -> RefinedShift | None:
    """Refine `shift`. Returns `None` if the fit has no clear optimum near it."""
    if min(len(ours), len(theirs)) < _FEWEST_INTERVALS:
        return None
    if _is_fixed(ours, theirs):
        return _refine(ours, theirs, shift, scale)
    found = _refine(theirs, ours, -shift, scale)
    return found and RefinedShift(-found.shift, found.uncertainty, found.at + found.shift)


def interpolates_noise(ours: Motion, theirs: Motion) -> bool:
    """Whether the signal that is interpolated is mostly noise at the finest time scale."""
    shifted = theirs if _is_fixed(ours, theirs) else ours
    return _roughness(shifted, max(ours.period, theirs.period)) > _NOISY


def _is_fixed(ours: Motion, theirs: Motion) -> bool:
    """Whether ours keeps its own samples, while theirs is shifted and interpolated.

    That is the slower one. But interpolation averages out noise half-way between samples, which
    draws the fit there. So of two sensors at similar rates, a much noisier one is fixed.
    """
    shorter, longer = sorted((ours.period, theirs.period))
    if longer <= _SIMILAR_RATES * shorter:
        own, other = _roughness(ours, longer), _roughness(theirs, longer)
        if max(own, other) > _MUCH_NOISIER * min(own, other):
            return own > other
    return ours.period >= 0.99 * theirs.period


def _roughness(motion: Motion, period: float) -> float:
    """The share of the motion that changes from one `period` to the next. Noise raises it."""
    rates, known = motion.rates(motion.times[:: round(period / motion.period)])
    rates, usable = rates[:, : motion.main], eroded(known, 1)[1:-1]
    bends = np.diff(rates, 2, axis=0)[usable]
    return float((bends**2).sum() / ((rates[1:-1][usable] ** 2).sum() or 1))


def _intervals(fixed: Motion, shifted: Motion, scale: float) -> tuple[Array, Array, Array, Motion]:
    """Return interval edges, the fixed side's rates in them, their mask, and the other smoothed."""
    if scale > 1.5 * fixed.period:
        edges = np.arange(fixed.times[0], fixed.times[-1], scale)
        sigma = max(0.35 * scale, _BLUR * max(fixed.period, shifted.period))
        return edges, *fixed.smoothed(sigma).rates(edges), shifted.smoothed(sigma)
    sigma = max(_BLUR * shifted.period, scale / 20)
    # Samples that arrive in bursts are taken together.
    edges = fixed.times[np.diff(fixed.times, prepend=-np.inf) > 0.3 * fixed.period]
    rates, known = fixed.rates(edges)
    share = (sigma**2 + shifted.period**2 / 6) / (2 * fixed.period**2)
    rates[1:-1] += share * np.diff(rates, 2, axis=0)
    return edges, rates, eroded(known, 1), shifted.smoothed(sigma)


def _refine(fixed: Motion, shifted: Motion, rough: float, scale: float) -> RefinedShift | None:
    edges, y, y_known, shifted = _intervals(fixed, shifted, scale)
    shift, reach = rough, scale / 3
    taps: list[Array] = []
    for round_ in range(_ROUNDS):
        trials = [shifted.rates(edges + shift + side * reach) for side in (-1, 0, 1)]
        known = y_known & trials[0][1] & trials[2][1]
        if np.count_nonzero(known) < _FEWEST_INTERVALS + trials[1][0].shape[1]:
            return None
        xs = np.array([rates for rates, _ in trials])
        if round_ < 3:
            targets = y @ _directions(y[known], xs[1][known])
            taps = [_whitener(target, xs[1], known) for target in targets.T]
        terms = [_whitened_rows(t, xs, known, tap) for t, tap in zip(targets.T, taps, strict=True)]
        usable = [term for term in terms if term is not None]
        if not usable:
            return None
        costs = np.sum([_costs(rows) for rows, _ in usable], axis=0)
        slope, curve = (costs[:, 2] - costs[:, 0]) / 2, costs[:, 0] - 2 * costs[:, 1] + costs[:, 2]
        move = -slope[0] / curve[0] if curve[0] > 0 else -2 * np.sign(slope[0])
        shift += reach * float(np.clip(move, -2, 2))
        if round_ >= 2 and abs(move) < 0.02 and curve[0] > 0:
            break
    if abs(move) > 0.3 or (curve <= 0).any() or abs(shift - rough) > 3 * scale:
        return None
    # A block jackknife reveals correlated errors, which the size of the residuals does not.
    moves = -slope[1:] / curve[1:]
    jackknife = np.sqrt((len(moves) - 1) * moves.var()) * student(len(moves) - 1)
    uncertainty = reach * max(jackknife, 1.96 * np.sqrt(2 / curve[0]))
    information = np.sum([spread for _, spread in usable], axis=0) + 1e-30
    return RefinedShift(
        shift, float(uncertainty), float(np.average(edges[1:], weights=information))
    )


def _directions(y: Array, x: Array) -> Array:
    """The linear combinations of the columns of `y` that correlate with `x`."""
    quick_y, quick_x = (np.diff(a, axis=0) / 2 + 0.2 * (a - a.mean(axis=0))[1:] for a in (y, x))
    combinations, _, correlations = canonical(quick_y, quick_x)
    return combinations[:, correlations >= min(0.4, correlations[0])]


def _regress(design: Array, target: Array) -> tuple[Array, Array]:
    """The residuals of a robust fit, and the weights that it gave."""
    weights = np.ones(len(target))
    rank = round(0.8 * (len(target) - 1))
    for _ in range(3):
        weighted = design.T * weights
        residuals = target - design @ _solved(weighted @ design, weighted @ target)
        # Take the scale from well above the median, so that a period of rest does not set it.
        spread = (
            np.partition(np.abs(residuals), rank)[rank] / 1.28
            + 1e-7 * np.abs(target).max()
            + 1e-150
        )
        weights = 1 / (1 + (residuals / (3 * spread)) ** 2)
    return residuals, weights


def _solved(gram: Array, right: Array) -> Array:
    diagonal = np.diagonal(gram, axis1=-2, axis2=-1)
    ridge = (1e-10 * diagonal + 1e-200)[..., None] * np.eye(gram.shape[-1])
    return np.linalg.solve(gram + ridge, right[..., None])[..., 0]


def _with_constant(x: Array) -> Array:
    return np.concatenate([x, np.ones((*x.shape[:-1], 1))], axis=-1)


def _whitener(target: Array, x: Array, known: Array) -> Array:
    """The taps of an autoregressive filter that whitens the residuals of `target`."""
    residuals, weights = _regress(_with_constant(x[known]), target[known])
    if len(residuals) < 50:
        order = 1
    elif len(residuals) < 200:
        order = 2
    else:
        order = 4
    series = np.zeros(len(target))
    series[known] = residuals * np.sqrt(weights)
    autocovariance = np.array(
        [series[lag:] @ series[: len(series) - lag] for lag in range(order + 1)]
    )
    lags = np.abs(np.arange(order)[:, None] - np.arange(order))
    guarded = autocovariance[lags] + (0.003 * autocovariance[0] + 1e-200) * np.eye(order)
    return np.concatenate([[1], -np.linalg.solve(guarded, autocovariance[1:])])


def _whitened_rows(
    target: Array, xs: Array, known: Array, taps: Array
) -> tuple[Array, Array] | None:
    """Whitened rows of (regressors, target) at each trial shift, scaled to unit residuals.

    Also returns how much information each interval carries about the shift.
    """
    order = len(taps) - 1
    rows = np.flatnonzero(np.convolve(known, np.ones(order + 1))[: len(known)] == order + 1)
    if len(rows) < _FEWEST_INTERVALS + xs.shape[2]:
        return None
    target = np.sum([tap * target[rows - lag] for lag, tap in enumerate(taps)], axis=0)
    xs = _with_constant(np.sum([tap * xs[:, rows - lag] for lag, tap in enumerate(taps)], axis=0))
    residuals, weights = _regress(xs[1], target)
    variance = weights @ residuals**2 / (len(rows) - xs.shape[2])
    roots = np.sqrt(weights / (variance + 1e-10 * target.var() + 1e-200))
    table = np.concatenate([xs, np.broadcast_to(target[:, None], (3, len(rows), 1))], axis=2)
    table *= roots[:, None]
    design = table[1, :, :-1]
    gains = _solved(design.T @ design, design.T @ table[1, :, -1])
    information = np.zeros(len(known))
    information[rows] = ((table[2, :, :-1] - table[0, :, :-1]) @ gains) ** 2
    all_rows = np.zeros((3, len(known), table.shape[2]))
    all_rows[:, rows] = table
    return all_rows[:, known], information


def _costs(rows: Array) -> Array:
    """The squared residuals at each trial shift: of all rows, then without each block in turn."""
    blocks = np.array_split(rows, min(_BLOCKS, max(rows.shape[1] // 6, 4)), axis=1)
    grams = np.array([block.transpose(0, 2, 1) @ block for block in blocks])
    whole = grams.sum(axis=0, keepdims=True)
    grams = np.concatenate([whole, whole - grams])
    crossed = grams[..., :-1, -1]
    explained = (crossed * _solved(grams[..., :-1, :-1], crossed)).sum(axis=-1)
    costs: Array = grams[..., -1, -1] - explained
    return costs

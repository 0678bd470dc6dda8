"""Score how well two motion signals agree at every shift, and test the best for significance.

Agreement is measured by canonical correlation, so neither the extrinsics nor the units matter. A
shift is what must be added to our times to get theirs.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hfcore.motion.increments import Motion
from hfcore.timing.units import Array

_PER_SCALE = 3
"""The number of grid steps in one `scale`."""
_CHUNK = 60_000
_FEWEST_SCALES = 14
EXACT = 0.965
"""A fit above this is an exact match: two different strides of one gait never reach it."""
_EVIDENCE_IF_EXACT = 0.6
"""Brief, smooth motion gives little evidence even if it matches exactly. Of 2,000 unrelated pairs
of such motion, none fitted exactly with as much as 0.5.
"""
_CLOSE, _LEAD = 0.9, 4
"""A close fit stands out if the next peak leaves this many times as much motion unexplained."""
_AUTOCORRELATION_SCALES = 40
_RIVAL = (0.4, 0.75)
"""A second peak competes if it reaches this share of the best: with weak and strong evidence."""


@dataclass(frozen=True, eq=False)
class ShiftScores:
    scale: float
    """The time scale, in seconds, of the changes that were compared."""
    shifts: Array
    fit: Array
    """The share of our motion that theirs explains."""
    shift: float
    best_fit: float
    """The squared correlation along the direction in which the signals agree most."""
    evidence: float
    """Twice the log likelihood ratio of "related" to "unrelated", divided by its chance level."""
    rival: float | None
    """The nearest other shift that fits about as well."""
    flat: bool
    """The best fit is a plateau rather than a peak."""

    @property
    def is_significant(self) -> bool:
        return self.evidence >= (_EVIDENCE_IF_EXACT if self.fit.max() > EXACT else 1)

    @property
    def stands_out(self) -> bool:
        """Whether the best peak is close, and leaves far less unexplained than any other."""
        best, *others = [*self.fit[peaks(self.fit)[:2]], 0.0]
        return bool(best > EXACT or (best > _CLOSE and 1 - others[0] > _LEAD * (1 - best)))


def peaks(fit: Array) -> Array:
    """The rows at which a curve has a local maximum, the highest first."""
    rows = 1 + np.flatnonzero((fit[1:-1] > fit[:-2]) & (fit[1:-1] >= fit[2:]))
    ordered: Array = rows[np.argsort(-fit[rows], kind="stable")]
    return ordered


def scales_for(period: float) -> list[float]:
    """The time scales to try.

    Fast changes give the best timing, but slow ones may be all that rises above the noise.
    """
    finest = max(period, 0.01)
    return [finest, *(s for s in (finest * 4, finest * 16) if s <= 0.45)]


def scan(
    ours: Motion,
    theirs: Callable[[float, float], Motion],
    low: float,
    high: float,
    scale: float,
    preferred: tuple[float, float] | None = None,
) -> ShiftScores | None:
    """Try the shifts from `low` to `high`. `None` if the two overlap at none of them.

    Shifts outside the range `preferred` count only if they fit much better than any inside.
    """
    if len(ours) < _FEWEST_SCALES:
        return None
    step = scale / _PER_SCALE
    edges = np.arange(ours.times[0], ours.times[-1], step)
    x, x_known = ours.band(edges, scale)
    if np.count_nonzero(x_known) < _FEWEST_SCALES * _PER_SCALE:
        return None

    def their_band(first: int, count: int) -> tuple[Array, Array]:
        moved = edges[0] + step * np.arange(first, first + count + len(x))
        return theirs(moved[0], moved[-1]).band(moved, scale)

    first, last = int(np.floor(low / step)), int(np.ceil(high / step))
    parts = [
        _agreement(x, x_known, *their_band(at, min(_CHUNK, last + 1 - at)))
        for at in range(first, last + 1, _CHUNK)
    ]
    gain, fit, overlap, energy = np.maximum(np.concatenate(parts, axis=1), 0)
    possible = overlap >= max(_FEWEST_SCALES * _PER_SCALE, 0.15 * overlap.max())
    if not possible.any():
        return None
    weight = np.minimum(energy / (energy.max() or 1), (overlap / overlap.max()) ** 0.5) * possible
    best = int(np.argmax(gain * weight + 1e-12 * possible))
    # A short overlap fits well by chance, so it counts for neither the peak nor its rivals.
    gain = gain * (weight >= 0.45 * weight[best]) * possible
    near = slice(max(best - _PER_SCALE * 4, 0), best + _PER_SCALE * 4)
    best = near.start + int(np.argmax(gain[near]))
    shifts = step * np.arange(first, last + 1)
    contenders = gain
    if preferred:
        inside = gain * (shifts > preferred[0] - step) * (shifts < preferred[1] + step)
        if inside.max() >= _RIVAL[1] * gain[best] > 0:
            contenders, best = inside, int(np.argmax(inside))
    y, y_known = their_band(first + best, 1)
    both = x_known & y_known
    best_fit, ratio = _evidence(x * both[:, None], y * both[:, None], int(both.sum()))
    chance = 18 + 1.8 * x.shape[1] * y.shape[1] + 2 * float(np.log1p(possible.sum() / _PER_SCALE))
    share = 1 if fit[best] > EXACT else 1 - 1.2 * chance / (ratio + 1e-9)
    rival = _rival(contenders, best, float(np.clip(share, *_RIVAL)))
    start, stop = _peak(gain, best, _RIVAL[1])
    flat = stop - start > 12 * _PER_SCALE
    other = None if rival is None else float(shifts[rival])
    shift = float(shifts[best])
    return ShiftScores(scale, shifts, fit * possible, shift, best_fit, ratio / chance, other, flat)


def _ridged(covariance: Array) -> Array:
    """Add a ridge to the diagonal, so that a constant axis or a chance match gains nothing."""
    diagonal = np.maximum(np.diagonal(covariance, axis1=-2, axis2=-1), 0)
    added = 0.005 * diagonal + 1e-4 * diagonal.sum(axis=-1, keepdims=True) + 1e-7
    ridged: Array = covariance + added[..., None] * np.eye(diagonal.shape[-1])
    return ridged


def _normalised(values: Array) -> Array:
    scaled: Array = values / (np.sqrt((values**2).sum(axis=1).mean()) or 1)
    return scaled


def _agreement(x: Array, x_known: Array, y: Array, y_known: Array) -> Array:
    """Information gain, fit, overlap and our energy in the overlap, for each shift of `x`."""
    x, y = _normalised(x), _normalised(y)
    count, size = len(y) - len(x) + 1, 1 << (len(y) - 1).bit_length()

    def cross_correlate(a: Array, b: Array) -> Array:
        """The sums of products of each row of `a` with each row of `b`, at each shift."""
        sums, theirs = np.empty((count, len(a), len(b))), np.fft.rfft(b, size)
        for at, row in enumerate(a):
            sums[:, at] = np.fft.irfft(np.fft.rfft(row, size).conj() * theirs, size)[:, :count].T
        return sums

    def squares(values: Array) -> Array:
        return np.asarray(values.T[:, None] * values.T).reshape(-1, len(values))

    p, q = x.shape[1], y.shape[1]
    xx = cross_correlate(squares(x), y_known[None]).reshape(-1, p, p)
    yy = cross_correlate(x_known[None], squares(y)).reshape(-1, q, q)
    xy = cross_correlate(x.T, y.T)
    explained = xy @ np.linalg.solve(_ridged(yy), xy.transpose(0, 2, 1))
    whole, energy = _ridged(xx), np.maximum(np.trace(xx, axis1=1, axis2=2), 0)
    gain = np.linalg.slogdet(whole)[1] - np.linalg.slogdet(whole - explained)[1]
    fit = np.trace(explained, axis1=1, axis2=2) / (energy + 1e-6)
    return np.array([gain, fit, cross_correlate(x_known[None], y_known[None])[:, 0, 0], energy])


def canonical(x: Array, y: Array) -> tuple[Array, Array, Array]:
    """Canonical correlation analysis: each side's weights, best first, and the correlations."""
    roots, sizes = [], []
    for side in (x, y):
        size = np.sqrt((side**2).mean(axis=0))
        size = np.maximum(size, 1e-4 * size.max()) + 1e-150
        unit = side / size
        roots.append(np.linalg.inv(np.linalg.cholesky(_ridged(unit.T @ unit))))
        sizes.append(size)
    crossed = roots[0] @ (x / sizes[0]).T @ (y / sizes[1]) @ roots[1].T
    left, correlations, right = np.linalg.svd(crossed, full_matrices=False)
    return (roots[0] / sizes[0]).T @ left, (roots[1] / sizes[1]).T @ right.T, correlations


def _evidence(x: Array, y: Array, count: int) -> tuple[float, float]:
    """The best squared correlation, and twice the log likelihood ratio.

    Only independent samples count: smooth, rhythmic or brief motion has few, however many rows.
    """
    mix_x, mix_y, correlations = canonical(x, y)
    ratio = 0.0
    size = 2 * len(x)
    # Limit the autocorrelation to short lags: two rhythms that stay in phase are evidence too.
    taper = np.linspace(1, 0, min(_AUTOCORRELATION_SCALES * _PER_SCALE, len(x)))
    for u, v, correlation in zip((x @ mix_x).T, (y @ mix_y).T, correlations, strict=True):
        if correlation < 0.2:
            break
        u, v = u / np.linalg.norm(u), v / np.linalg.norm(v)
        autocorrelations = np.fft.irfft(np.abs(np.fft.rfft([u, v], size)) ** 2)[:, : len(taper)]
        correlation_length = max(2 * float(autocorrelations.prod(axis=0) @ taper) - 1, 1)
        active = min(count, (1 + 2 * correlation**2) / float((u * u) @ (v * v)))
        independent = active / correlation_length - (x.shape[1] + y.shape[1]) / 2
        ratio -= max(independent, 0) * np.log(1 - correlation**2)
    return float(correlations[0] ** 2), float(ratio)


def _peak(gain: Array, best: int, share: float) -> tuple[int, int]:
    """The rows around the best one that reach this share of it."""
    low = np.flatnonzero(gain < share * gain[best])
    at = int(np.searchsorted(low, best))
    return int(low[at - 1]) + 1 if at else 0, int(low[at]) if at < len(low) else len(gain)


def _rival(gain: Array, best: int, share: float) -> int | None:
    others = np.where(gain >= share * gain[best], gain, 0)
    others[slice(*_peak(gain, best, share))] = 0
    rows = peaks(np.pad(others, 1)) - 1
    return int(rows[np.argmin(np.abs(rows - best))]) if len(rows) else None

"""Offset and drift from the shifts of several stretches, or the jump that rules them out."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hfcore.sync.offset.outcome import FailureReason, Outcome
from hfcore.sync.offset.refine import student
from hfcore.timing.units import Array

_LEAST_JUMP = 0.004
_LEAST_DRIFT = 0.0003
"""Seconds gained over the measured span. Less than this is not worth correcting."""
_WORST_DRIFT = 0.02
_WORST_SCATTER = 0.02


def fit_offset_and_drift(
    outcomes: Sequence[Outcome], windows: Sequence[tuple[float, float]], duration: float
) -> Outcome:
    """One outcome for a channel of this duration, from those of its stretches in order of time."""
    good = [outcome for outcome in outcomes if outcome.failure is None]
    whole = replace(max(good, key=lambda o: o.evidence), evidence=sum(o.evidence for o in good))
    times, shifts = np.array([(outcome.at, outcome.shift) for outcome in good]).T
    sigmas = np.array([outcome.uncertainty for outcome in good]) / 2
    # No stretch is so much better than the rest that it may decide alone.
    sigmas = np.maximum(sigmas, max(0.6 * float(np.median(sigmas)), 1e-6))
    if jump := _jump(times, shifts, sigmas):
        return replace(whole, failure=FailureReason.OFFSET_JUMPS, size=jump[0], between=jump[1:])
    if part := _fitting_part(outcomes, windows):
        return replace(whole, failure=FailureReason.PARTIAL_FIT, between=part)
    if len(good) == 1:
        return whole
    kept = _inliers(times, shifts, sigmas)
    times, shifts, sigmas = times[kept], shifts[kept], sigmas[kept]
    at = float(np.average(times, weights=sigmas**-2))
    design = np.column_stack([np.ones(len(times)), times - at])
    drift, (values, errors, misses) = 0.0, _fit(design[:, :1], shifts, sigmas)
    uncertainty = errors[0]
    if len(times) >= 3:
        line, line_errors, line_misses = _fit(design, shifts, sigmas, strict=True)
        gained = abs(line[1]) * np.ptp(times)
        if line_errors[1] < abs(line[1]) < _WORST_DRIFT and gained > _LEAST_DRIFT:
            (values, errors, _), drift, misses = _fit(design, shifts, sigmas), line[1], line_misses
            uncertainty = np.hypot(errors[0], errors[1] * max(at, duration - at))
    # Wander beyond what the stretches' own errors explain is part of what a user must allow for.
    wander = np.sqrt(max(np.average(misses**2 - 2 * sigmas**2, weights=sigmas**-2), 0))
    uncertainty = float(np.hypot(uncertainty, wander))
    whole = replace(whole, shift=float(values[0]), uncertainty=uncertainty, at=at, drift=drift)
    if wander > _WORST_SCATTER / 2 or uncertainty > 3 * max(_WORST_SCATTER, sigmas.min()):
        return replace(whole, failure=FailureReason.OFFSETS_SCATTER, size=float(np.ptp(shifts)))
    return whole


def _fit(
    design: Array, shifts: Array, sigmas: Array, strict: bool = False
) -> tuple[Array, Array, Array]:
    """Weighted least squares: the values, their half widths and the residuals."""
    inverse = np.linalg.pinv(design / sigmas[:, None])
    base = float(np.median(shifts))
    values = inverse @ ((shifts - base) / sigmas)
    misses = shifts - base - design @ values
    values[0] += base
    freedom = max(len(shifts) - design.shape[1], 1)
    scatter = np.sqrt(((misses / sigmas) ** 2).sum() / freedom)
    # The stretches' own errors are worth a few more degrees of freedom.
    factor = max(scatter * student(freedom + 2, strict), 3.3 if strict else 2.0)
    return values, factor * np.linalg.norm(inverse, axis=1), misses


def _inliers(times: Array, shifts: Array, sigmas: Array) -> Array:
    """All but a few stretches that lie far from the line of the median slope."""
    if len(times) < 5:
        return np.ones(len(times), bool)
    first, second = np.triu_indices(len(times), 1)
    slope = np.median((shifts[second] - shifts[first]) / (times[second] - times[first] + 1e-9))
    misses = np.abs((level := shifts - slope * times) - np.median(level))
    kept: Array = misses <= 5 * np.maximum(sigmas, 1.5 * np.median(misses))
    return kept if kept.mean() >= 0.8 else np.ones(len(times), bool)


def _jump(times: Array, shifts: Array, sigmas: Array) -> tuple[float, float, float] | None:
    """The size of a step that explains the shifts far better than a line, and where it lies."""
    count = len(times)
    level = np.column_stack([np.ones(count), times - times.mean()])
    straight = ((_fit(level[:, : 1 + (count > 2)], shifts, sigmas)[2] / sigmas) ** 2).sum()
    found, least = None, min(straight / 5, straight - 25)
    for cut in range(1, count):
        design = np.column_stack([level[:, : 1 + (count > 4)], np.arange(count) >= cut])
        values, errors, misses = _fit(design, shifts, sigmas, strict=True)
        cost = ((misses / sigmas) ** 2).sum()
        # One stretch alone on a side may just be a poor one, so it must lie much further off.
        smallest = _LEAST_JUMP * (3 if cut in (1, count - 1) else 1)
        if cost < least and abs(values[-1]) > max(smallest, 1.5 * errors[-1]):
            found, least = (float(values[-1]), float(times[cut - 1]), float(times[cut])), cost
    return found


def _fitting_part(
    outcomes: Sequence[Outcome], windows: Sequence[tuple[float, float]]
) -> tuple[float, float] | None:
    """The part that fits, if motion before or after it does not: a jump beyond the search."""
    fitting = [at for at, outcome in enumerate(outcomes) if outcome.failure is None]
    evidence, fit = np.median([(outcomes[at].evidence, outcomes[at].fit) for at in fitting], axis=0)
    for rest in (outcomes[: fitting[0]], outcomes[fitting[-1] + 1 :]):
        lost = [
            o for o in rest if o.failure in (FailureReason.UNRELATED, FailureReason.MOTION_REPEATS)
        ]
        strangers = sum(o.failure is FailureReason.UNRELATED or o.fit < fit - 0.25 for o in lost)
        # Where the fitting stretches only just convince, others fail by mere weakness.
        strangers *= bool(evidence > 4 or fit > 0.9)
        beyond = any(outcome.failure is FailureReason.AT_SEARCH_EDGE for outcome in rest)
        if beyond or strangers >= max(2, 0.15 * len(outcomes)):
            return windows[fitting[0]][0], windows[fitting[-1]][1]
    return None

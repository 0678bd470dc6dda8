"""Fit offset and drift to the shifts of several windows, or detect a jump in the offset."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hfcore.sync.offset.outcome import FailureReason, Outcome
from hfcore.sync.offset.refine import student
from hfcore.timing.units import Array

_LEAST_JUMP = 0.004
_LEAST_DRIFT = 0.0003
"""The least drift worth correcting, in seconds gained over the measured span."""
_WORST_DRIFT = 0.02
_WORST_SCATTER = 0.02


def fit_offset_and_drift(
    outcomes: Sequence[Outcome], windows: Sequence[tuple[float, float]], duration: float
) -> Outcome:
    """Combine the outcomes of a channel's windows, given in time order, into one outcome."""
    good = [outcome for outcome in outcomes if outcome.failure is None]
    whole = replace(max(good, key=lambda o: o.evidence), evidence=sum(o.evidence for o in good))
    times, shifts = np.array([(outcome.at, outcome.shift) for outcome in good]).T
    sigmas = np.array([outcome.uncertainty for outcome in good]) / 2
    # Put a floor under the errors, so that no single window dominates the fit.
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
    drift = 0.0
    (values, errors, residuals) = _fit(design[:, :1], shifts, sigmas)
    uncertainty = errors[0]
    if len(times) >= 3:
        line, line_errors, line_residuals = _fit(design, shifts, sigmas, strict=True)
        whole = replace(whole, largest_drift=float(abs(line[1]) + line_errors[1] / 1.5))
        gained = abs(line[1]) * np.ptp(times)
        if line_errors[1] < abs(line[1]) < _WORST_DRIFT and gained > _LEAST_DRIFT:
            (values, errors, _) = _fit(design, shifts, sigmas)
            drift = line[1]
            residuals = line_residuals
            uncertainty = np.hypot(errors[0], errors[1] * max(at, duration - at))
    # Scatter that the windows' own errors do not explain is added to the uncertainty.
    wander = np.sqrt(max(np.average(residuals**2 - 2 * sigmas**2, weights=sigmas**-2), 0))
    uncertainty = float(np.hypot(uncertainty, wander))
    whole = replace(whole, shift=float(values[0]), uncertainty=uncertainty, at=at, drift=drift)
    if wander > _WORST_SCATTER / 2 or uncertainty > 3 * max(_WORST_SCATTER, sigmas.min()):
        return replace(whole, failure=FailureReason.OFFSETS_SCATTER, size=float(np.ptp(shifts)))
    return whole


def _fit(
    design: Array, shifts: Array, sigmas: Array, strict: bool = False
) -> tuple[Array, Array, Array]:
    """Weighted least squares. Returns the parameters, their error half-widths and the residuals."""
    inverse = np.linalg.pinv(design / sigmas[:, None])
    base = float(np.median(shifts))
    values = inverse @ ((shifts - base) / sigmas)
    residuals = shifts - base - design @ values
    values[0] += base
    freedom = max(len(shifts) - design.shape[1], 1)
    scatter = np.sqrt(((residuals / sigmas) ** 2).sum() / freedom)
    # Knowing the windows' own errors is worth a few more degrees of freedom.
    factor = max(scatter * student(freedom + 2, strict), 3.3 if strict else 2.0)
    return values, factor * np.linalg.norm(inverse, axis=1), residuals


def _inliers(times: Array, shifts: Array, sigmas: Array) -> Array:
    """Mask out the few windows that lie far from the median-slope (Theil–Sen) line."""
    if len(times) < 5:
        return np.ones(len(times), bool)
    first, second = np.triu_indices(len(times), 1)
    slope = np.median((shifts[second] - shifts[first]) / (times[second] - times[first] + 1e-9))
    residuals = np.abs((level := shifts - slope * times) - np.median(level))
    kept: Array = residuals <= 5 * np.maximum(sigmas, 1.5 * np.median(residuals))
    return kept if kept.mean() >= 0.8 else np.ones(len(times), bool)


def _jump(times: Array, shifts: Array, sigmas: Array) -> tuple[float, float, float] | None:
    """Find a step that explains the shifts far better than a line.

    Returns its size and the times between which it lies.
    """
    count = len(times)
    level = np.column_stack([np.ones(count), times - times.mean()])
    straight = ((_fit(level[:, : 1 + (count > 2)], shifts, sigmas)[2] / sigmas) ** 2).sum()
    found = None
    least = min(straight / 5, straight - 25)
    for cut in range(1, count):
        design = np.column_stack([level[:, : 1 + (count > 4)], np.arange(count) >= cut])
        values, errors, residuals = _fit(design, shifts, sigmas, strict=True)
        cost = ((residuals / sigmas) ** 2).sum()
        # A single window on one side may just be a poor match, so it needs a much larger step.
        smallest = _LEAST_JUMP * (3 if cut in (1, count - 1) else 1)
        if cost < least and abs(values[-1]) > max(smallest, 1.5 * errors[-1]):
            found, least = (float(values[-1]), float(times[cut - 1]), float(times[cut])), cost
    return found


def _fitting_part(
    outcomes: Sequence[Outcome], windows: Sequence[tuple[float, float]]
) -> tuple[float, float] | None:
    """The time range that matches, if the motion before or after it does not.

    That suggests a clock jump larger than the search range.
    """
    fitting = [at for at, outcome in enumerate(outcomes) if outcome.failure is None]
    evidence, fit = np.median([(outcomes[at].evidence, outcomes[at].fit) for at in fitting], axis=0)
    for rest in (outcomes[: fitting[0]], outcomes[fitting[-1] + 1 :]):
        lost = [
            o for o in rest if o.failure in (FailureReason.UNRELATED, FailureReason.MOTION_REPEATS)
        ]
        mismatches = sum(o.failure is FailureReason.UNRELATED or o.fit < fit - 0.25 for o in lost)
        # If even the matching windows have weak evidence, the others may have failed from weakness
        # alone.
        if not (evidence > 4 or fit > 0.9):
            mismatches = 0
        beyond = any(outcome.failure is FailureReason.AT_SEARCH_EDGE for outcome in rest)
        if beyond or mismatches >= max(2, 0.15 * len(outcomes)):
            return windows[fitting[0]][0], windows[fitting[-1]][1]
    return None

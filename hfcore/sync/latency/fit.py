"""Fit one joint's response to its command, and judge the fit."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from hfcore.motion.increments import eroded
from hfcore.sync.latency.curves import CELLS_PER_SCALE, Curve, Curves, Series, curves_of, time_scale
from hfcore.sync.latency.result import JointLatency
from hfcore.timing.units import Array

STILL_COMMAND = "its command does not change"
STILL_JOINT = "it does not move"
COPY = "it is a copy of its command, not a measurement"
TOO_SHORT = "too few samples overlap with its command"
UNRELATED = "it does not follow its command"
OTHER_QUANTITY = "it does not follow its command: one is a position, the other a velocity or delta"
REPEATS = "its motion repeats, so several latencies fit"
OUT_OF_REACH = "it does not follow its command within the time that is searched"
AT_THE_ENDS = "it moves only at the very start or end, or next to a gap"
VAGUE = "its motion is too slight or too even to be timed"

REACH_SCALES = 25
"""The longest dead time, in time scales: 2.5 s, or 25 samples below 10 Hz."""
_LEAD_CELLS = 5 * CELLS_PER_SCALE
"""How far a joint may seem to lead its command, which it does if one of the clocks is off."""
_LEAST_SAMPLES = 20
_LONGEST_SCALES = 10_000
"""Far more than is ever read, unless the samples come in short bursts that lie far apart."""
_LEAST_FIT = 0.5
"""The share of a joint's motion that its command must explain."""
_CLOSE_FIT = 0.9
"""Unrelated generated motions of 5 to 15 s fit this closely less than once in a hundred."""
_LEAST_MOVES_RESCALED = 3
_LEAST_STEPS_RESCALED = 2
"""Any two smooth moves look alike once shifted and scaled. A grip and its release do not."""
_LAG_MISFIT = 0.7
"""A lag is believed if it leaves at most this much of the misfit of a plain shift."""
_LEAST_KNOWN = 0.25
"""The share of the motion that must lie clear of the ends and of gaps."""
_GAINS = (0.3, 1.6)
"""In the same units a joint travels about as far as commanded, or less if it stalls."""
_RIVAL_RATIO = 2.0
_RIVAL_MARGIN = 0.02
"""Another fit is a rival unless it leaves the ratio times as much unexplained, plus the margin."""
_BLOCKS = 8
"""The motion is cut into this many equal shares, whose latencies are compared."""
_SHAPE_ERROR = 2.0
"""Set so that the interval holds for generated grippers that stall or move at one speed."""
_VAGUE_SCALES = 2
"""An uncertainty above this many time scales, and above half the latency, tells nothing."""
_UNSEEN_SHARE = 0.04
"""A real arm's joints differed by this share of their latency more than their misfits showed."""


@dataclass(frozen=True, eq=False)
class _Scan:
    shifts: Array
    """In cells."""
    fits: Array
    """The share of the motion that is explained at each shift."""

    shift: float
    fit: float
    """The best shift and its fit, found between the cells."""

    def peaks_rivalling(self, fit: float) -> Array:
        """The shifts of the peaks that explain about as much as `fit`, or more."""
        inner = self.fits[1:-1]
        is_peak = (inner > self.fits[:-2]) & (inner >= self.fits[2:])
        return np.asarray(self.shifts[1:-1][is_peak & ~_is_clearly_better(fit, inner)])


@dataclass(frozen=True, eq=False)
class _Response:
    """A joint as a dead time, which the scan finds, after a first-order lag of `lag` cells."""

    lag: float
    curves: Curves
    """With the lag applied to the command."""
    scan: _Scan

    @staticmethod
    def of(curves: Curves, lag: float, reach: int) -> _Response:
        lagged = curves.lagged(lag)
        return _Response(lag, lagged, _scan(lagged, lagged.command.rate, lagged.state.rate, reach))

    @property
    def latency(self) -> float:
        return self.lag + self.scan.shift


def time_joint(name: str, command: Series, state: Series) -> JointLatency:
    if reason := _why_untimeable(command, state):
        return JointLatency(name, None, reason=reason)
    curves = curves_of(command, state)
    overlap = np.count_nonzero(curves.command.known & curves.state.known)
    if overlap < 10 * CELLS_PER_SCALE:
        return JointLatency(name, None, reason=TOO_SHORT)
    if _is_mostly_unknown(curves.command) or _is_mostly_unknown(curves.state):
        return JointLatency(name, None, reason=AT_THE_ENDS)
    reach = min(REACH_SCALES * CELLS_PER_SCALE, int(overlap) // 2)
    prompt = _Response.of(curves, 0, reach)
    sluggish = _fit_lag(curves, prompt, reach)
    needs_lag = 1 - sluggish.scan.fit < _LAG_MISFIT * (1 - prompt.scan.fit)
    response = sluggish if needs_lag else prompt
    reason = _why_doubtful(response, reach, command.is_stepwise)
    if reason != REPEATS and _is_other_quantity(curves, response, reach):
        reason = OTHER_QUANTITY
    if reason:
        return JointLatency(name, None, reason=reason)
    # A joint that stalls or has a top speed is no first-order lag, and the misfit shows how far.
    of_shape = _SHAPE_ERROR * response.lag * math.sqrt(1 - response.scan.fit)
    spread = math.hypot(_uncertainty(response), of_shape, sluggish.latency - response.latency)
    if not spread <= max(_VAGUE_SCALES * CELLS_PER_SCALE, abs(response.latency) / 2):
        return JointLatency(name, None, reason=VAGUE)
    seconds = response.latency * curves.cell
    uncertainty = math.hypot(spread * curves.cell, curves.resolution, _UNSEEN_SHARE * seconds)
    return JointLatency(name, seconds, uncertainty)


def _is_mostly_unknown(curve: Curve) -> bool:
    energy = curve.rate**2
    return bool(energy[curve.known].sum() <= _LEAST_KNOWN * energy.sum())


def _fit_lag(curves: Curves, prompt: _Response, reach: int) -> _Response:
    """The response that fits best, among those whose dead time is not negative."""
    from scipy.optimize import minimize_scalar

    # A step's response is steepest at its start, so the lag can be several times the shift.
    longest = min(4 * prompt.latency, reach / 2)
    if longest < 1:
        return prompt
    tried = [prompt]

    def misfit(root: float) -> float:
        tried.append(_Response.of(curves, float(root**2), reach))
        return 1 - tried[-1].scan.fit

    minimize_scalar(misfit, bounds=(0, math.sqrt(longest)), options={"xatol": 0.04})
    causal = [each for each in tried if each.scan.shift > -CELLS_PER_SCALE]
    return max(causal, key=lambda each: each.scan.fit)


def _why_untimeable(command: Series, state: Series) -> str:
    if len(state.times) < _LEAST_SAMPLES or len(command.times) < 2:
        return TOO_SHORT
    for series, reason in ((command, STILL_COMMAND), (state, STILL_JOINT)):
        if not series.changes[~series.unread].any():
            return f"{reason} in the parts that were read" if state.unread.any() else reason
    if np.array_equal(command.times, state.times) and np.array_equal(command.values, state.values):
        return COPY
    if command.period == 0 or state.period == 0:
        return TOO_SHORT
    span = max(command.times[-1], state.times[-1])
    return TOO_SHORT if span > _LONGEST_SCALES * time_scale(state.period) else ""


def _scan(curves: Curves, ours: Array, theirs: Array, reach: int) -> _Scan:
    """The squared correlation at each shift, over the cells that are known in both."""
    from scipy.fft import irfft, next_fast_len, rfft

    size = next_fast_len(len(ours) + _LEAD_CELLS + reach, real=True)
    shifts = np.arange(-_LEAD_CELLS, reach + 1)
    we_know, they_know = curves.command.known.astype(float), curves.state.known.astype(float)
    ours, theirs = ours * we_know, theirs * they_know

    def sums(command: Array, state: Array) -> Array:
        return np.asarray(irfft(rfft(state, size) * rfft(command, size).conj(), size)[shifts])

    # A shift that pushes most of the motion out of the overlap must not win on what is left.
    our_energy, their_energy = sums(ours**2, they_know), sums(we_know, theirs**2)
    energy = np.maximum(our_energy, our_energy.max() / 3)
    energy *= np.maximum(their_energy, their_energy.max() / 3)
    fits = np.maximum(sums(ours, theirs), 0) ** 2 / np.where(energy > 0, energy, np.inf)
    best = int(np.argmax(fits))
    shift, fit = float(best - _LEAD_CELLS), float(fits[best])
    if 0 < best < len(fits) - 1:
        before, after = float(fits[best - 1]), float(fits[best + 1])
        step = (before - after) / (2 * (before - 2 * fit + after))
        shift += step
        fit = min(fit + (after - before) * step / 4, 1)
    return _Scan(shifts, fits, shift, fit)


def _is_clearly_better(fit: float, other: Array | float) -> Array:
    return np.asarray(1 - other > _RIVAL_RATIO * (1 - fit) + _RIVAL_MARGIN)


def _why_doubtful(response: _Response, reach: int, is_stepwise: bool) -> str:
    scan = response.scan
    if scan.fit < _LEAST_FIT:
        return UNRELATED
    if scan.shift in (-_LEAD_CELLS, reach):
        return OUT_OF_REACH
    if _may_be_chance(response, is_stepwise):
        return UNRELATED
    rivals = scan.peaks_rivalling(scan.fit)
    rivals = rivals[scan.fits[rivals + _LEAD_CELLS] > 0.8 * scan.fit]
    return REPEATS if (np.abs(rivals - scan.shift) > 2 * CELLS_PER_SCALE).any() else ""


def _may_be_chance(response: _Response, is_stepwise: bool) -> bool:
    """Unrelated curves often look a little alike at some shift, so the fit needs more evidence."""
    ours, theirs = _overlaid(response.curves, response.scan.shift)
    is_close = response.scan.fit >= _CLOSE_FIT
    correlation = np.corrcoef(ours.level[ours.known], theirs.level[theirs.known])[0, 1]
    levels_agree = correlation > math.sqrt(_CLOSE_FIT)
    if _have_same_units(ours, theirs):
        return not (is_close or levels_agree)
    if is_stepwise:
        return not (is_close or levels_agree) or _count_moves(ours.rate) < _LEAST_STEPS_RESCALED
    return not is_close or _count_moves(ours.rate) < _LEAST_MOVES_RESCALED


def _is_other_quantity(curves: Curves, response: _Response, reach: int) -> bool:
    """Whether one of the two is rather the rate of the other.

    A wave and its rate look alike, a quarter of a period apart, which would pass for a latency.
    """
    command, state = curves.command, curves.state
    for ours, theirs in ((command.level, state.rate), (command.rate, state.level)):
        centred = ours - ours[command.known].mean(), theirs - theirs[state.known].mean()
        other = _scan(curves, *centred, reach)
        if other.fit < _LEAST_FIT:
            continue
        if _is_clearly_better(other.fit, response.scan.fit):
            return True
        # Of two equal fits, believe the shorter latency, unless the joint would lead its command.
        rivals = other.peaks_rivalling(response.scan.fit)
        rivals = rivals[rivals >= -CELLS_PER_SCALE]
        if len(rivals) and not -CELLS_PER_SCALE <= response.latency <= rivals[0]:
            return True
    return False


def _overlaid(curves: Curves, shift: float) -> tuple[Curve, Curve]:
    """The command delayed by `shift` cells, and the state. Rates are zero unless both are known."""
    command, state = curves.command, curves.state
    cells = np.arange(len(state.rate))
    known = state.known & (np.interp(cells - shift, cells, command.known, 0, 0) == 1)
    rate, level = (np.interp(cells - shift, cells, each) for each in (command.rate, command.level))
    return Curve(rate * known, level, known), Curve(state.rate * known, state.level, known)


def _have_same_units(command: Curve, state: Curve) -> bool:
    gain = command.rate @ state.rate / (command.rate @ command.rate)
    ours, theirs = command.level[command.known], state.level[state.known]
    # A gripper may miss its command for most of the time, by stalling on what it holds.
    miss = np.percentile(np.abs(ours - theirs), 25)
    return bool(_GAINS[0] <= gain <= _GAINS[1] and miss <= 0.15 * np.ptp(ours))


def _count_moves(rate: Array) -> int:
    """How often the motion starts or turns round."""
    direction = np.sign(rate) * (np.abs(rate) > 0.2 * np.abs(rate).max())
    return int(np.count_nonzero((direction[1:] != direction[:-1]) & (direction[1:] != 0)))


def _uncertainty(response: _Response) -> float:
    """Half the 95% interval of the latency, in cells: the larger of two estimates.

    One sees how far the recording's moves disagree. The other holds for a single move too: it
    asks how far the misfit could have moved the result, had it come at another time.
    """
    from scipy.special import stdtrit

    curves, shift = response.curves, response.scan.shift
    ours, theirs = _overlaid(curves, shift)
    gain = ours.rate @ theirs.rate / (ours.rate @ ours.rate)
    misfit = theirs.rate - gain * ours.rate
    earlier, later = (_overlaid(curves, shift + step)[0] for step in (-0.5, 0.5))
    inside = earlier.known & later.known
    slope = gain * (later.rate - earlier.rate) * inside
    # The part of a shift that another gain or lag can imitate tells nothing.
    imitators = [ours.rate]
    if response.lag:
        # The derivative by the lag, with the dead time shortened to keep the latency.
        slower = _overlaid(curves.lagged(response.lag), shift)[0].rate
        imitators.append(np.gradient(ours.rate - slower) * eroded(ours.known, 1))
    basis = np.column_stack(imitators)
    slope -= basis @ np.linalg.lstsq(basis, slope)[0]
    # Noise in the command bends its curve too, so count only the bends that the state shares.
    sharpness = float(-slope @ np.gradient(curves.state.rate))
    if sharpness <= 0:
        return np.inf

    weights = slope**2 / (slope @ slope)
    blocks = np.minimum((np.cumsum(weights) * _BLOCKS).astype(int), _BLOCKS - 1)
    pulls = np.bincount(blocks, slope * misfit) / sharpness
    between_moves = float(np.sqrt(pulls @ pulls)) * _BLOCKS / (_BLOCKS - 1)

    size = 2 * len(slope)
    spectrum = np.fft.rfft(slope, size) * np.fft.rfft(misfit, size).conj()
    pulls = np.fft.irfft(spectrum) / sharpness
    at_other_times = float(np.sqrt(pulls @ pulls / np.count_nonzero(ours.known)))
    return float(stdtrit(_BLOCKS - 1, 0.975)) * max(between_moves, at_other_times)

"""Find the shift that lays one joint's command over its measurement, and judge the fit."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from hfcore.sync.latency.curves import CELLS_PER_SCALE, Curve, Curves, Series, curves_of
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
VAGUE = "its motion is too slight or too even to be timed"

REACH_SCALES = 25
"""How far to look on either side, in time scales: 2.5 s, or 25 samples below 10 Hz."""
_LEAST_SAMPLES = 20
_LEAST_FIT = 0.5
"""The share of a joint's motion that a command in the same units must explain."""
_LEAST_FIT_RESCALED = 0.9
"""The same for a command in other units, which may belong to another joint or space."""
_LEAST_MOVES_RESCALED = 3
"""Any one or two moves look alike once they are shifted and scaled."""
_GAINS = (0.3, 1.6)
"""In the same units a joint travels about as far as commanded, or less if it stalls."""
_RIVAL_RATIO = 2.0
_RIVAL_MARGIN = 0.02
"""Another fit is a rival unless it leaves the ratio times as much unexplained, plus the margin."""
_BLOCKS = 8
_VAGUE_SCALES = 2
"""An uncertainty above this many time scales, and above half the latency, tells nothing."""
_LEAST_UNCERTAINTY = 0.001


@dataclass(frozen=True, eq=False)
class _Scan:
    shifts: Array
    """In cells."""
    fits: Array
    """The share of the motion that is explained at each shift."""

    @property
    def best(self) -> int:
        return int(np.argmax(self.fits))

    @property
    def shift(self) -> int:
        return int(self.shifts[self.best])

    @property
    def fit(self) -> float:
        return float(self.fits[self.best])

    def peaks_rivalling(self, fit: float) -> Array:
        """The shifts of the peaks that explain about as much as `fit`, or more."""
        inner = self.fits[1:-1]
        is_peak = (inner > self.fits[:-2]) & (inner >= self.fits[2:])
        return np.asarray(self.shifts[1:-1][is_peak & ~_is_clearly_better(fit, inner)])


def time_joint(name: str, command: Series, state: Series) -> JointLatency:
    if reason := _why_untimeable(command, state):
        return JointLatency(name, None, reason=reason)
    curves = curves_of(command, state)
    overlap = np.count_nonzero(curves.command.known & curves.state.known)
    if overlap < 10 * CELLS_PER_SCALE:
        return JointLatency(name, None, reason=TOO_SHORT)
    reach = min(REACH_SCALES * CELLS_PER_SCALE, int(overlap) // 2)
    scan = _scan(curves, curves.command.rate, curves.state.rate, reach)
    if reason := _why_doubtful(curves, scan, reach):
        return JointLatency(name, None, reason=reason)
    before, peak, after = scan.fits[scan.best - 1 : scan.best + 2]
    shift = float(scan.shift + (before - after) / (2 * (before - 2 * peak + after)))
    spread = _uncertainty(curves, shift)
    if not spread <= max(_VAGUE_SCALES * CELLS_PER_SCALE, abs(shift) / 2):
        return JointLatency(name, None, reason=VAGUE)
    uncertainty = float(np.hypot(spread * curves.cell, curves.resolution))
    return JointLatency(name, shift * curves.cell, max(uncertainty, _LEAST_UNCERTAINTY))


def _why_untimeable(command: Series, state: Series) -> str:
    if len(state.times) < _LEAST_SAMPLES or len(command.times) < 2:
        return TOO_SHORT
    if not command.changes[~command.unread].any():
        return STILL_COMMAND
    if not state.changes[~state.unread].any():
        return STILL_JOINT
    if np.array_equal(command.times, state.times) and np.array_equal(command.values, state.values):
        return COPY
    return "" if command.period > 0 and state.period > 0 else TOO_SHORT


def _scan(curves: Curves, ours: Array, theirs: Array, reach: int) -> _Scan:
    """The squared correlation at each shift, over the cells that are known in both."""
    we_know, they_know = curves.command.known.astype(float), curves.state.known.astype(float)
    ours, theirs = ours * we_know, theirs * they_know

    def sums(command: Array, state: Array) -> Array:
        return np.correlate(np.pad(state, reach), command, "valid")

    # A shift that pushes most of the motion out of the overlap must not win on what is left.
    our_energy, their_energy = sums(ours**2, they_know), sums(we_know, theirs**2)
    energy = np.maximum(our_energy, our_energy.max() / 3)
    energy *= np.maximum(their_energy, their_energy.max() / 3)
    fits = np.maximum(sums(ours, theirs), 0) ** 2 / np.where(energy > 0, energy, np.inf)
    return _Scan(np.arange(-reach, reach + 1), fits)


def _is_clearly_better(fit: float, other: Array | float) -> Array:
    return np.asarray(1 - other > _RIVAL_RATIO * (1 - fit) + _RIVAL_MARGIN)


def _why_doubtful(curves: Curves, scan: _Scan, reach: int) -> str:
    if _is_other_quantity(curves, scan, reach):
        return OTHER_QUANTITY
    if scan.fit < _LEAST_FIT:
        return UNRELATED
    if abs(scan.shift) == reach:
        return OUT_OF_REACH
    ours, theirs = _overlaid(curves, scan.shift)
    if not _have_same_units(ours, theirs) and (
        scan.fit < _LEAST_FIT_RESCALED or _count_moves(ours.rate) < _LEAST_MOVES_RESCALED
    ):
        return UNRELATED
    rivals = scan.peaks_rivalling(scan.fit)
    rivals = rivals[scan.fits[rivals + reach] > 0.8 * scan.fit]
    return REPEATS if (np.abs(rivals - scan.shift) > 2 * CELLS_PER_SCALE).any() else ""


def _is_other_quantity(curves: Curves, scan: _Scan, reach: int) -> bool:
    """Whether one of the two is rather the rate of the other.

    A wave and its rate look alike, a quarter of a period apart, which would pass for a latency.
    """
    command, state = curves.command, curves.state
    for ours, theirs in ((command.level, state.rate), (command.rate, state.level)):
        centred = ours - ours[command.known].mean(), theirs - theirs[state.known].mean()
        other = _scan(curves, *centred, reach)
        if other.fit < _LEAST_FIT:
            continue
        if _is_clearly_better(other.fit, scan.fit):
            return True
        # Of two equal fits, believe the shorter latency, unless the joint would lead its command.
        rivals = other.peaks_rivalling(scan.fit)
        rivals = rivals[rivals >= -CELLS_PER_SCALE]
        if len(rivals) and not -CELLS_PER_SCALE <= scan.shift <= rivals[0]:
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


def _uncertainty(curves: Curves, shift: float) -> float:
    """Half the 95% interval of `shift`, in cells: the larger of two estimates.

    One sees how far the recording's moves disagree. The other holds for a single move too: it
    asks how far the misfit could have moved the result, had it come at another time.
    """
    from scipy.special import stdtrit

    ours, theirs = _overlaid(curves, shift)
    gain = ours.rate @ theirs.rate / (ours.rate @ ours.rate)
    misfit = theirs.rate - gain * ours.rate
    earlier, later = (_overlaid(curves, shift + step)[0] for step in (-0.5, 0.5))
    inside = earlier.known & later.known
    slope = gain * (later.rate - earlier.rate) * inside
    # The part of a shift that a change of the gain can imitate tells nothing.
    slope -= ours.rate * (slope @ ours.rate) / (ours.rate @ ours.rate)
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

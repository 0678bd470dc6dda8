"""What a tolerance costs in a signal's own units, found by leaving out real samples.

A frame lies at some distance from the sample before it and from the one after it. A trial takes a
real sample as the frame, leaves out every sample within those distances of it, aligns the rest, and
compares the result with the real value.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from hfcore.model.aligned import geometry_of
from hfcore.model.channel import Channel, is_table
from hfcore.model.columns import is_quaternion, split_unit
from hfcore.model.coverage import Coverage
from hfcore.timing.interpolation import Geometry, blend
from hfcore.timing.matching import BLENDING, match
from hfcore.timing.units import Array, counted

COMPARED = ("nearest", "hold", "linear", "spline")
"""`unique` gives the values of `nearest`, and `collect` and `mean` use no tolerance."""
_TRIALS = 6000
_MOST_FRAMES = 200_000
_MOST_QUANTITIES = 200
_FEWEST_SAMPLES = 20
"""Fewer left-out samples give a root mean square that is a third off too often."""
_SCATTER = 16
"""How many periods from its frame a trial may lie, so that a few frames give many trials."""
_ATTEMPTS = 8
_LEAST_PLACED = 0.8
_LEAST_WIDTHS = 4
"""A signal must be this many times as long as a trial, or all trials would see the same motion."""
_STRETCH = 1.3
"""A trial this many times farther from its samples than its frame only gives an upper bound."""


@dataclass(frozen=True)
class Quantity:
    """A vector, a rotation or one column: whatever has one error in one unit."""

    name: str
    unit: str
    columns: tuple[int, ...]


@dataclass(frozen=True)
class Error:
    """A root mean square: of a vector's length, or of a rotation's angle in degrees."""

    rms: float | None
    is_bound: bool = False
    """Whether the frames lie closer to samples than a left-out one can, so that it is less."""
    reason: str = ""
    """Why `rms` is unknown."""


@dataclass(frozen=True)
class Cost:
    of_frames: dict[str, Error]
    """For each method, over the frames that it admits at the tolerance."""
    at_limit: dict[str, Error]
    """For each method, in the middle of a gap, `limit_ns` from a sample on either side."""
    limit_ns: int
    """The channel's tolerance or, without one, the distance of the farthest frame."""


def quantities(channel: Channel) -> list[Quantity]:
    """Its vectors and rotations, and then its other columns. Nothing is read."""
    layout = channel.layout
    if not is_table(channel) or len(channel.shape) > 2 or channel.samples.large:
        return []
    units = layout.units or ("",) * len(layout.columns)
    found = []
    for group, members in layout.groups.items():
        if is_quaternion(group) and len(members) == 4:
            found.append(Quantity(group, "deg", members))
        elif group != "angles" and len(members) == 3 and len({units[c] for c in members}) == 1:
            found.append(Quantity(group, units[members[0]], members))
    taken = {column for quantity in found for column in quantity.columns}
    for column, name in enumerate(layout.columns[:_MOST_QUANTITIES]):
        if column not in taken:
            found.append(Quantity(split_unit(name)[0], units[column], (column,)))
    return found


def _nearest(timestamps: Array, times: Array) -> Array:
    after = np.clip(timestamps.searchsorted(times), 1, len(timestamps) - 1)
    rows: Array = after - (times - timestamps[after - 1] < timestamps[after] - times)
    return rows


class _Trials:
    """Runs trials on one quantity."""

    def __init__(
        self, timestamps: Array, values: Array, geometry: Geometry, period_ns: int
    ) -> None:
        self._timestamps = timestamps
        self._values = values
        self._geometry = geometry
        self._period_ns = period_ns

    def _rows(self, times_ns: Array, distances_ns: Array, random: np.random.Generator) -> Array:
        """For each trial: the sample before the left one, left, left-out, right, and the next."""
        timestamps = self._timestamps
        rows = np.clip(_nearest(timestamps, times_ns), 2, len(timestamps) - 3)
        # Dithering meets, on average, a distance that is no whole number of periods.
        dither = random.uniform(-0.49, 0.49, distances_ns.shape) * self._period_ns
        behind_ns, ahead_ns = distances_ns + dither.astype(np.int64)
        left = np.clip(_nearest(timestamps, timestamps[rows] - behind_ns), 1, rows - 1)
        right = _nearest(timestamps, timestamps[rows] + ahead_ns)
        right = np.clip(right, rows + 1, len(timestamps) - 2)
        return np.stack([left - 1, left, rows, right, right + 1], axis=1)

    def _placed(self, times_ns: Array, distances_ns: Array) -> tuple[Array, Array]:
        """The rows of a trial near each time, and whether its distances are as wanted.

        The motion near a frame is the best guide to the motion at it. A trial that falls into a
        real gap, or beyond an end, is tried again farther away.
        """
        timestamps = self._timestamps
        random = np.random.default_rng(0)  # So that methods are compared on the same samples.
        width_ns = distances_ns.sum(axis=0)
        slack_ns = np.maximum(1.5 * self._period_ns, distances_ns / 5)
        rows = np.zeros((len(times_ns), 5), np.int64)
        pending = np.ones(len(times_ns), bool)
        for attempt in range(1, _ATTEMPTS + 1):
            at = np.flatnonzero(pending)
            reach_ns = attempt * np.maximum(2 * width_ns[at], _SCATTER * self._period_ns)
            near_ns = times_ns[at] + (random.uniform(-1, 1, len(at)) * reach_ns).astype(int)
            rows[at] = self._rows(near_ns, distances_ns[:, at], random)
            got_ns = np.diff(timestamps[rows[at, 1:4]]).T
            is_alike = (np.abs(got_ns - distances_ns[:, at]) <= slack_ns[:, at]).all(axis=0)
            is_near = np.abs(timestamps[rows[at, 2]] - near_ns) <= self._period_ns
            pending[at] = ~(is_alike & is_near)
        return rows, ~pending & (_LEAST_WIDTHS * width_ns < timestamps[-1] - timestamps[0])

    def _aligned(self, rows: Array, method: str) -> Array:
        """What `align` gives at each left-out sample. The trials are laid end to end in time."""
        times = self._timestamps[rows] - self._timestamps[rows[:, :1]]
        times //= int(times.max()) // 2**48 + 1
        times += np.arange(len(rows))[:, None] * (2 * int(times.max()) + 1)
        kept = [0, 1, 3, 4]
        timestamps, targets = times[:, kept].ravel(), times[:, 2]
        values = self._values[rows[:, kept].ravel()].astype(float)
        found = match(timestamps, targets, method)
        if method in BLENDING:
            return blend(timestamps, values, targets, found, self._geometry)
        return np.asarray(values[found.index])

    def _squared_errors(self, rows: Array, method: str) -> Array:
        real, aligned = self._values[rows[:, 2]].astype(float), self._aligned(rows, method)
        if self._geometry.quaternions:
            real, aligned = (q / np.linalg.norm(q, axis=1, keepdims=True) for q in (real, aligned))
            chord = np.minimum(*(np.linalg.norm(real + s * aligned, axis=1) for s in (1, -1)))
            return np.asarray(np.degrees(4 * np.arcsin(chord / 2)) ** 2)
        difference = aligned - real
        for column, turn in self._geometry.angles:
            difference[:, column] -= turn * np.rint(difference[:, column] / turn)
        return np.asarray((difference**2).sum(axis=1))

    def error(self, method: str, times_ns: Array, distances_ns: Array) -> Error:
        """Over frames at these times. `distances_ns` has a row for behind and one for ahead."""
        if len(times_ns) == 0:
            return Error(None, reason="no frame between its samples is within the tolerance")
        between = np.flatnonzero(distances_ns[0])
        if len(between) == 0:
            return Error(0.0)
        # One sample decides `nearest` and `hold`, and which side it is on makes no difference.
        reach_ns = distances_ns[0] if method == "hold" else distances_ns.min(axis=0)
        sides = 2 if method in BLENDING else 1
        if sides == 1:
            distances_ns = np.stack([reach_ns, np.zeros_like(reach_ns)])
        # The few frames in gaps cause most of the error, so they get more trials, of less weight.
        chance = np.maximum(reach_ns[between] / self._period_ns, 1) ** 1.5
        steps = (np.arange(_TRIALS) + 0.5) * chance.sum() / _TRIALS
        drawn = np.cumsum(chance).searchsorted(steps)
        wanted_ns = distances_ns[:, between[drawn]]
        rows, placed = self._placed(times_ns[between[drawn]], wanted_ns)
        if placed.mean() < _LEAST_PLACED:
            return Error(None, reason="the signal is too short or too uneven for such distances")
        with np.errstate(all="ignore"):
            squared = self._squared_errors(rows, method if sides == 2 else "hold")
        usable = placed & np.isfinite(squared)
        if len(np.unique(rows[usable, 2])) < _FEWEST_SAMPLES:
            return Error(None, reason="too few samples near the frames hold numbers")
        weights = 1 / chance[drawn][usable]
        parts = squared[usable] * weights / weights.sum() * len(between) / len(times_ns)
        got_ns = np.diff(self._timestamps[rows[usable, 1:4]]).T
        wanted_ns = wanted_ns[:, usable]
        stretched = (got_ns > _STRETCH * wanted_ns) & (wanted_ns < self._period_ns)
        is_bound = parts[stretched[:sides].any(axis=0)].sum() > parts.sum() / 5
        return Error(float(np.sqrt(parts.sum())), bool(is_bound))


def _geometry(channel: Channel, values: Array, quantity: Quantity) -> Geometry:
    whole = geometry_of(channel, values)
    if quantity.columns in whole.quaternions:
        return Geometry(quaternions=((0, 1, 2, 3),))
    turns = dict(whole.angles)
    return Geometry(
        angles=tuple((at, turns[c]) for at, c in enumerate(quantity.columns) if c in turns)
    )


def interpolation_cost(channel: Channel, name: str, coverage: Coverage, quantity: Quantity) -> Cost:
    """The error of each method on a channel of `coverage`. It reads the channel's samples."""
    settings, tolerance_ns = coverage.settings, coverage.rules[name].tolerance_ns
    usable = coverage.found[name].usable
    rows = slice(None) if usable is None else usable
    timestamps, period_ns = channel.timestamps_ns[rows], channel.timebase.cadence.period_ns
    if len(timestamps) < _FEWEST_SAMPLES + 4 or not period_ns:
        reason = f"it has only {counted(len(timestamps), 'sample')}"
        reason = reason if period_ns or len(timestamps) < 2 else "its timestamps are all the same"
        unknown = dict.fromkeys(COMPARED, Error(None, reason=reason))
        return Cost(unknown, unknown, tolerance_ns or 0)
    frames = coverage.times_ns[~coverage.excluded]
    frames = frames[(frames >= timestamps[0]) & (frames <= timestamps[-1])]
    if len(frames) > _MOST_FRAMES:
        frames = frames[np.sort(np.random.default_rng(0).integers(len(frames), size=_MOST_FRAMES))]
    left = timestamps.searchsorted(frames, "right") - 1
    around_ns = np.stack([timestamps[left], timestamps.take(left + 1, mode="clip")])
    distances_ns = np.abs(around_ns - frames)
    table = channel.to_numpy().reshape(len(channel), -1)
    values, geometry = table[:, quantity.columns][rows], _geometry(channel, table, quantity)
    trials = _Trials(timestamps, values, geometry, period_ns)
    limit_ns = tolerance_ns
    if limit_ns is None:
        limit_ns = int(distances_ns.min(axis=0).max(initial=0))
    # A gap could come at any frame. None is longer than the signal, so no sum overflows.
    places_ns = frames if len(frames) else timestamps[:: len(timestamps) // _TRIALS + 1]
    at_limit_ns = np.full((2, len(places_ns)), min(limit_ns, int(timestamps[-1] - timestamps[0])))
    cost = Cost({}, {}, limit_ns)
    for method in COMPARED:
        admitted = match(timestamps, frames, method, settings.max_gap_ns).valid(tolerance_ns)
        cost.of_frames[method] = trials.error(method, frames[admitted], distances_ns[:, admitted])
        cost.at_limit[method] = trials.error(method, places_ns, at_limit_ns)
    return cost

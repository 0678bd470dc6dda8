"""Speed, heading and acceleration from a GPS receiver's latitude and longitude."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from hfcore.geometry.geodetic import has_fix
from hfcore.motion.increments import Motion, rows_between
from hfcore.timing.units import Array

_METRES_PER_DEGREE = 111_195.0
_LONGEST_PERIOD = 3.0
_SLOWEST_M_S = 0.3
"""Below this speed, the direction from one fix to the next is noise."""


@dataclass(frozen=True, eq=False)
class GpsTrack:
    times: Array
    steps: Array
    """Metres east and north from each fix to the next."""
    period: float

    @staticmethod
    def of(times: Array, degrees: Array, period: float) -> GpsTrack:
        """From rows of latitude and longitude. Zero for both means that there is no fix."""
        valid = has_fix(degrees)
        times, degrees = times[valid], degrees[valid]
        new = np.diff(degrees, axis=0, prepend=np.nan).any(axis=1)
        between_new = np.diff(times[new])
        # A logger that is faster than the receiver repeats each fix. At rest, so does a receiver.
        if len(between_new) and np.median(between_new) > 1.5 * period:
            times, degrees, period = times[new], degrees[new], float(np.median(between_new))
        north, east = ((np.diff(degrees, axis=0) + 180) % 360 - 180).T * _METRES_PER_DEGREE
        east = east * np.cos(np.radians(degrees[1:, 0]))
        return GpsTrack(times, np.column_stack([east, north]), period)

    def coarser(self) -> list[GpsTrack]:
        """This track, and ones of averaged fixes, for motion that is slow beside the noise."""
        tracks = [self]
        positions = np.vstack([np.zeros(2), np.cumsum(self.steps, axis=0)])
        count = 3
        while count * self.period <= _LONGEST_PERIOD and len(self.times) >= 30 * count:
            usable = len(self.times) // count * count
            times = self.times[:usable].reshape(-1, count).mean(axis=1)
            means = positions[:usable].reshape(-1, count, 2).mean(axis=1)
            tracks.append(GpsTrack(times, np.diff(means, axis=0), count * self.period))
            count *= 3
        return tracks

    def _between(self, start: float, stop: float) -> tuple[Array, Array, Array]:
        """The times of the fixes, the steps between them, and the speed of each step."""
        rows = rows_between(self.times, start, stop)
        times, steps = self.times[rows], self.steps[rows.start : max(rows.stop - 1, 0)]
        intervals = np.diff(times)
        return times, steps, np.hypot(*steps.T) / np.where(intervals > 0, intervals, np.nan)

    def distance(self, start: float, stop: float) -> Motion:
        times, steps, _ = self._between(start, stop)
        return Motion.of(times, np.hypot(*steps.T)[:, None], self.period)

    def turning(self, start: float, stop: float) -> Motion:
        """The change in the direction of travel. Reversing does not count as a turn."""
        times, steps, speeds = self._between(start, stop)
        headings = np.where(speeds > _SLOWEST_M_S, np.arctan2(steps[:, 1], steps[:, 0]), np.nan)
        turns = (np.diff(headings) + np.pi / 2) % np.pi - np.pi / 2
        return Motion.of((times[1:] + times[:-1]) / 2, turns[:, None], self.period)

    def acceleration(self, start: float, stop: float) -> Motion:
        times, _, speeds = self._between(start, stop)
        return Motion.of((times[1:] + times[:-1]) / 2, np.diff(speeds)[:, None], self.period)

    def speed_in_turns(self) -> float:
        """The harmonic mean of the speed, weighted by how quickly the heading changes."""
        speeds = self._between(0, np.inf)[2]
        weights = np.nan_to_num(self.turning(0, np.inf).steps[:, 0]) ** 2
        if len(weights) != len(speeds) - 1 or not weights.any():
            return _SLOWEST_M_S
        return float(1 / np.average(1 / np.fmax(speeds[1:], _SLOWEST_M_S), weights=weights))

"""A moving coordinate frame's poses over time."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hfcore.errors import HyperframeError
from hfcore.geometry.rigid import is_pose, rigid_matrix
from hfcore.timing.clocks import Cadence, cadence
from hfcore.timing.interpolation import slerp
from hfcore.timing.units import SECOND, Array, span_text

# Steady poses that stop for longer than both of these have dropped out. A straight line across
# such a gap would be a guess, as a vehicle can turn a corner in it.
_DROPOUT_PERIODS = 10
_DROPOUT_NS = SECOND


@dataclass(frozen=True, eq=False)
class Trajectory:
    times_ns: Array
    """Increasing."""
    poses: Array
    """A row of x, y, z, qx, qy, qz, qw for each time."""

    @staticmethod
    def of(times_ns: Array, poses: Array) -> Trajectory:
        """From times that never decrease. It keeps the first usable pose at each of them."""
        rows = np.flatnonzero(is_pose(poses))
        rows = rows[np.concatenate([[True], np.diff(times_ns[rows]) > 0])[: len(rows)]]
        if len(rows) == len(poses):
            return Trajectory(times_ns, poses)
        return Trajectory(times_ns[rows], poses[rows])

    @cached_property
    def _cadence(self) -> Cadence:
        return cadence(self.times_ns)

    @cached_property
    def is_constant(self) -> bool:
        return len(self.poses) > 1 and bool((self.poses == self.poses[0]).all())

    def _rows_around(self, time_ns: int) -> tuple[int, int]:
        """The two poses to interpolate between, or to extrapolate from by up to one period."""
        times, period = self.times_ns, self._cadence.period_ns
        if len(times) == 0:
            raise HyperframeError("it has no usable pose")
        early, late = int(times[0]) - time_ns, time_ns - int(times[-1])
        if early > period:
            raise HyperframeError(f"its first pose comes {span_text(early)} later")
        if late > period:
            raise HyperframeError(f"its last pose is {span_text(late)} earlier")
        right = min(max(int(times.searchsorted(time_ns)), 1), len(times) - 1)
        left = max(right - 1, 0)
        before, after = time_ns - int(times[left]), int(times[right]) - time_ns
        longest = max(_DROPOUT_PERIODS * period, _DROPOUT_NS)
        if before + after <= longest or not self._cadence.regular:
            return left, right
        if min(before, after) > period:
            raise HyperframeError(f"its poses drop out there, for {span_text(before + after)}")
        if before < after:
            return max(left - 1, 0), left
        return right, min(right + 1, len(times) - 1)

    def covers(self, time_ns: int) -> bool:
        try:
            self._rows_around(time_ns)
        except HyperframeError:
            return False
        return True

    def at(self, time_ns: int) -> Array:
        """The pose as a matrix. If it is unknown, the error gives the cause alone."""
        left, right = self._rows_around(time_ns)
        start, stop = int(self.times_ns[left]), int(self.times_ns[right])
        first, second = self.poses[left], self.poses[right]
        if time_ns in (start, stop) or left == right:
            pose = second if time_ns == stop else first
            return rigid_matrix(pose[3:], pose[:3])
        share = (time_ns - start) / (stop - start)
        rotation = slerp(first[None, 3:], second[None, 3:], np.array([share]))[0]
        return rigid_matrix(rotation, first[:3] + (second[:3] - first[:3]) * share)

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
_BEFORE_ALL_NS = -(2**63)


@dataclass(frozen=True, eq=False)
class Trajectory:
    times_ns: Array
    """Increasing."""
    poses: Array
    """A row of x, y, z, qx, qy, qz, qw for each time."""
    elsewhere_ns: Array | None = None
    """The sorted times at which the frame had another parent, if it ever had one."""

    @staticmethod
    def of(times_ns: Array, poses: Array, elsewhere_ns: Array | None = None) -> Trajectory:
        """From times that never decrease. It keeps the first usable pose at each of them."""
        rows = np.flatnonzero(is_pose(poses))
        rows = rows[np.concatenate([[True], np.diff(times_ns[rows]) > 0])[: len(rows)]]
        if len(rows) == len(poses):
            return Trajectory(times_ns, poses, elsewhere_ns)
        return Trajectory(times_ns[rows], poses[rows], elsewhere_ns)

    @cached_property
    def _cadence(self) -> Cadence:
        return cadence(self.times_ns)

    @property
    def _longest_step_ns(self) -> float:
        if not self._cadence.regular:
            return np.inf
        return max(_DROPOUT_PERIODS * self._cadence.period_ns, _DROPOUT_NS)

    @cached_property
    def dropouts(self) -> Array:
        """The rows after which the poses drop out."""
        return np.flatnonzero(np.diff(self.times_ns) > self._longest_step_ns)

    def _moves_away(self, after_ns: int, until_ns: int) -> bool:
        """Whether the frame has another parent at some time in (`after_ns`, `until_ns`]."""
        if self.elsewhere_ns is None:
            return False
        first, last = self.elsewhere_ns.searchsorted([after_ns, until_ns], "right")
        return bool(first < last)

    def _is_continuous(self, left: int) -> bool:
        """Whether the motion from pose `left` to the next one can be interpolated."""
        if not 0 <= left < len(self.times_ns) - 1:
            return False
        start, stop = self.times_ns[left : left + 2].tolist()
        return stop - start <= self._longest_step_ns and not self._moves_away(start, stop)

    def _rows_around(self, time_ns: int) -> tuple[int, int]:
        """The two poses to interpolate between, or to extrapolate from by up to one period."""
        times, period = self.times_ns, self._cadence.period_ns
        if len(times) == 0:
            raise HyperframeError("it has no usable pose")
        right = int(times.searchsorted(time_ns, "right"))
        left = right - 1
        if self._is_continuous(left):
            return left, right
        since_ns = int(times[left]) if left >= 0 else _BEFORE_ALL_NS
        if self._moves_away(since_ns, time_ns if left >= 0 else int(times[0]) - 1):
            raise HyperframeError("the frame has another parent then")
        if left >= 0 and time_ns - since_ns <= period:
            return left - self._is_continuous(left - 1), left
        if right == len(times):
            raise HyperframeError(f"its last pose is {span_text(time_ns - since_ns)} earlier")
        until_ns = int(times[right])
        if until_ns - time_ns <= period and not self._moves_away(time_ns, until_ns - 1):
            return right, right + self._is_continuous(right)
        if left < 0:
            raise HyperframeError(f"its first pose comes {span_text(until_ns - time_ns)} later")
        raise HyperframeError(f"its poses drop out there, for {span_text(until_ns - since_ns)}")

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

"""A Kalman filter and smoother for an object's pose in the world.

The state is x, y, z and yaw, then the speeds forward and to the left, and the turn rate. The
noise figures are round guesses for road traffic, checked on two KITTI drives.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from hfcore.geometry.cuboid import wrapped
from hfcore.timing.units import Array

POSE, RATES = slice(0, 4), slice(4, 7)
_YAW = 3


@dataclass(frozen=True)
class Agility:
    """Standard deviations of the forward speed, the sideways speed and the turn rate."""

    at_first: tuple[float, float, float]
    change_in_a_second: tuple[float, float, float]


VEHICLE = Agility((12.0, 1.5, 0.3), (1.5, 0.25, 0.2))
"""It moves along its heading, at up to motorway speed."""
WALKER = Agility((2.5, 2.5, 0.3), (1.0, 1.0, 0.3))
"""It is slow, and may move in any direction."""
UNKNOWN_EGO_MOTION = Agility((12.0, 8.0, 0.4), (3.0, 3.0, 0.3))
"""The lidar's own motion is part of what is seen."""
STILL = Agility((1e-3, 1e-3, 1e-3), (1e-3, 1e-3, 1e-3))
"""It has stopped, whatever its speed was."""

_EGO_ERROR = np.array([0.06, 0.06, 0.08, 0.01])
"""How far a still object seems to wander in a second, from errors in the ego-motion."""
_EGO_ERROR_PER_M = np.array([0.002, 0.002, 0.003, 0])
"""An error in the lidar's attitude moves a far object more."""
_STILL_M_PER_S = 0.5
"""Slower than a person walks, and faster than drifting poses make a parked car seem to move."""
_SLOPE = 0.03
"""How much a moving object rises or falls for each metre."""


@dataclass(frozen=True, eq=False)
class Estimate:
    state: Array
    covariance: Array

    @staticmethod
    def at_keyframe(pose: Array, agility: Agility) -> Estimate:
        spread = np.array([0.01, 0.01, 0.01, 0.003, *agility.at_first])
        return Estimate(np.concatenate([pose, np.zeros(3)]), np.diag(spread**2))

    @property
    def is_still(self) -> bool:
        speed = np.hypot(*self.state[4:6])
        return bool(max(speed, np.sqrt(self.covariance[4, 4]) / 2) < _STILL_M_PER_S)

    def corrected(self, pose: Array, information: Array) -> Estimate:
        """With a measured pose. `information` is its inverse covariance, which may be singular."""
        error = pose - self.state[POSE]
        error[_YAW] = wrapped(error[_YAW])
        mixed = np.eye(4) + information @ self.covariance[POSE, POSE]
        gain = self.covariance[:, POSE] @ np.linalg.solve(mixed, information)
        covariance = self.covariance - gain @ self.covariance[POSE]
        return Estimate(self.state + gain @ error, (covariance + covariance.T) / 2)


@dataclass(frozen=True, eq=False)
class Step:
    """From one scan to the next."""

    seconds: float
    range_m: float
    agility: Agility
    pose: Array | None = None
    """The pose that was measured in the later scan, if the object was found there."""
    information: Array | None = None


def predict(last: Estimate, step: Step) -> tuple[Estimate, Array]:
    """The estimate after a step, and its derivative by the state before."""
    seconds = step.seconds
    kept = np.ones(7)
    kept[RATES] = step.agility is not STILL
    forward, left, turn_rate = (last.state * kept)[RATES]
    heading = last.state[_YAW] + turn_rate * seconds / 2
    cos, sin = np.cos(heading), np.sin(heading)
    dx, dy = (cos * forward - sin * left) * seconds, (sin * forward + cos * left) * seconds
    state = last.state * kept + np.array([dx, dy, 0, turn_rate * seconds, 0, 0, 0])
    derivative = np.eye(7)
    derivative[0, _YAW:] = -dy, cos * seconds, -sin * seconds, -dy * seconds / 2
    derivative[1, _YAW:] = dx, sin * seconds, cos * seconds, dx * seconds / 2
    derivative[_YAW, 6] = seconds
    # The rates change in the middle of the step, on average.
    effect = (derivative[:, RATES] + np.eye(7)[:, RATES]) / 2 * step.agility.change_in_a_second
    noise = effect @ effect.T * seconds
    derivative *= kept
    wander = (_EGO_ERROR + _EGO_ERROR_PER_M * step.range_m) ** 2 * seconds
    wander[2] += _SLOPE**2 * (dx**2 + dy**2)
    noise[POSE, POSE] += np.diag(wander)
    return Estimate(state, derivative @ last.covariance @ derivative.T + noise), derivative


def smoothed(first: Estimate, steps: list[Step]) -> list[Estimate]:
    """An estimate for each step that also uses the later ones (Rauch, Tung and Striebel)."""
    estimates, predictions = [first], []
    for step in steps:
        estimate, derivative = predict(estimates[-1], step)
        predictions.append((estimate, derivative))
        if step.pose is not None and step.information is not None:
            estimate = estimate.corrected(step.pose, step.information)
        estimates.append(estimate)
    for at in range(len(steps) - 1, 0, -1):
        here, later, (predicted, derivative) = estimates[at], estimates[at + 1], predictions[at]
        gain = np.linalg.solve(predicted.covariance, derivative @ here.covariance).T
        estimates[at] = Estimate(
            here.state + gain @ (later.state - predicted.state),
            here.covariance + gain @ (later.covariance - predicted.covariance) @ gain.T,
        )
    return estimates[1:]

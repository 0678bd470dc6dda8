"""Turn the columns of a table into motion. Each function takes times, values and their period."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from hfcore.model.columns import TURNS
from hfcore.motion.increments import Motion, local_mean
from hfcore.timing.units import Array

_FASTEST_RAD_S = 35


def pose_readers(with_position: bool) -> list[Callable[[Array, Array, float], Motion]]:
    """A reader for each convention of a quaternion, which a position may follow.

    Read in the other component order, or as the inverse, a quaternion gives its rotation in the
    world frame instead of the body frame.
    """

    def read(order: list[int], sign: int, times: Array, values: Array, period: float) -> Motion:
        quaternions = values[:, order] * (sign, sign, sign, 1)
        return _pose(times, quaternions, values[:, 4:], period)

    readers = [partial(read, [0, 1, 2, 3], 1), partial(read, [1, 2, 3, 0], 1)]
    return [*readers, partial(read, [0, 1, 2, 3], -1)] if with_position else [*readers]


def _pose(times: Array, quaternions: Array, positions: Array, period: float) -> Motion:
    """Rotation and translation increments in the body frame, from x, y, z, w quaternions."""
    from scipy.spatial.transform import Rotation

    if len(times) < 2:
        return Motion.of(times, np.zeros((0, 6 if positions.shape[1] else 3)), period, main=3)
    known = np.isfinite(quaternions).all(axis=1) & (_norms(quaternions)[:, 0] > 1e-6)
    attitudes = Rotation.from_quat(np.where(known[:, None], quaternions, (0, 0, 0, 1)))
    body_from_world = attitudes[:-1].inv()
    steps = (body_from_world * attitudes[1:]).as_rotvec()
    # Motion capture sometimes mistakes its markers for each other, and the pose flips.
    flipped = _norms(steps)[:, 0] > _FASTEST_RAD_S * np.maximum(np.diff(times), period)
    steps[flipped | ~known[:-1] | ~known[1:]] = np.nan
    if positions.shape[1]:
        moved = body_from_world.apply(np.diff(positions, axis=0))
        steps = np.hstack([steps, moved - np.cross(steps, moved) / 2])
    return Motion.of(times, steps, period, main=3)


def euler(times: Array, angles: Array, period: float, names: list[str], unit: str) -> Motion:
    largest = np.nanmax(np.abs(angles), initial=0)
    turn = TURNS.get(unit, TURNS["deg" if largest > TURNS["rad"] + 1e-3 else "rad"])
    angles = angles * (2 * np.pi / turn)
    steps = (np.diff(angles, axis=0) + np.pi) % (2 * np.pi) - np.pi
    at = [next((n for n, name in enumerate(names) if w in name), -1) for w in ("roll", "pitch")]
    if len(names) == 3 and -1 not in at:
        roll, pitch = (angles[:-1, at] + steps[:, at] / 2).T
        rolled, pitched, yawed = steps[:, [*at, 3 - sum(at)]].T
        steps = np.column_stack(
            [
                rolled - yawed * np.sin(pitch),
                pitched * np.cos(roll) + yawed * np.sin(roll) * np.cos(pitch),
                yawed * np.cos(roll) * np.cos(pitch) - pitched * np.sin(roll),
            ]
        )
    return Motion.of(times, steps, period)


def inertial(times: Array, values: Array, period: float) -> Motion:
    """A gyro's rates, and the high-passed velocity, which also moves a camera's image."""
    gyro, accel = values[:, :3], values[:, 3:]
    known, intervals = np.isfinite(values.sum(axis=1)), np.diff(times)[:, None]
    width = min(1.0 / period, 1000)

    def integral(rates: Array) -> Array:
        quick = np.where(known[:, None], rates - local_mean(rates, known, width), 0)
        return np.vstack([np.zeros(3), np.cumsum((quick[1:] + quick[:-1]) / 2 * intervals, axis=0)])

    # Tilting rotates gravity in the accelerometer's frame, which must not count as translation.
    swing = integral(np.cross(gyro, local_mean(accel, known, width)))
    velocity = integral(accel + swing)
    return Motion.of_rates(times, np.hstack([gyro, velocity]), period, main=3)


def _norms(vectors: Array) -> Array:
    sizes: Array = np.linalg.norm(vectors, axis=1, keepdims=True)
    return sizes


def travelled(times: Array, positions: Array, period: float) -> Motion:
    return Motion.of(times, _norms(np.diff(positions, axis=0)), period)


def jerk(times: Array, accel: Array, period: float) -> Motion:
    return Motion.of(times, _norms(np.diff(accel, axis=0)) * np.diff(times)[:, None], period)


def amplitude_of(times: Array, loudness: Array, period: float) -> Motion:
    in_decibels = np.nanmin(loudness, initial=0) < -3
    amplitude = 10 ** (np.minimum(loudness, 200) / 20) if in_decibels else np.abs(loudness)
    return Motion.of_rates(times, amplitude, period)


def speed_of(times: Array, velocities: Array, period: float) -> Motion:
    return Motion.of_rates(times, _norms(velocities), period)

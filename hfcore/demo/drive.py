"""The poses of the rover and the forklift at any time. All sensor data is derived from them."""

from __future__ import annotations

import numpy as np

from hfcore.timing.units import Array

SECONDS = 20.0
_GRID = np.linspace(-1, SECONDS + 1, 22001)
_STEP = float(_GRID[1] - _GRID[0])
_GRAVITY = 9.81


def _ramp(times: Array, start: float, stop: float) -> Array:
    x = np.clip((times - start) / (stop - start), 0, 1)
    eased: Array = x**3 * (10 - 15 * x + 6 * x * x)
    return eased


def _waves(times: Array, *waves: tuple[float, float]) -> Array:
    """A sum of (degrees, hertz) sines, in radians."""
    sines = [size * np.sin(2 * np.pi * rate * times + 7 * rate) for size, rate in waves]
    total: Array = np.radians(np.sum(sines, axis=0))
    return total


def _speed(times: Array) -> Array:
    cruise = 1.2 + 0.12 * np.sin(0.7 * times)
    speed: Array = cruise * _ramp(times, -0.6, 1.6) * (1 - 0.6 * _ramp(times, 17.5, 20.5))
    return speed


def _heading(times: Array) -> Array:
    swerve = _ramp(times, 7, 8.6) - 2 * _ramp(times, 8.8, 11) + _ramp(times, 11.6, 13.2)
    steering = _waves(times, (3.2, 0.19), (1.3, 0.47), (0.35, 1.13))
    heading: Array = steering + np.radians(15 * swerve + 11 * _ramp(times, 16.5, 19.5))
    return heading


def _path(start: tuple[float, float], speed: Array, heading: Array) -> Array:
    steps = speed[:, None] * np.stack([np.cos(heading), np.sin(heading)], axis=1) * _STEP
    path: Array = np.cumsum(steps, axis=0) + start
    return path


def _forklift_heading(times: Array) -> Array:
    heading: Array = _waves(times, (3, 0.11)) + np.radians(72) * _ramp(times, 15.8, 20.4)
    return heading


_ROVER_PATH = _path((0, -0.35), _speed(_GRID), _heading(_GRID))
_FORKLIFT_PATH = _path((5.2, 0.3), 1.2 + 0.2 * np.sin(0.35 * _GRID - 1.5), _forklift_heading(_GRID))


def _rotations(angles: Array, a: int, b: int) -> Array:
    matrices = np.tile(np.eye(4), (len(angles), 1, 1))
    matrices[:, a, a] = matrices[:, b, b] = np.cos(angles)
    matrices[:, b, a], matrices[:, a, b] = np.sin(angles), -np.sin(angles)
    return matrices


def _with_positions(poses: Array, path: Array, times: Array) -> Array:
    for axis in (0, 1):
        poses[:, axis, 3] = np.interp(times, _GRID, path[:, axis])
    return poses


def world_from_rover(times: Array) -> Array:
    """(N, 4, 4) poses.

    The rover's frame has x forward, y left, z up and its origin on the floor.
    """
    shake = _speed(times)
    pitch = shake * _waves(times, (0.22, 0.83), (0.13, 1.71), (0.07, 2.9), (0.03, 4.3))
    roll = shake * _waves(times, (0.25, 0.61), (0.12, 1.37), (0.05, 3.3))
    turned = _rotations(_heading(times), 0, 1) @ _rotations(pitch, 2, 0) @ _rotations(roll, 1, 2)
    return _with_positions(turned, _ROVER_PATH, times)


def world_from_forklift(times: Array) -> Array:
    return _with_positions(_rotations(_forklift_heading(times), 0, 1), _FORKLIFT_PATH, times)


def velocity(times: Array) -> Array:
    """The rover's velocity in its own frame."""
    return _to_body(times, _world_velocity(times))


def gyro(times: Array) -> Array:
    before, after = (world_from_rover(times + shift)[:, :3, :3] for shift in (-_STEP, _STEP))
    turn = before.transpose(0, 2, 1) @ after
    rates: Array = (turn - turn.transpose(0, 2, 1))[:, [2, 0, 1], [1, 2, 0]] / (4 * _STEP)
    return rates


def accel(times: Array) -> Array:
    change = (_world_velocity(times + _STEP) - _world_velocity(times - _STEP)) / (2 * _STEP)
    return _to_body(times, change + np.array([0, 0, _GRAVITY]))


def _world_velocity(times: Array) -> Array:
    heading = _heading(times)
    forward = np.stack([np.cos(heading), np.sin(heading), np.zeros(len(times))], axis=1)
    moving: Array = _speed(times)[:, None] * forward
    return moving


def _to_body(times: Array, vectors: Array) -> Array:
    turned: Array = np.einsum("nji,nj->ni", world_from_rover(times)[:, :3, :3], vectors)
    return turned

"""Generated sensors on one moving rig, whose true clocks are known."""

import cv2
import numpy as np
from scipy.interpolate import CubicSpline
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation

import hfcore as hf
from hfcore.sync.offset.survey import survey_clocks

EPOCH_NS = 1_700_000_000 * 10**9
GYRO = ["gyro_x", "gyro_y", "gyro_z"]


def channel(values, times, **options):
    timestamps = EPOCH_NS + np.rint(np.asarray(times) * 1e9).astype(np.int64)
    return hf.Channel(values, timestamps, timestamp_unit="ns", **options)


def wander(rng, seconds, smooth=0.15, size=0.15, axes=3):
    """A random smooth function of time, good from -5 to `seconds` + 5."""
    times = np.arange(-5, seconds + 5, smooth / 3)
    values = gaussian_filter1d(rng.standard_normal((len(times), axes)), 3, axis=0)
    return CubicSpline(times, size * values / values.std(axis=0))


def sines(rng, count=4, fastest=2.5):
    rates, phases = rng.uniform(0.1, fastest, (count, 3)), rng.uniform(0, 7, (count, 3))
    sizes = rng.uniform(0.02, 0.08, (count, 3)) / rates**0.5
    return lambda t: (sizes * np.sin(2 * np.pi * rates * t[:, None, None] + phases)).sum(axis=1)


def still(times):
    return np.zeros((len(times), 3))


def turn_rates(angles, times):
    before, after = (Rotation.from_rotvec(angles(times + step)) for step in (-1e-4, 1e-4))
    return (before.inv() * after).as_rotvec() / 2e-4


def mount(rng):
    return Rotation.from_quat(rng.standard_normal(4))


def gyro(rng, angles, times, timestamps=None, noise=0.01, scale=1.0):
    """Mounted any way round. It is stamped `timestamps` when the true time is `times`."""
    rates = mount(rng).apply(turn_rates(angles, times)) + rng.normal(0.02, noise, (len(times), 3))
    return channel(rates * scale, times if timestamps is None else timestamps, columns=GYRO)


def pose(rng, angles, times, timestamps=None, noise=0.001, order=(0, 1, 2, 3)):
    errors = Rotation.from_rotvec(rng.normal(0, noise, (len(times), 3)))
    turned = mount(rng) * Rotation.from_rotvec(angles(times)) * mount(rng) * errors
    values = turned.as_quat()[:, order] * rng.choice([-1, 1], (len(times), 1))
    return channel(
        values, times if timestamps is None else timestamps, columns=["qx", "qy", "qz", "qw"]
    )


def camera(rng, angles, times, timestamps=None, bonnet=0, readout=0):
    """Small grey images of a far wall. The lowest `bonnet` rows are fixed to the camera.

    With a `readout`, strips of four rows are taken in turn, and `times` are the middle row's.
    """
    wall = cv2.resize(rng.uniform(0, 255, (70, 90)), (540, 420), interpolation=cv2.INTER_CUBIC)
    wall = np.clip(wall, 0, 255).astype(np.uint8)
    lens, far = (np.array([[150, 0, x], [0, 150, y], [0, 0, 1]]) for x, y in ((80, 60), (270, 210)))
    frames = np.empty((len(times), 120, 160), np.uint8)
    height = 4 if readout else 120
    tops = np.arange(0, 120, height)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    for frame, time in zip(frames, times, strict=True):
        turns = Rotation.from_rotvec(angles(time + readout * ((tops + height / 2) / 120 - 0.5)))
        for top, turn in zip(tops, turns.as_matrix(), strict=True):
            warp = far @ turn @ np.linalg.inv(lens) @ [[1, 0, 0], [0, 1, top], [0, 0, 1]]
            frame[top : top + height] = cv2.warpPerspective(wall, warp, (160, height), flags=flags)
        frame[120 - bonnet :] = wall[:bonnet, :160]
        cv2.add(frame, rng.integers(0, 5, frame.shape, np.uint8), frame)
    return channel(frames, times if timestamps is None else timestamps, kind="image")


def clocks_of(frame, **options):
    return survey_clocks(frame, **options).solve(frame)


def trial(seed, related=True):
    """Two sensors of random kinds, rates and noise, and the offset that the first one needs."""
    rng = np.random.default_rng(seed)
    seconds, offset = rng.uniform(6, 20), rng.uniform(-0.8, 0.8)

    def motion():
        if seed % 4 == 0:
            return sines(rng, int(rng.integers(3, 7)))
        return wander(rng, seconds, rng.uniform(0.06, 0.25), rng.uniform(0.03, 0.2))

    angles = motion()
    own = np.arange(rng.uniform(0, 0.1), seconds, 1 / rng.choice([20, 30, 50, 100, 200]))
    other = np.arange(0, seconds, 1 / rng.choice([50, 100, 200]))
    timestamps = own - offset + rng.normal(0, rng.choice([0, 3e-4]), len(own))
    make, noise = (pose, 0.001) if seed % 3 == 0 else (gyro, 0.02)
    channels = {
        "a": make(rng, angles, own, timestamps, noise * rng.uniform(0.1, 2)),
        "b": gyro(rng, angles if related else motion(), other, noise=rng.uniform(0.002, 0.05)),
    }
    return hf.Hyperframe(channels), offset

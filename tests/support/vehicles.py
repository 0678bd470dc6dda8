"""A generated vehicle with lidar, GPS and odometry, and rigs of several sensors on one body."""

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.signal import lfilter
from scipy.spatial.transform import Rotation

import hfcore as hf
from support.rigs import GYRO, channel, gyro, mount, pose, turn_rates, wander

ACCEL = ["accel_x", "accel_y", "accel_z"]
VELOCITY = ["vx", "vy", "vz"]
POSE = ["px", "py", "pz", "qx", "qy", "qz", "qw"]
_STEP = 0.002


class Vehicle:
    """It drives where it faces, at a speed that varies about `speed`."""

    def __init__(self, rng, seconds, speed=1.0, smooth=0.3, turning=0.25):
        self.rng, self.seconds = rng, seconds
        heading, pace = (
            wander(rng, seconds, smooth, turning, 1),
            wander(rng, seconds, smooth, 0.25, 1),
        )
        self.angles = lambda times: heading(times) * (0, 0, 1)
        self.speed = lambda times: speed * (1 + pace(times))
        grid = np.arange(-4, seconds + 4, 0.01)
        yaw = heading(grid)
        velocity = self.speed(grid) * np.hstack([np.cos(yaw), np.sin(yaw), 0 * yaw])
        self.position = CubicSpline(grid, velocity).antiderivative()

    def times(self, rate):
        return np.arange(self.rng.uniform(0, 0.5 / rate), self.seconds, 1 / rate)

    def noisy(self, values, noise):
        return values + self.rng.normal(0, noise, values.shape)

    def gyro(self, late=0, rate=50):
        times = self.times(rate)
        return gyro(self.rng, self.angles, times, times + late)

    def imu(self, late=0, rate=50):
        times = self.times(rate)
        turned = Rotation.from_rotvec(self.angles(times))
        felt = turned.inv().apply(self.position(times, 2) + np.array([0, 0, 9.81]))
        values = [self.noisy(turn_rates(self.angles, times), 0.003), self.noisy(felt, 0.03)]
        return channel(np.hstack(values), times + late, columns=GYRO + ACCEL)

    def wheels(self, late=0, rate=25):
        times = self.times(rate)
        return channel(self.noisy(self.speed(times), 0.01), times + late, columns=["speed"])

    def odometry(self, late=0, rate=25, with_pose=True, turn_lag=0, speed_lag=0):
        """Its turn rates and its velocities may come through filters."""
        times = self.times(rate)
        rates = filtered(lambda t: turn_rates(self.angles, t), times, turn_lag)
        velocity = filtered(self.speed, times, speed_lag) * (1, 0, 0)
        values, columns = [self.noisy(np.hstack([rates, velocity]), 0.003)], GYRO + VELOCITY
        if with_pose:
            values += [self.position(times), Rotation.from_rotvec(self.angles(times)).as_quat()]
            columns = columns + POSE
        return channel(np.hstack(values), times + late, columns=columns)

    def gps(self, late=0, rate=5, noise=0.02, antenna=0):
        times = self.times(rate)
        ahead = Rotation.from_rotvec(self.angles(times)).apply((antenna, 0, 0))
        east, north, _ = self.noisy(self.position(times) + ahead, noise).T / 111_195
        degrees = np.column_stack([48 + north, 11 + east / np.cos(np.radians(48))])
        return channel(degrees, times + late, columns=["Latitude (°)", "Longitude (°)"])

    def lidar(self, late=0, beams=10, spinning=False, scale=1, **options):
        """Scans at 10 Hz of a room with pillars. `late` counts from the middle of a scan."""
        times = self.times(10)
        azimuths = np.linspace(-np.pi, np.pi, 240, endpoint=False)
        slopes = np.linspace(-0.3, 0.3, beams) if beams > 1 else np.zeros(1)
        path = self.position(times)[:, :2]
        low, high = path.min(axis=0) - 5, path.max(axis=0) + 4
        pillars = self.rng.uniform(low, high, (25, 2))
        pillars = pillars[np.linalg.norm(pillars[:, None] - path, axis=2).min(axis=1) > 1]
        scans = []
        for time in times:
            moments = time + spinning * 0.1 * azimuths / (2 * np.pi)
            bearings = azimuths + self.angles(moments)[:, 2]
            rays = np.column_stack([np.cos(bearings), np.sin(bearings)])
            reach = _first_hits(self.position(moments)[:, :2], rays, low, high, pillars)
            flat = np.minimum(reach[:, None], 1.5 / (np.abs(slopes) + 1e-9))
            flat = self.noisy(flat, 0.005)
            x, y = np.cos(azimuths)[:, None] * flat, np.sin(azimuths)[:, None] * flat
            scans.append(scale * np.stack([x, y, flat * slopes], axis=2).reshape(-1, 3))
        return channel(scans, times + late, kind="points", **options)


def _first_hits(origins, rays, low, high, pillars, radius=0.4):
    walls = np.maximum((low - origins) / rays, (high - origins) / rays).min(axis=1)
    towards = pillars - origins[:, None]
    along = (towards * rays[:, None]).sum(axis=2)
    inside = radius**2 - (towards**2).sum(axis=2) + along**2
    hits = np.where((inside > 0) & (along > 0), along - np.sqrt(np.abs(inside)), np.inf)
    return np.minimum(walls, hits.min(axis=1, initial=np.inf))


def filtered(signal, times, lag):
    """The signal through a first-order low-pass filter with this time constant."""
    if not lag:
        return signal(times)
    grid = np.arange(times[0] - 2, times[-1] + 2 * _STEP, _STEP)
    kept = lag / (lag + _STEP)
    return CubicSpline(grid, lfilter([1 - kept], [1, -kept], signal(grid), axis=0))(times)


def rig_of_several(seed):
    """An IMU and two to four other sensors, and the offset that each of those needs."""
    rng = np.random.default_rng(seed)
    car = Vehicle(rng, rng.uniform(8, 15), smooth=rng.uniform(0.12, 0.3), turning=0.15)
    lag = rng.uniform(0.02, 0.12) * (seed % 2)

    def tracker(late):
        times = car.times(rng.choice([20, 30, 50]))
        return pose(rng, car.angles, times, times + late, rng.uniform(1e-4, 2e-3))

    def attitude_unit(late):
        times = car.times(rng.choice([20, 50]))
        rates = mount(rng).apply(filtered(lambda t: turn_rates(car.angles, t), times, lag))
        values = [car.noisy(rates, 0.01), car.noisy(car.angles(times), 5e-4)]
        return channel(np.hstack(values), times + late, columns=[*GYRO, "roll", "pitch", "yaw"])

    makers = {
        "odometry": lambda late: car.odometry(late, 20, turn_lag=lag, speed_lag=lag / 2),
        "attitude": attitude_unit,
        "tracker": tracker,
        "gyro": lambda late: car.gyro(late, 30),
    }
    names = rng.choice(list(makers), rng.integers(2, 4), replace=False).tolist()
    if "odometry" in names and seed % 3:
        names.append("wheels")
    offsets = {name: rng.uniform(-0.7, 0.7) for name in names}
    channels = {name: (makers | {"wheels": car.wheels})[name](-offsets[name]) for name in names}
    return hf.Hyperframe({"imu": car.imu(), **channels}), offsets

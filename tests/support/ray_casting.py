"""Scans of upright boxes on a ground plane, by a spinning lidar."""

from dataclasses import dataclass

import numpy as np

import hfcore as hf
from hfcore.model import calibration

HEIGHT = 1.7
"""Of the lidar above the ground."""
BEAMS_48, BEAMS_16, ONE_BEAM = np.linspace(-20, 6, 48), np.linspace(-15, 15, 16), np.zeros(1)


@dataclass
class Thing:
    cuboid: np.ndarray
    """Nine values, in the world."""
    parts: list
    """The boxes that rays hit."""


def box(x, y, length, width, height, yaw=0.0, bottom=0.0):
    cuboid = np.array([x, y, bottom + height / 2, length, width, height, yaw, 0, 0], float)
    return Thing(cuboid, [cuboid])


def car(x, y, yaw=0.0, bottom=0.0, length=4.2):
    """A body with room under it, and a cabin that sits towards the rear."""
    back = 0.35 * np.array([np.cos(yaw), np.sin(yaw)])
    body = box(x, y, length, 1.75, 0.7, yaw, bottom + 0.2)
    cabin = box(x - back[0], y - back[1], length - 2, 1.55, 0.6, yaw, bottom + 0.9)
    return Thing(box(x, y, length, 1.75, 1.5, yaw, bottom).cuboid, body.parts + cabin.parts)


def person(x, y):
    return Thing(box(x, y, 0.7, 0.6, 1.75).cuboid, box(x, y, 0.35, 0.45, 1.72).parts)


def _turn(yaw):
    return np.array([[np.cos(yaw), -np.sin(yaw), 0], [np.sin(yaw), np.cos(yaw), 0], [0, 0, 1]])


def seen_from(thing, rig=(0, 0, 0), height=HEIGHT):
    """Its cuboid in the frame of a lidar at x, y and yaw."""
    cuboid = thing.cuboid.copy()
    cuboid[:3] = (cuboid[:3] - (*rig[:2], height)) @ _turn(rig[2])
    cuboid[6] -= rig[2]
    return cuboid


def scan(things, rig=(0, 0, 0), beams=BEAMS_48, slope=(0, 0), height=HEIGHT, seed=0):
    """The points within 50 m, in the half of the view that lies ahead."""
    azimuths, elevations = np.meshgrid(np.radians(np.arange(-89.9, 90, 0.4)), np.radians(beams))
    rays = np.column_stack([np.cos(azimuths).ravel(), np.sin(azimuths).ravel()])
    rays = np.column_stack([rays, np.tan(elevations).ravel()])
    in_world, origin = rays @ _turn(rig[2]).T, np.array([*rig[:2], height])
    with np.errstate(divide="ignore", invalid="ignore"):
        ranges = (height - origin[:2] @ slope) / (in_world[:, :2] @ slope - in_world[:, 2])
        ranges[ranges <= 0] = np.inf
        for part in (part for thing in things for part in thing.parts):
            start = ((origin - part[:3]) @ _turn(part[6]))[:, None]
            along, half = _turn(part[6]).T @ in_world.T, part[3:6, None] / 2
            first, second = (-half - start) / along, (half - start) / along
            enter = np.minimum(first, second).max(axis=0)
            hit = (enter > 0) & (enter < np.maximum(first, second).min(axis=0))
            ranges[hit] = np.minimum(ranges, enter)[hit]
    ranges += np.random.default_rng(seed).normal(0, 0.015, len(ranges))
    return (rays[ranges < 50] * ranges[ranges < 50, None]).astype(np.float32)


def recording(scene, times, rig=lambda time: (0, 0, 0), **lidar):
    """`lidar` and exact `pose` channels. `scene` and `rig` are functions of the time."""
    scans = [scan(scene(t), rig(t), seed=n, **lidar) for n, t in enumerate(times)]
    pose_times = np.arange(times[0] - 0.1, times[-1] + 0.1, 0.02)
    places = map(rig, pose_times)
    poses = [[x, y, 0, 0, 0, np.sin(yaw / 2), np.cos(yaw / 2)] for x, y, yaw in places]
    columns = ["x", "y", "z", "qx", "qy", "qz", "qw"]
    groups = {"position": columns[:3], "orientation": columns[3:]}
    mounted = {calibration.KEY: calibration.mounting(np.eye(4))}
    pose = hf.Channel(np.array(poses), pose_times, columns=columns, groups=groups, metadata=mounted)
    lidar = hf.Channel(scans, np.array(times), kind="points", metadata=mounted)
    return hf.Hyperframe({"lidar": lidar, "pose": pose})

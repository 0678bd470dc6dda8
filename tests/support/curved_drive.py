"""A rig that drives along an arc past a parked car and a wall, with exact poses."""

import numpy as np

import hfcore as hf
from hfcore.geometry.rigid import rigid_matrix
from hfcore.model import calibration

SPEED, TURN_RATE = 5.0, 0.2
LIDAR_HEIGHT = 1.7
IMAGE_LAG = 0.04
WIDTH, HEIGHT, FOCAL = 320, 160, 160.0
CAR = np.array([16.0, 5.0, 0.75, 4.2, 1.8, 1.5, 0.3])
"""In the world."""
WALL_X = 30.0
RIG_FROM_LIDAR = rigid_matrix(np.eye(3), (0, 0, LIDAR_HEIGHT))
RIG_FROM_CAMERA = rigid_matrix([0, 0, 1, -1, 0, 0, 0, -1, 0], (0.5, 0, 1.5))


def _pose_row(time):
    yaw, radius = TURN_RATE * time, SPEED / TURN_RATE
    position = radius * np.sin(yaw), radius * (1 - np.cos(yaw)), 0
    return [*position, 0, 0, np.sin(yaw / 2), np.cos(yaw / 2)]


def world_from_rig(time):
    row = _pose_row(time)
    return rigid_matrix(row[3:], row[:3])


def moved(matrix, points):
    return points @ matrix[:3, :3].T + matrix[:3, 3]


def in_scan(scan, cuboid=CAR):
    """A cuboid of the world in the lidar's frame at a scan."""
    lidar_from_world = np.linalg.inv(world_from_rig(scan / 10) @ RIG_FROM_LIDAR)
    centre = moved(lidar_from_world, cuboid[:3])
    return np.array([*centre, *cuboid[3:6], cuboid[6] - TURN_RATE * scan / 10])


def _on_car(shares, cuboid=CAR):
    """Places given as shares of the cuboid's size from its centre, in the world."""
    pose = rigid_matrix([0, 0, np.sin(cuboid[6] / 2), np.cos(cuboid[6] / 2)], cuboid[:3])
    return moved(pose, np.array(shares) * cuboid[3:6])


def corner_pixels(time, cuboid=CAR):
    """Where the camera sees the corners of a cuboid of the world, from the image's corner."""
    signs = np.array(np.meshgrid(*[(-0.5, 0.5)] * 3)).reshape(3, -1).T
    seen = moved(np.linalg.inv(world_from_rig(time) @ RIG_FROM_CAMERA), _on_car(signs, cuboid))
    return FOCAL * seen[:, :2] / seen[:, 2:] + (WIDTH / 2 + 0.5, HEIGHT / 2 + 0.5)


def _scan(scan):
    rng = np.random.default_rng(scan)
    faces = []
    for axis, side in ((0, -0.5), (0, 0.5), (1, -0.5), (1, 0.5), (2, 0.5)):
        face = rng.uniform((-0.5, -0.5, -0.35), 0.5, (250, 3))
        face[:, axis] = side
        faces.append(_on_car(face))
    ground = rng.uniform((-5, -10, 0), (WALL_X, 14, 0), (5000, 3))
    wall = rng.uniform((WALL_X, -10, 0), (WALL_X, 14, 4), (1500, 3))
    side_wall = rng.uniform((-5, -10, 0), (WALL_X, -10, 3), (1000, 3))
    parts = [np.vstack(faces), ground, wall, side_wall]
    intensity = np.repeat([0.9, 0.1, 0.5, 0.3], list(map(len, parts)))
    lidar_from_world = np.linalg.inv(world_from_rig(scan / 10) @ RIG_FROM_LIDAR)
    return np.column_stack([moved(lidar_from_world, np.vstack(parts)), intensity]).astype("f4")


def curved_drive(scans=11, poses=True):
    """`lidar` and `camera` at 10 Hz, and `pose` at 100 Hz. Images are red left and blue right."""
    times = np.arange(scans) / 10
    images = np.zeros((scans, HEIGHT, WIDTH, 3), np.uint8)
    images[:, :, : WIDTH // 2, 0] = images[:, :, WIDTH // 2 :, 2] = 255
    lens = calibration.lens((FOCAL, FOCAL, WIDTH / 2, HEIGHT / 2), (WIDTH, HEIGHT))

    def mounted(matrix, more=()):
        return {calibration.KEY: calibration.mounting(matrix) | dict(more)}

    channels = {
        "camera": hf.Channel(images, times + IMAGE_LAG, metadata=mounted(RIG_FROM_CAMERA, lens)),
        "lidar": hf.Channel(
            list(map(_scan, range(scans))), times, kind="points", metadata=mounted(RIG_FROM_LIDAR)
        ),
    }
    if poses:
        pose_times = np.arange(-20, 10 * scans + 20) / 100
        columns = ["x", "y", "z", "qx", "qy", "qz", "qw"]
        channels["pose"] = hf.Channel(
            np.array(list(map(_pose_row, pose_times))),
            pose_times,
            columns=columns,
            groups={"position": columns[:3], "orientation": columns[3:]},
            metadata=mounted(np.eye(4)),
        )
    return hf.Hyperframe(channels)


def cuboids_on(frame, scan):
    """Each cuboid's x, y, z, length, width, height and yaw."""
    return np.array([record[:7] for record in frame.channels["lidar/cuboids"][scan].tolist()])

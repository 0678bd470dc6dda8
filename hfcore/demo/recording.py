"""The demo's channels, with their deliberate faults and a few labels."""

from __future__ import annotations

import os
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import cv2
import numpy as np

from hfcore.demo import camera, drive, forklift, lidar
from hfcore.demo.scene import Scene
from hfcore.errors import Progress
from hfcore.geometry.cuboid import carried
from hfcore.model import calibration
from hfcore.model.annotations.cuboid import CUBOID
from hfcore.model.annotations.edits import Edits, LabelClass
from hfcore.model.annotations.ranges import LABEL, Range, Span
from hfcore.model.annotations.tracks import DRAWN, TRACKED, Track, make_keys
from hfcore.model.channel import Channel
from hfcore.model.edited import apply_edits
from hfcore.model.frame import Hyperframe
from hfcore.timing.units import SECOND, Array, date_ns

START_NS = date_ns("2025-03-14 09:30:00")
CAMERA_START, CAMERA_LATE = 0.6, 0.040
CAMERA_DROPS = ((5.19, 5.29), (14.49, 14.69))
LIDAR_EARLY = 0.025
LIDAR_DROPOUT = (11.0, 12.2)
_LABELS = (("pull away", 0.7, 2.5), ("swerve", 7.0, 13.2), ("turn to the docks", 16.5, 19.5))
_CLASSES = {"forklift": "#f5a623", "pallet": "#4fc3f7", "person": "#ec6fb0"}
_IMAGES_PER_KEYFRAME = 30
_SCANS_PER_KEYFRAME = 20


def record(progress: Progress) -> Hyperframe:
    rng = np.random.default_rng(7)
    image_times = _without(
        np.arange(CAMERA_START, drive.SECONDS - CAMERA_LATE, 1 / 30), *CAMERA_DROPS
    )
    scan_times = _without(np.arange(0.013 + LIDAR_EARLY, drive.SECONDS, 0.1), LIDAR_DROPOUT)
    progress(0, len(image_times) + len(scan_times))
    scene = Scene(rng)
    images, clouds = _render(scene, image_times, scan_times, progress)
    intrinsics = calibration.lens(camera.INTRINSICS, (camera.WIDTH, camera.HEIGHT))
    late = image_times + CAMERA_LATE + rng.normal(0, 1e-4, len(image_times))
    channels = {
        "camera": _channel(
            images, late, _calibration(camera.ROVER_FROM_CAMERA, intrinsics), kind="image"
        ),
        "imu": _imu(rng),
        "lidar": _channel(
            clouds, scan_times - LIDAR_EARLY, _calibration(lidar.ROVER_FROM_LIDAR), kind="points"
        ),
        "odometry": _odometry(rng),
        "battery": _battery(rng),
    }
    metadata = {"robot": "rover_03", "scene": "warehouse", "generated": True}
    return apply_edits(
        Hyperframe(channels, metadata), _labels(scene, image_times, scan_times, channels["camera"])
    )


def _without(times: Array, *holes: tuple[float, float]) -> Array:
    for start, stop in holes:
        times = times[(times < start) | (times >= stop)]
    return times


def _render(
    scene: Scene, image_times: Array, scan_times: Array, progress: Progress
) -> tuple[list[bytes], list[Array]]:
    times = np.concatenate([image_times, scan_times])
    poses = drive.world_from_rover(times)

    def sample(at: int) -> Any:
        if at < len(image_times):
            return camera.image(scene, times[at], poses[at])
        return lidar.scan(scene, times[at], poses[at], np.random.default_rng(at))

    samples: list[Any] = []
    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, 4))
    # On such small warps, OpenCV's own threads only busy-wait and take cores from our pool.
    threads = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        for made in pool.map(sample, range(len(times))):
            samples.append(made)
            progress(len(samples), len(times))
    finally:
        pool.shutdown(cancel_futures=True)
        cv2.setNumThreads(threads)
    return samples[: len(image_times)], samples[len(image_times) :]


def _calibration(
    rover_from_sensor: Array, intrinsics: dict[str, Any] | None = None
) -> dict[str, Any]:
    return {calibration.KEY: calibration.mounting(rover_from_sensor, "rover") | (intrinsics or {})}


def _channel(data: Any, times: Array, metadata: dict[str, Any], **options: Any) -> Channel:
    timestamps = START_NS + np.rint(times * SECOND).astype(np.int64)
    return Channel(data, timestamps, timestamp_unit="ns", metadata=metadata, **options)


def _imu(rng: np.random.Generator) -> Channel:
    times = np.arange(round(drive.SECONDS * 100) + 1) / 100
    noise = rng.standard_normal((len(times), 6)) * np.repeat([0.0015, 0.03], 3)
    bias = (0.002, -0.001, 0.0015, 0.02, -0.03, 0.01)
    values = np.hstack([drive.gyro(times), drive.accel(times)]) + noise + bias
    columns = [f"{group}_{axis}" for group in ("gyro", "accel") for axis in "xyz"]
    units = ["rad/s"] * 3 + ["m/s²"] * 3
    mount = _calibration(np.eye(4))
    return _channel(values.astype(np.float32), times, mount, columns=columns, units=units)


def _odometry(rng: np.random.Generator) -> Channel:
    times = np.arange(0.004, drive.SECONDS, 0.02)
    noise = rng.standard_normal((len(times), 6)) * np.repeat([0.004, 0.002], 3)
    values = np.hstack([drive.velocity(times), drive.gyro(times)]) + noise
    columns = [f"{group}_{axis}" for group in ("velocity", "turn_rate") for axis in "xyz"]
    units = ["m/s"] * 3 + ["rad/s"] * 3
    metadata = _calibration(np.eye(4)) | {"velocity_frame": "body"}
    return _channel(values.astype(np.float32), times, metadata, columns=columns, units=units)


def _battery(rng: np.random.Generator) -> Channel:
    waits = rng.permutation(np.geomspace(0.3, 3.2, 15))
    times = np.concatenate([[0], np.cumsum(waits)]) * (drive.SECONDS - 0.6) / waits.sum() + 0.2
    level = 87.4 - 0.045 * times + rng.normal(0, 0.015, len(times))
    return _channel(level[:, None].astype(np.float32), times, {}, columns=["level"], units="%")


def _origins(count: int, interval: int) -> Array:
    rows = np.arange(count)
    return np.where((rows % interval == 0) | (rows == rows[-1]), DRAWN, TRACKED)


def _cuboids(number: int, scan_times: Array) -> Track:
    world_from_lidar = drive.world_from_rover(scan_times) @ lidar.ROVER_FROM_LIDAR
    poses = np.linalg.solve(world_from_lidar, drive.world_from_forklift(scan_times))
    cuboids = np.round([carried(forklift.CUBOID, pose) for pose in poses], 3)
    keys = make_keys(range(len(poses)), cuboids, _origins(len(poses), _SCANS_PER_KEYFRAME))
    return Track(number, "lidar", "forklift", keys, type=CUBOID, one_size=True)


def _labels(scene: Scene, image_times: Array, scan_times: Array, images: Channel) -> Edits:
    poses, rows = drive.world_from_rover(image_times), np.arange(len(image_times))
    boxes = [camera.box_around(scene.forklift(image_times[row]), poses[row]) for row in rows]
    origins = _origins(len(rows), _IMAGES_PER_KEYFRAME)
    track = Track(1, "camera", "forklift", make_keys(rows, np.round(boxes, 1), origins))
    ranges = {}
    for number, (label, *ends) in enumerate(_LABELS, start=2):
        start_ns, stop_ns = (START_NS + round(end * SECOND) for end in ends)
        ranges[number] = Range.over(Span(number, LABEL, label, start_ns, stop_ns), "camera", images)
    classes = {
        name: LabelClass(colour, order + 1, order)
        for order, (name, colour) in enumerate(_CLASSES.items())
    }
    cuboids = _cuboids(max(ranges) + 1, scan_times)
    return Edits(tracks={track.id: track, cuboids.id: cuboids}, ranges=ranges, classes=classes)

"""Depth images as point clouds."""

from __future__ import annotations

import math

import numpy as np

from hfcore.geometry.lens import Lens
from hfcore.model.calibration import lens_of
from hfcore.model.channel import Channel
from hfcore.timing.units import Array

_MOST_POINTS = 320_000
"""A VGA image is shown whole. Of a larger one, every nth row and column is."""


def is_depth_camera(channel: Channel) -> bool:
    """Whether it has all that is needed to place its pixels: a unit and camera intrinsics."""
    scaled = isinstance(channel.metadata.get("depth_scale"), int | float)
    return channel.kind == "image" and scaled and lens_of(channel) is not None


def has_points(channel: Channel) -> bool:
    return channel.kind == "points" or is_depth_camera(channel)


def points_of(channel: Channel, row: int) -> Array:
    """One sample of a point cloud or a depth camera, as rows that start with x, y and z."""
    sample = np.asarray(channel.samples.read(row))
    lens = lens_of(channel, row)
    if channel.kind == "points" or lens is None:
        return sample
    height, width = sample.shape[:2]
    step = max(math.ceil(math.sqrt(height * width / _MOST_POINTS)), 1)
    depths = sample.reshape(height, width, -1)[::step, ::step, 0] * np.float32(
        channel.metadata["depth_scale"]
    )
    rows, columns = np.nonzero(np.isfinite(depths) & (depths > 0))
    pixels = np.column_stack([columns, rows]) * step + 0.5
    rays = rays_through(lens, pixels, (width, height))
    points: Array = (rays * depths[rows, columns, None]).astype(np.float32)
    return points


def rays_through(lens: Lens, pixels: Array, size: tuple[int, int]) -> Array:
    """The point at a depth of 1 behind each pixel, which counts from the image's corner."""
    import cv2

    own = lens.size_or(size)
    fx, fy, cx, cy = lens.intrinsics
    bent = (pixels * np.divide(own, size) - 0.5 - (cx, cy)) / (fx, fy)
    flat = bent
    if len(bent) and lens.fisheye:
        flat = cv2.fisheye.undistortPoints(bent[:, None], np.eye(3), np.array(lens.distortion[:4]))
    elif len(bent) and any(lens.distortion):
        flat = cv2.undistortPoints(bent[:, None], np.eye(3), np.array(lens.distortion))
    return np.column_stack([flat.reshape(-1, 2), np.ones(len(bent))])

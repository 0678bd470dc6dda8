"""Gyros on one rigid body, whose clocks are off by known amounts."""

import numpy as np

import hfcore as hf

COLUMNS = ["gyro_x", "gyro_y", "gyro_z"]


def gyros(period=None, **late):
    """`body` and a gyro for each keyword, which says how late it is. The motion may repeat."""
    rng, times = np.random.default_rng(3), np.arange(2000) / 100
    speeds, phases = rng.uniform(0.5, 14, (12, 3)), rng.uniform(0, 6, (12, 3))
    if period:
        speeds = 2 * np.pi / period * rng.integers(1, 3, (12, 3))
    motion = np.sin(times[:, None, None] * speeds + phases).sum(axis=1) / 4
    return hf.Hyperframe({
        name: hf.Channel(motion + rng.normal(0, 0.01, motion.shape), times + by, columns=COLUMNS)
        for name, by in ({"body": 0} | late).items()
    })  # fmt: skip

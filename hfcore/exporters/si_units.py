"""An IMU's readings in the units that ROS and EuRoC prescribe."""

from __future__ import annotations

import math

from hfcore.exporters.base import Output
from hfcore.model.channel import Channel
from hfcore.model.columns import tidy_unit
from hfcore.timing.units import Array

_STANDARD_GRAVITY = 9.80665
_FACTORS = {
    "gyro": {"rad/s": 1.0, "deg/s": math.pi / 180},
    "accel": {"m/s²": 1.0, "g": _STANDARD_GRAVITY, "mg": _STANDARD_GRAVITY / 1000},
}


def imu_vectors(name: str, channel: Channel, output: Output) -> dict[str, Array]:
    """Those of `gyro` and `accel` that a signal has, in rad/s and m/s².

    One in a unit that cannot be converted is not returned, so it is written as plain columns.
    """
    vectors = {}
    for group, factors in _FACTORS.items():
        columns = channel.layout.groups.get(group, ())
        if len(columns) != 3 or len(channel.shape) != 2:
            continue
        unit, wanted = tidy_unit(channel.units[columns[0]]).lower(), next(iter(factors))
        if not unit:
            output.note(f"The {group} of {name} states no unit, and was written as if in {wanted}.")
        if factor := factors.get(unit or wanted):
            vectors[group] = channel.to_numpy()[:, columns].astype(float) * factor
    return vectors

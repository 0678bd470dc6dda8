"""The vectors in PX4's messages, which ULog files and the ROS package px4_msgs share."""

from __future__ import annotations

from collections.abc import Sequence

from hfcore.model.columns import words

PX4_PACKAGE = "px4_msgs/"
# Group, fields and unit. The first that fits a group is used. An array's items are `name.0`, ...
_VECTORS = (
    ("gyro", "gyro_rad.0 gyro_rad.1 gyro_rad.2", "rad/s"),
    ("gyro", "angular_velocity.0 angular_velocity.1 angular_velocity.2", "rad/s"),
    ("gyro", "rollspeed pitchspeed yawspeed", "rad/s"),
    ("accel", "accelerometer_m_s2.0 accelerometer_m_s2.1 accelerometer_m_s2.2", "m/s²"),
    ("mag", "magnetometer_ga.0 magnetometer_ga.1 magnetometer_ga.2", "gauss"),
    ("orientation", "q.1 q.2 q.3 q.0", ""),  # PX4 stores w first.
    ("position", "position.0 position.1 position.2", "m"),
    ("velocity", "velocity.0 velocity.1 velocity.2", "m/s"),
    ("velocity", "vx vy vz", "m/s"),
    ("velocity", "vel_n_m_s vel_e_m_s vel_d_m_s", "m/s"),
    ("accel", "ax ay az", "m/s²"),
    ("gps", "latitude_deg longitude_deg altitude_msl_m", "deg deg m"),
    ("gps", "lat lon alt", "deg deg m"),
)
# A vector that is named only by its axes is what these words in its topic's name say.
_BARE_VECTORS = {
    "sensor gyro": ("gyro", "rad/s"),
    "angular velocity": ("gyro", "rad/s"),
    "sensor accel": ("accel", "m/s²"),
    "vehicle acceleration": ("accel", "m/s²"),
    "sensor mag": ("mag", "gauss"),
    "local position": ("position", "m"),
    "odometry": ("position", "m"),
}
_BARE_AXES = ("x y z", "xyz.0 xyz.1 xyz.2")


def units_and_groups(topic: str, columns: Sequence[str]) -> tuple[list[str], dict[str, list[str]]]:
    """`topic` is like `sensor_gyro` or `SensorGyro`, and a column like `q[0]` or `q.0`."""
    by_field = {name.replace("[", ".").replace("]", ""): name for name in columns}
    subject = " ".join(words(topic))
    bare = [
        (group, axes, unit)
        for phrase, (group, unit) in _BARE_VECTORS.items()
        if phrase in subject
        for axes in _BARE_AXES
    ]
    units: dict[str, str] = {}
    groups: dict[str, list[str]] = {}
    for group, fields, unit in (*_VECTORS, *bare):
        if group not in groups and by_field.keys() >= set(fields.split()):
            members = groups[group] = [by_field[field] for field in fields.split()]
            each = unit.split() if " " in unit else [unit] * len(members)
            units.update(zip(members, each, strict=True))
    return [units.get(name, "") for name in columns], groups

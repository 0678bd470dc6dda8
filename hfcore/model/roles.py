"""What a channel is for, and the alignment that the window starts with because of that.

`align` and the commands go by a channel's rate alone. The window also goes by its name and type,
because a log has many steady topics that nobody wants to align to or to wait for.
"""

from __future__ import annotations

from collections.abc import Mapping
from enum import Enum

from hfcore.model.channel import Channel, is_table
from hfcore.model.columns import words
from hfcore.model.frame_data import FrameData, main_channel, sensors
from hfcore.model.messages import short_type
from hfcore.model.rules import Settings, is_sensor
from hfcore.timing.units import SECOND

_STEP_WORDS = {"action", "actions", "reward", "rewards", "done", "dones", "terminal", "terminals"}
"""The parts of a robot dataset's step. A step without them is of no use, so they stay required."""
_COMMAND_WORDS = _STEP_WORDS | {
    "cmd", "command", "commands", "joy", "joystick", "teleop", "setpoint", "setpoints", "desired",
    "goal", "ctrl",
}  # fmt: skip
_COMMAND_TYPES = {
    "Joy", "JoyFeedback", "Twist", "AckermannDrive", "AckermannDriveStamped", "JointTrajectory",
    "JointJog",
}  # fmt: skip
_HOUSEKEEPING_WORDS = {
    "battery", "batt", "bat", "bms", "diagnostic", "diagnostics", "rosout", "heartbeat", "health",
    "status", "statistics", "stats", "cpu", "leak", "clock", "timestamp", "timestamps", "bond",
}  # fmt: skip
_HOUSEKEEPING_TYPES = {
    "BatteryState", "BatteryStatus", "DiagnosticArray", "DiagnosticStatus", "Log", "Clock",
    "TimeReference", "ParameterEvent", "TopicStatistics", "GoalStatusArray",
}  # fmt: skip
_SENSOR_GROUPS = {"gyro", "accel", "mag", "gps", "position", "orientation", "joint_position"}
_SLOWEST_PERIOD_NS = 2 * SECOND
"""GPS receivers, the slowest of the usual sensors, give a fix every second."""


class Role(Enum):
    MEASUREMENT = 0
    COMMAND = 1
    HOUSEKEEPING = 2
    """Batteries, diagnostics, logs and clocks."""


def _type_of(channel: Channel) -> str:
    return short_type(str(channel.metadata.get("type", "")))


def _measures_motion(channel: Channel) -> bool:
    return not _SENSOR_GROUPS.isdisjoint(channel.layout.groups)


def role_of(name: str, channel: Channel) -> Role:
    if channel.kind in ("image", "points"):
        return Role.MEASUREMENT
    kind, parts = _type_of(channel), set(words(name))
    if kind in _HOUSEKEEPING_TYPES:
        return Role.HOUSEKEEPING
    # A sensor's type is a surer sign than a word in its namespace.
    if kind in ("Imu", "NavSatFix", "Odometry"):
        return Role.MEASUREMENT
    if kind in _COMMAND_TYPES or parts & _COMMAND_WORDS or "Command" in kind:
        return Role.COMMAND
    if parts & _HOUSEKEEPING_WORDS and not _measures_motion(channel):
        return Role.HOUSEKEEPING
    return Role.MEASUREMENT


def _span_ns(channel: Channel) -> int:
    first, last = channel.timebase.ends
    return last - first


def is_sporadic(channel: Channel, lead: Channel) -> bool:
    """Whether a log's topic is very slow beside `lead`, or is silent for most of its time.

    A camera, lidar, IMU or pose that falls silent is not sporadic: that is a fault, and must show.
    """
    if "type" not in channel.metadata or not is_table(channel) or _measures_motion(channel):
        return False
    period_ns = channel.timebase.cadence.period_ns
    is_slow = period_ns > _SLOWEST_PERIOD_NS and 10 * len(channel) < len(lead)
    return is_slow or 2 * len(channel) * period_ns < _span_ns(lead)


def main_cloud(channels: Mapping[str, Channel]) -> str | None:
    """The point cloud channel to show: a 3D one rather than a planar scan."""

    def rank(name: str) -> tuple[bool, bool, bool]:
        channel = channels[name]
        return len(channel) < 2, not is_sensor(channel), _type_of(channel).endswith("LaserScan")

    clouds = (name for name, ch in channels.items() if ch.kind == "points" and len(ch))
    return min(clouds, key=rank, default=None)


def lead_channel(channels: Mapping[str, Channel]) -> str | None:
    """The channel that the window steps by and aligns to. It is a measurement, if there is one."""
    measured = {
        name: channel
        for name, channel in sensors(channels).items()
        if role_of(name, channel) is Role.MEASUREMENT
    }
    running = {name: channel for name, channel in measured.items() if len(channel) > 1}
    name = main_channel(running) or main_channel(channels)
    if name and channels[name].kind == "points":
        return main_cloud(channels)
    if name and is_table(channels[name]) and "type" in channels[name].metadata:
        # A log's busiest topic may be any node's internal value.
        steady = {n: c for n, c in running.items() if _measures_motion(c) and c.sample_rate}
        return main_channel(steady) or name
    return name


def _is_optional(name: str, channel: Channel, lead: Channel) -> bool:
    role = role_of(name, channel)
    is_topic = "type" in channel.metadata
    if not is_topic and (len(channel) == len(lead) or _STEP_WORDS.intersection(words(name))):
        return False
    return role is not Role.MEASUREMENT or is_sporadic(channel, lead)


def opening_settings(frame: FrameData) -> Settings:
    """The alignment of a recording that has none saved. It names only what differs from `align`.

    Commands, housekeeping and sporadic topics are not required, and are matched without limit.
    """
    channels = sensors(frame.channels)
    lead = lead_channel(channels)
    if lead is None:
        return Settings(suggested=True)
    optional = [
        name
        for name, channel in channels.items()
        if name != lead
        and is_sensor(channel, len(channels[lead]))
        and _is_optional(name, channel, channels[lead])
    ]
    return Settings(
        target=None if lead == main_channel(channels) else lead,
        tolerances_ns=dict.fromkeys(optional),
        required=dict.fromkeys(optional, False),
        suggested=True,
    )

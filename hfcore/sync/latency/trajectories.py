"""A ROS `JointTrajectory` topic, which opens as JSON text, as a table of commanded positions."""

from __future__ import annotations

import json

import numpy as np

from hfcore.model.channel import Channel, assemble
from hfcore.model.layout import describe
from hfcore.model.samples import ComputedSamples
from hfcore.timing.units import Array

_NAMING_MESSAGES = 32
"""How many messages, from the first to the last, are searched for the joints' names."""


def is_trajectory(channel: Channel) -> bool:
    kind = str(channel.metadata.get("type"))
    return channel.kind == "text" and kind.endswith("/JointTrajectory") and len(channel) > 1


def commanded_positions(channel: Channel) -> Channel | None:
    """A `<joint>.position` column for each joint; `None` if no message commands a position."""
    rows = np.unique(np.linspace(0, len(channel) - 1, _NAMING_MESSAGES).astype(int)).tolist()
    joints = list(dict.fromkeys(joint for row in rows for joint in _positions(channel[row])))
    if not joints:
        return None

    def read(index: int) -> Array:
        positions = _positions(channel[index])
        return np.array([positions.get(joint, np.nan) for joint in joints])

    samples = ComputedSamples(len(channel), read, "regular", (len(joints),), np.float64)
    layout = describe(samples, "signal", columns=[f"{joint}.position" for joint in joints])
    return assemble(samples, channel.timebase, layout)


def _positions(text: str | None) -> dict[str, float]:
    """Empty for a damaged message, and for a plan of several waypoints, which are due later."""
    try:
        message = json.loads(text or "")
        (point,) = message["points"]
        return dict(zip(message["joint_names"], map(float, point["positions"]), strict=True))
    except (ValueError, KeyError, TypeError):
        return {}

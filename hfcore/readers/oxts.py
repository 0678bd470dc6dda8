"""The 30 values that KITTI's OXTS unit gives for each sample."""

from __future__ import annotations

from typing import Any

from hfcore.model.channel import Channel

_UNITS = (
    ("lat lon", "deg"), ("alt", "m"), ("roll pitch yaw", "rad"), ("vn ve vf vl vu", "m/s"),
    ("ax ay az af al au", "m/s²"), ("wx wy wz wf wl wu", "rad/s"), ("pos_accuracy", "m"),
    ("vel_accuracy", "m/s"), ("navstat numsats posmode velmode orimode", ""),
)  # fmt: skip
COLUMNS = {name: unit for names, unit in _UNITS for name in names.split()}


def oxts_channel(table: Any, **timing: Any) -> Channel:
    """`timing` gives `Channel` the timestamps or the rate."""
    return Channel(
        table,
        columns=list(COLUMNS),
        units=list(COLUMNS.values()),
        groups={"gps": ["lat", "lon", "alt"], "velocity": ["vf", "vl", "vu"]},
        metadata={"velocity_frame": "body"},
        **timing,
    )

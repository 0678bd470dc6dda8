"""The three log formats. Their libraries are imported only when one is used."""

from __future__ import annotations

from functools import partial

from hfcore.exporters.base import NativeRateFormat, NativeRateJob
from hfcore.exporters.recipe import Recipe
from hfcore.model.frame import Hyperframe


def _count(frame: Hyperframe, recipe: Recipe) -> int:
    from hfcore.exporters.logs.contents import Contents

    return Contents(frame, recipe).message_count


def _write(container: str, job: NativeRateJob) -> None:
    from hfcore.exporters.logs.writing import write_log

    write_log(container, job)


def _log_format(title: str, container: str, suffix: str) -> NativeRateFormat:
    return NativeRateFormat(
        title,
        partial(_write, container),
        suffix,
        settings=("annotations",),
        item="message",
        count=_count,
        holds_calibration=True,
    )


MCAP = _log_format("MCAP", "mcap", ".mcap")
ROSBAG1 = _log_format("ROS 1 bag", "rosbag1", ".bag")
ROSBAG2 = _log_format("ROS 2 bag", "rosbag2", "")

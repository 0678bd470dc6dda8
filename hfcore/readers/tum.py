"""TUM RGB-D: `rgb.txt`, `depth.txt`, `groundtruth.txt` and `accelerometer.txt` in one folder."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from hfcore.errors import HyperframeError
from hfcore.model import calibration
from hfcore.model.channel import Channel
from hfcore.model.frame import Hyperframe
from hfcore.readers.base import Options, Reader, frame_of
from hfcore.readers.clock_choice import with_shared_resets
from hfcore.readers.lists import read_list

_SIGNALS = {
    "groundtruth": (["tx", "ty", "tz", "qx", "qy", "qz", "qw"], {"position": "m"}),
    "accelerometer": (["ax", "ay", "az"], {"accel": "m/s²"}),
}
_METRES_PER_DEPTH_UNIT = 1 / 5000
_KINECT = calibration.lens((525, 525, 319.5, 239.5), (640, 480))
"""The folders hold no intrinsics. The benchmark's authors recommend these for all its sequences."""


def _detect(path: Path) -> bool:
    return (path / "rgb.txt").is_file() or (path / "depth.txt").is_file()


def _read(path: Path, options: Options) -> Hyperframe:
    channels, findings = {}, []
    for name in ("rgb", "depth", *_SIGNALS):
        if not (path / f"{name}.txt").is_file():
            continue
        listed = read_list(
            path / f"{name}.txt", name, options.timestamp_unit or "s", options.encoding
        )
        if name in _SIGNALS and listed.rows:
            columns, units = _SIGNALS[name]
            if len(listed.rows[0]) != len(columns):
                raise HyperframeError(
                    f"each line must be a timestamp and {' '.join(columns)}.", path=listed.path
                )
            channels[name] = Channel(
                listed.numbers(),
                listed.timestamps_ns,
                timestamp_unit="ns",
                columns=columns,
                units=units,
            )
        elif name not in _SIGNALS:
            channels[name], absent = listed.images(name, path, options)
            findings += absent
        findings += listed.findings
    if "depth" in channels:
        channels["depth"].metadata["depth_scale"] = _METRES_PER_DEPTH_UNIT
    # The ground truth is the colour camera's pose, and the depth images are registered to it.
    for name in channels.keys() & {"rgb", "depth", "groundtruth"}:
        channels[name].metadata[calibration.KEY] = calibration.mounting(np.eye(4), "camera")
        if "freiburg" in path.name and channels[name].shape[1:3] == (480, 640):
            channels[name].metadata[calibration.KEY] |= _KINECT
    return frame_of(with_shared_resets(channels), {"format": "TUM RGB-D"}, findings)


READER = Reader("a TUM RGB-D folder", _detect, _read)

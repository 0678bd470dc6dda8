"""Depth cameras, whose videos hold a 12-bit code for each distance."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from hfcore.errors import Progress
from hfcore.model.samples import Samples
from hfcore.readers.lerobot.dataset import Record
from hfcore.readers.video.movie import Movie
from hfcore.timing.units import Array

_LARGEST_CODE = 4095
_DEFAULTS = {"depth_min": 0.01, "depth_max": 10.0, "shift": 3.5, "use_log": True}
_METRES = {"m": 1.0, "mm": 0.001}


def _settings(feature: Record) -> Record:
    """LeRobot's versions differ in the name of this block, and in the prefix of its keys."""
    given = {**(feature.get("video_info") or {}), **(feature.get("info") or {})}
    return {key.removeprefix("video."): value for key, value in given.items() if value is not None}


def is_depth(feature: Record) -> bool:
    return bool(_settings(feature).get("is_depth_map"))


def depth_scale(feature: Record, samples: Samples) -> float | None:
    """The metres in one unit of a camera's images, if they are depth."""
    if not is_depth(feature) or len(samples.shape) != 2 or samples.dtype == np.uint8:
        return None
    floats = samples.dtype.kind == "f"
    if feature.get("dtype") == "video":
        return 1.0 if floats else None
    return _METRES.get(str(_settings(feature).get("depth_unit", "m" if floats else "mm")))


def _metres_by_code(feature: Record) -> Array:
    settings = _DEFAULTS | _settings(feature)
    low, high, shift = (float(settings[key]) for key in ("depth_min", "depth_max", "shift"))
    if settings["use_log"]:
        metres = np.geomspace(low + shift, high + shift, _LARGEST_CODE + 1) - shift
    else:
        metres = np.linspace(low, high, _LARGEST_CODE + 1)
    return metres.astype(np.float32)


class DepthMovie(Movie):
    """Gives metres. A video with another bit depth is no such code, and is read as it is."""

    def __init__(self, path: Path, progress: Progress, feature: Record) -> None:
        super().__init__(path, progress)
        name = self.info.pixel_format
        self._coded = name.startswith(("gray", "yuv")) and name.endswith("12le")
        self._metres = _metres_by_code(feature)

    def samples(self) -> Samples:
        samples = super().samples()
        if self._coded:
            samples.shape = samples.shape[:2]
            samples.dtype = self._metres.dtype
        return samples

    def to_image(self, frame: Any, converter: Any) -> Array:
        if not self._coded:
            return super().to_image(frame, converter)
        # Any conversion would rescale the codes, so the luma plane is read as it lies.
        plane = frame.planes[0]
        rows = np.frombuffer(plane, "<u2").reshape(frame.height, -1)
        return self._metres.take(rows[:, : frame.width], mode="clip")

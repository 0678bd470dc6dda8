"""Where a sensor was in the world at each of its samples."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from hfcore.errors import HyperframeError
from hfcore.model.channel import Channel
from hfcore.model.coordinates import Coordinates
from hfcore.model.frame_data import FrameData, sensors
from hfcore.timing.units import Array


class ScanPoses:
    """Each pose is looked up once. The first lookup may read the recording's poses."""

    def __init__(self, frame: FrameData, name: str) -> None:
        self._frame = frame
        self._name = name
        self._known: dict[int, Array | None] = {}

    @staticmethod
    def of(frame: FrameData, name: str) -> ScanPoses:
        """The same object for as long as the frame's sensors and their clocks stay the same."""
        recorded = frame._rebuilt(sensors(frame.channels), {}, frame.context)
        every = [*recorded.channels.values(), *(frame.context.pose_channels or {}).values()]
        parts = tuple(part for c in every for part in (c.samples, c.timebase, c.metadata))
        key = "scan poses", name, len(parts)
        return frame.context.memo.get(key, parts, lambda: ScanPoses(recorded, name))

    @cached_property
    def _coordinates(self) -> Coordinates:
        return Coordinates(self._frame)

    @cached_property
    def moving(self) -> bool:
        """Whether poses or transforms say how the sensor moves."""
        return self._coordinates.moves(self._name)

    @cached_property
    def _fixed(self) -> bool:
        return self._coordinates.is_fixed(self._name)

    def world_from_scan(self, row: int) -> Array | None:
        """`None` where no pose is known."""
        if row not in self._known:
            time_ns = int(self._frame.channels[self._name].timestamps_ns[row])
            known = self.moving or self._fixed
            try:
                pose = self._coordinates.in_world(self._name, time_ns) if known else None
            except HyperframeError:
                pose = None
            self._known[row] = pose
        return self._known[row]

    def between(self, target: int, source: int) -> Array | None:
        """The matrix that carries points from one row's scan into another's."""
        first, second = self.world_from_scan(target), self.world_from_scan(source)
        return None if first is None or second is None else np.linalg.solve(first, second)

    def hold_in(self, channels: dict[str, Channel]) -> bool:
        """Whether a frame with these channels would give the same poses."""
        return not self.moving or all(
            name in channels and channels[name].timebase is channel.timebase
            for name, channel in self._frame.channels.items()
        )

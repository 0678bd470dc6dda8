"""Share decoded images between the runs of a tracker."""

from __future__ import annotations

from hfcore.model.channel import Channel
from hfcore.timing.units import Array

_BUDGET_BYTES = 192 * 2**20


class RecentImages:
    """A `Read` that keeps the images nearest to the one that was last asked for."""

    def __init__(self, camera: Channel) -> None:
        self._camera = camera
        self._kept: dict[int, Array | None] = {}
        self._bytes = 0

    def __call__(self, row: int) -> Array | None:
        if row not in self._kept:
            self._kept[row] = image = self._camera.samples.get(row)
            self._bytes += 0 if image is None else image.nbytes
            while self._bytes > _BUDGET_BYTES and len(self._kept) > 1:
                dropped = self._kept.pop(max(self._kept, key=lambda kept: abs(kept - row)))
                self._bytes -= 0 if dropped is None else dropped.nbytes
        return self._kept[row]

"""Convert between times and pixels, and choose the ruler's ticks."""

from __future__ import annotations

import math
from dataclasses import dataclass

from hfcore.timing.units import SECOND, Array, clock_text, span_text

_LONG_STEPS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 43200)


@dataclass(frozen=True)
class Axis:
    left: int
    width: int
    start_ns: int
    stop_ns: int
    zero_ns: int

    @property
    def ns_per_pixel(self) -> float:
        return (self.stop_ns - self.start_ns) / self.width

    def x(self, time_ns: int) -> float:
        """The x of a time, clamped to just off the screen to keep the painter's numbers small."""
        return self.left + min(
            max((time_ns - self.start_ns) / self.ns_per_pixel, -50), self.width + 50
        )

    def xs(self, times_ns: Array) -> Array:
        xs: Array = self.left + (times_ns - self.start_ns) / self.ns_per_pixel
        return xs

    def time(self, x: float) -> int:
        return self.start_ns + round((x - self.left) * self.ns_per_pixel)

    def ticks(self) -> list[tuple[int, str]]:
        """Round times since the recording's start."""
        least = max(self.ns_per_pixel * 90, 1)
        decade = 10 ** math.floor(math.log10(least))
        steps = (
            [s * SECOND for s in _LONG_STEPS]
            if SECOND <= least <= _LONG_STEPS[-1] * SECOND
            else [decade * n for n in (1, 2, 5, 10)]
        )
        step = next(step for step in steps if step >= least)
        first = -((self.zero_ns - self.start_ns) // step) * step
        return [
            (self.zero_ns + at, self._text(at, step))
            for at in range(first, self.stop_ns - self.zero_ns + 1, step)
        ]

    def _text(self, since_ns: int, step: int) -> str:
        if step > _LONG_STEPS[-1] * SECOND:
            return span_text(since_ns)
        if step >= SECOND and self.stop_ns - self.zero_ns > 200 * SECOND:
            return clock_text(since_ns)[:-4]
        return f"{since_ns / SECOND:.{max(9 - math.floor(math.log10(step)), 0)}f} s"

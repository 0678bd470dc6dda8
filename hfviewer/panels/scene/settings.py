"""What the user has chosen in a scene panel, as it is saved with the layout."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from hfcore.scene.colouring import HEIGHT
from hfcore.scene.scans import Clipping

SCAN_COUNTS = (1, 2, 3, 5, 10, 20, 50)
POINT_SIZES = range(6)
LIMITS = tuple(item.name for item in fields(Clipping))


@dataclass(frozen=True)
class SceneSettings:
    flat: bool = False
    follow: bool = True
    fixed_frame_id: str = ""
    """Empty for the root of the coordinate frames."""
    layers: dict[str, bool] = field(default_factory=dict)
    scans: int = 1
    colour_by: str = HEIGHT
    point_size: int = 0
    grid: bool = True
    frusta: bool = True
    paths: bool = True
    all_axes: bool = False
    lowest_m: float | None = None
    highest_m: float | None = None
    nearest_m: float | None = None
    farthest_m: float | None = None

    @property
    def clipping(self) -> Clipping:
        return Clipping(**{name: getattr(self, name) for name in LIMITS})

    @staticmethod
    def from_options(options: Mapping[str, Any]) -> SceneSettings:
        """A saved value that is not usable gives way to the default."""
        usual = vars(SceneSettings())

        def is_usable(name: str, value: Any) -> bool:
            if name in LIMITS:
                return isinstance(value, int | float) and math.isfinite(value)
            choices = {"scans": SCAN_COUNTS, "point_size": POINT_SIZES}.get(name, [value])
            return name in usual and type(value) is type(usual[name]) and value in choices

        return SceneSettings(**{n: value for n, value in options.items() if is_usable(n, value)})

"""The tracker for each annotation type."""

from __future__ import annotations

from hfcore.registry import Lazy, Registry
from hfcore.tracking.base import Tracker

TRACKERS = Registry[Tracker](
    "tracker for",
    {
        "box": Lazy("hfcore.tracking.box.tracker", "TRACKER"),
        "cuboid": Lazy("hfcore.tracking.cuboid.tracker", "TRACKER"),
    },
)

"""The types of panel."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from hfcore.model.channel import Channel
from hfcore.registry import Lazy, Registry
from hfviewer.panels.base import Panel

# A channel opens in the first type that accepts it. A panel's menu offers the others.
PANEL_TYPES = Registry[type[Panel]](
    "panel type",
    {
        "image": Lazy("hfviewer.panels.image.panel", "ImagePanel"),
        "plot": Lazy("hfviewer.panels.plot.panel", "PlotPanel"),
        "trajectory": Lazy("hfviewer.panels.trajectory.panel", "TrajectoryPanel"),
        "scene": Lazy("hfviewer.panels.scene.panel", "ScenePanel"),
        "cuboid": Lazy("hfviewer.panels.cuboid.panel", "CuboidPanel"),
        "crops": Lazy("hfviewer.panels.crops.panel", "CropsPanel"),
        "log": Lazy("hfviewer.panels.log.panel", "LogPanel"),
        "message": Lazy("hfviewer.panels.message.panel", "MessagePanel"),
    },
)


def types_for(channels: Sequence[Channel]) -> Iterator[str]:
    """Each type is imported only when its turn comes."""
    return (name for name, panel in PANEL_TYPES.items() if panel.accepts(channels))

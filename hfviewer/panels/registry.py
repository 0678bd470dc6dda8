"""The types of panel."""

from __future__ import annotations

from collections.abc import Sequence

from hfcore.model.channel import Channel
from hfcore.registry import Registry
from hfviewer.panels.base import Panel
from hfviewer.panels.crops.panel import CropsPanel
from hfviewer.panels.cuboid.panel import CuboidPanel
from hfviewer.panels.image.panel import ImagePanel
from hfviewer.panels.log.panel import LogPanel
from hfviewer.panels.message.panel import MessagePanel
from hfviewer.panels.plot.panel import PlotPanel
from hfviewer.panels.scene.panel import ScenePanel
from hfviewer.panels.trajectory.panel import TrajectoryPanel

# A channel opens in the first type that accepts it. A panel's menu offers the others.
PANEL_TYPES = Registry[type[Panel]](
    "panel type",
    {
        "image": ImagePanel,
        "plot": PlotPanel,
        "trajectory": TrajectoryPanel,
        "scene": ScenePanel,
        "cuboid": CuboidPanel,
        "crops": CropsPanel,
        "log": LogPanel,
        "message": MessagePanel,
    },
)


def types_for(channels: Sequence[Channel]) -> list[str]:
    return [name for name, panel in PANEL_TYPES.items() if panel.accepts(channels)]

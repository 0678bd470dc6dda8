"""Recordings whose sensors run at different rates: load, align, check, edit and export them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from hfcore.errors import HyperframeError

if TYPE_CHECKING:
    from hfcore.editing.editor import edit
    from hfcore.exporters.run import export
    from hfcore.model.channel import Channel
    from hfcore.model.finding import Finding
    from hfcore.model.frame import Hyperframe
    from hfcore.readers.loading import episodes, load
    from hfcore.storage.layouts import save
    from hfcore.storage.writer import Writer
    from hfcore.sync.checks import check
    from hfcore.sync.offset import estimate_offset
    from hfcore.training.datasets import ClipDataset, WindowDataset, collate
    from hfcore.training.table import FrameTable

__version__ = "0.1.0"
__all__ = [
    "Channel",
    "ClipDataset",
    "Finding",
    "FrameTable",
    "Hyperframe",
    "HyperframeError",
    "WindowDataset",
    "Writer",
    "check",
    "collate",
    "edit",
    "episodes",
    "estimate_offset",
    "export",
    "load",
    "save",
]

# Each name is imported on first use, so that a script pays only for what it calls.
_HOMES = {
    "editing.editor": ["edit"],
    "exporters.run": ["export"],
    "model.channel": ["Channel"],
    "model.finding": ["Finding"],
    "model.frame": ["Hyperframe"],
    "readers.loading": ["episodes", "load"],
    "storage.layouts": ["save"],
    "storage.writer": ["Writer"],
    "sync.checks": ["check"],
    "sync.offset": ["estimate_offset"],
    "training.datasets": ["ClipDataset", "WindowDataset", "collate"],
    "training.table": ["FrameTable"],
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return globals().setdefault(name, getattr(import_module(f"hfcore.{module}"), name))
    raise AttributeError(f"module 'hfcore' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__

"""Recordings whose sensors run at different rates: load, align, check, edit and export them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from hfcore.errors import HyperframeError

if TYPE_CHECKING:
    from hfcore.editing.detecting import Detected
    from hfcore.editing.editor import Editor, edit
    from hfcore.editing.fill import Fill
    from hfcore.editing.importing import Imported
    from hfcore.exporters.run import Exported, export
    from hfcore.model.channel import Channel
    from hfcore.model.finding import Finding
    from hfcore.model.frame import Hyperframe
    from hfcore.model.summary import Summary
    from hfcore.model.windows import Windows
    from hfcore.readers.loading import episodes, load
    from hfcore.storage.layouts import save
    from hfcore.storage.writer import Writer
    from hfcore.sync.checks.run import check
    from hfcore.sync.offset.estimate import Estimate, Evidence
    from hfcore.sync.offset.estimating import estimate_offset, estimate_offsets
    from hfcore.timing.clocks import Correction
    from hfcore.training.batching import collate
    from hfcore.training.datasets import ClipDataset, WindowDataset
    from hfcore.training.table import FrameTable

__version__ = "0.2.0"
__all__ = [
    "Channel",
    "ClipDataset",
    "Correction",
    "Detected",
    "Editor",
    "Estimate",
    "Evidence",
    "Exported",
    "Fill",
    "Finding",
    "FrameTable",
    "Hyperframe",
    "HyperframeError",
    "Imported",
    "Summary",
    "WindowDataset",
    "Windows",
    "Writer",
    "check",
    "collate",
    "edit",
    "episodes",
    "estimate_offset",
    "estimate_offsets",
    "export",
    "load",
    "save",
]

# Each name is imported on first use, so that a script pays only for what it calls.
_HOMES = {
    "editing.detecting": ["Detected"],
    "editing.editor": ["Editor", "edit"],
    "editing.fill": ["Fill"],
    "editing.importing": ["Imported"],
    "exporters.run": ["Exported", "export"],
    "model.channel": ["Channel"],
    "model.finding": ["Finding"],
    "model.frame": ["Hyperframe"],
    "model.summary": ["Summary"],
    "model.windows": ["Windows"],
    "readers.loading": ["episodes", "load"],
    "storage.layouts": ["save"],
    "storage.writer": ["Writer"],
    "sync.checks.run": ["check"],
    "sync.offset.estimate": ["Estimate", "Evidence"],
    "sync.offset.estimating": ["estimate_offset", "estimate_offsets"],
    "timing.clocks": ["Correction"],
    "training.batching": ["collate"],
    "training.datasets": ["ClipDataset", "WindowDataset"],
    "training.table": ["FrameTable"],
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return globals().setdefault(name, getattr(import_module(f"hfcore.{module}"), name))
    raise AttributeError(f"module 'hfcore' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__

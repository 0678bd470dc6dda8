"""A generated recording: a rover follows a forklift through a warehouse for 20 seconds.

Its camera begins after the other sensors, has timestamps that are 40 ms late, and drops frames. Its
lidar has timestamps that are 25 ms early, and drops out once.
"""

from __future__ import annotations

from pathlib import Path

from hfcore.errors import Progress, no_progress
from hfcore.model.frame import Hyperframe
from hfcore.storage import sidecar
from hfcore.storage.files import user_folder
from hfcore.storage.layouts import save

__all__ = ["demo_frame", "demo_path"]

_VERSION = 4
"""Increase this when the demo changes, so that cached copies are regenerated."""


def demo_frame(progress: Progress = no_progress) -> Hyperframe:
    """Generate the demo recording in memory."""
    from hfcore.demo.recording import record

    return record(progress)


def demo_path(progress: Progress = no_progress, fresh: bool = False) -> Path:
    """The demo's file in the user's cache. It is generated if it is missing or `fresh` is set."""
    path = user_folder("cache") / f"demo-{_VERSION}" / "warehouse.hframe"
    if fresh or not path.is_file():
        # Another process may finish first, and its file is the same as ours.
        save(demo_frame(progress), path, overwrite=True)
        sidecar.remember(path, sidecar.beside(path))  # Forgets edits that were saved elsewhere.
    return path

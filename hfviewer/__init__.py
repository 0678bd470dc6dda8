"""The desktop app: verify sync, tune alignment, annotate and export multi-sensor recordings."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hfviewer.viewer import Viewer

__all__ = ["Viewer", "show"]


def show(frame_or_path: Any = None, block: bool = True, **options: Any) -> Viewer:
    """Open a `Hyperframe`, a path or several in a window. `options` are `hfcore.load`'s.

    With `block=False` it returns at once, and the result can `seek`, `wait_idle`, `screenshot`
    and `close`.
    """
    from hfviewer.display import require_display

    require_display(offscreen_will_do=not block)
    from hfviewer.viewer import open_viewer

    return open_viewer(frame_or_path, block, options)


def __getattr__(name: str) -> Any:
    """`Viewer` is imported on first use, because importing it loads Qt."""
    if name != "Viewer":
        raise AttributeError(f"module 'hfviewer' has no attribute {name!r}")
    from hfviewer.viewer import Viewer

    return Viewer

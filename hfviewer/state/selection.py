"""What the next command will act on."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

from PySide6.QtCore import QObject, Signal

from hfcore.model.frame_data import main_channel
from hfviewer.state.document import Document


@dataclass(frozen=True)
class SelectionState:
    tool: str = "select"
    """`select`, `box`, or `redraw` for a new keyframe of the selected track."""
    label: str = "object"
    """The class of the next box."""
    tracks: tuple[int, ...] = ()
    span: int | None = None
    range_ns: tuple[int, int] | None = None
    mark_ns: int | None = None
    """Where a range that is being marked with the keyboard starts."""
    sync_marks: tuple[tuple[str, int], ...] = ()
    """The channel and sample of each event that was picked to sync by."""
    channel: str = ""
    camera: str = ""
    hidden: frozenset[int] = field(default_factory=frozenset)
    locked: frozenset[int] = field(default_factory=frozenset)
    whole_device: bool = True
    show_aligned: bool = False
    overlay: bool = True


class Selection(QObject):
    changed = Signal()

    def __init__(self, parent: QObject, document: Document) -> None:
        super().__init__(parent)
        self._document = document
        self.now = SelectionState()
        self._had_classes = False
        self.shown_rows: dict[str, int] = {}
        """The sample on screen in each camera's panel, which may lag behind the playhead."""
        self.shown_channels: frozenset[str] = frozenset()
        document.opened.connect(self._opened)
        document.changed.connect(self._prune)

    def set(self, **changes: Any) -> None:
        # Commands act on the camera that is highlighted, so the two go together.
        if changes.get("channel") in self._document.cameras:
            changes.setdefault("camera", changes["channel"])
        elif changes.get("camera"):
            changes.setdefault("channel", changes["camera"])
        now = self.now
        self.now = replace(self.now, **changes)
        if now != self.now:
            self.changed.emit()

    def _opened(self) -> None:
        channels, classes = self._document.sensors, self._document.edits.class_names()
        main = main_channel(channels) or ""
        camera = main if main and channels[main].kind == "image" else ""
        label = classes[0] if classes and self.now.label not in classes else self.now.label
        self.now = SelectionState(
            label=label,
            channel=main,
            camera=camera,
            show_aligned=self.now.show_aligned,
            overlay=self.now.overlay,
        )
        self.shown_rows = {}
        self._had_classes = bool(classes)

    def _prune(self) -> None:
        edits = self._document.edits
        tracks = tuple(track for track in self.now.tracks if track in edits.tracks)
        # When an import or a recovery adds the first classes, replace the placeholder class.
        if edits.classes and not self._had_classes and self.now.label == SelectionState.label:
            self.set(label=edits.class_names()[0])
        self._had_classes = bool(edits.classes)
        self.set(tracks=tracks, span=self.now.span if self.now.span in edits.ranges else None)

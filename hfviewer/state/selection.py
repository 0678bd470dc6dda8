"""What the next command will act on."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

from PySide6.QtCore import QObject, Signal

from hfcore.model.annotations.ranges import RangeClass
from hfcore.model.annotations.tracks import Track
from hfcore.model.labels import tiers_of
from hfcore.model.roles import main_cloud
from hfviewer.state.document import Document


@dataclass(frozen=True)
class SelectionState:
    tool: str = "select"
    """`select`, `box` or `cuboid`; `redraw` and `redraw cuboid` add to the selected track."""
    label: str = "object"
    """The class of the next box."""
    range_class: RangeClass | None = None
    """The class of range labels that is chosen in the list, or without a label the tier."""
    tracks: tuple[int, ...] = ()
    span: int | None = None
    range_ns: tuple[int, int] | None = None
    range_channel: str | None = None
    """The channel on whose curve the range was selected, if it was."""
    mark_ns: int | None = None
    """Where a range that is being marked with the keyboard starts."""
    range_is_latest: bool = False
    """Whether a range was selected since the last box was. Number keys act on the latest."""
    sync_marks: tuple[tuple[str, int], ...] = ()
    """The channel and sample of each event that was picked to sync by."""
    channel: str = ""
    camera: str = ""
    cloud: str = ""
    hidden: frozenset[int] = field(default_factory=frozenset)
    locked: frozenset[int] = field(default_factory=frozenset)
    whole_device: bool = True
    show_aligned: bool = False
    overlay: bool = True
    min_score: float = 0.0
    """Detected tracks with a lower score are not shown, until they are accepted."""

    def filters_out(self, track: Track) -> bool:
        return track.pending and (track.score or 0) < self.min_score

    def hides(self, track: Track) -> bool:
        return track.id in self.hidden or self.filters_out(track)

    @property
    def chosen_class(self) -> tuple[str, str | None]:
        """The name and the tier of the class that commands act on. Boxes have the tier `None`."""
        if self.range_class is None:
            return self.label, None
        return self.range_class.label, self.range_class.tier

    @property
    def canvas(self) -> str:
        """The camera or the point cloud that is being annotated, if there is either."""
        return self.cloud if self.channel == self.cloud or not self.camera else self.camera

    @property
    def draws_boxes(self) -> bool:
        return self.tool in ("box", "redraw")

    @property
    def draws_cuboids(self) -> bool:
        return self.tool in ("cuboid", "redraw cuboid")

    @property
    def tier(self) -> str:
        return self.range_class.tier if self.range_class else ""


class Selection(QObject):
    changed = Signal()

    def __init__(self, parent: QObject, document: Document) -> None:
        super().__init__(parent)
        self._document = document
        self.now = SelectionState()
        self._had_classes = False
        self.shown_rows: dict[str, int] = {}
        """By camera and point cloud, the sample on screen. It may lag behind the playhead."""
        self.doubtful: dict[int, int | None] = {}
        """By track, the sample that its latest fill was least sure of."""
        self.has_scene = False
        self.has_crops = False
        self.shown_channels: frozenset[str] = frozenset()
        document.opened.connect(self._opened)
        document.changed.connect(self._prune)

    def set(self, **changes: Any) -> None:
        # Commands act on the camera that is highlighted, so the two go together.
        if changes.get("channel") in self._document.cameras:
            changes.setdefault("camera", changes["channel"])
        elif changes.get("channel") in self._document.clouds:
            changes.setdefault("cloud", changes["channel"])
        elif changes.get("camera"):
            changes.setdefault("channel", changes["camera"])
        if "label" in changes:
            changes.setdefault("range_class", None)
        if "range_ns" in changes:
            changes.setdefault("range_channel", None)
        if changes.get("range_ns") or changes.get("mark_ns") is not None:
            changes.setdefault("range_is_latest", True)
        elif changes.get("tracks") or changes.get("tool", "select") != "select":
            changes.setdefault("range_is_latest", False)
        now = self.now
        self.now = replace(self.now, **changes)
        if now != self.now:
            self.changed.emit()

    def filter_by_score(self, min_score: float) -> None:
        """A track that is no longer shown is deselected, so that no key acts on it unseen."""
        then, tracks = replace(self.now, min_score=min_score), self._document.edits.tracks
        shown = tuple(n for n in then.tracks if not then.filters_out(tracks[n]))
        self.set(min_score=min_score, tracks=shown, range_is_latest=then.range_is_latest)

    def range_keys(self) -> dict[int, tuple[RangeClass, str]]:
        """The class and the colour that each number key gives a range.

        Keys that were set up in another open episode work here too, unless they are taken.
        """
        own = self._document.edits.range_classes
        found = {item.key: (RangeClass(*name), item.colour) for name, item in own.items()}
        for editor in list(self._document.workspace.editors.values()):
            for name, item in editor.history.edits.range_classes.items():
                if name not in own:
                    found.setdefault(item.key, (RangeClass(*name), item.colour))
        return {key: value for key, value in found.items() if key}

    def _opened(self) -> None:
        channels, classes = self._document.sensors, self._document.edits.class_names()
        main = self._document.first_screen.lead or ""
        cameras = [name for name in self._document.cameras if len(channels[name])]
        camera = main if main in cameras else next(iter(cameras), "")
        label = classes[0] if classes and self.now.label not in classes else self.now.label
        self.now = SelectionState(
            label=label,
            channel=main,
            camera=camera,
            cloud=main_cloud(channels) or "",
            show_aligned=self.now.show_aligned,
            overlay=self.now.overlay,
        )
        self.shown_rows = {}
        self.doubtful = {}
        self._had_classes = bool(classes)

    def _prune(self) -> None:
        edits = self._document.edits
        tracks = tuple(track for track in self.now.tracks if track in edits.tracks)
        # When an import or a recovery adds the first classes, replace the placeholder class.
        if edits.classes and not self._had_classes and self.now.label == SelectionState.label:
            self.set(label=edits.class_names()[0])
        self._had_classes = bool(edits.classes)
        drawn_on = self.now.range_channel
        self.set(
            tracks=tracks,
            span=self.now.span if self.now.span in edits.ranges else None,
            range_class=self._existing(self.now.range_class),
            range_channel=drawn_on if drawn_on in self._document.frame.channels else None,
            range_is_latest=self.now.range_is_latest,
        )

    def _existing(self, item: RangeClass | None) -> RangeClass | None:
        """The class if it is still there, or else its tier if that is."""
        labels = tiers_of(self._document.frame).get(item.tier) if item else None
        if item is None or labels is None:
            return None
        return item if item.label in labels else item._replace(label="")

"""Match imported labels to a recording's samples, and add them to the edits."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from pathlib import Path

from hfcore.editing.box_import import NO_IMAGE, place_boxes
from hfcore.editing.cuboid_import import own_sequence, place_scan_labels
from hfcore.editing.history import EditHistory
from hfcore.editing.image_names import own_task
from hfcore.editing.range_import import place_ranges
from hfcore.editing.spans import anchored
from hfcore.editing.tiers import with_classes_listed
from hfcore.errors import HyperframeError, reading
from hfcore.labelformats.registry import read_labels
from hfcore.labelformats.scan_labels import ScanLabels
from hfcore.model.annotations.edits import listing_classes
from hfcore.model.annotations.ranges import Span
from hfcore.model.annotations.tracks import Track
from hfcore.model.frame import Hyperframe
from hfcore.model.frame_data import main_channel
from hfcore.timing.units import counted

_WORDING = {NO_IMAGE: "boxes on images that this camera does not have"}


@dataclass
class Imported:
    """What an import added, and how much it skipped for each reason. It prints as a sentence."""

    format: str
    boxes: int = 0
    tracks: int = 0
    frames: int = 0
    ranges: int = 0
    skipped: dict[str, int] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    cuboids: int = field(default=0, kw_only=True)

    def __str__(self) -> str:
        in_3d = self.cuboids or (not self.boxes and self.format.startswith(("KITTI", "CVAT 3D")))
        shapes = [counted(self.cuboids, "cuboid")] if in_3d else []
        shapes += [counted(self.boxes, "box")] if self.boxes or not in_3d else []
        what = f"{' and '.join(shapes)} on {counted(self.frames, 'frame')}"
        what += f", in {counted(self.tracks, 'track')}" if self.tracks else ""
        what = counted(self.ranges, "range") if self.ranges or self.format == "CSV" else what
        lost = [
            f"Skipped {count:,}: {_WORDING.get(reason, reason)}."
            for reason, count in self.skipped.items()
        ]
        return " ".join([f"Imported {what} from {self.format}.", *lost, *self.notes])


@dataclass(frozen=True)
class ImportPlan:
    """The tracks and spans to import. They get their ids when the plan is applied."""

    tracks: list[Track]
    spans: list[Span]
    classes: dict[str, str | None]
    report: Imported


def plan_import(
    frame: Hyperframe,
    path: Path,
    channel: str | None,
    format: str | None,
    default_camera: str | None = None,
    encoding: str | None = None,
) -> ImportPlan:
    """Read a label file and match it to `frame`. This is the slow part, and changes nothing."""
    labels = read_labels(path, format, encoding)
    if default_camera and frame._channel(default_camera).kind != "image":
        default_camera = None
    if isinstance(labels, ScanLabels):
        with reading(path, f"{labels.format} labels"):
            return _plan_scan_labels(frame, channel, default_camera, labels)
    if not labels.ranges and not any(ch.kind == "image" for ch in frame.channels.values()):
        raise HyperframeError("these are boxes, and the recording has no camera.", path=path)
    with reading(path, f"{labels.format} labels"):
        if labels.ranges:
            spans = place_ranges(frame, channel, labels)
            report = Imported(labels.format, ranges=len(spans))
            tracks: list[Track] = []
        else:
            name = channel or default_camera or main_channel(frame.channels) or ""
            if frame._channel(name).kind != "image":
                raise HyperframeError(f"{name} is not a camera, so it cannot have boxes.")
            labels = own_task(frame, name, labels)
            placed = place_boxes(frame, name, labels)
            tracks, spans = placed.tracks, placed.reviewed
            track_count = sum(not track.single for track in tracks)
            report = Imported(labels.format, placed.boxes, track_count, placed.frames)
    report.skipped = dict(+labels.skipped)
    report.notes = labels.notes
    return ImportPlan(tracks, spans, labels.classes, report)


def _plan_scan_labels(
    frame: Hyperframe, channel: str | None, default_camera: str | None, labels: ScanLabels
) -> ImportPlan:
    labels = own_sequence(frame, labels)
    placed = place_scan_labels(frame, channel, default_camera, labels)
    track_count = sum(not track.single for track in placed.tracks)
    report = Imported(
        labels.format, placed.boxes, track_count, len(placed.frames), cuboids=placed.cuboids
    )
    report.skipped = dict(+labels.skipped)
    report.notes = labels.notes
    return ImportPlan(placed.tracks, placed.reviewed, {}, report)


def apply_import(history: EditHistory, plan: ImportPlan) -> Imported:
    names = dict.fromkeys([*plan.classes, *(track.label for track in plan.tracks)])
    change = listing_classes(history.edits, *names)
    for name, colour in plan.classes.items():
        if colour and ("classes", name) in change:
            change["classes", name] = replace(change["classes", name], colour=colour)
    for track in plan.tracks:
        number = history.new_id()
        change["tracks", number] = replace(track, id=number)
    ranges = [anchored(history, replace(span, id=history.new_id())) for span in plan.spans]
    change |= with_classes_listed(history.edits, ranges)
    history.apply("Import labels", change)
    return plan.report

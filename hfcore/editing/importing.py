"""Match imported labels to a recording's samples, and add them to the edits."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from pathlib import Path

from hfcore.editing.box_import import NO_IMAGE, place_boxes
from hfcore.editing.cuboid_import import own_sequence, place_scan_labels
from hfcore.editing.history import EditHistory
from hfcore.editing.label_tasks import box_tasks
from hfcore.editing.range_import import place_ranges
from hfcore.editing.spans import anchored
from hfcore.editing.tiers import with_classes_listed
from hfcore.errors import HyperframeError, reading
from hfcore.labelformats.base import NOT_BOXES, Labels
from hfcore.labelformats.registry import read_labels
from hfcore.labelformats.scan_labels import ScanLabels
from hfcore.model.annotations.edits import listing_classes
from hfcore.model.annotations.ranges import Span
from hfcore.model.annotations.tracks import Track
from hfcore.model.frame import Hyperframe
from hfcore.model.frame_data import main_channel
from hfcore.timing.units import counted

_WORDING = {
    NO_IMAGE: "boxes on images that this camera does not have",
    NOT_BOXES: "points, lines and other shapes that give no box",
}
_RANGE_FORMATS = ("CSV", "ELAN", "BORIS", "Audacity")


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

    converted: dict[str, int] = field(default_factory=dict, kw_only=True)
    """How many shapes of each kind, such as `polygon`, became their bounding boxes."""

    def __str__(self) -> str:
        sentences = [f"Imported {self._added()} from {self.format}."]
        if self.converted:
            shapes = ", ".join(counted(count, kind) for kind, count in self.converted.items())
            sentences.append(f"Converted to bounding boxes: {shapes}.")
        for reason, count in self.skipped.items():
            sentences.append(f"Skipped {count:,}: {_WORDING.get(reason, reason)}.")
        return " ".join([*sentences, *self.notes])

    def _added(self) -> str:
        ranges = counted(self.ranges, "range")
        if not self.boxes and (self.ranges or self.format in _RANGE_FORMATS):
            return ranges
        in_3d = self.cuboids or (not self.boxes and self.format.startswith(("KITTI", "CVAT 3D")))
        shapes = [counted(self.cuboids, "cuboid")] if in_3d else []
        shapes += [counted(self.boxes, "box")] if self.boxes or not in_3d else []
        what = f"{' and '.join(shapes)} on {counted(self.frames, 'frame')}"
        what += f", in {counted(self.tracks, 'track')}" if self.tracks else ""
        return f"{what}, and {ranges}" if self.ranges else what


@dataclass(frozen=True)
class ImportPlan:
    """The tracks and spans to import. They get their ids when the plan is applied."""

    tracks: list[Track]
    spans: list[Span]
    classes: dict[str, str | None]
    report: Imported
    updated: list[Track] = field(default_factory=list)
    """Existing tracks, with the attributes that they are to get."""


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
    tasks = labels.tasks or [labels]
    has_ranges = any(task.ranges or task.numbered_ranges for task in tasks)
    has_camera = any(found.kind == "image" for found in frame.channels.values())
    if not has_ranges and not has_camera:
        raise HyperframeError("these are boxes, and the recording has no camera.", path=path)
    plan = ImportPlan([], [], labels.classes, Imported(labels.format))
    box_count = sum(len(task.shapes) for task in tasks)
    with reading(path, f"{labels.format} labels"):
        if has_camera and (box_count or not has_ranges):
            camera = channel or default_camera or main_channel(frame.channels) or ""
            _plan_boxes(plan, frame, labels, camera, alone=channel is not None)
        else:
            labels.skipped[NO_IMAGE] += box_count
        if has_ranges:
            ranges = place_ranges(frame, channel, labels)
            plan.spans.extend(ranges)
            plan.report.ranges = len(ranges)
    plan.report.skipped = dict(+labels.skipped)
    plan.report.converted = dict(labels.converted)
    plan.report.notes = list(dict.fromkeys(labels.notes))
    return plan


def _plan_boxes(
    plan: ImportPlan, frame: Hyperframe, labels: Labels, camera: str, alone: bool
) -> None:
    if frame._channel(camera).kind != "image":
        raise HyperframeError(f"{camera} is not a camera, so it cannot have boxes.")
    tasks = box_tasks(frame, labels, camera, alone)
    for name, task in tasks.items():
        placed = place_boxes(frame, name, task)
        plan.tracks.extend(placed.tracks)
        plan.updated.extend(placed.updated)
        plan.spans.extend(placed.reviewed)
        plan.report.boxes += placed.boxes
        plan.report.frames += placed.frames
        plan.report.tracks += sum(not track.single for track in placed.tracks)
        if list(tasks) != [camera]:
            labels.notes.append(f"{name} got {counted(placed.boxes, 'box')}.")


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
    for track in plan.updated:
        if now := history.edits.tracks.get(track.id):
            change["tracks", track.id] = replace(
                now, attributes=track.attributes, changes=track.changes, pending=False
            )
    ranges = [anchored(history, replace(span, id=history.new_id())) for span in plan.spans]
    change |= with_classes_listed(history.edits, ranges)
    history.apply("Import labels", change)
    return plan.report

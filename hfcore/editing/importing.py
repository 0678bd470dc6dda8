"""Match imported labels to a recording's samples, and add them to the edits."""

from __future__ import annotations

from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

import numpy as np

from hfcore.editing.classes import listing_classes
from hfcore.editing.history import EditHistory
from hfcore.editing.image_names import row_finder
from hfcore.editing.spans import anchored
from hfcore.errors import HyperframeError, SampleError, reading
from hfcore.labelformats.base import Labels, Shape
from hfcore.labelformats.registry import read_labels
from hfcore.model import imaging
from hfcore.model.annotations.box import BOX
from hfcore.model.annotations.ranges import LABEL, REVIEWED, Span, bounds
from hfcore.model.annotations.tracks import IMPORTED, Track, fewest_keys, make_keys, no_keys
from hfcore.model.frame import Hyperframe
from hfcore.model.frame_data import main_channel
from hfcore.model.samples import as_array
from hfcore.timing.matching import inside, runs
from hfcore.timing.units import Array, counted

_BOX_TOLERANCE_PX = 0.02
_NO_IMAGE = "boxes on pictures that this camera does not have"
"""A key of `Imported.skipped`, so its spelling is kept."""
_WORDING = {_NO_IMAGE: "boxes on images that this camera does not have"}
_ALREADY_PRESENT = "labels that the recording has already"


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

    def __str__(self) -> str:
        what = f"{counted(self.boxes, 'box')} on {counted(self.frames, 'frame')}"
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
    if not labels.ranges and not any(ch.kind == "image" for ch in frame.channels.values()):
        raise HyperframeError("these are boxes, and the recording has no camera.", path=path)
    with reading(path, f"{labels.format} labels"):
        if labels.ranges:
            return place_ranges(frame, channel, labels)
        name = channel or default_camera or main_channel(frame.channels) or ""
        if frame._channel(name).kind != "image":
            raise HyperframeError(f"{name} is not a camera, so it cannot have boxes.")
        return place_boxes(frame, name, labels)


def apply_import(history: EditHistory, plan: ImportPlan) -> Imported:
    names = [*plan.classes, *(track.label for track in plan.tracks)]
    change = listing_classes(history.edits, *names)
    for name, colour in plan.classes.items():
        if colour and ("classes", name) in change:
            change["classes", name] = replace(change["classes", name], colour=colour)
    for track in plan.tracks:
        number = history.new_id()
        change["tracks", number] = replace(track, id=number)
    for span in plan.spans:
        item = anchored(history, replace(span, id=history.new_id()))
        change["ranges", item.id] = item
    history.apply("Import labels", change)
    return plan.report


def _states_on_every_row(
    shapes: dict[int, Shape], boxes: dict[int, Array], bridged: bool
) -> tuple[Array, Array]:
    """A state for every row from a track's first shape to its last, and which were keyframes."""
    given = np.array(sorted(shapes))
    rows = np.arange(given[0], given[-1] + 1)
    table = np.array([boxes[row] for row in given.tolist()])
    latest = np.searchsorted(given, rows, "right") - 1
    flags = np.array(
        [(s.outside, s.occluded, s.keyframe) for s in map(shapes.__getitem__, given.tolist())]
    )[latest]
    listed = given[latest] == rows
    between = np.stack([np.interp(rows, given, column) for column in table.T], axis=1)
    outside = flags[:, 0] | (~listed & (not bridged))
    return make_keys(rows, between, IMPORTED, outside, flags[:, 1]), flags[:, 2] & listed


def _duplicate_key(track: Track) -> tuple[str, str, bytes]:
    """A key for finding duplicate tracks.

    It omits the boxes, which each format rounds differently.
    """
    return (
        track.channel,
        track.label,
        np.array([track.keys[n] for n in ("position", "outside")]).tobytes(),
    )


def place_boxes(frame: Hyperframe, name: str, labels: Labels) -> ImportPlan:
    camera, skipped = frame.channels[name], Counter(labels.skipped)
    find, report = (
        row_finder(frame, name, labels),
        Imported(labels.format, notes=list(labels.notes)),
    )
    usual = imaging.size_of(camera.shape[1:])

    @cache
    def size_at(row: int) -> tuple[int, int] | None:
        # Images that were encoded one by one may differ in size from the first.
        image = None
        with suppress(SampleError):
            if not usual or camera.samples.file_name(row) or camera.samples.stored(row):
                image = camera[row]
        return usual if image is None else imaging.size_of(image.shape)

    groups: dict[object, tuple[dict[int, Shape], dict[int, Array]]] = {}
    for at, shape in enumerate(labels.shapes):
        row = find(shape.image)
        size = size_at(row) if labels.relative and row is not None else (1, 1)
        if row is None or size is None:
            skipped[_NO_IMAGE] += not shape.outside
        elif not (np.isfinite(shape.box).all() and (shape.outside or min(shape.box[2:]) > 0)):
            skipped["boxes without a size"] += 1
        else:
            key: object = (shape.track, shape.label)
            if shape.track is None or row in groups.get(key, ({}, {}))[0]:
                key = at
            shapes, boxes = groups.setdefault(key, ({}, {}))
            shapes[row], boxes[row] = shape, np.multiply(shape.box, size * 2)
    tracks = []
    shown = np.zeros(len(camera), bool)
    positions = as_array(camera.timebase.positions)
    known = defaultdict(list)
    for track in frame.context.edits.tracks.values():
        if track.type == BOX:
            known[_duplicate_key(track)].append(track.keys["geometry"])
    for key, (shapes, boxes) in groups.items():
        states, keep = _states_on_every_row(shapes, boxes, labels.bridged)
        visible = states["position"][~states["outside"]]
        if len(visible):
            keys = (
                fewest_keys(BOX, states, keep, camera.timestamps_ns, _BOX_TOLERANCE_PX)
                if len(states) > 1
                else states
            )
            keys["position"] = positions[keys["position"]]
            first = shapes[min(shapes)]
            track = Track(
                0,
                name,
                first.label,
                no_keys(BOX),
                attributes=first.attributes,
                single=isinstance(key, int),
            )
            track = track.with_keys(keys)
            alike = known[_duplicate_key(track)]
            if same := [
                n
                for n, old in enumerate(alike)
                if abs(old - track.keys["geometry"]).max() <= _BOX_TOLERANCE_PX
            ]:
                del alike[same[0]]
                skipped[_ALREADY_PRESENT] += len(visible)
                continue
            tracks.append(track)
            varying = any(
                s.attributes and s.attributes != first.attributes for s in shapes.values()
            )
            skipped["tracks' later changes of attributes"] += varying
            shown[visible] = True
            report.boxes += len(visible)
    if labels.shapes and not tracks and not skipped[_ALREADY_PRESENT]:
        raise HyperframeError(
            f"None of its {counted(len(labels.shapes), 'box')} lies on an image of {name} "
            f"(the first is on {labels.shapes[0].image!r}). Choose the camera they were made for."
        )
    if labels.size and usual and labels.size != usual:
        sizes = ["×".join(map(str, size)) for size in (labels.size, usual)]
        report.notes.append(f"They were made for {sizes[0]} images, and these are {sizes[1]}.")
    if labels.length not in (None, len(camera)) and not labels.source_names:
        report.notes.append(
            f"They were made for {counted(labels.length or 0, 'frame')}, and {name} has "
            f"{len(camera):,}."
        )
    report.tracks, report.frames = sum(not t.single for t in tracks), int(shown.sum())
    report.skipped = dict(+skipped)
    # An image that the file lists without a box was reviewed and found empty.
    listed = np.zeros(len(camera), bool)
    keys_listed = [*labels.images, *range(len(labels.source_names))]
    listed[[row for row in map(find, keys_listed) if row is not None]] = True
    times = camera.timestamps_ns
    listed &= ~inside(times, bounds(frame.context.spans, REVIEWED, name))
    spans = [
        Span(0, REVIEWED, "", int(times[a]), int(times[b - 1]) + 1, name) for a, b in runs(listed)
    ]
    return ImportPlan(tracks, spans, labels.classes, report)


def place_ranges(frame: Hyperframe, channel: str | None, labels: Labels) -> ImportPlan:
    report = Imported(labels.format, skipped=dict(labels.skipped), notes=list(labels.notes))
    episode = frame.context.episode
    ranges = [
        span
        for span, named in zip(labels.ranges, labels.episodes, strict=True)
        if not (episode and named) or named in (episode, episode.rpartition("_")[2])
    ]
    if len(ranges) < len(labels.ranges):
        report.skipped["ranges of other episodes"] = len(labels.ranges) - len(ranges)
    if not ranges:
        raise HyperframeError(
            f"None of its ranges is for {episode}. Choose another --episode.", options=["episode"]
        )

    def within(shift: int) -> list[Span]:
        spans = [
            Span(
                0,
                LABEL,
                r.label,
                r.start_ns + shift,
                r.stop_ns + shift,
                r.channel if r.channel in frame.channels else channel,
            )
            for r in ranges
        ]
        return [s for s in spans if s.stop_ns > frame.start_ns and s.start_ns < frame.stop_ns]

    spans, from_start = within(0), within(frame.start_ns)
    if labels.from_start or len(from_start) > len(spans):
        spans = from_start
        report.notes.append("Its times were counted from the recording's start.")
    if not spans:
        raise HyperframeError(
            "None of its ranges lies within the recording. Check its times' unit."
        )
    if len(spans) < len(ranges):
        report.skipped["ranges outside the recording"] = len(ranges) - len(spans)
    known = {replace(span, id=0) for span in frame.context.spans}
    new = [span for span in spans if span not in known]
    if len(new) < len(spans):
        report.skipped[_ALREADY_PRESENT] = len(spans) - len(new)
    report.ranges = len(new)
    return ImportPlan([], new, {}, report)

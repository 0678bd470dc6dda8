"""Putting imported labels on a recording's samples."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from pathlib import PureWindowsPath

import numpy as np

from hfcore.errors import HyperframeError
from hfcore.labelformats.base import Labels, Shape
from hfcore.model import pictures
from hfcore.model.channel import Channel
from hfcore.model.frame import Hyperframe
from hfcore.model.ranges import LABEL, REVIEWED, Span
from hfcore.model.samples import as_array
from hfcore.model.tracks import IMPORTED, Track, fewest_keys, make_keys
from hfcore.storage.files import safe_names
from hfcore.timing.matching import runs
from hfcore.timing.units import Array, counted

_WITHIN_PX = 0.02


@dataclass
class Imported:
    """What an import matched, and by reason how much it skipped. It prints as a sentence."""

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
        what = counted(self.ranges, "range") if self.ranges else what
        lost = [f"Skipped {count:,}: {reason}." for reason, count in self.skipped.items()]
        return " ".join([f"Imported {what} from {self.format}.", *lost, *self.notes])


@dataclass(frozen=True)
class Placement:
    """Tracks and spans that still lack their numbers."""

    tracks: list[Track]
    spans: list[Span]
    classes: dict[str, str | None]
    report: Imported


def _row_finder(name: str, camera: Channel, labels: Labels) -> Callable[[int | str], int | None]:
    """Pictures match by file name; failing that, by the frame number in their name."""
    names = map(camera._samples.file_name, range(len(camera)))
    stems = {PureWindowsPath(file).stem: row for row, file in enumerate(names) if file}
    ours = re.escape(safe_names([name], readable=True)[name])
    prefix = f"(?:frame|{ours})[_-]" if stems else f"(?:(?:frame|img|image|{ours})[_-]?)?"
    numbered = re.compile(prefix + "([0-9]{1,9})")
    wanted = [PureWindowsPath(key).stem for key in labels.pictures if isinstance(key, str)]
    numbers = [
        int(found[1])
        for stem in wanted
        if stem not in stems and (found := numbered.fullmatch(stem))
    ]
    # Numbers from 1 up to the count of frames, as ffmpeg writes them, do not start at 0.
    base = int(bool(numbers) and min(numbers) >= 1 and max(numbers) == len(camera))

    @cache
    def find(key: int | str) -> int | None:
        if isinstance(key, str):
            stem = PureWindowsPath(key).stem
            if stem in stems:
                return stems[stem]
            found = numbered.fullmatch(stem)
            key = int(found[1]) - base if found else -1
        return key if 0 <= key < len(camera) else None

    return find


def _dense(shapes: dict[int, Shape], boxes: dict[int, Array], bridged: bool) -> tuple[Array, Array]:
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


def place_boxes(frame: Hyperframe, name: str, labels: Labels) -> Placement:
    camera, skipped = frame.channels[name], Counter(labels.skipped)
    find, report = _row_finder(name, camera, labels), Imported(labels.format)
    usual = pictures.size_of(camera.shape[1:])

    @cache
    def size_at(row: int) -> tuple[int, int] | None:
        picture = camera[row] if camera._samples.file_name(row) or not usual else None
        return usual if picture is None else pictures.size_of(picture.shape)

    groups: dict[object, tuple[dict[int, Shape], dict[int, Array]]] = {}
    for at, shape in enumerate(labels.shapes):
        row = find(shape.picture)
        size = size_at(row) if labels.relative and row is not None else (1, 1)
        if row is None or size is None:
            skipped["boxes on pictures that this camera does not have"] += not shape.outside
        elif not (np.isfinite(shape.box).all() and (shape.outside or min(shape.box[2:]) > 0)):
            skipped["boxes without a size"] += 1
        else:
            key: object = (shape.track, shape.label)
            if shape.track is None or row in groups.get(key, ({}, {}))[0]:
                key = at
            shapes, boxes = groups.setdefault(key, ({}, {}))
            shapes[row], boxes[row] = shape, np.multiply(shape.box, size * 2)
    tracks, shown = [], np.zeros(len(camera), bool)
    positions = as_array(camera._stamps.positions)
    for key, (shapes, boxes) in groups.items():
        states, keep = _dense(shapes, boxes, labels.bridged)
        visible = states["position"][~states["outside"]]
        if len(visible):
            keys = (
                fewest_keys(states, keep, camera.timestamps_ns, _WITHIN_PX)
                if len(states) > 1
                else states
            )
            keys["position"] = positions[keys["position"]]
            first = shapes[min(shapes)]
            track = Track(
                0, name, first.label, attributes=first.attributes, single=isinstance(key, int)
            )
            tracks.append(track.with_keys(keys))
            varying = any(
                s.attributes and s.attributes != first.attributes for s in shapes.values()
            )
            skipped["tracks' later changes of attributes"] += varying
            shown[visible] = True
            report.boxes += len(visible)
    if labels.shapes and not tracks:
        raise HyperframeError(
            f"None of its {counted(len(labels.shapes), 'box')} lies on a picture of {name} "
            f"(the first is on {labels.shapes[0].picture!r}). Choose the camera they were made for."
        )
    if labels.size and usual and labels.size != usual:
        sizes = ["×".join(map(str, size)) for size in (labels.size, usual)]
        report.notes.append(f"They were made for {sizes[0]} pictures, and these are {sizes[1]}.")
    report.tracks, report.frames = sum(not t.single for t in tracks), int(shown.sum())
    report.skipped = dict(+skipped)
    # A picture that the file lists without a box is one that somebody found empty.
    listed = np.zeros(len(camera), bool)
    listed[[row for row in map(find, labels.pictures) if row is not None]] = True
    times = camera.timestamps_ns
    spans = [
        Span(0, REVIEWED, "", int(times[a]), int(times[b - 1]) + 1, name) for a, b in runs(listed)
    ]
    return Placement(tracks, spans, labels.classes, report)


def place_ranges(frame: Hyperframe, channel: str | None, labels: Labels) -> Placement:
    report = Imported(labels.format, skipped=dict(labels.skipped))

    def inside(shift: int) -> list[Span]:
        spans = [
            Span(
                0,
                LABEL,
                r.label,
                r.start_ns + shift,
                r.stop_ns + shift,
                r.channel if r.channel in frame.channels else channel,
            )
            for r in labels.ranges
        ]
        return [s for s in spans if s.stop_ns > frame.start_ns and s.start_ns < frame.stop_ns]

    spans, from_start = inside(0), inside(frame.start_ns)
    if labels.from_start or len(from_start) > len(spans):
        spans = from_start
        report.notes.append("Its times were counted from the recording's start.")
    if not spans:
        raise HyperframeError(
            "None of its ranges lies within the recording. Check its times' unit."
        )
    if len(spans) < len(labels.ranges):
        report.skipped["ranges outside the recording"] = len(labels.ranges) - len(spans)
    report.ranges = len(spans)
    return Placement([], spans, {}, report)

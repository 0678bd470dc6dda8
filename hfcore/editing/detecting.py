"""Run a detector over a camera's images, and add what it finds as pending tracks."""

from __future__ import annotations

import operator
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from hfcore.detection.detector import CheckedDetector, Classes, Model, class_map, detector_for
from hfcore.detection.linking import LinkedObject, Linker
from hfcore.editing.history import EditHistory
from hfcore.errors import HyperframeError, Progress, some_of
from hfcore.geometry import boxes
from hfcore.model.accepted import reviewed
from hfcore.model.annotations.box import BOX
from hfcore.model.annotations.edits import Change, listing_classes
from hfcore.model.annotations.tracks import (
    DETECTED,
    TRACKED,
    ResolvedTrack,
    Track,
    make_keys,
    no_keys,
)
from hfcore.model.edited import tracks_of
from hfcore.model.frame import Hyperframe
from hfcore.model.frame_data import resolve_time
from hfcore.model.samples import as_array
from hfcore.timing.matching import runs
from hfcore.timing.units import Array, Time, counted
from hfcore.tracking.recent_images import RecentImages

_DUPLICATE_IOU = 0.5
"""Benchmarks count a box as the same object from this overlap on."""
_MOST_LABELS_NAMED = 8


@dataclass(frozen=True)
class Detected:
    """What a detector added. It prints as a few sentences."""

    tracks: tuple[int, ...]
    """The numbers of the new tracks, with the highest score first."""
    boxes: int
    images: int
    """How many images the detector was run on."""
    seconds_per_image: float
    """The detector's own time, without loading and tracking."""
    duplicates: int
    """How many objects were left out because they have a track already."""
    notes: tuple[str, ...]

    def __str__(self) -> str:
        found = f"{counted(len(self.tracks), 'track')} with {counted(self.boxes, 'box')}"
        sentences = [f"Detected {found if self.tracks else 'nothing new'}"]
        sentences[0] += f", from {counted(self.images, 'image')}."
        if self.duplicates:
            sentences.append(f"Left out {counted(self.duplicates, 'object')} with a track already.")
        return " ".join([*sentences, *self.notes])


@dataclass(frozen=True)
class DetectRequest:
    camera: str
    model: Model = None
    every: int = 5
    classes: Classes = None
    min_score: float = 0.5
    min_height: float = 0
    start: Time | None = None
    stop: Time | None = None
    download: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.every, int | np.integer) or self.every < 1:
            raise HyperframeError(f"`every` is a whole number from 1, not {self.every!r}.")
        if not isinstance(self.min_score, int | float | np.number) or not 0 <= self.min_score <= 1:
            raise HyperframeError(f"`min_score` is from 0 to 1, not {self.min_score!r}.")
        if not isinstance(self.min_height, int | float | np.number) or not self.min_height >= 0:
            raise HyperframeError(f"`min_height` is a number of pixels, not {self.min_height!r}.")
        class_map(self.classes)


@dataclass(frozen=True, eq=False)
class DetectionPlan:
    """Tracks without numbers, which are not yet part of the edits."""

    camera: str
    tracks: list[Track]
    frame: Hyperframe
    """As it was when the work began. None of its tracks is duplicated."""
    result: Detected


def wanted_rows(frame: Hyperframe, request: DetectRequest) -> tuple[list[range], int]:
    """The stretches of rows to label, and how many rows were left out as reviewed or excluded."""
    camera = frame._channel(request.camera)
    if camera.kind != "image":
        raise HyperframeError(f"{request.camera} is not a camera. A detector needs images.")
    times_ns = camera.timestamps_ns
    chosen = np.ones(len(camera), bool)
    if request.start is not None:
        chosen &= times_ns >= resolve_time(frame, request.start)
    if request.stop is not None:
        chosen &= times_ns < resolve_time(frame, request.stop)
    if not chosen.any():
        raise HyperframeError(f"{request.camera} has no image in that range. Choose another.")
    # A reviewed image has all its boxes, and a new one there would count as reviewed too.
    wanted = chosen & ~reviewed(frame, request.camera, times_ns)
    if camera._excluded is not None:
        wanted &= ~camera._excluded
    return [range(*run) for run in runs(wanted).tolist()], int(chosen.sum() - wanted.sum())


def image_count(stretches: Sequence[range], every: int) -> int:
    return sum(len(rows[::every]) for rows in stretches)


def plan_detection(frame: Hyperframe, request: DetectRequest, progress: Progress) -> DetectionPlan:
    stretches, skipped = wanted_rows(frame, request)
    camera, every = frame.channels[request.camera], operator.index(request.every)
    model = detector_for(request.model, request.download, progress)
    detector = CheckedDetector(
        model, class_map(request.classes), request.min_score, request.min_height
    )
    read = RecentImages(camera)
    total = image_count(stretches, every)
    seconds: list[float] = []
    unreadable = 0

    def report() -> None:
        progress(len(seconds) + unreadable, total)

    objects: list[LinkedObject] = []
    for rows in stretches:
        linker = Linker(read, camera.timestamps_ns, rows, report)
        for row in rows[::every]:
            report()
            # Video decodes only forwards, so the images that tracking will need are read first.
            for earlier in range(max(row - every + 1, rows.start), row):
                read(earlier)
                report()
            if (image := read(row)) is None:
                unreadable += 1
                continue
            began = time.perf_counter()
            detections = detector(image, row)
            seconds.append(time.perf_counter() - began)
            linker.add(row, detections)
        objects += linker.finish(every)
    report()
    positions = as_array(camera.timebase.positions)
    found = [_track(item, request.camera, positions) for item in objects]
    shown = tracks_of(frame, request.camera)
    tracks, duplicates = _new_parts(frame, request.camera, found, shown.tracks if shown else ())
    notes = []
    if skipped:
        notes.append(f"Skipped {counted(skipped, 'reviewed or excluded image')}.")
    if unreadable:
        notes.append(f"Skipped {counted(unreadable, 'image')} that cannot be read.")
    if detector.other_labels and not found:
        others = [label for label, _ in detector.other_labels.most_common()]
        notes.append(f"It found only other classes: {some_of(others, _MOST_LABELS_NAMED)}.")
    each = float(np.median(seconds)) if seconds else 0.0
    count = _box_count(frame, tracks)
    result = Detected((), count, len(seconds), each, duplicates, tuple(notes))
    return DetectionPlan(request.camera, tracks, frame, result)


def _box_count(frame: Hyperframe, tracks: Iterable[Track]) -> int:
    every = (ResolvedTrack.on(track, frame.channels[track.channel].timebase) for track in tracks)
    return sum(len(resolved.visible_rows) for resolved in every)


def _track(item: LinkedObject, camera: str, positions: Array) -> Track:
    found = item.tracked | {row: detection.box for row, detection in item.detections.items()}
    origins = [DETECTED if row in item.detections else TRACKED for row in found]
    keys = make_keys(positions[list(found)], np.round(list(found.values()), 2), origins)
    track = Track(0, camera, item.label, no_keys(BOX), score=round(item.score, 4), pending=True)
    return track.with_keys(keys)


def _new_parts(
    frame: Hyperframe, camera: str, found: Iterable[Track], others: Iterable[Track]
) -> tuple[list[Track], int]:
    """The found tracks' stretches that are neither reviewed nor shown by `others`.

    Also returns how many tracks have no such stretch.
    """
    timebase = frame.channels[camera].timebase
    positions, is_reviewed = as_array(timebase.positions), reviewed(frame, camera, timebase.ns)
    known = [r for r in (ResolvedTrack.on(other, timebase) for other in others) if len(r.rows)]
    firsts, lasts = np.reshape([other.rows[[0, -1]] for other in known], (-1, 2)).T
    parts: list[Track] = []
    dropped = 0
    for track in found:
        resolved = ResolvedTrack.on(track, timebase)
        rows = resolved.visible_rows
        is_new = ~is_reviewed[rows]
        near = np.flatnonzero((firsts <= rows[-1]) & (lasts >= rows[0]))
        states = resolved.at(rows) if len(near) else rows
        for at in near.tolist():
            is_new &= ~_duplicated(states, known[at])
        # A stretch without a detection of its own is only the tracker's guess.
        stretches = [rows[start:stop] for start, stop in runs(is_new).tolist()]
        stretches = [own for own in stretches if np.isin(resolved.anchors, own).any()]
        parts += filter(None, (resolved.shown_only_on(own, positions) for own in stretches))
        dropped += not stretches
    return parts, dropped


def _duplicated(states: Array, other: ResolvedTrack) -> Array:
    """Which of a found track's states show an object that `other` shows, or has marked outside."""
    rows = states["position"]
    theirs = other.at(rows)
    shared = ~theirs["outside"]
    overlapping = shared & (boxes.iou(states["geometry"], theirs["geometry"]) >= _DUPLICATE_IOU)
    # Between its keyframes, a track that was not filled may be far from its object.
    for evidence in (shared, shared & np.isin(rows, other.anchors)):
        if evidence.any() and overlapping[evidence].mean() >= 0.5:
            return np.asarray((rows >= other.rows[0]) & (rows <= other.rows[-1]))
    return np.asarray(overlapping)


def apply_detection(history: EditHistory, plan: DetectionPlan) -> Detected:
    """Add the tracks as one step. The user may have drawn or reviewed more in the meantime."""
    frame, then = history.frame, plan.frame.context.edits
    tracks, result = plan.tracks, plan.result
    if history.edits.tracks is not then.tracks or history.edits.ranges is not then.ranges:
        shown = tracks_of(frame, plan.camera)
        drawn = [t for t in (shown.tracks if shown else ()) if then.tracks.get(t.id) is not t]
        tracks, more = _new_parts(frame, plan.camera, tracks, drawn)
        result = replace(
            result, boxes=_box_count(frame, tracks), duplicates=result.duplicates + more
        )
    spelling = {name.casefold(): name for name in history.edits.classes}
    change: Change = {}
    for track in sorted(tracks, key=lambda track: -(track.score or 0)):
        label = track.label
        if label not in history.edits.classes:
            label = spelling.setdefault(label.casefold(), label)
        number = history.new_id()
        change["tracks", number] = replace(track, id=number, label=label)
    labels = dict.fromkeys(track.label for track in change.values())
    history.apply("Detect objects", listing_classes(history.edits, *labels) | change)
    return replace(result, tracks=tuple(number for _, number in change))

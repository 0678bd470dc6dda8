"""Turn the shapes of a label file into tracks on a camera's samples."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np

from hfcore.editing.image_names import row_finder
from hfcore.editing.known_tracks import BOX_TOLERANCE_PX, KnownTracks
from hfcore.editing.label_numbers import on_camera_frames
from hfcore.errors import HyperframeError, SampleError
from hfcore.labelformats.attributes import with_plain_flags
from hfcore.labelformats.base import ALREADY_PRESENT, Labels, Shape
from hfcore.labelformats.scan_labels import newly_reviewed, rows_mask
from hfcore.labelformats.shapes import ELLIPSE, ROTATED
from hfcore.model import imaging
from hfcore.model.annotations.attribute_changes import as_changes
from hfcore.model.annotations.box import BOX
from hfcore.model.annotations.ranges import Span
from hfcore.model.annotations.tracks import IMPORTED, Track, fewest_keys, make_keys, no_keys
from hfcore.model.channel import Channel
from hfcore.model.frame import Hyperframe
from hfcore.model.samples import as_array
from hfcore.timing.units import Array, counted

NO_IMAGE = "boxes on pictures that this camera does not have"
"""A key of `Imported.skipped`, so its spelling is kept."""

Size = tuple[int, int]
Scale = tuple[float, float]
Rows = dict[int, tuple[Shape, Scale]]
"""A track's shapes by the camera's row, each with the scale from its coordinates to pixels."""


@dataclass
class PlacedBoxes:
    tracks: list[Track] = field(default_factory=list)
    updated: list[Track] = field(default_factory=list)
    """The camera's own tracks to which the file gives other attributes."""
    reviewed: list[Span] = field(default_factory=list)
    boxes: int = 0
    frames: int = 0


def place_boxes(frame: Hyperframe, name: str, labels: Labels) -> PlacedBoxes:
    """The tracks that are new to the camera. What is left out or changed is noted in `labels`."""
    camera = frame.channels[name]
    labels = on_camera_frames(labels, camera.timebase)
    find = row_finder(frame, name, labels)
    placed = PlacedBoxes(reviewed=_reviewed(frame, name, labels, find))
    shown = np.zeros(len(camera), bool)
    positions = as_array(camera.timebase.positions)
    known = KnownTracks(frame, name)
    already_present = labels.skipped[ALREADY_PRESENT]
    for rows in _grouped(camera, labels, find):
        first = rows[min(rows)][0]
        states, keep = _states(rows, labels)
        visible = states["position"][~states["outside"]]
        if len(visible) == 0:
            continue
        keys = states
        if len(states) > 1:
            keys = fewest_keys(BOX, states, keep, camera.timestamps_ns, BOX_TOLERANCE_PX)
        keys["position"] = positions[keys["position"]]
        seen = [row for row in sorted(rows) if not rows[row][0].outside]
        each = [with_plain_flags(rows[row][0].attributes) for row in seen]
        attributes, changes = as_changes(positions[seen].tolist(), each)
        single = first.track is None
        track = Track(0, name, first.label, no_keys(BOX), attributes, single, changes=changes)
        track = track.with_keys(keys)
        if own := known.take(track):
            placed.updated += filter(None, [known.updated(own, track)])
            labels.skipped[ALREADY_PRESENT] += len(visible)
            continue
        placed.tracks.append(track)
        placed.boxes += len(visible)
        shown[visible] = True
        labels.converted.update(filter(None, (_outline(rows[row][0]) for row in seen)))
    if labels.shapes and not placed.tracks and labels.skipped[ALREADY_PRESENT] == already_present:
        raise HyperframeError(
            f"None of its {counted(len(labels.shapes), 'box')} lies on an image of {name} "
            f"(the first is on {labels.shapes[0].image!r}). Choose the camera they were made for."
        )
    placed.frames = int(shown.sum())
    if placed.updated:
        what = counted(len(placed.updated), "track")
        labels.notes.append(f"Updated the attributes of {what} that {name} has already.")
    labels.notes += _notes(labels, name, len(camera))
    return placed


def _outline(shape: Shape) -> str:
    """What the file has in place of an upright box, if anything."""
    return shape.outline or (ROTATED if shape.rotation_deg % 180 else "")


def _notes(labels: Labels, name: str, length: int) -> Iterator[str]:
    if labels.length not in (None, length) and not labels.source_names:
        made_for = counted(labels.length or 0, "frame")
        yield f"They were made for {made_for}, and {name} has {length:,}."
    if labels.step > 1 and any(shape.track is not None for shape in labels.shapes):
        yield f"One frame in {labels.step} was labelled. Tracks are interpolated between those."


def _scaler(camera: Channel, labels: Labels) -> Callable[[int, Size | None], Scale | None]:
    """A function from a row, and the size that the file states for it, to its boxes' scale."""
    usual = imaging.size_of(camera.shape[1:])
    noted: set[bool] = set()

    def size_at(row: int) -> Size | None:
        # Images that were encoded one by one may differ in size from the first.
        image = None
        with suppress(SampleError):
            if not usual or camera.samples.file_name(row) or camera.samples.stored(row):
                image = camera[row]
        return usual if image is None else imaging.size_of(image.shape)

    @cache
    def scale(row: int, stated: Size | None) -> Scale | None:
        if labels.relative:
            return size_at(row)
        size = stated if stated in (None, usual) else size_at(row)
        if stated is None or size is None or size == stated:
            return 1, 1
        # Images of other proportions may have been cropped or turned, which cannot be undone.
        # Resizing rounds each side to a whole pixel.
        error = abs(stated[0] * size[1] - stated[1] * size[0])
        resized = labels.exported or error <= max(*stated, *size)
        if resized not in noted:
            noted.add(resized)
            old, new = ("×".join(map(str, pair)) for pair in (stated, size))
            action = "were scaled to fit" if resized else "were not scaled"
            labels.notes.append(
                f"They were made for {old} images, and these are {new}. The boxes {action}."
            )
        return (size[0] / stated[0], size[1] / stated[1]) if resized else (1, 1)

    return scale


def _grouped(
    camera: Channel, labels: Labels, find: Callable[[int | str], int | None]
) -> list[Rows]:
    """The usable shapes, by track. A second shape of a track on one image stands alone."""
    scale_of = _scaler(camera, labels)
    groups: dict[object, Rows] = {}
    for at, shape in enumerate(labels.shapes):
        row = find(shape.image)
        scale = None if row is None else scale_of(row, labels.sizes.get(shape.image, labels.size))
        finite = np.isfinite((*shape.box, shape.rotation_deg)).all()
        if row is None or scale is None:
            labels.skipped[NO_IMAGE] += not shape.outside
        elif not (finite and (shape.outside or min(shape.box[2:]) > 0)):
            labels.skipped["boxes without a size"] += 1
        else:
            key: object = (shape.track, shape.label)
            if shape.track is None or row in groups.get(key, ()):
                key = at
                shape = replace(shape, track=None)
            groups.setdefault(key, {})[row] = shape, scale
    return list(groups.values())


def _states(rows: Rows, labels: Labels) -> tuple[Array, Array]:
    """A track's states on consecutive rows, and which of them were keyframes."""
    given = np.array(sorted(rows))
    shapes, scales = zip(*map(rows.__getitem__, given.tolist()), strict=True)
    every = np.arange(given[0], given[-1] + 1)
    latest = np.searchsorted(given, every, "right") - 1
    listed = given[latest] == every
    outside, occluded, keyframe = np.array([(s.outside, s.occluded, s.keyframe) for s in shapes]).T
    bridged = np.array([labels.bridged and not shape.ends for shape in shapes])
    if labels.step > 1:  # Nobody saw the frames between a track's last box and its outside mark.
        bridged[:-1] &= ~outside[1:] | (np.diff(given) > labels.step)
    hidden = outside[latest] | ~(listed | bridged[latest])
    boxes = _upright_boxes(shapes, np.tile(scales, 2), given, every)
    states = make_keys(every, boxes, IMPORTED, hidden, occluded[latest])
    return states, keyframe[latest] & listed


def _upright_boxes(shapes: tuple[Shape, ...], scales: Array, given: Array, every: Array) -> Array:
    """On each of `every` row, the box that encloses the interpolated shape."""
    boxes: Array = np.array([shape.box for shape in shapes], float) * scales
    if len(every) > len(given):
        boxes = np.column_stack([np.interp(every, given, column) for column in boxes.T])
    if not any(shape.rotation_deg for shape in shapes):
        return boxes
    # A shape turns the shorter way from one keyframe to the next.
    angles = np.interp(every, given, np.unwrap(np.radians([s.rotation_deg for s in shapes])))
    cos, sin = (function(angles).round(12)[:, None] for function in (np.cos, np.sin))
    sizes, swapped = boxes[:, 2:], boxes[:, :1:-1]
    to_centre = sizes / 2
    if shapes[0].turns_about_corner:
        to_centre = (sizes * cos + swapped * sin * (-1, 1)) / 2
    if shapes[0].outline == ELLIPSE:
        extents = np.hypot(sizes * cos, swapped * sin)
    else:
        extents = sizes * np.abs(cos) + swapped * np.abs(sin)
    return np.hstack([boxes[:, :2] + to_centre - extents / 2, extents])


def _reviewed(
    frame: Hyperframe, name: str, labels: Labels, find: Callable[[int | str], int | None]
) -> list[Span]:
    """An image that the file lists was reviewed, unless it has an object without a box."""
    camera = frame.channels[name]
    listed = rows_mask(camera, map(find, [*labels.images, *range(len(labels.source_names))]))
    return newly_reviewed(frame, name, listed & ~rows_mask(camera, map(find, labels.unboxed)))
